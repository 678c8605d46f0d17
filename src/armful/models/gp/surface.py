"""A posterior as functions of any point, with gradients by the numeric columns: what a continuous search climbs."""

from collections.abc import Callable

import numpy as np

from armful.core.arrays import Floats, Ints
from armful.core.points import Points
from armful.models.gp import linalg
from armful.models.gp.belief import Fitted
from armful.models.gp.kernel import Cross
from armful.models.gp.paths import PriorPaths

Landscape = Callable[[Points], tuple[Floats, Floats]]
"""A function's values at some points, and its gradients."""


class Surface:
    """The posterior as it will be once the pulls under way are in: they lower the variance, and leave the mean."""

    def __init__(self, fitted: Fitted, pool: Points) -> None:
        """`mean` and `sd` are kept up to date for the points of the pool."""
        posterior = fitted.posterior
        self.fitted, self.kernel, self.cross = fitted, posterior.kernel, posterior.cross()
        self.alpha, self.whitener = posterior.solution.alpha, posterior.solution.whitener
        self.pool, self._k = pool, self.cross(pool)
        self.mean, self.sd = self._k @ self.alpha, self._sd(linalg.times_upper(self._k, self.whitener))

    def _sd(self, projected: Floats) -> Floats:
        return np.asarray(
            np.sqrt(np.maximum(self.kernel.diagonal - np.einsum("ij,ij->i", projected, projected), 1e-14))
        )

    def absorb(self, point: Points) -> None:
        """Add a pull under way, by one more column of the whitener."""
        projected = self.cross(point) @ self.whitener
        root = np.sqrt(self._sd(projected)[0] ** 2 + self.fitted.noise + 1e-9)
        whitener = np.zeros((len(self.alpha) + 1,) * 2)
        whitener[:-1, :-1] = self.whitener
        whitener[:, -1] = np.append(-self.whitener @ projected[0], 1) / root
        self.alpha, self.whitener = np.append(self.alpha, 0), whitener
        self.cross = Cross(self.kernel, self.cross.reference.then(point))
        self._k = np.hstack([self._k, Cross(self.kernel, point)(self.pool)])
        self.sd = np.sqrt(np.maximum(self.sd**2 - (self._k @ whitener[:, -1]) ** 2, 1e-14))

    def ucb(self, width: float) -> Landscape:
        """mean + width·sd."""

        def landscape(points: Points) -> tuple[Floats, Floats]:
            k, gradient_of = self.cross.with_gradient(points)
            projected = k @ self.whitener
            sd = self._sd(projected)
            pull = self.alpha - (width / sd)[:, None] * (projected @ self.whitener.T)
            return k @ self.alpha + width * sd, gradient_of(pull)

        return landscape


class Paths:
    """`count` functions drawn from the posterior: f₀ + k·(G + Λ)⁻¹·(y − f₀(X) − e)."""

    def __init__(self, fitted: Fitted, everywhere: Points, rng: np.random.Generator, count: int) -> None:
        """`everywhere` must hold the highest level of each category."""
        posterior, solution = fitted.posterior, fitted.posterior.solution
        self.cross = posterior.cross()
        self.prior = PriorPaths(posterior.kernel, everywhere.then(self.cross.reference), rng, count)
        private = np.sqrt(solution.link)[:, None] * rng.standard_normal((posterior.size, count))
        self.weights = solution.alpha[:, None] + solution.correction(self.prior(self.cross.reference) + private, rng)

    def __call__(self, points: Points) -> Floats:
        """All the functions' values, as (points, count)."""
        return self.prior(points) + self.cross(points) @ self.weights

    def own(self, path: Ints) -> Landscape:
        """At each point, the function `path[point]`."""
        weights = self.weights.T[path]

        def landscape(points: Points) -> tuple[Floats, Floats]:
            value, gradient = self.prior.own_value_and_gradient(points, path)
            k, gradient_of = self.cross.with_gradient(points)
            return value + np.einsum("ij,ij->i", k, weights), gradient + gradient_of(weights)

        return landscape
