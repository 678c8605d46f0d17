"""Whole campaigns on known means, through the engine that live campaigns use."""

from armful.simulation.environment import Environment
from armful.simulation.planning import Plan, plan
from armful.simulation.replaying import replay
from armful.simulation.results import Simulation
from armful.simulation.simulating import simulate

__all__ = ["Environment", "Plan", "Simulation", "plan", "replay", "simulate"]
