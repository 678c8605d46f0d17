"""Choosing the next batch as an event. It holds no lock, so a long fit keeps nobody waiting."""

import numpy as np
import polars as pl

from armful.campaign.ledger import Ledger, Pull, records
from armful.campaign.status import approximation_notes, standing_notes, verdict
from armful.campaign.store import Event
from armful.campaign.study import Study
from armful.core.arrays import Ints, filled
from armful.core.errors import counted
from armful.core.limits import check_limit
from armful.engine.continuous import propose


def next_batch(study: Study, size: int | None, available: Ints | None, more: bool) -> tuple[Event, list[str]]:
    """The event that issues the next batch, which has no pulls if there is nothing to ask for; and notes."""
    ledger, layout, settings = study.ledger, study.layout, study.ledger.settings
    wanted = size or settings.batch
    check_limit("pulls in a batch", wanted)
    check_limit("results", ledger.count + wanted)
    event, notes = Event("ask"), []
    arms: Ints
    if layout.space is not None:
        rows = layout.space.rows(propose(study.engine, study.state, layout.space, ledger.clock + 1, wanted))
        names = pl.Series(settings.id, [f"trial-{ledger.count + 1 + at}" for at in range(rows.height)], pl.String)
        names = (names + f"-{len(ledger.events)}").zip_with(names.is_in(ledger.ids.implode()), names)
        event.arms, arms = rows.insert_column(0, names), len(ledger.ids) + np.arange(rows.height)
    elif not layout.candidates:
        return event, ["Every arm has been retired."]
    else:
        mask = None if available is None else np.isin(layout.order[: layout.candidates], available)
        s = study.situation(mask, wanted)
        if not more and (judged := verdict(study, s)) is not None and judged.done[0]:
            return event, ["The campaign is done: see status. Ask with --more to go on all the same."]
        arms = layout.order[filled(study.engine.policy.select(s))[1]]
        event.memory, notes = study.stored_memory(s), s.notes
        if settings.goal == "find" and available is None and len(np.unique(arms)) == (s.room > 0).sum():
            notes.append(
                f"This is the last batch: only {counted(len(np.unique(arms)), 'arm')} remained."
                if len(arms)
                else "Every arm has been measured or is pending."
            )
            wanted = len(arms)
    if len(arms) < wanted:
        notes.append(f"Only {len(arms):,} of the {wanted:,} slots could be put to use.")
    if settings.rounds is not None and len(ledger.asks) == settings.rounds and len(arms):
        notes.append(f"This batch is past the {counted(settings.rounds, 'planned round')}.")
    notes += approximation_notes(study) if ledger.asks else standing_notes(study)
    event.pulls = records(ledger.count + 1 + np.arange(len(arms)), arms, ledger.clock + 1, Pull.PENDING, True)
    return event, notes


def still_valid(event: Event, ledger: Ledger, since: list[Event], count: int) -> bool:
    """Whether a batch chosen before these events may be issued after them. If so, its pulls are numbered anew."""
    if any(other.kind != "tell" or other.arms is not None or other.detail.get("arms") for other in since):
        return False
    if ledger.settings.goal == "find" and any(np.isin(other.pulls["arm"], event.pulls["arm"]).any() for other in since):
        return False
    event.pulls["pull"] += ledger.count - count
    event.pulls["round"] = ledger.clock + 1
    return True
