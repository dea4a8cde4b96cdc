"""One fixed split, for figures that must follow a control at once."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from toolkit.evaluation import Evaluation, evaluate_fitted
from toolkit.evaluation.cohort import Cohort
from toolkit.evaluation.folds import training_part
from toolkit.tables.encoding import kind_of
from toolkit.tables.leaks import already_checked

_TRAINING = 0.7
_MOST_CLASSES = 10  # an outcome with more whole numbers than this, or any fraction, is numeric


class Holdout:
    """Rows with no outcome are left out of both parts, and `describe` says so."""

    def __init__(
        self,
        frame: pd.DataFrame,
        outcome: Hashable,
        features: Sequence[Hashable],
        groups: Hashable,
        positive: Any = None,
    ) -> None:
        known = frame[frame[outcome].notna()]
        self.n_left_out, y = len(frame) - len(known), known[outcome]
        self.numeric = kind_of(y) == "number" and (
            y.nunique() > _MOST_CLASSES or bool((y % 1).any())
        )
        model = DummyRegressor() if self.numeric else DummyClassifier()
        cohort = Cohort(model, known[list(features)], y, False if groups is None else known[groups])
        self.train = training_part(cohort.strata, cohort.patients, _TRAINING, 0)
        self.parts = [(cohort.X[r], y[r], cohort.patients[r]) for r in (self.train, ~self.train)]
        self.positive = (
            cohort.classes and cohort.classes.labels.tolist()[cohort.classes.positive(positive)]
        )

    def try_out(self, model: Any, features: Sequence[Hashable]) -> tuple[Any, Evaluation]:
        if not len(features):
            raise ValueError("No variable is chosen. Choose at least one.")
        (X, y, _), test = self.parts
        model.fit(X[list(features)], y)
        with already_checked():
            return model, evaluate_fitted(model, *test, self.positive)

    def describe(self, result: Evaluation) -> str:
        def figure(name: str, layout: str) -> str:
            return "{} ({} to {})".format(*(format(v, layout) for v in result.metrics.loc[name]))

        value = result.metrics["value"]
        if self.numeric:
            figures = (
                f"mean error {figure('mae', '.3g')} against {value['baseline_mae']:.3g} for the "
                f"median, r {figure('r', '.2f')}"
            )
        else:
            figures = (
                f"{figure('accuracy', '.0%')} right against {value['baseline_accuracy']:.0%} for "
                f"the commonest class; finds {figure('sensitivity', '.0%')} of “{self.positive}” "
                f"and clears {figure('specificity', '.0%')} of the rest; AUC {figure('auc', '.2f')}"
            )
        return (
            f"Grown on {self.train.sum():,} rows. On the other {result.n_rows:,}: {figures}. "
            "Settings that you choose by these figures will flatter them."
            + f" {self.n_left_out:,} rows have no outcome and are left out."
            * bool(self.n_left_out)
        )
