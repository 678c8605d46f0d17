"""A campaign as plain files, and back: `campaign.json`, `arms.csv` and `pulls.csv` hold every event."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl

from armful.campaign.ledger import STATE_NAMES, Ledger, records
from armful.campaign.settings import Settings
from armful.campaign.store import FORMAT, Event
from armful.core.errors import InputError, require
from armful.tables import molecules
from armful.tables.arms import MOLECULE
from armful.tables.sheet import Sheet
from armful.tables.write import replacing, restored, write

_TYPES = {str(dtype): dtype for dtype in (pl.String, pl.Float64, pl.Int64, pl.Boolean)}


def export(ledger: Ledger, folder: str | os.PathLike[str]) -> None:
    """Write the three files into a folder that is new, empty or an earlier export."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {folder}: {error.strerror}") from error
    foreign = [name for name in ("arms.csv", "pulls.csv") if (folder / name).exists()]
    require(
        not foreign or (folder / "campaign.json").exists(), f"{folder} holds files of its own: {', '.join(foreign)}"
    )
    history, event = ledger.history()
    pulls = pl.DataFrame(
        {"event": event + 1} | {name: np.ascontiguousarray(history[name]) for name in history.dtype.names or ()}
    )
    pulls = pulls.with_columns(
        pl.col("value", "extra").fill_nan(None), state=pl.Series(STATE_NAMES).gather(pulls["state"])
    )
    arms = ledger.arms.drop(molecules.COLUMN, strict=False)
    events = [
        {"kind": each.kind, "time": each.time, "detail": each.detail, "pulls": len(each.pulls)}
        | ({} if each.arms is None else {"arms_added": each.arms.height})
        for each in ledger.events
    ]
    types = {column.name: str(column.dtype) if str(column.dtype) in _TYPES else "Float64" for column in arms}
    with replacing(folder / "campaign.json") as temporary:
        temporary.write_text(
            json.dumps({"format": FORMAT, "columns": types, "memory": ledger.memory, "events": events})
        )
        write(arms, folder / "arms.csv")
        write(pulls.insert_column(3, ledger.ids.gather(pulls["arm"]).alias("id")), folder / "pulls.csv")


def exported_events(folder: str | os.PathLike[str]) -> list[Event]:
    """The events of an export."""
    folder = Path(folder)
    try:
        meta = json.loads((folder / "campaign.json").read_text())
        require(meta["format"] <= FORMAT, f"it has format {meta['format']}, newer than this armful's; upgrade armful")
        text = pl.read_csv((folder / "arms.csv").read_bytes(), infer_schema=False)
        arms = pl.DataFrame(
            [
                (column == "true" if dtype == "Boolean" else restored(column).cast(_TYPES[dtype])).alias(name)
                for column, (name, dtype) in zip(text, meta["columns"].items(), strict=True)
            ]
        )
        for name, kind in Settings.from_json(meta["events"][0]["detail"]["settings"]).kinds.items():
            if kind == MOLECULE:
                sheet = Sheet(arms, "arms.csv", np.arange(arms.height) + 2, "line")
                arms = arms.with_columns(molecules.fingerprints(sheet, name))
        table = pl.read_csv((folder / "pulls.csv").read_bytes(), infer_schema=False)
        pull, arm, round = (table[name].cast(pl.Int32).to_numpy() for name in ("pull", "arm", "round"))
        state = table["state"].cast(pl.Enum(STATE_NAMES)).to_physical().to_numpy()
        values = (table[name].cast(pl.Float64).to_numpy() for name in ("value", "extra"))
        pulls = records(pull, arm, round, state, (table["asked"] == "true").to_numpy(), *values)
        events, at_pull, at_arm = [], 0, 0
        for each in meta["events"]:
            added = arms.slice(at_arm, each["arms_added"]) if "arms_added" in each else None
            events.append(
                Event(each["kind"], each["detail"], pulls[at_pull : at_pull + each["pulls"]], added, None, each["time"])
            )
            at_pull, at_arm = at_pull + each["pulls"], at_arm + each.get("arms_added", 0)
        require(
            (at_pull, at_arm) == (len(pulls), arms.height),
            "its CSV files do not have the rows that campaign.json lists",
        )
        require(
            table["id"].is_empty() or (restored(table["id"]) == arms[:, 0].gather(pulls["arm"].copy())).all(),
            "the ids of pulls.csv and arms.csv disagree",
        )
        events[-1].memory = meta["memory"]
    except (OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot rebuild from {folder}: {error}") from error
    return events
