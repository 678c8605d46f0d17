"""A made-up ore field, for the demo and the walk-through."""

import numpy as np
import polars as pl

from armful.core.randomness import Stream, generator


def drilling_field(side: int = 60, seed: int = 0) -> pl.DataFrame:
    """`side`² sites on a 25 m grid, with `site`, `x`, `y` and a `grade`: a few ore bodies on a rough background."""
    rng = generator(seed, Stream.MEANS)
    x, y = np.indices((side, side)).reshape(2, -1) / (side - 1)
    waves, phases = rng.normal(0, 9, (2, 60)), rng.uniform(0, 2 * np.pi, 60)
    rough = np.cos(np.column_stack([x, y]) @ waves + phases).sum(axis=1) / 30**0.5
    bodies = sum(
        height * np.exp(-((x - east) ** 2 + (y - north) ** 2) / (2 * radius**2))
        for east, north, radius, height in rng.uniform([0.1, 0.1, 0.05, 1.0], [0.9, 0.9, 0.11, 2.2], (4, 4))
    )
    grade = 0.4 * np.exp(0.35 * rough + bodies + rng.normal(0, 0.05, len(x)))
    metres = {name: np.round(unit * (side - 1) * 25).astype(int) for name, unit in (("x", x), ("y", y))}
    return pl.DataFrame({"site": [f"s{at + 1}" for at in range(len(x))], **metres, "grade": grade.round(3)})
