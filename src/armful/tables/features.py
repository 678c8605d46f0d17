"""Scaling the arms' columns for the kernel. The result does not depend on a column's units, origin or sign."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from armful.core.arrays import Floats, Ints
from armful.core.errors import counted
from armful.core.points import Points
from armful.tables import molecules
from armful.tables.arms import BOOLEAN, CATEGORY, MOLECULE, NUMBER

_WIDE = 64
_LOG_FROM = 50.0
_ALIKE_LEVELS, _ALIKE_LENGTH, _ALIKE_SHARE = 100, 6, 0.8


@dataclass(frozen=True)
class Scale:
    """A rising map of a numeric column onto [0, 1]."""

    low: float
    high: float
    fill: float
    """What stands in for an empty cell: the median."""
    bend: float = 0.0
    """For b > 0 the map is ln(1 + b·u)/ln(1 + b) of the linear u; for b < 0 it is the mirror image."""

    @classmethod
    def of(cls, values: Floats, may_bend: bool) -> "Scale | None":
        """The scale for these values; None if they do not vary.

        A column is put on a log scale when its values crowd at one end, as those that span orders of magnitude do.
        The log's origin is the one that sends the median of the distinct values to ½, as in a geometric series.
        """
        known = values[~np.isnan(values)]
        if not len(known):
            return None
        low, high = float(known.min()), float(known.max())
        if high - low <= 1e-13 * max(abs(low), abs(high)):
            return None
        fill = float(np.median(known)) if len(known) < len(values) else (low + high) / 2
        distinct = np.unique(known) if may_bend else known[:0]
        if len(distinct) < 3:
            return cls(low, high, fill)
        middle = (distinct[len(distinct) // 2] / 2 + distinct[(len(distinct) - 1) // 2] / 2 - low) / (high - low)
        ratio = float(max(middle, 1 - middle) / max(min(middle, 1 - middle), 1e-15)) ** 2
        return cls(low, high, fill, 0.0 if ratio < _LOG_FROM else (ratio - 1) * (1 if middle < 0.5 else -1))

    def __call__(self, values: Floats) -> Floats:
        values = np.where(np.isnan(values), self.fill, values)
        if not self.bend:
            return (values - self.low) / (self.high - self.low)
        away = (values - self.low if self.bend > 0 else self.high - values) / (self.high - self.low) * abs(self.bend)
        bent = np.sign(away) * np.log1p(np.abs(away)) / np.log1p(abs(self.bend))
        return np.asarray(bent if self.bend > 0 else 1 - bent)


class Encoder:
    """Turns rows into points, with the scales and levels of the table that it was made from."""

    def __init__(self, frame: pl.DataFrame, kinds: Mapping[str, str], linear: bool = False) -> None:
        """`linear` rules out log scales, for a length scale that is given in the user's units."""
        self.kinds = kinds
        numeric = [name for name, kind in kinds.items() if kind == NUMBER]
        scales = {name: Scale.of(_floats(frame[name]), not linear and len(numeric) <= _WIDE) for name in numeric}
        self.scales = {name: scale for name, scale in scales.items() if scale is not None}
        levels = {
            name: _labels(frame[name]).unique().sort() for name, kind in kinds.items() if kind in (CATEGORY, BOOLEAN)
        }
        self.levels = {name: labels for name, labels in levels.items() if len(labels) > 1}
        rows = (None if linear else label_likeness(labels.to_list()) for labels in self.levels.values())
        self.likeness = {at: each for at, each in enumerate(rows) if each is not None}

    def __call__(self, frame: pl.DataFrame) -> Points:
        numeric = np.empty((frame.height, len(self.scales)))
        for at, (name, scale) in enumerate(self.scales.items()):
            numeric[:, at] = scale(_floats(frame[name]))
        codes = np.empty((frame.height, len(self.levels)), np.int32)
        for at, (name, labels) in enumerate(self.levels.items()):
            codes[:, at] = (
                _labels(frame[name])
                .cast(pl.Enum(labels), strict=False)
                .to_physical()
                .cast(pl.Int32)
                .fill_null(len(labels))
            )
        spans = tuple(scale.high - scale.low for scale in self.scales.values())
        points = Points(numeric, codes, names=(*self.scales, *self.levels), spans=spans, likeness=self.likeness)
        if MOLECULE in self.kinds.values():
            return replace(points, fingerprints=molecules.matrix(frame[molecules.COLUMN]))
        return points

    def describe(self, frame: pl.DataFrame) -> list[dict[str, str]]:
        """How each column was read, in words."""
        return [
            {"column": name, "kind": kind, "detail": self._detail(frame[name], kind)}
            for name, kind in self.kinds.items()
        ]

    def _detail(self, column: pl.Series, kind: str) -> str:
        name, empty = column.name, counted(column.null_count(), "empty cell")
        if name in self.scales:
            scale = self.scales[name]
            detail = f"{scale.low:.6g} to {scale.high:.6g}" + (", log scale" if scale.bend else "")
            if scale.high - scale.low < 1e-6 * abs(scale.high):
                detail += f", barely varies (by {scale.high - scale.low:.2g})"
            return detail + (f", {empty} read as the median" if column.null_count() else "")
        if name in self.levels:
            labels = self.levels[name]
            detail = counted(len(labels), "level") + (f", one of them for {empty}" if column.null_count() else "")
            return detail + (
                ", some differing only in case" if labels.str.to_lowercase().n_unique() < len(labels) else ""
            )
        return {MOLECULE: "count Morgan fingerprints", "not a feature": "carried along"}.get(
            kind, "constant, so ignored"
        )


def label_likeness(labels: list[str]) -> Floats | None:
    """Unit rows whose products say how alike the labels are spelled, as related SMILES or sequences are.

    A product is a share of the Tanimoto similarity of short substrings, of which the rare ones count most. A last
    row of zeros stands for a level that is not in the table. None for labels too short to tell anything, or too many.
    """
    if not 2 < len(labels) <= _ALIKE_LEVELS or np.median([len(label) for label in labels]) < _ALIKE_LENGTH:
        return None
    pieces = [
        Counter(label[at : at + n] for n in (1, 2, 3) for at in range(min(len(label), 500) - n + 1)) for label in labels
    ]
    vocabulary = list({piece: 0 for counter in pieces for piece in counter})
    counts = np.hstack(
        [np.array([[counter[piece] for piece in vocabulary] for counter in pieces]), np.eye(len(labels))]
    )
    weighted = np.sqrt(counts * np.log((len(labels) + 1) / (counts > 0).sum(axis=0)))
    common = weighted @ weighted.T
    similarity = common / (common.diagonal()[:, None] + common.diagonal() - common)
    rows = np.linalg.cholesky(_ALIKE_SHARE * similarity + (1 - _ALIKE_SHARE) * np.eye(len(labels)))
    return np.vstack([rows, np.zeros(len(labels))])


def group_codes(column: pl.Series) -> Ints:
    """Each row's group, numbered from 0."""
    return np.asarray((_labels(column).rank("dense").to_numpy() - 1).astype(np.int64))


def _floats(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy()


def _labels(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null("")
