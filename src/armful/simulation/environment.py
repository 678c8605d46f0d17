"""Where simulated results come from. Only an environment holds the true means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from armful.core.arrays import EMPTY, Floats, Ints, filled, occurrence
from armful.core.errors import InputError, require, require_between, require_choice, require_whole
from armful.core.limits import check_limit
from armful.core.points import Points
from armful.core.problem import REWARDS, Problem
from armful.core.randomness import Stream, generator, keyed_uniform, scramble
from armful.core.tally import Results
from armful.models.gp import linalg
from armful.models.gp.model import GPModel
from armful.models.options import GP

STUDY_KERNEL = GP(kernel="exponential", alpha=2.0, lengthscale=0.15, variance=1.0, mean=0.0)


@dataclass(frozen=True)
class Environment:
    """Arms with known means, and the noise, delay and loss of their results."""

    means: Any
    """One for each arm; or one row for each of several instances, which the runs take in turn."""
    reward: str = "gaussian"
    sd: Any = 1.0
    """For Gaussian rewards: the noise's sd, for all arms or for each."""
    trials: int = 1
    """A pull is the average of this many rewards, and regret counts them all."""
    features: Any = None
    """Coordinates, one row for each arm. They make a policy's model a Gaussian process."""
    groups: Any = None
    delay: float = 0.0
    """The mean of the geometric number of rounds by which a result is late."""
    loss: float = 0.0
    """The chance that a result never comes."""
    round_sd: float = 0.0
    """The sd of an effect that all Gaussian results of a round share."""
    noise_covariance: Any = None
    """The covariance of Gaussian noise between the arms in one round, on top of `sd`."""
    replicates: Any = None
    """Real results, one row for each arm. A pull draws one of them, in place of Gaussian noise."""
    kernel: GP | None = None
    """The Gaussian process from which the means were drawn. It is the policies' default model."""

    def __post_init__(self) -> None:
        try:
            means = np.atleast_2d(np.asarray(self.means, float))
            sd = np.broadcast_to(np.asarray(self.sd, float), means.shape[1])
        except (TypeError, ValueError) as error:
            raise InputError(f"means must be numbers, and sd one number or one for each arm: {error}") from error
        require(means.ndim == 2 and means.size and np.abs(means).max() < 1e100, "means must be finite numbers")
        check_limit("arms", means.shape[1])
        require_choice("reward", self.reward, REWARDS)
        require(np.isfinite(sd).all() and sd.min() >= 0, "sd must be at least 0")
        require_whole("trials", self.trials)
        require_between("delay", self.delay, 0, closed=True)
        require_between("loss", self.loss, 0, 1, closed=True)
        require_between("round_sd", self.round_sd, 0, closed=True)
        if self.reward == "bernoulli":
            require(means.min() >= 0 and means.max() <= 1, "bernoulli means must be between 0 and 1")
            require(not self.round_sd and self.noise_covariance is None, "shared noise needs gaussian rewards")
        if self.features is not None and not isinstance(self.features, Points):
            object.__setattr__(self, "features", Points.of(self.features))
        if self.groups is not None:
            object.__setattr__(self, "groups", np.unique(self.groups, return_inverse=True)[1])
        GP(noise_covariance=self.noise_covariance)
        for name in ("features", "groups", "replicates", "noise_covariance"):
            value = getattr(self, name)
            require(value is None or len(value) == means.shape[1], f"{name} needs one row for each of the means")
        object.__setattr__(self, "means", means)
        object.__setattr__(self, "sd", sd)

    @classmethod
    def drawn(
        cls, arms: int | Sequence[Any], kernel: GP = STUDY_KERNEL, functions: int = 100, seed: int = 0, **options: Any
    ) -> "Environment":
        """`functions` instances from a Gaussian process, at evenly spaced arms on [0, 1] or at given coordinates."""
        require_whole("functions", functions)
        require(kernel.fixes_kernel, "drawing functions needs a kernel with a lengthscale and a variance")
        if np.ndim(arms) == 0:
            require_whole("arms", arms)
        check_limit("arms drawn from a Gaussian process", arms if isinstance(arms, int) else len(arms))
        points = Points.of(np.linspace(0, 1, arms) if isinstance(arms, int) else np.asarray(arms))
        kernel = replace(kernel, mean=kernel.mean or 0.0)
        model = GPModel(Problem(len(points), "earn", 1), points, kernel)
        normal = generator(seed, Stream.MEANS).standard_normal((functions, len(points)))
        means = (kernel.mean or 0.0) + normal @ linalg.cholesky(model.prior_covariance()).T
        return cls(means, features=points, kernel=kernel, **options)

    @property
    def arms(self) -> int:
        return int(self.means.shape[1])


class World:
    """Some runs of an environment. The n-th pull of an arm in a run has the same result under every policy."""

    def __init__(self, environment: Environment, seed: int, runs: range) -> None:
        self.environment, numbers = environment, np.asarray(runs)
        self.means: Floats = environment.means[numbers % len(environment.means)]
        self.pulls = np.zeros(self.means.shape, np.int64)
        self._run_keys = scramble(scramble(np.array([seed])) + numbers.astype(np.uint64))
        self._keys = scramble(self._run_keys[:, None] + np.arange(environment.arms, dtype=np.uint64)).reshape(-1)
        covariance = environment.noise_covariance
        self._root = None if covariance is None else linalg.cholesky(np.asarray(covariance, float))
        self._late: dict[int, list[Results]] = {}

    def pull(self, batch: Ints, runs: Ints, round: int, repeats: bool) -> Results:
        """Pull a batch whose rows are these runs. Returns the results that arrive by the end of the round."""
        environment, (rows, arms) = self.environment, filled(batch)
        run = runs[rows]
        cells, pulls = run * environment.arms + arms, self.pulls.reshape(-1)
        keys, nth = self._keys[cells], pulls[cells]
        if repeats:
            nth += occurrence(batch)[batch != EMPTY]
            np.add.at(pulls, cells, 1)
        else:
            pulls[cells] = nth + 1

        def uniform(stream: Stream) -> Floats:
            return keyed_uniform(keys, nth + (stream << 48))

        value = self._reward(uniform(Stream.REWARD), self.means.reshape(-1)[cells], arms)
        if environment.round_sd or self._root is not None:
            value += self._shared(run, arms, round)
        results = Results(run, arms, np.full(len(run), round), value, np.full(len(run), float(environment.trials)))
        if not (environment.delay or environment.loss):
            return results
        wait = np.zeros(len(run), int)
        if environment.delay:
            wait = (np.log(uniform(Stream.DELAY)) / -np.log1p(1 / environment.delay)).astype(int)
        wait[uniform(Stream.LOSS) < environment.loss] = -1
        for rounds in np.unique(wait[wait >= 0]).tolist():
            self._late.setdefault(round + rounds, []).append(results.where(wait == rounds))
        return Results.joined(self._late.pop(round, []))

    def _reward(self, uniform: Floats, mean: Floats, arms: Ints) -> Floats:
        environment, trials = self.environment, self.environment.trials
        if environment.replicates is not None:
            replicates = np.asarray(environment.replicates, float)
            return np.asarray(replicates[arms, (uniform * replicates.shape[1]).astype(int)])
        if environment.reward == "gaussian":
            return np.asarray(mean + environment.sd[arms] * (scipy.special.ndtri(uniform) / trials**0.5))
        return (uniform < mean).astype(float) if trials == 1 else binomial_quantile(uniform, trials, mean) / trials

    def _shared(self, run: Ints, arms: Ints, round: int) -> Floats:
        counter = round + (Stream.SHARED << 48)
        noise = self.environment.round_sd * scipy.special.ndtri(keyed_uniform(self._run_keys[run], counter))
        if self._root is not None:
            normal = scipy.special.ndtri(keyed_uniform(self._keys, counter)).reshape(self.means.shape)
            noise += np.einsum("ij,ij->i", self._root[arms], normal[run])
        return np.asarray(noise)


def binomial_quantile(uniform: Floats, trials: int, rate: Floats) -> Floats:
    """The least count whose distribution function reaches `uniform`, by steps from a Cornish–Fisher guess."""
    z = scipy.special.ndtri(uniform)
    guess = trials * rate + np.sqrt(trials * rate * (1 - rate)) * z + (1 - 2 * rate) * (z * z - 1) / 6
    count = np.clip(np.round(guess), 0, trials)
    short = scipy.special.bdtr(count, trials, rate) < uniform
    up, down = np.flatnonzero(short), np.flatnonzero(~short & (count > 0))
    while len(up):
        count[up] += 1
        up = up[scipy.special.bdtr(count[up], trials, rate[up]) < uniform[up]]
    while len(down := down[scipy.special.bdtr(count[down] - 1, trials, rate[down]) >= uniform[down]]):
        count[down] -= 1
        down = down[count[down] > 0]
    return np.asarray(count)
