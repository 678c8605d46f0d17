"""Regret in lost successes on two real tables of rates, against Thompson sampling with a flat prior."""

import armful
from benchmarks.common import header, mean_se, row
from benchmarks.tables import load

BATCH = {"caption_540": 20, "jester": 5}


def main(arguments):
    header("table", "batch", "Thompson", "default", "ratio", "default, horizon unknown")
    environments = {
        name: armful.Environment(load(arguments.data, name)["rate"], "bernoulli", trials=10) for name in BATCH
    }
    for name, environment in environments.items():
        options = {"batch": BATCH[name], "rounds": 200, "runs": 100, "seed": arguments.seed}
        flat, default = (
            part["regret"]
            for part in armful.simulate(environment, ["thompson", None], **options).runs.partition_by("policy")
        )
        blind = armful.simulate(environment, horizon_known=False, **options).runs["regret"]
        row(
            f"`{name}`",
            BATCH[name],
            mean_se(flat, 0),
            mean_se(default, 0),
            f"{default.mean() / flat.mean():.2f}",
            mean_se(blind, 0),
        )
    header("`jester`, horizon unknown", "200 rounds", "2,000", "20,000")
    for policy in ("bayes-ucb", "thompson"):
        options = {"batch": 5, "runs": 40, "seed": arguments.seed, "horizon_known": False}
        regrets = [
            armful.simulate(environments["jester"], policy, rounds=rounds, **options).runs["regret"]
            for rounds in (200, 2_000, 20_000)
        ]
        row(f"`{policy}`", *(mean_se(each, 0) for each in regrets))
