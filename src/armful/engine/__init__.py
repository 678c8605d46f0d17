"""The one ask-and-tell transition, used alike by live campaigns and by the simulator."""

from armful.engine.defaults import assemble
from armful.engine.engine import Engine, State, Verdict

__all__ = ["Engine", "State", "Verdict", "assemble"]
