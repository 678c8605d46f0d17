"""Estimates, intervals and chances, in the user's units and sign."""

from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from armful.campaign.study import Study
from armful.core.arrays import Floats, Ints
from armful.core.errors import require, require_between
from armful.core.randomness import Stream, generator
from armful.core.ranking import highest, kth_highest
from armful.models.chances import top_chances
from armful.models.gp.belief import Fitted, GPBelief
from armful.models.independent import BetaBelief

_UNSEEN_NOISE = 0.2
"""In sds of the outcomes. A flexible kernel can explain away that much noise."""


def fitted_model(study: Study) -> Fitted | None:
    """The Gaussian process, if the campaign has one."""
    belief = study.belief
    return belief.runs[0] if isinstance(belief, GPBelief) else None


def as_outcomes(study: Study, rewards: Floats) -> Floats:
    """Values on the belief's scale as outcomes."""
    fitted, support = fitted_model(study), study.engine.problem.support
    if fitted and fitted.warp:
        rewards = fitted.warp.back(rewards)
    if support:
        rewards = np.clip(rewards, *support)
    return np.asarray(study.ledger.settings.flip(rewards, study.bernoulli))


def _columns(study: Study, middle: Floats, low: Floats, high: Floats) -> dict[str, pl.Series]:
    ends = [as_outcomes(study, end) for end in (low, high)][:: 1 if study.ledger.settings.maximize else -1]
    known = study.results > 0 or study.ledger.settings.gp.mean is not None
    values = (as_outcomes(study, middle), *ends)
    return {
        name: pl.Series(name, each if known else each * np.nan, nan_to_null=True)
        for name, each in zip(("estimate", "lower", "upper"), values)
    }


def normal_columns(study: Study, mean: Floats, sd: Floats, arms: Ints) -> dict[str, pl.Series]:
    """Estimate, lower and upper of these arms, where -1 stands for a row that is no arm.

    For `find`, an unmeasured arm's interval is for the result that it would give. While nothing shows that results are
    noisy, a measured arm's interval reaches to its result, and allows for some noise all the same.
    """
    problem, fitted, result = study.engine.problem, fitted_model(study), mean
    if problem.goal == "find" and fitted:
        results = np.full(len(study.layout.order) + 1, np.nan)
        results[fitted.rows.arms] = fitted.centre + fitted.scale * fitted.rows.value
        sd = np.sqrt(sd**2 + np.isnan(results[arms]) * fitted.noise * fitted.scale**2)
        if study.belief is not study.state.belief:
            result = results[arms]
            sd = np.where(np.isnan(result), sd, np.maximum(sd, _UNSEEN_NOISE * fitted.scale))
    radius, one_sided = scipy.special.ndtri(1 - problem.delta / 2) * sd, scipy.special.ndtri(problem.confidence) * sd
    low, high = mean - radius, mean + radius
    if fitted and fitted.warp:  # An end that lies on a hard limit cannot miss, so the other takes all of the risk.
        floor, ceiling = fitted.warp.limits
        low, high = np.where(high > ceiling, mean - one_sided, low), np.where(low < floor, mean + one_sided, high)
    return _columns(study, mean, np.fmin(np.fmin(low, mean), result), np.fmax(np.fmax(high, mean), result))


def _marginals(study: Study, limit: int | None) -> tuple[Floats, Floats]:
    """Every arm's mean and sd. If few rows of a huge table are wanted, hopeless arms keep only a bound on their sd."""
    belief, arms = study.belief, study.layout.candidates
    if limit is None or not isinstance(belief, GPBelief) or arms < 20_000:
        return belief.mean[0], belief.sd[0]
    fitted, top = belief.runs[0], study.engine.problem.top
    posterior = fitted.posterior
    mean, variance = posterior.everywhere(arms, posterior.size // 8)
    hopeful = mean + 4 * np.sqrt(variance) > kth_highest(mean[None], top)[0]
    near = np.union1d(np.flatnonzero(hopeful), highest(mean, min(arms, limit)))
    variance[near] = posterior.moments(near, dtype=posterior.rough[0] if len(near) > 5_000 else float)[1]
    return fitted.centre + fitted.scale * mean, fitted.scale * np.sqrt(variance)


def ranking(study: Study, limit: int | None = None, first: Ints | None = None) -> pl.DataFrame:
    """The candidates, best first by estimate. The arms in `first`, a final answer, go ahead of the rest."""
    problem, name = study.engine.problem, study.ledger.settings.id
    if not study.layout.candidates:
        figures = dict.fromkeys(("estimate", "lower", "upper", "p_top"), pl.Float64)
        return pl.DataFrame(schema={name: pl.String, **figures, "n": pl.Int64})
    belief = study.belief
    rng, counts = generator(study.engine.seed, Stream.READING), study.counts()[: problem.arms]
    mean, sd = _marginals(study, limit)
    chances = (
        top_chances(belief, mean, sd, problem.top, rng)
        if study.results
        else np.full(len(mean), problem.top / len(mean))
    )
    shuffle = rng.permutation(len(mean))
    order = shuffle[np.argsort(-mean[shuffle], kind="stable")]
    if first is not None:
        order = order[np.argsort(~np.isin(order, first), kind="stable")]
    order = order[:limit]
    if isinstance(belief, BetaBelief):
        pairs, slot = np.unique(belief.a[0, order] + 1j * belief.b[0, order], return_inverse=True)
        low, high = (
            scipy.special.betaincinv(pairs.real, pairs.imag, q)[slot]
            for q in (problem.delta / 2, 1 - problem.delta / 2)
        )
        columns = _columns(study, mean[order], low, high)
    else:
        columns = normal_columns(study, mean[order], sd[order], order)
    return pl.DataFrame({name: study.ids(order), **columns, "p_top": chances[order], "n": counts[order]})


def predictions(study: Study, rows: pl.DataFrame, arm: Ints) -> pl.DataFrame:
    """Estimates for rows of features. A row that is a known arm (`arm` ≥ 0) also draws on that arm's own results."""
    fitted, layout = fitted_model(study), study.layout
    require(fitted and layout.points.has_features, "predict needs arms with features; best has the arms' estimates")
    assert fitted is not None
    points, posterior = layout.encoder(rows), fitted.posterior
    if layout.points.blocks is not None and (group := study.ledger.settings.group):
        names = study.ledger.arms[group].gather(layout.order)
        blocks = (
            rows[group].cast(names.dtype).replace_strict(dict(zip(names, layout.points.blocks.tolist())), default=-1)
        )
        points = replace(points, blocks=blocks.to_numpy())
    mean, variance = np.empty((2, len(points)))
    known, arm = arm >= 0, np.append(layout.position, -1)[arm]
    mean[~known], variance[~known] = posterior.at(points[np.flatnonzero(~known)])
    mean[known], variance[known] = posterior.moments(arm[known])
    sd = fitted.scale * np.sqrt(variance)
    return pl.DataFrame(normal_columns(study, fitted.centre + fitted.scale * mean, sd, arm))


def traffic_shares(study: Study, floor: float) -> pl.DataFrame:
    """Each arm's chance of being the best, mixed with an even split so that none gets less than `floor`."""
    arms, belief = study.layout.candidates, study.belief
    require_between("floor", floor, 0, closed=True)
    require(arms and floor * arms <= 1, f"a floor of {floor:g} for each of {arms:,} arms does not fit in the traffic")
    rng = generator(study.engine.seed, Stream.READING)
    chances = top_chances(belief, *_marginals(study, 1), 1, rng) if study.results else np.ones(arms)
    shares = floor + (1 - floor * arms) * chances / chances.sum()
    order = np.argsort(-shares, kind="stable")
    return pl.DataFrame({study.ledger.settings.id: study.ids(order), "share": shares[order]})
