"""From the user's choices and the evidence to a Gaussian-process belief: scaling, priors, and which solver to use."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from armful.core.arrays import Floats
from armful.core.errors import listed, require
from armful.core.points import Points
from armful.core.problem import Problem
from armful.core.tally import Evidence, Results, Tally
from armful.models.gp import solve
from armful.models.gp.belief import DenseBelief, Fitted, GPBelief
from armful.models.gp.calibrate import declustered, territories, widened
from armful.models.gp.fit import NOISE_FLOOR, Prior, fit, misfit
from armful.models.gp.kernel import Kernel
from armful.models.gp.posterior import Posterior
from armful.models.gp.priors import NOISY, SPACE, TABLE, Habits, prior_for
from armful.models.gp.rows import Rows, fold_rounds
from armful.models.gp.shapes import SHAPES
from armful.models.options import GP
from armful.models.outliers import outlying
from armful.models.warp import TAMINGS, Warp, Warping, normal_scores, untaming_slope

DENSE_UP_TO = 100


@dataclass(frozen=True)
class GPModel:
    """A Gaussian process over `points`. Those past `problem.arms` train it, and are never candidates."""

    problem: Problem
    points: Points
    options: GP
    continuous: bool = False
    """Whether the points are samples of a continuous space, where no point has a merit of its own."""

    @property
    def _own_variation(self) -> bool:
        return self.options.variance is None and self._habits.own_merit

    @property
    def warps(self) -> bool:
        """Whether outcomes are warped. A variance known in the outcome's own units rules that out."""
        options, problem = self.options, self.problem
        known = (options.variance, options.mean, options.noise_covariance, problem.noise_sd, options.known_round_sd)
        free = problem.reward == "gaussian" and all(value is None for value in known)
        return problem.goal == "find" and free and options.transform == "auto"

    @property
    def needs_log(self) -> bool:
        """Whether a tally is too little, and each result is needed by itself."""
        return self.warps or self.options.correlated_noise

    @property
    def known(self) -> bool:
        """Whether nothing is left to fit."""
        options = self.options
        kernel = None not in (options.lengthscale, options.variance, options.mean) and options.round_sd != "fit"
        return kernel and self._known_noise is not None

    def check(self) -> None:
        """Refuse length scales that do not match the features."""
        given, names = self.options.lengthscale, self.points.names
        if isinstance(given, Mapping):
            require(set(given) == set(names), f"lengthscale needs one entry for each of the features {listed(names)}")

    def belief(self, evidence: Evidence) -> GPBelief | DenseBelief:
        """The posterior of every run. The dense form is the faster one for many runs of a small, known model."""
        runs, noise = len(evidence.tally.mean), self._known_noise
        if self.known and runs > 1 and self.problem.arms == len(self.points) <= DENSE_UP_TO and noise:
            return self._dense(evidence, noise)
        fits = [[model.fitted(*each) for each in self._rows(evidence, warp)] for model, warp in self._rivals()]
        best = fits[0] if len(fits) == 1 else [min(rivals, key=self._surprise) for rivals in zip(*fits)]
        return GPBelief(best, self.problem.arms)

    def _rivals(self) -> list[tuple["GPModel", Warping]]:
        """The models to fit. A space has several, of which the likelihood chooses one."""
        if not (self.continuous and self.warps):
            return [(self, normal_scores)]
        smooth = replace(self, options=replace(self.options, kernel="rbf"))
        return [(self, warp) for warp in TAMINGS] + [(smooth, TAMINGS[0])] * (self.options.kernel == "auto")

    def _surprise(self, fitted: Fitted) -> float:
        """−ln p of the outcomes in their own units, by which rivals are compared."""
        if fitted.warp is None:
            return 0.0
        kernel = fitted.posterior.kernel
        if self.options.kernel == "auto" and kernel.shape == SHAPES["rbf"] and kernel.noise < SPACE.noise[0]:
            return np.inf  # The RBF pools noisy results well, but smooths over the last digits of exact ones.
        rows = fitted.rows.sample(self._habits.fit_rows)
        stretch = fitted.scale * untaming_slope(fitted.warp, fitted.centre + fitted.scale * rows.value)
        return misfit(self.points, rows, kernel) + float(np.log(stretch) @ (1 / rows.spread))

    @cached_property
    def _known_noise(self) -> float | None:
        """σ², if it is known. Of a noise covariance, it is the part that two pulls of one arm do not share."""
        if self.options.noise_covariance is not None:
            return float(np.linalg.eigvalsh(self.options.noise_covariance)[0])
        if self.problem.reward == "bernoulli":
            return 1.0
        return None if self.problem.noise_sd is None else self.problem.noise_sd**2

    @cached_property
    def _covariance(self) -> Floats | None:
        given = self.options.noise_covariance
        return None if given is None else np.asarray(given) - np.eye(len(given)) * (self._known_noise or 0.0)

    def _unit_variance(self, tally: Tally) -> tuple[Floats, Floats]:
        """For counts, p·(1−p) of each arm, shrunk toward that of all, and that of all; otherwise ones."""
        if self.problem.reward != "bernoulli":
            return np.ones(tally.mean.shape), np.ones((len(tally.mean), 1))
        pooled = (tally.total.sum(axis=1, keepdims=True) + 0.5) / (tally.weight.sum(axis=1, keepdims=True) + 1)
        imagined = 4 / np.minimum(pooled, 1 - pooled)
        rate = (tally.total + imagined * pooled) / (tally.weight + imagined)
        return rate * (1 - rate), pooled * (1 - pooled)

    def _rows(self, evidence: Evidence, scores_of: Warping = normal_scores) -> list[tuple[Rows, float, Warp | None]]:
        """Each run's rows, the spread of one more pull, and the warp."""
        unit, typical = self._unit_variance(evidence.tally)
        log = Results.joined(evidence.log or [])
        log = log.where(np.argsort(log.run, kind="stable"))
        edges = np.searchsorted(log.run, np.arange(len(unit) + 1))
        each = []
        for run in range(len(unit)):
            tally, warp = evidence.tally.part(slice(run, run + 1)), None
            results = log.where(slice(edges[run], edges[run + 1]))
            discount = evidence.discount(results.round)
            arms = np.flatnonzero(tally.weight[0] > 1e-12)
            if self.warps and len(arms) and np.ptp(results.value) > 0:
                scores, warp = scores_of(results.value)
                results, (arms, slot) = results._replace(value=scores), np.unique(results.arm, return_inverse=True)
                tally = Tally.empty(1, len(arms))
                tally.add(results._replace(run=0 * slot, arm=slot), discount)
            else:
                tally = Tally(*(array[:, arms] for array in vars(tally).values()))
            rows = self._folded(arms, tally, unit[run, arms])
            if self.options.correlated_noise:
                spread, own = unit[run, results.arm] / np.maximum(results.weight * discount, 1e-12), 0 * unit[run]
                own[arms] = rows.own
                rows = Rows(results.arm, results.value, spread, own[results.arm], 0, 0, results.round, self._covariance)
            each.append((rows.shuffled(), float(typical[run, 0]) / self.problem.trials, warp))
        return each

    def _folded(self, arms: np.ndarray, tally: Tally, unit: Floats) -> Rows:
        value, usual = tally.mean[0], np.ones(len(arms), bool)
        if self.problem.reward == "gaussian" and self.options.variance is None:
            usual = ~outlying(value)
        own = np.zeros(len(arms)) if usual.all() else ~usual * (value - np.median(value)) ** 2
        scatter, freedom = tally.scatter[0, usual].sum(), tally.variances()[1][0, usual].sum()
        if self._known_noise is not None:
            scatter = freedom = 0.0
        return Rows(arms, value, unit / np.maximum(tally.weight[0], 1e-12), own, max(scatter, 0.0), freedom)

    def fitted(self, rows: Rows, next_spread: float, warp: Warp | None = None, hedge: bool = False) -> Fitted:
        """Standardise the rows, fit what is not known, and condition."""
        centre, scale, varied = self._standard(rows)
        rows = rows.standardised(centre, scale)
        prior = self._prior(rows, scale**2)
        informed = self.options.fixes_kernel or (varied and len(np.unique(rows.arms)) >= min(3, len(self.points)))
        kernel = fit(self.points, rows, prior, self._habits.fit_rows) if informed else prior.median
        if hedge or self.problem.goal != "find":
            kernel = self._hedged(kernel)
        return Fitted(self._posterior(kernel, rows), rows, centre, scale, next_spread, warp, informed)

    def _posterior(self, kernel: Kernel, rows: Rows) -> Posterior:
        count = self.options.inducing or (solve.INDUCING if len(rows) > solve.EXACT_UP_TO else 0)
        if 0 < count < len(rows) and rows.rounds is None:
            return Posterior(kernel, self.points, solve.inducing(kernel, self.points, rows, count))
        return Posterior(kernel, self.points, solve.exact(kernel, self.points, rows))

    def _hedged(self, kernel: Kernel) -> Kernel:
        """Without replicates nothing tells noise from an arm's own merit, so each gets half."""
        if kernel.nugget or self._known_noise is not None or not self._own_variation:
            return kernel
        return replace(kernel, nugget=kernel.noise / 2, noise=kernel.noise / 2)

    def for_estimates(self, belief: GPBelief) -> GPBelief:
        """The belief to report for `find`: hedged, and calibrated for the whole table. Picks gain from neither."""
        (run,) = belief.runs
        if self._hedged(run.posterior.kernel) is run.posterior.kernel or not run.informed:
            return belief
        shares = territories(run)
        rows, warp = declustered(run, shares)
        return GPBelief([widened(self.fitted(rows, run.next_spread, warp, hedge=True), shares)], belief.arms)

    def needs_noise(self, evidence: Evidence) -> bool:
        """Whether the first run's results are e² times as likely with noise as without, or are known to have some."""
        smooth = replace(self, continuous=True)  # Ranks would look rough even where the outcomes are exact.
        if self._known_noise is not None:
            return self._known_noise > 0
        belief = smooth.belief(evidence)
        assert isinstance(belief, GPBelief)
        fitted, rows = belief.runs[0], belief.runs[0].rows.sample(SPACE.fit_rows)
        if rows.freedom or not fitted.informed:
            return rows.scatter > 0
        prior = smooth._prior(rows, fitted.scale**2)
        spreads = {name: spread for name, spread in prior.spreads.items() if name != "noise"}
        exact = fit(
            self.points,
            rows,
            replace(prior, median=replace(fitted.posterior.kernel, noise=NOISE_FLOOR), spreads=spreads),
        )
        return misfit(self.points, rows, exact) > misfit(self.points, rows, fitted.posterior.kernel) + 2

    def _standard(self, rows: Rows) -> tuple[float, float, bool]:
        """The centre and scale of the outcomes, and whether they vary at all."""
        usual = rows.own == 0
        values = rows.value[usual]
        centre = float(values.mean()) if len(values) else 0.0
        if self.options.mean is not None:
            centre = self.options.mean
        variance = float(np.mean((values - centre) ** 2)) if len(values) else 0.0
        varied = variance > 1e-26 * centre**2
        noise = self._known_noise if self._known_noise is not None else rows.scatter / max(rows.freedom, 1)
        if len(values):
            variance += noise * float(rows.spread[usual].mean()) / len(values)
        if self.options.variance is not None:
            variance = self.options.variance
        return centre, variance**0.5 if variance > 1e-26 * centre**2 else abs(centre) or 1.0, varied

    def _prior(self, rows: Rows, square: float) -> Prior:
        return prior_for(self.points, rows, self.options, self._known_noise, square, self._habits)

    @property
    def _habits(self) -> Habits:
        return SPACE if self.continuous else TABLE if self.problem.goal == "find" else NOISY

    def prior_covariance(self) -> Floats:
        """The covariance between all arms under a known kernel, in the outcome's units."""
        variance = self.options.variance or 1.0
        nothing = Rows(np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0))
        return variance * solve.gram(self._prior(nothing, variance).median, self.points)

    @cached_property
    def _dense_prior(self) -> Floats:
        return self.prior_covariance()

    def _dense(self, evidence: Evidence, noise: float) -> DenseBelief:
        tally, mean = evidence.tally, self.options.mean or 0.0
        unit, typical = self._unit_variance(tally)
        precision = tally.weight / (noise * unit)
        moment = precision * (tally.mean - mean)
        if self.options.correlated_noise:
            precision = np.zeros((*moment.shape, moment.shape[1]))
            for run, (rows, _, _) in enumerate(self._rows(evidence)):
                shared = (self.options.known_round_sd or 0.0) ** 2
                arms, block, part = fold_rounds(replace(rows, value=rows.value - mean), noise, shared)
                precision[run, arms[:, None], arms], moment[run, arms] = block, part
        return DenseBelief(mean, self._dense_prior, precision, moment, noise * typical / self.problem.trials)
