"""Rules made of one interval per arm, each at level δ/N. They also tolerate noise that a round's arms share."""

import numpy as np
import scipy

from armful.core.arrays import Floats, ratio
from armful.core.divergence import entropy, kl_interval
from armful.core.noise import total_variance
from armful.core.problem import Problem
from armful.core.situation import Situation
from armful.core.tally import Tally
from armful.stopping.rule import Rule, around, sub_gaussian, unit_means


def mixture_regret(mean: Floats, n: Floats) -> Floats:
    """R, for which n·kl(μ̂, x) − R is the log of the Beta(½, ½) mixture martingale against the mean x."""
    return np.asarray(np.log(np.pi) - n * entropy(mean) - scipy.special.betaln(n * mean + 0.5, n * (1 - mean) + 0.5))


def mixture_interval(mean: Floats, n: Floats, alpha: float) -> tuple[Floats, Floats]:
    """{x: n·kl(μ̂, x) ≤ ln(1/α) + R}. By convexity it holds for any reward in [0, 1], not only for 0 and 1."""
    return kl_interval(mean, ratio(np.log(1 / alpha) + mixture_regret(mean, n), n, np.inf))


class Student(Rule):
    """Gaussian rewards of unknown variance, which may differ by arm (Wang and Ramdas's t-test sequence).

    radius² = V·(n+1)(1−q)/(q(n+1) − 1), with q = (α²/(n+1))^(1/n). V counts one extra result of typical spread. That
    only widens the interval, and keeps a few equal values from giving it no width at all.
    """

    name, needs = "student", "results without trials or standard errors, unless a round shares noise"

    def fits(self, problem: Problem) -> bool:
        return problem.shared_noise or problem.reward == "gaussian"

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        tally, alpha = s.tally, s.problem.delta / s.problem.arms
        n = np.maximum(tally.results, 1)
        typical = np.median(tally.variances()[0], axis=1, keepdims=True)
        typical = np.where(typical > 0, typical, total_variance(tally) * s.problem.trials)
        variance = ratio(np.maximum(tally.scatter, 0) + typical, tally.weight, 1.0)
        q = (alpha**2 / (n + 1)) ** (1 / n)
        return around(tally, np.sqrt(ratio(variance * (n + 1) * (1 - q), q * (n + 1) - 1, np.inf)))


class Betting(Rule):
    """Bounded rewards, with a width that follows their variance.

    A bettor who stakes the fraction λ on each result against the mean x has the capital Π(1 + λ(y − x)). By Fan's
    inequality its log is at least λ·Σ(y−x) − ψ(λ)·Σ(y−x)², with ψ = −ln(1−λ) − λ. That needs only the tally, so the
    order of results does not matter. Half of α is shared among the stakes, and half goes to the Beta mixture.
    """

    name, needs = "betting", "bounded rewards: bounds=, or outcomes that are 0 or 1"
    stakes = 0.8 * 0.4 ** np.arange(8)

    def fits(self, problem: Problem) -> bool:
        return problem.support is not None

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        mean, low, width = unit_means(s.problem, s.tally)
        n, alpha = s.tally.weight, s.problem.delta / s.problem.arms / 2
        squares = n * mean * (1 - mean) if s.problem.reward == "bernoulli" else s.tally.scatter / width**2
        radius = np.full(mean.shape, np.inf)
        for stake in self.stakes:
            psi = -np.log1p(-stake) - stake
            cost = ratio(psi * squares + np.log(2 * len(self.stakes) / alpha), n, 1e9)
            square = stake**2 - 4 * psi * cost  # The smaller root of ψ·d² − λ·d + cost = 0.
            radius = np.minimum(radius, np.where(square > 0, 2 * cost / (stake + np.sqrt(np.abs(square))), np.inf))
        lower, upper = mixture_interval(mean, n, alpha)
        return low + width * np.maximum(lower, mean - radius), low + width * np.minimum(upper, mean + radius)


class RadiusRule(Rule):
    """A rule whose intervals can also be had at counts not yet reached, for a policy that plans a batch with them."""

    needs = "bounded rewards or a known noise_sd"

    def fits(self, problem: Problem) -> bool:
        return sub_gaussian(problem) is not None

    def level(self, problem: Problem, n: Floats, clock: Floats) -> Floats:
        """The bound on n·kl(μ̂, μ)."""
        raise NotImplementedError

    def ends(
        self, problem: Problem, mean: Floats, n: Floats, clock: Floats, sigma: Floats | float
    ) -> tuple[Floats, Floats]:
        """The interval of arms with these means and counts."""
        radius = sigma * np.sqrt(ratio(2 * self.level(problem, np.maximum(n, 1), clock), n, np.inf))
        return mean - radius, mean + radius

    @staticmethod
    def clock(tally: Tally) -> Floats:
        """The papers' t: their rounds have two pulls each."""
        return np.asarray(np.maximum(tally.weight.sum(axis=1, keepdims=True) / 2, 1))

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        return self.ends(s.problem, s.tally.mean, s.tally.weight, self.clock(s.tally), sub_gaussian(s.problem) or 0.0)


class Hoeffding(RadiusRule):
    """LUCB's own rule (Kalyanakrishnan et al., 2012): radius √(ln(5Nt⁴/4δ)/2n) on [0, 1]."""

    name = "hoeffding"

    def level(self, problem: Problem, n: Floats, clock: Floats) -> Floats:
        return np.asarray(np.log(1.25 * problem.arms / problem.delta) + 4 * np.log(np.maximum(clock, n)))


class KLLUCB(RadiusRule):
    """KL-LUCB's own rule (Kaufmann and Kalyanakrishnan, 2013): n·kl ≤ x + ln x, with x = ln(405.5·N·t^1.1/δ)."""

    name = "kl-lucb"

    def level(self, problem: Problem, n: Floats, clock: Floats) -> Floats:
        x = np.log(405.5 * problem.arms / problem.delta) + 1.1 * np.log(np.maximum(clock, n))
        return np.asarray(x + np.log(x))

    def ends(
        self, problem: Problem, mean: Floats, n: Floats, clock: Floats, sigma: Floats | float
    ) -> tuple[Floats, Floats]:
        if problem.reward != "bernoulli":
            return super().ends(problem, mean, n, clock, sigma)
        return kl_interval(mean, ratio(self.level(problem, n, clock), n, np.inf))


class Racing(RadiusRule):
    """BatchRacing's own rule (Jun et al., 2016): radius √(4·ln(log₂(2n)/ω)/n) on [0, 1], with ω = √(δ/6N)."""

    name = "racing"

    def level(self, problem: Problem, n: Floats, clock: Floats) -> Floats:
        return np.asarray(8 * np.log(np.log2(2 * n) / np.sqrt(problem.delta / (6 * problem.arms))))
