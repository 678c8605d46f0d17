"""Identifying with a fixed confidence, by confidence bounds."""

from dataclasses import dataclass

import numpy as np

from armful.core.arrays import Bools, Floats, Ints, pick
from armful.core.errors import require
from armful.core.noise import noise_variance
from armful.core.problem import Problem
from armful.core.ranking import kth_highest, leaders
from armful.core.situation import Situation
from armful.policies.base import IndexPolicy, Policy, Slots, untried_first
from armful.policies.elimination import ACCEPTED, OPEN, REJECTED, Elimination
from armful.stopping import default_rule, intervals
from armful.stopping.rule import observed, sub_gaussian


def noise_scale(s: Situation) -> Floats:
    """σ for each arm: a known sub-Gaussian bound, or else an estimate."""
    return np.broadcast_to(sub_gaussian(s.problem) or np.sqrt(noise_variance(s.problem, s.tally)), s.shape)


@dataclass(frozen=True)
class LUCB(Policy):
    """LUCB (Kalyanakrishnan et al., 2012): in turn, the chosen arm with the lowest lower bound, and the other arm
    with the highest upper bound. Within a batch, the bounds shrink as if the pulls so far had come back.
    """

    name, goals, stop, caps_groups = "lucb", ("identify",), "hoeffding", True
    guarantee = "proved: right with the confidence asked for, in O(Σ ln(·/δ)/gap²) pulls"

    def bounds(self) -> intervals.RadiusRule:
        return intervals.Hoeffding()

    def select(self, s: Situation) -> Ints:
        problem, tally, rule, slots = s.problem, s.tally, self.bounds(), Slots(s)
        chosen, clock, sigma = leaders(observed(tally), problem.top, s.rng), rule.clock(tally), noise_scale(s)
        n = tally.weight + tally.pending * problem.trials
        lower, upper = rule.ends(problem, tally.mean, n, clock, sigma)
        urgency, runs = np.clip(np.where(chosen, -lower, upper), -1e100, 1e100), np.arange(len(n))
        for slot in range(s.size):
            side = chosen == bool((slot + s.round * s.size) % 2)
            side |= ~(side & slots.open).any(axis=1, keepdims=True)
            arm = np.maximum(slots.add_best(untried_first(s, np.where(side, urgency, -np.inf), slots.planned)), 0)
            if problem.repeats > 1:
                n[runs, arm] += problem.trials
                lower, upper = rule.ends(problem, pick(tally.mean, arm), pick(n, arm), clock[:, 0], pick(sigma, arm))
                urgency[runs, arm] = np.where(pick(chosen, arm), -lower, upper)
        return slots.batch


@dataclass(frozen=True)
class KLLUCB(LUCB):
    """KL-LUCB (Kaufmann and Kalyanakrishnan, 2013): LUCB with KL intervals, far narrower for rates near 0 or 1."""

    name, stop = "kl-lucb", "kl-lucb"

    def bounds(self) -> intervals.RadiusRule:
        return intervals.KLLUCB()


@dataclass(frozen=True)
class LilUCB(IndexPolicy):
    """lil'UCB (Jamieson et al., 2014), for k = 1: μ̂ + (1+β)(1+√ξ)·√(2σ²(1+ξ)·ln(ln((1+ξ)n)/d)/n).

    It ends by itself when one arm has n ≥ 1 + λ·(all other pulls). `heuristic` takes the paper's practical constants.
    """

    name, goals = "lil-ucb", ("identify",)
    guarantee = "proved for a large enough λ, which the paper does not fix; only a stopping rule certifies its answer"
    heuristic: bool = False

    def check(self, problem: Problem) -> None:
        require(problem.top == 1, f"{self.name} finds the single best arm, so top must be 1")

    def constants(self, problem: Problem) -> tuple[float, float, float, float]:
        """ξ, β, λ and d."""
        if self.heuristic:
            return 0.0, 0.5, 1 + 10 / problem.arms, problem.delta / 5
        c = (1 + 2 / 0.01) / np.log(1.01) ** 1.01
        return 0.01, 1.0, 9.0, (np.sqrt(1 + problem.delta) - 1) ** 2 / (4 * c)

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        xi, beta, _, d = self.constants(s.problem)
        n = np.maximum(s.tally.weight + (s.tally.pending + planned) * s.problem.trials, 1)
        level = np.log(np.maximum(np.log((1 + xi) * n) / d, 1))
        radius = (1 + beta) * (1 + xi**0.5) * noise_scale(s) * np.sqrt(2 * (1 + xi) * level / n)
        return untried_first(s, s.tally.mean + np.where(level > 0, radius, 1e100), planned)

    def answer(self, s: Situation) -> tuple[Bools, Bools]:
        n = s.tally.weight
        ended = (n.max(axis=1) >= 1 + self.constants(s.problem)[2] * (n.sum(axis=1) - n.max(axis=1))) & n.all(axis=1)
        return ended, leaders(np.where(ended[:, None], n, observed(s.tally)), 1, s.rng)


@dataclass(frozen=True)
class BatchRacing(Elimination):
    """BatchRacing (Jun et al., 2016): pull the open arms in turn. Accept one whose lower bound beats the (k′+1)-th
    upper bound, and reject one whose upper bound is below the k′-th lower bound.
    """

    name, stop, runs_to_end = "batch-racing", "racing", False
    guarantee = "proved: right with the confidence asked for, in near the fewest batches"
    proves_answer = True

    def decide(self, s: Situation, playing: Bools) -> bool:
        fate, places, rule = self.fate(s), self.places(s), intervals.Racing()
        bounds = (rule if rule.fits(s.problem) else default_rule(s.problem)).intervals(s)
        lower, upper = (np.where(fate == OPEN, end, -np.inf) for end in bounds)
        accept, reject = lower > kth_highest(upper, places + 1), upper < kth_highest(lower, places)
        fate[(fate == OPEN) & accept] = ACCEPTED
        fate[(fate == OPEN) & reject] = REJECTED
        return False
