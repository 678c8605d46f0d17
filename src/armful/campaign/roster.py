"""Who the arms are: the first table, arms added later, and arms from outside that only bring results."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armful.campaign.ledger import Arm, Ledger
from armful.campaign.settings import Settings, direction
from armful.campaign.store import Event
from armful.core.arrays import Ints
from armful.core.errors import InputError, require
from armful.core.limits import check_limit
from armful.tables.arms import NUMBER, OTHER, infer_kinds, read_columns, read_ids
from armful.tables.read import File, is_pandas, read
from armful.tables.sheet import Sheet
from armful.tables.space import Categorical, Space

FIRST_ONLY = ("outcome", "kinds", "space", "pandas")


def first_arms(
    table: Any,
    *,
    id: str | None = None,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    smiles: str | None = None,
    besides: Sequence[str] = (),
    maximize: str | None = None,
    minimize: str | None = None,
    **options: Any,
) -> tuple[Settings, pl.DataFrame, Sheet | None]:
    """The settings and the arms of a new campaign, and the sheet that they were read from.

    The columns `besides` are left out, as the outcome is.
    """
    for name in FIRST_ONLY:
        require(name not in options, f"there is no option {name!r}")
    settings = Settings(id or "id", *direction(maximize, minimize), pandas=is_pandas(table)).changed(**options)
    path = table.path if isinstance(table, File) else table
    if isinstance(path, str | Path) and Path(path).suffix.lower() == ".toml":
        table = Space.from_toml(path)
    if isinstance(table, Space):
        require(
            features is None and not smiles and not settings.group, "a search space takes no features, smiles or group"
        )
        require(
            not {settings.id, *settings.result_columns} & set(table.kinds),
            "a parameter has the id's or the outcome's name",
        )
        empty = table.rows(table.at(np.zeros((0, len(table.parameters)))))
        arms = empty.insert_column(0, pl.Series(settings.id, [], pl.String))
        return settings.changed(kinds=table.kinds, space=table.to_json()), arms, None
    require(id is not None, "say which column names the arms, with id")
    features = [features] if isinstance(features, str) else features
    categorical = [categorical] if isinstance(categorical, str) else categorical
    sheet = read(table, [settings.id, *(features or ())])
    ids = read_ids(sheet, settings.id)
    require(len(ids), f"{sheet.source} has no arms")
    parts = settings.outcome.split(",")
    if len(parts) > 1 and not sheet.find(settings.outcome) and " " not in settings.outcome:
        direction(parts, None)
    reserved = [settings.id, *settings.result_columns, *besides]
    kinds = infer_kinds(sheet, features, reserved=reserved, categorical=categorical or (), smiles=smiles)
    group = settings.group and sheet.column(settings.group)
    require(not group or group in kinds, "group must be a column of its own, not the id or an outcome")
    arms = pl.DataFrame([ids, *read_columns(sheet, kinds)])
    return settings.changed(kinds=kinds, group=group), arms, sheet


def read_features(sheet: Sheet, settings: Settings) -> pl.DataFrame:
    """The campaign's columns from another table."""
    if settings.group:
        sheet.column(settings.group)
    frame = pl.DataFrame(read_columns(sheet, settings.kinds))
    for name, parameter in Space(settings.space).parameters.items() if settings.space else ():
        if isinstance(parameter, Categorical):
            sheet.refuse(~frame[name].is_in(parameter.labels).fill_null(False), name, "is not one of the choices")
        else:
            inside = frame[name].is_between(parameter.low, parameter.high).fill_null(False)
            sheet.refuse(~inside, name, f"is not between {parameter.low:g} and {parameter.high:g}")
    return frame


def _features(settings: Settings) -> list[str]:
    return [name for name, kind in settings.kinds.items() if kind != OTHER]


def _comparable(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The features, with numbers at a spreadsheet's precision."""
    numeric = [name for name, kind in settings.kinds.items() if kind == NUMBER]
    return pl.DataFrame(
        [
            frame[name].cast(pl.Float64).round_sig_figs(12) if name in numeric else frame[name]
            for name in _features(settings)
        ]
    )


def features_of(ledger: Ledger, sheet: Sheet, arm: Ints) -> pl.DataFrame:
    """The rows' features; for a table of known ids alone, those arms'. A row with other features loses its arm."""
    settings = ledger.settings
    if (arm >= 0).all() and not any(sheet.find(name) for name in _features(settings)):
        return ledger.arms[arm]
    frame = read_features(sheet, settings)
    if (arm >= 0).any():
        for now, before in zip(_comparable(frame, settings), _comparable(ledger.arms[np.maximum(arm, 0)], settings)):
            arm[now.ne_missing(before).to_numpy()] = -1
    return frame


def added_arms(ledger: Ledger, sheet: Sheet) -> Event:
    """The event that adds a table's new arms. Those already there must be unchanged, in whatever order they stand."""
    settings = ledger.settings
    require(not settings.space, "a search space has no table of arms to add to")
    read_ids(sheet, settings.id)
    frame = pl.DataFrame([ledger.spelled(sheet), *read_features(sheet, settings)])
    arm = ledger.locate(frame[settings.id])
    old = arm >= 0
    for now, before in zip(_comparable(frame, settings), _comparable(ledger.arms[np.maximum(arm, 0)], settings)):
        cause = "differs from what this arm was added with; retire the arm, and add it under a new id"
        sheet.refuse(now.ne_missing(before) & pl.Series(old), now.name, cause)
    require(old.all() or not settings.gp.noise_covariance, "noise_covariance has no rows for new arms")
    check_limit("arms", len(ledger.ids) + int((~old).sum()), sheet.source)
    promoted = arm[old][ledger.arm_states[arm[old]] == Arm.OUTSIDE].tolist()
    return Event(
        "add", {"arms": {"candidate": promoted}} if promoted else {}, arms=None if old.all() else frame.filter(~old)
    )


def outside_arms(
    ledger: Ledger, sheet: Sheet, ids: pl.Series, rows: Ints, allowed: bool
) -> tuple[Ints, pl.DataFrame | None]:
    """For result rows whose id is unknown: their arms, and the new arms among them.

    Such a row must bring all the features. If those are exactly a known arm's, the id is taken to be mistyped.
    """
    settings, features = ledger.settings, _features(ledger.settings)
    part, ids = sheet.part(rows), ids.gather(rows)
    if not settings.space:
        part.refuse(
            ids.is_null(), settings.id if sheet.find(settings.id) else "pull", "leaves its result without an arm"
        )
    described = (
        allowed and bool(features) and not settings.gp.noise_covariance and all(sheet.find(name) for name in features)
    )
    if settings.space and allowed and ids.null_count():
        described = all(sheet.column(name) for name in features)
    if not described:
        hint = "; a result for an arm outside the table needs its features too" if allowed and features else ""
        sheet.fail(rows[0], settings.id, ledger.unknown(ids[0] or "") + hint)
    frame = read_features(part, settings)
    key = _comparable(frame, settings)
    bare = key.select(pl.all_horizontal(pl.all().is_null())).to_series()
    twins = key.join(
        _comparable(ledger.arms, settings).with_row_index("\0arm").unique(features, keep="first"),
        on=features, how="left", nulls_equal=True, maintain_order="left",
    )["\0arm"]  # fmt: skip
    if settings.space:
        distinct_rows = key.select(pl.struct(pl.all()).rank("dense")).to_series()
        fresh = f"told-{len(ledger.events)}-" + distinct_rows.cast(pl.String)
        ids = ids.fill_null(ledger.ids.gather(twins).fill_null(fresh) if len(ledger.ids) else fresh)
    else:
        for at in (twins.is_not_null() | bare).arg_true()[:1]:
            cause = (
                ledger.unknown(ids[at])
                if bare[at]
                else f"is not a known id, but has the features of {ledger.ids[twins[at]]!r}"
            )
            sheet.fail(rows[at], settings.id, cause)
    frame = frame.insert_column(0, ids.alias(settings.id))
    if sheet.find(settings.id):
        distinct = (
            _comparable(frame, settings)
            .with_columns(ids.alias(settings.id))
            .select(pl.struct(pl.all()).is_first_distinct())
            .to_series()
        )
        part.refuse(distinct & ~ids.is_first_distinct(), settings.id, "stands again with other features")
    arm = ledger.locate(ids)
    added = frame.filter(arm < 0).unique(settings.id, keep="first", maintain_order=True)
    check_limit("arms", len(ledger.ids) + added.height, sheet.source)
    if added.height:
        places = ids.filter(arm < 0).cast(pl.Enum(added[settings.id])).to_physical()
        arm[arm < 0] = len(ledger.ids) + places.to_numpy().astype(int)
    return arm, added if added.height else None


def named_arms(ledger: Ledger, ids: Any) -> Ints:
    """The arms of one id, of a list of ids, or of a table with the id column."""
    name = ledger.settings.id
    is_table = isinstance(ids, Path | File | dict | pl.DataFrame) or is_pandas(ids)
    if not is_table and not isinstance(ids, Iterable | int):
        raise InputError(f"expected ids or a table of them, not {ids!r}")
    sheet = read(ids if is_table else {name: ids}, [name])
    text = ledger.spelled(sheet)
    arm = ledger.locate(text)
    for row in np.flatnonzero(arm < 0)[:1].tolist():
        if is_table:
            sheet.fail(row, name, ledger.unknown(text[row] or ""))
        raise InputError(f"{text[row]!r} {ledger.unknown(text[row] or '')}")
    return np.unique(arm)
