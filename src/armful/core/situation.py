"""All that a policy or a stopping rule is shown. It holds no table, no file and no true mean."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from armful.core.arrays import Array, Ints
from armful.core.problem import Problem
from armful.core.protocols import Belief, GaussianBelief
from armful.core.tally import Tally

Memory = dict[str, Array]
"""A policy's past decisions, as integer arrays of shape (R,) or (R, N). Zero must suit an arm that is added later."""


@dataclass
class Situation:
    """The state of R runs as round `round`, counted from 1, begins."""

    problem: Problem
    round: int
    tally: Tally
    memory: Memory
    make_rng: Callable[[], np.random.Generator]
    make_belief: Callable[[], Belief]
    size: int
    """The slots to fill."""
    limit: Ints | None = None
    """How often each arm may stand in this batch, where that is not `problem.repeats` for all."""
    stage: Tally | None = None
    """The results since the round `memory["stage_start"]`, for a policy that ranks on fresh samples."""
    notes: list[str] = field(default_factory=list)
    """Things that the user should be told."""

    @cached_property
    def rng(self) -> np.random.Generator:
        """The only source of randomness. It depends on the seed and the round alone."""
        return self.make_rng()

    @property
    def belief(self) -> Belief:
        """The model's posterior, worked out on first use."""
        return self.make_belief()

    @property
    def gaussian(self) -> GaussianBelief:
        """The same, for those who declare that they need a Gaussian process."""
        return cast(GaussianBelief, self.belief)

    @property
    def shape(self) -> tuple[int, int]:
        """(R, N)."""
        return self.tally.mean.shape

    @property
    def room(self) -> Ints:
        """How often each arm may stand in this batch."""
        return np.broadcast_to(self.problem.repeats if self.limit is None else self.limit, self.shape)

    @property
    def rounds_left(self) -> int | None:
        """The planned rounds still to play, this one included; None without a plan, or past its end."""
        rounds = self.problem.rounds
        return None if rounds is None or rounds < self.round else rounds - self.round + 1

    def remembered(self, name: str, per_arm: bool = False) -> Array:
        """An array of the memory, to be changed in place. It starts as zeros."""
        if name not in self.memory:
            self.memory[name] = np.zeros(self.shape if per_arm else self.shape[0], int)
        return self.memory[name]
