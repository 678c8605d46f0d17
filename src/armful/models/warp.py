"""Outcome transforms for the goal `find`, where only the order of the arms matters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from armful.core.arrays import Floats

_LEAN = 0.2


@dataclass(frozen=True)
class Warp:
    """A rising map from scores back to rewards: piecewise linear through the results, and linear beyond them."""

    scores: Floats
    values: Floats
    slopes: tuple[float, float]

    @property
    def limits(self) -> tuple[float, float]:
        """The scores beyond which the reward stays at a hard limit."""
        return -np.inf if self.slopes[0] else self.scores[1], np.inf if self.slopes[1] else self.scores[-2]

    def back(self, scores: Floats) -> Floats:
        """The rewards that these scores stand for."""
        below, above = np.minimum(scores - self.scores[0], 0), np.maximum(scores - self.scores[-1], 0)
        return np.asarray(np.interp(scores, self.scores, self.values) + self.slopes[0] * below + self.slopes[1] * above)


def normal_scores(values: Floats, weights: Floats | None = None) -> tuple[Floats, Warp]:
    """Ranks turned into normal quantiles, and the way back. Equal values share their middle rank.

    The quantiles lean a little, so that the good tail is shorter: one high result then draws fewer picks to itself.
    A lowest or highest value that many results share, such as a yield of zero, is taken to be a hard limit.
    """
    levels, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    mass = np.bincount(index, weights)
    ends, half = np.cumsum(mass), mass / counts / 2
    middle, first, last = (
        scipy.special.ndtri(rank / ends[-1]) for rank in (ends - mass / 2, ends - mass + half, ends - half)
    )
    middle, first, last = (score - _LEAN * np.hypot(score, 1) for score in (middle, first, last))
    knots, heights = np.column_stack([first, last]).ravel(), np.repeat(levels, 2)
    limit = (counts[[0, -1]] >= max(3, 0.05 * len(values))) & (len(values) >= 20)

    def slope(side: int) -> float:
        """The rise per unit of score over the outer three tenths of the scores."""
        step = 0.3 * (knots[-1 - side] - knots[side])
        return 0.0 if limit[side] else float((np.interp(knots[side] + step, knots, heights) - heights[side]) / step)

    return middle[index], Warp(knots, heights, (slope(0), slope(-1)))


def tamed(values: Floats, quantile: float, times: float) -> tuple[Floats, Warp]:
    """For a space: −ln(1 + gap/knee), where the gap is to the best result and the knee comes from them.

    It is smooth and almost linear among the good results, as ranks are not, and it reins in the terrible ones.
    """
    levels, index = np.unique(values, return_inverse=True)
    gap = levels[-1] - levels
    knee = times * float(np.quantile(gap[:-1], quantile, method="lower"))
    scores = -np.log1p(gap / knee)
    return scores[index], Warp(scores, levels, (knee + float(gap[0]), knee))


def untaming_slope(warp: Warp, scores: Floats) -> Floats:
    """The rise in reward per unit of tamed score: knee + gap."""
    return np.asarray(warp.slopes[1] * np.exp(-scores))


Warping = Callable[[Floats], tuple[Floats, Warp]]
TAMINGS: list[Warping] = [partial(tamed, quantile=0.75, times=4), partial(tamed, quantile=0.3, times=1)]
"""One is almost linear. The other is almost a logarithm, for cliffs such as a training run that diverges."""
