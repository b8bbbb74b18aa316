"""Networks with feedback. They have cycles, so they are not `Network`s."""

from rulenet.feedback.hopfield import Hopfield, Recall
from rulenet.feedback.selfwiring import SelfWiring

__all__ = ["Hopfield", "Recall", "SelfWiring"]
