"""A table as it was read, which knows where each cell came from and how to read numbers as people type them."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import polars as pl

from armful.core.arrays import Ints
from armful.core.errors import InputError, listed, nearest, require

MISSING = ("nan", "na", "n/a", "#n/a", "n.a.", "null", "none", "nd", "n.d.", "-", "–", "—", "?")
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_GROUPED = r"^[+-]?[1-9]\d{0,2}(MARK\d{3})+(POINT\d*)?$"


def folded(name: str) -> str:
    """A column's name without regard to case, stray spaces, or spaces written for underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).replace("\ufeff", "")).strip().casefold()


@dataclass
class Sheet:
    """Columns are text for CSV and Excel, and keep their types for frames and Parquet."""

    frame: pl.DataFrame
    source: str
    rows: Ints
    """Each row's number in the source."""
    unit: str = "row"
    decimal: str | None = None
    stamp: str | None = None
    """For a file: its content's hash with its time of change."""

    def __len__(self) -> int:
        return self.frame.height

    def part(self, rows: Ints) -> "Sheet":
        """Some of the rows, which keep their places."""
        return replace(self, frame=self.frame[rows], rows=self.rows[rows])

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.frame.columns:
            names.setdefault(folded(name), []).append(name)
        return names

    def find(self, name: str) -> str | None:
        """The column that goes by this name, if there is one."""
        matches = self._by_folded.get(folded(name), [])
        if name in matches:
            return name
        require(len(matches) < 2, f"{self.source}: the columns {listed(map(repr, matches))} could each be {name!r}")
        return matches[0] if matches else None

    def column(self, name: str) -> str:
        """The column that goes by this name, which must be there."""
        found = self.find(name)
        if found is None:
            header = f", line {self.rows[0] - 1}" if len(self) and self.unit == "line" else ""
            raise InputError(
                f"{self.source}{header}: there is no column {name!r}; the columns are {listed(self.frame.columns)}"
                + (f" (the nearest is {nearest(name, self.frame.columns)!r})" if self.frame.width > 8 else "")
            )
        return found

    def place(self, row: int) -> str:
        """Such as `line 7`. Line breaks inside earlier cells are counted."""
        number = int(self.rows[row])
        if self.unit == "line" and row:
            breaks = self.frame.head(row).select(pl.col(pl.String).str.count_matches("\n").sum())
            number += sum(breaks.row(0))
        return f"{self.unit} {number}"

    def fail(self, row: int, column: str, cause: str) -> NoReturn:
        """Refuse a cell, with its place and its value."""
        value = self.frame[self.column(column)][int(row)]
        shown = "an empty cell" if value is None else repr(value if len(str(value)) < 80 else f"{value!s:.77}...")
        raise InputError(f"{self.source}, {self.place(int(row))}, column {self.column(column)!r}: {shown} {cause}")

    def refuse(self, bad: pl.Series, column: str, cause: str) -> None:
        """Refuse the first cell that is marked bad, if any is."""
        if bad.any():
            more = int(bad.sum()) - 1
            self.fail(bad.arg_true()[0], column, cause + (f" (and {more:,} more like it)" if more else ""))

    def text(self, name: str) -> pl.Series:
        """A column as trimmed text, with null for an empty cell. A whole number has no `.0`."""
        series = self.frame[self.column(name)]
        require(not series.dtype.is_nested(), f"{self.source}: the column {name!r} holds lists, not single values")
        if series.dtype.is_float():
            series = series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        series = series.cast(pl.String).str.strip_chars()
        return series.set(series.eq_missing(""), None) if (series == "").any() else series

    def numbers(self, name: str) -> pl.Series:
        """A column as floats, with null for an empty cell and for text that is no number."""
        series = self.frame[self.column(name)]
        if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
            return series.cast(pl.Float64)
        values = series.cast(pl.String).cast(pl.Float64, strict=False) if series.dtype == pl.String else None
        if values is not None and values.null_count() == series.null_count() and self._mark != ",":
            return values
        text = self.text(name).str.replace("−", "-", literal=True)
        spaced = text.str.contains(_GROUPED.replace("MARK", r"[\s'’]").replace("POINT", "[.,]"))
        text = text.str.replace_all(r"[\s'’]", "").zip_with(spaced.fill_null(False), text)
        point, mark = (",", r"\.") if self._mark == "," else (r"\.", ",")
        grouped = text.str.contains(_GROUPED.replace("MARK", mark).replace("POINT", point)).fill_null(False)
        if self.decimal is None and (self._mark is None or self._mixed or text.str.contains(point).any()):
            doubtful = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}{'[.,]' if self._mixed else mark}\d{{3}}$")
            self.refuse(doubtful, name, "may have a decimal mark or a thousands mark; say which with --decimal")
        if self.decimal == ",":
            self.refuse(text.str.contains(r"^[+-]?\d*\.\d+$") & ~grouped, name, "has a point, but --decimal is a comma")
        text = text.str.replace_all(mark, "").zip_with(grouped, text)
        return (text.str.replace(",", ".") if self._mark == "," else text).cast(pl.Float64, strict=False)

    @cached_property
    def _evidence(self) -> dict[str, bool]:
        """Whether some cell can only be read with a decimal comma, and whether some needs a decimal point."""
        head = self.frame.head(max(2_000_000 // max(self.frame.width, 1) // 10, 1)).select(pl.col(pl.String))
        cells = pl.concat([pl.Series(dtype=pl.String), *head]).str.strip_chars()
        found = {}
        for mark, point, other in ((",", ",", r"\."), (".", r"\.", ",")):
            by_left = rf"(0?|\d{{4,}}|\d{{1,3}}({other}\d{{3}})+){point}\d+"
            by_right = rf"\d+{point}(\d{{1,2}}|\d{{4,}})"
            clear = rf"^[+\-−]?({by_left}|{by_right})([eE][+-]?\d+)?$"
            found[mark] = bool(cells.str.contains(clear).any())
        return found

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark: as given, or as the table's own numbers show."""
        return self.decimal or ("," if self._evidence[","] else "." if self._evidence["."] else None)

    @property
    def _mixed(self) -> bool:
        return all(self._evidence.values())

    def is_word(self, name: str, words: tuple[str, ...]) -> pl.Series:
        """Which cells hold one of these words, in any case."""
        return self.text(name).str.to_lowercase().is_in(list(words)).fill_null(False)

    def finite(self, name: str, hint: str = "") -> pl.Series:
        """A column that must hold numbers. Empty cells and words such as `n/a` are null."""
        values = self.numbers(name)
        if values.null_count() > self.frame[self.column(name)].null_count():
            stray = values.is_null() & self.text(name).is_not_null() & ~self.is_word(name, MISSING)
            self.refuse(stray, name, "is not a number" + hint)
        values = values.fill_nan(None)
        self.refuse(values.abs() > 1e100, name, "is not a finite number")
        return values
