"""The forest study: how many trees are needed, and how much of one split's score is chance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from toolkit.evaluation import ELMClassifier, LVQClassifier, metrics
from toolkit.evaluation.cohort import Cohort, cohorts, warn_of_small_classes
from toolkit.evaluation.folds import Plan, Split, training_part
from toolkit.evaluation.predicting import predict_held_out
from toolkit.runtime.parallel import run
from toolkit.studies.comparisons import Models, named
from toolkit.tables.checks import check_number
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, is_simulated, listed, mark_simulated
from toolkit.trees import C45Classifier, ForestClassifier

_RIVALS = {"C4.5 tree": C45Classifier(), "LVQ": LVQClassifier(), "ELM": ELMClassifier()}
_ROWS_AT_ONCE = 1000  # the running votes take memory for trees × rows × classes


@dataclass(frozen=True, repr=False, eq=False)
class ForestStudy(Result):
    """What `compare_forest` found.

    Parameters
    ----------
    accuracies : DataFrame
        A row for each split, and a column for each model.
    table : DataFrame
        Each model's mean "accuracy" and its "gain" over the forest, each with its 95% interval.
    by_trees : DataFrame
        By number of trees, the forest's mean "accuracy", with "low" and "high" at one standard
        deviation of the splits.
    summary : str
        What it was computed on.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> study = compare_forest(data.X, data.y, forest=ForestClassifier(20), n_repeats=3)
    >>> study.accuracies.shape, len(study.by_trees)
    ((3, 4), 20)
    """

    accuracies: pd.DataFrame
    table: pd.DataFrame
    by_trees: pd.DataFrame
    summary: str

    _chart = "split_accuracies"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table]

    def reaching(self, accuracy: float) -> pd.Series:
        """Tell how often one split alone would have given an accuracy this high.

        Parameters
        ----------
        accuracy : float
            An accuracy from 0 to 1, which is compared to four decimals.

        Returns
        -------
        Series
            For each model, the proportion of the splits in which it scores this or more.
        """
        check_number("accuracy", accuracy, 0, 1)
        return (self.accuracies.round(4) >= round(accuracy, 4)).mean()


def compare_forest(
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    forest: ForestClassifier | None = None,
    rivals: Models | None = None,
    test_share: float = 69 / 569,
    n_repeats: int = 100,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ForestStudy:
    """Compare a forest with other classifiers on the same random splits.

    Splits are stratified and keep patients whole. Each grows one forest, whose running votes give
    every smaller one. The splits share their rows, so the intervals are Nadeau and Bengio's, which
    more repeats cannot shrink to nothing.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    forest : ForestClassifier, optional
        The forest, whose seed is drawn anew for each split. By default it is the paper's,
        ``ForestClassifier(calibrate=False)``.
    rivals : estimator or dict of estimators, optional
        The other classifiers, by name. By default they are a C4.5 tree, LVQ and an ELM.
    test_share : float, default=69 / 569
        The proportion of the patients to test on. The default is the paper's.
    n_repeats : int, default=100
        The number of splits.
    random_state : int or None, default=0
        The seed of the splits and the forests.
    n_jobs : int, optional
        The number of splits to run at once, through joblib.

    Returns
    -------
    ForestStudy
        The accuracies by split, by model and by number of trees.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> compare_forest(data.X, data.y, n_repeats=3).accuracies.columns.tolist()
    ['Forest', 'C4.5 tree', 'LVQ', 'ELM']
    """
    check_number("n_repeats", n_repeats, 2, whole=True)
    check_number("test_share", test_share, 0.01, 0.9)
    forest = ForestClassifier(calibrate=False) if forest is None else forest
    rivals = named(_RIVALS if rivals is None else rivals)
    if "Forest" in rivals:
        raise ValueError('"Forest" is the study\'s own. Give that rival another name.')
    cohort, *rival_cohorts = cohorts((model, X, y, groups) for model in [forest, *rivals.values()])
    assert cohort.classes
    warn_of_small_classes(cohort.classes, cohort.patients, 5)
    n_patients = cohort.patients.max() + 1
    n_test = round(test_share * n_patients)
    n_train = n_patients - n_test
    if n_test < 2 or n_train < 2:
        raise ValueError(
            f"test_share leaves {n_test} of the {n_patients} patients to test. Change it."
        )

    generators = np.random.default_rng(random_state).spawn(n_repeats)
    jobs = [(cohort, rival_cohorts, 1 - n_test / n_patients, random) for random in generators]
    results = run("Splits", _try_split, jobs, n_jobs)
    by_size = np.array([forests for forests, _ in results])  # splits × numbers of trees
    accuracies = pd.DataFrame([others for _, others in results], columns=list(rivals))
    accuracies.insert(0, "Forest", by_size[:, -1])

    gains = accuracies[list(rivals)].sub(accuracies["Forest"], axis=0)
    table = _corrected_means(accuracies, "accuracy", n_test / n_train).clip(0, 1)
    table = table.join(_corrected_means(gains, "gain", n_test / n_train).clip(-1, 1))
    mean = by_size.mean(axis=0)
    deviation = by_size.std(axis=0, ddof=1)
    by_trees = pd.DataFrame(
        {"accuracy": mean, "low": mean - deviation, "high": mean + deviation},
        pd.RangeIndex(1, len(mean) + 1, name="trees"),
    )
    summary = (
        f"{n_repeats} splits of {counted(n_patients, 'patient', simulated=is_simulated(X))}: "
        f"{n_train:,} to train and {n_test:,} to test. The gain is over the forest, and the "
        "intervals are 95%."
    )
    return ForestStudy(mark_simulated(accuracies, X), table, by_trees.clip(0, 1), summary)


def _try_split(
    cohort: Cohort, rivals: list[Cohort], proportion: float, random: np.random.Generator
) -> tuple[np.ndarray, list[float]]:
    """Give the accuracy of the forest at every size, and that of each rival, on one new split."""
    assert cohort.classes
    train = training_part(cohort.truth, cohort.patients, proportion, random, random.random())
    lacking = pd.Index(cohort.classes.labels).delete(np.unique(cohort.truth[train]))
    if len(lacking):
        raise ValueError(
            f"A split leaves no {listed(lacking)} to train on. Merge it with another class, or "
            "add patients."
        )
    forest = cohort.fit(clone(cohort.model).set_params(random_state=random.integers(2**31)), train)
    test_rows = np.flatnonzero(~train)
    n_correct = np.zeros(forest.n_estimators)
    for rows in np.array_split(test_rows, 1 + len(test_rows) // _ROWS_AT_ONCE):
        votes = forest.running_shares(cohort.X.take(rows, axis=0))
        predicted = forest.decide(votes.reshape(-1, votes.shape[2])).reshape(-1, len(rows))
        n_correct += (predicted == cohort.truth[rows]).sum(axis=1)

    plans = [Plan([Split(train, ~train)], 1, "")] * len(rivals)
    predictions = predict_held_out("Rivals", rivals, plans)
    others = [(own.predicted[0] == cohort.truth[own.rows]).mean() for own in predictions]
    return n_correct / len(test_rows), others


def _corrected_means(by_split: pd.DataFrame, name: str, test_to_train: float) -> pd.DataFrame:
    """Give each column's mean, with the interval of Nadeau and Bengio's corrected t test."""
    n_splits = len(by_split)
    variances = by_split.var() * (1 / n_splits + test_to_train)
    estimates = [
        metrics.t_test(mean, variance, n_splits - 1).estimate
        for mean, variance in zip(by_split.mean(), variances, strict=True)
    ]
    return pd.DataFrame(estimates, by_split.columns, [name, f"{name}_low", f"{name}_high"])
