"""The page of a simulation, a replay or a study."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from armful.reporting import Report, Section, figures
from armful.reporting.figures import Curve, Figure
from armful.tables.text import cell_text, with_errors

if TYPE_CHECKING:
    from armful.simulation.results import Simulation

_NAMES = {
    "recall": "share of the true top measured",
    "best": "best value found",
    "regret": "regret",
    "simple_regret": "simple regret",
    "error": "share of wrong answers",
}


def headline(result: "Simulation") -> str:
    """Which policy did best, by the goal's own measure."""
    measure = {"find": "recall", "earn": "regret", "identify": "pulls"}[result.goal]
    ranked = with_errors(result.summary.sort(measure, descending=measure == "recall", maintain_order=True))
    others = "; ".join(f"{name} {value}" for name, value in ranked.select("policy", measure)[1:3].iter_rows())
    lead = {"recall": "highest", "regret": "lowest", "pulls": "fewest"}[measure] if others else "mean"
    return f"{ranked['policy'][0]} has the {lead} {measure}: {ranked[measure][0]}" + (
        f". Next: {others}." if others else "."
    )


def simulation_report(result: "Simulation") -> Report:
    """The summary, each measure by round, and the pulls per arm."""
    runs = result.runs.height // result.summary.height
    summary = [
        headline(result),
        f"Means over {runs:,} runs on common random numbers, ± one standard error.",
        *result.notes,
    ]
    if result.goal == "identify":
        errors = "; ".join(
            f"{name} {100 * error:.3g}%" for name, error in result.summary.select("policy", "error").iter_rows()
        )
        summary.insert(1, f"Wrong answers: {errors}.")
    sections = [Section("Summary", table=with_errors(result.summary))]
    for measure, words in _NAMES.items():
        if measure in result.curves and (measure, result.goal) != ("regret", "identify"):
            sections.append(
                Section(
                    f"{words.capitalize()}, by round",
                    "Bands are ± one standard error.",
                    {measure: _by_round(result, measure, words)},
                )
            )
    if result.goal == "identify":
        names = result.summary["policy"].to_list()
        cost = {f"total_{name}": figures.bars(names, result.summary[name], name) for name in ("pulls", "rounds")}
        sections.append(Section("Cost", "Until the policy stops, or the rounds run out.", cost))
    sections.append(
        Section("Pulls per arm", "Arms in the order of their true means, best first.", {"pulls": _pulls(result)})
    )
    return Report(result.title, summary, sections)


def _by_round(result: "Simulation", measure: str, words: str) -> Figure:
    lines = {}
    for (policy,), part in result.curves.group_by("policy", maintain_order=True):
        mean, error = part[measure], part[f"{measure}_se"].fill_null(0)
        lines[str(policy)] = Curve(part["round"], mean, (mean - error, mean + error))
    if measure == "regret" and result.lower_bound:
        rounds = result.curves["round"].unique().sort().to_numpy()
        lines[f"asymptotic bound, {cell_text(result.lower_bound, 3)}·ln t"] = Curve(
            rounds, result.lower_bound * np.log(rounds), dashed=True
        )
    return figures.curves(lines, "round", words, log_x=result.goal == "identify")


def _pulls(result: "Simulation") -> Figure:
    """Past 300 arms, neighbours in rank are averaged, in groups that grow with the rank."""
    lines = {}
    for (policy,), part in result.pulls.group_by("policy", maintain_order=True):
        pulls = (
            part.sort("mean", descending=result.maximize, maintain_order=True)
            .select(pl.col("pulls"))
            .to_series()
            .to_numpy()
        )
        starts = (
            np.arange(len(pulls))
            if len(pulls) <= 300
            else np.unique(np.geomspace(1, len(pulls), 80).astype(int))[:-1] - 1
        )
        means = np.add.reduceat(pulls, starts) / np.diff(starts, append=len(pulls))
        lines[str(policy)] = Curve(starts + 1, means, mode="lines+markers" if len(pulls) <= 30 else "lines")
    many = result.pulls.height // result.summary.height > 30
    return figures.curves(lines, "true rank of the arm", "mean pulls", log_x=many, log_y=result.goal != "find")
