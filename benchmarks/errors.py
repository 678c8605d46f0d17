"""How often each proved stopping rule certifies a wrong answer, in 2,000 runs on hard instances."""

import armful
from armful import Environment
from armful.stopping import RULES
from benchmarks.common import header, row

CONFIDENCE = 0.9


def instances(gaussian):
    """With equal arms every certificate counts as wrong. A near tie is just past the tolerance."""
    kind = {"reward": "gaussian", "sd": 0.5} if gaussian else {"reward": "bernoulli", "trials": 20}
    gap = 0.2 if gaussian else 0.06
    return {
        "equal arms": (Environment([0.5, 0.5], **kind), 0.0),
        "near tie": (Environment([0.5, 0.5 - gap], **kind), gap * 0.99),
        "rates of 0.1%": None if gaussian else (Environment([0.001, 0.001], "bernoulli", trials=500), 0.0),
        "unequal variances": (Environment([0.0, 0.0], sd=[0.05, 1.0]), 0.0)
        if gaussian
        else (Environment([0.99, 0.9], "bernoulli"), 0.089),
        "late and lost results": (Environment([0.5, 0.5], delay=5.0, loss=0.2, **kind), 0.0),
    }


def main(arguments):
    header("rule", *instances(False))
    for name in (name for name, rule in RULES.items() if rule.proved):
        for gaussian in {"student": [True], "normal": [True], "kaufmann-koolen": [False, True]}.get(name, [False]):
            cells = []
            for instance in instances(gaussian).values():
                if instance is None:
                    cells.append("")
                    continue
                environment, tolerance = instance
                options = {
                    "batch": 2,
                    "repeats": 2,
                    "rounds": 500,
                    "runs": 2_000,
                    "seed": arguments.seed,
                    "sd_known": name != "student",
                }
                result = armful.simulate(
                    environment, goal="identify", stop=name, confidence=CONFIDENCE, tolerance=tolerance, **options
                )
                cells.append(f"{result.summary['wrongly_certified' if tolerance else 'certified'][0]:.2%}")
            row(f"`{name}`, {'Gaussian' if gaussian else 'Bernoulli'}", *cells)
