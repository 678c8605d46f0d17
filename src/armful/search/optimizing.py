"""Bayesian optimisation of a Python function, K evaluations at a time."""

from collections.abc import Callable
from math import ceil, isnan
from typing import Any

import polars as pl

from armful.campaign import Campaign
from armful.core.errors import require_whole
from armful.core.progress import progress_bar
from armful.search.evaluating import PathLike, Result, as_space, campaign_for, evaluating, trials_of
from armful.tables.arms import OTHER
from armful.tables.space import Space


def optimize(
    function: Callable[..., float],
    space: Any,
    *,
    direction: str = "minimize",
    batch: int = 1,
    budget: int = 50,
    seed: int = 0,
    executor: Any = None,
    refill: bool = False,
    path: PathLike | None = None,
    noisy: bool | None = None,
    progress: bool | None = None,
    id: str | None = None,
    **options: Any,
) -> Result:
    """Search for the best of `function(**parameters)` in `budget` evaluations, `batch` at a time.

    `space` is a dict of parameters (see `Space`), a TOML file, or a table of candidates whose features are the
    parameters. `executor` is a `concurrent.futures` executor, a number of processes, a Dask client or a scheduler's
    address. With `refill`, a free worker gets a new point at once; the picks then depend on timing. An exception or
    a NaN is a failed evaluation. With `path`, a run that was cut short goes on from its campaign file. `noisy` says
    whether to return the model's best or the best value seen; by default, if the results look noisy, the last
    evaluation repeats the best point to find out. The further options are those of `Campaign.create`.
    """
    require_whole("budget", budget)
    require_whole("batch", batch)
    domain = as_space(space, id)
    rounds = budget if refill and not isinstance(domain, Space) else ceil(budget / batch)
    campaign = campaign_for(path, domain, direction, id, batch=batch, rounds=rounds, seed=seed, **options)
    settings = campaign.settings
    features = [name for name, kind in settings.kinds.items() if kind != OTHER]

    def keywords(row: dict[str, Any]) -> dict[str, Any]:
        return domain.keywords(row) if isinstance(domain, Space) else {name: row[name] for name in features}

    earlier, waiting = trials_of(campaign)[settings.outcome], campaign.pending().to_dicts()
    done = len(earlier) if earlier.count() else 0  # A function that never worked may have been mended since.
    failed = "failed" if isinstance(domain, Space) else "impossible"  # A candidate that failed is not run again.
    with evaluating(function, executor) as calls, progress_bar("Evaluating", progress) as advance:
        told: list[tuple[int | None, str, str]] = []
        while done < budget:
            advance(done, budget)
            left = budget - done - len(calls.running)
            free = min(batch - len(calls.running), left)
            if free > 0 and (refill or not calls.running):
                if not waiting:
                    again = _to_repeat(campaign) if noisy is None and free == left else []
                    size = free - len(again)
                    waiting = (campaign.ask(more=True, size=size).to_dicts() if size else []) + again
                for row in waiting[:free]:
                    calls.start((row["pull"], row[settings.id]), keywords(row))
                del waiting[:free]
            if not calls.running:
                break
            (pull, name), value = calls.finished()
            told.append((pull, name, failed if isnan(value) else repr(value)))
            done += 1
            if path is not None or refill or not calls.running:
                schema = {"pull": pl.Int64, settings.id: pl.String, settings.outcome: pl.String}
                campaign.tell(pl.DataFrame(told, schema, orient="row"), new=True)
                told.clear()
        advance(done, done)
    trials = trials_of(campaign)
    calls.require_success(trials[settings.outcome])
    row, value = _best(campaign, trials, noisy)
    return Result(keywords(row), value, trials, campaign)


def _to_repeat(campaign: Campaign) -> list[dict[str, Any]]:
    """The best point so far, if only running it again can tell a noisy function from a rough one."""
    trials, settings = trials_of(campaign), campaign.settings
    if settings.noise_sd or trials[settings.id].is_duplicated().any() or not campaign.seems_noisy():
        return []
    return [_best(campaign, trials, noisy=False)[0] | {"pull": None}]


def _best(campaign: Campaign, trials: pl.DataFrame, noisy: bool | None) -> tuple[dict[str, Any], float]:
    settings = campaign.settings
    measured = trials.drop_nulls(settings.outcome)
    values = measured[settings.outcome]
    if campaign.seems_noisy() if noisy is None else noisy:
        values = campaign.predict(measured.select(settings.id))["estimate"]
    at = (values.arg_max() if settings.maximize else values.arg_min()) or 0
    return measured.row(at, named=True), float(values[at])
