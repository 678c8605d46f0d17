"""Outcome transforms for the goal `find`, where only the order of the arms matters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from armful.core.arrays import Floats
from armful.core.tune import T


@dataclass(frozen=True)
class Warp:
    """A rising map from scores back to rewards: piecewise linear through the results, and linear beyond them."""

    scores: Floats
    values: Floats
    slopes: tuple[float, float]

    def back(self, scores: Floats) -> Floats:
        """The rewards that these scores stand for."""
        below, above = np.minimum(scores - self.scores[0], 0), np.maximum(scores - self.scores[-1], 0)
        return np.asarray(np.interp(scores, self.scores, self.values) + self.slopes[0] * below + self.slopes[1] * above)


def normal_scores(values: Floats) -> tuple[Floats, Warp]:
    """Ranks turned into normal quantiles, and the way back. Equal values share their middle rank.

    A lowest or highest value that many results share, such as a yield of zero, is taken to be a hard limit.
    """
    levels, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    ends = np.cumsum(counts)
    middle, first, last = (ndtri(rank / len(values)) for rank in (ends - counts / 2, ends - counts + 0.5, ends - 0.5))
    middle, first, last = (x + T["tail"] * np.sqrt(x * x + 1) for x in (middle, first, last))
    knots, heights = np.column_stack([first, last]).ravel(), np.repeat(levels, 2)
    limit = counts[[0, -1]] >= max(3, 0.05 * len(values))

    def slope(side: int) -> float:
        """The rise per unit of score over the outer sixth of the results."""
        inner = np.interp(knots[side] / 2.5, knots, heights)
        return 0.0 if limit[side] else float((heights[side] - inner) / (knots[side] * 0.6))

    return middle[index], Warp(knots, heights, (slope(0), slope(-1)))


def tamed(values: Floats) -> tuple[Floats, Warp]:
    levels, index = np.unique(values, return_inverse=True)
    gap = levels[-1] - levels
    knee = T["cm"] * np.quantile(gap[:-1], T["cq"])
    scores = -gap / knee if T["cw"] == "raw" else -np.log1p(gap / knee) if T["cw"] == "log" else -np.arcsinh(gap / knee)
    return scores[index], Warp(scores, levels, (knee, knee))
