"""The models that a study can compare, under short names."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from toolkit import evaluation, regression, trees
from toolkit.aggregation import WOWAClassifier


class ModelChoice(NamedTuple):
    """A model on offer. `make` takes the positive class."""

    title: str
    help: str
    make: Callable[[Hashable], BaseEstimator]
    two_classes_only: bool = False


_ADDITIVE = "A smooth curve for each variable. It is accurate, and you can read it."
FOR_CLASSES = {
    "logistic": ModelChoice(
        "Logistic regression",
        "The baseline, against which every other model is compared.",
        lambda _: evaluation.logistic_regression(),
    ),
    "additive": ModelChoice(
        "Additive model",
        _ADDITIVE,
        lambda positive: regression.AdditiveClassifier(positive=positive),
    ),
    "points": ModelChoice(
        "Points score",
        "Up to ten items with whole points, to add up at the bedside.",
        lambda positive: regression.PointsClassifier(positive=positive),
    ),
    "risk tree": ModelChoice(
        "Risk tree",
        "A small tree that sorts patients into up to eight groups by their risk.",
        lambda positive: trees.RiskTreeClassifier(positive=positive),
    ),
    "tree": ModelChoice(
        "C4.5 tree",
        "A tree of questions that ends in a class.",
        lambda _: trees.C45Classifier(min_cases=10),
    ),
    "forest": ModelChoice(
        "Random forest",
        "The vote of 200 trees. It finds interactions, but cannot be read.",
        lambda positive: trees.ForestClassifier(200, positive=positive),
    ),
    "wowa": ModelChoice(
        "WOWA",
        "A weighted average of the answers, in which high or low ones can count for more.",
        lambda positive: WOWAClassifier(positive=positive),
        two_classes_only=True,
    ),
}
FOR_NUMBERS = {
    "additive": ModelChoice("Additive model", _ADDITIVE, lambda _: regression.AdditiveRegressor()),
    "tree": ModelChoice(
        "Regression tree",
        "A tree of questions that ends in a number.",
        lambda _: trees.RegressionTree(),
    ),
}
DEFAULT_MODELS = ("additive", "points", "risk tree", "tree", "forest")


def on_columns(estimator: BaseEstimator, columns: Sequence[Hashable]) -> Pipeline:
    """Wrap a model so that it sees only these columns, while others in its folds see them all."""
    chosen = ColumnTransformer(
        [("chosen", "passthrough", list(columns))], verbose_feature_names_out=False
    )
    return Pipeline([("columns", chosen.set_output(transform="pandas")), ("model", estimator)])
