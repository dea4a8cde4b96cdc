"""Models beside a logistic baseline, with all that a reviewer asks of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from toolkit import evaluation
from toolkit.evaluation import Evaluation
from toolkit.evaluation.cohort import Cohort, cohorts
from toolkit.evaluation.folds import training_part
from toolkit.evaluation.validation import evaluate_all
from toolkit.studies.comparisons import named
from toolkit.tables.encoding import Encoder, kind_of
from toolkit.tables.leaks import already_checked
from toolkit.tables.results import Result
from toolkit.trees import C45Classifier, ForestClassifier

BASELINE = "Logistic regression"
_TRAINING_PROPORTION = 0.7
_MOST_CLASSES = 10
_SHOWN = {
    "auc": "AUC",
    "auc_gain": "AUC less the baseline's",
    "slope": "Calibration slope",
    "intercept": "Calibration intercept",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """What `validate` found.

    Attributes
    ----------
    models, evaluations : by name
    figures : the "value", "low" and "high" of each model and figure
    warnings : each column that was used although it gives the outcome away

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> list(validate(data.X, data.y, models={"tree": C45Classifier()}, n_repeats=1).evaluations)
    ['Logistic regression', 'tree']
    """

    models: dict[str, Any]
    evaluations: dict[str, Evaluation]
    figures: pd.DataFrame
    summary: str
    warnings: tuple[str, ...] = ()

    def _parts(self) -> list[str | pd.DataFrame]:
        cells = self.figures.dropna().apply(
            lambda row: "{:.3f} ({:.3f} to {:.3f})".format(*row), axis=1
        )
        shown = cells.unstack(0).reindex(index=list(_SHOWN), columns=list(self.models))
        return [self.summary, *self.warnings, shown.rename(_SHOWN).fillna("–")]


def validate(
    X: Any, y: Any, groups: Any = None, positive: Any = None, *, models: Any = None, **options: Any
) -> Validation:
    """Cross-validate named models and logistic regression on the same folds.

    Each gets its calibration, and its AUC against the baseline's. The models are by default a C4.5
    tree and a forest of 200, and must give probabilities. The `options` are `evaluate`'s.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> validate(data.X, data.y, n_repeats=1).figures.loc["Random forest"].index[-2:].tolist()
    ['brier', 'auc_gain']
    """
    if models is None:
        models = {"C4.5 tree": C45Classifier(min_cases=10), "Random forest": ForestClassifier(200)}
    models = {BASELINE: evaluation.logistic_regression(), **named(models)}
    trials = [(model, X, y, groups) for model in models.values()]
    ready = cohorts(trials, options.pop("roles", None))
    figures = {}
    results = dict(zip(models, evaluate_all("Validating", ready, positive, **options), strict=True))
    for name, result in results.items():
        parts = [result.metrics, evaluation.calibration(result).metrics]
        if name != BASELINE:
            gain = evaluation.difference(result, results[BASELINE])
            parts.append(gain[:1].drop(columns="p").rename({"auc": "auc_gain"}))
        figures[name] = pd.concat(parts)
    columns = Encoder.learn(ready[0].X)[0].columns
    size = max(sum(len(c.levels) - 1 if c.kind == "nominal" else 1 for c in columns), 1)
    share = (result.predictions["true"] == result.positive).mean()
    needed = evaluation.patients_needed(size, share)["needed"]
    summary = (
        f"Compared on {result.basis} Always calling the commonest class is "
        f"right for {result.metrics.at['baseline_accuracy', 'value']:.1%}. By Riley's criteria, a "
        f"regression of modest strength on these {size:,} parameters needs {needed:,} patients"
        + (", so this cohort is too small." if needed > result.n_patients else ", which it has.")
    )
    return Validation(models, results, pd.concat(figures), summary, result.warnings)


def is_measurement(y: pd.Series) -> bool:
    """Tell a number from classes: it has fractions, or more than ten values."""
    return kind_of(y) == "number" and (y.nunique() > _MOST_CLASSES or bool((y.dropna() % 1).any()))


class Holdout:
    """One fixed split, for metrics that must follow a control at once.

    Rows with no outcome are left out of both parts, and `n_left_out` counts them.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        outcome: Hashable,
        features: Sequence[Hashable],
        groups: Hashable,
        positive: Any = None,
    ) -> None:
        known = frame[frame[outcome].notna()]
        y = known[outcome]
        self.n_left_out = len(frame) - len(known)
        self.numeric = is_measurement(y)
        model = DummyRegressor() if self.numeric else DummyClassifier()
        cohort = Cohort(model, known[list(features)], y, False if groups is None else known[groups])
        self.train = training_part(cohort.strata, cohort.patients, _TRAINING_PROPORTION, 0)
        self.parts = [
            (cohort.X[rows], y[rows], cohort.patients[rows]) for rows in (self.train, ~self.train)
        ]
        self.positive = None
        if cohort.classes:
            self.positive = cohort.classes.labels.tolist()[cohort.classes.positive(positive)]

    def try_out(self, model: Any, features: Sequence[Hashable]) -> tuple[Any, Evaluation]:
        """Fit a model on these variables of the training part, and score it on the test part."""
        if len(features) == 0:
            raise ValueError("No variable is chosen. Choose at least one.")
        (X, y, _), test = self.parts
        model.fit(X[list(features)], y)
        with already_checked():
            return model, evaluation.evaluate_fitted(model, *test, self.positive)
