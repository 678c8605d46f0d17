"""Hyperband against random search on two tables of learning curves. Every evaluation is charged its whole resource."""

import numpy as np
import polars as pl

import armful
from benchmarks.common import header, row
from benchmarks.tables import load

SEEDS = 100


def curves(arguments):
    """Each table's resources, its errors as (configurations, resources, repeats), and random search's evaluations."""
    logreg = load(arguments.data, "logreg_grid").sort("id", "n_epochs")
    amounts = logreg["n_epochs"].unique().sort().to_numpy()
    for evaluations in (30, 100):
        yield "logreg_grid", amounts, logreg["validation"].to_numpy().reshape(-1, len(amounts), 1), evaluations
    letter = load(arguments.data, "lcdb_letter").group_by("id", "size_train").agg(score_valid=1 - pl.col("score_valid"))
    amounts = letter["size_train"].unique().sort().to_numpy()
    cells = letter.with_columns(pl.col("score_valid").list.sample(25, with_replacement=True, seed=0))
    whole = cells.filter(pl.len().over("id") == len(amounts)).sort("id", "size_train")
    yield "lcdb_letter", amounts, np.array(whole["score_valid"].to_list()).reshape(-1, len(amounts), 25), 10


def hyperband_trace(amounts, errors, seed, cycles):
    """After each evaluation: the resource spent, and the error of the best configuration that has had all of it."""
    rng, spent, trace, best = np.random.default_rng(seed), [0], [np.nan], (-1, 0.0)

    def evaluate(config, epochs):
        nonlocal best
        at = np.abs(np.log(amounts / epochs)).argmin()
        error = rng.choice(errors[config, at])
        spent.append(spent[-1] + amounts[at])
        finished = at == len(amounts) - 1
        trace.append(errors[config, -1].mean() if finished and (at, -error) > best else trace[-1])
        best = max(best, (at, -error))
        return error

    configs = pl.DataFrame({"config": np.arange(len(errors))})
    armful.hyperband(
        evaluate,
        configs,
        min_resource=int(amounts[0]),
        max_resource=int(amounts[-1]),
        cycles=cycles,
        seed=seed,
        progress=False,
    )
    return np.array(spent), np.array(trace)


def main(arguments):
    header("table", "random search: resource", "its final error", "Hyperband: resource to reach it", "share")
    for name, amounts, errors, evaluations in curves(arguments):
        rng, finals, budget = (
            np.random.default_rng(arguments.seed),
            errors[:, -1].mean(axis=1),
            evaluations * amounts[-1],
        )
        picks = [rng.choice(len(errors), evaluations, replace=False) for _ in range(10 * SEEDS)]
        target = np.mean([finals[each[errors[each, -1, rng.integers(errors.shape[2])].argmin()]] for each in picks])
        grid = np.linspace(0.01, 1, 100) * budget
        traces = (hyperband_trace(amounts, errors, seed, 3) for seed in range(arguments.seed, arguments.seed + SEEDS))
        mean = np.mean([trace[np.searchsorted(spent, grid, "right") - 1] for spent, trace in traces], axis=0)
        needed = grid[mean <= target][:1]
        row(
            f"`{name}`",
            f"{budget:,}",
            f"{target:.4f}",
            *(
                (f"{needed[0]:,.0f}", f"{needed[0] / budget:.2f}")
                if len(needed)
                else (f"not within it: {mean[-1]:.4f}", "")
            ),
        )
