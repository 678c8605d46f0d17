"""Choosing the highest scores, with ties broken at random. A score of -inf means that the arm is not available."""

import numpy as np

from armful.core.arrays import EMPTY, Array, Bools, Floats, Ints, occurrence, pick

_LOWEST = np.finfo(float).min


def argmax(scores: Floats, rng: np.random.Generator) -> Ints:
    """Each run's highest arm, or `EMPTY`."""
    first = scores.argmax(axis=1)
    best = pick(scores, first)
    tied = np.flatnonzero(scores == best[:, None])
    if len(tied) > len(scores):
        counts = np.bincount(tied // scores.shape[1], minlength=len(scores))
        first = tied[np.cumsum(counts) - counts + (rng.random(len(scores)) * counts).astype(int)] % scores.shape[1]
    return np.where(best > -np.inf, first, EMPTY)


def top(scores: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Each run's k highest arms, best first, as (R, k); `EMPTY` where it has fewer."""
    runs, arms = scores.shape
    if k == 1:
        return argmax(scores, rng)[:, None]
    width = min(k, arms)
    cut = kth_highest(scores, width)
    inside = scores >= cut
    if np.count_nonzero(inside) == runs * width:
        chosen = np.flatnonzero(inside).reshape(runs, width) % arms
    else:
        chosen = highest(rng.random(scores.shape) + inside + (scores > cut), width)
    values = pick(scores, chosen)
    batch = np.full((runs, k), EMPTY)
    batch[:, :width] = pick(np.where(values > -np.inf, chosen, EMPTY), np.argsort(-values, axis=1))
    return batch


def top_capped(scores: Floats, k: int, groups: Ints, cap: int, rng: np.random.Generator) -> Ints:
    """As `top`, with at most `cap` arms from a group. Greedy is optimal here: the caps form a matroid."""
    order = np.lexsort((rng.random(scores.shape), -scores))
    allowed = (occurrence(groups[order]) < cap) & (pick(scores, order) > -np.inf)
    place = np.cumsum(allowed, axis=1) - 1
    runs, columns = np.nonzero(allowed & (place < k))
    batch = np.full((len(scores), k), EMPTY)
    batch[runs, place[runs, columns]] = order[runs, columns]
    return batch


def highest(scores: Array, k: int) -> Ints:
    """The positions of the k highest scores along the last axis, in no order and with ties broken anyhow."""
    return np.argpartition(scores, -k, axis=-1)[..., -k:]


def leaders(scores: Floats, k: Ints | int, rng: np.random.Generator | None = None) -> Bools:
    """A mask of each run's k highest arms, where k may differ by run. Ties fall at random if `rng` is given."""
    if isinstance(k, int):
        mask = np.zeros(scores.shape, bool)
        chosen = highest(scores, k) if rng is None else top(np.maximum(scores, _LOWEST), min(k, scores.shape[1]), rng)
        np.put_along_axis(mask, chosen, True, axis=1)
        return mask
    order = np.lexsort((-scores,) if rng is None else (rng.random(scores.shape), -scores))
    mask = np.empty(scores.shape, bool)
    np.put_along_axis(mask, order, np.arange(scores.shape[1]) < np.reshape(k, (-1, 1)), axis=1)
    return mask


def kth_highest(scores: Floats, k: Ints | int) -> Floats:
    """Each run's k-th highest score, counted from 1, as (R, 1)."""
    if isinstance(k, int | np.integer):
        return np.partition(scores, -k, axis=1)[:, [-k]]
    return pick(np.sort(scores, axis=1), -np.clip(k, 1, scores.shape[1]))[:, None]


def level_out(level: Floats, step: Floats | float, room: Ints, size: Ints | int, rng: np.random.Generator) -> Ints:
    """Pulls per arm when each of `size` pulls goes to the lowest level, and raises it by that arm's step."""
    if not room.any() or not np.any(size):
        return np.zeros(level.shape, int)
    if room.max() == 1:
        return _lowest(level, room > 0, size, rng)
    few, size = np.max(size) <= 4, np.broadcast_to(size, len(level))
    low = np.where(room > 0, level, np.inf).min(axis=1, keepdims=True)
    low = np.where(np.isfinite(low), low, 0.0)
    high = np.where(room > 0, level + step * room, low).max(axis=1, keepdims=True)
    counts = np.zeros(level.shape, int)
    left = np.minimum(room.sum(axis=1), size)
    for _ in range(0 if few else 60):  # Bisect for the water line, then deal what is left one layer at a time.
        middle = (low + high) / 2
        trial = np.clip(np.ceil((middle - level) / step), 0, room).astype(int)
        fits = trial.sum(axis=1, keepdims=True) <= size[:, None]
        low, high, counts = np.where(fits, middle, low), np.where(fits, high, middle), np.where(fits, trial, counts)
        if ((high - low <= step) | (room == 0)).all():
            break
    left -= counts.sum(axis=1)
    while left.any():
        layer = _lowest(level + step * counts, counts < room, np.minimum(left, 1) if few else left, rng)
        counts += layer
        left -= layer.sum(axis=1)
    return counts


def _lowest(level: Floats, allowed: Bools, count: Ints | int, rng: np.random.Generator) -> Ints:
    chosen = top(np.where(allowed, -level, -np.inf), int(np.max(count)), rng)
    runs, slots = np.nonzero((chosen != EMPTY) & (np.arange(chosen.shape[1]) < np.reshape(count, (-1, 1))))
    counts = np.zeros(level.shape, int)
    counts[runs, chosen[runs, slots]] = 1
    return counts
