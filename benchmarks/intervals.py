"""Whether the intervals of unmeasured arms, and p_top, are honest halfway through a campaign and at its end."""

import numpy as np
import polars as pl

import armful
from benchmarks.common import chosen, header, row
from benchmarks.tables import FIND, LARGE, load, outcome, rewards

BANDS = [0.01, 0.05, 0.2, 0.5, 0.8]


def snapshots(table, options, seed):
    y, name = rewards(table, options), outcome(options)
    cut = np.sort(y)[-options["top"]]
    in_top = (y > cut) + (y == cut) * (options["top"] - (y > cut).sum()) / (y == cut).sum()
    truth = table.select("id", truth=name).with_columns(in_top=in_top)
    campaign = armful.Campaign.create(None, table, id="id", seed=seed, **options)
    campaign.logs_notes = False
    for round in range(1, options["rounds"] + 1):
        campaign.tell(campaign.ask().select("pull", "id").join(table.select("id", name), on="id"))
        if round in (options["rounds"] // 2, options["rounds"]):
            yield campaign.best().join(truth, on="id").with_columns(last=round == options["rounds"])


def main(arguments):
    header("table", "covered, halfway", "covered, at the end")
    parts = []
    for name, options in chosen(FIND, arguments.only).items():
        table, seeds = load(arguments.data, name), range(arguments.seed, arguments.seed + (5 if name in LARGE else 20))
        seen = pl.concat([each for seed in seeds for each in snapshots(table, options, seed)])
        covered = (
            seen.filter(n=0).group_by("last").agg(pl.col("truth").is_between("lower", "upper").mean()).sort("last")
        )
        row(f"`{name}`", *(f"{share:.1%}" for share in covered["truth"]))
        parts.append(seen.select("p_top", "in_top"))
    header("`p_top`", "arms", "mean `p_top`", "truly in the top")
    seen = pl.concat(parts)
    for low, high in zip([0, *BANDS], [*BANDS, 1]):
        band = seen.filter(pl.col("p_top").is_between(low, high, "both" if high == 1 else "left"))
        row(f"{low} to {high}", f"{band.height:,}", f"{band['p_top'].mean():.4f}", f"{band['in_top'].mean():.4f}")
