"""One flattening put to the test: its complexity, and its classifiers on held-out patients."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from toolkit.complexity import against_shuffled
from toolkit.evaluation.cohort import fit_fold
from toolkit.flattening import Flattening
from toolkit.flattening.patients import Patients
from toolkit.neighbors import IBkClassifier
from toolkit.tables.encoding import Encoded
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import Classes, class_probabilities, most_probable
from toolkit.trees import C45Classifier

CLASSIFIERS = {"IB1": IBkClassifier(1), "IB3": IBkClassifier(3), "C4.5": C45Classifier()}
MEASURES = ("boundary", "intra_inter")


class _Trial:
    def __init__(
        self, way: Flattening, features: pd.DataFrame, patients: Patients, labels: pd.Series
    ) -> None:
        self.way, self.features, self.patients = way, features, patients
        self.classes = Classes.learn(labels, labels.to_frame())
        self.flat, self.pooled = Encoded.of(way.apply(features, patients)), way.method == "all"
        self.owners = patients.codes if self.pooled else np.arange(len(labels))
        self.y = labels.iloc[self.owners].set_axis(self.flat.index)

    def measures(self) -> pd.Series:
        groups = self.owners if self.pooled else None
        with already_checked():
            both = against_shuffled(
                self.flat, self.y, MEASURES, groups, random_state=self.way.random_state
            )
        return pd.concat([both["value"], both["shuffled"].add_suffix("_shuffled")])

    def held_out(self, test: np.ndarray) -> np.ndarray:
        """Probabilities: classifiers × the patients in `test` × classes."""
        flat, rows, labels = self.flat, test[self.owners], self.classes.labels
        if self.way.method == "medoid":  # the one method that learns from other patients
            scale = self.way.learn_scale(self.features[~test[self.patients.codes]])
            flat = Encoded.of(self.way.apply(self.features, self.patients, scale))
        training, new = (flat.part(~rows), self.y[~rows]), flat.part(rows)
        given = np.zeros((len(CLASSIFIERS), len(flat), len(labels)))
        fitted = None
        for place, model in enumerate(CLASSIFIERS.values()):
            if isinstance(model, IBkClassifier) and isinstance(fitted, IBkClassifier):
                fitted.n_neighbors = model.n_neighbors  # it holds the same rows, whatever its k
            else:
                fitted = fit_fold(model, *training)
            given[place, rows] = class_probabilities(fitted, new, labels)
        return np.array([self.patients.mean(g) for g in given] if self.pooled else given)[:, test]

    def inner_hits(self, folds: np.ndarray) -> np.ndarray:
        """Classifiers × outer folds: the patients classified right inside its training set.

        The inner folds are the other outer folds, so a fit without two folds serves them both.
        """
        counts = np.zeros((len(CLASSIFIERS), folds.max() + 1))
        for pair in combinations(range(counts.shape[1]), 2):
            test = np.isin(folds, pair)
            for place, given in enumerate(self.held_out(test)):
                hits = most_probable(given, self.classes.precedence) == self.classes.codes[test]
                counts[place, pair] += [hits[folds[test] != outer].sum() for outer in pair]
        return counts


def try_flattening(
    way: Flattening,
    features: pd.DataFrame,
    patients: Patients,
    labels: pd.Series,
    folds: np.ndarray,
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """The measures, the probabilities (classifiers × repeats × patients × classes), inner hits."""
    ways = [way]
    if way.method == "random":
        seeds = np.random.default_rng(way.random_state).integers(2**31, size=len(folds) - 1)
        ways += [replace(way, random_state=seed) for seed in seeds]
    trials = [_Trial(each, features, patients, labels) for each in ways]
    first = trials[0]
    measures = pd.DataFrame([trial.measures() for trial in trials]).mean(skipna=False)
    probabilities = np.empty((len(CLASSIFIERS), *folds.shape, len(first.classes.labels)))
    for repeat, fold in np.ndindex(len(folds), folds.max() + 1):
        test = folds[repeat] == fold
        probabilities[:, repeat, test] = trials[repeat % len(trials)].held_out(test)
    return {"n_rows": len(first.flat), **dict(measures)}, probabilities, first.inner_hits(folds[0])
