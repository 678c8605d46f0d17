"""Notes on input that is taken as it stands, but may not be what the user meant."""

import numpy as np
import polars as pl

from armful.campaign.ledger import Arm, Ledger, Pull, take
from armful.core.arrays import Array, Ints
from armful.core.errors import InputError, listed
from armful.models.outliers import outlying
from armful.tables.arms import CATEGORY, NUMBER, OTHER
from armful.tables.sheet import Sheet

_CHECKED = 10_000


def _named(ledger: Ledger, arms: Ints) -> str:
    return listed(ledger.ids.gather(np.unique(arms).astype(int)), 5)


def on_features(ledger: Ledger, sheet: Sheet, rows: Ints, arm: Ints) -> list[str]:
    """Rows whose features are not their arm's, beyond rounding. For an arm from outside the table that is refused."""
    settings, rows = ledger.settings, rows[arm[rows] < len(ledger.ids)][:_CHECKED]
    kinds = {name: kind for name, kind in settings.kinds.items() if kind != OTHER and sheet.find(name)}
    if not kinds or not len(rows):
        return []
    part = sheet.part(rows)
    stored = ledger.arms.select(list(kinds))[arm[rows]]
    for name, kind in kinds.items():
        if kind == NUMBER:
            moved = (_numbers(part, name) - stored[name]).abs() > 0.005 * stored[name].abs() + 1e-12
        elif settings.space:
            moved = part.text(name) != stored[name]
        else:
            continue
        outside = moved & pl.Series(ledger.arm_states[arm[rows]] == Arm.OUTSIDE)
        part.refuse(outside, name, "differs from what this arm was first told with; tell it under a new id")
        if moved.any():
            other = "leave pull and the id empty" if settings.space else "leave pull empty and give a new id"
            return [
                f"The column {name} differs from what is stored for {_named(ledger, arm[rows][moved.arg_true()])}, "
                f"and was not used. To tell a result at other values, undo, and {other}."
            ]
    return []


def _numbers(sheet: Sheet, name: str) -> pl.Series:
    """A column that is only compared, so that a doubtful number in it refuses nothing."""
    try:
        return sheet.numbers(name)
    except InputError:
        return pl.Series([None] * len(sheet), dtype=pl.Float64)


def on_retired(ledger: Ledger, changed: Array) -> list[str]:
    """Results for arms that the ranking leaves out."""
    if not ledger.arm_states.any():
        return []
    arms = changed["arm"][(changed["state"] == Pull.DONE) & (changed["arm"] < len(ledger.ids))]
    arms = arms[ledger.arm_states[arms] == Arm.RETIRED]
    return [f"Retired, and so not ranked until restored: {_named(ledger, arms)}."] if len(arms) else []


def on_revived(ledger: Ledger, changed: Array) -> list[str]:
    """Withdrawn results that an amendment brings back."""
    pulls = changed["pull"][ledger.pulls["state"][changed["pull"]] == Pull.WITHDRAWN]
    return [f"Withdrawn before, and now counted again: pull {listed(pulls)}."] if len(pulls) else []


def on_replicates(ledger: Ledger, changed: Array, from_file: bool) -> list[str]:
    """Rows without pull numbers that count as new, though they could be old ones again."""
    if ledger.settings.goal == "find":
        measured = ledger.pulls["arm"][ledger.pulls["state"] == Pull.DONE]
        again = changed["arm"][~changed["asked"] & np.isin(changed["arm"], measured)]
        return [f"Measured before, so stored as replicates: {_named(ledger, again)}."] if len(again) else []
    last = next((event.pulls for event in reversed(ledger.events) if event.kind == "tell"), changed[:0])
    if from_file and len(last) > 1 and all(np.array_equal(last[name], changed[name]) for name in ("arm", "value")):
        return ["These rows equal those of the last tell, and were stored as new. If they are not, undo."]
    return []


def on_outliers(ledger: Ledger, among: Array | None = None) -> list[str]:
    """A note on results that are out of all proportion. With `among`, on those records, against the recent ones."""
    if ledger.settings.trials:
        return []
    pulls = ledger.pulls if among is None else ledger.pulls[-len(among) - 2_000 :]
    done = take(pulls, pulls["state"] == Pull.DONE)
    odd = take(done, outlying(done["value"]))
    odd = odd if among is None else take(odd, np.isin(odd["pull"], among["pull"]))
    named = [f"{pull['value']:g} for {ledger.ids[int(pull['arm'])]!r} (pull {pull['pull']})" for pull in odd[:5]]
    return (
        [f"Outlier, far from all other results: {listed(named)}. It is kept; amend it if it is a slip."]
        if named
        else []
    )


def on_levels(ledger: Ledger, rows: pl.DataFrame) -> list[str]:
    """Categories in rows to predict that no arm has."""
    names = [name for name, kind in ledger.settings.kinds.items() if kind == CATEGORY]
    unseen = {name: rows[name].filter(~rows[name].is_in(ledger.arms[name].implode())).unique().sort() for name in names}
    return [
        f"No arm has the {name} {listed(map(repr, labels), 5)}, so that counts as a new level."
        for name, labels in unseen.items()
        if len(labels)
    ]
