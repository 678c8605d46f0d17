"""The life of a campaign through its Python methods."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import answer, create, grid, plain, play, row

from armful import GP, Campaign, InputError, Space
from armful.campaign import store
from armful.core.limits import LIMITS

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("goal", ["find", "identify", "earn"])
def test_reopening_and_looking_change_no_pick(tmp_path, goal):
    table, reopened = grid(60), []
    create(table, tmp_path / "c", goal=goal)
    for _ in range(6):
        batch = Campaign.open(tmp_path / "c").ask()
        Campaign.open(tmp_path / "c").best()
        Campaign.open(tmp_path / "c").tell(answer(batch, table))
        reopened.append(batch["id"].to_list())
    assert reopened == play(create(table, goal=goal), table, 6)


def test_ask_repeats_the_open_batch():
    campaign = create()
    first = campaign.ask()
    assert first.columns == ["pull", "id", "u", "v", "y"]
    assert campaign.ask().equals(first)
    campaign.tell(answer(first, grid()).head(1))
    assert campaign.ask()["pull"].to_list() == [4, 5, 6]


def test_pandas_in_pandas_out():
    campaign = create(pd.DataFrame(grid().to_dict(as_series=False)))
    batch = campaign.ask()
    batch["y"] = [1.0, np.nan, 2.0]
    campaign.tell(batch)
    assert isinstance(campaign.best(), pd.DataFrame)
    assert (campaign.status().results, campaign.status().pending) == (2, 1)


def test_dry_run_and_undo():
    campaign = create()
    results = answer(campaign.ask(), grid())
    before = campaign.pulls()
    assert campaign.tell(results, dry_run=True).changes["state"].to_list() == ["done"] * 3
    assert campaign.pulls().equals(before)
    campaign.tell(results)
    campaign.tell({"id": ["a39"], "y": ["impossible"]})
    assert (campaign.undo(), campaign.undo()) == (1, 3)
    assert campaign.pulls().equals(before)
    assert campaign.status().arms == 40
    assert campaign.tell(results).stored == 3


def test_available_arms_and_changed_settings():
    campaign = create()
    assert set(campaign.ask(available=["a1", "a2", "a3", "a4"])["id"]) < {"a1", "a2", "a3", "a4"}
    campaign.configure(batch=5, policy="gp-thompson")
    assert len(campaign.ask(more=True)) == 5
    assert campaign.status().policy == "gp-thompson"
    with pytest.raises(InputError, match="99"):
        campaign.configure(batch=99)
    assert campaign.settings.batch == 5


def test_intervals_and_chances_are_calibrated():
    rng, covered, chances, hits = np.random.default_rng(0), [], [], []
    for seed in range(8):
        table = grid(300, seed).with_columns(pl.col("y") + rng.normal(0, 0.1, 300))
        campaign = create(table, batch=10, top=20, seed=seed)
        play(campaign, table, 4)
        best = campaign.best().join(table.with_columns(top=pl.col("y").rank(descending=True) <= 20), on="id")
        assert best["p_top"].sum() == pytest.approx(20, abs=0.1)
        covered += best.filter(n=0).select(pl.col("y").is_between("lower", "upper"))["y"].to_list()
        chances, hits = chances + best["p_top"].to_list(), hits + best["top"].to_list()
    assert 0.85 < np.mean(covered) < 0.99
    likely = np.array(chances) > 0.3
    assert np.mean(np.array(hits)[likely]) == pytest.approx(np.mean(np.array(chances)[likely]), abs=0.15)


def test_earning_estimates_means_not_ranks():
    campaign = create({"id": ["jackpot", "steady", "poor"], "x": [0, 1, 2]}, goal="earn")
    campaign.tell(
        {"id": ["jackpot"] * 400 + ["steady", "poor"] * 200, "y": [0.5, 0.5, 0.5, 18.5] * 100 + [2.5, 1.5] * 200}
    )
    assert campaign.best()["id"][0] == "jackpot"
    assert row(campaign, "jackpot")["estimate"] == pytest.approx(5, abs=0.3)


def test_predict_and_the_models_diagnosis():
    table = grid(200).with_columns(idle=pl.Series(np.random.default_rng(3).random(200)))
    campaign = create(table.head(100))
    campaign.tell(table.head(60))
    assert np.abs(campaign.predict(table.tail(100).drop("id"))["estimate"] - table["y"][100:]).mean() < 0.08
    assert campaign.predict({"id": ["a70"]})["estimate"][0] == pytest.approx(row(campaign, "a70")["estimate"])
    state = campaign.status()
    assert state.held_out["r2"] > 0.8
    assert list(state.columns) == ["u", "v", "idle"]


def test_status_of_identify_from_open_to_certified():
    rng, rates = np.random.default_rng(0), {"a": 0.6, "b": 0.5, "c": 0.45, "d": 0.05}
    campaign, forecasts = plain("abcd", goal="identify", batch=4, repeats=2, trials="n"), []
    while not (state := campaign.status()).done:
        forecasts.append(state)
        batch = campaign.ask()
        campaign.tell(batch.with_columns(y=pl.Series(rng.binomial(50, [rates[id] for id in batch["id"]])), n=50))
    assert (state.certified, state.answer, state.stopping_rule) == (True, ["a"], "beta-binomial")
    assert "d" in forecasts[-1].surely_out
    assert "a" in forecasts[-1].still_open
    assert 1 <= forecasts[-1].rounds_to_go <= 10
    assert campaign.ask().is_empty()


def test_a_spent_budget_is_not_a_certificate():
    campaign = plain(goal="identify", batch=3, rounds=1)
    campaign.tell(campaign.ask().sort("id").with_columns(y=pl.Series([1.5, 2.5, 0.5])))
    state = campaign.status()
    assert (state.done, state.certified, state.answer) == (True, False, ["b"])
    assert "not certified" in state.reason


def test_shares_follow_the_chance_of_being_best():
    campaign = plain(trials="n", minimize="y")
    campaign.tell({"id": list("abc"), "y": [100, 100, 300], "n": [1_000] * 3})
    assert np.allclose(campaign.shares(floor=0.05).sort("id")["share"], [0.475, 0.475, 0.05], atol=0.02)


def test_molecules(tmp_path):
    smiles = ["C" * n + tail for n in range(1, 13) for tail in ("O", "N", "c1ccccc1", "Cl")]
    table = pl.DataFrame({"id": smiles, "smiles": smiles, "y": [len(s) / 20 + 2 * ("c1" in s) for s in smiles]})
    create(table, tmp_path / "c", smiles="smiles").tell(table.gather_every(3))
    assert all("c1" in id for id in Campaign.open(tmp_path / "c").best(8)["id"])
    (tmp_path / "bad.csv").write_text("id,smiles\na,CCO\nb,C1CC\n")
    with pytest.raises(InputError, match=r"line 3.*'C1CC'"):
        create(tmp_path / "bad.csv", smiles="smiles", batch=1)


def test_a_thousand_column_embedding():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(400, 4))
    table = pl.DataFrame(latent @ rng.normal(size=(4, 1_000))).with_columns(
        id=pl.int_range(400), y=pl.Series(latent[:, 0])
    )
    campaign = create(table, batch=10)
    found = np.ravel(play(campaign, table.cast({"id": str}), 4)).astype(int)
    assert np.isin(np.argsort(-latent[:, 0])[:10], found).sum() >= 7


def test_an_approximate_model_says_so():
    campaign = create(gp=GP(inducing=10))
    campaign.tell(grid(25))
    campaign.ask()
    assert "10 inducing points" in campaign.notes[0]


def test_a_space_by_ask_and_tell():
    campaign = create(
        Space({"x": (1e-3, 10.0, "log"), "n": (1, 9), "kind": ["p", "q"]}), minimize="y", batch=4, rounds=8
    )
    campaign.tell({"x": [1.0], "n": [2], "kind": ["p"], "y": [3.0]})
    for _ in range(8):
        campaign.tell(
            campaign.ask().with_columns(
                y=(pl.col("x").log10() + 1) ** 2 + (pl.col("n") - 6) ** 2 / 9 + (pl.col("kind") == "p")
            )
        )
    best = campaign.best(1).row(0, named=True)
    assert (best["n_"], best["kind"]) == (6, "q")
    assert best["x"] == pytest.approx(0.1, rel=0.3)


def eventful(path):
    """A campaign that has been through every kind of event."""
    table = grid(12).with_columns(kind=pl.Series(["=x", "y", None] * 4), flag=pl.col("u") > 0.5)
    campaign = create(table.head(10), path, goal="identify", policy="sequential-halving", rounds=30, noise_sd=0.5)
    play(campaign, table, 9)
    campaign.amend({"pull": [1], "y": [0.25]})
    campaign.withdraw(2)
    campaign.tell(table.tail(1))
    campaign.add_arms(table.head(11))
    campaign.tell({"pull": campaign.ask()["pull"], "y": ["failed", 1, None]})
    campaign.tell({"id": ["a3"], "y": [7]})
    campaign.undo()
    campaign.cancel()
    campaign.retire("a4")
    campaign.configure(batch=2)
    campaign.ask(more=True)
    return campaign


def test_export_rebuilds_the_same_campaign(tmp_path):
    original = eventful(tmp_path / "a")
    original.export(tmp_path / "out")
    copy = Campaign.rebuild(tmp_path / "b", tmp_path / "out")
    assert copy.history().equals(original.history())
    assert copy.best().equals(original.best())
    assert copy.ask(more=True).equals(original.ask(more=True))


@pytest.mark.parametrize("version", range(1, store.FORMAT + 1))
def test_every_stored_format_opens_whole(tmp_path, version):
    campaign = Campaign.open(shutil.copy(STORED / f"format-{version}.armful", tmp_path))
    assert campaign.history().write_csv() == (STORED / f"format-{version}.csv").read_text()
    assert (campaign.settings.policy, campaign.settings.batch) == ("sequential-halving", 2)
    assert campaign.tell(campaign.ask(more=True).with_columns(y=1.0)).stored == 2


def test_migrations_run_in_one_transaction(tmp_path, monkeypatch):
    path = Path(shutil.copy(STORED / "format-1.armful", tmp_path))
    before, newest = path.read_bytes(), store.FORMAT
    monkeypatch.setattr(store, "FORMAT", newest + 2)
    monkeypatch.setitem(store.MIGRATIONS, newest, lambda db: db.execute("CREATE TABLE more (x)"))
    monkeypatch.setitem(store.MIGRATIONS, newest + 1, lambda db: db.execute("DROP TABLE missing"))
    with pytest.raises(InputError):
        Campaign.open(path)
    assert path.read_bytes() == before
    monkeypatch.setitem(store.MIGRATIONS, newest + 1, lambda db: db.execute("DROP TABLE more"))
    Campaign.open(path)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (newest + 2,)


@pytest.mark.parametrize(
    ("what", "limit"), [("arms", 39), ("columns", 3), ("results", 39), ("characters in a cell", 2)]
)
def test_limits_are_refused(monkeypatch, what, limit):
    monkeypatch.setitem(LIMITS, what, limit)
    with pytest.raises(InputError, match=f"past the limit of {limit}"):
        create()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 2.5}, "whole number"),
        ({"goal": "win"}, "find, identify, earn"),
        ({"confidence": 95}, "below 1"),
        ({"tolerence": 1}, "nearest is 'tolerance'"),
        ({"features": ["w"]}, "no column 'w'"),
        ({"features": ["y"]}, "cannot be a feature"),
        ({"policy": "ucb"}, "serves the goal earn"),
        ({"gp": {"kernl": "rbf"}}, "kernl"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        create(**options)


def test_a_slip_flattens_nothing_when_rounds_share_an_effect():
    for goal in ("find", "earn"):
        table = grid(100)
        play(campaign := create(table, batch=10, goal=goal, gp=GP(round_sd="fit")), table, 1)
        campaign.tell(table.tail(30).select("id", "y"))
        campaign.amend({"pull": [1], "y": [5_000]})
        unmeasured = campaign.best().filter(n=0).join(table, on="id")
        assert np.corrcoef(unmeasured["estimate"].rank(), unmeasured["y"].rank())[0, 1] > 0.8


def test_results_at_other_features_are_not_taken_silently():
    campaign = create()
    assert "column u differs" in campaign.tell(campaign.ask().with_columns(u=9.0, y=1.0)).notes[0]
    campaign.tell({"id": ["old"], "u": [350.0], "v": [0.5], "y": [1.0]})
    campaign.undo()
    with pytest.raises(InputError, match="under a new id"):
        campaign.tell({"id": ["old"], "u": [0.35], "v": [0.5], "y": [1.0]})


def test_a_failure_can_turn_out_impossible_and_back():
    campaign = plain()
    campaign.ask(available=["a"])
    for word, arms in (("failed", 3), ("impossible", 2)):
        campaign.tell({"pull": [1], "y": [word]})
        assert campaign.status().arms == arms
    assert "not ranked until restored" in campaign.amend({"pull": [1], "y": [5]}).notes[0]
    campaign.restore("a")
    campaign.tell({"pull": [1], "y": [5]})
    assert campaign.status().arms == 3


def test_bounds_can_be_set_midway():
    (campaign := plain(goal="identify")).tell({"id": list("abc"), "y": [0, 12.5, 3]})
    with pytest.raises(InputError, match="pull 2 lies outside"):
        campaign.configure(bounds=(0, 10))
    campaign.configure(bounds=(0, 100))
    assert campaign.status().stopping_rule == "betting"
