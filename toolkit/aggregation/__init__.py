"""One score from many answers: OWA, WOWA, and models that learn their weights."""

from toolkit.aggregation.estimators import WOWAClassifier, WOWARegressor
from toolkit.aggregation.learning import Genetic
from toolkit.aggregation.operators import owa, weighted_mean, wowa
from toolkit.aggregation.weights import (
    CURVES,
    dispersion,
    orness,
    orness_weights,
    quantifier_weights,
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
