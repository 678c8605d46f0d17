"""Playing one chunk of runs of one policy, and scoring it against the true means."""

from dataclasses import dataclass, replace

import numpy as np

from armful.core.arrays import Bools, Floats, Ints, pick
from armful.core.parallel import single_threaded_blas
from armful.core.problem import Problem
from armful.core.ranking import highest, top_capped
from armful.engine import Engine
from armful.models.gp.model import DENSE_UP_TO
from armful.simulation.environment import Environment, World


@dataclass(frozen=True)
class Job:
    """Some runs of one engine."""

    environment: Environment
    engine: Engine
    runs: range
    checkpoints: tuple[int, ...]
    """The rounds after which the runs are scored. The last one ends them."""


@dataclass
class Played:
    """What a job gives back."""

    curves: dict[str, Floats]
    """Each measure, as (checkpoints, runs)."""
    ends: dict[str, Floats]
    """Each run's figures at its end."""
    pulls: Floats
    """Summed over the runs: by arm, or by the arms' true rank if the runs have different means."""
    notes: list[str]


def jobs(environment: Environment, engine: Engine, runs: int, checkpoints: tuple[int, ...]) -> list[Job]:
    """The runs in chunks that fit the cache. Their size depends on the problem alone, and so do the results."""
    arms, model = environment.arms, engine.model
    size = max(1, min(100_000 // max(arms, engine.problem.batch), 2_048))
    if model is not None:
        size = max(2, 100_000 // arms**2) if model.known and arms <= DENSE_UP_TO else 1
    return [
        Job(environment, replace(engine, chunk=chunk), range(start, min(start + size, runs)), checkpoints)
        for chunk, start in enumerate(range(0, runs, size))
    ]


def play(job: Job) -> Played:
    """Run until the last checkpoint. A run that has identified its arms stops, and keeps its score."""
    engine, problem, count = job.engine, job.engine.problem, len(job.runs)
    world, state = World(job.environment, engine.seed, job.runs), engine.start(count)
    alive, row = np.arange(count), np.arange(count)  # The runs still playing, and each run's row among them.
    chosen, rounds, certified = np.zeros(world.means.shape, bool), np.zeros(count), np.zeros(count)
    score, scores, notes, due = Score(problem, world), [], set(), set(job.checkpoints)
    with single_threaded_blas():
        s = engine.situation(state, 1)
        for round in range(1, job.checkpoints[-1] + 1):
            results = world.pull(engine.ask(state, s), alive, round, problem.repeats > 1)
            notes.update(s.notes)
            if len(alive) < count:
                results = results._replace(run=row[results.run])
                results = results.where(results.run >= 0)
            engine.tell(state, results)
            s = engine.situation(state, round + 1)
            if problem.goal == "identify" or (round in due and problem.goal == "earn"):
                verdict = engine.verdict(s)
                chosen[alive], rounds[alive], certified[alive] = verdict.chosen, round, verdict.certified
                if verdict.done.any():
                    alive, state, row = alive[~verdict.done], state.only(~verdict.done), np.full(count, -1)
                    row[alive] = np.arange(len(alive))
                    if not len(alive):
                        break
                    s = engine.situation(state, round + 1)
            if round in due:
                scores.append(
                    score.found(state.evidence.tally.results > 0) if problem.goal == "find" else score(chosen, rounds)
                )
    if len(scores) < len(due):
        scores += [score(chosen, rounds)] * (len(due) - len(scores))
    ends = scores[-1] | {"pulls": world.pulls.sum(axis=1) * 1.0}
    if problem.goal == "identify":
        ends |= {"rounds": rounds, "stopped": (row < 0) * 1.0, "certified": certified}
        ends |= {"wrongly_certified": certified * ends["error"], "most_pulls": world.pulls.max(axis=1) * 1.0}
    pulls = world.pulls if len(job.environment.means) == 1 else pick(world.pulls, np.argsort(-world.means, axis=1))
    curves = {name: np.array([each[name] for each in scores]) for name in scores[0]}
    return Played(curves, ends, pulls.sum(axis=0), sorted(notes))


class Score:
    """The measures of how well runs have done."""

    def __init__(self, problem: Problem, world: World) -> None:
        self.problem, self.world, self.means = problem, world, world.means
        self.top: Floats = np.sort(pick(self.means, highest(self.means, problem.top)))
        self.best_batch = best_batch(problem, self.means) if problem.goal == "earn" else 0.0

    def __call__(self, chosen: Bools, rounds: Floats) -> dict[str, Floats]:
        """Cumulative regret; the simple regret of the chosen set; and whether that set is not good."""
        earned = np.einsum("ra,ra->r", self.world.pulls, self.means)
        # The batches of `identify` need not be full, so each of its pulls is held against the best arm.
        identify = self.problem.goal == "identify"
        possible = self.world.pulls.sum(axis=1) * self.top[:, -1] if identify else rounds * self.best_batch
        answer = self.means[chosen].reshape(len(chosen), -1)
        scores = {
            "regret": (possible - earned) * self.world.environment.trials,
            "simple_regret": self.top.mean(axis=1) - np.sort(answer).mean(axis=1),
        }
        if identify:
            scores["error"] = (answer.min(axis=1) < self.top[:, 0] - self.problem.tolerance - 1e-12) * 1.0
        return scores

    def found(self, measured: Bools) -> dict[str, Floats]:
        """Recall, where a tied value counts only as often as it occurs in the true top; the best mean; its regret."""
        cut = self.top[:, :1]
        tied = np.minimum((measured & (self.means == cut)).sum(axis=1), (self.top == cut).sum(axis=1))
        recall = ((measured & (self.means > cut)).sum(axis=1) + tied) / self.problem.top
        best = np.where(measured, self.means, self.means.min(axis=1, keepdims=True)).max(axis=1)
        return {"recall": recall, "best": best, "regret": self.top[:, -1] - best}


def best_batch(problem: Problem, means: Floats) -> Floats:
    """The sum of means of each run's best batch, within the limits on repeats and on groups."""
    copies = min(problem.repeats, problem.batch)
    if problem.groups is None or problem.group_cap is None:
        ranked = -np.sort(-pick(means, highest(means, -(-problem.batch // copies))))
        return np.asarray(np.repeat(ranked, copies, axis=1)[:, : problem.batch].sum(axis=1))
    means, groups = np.repeat(means, copies, axis=1), np.repeat(problem.groups, copies)
    batch: Ints = top_capped(means, problem.batch, groups, problem.group_cap, np.random.default_rng(0))
    return np.asarray(pick(means, batch).sum(axis=1))
