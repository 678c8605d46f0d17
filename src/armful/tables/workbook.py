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


class Workbook:
    """One opened workbook."""

    def __init__(self, raw: bytes) -> None:
        self._raw, self._book = raw, fastexcel.read_excel(raw)
        self.names = self._book.sheet_names

    def _load(self, name: str, dtype: Any, rows: int | None = None) -> pl.DataFrame:
        return self._book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, n_rows=rows).to_polars()

    def head(self, name: str, rows: int) -> pl.DataFrame:
        """The first rows of a sheet."""
        return self._load(name, "string", rows)

    def cells(self, name: str) -> pl.DataFrame:
        """A whole sheet. An error such as #DIV/0! stands as that text, and so does a formula never calculated."""
        if zipfile.is_zipfile(io.BytesIO(self._raw)):
            archive = zipfile.ZipFile(io.BytesIO(self._raw))
            parts = (part for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]*\.xml", part))
            if any(_ERROR_OR_UNCALCULATED.search(archive.read(part)) for part in parts):
                return _with_errors(self._raw, name)
        # The reader rounds a number that it turns into text, so those cells are taken from the numeric reading.
        exact = [
            number.cast(pl.String).zip_with((column.cast(pl.Float64, strict=False) != number).fill_null(False), column)
            for column, number in zip(self._load(name, "string"), self._load(name, "float"))
        ]
        return pl.DataFrame(exact)


@contextmanager
def opened(raw: bytes, path: object) -> Iterator[Workbook]:
    """The workbook, with the readers' errors turned into one that names the file."""
    try:
        yield Workbook(raw)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} as a workbook: {str(error).splitlines()[0]}") from error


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
