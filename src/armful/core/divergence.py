"""The Bernoulli divergence kl(p, q) and its inverses."""

import numpy as np

from armful.core.arrays import Floats

_TINY = 1e-300


def kl(p: Floats | float, q: Floats | float) -> Floats:
    """p·ln(p/q) + (1−p)·ln((1−p)/(1−q)), with 0·ln 0 = 0."""
    result: Floats = p * np.log((p + _TINY) / (q + _TINY)) + (1 - p) * np.log((1 - p + _TINY) / (1 - q + _TINY))
    return result


def entropy(p: Floats) -> Floats:
    """−p·ln p − (1−p)·ln(1−p)."""
    return np.asarray(-p * np.log(p + _TINY) - (1 - p) * np.log(1 - p + _TINY))


def kl_upper(p: Floats, level: Floats, steps: int = 6) -> Floats:
    """The largest q with kl(p, q) ≤ level.

    Newton's method on u = −ln(1−q), in which kl is convex. It starts above the root and stays above it, so that
    fewer steps can only widen a confidence bound.
    """
    p, level = np.minimum(p, 1 - 1e-12), np.clip(level, 1e-18, 1e3)
    rest, offset = 1 - p, entropy(p) + level
    start = p + np.minimum(np.sqrt(level / 2), level + np.sqrt(level * (level + 2 * p * rest)))
    u = np.minimum(-np.log1p(-np.minimum(start, 1 - 1e-16)), offset / rest)
    for _ in range(steps):
        q = -np.expm1(-u)
        u -= np.maximum(rest * u - p * np.log(q) - offset, 0) * q / np.maximum(q - p, 1e-16)
    result: Floats = -np.expm1(-u)
    return result


def kl_interval(p: Floats, level: Floats) -> tuple[Floats, Floats]:
    """The ends of {q: kl(p, q) ≤ level}."""
    return 1 - kl_upper(1 - p, level), kl_upper(p, level)
