"""The time of one round, side by side with BoTorch and BayBE. Imports and loading the pool are not timed."""

import time

import numpy as np
import torch
from botorch.sampling.pathwise import draw_matheron_paths

import armful
from benchmarks import peers
from benchmarks.common import chosen, header, row, seconds
from benchmarks.synthetic import pool


def armful_round(table, results, **options):
    """The median time of `tell` and `ask`, the fit included."""
    times = []
    for _ in range(5):
        campaign = armful.Campaign.create(None, table, id="id", maximize="y", **options)
        start = time.perf_counter()
        campaign.tell(table.head(results).select("id", "y"))
        campaign.ask()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def picks(table):
    x, y = peers.unit_cube(table.drop("id", "y")), table["y"].to_numpy()[:1_000]
    models = []
    fit = seconds(lambda: models.append(peers.botorch_model(x[:1_000], y)))
    scoring = min(seconds(lambda size=size: np.argsort(peers.botorch_ucb(models[0], x, size))) for size in (256, 1_024))
    return (
        "fit and 96 picks; 100,000 arms, 1,000 results",
        "BoTorch, marginal UCB",
        fit + scoring,
        armful_round(table, 1_000, batch=96),
    )


def draws(table):
    x, y = peers.unit_cube(table.drop("id", "y")), table["y"].to_numpy()[:1_000]

    def botorch():
        paths = draw_matheron_paths(peers.botorch_model(x[:1_000], y), torch.Size([96]))
        with torch.no_grad():
            torch.cat([paths(part) for part in x.split(2_048)], dim=1).argmax(dim=1)

    ours = armful_round(table, 1_000, batch=96, policy="gp-thompson:draws=each")
    return "fit and 96 Thompson draws; the same", "BoTorch, pathwise", seconds(botorch), ours


def mixed(table):
    table = pool(20_000, 4, 2, seed=1)
    campaign = peers.baybe_picker(table.drop("id", "y")).prepare(np.arange(500), table["y"].to_numpy()[:500])
    return (
        "fit and 8 picks; 20,000 mixed arms, 500 results",
        "BayBE",
        seconds(lambda: campaign.recommend(8)),
        armful_round(table, 500, batch=8),
    )


def main(arguments):
    table = pool(100_000, seed=arguments.seed)
    peers.botorch_model(torch.rand(20, 2).double(), np.arange(20.0))
    header(f"job, on {torch.get_num_threads()} thread(s)", "peer", "peer's time", "armful's", "ratio")
    for job in chosen({"picks": picks, "draws": draws, "mixed": mixed}, arguments.only).values():
        name, peer, theirs, ours = job(table)
        row(name, peer, f"{theirs:.1f} s", f"{ours:.2f} s", f"{theirs / ours:.0f} ×")
