"""What all stopping rules have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from armful.core.arrays import Bools, Floats
from armful.core.problem import Problem
from armful.core.ranking import kth_highest, leaders
from armful.core.situation import Situation
from armful.core.tally import Tally


class Rule(ABC):
    """A rule given by intervals that all hold at all times. Subclasses may have a sharper test."""

    name: ClassVar[str]
    needs: ClassVar[str]
    proved: ClassVar[bool] = True

    @abstractmethod
    def fits(self, problem: Problem) -> bool:
        """Whether the rule holds for this kind of reward."""

    @abstractmethod
    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        """Lower and upper ends such that, with the confidence asked for, no arm's mean ever leaves them."""

    def favourites(self, s: Situation) -> Bools:
        """The set that the rule would like to certify."""
        return leaders(observed(s.tally), s.problem.top, s.rng)

    def certifies(self, s: Situation, chosen: Bools) -> Bools:
        """For each run, whether the chosen set is certified."""
        lower, upper = self.intervals(s)
        weakest, strongest = np.where(chosen, lower, np.inf).min(axis=1), np.where(chosen, -np.inf, upper).max(axis=1)
        return np.asarray(weakest + s.problem.tolerance > strongest)

    def settled(self, s: Situation) -> tuple[Bools, Bools]:
        """The arms that are surely in the top, up to the tolerance, and those that are surely out."""
        lower, upper = self.intervals(s)
        outside = upper < kth_highest(lower, s.problem.top)
        return (lower + s.problem.tolerance > kth_highest(upper, s.problem.top + 1)) & ~outside, outside


def observed(tally: Tally) -> Floats:
    """The sample means, with the arms that have none ranked last."""
    return np.where(tally.weight > 0, tally.mean, -1e300)


def sub_gaussian(problem: Problem) -> float | None:
    """A σ for which a reward is known to be σ-sub-Gaussian."""
    support = problem.support
    if problem.reward == "gaussian" and problem.noise_sd is not None:
        return problem.noise_sd
    return None if support is None else (support[1] - support[0]) / 2


def unit_means(problem: Problem, tally: Tally) -> tuple[Floats, float, float]:
    """Bounded sample means on [0, 1], with the low end and the width of the range."""
    assert problem.support is not None
    low, high = problem.support
    return np.clip((tally.mean - low) / (high - low), 0, 1), low, high - low


def around(tally: Tally, radius: Floats) -> tuple[Floats, Floats]:
    """μ̂ ± radius, and the whole line for an arm without results."""
    radius = np.where(tally.weight > 0, radius, np.inf)
    return tally.mean - radius, tally.mean + radius
