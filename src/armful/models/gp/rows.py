"""Results as the rows of a Gaussian process, with an arm's repeats folded into one."""

from dataclasses import dataclass, replace

import numpy as np

from armful.core.arrays import Floats, Ints
from armful.core.randomness import scramble


@dataclass(frozen=True)
class Rows:
    """Observations `value = mean of arm + noise`, where the noise has variance σ²·spread."""

    arms: Ints
    value: Floats
    spread: Floats
    own: Floats
    """Prior variance that a row's arm has beyond the nugget: how an outlier is kept without bending the rest."""
    scatter: float = 0.0
    """Weighted squared deviations within the folded arms: the replicates' evidence about σ²."""
    freedom: float = 0.0
    """Results minus arms."""
    rounds: Ints | None = None
    """Each row's round, if rows are single results that share noise by round."""
    covariance: Floats | None = None
    """(N, N): known covariance of the noise between arms in one round."""

    def __len__(self) -> int:
        return len(self.arms)

    def take(self, rows: Ints) -> "Rows":
        """Some of the rows. What the replicates say of the noise still holds."""
        columns = {name: getattr(self, name)[rows] for name in ("arms", "value", "spread", "own")}
        return replace(self, rounds=None if self.rounds is None else self.rounds[rows], **columns)

    def standardised(self, centre: float, scale: float) -> "Rows":
        """The rows for (value − centre)/scale."""
        square, covariance = scale**2, None if self.covariance is None else self.covariance / scale**2
        value = (self.value - centre) / scale
        return replace(self, value=value, own=self.own / square, scatter=self.scatter / square, covariance=covariance)

    def shuffled(self) -> "Rows":
        """The rows in a fixed order in which every first part is a fair sample."""
        return self.take(np.argsort(scramble(self.arms), kind="stable"))

    def sample(self, size: int) -> "Rows":
        """At most `size` rows: a fair sample of arms, or the newest rounds if rounds matter."""
        if len(self) <= size:
            return self
        return self.take(np.arange(size) if self.rounds is None else np.argsort(self.rounds, kind="stable")[-size:])


def fold_rounds(rows: Rows, noise: float, shared: float) -> tuple[Ints, Floats, Floats]:
    """Fold results whose noise is correlated within rounds: their arms, the precision A = HᵀΛ⁻¹H, and HᵀΛ⁻¹y.

    A round's block of Λ is σ²·diag(spread) + shared·11ᵀ + the known covariance. The posterior given the results
    equals that given one observation A⁻¹HᵀΛ⁻¹y with noise covariance A⁻¹.
    """
    assert rows.rounds is not None
    order = np.argsort(rows.rounds, kind="stable")
    arms, slot = np.unique(rows.arms, return_inverse=True)
    _, starts, sizes = np.unique(rows.rounds[order], return_index=True, return_counts=True)
    precision, moment = np.zeros((len(arms), len(arms))), np.zeros(len(arms))
    for size in np.unique(sizes):
        alike = starts[sizes == size]
        for part in np.array_split(alike, min(len(alike), 1 + len(alike) * size**2 // 4_000_000)):
            members = order[part[:, None] + np.arange(size)]
            block = shared + np.eye(size) * (noise * rows.spread[members])[:, None, :]
            if rows.covariance is not None:
                block += rows.covariance[rows.arms[members][:, :, None], rows.arms[members][:, None, :]]
            inverse = np.linalg.inv(block)
            np.add.at(precision, (slot[members][:, :, None], slot[members][:, None, :]), inverse)
            np.add.at(moment, slot[members], np.einsum("bij,bj->bi", inverse, rows.value[members]))
    return arms, precision, moment
