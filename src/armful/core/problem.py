"""What is asked of a bandit: the goal, the sizes and the kind of reward. Larger rewards are better throughout."""

from dataclasses import dataclass

import numpy as np

from armful.core.arrays import Ints
from armful.core.errors import require, require_between, require_choice, require_whole
from armful.core.limits import check_limit

GOALS = ("find", "identify", "earn")
REWARDS = ("bernoulli", "gaussian")


@dataclass(frozen=True)
class Problem:
    """The facts that a policy may know before it sees any result."""

    arms: int
    goal: str
    batch: int
    top: int = 1
    repeats: int = 1
    rounds: int | None = None
    """The planned horizon."""
    confidence: float = 0.95
    tolerance: float = 0.0
    reward: str = "gaussian"
    """`bernoulli` covers counts of successes too."""
    trials: float = 1.0
    """The weight that a pull is expected to bring: its trials, or its precision relative to `noise_sd`."""
    noise_sd: float | None = None
    bounds: tuple[float, float] | None = None
    groups: Ints | None = None
    group_cap: int | None = None
    half_life: float | None = None
    shared_noise: bool = False
    """Whether the results of one round share part of their noise."""

    @property
    def delta(self) -> float:
        """The error rate allowed."""
        return 1 - self.confidence

    @property
    def budget(self) -> int | None:
        """The planned pulls."""
        return self.rounds and self.rounds * self.batch

    @property
    def support(self) -> tuple[float, float] | None:
        """The range of a reward, if it is bounded."""
        return (0.0, 1.0) if self.reward == "bernoulli" else self.bounds

    def check(self) -> None:
        """Refuse values that are out of range, or that no batch could meet."""
        require_choice("goal", self.goal, GOALS)
        require_choice("reward", self.reward, REWARDS)
        for name in ("batch", "top", "repeats", "rounds", "group_cap"):
            if getattr(self, name) is not None or name == "batch":
                require_whole(name, getattr(self, name))
        for name in ("noise_sd", "half_life"):
            if getattr(self, name) is not None:
                require_between(name, getattr(self, name), 0)
        require_between("confidence", self.confidence, 0, 1)
        require_between("tolerance", self.tolerance, 0, 1 if self.reward == "bernoulli" else np.inf, closed=True)
        check_limit("pulls in a batch", self.batch)
        require(
            self.batch <= self.arms * self.repeats,
            f"a batch of {self.batch} is more than the {self.arms} arms can fill with repeats={self.repeats}; "
            "lower batch or raise repeats",
        )
        require(self.top <= self.arms, f"top={self.top} is more than the {self.arms} arms")
        require(
            self.goal != "identify" or self.top < self.arms,
            f"top={self.top} leaves none of the {self.arms} arms out, so there is nothing to identify",
        )
        require(
            self.goal != "identify" or self.half_life is None,
            "half_life does not go with the goal identify: a certified stop needs means that stay put",
        )
        if self.group_cap is not None:
            require(self.groups is not None, "group_cap needs group, the column that says each arm's group")
            assert self.groups is not None
            room = int(np.minimum(np.bincount(self.groups) * self.repeats, self.group_cap).sum())
            require(self.batch <= room, f"group_cap={self.group_cap} allows {room} picks, not a batch of {self.batch}")
