"""One run's posterior over all arms. It never holds N × N or N × m: arms are scored in chunks that fit the cache."""

from functools import cached_property
from typing import Any

import numpy as np

from armful.core.arrays import Bools, Floats, Ints
from armful.core.parallel import each_chunk
from armful.core.points import Points
from armful.core.ranking import highest
from armful.models.gp import linalg
from armful.models.gp.kernel import Cross, Kernel
from armful.models.gp.paths import PriorPaths
from armful.models.gp.solve import Solution, gram

EXACT_DRAWS_UP_TO = 2_000
_WORTH_BOUNDING = 2e8  # Multiplications in an exact pass.
_LEADING = 2_000
_ROUNDING = 2.0**-24


class Posterior:
    """Means, variances, covariances and draws. Arms are indices into `points`."""

    def __init__(self, kernel: Kernel, points: Points, solution: Solution) -> None:
        self.kernel, self.points, self.solution = kernel, points, solution
        self.size = len(solution.reference)
        self._place = np.full(len(points), -1, np.int32)
        self._place[solution.reference] = np.arange(self.size)
        self._crosses: dict[Any, Cross] = {}

    def cross(self, dtype: Any = float) -> Cross:
        """κ(·, reference arms)."""
        if dtype not in self._crosses:
            self._crosses[dtype] = Cross(self.kernel, self.points[self.solution.reference], dtype)
        return self._crosses[dtype]

    def _linked(self, cross: Cross, arms: Ints) -> Floats:
        result, place = cross(self.points[arms]), self._place[arms]
        measured = np.flatnonzero(place >= 0)
        result[measured, place[measured]] += self.solution.link[place[measured]]
        return result

    def moments(
        self, arms: Ints, depth: int | None = None, dtype: Any = float, projections: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The arms' means, and their variances given the first `depth` reference arms: an upper bound, or exact."""
        solution, cross = self.solution, self.cross(dtype)
        depth = self.size if depth is None else depth
        alpha, whitener = solution.alpha.astype(dtype), np.ascontiguousarray(solution.whitener[:depth, :depth], dtype)
        mean, explained = np.empty(len(arms)), np.empty(len(arms))

        def score(chunk: slice) -> None:
            k = self._linked(cross, arms[chunk])
            projected = linalg.times_upper(k[:, :depth], whitener)
            mean[chunk], explained[chunk] = k @ alpha, np.einsum("ij,ij->i", projected, projected)
            if projections is not None:
                projections[chunk] = projected

        each_chunk(score, len(arms), self._chunk(depth))
        keep = solution.keep[arms]
        variance = keep**2 * (self.kernel.diagonal - explained) + solution.own[arms]
        return keep * mean + solution.shift[arms], np.maximum(variance, 0)

    def everywhere(self, count: int, depth: int | None = None) -> tuple[Floats, Floats]:
        """The moments of the first `count` arms. A long pass gives double precision only to the arms that need it."""
        arms = np.arange(count)
        if count < 5 * _LEADING or count * self.size**2 < 10 * _WORTH_BOUNDING:
            return self.moments(arms)
        dtype, _, margin = self.rough
        mean, variance = self.moments(arms, depth, dtype)
        again = np.union1d(highest(mean, _LEADING), np.flatnonzero(variance < margin))
        mean[again], variance[again] = self.moments(again)
        return mean, variance

    def _chunk(self, depth: int = 0) -> int:
        return max(depth // 4, 160_000 // max(self.size, self.points.numeric.shape[1], 40), 64)

    def at(self, points: Points) -> tuple[Floats, Floats]:
        """The means and variances at points that are not arms."""
        cross, (mean, explained) = self.cross(), np.empty((2, len(points)))

        def score(chunk: slice) -> None:
            k = cross(points[chunk])
            projected = linalg.times_upper(k, self.solution.whitener)
            mean[chunk], explained[chunk] = k @ self.solution.alpha, np.vecdot(projected, projected)

        each_chunk(score, len(points), self._chunk(self.size))
        return mean, np.maximum(self.kernel.diagonal + self.kernel.nugget - explained, 0)

    @cached_property
    def rough(self) -> tuple[Any, float, float]:
        """The precision of a bounding pass, and the safety margins for its means and variances."""
        low, high = self.points.numeric.min(axis=0), self.points.numeric.max(axis=0)
        cross = self.cross()
        reach = (high - low) ** 2 @ cross.weights[: len(low)] + cross.reach
        # Each entry of k is off by about `entry`, and the errors of different entries add as independent ones.
        entry = 4 * _ROUNDING * (self.kernel.variance * reach + self.kernel.diagonal + self.solution.link.max())
        mean = 4 * entry * float(np.linalg.norm(self.solution.alpha))
        variance = (
            8 * entry * float(np.sqrt(np.square(self.solution.whitener).sum(axis=1).max() * self.kernel.diagonal))
        )
        if self.kernel.shape.smooth and max(mean, variance**0.5) < 0.1 * self.kernel.variance**0.5:
            return np.float32, mean, variance
        return float, 1e-10, 1e-10

    def ceiling(self, width: float, wanted: Bools, keep: int) -> Floats:
        """An upper bound on mean + width·sd for the wanted arms, which is tight for at least the best `keep`.

        Conditioning on an eighth of the results bounds every variance from above. Only the arms whose bound beats
        the `keep`-th best known score go on to a half of the results, and then to all.
        """
        arms, bound = np.flatnonzero(wanted), np.full(len(wanted), -np.inf)
        if len(arms) * (self.size + 100) * self.size < _WORTH_BOUNDING or len(arms) < 4 * keep:
            mean, variance = self.moments(arms)
            bound[arms] = mean + width * np.sqrt(variance + 1e-12) + 1e-12
            return bound
        dtype, mean_margin, variance_margin = self.rough
        cut = -np.inf
        for depth in (self.size // 8, self.size // 2, self.size):
            mean, variance = self.moments(arms, depth, dtype)
            bound[arms] = mean + mean_margin + width * np.sqrt(variance + variance_margin)
            if depth == self.size or len(arms) < 4 * keep:
                break
            mean, variance = self.moments(arms[highest(bound[arms], 2 * keep)], dtype=dtype)
            cut = max(cut, float(np.median(mean + width * np.sqrt(variance))))
            arms = arms[bound[arms] >= cut]
        return bound

    def draw(self, rng: np.random.Generator, count: int, arms: Ints) -> Floats:
        """Joint draws at distinct arms, as (count, arms): exact for few arms, and pathwise for many.

        A pathwise draw is f₀ + k·(G + Λ)⁻¹·(y − f₀(X) − e), where only the prior draw f₀ is approximate.
        """
        solution = self.solution
        if len(arms) <= (EXACT_DRAWS_UP_TO if count > 16 else EXACT_DRAWS_UP_TO // 3):
            joint = Shortlist(self, arms)
            return joint.mean + rng.standard_normal((count, len(arms))) @ linalg.cholesky(joint.everything()).T
        paths = PriorPaths(self.kernel, self.points, rng, count)
        private = np.sqrt(solution.link)[:, None] * rng.standard_normal((self.size, count))
        weights = solution.alpha[:, None] + solution.correction(paths(self.points[solution.reference]) + private, rng)
        dtype = self.rough[0] if self.size else float
        cross, weights, seed = self.cross(dtype), weights.astype(dtype), rng.integers(2**62)
        draws = np.empty((count, len(arms)), np.float32)

        def fill(chunk: slice) -> None:
            part = arms[chunk]
            values = paths(self.points[part])
            values += self._linked(cross, part) @ weights
            if solution.approximate:
                values = values * solution.keep[part, None] + solution.shift[part, None]
            if solution.own[part].any():
                own = np.random.default_rng([seed, chunk.start]).standard_normal(values.shape, np.float32)
                own *= np.sqrt(solution.own[part, None])
                if not solution.approximate:
                    own[self._place[part] >= 0] = private[self._place[part][self._place[part] >= 0]]
                values += own
            draws[:, chunk] = values.T

        each_chunk(fill, len(arms), 256)
        return draws


class Shortlist:
    """The exact joint posterior of a few arms."""

    def __init__(self, posterior: Posterior, arms: Ints) -> None:
        self.posterior, self.arms, self.points = posterior, arms, posterior.points[arms]
        self.projections = np.empty((len(arms), posterior.size))
        self.mean, self.variance = posterior.moments(arms, projections=self.projections)

    @cached_property
    def _cross(self) -> Cross:
        return Cross(self.posterior.kernel, self.points)

    def covariance(self, positions: Ints) -> Floats:
        """Rows of the covariance matrix."""
        return self._finish(self._cross(self.points[positions]), positions)

    def everything(self) -> Floats:
        """The whole covariance matrix."""
        return self._finish(gram(self.posterior.kernel, self.points), slice(None))

    def _finish(self, prior: Floats, positions: Ints | slice) -> Floats:
        solution, arms = self.posterior.solution, self.arms[positions]
        prior -= self.projections[positions] @ self.projections.T
        if solution.approximate:
            prior *= solution.keep[arms, None] * solution.keep[self.arms]
        rows, columns = np.nonzero(arms[:, None] == self.arms)
        prior[rows, columns] += solution.own[arms[rows]]
        return prior
