"""An Optuna sampler: `optuna.create_study(sampler=ArmfulSampler())`."""

import threading
from typing import Any

import numpy as np
import polars as pl
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from armful.core.errors import require, require_choice, require_whole
from armful.core.parallel import single_threaded_blas
from armful.core.problem import Problem
from armful.core.randomness import Stream, generator
from armful.core.tally import Results
from armful.engine import assemble, continuous
from armful.policies import make_policy
from armful.tables.space import Categorical, Integer, Real, Space


class ArmfulSampler(BaseSampler):
    """Proposes by armful's Gaussian process, over the parameters that all finished trials share.

    Running trials count as pending, and the search keeps away from failed and pruned ones. Other parameters are
    drawn at random. `budget`, the planned number of trials, lets the search explore early and refine late.
    """

    def __init__(self, *, seed: int | None = None, budget: int | None = None, policy: str = "gp-lookahead") -> None:
        require_choice("policy", make_policy(policy).name, continuous.POLICIES)
        if budget is not None:
            require_whole("budget", budget)
        self._seed = int(np.random.default_rng(seed).integers(2**31))
        self._budget, self._policy, self._random = budget, policy, RandomSampler(seed)
        self._proposed: dict[tuple[str, int], dict[str, Any]] = {}

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        shared = intersection_search_space(study.get_trials(deepcopy=False))
        return {name: distribution for name, distribution in shared.items() if not distribution.single()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        _require_one_objective(study)
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        _require_one_objective(study)
        if not search_space:
            return {}
        with _one_at_a_time, single_threaded_blas():
            proposal = self._propose(study, trial.number, search_space)
            self._proposed[study.study_name, trial.number] = proposal
        return proposal

    def _propose(self, study: Study, number: int, distributions: dict[str, BaseDistribution]) -> dict[str, Any]:
        space, trials, rows = Space({name: _parameter(each) for name, each in distributions.items()}), [], []
        for trial in study.get_trials(deepcopy=False):
            params = self._proposed.get((study.study_name, trial.number), {}) | trial.params
            if all(
                name in params and trial.distributions.get(name, each) == each for name, each in distributions.items()
            ):
                trials.append(trial)
                rows.append([_encoded(each, params[name]) for name, each in distributions.items()])
        schema = {name: pl.String if name in space.categorical else pl.Float64 for name in distributions}
        points = space(pl.DataFrame(rows, schema, orient="row"))
        engine = assemble(
            Problem(len(trials), "find", 1, rounds=self._budget), points, self._policy, seed=self._seed, continuous=True
        )
        sign = 1 if study.direction == StudyDirection.MAXIMIZE else -1
        values = sign * np.array(
            [each.value if each.state == TrialState.COMPLETE else np.nan for each in trials], float
        )
        finite, state = values[np.isfinite(values)], engine.start()
        if len(finite):
            done = np.flatnonzero(~np.isnan(values))
            state.evidence.receive(
                Results(0 * done, done, done, np.clip(values[done], finite.min(), finite.max()), np.ones(len(done)))
            )
        running = np.flatnonzero([each.state == TrialState.RUNNING for each in trials])
        state.evidence.issue(0 * running, running, number)
        proposed = space.rows(continuous.propose(engine, state, space, number + 1, 1))
        if proposed.is_empty():  # A discrete space has run out, but Optuna needs a point.
            proposed = space.sample(generator(self._seed, Stream.SEARCH, number), 1)
        return {name: _decoded(distributions[name], value) for name, value in proposed.row(0, named=True).items()}


_one_at_a_time = threading.Lock()


def _require_one_objective(study: Study) -> None:
    require(len(study.directions) == 1, "ArmfulSampler takes one objective; combine several into one score")


def _steps(distribution: Any) -> bool:
    """Whether the values are low + n·step, for which the space holds n."""
    return distribution.step is not None and not distribution.log


def _parameter(distribution: BaseDistribution) -> Real | Categorical:
    if isinstance(distribution, CategoricalDistribution):
        return Categorical(range(len(distribution.choices)))
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    if _steps(distribution):
        return Integer(0, round(_encoded(distribution, distribution.high)))
    return (Integer if isinstance(distribution, IntDistribution) else Real)(
        distribution.low, distribution.high, distribution.log
    )


def _encoded(distribution: Any, value: Any) -> Any:
    internal = distribution.to_internal_repr(value)
    if isinstance(distribution, CategoricalDistribution):
        return str(int(internal))
    return (internal - distribution.low) / distribution.step if _steps(distribution) else internal


def _decoded(distribution: Any, value: Any) -> Any:
    if not isinstance(distribution, CategoricalDistribution) and _steps(distribution):
        value = min(distribution.low + value * distribution.step, distribution.high)
    return distribution.to_external_repr(float(value))
