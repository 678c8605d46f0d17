"""Estimates of how noisy a result is. They steer sampling and intervals for display, and never certify a stop."""

import numpy as np

from armful.core.arrays import Floats, ratio
from armful.core.problem import Problem
from armful.core.tally import Tally

_POOLED_FREEDOM = 4.0


def total_variance(tally: Tally) -> Floats:
    """The variance of all results of a run taken together, as (R, 1); 1 while they do not differ."""
    weight = tally.weight.sum(axis=1, keepdims=True)
    centre = ratio(tally.total.sum(axis=1, keepdims=True), weight)
    squares = (tally.scatter + tally.weight * (tally.mean - centre) ** 2).sum(axis=1, keepdims=True)
    variance = ratio(squares, weight - ratio(weight, tally.results.sum(axis=1, keepdims=True)))
    return np.where(variance > 1e-26 * centre**2, variance, np.where(centre == 0, 1.0, centre**2))


def noise_variance(problem: Problem, tally: Tally) -> Floats:
    """Each arm's noise variance at unit weight; broadcasts to (R, N).

    Unless it is known, an arm's own estimate is shrunk toward the pooled one. Before any arm has been repeated, half
    of the variance between results is put down to noise.
    """
    if problem.reward == "bernoulli":
        rate = (tally.total + 0.5) / (tally.weight + 1)
        return np.asarray(rate * (1 - rate))
    if problem.noise_sd is not None:
        return np.full((len(tally.mean), 1), problem.noise_sd**2)
    freedom, scatter = tally.variances()[1], np.maximum(tally.scatter, 0)
    pooled = (scatter.sum(axis=1, keepdims=True) + total_variance(tally) * problem.trials / 2) / (
        freedom.sum(axis=1, keepdims=True) + 1
    )
    return np.asarray((scatter + _POOLED_FREEDOM * pooled) / (freedom + _POOLED_FREEDOM))
