"""Writing tables to CSV, TSV, Excel, Parquet and JSON. Users' text stays text, and a file is whole or absent."""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from armful.core.errors import InputError, require
from armful.tables.read import PARQUET

_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d*\.?\d+([eE][+-]?\d+)?$"


def defused(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name) if risky.any() else text


def restored(text: pl.Series) -> pl.Series:
    """Undo `defused`."""
    marked = (text.str.starts_with("'") & text.str.contains(_FORMULA)).fill_null(False)
    return text.str.slice(1).zip_with(marked, text) if marked.any() else text


def csv_text(frame: pl.DataFrame, separator: str = ",") -> str:
    """The table as CSV that is safe to open in a spreadsheet."""
    names = defused(pl.Series(frame.columns, dtype=pl.String))
    columns = [
        (defused(column) if column.dtype == pl.String else column).alias(name) for column, name in zip(frame, names)
    ]
    return pl.DataFrame(columns).write_csv(separator=separator)


def check_target(path: str | os.PathLike[str], any_ending: bool = False) -> None:
    """Refuse a path that a table cannot be written to, before any work is done for it."""
    target, known = Path(path), (".csv", ".tsv", ".txt", ".xlsx", ".json", *PARQUET)
    require(
        any_ending or target.suffix.lower() in known,
        f"cannot write {path}: its name must end in one of {', '.join(known)}",
    )
    require(target.absolute().parent.is_dir(), f"cannot write {path}: there is no folder {target.parent}")
    if target.is_file() and os.access(target, os.R_OK):
        with target.open("rb") as existing:
            require(existing.read(15) != b"SQLite format 3", f"{target} is a campaign, and is never written over")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` once it has been written."""
    check_target(path, any_ending=True)
    target = Path(path)
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        if temporary.exists():
            temporary.unlink()


def write(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the table in the format that the path's ending names."""
    check_target(path)
    suffix = Path(path).suffix.lower()
    content = io.BytesIO()
    if suffix in PARQUET:
        frame.write_parquet(content)
    elif suffix == ".xlsx":
        _write_excel(frame, content)
    elif suffix == ".json":
        frame.write_json(content)
    else:
        text = csv_text(frame, "\t" if suffix == ".tsv" else ",")
        content.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the mark to see UTF-8.
    with replacing(path) as temporary:
        temporary.write_bytes(content.getvalue())


def _write_excel(frame: pl.DataFrame, content: io.BytesIO) -> None:
    import xlsxwriter

    require(frame.height < 1_048_576, f"{frame.height:,} rows do not fit in an Excel sheet; write CSV or Parquet")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(content, options) as book:
        sheet, bold, text = book.add_worksheet(), book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for at, column in enumerate(frame):
            is_text = column.dtype == pl.String
            sheet.set_column(at, at, max(len(column.name) + 2, 12), text if is_text else None)
            sheet.write_string(0, at, column.name, bold)
            for row, value in enumerate(column, 1):
                if value is not None:
                    (sheet.write_string if is_text else sheet.write)(row, at, value)


def to_pandas(frame: pl.DataFrame) -> Any:
    """The frame in pandas, without needing PyArrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy(writable=True) for column in frame})
