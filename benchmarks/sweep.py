"""The time of every command and public function, for every goal and policy, at three sizes. It shows the worst gaps."""

import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
import polars as pl

import armful
from armful.policies import POLICIES
from benchmarks.common import chosen, header, row, seconds
from benchmarks.synthetic import pool

SIZES = [(100, 30, 4), (5_000, 300, 24), (50_000, 3_000, 240)]  # Arms, results and batch.
HEADS = [f"{arms:,} arms, {results:,} results, K = {batch}" for arms, results, batch in SIZES]


def begun(size, seed, path=None, **options):
    """A campaign and results for it. Independent arms get a result each, and then the further ones."""
    arms, results, batch = size
    table, rng = pool(arms, 5, 2, seed), np.random.default_rng(seed)
    campaign = armful.Campaign.create(path, table, id="id", maximize="y", batch=batch, rounds=10**5, **options)
    campaign.logs_notes = False
    rows = np.append(np.arange(arms * ("features" in options)), rng.integers(0, arms, results))
    return campaign, table, table[rows].select("id", pl.col("y") + rng.normal(0, 0.3, len(rows)))


def tell_and_ask(campaign, results):
    campaign.tell(results)
    campaign.ask()


def policies(seed):
    header("policy: `tell` and `ask`", *HEADS)
    for name, kind in POLICIES.items():
        options = {"goal": kind.goals[0], "policy": name, "noise_sd": 0.3} | ({} if kind.needs_gp else {"features": []})
        campaigns = (begun(size, seed, **options) for size in SIZES)
        row(f"`{name}`", *(f"{seconds(partial(tell_and_ask, each, told)):.3f} s" for each, _, told in campaigns))


def methods(seed):
    header("method, on a newly opened campaign", *HEADS)
    for goal, features in [("find", {})] + [
        (goal, each) for goal in ("identify", "earn") for each in ({}, {"features": []})
    ]:
        times = {}
        for size in SIZES:
            path = f"{goal}-{len(features)}-{size[0]}"
            campaign, table, results = begun(size, seed, path, goal=goal, top=5, **features)
            campaign.tell(results)
            calls = dict.fromkeys(("best", "status", "shares", "history"), ()) | (
                {} if features else {"predict": (table,)}
            )
            calls |= {"report": ("page.html",), "export": (f"{path}.out",), "ask": (), "cancel": (), "undo": ()}
            for name, given in calls.items():
                (opened := armful.Campaign.open(path)).logs_notes = False
                times.setdefault(name, []).append(seconds(partial(getattr(opened, name), *given)))
        for name, each in times.items():
            row(f"`{name}`, {goal}, {'independent' if features else 'features'}", *(f"{took:.3f} s" for took in each))


def commands(seed):
    header("command", *HEADS)
    times = {}
    for arms, results, batch in SIZES:
        table = pool(arms, 5, 2, seed)
        table.write_csv("arms.csv")
        table.head(results).select("id", "y").write_csv("results.csv")
        table.head(batch).select("id", y=0.5).write_csv("amended.csv")
        table.head(batch).with_columns("new" + pl.col("id")).write_csv("more.csv")
        columns, c = f"arms.csv --id id --maximize y --batch {batch} --top 10", f"c{arms}"
        lines = [f"init {c} {columns}", f"tell {c} results.csv", f"ask {c} -o {c}.xlsx", f"pending {c}", f"best {c}"]
        lines += [f"status {c}", f"predict {c} arms.csv", f"shares {c}", f"report {c} -o page.html", f"history {c}"]
        lines += [f"amend {c} amended.csv", f"cancel {c} --all", f"withdraw {c} 1", f"add {c} more.csv", f"undo {c}"]
        lines += [f"retire {c} 1", f"restore {c} 1", f"configure {c} --batch 3", f"export {c} {c}.out"]
        lines += [f"rebuild {c}.copy {c}.out", f"replay {columns} --rounds 5 --runs 4"]
        lines += [f"simulate --table arms.csv --column y --batch {batch} --rounds 100 --runs 20"]
        lines += [f"plan --arms {arms} --top 5 --gap 0.5 --sd 1 --batch {batch}"]
        for line in lines:
            call = partial(
                subprocess.run, [sys.executable, "-m", "armful", *line.split()], check=True, capture_output=True
            )
            times.setdefault(line.split()[0], []).append(seconds(call))
    for name, each in times.items():
        row(f"`{name}`", *(f"{took:.2f} s" for took in each))


def searches(seed):
    header("search, over 6 parameters", "small", "usual", "ten times that")
    space = {f"x{at}": (0.0, 1.0) for at in range(6)}

    def function(epochs=1, **x):
        return float(np.cos(7 * np.array([*x.values()])).sum()) + 1 / epochs

    for policy in ("gp-lookahead", "gp-thompson"):
        run = partial(armful.optimize, function, space, batch=8, seed=seed, policy=policy)
        row(
            f"`optimize`, `{policy}`: 24, 100, 1,000 calls",
            *(f"{seconds(partial(run, budget=n)):.2f} s" for n in (24, 100, 1_000)),
        )
    run = partial(armful.hyperband, function, space, seed=seed)
    row(
        "`hyperband`: up to 9, 81, 729 epochs",
        *(f"{seconds(partial(run, max_resource=n)):.2f} s" for n in (9, 81, 729)),
    )


def main(arguments):
    parts = {part.__name__: part for part in (policies, methods, commands, searches)}
    tell_and_ask(*begun(SIZES[0], 0)[::2])  # Imports are not timed in Python.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in chosen(parts, arguments.only).values():
            part(arguments.seed)
