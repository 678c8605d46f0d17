"""Recall of the true top on real tables: armful's defaults beside random picks, BoTorch and BayBE."""

import numpy as np
import polars as pl

import armful
from benchmarks.common import chosen, header, mean_se, row
from benchmarks.tables import FIND, LARGE, load, outcome, rewards

PEER_SEEDS = {
    "botorch": {
        "direct_arylation": 20,
        "buchwald_hartwig": 20,
        "crossed_barrel": 20,
        "lda_grid": 20,
        "walker_lake": 8,
        "gb1": 6,
    },
    "baybe": {"direct_arylation": 12, "crossed_barrel": 12, "lda_grid": 12},
}


def recall(y, measured, top):
    cut = np.sort(y)[-top]
    return ((y[measured] > cut).sum() + min((y[measured] == cut).sum(), top - (y > cut).sum())) / top


def peer_recalls(method, table, options, seeds):
    """The peer gets the raw columns and a random first batch."""
    import torch

    from benchmarks import peers

    y = rewards(table, options)
    features = table.select(options["features"]) if "features" in options else table.drop("id", outcome(options))
    pick, recalls = getattr(peers, f"{method}_picker")(features), []
    for seed in seeds:
        torch.manual_seed(seed)
        measured = np.random.default_rng(seed).choice(len(y), options["batch"], replace=False)
        for _ in range(options["rounds"] - 1):
            measured = np.append(measured, pick(measured, y[measured], options["batch"]))
        recalls.append(recall(y, measured, options["top"]))
    return recalls


def replayed(table, options, runs, seed, **more):
    result = armful.replay(table, id="id", runs=runs, seed=seed, executor=0, **options | more).runs
    return [mean_se(part["recall"]) for part in result.partition_by("policy")]


def main(arguments):
    methods = arguments.methods or ["armful", "botorch", "baybe"]
    peers = [method for method in methods if method != "armful"]
    header("table", "batch × rounds", "top", *(["armful", "random"] if "armful" in methods else []), *peers)
    for name, options in chosen(FIND, arguments.only).items():
        table = load(arguments.data, name)
        cells = replayed(table, options, 24 if name in LARGE else 100, arguments.seed) if "armful" in methods else []
        for method in peers:
            seeds = range(arguments.seed, arguments.seed + PEER_SEEDS[method].get(name, 0))
            cells.append(mean_se(peer_recalls(method, table, options, seeds), 2) if seeds else "")
        row(f"`{name}`", f"{options['batch']} × {options['rounds']}", options["top"], *cells)
    if "armful" in methods and arguments.only is None:
        stressed(arguments)


def stressed(arguments):
    """The same with noisy results, and with columns that mean nothing."""
    header("table", "change", "armful", "random")
    barrel, options = load(arguments.data, "crossed_barrel"), FIND["crossed_barrel"]
    replicates = [f"toughness_rep{at}" for at in (1, 2, 3)]
    row(
        "`crossed_barrel`",
        "a result is one real replicate",
        *replayed(barrel, options, 50, arguments.seed, replicates=replicates),
    )
    for name in ("crossed_barrel", "direct_arylation"):
        table, options = load(arguments.data, name), FIND[name]
        idle = pl.DataFrame(np.random.default_rng(0).random((table.height, 4)))
        features = {"features": options["features"] + idle.columns} if "features" in options else {}
        row(
            f"`{name}`",
            "four random columns added",
            *replayed(table.hstack(idle), options, 50, arguments.seed, **features),
        )
