"""Spotting values that are out of all proportion to the rest, as a slipped decimal point or a sentinel is."""

import numpy as np

from armful.core.arrays import Bools, Floats

_FAR = 30.0


def outlying(values: Floats, seen: Bools | None = None) -> Bools:
    """The few values (one, or a twentieth) whose distance from the median is 30 times that of all the others.

    It works along the last axis, among the `seen` values, and needs five of them.
    """
    seen = np.ones(values.shape, bool) if seen is None else seen
    count = seen.sum(axis=-1, keepdims=True)
    if count.max(initial=0) < 5:
        return np.zeros(values.shape, bool)
    median = np.take_along_axis(np.sort(np.where(seen, values, np.inf)), count // 2, axis=-1)
    distance = np.where(seen, np.abs(values - median), 0)
    farthest = np.sort(distance)[..., : -max(1, count.max() // 20) - 2 : -1]
    inner, few = farthest[..., 1:], np.arange(farthest.shape[-1] - 1) < np.maximum(count // 20, 1)
    jumps = (farthest[..., :-1] > _FAR * inner) & (inner > 0) & few & (count >= 5)
    return np.asarray(distance > np.where(jumps, inner, np.inf).min(axis=-1, keepdims=True))
