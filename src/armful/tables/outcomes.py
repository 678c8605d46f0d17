"""Reading the outcome columns of a sheet of results. A missing result never becomes a zero."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from armful.core.arrays import Bools, Floats
from armful.tables.sheet import MISSING, TRUTH, Sheet

_BELOW_DETECTION = ("nd", "n.d.")  # These can stand for a real, low value.
FAILED = (*(word for word in MISSING if word not in _BELOW_DETECTION), "failed", "fail", "error", "lost")
IMPOSSIBLE = ("impossible",)


@dataclass(frozen=True)
class Outcomes:
    """One entry for each row. A row that is neither done nor failed is blank."""

    value: Floats
    """NaN unless the row is done."""
    extra: Floats
    """The trials or the standard error; NaN where there is none."""
    failed: Bools
    impossible: Bools

    @property
    def blank(self) -> Bools:
        return np.isnan(self.value) & ~self.failed


def read_outcomes(
    sheet: Sheet,
    outcome: str,
    trials: str | None = None,
    stderr: str | None = None,
    binary: bool = False,
    bounds: tuple[float, float] | None = None,
) -> Outcomes:
    """Parse and check every row, or refuse the first bad one."""
    value, raw = sheet.numbers(outcome), sheet.frame[sheet.column(outcome)]
    failed = impossible = pl.zeros(len(sheet), pl.Boolean, eager=True)
    if value.null_count() > raw.null_count():
        words = sheet.text(outcome).str.to_lowercase()
        value = value.fill_null(words.replace_strict(TRUTH, default=None, return_dtype=pl.Float64))
        impossible, failed = sheet.is_word(outcome, IMPOSSIBLE), sheet.is_word(outcome, FAILED + IMPOSSIBLE)
        sheet.refuse(
            value.is_null() & words.is_not_null() & ~failed,
            outcome,
            "is not a number; write the bare number, 'failed' or 'impossible', or leave it empty to keep it pending",
        )
    failed = failed | value.is_nan().fill_null(False)
    value = value.fill_nan(None)
    sheet.refuse(value.abs() > 1e100, outcome, "is not a finite number")
    done = value.is_not_null()
    extra = np.full(len(sheet), np.nan)
    if (companion := trials or stderr) and (done.any() or not failed.any()):
        given = sheet.finite(companion)
        sheet.refuse(done & given.is_null(), companion, f"leaves the {outcome} beside it without its {companion}")
        if trials:
            sheet.refuse(done & ((given < 0) | (given != given.round())), trials, "is not a whole number of trials")
            sheet.refuse((value < 0) | (value != value.round()), outcome, "is not a count; give successes, not a rate")
            sheet.refuse(value > given, outcome, f"is more successes than there are {trials}")
        else:
            sheet.refuse(done & (given < 1e-100), companion, "is not a standard error; it must be above 0")
        extra = np.where(done.to_numpy(), given.to_numpy(), np.nan)
    if binary and not trials:
        sheet.refuse((value != 0) & (value != 1), outcome, "is neither 0 nor 1, but the reward is bernoulli")
    if bounds:
        sheet.refuse(
            (value < bounds[0]) | (value > bounds[1]), outcome, f"is outside the bounds {bounds[0]:g} to {bounds[1]:g}"
        )
    return Outcomes(value.to_numpy() + 0.0, extra, failed.to_numpy(), impossible.to_numpy())
