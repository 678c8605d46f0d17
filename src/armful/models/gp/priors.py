"""The priors on a kernel's hyperparameters, for outcomes that have been standardised. All are heuristics."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armful.core.arrays import Floats
from armful.core.points import Points
from armful.models.gp.fit import FIT_ROWS, SHARED_ABOVE, Prior
from armful.models.gp.kernel import Kernel
from armful.models.gp.rows import Rows
from armful.models.gp.shapes import SHAPES, PoweredExponential
from armful.models.options import GP


class Habits(NamedTuple):
    """What is usual for a kind of problem. A pair is a median with its spread in log."""

    lengthscale: tuple[float, float]
    """Of a numeric column, when there are four columns."""
    variance: float
    noise: tuple[float, float]
    own_merit: bool
    """Whether an arm may differ from what its features say."""
    fit_rows: int = FIT_ROWS
    """The most rows to fit to. A search of a space refits far more often than a campaign on a table."""


TABLE = Habits((0.35, 1.2), 1.0, (0.03, 1.2), own_merit=True)
NOISY = TABLE._replace(noise=(0.3, 1.2))
SPACE = Habits((0.5, 0.7), 3.0, (3e-4, 0.8), own_merit=False, fit_rows=300)
_CATEGORY_LENGTHSCALE = 1.5, 0.7


def prior_for(points: Points, rows: Rows, options: GP, noise: float | None, square: float, habits: Habits) -> Prior:
    """The prior of all that `options` and a known `noise` variance leave open. `square` is the outcomes' scale²."""
    numeric, categorical = points.numeric.shape[1], points.codes.shape[1]
    shape = PoweredExponential(options.alpha) if options.kernel == "exponential" else SHAPES[options.kernel]
    lengthscales, lengthscale_spreads = _lengthscales(points, options, habits)
    kernel, spreads = Kernel(shape, lengthscales, constant=float(options.mean is None)), {}
    if options.variance is None and points.has_features:
        kernel, spreads["variance"] = replace(kernel, variance=habits.variance), 0.7
        if categorical and numeric + categorical > 1:
            kernel, spreads["additive"] = replace(kernel, additive=categorical / (numeric + categorical)), 1.0
    if noise is not None:
        kernel = replace(kernel, noise=noise / square)
    elif rows.freedom and rows.scatter:
        kernel, spreads["noise"] = replace(kernel, noise=rows.scatter / rows.freedom), 2.0
    else:
        kernel, spreads["noise"] = replace(kernel, noise=habits.noise[0]), habits.noise[1]
    repeated = rows.freedom or len(np.unique(rows.arms)) < len(rows)
    if not points.has_features:
        kernel, spreads["nugget"] = replace(kernel, nugget=0.5), 1.0
    elif habits.own_merit and options.variance is None and (repeated or noise is not None):
        kernel, spreads["nugget"] = replace(kernel, nugget=0.02), 2.0
    if options.round_sd == "fit":
        kernel, spreads["shared"] = replace(kernel, shared=0.1), 2.0
    elif options.known_round_sd:
        kernel = replace(kernel, shared=options.known_round_sd**2 / square)
    return Prior(kernel, spreads, lengthscale_spreads)


def _lengthscales(points: Points, options: GP, habits: Habits) -> tuple[Floats, Floats | None]:
    """The medians, and their spreads unless they are fixed. They grow with √columns, so that r keeps its size."""
    numeric, categorical = points.numeric.shape[1], points.codes.shape[1]
    if (given := options.lengthscale) is not None:
        lengths = np.array([given[name] if isinstance(given, Mapping) else given for name in points.names], float)
        return lengths / [*points.spans, *[1.0] * categorical], None
    medians, spreads = np.repeat([habits.lengthscale, _CATEGORY_LENGTHSCALE], [numeric, categorical], axis=0).T
    medians = medians * (numeric + categorical + 4 * (points.fingerprints is not None)) ** 0.5 / 2
    if numeric > SHARED_ABOVE:
        medians[:numeric] = max(float(np.sqrt(2 * points.numeric[:2_000].var(axis=0).sum())), 1e-6)
    return medians, spreads if len(medians) else None
