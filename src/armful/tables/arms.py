"""Reading the table of candidates: ids, and what kind of feature each column is."""

from collections.abc import Mapping, Sequence

import polars as pl

from armful.core.errors import listed, require
from armful.core.limits import check_limit
from armful.tables import molecules
from armful.tables.sheet import MISSING, TRUTH, Sheet
from armful.tables.write import restored

NUMBER, CATEGORY, BOOLEAN, MOLECULE, OTHER = "number", "category", "boolean", "molecule", "not a feature"


def read_ids(sheet: Sheet, name: str) -> pl.Series:
    """Ids as text, exactly as typed. Each row needs one of its own."""
    check_limit("arms", len(sheet), sheet.source)
    ids = sheet.text(name).alias(name)
    sheet.refuse(ids.is_null(), name, "is no id; every arm needs one")
    if sheet.stamp and sheet.frame.width > 2 and len(ids) > 2:
        before, last = (sum(cell not in (None, "") for cell in row) for row in sheet.frame.tail(2).rows())
        if last == 1 < before:
            sheet.fail(len(ids) - 1, name, "stands alone under the table; remove it, or give it its other columns")
    if ids.n_unique() < len(ids):
        row = (~ids.is_first_distinct()).arg_true()[0]
        first = sheet.place((ids == ids[row]).arg_true()[0])
        sheet.fail(row, name, f"is also the id in {first}; an arm has one row (contexts are not supported)")
    return ids


def infer_kinds(
    sheet: Sheet,
    features: Sequence[str] | None,
    *,
    reserved: Sequence[str],
    categorical: Sequence[str],
    smiles: str | None,
) -> dict[str, str]:
    """The kind of every column but the `reserved` ones: the id, the outcome and its companions."""
    taken = {sheet.find(name) for name in reserved}
    chosen = None if features is None else {sheet.column(name) for name in features}
    forced = {sheet.column(name) for name in categorical}
    clash = ((chosen or set()) | forced) & taken
    require(not clash, f"{sheet.source}: {listed(clash)} cannot be a feature as well as the id or an outcome column")
    kinds = {}
    for name in sheet.frame.columns:
        if smiles is not None and name == sheet.column(smiles):
            kinds[name] = MOLECULE
        elif name in taken:
            continue
        elif chosen is not None and name not in chosen:
            kinds[name] = OTHER
        else:
            kinds[name] = CATEGORY if name in forced else _kind(sheet, name, explicit=chosen is not None)
    return kinds


def _kind(sheet: Sheet, name: str, explicit: bool) -> str:
    dtype = sheet.frame[name].dtype
    if dtype.is_numeric():
        return NUMBER
    if dtype in (pl.Categorical, pl.Enum):
        return CATEGORY
    if dtype == pl.String and sheet.frame[name].cast(pl.Float64, strict=False).null_count() == 0:
        return NUMBER
    text = sheet.text(name)
    words = text.filter(text.is_not_null() & ~sheet.is_word(name, MISSING))
    if len(words) and words.unique().str.to_lowercase().is_in(list(TRUTH)).all():
        return BOOLEAN
    if 2 * words.str.contains(r"^[+\-−]?[\d.,\s'’]*\d[.,]?([eE][+-]?\d+)?$").sum() >= len(words):
        return NUMBER
    # Text that differs in every row, such as a name, can say nothing about another arm.
    return OTHER if not explicit and len(words) > 1 and words.n_unique() == len(text) else CATEGORY


def read_columns(sheet: Sheet, kinds: Mapping[str, str]) -> list[pl.Series]:
    """The columns in their stored types. A column that is no feature may be absent."""
    columns = []
    for name, kind in kinds.items():
        if kind == NUMBER:
            values = sheet.finite(name, f"; if {name} holds categories, say so with --categorical")
            whole = (values == values.round()).all() and (values.abs() < 2**53).all()
            columns.append((values.cast(pl.Int64) if whole else values).alias(name))
        elif kind == BOOLEAN:
            sheet.refuse(
                sheet.text(name).is_not_null() & ~sheet.is_word(name, (*TRUTH, *MISSING)), name, "is not true or false"
            )
            truth = sheet.text(name).str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Float64)
            columns.append(truth.cast(pl.Boolean).alias(name))
        elif kind == OTHER and sheet.find(name) is None:
            columns.append(pl.Series(name, [None] * len(sheet), pl.String))
        elif kind == OTHER and sheet.frame[sheet.column(name)].dtype.is_numeric():
            columns.append(sheet.frame[sheet.column(name)].alias(name))
        else:
            columns.append(restored(sheet.text(name)).alias(name))
        if kind == MOLECULE:
            columns.append(molecules.fingerprints(sheet, name))
    return columns
