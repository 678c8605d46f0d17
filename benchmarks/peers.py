"""BoTorch and BayBE, each with its default model."""

import numpy as np
import polars as pl
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood


def unit_cube(features):
    """Categories one-hot, and every column on [0, 1]."""
    x = features.to_dummies(pl.selectors.string()).cast(pl.Float64).to_numpy()
    return torch.tensor((x - x.min(axis=0)) / np.ptp(x, axis=0))


def botorch_model(x, y):
    model = SingleTaskGP(x, torch.as_tensor(y)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def botorch_ucb(model, x, chunk=512):
    """mean + √2·sd. Marginals in chunks are BoTorch's fastest way to score a large pool."""
    with torch.no_grad():
        posteriors = (model.posterior(part) for part in x.split(chunk))
        return torch.cat([p.mean + (2 * p.variance).sqrt() for p in posteriors])[:, 0].numpy()


def botorch_picker(features):
    x = unit_cube(features)

    def pick(measured, y, batch):
        scores = botorch_ucb(botorch_model(x[measured], y), x)
        scores[measured] = -np.inf
        return np.argsort(-scores)[:batch]

    return pick


def baybe_picker(features):
    """The pool is one custom parameter, because a search space from a frame takes quadratic time to build."""
    import pandas as pd
    from baybe import Campaign
    from baybe.parameters import CustomDiscreteParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    x = unit_cube(features).numpy()
    frame = pd.DataFrame(x, index=[str(at) for at in range(len(x))], columns=[f"x{at}" for at in range(x.shape[1])])
    space = SearchSpace.from_product([CustomDiscreteParameter("arm", frame, decorrelate=False)])

    def prepare(measured, y):
        campaign = Campaign(space, NumericalTarget("y").to_objective(), allow_recommending_already_measured=False)
        campaign.add_measurements(pd.DataFrame({"arm": [str(at) for at in measured], "y": y}))
        return campaign

    def pick(measured, y, batch):
        return prepare(measured, y).recommend(batch)["arm"].astype(int).to_numpy()

    pick.prepare = prepare
    return pick
