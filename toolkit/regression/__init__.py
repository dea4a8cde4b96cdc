"""Risk models that can be read whole: additive curves, points scores and odds ratios."""

from toolkit.regression.additive import AdditiveClassifier, AdditiveRegressor
from toolkit.regression.odds import OddsRatios, odds_ratios
from toolkit.regression.points import PointsClassifier

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "OddsRatios",
    "PointsClassifier",
    "odds_ratios",
]
