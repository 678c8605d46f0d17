"""Telling an earlier result that is told again from a new one, for rows that carry no pull number.

An earlier `tell` is *echoed* when so much of it stands in the new table that chance is a poor explanation. Its
results that stand there again count once. If one of its other arms now has another value, that is a conflict.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from armful.campaign.ledger import Ledger, Pull
from armful.core.arrays import Bools, Floats, Ints

_KEY = ["arm", "value", "extra"]
_EVIDENCE = 3.0  # In nats: about 20 to 1.


@dataclass(frozen=True)
class Echoes:
    """For each row: whether it is already stored, and the pull whose value it would change (0 for none)."""

    known: Bools
    changes: Ints


def _frame(arm: Ints, value: Floats, extra: Floats) -> pl.DataFrame:
    """Rows with a key that survives a spreadsheet's 15 digits. A failure has an infinite value."""
    frame = pl.DataFrame(
        {"arm": arm.astype(np.int64), "value": np.ascontiguousarray(value), "extra": np.ascontiguousarray(extra)}
    )
    return frame.with_columns(pl.col("value", "extra").round_sig_figs(13).fill_nan(np.inf))


def _numbered(frame: pl.DataFrame, *within: str) -> pl.DataFrame:
    """Number the equal rows, so that a join pairs them off one to one."""
    return frame.with_columns(nth=pl.int_range(pl.len()).over(*within))


def find_echoes(ledger: Ledger, arm: Ints, value: Floats, extra: Floats, source: str | None, dated: bool) -> Echoes:
    """Match rows against the stored results. `source` is the file's name, and `dated` rows echo no dated tell."""
    known, changes = np.zeros(len(arm), bool), np.zeros(len(arm), int)
    told, event = ledger.told()
    if not len(told):
        return Echoes(known, changes)
    first = np.full(ledger.count + 1, len(ledger.events))  # An amended value belongs to the pull's first tell.
    np.minimum.at(first, told["pull"], event)
    tells, sizes = np.unique(first[first < len(ledger.events)], return_counts=True)
    here = np.isin(told["arm"], arm, kind="table")
    stored = _frame(told["arm"][here], told["value"][here], told["extra"][here])
    stored = stored.with_columns(pull=told["pull"][here], tell=first[told["pull"][here]])
    rows = _numbered(_frame(arm, value, extra).with_row_index("row"), *_KEY)
    matched = _numbered(stored.join(rows, on=_KEY, how="semi", maintain_order="left"), "tell", *_KEY)
    matched = matched.join(rows, on=[*_KEY, "nth"], how="semi", maintain_order="left").unique(
        "pull", maintain_order=True
    )

    def per_tell(frame: pl.DataFrame, weights: Floats | None = None) -> Floats:
        return np.bincount(np.searchsorted(tells, frame["tell"].to_numpy()), weights, len(tells)).astype(float)

    binary = bool(np.isin(value[~np.isnan(value)], (0, 1)).all() and np.isnan(extra).all())
    hits, overlap = per_tell(matched), per_tell(stored.unique("pull"))
    misses, whole = overlap - hits, hits == sizes
    age = np.arange(len(tells), 0, -1)
    evidence = per_tell(matched, _surprise(matched["value"].to_numpy(), value, binary)) - misses * np.log1p(overlap)
    details = [ledger.events[at].detail for at in tells]
    same_file = np.array([source is not None and detail.get("source") == source for detail in details])
    if ledger.settings.goal == "find":
        echoed = (hits > 0) | (same_file & (overlap == sizes))
    else:
        echoed = (evidence > _EVIDENCE + 2 * np.log(age)) & (hits >= misses)
        asked = ledger.events[tells[-1]].pulls["asked"].any()
        if binary:  # Equal totals of zeros and ones are common, so only the very same rows in order count.
            echoed = np.zeros(len(tells), bool)
            echoed[_opening(ledger, tells, arm, value, asked or bool(same_file[-1]))] = True
        else:
            echoed[-1] |= whole[-1] and (len(arm) == sizes[-1] or same_file[-1] or whole.all())
            if echoed[-1] and len(arm) > sizes[-1]:  # A sheet that grows holds the earlier days too.
                echoed |= whole
    echoed &= ~np.array([dated and "dates" in detail for detail in details])
    matched = _numbered(matched.filter(pl.col("tell").is_in(tells[echoed].tolist())), *_KEY)
    matched = matched.join(rows, on=[*_KEY, "nth"])
    known[matched["row"].to_numpy()] = True
    left = stored.filter(pl.col("tell").is_in(tells[echoed].tolist())).join(matched, on="pull", how="anti")
    left = left.filter(ledger.pulls["state"][left["pull"].to_numpy()] == Pull.DONE).unique("arm")
    clashes = rows.filter(~known).join(left, on="arm")
    changes[clashes["row"].to_numpy()] = clashes["pull"].to_numpy()
    return Echoes(known, changes)


def _surprise(matched: Floats, table: Floats, binary: bool) -> Floats:
    """−ln of the chance that a new result equals an earlier one of its arm: as for Poisson counts, or 1 in 50."""
    matched = np.where(np.isfinite(matched), np.abs(matched), 0)
    if binary:
        return np.zeros(len(matched))
    if (table != np.round(table))[~np.isnan(table)].any():
        return np.asarray(np.log(50) * (matched > 0))
    return np.asarray(np.minimum(np.log1p(4 * np.pi * matched) / 2, np.log(50)))


def _opening(ledger: Ledger, tells: Ints, arm: Ints, value: Floats, likely: bool) -> slice:
    """The newest tells, as many as the table opens with, row for row. Under 20 rows that must also be `likely`."""
    pulls = [ledger.events[at].pulls for at in tells[-len(arm) :]]
    arms, values = (np.concatenate([part[name] for part in pulls]) for name in ("arm", "value"))
    for count, size in reversed(list(enumerate(np.cumsum([len(part) for part in reversed(pulls)]), 1))):
        fits = size <= len(arm) and (likely or size >= 20) and np.array_equal(arms[-size:], arm[:size])
        if fits and np.array_equal(values[-size:], value[:size], equal_nan=True):
            return slice(-count, None)
    return slice(0, 0)
