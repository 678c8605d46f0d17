"""The real tables, and the campaign that is played on each."""

import polars as pl

FIND = {
    "direct_arylation": {"maximize": "yield", "batch": 5, "rounds": 10, "top": 17},
    "buchwald_hartwig": {"maximize": "yield", "batch": 24, "rounds": 6, "top": 40},
    "crossed_barrel": {
        "maximize": "toughness",
        "features": ["n", "theta", "r", "t"],
        "batch": 5,
        "rounds": 20,
        "top": 30,
    },
    "lda_grid": {"minimize": "perplexity", "features": ["kappa", "tau", "s"], "batch": 3, "rounds": 10, "top": 10},
    "walker_lake": {"maximize": "V", "batch": 20, "rounds": 15, "top": 780},
    "gb1": {"maximize": "Fitness", "batch": 96, "rounds": 5, "top": 100},
    "enamine10k": {"minimize": "score", "smiles": "smiles", "batch": 104, "rounds": 6, "top": 100},
}
LARGE = ("walker_lake", "gb1", "enamine10k")


def load(folder, name):
    paths = sorted(folder.glob(f"{name}.csv*"))
    if not paths:
        raise SystemExit(f"there is no {name}.csv in {folder}; give the folder of real tables with --data")
    return pl.read_csv(paths[0], infer_schema_length=None, schema_overrides={"id": pl.String})


def outcome(options):
    return options.get("maximize") or options["minimize"]


def rewards(table, options):
    return table[outcome(options)].to_numpy() * (1 if "maximize" in options else -1)
