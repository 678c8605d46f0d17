"""Live loops through files on real tables, which the repository does not hold."""

import polars as pl
import pytest

TABLES = {
    "walker_lake": ("V", 20, 15, 780),
    "direct_arylation": ("yield", 5, 10, 17),
    "gb1": ("Fitness", 96, 5, 100),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_live_loop_finds_several_times_what_random_picks_find(run, data, name):
    outcome, batch, rounds, top = TABLES[name]
    path = next(data.glob(f"{name}.csv*"))
    truth = pl.read_csv(path, infer_schema=False).select("id", pl.col(outcome).cast(pl.Float64))
    run(
        [
            "init",
            "c.armful",
            str(path),
            *f"--id id --maximize {outcome} --batch {batch} --top {top} --rounds {rounds}".split(),
        ]
    )
    found = 0
    for _ in range(rounds):
        run("ask c.armful -o batch.csv")
        results = pl.read_csv("batch.csv", infer_schema=False).drop(outcome).join(truth, on="id")
        results.write_csv("batch.csv")
        run("tell c.armful batch.csv")
        found += (results[outcome] >= truth[outcome].top_k(top).min()).sum()
    assert found > 4 * top * batch * rounds / truth.height
