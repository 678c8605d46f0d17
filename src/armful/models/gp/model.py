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
from armful.core.tune import T
from armful.models.gp import solve
from armful.models.gp.belief import DenseBelief, Fitted, GPBelief
from armful.models.gp.fit import FIT_ROWS, NOISE_FLOOR, SHARED_ABOVE, Prior, fit, misfit
from armful.models.gp.kernel import Kernel
from armful.models.gp.posterior import Posterior
from armful.models.gp.rows import Rows, fold_rounds
from armful.models.gp.shapes import SHAPES, PoweredExponential
from armful.models.options import GP
from armful.models.outliers import outlying
from armful.models.warp import Warp, normal_scores, tamed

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
        return self.options.variance is None and not self.continuous

    @property
    def ranks(self) -> bool:
        """Whether outcomes become normal scores. A variance known in the outcome's own units rules that out."""
        options, problem = self.options, self.problem
        known = (options.variance, options.mean, options.noise_covariance, problem.noise_sd, options.known_round_sd)
        free = problem.reward == "gaussian" and all(value is None for value in known) and not options.correlated_noise
        return problem.goal == "find" and free and options.transform == "auto"

    @property
    def needs_log(self) -> bool:
        """Whether a tally is too little, and each result is needed by itself."""
        return self.ranks or self.options.correlated_noise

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
        return GPBelief([self.fitted(*each) for each in self._rows(evidence)], self.problem.arms)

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

    def _rows(self, evidence: Evidence) -> list[tuple[Rows, float, Warp | None]]:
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
            if self.options.correlated_noise:
                spread = unit[run, results.arm] / np.maximum(results.weight * discount, 1e-12)
                rows = Rows(results.arm, results.value, spread, 0 * spread, 0, 0, results.round, self._covariance)
            else:
                arms = np.flatnonzero(tally.weight[0] > 1e-12)
                if self.ranks and len(arms) and np.ptp(results.value) > 0:
                    scores, warp = (tamed if self.continuous and T["cw"] != "rank" else normal_scores)(results.value)
                    arms, slot = np.unique(results.arm, return_inverse=True)
                    tally = Tally.empty(1, len(arms))
                    tally.add(results._replace(run=0 * slot, arm=slot, value=scores), discount)
                else:
                    tally = Tally(*(array[:, arms] for array in vars(tally).values()))
                rows = self._folded(arms, tally, unit[run, arms])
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

    def fitted(self, rows: Rows, next_spread: float, warp: Warp | None = None) -> Fitted:
        """Standardise the rows, fit what is not known, and condition."""
        centre, scale, varied = self._standard(rows)
        rows = rows.standardised(centre, scale)
        prior = self._prior(rows, scale**2)
        informed = self.options.fixes_kernel or (varied and len(np.unique(rows.arms)) >= min(3, len(self.points)))
        kernel = fit(self.points, rows, prior) if informed else prior.median
        if "noise" in prior.spreads and "nugget" not in prior.spreads and self._own_variation:
            # Without replicates nothing tells noise from an arm's own merit, so each gets half.
            kernel = replace(kernel, nugget=kernel.noise * T["split"], noise=kernel.noise * (1 - T["split"]))
        count = self.options.inducing or (solve.INDUCING if len(rows) > solve.EXACT_UP_TO else 0)
        if 0 < count < len(rows) and rows.rounds is None:
            solution = solve.inducing(kernel, self.points, rows, count)
        else:
            solution = solve.exact(kernel, self.points, rows)
        posterior = Posterior(kernel, self.points, solution)
        return Fitted(posterior, rows, centre, scale, kernel.noise * next_spread, warp, informed)

    def needs_noise(self, evidence: Evidence) -> bool:
        """Whether the first run's results are e² times as likely with noise as without, or are known to have some."""
        smooth = replace(self, continuous=True)  # Ranks would look rough even where the outcomes are exact.
        rows = smooth._rows(evidence)[0][0]
        if self._known_noise is not None or rows.freedom:
            return bool(self._known_noise or rows.scatter > 0)
        centre, scale, _ = self._standard(rows)
        rows = rows.standardised(centre, scale).sample(FIT_ROWS)
        noisy = smooth._prior(rows, scale**2)
        spreads = {name: spread for name, spread in noisy.spreads.items() if name != "noise"}
        exact = replace(noisy, median=replace(noisy.median, noise=NOISE_FLOOR), spreads=spreads)
        return len(rows) > 2 and misfit(self.points, rows, exact) > misfit(self.points, rows, noisy) + 2

    def _standard(self, rows: Rows) -> tuple[float, float, bool]:
        """The centre and scale of the outcomes, and whether they vary at all."""
        usual = rows.own == 0
        values = rows.value[usual]
        centre = float(values.mean()) if len(values) else 0.0
        if self.ranks and len(values):
            centre += T["cmean" if self.continuous else "hopeful"] * float(values.std())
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
        """Priors for standardised outcomes. Length scales grow with √columns, so that r keeps its size."""
        options, points = self.options, self.points
        numeric, categorical = points.numeric.shape[1], points.codes.shape[1]
        width = max(numeric + categorical + 4 * (points.fingerprints is not None), 1) ** 0.5 / 2
        lengthscales = width * np.repeat([T["ln"], T["lc"]], [numeric, categorical])
        if numeric > SHARED_ABOVE:
            lengthscales[:numeric] = max(float(np.sqrt(2 * points.numeric[:2000].var(axis=0).sum())), 1e-6)
        spreads: dict[str, float] = {}
        shape = PoweredExponential(options.alpha) if options.kernel == "exponential" else SHAPES[options.kernel]
        if T["nu"]:
            shape = SHAPES["matern32"]
        kernel = Kernel(shape, lengthscales, constant=float(options.mean is None))
        if options.variance is None and points.has_features:
            spreads["variance"] = 0.7
            if categorical and len(lengthscales) > 1:
                kernel, spreads["additive"] = replace(kernel, additive=T["add"] * categorical / len(lengthscales)), 1.0
        if self._known_noise is not None:
            kernel = replace(kernel, noise=self._known_noise / square)
        elif rows.freedom and rows.scatter:
            kernel, spreads["noise"] = replace(kernel, noise=rows.scatter / rows.freedom), 2.0
        else:
            find = self.problem.goal == "find"
            kernel, spreads["noise"] = replace(kernel, noise=T["noise"] if find else 0.3), T["nsp"]
        if self.continuous:
            kernel, spreads["noise"], spreads["variance"] = (
                replace(
                    kernel,
                    noise=T["cn"],
                    variance=T["cv"],
                    lengthscales=lengthscales * T["cln"] / 0.35,
                    shape=SHAPES["rbf"] if T["rbf"] else shape,
                ),
                T["cnsp"],
                T["cvsp"],
            )
        repeated = rows.freedom or len(np.unique(rows.arms)) < len(rows)
        if not points.has_features:
            kernel, spreads["nugget"] = replace(kernel, nugget=0.5), 1.0
        elif self._own_variation and (repeated or "noise" not in spreads):
            kernel, spreads["nugget"] = replace(kernel, nugget=0.02), 2.0
        if options.round_sd == "fit":
            kernel, spreads["shared"] = replace(kernel, shared=0.1), 2.0
        elif options.known_round_sd:
            kernel = replace(kernel, shared=options.known_round_sd**2 / square)
        if options.lengthscale is not None:
            return Prior(replace(kernel, lengthscales=self._given_lengthscales), spreads)
        return Prior(
            kernel,
            spreads,
            np.repeat([T["clsp" if self.continuous else "lsp"], T["csp"]], [numeric, categorical])
            if len(lengthscales)
            else None,
        )

    @cached_property
    def _given_lengthscales(self) -> Floats:
        given, names = self.options.lengthscale, self.points.names
        spans = [*self.points.spans, *[1.0] * self.points.codes.shape[1]]
        return np.asarray(
            np.array([given[name] if isinstance(given, Mapping) else given for name in names], float) / spans
        )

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
