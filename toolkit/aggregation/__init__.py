"""One score from many answers: OWA, WOWA, and models that learn their weights.

`CURVES` has five reliability curves, which trust all values Evenly, the Low ones, the High ones,
the Outer ones or the Middle.

Examples
--------
>>> CURVES["H"]
(0.1, 0.1, 0.2, 0.3, 0.3)
"""

from toolkit.aggregation.estimators import WOWAClassifier, WOWARegressor
from toolkit.aggregation.learning import Genetic
from toolkit.aggregation.operators import (
    CURVES,
    dispersion,
    orness,
    orness_weights,
    owa,
    quantifier_weights,
    weighted_mean,
    wowa,
)

__all__ = [
    "CURVES",
    "Genetic",
    "WOWAClassifier",
    "WOWARegressor",
    "dispersion",
    "orness",
    "orness_weights",
    "owa",
    "quantifier_weights",
    "weighted_mean",
    "wowa",
]
