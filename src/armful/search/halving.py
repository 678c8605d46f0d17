"""Successive halving and Hyperband (Li et al., 2018), over a resource such as epochs. Neither has a guarantee here:
both assume that a configuration which is poor early stays poor.
"""

from collections.abc import Callable, Sequence
from math import ceil, isnan
from typing import Any

import numpy as np
import polars as pl

from armful.core.errors import require, require_between, require_whole
from armful.core.halving import rungs
from armful.core.limits import check_limit
from armful.core.progress import progress_bar
from armful.core.randomness import Stream, generator
from armful.search.evaluating import PathLike, Result, as_space, campaign_for, evaluating, log, trials_of, unused
from armful.tables.arms import OTHER, infer_kinds, read_columns
from armful.tables.sheet import Sheet
from armful.tables.space import Integer, Real, Space

Bracket = list[tuple[int, float]]
"""For each rung: how many configurations run, and at what resource."""


def bracket(configurations: int, depth: int, most: float, eta: int) -> Bracket:
    """Rung i = 0…depth runs the best ⌊m/ηⁱ⌋ at the resource R·η^(i − depth)."""
    sizes = rungs(configurations, eta=eta, round_up=False) + [1] * depth
    amounts = (most / eta ** (depth - rung) for rung in range(depth + 1))
    return [(size, max(round(amount), 1) if isinstance(most, int) else amount) for size, amount in zip(sizes, amounts)]


def deepest(least: float, most: float, eta: int) -> int:
    """S = ⌊log_η(R/r)⌋, without a logarithm's rounding."""
    require_whole("eta", eta, 2)
    require_between("min_resource", least, 0)
    require_between("max_resource", most, least, closed=True)
    depth = 0
    while least * eta ** (depth + 1) <= most * (1 + 1e-12):
        depth += 1
    return depth


def brackets(least: float, most: float, eta: int) -> list[Bracket]:
    """Hyperband's brackets s = S…0, of ⌈(S+1)·ηˢ/(s+1)⌉ configurations each."""
    depth = deepest(least, most, eta)
    return [bracket(ceil((depth + 1) * eta**s / (s + 1)), s, most, eta) for s in range(depth, -1, -1)]


def hyperband(
    function: Callable[..., float],
    space: Any,
    *,
    max_resource: float,
    min_resource: float = 1,
    eta: int = 3,
    cycles: int = 1,
    **options: Any,
) -> Result:
    """Run every bracket, from the most aggressive to plain random search, `cycles` times.

    The function takes the parameters, and the resource under the keyword `resource` (by default `epochs`). It is
    whole if `max_resource` is. The answer is the best value at `max_resource`. `direction`, `seed`, `executor`,
    `path`, `progress` and `id` are as for `optimize`.
    """
    require_whole("cycles", cycles)
    return _run(function, space, brackets(min_resource, max_resource, eta) * cycles, **options)


def successive_halving(
    function: Callable[..., float],
    space: Any,
    *,
    max_resource: float,
    min_resource: float = 1,
    eta: int = 3,
    configurations: int | None = None,
    **options: Any,
) -> Result:
    """One bracket: the best of every `eta` configurations goes on, with `eta` times the resource. See `hyperband`."""
    depth = deepest(min_resource, max_resource, eta)
    configurations = eta**depth if configurations is None else configurations
    require_whole("configurations", configurations)
    return _run(function, space, [bracket(configurations, depth, max_resource, eta)], **options)


class _Candidates:
    """A table of candidates as a space of one parameter, the row."""

    def __init__(self, sheet: Sheet, id: str | None) -> None:
        kinds = infer_kinds(sheet, None, reserved=[id] if id else [], categorical=(), smiles=None)
        self.rows = pl.DataFrame(
            read_columns(sheet, {name: kind for name, kind in kinds.items() if kind != OTHER} or kinds)
        )
        require(self.rows.height > 1, f"{sheet.source} needs at least two candidates")
        self.name = unused("row", self.rows.columns)
        self.parameters = {self.name: Integer(1, self.rows.height)}

    def sample(self, rng: np.random.Generator, count: int) -> pl.DataFrame:
        return pl.DataFrame({self.name: 1 + rng.permutation(self.rows.height)[:count]})

    def keywords(self, row: dict[str, Any]) -> dict[str, Any]:
        return self.rows.row(int(row[self.name]) - 1, named=True)


def _run(
    function: Callable[..., float],
    space: Any,
    schedule: Sequence[Bracket],
    *,
    resource: str = "epochs",
    direction: str = "minimize",
    seed: int = 0,
    executor: Any = None,
    path: PathLike | None = None,
    progress: bool | None = None,
    id: str | None = None,
) -> Result:
    """Each evaluation is an arm of a campaign, named by its place in the schedule; a stored one is not run again."""
    given = as_space(space, id)
    domain = given if isinstance(given, Space) else _Candidates(given, id)
    require(resource not in domain.parameters, f"the resource {resource!r} cannot be a parameter too")
    most, total = schedule[0][-1][1], sum(size for each in schedule for size, _ in each)
    check_limit("pulls in a batch", total)
    campaign = campaign_for(path, Space({**domain.parameters, resource: Real(0.0, most)}), direction, None, seed=seed)
    name, outcome, sign = campaign.settings.id, campaign.settings.outcome, -1 if direction == "maximize" else 1
    values = dict(trials_of(campaign).select(name, pl.col(outcome).fill_null(np.nan)).iter_rows())
    unsaved: list[dict[str, Any]] = []
    with evaluating(function, executor) as calls, progress_bar("Evaluating", progress) as advance:
        for number, rungs_of in enumerate(schedule):
            rng = generator(seed, Stream.SEARCH, number)
            alive = list(enumerate(domain.sample(rng, rungs_of[0][0]).to_dicts(), 1))
            for size, amount in rungs_of:
                keys = {f"{number + 1}-{at}@{amount:g}": (at, row) for at, row in alive[:size]}
                for key, (_, row) in keys.items():
                    if key not in values:
                        calls.start(key, domain.keywords(row) | {resource: amount})
                while calls.running:
                    key, values[key] = calls.finished()
                    unsaved.append({name: key, **keys[key][1], resource: float(amount), outcome: values[key]})
                    if path is not None:
                        campaign.tell([unsaved.pop()], new=True)
                    advance(len(values), total)
                survivors = (key for key in keys if not isnan(values[key]))
                alive = [keys[key] for key in sorted(survivors, key=lambda key: sign * values[key])]
    if unsaved:
        campaign.tell(unsaved, new=True)
    trials = trials_of(campaign)
    calls.require_success(trials[outcome])
    best = (
        trials.drop_nulls(outcome)
        .sort(-pl.col(resource), sign * pl.col(outcome), maintain_order=True)
        .row(0, named=True)
    )
    if best[resource] < most:
        log.warning(
            "Every evaluation with the whole resource failed; the answer is from %s=%g.", resource, best[resource]
        )
    return Result(domain.keywords(best), best[outcome], trials, campaign)
