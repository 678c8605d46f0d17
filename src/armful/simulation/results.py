"""What a simulation or a replay found, as tidy tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from armful.core.arrays import Floats
from armful.core.problem import Problem
from armful.simulation.environment import Environment
from armful.simulation.playing import Played

if TYPE_CHECKING:
    from armful.reporting import Report


@dataclass(frozen=True)
class Simulation:
    """Means over the runs. A column that ends in `_se` is the standard error of the one before it.

    For `earn` and `identify` the measures are the cumulative `regret` and the `simple_regret` of the recommended set,
    per arm. `identify` adds `error`, `rounds`, and the shares of runs that `stopped`, were `certified` and were
    `wrongly_certified`. For `find` they are `recall`, the `best` value found, and its `regret`.
    """

    goal: str
    summary: pl.DataFrame
    """One row for each policy."""
    curves: pl.DataFrame
    """One row for each policy and round; past 50 rounds, for 50 of them."""
    pulls: pl.DataFrame
    """Mean pulls for each policy and arm. Where the runs have different means, `arm` is the true rank."""
    runs: pl.DataFrame
    """One row for each policy and run."""
    lower_bound: float | None
    """C, where no consistent policy's regret grows slower than C·ln(rounds) in the limit."""
    notes: list[str]
    title: str = "Simulation"
    maximize: bool = True

    def to_json(self) -> dict[str, Any]:
        """Plain data: for each policy its summary, `by_round` and `pulls_per_arm`."""
        policies = {}
        for row in self.summary.iter_rows(named=True):
            own = pl.col("policy") == (name := row.pop("policy"))
            row["by_round"] = self.curves.filter(own).drop("policy").to_dicts()
            policies[name] = row | (
                {} if self.goal == "find" else {"pulls_per_arm": self.pulls.filter(own)["pulls"].to_list()}
            )
        runs = self.runs.height // self.summary.height
        return {
            "goal": self.goal,
            "runs": runs,
            "lower_bound": self.lower_bound,
            "notes": self.notes,
            "policies": policies,
        }

    def report(self, path: str | os.PathLike[str] | None = None) -> "Report":
        """One HTML page, written to `path` if that is given. Its `figures` are Plotly figures."""
        from armful.simulation.report import simulation_report

        return simulation_report(self).saved(path)


def summarise(
    played: Mapping[str, list[Played]],
    checkpoints: Sequence[int],
    environment: Environment,
    problem: Problem,
    lower_bound: float | None,
) -> Simulation:
    """Join the chunks of each policy."""
    tables: list[list[pl.DataFrame]] = []
    means = environment.means[0] if len(environment.means) == 1 else -np.sort(-environment.means).mean(axis=0)
    for policy, parts in played.items():
        curves = {name: np.hstack([part.curves[name] for part in parts]) for name in parts[0].curves}
        ends = {name: np.hstack([part.ends[name] for part in parts]) for name in parts[0].ends}
        runs = len(ends["pulls"])
        columns: list[dict[str, Any]] = [
            _averages({name: values[None] for name, values in ends.items()}),
            {"round": checkpoints, **_averages(curves)},
            {"arm": np.arange(len(means)), "mean": means, "pulls": sum(part.pulls for part in parts) / runs},
            {"run": np.arange(runs), **ends},
        ]
        tables.append(
            [pl.DataFrame(each).fill_nan(None).select(pl.lit(policy).alias("policy"), pl.all()) for each in columns]
        )
    summary, by_round, pulls, by_run = (pl.concat(parts) for parts in zip(*tables))
    notes = sorted({note for parts in played.values() for part in parts for note in part.notes})
    return Simulation(problem.goal, summary, by_round, pulls, by_run, lower_bound, notes)


def _averages(measures: Mapping[str, Floats]) -> dict[str, Floats]:
    columns = {}
    for name, values in measures.items():
        runs = values.shape[1]
        columns[name] = values.mean(axis=1)
        columns[f"{name}_se"] = values.std(axis=1, ddof=1) / runs**0.5 if runs > 1 else np.full(len(values), np.nan)
    return columns
