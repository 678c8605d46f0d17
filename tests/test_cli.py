import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import answer, grid

from armful.cli import main
from armful.policies import POLICIES
from armful.simulation.studies import STUDIES

INIT = "init c.armful arms.csv --id id --features u,v --maximize y --goal find --batch 4 --top 3"


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


@pytest.fixture
def begun(run):
    grid().write_csv("arms.csv")
    run(INIT)
    for _ in range(3):
        answer(table(run("ask c.armful")), grid()).write_csv("results.csv")
        run("tell c.armful results.csv")
    return run


def status(run):
    return json.loads(run("status c.armful --json").stdout)


def test_help_loads_no_numerical_library():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "armful", "--help"], capture_output=True, text=True
    )
    assert "init" in loaded.stdout
    assert not {line.split("|")[-1].strip() for line in loaded.stderr.splitlines()} & {"numpy", "scipy", "polars"}


@pytest.mark.parametrize("name", main.commands)
def test_each_help_has_an_example_and_fits_the_list(run, name):
    assert f"armful {name}" in run([name, "--help"]).stdout.split("Example:")[1]
    assert not main.commands[name].get_short_help_str(70).endswith("...")


def test_init_says_how_it_read_each_column(run):
    grid().with_columns(kind=pl.Series(["x", "y"] * 20), wet=pl.col("u") > 0.5).write_csv("arms.csv")
    said = run("init c.armful arms.csv --id id --maximize y --batch 2")
    assert said.stdout == ""
    kinds = dict(line.split()[:2] for line in said.stderr.splitlines()[2:6])
    assert kinds == {"u": "number", "v": "number", "kind": "category", "wet": "boolean"}


def test_reading_a_campaign(begun):
    assert status(begun).items() >= {"done": False, "results": 12, "pending": 0}.items()
    best = json.loads(begun("best c.armful --json").stdout)
    assert list(best[0]) == ["id", "estimate", "lower", "upper", "p_top", "n"]
    assert best[0]["id"] in grid().top_k(3, by="y")["id"]
    assert table(begun("best c.armful -n 5"))["id"].to_list() == [row["id"] for row in best[:5]]
    assert "12 in, 0 pending" in begun("status c.armful").stdout
    assert table(begun("predict c.armful arms.csv"))["estimate"].max() == pytest.approx(best[0]["estimate"])
    assert table(begun("shares c.armful"))["share"].sum() == pytest.approx(1)
    assert table(begun("history c.armful --current"))["state"].to_list() == ["done"] * 12
    begun("report c.armful -o page.html")
    assert best[0]["id"] in Path("page.html").read_text(encoding="utf-8").split("</header>")[0]


def test_the_life_of_a_pull(begun):
    begun("ask c.armful -o batch.xlsx")
    assert table(begun("pending c.armful"))["pull"].to_list() == [13, 14, 15, 16]
    begun("cancel c.armful 13")
    Path("late.csv").write_text("pull,y\n14,0.5\n15,failed\n")
    assert table(begun("tell c.armful late.csv --dry-run"))["state"].to_list() == ["done", "failed"]
    assert status(begun)["pending"] == 3
    begun("tell c.armful late.csv")
    Path("fixed.csv").write_text("pull,y\n14,0.7\n")
    assert "use amend" in begun("tell c.armful fixed.csv", 2).stderr
    begun("amend c.armful fixed.csv")
    begun("withdraw c.armful 1")
    assert status(begun).items() >= {"results": 12, "pending": 1, "failed": 1}.items()
    assert table(begun("history c.armful")).filter(pull=14)["y"].to_list() == [None, 0.5, 0.7]
    begun("undo c.armful")
    assert status(begun).items() >= {"results": 11, "pending": 3, "failed": 0}.items()


def test_changing_arms_and_settings(begun):
    Path("more.csv").write_text("id,u,v\nnew1,0.4,0.1\nnew2,0.9,0.9\n")
    begun("add c.armful more.csv")
    begun("retire c.armful a1 a2 a3")
    begun("restore c.armful a2")
    assert status(begun)["arms"] == 40
    begun("configure c.armful --batch 2 --policy gp-thompson --kernel rbf")
    assert set(table(begun("ask c.armful --available more.csv"))["id"]) == {"new1", "new2"}
    begun("configure c.armful --unset policy")
    settings = json.loads(begun("configure c.armful").stdout)
    assert (settings["batch"], settings["policy"], settings["gp"]["kernel"]) == (2, None, "rbf")
    begun("export c.armful plain")
    begun("rebuild copy.armful plain")
    assert begun("ask copy.armful --more").stdout == begun("ask c.armful --more").stdout


def test_a_filled_sheet_is_not_written_over(begun):
    answer(table(begun("ask c.armful")), grid()).write_csv("batch.csv")
    before = Path("batch.csv").read_text()
    for line in ("ask c.armful", "pending c.armful", "best c.armful", "history c.armful", "predict c.armful arms.csv"):
        assert "not stored yet" in begun(f"{line} -o batch.csv", 2).stderr
    assert "must end in .html" in begun("report c.armful -o batch.csv", 2).stderr
    assert Path("batch.csv").read_text() == before


def test_a_told_sheet_with_the_users_own_notes_is_kept(begun):
    answer(table(begun("ask c.armful")), grid()).with_columns(note=pl.lit("muddy")).write_csv("batch.csv")
    begun("tell c.armful batch.csv")
    assert "batch.1.csv" in begun("ask c.armful -o batch.csv").stderr
    assert "muddy" in Path("batch.1.csv").read_text()
    begun("ask c.armful -o batch.csv")
    assert not Path("batch.2.csv").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tell c.armful unknown.csv", "unknown.csv, line 3, column 'id': 'a400' is not a known id"),
        ("tell c.armful word.csv", "word.csv, line 2, column 'y': 'high' is not a number"),
        ("tell c.armful arms_only.csv", "there is no column 'y'"),
        ("tell c.armful missing.csv", "cannot read missing.csv"),
        (INIT, "already exists"),
        ("init d.armful arms.csv --id id --maximize y --batch 41", "more than the 40 arms"),
        ("init d.armful arms.csv --id id --maximize y --lengthscale wide", "--lengthscale wide"),
        ("ask arms.csv", "not a campaign"),
        ("configure c.armful --policy ucb", "serves the goal earn"),
        ("simulate --means 2,3 --reward bernoulli --rounds 5", "between 0 and 1"),
        ("simulate --means 1,2 --rounds 5 --policy thomson", "the nearest is 'thompson'"),
        ("replay arms_only.csv --id id --maximize y --rounds 2", "there is no column 'y'"),
        ("plan --arms 5 --gap 0.1", "either rate"),
        ("study nothing", "must be one of"),
    ],
)
def test_bad_input_exits_with_2_and_stores_nothing(begun, line, message):
    Path("unknown.csv").write_text("id,y\na39,1\na400,2\n")
    Path("word.csv").write_text("id,y\na39,high\n")
    Path("arms_only.csv").write_text("id,u\na1,1\na2,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in begun(line, 2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_space_from_toml(run):
    Path("space.toml").write_text('rate = {low = 1e-4, high = 1, log = true}\nkind = {choices = ["a", "b"]}\n')
    run("init c.armful space.toml --minimize loss --batch 4")
    for _ in range(6):
        loss = (pl.col("rate").log10() + 2) ** 2 + (pl.col("kind") == "a")
        table(run("ask c.armful")).with_columns(loss=loss).write_csv("results.csv")
        run("tell c.armful results.csv")
    best = table(run("best c.armful")).row(0, named=True)
    assert (best["kind"], best["rate"]) == ("b", pytest.approx(0.01, rel=0.2))


def test_replay_simulate_plan_and_policies(run):
    grid(200).write_csv("arms.csv")
    line = "replay arms.csv --id id --maximize y --batch 4 --top 10 --rounds 5 --runs 4 --json -o replay.html"
    recalls = {name: each["recall"] for name, each in json.loads(run(line).stdout)["policies"].items()}
    assert recalls["gp-lookahead"] > 3 * recalls["random"]
    line = "simulate --means 0.7,0.6,0.5 --reward bernoulli --policy thompson --policy random --rounds 300 --runs 50"
    policies = json.loads(run(f"{line} --json").stdout)["policies"]
    assert policies["thompson"]["regret"] + 10 < policies["random"]["regret"] == pytest.approx(30, abs=1)
    assert table(run(line))["regret_se"].to_list() == [each["regret_se"] for each in policies.values()]
    plan = json.loads(run("plan --arms 5 --gap 1 --sd 1 --batch 5 --json").stdout)
    assert 5 * plan["rounds"] == plan["pulls"] <= plan["pulls_at_most"]
    assert [row["name"] for row in json.loads(run("policies --json").stdout)] == list(POLICIES)


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_draws_its_page(run, name):
    assert table(run(f"study {name} --runs 2 --workers 1"))["policy"].to_list() == list(STUDIES[name].entries)
    assert 'id="figure-pulls"' in Path(f"{name}.html").read_text(encoding="utf-8")


def test_the_demo_says_that_its_field_is_made_up(run):
    assert "not real" in run("demo --keep out").stdout
    assert json.loads(run("status out/demo.armful --json").stdout)["done"]
