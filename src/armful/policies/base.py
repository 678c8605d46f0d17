"""The base classes of all policies, and the bookkeeping of a batch that is filled slot by slot."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from armful.core import ranking
from armful.core.arrays import EMPTY, Bools, Floats, Ints, ratio
from armful.core.errors import require
from armful.core.noise import noise_variance
from armful.core.problem import Problem
from armful.core.situation import Situation


@dataclass(frozen=True)
class Policy(ABC):
    """A rule for choosing batches. Its fields are its parameters; what it must remember goes in `s.memory`."""

    name: ClassVar[str]
    goals: ClassVar[tuple[str, ...]]
    guarantee: ClassVar[str]
    """What is proved of it, and under which conditions."""
    needs_gp: ClassVar[bool] = False
    caps_groups: ClassVar[bool] = False
    """Whether it honours `group_cap`."""
    fresh_samples: ClassVar[bool] = False
    """Whether it reads `s.stage`."""
    stop: ClassVar[str | None] = None
    """The stopping rule of its paper, used where it fits and the user names no other."""
    runs_to_end: ClassVar[bool] = False
    """Whether it keeps to its own schedule even after a stopping rule could stop it."""
    proves_answer: ClassVar[bool] = False
    """Whether its own final answer is certified, with no further assumption."""

    @abstractmethod
    def select(self, s: Situation) -> Ints:
        """The next batch, as (R, s.size) arms padded with `EMPTY`."""

    def check(self, problem: Problem) -> None:  # noqa: B027
        """Refuse parameters out of range, and problems that the policy cannot work on."""

    def review(self, s: Situation) -> None:  # noqa: B027
        """Take the decisions that the results now allow. Called before `select` and before every verdict."""

    def answer(self, s: Situation) -> tuple[Bools, Bools] | None:
        """If the policy has an answer of its own: whether it is final, as (R,), and the top arms, as a mask."""
        return None

    def require_horizon(self, problem: Problem) -> int:
        """The planned rounds, which some policies cannot do without."""
        require(problem.rounds is not None, f"the policy {self.name} needs rounds, the planned horizon")
        return problem.rounds or 0


class IndexPolicy(Policy):
    """Plays the arms with the highest scores."""

    caps_groups = True

    @abstractmethod
    def score(self, s: Situation, planned: Ints | int) -> Floats:
        """Each arm's index, given the pulls of it that this batch already holds."""

    def select(self, s: Situation) -> Ints:
        if s.problem.repeats == 1:
            return take(s, self.score(s, 0))
        slots = Slots(s)
        for _ in range(s.size):
            slots.add_best(self.score(s, slots.planned))
        return slots.batch


def take(s: Situation, scores: Floats) -> Ints:
    """The distinct arms with the highest scores, within the limits on arms and on groups."""
    if s.limit is not None:
        scores = np.where(s.limit > 0, scores, -np.inf)
    if s.problem.groups is None or s.problem.group_cap is None:
        return ranking.top(scores, s.size, s.rng)
    return ranking.top_capped(scores, s.size, s.problem.groups, s.problem.group_cap, s.rng)


class Slots:
    """A batch being filled one pull at a time, within the limits on repeats and on groups."""

    def __init__(self, s: Situation) -> None:
        self.s, self.room = s, s.room
        self.batch = np.full((s.shape[0], s.size), EMPTY)
        self.planned = np.zeros(s.shape, np.int32)
        self.open: Bools = self.room > 0
        self.count = 0
        groups = s.problem.groups if s.problem.group_cap else None
        self._by_group = None if groups is None else np.zeros((s.shape[0], groups.max() + 1), int)

    def add(self, arms: Ints) -> None:
        """Fill the next slot of each run; `EMPTY` skips it."""
        self.batch[:, self.count] = arms
        self.count += 1
        runs = np.flatnonzero(arms != EMPTY)
        cells = runs, arms[runs]
        self.planned[cells] += 1
        self.open[cells] = self.planned[cells] < self.room[cells]
        if self._by_group is not None and (groups := self.s.problem.groups) is not None:
            group = groups[arms[runs]]
            self._by_group[runs, group] += 1
            full = self._by_group[runs, group] == self.s.problem.group_cap
            self.open[runs[full]] &= groups != group[full, None]

    def add_best(self, scores: Floats) -> Ints:
        """Fill the next slot with the open arm of highest score."""
        arms = ranking.argmax(np.where(self.open, scores, -np.inf), self.s.rng)
        self.add(arms)
        return arms


def untried_first(s: Situation, scores: Floats, planned: Ints | int) -> Floats:
    """Put the arms without results ahead of all others, and among them those least asked for."""
    weight = s.tally.weight
    return scores if weight.min() > 0 else np.where(weight > 0, scores, 1e200 / (1 + s.tally.pending + planned))


def per_count(s: Situation, top: Floats | float, planned: Ints | int) -> Floats:
    """`top / n`, where n counts the pulls planned for this batch as made."""
    if isinstance(planned, int) and s.tally.weight.min() > 0:
        return top / s.tally.weight
    return ratio(top, s.tally.weight + planned * s.problem.trials)


def reward_scale(s: Situation) -> Floats | float:
    """The unit that the formulas take as 1: the range of a bounded reward, or else the noise's sd."""
    support = s.problem.support
    if support is not None and (s.problem.reward == "bernoulli" or s.problem.noise_sd is None):
        return support[1] - support[0]
    return np.sqrt(noise_variance(s.problem, s.tally))
