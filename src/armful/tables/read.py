"""Reading CSV, TSV, Excel and Parquet files, pandas and Polars frames, and dicts of columns, as a `Sheet`."""

import csv
import gzip
import io
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armful.core.errors import InputError, listed, require, require_choice
from armful.core.limits import LIMITS, check_limit
from armful.tables.sheet import Sheet, folded

EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET = (".parquet", ".pq")
_HEADER_WITHIN = 50
_TOTAL = {"total", "grand total", "sum"}


@dataclass(frozen=True)
class File:
    """A file, with the choices that settle how it is read. A plain path stands for one with the defaults."""

    path: str | os.PathLike[str]
    encoding: str = "utf-8-sig"
    decimal: str | None = None
    """The decimal mark, `.` or `,`. By default the file's own numbers show it."""
    sheet: str | None = None


def is_pandas(table: object) -> bool:
    """Whether this is a pandas frame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def read(table: Any, wanted: Sequence[str]) -> Sheet:
    """Any table as a sheet. In a file, the header is the first row that has the most of the `wanted` names."""
    if isinstance(table, Sheet):
        return table
    if isinstance(table, str | os.PathLike):
        table = File(table)
    if isinstance(table, File):
        sheet = _read_file(table, {folded(name) for name in wanted})
    else:
        frame = _frame(table)
        sheet = Sheet(frame, "the table", np.arange(1, frame.height + 1))
    frame = sheet.frame
    _check_size(frame.height, frame.width, sheet.source)
    longest = LIMITS["characters in a cell"]
    for series in frame.select(pl.col(pl.String)):
        if (series.str.len_bytes() > longest).any():
            sheet.refuse(series.str.len_chars() > longest, series.name, f"is past the limit of {longest:,} characters")
    if all(series.null_count() or (series.dtype == pl.String and (series < "!").any()) for series in frame):
        used = pl.DataFrame([sheet.text(name).is_not_null() for name in frame.columns])
        keep = used.select(pl.any_horizontal(pl.all())).to_series() if frame.width else pl.Series(dtype=pl.Boolean)
        sheet.frame, sheet.rows = frame.filter(keep), sheet.rows[keep.to_numpy()]
    if isinstance(table, File) and _ends_in_total(sheet):
        sheet.frame, sheet.rows = sheet.frame[:-1], sheet.rows[:-1]
    return sheet


def _ends_in_total(sheet: Sheet) -> bool:
    """Whether the last row calls itself a total, and holds the sum of some column."""
    if len(sheet) < 3 or not {folded(str(cell)).rstrip(":s") for cell in sheet.frame.row(-1)} & _TOTAL:
        return False
    columns = (sheet.numbers(name) for name in sheet.frame.columns)
    return any(column[-1] and np.isclose(float(column[:-1].sum()), column[-1], rtol=1e-4, atol=0) for column in columns)


def _check_size(rows: int, columns: int, source: str) -> None:
    check_limit("columns", columns, source)
    check_limit("results", rows, source)
    check_limit("cells", rows * columns, source)


def _frame(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if is_pandas(table):
        named = table.reset_index() if table.index.name and table.index.name not in table.columns else table
        require(named.columns.is_unique, "the table has two columns of one name")
        return pl.DataFrame([_pandas_series(str(name), named[name]) for name in named.columns])
    if isinstance(table, list) and all(isinstance(row, Mapping) for row in table):
        table = {name: [row.get(name) for row in table] for name in {name: 0 for row in table for name in row}}
    require(isinstance(table, Mapping), f"a table is a path, a frame or a dict of columns, not {type(table).__name__}")
    columns = [_series(str(name), values) for name, values in table.items()]
    lengths = listed(f"{column.name} {len(column)}" for column in columns)
    require(len({len(column) for column in columns}) <= 1, f"the table's columns differ in length: {lengths}")
    return pl.DataFrame(columns)


def _pandas_series(name: str, column: Any) -> pl.Series:
    """In pandas, NaN is how an empty cell is written."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    return _series(name, column.astype(object).where(column.notna(), None).tolist())


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "notna"):
        return _pandas_series(name, values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pl.Series(name, np.atleast_1d(values))
    values = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    kinds = set(map(type, values)) - {type(None)}
    for dtype, allowed in ((pl.Boolean, bool), (pl.String, str), (pl.Float64, float | np.floating)):
        if all(issubclass(kind, allowed) for kind in kinds):
            return pl.Series(name, values, dtype)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


def _read_file(file: File, wanted: set[str]) -> Sheet:
    path = Path(file.path)
    if file.decimal is not None:
        require_choice("decimal", file.decimal, (".", ","))
    try:
        stat = path.stat()
        check_limit("bytes in a file", stat.st_size, str(path))
        raw = path.read_bytes()
        stamp = f"{zlib.crc32(raw):08x}-{len(raw)}-{stat.st_mtime_ns}"
        if path.suffix.lower() in PARQUET:
            scan = pl.scan_parquet(io.BytesIO(raw))
            _check_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), str(path))
            frame = scan.collect()
            frame = frame.drop(name for name in frame.columns if name.startswith("__index_level_"))
            return Sheet(frame, str(path), np.arange(1, frame.height + 1), "row", file.decimal, stamp)
        if path.suffix.lower() in EXCEL:
            cells, first, unit = *_excel_cells(raw, file, wanted), "row"
        else:
            stream: Any = gzip.open(io.BytesIO(raw)) if path.suffix.lower() == ".gz" else io.BytesIO(raw)  # noqa: SIM115
            text = io.TextIOWrapper(stream, file.encoding).read(LIMITS["bytes in a file"] + 1)
            del raw, stream
            check_limit("bytes in a file", len(text), str(path))
            cells, first, unit = *_text_cells(text, wanted, str(path)), "line"
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {file.encoding.removesuffix('-sig')} text ({error}); "
            "save it as CSV UTF-8, or name its encoding with --encoding, such as cp1252 or utf-16"
        ) from error
    except (OSError, EOFError, LookupError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    header = [(name or "").replace("\ufeff", "").strip() for name in cells.row(0)]
    twice = [name for name, count in Counter(filter(None, header)).items() if count > 1]
    require(not twice, f"{path}, {unit} {first}: the header has the column {listed(map(repr, twice))} more than once")
    frame = pl.DataFrame([column[1:].alias(name) for column, name in zip(cells, header) if name])
    return Sheet(frame, str(path), np.arange(first + 1, first + cells.height), unit, file.decimal, stamp)


def _header(rows: Iterable[Sequence[str | None]], wanted: set[str]) -> tuple[tuple[int, int], int]:
    """How good the best header among these rows is, and its position. A title has fewer cells than the header."""
    scores = [
        (len(wanted & {folded(cell) for cell in row if cell}), sum(bool(cell and cell.strip()) for cell in row))
        for row in islice(rows, _HEADER_WITHIN)
    ]
    return max(scores, default=(0, 0)), scores.index(max(scores)) if scores else 0


def _text_cells(text: str, wanted: set[str], source: str) -> tuple[pl.DataFrame, int]:
    """The cells from the header down, and the header's line."""
    lines = text[:2_000_000].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]

    def cells(line: str, separator: str) -> list[str]:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])

    found = {mark: _header((cells(line[:120_000], mark) for line in lines), wanted) for mark in ",;\t|"}
    separator = max(found, key=lambda mark: found[mark][0])
    (_, filled), first = found[separator]
    require(filled, f"{source} is empty")
    require("\0" not in lines[first], f"{source} is not UTF-8 text; name its encoding with --encoding")
    width = len(cells(lines[first], separator))
    _check_size(text.count("\n") - first, width, source)
    spare = separator.join(map(str, range(width + 2))) + "\n"  # Two more columns catch rows that are too long.
    body = spare.encode() + text[sum(map(len, lines[:first])) + first :].encode()
    try:
        frame = pl.read_csv(body, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    except pl.exceptions.PolarsError as error:
        odd = next((number for number, line in enumerate(text.split("\n"), 1) if line.count('"') % 2), None)
        cause = f", line {odd}: a quotation mark is not closed" if odd else f": {str(error).splitlines()[0]}"
        raise InputError(f"{source}{cause}; a cell that holds one must be quoted, with the mark doubled") from error
    long = frame.select(pl.any_horizontal(pl.nth(width, width + 1).str.strip_chars() != "")).to_series()
    if long.any():
        place = Sheet(frame, source, np.arange(frame.height) + first + 1, "line").place(long.arg_true()[0])
        raise InputError(
            f"{source}, {place}: more cells than the header's {width}; quote a cell that holds {separator!r}"
        )
    return frame[:, :width], first + 1


def _excel_cells(raw: bytes, file: File, wanted: set[str]) -> tuple[pl.DataFrame, int]:
    from armful.tables import workbook

    with workbook.opened(raw, file.path) as book:
        if file.sheet is not None:
            require_choice(f"{file.path}: sheet", file.sheet, book.names)
        names = [file.sheet] if file.sheet else book.names
        found = {name: _header(book.head(name, _HEADER_WITHIN).iter_rows(), wanted) for name in names}
        name = max(found, key=lambda name: found[name][0])
        (matches, filled), first = found[name]
        require(filled, f"{file.path} is empty")
        rivals = [other for other in found if found[other][0][0] == matches > 0]
        require(len(rivals) < 2, f"{file.path}: the sheets {listed(rivals)} each fit; choose one with --sheet")
        return book.cells(name)[first:], first + 1
