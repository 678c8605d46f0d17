"""Beliefs about independent arms, under a prior that is learned across the arms (empirical Bayes)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armful.core import randomness
from armful.core.arrays import Floats, Ints, ratio
from armful.core.noise import noise_variance, total_variance
from armful.core.problem import Problem
from armful.core.tally import Tally
from armful.models.outliers import outlying


@dataclass(frozen=True)
class BetaBelief:
    """Each arm's rate is Beta(a, b)."""

    a: Floats
    b: Floats
    trials: float

    @cached_property
    def mean(self) -> Floats:
        return self.a / (self.a + self.b)

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(self.mean * (1 - self.mean) / (self.a + self.b + 1))

    @property
    def noise(self) -> Floats:
        return self.mean * (1 - self.mean) / self.trials

    def draw(self, rng: np.random.Generator, count: int = 1, arms: Ints | None = None) -> Floats:
        a, b = (np.broadcast_to(x, (count, *x.shape)) for x in _some(arms, self.a, self.b))
        return randomness.beta(rng, a, b) if min(self.a.min(), self.b.min()) >= 1 else rng.beta(a, b)


@dataclass(frozen=True)
class NormalBelief:
    """Each arm's mean is normal."""

    mean: Floats
    sd: Floats
    noise: Floats

    def draw(self, rng: np.random.Generator, count: int = 1, arms: Ints | None = None) -> Floats:
        mean, sd = _some(arms, self.mean, self.sd)
        return mean + sd * rng.standard_normal((count, *mean.shape))


def _some(arms: Ints | None, *arrays: Floats) -> tuple[Floats, ...]:
    return arrays if arms is None else tuple(array[:, arms] for array in arrays)


def learned_belief(problem: Problem, tally: Tally) -> BetaBelief | NormalBelief:
    """The posterior of each arm, under a prior whose mean and spread are estimated from all of them. A heuristic."""
    weight = tally.weight
    if problem.reward == "bernoulli":
        pooled = (tally.total.sum(axis=1, keepdims=True) + 0.5) / (weight.sum(axis=1, keepdims=True) + 1)
        # Each arm counts about once, so that the few best arms, which have most of the pulls, do not set the scale.
        share = 1 / (1 + weight * np.minimum(pooled, 1 - pooled))
        pooled = (np.vecdot(share, tally.total)[:, None] + pooled) / (np.vecdot(share, weight)[:, None] + 1)
        unit = pooled * (1 - pooled)
        vague = np.minimum(pooled, 1 - pooled) ** 2 / 3
        centre, spread = _prior(tally.mean, weight / unit, vague)
        rare = 0.5 / (weight.sum(axis=1, keepdims=True) + 1)
        centre = np.clip(centre, rare, 1 - rare)  # One half before any result.
        strength = np.maximum(centre * (1 - centre) / spread - 1, 2)
        return BetaBelief(
            centre * strength + tally.total, (1 - centre) * strength + weight - tally.total, problem.trials
        )

    noise = noise_variance(problem, tally)
    precision, odd = weight / noise, outlying(tally.mean, weight > 0)
    usual = Tally(*(np.where(odd, 0, array) for array in vars(tally).values())) if odd.any() else tally
    if problem.noise_sd is None and odd.any():
        noise = np.where(odd, noise, noise_variance(problem, usual))
        precision = weight / noise
    vague = np.maximum(total_variance(usual), np.median(noise, axis=1, keepdims=True) / problem.trials)
    centre, spread = _prior(tally.mean, precision * ~odd, vague)
    spread = spread + np.where(odd, (tally.mean - centre) ** 2, 0) * 1e4
    variance = 1 / (1 / spread + precision)
    return NormalBelief(
        centre + variance * precision * (tally.mean - centre), np.sqrt(variance), noise / problem.trials
    )


def _prior(mean: Floats, precision: Floats, vague: Floats) -> tuple[Floats, Floats]:
    """The prior's most likely mean and variance in a normal approximation, as (R, 1) each.

    Two imagined arms at variance `vague` keep the estimate wide while the real ones say little. The variance comes
    from bisection on the likelihood's slope: Fisher scoring swings for ever when a few arms have most of the pulls.
    """
    if not (pulled := precision.any(axis=0)).all():
        mean, precision = mean[:, pulled], precision[:, pulled]
    seen = np.where(precision > 0, mean, np.nan)
    span = np.fmax.reduce(seen, axis=1, initial=-np.inf) - np.fmin.reduce(seen, axis=1, initial=np.inf)
    low = 2 * vague / (np.count_nonzero(precision, axis=1, keepdims=True) + 2)
    high = np.maximum(vague, np.maximum(span, 0)[:, None] ** 2 / 4)
    for _ in range(7):
        spread = np.sqrt(low) * np.sqrt(high)
        trust = 1 - 1 / (1 + spread * precision)
        total = trust.sum(axis=1, keepdims=True)
        centre = ratio(np.vecdot(trust, mean)[:, None], total)
        trust *= mean - centre
        wider = np.vecdot(trust, trust)[:, None] + 2 * vague > spread * (total + 2)
        low, high = np.where(wider, spread, low), np.where(wider, high, spread)
    return centre, np.sqrt(low) * np.sqrt(high) * (1 + 1 / (total + 1))
