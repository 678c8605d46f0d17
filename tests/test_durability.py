"""Kills, a full disk and other processes lose nothing and count nothing twice."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
import pytest
from helpers import answer, create, grid, plain

from armful import Campaign
from armful.campaign import campaign as campaign_module

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and resource limits")

# Modules are imported once; each command then runs in a fork that is killed at a random moment of its work.
KILLER = """
import os, shutil, signal, sys, time, random
import armful.campaign, armful.tables.write, rich.table, scipy.linalg
from armful.cli import main

def attempt(line, folder, wait):
    shutil.copytree("start", folder)
    start, child = time.perf_counter(), os.fork()
    if not child:
        os.chdir(folder)
        signal.setitimer(signal.ITIMER_REAL, wait)  # The signal's default action ends the process at once.
        main(line.split(), standalone_mode=False)
        os._exit(0)
    os.waitpid(child, 0)
    return time.perf_counter() - start

random.seed(0)
line, kills = sys.argv[1], int(sys.argv[2])
whole = min(attempt(line, name, 0) for name in ("warm", "after"))
for at in range(kills):
    attempt(line, f"killed{at}", whole * random.uniform(0.3, 1.1))
"""


def state(path):
    return Campaign.open(path).history().drop("time", "detail").write_csv() if path.exists() else None


@pytest.fixture
def start(tmp_path):
    (folder := tmp_path / "start").mkdir()
    table = grid(4_000).select("id", "y")
    table.write_csv(folder / "arms.csv")
    campaign = create(table, folder / "c", goal="earn", batch=2_000)
    answer(campaign.ask(), table).write_csv(folder / "results.csv")
    return folder


COMMANDS = {
    "init new arms.csv --id id --maximize y --goal earn": "new",
    "ask c --more -o batch.csv": "c",
    "tell c results.csv": "c",
}


@posix
@pytest.mark.parametrize("line", COMMANDS)
def test_kills_leave_the_state_before_or_after(tmp_path, start, line):
    subprocess.run([sys.executable, "-c", KILLER, line, "67"], cwd=tmp_path, check=True, capture_output=True)
    before, after = (state(tmp_path / folder / COMMANDS[line]) for folder in ("start", "after"))
    states = {state(folder / COMMANDS[line]) for folder in tmp_path.glob("killed*")}
    assert before != after
    assert before in states
    assert states <= {before, after}


@posix
def test_a_kill_in_the_middle_of_a_write_is_rolled_back(start):
    script = """
import os, armful
from armful.campaign.store import Store
append = Store.append
def dying(self, event):
    self._connection.execute("PRAGMA cache_size = 1")
    append(self, event)
    os.kill(os.getpid(), 9)
Store.append = dying
armful.Campaign.open("c").tell("results.csv")
"""
    before, size = state(start / "c"), (start / "c").stat().st_size
    assert subprocess.run([sys.executable, "-c", script], cwd=start).returncode == -signal.SIGKILL
    assert (start / "c").stat().st_size > size
    assert state(start / "c") == before


@posix
@pytest.mark.parametrize("line", COMMANDS)
def test_a_full_disk_changes_nothing(start, line):
    room = 20_000 if line.startswith("init") else (start / "c").stat().st_size + 1_000
    script = (
        f"import resource, armful.cli; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room})); armful.cli.main()"
    )
    before, files = state(start / COMMANDS[line]), set(start.iterdir())
    result = subprocess.run(
        [sys.executable, "-B", "-c", script, *line.split()], cwd=start, capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "nothing was stored" in result.stderr
    assert (state(start / COMMANDS[line]), set(start.iterdir())) == (before, files)


def worker(path, barrier):
    barrier.wait()
    table, taken = grid(300), []
    for _ in range(6):
        campaign = Campaign.open(path)
        results = answer(campaign.ask(more=True), table)
        taken += results.rows()
        campaign.tell(results)
        campaign.tell(table.head(2))
    return taken


def test_eight_processes_share_one_file(tmp_path):
    campaign, context = create(grid(300), tmp_path / "c"), multiprocessing.get_context("spawn")
    campaign.retire(["a0", "a1"])
    with context.Manager() as manager, ProcessPoolExecutor(8, context) as pool:
        taken = [each for part in pool.map(worker, [tmp_path / "c"] * 8, [manager.Barrier(8)] * 8) for each in part]
    assert len({pull for pull, _, _ in taken}) == len({id for _, id, _ in taken}) == 8 * 6 * 3
    assert set(taken) < set(campaign.pulls().select("pull", "id", "y").rows())
    assert campaign.status().results == len(taken) + 2


def test_a_long_fit_blocks_no_tell(tmp_path, monkeypatch):
    create(grid(6), path := tmp_path / "c")
    choose, fitting, stored = campaign_module.next_batch, threading.Event(), threading.Event()

    def slow(*arguments):
        chosen = choose(*arguments)
        fitting.set()
        assert stored.wait(20)
        return chosen

    monkeypatch.setattr(campaign_module, "next_batch", slow)
    (asker := threading.Thread(target=Campaign.open(path).ask)).start()
    assert fitting.wait(20)
    Campaign.open(path).tell(grid(6).head(3))
    stored.set()
    asker.join()
    assert sorted(Campaign.open(path).pending()["id"]) == ["a3", "a4", "a5"]


def test_a_copy_of_the_file_is_a_whole_backup(tmp_path):
    campaign = plain(path=tmp_path / "c")
    campaign.tell({"id": ["a"] * 500, "y": np.arange(500.0)})
    assert (
        Campaign.open(shutil.copy(tmp_path / "c", tmp_path / "copy")).pulls()["y"].equals(pl.Series(np.arange(500.0)))
    )
