"""Making a search's intervals honest for the whole table, though its results crowd where they are good. Heuristics."""

from dataclasses import replace

import numpy as np

from armful.core.arrays import Floats
from armful.core.randomness import scramble
from armful.core.ranking import highest
from armful.models.gp.belief import Fitted
from armful.models.gp.diagnose import leave_one_out
from armful.models.gp.fit import FIT_ROWS
from armful.models.gp.kernel import Cross
from armful.models.gp.posterior import Posterior
from armful.models.gp.rows import Rows
from armful.models.warp import Warp, normal_scores

_SAMPLE = 2_000


def territories(fitted: Fitted) -> Floats:
    """For each arm, the share of the table that is nearer to it than to any other measured arm."""
    points, arms = fitted.posterior.points, fitted.rows.sample(FIT_ROWS).arms
    sample = points[highest(scramble(np.arange(len(points))), min(len(points), _SAMPLE))]
    nearest = arms[Cross(fitted.posterior.kernel, points[arms])(sample).argmax(axis=1)]
    return np.bincount(nearest, minlength=len(points)) / len(sample)


def declustered(fitted: Fitted, shares: Floats) -> tuple[Rows, Warp | None]:
    """The rows to fit anew. Their normal scores are those of the table's outcomes, not of the measured ones."""
    rows = fitted.rows.standardised(-fitted.centre / fitted.scale, 1 / fitted.scale)
    if fitted.warp is None:
        return rows, None
    scores, warp = normal_scores(fitted.warp.back(rows.value), 0.95 * shares[rows.arms] + 0.05 / len(rows))
    return replace(rows, value=scores), warp


def widened(fitted: Fitted, shares: Floats) -> Fitted:
    """The same means, with every sd scaled to the size of the leave-one-out errors.

    Ten imagined errors of the expected size steady that estimate, and the fit's own uncertainty widens it.
    """
    arms, value, mean, sd = leave_one_out(fitted)
    weights = shares[arms] / shares[arms].sum()
    effective, size = 1 / (weights @ weights), weights @ np.square((value - mean) / sd)
    factor = float(np.sqrt((effective * size + 10) / (effective + 10) * (1.08 + 150 / len(arms) ** 2)))
    posterior, solution = fitted.posterior, fitted.posterior.solution
    solution = replace(solution, alpha=solution.alpha / factor, shift=solution.shift / factor)
    rows = fitted.rows.standardised(0.0, factor)
    return replace(
        fitted,
        posterior=Posterior(posterior.kernel, posterior.points, solution),
        rows=rows,
        scale=fitted.scale * factor,
    )
