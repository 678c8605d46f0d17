"""Where a campaign stands, in figures and in words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import scipy

from armful.campaign.estimates import fitted_model, ranking
from armful.campaign.ledger import Pull
from armful.campaign.remarks import on_outliers
from armful.campaign.study import Study
from armful.core.errors import counted
from armful.core.randomness import Stream, generator
from armful.core.situation import Situation
from armful.engine import Verdict
from armful.models.gp.belief import GPBelief
from armful.models.gp.diagnose import importance, leave_one_out
from armful.models.outliers import outlying
from armful.policies import describe
from armful.stopping.forecast import rounds_to_go
from armful.stopping.posterior import PosteriorRule


@dataclass
class Status:
    """Whether a campaign is done and why, with its counts."""

    done: bool
    reason: str
    results: int
    pending: int
    failed: int
    rounds: int
    """The batches asked for so far."""
    arms: int
    goal: str
    policy: str
    certified: bool | None = None
    """For `identify`: whether the stopping rule vouches for `answer`."""
    stopping_rule: str | None = None
    answer: list[str] | None = None
    surely_in: list[str] | None = None
    surely_out: list[str] | None = field(default=None, repr=False)
    still_open: list[str] | None = field(default=None, repr=False)
    rounds_to_go: int | None = None
    """A rough forecast; None where the results allow none."""
    held_out: dict[str, float] | None = None
    """With features: r², and the share inside their intervals, when each measured arm is predicted from the others."""
    columns: dict[str, float] | None = None
    """With features: each column's share of the model's variation."""
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def verdict(study: Study, s: Situation) -> Verdict | None:
    """The engine's verdict on an `identify` campaign; with no more candidates than places, they are the answer."""
    if s.problem.goal != "identify":
        return None
    if s.problem.top >= s.problem.arms:
        return Verdict(np.ones(1, bool), np.ones(1, bool), np.ones(s.shape, bool))
    return study.engine.verdict(s)


def best_table(study: Study, limit: int | None) -> pl.DataFrame:
    """The ranking, headed by the answer if an `identify` campaign has reached one. A space adds its parameters."""
    identifying = study.ledger.settings.goal == "identify" and study.layout.candidates
    judged = verdict(study, study.situation()) if identifying else None
    table = ranking(study, limit, np.flatnonzero(judged.chosen[0]) if judged is not None and judged.done[0] else None)
    if study.layout.space is None:
        return table
    parameters = study.ledger.arms[study.ledger.locate(table[:, 0])][:, 1:]
    return table.hstack([column.alias(column.name + "_" * (column.name in table)) for column in parameters])


def status(study: Study) -> Status:
    """The status of a study."""
    ledger, settings, engine = study.ledger, study.ledger.settings, study.engine
    pending, played = len(ledger.pending), len(ledger.asks)
    failed = int((ledger.pulls["state"] == Pull.FAILED).sum())
    spent = settings.rounds is not None and played >= settings.rounds and not pending
    if settings.rounds is None:
        reason = f"{counted(played, 'round')} played"
    else:
        reason = f"{played:,} of {counted(settings.rounds, 'planned round')} played"
    counts = study.results, pending, failed, played, study.layout.candidates
    result = Status(spent, reason, *counts, settings.goal, describe(engine.policy))
    if not result.arms and not settings.space:
        result.done, result.reason = True, "every arm has been retired"
    elif settings.goal == "identify":
        _identify(study, result, spent)
    elif settings.goal == "find" and not settings.space:
        left = int((study.counts()[: result.arms] == 0).sum())
        if not left:
            result.done, result.reason = True, "every arm has been measured"
        elif not spent:
            result.reason += f"; {counted(left, 'arm')} not yet measured"
    if not result.done and pending:
        result.reason += f"; waiting for {counted(pending, 'result')}"
    result.notes = [*standing_notes(study), *on_outliers(ledger)]
    _model(study, result)
    return result


def _identify(study: Study, result: Status, spent: bool) -> None:
    s, rule = study.situation(), study.engine.rule
    judged, problem = verdict(study, s), s.problem
    assert judged is not None and rule is not None
    chosen, result.certified, result.stopping_rule = judged.chosen, bool(judged.certified[0]), rule.name
    inside, outside = (chosen[0], ~chosen[0]) if result.certified else (side[0] for side in rule.settled(s))
    answer = np.flatnonzero(chosen[0])
    result.answer = study.ids(answer[np.argsort(-s.belief.mean[0, answer])]).to_list() if study.results else []
    result.surely_in, result.surely_out, result.still_open = (
        study.ids(np.flatnonzero(mask)).to_list() for mask in (inside, outside, ~inside & ~outside)
    )
    result.done = bool(judged.done[0]) or spent
    what = "the best arm" if problem.top == 1 else f"the top {problem.top}"
    if result.done and result.certified:
        within = f" to within {problem.tolerance:g}" if problem.tolerance else ""
        basis = f"the proved {rule.name} rule" if rule.proved else "the posterior, so it rests on the model"
        result.reason = f"certified: {what}{within}, at {100 * problem.confidence:g}% confidence, by {basis}"
        result.rounds_to_go = 0
    elif result.done:
        cause = f"{study.engine.policy.name} has finished" if judged.done[0] else "the budget is spent"
        result.reason = f"{cause}; the answer is the best guess, and is not certified"
    else:
        result.reason = f"{counted(len(result.still_open), 'arm')} still open; " + result.reason
        if isinstance(rule, PosteriorRule):
            growth = rule.growth(s, chosen) if study.results else np.inf
            result.rounds_to_go = (
                int(np.ceil((growth - 1) * study.results / problem.batch)) if growth < np.inf else None
            )
        elif s.tally.weight.all():
            result.rounds_to_go = rounds_to_go(problem, s.tally, chosen)


def standing_notes(study: Study) -> list[str]:
    """What the user should know about how this campaign works."""
    settings, notes = study.ledger.settings, []
    if settings.goal == "find" and not study.layout.points.has_features:
        notes.append("The arms have no usable features, so find can only sample them at random.")
    if settings.half_life is not None:
        notes.append(
            f"Results count half as much for every {settings.half_life:g} rounds that they are older than the newest."
        )
    return notes + approximation_notes(study)


def approximation_notes(study: Study) -> list[str]:
    """A note if a model has been built, and is not the exact one."""
    fitted = study.state.belief.runs[0] if isinstance(study.state.belief, GPBelief) else None
    if fitted is None or not fitted.posterior.solution.approximate:
        return []
    return [
        f"With {len(fitted.rows):,} measured arms the model is approximate: "
        f"it uses {fitted.posterior.size:,} inducing points."
    ]


def _model(study: Study, result: Status) -> None:
    if study.results < 5 or not result.arms or not study.layout.points.has_features:
        return
    fitted = fitted_model(study)
    assert fitted is not None
    result.notes += [note for note in approximation_notes(study) if note not in result.notes]
    arms, value, mean, sd = leave_one_out(fitted)
    usual = ~outlying(value)
    if len(arms) >= 5 and fitted.informed and value[usual].var() > 0:
        inside = np.abs(value - mean) <= scipy.special.ndtri(1 - study.engine.problem.delta / 2) * sd
        r2 = 1 - np.mean((value - mean)[usual] ** 2) / value[usual].var()
        result.held_out = {"arms": len(arms), "r2": float(r2), "coverage": float(inside.mean())}
        result.columns = importance(fitted, generator(study.engine.seed, Stream.READING))
