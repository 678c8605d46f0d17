"""The user's choices for the Gaussian process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from armful.core.errors import InputError, require, require_between, require_choice, require_whole

KERNELS = ("auto", "matern52", "matern32", "matern12", "rbf", "exponential")


@dataclass(frozen=True)
class GP:
    """Settings of the Gaussian process. Whatever is left out is fitted. Values are in the user's own units."""

    kernel: str = "auto"
    """`auto` is `matern52`; in a space, it is `rbf` where that explains noisy results better.

    With r = distance/lengthscale, `exponential` is variance·exp(−r^alpha), and `rbf` is variance·exp(−r²/2)."""
    alpha: float = 2.0
    lengthscale: float | Mapping[str, float] | None = None
    """One number, or one for each feature. Two different levels of a category are a distance of 1 apart."""
    variance: float | None = None
    mean: float | None = None
    round_sd: float | str | None = None
    """The sd of an effect that all results of a round share, or `"fit"`."""
    noise_covariance: Sequence[Sequence[float]] | None = None
    """The whole covariance of the noise between the arms in one round, in the order of the table."""
    per_group: bool = False
    """Make the groups independent of each other. They share the hyperparameters."""
    transform: str = "auto"
    """`auto` turns outcomes into normal scores for the goal `find`; `none` leaves them."""
    inducing: int | None = None
    """Use this many inducing points, in place of the switch that happens by itself."""

    def __post_init__(self) -> None:
        require_choice("kernel", self.kernel, KERNELS)
        require_choice("transform", self.transform, ("auto", "none"))
        require_between("alpha", self.alpha, 0)
        require(self.alpha <= 2, f"alpha must be at most 2, or the kernel is no covariance; not {self.alpha}")
        lengths = self.lengthscale.values() if isinstance(self.lengthscale, Mapping) else [self.lengthscale]
        for name, value in [*(("lengthscale", length) for length in lengths), ("variance", self.variance)]:
            if value is not None:
                require_between(name, value, 0)
        if self.mean is not None:
            require_between("mean", self.mean, -np.inf)
        if self.round_sd not in (None, "fit"):
            require_between("round_sd, unless it is 'fit',", self.round_sd, 0)
        if self.inducing is not None:
            require_whole("inducing", self.inducing)
        if self.noise_covariance is not None:
            try:
                matrix = np.asarray(self.noise_covariance, float)
                np.linalg.cholesky(matrix)
            except (ValueError, TypeError) as error:
                raise InputError(f"noise_covariance must be a positive definite matrix: {error}") from error
            require(matrix.ndim == 2 and np.allclose(matrix, matrix.T), "noise_covariance must be symmetric")
            object.__setattr__(self, "noise_covariance", matrix.tolist())

    @property
    def known_round_sd(self) -> float | None:
        """`round_sd`, if it is a number."""
        return None if isinstance(self.round_sd, str) else self.round_sd

    @property
    def correlated_noise(self) -> bool:
        """Whether the results of a round share noise."""
        return self.round_sd is not None or self.noise_covariance is not None

    @property
    def fixes_kernel(self) -> bool:
        """Whether the kernel is given whole."""
        return self.lengthscale is not None and self.variance is not None
