"""Identifying within a fixed budget of `rounds` × `batch` pulls. These policies promise no confidence level."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np

from armful.core.arrays import Bools, Ints, pick
from armful.core.errors import require
from armful.core.halving import rungs
from armful.core.problem import Problem
from armful.core.ranking import argmax, kth_highest
from armful.core.situation import Situation
from armful.policies.elimination import ACCEPTED, OPEN, REJECTED, Elimination


@dataclass(frozen=True)
class SuccessiveRejects(Elimination):
    """Successive rejects (Audibert et al., 2010), and for k > 1 successive accepts and rejects (Bubeck et al., 2013).

    Phase p tops the open arms up to ⌈(T − N)/(ℓ·(N + 1 − p))⌉ pulls, with ℓ = ½ + Σ_{i=2..N} 1/i. Then the arm that is
    farthest from the other side is accepted or rejected.
    """

    name = "successive-rejects"
    guarantee = "proved when pulls come one at a time: the error falls exponentially with the budget"

    def check(self, problem: Problem) -> None:
        budget = self.require_horizon(problem) * problem.batch
        require(self.quotas(problem).min() > 0, f"{self.name} needs more than {budget} pulls for {problem.arms} arms")

    def quotas(self, problem: Problem) -> Ints:
        """The pulls that each open arm needs before a decision, by the number of open arms."""
        return _rejects_quotas(problem.arms, self.require_horizon(problem) * problem.batch)

    def decide(self, s: Situation, playing: Bools) -> bool:
        fate = self.fate(s)
        due = playing & (self.least(s, s.tally.results) >= self.quotas(s.problem)[(fate == OPEN).sum(axis=1)])
        runs = np.flatnonzero(due)
        if len(runs):
            means, places = self.open_means(s)[runs], self.places(s)[runs]
            best, worst = argmax(means, s.rng), argmax(np.where(means > -np.inf, -means, -np.inf), s.rng)
            lead = pick(means, best) - kth_highest(means, places + 1)[:, 0]
            accept = (lead >= kth_highest(means, places)[:, 0] - pick(means, worst)) & (s.problem.top > 1)
            fate[runs, np.where(accept, best, worst)] = np.where(accept, ACCEPTED, REJECTED)
        return bool(len(runs))


@lru_cache(maxsize=8)
def _rejects_quotas(arms: int, budget: int) -> Ints:
    still_open = np.maximum(np.arange(arms + 1), 2)
    return np.asarray(np.ceil((budget - arms) / ((0.5 + (1 / still_open[2:]).sum()) * still_open)).astype(int))


@dataclass(frozen=True)
class BatchSAR(SuccessiveRejects):
    """BatchSAR (Jun et al., 2016): the same decisions, with quotas that fit B batches of b, at most r for an arm.

    With ñ = max(⌈b/r⌉, 2) and sums over i = ñ+1…N: W = (bB − Σ⌈b/i⌉ − b − ñ·min(r, ⌈b/2⌉) − N)/(ñ/2 + Σ1/i).
    While m > ñ arms are open, each needs ⌈W/m⌉ pulls; the last ñ need ⌈W/2⌉.
    """

    name, guarantee = "batch-sar", "proved: it ends within the rounds, and the error falls exponentially with them"

    def quotas(self, problem: Problem) -> Ints:
        return _batch_quotas(problem.arms, problem.batch, problem.repeats, self.require_horizon(problem))


@lru_cache(maxsize=8)
def _batch_quotas(arms: int, b: int, r: int, batches: int) -> Ints:
    last = max(ceil(b / r), 2)
    i = np.arange(last + 1, arms + 1)
    w = (b * batches - np.ceil(b / i).sum() - b - last * min(r, ceil(b / 2)) - arms) / (last / 2 + (1 / i).sum())
    return np.asarray(np.ceil(w / np.append(np.full(last + 1, 2), i)).astype(int))


@dataclass(frozen=True)
class SequentialHalving(Elimination):
    """Sequential halving (Karnin et al., 2013): R stages, each with ⌊T/(mR)⌋ fresh pulls of the m open arms.

    The better half goes on. For k > 1 the halving stops at k. A quota is cut to what the limit on repeats allows.
    """

    name, fresh_samples = "sequential-halving", True
    guarantee = "proved for k = 1: the error falls exponentially with the budget; a heuristic for k > 1"

    def check(self, problem: Problem) -> None:
        needed = problem.arms * (len(rungs(problem.arms, problem.top)) - 1)
        require(
            self.require_horizon(problem) * problem.batch >= needed,
            f"{self.name} needs at least {needed} pulls for {problem.arms} arms; raise rounds or batch",
        )

    def decide(self, s: Situation, playing: Bools) -> bool:
        problem, stage = s.problem, s.remembered("stage")
        sizes = np.array(rungs(problem.arms, problem.top))
        rounds = self.require_horizon(problem) / (len(sizes) - 1)
        quotas = np.maximum(np.floor(np.minimum(rounds * problem.batch / sizes, rounds * problem.repeats) + 1e-9), 1)
        rung = np.minimum(stage, len(sizes) - 2)
        if (due := playing & (self.least(s, self.counted(s).results) >= quotas[rung])).any():
            self.keep_best(s, due, sizes[rung + 1])
        return False
