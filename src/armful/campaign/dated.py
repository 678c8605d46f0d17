"""Rows that carry a date. An arm's n-th row of a date is the same result wherever it stands.

A `tell` keeps its rows' dates in its detail, as pairs of a label and a count, in the order of its records.
"""

from typing import Any

import numpy as np
import polars as pl

from armful.campaign.ledger import Ledger
from armful.core.arrays import Ints
from armful.tables.dates import moments


def packed(labels: pl.Series) -> list[list[Any]]:
    """Labels as they are stored."""
    return [[run["value"], run["len"]] for run in labels.rle()]


def same_date(ledger: Ledger, arm: Ints, labels: pl.Series) -> Ints:
    """For each row, the pull that was told for its arm and date; 0 for none."""
    tells = [event for at, event in enumerate(ledger.events) if "dates" in event.detail and at not in ledger.undone]
    runs = [run for event in tells for run in event.detail["dates"]]
    if not runs:
        return np.zeros(len(arm), int)
    moment = moments([*labels.drop_nulls().unique(), *(label for label, _ in runs if label)])
    label_of_run = pl.Series([label for label, _ in runs], dtype=pl.String)
    stored = pl.DataFrame(
        {name: np.concatenate([event.pulls[name] for event in tells]).astype(int) for name in ("pull", "arm")}
        | {"label": label_of_run.gather(np.repeat(np.arange(len(runs)), [count for _, count in runs]))}
    ).unique("pull", keep="last", maintain_order=True)

    def keyed(frame: pl.DataFrame) -> pl.DataFrame:
        dated = frame.with_columns(at=pl.col("label").replace_strict(moment, default=None, return_dtype=pl.Datetime))
        return dated.with_columns(nth=pl.int_range(pl.len()).over("arm", "at"))

    rows = keyed(pl.DataFrame({"arm": arm.astype(int), "label": labels}))
    return (
        rows.join(keyed(stored), on=["arm", "at", "nth"], how="left", maintain_order="left")["pull"]
        .fill_null(0)
        .to_numpy()
    )


def day_numbers(labels: pl.Series) -> Ints:
    """Each row's day, counted from 0 among the days that occur. A row without a date has the last."""
    days = {label: moment.toordinal() for label, moment in moments(labels.drop_nulls().unique()).items()}
    ordinals = labels.replace_strict(days, default=max(days.values(), default=0), return_dtype=pl.Int64)
    return np.unique(ordinals.to_numpy(), return_inverse=True)[1]
