"""A campaign's present state, worked out by playing its events in order."""

from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from armful.campaign.settings import Settings
from armful.campaign.store import RECORD, Event
from armful.core.arrays import Array, Ints
from armful.core.errors import nearest
from armful.tables.sheet import Sheet
from armful.tables.write import restored


class Pull(IntEnum):
    """The states of a pull. `VOID` is an unasked result whose `tell` was undone."""

    VOID = 0
    PENDING = 1
    DONE = 2
    FAILED = 3
    CANCELLED = 4
    WITHDRAWN = 5


class Arm(IntEnum):
    """The states of an arm. Only candidates are proposed and ranked; all train the model."""

    CANDIDATE = 0
    RETIRED = 1
    OUTSIDE = 2


STATE_NAMES = [state.name.lower() for state in Pull]


def records(
    pull: Any, arm: Ints, round: Any, state: Any, asked: Any, value: Any = np.nan, extra: Any = np.nan
) -> Array:
    """Records from their columns."""
    result = np.empty(len(arm), RECORD)
    for name, column in zip(RECORD.names or (), (pull, arm, round, state, asked, value, extra)):
        result[name] = column
    return result


def without_result(pulls: Array, state: Pull) -> Array:
    """The same pulls in a state that has no value."""
    return records(pulls["pull"], pulls["arm"], pulls["round"], state, pulls["asked"])


class Ledger:
    """Pulls are numbered from 1, and arms from 0 in the order in which they were added."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.settings: Settings
        self.arms = pl.DataFrame()
        self.arm_states: Array = np.zeros(0, np.int8)
        self.pending: Ints = np.zeros(0, int)
        self.memory: dict[str, Any] = {}
        self.asks: list[int] = []
        """The position of each `ask` among the events."""
        self.undone: set[int] = set()
        self.clock = 0
        """The newest round. An `ask` opens one, and so does a `tell` that answers no pull."""
        self.count = 0
        self.layout = 0
        """Rises when the arms or the settings change."""
        self.revision = 0
        """Rises when a stored result changes."""
        self._pulls: Array = np.zeros(16, RECORD)

    @property
    def pulls(self) -> Array:
        """The newest record of each pull, at the pull's number. Entry 0 is void."""
        return self._pulls[: self.count + 1]

    def play(self, events: list[Event]) -> None:
        """Bring the state up to date."""
        added = [event.arms for event in events if event.arms is not None]
        if added:
            arms = pl.concat([self.arms, *added] if self.arms.width else added, how="vertical_relaxed")
            self.arms = arms.rechunk() if arms.n_chunks() > 50 else arms
            self.arm_states = np.append(self.arm_states, np.zeros(self.arms.height - len(self.arm_states), np.int8))
            self.__dict__.pop("_id_table", None)
        for event in events:
            self._play(event)
        if changed := [event.pulls for event in events if len(event.pulls)]:
            self._update(
                changed[0] if len(changed) == 1 else np.frombuffer(b"".join(part.tobytes() for part in changed), RECORD)
            )
        if any(event.kind == "undo" for event in events):
            self.clock = int(self.pulls["round"][self.pulls["state"] != Pull.VOID].max(initial=0))

    def _play(self, event: Event) -> None:
        if "settings" in event.detail:
            self.settings = Settings.from_json(event.detail["settings"])
        for state, arms in event.detail.get("arms", {}).items():
            self.arm_states[arms] = Arm[state.upper()]
        if event.memory is not None:
            self.memory = event.memory
        if event.kind == "ask":
            self.asks.append(len(self.events))
        if event.kind == "undo":
            self.undone.add(event.detail["event"] - 1)
        self.layout += event.arms is not None or "settings" in event.detail or bool(event.detail.get("arms"))
        self.revision += event.kind in ("amend", "withdraw", "undo")
        self.events.append(event)

    def _update(self, changed: Array) -> None:
        numbers = changed["pull"].astype(np.intp)
        self.count, self.clock = max(self.count, int(numbers.max())), max(self.clock, int(changed["round"].max()))
        if self.count >= len(self._pulls):
            grown = np.zeros(self.count + self.count // 2 + 1, RECORD)
            opaque(grown)[: len(self._pulls)] = opaque(self._pulls)
            self._pulls = grown
        opaque(self._pulls)[numbers] = opaque(changed)  # Where a pull stands twice, the later record stays.
        waiting = np.concatenate([self.pending, numbers[changed["state"] == Pull.PENDING]])
        self.pending = np.unique(waiting[self._pulls["state"][waiting] == Pull.PENDING])

    def history(self, start: int = 0) -> tuple[Array, Ints]:
        """Every record from the event at `start` on, with the position of its event."""
        parts = [event.pulls for event in self.events[start:]]
        joined = np.frombuffer(b"".join(part.tobytes() for part in parts), RECORD)
        return joined, np.repeat(np.arange(start, len(self.events)), [len(part) for part in parts])

    def told(self) -> tuple[Array, Ints]:
        """Every result and failure ever recorded and not undone, with the position of its event."""
        history, event = self.history()
        keep = (history["state"] == Pull.DONE) | (history["state"] == Pull.FAILED)
        keep &= ~np.isin(event, [*self.undone, *(at for at, each in enumerate(self.events) if each.kind == "undo")])
        return take(history, keep), event[keep]

    @property
    def ids(self) -> pl.Series:
        return self.arms[self.settings.id]

    @cached_property
    def _id_table(self) -> pl.DataFrame:
        return self.ids.alias("id").to_frame().with_row_index("arm")

    def locate(self, ids: pl.Series) -> Ints:
        """The arm of each id, or -1."""
        joined = ids.alias("id").to_frame().join(self._id_table, on="id", how="left", maintain_order="left")
        return joined["arm"].cast(pl.Int64).fill_null(-1).to_numpy().copy()

    def spelled(self, sheet: Sheet) -> pl.Series:
        """A sheet's ids, without the apostrophe that kept a known id from running as a formula in a CSV file."""
        text = sheet.text(self.settings.id).alias(self.settings.id)
        bare = restored(text)
        if bare is text:
            return text
        undo = (self.locate(bare) >= 0) & ((self.locate(text) < 0) | (sheet.unit == "line"))
        return bare.zip_with(pl.Series(undo), text).alias(text.name)

    def unknown(self, id: str) -> str:
        """The end of a message about an id that no arm has."""
        near = self.ids
        if len(near) > 2_000:  # Narrow down to the ids that share the most pairs of characters.
            pairs = {id.lower()[at : at + 2] for at in range(min(len(id), 24))}
            shared = sum(
                pl.col("id").str.to_lowercase().str.contains(pair, literal=True).cast(pl.Int32) for pair in pairs
            )
            length = (pl.col("id").str.len_chars().cast(pl.Int32) - len(id)).abs()
            near = self._id_table.top_k(2_000, by=shared - length)["id"]
        hint = nearest(id, near.to_list())
        return "is not a known id" + (f"; the nearest is {hint!r}" if hint is not None else "")

    def open_batch(self) -> Array:
        """The pending pulls of the newest batch, if none of its results is in."""
        if not self.asks:
            return self.pulls[:0]
        batch = take(self.pulls, self.events[self.asks[-1]].pulls["pull"])
        answered = ~np.isin(batch["state"], (Pull.PENDING, Pull.CANCELLED))
        return take(batch, (batch["state"] == Pull.PENDING) & ~answered.any())


def opaque(pulls: Array) -> Array:
    """Records as plain bytes, which NumPy copies many times faster than field by field."""
    return pulls.view(f"V{RECORD.itemsize}")


def take(pulls: Array, rows: Array) -> Array:
    """`pulls[rows]`, quickly."""
    return np.take(opaque(pulls), np.flatnonzero(rows) if rows.dtype == bool else rows).view(RECORD)
