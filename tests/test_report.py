"""Pages as a browser shows them."""

import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from helpers import create, grid, plain, play

import armful

HOSTILE = ["</script><b id=leak>", "<img src=x onerror=\"document.title='run'\">", "<a href='x'>link</a>", "a & b"]


@pytest.fixture
def rendered(tmp_path):
    """The page's document after its scripts have run, without them."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    quiet = [
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    flags = ["headless", "dump-dom", f"user-data-dir={tmp_path / 'profile'}", *quiet] + ["no-sandbox"] * (
        os.geteuid() == 0
    )

    def render(report):
        report.saved(page := tmp_path / "page.html")
        command = [chromium, *(f"--{flag}" for flag in flags), page.as_uri()]
        document = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        document = re.sub(r"<script.*?</script>", "", document, flags=re.S)
        assert document.count("figure js-plotly-plot") == len(report.figures) > 0
        return document

    return render


def test_the_page_opens_with_the_answer_and_draws_a_map(rendered):
    table = grid(200)
    play(campaign := create(table, batch=6, top=5), table, 4)
    campaign.tell({"pull": campaign.ask()["pull"][:1], "y": ["failed"]})
    report = campaign.report()
    assert set(report.figures) == {"ranking", "progress", "estimate", "uncertainty", "held_out"}
    assert [len(trace.x) for trace in report.figures["estimate"].data[1:]] == [24, 5]
    opening, rest = rendered(report).split("</header>")
    assert campaign.best()["id"][0] in opening
    assert "Keep going" in opening
    assert "5 pending, 1 failed" in rest


def test_users_text_stays_text(rendered):
    table = grid(40).with_columns(id=pl.Series([f"{HOSTILE[at % 4]}{at}" for at in range(40)]))
    table = table.with_columns(pl.Series(HOSTILE[0], HOSTILE * 10))
    play(campaign := create(table, batch=8), table, 3)
    campaign.ask()
    document = rendered(campaign.report())
    assert "<title>Campaign</title>" in document
    assert "&lt;/script&gt;" in document
    assert not re.search(r"<(b|img|a)[ >]", re.sub(r'="[^"]*"', "", document))


def test_a_simulations_page(rendered):
    result = armful.simulate(armful.Environment([0.6, 0.5], "bernoulli"), ["ucb", "thompson"], rounds=200, runs=20)
    assert "thompson has the lowest regret" in rendered(result.report())


def test_a_certified_answer_says_to_stop():
    campaign = plain(goal="identify", trials="n_")
    assert "nothing to rank" in campaign.report().summary[0]
    campaign.tell({"id": list("abc"), "y": [100, 600, 200], "n_": [1_000] * 3})
    assert campaign.report().summary[0].startswith("The best arm is b")
    assert "You can stop" in campaign.report().summary[-2]


def test_the_page_does_not_grow_with_the_arms():
    sizes = []
    for arms in (2_000, 100_000):
        x = np.random.default_rng(0).random((arms, 2))
        table = pl.DataFrame({"id": np.arange(arms), "u": x[:, 0], "v": x[:, 1], "y": np.sin(5 * x).sum(axis=1)})
        (campaign := create(table)).tell(table.head(100))
        sizes.append(len(campaign.report().html.encode()))
    assert sizes[1] < 1.01 * sizes[0] < 10e6


@pytest.mark.parametrize(
    "space", [{"x": (0.0, 1.0)}, {"x": (1e-3, 1.0, "log"), "n": (1, 9)}, {"x": (0.0, 1.0), "c": ["a", "b"]}]
)
def test_a_searchs_page(space):
    result = armful.optimize(lambda x, **others: (x - 0.4) ** 2, space, batch=4, budget=16)
    assert {"ranking", "held_out"} < set(result.campaign.report().figures)
