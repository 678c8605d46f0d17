"""Running the user's own function: Bayesian optimisation, successive halving and Hyperband."""

from armful.search.evaluating import Result
from armful.search.halving import hyperband, successive_halving
from armful.search.optimizing import optimize

__all__ = ["Result", "hyperband", "optimize", "successive_halving"]
