"""Fitting hyperparameters: the posterior mode under log-normal priors, by Newton steps with analytic gradients.

The Hessian is replaced by the average information, ½·(∂ᵢK·α)ᵀK⁻¹(∂ⱼK·α). It costs no more than the gradient, and
reaches the mode in a handful of factorisations. The result depends on the data alone, not on any earlier fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from armful.core.arrays import Floats
from armful.core.points import Points
from armful.models.gp import linalg
from armful.models.gp.kernel import Cross, Kernel
from armful.models.gp.rows import Rows

FIT_ROWS = 1_000
"""Hyperparameters are fitted to at most this many rows; the posterior then uses them all."""
SHARED_ABOVE = 64
"""Past this many numeric columns, as in an embedding, they share one length scale."""
NOISE_FLOOR = 1e-9


@dataclass(frozen=True)
class Prior:
    """Log-normal priors: their medians as a kernel, and the spread in log of each hyperparameter that is free."""

    median: Kernel
    spreads: dict[str, float]
    lengthscale_spreads: Floats | None = None


class Likelihood:
    """The marginal likelihood of some rows, as a function of the logs of the free hyperparameters."""

    def __init__(self, points: Points, rows: Rows, prior: Prior) -> None:
        self.points, self.rows, self.prior = points[rows.arms], rows, prior
        fixed = Cross(prior.median, self.points)
        self.axes, self.together = fixed.axes, fixed.together(self.points)
        self.similarity = fixed.similarity(self.points)
        if self.together is not None:
            self.similarity = self.together * (1.0 if self.similarity is None else self.similarity)
        inside = 1.0 if self.together is None else self.together
        # Each of these, times its hyperparameter, is a term of K. A vector stands for a diagonal matrix.
        self.terms: dict[str, Floats] = {"noise": rows.spread, "nugget": np.ones(len(rows))}
        self.known = inside * prior.median.constant
        self.diagonal = rows.own + NOISE_FLOOR * ("noise" in prior.spreads)
        if prior.median.additive:
            self.terms["additive"] = fixed.agreement(self.axes) * inside
        if rows.rounds is not None:
            same_round, same_arm = rows.rounds[:, None] == rows.rounds, rows.arms[:, None] == rows.arms
            self.terms |= {"shared": same_round * 1.0, "nugget": same_arm * 1.0}
            self.known = self.known + (same_arm - np.eye(len(rows))) * rows.own
            if rows.covariance is not None:
                self.known = self.known + same_round * rows.covariance[np.ix_(rows.arms, rows.arms)]

        columns, numeric = len(prior.median.lengthscales), points.numeric.shape[1]
        self.tie = np.arange(columns)  # The parameter that sets each column's length scale.
        if numeric > SHARED_ABOVE:
            self.tie = np.maximum(self.tie - numeric + 1, 0)
        first = np.unique(self.tie, return_index=True)[1] if prior.lengthscale_spreads is not None else self.tie[:0]
        self.scales = len(first)
        self.membership = self.tie[fixed.embed.column][:, None] == np.arange(self.scales)
        medians = [getattr(prior.median, name) for name in prior.spreads]
        self.centre = np.log([*prior.median.lengthscales[first], *medians])
        spreads = np.zeros(0) if prior.lengthscale_spreads is None else prior.lengthscale_spreads[first]
        self.precision = np.array([*spreads, *prior.spreads.values()]) ** -2.0

    def kernel(self, theta: Floats) -> Kernel:
        """The kernel at these log hyperparameters."""
        values = np.exp(theta)
        lengthscales = values[self.tie] if self.scales else self.prior.median.lengthscales
        free: dict[str, Any] = {name: float(value) for name, value in zip(self.prior.spreads, values[self.scales :])}
        return replace(self.prior.median, lengthscales=lengthscales, **free)

    def __call__(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        """−ln p(y), and a function for its gradient and the average information.

        Folded rows leave out ½·Σ ln n_i, which depends on no hyperparameter.
        """
        kernel, rows, size = self.kernel(theta), self.rows, len(self.rows)
        cross = Cross(kernel, replace(self.points, fingerprints=None))
        shape, slope = kernel.shape.value_and_slope(cross.distances(self.points)[0])
        if self.similarity is not None:
            shape *= self.similarity
            slope *= self.similarity
        gram = kernel.variance * shape
        gram += self.known
        gram.flat[:: size + 1] += self.diagonal
        for name, term in self.terms.items():
            if term.ndim == 1:
                gram.flat[:: size + 1] += getattr(kernel, name) * term
            else:
                gram += getattr(kernel, name) * term
        factor = linalg.cholesky(gram)
        alpha = linalg.solve(factor, rows.value)
        loss = rows.value @ alpha / 2 + np.log(factor.diagonal()).sum() + size / 2 * np.log(2 * np.pi)
        noise = kernel.noise + NOISE_FLOOR * ("noise" in self.prior.spreads)
        if rows.freedom and noise:
            loss += rows.scatter / (2 * noise) + rows.freedom / 2 * np.log(2 * np.pi * noise)

        def derivatives() -> tuple[Floats, Floats]:
            inverse = linalg.inverse(factor)
            traces, pushes = [], []  # tr(K⁻¹·∂K) and ∂K·α for each parameter.
            if self.scales:
                # Σ_b M_ab·(x_a − x_b)²·v_b expands into products with [v, v·x, v·x²], for all axes at once.
                x, square, count = self.axes, np.square(self.axes), self.axes.shape[1]
                scale = self.membership * (-2 * kernel.variance * cross.weights)[:, None]
                pushed = slope @ (np.column_stack([np.ones(size), x, square @ scale]) * alpha[:, None])
                middle = (x * pushed[:, 1 : 1 + count]) @ scale
                pushes += list(((square @ scale) * pushed[:, :1] - 2 * middle + pushed[:, 1 + count :]).T)
                weighted = slope * inverse
                traces += list(2 * (weighted.sum(axis=0) @ square - (x * (weighted @ x)).sum(axis=0)) @ scale)
            for name in self.prior.spreads:
                term, value = shape if name == "variance" else self.terms[name], getattr(kernel, name)
                traces.append(value * (inverse.diagonal() @ term if term.ndim == 1 else np.vdot(inverse, term)))
                pushes.append(value * (term * alpha if term.ndim == 1 else term @ alpha))
            push = np.array(pushes)
            gradient, information = (np.array(traces) - push @ alpha) / 2, push @ inverse @ push.T / 2
            if rows.freedom and "noise" in self.prior.spreads:
                at, share = self.scales + list(self.prior.spreads).index("noise"), kernel.noise / noise
                gradient[at] += share * (rows.freedom - rows.scatter / noise) / 2
                information[at, at] += share**2 * (rows.freedom + rows.scatter / noise) / 4
            return gradient, information

        return float(loss), derivatives


def fit(points: Points, rows: Rows, prior: Prior, most: int = FIT_ROWS) -> Kernel:
    """The most probable kernel for at `most` so many rows. Large fits start from the fit to a third of their rows."""
    if not len(rows) or not (prior.spreads or prior.lengthscale_spreads is not None):
        return prior.median
    size = min(len(rows), most)
    theta = None
    for part in [size // 3] * (size > 360) + [size]:
        likelihood = Likelihood(points, rows.sample(part), prior)
        theta = _descend(likelihood, likelihood.centre if theta is None else theta, tolerance=0.01 + part / 2000)
    assert theta is not None
    kernel = likelihood.kernel(theta)
    return replace(kernel, noise=kernel.noise + NOISE_FLOOR * ("noise" in prior.spreads))


def misfit(points: Points, rows: Rows, kernel: Kernel) -> float:
    """−ln p(y) under a kernel."""
    return Likelihood(points, rows, Prior(kernel, {}))(np.zeros(0))[0]


def _descend(likelihood: Likelihood, theta: Floats, tolerance: float) -> Floats:
    """Newton's method, until a step promises less than `tolerance` in log probability."""

    def penalty(at: Floats) -> float:
        return float(likelihood.precision @ (at - likelihood.centre) ** 2 / 2)

    loss, derivatives = likelihood(theta)
    for _ in range(40):
        gradient, information = derivatives()
        gradient += likelihood.precision * (theta - likelihood.centre)
        step = -np.linalg.solve(information + np.diag(likelihood.precision), gradient)
        promise = -gradient @ step / 2
        step /= max(1.0, np.abs(step).max() / 2)
        if promise < tolerance:
            return theta + step if np.abs(step).max() < 0.5 else theta
        for _ in range(6):
            trial, derivatives = likelihood(theta + step)
            if trial + penalty(theta + step) < loss + penalty(theta):
                break
            step /= 2.5
        else:
            break
        theta, loss = theta + step, trial
    return theta
