"""Earning policies that explore evenly, and then commit."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from armful.core.arrays import Bools, Floats, Ints
from armful.core.errors import require_between, require_choice, require_whole
from armful.core.problem import Problem
from armful.core.ranking import kth_highest, leaders
from armful.core.situation import Situation
from armful.policies.base import IndexPolicy, reward_scale
from armful.stopping.rule import observed


class EvenSplit(IndexPolicy):
    """Cycles through the arms that are not dropped. If those cannot fill the batch, the best dropped ones do."""

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        turn = 1e200 / (1 + s.tally.results + s.tally.pending + planned)
        return np.where(s.remembered("dropped", per_arm=True), observed(s.tally), turn)

    def places(self, s: Situation) -> int:
        """How many arms it takes to fill a batch."""
        return min(ceil(s.problem.batch / s.problem.repeats), s.problem.arms)

    def commit(self, s: Situation, runs: Bools) -> None:
        """Drop all but the leaders."""
        dropped = s.remembered("dropped", per_arm=True)
        dropped[runs] = ~leaders(np.where(dropped, -np.inf, observed(s.tally)), self.places(s), s.rng)[runs]


@dataclass(frozen=True)
class ExploreCommit(EvenSplit):
    """The A/B split: cycle through the arms for the first `share` of the horizon, then keep the empirical best."""

    name, goals, guarantee = "explore-commit", ("earn",), "none: its regret is linear in the horizon"
    share: float = 0.2

    def check(self, problem: Problem) -> None:
        self.require_horizon(problem)
        require_between("share", self.share, 0, 1)

    def review(self, s: Situation) -> None:
        committed = s.remembered("committed")
        quota = ceil(round(self.share * self.require_horizon(s.problem), 9)) * s.problem.batch
        if not committed.all() and (due := (committed == 0) & (received(s) >= quota)).any():
            self.commit(s, due)
            committed[due] = 1


def received(s: Situation) -> Floats:
    """The results in; under a half-life, where counts fade, the pulls of the rounds played."""
    if s.problem.half_life is not None:
        return np.full(s.shape[0], (s.round - 1.0) * s.problem.batch)
    return np.asarray(s.tally.results.sum(axis=1))


def grid_ends(grid: str, horizon: int, stages: int) -> Ints:
    """The pull at which each of the M stages ends (Perchet et al., 2016)."""
    m = np.arange(1, stages + 1)
    ends = {
        "arithmetic": m * horizon / stages,
        "geometric": horizon ** (m / stages),
        "minimax": horizon ** ((2 - 2.0 ** (1 - m)) / (2 - 2.0 ** (1 - stages))),
    }[grid]
    return np.append(np.floor(ends[:-1] + 1e-9), horizon).astype(int)


@dataclass(frozen=True)
class BatchedElimination(EvenSplit):
    """BaSE (Gao et al., 2019): after each stage, drop the arms that trail by √(γ·ln(NT)/n); the last stage commits."""

    name, goals = "batched-elimination", ("earn",)
    guarantee = (
        "proved for K = 1 and γ ≥ 12: near-optimal regret for its number of stages; the default γ is a heuristic"
    )
    grid: str = "minimax"
    stages: int = 4
    gamma: float = 0.5

    def check(self, problem: Problem) -> None:
        self.require_horizon(problem)
        require_choice("grid", self.grid, ("arithmetic", "geometric", "minimax"))
        require_whole("stages", self.stages, 2)
        require_between("gamma", self.gamma, 0)

    def review(self, s: Situation) -> None:
        horizon, stage = self.require_horizon(s.problem) * s.problem.batch, s.remembered("stage")
        reached = np.searchsorted(grid_ends(self.grid, horizon, self.stages)[:-1], received(s), side="right")
        if not (due := reached > stage).any():
            return
        dropped = s.remembered("dropped", per_arm=True)
        mean = np.where(dropped, -np.inf, s.tally.mean)
        n = np.where(dropped, np.inf, s.tally.weight).min(axis=1, keepdims=True)
        margin = reward_scale(s) * np.sqrt(self.gamma * np.log(s.problem.arms * horizon) / np.maximum(n, 1e-200))
        dropped[due[:, None] & (mean <= kth_highest(mean, self.places(s)) - margin)] = 1
        self.commit(s, due & (reached == self.stages - 1))
        stage[due] = reached[due]
