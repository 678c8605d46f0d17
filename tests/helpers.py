import numpy as np
import polars as pl

from armful import Campaign
from armful.core.problem import Problem
from armful.core.tally import Results
from armful.engine import assemble


def grid(n=40, seed=0):
    """Arms in the unit square, with a smooth outcome `y`."""
    x = np.random.default_rng(seed).random((n, 2))
    y = np.sin(4 * x[:, 0]) + np.cos(3 * x[:, 1]) * x[:, 0]
    return pl.DataFrame({"id": [f"a{i}" for i in range(n)], "u": x[:, 0], "v": x[:, 1], "y": y})


def create(table=None, path=None, **options):
    defaults = {"id": "id", "batch": 3} | ({} if "minimize" in options else {"maximize": "y"})
    return Campaign.create(path, grid() if table is None else table, **defaults | options)


def plain(ids="abc", path=None, **options):
    """A campaign on independent arms."""
    return create({"id": list(ids)}, path, **{"goal": "earn", "batch": 1} | options)


def answer(batch, table):
    return batch.select("pull", "id").join(table.select("id", "y"), on="id", maintain_order="left")


def play(campaign, table, rounds):
    batches = []
    for _ in range(rounds):
        batch = campaign.ask()
        campaign.tell(answer(batch, table))
        batches.append(batch["id"].to_list())
    return batches


def row(campaign, id):
    return campaign.best().filter(id=id).row(0, named=True)


def told(
    arms, values, weights=None, issued=None, *, n, runs=1, points=None, policy=None, gp=None, stop=None, **problem
):
    """An engine, and a state in which every run has had these results."""
    engine = assemble(Problem(n, **{"goal": "earn", "batch": 1} | problem), points, policy, gp, stop)
    state, count = engine.start(runs), len(arms)
    columns = (np.asarray(arms, int), np.ones(count, int) if issued is None else issued, np.asarray(values, float))
    weights = np.ones(count) if weights is None else np.asarray(weights, float)
    state.evidence.receive(Results(np.repeat(np.arange(runs), count), *(np.tile(x, runs) for x in (*columns, weights))))
    return engine, state
