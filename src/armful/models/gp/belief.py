"""The two forms of a Gaussian-process belief: one posterior per run, or all runs' dense covariances at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armful.core.arrays import Bools, Floats, Ints, pick
from armful.models.gp.kernel import Cross
from armful.models.gp.posterior import Posterior, Shortlist
from armful.models.gp.rows import Rows
from armful.models.warp import Warp


@dataclass(frozen=True)
class Fitted:
    """One run's model. The posterior is of (warp(reward) − centre)/scale."""

    posterior: Posterior
    rows: Rows
    centre: float
    scale: float
    next_spread: float
    """The spread of one more pull, as in `Rows`."""
    warp: Warp | None
    informed: bool

    @property
    def noise(self) -> float:
        """The noise variance of one more pull, in the posterior's units."""
        return self.posterior.kernel.noise * self.next_spread


class GPBelief:
    """A belief about the first `arms` points, with a model of its own for each run."""

    def __init__(self, runs: list[Fitted], arms: int) -> None:
        self.runs, self.arms = runs, arms
        self.centre, self.scale = np.array([[(run.centre, run.scale)] for run in runs]).transpose(2, 0, 1)
        self.noise = np.array([[run.noise * run.scale**2] for run in runs])
        self.informed = np.array([run.informed for run in runs])
        self.information = np.array([run.posterior.solution.information for run in runs])

    @cached_property
    def _all(self) -> tuple[Floats, Floats]:
        mean, variance = np.array([run.posterior.everywhere(self.arms) for run in self.runs]).transpose(1, 0, 2)
        return self.centre + self.scale * mean, self.scale * np.sqrt(variance)

    @property
    def mean(self) -> Floats:
        return self._all[0]

    @property
    def sd(self) -> Floats:
        return self._all[1]

    def ceiling(self, width: Floats, wanted: Bools, keep: int) -> Floats:
        bounds = [run.posterior.ceiling(float(w[0]), mask, keep) for run, w, mask in zip(self.runs, width, wanted)]
        return np.asarray(self.centre + self.scale * np.array(bounds))

    def draw(self, rng: np.random.Generator, count: int = 1, arms: Ints | None = None) -> Floats:
        arms = np.arange(self.arms) if arms is None else arms
        draws = np.empty((count, len(self.runs), len(arms)))
        for index, run in enumerate(self.runs):
            np.multiply(run.posterior.draw(rng, count, arms), np.float64(run.scale), out=draws[:, index])
        draws += self.centre
        return draws

    def joint(self, arms: Ints) -> "_StackedJoint":
        return _StackedJoint(self, [Shortlist(run.posterior, own) for run, own in zip(self.runs, arms)])

    def prior_covariance(self, arms: Ints) -> Callable[[Ints], Floats]:
        crosses = [Cross(run.posterior.kernel, run.posterior.points[own]) for run, own in zip(self.runs, arms)]
        return lambda positions: np.array([cross(cross.reference[own]) for cross, own in zip(crosses, positions)])


class _StackedJoint:
    def __init__(self, belief: GPBelief, parts: list[Shortlist]) -> None:
        self.parts, self.square = parts, belief.scale**2
        self.mean = belief.centre + belief.scale * np.array([part.mean for part in parts])
        self.variance = self.square * np.array([part.variance for part in parts])

    def covariance(self, positions: Ints) -> Floats:
        rows = np.array([part.covariance(own) for part, own in zip(self.parts, positions)])
        rows *= self.square[:, :, None]
        return rows


class DenseBelief:
    """For few arms and a known kernel: Σ = (I + G·A)⁻¹·G, for all runs in one batched solve."""

    def __init__(self, prior_mean: float, prior: Floats, precision: Floats, moment: Floats, noise: Floats) -> None:
        """`precision` is A = HᵀΛ⁻¹H as (R, N, N), or its diagonal; `moment` is HᵀΛ⁻¹(y − prior mean)."""
        self.system = np.eye(len(prior)) + (prior * precision[:, None, :] if precision.ndim == 2 else prior @ precision)
        covariance = np.linalg.inv(self.system) @ prior
        self.covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
        self.mean = prior_mean + np.einsum("rij,rj->ri", self.covariance, moment)
        self.sd = np.sqrt(np.maximum(np.einsum("rii->ri", self.covariance), 0))
        self.noise, self.informed = noise, np.ones(len(moment), bool)
        self.prior, self.scale = prior, np.full((len(moment), 1), prior.diagonal().max() ** 0.5)

    @property
    def information(self) -> Floats:
        return np.asarray(np.linalg.slogdet(self.system)[1] / 2)

    def ceiling(self, width: Floats, wanted: Bools, keep: int) -> Floats:
        return np.where(wanted, self.mean + width * self.sd, -np.inf)

    def draw(self, rng: np.random.Generator, count: int = 1, arms: Ints | None = None) -> Floats:
        factor = np.linalg.cholesky(self.covariance + 1e-10 * self.scale[0] ** 2 * np.eye(self.mean.shape[1]))
        draws = self.mean + (factor @ rng.standard_normal((*self.mean.shape, count))).transpose(2, 0, 1)
        return np.asarray(draws if arms is None else draws[:, :, arms])

    def joint(self, arms: Ints) -> "_DenseJoint":
        return _DenseJoint(self, arms)

    def prior_covariance(self, arms: Ints) -> Callable[[Ints], Floats]:
        return lambda positions: self.prior[pick(arms, positions)[:, :, None], arms[:, None, :]]


class _DenseJoint:
    def __init__(self, belief: DenseBelief, arms: Ints) -> None:
        self.matrix, self.arms = belief.covariance, arms
        self.mean, self.variance = pick(belief.mean, arms), pick(belief.sd, arms) ** 2

    def covariance(self, positions: Ints) -> Floats:
        runs = np.arange(len(self.arms))[:, None, None]
        return np.asarray(self.matrix[runs, pick(self.arms, positions)[:, :, None], self.arms[:, None, :]])
