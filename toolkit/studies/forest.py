"""The forest study: how many trees are needed, and how much one split's score is luck."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.evaluation import ELMClassifier, LVQClassifier
from toolkit.evaluation.cohort import cohorts, warn_of_small_classes
from toolkit.evaluation.folds import training_part
from toolkit.runtime.parallel import run
from toolkit.studies.comparison import named
from toolkit.tables.checks import check_number
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated, listed
from toolkit.trees import C45Classifier, ForestClassifier

_RIVALS = {"C4.5 tree": C45Classifier(), "LVQ": LVQClassifier(), "ELM": ELMClassifier()}


@dataclass(frozen=True, repr=False, eq=False)
class ForestStudy(Result):
    """What `compare_forest` found.

    Attributes
    ----------
    accuracies : splits × models
    table : each model's mean "accuracy" and its "gain" over the forest, each with its 95% interval
    by_trees : by number of trees, the forest's mean "accuracy", with "low" and "high" at one
        standard deviation of the splits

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
        """The share of splits in which each model scores this or more, to four decimals."""
        check_number("accuracy", accuracy, 0, 1)
        return (self.accuracies.round(4) >= round(accuracy, 4)).mean()


def compare_forest(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    forest: ForestClassifier | None = None,
    rivals: Any = None,
    test_share: float = 69 / 569,
    n_repeats: int = 100,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ForestStudy:
    """A forest and named rivals, by default a tree, LVQ and an ELM, on the same random splits.

    Splits are stratified and keep patients whole. Each grows one forest, whose running votes give
    every smaller one. The splits share their rows, so the intervals are Nadeau and Bengio's, which
    more repeats cannot shrink to nothing.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> compare_forest(data.X, data.y, n_repeats=3).accuracies.columns.tolist()
    ['Forest', 'C4.5 tree', 'LVQ', 'ELM']
    """
    check_number("n_repeats", n_repeats, 2, whole=True)
    check_number("test_share", test_share, 0.01, 0.9)
    model = ForestClassifier() if forest is None else forest
    rivals = named(_RIVALS if rivals is None else rivals)
    if "Forest" in rivals:
        raise ValueError('"Forest" is the study\'s own. Give that rival another name.')
    cohort, *theirs = cohorts((each, X, y, groups) for each in [model, *rivals.values()])
    assert cohort.classes
    labels = pd.Index(cohort.classes.labels)
    warn_of_small_classes(cohort.classes, cohort.patients, 5)
    n_test = round(test_share * (n := cohort.patients.max() + 1))
    if not 2 <= n_test <= n - 2:
        raise ValueError(f"test_share leaves {n_test} of the {n} patients to test. Change it.")

    def split(random: np.random.Generator) -> tuple[np.ndarray, list[float]]:
        train = training_part(
            cohort.truth, cohort.patients, 1 - n_test / n, random, random.random()
        )
        if lacking := labels.delete(np.unique(cohort.truth[train])).tolist():
            raise ValueError(
                f"A split leaves no {listed(lacking)} to train on. Merge it with another class, or "
                "add patients."
            )
        own = type(model)(**model.get_params() | {"random_state": random.integers(2**31)})
        fitted, truth = cohort.fit(own, train), cohort.truth[~train]
        running = np.zeros(model.n_estimators)
        for rows in np.array_split(np.flatnonzero(~train), 1 + len(truth) // 1000):
            shares = fitted.running_shares(cohort.X.take(rows, axis=0))
            called = fitted.decide(shares.reshape(-1, shares.shape[2])).reshape(-1, len(rows))
            running += (called == cohort.truth[rows]).sum(axis=1)
        others = [(its.held_out(its.model, ~train)[0] == truth).mean() for its in theirs]
        return running / len(truth), others

    seeds = np.random.default_rng(random_state).spawn(n_repeats)
    results = run("Splits", split, [(seed,) for seed in seeds], n_jobs)
    running, others = map(np.array, zip(*results, strict=True))
    accuracies = pd.DataFrame(np.c_[running[:, -1], others], columns=["Forest", *rivals])
    reach = stats.t.ppf(0.975, n_repeats - 1) * np.sqrt(1 / n_repeats + n_test / (n - n_test))
    table = pd.DataFrame()
    for name, each, least in [
        ("accuracy", accuracies, 0),
        ("gain", accuracies.sub(running[:, -1], axis=0).iloc[:, 1:], -1),
    ]:
        table[name] = each.mean()
        table[f"{name}_low"] = (each.mean() - reach * each.std()).clip(least)
        table[f"{name}_high"] = (each.mean() + reach * each.std()).clip(upper=1)
    low, high = (running.mean(axis=0) + np.outer([-1, 1], running.std(axis=0, ddof=1))).clip(0, 1)
    trees = pd.RangeIndex(1, len(low) + 1, name="trees")
    by_trees = pd.DataFrame({"accuracy": running.mean(axis=0), "low": low, "high": high}, trees)
    accuracies.attrs["simulated"] = simulated = is_simulated(X)
    summary = (
        f"{n_repeats} splits of {n:,} {'simulated ' * simulated}patients: {n - n_test:,} to train "
        f"and {n_test:,} to test. The gain is over the forest, and the intervals are 95%."
    )
    return ForestStudy(accuracies, table, by_trees, summary)
