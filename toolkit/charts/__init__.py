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

from toolkit.charts.card import points_card
from toolkit.charts.clustering import component_planes, dendrogram, fuzzy_clusters, som_map
from toolkit.charts.cohort import associations, contrast, distributions
from toolkit.charts.complexity import class_geometry, competence_map, complexity_profile
from toolkit.charts.diagram import tree_diagram
from toolkit.charts.evaluation import (
    calibration,
    comparison,
    decision_curve,
    decisions,
    observed_against_expected,
    predicted_against_true,
    roc_curves,
)
from toolkit.charts.flattening import (
    gains_over_random,
    labelled_mask,
    measure_against_error,
    patient_rows,
)
from toolkit.charts.forest import accuracy_by_trees, forest_votes, split_accuracies
from toolkit.charts.fuzzy import answer_shares, genetic_progress, memberships, reliability_curves
from toolkit.charts.gateway import Plot, to_png, to_svg
from toolkit.charts.risk import contributions, effect_curves, forest_plot
from toolkit.charts.sites import by_site
from toolkit.charts.survival import incidence_curves, survival_curves
from toolkit.charts.trees import rules, tree

__all__ = [
    "Plot",
    "accuracy_by_trees",
    "answer_shares",
    "associations",
    "by_site",
    "calibration",
    "class_geometry",
    "comparison",
    "competence_map",
    "complexity_profile",
    "component_planes",
    "contrast",
    "contributions",
    "decision_curve",
    "decisions",
    "dendrogram",
    "distributions",
    "effect_curves",
    "forest_plot",
    "forest_votes",
    "fuzzy_clusters",
    "gains_over_random",
    "genetic_progress",
    "incidence_curves",
    "labelled_mask",
    "measure_against_error",
    "memberships",
    "observed_against_expected",
    "patient_rows",
    "points_card",
    "predicted_against_true",
    "reliability_curves",
    "roc_curves",
    "rules",
    "som_map",
    "split_accuracies",
    "survival_curves",
    "to_png",
    "to_svg",
    "tree",
    "tree_diagram",
]
