"""Rules that weigh each chosen arm i against each other arm j.

    Z_ij = min_x [n_i·d(μ̂_i, x) + n_j·d(μ̂_j, x + ε)]  must exceed  level + penalty_i + penalty_j

Two arms' mixture martingales multiply to a martingale, so Ville's inequality bounds the chance that a truly top arm
ever loses to a truly other one. The level ln(k(N−k)/δ) is the union over those pairs. Rewards must be independent.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import scipy

from armful.core.arrays import Bools, Floats, Ints, pick, ratio
from armful.core.divergence import kl
from armful.core.problem import Problem
from armful.core.situation import Situation
from armful.core.tally import Tally
from armful.stopping.intervals import mixture_interval, mixture_regret
from armful.stopping.rule import Rule, around, sub_gaussian


class Arms(NamedTuple):
    """What a pair test needs of each arm. For Gaussians d(a, b) = (a − b)²/2, and n is a precision."""

    mean: Floats
    n: Floats
    penalty: Floats

    def at(self, columns: Ints) -> "Arms":
        return Arms(*(pick(array, columns) for array in self))


def separation(high: Arms, low: Arms, tolerance: float, bernoulli: bool, steps: int = 40) -> Floats:
    """Z_ij less the two penalties. With `steps=0` it is a quick upper bound, from a guess at the best x."""
    gap = np.maximum(high.mean - low.mean + tolerance, 0)
    share = ratio(low.n, high.n + low.n)
    if not bernoulli:
        return np.asarray(gap**2 * high.n * share / 2 - high.penalty - low.penalty)
    left, right = np.broadcast_arrays(np.maximum(low.mean - tolerance, 0), np.minimum(high.mean, 1 - tolerance))
    x = np.clip(high.mean - gap * share, left, right)
    for _ in range(steps if tolerance else 0):  # The sum is convex: bisect on the sign of its slope.
        y = x + tolerance
        rising = high.n * (x - high.mean) * y * (1 - y) + low.n * (y - low.mean) * x * (1 - x) > 0
        left, right = np.where(rising, left, x), np.where(rising & (x > left), x, right)
        x = (left + right) / 2
    z = high.n * kl(high.mean, np.clip(x, 0, 1)) + low.n * kl(low.mean, np.clip(x + tolerance, 0, 1))
    return np.where(gap > 0, z, 0) - high.penalty - low.penalty


class PairRule(Rule):
    """The test of all pairs, in time near linear in N."""

    @abstractmethod
    def arms(self, problem: Problem, tally: Tally) -> Arms: ...

    def bernoulli(self, problem: Problem) -> bool:
        """Whether d is the Bernoulli divergence."""
        return problem.reward == "bernoulli"

    def level(self, problem: Problem) -> float:
        """ln(k(N−k)/δ)."""
        return float(np.log(problem.top * (problem.arms - problem.top) / problem.delta))

    def certifies(self, s: Situation, chosen: Bools) -> Bools:
        problem, arms = s.problem, self.arms(s.problem, s.tally)
        level, test = self.level(problem), (problem.tolerance, self.bernoulli(problem))
        weakest = arms.at(np.where(chosen, arms.mean, np.inf).argmin(axis=1)[:, None])
        passed = np.asarray((chosen | (separation(weakest, arms, *test, steps=0) > level)).all(axis=1))
        runs = np.flatnonzero(passed)
        if not len(runs):
            return passed
        order = np.argsort(~chosen[runs], axis=1, kind="stable")
        arms = Arms(*(array[runs] for array in arms))
        inside, outside = arms.at(order[:, : problem.top]), arms.at(order[:, problem.top :])
        if problem.top * problem.arms > 200_000:
            for index, run in enumerate(runs):
                high, low = (Arms(*(array[index : index + 1] for array in side)) for side in (inside, outside))
                passed[run] = _all_pairs(*_suspects(high, low, level, *test), level, *test)[0]
        else:
            passed[runs] = _all_pairs(inside, outside, level, *test)
        return passed


def _all_pairs(high: Arms, low: Arms, level: float, tolerance: float, bernoulli: bool) -> Bools:
    passed = np.ones(len(high.mean), bool)
    block = max(200_000 // max(low.mean.size, 1), 1)
    for start in range(0, high.mean.shape[1], block):
        for steps in (0, 40) if bernoulli and tolerance else (0,):
            some = Arms(*(array[passed, start : start + block, None] for array in high))
            others = Arms(*(array[passed, None, :] for array in low))
            passed[passed] = (separation(some, others, tolerance, bernoulli, steps) > level).all(axis=(1, 2))
    return passed


def _suspects(high: Arms, low: Arms, level: float, tolerance: float, bernoulli: bool) -> tuple[Arms, Arms]:
    """The arms of one run that could be in a failing pair, without forming any pair.

    A pair fails if A_i(x) + B_j(x) ≤ level for some x, where A falls with x and B rises. On a cell [l, u] of a grid
    that needs A_i(u) + B_j(l) ≤ level, which each arm can check against the lowest value on the other side.
    """
    high, low = (Arms(*np.unique(np.concatenate(side), axis=1)[:, None, :]) for side in (high, low))

    def cost(side: Arms, x: float | Floats) -> Floats:
        return side.n * (kl(side.mean, np.clip(x, 0, 1)) if bernoulli else (side.mean - x) ** 2 / 2) - side.penalty

    ends = sorted([float(low.mean.max()) - tolerance, float(high.mean.min())])
    grid = [-np.inf, *np.linspace(ends[0], ends[1], 33), np.inf]
    doubt_high, doubt_low = np.zeros(high.mean.shape, bool), np.zeros(low.mean.shape, bool)
    for start, end in zip(grid, grid[1:]):  # noqa: RUF007
        a, b = cost(high, np.minimum(end, high.mean)), cost(low, np.maximum(start + tolerance, low.mean))
        doubt_high |= a + b.min() <= level
        doubt_low |= b + a.min() <= level
    return high.at(np.flatnonzero(doubt_high)[None]), low.at(np.flatnonzero(doubt_low)[None])


class BetaBinomial(PairRule):
    """Bernoulli rewards and counts, by the Beta(½, ½) mixture."""

    name, needs = "beta-binomial", "counts (trials=) or outcomes that are 0 or 1"

    def fits(self, problem: Problem) -> bool:
        return problem.reward == "bernoulli"

    def arms(self, problem: Problem, tally: Tally) -> Arms:
        mean = np.clip(tally.mean, 0, 1)
        return Arms(mean, tally.weight, mixture_regret(mean, tally.weight))

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        return mixture_interval(np.clip(s.tally.mean, 0, 1), s.tally.weight, s.problem.delta / s.problem.arms)


class NormalMixture(PairRule):
    """Rewards known to be σ-sub-Gaussian, by the normal mixture with ρ = 1."""

    name, needs = "normal", "a known noise_sd, standard errors or bounded rewards"

    def fits(self, problem: Problem) -> bool:
        return sub_gaussian(problem) is not None

    def bernoulli(self, problem: Problem) -> bool:
        return False

    def arms(self, problem: Problem, tally: Tally) -> Arms:
        n = tally.weight
        return Arms(tally.mean, n**2 / ((n + 1) * (sub_gaussian(problem) or 0.0) ** 2), np.log1p(n) / 2)

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        arms = self.arms(s.problem, s.tally)
        return around(s.tally, np.sqrt(ratio(2 * (arms.penalty + np.log(s.problem.arms / s.problem.delta)), arms.n)))


class KaufmannKoolen(PairRule):
    """The thresholds of Kaufmann and Koolen (2021). They grow as ln ln n, but start far above the mixtures'."""

    name, needs = "kaufmann-koolen", NormalMixture.needs

    def fits(self, problem: Problem) -> bool:
        return sub_gaussian(problem) is not None

    def arms(self, problem: Problem, tally: Tally) -> Arms:
        log_n = np.log(np.maximum(tally.weight, 1))
        if self.bernoulli(problem):
            return Arms(tally.mean, tally.weight, 3 * np.log1p(log_n))
        return Arms(tally.mean, tally.weight / (sub_gaussian(problem) or 0.0) ** 2, 2 * np.log(4 + log_n))

    def level(self, problem: Problem) -> float:
        return 2 * (calibration if self.bernoulli(problem) else gaussian_calibration)(super().level(problem) / 2)

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        return (BetaBinomial() if self.bernoulli(s.problem) else NormalMixture()).intervals(s)


def calibration(x: float) -> float:
    """C(x) = 2·min over 1 < y ≤ 1.5 of y·(w − ln ln y), where w = (u + ln(π²/3))/2 and u − ln u = 1 + x."""
    w = (-scipy.special.lambertw(-np.exp(-1 - x), -1).real + np.log(np.pi**2 / 3)) / 2
    y = np.linspace(1, 1.5, 2_001)[1:]
    return float(2 * (y * (w - np.log(np.log(y)))).min())


def gaussian_calibration(x: float) -> float:
    """G(x) = min over ½ < λ < 1 of [x + 2λ − 2λ·ln 4λ + ln ζ(2λ) − ½·ln(1−λ)]/λ."""
    lam = np.linspace(0.5, 1, 2_001)[1:-1]
    return float(
        (
            (x + 2 * lam - 2 * lam * np.log(4 * lam) + np.log(scipy.special.zeta(2 * lam)) - np.log1p(-lam) / 2) / lam
        ).min()
    )
