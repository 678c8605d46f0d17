"""Pulls until a certified stop: on jester, for every policy on three instances, and with a Gaussian process."""

import numpy as np

import armful
from armful import GP, Environment
from armful.policies import POLICIES
from armful.simulation.simulating import compare, engine_for
from benchmarks.common import chosen, header, mean_se, row
from benchmarks.tables import load

INSTANCES = {  # The environment, the top, and the gap below the top.
    "20 rates from 0.1 to 0.7, top 1": (Environment(np.linspace(0.1, 0.7, 20), "bernoulli", trials=100), 1, 0.03),
    "30 rates, three 0.06 and the rest 0.04, top 3": (
        Environment([0.06] * 3 + [0.04] * 27, "bernoulli", trials=500),
        3,
        0.02,
    ),
    "25 Gaussian means −√rank, sd 1, top 5": (Environment(-np.sqrt(np.arange(25)), trials=10), 5, 0.23),
}
BUDGETED = ("successive-rejects", "batch-sar", "sequential-halving")


def jester(arguments):
    environment = Environment(load(arguments.data, "jester")["rate"], "bernoulli", trials=20)
    options = {
        "top": 5,
        "tolerance": 0.02,
        "batch": 10,
        "repeats": 10,
        "rounds": 40_000,
        "runs": 20,
        "seed": arguments.seed,
    }
    parts = armful.simulate(environment, [None, "top-two", "kl-lucb", "lucb"], executor=0, **options).runs.partition_by(
        "policy"
    )
    header("policy", "trials until the stop", "against KL-LUCB", "wrong answers")
    for part in parts:
        row(
            f"`{part['policy'][0]}`",
            mean_se(20 * part["pulls"], 0),
            f"{part['pulls'].mean() / parts[2]['pulls'].mean():.2f}",
            int(part["error"].sum()),
        )


def every_policy(arguments):
    """Batches of 20 with up to 10 repeats; fixed-budget policies get 60 rounds."""
    header("policy", *INSTANCES)
    for name, kind in POLICIES.items():
        if kind.goals != ("identify",) or kind.needs_gp:
            continue
        cells = []
        for environment, top, gap in INSTANCES.values():
            policy = f"{name}:gap={gap}" if "elimination" in name else name
            try:
                options = {"goal": "identify", "top": top, "batch": 20, "repeats": 10, "seed": arguments.seed}
                engine = engine_for(environment, policy, rounds=60 if name in BUDGETED else 5_000, **options)
            except armful.InputError:
                cells.append("top 1 only")
                continue
            result = compare(environment, {name: engine}, 5_000, 100).summary.row(0, named=True)
            cells.append(
                f"{result['pulls']:,.0f} / {result['rounds']:,.0f} / {result['error']:.0%} / {result['certified']:.0%}"
            )
        row(f"`{name}`", *cells)


def fields(arguments):
    """The policies are told neither the kernel nor the noise."""
    header(
        "field", "GP default: pulls", "independent default: pulls", "GP: wrong answers", "independent: wrong answers"
    )
    runs, x = 100, np.linspace(0, 1, 100)
    smooth = Environment.drawn(100, GP("rbf", lengthscale=0.2, variance=1.0), runs, arguments.seed).means
    rough = Environment.drawn(100, GP("matern12", lengthscale=0.05, variance=1.0), runs, arguments.seed).means
    spiked = smooth.copy()
    spiked[np.arange(runs), np.random.default_rng(arguments.seed).integers(0, 100, runs)] = smooth.max(axis=1) + 0.5
    for name, means in {
        "smooth": smooth,
        "rough": rough,
        "smooth, with one arm far above its neighbours": spiked,
    }.items():
        environment = Environment(means, sd=0.5, features=x)
        options = {"tolerance": 0.2, "batch": 20, "repeats": 20, "rounds": 2_000, "runs": runs, "seed": arguments.seed}
        parts = armful.simulate(
            environment, [None, "weakest-pair"], sd_known=False, executor=0, **options
        ).runs.partition_by("policy")
        row(name, *(mean_se(part["pulls"], 0) for part in parts), *(f"{part['error'].mean():.0%}" for part in parts))


def main(arguments):
    for part in chosen({"jester": jester, "policies": every_policy, "fields": fields}, arguments.only).values():
        part(arguments)
