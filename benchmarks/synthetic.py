"""Made-up tables of any size."""

import numpy as np
import polars as pl


def pool(arms, numeric=8, categorical=0, seed=0):
    """Arms with an outcome `y` that is smooth in the numeric columns, with a little noise."""
    rng = np.random.default_rng(seed)
    x, codes = rng.random((arms, numeric)), rng.integers(0, 6, (arms, categorical))
    waves = rng.normal(0, 2, (numeric, 12)) * rng.uniform(0.3, 1.5, (numeric, 1))
    y = np.cos(x @ waves + rng.uniform(0, 6.3, 12)).sum(axis=1) / 6**0.5 + rng.normal(0, 0.1, arms)
    y += rng.normal(0, 0.5, 6)[codes].sum(axis=1)
    columns = {f"x{at}": column for at, column in enumerate(x.T)}
    columns |= {f"c{at}": pl.Series(list("abcdef")).gather(column) for at, column in enumerate(codes.T)}
    return pl.DataFrame({"id": pl.int_range(arms, eager=True).cast(pl.String), **columns, "y": y})
