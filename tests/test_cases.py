"""The kinds of fault that users of such tools run into, one test for each."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from helpers import answer, create, grid, plain, play, row
from scipy.spatial.distance import pdist

from armful import Campaign, Environment, InputError, simulate
from armful.tables.read import read
from armful.tables.write import write


def test_duplicates_in_a_batch():
    for repeats, distinct in ((1, 3), (3, 1)):
        campaign = plain("abcdefghij", batch=3, repeats=repeats, trials="n")
        campaign.tell({"id": list("abcdefghij"), "y": [900] + [10] * 9, "n": [1_000] * 10})
        ids = campaign.ask()["id"]
        assert (len(ids), ids.n_unique(), ids[0]) == (3, distinct, "a")


def test_repeats_across_rounds():
    table = grid(12)
    assert sorted(np.ravel(play(create(table), table, 4))) == sorted(table["id"])


def test_pending_pulls_are_not_ignored(tmp_path):
    campaign = create(grid(10), tmp_path / "c", batch=5)
    first = campaign.ask()
    command = [sys.executable, "-m", "armful", "ask", str(tmp_path / "c"), "--more"]
    second = pl.read_csv(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len({*first["id"], *second["id"]}) == campaign.status().pending == 10
    campaign.cancel(first["pull"][2])
    assert campaign.ask(more=True)["id"].to_list() == [first["id"][2]]


def test_the_pool_runs_out():
    table = grid(4)
    campaign = create(table)
    play(campaign, table, 1)
    last = campaign.ask()
    assert len(last) == 1
    assert "last batch" in campaign.notes[0]
    assert not campaign.status().done
    campaign.tell(answer(last, table))
    assert campaign.status().done
    assert campaign.ask().is_empty()


def test_k_above_n(tmp_path):
    with pytest.raises(InputError, match=r"8 .* 5 arms"):
        create(grid(5), tmp_path / "c", batch=8)
    assert not list(tmp_path.iterdir())


def test_cold_start():
    table = grid(400)
    for results in (0, 1):
        campaign = create(table, batch=11)
        campaign.tell(table.head(results))
        batch = campaign.ask()
        assert batch["id"].n_unique() == 11
        assert pdist(batch.select("u", "v").to_numpy()).min() > 0.13  # Random picks reach this once in twenty times.


def test_degenerate_features():
    table = grid(20).with_columns(
        same=pl.lit(7), tiny=1 + pl.col("u") * 1e-9, holes=pl.when(pl.col("v") > 0.3).then("v")
    )
    table = pl.concat([table, table.head(1).with_columns(id=pl.lit("twin"))])
    campaign = create(table)
    details = {column["column"]: column["detail"] for column in campaign.columns()}
    assert "constant" in details["same"]
    assert "barely varies" in details["tiny"]
    assert "empty cells" in details["holes"]
    assert len(set(np.ravel(play(campaign, table, 7)))) == 21
    assert np.isfinite(campaign.best().drop("id").to_numpy()).all()


@pytest.mark.parametrize("goal", ["find", "identify", "earn"])
@pytest.mark.parametrize("features", [None, []])
@pytest.mark.parametrize("values", [[2.5] * 12, [0.0] * 12, [0] * 11 + [3.0], [1e-30, 2e-30] * 6, [1e30, 2e30] * 6])
def test_degenerate_outcomes(goal, features, values):
    campaign = create(goal=goal, features=features)
    campaign.tell({"id": grid()["id"][:12], "y": values})
    assert campaign.ask()["id"].n_unique() == 3
    assert np.isfinite(campaign.best().drop("id").to_numpy()).all()
    assert not campaign.status().done


@pytest.mark.parametrize("goal", ["find", "identify", "earn"])
def test_an_outlier_is_named_kept_and_flattens_nothing(goal):
    table = grid(60).with_columns(y=1 + pl.col("u") / 5)
    campaign = create(table, goal=goal)
    receipt = campaign.tell({"id": table["id"][:30], "y": [-1e6, *table["y"][1:30]]})
    assert "-1e+06 for 'a0'" in receipt.notes[0]
    assert campaign.status().results == 30
    others = campaign.best().filter(pl.col("id") != "a0").join(table, on="id")
    assert others.select(pl.corr("estimate", "y", method="spearman")).item() > 0.8
    assert (others["estimate"] - others["y"]).abs().median() < 0.03


@pytest.mark.parametrize("goal", ["find", "identify", "earn"])
def test_units_and_direction(goal):
    table = grid(80)
    other = table.with_columns(u=3 - 1_000 * pl.col("u"), v=pl.col("v") * 1e-4 + 7, y=50 - 200 * pl.col("y"))
    first, second = create(table, goal=goal), create(other, minimize="y", goal=goal)
    assert play(first, table, 5) == play(second, other, 5)
    ours, theirs = first.best(), second.best()
    assert np.allclose(
        50 - 200 * ours.select("estimate", "lower", "upper").to_numpy(),
        theirs.select("estimate", "upper", "lower"),
        atol=1e-3,
    )


def test_missing_results(tmp_path):
    campaign, sheet = create(batch=4), tmp_path / "r.csv"
    ids = campaign.ask()["id"]
    sheet.write_text(f"id,y\n{ids[0]},1.5\n{ids[1]},inf\n")
    with pytest.raises(InputError, match=r"line 3.*'inf'"):
        campaign.tell(sheet)
    sheet.write_text(f"id,y\n{ids[0]},\n{ids[1]},NaN\n{ids[2]},n/a\n{ids[3]},2\n")
    campaign.tell(sheet)
    assert campaign.pulls().select("state", "y").rows() == [
        ("pending", None),
        ("failed", None),
        ("failed", None),
        ("done", 2),
    ]


def test_one_bad_row(tmp_path):
    table, sheet = grid(200), tmp_path / "r.csv"
    campaign = create(table)
    sheet.write_text(table.head(95).select("id", "y").write_csv() + "a1x77,1.0\n")
    with pytest.raises(InputError, match=r"r.csv, line 97, column 'id': 'a1x77' .*nearest is 'a177'"):
        campaign.tell(sheet)
    assert campaign.status().results == 0


@pytest.mark.parametrize("goal", ["find", "identify", "earn"])
@pytest.mark.parametrize("columns", [["pull", "id", "y"], ["id", "y"]])
def test_told_twice(tmp_path, goal, columns):
    table, sheet, days = grid(), tmp_path / "r.csv", []
    campaign = create(table, goal=goal)
    for day in range(1, 4):
        days.append(answer(campaign.ask(), table).with_columns(pl.col("y") + day / 7).select(columns))
        pl.concat(days).write_csv(sheet)
        assert campaign.tell(sheet).stored == 3
        assert campaign.tell(sheet).stored == campaign.tell(pl.concat(days).reverse()).stored == 0
    changed = pl.concat(days)
    changed[1, "y"] = 99.0
    with pytest.raises(InputError, match="amend"):
        campaign.tell(changed)
    assert campaign.status().results == 9


def test_equal_results_of_new_pulls_all_count():
    campaign = plain("ab", batch=2)
    for _ in range(6):
        campaign.tell({"id": campaign.ask()["id"].sort(), "y": [1, 0]})
    assert campaign.status().results == 12


def test_replicates():
    campaign = plain()
    campaign.tell({"id": ["a"] * 3, "y": [1.0, 1.4, 0.9]})
    assert row(campaign, "a")["n"] == 3


@pytest.mark.parametrize("features", [None, []])
@pytest.mark.parametrize("goal", ["find", "earn"])
def test_known_errors(features, goal):
    campaign = create(goal=goal, stderr="se", features=features)
    campaign.tell({"id": ["a0", "a0"], "y": [10, 20], "se": [0.1, 10]})
    assert row(campaign, "a0")["estimate"] == pytest.approx(10, abs=0.1)
    with pytest.raises(InputError, match="standard error"):
        campaign.tell({"id": ["a1"], "y": [1], "se": [-1]})


def test_counts():
    campaign = plain(trials="n")
    for successes, message in ((40, "more successes"), (0.02, "not a rate")):
        with pytest.raises(InputError, match=message):
            campaign.tell({"id": ["a"], "y": [successes], "n": [30]})
    campaign.tell({"id": ["a"], "y": [3], "n": [30]})
    before = campaign.best().drop("n")
    campaign.tell({"id": ["b"], "y": [0], "n": [0]})
    assert campaign.best().drop("n").equals(before)


@pytest.mark.parametrize("noise_sd", [3.0, None])
def test_winners_curse(noise_sd):
    noise = np.random.default_rng(0).normal(0, 3, 50)
    campaign = plain(["lucky", "steady"], goal="identify", noise_sd=noise_sd)
    campaign.tell({"id": ["lucky"] + ["steady"] * 50, "y": [10, *(9 + noise - noise.mean())]})
    lucky, steady = row(campaign, "lucky"), row(campaign, "steady")
    assert not campaign.status().done
    assert lucky["p_top"] < 0.7
    assert lucky["lower"] < steady["lower"]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "tsv", "parquet"])
def test_ids_that_look_like_numbers_dates_or_formulas(tmp_path, ending):
    ids = ["007", "7", "1e5", "NA", "2024-01-05", "MARCH1", "1.10", "TRUE", "=1+1", "<script>", "'x", "@a", 'é,"ü']
    table, arms = pl.DataFrame({"id": ids}), tmp_path / f"arms.{ending}"
    table.write_csv(arms) if ending in ("csv", "tsv") else write(table, arms)
    campaign = create(arms, goal="earn", batch=len(ids))
    write(campaign.ask(), sheet := tmp_path / f"batch.{ending}")
    assert ending != "csv" or ",=1+1" not in sheet.read_text()
    write(campaign.ask().drop("pull").with_columns(y=1.5), sheet)
    campaign.tell(sheet)
    assert sorted(campaign.best().filter(n=1)["id"]) == sorted(ids)
    assert len(read(sheet, ["id"])) == len(ids)


def test_failure():
    table = grid(6)
    campaign = create(table, batch=6)
    ids = campaign.ask()["id"]
    campaign.tell({"id": ids, "y": ["failed", "impossible", 1, 2, 3, 4]})
    assert campaign.ask()["id"].to_list() == [ids[0]]
    assert (campaign.status().results, campaign.status().failed) == (4, 2)
    assert ids[1] not in campaign.best()["id"]


@pytest.mark.parametrize("goal", ["find", "earn"])
def test_correction(goal):
    messy, clean = create(goal=goal), create(goal=goal)
    messy.tell({"id": ["a0", "a1", "a2", "a3", "a4"], "y": [950, 8, 7, 3, 6.5]})
    messy.best()
    messy.amend({"id": ["a0"], "y": [9.5]})
    messy.withdraw(4)
    clean.tell({"id": ["a0", "a1", "a2", "a4"], "y": [9.5, 8, 7, 6.5]})
    assert messy.best().equals(clean.best())
    assert messy.history("a0")["y"].to_list() == [950, 9.5]
    assert messy.history("a3")["state"].to_list() == ["done", "withdrawn"]


def test_arms_change():
    table = grid(21)
    campaign = create(table.head(20))
    play(campaign, table, 1)
    before, gone = campaign.pulls(), campaign.ask()["id"][0]
    assert campaign.add_arms(table.reverse()) == campaign.retire(gone) == 1
    assert campaign.pulls().head(3).equals(before)
    assert campaign.tell(table.filter(id=gone)).changes["pull"].to_list() == [4]
    assert set(campaign.best()["id"]) == set(table["id"]) - {gone}
    campaign.restore(gone)
    assert row(campaign, gone)["n"] == 1


def test_outside_history():
    table = grid(90)
    campaign = create(table.head(30))
    campaign.tell(table.tail(60))
    assert campaign.best()["id"][0] in table.head(30).top_k(2, by="y")["id"]
    assert sorted(np.ravel(play(campaign, table, 10))) == sorted(table["id"][:30])


def test_late_results():
    campaign = plain("abcd", batch=4)
    first, second = campaign.ask(), campaign.ask(more=True)
    campaign.tell(second.with_columns(y=pl.col("pull") * 1.5))
    campaign.tell(first.head(2).with_columns(y=pl.col("pull") * 1.5))
    assert campaign.pulls()["y"].to_list() == [1.5, 3, None, None, 7.5, 9, 10.5, 12]
    assert campaign.pending()["pull"].to_list() == [3, 4]


def test_drift():
    campaign = plain("ab", batch=2, trials="n", half_life=2)
    for round in range(1, 21):
        campaign.tell(campaign.ask().sort("id").with_columns(y=pl.Series([80, 20] if round < 11 else [30, 60]), n=100))
    assert campaign.best()["id"][0] == "b"
    assert "every 2 rounds" in campaign.status().notes[0]


@pytest.mark.parametrize(("goal", "features"), [("find", None), ("find", []), ("earn", []), ("identify", [])])
def test_row_order(goal, features):
    table = grid(20).sort("y", descending=True).with_row_index("place")
    firsts = [
        create(table, goal=goal, seed=seed, features=features or (["u", "v"] if features is None else [])).ask()[
            "place"
        ]
        for seed in range(60)
    ]
    assert pl.concat(firsts).mean() == pytest.approx(9.5, abs=1.5)


def test_daily_peeking():
    result = simulate(
        Environment([0.05, 0.05], "bernoulli", trials=1_000), goal="identify", batch=2, rounds=60, runs=2_000
    )
    assert result.summary["certified"][0] <= 0.05


@pytest.mark.parametrize("policy", [None, "ucb", "kl-ucb", "thompson"])
def test_unseen_arms(policy):
    campaign = plain(batch=2, policy=policy, trials="n")
    campaign.tell({"id": ["a"], "y": [0], "n": [50]})
    assert sorted(campaign.ask()["id"]) == ["b", "c"]


def test_stored_files(tmp_path):
    newer, cut, foreign, flipped = (tmp_path / name for name in ("newer", "cut", "foreign", "flipped"))
    create(grid(3_000), newer).tell(grid(9))
    whole = newer.read_bytes()
    cut.write_bytes(whole[: len(whole) // 2])
    flipped.write_bytes(whole.replace(np.float64(grid(9)["y"][4]).tobytes(), np.float64(1).tobytes()))
    foreign.write_text("id,y\n" * 99)
    with closing(sqlite3.connect(newer)) as db:
        db.execute("PRAGMA user_version = 99")
    for path, message in ((newer, "format 99"), (cut, "damaged"), (foreign, "not a campaign"), (flipped, "checksum")):
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            Campaign.open(path)
        with pytest.raises(InputError, match="already exists"):
            create(path=path)
        assert path.read_bytes() == before


def test_two_outcomes_or_a_context():
    for options in (
        {"maximize": ["y", "u"]},
        {"maximize": "y", "minimize": "u"},
        {"maximize": "y,u"},
        {"context": "u"},
    ):
        with pytest.raises(InputError, match="not supported"):
            create(**options)
    with pytest.raises(InputError, match="contexts are not supported"):
        create({"id": ["a", "a", "b"], "country": ["fr", "de", "fr"]})
