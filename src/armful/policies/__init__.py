"""The policies, and the way from a name with parameters, such as `ucb:a=1`, to a policy."""

import json
from dataclasses import asdict, fields
from typing import Any

from armful.core.errors import InputError, listed, nearest, require
from armful.core.situation import Situation
from armful.policies.aggressive import AggressiveElimination, PerturbedElimination
from armful.policies.allocation import GPWeakestPair, TopTwo, TrackAndStop, WeakestPair
from armful.policies.base import IndexPolicy, Policy
from armful.policies.budget import BatchSAR, SequentialHalving, SuccessiveRejects
from armful.policies.commit import BatchedElimination, ExploreCommit
from armful.policies.confidence import KLLUCB, LUCB, BatchRacing, LilUCB
from armful.policies.gp import GPUCB, GPUCBPE, GPLookahead, GPSetUCB, GPThompson
from armful.policies.index import KLUCB, UCB, BayesUCB, Perturbed, Random, Thompson

__all__ = ["POLICIES", "IndexPolicy", "Policy", "Situation", "catalogue", "describe", "make_policy"]

_KINDS: list[type[Policy]] = [Random, BayesUCB, ExploreCommit, UCB, KLUCB, Thompson, Perturbed, BatchedElimination]
_KINDS += [GPLookahead, GPUCB, GPThompson, GPSetUCB, GPUCBPE, GPWeakestPair]
_KINDS += [WeakestPair, LUCB, KLLUCB, LilUCB, BatchRacing, TopTwo, TrackAndStop]
_KINDS += [AggressiveElimination, PerturbedElimination, SuccessiveRejects, BatchSAR, SequentialHalving]
POLICIES = {kind.name: kind for kind in _KINDS}


def make_policy(spec: str | Policy) -> Policy:
    """The policy for `name` or `name:key=value,key=value`."""
    if isinstance(spec, Policy):
        return spec
    require(isinstance(spec, str), f"policy must be a name or a Policy, not {spec!r}")
    name, _, rest = (part.strip() for part in spec.partition(":"))
    if name not in POLICIES:
        raise InputError(
            f"there is no policy {name!r}; the nearest is {nearest(name, POLICIES)!r} (see armful policies)"
        )
    known = [field.name for field in fields(POLICIES[name])]
    parameters = {}
    for item in filter(None, rest.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        require(equals and key in known, f"{name} takes {listed(known) or 'no parameters'} as key=value, not {item!r}")
        parameters[key] = _parsed(value)
    return POLICIES[name](**parameters)


def _parsed(text: str) -> Any:
    for parse in (int, float, lambda word: json.loads(word.lower())):
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def describe(policy: Policy) -> str:
    """The text from which `make_policy` gives this policy again."""
    defaults = {field.name: field.default for field in fields(policy)}
    changed = ",".join(f"{key}={value}" for key, value in asdict(policy).items() if value != defaults[key])
    return f"{policy.name}:{changed}" if changed else policy.name


def catalogue() -> list[dict[str, Any]]:
    """A row for each policy: its name, goals, parameters and guarantee."""
    return [
        {
            "name": name,
            "goals": list(kind.goals),
            "needs_features": kind.needs_gp,
            "parameters": {field.name: field.default for field in fields(kind)},
            "guarantee": kind.guarantee,
        }
        for name, kind in POLICIES.items()
    ]
