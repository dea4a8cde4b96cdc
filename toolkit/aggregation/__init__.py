"""One score from many answers: OWA, WOWA, and models that learn their weights.

`CURVES` holds five reliability curves. They trust all values evenly ("E"), or give more weight to
the low ("L"), high ("H"), outer ("O") or middle ("M") part of a variable's range.

Examples
--------
>>> CURVES["H"]
(0.1, 0.1, 0.2, 0.3, 0.3)
"""

from toolkit.aggregation.classifier import WOWAClassifier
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
from toolkit.aggregation.regressor import WOWARegressor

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
