"""Each arm's posterior chance of being among the top k, for one run."""

import numpy as np
import scipy

from armful.core.arrays import Floats
from armful.core.protocols import Belief
from armful.core.ranking import highest, kth_highest

_FEW, _MANY = 1_200, 10_000


def top_chances(belief: Belief, mean: Floats, sd: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Chances that sum to k. `mean` and `sd` are (N,); the sd of a hopeless arm may be given as 0.

    While few arms are in contention, they are frequencies in joint draws. Otherwise joint draws give only the spread
    of the cut-off for the top, and each arm's chance of passing it comes from its own mean and sd.
    """
    if k >= len(mean):
        return np.ones(len(mean))
    rough = _passing(mean, sd, k)
    near = highest(rough, min(len(mean), _FEW))
    if k < len(near) and rough[near].sum() > 0.995 * k:
        draws = belief.draw(rng, max(2_000, min(20_000, 1_000_000 // len(near))), near)[:, 0]
        chances = np.zeros(len(mean))
        chances[near] = np.bincount(highest(draws, k).ravel(), minlength=len(near)) / len(draws)
        return chances
    near = highest(rough, min(len(mean), _MANY))
    cuts = kth_highest(belief.draw(rng, 128, near)[:, 0], int(np.clip(round(rough[near].sum()), 1, len(near))))
    return _passing(mean, np.hypot(sd, cuts.std()), k)


def _passing(mean: Floats, sd: Floats, k: int) -> Floats:
    """P(arm > τ), at the τ for which these sum to k."""
    sd = np.maximum(sd, 1e-9 * (np.ptp(mean) + sd.max()) + 1e-300)
    low, high = (float(kth_highest((mean + side * sd)[None], k)[0, 0]) for side in (-6, 6))
    live = np.flatnonzero(mean + 7 * sd > low)
    for step in range(45):
        cut = (low + high) / 2
        passing = scipy.special.ndtr((mean[live] - cut) / sd[live])
        if abs(passing.sum() - k) < 1e-3 * k:
            break
        low, high = (cut, high) if passing.sum() > k else (low, cut)
        if step % 2:
            live = live[mean[live] + 7 * sd[live] > low]
            passing = scipy.special.ndtr((mean[live] - cut) / sd[live])
    chances = np.zeros(len(mean))
    chances[live] = np.minimum(passing * k / passing.sum(), 1)
    return chances
