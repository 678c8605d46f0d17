"""Values as people read them, on a terminal or a page, and as spreadsheets rewrite them."""

import re
from typing import Any

import numpy as np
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


def retyped(id: str, cell: str) -> bool:
    """Whether a spreadsheet could have made this cell of that id, by reading it as a number, a date or a formula."""
    try:
        return bool(
            np.isclose(float(id), float(cell.replace(",", ".")), rtol=1e-5 if "e" in cell.lower() else 1e-14, atol=0)
        )
    except ValueError:
        date = r"(\d{1,4}|[a-z]{3,9})[-/. ]?(\d{1,4}|[a-z]{3})([-/. ]\d{1,4})?( 00:00:00)?"
        month = r"\d[-/.]\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
        dates = all(re.fullmatch(date, text, re.I) and re.search(month, text, re.I) for text in (id, cell))
        return bool(dates) or (id.casefold() == cell.casefold())
