"""What a policy may ask of a belief. Arrays are (R, N) unless they say otherwise."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from armful.core.arrays import Bools, Floats, Ints


class Belief(Protocol):
    """A posterior over the arms' means."""

    @property
    def mean(self) -> Floats: ...

    @property
    def sd(self) -> Floats: ...

    @property
    def noise(self) -> Floats:
        """The noise variance of one more pull; broadcasts to (R, N)."""
        ...

    def draw(self, rng: np.random.Generator, count: int = 1, arms: Ints | None = None) -> Floats:
        """Joint draws of all arms, or of the given distinct ones, as (count, R, arms)."""
        ...


class Joint(Protocol):
    """The exact Gaussian posterior of S chosen arms in each run. Arrays are (R, S)."""

    @property
    def mean(self) -> Floats: ...

    @property
    def variance(self) -> Floats: ...

    def covariance(self, positions: Ints) -> Floats:
        """The covariance of the arms at (R, J) positions with all S, as (R, J, S)."""
        ...


class GaussianBelief(Belief, Protocol):
    """A belief under which the arms' means are jointly normal."""

    @property
    def informed(self) -> Bools:
        """As (R,): False while the model has had too little to learn from."""
        ...

    @property
    def information(self) -> Floats:
        """½·ln det(I + G/σ²) of the results so far, as (R,)."""
        ...

    @property
    def scale(self) -> Floats:
        """The size of a typical difference between arms, as (R, 1)."""
        ...

    def ceiling(self, width: Floats, wanted: Bools, keep: int) -> Floats:
        """A cheap upper bound on mean + width·sd, near tight for the best `keep`; -inf where not wanted."""
        ...

    def joint(self, arms: Ints) -> Joint:
        """The posterior of the (R, S) arms. An arm may stand more than once."""
        ...

    def prior_covariance(self, arms: Ints) -> Callable[[Ints], Floats]:
        """As `joint(arms).covariance`, but before any result, and up to a factor."""
        ...
