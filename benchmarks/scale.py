"""How time and memory grow with the arms and with the results."""

import csv
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from functools import partial

import numpy as np
import polars as pl

import armful
from armful.models.gp.solve import INDUCING
from benchmarks.common import chosen, header, mean_se, row, seconds
from benchmarks.synthetic import pool
from benchmarks.tables import load

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(line):
    """The time and peak memory of a command, start-up included. A small process in between measures the memory."""
    start = time.perf_counter()
    peak = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, sys.executable, "-m", "armful", *line.split()],
        check=True,
        capture_output=True,
    )
    return f"{time.perf_counter() - start:.2f} s, {int(peak.stdout) / 1024:,.0f} MB"


def arms(arguments):
    header(
        "arms, with 8 features and 1,000 results",
        "`init`",
        "`tell`",
        "`ask` for 96",
        "`best -n 20`",
        "`best`, all arms",
        "`report`",
    )
    for count, ending in ((100_000, "csv"), (1_000_000, "csv"), (1_000_000, "parquet")):
        table, name = pool(count), f"{count}-{ending}"
        getattr(table.drop("y"), f"write_{ending}")(f"arms.{ending}")
        table.head(1_000).select("id", "y").write_csv("results.csv")
        lines = [
            f"init {name} arms.{ending} --id id --maximize y --batch 96 --top 100",
            f"tell {name} results.csv",
            f"ask {name}",
        ]
        lines += [f"best {name} -n 20", f"best {name}", f"report {name} -o page.html"]
        row(f"{count:,}, {ending}", *map(command, lines))
    print(f"\nThe last report has {os.stat('page.html').st_size / 1e6:.1f} MB.")  # noqa: PTH116


def measured(arguments):
    header("measured arms, of 100,000", "fit and 96 picks")
    table = pool(100_000)
    for count in (2_000, 3_000, 20_000):
        campaign = armful.Campaign.create(None, table, id="id", maximize="y", batch=96)
        campaign.logs_notes = False
        campaign.tell(table.head(count).select("id", "y"))
        row(f"{count:,}", f"{seconds(campaign.ask):.2f} s")


def inducing(arguments):
    header(
        "3,000 random results, then 3 rounds of 100: recall of the top 200", "exact", f"{INDUCING:,} inducing points"
    )
    for name, table in (
        ("`gb1`", load(arguments.data, "gb1").rename({"Fitness": "y"})),
        ("made-up, 8 features", pool(50_000)),
    ):
        recalls, top = {3_299: [], INDUCING: []}, set(table.top_k(200, by="y")["id"])
        for seed in range(6):
            for count, found in recalls.items():
                campaign = armful.Campaign.create(
                    None, table, id="id", maximize="y", batch=100, rounds=3, gp=armful.GP(inducing=count)
                )
                campaign.logs_notes = False
                campaign.tell(table.sample(3_000, seed=seed).select("id", "y"))
                for _ in range(3):
                    campaign.tell(campaign.ask().select("id").join(table.select("id", "y"), on="id"))
                found.append(len(top & set(campaign.pulls()["id"])) / 200)
        row(name, *map(mean_se, recalls.values()))


def repeats(arguments):
    header("pulls of 100 arms with features", "one more `tell` and `ask`")
    table, rng = pool(100, 2), np.random.default_rng(0)
    for count in (1_000, 1_000_000):
        campaign = armful.Campaign.create(None, table, id="id", maximize="y", goal="earn", batch=5)
        history = table.select("id", "y")[rng.integers(0, 100, count)]
        campaign.tell(history.with_columns(pl.col("y") + rng.normal(size=count)))

        def round(campaign=campaign):
            campaign.tell(campaign.ask().select("pull").with_columns(y=rng.normal(size=5)))

        row(f"{count:,}", f"{1e3 * seconds(round, 21):.1f} ms")


def ledger(arguments):
    lines = [
        "tell {} bulk.csv",
        "ask {} -o batch.csv",
        "tell {} few.csv",
        "status {}",
        "best {}",
        "undo {}",
        "history {}",
        "export {0} {0}.out",
    ]
    header(
        "stored results, of 1,000 arms",
        "`tell` them all",
        "`ask`",
        "`tell` 10",
        "`status`",
        "`best`",
        "`undo`",
        "`history`",
        "`export`",
    )
    rng = np.random.default_rng(0)
    for count in (100_000, 1_000_000):
        armful.Campaign.create(f"ledger{count}", {"id": np.arange(1_000)}, id="id", maximize="y", goal="earn", batch=10)
        for name, size in (("bulk.csv", count), ("few.csv", 10)):
            pl.DataFrame({"id": rng.integers(0, 1_000, size), "y": rng.normal(size=size)}).write_csv(name)
        row(f"{count:,}", *(command(line.format(f"ledger{count}")) for line in lines))


def ads(arguments):
    rng, ids = np.random.default_rng(0), [f"ad{at}" for at in range(100_000)]
    views = rng.integers(100, 5_000, len(ids))
    pl.DataFrame({"id": ids, "clicks": rng.binomial(views, rng.beta(2, 90, len(ids))), "views": views}).write_csv(
        "counts.csv"
    )
    floor, ours = [], []

    def insert(path):
        with closing(sqlite3.connect(path)) as db, db, open("counts.csv", newline="") as file:  # noqa: PTH123
            db.execute("CREATE TABLE counts (id TEXT, clicks INTEGER, views INTEGER)")
            db.executemany("INSERT INTO counts VALUES (?, ?, ?)", csv.reader(file))

    def slate(path):
        campaign = armful.Campaign.open(path)
        campaign.tell("counts.csv")
        campaign.ask()

    for at in range(5):
        armful.Campaign.create(
            f"ads{at}", {"id": ids}, id="id", maximize="clicks", trials="views", goal="earn", batch=20
        )
        floor.append(seconds(lambda at=at: insert(f"floor{at}")))
        ours.append(seconds(lambda at=at: slate(f"ads{at}")))
    header("100,000 ads", "read the CSV and insert its rows", "open, `tell` and `ask`", "ratio")
    row(
        "median of 5",
        f"{np.median(floor):.3f} s",
        f"{np.median(ours):.3f} s",
        f"{np.median(ours) / np.median(floor):.1f} ×",
    )


def startup(arguments):
    armful.Campaign.create("small", table := pool(500, 3), id="id", maximize="y", batch=8).tell(table.head(40))
    header("`armful --help`", "`armful ask`, 500 arms and 40 results", "`import botorch`")
    lines = (["-m", "armful", "--help"], ["-m", "armful", "ask", "small", "--more"], ["-c", "import botorch"])
    calls = [partial(subprocess.run, [sys.executable, *line], check=True, capture_output=True) for line in lines]
    row(*(f"{seconds(call, 7):.2f} s" for call in calls))


def main(arguments):
    arguments.data = arguments.data.absolute()
    parts = {part.__name__: part for part in (arms, measured, inducing, repeats, ledger, ads, startup)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in chosen(parts, arguments.only).values():
            part(arguments)
