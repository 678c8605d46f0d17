"""Array types and the layout of a batch.

Shapes: R runs (1 in a live campaign), N arms, K slots. A batch is an (R, K) array of arms, with `EMPTY` in the slots
that were not filled. `EMPTY` is a valid NumPy index, so read a batch through `filled`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

EMPTY = -1


def filled(batch: Ints) -> tuple[Ints, Ints]:
    """The run and the arm of each pull in a batch."""
    used = batch != EMPTY
    return np.nonzero(used)[0], batch[used]


def pick(values: Array, columns: Ints) -> Array:
    """`values[r, columns[r]]` for every run r; `columns` is (R,) or (R, J)."""
    runs = np.arange(len(values))
    return values[runs if columns.ndim == 1 else runs[:, None], columns]


def occurrence(labels: Array) -> Ints:
    """How many equal labels stand before each one, along the last axis."""
    order = np.argsort(labels, axis=-1, kind="stable")
    ranked = np.take_along_axis(labels, order, axis=-1)
    position = np.broadcast_to(np.arange(labels.shape[-1]), labels.shape)
    starts = np.where(ranked != np.roll(ranked, 1, axis=-1), position, 0)
    result = np.empty(labels.shape, np.int64)
    np.put_along_axis(result, order, position - np.maximum.accumulate(starts, axis=-1), axis=-1)
    return result


def batch_of(counts: Ints, size: int | None = None) -> Ints:
    """The batch that pulls each arm `counts[r, arm]` times."""
    runs, arms = np.nonzero(counts)
    totals = counts.sum(axis=1)
    batch = np.full((len(counts), totals.max() if size is None else size), EMPTY)
    batch[np.arange(batch.shape[1]) < totals[:, None]] = np.repeat(arms, counts[runs, arms])
    return batch


def counts_of(batch: Ints, arms: int) -> Ints:
    """How often each arm stands in a batch, as (R, N)."""
    runs, pulled = filled(batch)
    return np.bincount(runs * arms + pulled, minlength=len(batch) * arms).reshape(-1, arms)


def ratio(top: Array | float, bottom: Array, default: float = 0.0) -> Floats:
    """`top / bottom`, and `default` where the bottom is not positive."""
    result = np.full(np.broadcast_shapes(np.shape(top), bottom.shape), default)
    np.divide(top, bottom, out=result, where=bottom > 0)
    return result
