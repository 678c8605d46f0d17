"""The dates that rows of results carry, however they are spelled."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

import polars as pl

from armful.tables.sheet import Sheet

COLUMNS = ("date", "day", "timestamp", "datetime", "time", "week")
_MOST = 5_000  # Distinct dates in one table. More than that is a log of events, and is not matched by its times.
_NO_YEAR = datetime(4, 1, 1)


def date_column(sheet: Sheet, besides: Collection[str]) -> pl.Series | None:
    """The text of the first column with a date's name in which every cell is a whole date, or empty."""
    for name in (name for name in map(sheet.find, COLUMNS) if name and name not in besides):
        text = sheet.text(name)
        labels = text.drop_nulls().unique()
        if 0 < len(labels) <= _MOST and all(_parsed(label, False) for label in labels):
            return text
    return None


def _parsed(label: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    try:
        moment = parser.parse(label, default=_NO_YEAR, dayfirst=day_first, ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return moment if len(label) > 5 and moment.year > 1900 else None


def moments(labels: Iterable[str]) -> dict[str, datetime]:
    """What each label stands for. Labels of one spelling are read one way, day first or month first.

    Where both ways are possible, the one that agrees with more labels of other spellings is taken. Seconds count only
    while there is one spelling, because a spreadsheet drops them.
    """
    spellings = defaultdict(list)
    for label in set(labels):
        spellings[re.sub(r"\d\d?", "0", re.sub(r"[^\W\d]+", "a", label))].append(label)

    def reading(group: list[str], day_first: bool) -> dict[str, datetime]:
        read = {label: _parsed(label, day_first) or _NO_YEAR for label in group}
        return read if len(spellings) == 1 else {key: at.replace(second=0, microsecond=0) for key, at in read.items()}

    known: dict[str, datetime] = {}
    for orders, group in sorted(
        ((_orders(group), group) for group in spellings.values()), key=lambda each: len(each[0])
    ):
        seen = set(known.values())
        known |= max((reading(group, order) for order in orders), key=lambda read: len(seen & set(read.values())))
    return known


def _orders(labels: list[str]) -> list[bool]:
    """Whether the day comes first: the possible answers, the likelier one first."""
    pairs = [match for label in labels if (match := re.match(r"(\d\d?)[-/.](\d\d?)\b", label))]
    if not pairs or any(int(pair[2]) > 12 for pair in pairs):
        return [False]
    if any(int(pair[1]) > 12 for pair in pairs):
        return [True]
    return [False, True] if "/" in labels[0] else [True, False]
