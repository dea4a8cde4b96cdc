"""Altair charts that draw with no network.

Importing this package gives Altair our theme and a renderer that needs no network, unless you
have already chosen others.
"""

from toolkit.charts.flattening import gains_over_random, measure_against_error, patient_rows
from toolkit.charts.gateway import Plot, to_png
from toolkit.charts.geometry import class_geometry

__all__ = [
    "Plot",
    "class_geometry",
    "gains_over_random",
    "measure_against_error",
    "patient_rows",
    "to_png",
]
