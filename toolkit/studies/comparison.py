"""Several models, or several variants of a problem, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from sklearn.base import is_regressor

from toolkit.evaluation.cohort import cohorts
from toolkit.evaluation.validation import evaluate_all
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated

Trials = Mapping[tuple[str, str], tuple[Any, Any, Any, Any]]  # (variant, name): model, X, y, groups

_SHOWN = ["accuracy", "baseline_accuracy", "sensitivity", "auc", "mae", "baseline_mae", "r"]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Held-out figures with their 95% intervals.

    Attributes
    ----------
    table : a row for each variant and model. Each of `evaluate`'s figures is a column, with its
        "_low" and "_high" beside it.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> study = compare_models({"tree": trees.C45Classifier()}, data.X, data.y)
    >>> study.table[["accuracy", "accuracy_low", "accuracy_high"]].round(2).values.tolist()
    [[0.93, 0.91, 0.95]]
    """

    table: pd.DataFrame
    title: str
    summary: str

    _chart = "comparison"

    @classmethod
    def of(cls, figures: Mapping[Any, pd.DataFrame], title: str, summary: str, X: Any) -> Self:
        table = pd.DataFrame({key: each.stack() for key, each in figures.items()}).T
        table.columns = [f"{name}_{end}".removesuffix("_value") for name, end in table.columns]
        table.attrs["simulated"] = is_simulated(X)
        return cls(table.rename_axis(["variant", "model"]), title, summary)

    @property
    def shown(self) -> list[str]:
        """The figures that the summary and the chart give."""
        return [name for name in _SHOWN if name in self.table]

    def _parts(self) -> list[str | pd.DataFrame]:
        shown = pd.DataFrame(index=self.table.index.rename([None, None]))
        for name in self.shown:
            layout = "{:.2f}" if name.startswith("baseline") else "{:.2f} ({:.2f}–{:.2f})"
            cells = self.table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            shown[name] = [layout.format(*row) for row in cells]
        return [self.summary, shown]


def named(models: Any) -> Mapping[str, Any]:
    if isinstance(models, list | tuple) or models == {}:
        raise ValueError('Give one model, or name each, as in {"tree": model, "net": other}.')
    models = models if isinstance(models, Mapping) else {type(models).__name__: models}
    if len(set(map(is_regressor, models.values()))) != 1:
        raise ValueError(
            "The models must be all classifiers or all regressors. For a numeric outcome, the net "
            "is neural_net(numeric=True)."
        )
    return models


def compare(title: str, trials: Trials, **options: Any) -> Comparison:
    """`evaluate` each trial."""
    ready = cohorts(trials.values(), options.pop("roles", None))
    results = evaluate_all(title, ready, **options)
    figures = {key: result.metrics for key, result in zip(trials, results, strict=True)}
    summary = " ".join([f"Compared on {results[0].basis}", *results[0].warnings])
    return Comparison.of(figures, title, summary, next(iter(trials.values()))[1])


def compare_models(models: Any, X: Any, y: Any, groups: Any = None, **options: Any) -> Comparison:
    """Evaluate named models on the same folds. The `options` are `evaluate`'s.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.load_wdbc()
    >>> models = {"tree": trees.C45Classifier(), "net": evaluation.neural_net()}
    >>> compare_models(models, data.X, data.y, n_repeats=1).table["auc"].idxmax()
    ('', 'net')
    """
    trials = {("", name): (model, X, y, groups) for name, model in named(models).items()}
    return compare("Which model does best?", trials, **options)
