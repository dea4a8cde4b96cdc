"""Altair charts that draw with no network.

Importing this package gives Altair our theme and a renderer that needs no network, unless you
have already chosen others.
"""

import sys

# Altair imports jsonschema, which would spend seconds building this package's parser of web
# addresses. It does without when the import fails, and no chart needs it.
if "rfc3987_syntax" not in sys.modules:
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
    try:
        import jsonschema  # noqa: F401
    finally:
        del sys.modules["rfc3987_syntax"]

from toolkit.charts.flattening import gains_over_random, measure_against_error, patient_rows
from toolkit.charts.gateway import Plot, to_png
from toolkit.charts.geometry import class_geometry
from toolkit.charts.performance import comparison, predicted_against_true, roc_curves
from toolkit.charts.trees import rules, tree

__all__ = [
    "Plot",
    "class_geometry",
    "comparison",
    "gains_over_random",
    "measure_against_error",
    "patient_rows",
    "predicted_against_true",
    "roc_curves",
    "rules",
    "to_png",
    "tree",
]
