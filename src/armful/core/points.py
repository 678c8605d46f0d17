"""Arms as a kernel sees them: scaled numbers, category codes and molecular fingerprints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from armful.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Points:
    """The features of N arms."""

    numeric: Floats
    """(N, d), each column scaled to [0, 1]."""
    codes: Ints
    """(N, c): each arm's level in each categorical column."""
    fingerprints: Any = None
    """A sparse (N, bits) array of counts, or None."""
    blocks: Ints | None = None
    """(N,): arms in different blocks are independent."""
    names: tuple[str, ...] = ()
    """The numeric columns, then the categorical ones."""
    spans: tuple[float, ...] = ()
    """The length of each numeric column's [0, 1] in the user's units."""
    likeness: Mapping[int, Floats] = field(default_factory=dict)
    """For a categorical column whose levels resemble each other: a row for each level, whose products say how much."""

    @classmethod
    def of(cls, numeric: Floats) -> "Points":
        """Points at these coordinates, unscaled."""
        numeric = np.asarray(numeric, float).reshape(len(numeric), -1)
        columns = range(numeric.shape[1])
        names = tuple(f"x{column}" for column in columns)
        return cls(numeric, np.zeros((len(numeric), 0), int), names=names, spans=(1.0,) * len(columns))

    @classmethod
    def featureless(cls, arms: int) -> "Points":
        """Points that have nothing in common but their average."""
        return cls(np.zeros((arms, 0)), np.zeros((arms, 0), int))

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: Ints | slice) -> "Points":
        fingerprints, blocks = (None if array is None else array[rows] for array in (self.fingerprints, self.blocks))
        return Points(self.numeric[rows], self.codes[rows], fingerprints, blocks, self.names, self.spans, self.likeness)

    def then(self, more: "Points") -> "Points":
        """These points of a search space, followed by more."""
        numeric, codes = np.vstack([self.numeric, more.numeric]), np.vstack([self.codes, more.codes])
        return Points(numeric, codes, names=self.names, spans=self.spans)

    @property
    def has_features(self) -> bool:
        """Whether any arm can say something about another."""
        return bool(self.numeric.shape[1] or self.codes.shape[1] or self.fingerprints is not None)
