"""Several models, or several variants of a problem, side by side.

These are the sweeps of Nettleton's intensive care studies. Whatever is selected or resampled, it
happens inside the training folds.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from toolkit.evaluation import evaluate_fitted
from toolkit.evaluation.cohort import Cohort, cohorts
from toolkit.evaluation.folds import numbered, training_part
from toolkit.evaluation.validation import evaluate_all
from toolkit.relevance import SensitivitySelector
from toolkit.runtime.parallel import run
from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.encoding import Encoder
from toolkit.tables.estimators import positive_class_of
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, interval_text, is_simulated, mark_simulated

Models: TypeAlias = BaseEstimator | Mapping[str, BaseEstimator]

_SHOWN = ["accuracy", "baseline_accuracy", "sensitivity", "auc", "mae", "baseline_mae", "r"]
_BOOKS_CUTS = {"The expert's": (4, 14), "From the histogram": (9.19, 20.42)}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Held-out metrics with their 95% intervals, for each variant and model.

    Parameters
    ----------
    table : DataFrame
        A row for each variant and model. Each metric of `evaluate` is a column, with its "_low" and
        "_high" beside it.
    title : str
        The question that the comparison answers.
    summary : str
        What it was computed on.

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

    @property
    def shown(self) -> list[str]:
        """The metrics that the summary and the chart give."""
        return [name for name in _SHOWN if name in self.table]

    def _parts(self) -> list[str | pd.DataFrame]:
        shown = pd.DataFrame(index=self.table.index.rename([None, None]))
        for name in self.shown:
            if name.startswith("baseline"):
                shown[name] = [f"{value:.2f}" for value in self.table[name]]
            else:
                estimates = self.table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
                shown[name] = [interval_text(*estimate) for estimate in estimates]
        return [self.summary, shown]


class _Variant(NamedTuple):
    """One way to pose a problem: its data, and what to wrap each model in."""

    X: Any
    y: Any
    groups: Any
    wrap: Callable[[BaseEstimator], BaseEstimator] = lambda model: model


def _compare(
    title: str, models: Models, variants: dict[str, _Variant], **options: Any
) -> Comparison:
    """Evaluate every model on every variant."""
    trials = {
        (variant_name, model_name): (variant.wrap(model), variant.X, variant.y, variant.groups)
        for variant_name, variant in variants.items()
        for model_name, model in named(models).items()
    }
    ready = cohorts(trials.values(), options.pop("roles", None), options.pop("sites", None))
    results = evaluate_all(title, ready, **options)
    metrics = {key: result.metrics for key, result in zip(trials, results, strict=True)}
    summary = " ".join([f"Compared on {results[0].basis}", *results[0].warnings])
    return Comparison(mark_simulated(_side_by_side(metrics), ready[0].X), title, summary)


def _side_by_side(metrics: Mapping[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    """Give each table of metrics one row."""
    table = pd.DataFrame({key: own.stack() for key, own in metrics.items()}).T
    table.columns = [name if end == "value" else f"{name}_{end}" for name, end in table.columns]
    return table.rename_axis(["variant", "model"])


def named(models: Models) -> Mapping[str, Any]:
    """Give one model or several by name, and check that they predict the same kind of outcome."""
    if isinstance(models, list | tuple) or models == {}:
        raise ValueError('Give one model, or name each, as in {"tree": model, "net": other}.')
    if not isinstance(models, Mapping):
        models = {type(models).__name__: models}
    if len(set(map(is_regressor, models.values()))) != 1:
        raise ValueError(
            "The models must be all classifiers or all regressors. For a numeric outcome, the net "
            "is neural_net(numeric=True)."
        )
    return models


def are_regressors(models: Models) -> bool:
    """Tell whether the models predict a number."""
    return any(map(is_regressor, named(models).values()))


def compare_models(
    models: Models, X: TableLike, y: ColumnLike, groups: Groups = None, **options: object
) -> Comparison:
    """Evaluate several models on the same folds.

    Parameters
    ----------
    models : estimator or dict of estimators
        One model, or several by name.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    **options : dict
        Further arguments of `evaluate`, such as `positive`, `sites` and `n_repeats`.

    Returns
    -------
    Comparison
        A row of metrics for each model.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.load_wdbc()
    >>> models = {"tree": trees.C45Classifier(), "net": evaluation.neural_net()}
    >>> compare_models(models, data.X, data.y, n_repeats=1).table["auc"].idxmax()
    ('', 'net')
    """
    return _compare("Which model does best?", models, {"": _Variant(X, y, groups)}, **options)


def compare_balance(
    models: Models, X: TableLike, y: ColumnLike, groups: Groups = None, **options: object
) -> Comparison:
    """Train on the classes as they are, and undersampled to the size of the rarest.

    Parameters
    ----------
    models : estimator or dict of estimators
        One model, or several by name.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    **options : dict
        Further arguments of `evaluate`, such as `positive`, `sites` and `n_repeats`.

    Returns
    -------
    Comparison
        The variants "As they are" and "Rebalanced". The test rows are never rebalanced.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()  # simulated
    >>> study = compare_balance(trees.C45Classifier(), icu.X, icu.y, n_repeats=1)
    >>> study.table["sensitivity"].idxmax()[0]
    'Rebalanced'
    """
    if are_regressors(models):
        raise ValueError("Only classes can be rebalanced. Pass a classifier.")
    keep = partial(_undersample, random_state=options.get("random_state", 0))
    variants = {
        "As they are": _Variant(X, y, groups),
        "Rebalanced": _Variant(X, y, groups, partial(TrainedOnPart, keep=keep)),
    }
    return _compare("Does rebalancing the classes help?", models, variants, **options)


def compare_variable_sets(
    models: Models,
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    sets: Mapping[str, Sequence[Hashable]] | None = None,
    n_ranked: int | None = 27,
    **options: object,
) -> Comparison:
    """Compare all variables, named sets of them, and those that a neural net is most sensitive to.

    Parameters
    ----------
    models : estimator or dict of estimators
        One model, or several by name.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    sets : dict, optional
        Lists of columns, by name.
    n_ranked : int or None, default=27
        How many variables the net selects in each training fold. None skips that variant.
    **options : dict
        Further arguments of `evaluate`, such as `positive`, `sites` and `n_repeats`.

    Returns
    -------
    Comparison
        A variant for each set of variables.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu(300)  # simulated
    >>> study = compare_variable_sets(
    ...     trees.C45Classifier(), icu.X, icu.y, sets=icu.variable_sets, n_repeats=1
    ... )
    >>> study.table.index.get_level_values("variant").tolist()
    ['all (100)', 'expert (34)', "net's ranking (27)"]
    """
    X = as_frame(X)
    n_columns = Cohort(next(iter(named(models).values())), X, y, groups).X.shape[1]
    selectors = {}
    for name, columns in (sets or {}).items():
        columns = [columns] if isinstance(columns, str) else list(columns)
        check_columns(X, *columns)
        selectors[f"{name} ({len(columns)})"] = FunctionTransformer(itemgetter(columns))
    if n_ranked and n_ranked < n_columns:
        seed: Any = options.get("random_state", 0)
        ranking = SensitivitySelector(n_ranked, are_regressors(models), seed)
        selectors[f"net's ranking ({n_ranked})"] = ranking

    variants = {f"all ({n_columns})": _Variant(X, y, groups)}
    for name, selector in selectors.items():
        variants[name] = _Variant(X, y, groups, partial(make_pipeline, selector))
    return _compare("Which variables should it be given?", models, variants, **options)


def stay_classes(days: ColumnLike, cuts: Sequence[float] = (4, 14)) -> pd.Series:
    """Cut lengths of stay into the ordered classes short, medium and long.

    Parameters
    ----------
    days : array-like of shape (n_rows,)
        The lengths of stay, as days or as durations.
    cuts : pair of float, default=(4, 14)
        The longest short stay and the longest medium one.

    Returns
    -------
    Series
        Each stay's class.

    Examples
    --------
    >>> stay_classes([4, 5, 15]).tolist()
    ['short', 'medium', 'long']
    """
    if len(cuts) != 2 or cuts[0] >= cuts[1]:
        raise ValueError(f"cuts must be two rising numbers of days, not {cuts!r}.")
    stays = pd.Series(days)
    if stays.dtype.kind == "m":
        stays = stays / pd.Timedelta(days=1)
    return pd.cut(stays, [-np.inf, *cuts, np.inf], labels=["short", "medium", "long"])


def compare_stay_classes(
    models: Models,
    X: TableLike,
    days: ColumnLike,
    groups: Groups = None,
    *,
    cuts: Mapping[str, Sequence[float]] = _BOOKS_CUTS,
    **options: object,
) -> Comparison:
    """Classify stays as short, medium or long, under several pairs of cut points.

    Parameters
    ----------
    models : estimator or dict of estimators
        One model, or several by name.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    days : array-like of shape (n_rows,)
        The lengths of stay.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    cuts : dict, optional
        Pairs of cut points for `stay_classes`, by name. By default they are the book's two pairs.
    **options : dict
        Further arguments of `evaluate`, such as `positive`, `sites` and `n_repeats`.

    Returns
    -------
    Comparison
        A variant for each pair. The positive class is "long".

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu(300)  # simulated
    >>> study = compare_stay_classes(trees.C45Classifier(), icu.X, icu.frame["icu_days"])
    >>> study.table.index[0]
    ("The expert's: 4 and 14", 'C45Classifier')
    """
    variants = {}
    for name, pair in cuts.items():
        y = stay_classes(days, pair)
        variants[f"{name}: {pair[0]:g} and {pair[1]:g}"] = _Variant(X, y, groups)
    options.setdefault("positive", "long")
    return _compare("Where should stays be cut?", models, variants, **options)


def compare_long_stays(
    models: Models,
    X: TableLike,
    days: ColumnLike,
    groups: Groups = None,
    *,
    limit: float = 32.35,
    **options: object,
) -> Comparison:
    """Leave out the longest stays: from training alone, and then from testing too.

    The last variant is optimistic for any model, since no one knows at admission who will stay
    long. A classifier is given `stay_classes`, and skips the middle variant.

    Parameters
    ----------
    models : estimator or dict of estimators
        One model, or several by name.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    days : array-like of shape (n_rows,)
        The lengths of stay.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    limit : float, default=32.35
        Stays of more days than this are left out. The default is the book's.
    **options : dict
        Further arguments of `evaluate`, such as `positive`, `sites` and `n_repeats`.

    Returns
    -------
    Comparison
        The variants "All stays", "Left out of training" and "Left out of both".

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu(300)  # simulated
    >>> study = compare_long_stays(trees.RegressionTree(), icu.X, icu.frame["icu_days"])
    >>> study.table["mae"].idxmin()[0]
    'Left out of both'
    """
    table = as_frame(X)
    y = pd.Series(numeric_outcome(days, table), table.index)
    table, roles = predictors_and_patients(table, y.to_numpy(), groups)
    is_short = (y <= limit).to_numpy()
    patients = False if roles.patients is None else roles.patients
    short_patients = False if roles.patients is None else roles.patients[is_short]
    if not are_regressors(models):
        y = stay_classes(y)
        options.setdefault("positive", "long")

    variants = {"All stays": _Variant(table, y, patients)}
    if are_regressors(models):
        on_short_stays = partial(TrainedOnPart, keep=lambda stays: stays <= limit)
        variants["Left out of training"] = _Variant(table, y, patients, on_short_stays)
    variants["Left out of both"] = _Variant(table[is_short], y[is_short], short_patients)
    return _compare(f"What if stays over {limit:g} days are left out?", models, variants, **options)


def compare_training_shares(
    models: Models,
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    shares: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    positive: Hashable = None,
    n_repeats: int = 3,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Draw a learning curve: train on each proportion of the patients, and test on the rest.

    Metrics and the ends of their intervals are means over the repeats. An interval is therefore
    that of one split, and widens as the test part shrinks.

    Parameters
    ----------
    models : estimator or dict of estimators
        One model, or several by name.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    shares : list of float, default=(0.1, 0.2, ..., 0.9)
        The proportions of the patients to train on.
    positive : label, optional
        The positive class, as for `evaluate`.
    n_repeats : int, default=3
        The number of random splits for each proportion.
    random_state : int or None, default=0
        The seed of the splits.
    n_jobs : int, optional
        The number of splits to run at once, through joblib.

    Returns
    -------
    Comparison
        A variant for each proportion.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> study = compare_training_shares(trees.C45Classifier(), data.X, data.y, shares=[0.02, 0.8])
    >>> study.table["accuracy"].idxmax()[0]
    '80%'
    """
    check_number("n_repeats", n_repeats, 1, whole=True)
    for share in shares:
        check_number("A training share", share, 0.01, 0.99)
    models = named(models)
    ready = cohorts((model, X, y, groups) for model in models.values())
    first = ready[0]
    if first.classes:
        positive = first.classes.labels[first.positive_index(positive)]

    jobs = {}
    for share in shares:
        for name, cohort in zip(models, ready, strict=True):
            random = np.random.default_rng(random_state)
            for repeat in range(n_repeats):
                train = training_part(cohort.strata, cohort.patients, share, random)
                jobs[f"{100 * share:g}%", name, repeat] = cohort, train, positive
    results = run("Training shares", _metrics_of_split, list(jobs.values()), n_jobs)
    by_repeat = pd.concat(results, keys=list(jobs), names=["variant", "model", "repeat", "metric"])
    means = {
        key: repeats.groupby("metric", sort=False).mean()
        for key, repeats in by_repeat.groupby(["variant", "model"], sort=False)
    }

    patients = counted(first.patients.max() + 1, "patient", simulated=is_simulated(X))
    sentences = [
        f"Trained on each proportion of {patients} and tested on the rest, in "
        f"{counted(n_repeats, 'repeat')}, with the 95% intervals of one split.",
        f"The positive class is '{positive}'." if first.classes else "",
        first.roles.summary(),
        *first.warnings,
    ]
    table = mark_simulated(_side_by_side(means), X)
    return Comparison(table, "How much training does it take?", " ".join(filter(None, sentences)))


def _metrics_of_split(cohort: Cohort, train: np.ndarray, positive: Hashable) -> pd.DataFrame:
    with already_checked():
        fitted = cohort.fit(cohort.model, train)
        test = cohort.X[~train], cohort.y[~train], cohort.patients[~train]
        return evaluate_fitted(fitted, *test, positive).metrics


class TrainedOnPart(BaseEstimator):
    """A model that trains only on the rows that `keep(y)` marks, and predicts for all."""

    def __init__(self, estimator: Any, keep: Callable[[pd.Series], np.ndarray]) -> None:
        self.estimator = estimator
        self.keep = keep

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def fit(self, X: Any, y: pd.Series) -> Self:
        # Rows are put in the order of their content, so that the file's order cannot sway a draw.
        order = np.argsort(numbered(Encoder.learn(X)[1], pd.factorize(y, sort=True)[0]))
        is_kept = np.empty(len(y), dtype=bool)
        is_kept[order] = self.keep(y.iloc[order])
        self.estimator_ = clone(self.estimator).fit(X[is_kept], y[is_kept])
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def positive_class_(self) -> Any:
        return positive_class_of(self.estimator_)

    def predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)


def _undersample(y: pd.Series, random_state: Any) -> np.ndarray:
    """Mark, at random, as many rows of each class as the rarest class has."""
    codes = pd.factorize(y)[0]
    draws = pd.Series(np.random.default_rng(random_state).random(len(y)))
    return (draws.groupby(codes).rank() <= np.bincount(codes).min()).to_numpy()
