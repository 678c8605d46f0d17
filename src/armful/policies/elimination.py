"""What the policies that accept and reject arms share.

A stage is a quota of *received* results, and may span many batches. A pull that does not come back is issued again.
A decision is final: a late result changes the estimates, and revives no arm.
"""

from abc import abstractmethod

import numpy as np

from armful.core.arrays import Array, Bools, Floats, Ints, batch_of
from armful.core.ranking import leaders, level_out
from armful.core.situation import Situation
from armful.core.tally import Tally
from armful.policies.base import Policy
from armful.stopping.rule import observed

ACCEPTED, OPEN, REJECTED = 1, 0, -1


class Elimination(Policy):
    """Pulls the open arms in turn, and decides their fates."""

    goals, runs_to_end = ("identify",), True

    @abstractmethod
    def decide(self, s: Situation, playing: Bools) -> bool:
        """Take one round of decisions in the runs that are still playing. Returns whether more may follow at once."""

    def fate(self, s: Situation) -> Array:
        return s.remembered("fate", per_arm=True)

    def counted(self, s: Situation) -> Tally:
        """The results that the current stage goes by."""
        return s.stage if s.stage is not None else s.tally

    def places(self, s: Situation) -> Ints:
        """k′: the places in the top that are still to fill."""
        return np.asarray(s.problem.top - (self.fate(s) == ACCEPTED).sum(axis=1))

    def open_means(self, s: Situation) -> Floats:
        return np.where(self.fate(s) == OPEN, observed(self.counted(s)), -np.inf)

    def least(self, s: Situation, counts: Floats) -> Floats:
        """The lowest count among each run's open arms."""
        return np.asarray(np.where(self.fate(s) == OPEN, counts, np.inf).min(axis=1))

    def keep_best(self, s: Situation, runs: Bools, count: Ints, means: Floats | None = None) -> None:
        """End a stage: reject all open arms but the best `count`."""
        fate = self.fate(s)
        losers = (fate == OPEN) & ~leaders(self.open_means(s) if means is None else means, count, s.rng)
        fate[runs[:, None] & losers] = REJECTED
        s.remembered("stage")[runs] += 1
        s.remembered("stage_start")[runs] = s.round

    def review(self, s: Situation) -> None:
        fate = self.fate(s)
        if (short := (fate != REJECTED).sum(axis=1) < s.problem.top).any():  # Retired arms left too few.
            fate[short[:, None] & (fate == REJECTED)] = OPEN
        more = True
        while True:
            places, still_open = self.places(s)[:, None], (fate == OPEN).sum(axis=1, keepdims=True)
            fate[(fate == OPEN) & (places <= 0)] = REJECTED
            fate[(fate == OPEN) & (places >= still_open)] = ACCEPTED
            playing = (fate == OPEN).any(axis=1)
            if not (more and playing.any()):
                return
            more = self.decide(s, playing)

    def answer(self, s: Situation) -> tuple[Bools, Bools]:
        fate = self.fate(s)
        scores = np.where(fate == OPEN, observed(s.tally), fate * np.finfo(float).max)
        return ~(fate == OPEN).any(axis=1), leaders(scores, s.problem.top, s.rng)

    def room(self, s: Situation) -> Ints:
        """The most pulls of each arm that this batch should hold."""
        return np.asarray(s.room * (self.fate(s) == OPEN))

    def select(self, s: Situation) -> Ints:
        tally = self.counted(s)
        return batch_of(level_out(tally.results + tally.pending, 1.0, self.room(s), s.size, s.rng), s.size)
