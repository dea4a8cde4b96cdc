"""How hard a table's classes are to separate, measured before any classifier is trained.

`MEASURES` maps each measure's name to its function, whose docstring defines it.
"""

from toolkit.complexity.geometry import Geometry
from toolkit.complexity.measures import MEASURES, against_shuffled, measure
from toolkit.complexity.profile import Profile, hard_columns, hard_rows, profile

__all__ = [
    "MEASURES",
    "Geometry",
    "Profile",
    "against_shuffled",
    "hard_columns",
    "hard_rows",
    "measure",
    "profile",
]
