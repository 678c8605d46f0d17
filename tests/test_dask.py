"""A real cluster of worker processes, on loopback."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import grid

import armful


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_simulations_and_replays_are_the_same_on_a_cluster(client, run):
    options = {"id": "id", "maximize": "y", "batch": 3, "top": 4, "rounds": 3, "runs": 4}
    assert armful.replay(grid(), executor=client, **options).runs.equals(armful.replay(grid(), **options).runs)
    line = "simulate --means 1,2,3 --policy ucb --policy thompson --rounds 30 --json"
    assert json.loads(run(f"{line} --scheduler {client.scheduler.address}").stdout) == json.loads(run(line).stdout)


def test_a_worker_killed_in_a_simulation_loses_nothing(client):
    client.wait_for_workers(2)
    victim = next(iter(client.run(os.getpid).values()))
    options = {
        "environment": armful.Environment(np.linspace(0, 1, 3_000)),
        "policies": "thompson",
        "rounds": 30,
        "runs": 300,
    }

    def progress(done, total):
        if done == 2:
            os.kill(victim, signal.SIGKILL)

    assert armful.simulate(**options, executor=client, progress=progress).runs.equals(armful.simulate(**options).runs)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_a_worker_killed_in_a_search_loses_nothing(client, tmp_path):
    marker = str(tmp_path / "killed")

    def function(x):
        if x > 0.5 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return (x - 0.3) ** 2

    options = {"space": {"x": (0.0, 1.0)}, "batch": 4, "budget": 12}
    result = armful.optimize(function, executor=client, **options)
    assert Path(marker).exists()
    assert result.trials.equals(armful.optimize(function, **options).trials)
