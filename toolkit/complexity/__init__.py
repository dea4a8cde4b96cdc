"""How tangled a table's classes are, measured before any classifier is trained."""

from toolkit.complexity.geometry import Geometry
from toolkit.complexity.measures import MEASURES, against_shuffled, measure

__all__ = ["MEASURES", "Geometry", "against_shuffled", "measure"]
