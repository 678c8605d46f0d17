"""Whole campaigns on a table whose outcomes are all known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from armful.campaign.roster import first_arms
from armful.campaign.study import Layout
from armful.core.arrays import Floats
from armful.core.errors import require
from armful.core.progress import Progress
from armful.simulation.environment import Environment
from armful.simulation.results import Simulation
from armful.simulation.simulating import Policies, compare, labelled, listed_policies
from armful.tables.sheet import Sheet


def replay(
    table: Any,
    *,
    rounds: int,
    runs: int = 20,
    policy: Policies = None,
    pull_trials: int = 1,
    noise: float | None = None,
    replicates: Sequence[str] = (),
    delay: float = 0.0,
    loss: float = 0.0,
    executor: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Simulation:
    """Play campaigns with the options of `Campaign.create`, beside random picks. `policy` may list several.

    The outcome column holds each arm's true mean; with `trials`, that is the count over the trials. A rate is pulled
    `pull_trials` trials at a time. Other results are exact, unless they get Gaussian noise (of sd `noise`, or else
    `noise_sd` or the `stderr` column) or are drawn from the `replicates` columns.
    """
    settings, arms, sheet = first_arms(table, rounds=rounds, besides=replicates, **options)
    require(sheet is not None, "a replay needs a table of known outcomes, not a search space")
    assert sheet is not None
    bernoulli = bool(settings.trials) or settings.reward == "bernoulli"
    require(bernoulli or pull_trials == 1, "pull_trials needs rates: give trials, or the reward bernoulli")
    require(
        not bernoulli or (noise is None and not replicates),
        "rates have noise of their own; leave out noise and replicates",
    )
    means = known_values(sheet, settings.outcome)
    if settings.trials:
        trials = known_values(sheet, settings.trials)
        sheet.refuse(pl.Series(trials <= 0), settings.trials, "gives no rate; a replay needs trials above 0")
        means = means / trials
    if bernoulli:
        sheet.refuse(pl.Series((means < 0) | (means > 1)), settings.outcome, "does not give a rate between 0 and 1")
    sd = known_values(sheet, settings.stderr) if settings.stderr else settings.noise_sd or 0.0
    real = (
        settings.flip(np.column_stack([known_values(sheet, name) for name in replicates]), False)
        if replicates
        else None
    )
    layout = Layout(settings, arms, np.zeros(arms.height, np.int8))
    environment = Environment(
        settings.flip(means, bernoulli),
        "bernoulli" if bernoulli else "gaussian",
        sd if noise is None else noise,
        pull_trials,
        features=layout.points if layout.points.has_features else None,
        delay=delay,
        loss=loss,
        replicates=real,
    )
    problem = layout.problem(bernoulli, pull_trials, float(np.max(sd)) if settings.stderr else None)
    problem.check()
    policies = listed_policies(policy)
    policies += ["random"] * ("random" not in policies)
    result = compare(
        environment,
        labelled(policies, [layout.engine(problem, each) for each in policies]),
        rounds,
        runs,
        executor,
        progress,
    )

    def outcomes(frame: pl.DataFrame, column: str) -> pl.DataFrame:
        return frame.with_columns(settings.flip(frame[column], bernoulli).alias(column)) if column in frame else frame

    pulls = outcomes(result.pulls, "mean").with_columns(arm=arms[settings.id].gather(result.pulls["arm"]))
    tables: dict[str, Any] = {name: outcomes(getattr(result, name), "best") for name in ("summary", "curves", "runs")}
    return replace(result, pulls=pulls, title="Replay", maximize=settings.maximize, **tables)


def known_values(sheet: Sheet, name: str) -> Floats:
    """A column that must have a number in every row."""
    values = sheet.finite(name)
    sheet.refuse(values.is_null(), name, "is no value; a replay needs one for every arm")
    return values.to_numpy()
