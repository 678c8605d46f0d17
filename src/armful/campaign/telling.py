"""Turning a table of results into one event: each row is matched to a pull, or refused, before anything is stored."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from armful.campaign.echoes import find_echoes
from armful.campaign.ledger import Arm, Ledger, Pull, records, take
from armful.campaign.roster import outside_arms
from armful.campaign.settings import Settings
from armful.campaign.store import Event
from armful.core.arrays import Array, Bools, Floats, Ints, occurrence
from armful.core.errors import counted
from armful.core.limits import check_limit
from armful.tables.outcomes import read_outcomes
from armful.tables.read import read
from armful.tables.sheet import Sheet

_DATE_COLUMNS = ("date", "day", "time", "timestamp", "week", "round", "replicate")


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
                if other or not _retyped(expected[row], self.ids[row]):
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
            for row, earlier in zip(
                *(each[~_close(column[rows[again]], column[original])] for each in (rows[again], original))
            ):
                self.sheet.fail(
                    row,
                    "pull",
                    f"also stands in {self.sheet.place(earlier)}, with another result; a replicate leaves pull empty",
                )
        self.known[rows[again]] = True

    def _conflict(self, row: int, stored: Array) -> None:
        was = "a withdrawn result" if stored["state"] == Pull.WITHDRAWN else f"{stored['value']:.12g}"
        if stored["state"] == Pull.DONE and not np.isnan(stored["extra"]):
            was += f" ({self.settings.trials or self.settings.stderr} {stored['extra']:.12g})"
        cause = f"differs from pull {stored['pull']}, which is stored as {was}; use amend to correct a result"
        self.sheet.fail(
            row, self.settings.outcome, cause + ("" if self.given[row] else ", or --new if these rows are new ones")
        )

    def _check_numbered(self, ledger: Ledger) -> None:
        """Rows that name a finished pull must repeat something that it once held."""
        rows = np.flatnonzero(self.used & (self.given > 0) & ~self.known)
        stored = take(ledger.pulls, self.given[rows])
        closed = np.isin(stored["state"], (Pull.DONE, Pull.FAILED, Pull.WITHDRAWN))
        same = closed & self._same(rows, stored) & (stored["state"] != Pull.WITHDRAWN)
        self.known[rows[same]] = True
        doubtful = rows[closed & ~same & (stored["state"] != Pull.FAILED)]
        if len(doubtful):
            told, row_of = ledger.told()[0], np.full(ledger.count + 1, -1)
            row_of[self.given[doubtful]] = doubtful
            told = take(told, row_of[told["pull"]] >= 0)
            self.known[row_of[told["pull"]][self._same(row_of[told["pull"]], told)]] = True
            for row in doubtful[~self.known[doubtful]][:1]:
                self._conflict(row, ledger.pulls[self.given[row]])

    def _dates(self) -> list[str]:
        """The dates that the rows carry, in a form that does not depend on how they are spelled."""
        name = next(
            filter(None, (self.sheet.find(name) for name in _DATE_COLUMNS if name not in self.settings.kinds)), None
        )
        if name is None or name in self.settings.result_columns:
            return []
        cells = self.sheet.text(name).filter(self.used).drop_nulls().unique()
        if len(cells) > 1_000:
            return []
        return sorted(
            {str(sorted({int(n) % 100 for n in re.findall(r"\d{1,9}", cell)} - {0}) or cell) for cell in cells}
        )

    def _assign(self, ledger: Ledger, waiting: Array, arm: Ints, rows: Ints) -> Ints:
        """For each row the oldest waiting pull of its arm that no earlier row took; 0 if there is none."""
        waiting = take(waiting, ~np.isin(waiting["pull"], self.given[self.used], kind="table"))
        waiting = take(waiting, np.argsort(waiting["arm"], kind="stable"))
        at = np.searchsorted(waiting["arm"], arm[rows]) + occurrence(arm[rows])
        arms, pulls = np.append(waiting["arm"], -1), np.append(waiting["pull"], 0)
        at = np.minimum(at, len(waiting))
        return np.where(arms[at] == arm[rows], pulls[at], 0)

    def event(self, ledger: Ledger, new: bool) -> Event:
        """The event of a `tell`. With `new`, no row without a pull number is taken for an earlier result."""
        arm, added = self._arms(ledger, amending=False)
        self._once_each()
        self._check_numbered(ledger)
        outcomes, pull, stamp = self.outcomes, self.given.copy(), self.sheet.stamp
        source, dates = self.sheet.source if stamp else None, self._dates()
        rows = np.flatnonzero(self.used & (pull == 0))
        if len(rows):
            pending = take(ledger.pulls, ledger.pending)
            pull[rows] = self._assign(ledger, pending, arm, rows)
            stamps = {
                event.detail.get("stamp") for at, event in enumerate(ledger.events) if stamp and at not in ledger.undone
            }
            if not new and stamp in stamps:
                self.known[rows] = True
            elif not new and not pull[rows].all():
                echoes = find_echoes(ledger, arm[rows], outcomes.value[rows], outcomes.extra[rows], source, dates)
                self.known[rows] = echoes.known
                pull[rows[~echoes.known]] = self._assign(ledger, pending, arm, rows[~echoes.known])
                for at in np.flatnonzero((echoes.changes > 0) & (pull[rows] == 0))[:1]:
                    self._conflict(rows[at], ledger.pulls[echoes.changes[at]])
            if self.known[rows].any():
                self.notes.append(
                    f"Rows without a pull number that repeat earlier results: {self.known[rows].sum():,}. "
                    "If they are new, tell them with --new."
                )
            rows = rows[~self.known[rows] & (pull[rows] == 0)]
            if len(rows) and ledger.arm_states.any():  # The late result of a retired arm belongs to its cancelled pull.
                retired = (ledger.pulls["state"] == Pull.CANCELLED) & (
                    ledger.arm_states[ledger.pulls["arm"]] == Arm.RETIRED
                )
                pull[rows] = self._assign(ledger, take(ledger.pulls, retired), arm, rows)

        rows = np.flatnonzero(self.used & ~self.known)
        pull, unasked = pull[rows], pull[rows] == 0
        before = take(ledger.pulls, pull)
        round = before["round"].max() if not unasked.all() else ledger.clock + 1
        pull[unasked] = ledger.count + 1 + np.arange(unasked.sum())
        check_limit("results", ledger.count + int(unasked.sum()), self.sheet.source)
        state = np.where(outcomes.failed[rows], Pull.FAILED, Pull.DONE)
        rounds = np.where(unasked, round, before["round"])
        changed = records(pull, arm[rows], rounds, state, before["asked"], outcomes.value[rows], outcomes.extra[rows])
        detail = {"source": source, "stamp": stamp, "dates": dates, "arms": self._arm_changes(ledger, arm, added)}
        return Event("tell", {key: value for key, value in detail.items() if value}, changed, added)

    def _arm_changes(self, ledger: Ledger, arm: Ints, added: pl.DataFrame | None) -> dict[str, list[int]]:
        impossible = np.unique(arm[self.outcomes.impossible & ~self.known])
        impossible = impossible[impossible < len(ledger.arm_states)]
        changes = {"retired": impossible[ledger.arm_states[impossible] == Arm.CANDIDATE].tolist()}
        if added is not None and not self.settings.space:
            changes["outside"] = list(range(len(ledger.arm_states), len(ledger.arm_states) + added.height))
        return {state: arms for state, arms in changes.items() if arms}

    def amendment(self, ledger: Ledger) -> Event:
        """The event of an `amend`. A row names its pull, or an arm that has just one result."""
        arm, _ = self._arms(ledger, amending=True)
        pulls, by_id = ledger.pulls, self.used & (self.given == 0)
        finished = np.isin(pulls["state"], (Pull.DONE, Pull.FAILED, Pull.WITHDRAWN))
        if by_id.any():
            counts, only = (
                np.bincount(pulls["arm"][finished], minlength=len(ledger.ids)),
                np.zeros(len(ledger.ids), int),
            )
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
        arms = self._arm_changes(ledger, arm, None)
        return Event("amend", {"arms": arms} if arms else {}, take(changed, ~self.known[rows]))


def _close(a: Floats, b: Floats) -> Bools:
    return np.isclose(a, b, rtol=1e-13, atol=0, equal_nan=True)


def _retyped(id: str, cell: str) -> bool:
    """Whether a spreadsheet could have made this cell of that id, by reading it as a number, a date or a formula."""
    try:
        return bool(
            np.isclose(float(id), float(cell.replace(",", ".")), rtol=1e-5 if "e" in cell.lower() else 1e-14, atol=0)
        )
    except ValueError:
        date = r"(\d{1,4}|[a-z]{3,9})[-/. ]?(\d{1,4}|[a-z]{3})([-/. ]\d{1,4})?( 00:00:00)?"
        month = r"\d[-/.]\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
        dates = all(re.fullmatch(date, text, re.I) and re.search(month, text, re.I) for text in (id, cell))
        return bool(dates) or (id.casefold() == cell.casefold())
