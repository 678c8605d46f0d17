"""Values as people read them, on a terminal or a page."""

import re
from typing import Any

import polars as pl

_LONGEST = 120


def cell_text(value: Any, digits: int = 4) -> str:
    """A number to `digits` significant digits but no fewer than its whole part; text without control characters."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", "" if value is None else str(value))
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def with_errors(frame: pl.DataFrame) -> pl.DataFrame:
    """Each column joined with its standard error, the column of the same name with `_se`, as `12.3 ± 0.4`."""
    columns = []
    for column in frame:
        if f"{column.name}_se" in frame:
            pairs = zip(column, frame[f"{column.name}_se"])
            columns.append(
                pl.Series(column.name, [cell_text(x) + (f" ± {cell_text(se, 2)}" if se else "") for x, se in pairs])
            )
        elif not column.name.endswith("_se"):
            columns.append(column)
    return pl.DataFrame(columns)
