"""The public face of a campaign."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from armful.campaign import corrections, estimates, export, remarks, roster, views
from armful.campaign.asking import next_batch, still_valid
from armful.campaign.ledger import Ledger, Pull, take
from armful.campaign.settings import CHANGEABLE, Settings
from armful.campaign.status import Status, best_table, status
from armful.campaign.store import Event, Store, refuse_existing
from armful.campaign.study import Layout, Study
from armful.campaign.telling import Receipt, Telling
from armful.core.errors import listed, require, require_whole
from armful.core.parallel import single_threaded_blas
from armful.tables import molecules
from armful.tables.features import Encoder
from armful.tables.read import read
from armful.tables.write import to_pandas

if TYPE_CHECKING:
    from armful.reporting import Report

PathLike = str | os.PathLike[str]
log = logging.getLogger("armful")


class Campaign:
    """A batched bandit that lives in one file. Every method sees what other processes have stored.

    Tables come back as Polars frames, or as pandas frames if the campaign was created from one. Bad input raises
    `armful.InputError`, and stores nothing.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._ledger, self._lock = store, Ledger(), threading.RLock()
        self._study = Study(self._ledger)
        self.notes: list[str] = []
        """What the last `ask` or `tell` had to say."""
        self.logs_notes = True
        """Whether the notes also go to the logger `armful`."""
        self.pandas: bool | None = None
        """Whether tables come back as pandas frames; by default, if the campaign was created from one."""

    @classmethod
    def create(
        cls,
        path: PathLike | None,
        table: Any,
        *,
        id: str | None = None,
        features: Sequence[str] | None = None,
        maximize: str | None = None,
        minimize: str | None = None,
        goal: str = "find",
        batch: int = 1,
        top: int = 1,
        seed: int = 0,
        **options: Any,
    ) -> "Campaign":
        """Start a campaign at `path`, or in memory if that is None.

        `table` is a path, a frame, a dict of columns or a `Space`. `features` defaults to every other column, and
        `[]` makes the arms independent. The further options are `policy`, `rounds`, `repeats`, `trials`, `stderr`,
        `smiles`, `categorical`, `confidence`, `tolerance`, `stop`, `reward`, `noise_sd`, `bounds`, `group`,
        `group_cap`, `half_life` and `gp`.
        """
        if path is not None:
            refuse_existing(Path(path))
        options |= {"goal": goal, "batch": batch, "top": top, "seed": seed}
        settings, arms, _ = roster.first_arms(
            table, id=id, features=features, maximize=maximize, minimize=minimize, **options
        )
        layout = Layout(settings, arms, np.zeros(arms.height, np.int8))
        layout.check()
        events = [Event("create", {"settings": settings.to_json()}, arms=arms)]
        campaign = cls(Store.create(path, events))
        campaign._ledger.play(events)
        campaign._study.adopt(layout)
        return campaign

    @classmethod
    def open(cls, path: PathLike) -> "Campaign":
        """Open a campaign's file."""
        campaign = cls(Store.open(path))
        campaign._sync()
        return campaign

    @classmethod
    def rebuild(cls, path: PathLike | None, folder: PathLike) -> "Campaign":
        """Make a campaign from the files that `export` wrote, with its whole history."""
        campaign = cls(Store.create(path, export.exported_events(folder)))
        campaign._sync()
        return campaign

    def _sync(self) -> Ledger:
        with self._lock:
            self._ledger.play(self._store.read(len(self._ledger.events)))
            require(self._ledger.events, f"{self._store.path} is damaged: it holds no settings")
            return self._ledger

    @contextmanager
    def _studying(self) -> Iterator[Study]:
        with self._lock:
            self._sync()
            study = self._study.refresh()
            with single_threaded_blas() if study.engine.model else nullcontext():
                yield study

    def _commit(self, make: Callable[[Ledger], Event], dry_run: bool = False) -> Event:
        """Work out an event from the newest state and store it, all under the write lock."""
        self._sync()  # The bulk of the reading needs no lock.
        with self._lock:
            with self._store.transaction(write=not dry_run):
                event = make(self._sync())
                changes = len(event.pulls) or event.arms is not None or {"arms", "settings"} & set(event.detail)
                if changes and not dry_run:
                    self._store.append(event)
            if changes and not dry_run:
                self._ledger.play([event])
            return event

    def _out(self, frame: pl.DataFrame) -> Any:
        return to_pandas(frame) if (self._ledger.settings.pandas if self.pandas is None else self.pandas) else frame

    def _say(self, notes: list[str]) -> None:
        self.notes = notes
        for note in notes if self.logs_notes else ():
            log.warning(note)

    @property
    def settings(self) -> Settings:
        """The settings now in force."""
        return self._sync().settings

    @property
    def path(self) -> Path | None:
        """The campaign's file; None if it lives in memory."""
        return self._store.path

    def arms(self) -> Any:
        """Every arm's id and columns, retired and outside arms included."""
        return self._out(self._sync().arms.drop(molecules.COLUMN, strict=False))

    def columns(self) -> list[dict[str, str]]:
        """How each column of the arms was read."""
        with self._studying() as study:
            encoder, settings = study.layout.encoder, study.ledger.settings
            if isinstance(encoder, Encoder):
                return encoder.describe(study.ledger.arms)
            return [
                {"column": name, "kind": settings.kinds[name], "detail": repr(p)}
                for name, p in encoder.parameters.items()
            ]

    def ask(self, *, more: bool = False, size: int | None = None, available: Any = None) -> Any:
        """The next batch: `pull`, the id, the arm's columns, and an empty outcome column.

        While none of the newest batch's results is in, that batch is given again; `more` issues a further one, aware
        of what is pending. `size` and `available` (ids, or a table of them) apply to this batch alone.
        """
        if size is not None:
            require_whole("size", size)
        while True:
            with self._studying() as study:
                ledger = study.ledger
                require(available is None or not ledger.settings.space, "a search space has no arms to be available")
                today = None if available is None else roster.named_arms(ledger, available)
                if not more and len(waiting := ledger.open_batch()):
                    require(
                        size in (None, len(waiting)) and (today is None or np.isin(waiting["arm"], today).all()),
                        "the open batch does not fit this size or these arms; cancel it first, or ask with --more",
                    )
                    self._say(["This batch is still open, so it is given again. Ask with --more for a further one."])
                    return self._out(views.batch_table(ledger, waiting))
                seen, count = len(ledger.events), ledger.count
                event, notes = next_batch(study, size, today, more)

                def issue(now: Ledger, event: Event = event, seen: int = seen, count: int = count) -> Event:
                    return event if still_valid(event, now, now.events[seen:], count) else Event("ask")

                if not len(event.pulls) or self._commit(issue) is event:
                    self._say(notes)
                    return self._out(views.batch_table(ledger, event.pulls))

    def tell(self, table: Any, *, dry_run: bool = False, new: bool = False) -> Receipt:
        """Store results, matched by `pull` where a row has one and otherwise by id. All are stored, or none.

        A blank stays pending; `failed`, `NaN` or `n/a` is a failure; `impossible` also retires the arm. What is
        already stored is not counted again, unless `new` says that rows without a pull are all new.
        """
        telling = Telling(table, self.settings)
        return self._receipt(telling, self._commit(lambda ledger: telling.event(ledger, new), dry_run), dry_run)

    def amend(self, table: Any, *, dry_run: bool = False) -> Receipt:
        """Correct stored results. The old values stay in the history."""
        telling = Telling(table, self.settings)
        return self._receipt(telling, self._commit(telling.amendment, dry_run), dry_run)

    def _receipt(self, telling: Telling, event: Event, dry_run: bool) -> Receipt:
        with self._lock:
            changes = views.pull_table(self._ledger, event.pulls, event.arms if dry_run else None)
            self._say(telling.notes + remarks.on_outliers(self._ledger, event.pulls))
        failed = int((event.pulls["state"] == Pull.FAILED).sum())
        known, blank = int(telling.known.sum()), int((~telling.used).sum())
        return Receipt(len(event.pulls) - failed, failed, known, blank, self._out(changes), self.notes)

    def cancel(self, pulls: int | Sequence[int] | None = None) -> int:
        """Cancel pending pulls, or all of them, which frees their arms. Returns how many."""

        def event(ledger: Ledger) -> Event:
            return corrections.moved(
                ledger, "cancel", ledger.pending if pulls is None else pulls, (Pull.PENDING,), Pull.CANCELLED
            )

        return len(self._commit(event).pulls)

    def withdraw(self, pulls: int | Sequence[int]) -> int:
        """Take results out of every estimate. Returns how many."""
        allowed = (Pull.DONE, Pull.FAILED)
        return len(
            self._commit(lambda ledger: corrections.moved(ledger, "withdraw", pulls, allowed, Pull.WITHDRAWN)).pulls
        )

    def undo(self) -> int:
        """Undo the last `tell` that is still in force. Returns how many pulls went back."""
        return len(self._commit(corrections.undoing).pulls)

    def add_arms(self, table: Any) -> int:
        """Add the arms of a table that are not there yet. Returns how many."""
        with self._lock:
            sheet = read(table, [self.settings.id, *self.settings.kinds])
            event = self._commit(lambda ledger: roster.added_arms(ledger, sheet))
        return (0 if event.arms is None else event.arms.height) + len(event.detail.get("arms", {}).get("candidate", ()))

    def retire(self, ids: Any) -> int:
        """Never propose or rank these arms again. Their results, late ones too, still count. Returns how many."""
        event = self._commit(lambda ledger: corrections.retirement(ledger, roster.named_arms(ledger, ids)))
        return len(event.detail.get("arms", {}).get("retired", ()))

    def restore(self, ids: Any) -> int:
        """Make retired arms candidates again. Returns how many."""
        event = self._commit(lambda ledger: corrections.restoration(ledger, roster.named_arms(ledger, ids)))
        return len(event.detail.get("arms", {}).get("candidate", ()))

    def configure(self, **changes: Any) -> None:
        """Change settings midway, such as `batch` or `policy`. Every result stays."""
        fixed = [name for name in changes if name not in CHANGEABLE]
        require(not fixed, f"{listed(fixed)} cannot be changed; these can: {', '.join(CHANGEABLE)}")

        def event(ledger: Ledger) -> Event:
            before, settings = ledger.settings, ledger.settings.changed(**changes)
            bernoulli = self._study.refresh().bernoulli and settings.noise_sd is None and settings.bounds is None
            low, high = settings.bounds or (-np.inf, np.inf)
            outside = np.flatnonzero((ledger.pulls["value"] < low) | (ledger.pulls["value"] > high))
            outside = outside[ledger.pulls["state"][outside] == Pull.DONE]
            require(not len(outside), f"the result of pull {listed(outside)} lies outside these bounds")
            Layout(settings, ledger.arms, ledger.arm_states).check(bernoulli)
            restart = (settings.policy, settings.top, settings.goal) != (before.policy, before.top, before.goal)
            detail = {"settings": settings.to_json()} if settings != before else {}
            return Event("configure", detail, memory={} if restart else None)

        self._commit(event)

    def best(self, limit: int | None = None) -> Any:
        """The candidates, best first: the id, `estimate`, `lower`, `upper`, `p_top` and `n`."""
        if limit is not None:
            require_whole("limit", limit)
        with self._studying() as study:
            return self._out(best_table(study, limit))

    def predict(self, table: Any) -> Any:
        """`estimate`, `lower` and `upper` for any rows that have the features, after their ids if they have those."""
        with self._studying() as study:
            ledger, name = study.ledger, study.ledger.settings.id
            sheet = read(table, [name, *ledger.settings.kinds])
            ids = [ledger.spelled(sheet)] if sheet.find(name) else []
            arm = ledger.locate(ids[0]) if ids else np.full(len(sheet), -1)
            rows = roster.features_of(ledger, sheet, arm)
            self._say(remarks.on_levels(ledger, rows))
            return self._out(pl.DataFrame([*ids, *estimates.predictions(study, rows, arm)]))

    def shares(self, floor: float = 0.0) -> Any:
        """Traffic shares that sum to 1: each arm's chance of being the best, and at least `floor`."""
        with self._studying() as study:
            return self._out(estimates.traffic_shares(study, floor))

    def seems_noisy(self) -> bool:
        """Whether the model finds noise in the results, so that its estimates are better than the values told."""
        with self._studying() as study:
            return study.engine.model is not None and study.engine.model.needs_noise(study.state.evidence)

    def status(self) -> Status:
        """Whether the campaign is done and why, with its counts and what is known of its model."""
        with self._studying() as study:
            return status(study)

    def pulls(self, ids: Any = None) -> Any:
        """Every pull as it now stands, or those of some arms: its arm, round, state and result."""
        with self._lock:
            ledger = self._sync()
            keep = ledger.pulls["state"] != Pull.VOID
            if ids is not None:
                keep &= np.isin(ledger.pulls["arm"], roster.named_arms(ledger, ids))
            return self._out(views.pull_table(ledger, take(ledger.pulls, keep)))

    def pending(self) -> Any:
        """All pending pulls, as a sheet to fill in."""
        with self._lock:
            ledger = self._sync()
            return self._out(views.batch_table(ledger, take(ledger.pulls, ledger.pending)))

    def history(self, ids: Any = None) -> Any:
        """Everything that was ever recorded, oldest first; or that of some arms."""
        with self._lock:
            ledger = self._sync()
            return self._out(views.history_table(ledger, None if ids is None else roster.named_arms(ledger, ids)))

    def export(self, folder: PathLike) -> None:
        """Write plain CSV and JSON files, from which `rebuild` makes the same campaign."""
        with self._lock:
            export.export(self._sync(), folder)

    def report(self, path: PathLike | None = None) -> "Report":
        """The campaign as one HTML page, written to `path` if that is given. Its `figures` are Plotly figures."""
        from armful.campaign.report import campaign_report

        with self._studying() as study:
            title = "Campaign" if self._store.path is None else self._store.path.stem
            return campaign_report(study, title).saved(path)
