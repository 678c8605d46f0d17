"""From a ledger to the engine's view of it: the problem, the features and the evidence."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from armful.campaign.ledger import Arm, Ledger, Pull, take
from armful.campaign.settings import Settings
from armful.core.arrays import Array, Bools, Ints
from armful.core.errors import require
from armful.core.points import Points
from armful.core.problem import Problem
from armful.core.protocols import Belief
from armful.core.situation import Memory, Situation
from armful.core.tally import Results
from armful.engine import Engine, State, assemble, continuous
from armful.models.gp.belief import GPBelief
from armful.policies import Policy
from armful.tables.features import Encoder, group_codes
from armful.tables.space import Space


class Layout:
    """The arms as the engine numbers them: the candidates first, then those that only train the model."""

    def __init__(self, settings: Settings, arms: pl.DataFrame, states: Array) -> None:
        self.settings, self.arms = settings, arms
        self.candidates = int((states == Arm.CANDIDATE).sum())
        self.order: Ints = np.argsort(states != Arm.CANDIDATE, kind="stable")
        self.position = np.empty(len(states), np.intp)
        self.position[self.order] = np.arange(len(states))
        self.space = None if settings.space is None else Space(settings.space)
        self.encoder = self.space or Encoder(arms, settings.kinds, linear=settings.gp.lengthscale is not None)
        self.groups = None if settings.group is None else group_codes(arms[settings.group])[self.order]

    @cached_property
    def points(self) -> Points:
        points = self.encoder(self.arms)
        points = points if self.candidates == len(points) else points[self.order]
        return replace(points, blocks=self.groups) if self.settings.gp.per_group else points

    def problem(self, bernoulli: bool, trials: float = 1.0, unit_sd: float | None = None, skipped: int = 0) -> Problem:
        """The problem as it stands. `skipped` rounds were opened by results that nobody asked for."""
        s, candidates = self.settings, self.candidates
        bounds = s.bounds and (s.bounds if s.maximize else (-s.bounds[1], -s.bounds[0]))
        return Problem(
            arms=candidates,
            goal=s.goal,
            batch=s.batch,
            top=s.top,
            repeats=s.repeats,
            rounds=s.rounds + skipped if skipped and s.rounds else s.rounds,
            confidence=s.confidence,
            tolerance=s.tolerance,
            reward="bernoulli" if bernoulli else s.reward or "gaussian",
            trials=trials,
            noise_sd=(unit_sd or 1.0) if s.stderr else s.noise_sd,
            bounds=bounds,
            groups=None if self.groups is None else self.groups[:candidates],
            group_cap=s.group_cap,
            half_life=s.half_life,
        )

    def engine(self, problem: Problem, policy: str | Policy | None = None) -> Engine:
        """The engine for the settings' policy, or for another."""
        s, gp = self.settings, self.settings.gp
        if gp.mean is not None:
            gp = replace(gp, mean=s.flip(gp.mean, problem.reward == "bernoulli"))
        if gp.noise_covariance is not None and len(gp.noise_covariance) == len(self.order):
            gp = replace(gp, noise_covariance=np.asarray(gp.noise_covariance)[np.ix_(self.order, self.order)].tolist())
        return assemble(problem, self.points, policy or s.policy, gp, s.stop, s.seed, continuous=self.space is not None)

    def check(self, bernoulli: bool | None = None) -> Engine:
        """Refuse settings that do not fit these arms."""
        s = self.settings
        problem = self.problem(bool(s.trials) or s.reward == "bernoulli" if bernoulli is None else bernoulli)
        if self.space is not None:
            require(s.goal == "find" and s.repeats == 1, "a search space takes the goal find, with repeats=1")
            problem = replace(problem, arms=10**7)
        problem.check()
        engine = self.engine(problem)
        names = continuous.POLICIES
        require(self.space is None or engine.policy.name in names, f"a search space takes one of {', '.join(names)}")
        return engine


class Study:
    """The engine and its state for a ledger. New results are folded in; any other change rebuilds the state."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.results, self.bernoulli = 0, False
        self._estimating: tuple[GPBelief, GPBelief] | None = None
        self._seen = self._layout = self._revision = -1

    def adopt(self, layout: Layout) -> None:
        """Take a layout that was already worked out for the ledger as it now is."""
        self.layout, self._layout = layout, self.ledger.layout

    def refresh(self) -> "Study":
        ledger = self.ledger
        if self._seen == len(ledger.events):
            return self
        if self._layout != ledger.layout:
            self.layout = Layout(ledger.settings, ledger.arms, ledger.arm_states)
        same = (self._layout, self._revision) == (ledger.layout, ledger.revision)
        same = same and not self.engine.policy.fresh_samples
        source = ledger.history(self._seen)[0] if same else ledger.pulls
        done = take(source, source["state"] == Pull.DONE)
        if same and len(done) and (not self.results or (self.bernoulli and not self._is_bernoulli(done))):
            same, done = False, take(ledger.pulls, ledger.pulls["state"] == Pull.DONE)
        if not same:
            self.results, self._weight, self.bernoulli = 0, 0.0, self._is_bernoulli(done)
            self._unit_sd = float(done["extra"][0]) if ledger.settings.stderr and len(done) else None
        value, weight = ledger.settings.rewards(done["value"], done["extra"], self.bernoulli, self._unit_sd)
        self.results, self._weight = self.results + len(done), self._weight + float(weight.sum())
        trials = self._weight / self.results if self._weight else 1.0
        problem = self.layout.problem(self.bernoulli, trials, self._unit_sd, ledger.clock - len(ledger.asks))
        self.engine: Engine = self.layout.engine(replace(problem, top=max(min(problem.top, problem.arms), 1)))
        if not same:
            self.state: State = self.engine.start(1, self._memory(), len(ledger.arm_states) - problem.arms)
        if len(done):
            arms = self.layout.position[done["arm"]]
            self.state.evidence.receive(Results(np.zeros(len(done), np.intp), arms, done["round"], value, weight))
            self.state.belief = None
        pending, evidence = take(ledger.pulls, ledger.pending), self.state.evidence
        evidence.tally.pending[:] = 0
        evidence.issue(np.zeros(len(pending), np.intp), self.layout.position[pending["arm"]], pending["round"])
        self._seen, self._layout, self._revision = len(ledger.events), ledger.layout, ledger.revision
        return self

    def _is_bernoulli(self, done: Array) -> bool:
        """Unless the settings say otherwise, outcomes that are all 0 or 1 are taken as Bernoulli."""
        s = self.ledger.settings
        if s.trials or s.reward or s.stderr or s.noise_sd or s.bounds or s.goal == "find" or s.gp.noise_covariance:
            return bool(s.trials) or s.reward == "bernoulli"
        return len(done) > 0 and s.tolerance < 1 and bool(((done["value"] == 0) | (done["value"] == 1)).all())

    def _memory(self) -> Memory:
        memory, layout = {}, self.layout
        for name, stored in self.ledger.memory.items():
            if isinstance(stored, list):
                padded = np.append(stored, np.zeros(len(layout.order) - len(stored))).astype(int)
                memory[name] = padded[None, layout.order[: layout.candidates]]
            else:
                memory[name] = np.array([stored])
        return memory

    def stored_memory(self, s: Situation) -> dict[str, Any] | None:
        """The policy's memory in the ledger's numbering of the arms; None if it has not changed."""
        stored: dict[str, Any] = {}
        for name, array in s.memory.items():
            if array.ndim == 1:
                stored[name] = int(array[0])
            else:
                whole = np.zeros(len(self.layout.order), int)
                whole[self.layout.order[: self.layout.candidates]] = array[0]
                stored[name] = whole.tolist()
        return None if stored == self.ledger.memory else stored

    def situation(self, available: Bools | None = None, size: int | None = None) -> Situation:
        """The next round, from the stored memory. Nothing that the policy decides in it is kept unless it is stored."""
        self.state.memory = self._memory()
        if self.engine.policy.fresh_samples:  # Its decisions empty the stage's tally, so that must be built anew.
            self._seen = -1
            self.refresh()
        return self.engine.situation(self.state, self.ledger.clock + 1, available, size)

    @property
    def belief(self) -> Belief:
        """The posterior that estimates come from."""
        belief, model = self.engine.belief(self.state), self.engine.model
        if model is None or not isinstance(belief, GPBelief):
            return belief
        if self._estimating is None or self._estimating[0] is not belief:
            self._estimating = belief, model.for_estimates(belief)
        return self._estimating[1]

    def ids(self, positions: Ints) -> pl.Series:
        """The ids of arms in the engine's numbering."""
        return self.ledger.ids.gather(self.layout.order[positions])

    def outcomes(self) -> pl.DataFrame:
        """Each result's `arm`, `round`, `weight` and `value`: its outcome, or for counts its rate."""
        settings, done = self.ledger.settings, take(self.ledger.pulls, self.ledger.pulls["state"] == Pull.DONE)
        rewards, weight = settings.rewards(done["value"], done["extra"], self.bernoulli, self._unit_sd)
        columns = {
            "arm": done["arm"],
            "round": done["round"],
            "weight": weight,
            "value": settings.flip(rewards, self.bernoulli),
        }
        return pl.DataFrame({name: np.ascontiguousarray(column) for name, column in columns.items()}).filter(weight > 0)

    def counts(self) -> Ints:
        """The number of results of each arm, in the engine's numbering."""
        pulls = self.ledger.pulls
        counts = np.bincount(pulls["arm"][pulls["state"] == Pull.DONE], minlength=len(self.layout.order))
        return counts[self.layout.order]
