"""Decision trees, rules and forests that take text columns and missing values as they are."""

from toolkit.trees.boosting import BoostedC45Classifier
from toolkit.trees.c45 import C45Classifier
from toolkit.trees.forest import ForestClassifier
from toolkit.trees.id3 import ID3Classifier
from toolkit.trees.regression import RegressionTree
from toolkit.trees.risk_tree import RiskTreeClassifier
from toolkit.trees.rules import C45RulesClassifier

__all__ = [
    "BoostedC45Classifier",
    "C45Classifier",
    "C45RulesClassifier",
    "ForestClassifier",
    "ID3Classifier",
    "RegressionTree",
    "RiskTreeClassifier",
]
