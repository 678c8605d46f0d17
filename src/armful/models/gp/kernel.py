"""The covariance between arms.

    κ(x, x′) = variance·shape(r)·tanimoto(x, x′) + additive·(share of categories that agree) + constant
    r² = Σ_numeric (x_j − x′_j)²/ℓ_j² + Σ_categorical [x_j ≠ x′_j]/ℓ_j²

The nugget, each arm's variance of its own, belongs to the arm and not to its features, so the posterior adds it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from armful.core.arrays import Floats, Ints
from armful.core.points import Points
from armful.models.gp.shapes import Shape


@dataclass(frozen=True)
class Kernel:
    """A shape and its hyperparameters, with those of the noise."""

    shape: Shape
    lengthscales: Floats
    """One for each column: the numeric ones, then the categorical."""
    variance: float = 1.0
    additive: float = 0.0
    constant: float = 0.0
    nugget: float = 0.0
    noise: float = 0.0
    """The noise variance of a result of unit weight."""
    shared: float = 0.0
    """The variance of the effect that a round's results share."""

    @property
    def diagonal(self) -> float:
        """κ(x, x)."""
        return self.variance + self.additive + self.constant


class Embedding:
    """Coordinates in which r is Euclidean: a category becomes 1/√2 on the axis of its level.

    Only the levels among the reference points get an axis, so a column with a million levels costs no more than the
    reference points do. Levels that resemble each other have their rows of `likeness` in place of an axis each.
    """

    def __init__(self, reference: Points) -> None:
        self.numeric, self.categorical = reference.numeric.shape[1], reference.codes.shape[1]
        self.levels = [np.unique(column) for column in reference.codes.T]
        self.rows = {at: rows * 0.5**0.5 for at, rows in reference.likeness.items()}
        sizes = [1] * self.numeric
        sizes += [self.rows[at].shape[1] if at in self.rows else len(levels) for at, levels in enumerate(self.levels)]
        self.column: Ints = np.repeat(np.arange(len(sizes)), sizes)
        """The column to which each axis belongs."""
        self.centre = reference.numeric.mean(axis=0) if len(reference) else 0.0

    def __call__(self, points: Points, dtype: Any = float, spare: int = 0) -> Floats:
        """The unscaled coordinates, followed by `spare` columns of zeros."""
        axes = np.zeros((len(points), len(self.column) + spare), dtype)
        axes[:, : self.numeric] = points.numeric - self.centre
        start = self.numeric
        for at, (levels, codes) in enumerate(zip(self.levels, points.codes.T)):
            part = self.rows[at][codes] if at in self.rows else (codes[:, None] == levels) * 0.5**0.5
            axes[:, start : start + part.shape[1]] = part
            start += part.shape[1]
        return axes


class Cross:
    """κ(·, reference), with everything about the reference worked out once."""

    def __init__(self, kernel: Kernel, reference: Points, dtype: Any = float) -> None:
        self.kernel, self.reference, self.dtype = kernel, reference, dtype
        self.embed = embed = Embedding(reference)
        self.weights = (kernel.lengthscales[embed.column] ** -2.0).astype(dtype)
        self.category_norm = float((kernel.lengthscales[embed.numeric :] ** -2.0).sum() / 2)
        self.axes = embed(reference, dtype)
        norms = self._norms(self.axes)
        self.reach = float(norms.max(initial=0))
        self._right = np.vstack([(self.axes * (-2 * self.weights)).T, np.ones_like(norms), norms])
        self._tanimoto = None if reference.fingerprints is None else Tanimoto(reference.fingerprints)

    def _norms(self, axes: Floats) -> Floats:
        numeric = self.embed.numeric
        return np.asarray(np.square(axes[:, :numeric]) @ self.weights[:numeric] + self.dtype(self.category_norm))

    def distances(self, points: Points) -> tuple[Floats, Floats]:
        """r² from each point to each reference point, by one matrix product; and the points' coordinates."""
        left = self.embed(points, self.dtype, spare=2)
        left[:, -2], left[:, -1] = self._norms(left), 1
        r2 = left @ self._right
        if self.kernel.shape.smooth:
            np.abs(r2, out=r2)
        else:
            r2[r2 < 1e-14 * (1 + self.reach)] = 0
        return r2, left[:, :-2]

    def agreement(self, axes: Floats) -> Floats:
        """The share of categorical columns in which each point agrees with each reference point."""
        numeric = self.embed.numeric
        return np.asarray((axes[:, numeric:] * (2 / self.embed.categorical)) @ self.axes[:, numeric:].T)

    def similarity(self, points: Points) -> Floats | None:
        """The Tanimoto factor, if the arms are molecules."""
        return self._tanimoto(points.fingerprints) if self._tanimoto else None

    def together(self, points: Points) -> Floats | None:
        """Whether each pair is in one block, if there are blocks."""
        return None if points.blocks is None else points.blocks[:, None] == self.reference.blocks

    def __call__(self, points: Points) -> Floats:
        if not len(self.weights):
            return self._scaled(np.ones((len(points), len(self.reference)), self.dtype), points, self.axes)
        r2, axes = self.distances(points)
        return self._scaled(self.kernel.shape.value(r2), points, axes)

    def with_gradient(self, points: Points) -> tuple[Floats, Callable[[Floats], Floats]]:
        """For points of a search space: κ, and the map from weights w to the gradients of Σ_j w_j·κ(x, x_j)."""
        r2, axes = self.distances(points)
        (value, slope), numeric = self.kernel.shape.value_and_slope(r2), self.embed.numeric

        def gradient(weights: Floats) -> Floats:
            pull = slope * weights
            away = axes[:, :numeric] * pull.sum(axis=1, keepdims=True) - pull @ self.axes[:, :numeric]
            return np.asarray(away * (2 * self.kernel.variance * self.weights[:numeric]))

        return self._scaled(value, points, axes), gradient

    def _scaled(self, result: Floats, points: Points, axes: Floats) -> Floats:
        """κ from the shape's values, in place."""
        kernel = self.kernel
        result *= kernel.variance
        if (similarity := self.similarity(points)) is not None:
            result *= similarity
        if kernel.additive:
            result += kernel.additive * self.agreement(axes)
        if kernel.constant:
            result += kernel.constant
        if (together := self.together(points)) is not None:
            result *= together
        return result


class Tanimoto:
    """x·x′/(‖x‖² + ‖x′‖² − x·x′) against fixed fingerprints; 1 between two empty ones."""

    def __init__(self, reference: Any) -> None:
        self.dense = reference.T.toarray(order="C").astype(np.float32, copy=False)  # Counts are exact in float32.
        self.norms = np.square(self.dense).sum(axis=0, dtype=float)

    def __call__(self, fingerprints: Any) -> Floats:
        common = fingerprints @ self.dense + np.float64(1e-30)
        union = np.add.outer(fingerprints.power(2).sum(axis=1) + 2e-30, self.norms)
        union -= common
        return np.asarray(np.divide(common, union, out=union))
