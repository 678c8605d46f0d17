"""Stopping rules that hold whenever one looks, whatever rule chose the pulls.

A rule certifies that a set of `top` arms is good: each has a mean of at least the true `top`-th mean less the
tolerance. The chance that it ever certifies a set that is not good is at most 1 − confidence.
"""

from armful.core.errors import require, require_choice
from armful.core.problem import Problem
from armful.stopping.intervals import KLLUCB, Betting, Hoeffding, Racing, Student
from armful.stopping.pairs import BetaBinomial, KaufmannKoolen, NormalMixture
from armful.stopping.posterior import PosteriorRule
from armful.stopping.rule import Rule

__all__ = ["RULES", "Rule", "default_rule", "named_rule"]

RULES: dict[str, Rule] = {
    rule.name: rule
    for rule in (
        BetaBinomial(),
        NormalMixture(),
        Student(),
        Betting(),
        KaufmannKoolen(),
        Hoeffding(),
        KLLUCB(),
        Racing(),
        PosteriorRule(),
    )
}


def default_rule(problem: Problem) -> Rule:
    """The proved rule that fits the kind of reward."""
    if problem.shared_noise:
        return RULES["student"]
    if problem.reward == "bernoulli":
        return RULES["beta-binomial"]
    if problem.noise_sd is not None:
        return RULES["normal"]
    return RULES["student" if problem.bounds is None else "betting"]


def named_rule(name: str, problem: Problem) -> Rule:
    """The rule of this name, if it holds for this kind of reward."""
    require_choice("stop", name, RULES)
    require(RULES[name].fits(problem), f"the stopping rule {name} needs {RULES[name].needs}")
    return RULES[name]
