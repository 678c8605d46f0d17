"""Choosing the policy, the model and the stopping rule where the user has not, and checking that they fit together."""

from dataclasses import replace

from armful.core.errors import listed, require, require_whole
from armful.core.limits import check_limit
from armful.core.points import Points
from armful.core.problem import Problem
from armful.engine.engine import Engine
from armful.models.gp.model import GPModel
from armful.models.options import GP
from armful.policies import Policy, make_policy
from armful.stopping import RULES, Rule, default_rule, named_rule

_DEFAULTS = {  # For independent arms, and for a Gaussian process.
    "find": ("random", "gp-lookahead"),
    "identify": ("weakest-pair", "gp-weakest-pair"),
    "earn": ("bayes-ucb", "bayes-ucb"),
}


def assemble(
    problem: Problem,
    points: Points | None = None,
    policy: str | Policy | None = None,
    gp: GP | None = None,
    stop: str | None = None,
    seed: int = 0,
    continuous: bool = False,
) -> Engine:
    """The engine for a problem. `points` may go on past the candidates, with arms that only train the model."""
    require_whole("seed", seed, 0)
    require(gp is None or isinstance(gp, GP), f"gp must be an armful.GP, not {gp!r}")
    gp, points = gp or GP(), points if points is not None else Points.featureless(problem.arms)
    problem = replace(problem, shared_noise=gp.correlated_noise)
    if gp.correlated_noise and not points.has_features:
        check_limit("measured arms with correlated noise", problem.arms)
    if gp.noise_covariance is not None:
        size = len(gp.noise_covariance)
        require(size == len(points), f"noise_covariance has {size} rows, but there are {len(points)} arms")
        require(problem.noise_sd is None, "noise_covariance is the whole noise, so leave out noise_sd and stderr")
    require(not gp.per_group or points.blocks is not None, "per_group needs group, the column of each arm's group")
    model = GPModel(problem, points, gp, continuous) if points.has_features or gp.correlated_noise else None
    if model is not None:
        model.check()
    informative = model is not None and (points.has_features or problem.goal != "find")
    chosen = make_policy(policy or _DEFAULTS[problem.goal][informative])
    require(
        problem.goal in chosen.goals,
        f"the policy {chosen.name} serves the goal {listed(chosen.goals)}, not {problem.goal} (see armful policies)",
    )
    require(model is not None or not chosen.needs_gp, f"the policy {chosen.name} needs arms with features")
    require(
        problem.group_cap is None or chosen.caps_groups,
        f"the policy {chosen.name} cannot cap picks per group; choose an index policy, lucb or top-two",
    )
    chosen.check(problem)
    require(
        stop is None or problem.goal == "identify", "stop, the stopping rule, belongs to the goal identify; unset it"
    )
    require(stop != "posterior" or model is not None, f"the stopping rule posterior needs {RULES['posterior'].needs}")
    rule = _rule(problem, chosen, stop) if problem.goal == "identify" else None
    return Engine(problem, chosen, model, rule, stop is not None or not chosen.runs_to_end, seed)


def _rule(problem: Problem, policy: Policy, stop: str | None) -> Rule:
    if stop is not None:
        return named_rule(stop, problem)
    if policy.needs_gp:
        return RULES["posterior"]
    if policy.stop is not None and RULES[policy.stop].fits(problem) and not problem.shared_noise:
        return RULES[policy.stop]
    return default_rule(problem)
