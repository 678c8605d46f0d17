"""Turning a table of results into one event: each row is matched to a pull, or refused, before anything is stored."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from armful.campaign import dated, remarks
from armful.campaign.echoes import find_echoes
from armful.campaign.ledger import STATE_NAMES, Arm, Ledger, Pull, records, take
from armful.campaign.roster import outside_arms
from armful.campaign.settings import Settings
from armful.campaign.store import Event
from armful.core.arrays import Array, Bools, Floats, Ints, occurrence
from armful.core.errors import counted, listed
from armful.core.limits import check_limit
from armful.tables.dates import date_column
from armful.tables.outcomes import read_outcomes
from armful.tables.read import read
from armful.tables.sheet import Sheet
from armful.tables.text import retyped


@dataclass(frozen=True)
class Receipt:
    """What a `tell` or an `amend` changed, or in a dry run would change."""

    stored: int
    """Results that were new, or amended."""
    failed: int
    known: int
    """Rows that were stored already, and were not counted again."""
    blank: int
    changes: Any = field(repr=False)
    """A table of the pulls that change."""
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        others = {"failed": self.failed, "already stored": self.known, "blank": self.blank}
        return ", ".join([counted(self.stored, "result"), *(f"{n:,} {what}" for what, n in others.items() if n)])


class Telling:
    """A table of results. It is read and checked first, and matched against the ledger under the write lock."""

    def __init__(self, table: Any, settings: Settings) -> None:
        self.settings = s = settings
        self.sheet: Sheet = read(table, ["pull", s.id, *s.result_columns])
        sheet = self.sheet
        self.outcomes = read_outcomes(sheet, s.outcome, s.trials, s.stderr, s.reward == "bernoulli", s.bounds)
        self.used: Bools = ~self.outcomes.blank
        self.given = np.zeros(len(sheet), int)  # The pull that each row names; 0 for none.
        if sheet.find("pull"):
            numbers = sheet.finite("pull")
            sheet.refuse(
                (numbers < 1) | (numbers != numbers.round()) | (numbers > 2e9), "pull", "is not a pull's number"
            )
            self.given = numbers.fill_null(0).to_numpy().astype(int)
        self.ids = pl.Series([None] * len(sheet), dtype=pl.String)
        self._has_ids = bool((sheet.find(s.id) or not (sheet.find("pull") or s.space)) and sheet.column(s.id))
        self.dates = date_column(sheet, [s.id, *s.kinds, *s.result_columns])
        self.known = np.zeros(len(sheet), bool)
        self.notes: list[str] = []

    def _refuse(self, bad: Bools, column: str, cause: str) -> None:
        if bad.any():
            self.sheet.refuse(pl.Series(bad), column, cause)

    def _arms(self, ledger: Ledger, amending: bool) -> tuple[Ints, pl.DataFrame | None]:
        """Each row's arm, and the arms from outside the table that the rows bring."""
        sheet, name, numbered = self.sheet, self.settings.id, self.used & (self.given > 0)
        if self._has_ids:
            self.ids = ledger.spelled(sheet)
        self._refuse(numbered & (self.given > ledger.count), "pull", "is not a pull of this campaign")
        arm = ledger.pulls["arm"][self.given * numbered].astype(int)
        if ledger.count and len(ledger.ids) and numbered.any():
            expected = ledger.ids.gather(arm)
            for row in np.flatnonzero(numbered & (expected != self.ids).fill_null(False).to_numpy()).tolist():
                other = ledger.locate(self.ids[row : row + 1])[0] >= 0
                if other or not retyped(expected[row], self.ids[row]):
                    cause = "is another arm" if other else ledger.unknown(self.ids[row])
                    sheet.fail(row, name, f"{cause}; pull {self.given[row]} is of {expected[row]!r}")
        by_id = self.used & ~numbered
        if by_id.any():
            arm[by_id] = ledger.locate(self.ids.filter(by_id))
        strangers = np.flatnonzero(by_id & (arm < 0))
        if not len(strangers):
            return arm, None
        arm[strangers], added = outside_arms(ledger, sheet, self.ids, strangers, allowed=not amending)
        if added is not None and not self.settings.space:
            self.notes.append(
                f"{counted(added.height, 'arm')} outside the table will train the model, and never be proposed."
            )
        return arm, added

    def _same(self, rows: Ints, stored: Array) -> Bools:
        """Whether these rows hold what these records do, to a spreadsheet's precision."""
        value, extra = self.outcomes.value[rows], self.outcomes.extra[rows]
        return _close(value, stored["value"]) & _close(extra, stored["extra"])

    def _once_each(self) -> None:
        """A pull that stands twice must say the same both times, and counts once."""
        rows = np.flatnonzero(self.used & (self.given > 0))
        _, first, slot = np.unique(self.given[rows], return_index=True, return_inverse=True)
        again = np.flatnonzero(first[slot] != np.arange(len(rows)))
        original = rows[first[slot[again]]]
        for column in (self.outcomes.value, self.outcomes.extra):
            for at in np.flatnonzero(~_close(column[rows[again]], column[original]))[:1]:
                cause = f"also stands in {self.sheet.place(original[at])}, with another result"
                self.sheet.fail(rows[again][at], "pull", f"{cause}; a replicate leaves pull empty")
        self.known[rows[again]] = True

    def _conflict(self, row: int, stored: Array, why: str = "") -> None:
        settings, column = self.settings, self.settings.outcome
        was = f"{stored['value']:.12g}" if stored["state"] == Pull.DONE else STATE_NAMES[stored["state"]]
        if stored["state"] == Pull.DONE and (companion := settings.trials or settings.stderr):
            was += f" ({companion} {stored['extra']:.12g})"
            column = companion if _close(self.outcomes.value[row], stored["value"]) else column
        cause = f"differs from pull {stored['pull']}{why}, which is stored as {was}; use amend to correct a result"
        self.sheet.fail(row, column, cause + ("" if self.given[row] else ", or --new (new=True) if these rows are new"))

    def _check_repeats(self, ledger: Ledger, rows: Ints, pulls: Ints, why: str = "") -> None:
        """Rows that stand for a finished pull must repeat something that it once held."""
        stored = take(ledger.pulls, pulls)
        closed = np.isin(stored["state"], (Pull.DONE, Pull.FAILED, Pull.WITHDRAWN))
        same = closed & self._same(rows, stored) & (stored["state"] != Pull.WITHDRAWN)
        self.known[rows[same]] = True
        doubtful = closed & ~same & (stored["state"] != Pull.FAILED)
        if doubtful.any():
            told, row_of = ledger.told()[0], np.full(ledger.count + 1, -1)
            row_of[pulls[doubtful]] = rows[doubtful]
            told = take(told, row_of[told["pull"]] >= 0)
            self.known[row_of[told["pull"]][self._same(row_of[told["pull"]], told)]] = True
            for at in np.flatnonzero(doubtful & ~self.known[rows])[:1]:
                self._conflict(rows[at], stored[at], why)
            self.notes.append(f"Amended or withdrawn since, and left so: pull {listed(pulls[doubtful])}.")

    def _same_date(self, ledger: Ledger, arm: Ints, rows: Ints) -> Ints:
        """For each of these rows, the pull that was told for its arm and date; 0 for none."""
        return 0 * rows if self.dates is None else dated.same_date(ledger, arm[rows], self.dates.gather(rows))

    def _assign(self, ledger: Ledger, waiting: Array, arm: Ints, rows: Ints) -> Ints:
        """For each row the oldest waiting pull of its arm that no earlier row took; 0 if there is none."""
        waiting = take(waiting, ~np.isin(waiting["pull"], self.given[self.used], kind="table"))
        waiting = take(waiting, np.argsort(waiting["arm"], kind="stable"))
        at = np.searchsorted(waiting["arm"], arm[rows]) + occurrence(arm[rows])
        arms, pulls = np.append(waiting["arm"], [-1]), np.append(waiting["pull"], [0])
        at = np.minimum(at, len(waiting))
        return np.where(arms[at] == arm[rows], pulls[at], 0)

    def _recognise(self, ledger: Ledger, arm: Ints, pull: Ints) -> None:
        """Mark the rows without a pull number that are stored already: by their file, their dates or their values."""
        rows, stamp = np.flatnonzero(self.used & (pull == 0)), self.sheet.stamp
        if stamp and any(
            e.detail.get("stamp") == stamp for at, e in enumerate(ledger.events) if at not in ledger.undone
        ):
            self.known[rows] = True
            return
        pull[rows] = self._same_date(ledger, arm, rows)
        self._check_repeats(ledger, rows, pull[rows], " of the same date")
        rows, pending = rows[pull[rows] == 0], take(ledger.pulls, ledger.pending)
        if self._assign(ledger, pending, arm, rows).all():
            return
        values = self.outcomes.value[rows], self.outcomes.extra[rows]
        echoes = find_echoes(ledger, arm[rows], *values, self.sheet.source if stamp else None, self.dates is not None)
        self.known[rows] = echoes.known
        fresh, changes = rows[~echoes.known], echoes.changes[~echoes.known]
        for at in np.flatnonzero((changes > 0) & (self._assign(ledger, pending, arm, fresh) == 0))[:1]:
            self._conflict(fresh[at], ledger.pulls[changes[at]])

    def _pulls(self, ledger: Ledger, arm: Ints, new: bool) -> Ints:
        """Each row's pull; 0 for a result that nobody asked for."""
        pull, unnumbered = self.given.copy(), self.used & (self.given == 0)
        if not unnumbered.any():
            return pull
        if not new:
            self._recognise(ledger, arm, pull)
        if repeats := self.known[unnumbered].sum():
            self.notes.append(
                f"Rows without a pull number that repeat earlier results: {repeats:,}. "
                "If they are new, tell them with --new (new=True)."
            )
        rows = np.flatnonzero(unnumbered & ~self.known & (pull == 0))
        pull[rows] = self._assign(ledger, take(ledger.pulls, ledger.pending), arm, rows)
        rows = rows[pull[rows] == 0]
        if len(rows) and ledger.arm_states.any():  # The late result of a retired arm belongs to its cancelled pull.
            retired = ledger.arm_states[ledger.pulls["arm"]] == Arm.RETIRED
            cancelled = take(ledger.pulls, retired & (ledger.pulls["state"] == Pull.CANCELLED))
            pull[rows] = self._assign(ledger, cancelled, arm, rows)
        return pull

    def event(self, ledger: Ledger, new: bool) -> Event:
        """The event of a `tell`. With `new`, no row without a pull number is taken for an earlier result."""
        (arm, added), sheet, outcomes = self._arms(ledger, amending=False), self.sheet, self.outcomes
        self._once_each()
        rows = np.flatnonzero(self.used & (self.given > 0) & ~self.known)
        self._check_repeats(ledger, rows, self.given[rows])
        pull = self._pulls(ledger, arm, new)
        rows = np.flatnonzero(self.used & ~self.known)
        pull, unasked, dates = pull[rows], pull[rows] == 0, None if self.dates is None else self.dates.gather(rows)
        before = take(ledger.pulls, pull)
        if unasked.all():  # Results that answer no pull open a round, or one for each of their days.
            rounds = ledger.clock + 1 + (0 * rows if dates is None else dated.day_numbers(dates))
        else:
            rounds = np.where(unasked, before["round"].max(), before["round"])
        pull[unasked] = ledger.count + 1 + np.arange(unasked.sum())
        check_limit("results", ledger.count + int(unasked.sum()), sheet.source)
        state = np.where(outcomes.failed[rows], Pull.FAILED, Pull.DONE)
        changed = records(pull, arm[rows], rounds, state, before["asked"], outcomes.value[rows], outcomes.extra[rows])
        self.notes += remarks.on_features(ledger, sheet, rows, arm) + remarks.on_retired(ledger, changed)
        if not new and not self.given.any():
            self.notes += remarks.on_replicates(ledger, changed, from_file=bool(sheet.stamp) and dates is None)
        detail: dict[str, Any] = {
            "source": sheet.stamp and sheet.source,
            "stamp": sheet.stamp,
            "arms": self._arm_changes(ledger, arm, added),
        }
        detail["dates"] = None if dates is None else dated.packed(dates)
        return Event("tell", {key: value for key, value in detail.items() if value}, changed, added)

    def _arm_changes(self, ledger: Ledger, arm: Ints, added: pl.DataFrame | None) -> dict[str, list[int]]:
        impossible = self.outcomes.impossible
        if impossible.any():  # A sheet that is told again does not retire an arm that was restored since.
            restored = [
                at for event in ledger.events if event.kind == "restore" for at in event.detail["arms"]["candidate"]
            ]
            impossible = impossible & ~(self.known & np.isin(arm, restored))
        retired = np.unique(arm[impossible & (arm < len(ledger.arm_states))])
        changes = {"retired": retired[ledger.arm_states[retired] == Arm.CANDIDATE].tolist()}
        if added is not None and not self.settings.space:
            changes["outside"] = list(range(len(ledger.arm_states), len(ledger.arm_states) + added.height))
        return {state: arms for state, arms in changes.items() if arms}

    def amendment(self, ledger: Ledger) -> Event:
        """The event of an `amend`. A row names its pull, or its arm and date, or an arm that has just one result."""
        arm, _ = self._arms(ledger, amending=True)
        rows = np.flatnonzero(self.used & (self.given == 0))
        self.given[rows] = self._same_date(ledger, arm, rows)
        pulls, by_id = ledger.pulls, self.used & (self.given == 0)
        finished = np.isin(pulls["state"], (Pull.DONE, Pull.FAILED, Pull.WITHDRAWN))
        if by_id.any():
            counts = np.bincount(pulls["arm"][finished], minlength=len(ledger.ids))
            only = np.zeros(len(ledger.ids), int)
            only[pulls["arm"][finished]] = pulls["pull"][finished]
            self._refuse(by_id & (counts[arm] == 0), self.settings.id, "has no result to amend; use tell")
            self._refuse(
                by_id & (counts[arm] > 1), self.settings.id, "has several results; give the pull (see history)"
            )
            self._refuse(by_id & (occurrence(np.where(by_id, arm, -1)) > 0), self.settings.id, "stands twice")
            self.given = np.where(by_id, only[arm], self.given)
        self._refuse(self.used & ~finished[self.given * self.used], "pull", "has no result to amend; use tell")
        self._once_each()
        rows = np.flatnonzero(self.used & ~self.known)
        changed = take(pulls, self.given[rows])
        self.known[rows] = self._same(rows, changed) & (changed["state"] != Pull.WITHDRAWN)
        changed["state"] = np.where(self.outcomes.failed[rows], Pull.FAILED, Pull.DONE)
        changed["value"], changed["extra"] = self.outcomes.value[rows], self.outcomes.extra[rows]
        arms, changed = self._arm_changes(ledger, arm, None), take(changed, ~self.known[rows])
        self.notes += remarks.on_retired(ledger, changed) + remarks.on_revived(ledger, changed)
        return Event("amend", {"arms": arms} if arms else {}, changed)


def _close(a: Floats, b: Floats) -> Bools:
    return np.isclose(a, b, rtol=1e-13, atol=0, equal_nan=True)
