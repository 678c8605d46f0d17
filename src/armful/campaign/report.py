"""A campaign's page: the answer in plain words, and then the evidence."""

import numpy as np
import polars as pl

from armful.campaign import views
from armful.campaign.asking import next_batch
from armful.campaign.estimates import as_outcomes, fitted_model
from armful.campaign.ledger import Pull, take
from armful.campaign.maps import model_section
from armful.campaign.status import Status, best_table, status
from armful.campaign.study import Study
from armful.core.errors import counted, listed
from armful.models.gp.diagnose import leave_one_out
from armful.reporting import Report, Section, figures
from armful.reporting.figures import Curve
from armful.tables.text import cell_text

_RANKED = 20


def campaign_report(study: Study, title: str) -> Report:
    """The page. Its size does not grow with the arms or the results."""
    state, sections = status(study), []
    if not study.results or not state.arms:
        summary = ["There is nothing to rank yet.", f"Status: {state.reason}."]
    else:
        best = best_table(study, _RANKED)
        summary = _answer(study, state, best)
        sections += [_ranking(study, best), _progress(study)]
        if study.ledger.settings.goal != "find" or study.counts().max() > 1:
            sections.append(_pulls(study))
        if state.columns is not None:
            sections += [model_section(study, state.columns, _upcoming(study, state)), _held_out(study, state)]
    pulls = study.ledger.pulls
    unfinished = views.pull_table(study.ledger, take(pulls, np.isin(pulls["state"], (Pull.PENDING, Pull.FAILED))))
    text = f"{state.pending:,} pending, {state.failed:,} failed."
    sections.append(Section("Pending and failed", text, table=unfinished[:, :4] if unfinished.height else None))
    return Report(title, summary + state.notes, sections)


def _what(study: Study) -> str:
    """The name of the quantity that is estimated."""
    settings = study.ledger.settings
    return f"{settings.outcome}/{settings.trials}" if settings.trials else settings.outcome


def _answer(study: Study, state: Status, best: pl.DataFrame) -> list[str]:
    settings = study.ledger.settings
    id, estimate, lower, upper, chance, count = best.row(0)[:6]
    place = "the best" if settings.top == 1 else f"in the top {settings.top:,}"
    odds = "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
    verb = "is" if state.certified and settings.top == 1 else "so far looks to be"
    interval = f"{100 * settings.confidence:g}% interval {cell_text(lower)} to {cell_text(upper)}"
    measured = counted(count, "result") if count else "not been measured"
    lines = [
        f"The best arm {verb} {cell_text(id)}: {_what(study)} is estimated at {cell_text(estimate)} ({interval}).",
        f"It has {measured}, and the model's chance that it is {place} is {odds}.",
    ]
    if settings.top > 1:
        leaders = state.answer or best[settings.id].head(settings.top).to_list()
        lines.append(f"The leading arms are {listed(map(cell_text, leaders[:10]), 10)}.")
    advice = "You can stop" if state.certified and state.done else "Finished" if state.done else "Keep going"
    forecast = f" About {counted(state.rounds_to_go, 'more round')} may settle it." if state.rounds_to_go else ""
    return [
        *lines,
        f"{advice}: {state.reason}.{forecast}",
        f"{counted(state.results, 'result')} so far, among {counted(state.arms, 'arm')}.",
    ]


def _ranking(study: Study, best: pl.DataFrame) -> Section:
    settings = study.ledger.settings
    middle, low, high = (best[name].to_numpy() for name in ("estimate", "lower", "upper"))
    figure = figures.intervals(best[settings.id].to_list(), middle, low, high, _what(study), settings.top)
    text = (
        f"Estimates with {100 * settings.confidence:g}% intervals. "
        f"p_top is the chance of being in the top {settings.top:,}, and n counts results."
    )
    return Section("Ranking", text, {"ranking": figure}, best.with_columns(pl.col("p_top").round(3)))


def _progress(study: Study) -> Section:
    settings, results = study.ledger.settings, study.outcomes()
    value, weight = pl.col("value"), pl.col("weight")
    rounds = (
        results.group_by("round")
        .agg(mean=(value * weight).sum() / weight.sum(), best=value.max() if settings.maximize else value.min())
        .sort("round")
    )
    rounds = rounds.with_columns(pl.col("best").cum_max() if settings.maximize else pl.col("best").cum_min())
    rounds = rounds.gather_every(rounds.height // 1_000 + 1)
    mode = "lines+markers" if rounds.height <= 60 else "lines"
    lines = {"best so far": Curve(rounds["round"], rounds["best"], mode=mode)} if settings.goal == "find" else {}
    lines["mean of the round"] = Curve(rounds["round"], rounds["mean"], mode=mode)
    return Section(
        "Progress by round",
        "The results as they were told.",
        {"progress": figures.curves(lines, "round", _what(study))},
    )


def _pulls(study: Study) -> Section:
    counts = study.counts()
    most = np.argsort(-counts, kind="stable")[:_RANKED]
    text = f"The most pulled of the {counted(int((counts > 0).sum()), 'arm')} with results."
    return Section("Pulls per arm", text, {"pulls": figures.bars(study.ids(most).to_list(), counts[most], "results")})


def _upcoming(study: Study, state: Status) -> pl.DataFrame:
    """The arms that are pending; if none is, those that `ask` would give."""
    ledger = study.ledger
    if state.pending or state.done:
        return ledger.arms[ledger.pulls["arm"][ledger.pending].astype(int)]
    event, _ = next_batch(study, None, None, more=False)
    return ledger.arms[event.pulls["arm"].astype(int)] if event.arms is None else event.arms


def _held_out(study: Study, state: Status) -> Section:
    fitted = fitted_model(study)
    assert fitted is not None and state.held_out is not None
    arms, value, mean, _ = leave_one_out(fitted)
    predicted, observed = (as_outcomes(study, fitted.centre + fitted.scale * each) for each in (mean, value))
    text = (
        f"Each measured arm, predicted from the others: r² is {state.held_out['r2']:.2f} on the model's scale, "
        f"and {state.held_out['coverage']:.0%} fall inside their intervals."
    )
    figure = figures.agreement(study.ids(arms).to_list(), predicted, observed, study.ledger.settings.outcome)
    return Section("Predicted against held-out results", text, {"held_out": figure})
