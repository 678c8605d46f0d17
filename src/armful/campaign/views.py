"""The ledger as tables: batches, pulls and history."""

import json

import numpy as np
import polars as pl

from armful.campaign.ledger import STATE_NAMES, Ledger
from armful.core.arrays import Array, Ints
from armful.tables import molecules


def batch_table(ledger: Ledger, pulls: Array) -> pl.DataFrame:
    """The sheet to fill in: the pull, the arm's columns, and empty result columns."""
    arms = ledger.arms.drop(molecules.COLUMN, strict=False)[pulls["arm"].astype(np.int64)]
    empty = [
        pl.Series(name, dtype=pl.Float64).extend_constant(None, len(pulls)) for name in ledger.settings.result_columns
    ]
    return pl.DataFrame([pl.Series("pull", pulls["pull"].astype(np.int64)), *arms, *empty])


def _named(name: str, ledger: Ledger) -> str:
    """A column name of ours, kept apart from the user's."""
    return f"{name}_" if name in (ledger.settings.id, *ledger.settings.result_columns) else name


def pull_table(ledger: Ledger, pulls: Array, added: pl.DataFrame | None = None) -> pl.DataFrame:
    """Records with their ids, rounds, states and results. `added` are arms that the ledger does not hold yet."""
    settings = ledger.settings
    ids = ledger.ids if added is None else pl.concat([ledger.ids, added[settings.id]])
    columns = {
        "pull": pulls["pull"].astype(np.int64),
        settings.id: ids.gather(pulls["arm"].astype(np.int64)),
        _named("round", ledger): pulls["round"].astype(np.int64),
        _named("state", ledger): pl.Series(STATE_NAMES).gather(pulls["state"].astype(np.int64)),
    }
    for name, field in zip(settings.result_columns, ("value", "extra")):
        columns[name] = pl.Series(np.ascontiguousarray(pulls[field]), nan_to_null=True)
    return pl.DataFrame(columns)


def history_table(ledger: Ledger, arms: Ints | None) -> pl.DataFrame:
    """A row for every record, oldest first; and one for each event that changed no pull."""
    history, at = ledger.history()
    events = pl.DataFrame(
        {
            _named("event", ledger): np.arange(1, len(ledger.events) + 1),
            _named("time", ledger): [event.time for event in ledger.events],
            _named("action", ledger): [event.kind for event in ledger.events],
        }
    )
    details = pl.Series(_named("detail", ledger), _details(ledger), pl.String)
    keep = np.ones(len(at), bool) if arms is None else np.isin(history["arm"], arms)
    table = events[at[keep]].hstack(pull_table(ledger, history[keep])).with_columns(details.gather(at[keep]))
    if arms is not None:
        return table
    others = events.with_columns(details).filter(np.array([not len(event.pulls) for event in ledger.events]))
    return pl.concat([table, others], how="diagonal").sort(events.columns[0], maintain_order=True)


def _details(ledger: Ledger) -> list[str | None]:
    details: list[str | None] = []
    settings: dict[str, object] = {}
    for event in ledger.events:
        detail, words = event.detail, []
        if event.arms is not None and event.kind != "ask":
            words.append(f"{event.arms.height:,} arms added")
        if "settings" in detail:
            now = json.loads(json.dumps(detail["settings"]))
            words += [f"{key} = {value}" for key, value in now.items() if settings and value != settings[key]]
            settings = now
        for state, arms in detail.get("arms", {}).items():
            words.append(f"{state}: {', '.join(ledger.ids.gather(arms[:5]))}" + (" ..." if len(arms) > 5 else ""))
        words += [f"{key} {detail[key]}" for key in ("source", "event") if key in detail]
        details.append("; ".join(words) or None)
    return details
