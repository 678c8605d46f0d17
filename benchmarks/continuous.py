"""Median regret after 60 evaluations in batches of 4, beside BoTorch's qLogEI and Optuna's GPSampler.

The regret is the true value at the point that a method recommends. With noise, BoTorch recommends the evaluated point
of best posterior mean, and Optuna its best trial.
"""

import time

import numpy as np

import armful
from benchmarks.common import chosen, header, row
from benchmarks.functions import FUNCTIONS

BUDGET, BATCH, SEEDS = 60, 4, 20


def by_armful(observe, dimensions, seed, noisy):
    space = {f"x{at}": (0.0, 1.0) for at in range(dimensions)}
    result = armful.optimize(
        lambda **x: observe(np.array([*x.values()])), space, batch=BATCH, budget=BUDGET, seed=seed, progress=False
    )
    return np.array([*result.params.values()])


def by_botorch(observe, dimensions, seed, noisy):
    import torch
    from botorch.acquisition import qLogExpectedImprovement
    from botorch.optim import optimize_acqf

    from benchmarks.peers import botorch_model

    torch.manual_seed(seed)
    x = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=seed).draw(12).double()
    y, bounds = (
        [-observe(point) for point in x.numpy()],
        torch.tensor([[0.0] * dimensions, [1.0] * dimensions]).double(),
    )
    while len(y) < BUDGET:
        acquisition = qLogExpectedImprovement(botorch_model(x, np.array(y)), max(y))
        batch = optimize_acqf(acquisition, bounds, BATCH, num_restarts=10, raw_samples=256)[0]
        x, y = torch.cat([x, batch]), y + [-observe(point) for point in batch.numpy()]
    scores = botorch_model(x, np.array(y)).posterior(x).mean[:, 0].detach().numpy() if noisy else y
    return x[np.argmax(scores)].numpy()


def by_optuna(observe, dimensions, seed, noisy):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    space = {f"x{at}": optuna.distributions.FloatDistribution(0, 1) for at in range(dimensions)}
    for _ in range(BUDGET // BATCH):
        for trial in [study.ask(space) for _ in range(BATCH)]:
            study.tell(trial, observe(np.array([trial.params[name] for name in space])))
    return np.array([study.best_params[name] for name in space])


def measure(method, function, dimensions, sd, seeds):
    """The regrets, and the median time of a run."""
    regrets, times = [], []
    for seed in seeds:
        rng, start = np.random.default_rng(seed), time.perf_counter()
        point = method(lambda u, rng=rng: float(function(u) + sd * rng.normal()), dimensions, seed, sd > 0)
        times.append(time.perf_counter() - start)
        regrets.append(function(point))
    return regrets, float(np.median(times))


def main(arguments):
    methods = chosen({"armful": by_armful, "botorch": by_botorch, "optuna": by_optuna}, arguments.methods)
    header("function", "noise sd", *methods)
    for name, (function, dimensions, noise) in chosen(FUNCTIONS, arguments.only).items():
        for sd in (0.0, noise):
            runs = [
                measure(method, function, dimensions, sd, range(arguments.seed, arguments.seed + SEEDS))
                for method in methods.values()
            ]
            row(name, f"{sd:g}", *(f"{np.median(regrets):.2g} in {took:.2f} s" for regrets, took in runs))
