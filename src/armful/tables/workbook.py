"""The cells of a workbook, as text."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import fastexcel
import polars as pl

from armful.core.errors import InputError

_ERROR_OR_UNCALCULATED = re.compile(rb' t="e"|</f>(<v ?/>|<v></v>|</c>)')


@contextmanager
def errors_named(path: object) -> Iterator[None]:
    """Turn the readers' errors into one that names the file."""
    try:
        yield
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} as a workbook: {str(error).splitlines()[0]}") from error


def sheet_names(raw: bytes) -> list[str]:
    return fastexcel.read_excel(raw).sheet_names


def _load(book: fastexcel.ExcelReader, name: str, dtype: Any, rows: int | None = None) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, n_rows=rows).to_polars()


def heads(raw: bytes, names: list[str], rows: int) -> dict[str, pl.DataFrame]:
    """The first rows of some sheets."""
    book = fastexcel.read_excel(raw)
    return {name: _load(book, name, "string", rows) for name in names}


def cells(raw: bytes, name: str) -> pl.DataFrame:
    """A whole sheet. An error such as #DIV/0! stands as that text, and so does a formula that was never calculated."""
    if zipfile.is_zipfile(io.BytesIO(raw)):
        archive = zipfile.ZipFile(io.BytesIO(raw))
        parts = (part for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]*\.xml", part))
        if any(_ERROR_OR_UNCALCULATED.search(archive.read(part)) for part in parts):
            return _with_errors(raw, name)
    book = fastexcel.read_excel(raw)
    # The reader rounds a number that it turns into text, so those cells are taken from the numeric reading.
    exact = [
        number.cast(pl.String).zip_with((column.cast(pl.Float64, strict=False) != number).fill_null(False), column)
        for column, number in zip(_load(book, name, "string"), _load(book, name, "float"))
    ]
    return pl.DataFrame(exact)


def _with_errors(raw: bytes, name: str) -> pl.DataFrame:
    """By openpyxl, which is far slower than fastexcel but does not read such cells as empty ones."""
    import openpyxl

    def text(value: Any, formula: Any) -> str | None:
        if value.value is None:
            return str(formula.value) if formula.data_type == "f" and value.data_type == "n" else None
        return str(value.value).lower() if isinstance(value.value, bool) else str(value.value)

    values, formulas = (openpyxl.load_workbook(io.BytesIO(raw), data_only=each)[name] for each in (True, False))
    columns = zip(values.iter_cols(), formulas.iter_cols())
    return pl.DataFrame([pl.Series(str(at), list(map(text, *pair)), pl.String) for at, pair in enumerate(columns)])
