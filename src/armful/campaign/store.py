"""The SQLite file: an append-only list of events. Each command adds one event in one transaction, or nothing."""

import io
import json
import os
import sqlite3
import threading
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armful.core.arrays import Array
from armful.core.errors import InputError, require

FORMAT = 1
APPLICATION = 0x41524D46  # "ARMF"
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {}
"""The step from each older format to the next. All run in one transaction when an older file is opened."""

RECORD = np.dtype(
    [
        ("pull", "<i4"),
        ("arm", "<i4"),
        ("round", "<i4"),
        ("state", "i1"),
        ("asked", "?"),
        ("value", "<f8"),
        ("extra", "<f8"),
    ]
)
"""The state of one pull after an event. `extra` is the trials or the standard error."""

_SCHEMA = """
CREATE TABLE events (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, time TEXT NOT NULL, detail TEXT NOT NULL, pulls BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE arms (
    event INTEGER NOT NULL, part INTEGER NOT NULL, parquet BLOB NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (event, part)
);
CREATE TABLE memories (event INTEGER PRIMARY KEY, json BLOB NOT NULL);
"""
_CELLS_IN_A_PART = 2_000_000


@dataclass
class Event:
    """One change to a campaign."""

    kind: str
    detail: dict[str, Any] = field(default_factory=dict)
    pulls: Array = field(default_factory=lambda: np.zeros(0, RECORD))
    arms: pl.DataFrame | None = None
    """Arms that it adds."""
    memory: dict[str, Any] | None = None
    """The policy's memory after it. When events are read, only the newest memory is."""
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Store:
    """Opens the file for each transaction, so that it holds no lock and no handle in between."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._events = path, list[Event]()
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @classmethod
    def create(cls, path: str | os.PathLike[str] | None, events: list[Event]) -> "Store":
        """A new store. The file is built under another name, and appears whole or not at all."""
        if path is None:
            store = cls(None)
            store._events = list(events)
            return store
        target = Path(path)
        refuse_existing(target)
        draft = cls(target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp"))
        assert draft.path is not None
        try:
            with closing(sqlite3.connect(draft.path, isolation_level=None)) as draft._connection:
                draft._connection.executescript(
                    f"PRAGMA journal_mode = MEMORY; PRAGMA page_size = 16384; BEGIN; {_SCHEMA}"
                    f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};"
                )
                for event in events:
                    draft.append(event)
                draft._connection.execute("COMMIT")
            try:
                target.hardlink_to(draft.path)  # Unlike a rename, this fails if another process got there first.
            except OSError:
                refuse_existing(target)
                draft.path.rename(target)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot create {target}: {error}; nothing was stored") from error
        finally:
            if draft.path.exists():
                draft.path.unlink()
        return cls(target.absolute())

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        """An existing store, migrated if it is of an older format."""
        require(Path(path).is_file(), f"there is no campaign at {path}; armful init creates one")
        store = cls(Path(path).absolute())
        with store.transaction() as db:
            assert db is not None
            require(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION, f"{path} is not a campaign")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            size = db.execute("PRAGMA page_count").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0]
            require(Path(path).stat().st_size >= size, f"{path} is damaged: it has been cut short; restore a backup")
        require(version <= FORMAT, f"{path} has format {version}, newer than this armful's {FORMAT}; upgrade armful")
        if version < FORMAT:
            with store.transaction(write=True) as db:
                assert db is not None
                for older in range(db.execute("PRAGMA user_version").fetchone()[0], FORMAT):
                    require(older in MIGRATIONS, f"{path} has format {older}, which no armful ever wrote")
                    MIGRATIONS[older](db)
                db.execute(f"PRAGMA user_version = {FORMAT}")
        return store

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection | None]:
        """A consistent view, and with `write` the only writer's. One inside another joins it."""
        with self._lock:
            if self.path is None or self._connection is not None:
                yield self._connection
                return
            try:
                uri = f"{self.path.as_uri()}?mode=rw"
                with closing(sqlite3.connect(uri, uri=True, timeout=600, isolation_level=None)) as self._connection:
                    self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield self._connection
                    self._connection.execute("COMMIT")
            except (sqlite3.Error, zlib.error) as error:
                name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
                if name == "SQLITE_NOTADB":
                    raise InputError(f"{self.path} is not a campaign") from error
                cause = "is damaged or cut short" if name.startswith("SQLITE_CORRUPT") else "cannot be used"
                raise InputError(f"{self.path} {cause}: {error}; nothing was stored") from error
            finally:
                self._connection = None

    def append(self, event: Event) -> None:
        """Add an event. Call it inside a writing transaction."""
        if (db := self._connection) is None:
            self._events.append(event)
            return
        detail, pulls = json.dumps(event.detail), event.pulls.tobytes()
        row = (event.kind, event.time, detail, pulls, _checksum(event.kind, detail, pulls))
        number = db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        if event.memory is not None:
            db.execute(
                "INSERT INTO memories VALUES (?, ?)", (number, zlib.compress(json.dumps(event.memory).encode(), 1))
            )
        if event.arms is not None:
            rows = max(_CELLS_IN_A_PART // event.arms.width, 1)
            for part, start in enumerate(range(0, max(event.arms.height, 1), rows)):
                content = io.BytesIO()
                event.arms.slice(start, rows).write_parquet(content, compression="snappy", statistics=False)
                blob = content.getvalue()
                db.execute("INSERT INTO arms VALUES (?, ?, ?, ?)", (number, part, blob, zlib.crc32(blob)))

    def read(self, known: int) -> list[Event]:
        """The events after the first `known`."""
        with self.transaction() as db:
            if db is None:
                return self._events[known:]
            events, damaged = list[Event](), f"{self.path} is damaged: a checksum does not match; restore a backup"
            for number, kind, time, detail, pulls, checksum in db.execute(
                "SELECT * FROM events WHERE id > ? ORDER BY id", (known,)
            ):
                require(number == known + len(events) + 1 and checksum == _checksum(kind, detail, pulls), damaged)
                events.append(Event(kind, json.loads(detail), np.frombuffer(pulls, RECORD), time=time))
            if not events:
                return events
            parts: dict[int, list[pl.DataFrame]] = {}
            for number, _, blob, checksum in db.execute(
                "SELECT * FROM arms WHERE event > ? ORDER BY event, part", (known,)
            ):
                require(checksum == zlib.crc32(blob), damaged)
                parts.setdefault(number, []).append(pl.read_parquet(io.BytesIO(blob)))
            for number, frames in parts.items():
                events[number - known - 1].arms = pl.concat(frames)
            for number, blob in db.execute(
                "SELECT * FROM memories WHERE event > ? ORDER BY event DESC LIMIT 1", (known,)
            ):
                events[number - known - 1].memory = json.loads(zlib.decompress(blob))
            return events


def refuse_existing(path: Path) -> None:
    """A new campaign never takes the place of a file."""
    require(not os.path.lexists(path), f"{path} already exists, and is never written over; choose another name")


def _checksum(kind: str, detail: str, pulls: bytes) -> int:
    return zlib.crc32(pulls, zlib.crc32((kind + detail).encode()))
