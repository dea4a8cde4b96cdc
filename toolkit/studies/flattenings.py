"""The mammography study: which flattening to use, and whether complexity predicts the error."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.complexity import against_shuffled
from toolkit.datasets import Dataset
from toolkit.evaluation import metrics
from toolkit.evaluation.cohort import fit_fold, warn_of_small_classes
from toolkit.evaluation.folds import deal
from toolkit.flattening.flatten import REDUCED_ATTRIBUTES, Flattening, split_table
from toolkit.flattening.patients import Patients
from toolkit.neighbors import IBkClassifier
from toolkit.runtime.parallel import run
from toolkit.studies.description import holm
from toolkit.tables.checks import as_frame, check_choice, check_columns, check_number
from toolkit.tables.encoding import Encoded, kind_of
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import Classes, class_probabilities, most_probable, sample_patients
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import counted, interval_text, is_simulated, mark_simulated
from toolkit.trees import C45Classifier

# The study is Weka's, so the probabilities are its plain frequencies.
CLASSIFIERS = {
    "IB1": IBkClassifier(1, smoothing=0),
    "IB3": IBkClassifier(3, smoothing=0),
    "C4.5": C45Classifier(smoothing=0),
}
MEASURES = ("boundary", "intra_inter")
_PAPERS_EXTREMES = {
    "area": "lowest",
    "roughness": "highest",
    "compactness": "highest",
    "feret_elongation": "highest",
    "elongation": "highest",
    "holes": "highest",
}


@dataclass(frozen=True, repr=False, eq=False)
class FlatteningStudy(Result):
    """What `compare_flattenings` found.

    Parameters
    ----------
    table : DataFrame
        A row for each "flattening" and set of "attributes". It has each measure, also "_shuffled";
        each classifier's "_error" (with "_low" and "_high") and "_rmse"; their mean "error"; and
        its "gain" over the random flattening, with "gain_low", "gain_high", "p_adjusted" and
        "beats_random".
    correlations : DataFrame
        The correlation of each measure with each error, across the flattenings.
    best : Series
        The flattening and classifier of least error; that "error", which is optimistic; and the
        "nested_error" of choosing in this way, from "nested_low" to "nested_high".
    baseline_error : float
        The error of always predicting the commonest class.
    summary : str
        What it was computed on.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> table = make_microcalcifications(30).frame[["patient", "area", "diagnosis"]]  # simulated
    >>> compare_flattenings(table, n_splits=3, n_repeats=1).best.index[:4].tolist()
    ['flattening', 'attributes', 'classifier', 'error']
    """

    table: pd.DataFrame
    correlations: pd.DataFrame
    best: pd.Series
    baseline_error: float
    summary: str

    _chart = "gains_over_random"

    def _parts(self) -> list[str | pd.DataFrame]:
        table = self.table.set_index(["attributes", "flattening"])
        shown = pd.DataFrame(index=table.index)
        for name in MEASURES:
            pairs = zip(table[name], table[f"{name}_shuffled"], strict=True)
            shown[f"{name} (shuffled)"] = [f"{value:.2f} ({chance:.2f})" for value, chance in pairs]
        for name in CLASSIFIERS:
            errors = 100 * table[[f"{name}_error", f"{name}_low", f"{name}_high"]].to_numpy()
            shown[f"{name} error, %"] = [
                interval_text(value, low, high, ".0f") for value, low, high in errors
            ]
        shown["beats random"] = np.where(table["beats_random"], "yes", "no")
        tables = [
            rows.droplevel(0).rename_axis(index=None, columns=f"{name} attributes")
            for name, rows in shown.groupby("attributes")
        ]
        best = self.best
        nested = interval_text(best["nested_error"], best["nested_low"], best["nested_high"], ".1%")
        conclusion = (
            f"The least error is {best['error']:.1%}, from {best['classifier']} on "
            f"{best['flattening']!r} with {best['attributes']} attributes. The least of many is "
            f"optimistic: choosing inside nested folds gives {nested}."
        )
        return [self.summary, *tables, conclusion]


def compare_flattenings(
    table: pd.DataFrame,
    by: Hashable = "patient",
    label: Hashable = "diagnosis",
    *,
    extremes: Mapping[Hashable, str] | None = None,
    reduced: Sequence[Hashable] | None = None,
    time: Hashable = None,
    mixed_labels: Hashable = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> FlatteningStudy:
    """Try every flattening against two measures of complexity and IB1, IB3 and C4.5.

    All are scored by patient on the same folds. The random flattening is drawn anew in each
    repeat, so that one unlucky draw does not favour the rest. A flattening beats it if its error,
    averaged over the classifiers, is lower by a paired test at 5% after Holm's correction.

    Parameters
    ----------
    table : DataFrame
        A table with several rows for each patient.
    by : column name, default="patient"
        The patient id.
    label : column name, default="diagnosis"
        The outcome.
    extremes : dict, optional
        Columns whose "lowest" or "highest" row is tried, as in {"area": "lowest"}. By default they
        are the paper's, if the table has them, or else both ends of its first two numeric columns.
    reduced : list of column names, optional
        The study is repeated on these columns: by default the paper's six, if the table has them.
    time : column name, optional
        What orders a patient's rows.
    mixed_labels : str or label, optional
        What to do if a patient's rows differ in the outcome, as for `flatten`.
    n_splits : int, default=5
        The number of folds.
    n_repeats : int, default=3
        How often the patients are dealt into folds.
    sample : int, optional
        Use only so many patients, drawn at random. The time grows as the square of the rows.
    random_state : int or None, default=0
        The seed of the folds, the sample and the random flattening.
    n_jobs : int, optional
        The number of flattenings to run at once, through joblib.

    Returns
    -------
    FlatteningStudy
        Each flattening's complexity and errors, and the best of them.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> table = make_microcalcifications(40).frame  # simulated
    >>> study = compare_flattenings(table, reduced=[], n_splits=3, n_repeats=1)
    >>> study.table["flattening"].tolist()[:5]
    ['all', 'mean', 'median', 'summary', 'medoid']
    """
    check_columns(as_frame(table), label)
    check_number("n_splits", n_splits, 3, whole=True)
    features, patients, labels = split_table(table, by, label, time, mixed_labels)
    n_in_table = len(patients.ids)
    if sample is not None:
        check_number("sample", sample, n_splits, whole=True)
        drawn = table[sample_patients(patients.codes, sample, random_state)]
        features, patients, labels = split_table(drawn, by, label, time, mixed_labels)
    assert labels is not None
    classes = Classes.learn(labels, labels.to_frame())
    outcomes = classes.codes[patients.codes]
    features, roles = predictors_and_patients(features, outcomes, patients.codes)
    roles.warn_of_ids()
    candidates = _candidates(features, extremes, reduced, random_state)
    everyone = np.arange(len(labels))
    folds = deal(classes.codes, everyone, n_splits, n_repeats, random_state)
    warn_of_small_classes(classes, everyone, n_splits)

    jobs = [(flattening, features, patients, labels, folds) for flattening in candidates]
    trials = run("Flattenings", _try_flattening, jobs, n_jobs)
    results = pd.DataFrame([trial.row for trial in trials])
    is_wrong = np.array([trial.is_wrong for trial in trials])
    results = mark_simulated(results.join(_against_random(results, is_wrong.mean(axis=1))), table)
    best = _best(results, is_wrong, np.array([trial.inner_hits for trial in trials]), folds[0])

    baseline = 1 - np.bincount(classes.codes).max() / len(labels)
    whole = "them" if len(labels) == n_in_table else f"{n_in_table:,}, drawn at random"
    summary = (
        f"{len(candidates)} flattenings of "
        f"{counted(len(features), 'row', simulated=is_simulated(table))}, scored by {by} "
        f"({len(labels):,} of {whole}) in {n_repeats} × {n_splits} folds, with 95% intervals. "
        f"Always predicting the commonest class has an error of {baseline:.1%}."
    )
    return FlatteningStudy(results, correlations(results), best, float(baseline), summary)


def correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Give Pearson's r of each measure with each classifier's error, across the flattenings.

    The flattenings share their patients, so these describe one table and carry no interval.

    Parameters
    ----------
    table : DataFrame
        The `table` of a `FlatteningStudy`, or `datasets.published_flattenings()`.

    Returns
    -------
    DataFrame
        A row for each set of attributes and measure, and a column for each classifier.

    Examples
    --------
    >>> from toolkit.datasets import published_flattenings
    >>> correlations(published_flattenings()).loc["all"].round(2)
                  IB1   IB3  C4.5
    measure
    boundary     0.77  0.66  0.15
    intra_inter  0.86  0.69  0.05
    """
    errors = {f"{name}_error": name for name in CLASSIFIERS}
    matrix = table.groupby("attributes")[[*MEASURES, *errors]].corr()
    matrix = matrix.rename_axis(["attributes", "measure"]).drop(index=errors, level="measure")
    return matrix[list(errors)].rename(columns=errors)


def flattened_problems(
    table: pd.DataFrame,
    by: Hashable = "patient",
    label: Hashable = "diagnosis",
    *,
    family: str = "flattenings",
    extremes: Mapping[Hashable, str] | None = None,
    time: Hashable = None,
    mixed_labels: Hashable = None,
    random_state: int | None = 0,
) -> dict[tuple[str, str], Dataset]:
    """Make a problem for `competence` of each flattening that gives one row per patient.

    Parameters
    ----------
    table : DataFrame
        A table with several rows for each patient.
    by : column name, default="patient"
        The patient id.
    label : column name, default="diagnosis"
        The outcome.
    family : str, default="flattenings"
        The name of the problems' family.
    extremes : dict, optional
        The lowest and highest rows to try, as for `compare_flattenings`.
    time : column name, optional
        What orders a patient's rows.
    mixed_labels : str or label, optional
        What to do if a patient's rows differ in the outcome, as for `flatten`.
    random_state : int or None, default=0
        The seed of the random flattening.

    Returns
    -------
    dict
        A Dataset for each pair of the family and a flattening's name.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> flattened_problems(make_microcalcifications().frame)["flattenings", "mean"].X.shape
    (216, 21)
    """
    check_columns(as_frame(table), label)
    features, patients, labels = split_table(table, by, label, time, mixed_labels)
    problems = {}
    for flattening in one_row_each(features, extremes, random_state):
        flat = flattening.apply(features, patients).copy()
        flat[label] = labels
        description = f"By {flattening.name}."
        problems[family, flattening.name] = Dataset(flat, label, description, is_simulated(table))
    return problems


def one_row_each(
    features: pd.DataFrame, extremes: Mapping[Hashable, str] | None, random_state: int | None
) -> list[Flattening]:
    """List the flattenings that leave one row per patient."""
    candidates = _candidates(features, extremes, [], random_state)
    return [flattening for flattening in candidates if flattening.method != "all"]


def _candidates(
    features: pd.DataFrame,
    extremes: Mapping[Hashable, str] | None,
    reduced: Sequence[Hashable] | None,
    random_state: int | None,
) -> list[Flattening]:
    """List the flattenings to try. The random one comes last, for each set of columns."""
    if reduced is None:
        reduced = REDUCED_ATTRIBUTES if set(REDUCED_ATTRIBUTES) <= set(features.columns) else []
    reduced = [reduced] if isinstance(reduced, str) else list(reduced)
    methods = [
        *((method, None) for method in ("all", "mean", "median", "summary", "medoid")),
        *_extremes(features, extremes),
        *((method, None) for method in ("first", "last", "random")),
    ]
    check_columns(features, *reduced)
    column_sets = [None, reduced] if reduced else [None]
    return [
        Flattening(method, column, columns, random_state)
        for columns in column_sets
        for method, column in methods
    ]


def _extremes(
    features: pd.DataFrame, extremes: Mapping[Hashable, str] | None
) -> list[tuple[str, Hashable]]:
    """Give pairs of "lowest" or "highest" and a column."""
    if extremes is None:
        numbers = [name for name, values in features.items() if kind_of(values) == "number"]
        papers = [(end, column) for column, end in _PAPERS_EXTREMES.items() if column in numbers]
        both_ends = [(end, column) for column in numbers[:2] for end in ("lowest", "highest")]
        return list(papers or both_ends)
    if not isinstance(extremes, Mapping):
        raise ValueError(f'extremes must be like {{"area": "lowest"}}, not {extremes!r}.')
    for column, end in extremes.items():
        check_choice("extreme", end, ["lowest", "highest"])
        check_columns(features, column)
    return [(end, column) for column, end in extremes.items()]


class _FlatProblem:
    """One flattening of the table, which is made once and serves all folds.

    `evaluate` of a `FlattenedClassifier` gives the same results, but flattens anew for each fit.
    """

    def __init__(
        self, flattening: Flattening, features: pd.DataFrame, patients: Patients, labels: pd.Series
    ) -> None:
        self.flattening = flattening
        self.features = features
        self.patients = patients
        self.classes = Classes.learn(labels, labels.to_frame())
        self.flat = Encoded.of(flattening.apply(features, patients))
        self.keeps_all_rows = flattening.method == "all"
        self.patient_of_row = patients.codes if self.keeps_all_rows else np.arange(len(labels))
        self.y = labels.iloc[self.patient_of_row].set_axis(self.flat.index)

    def measures(self) -> pd.Series:
        """Give each measure of complexity, on the real labels and on shuffled ones."""
        groups = self.patient_of_row if self.keeps_all_rows else None
        seed = self.flattening.random_state
        with already_checked():
            both = against_shuffled(self.flat, self.y, MEASURES, groups, random_state=seed)
        return pd.concat([both["value"], both["shuffled"].add_suffix("_shuffled")])

    def held_out(self, test: np.ndarray) -> np.ndarray:
        """Give probabilities: classifiers × the patients in `test` × classes."""
        flat = self.flat
        if self.flattening.method == "medoid":  # the one method that learns from other patients
            scale = self.flattening.learn_scale(self.features[~test[self.patients.codes]])
            flat = Encoded.of(self.flattening.apply(self.features, self.patients, scale))
        rows = test[self.patient_of_row]
        labels = self.classes.labels
        training = flat.part(~rows), self.y[~rows]
        new = flat.part(rows)
        probabilities = np.zeros((len(CLASSIFIERS), len(rows), len(labels)))
        fitted = None
        for index, model in enumerate(CLASSIFIERS.values()):
            if isinstance(model, IBkClassifier) and isinstance(fitted, IBkClassifier):
                fitted.n_neighbors = model.n_neighbors  # it holds the same rows, whatever its k
            else:
                fitted = fit_fold(model, *training)
            probabilities[index, rows] = class_probabilities(fitted, new, labels)
        if self.keeps_all_rows:
            probabilities = np.array([self.patients.mean(own) for own in probabilities])
        return probabilities[:, test]

    def inner_hits(self, folds: np.ndarray) -> np.ndarray:
        """Count the patients classified correctly inside each training set: classifiers × folds.

        The inner folds are the other outer folds, so a fit without two folds serves them both.
        """
        counts = np.zeros((len(CLASSIFIERS), folds.max() + 1))
        for pair in combinations(range(folds.max() + 1), 2):
            test = np.isin(folds, pair)
            for index, probabilities in enumerate(self.held_out(test)):
                predicted = most_probable(probabilities, self.classes.precedence)
                is_right = predicted == self.classes.codes[test]
                for outer in pair:
                    counts[index, outer] += is_right[folds[test] != outer].sum()
        return counts


class _Trial(NamedTuple):
    row: dict[str, Any]  # of the study's table
    is_wrong: np.ndarray  # classifiers × repeats × patients
    inner_hits: np.ndarray  # classifiers × folds


def _try_flattening(
    flattening: Flattening,
    features: pd.DataFrame,
    patients: Patients,
    labels: pd.Series,
    folds: np.ndarray,
) -> _Trial:
    """Measure one flattening's complexity, and cross-validate the classifiers on it."""
    draws = [flattening]
    if flattening.method == "random":
        seeds = np.random.default_rng(flattening.random_state).integers(2**31, size=len(folds) - 1)
        draws += [replace(flattening, random_state=seed) for seed in seeds]
    problems = [_FlatProblem(draw, features, patients, labels) for draw in draws]
    classes = problems[0].classes
    row = {
        "flattening": flattening.name,
        "attributes": "all" if flattening.columns is None else "reduced",
        "n_rows": len(problems[0].flat),
        **pd.DataFrame([problem.measures() for problem in problems]).mean(skipna=False),
    }

    probabilities = np.empty((len(CLASSIFIERS), *folds.shape, len(classes.labels)))
    for repeat, fold in np.ndindex(len(folds), folds.max() + 1):
        test = folds[repeat] == fold
        probabilities[:, repeat, test] = problems[repeat % len(problems)].held_out(test)
    predicted = most_probable(probabilities.reshape(-1, len(classes.labels)), classes.precedence)
    is_wrong = predicted.reshape(len(CLASSIFIERS), *folds.shape) != classes.codes
    everyone = np.arange(len(labels))
    for index, name in enumerate(CLASSIFIERS):
        error = metrics.proportion(is_wrong[index], everyone)
        row |= {f"{name}_error": error.value, f"{name}_low": error.low, f"{name}_high": error.high}
        row[f"{name}_rmse"] = metrics.rmse(probabilities[index], classes.codes, everyone).value
    return _Trial(row, is_wrong, problems[0].inner_hits(folds[0]))


def _against_random(results: pd.DataFrame, errors: np.ndarray) -> pd.DataFrame:
    """Test each flattening against the random one on the same attributes.

    `errors` is flattenings × repeats × patients.
    """
    is_random = (results["flattening"] == "random").to_numpy()
    random_rows = results.index.to_series().where(is_random).bfill().astype(int)
    n_patients = errors.shape[2]
    sample = metrics.Sample(np.arange(n_patients))
    tests = []
    for gains in errors[random_rows] - errors:
        influence = (gains - gains.mean(axis=1, keepdims=True)) / n_patients
        tests.append(metrics.t_test(gains.mean(), sample.variance(influence), n_patients - 1))

    table = pd.DataFrame(tests, columns=["gain", "gain_low", "gain_high", "p"])
    table.insert(0, "error", errors.mean(axis=(1, 2)))
    table.loc[~is_random, "p_adjusted"] = holm(table["p"][~is_random].to_numpy())
    table["beats_random"] = (table["gain"] > 0) & (table["p_adjusted"] < 0.05)
    return table.drop(columns="p")


def _best(
    results: pd.DataFrame, is_wrong: np.ndarray, inner_hits: np.ndarray, folds: np.ndarray
) -> pd.Series:
    """Find the least error, and that of letting each fold choose on its training set alone."""
    errors = is_wrong.mean(axis=(2, 3))  # flattenings × classifiers
    flattening, classifier = np.unravel_index(errors.argmin(), errors.shape)
    choice_of_fold = inner_hits.reshape(errors.size, -1).argmax(axis=0)
    first_repeat = is_wrong[:, :, 0].reshape(errors.size, -1)
    everyone = np.arange(len(folds))
    nested = metrics.proportion(first_repeat[choice_of_fold[folds], everyone][None], everyone)
    return pd.Series(
        {
            **results.loc[flattening, ["flattening", "attributes"]],
            "classifier": list(CLASSIFIERS)[classifier],
            "error": errors.min(),
            "nested_error": nested.value,
            "nested_low": nested.low,
            "nested_high": nested.high,
        }
    )
