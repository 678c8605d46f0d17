"""What the searches share: their campaign, and calling the user's function so that a failure ends nothing."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from armful.campaign import Campaign
from armful.core.errors import InputError, require, require_choice
from armful.core.parallel import as_executor
from armful.tables.read import read
from armful.tables.sheet import Sheet, folded
from armful.tables.space import Space

log = logging.getLogger("armful")
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """The best parameters found."""

    params: dict[str, Any]
    value: float
    """Their value: as it was returned, or the model's estimate if the function is noisy."""
    trials: pl.DataFrame = field(repr=False)
    """Every evaluation in order: its parameters, `state` and value."""
    campaign: Campaign = field(repr=False)


def as_space(given: Any, id: str | None) -> Space | Sheet:
    """A search space; or a table of candidates, which is what a frame, a data file or a dict with `id` is."""
    if isinstance(given, str | Path) and Path(given).suffix.lower() == ".toml":
        return Space.from_toml(given)
    if isinstance(given, Space | Mapping) and id is None:
        return given if isinstance(given, Space) else Space(given)
    return read(given, [id] if id else [])


def unused(name: str, taken: Any) -> str:
    """The name, with `_1` after it until no column has it."""
    return name if folded(name) not in map(folded, taken) else unused(f"{name}_1", taken)


def campaign_for(
    path: PathLike | None, space: Space | Sheet, direction: str, id: str | None, **options: Any
) -> Campaign:
    """A new campaign, or the one at `path` if it is of the same search."""
    require_choice("direction", direction, ("minimize", "maximize"))
    names = list(space.parameters) if isinstance(space, Space) else space.frame.columns
    options |= {"id": id or unused("trial", names), direction: unused("value", names)}
    if isinstance(space, Sheet) and id is None:
        space = replace(space, frame=space.frame.with_row_index(options["id"], 1))
    resumed = path is not None and Path(path).exists()
    campaign = Campaign.create(None if resumed else path, space, **options)
    if path is not None and resumed:
        wanted, arms, campaign = campaign.settings, campaign.arms(), Campaign.open(path)
        stored = campaign.settings
        same = all(getattr(stored, name) == getattr(wanted, name) for name in ("space", "kinds", "maximize", "seed"))
        same = same and (stored.space is not None or campaign.arms().equals(arms))
        require(same, f"{path} holds a search with another space, resource, direction or seed; choose another path")
        campaign.configure(**{name: getattr(wanted, name) for name in ("batch", "rounds", "policy", "gp", "noise_sd")})
    campaign.logs_notes, campaign.pandas = False, False
    return campaign


def _call(function: Callable[..., Any], keywords: dict[str, Any]) -> float | str:
    """The value, or why there is none. An exception that does reach the caller is the executor's own."""
    try:
        value = float(function(**keywords))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return value if math.isfinite(value) and abs(value) <= 1e100 else f"it returned {value}"


class Evaluator:
    """Calls under way. Without an executor, they run here one at a time, as their results are taken."""

    def __init__(self, function: Callable[..., Any], executor: Executor | None) -> None:
        self._function, self._executor = function, executor
        self.running: dict[Future[float | str], tuple[Any, dict[str, Any]]] = {}
        self.failure = "no evaluation has succeeded"

    def start(self, key: Any, keywords: dict[str, Any]) -> None:
        future = self._executor.submit(_call, self._function, keywords) if self._executor else Future()
        self.running[future] = key, keywords

    def finished(self) -> tuple[Any, float]:
        """Wait for one call. Returns its key and its value, which is NaN for a failure."""
        if self._executor is None:
            first = next(iter(self.running))
            first.set_result(_call(self._function, self.running[first][1]))
        done = wait(self.running, return_when=FIRST_COMPLETED).done
        future = min((each for each in self.running if each in done), key=lambda each: each.exception() is not None)
        (key, keywords), value = self.running.pop(future), future.result()
        if isinstance(value, str):
            self.failure = f"every evaluation failed; the last with {value}"
            log.warning("The evaluation at %s failed: %s", keywords, value)
            return key, math.nan
        return key, value

    def require_success(self, values: pl.Series) -> None:
        if values.null_count() == len(values):
            raise InputError(self.failure)


@contextmanager
def evaluating(function: Callable[..., Any], executor: Any) -> Iterator[Evaluator]:
    """An evaluator whose unfinished calls are cancelled when the search ends early."""
    require(callable(function), f"the function to search over must be callable, not {function!r}")
    if executor is None:
        yield Evaluator(function, None)
        return
    with as_executor(executor) as workers:
        evaluator = Evaluator(function, workers)
        try:
            yield evaluator
        finally:
            for future in evaluator.running:
                future.cancel()


def trials_of(campaign: Campaign) -> pl.DataFrame:
    """The finished pulls, each with its arm's columns."""
    settings = campaign.settings
    pulls: pl.DataFrame = campaign.pulls()
    state = pulls.columns[3]
    pulls = pulls.filter(pl.col(state).is_in(["done", "failed"])).select(
        settings.id, pl.col(state).alias(unused("state", settings.kinds)), settings.outcome
    )
    arms = campaign.arms()
    return pulls.join(arms, on=settings.id, maintain_order="left").select(*arms.columns, *pulls.columns[1:])
