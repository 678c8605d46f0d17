"""Asking, telling and judging, for R runs at once. A live campaign is one run."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from armful.core.arrays import Bools, Ints, filled
from armful.core.problem import Problem
from armful.core.protocols import Belief
from armful.core.randomness import Stream, generator
from armful.core.ranking import leaders
from armful.core.situation import Memory, Situation
from armful.core.tally import Evidence, Results, Tally
from armful.models.gp.model import GPModel
from armful.models.independent import learned_belief
from armful.policies import Policy
from armful.stopping import Rule


@dataclass
class State:
    """What changes as a bandit runs."""

    evidence: Evidence
    memory: Memory = field(default_factory=dict)
    belief: Belief | None = None
    """The posterior, until the next result."""

    def only(self, runs: Bools) -> "State":
        """The state of some of the runs."""
        old, renumber = self.evidence, np.cumsum(runs) - 1
        evidence = replace(old, tally=old.tally.part(runs))
        if old.log is not None:
            kept = Results.joined(old.log)
            kept = kept.where(runs[kept.run])
            evidence.log = [kept._replace(run=renumber[kept.run])]
        if old.stage is not None:
            evidence.stage, evidence.stage_start = old.stage.part(runs), old.stage_start[runs]
        return State(evidence, {name: array[runs] for name, array in self.memory.items()})


class Verdict(NamedTuple):
    """Where the search for the top arms stands in each run."""

    done: Bools
    certified: Bools
    chosen: Bools
    """(R, N): the answer, or the best guess."""


@dataclass(frozen=True)
class Engine:
    """A problem with its policy, model and stopping rule. Randomness comes from the seed and the round alone."""

    problem: Problem
    policy: Policy
    model: GPModel | None
    rule: Rule | None
    stops_early: bool
    seed: int
    chunk: int = 0
    """Which group of runs this is, in a simulation that has several."""

    def start(self, runs: int = 1, memory: Memory | None = None, outside: int = 0) -> State:
        """A state without results. `outside` further arms, numbered after the candidates, only train the model."""
        arms, memory = self.problem.arms + outside, memory or {}
        evidence = Evidence(Tally.empty(runs, arms), self.problem.half_life)
        if self.model is not None and self.model.needs_log:
            evidence.log = []
        if self.policy.fresh_samples:
            evidence.stage = Tally.empty(runs, arms)
            evidence.stage_start = memory.get("stage_start", np.zeros(runs, int)).copy()
        return State(evidence, memory)

    def belief(self, state: State) -> Belief:
        """The posterior given the results so far."""
        if state.belief is None:
            tally = self._candidates(state.evidence.tally)
            state.belief = self.model.belief(state.evidence) if self.model else learned_belief(self.problem, tally)
        return state.belief

    def _candidates(self, tally: Tally) -> Tally:
        return tally if tally.mean.shape[1] == self.problem.arms else tally.part(arms=slice(self.problem.arms))

    def situation(self, state: State, round: int, available: Bools | None = None, size: int | None = None) -> Situation:
        """What the policy sees as this round begins, once it has taken the decisions that are due."""
        problem, evidence = self.problem, state.evidence
        tally = self._candidates(evidence.tally)
        limit = None if available is None else np.broadcast_to(available * problem.repeats, tally.mean.shape)
        if problem.goal == "find":
            unmeasured = (tally.results == 0) & (tally.pending == 0)
            limit = unmeasured * (problem.repeats if limit is None else limit)
        s = Situation(
            problem=problem,
            round=round,
            tally=tally,
            memory=state.memory,
            make_rng=lambda: generator(self.seed, Stream.POLICY, round, self.chunk),
            make_belief=lambda: self.belief(state),
            size=size or problem.batch,
            limit=limit,
            stage=None if evidence.stage is None else self._candidates(evidence.stage),
        )
        self.policy.review(s)
        if "stage_start" in state.memory:
            evidence.begin_stage(state.memory["stage_start"])
        return s

    def ask(self, state: State, s: Situation) -> Ints:
        """Choose a batch, and note its pulls as pending."""
        batch = self.policy.select(s)
        state.evidence.issue(*filled(batch), s.round)
        return batch

    def tell(self, state: State, results: Results) -> None:
        """Take in the results of pending pulls. One without weight only ends its pull."""
        state.evidence.issue(results.run, results.arm, results.round, -1.0)
        state.evidence.receive(results)
        state.belief = None

    def verdict(self, s: Situation) -> Verdict:
        """The answer so far. It draws on a stream of its own, so that looking changes no later pick."""
        s = replace(s, make_rng=lambda: generator(self.seed, Stream.READING, s.round, self.chunk))
        never = np.zeros(s.shape[0], bool)
        if self.rule is None:
            return Verdict(never, never, leaders(s.belief.mean, s.problem.top, s.rng))
        ended, chosen = self.policy.answer(s) or (never, self.rule.favourites(s))
        certified = self.rule.certifies(s, chosen) | (ended & self.policy.proves_answer)
        return Verdict(ended | (certified & self.stops_early), certified, chosen)
