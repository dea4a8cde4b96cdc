"""The mammography study: which flattening to use, and whether complexity foretells error."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from toolkit.datasets import Dataset
from toolkit.evaluation import metrics
from toolkit.evaluation.cohort import warn_of_small_classes
from toolkit.evaluation.folds import deal
from toolkit.flattening.flatten import REDUCED_ATTRIBUTES, Flattening, split_table
from toolkit.runtime.parallel import run
from toolkit.studies.flattening_trial import CLASSIFIERS, MEASURES, try_flattening
from toolkit.tables.checks import as_frame, check_choice, check_columns, check_number
from toolkit.tables.encoding import kind_of
from toolkit.tables.outcomes import Classes, most_probable
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import is_simulated

_PAPERS_EXTREMES = [("lowest", "area")] + [
    ("highest", column)
    for column in ("roughness", "compactness", "feret_elongation", "elongation", "holes")
]


@dataclass(frozen=True, repr=False, eq=False)
class FlatteningStudy(Result):
    """What `compare_flattenings` found.

    Attributes
    ----------
    table : a row for each "flattening" and set of "attributes". It has each measure, also
        "_shuffled"; each classifier's "_error" (with "_low" and "_high") and "_rmse"; their mean
        "error"; and its "gain" over the random flattening, with "gain_low", "gain_high",
        "p_adjusted" and "beats_random".
    correlations : of each measure with each error, across the flattenings
    best : the flattening and classifier of least error, that "error", which flatters them, and
        the "nested_error" of choosing in this way, from "nested_low" to "nested_high"
    baseline_error : that of always calling the commonest class

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> table = make_microcalcifications(30).frame[["patient", "area", "diagnosis"]]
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
        table, best = self.table.set_index(["attributes", "flattening"]), self.best
        shown = pd.DataFrame(index=table.index)
        for name in MEASURES:
            cells = zip(table[name], table[f"{name}_shuffled"], strict=True)
            shown[f"{name} (shuffled)"] = [f"{value:.2f} ({chance:.2f})" for value, chance in cells]
        for name in CLASSIFIERS:
            cells = table[[f"{name}_error", f"{name}_low", f"{name}_high"]].to_numpy()
            shown[f"{name} error"] = ["{:.0f}% ({:.0f}–{:.0f})".format(*row) for row in 100 * cells]
        shown["beats random"] = np.where(table["beats_random"], "yes", "no")
        return [
            self.summary,
            *(
                rows.droplevel(0).rename_axis(index=None, columns=f"{name} attributes")
                for name, rows in shown.groupby("attributes")
            ),
            f"The least error is {best['error']:.1%}, from {best['classifier']} on "
            f"{best['flattening']!r} with {best['attributes']} attributes. Being the least of many "
            f"flatters it: choosing inside nested folds gives {best['nested_error']:.1%} "
            f"({best['nested_low']:.1%} to {best['nested_high']:.1%}).",
        ]


def correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r of each measure with each classifier's error, for each set of attributes.

    The flattenings share their patients, so these describe one table and carry no interval.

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


def compare_flattenings(
    table: pd.DataFrame,
    by: Hashable = "patient",
    label: Hashable = "diagnosis",
    *,
    extremes: Mapping[Hashable, str] | None = None,
    reduced: Sequence[Hashable] | None = None,
    time: Hashable = None,
    mixed_labels: Any = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> FlatteningStudy:
    """Try every flattening against both complexity measures and IB1, IB3 and C4.5.

    All are scored by patient on the same folds. The random flattening is drawn anew in each
    repeat, so that one unlucky draw does not flatter the rest. A flattening beats it if its
    error, averaged over the classifiers, is lower by a paired test at 5% after Holm's correction
    for the number of flattenings. `by`, `label`, `time` and `mixed_labels` are as in `flatten`,
    and the rest as in `evaluate`.

    Parameters
    ----------
    extremes : {column: "lowest" or "highest"}
        By default the paper's, if the table has such columns, or else both ends of its first
        two numeric columns.
    reduced : names
        The study is repeated on these columns: by default the paper's six, if the table has them.
    sample : use only so many patients, drawn at random. With all, the time grows as the square
        of the rows.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> table = make_microcalcifications(40).frame
    >>> study = compare_flattenings(table, reduced=[], n_splits=3, n_repeats=1)
    >>> study.table["flattening"].tolist()[:5]
    ['all', 'mean', 'median', 'summary', 'medoid']
    """
    check_columns(as_frame(table), label)
    check_number("n_splits", n_splits, 3, whole=True)
    features, patients, labels = split_table(table, by, label, time, mixed_labels)
    n_patients = len(patients.ids)
    if sample is not None:
        check_number("sample", sample, n_splits, whole=True)
        drawn = np.random.default_rng(random_state).permutation(n_patients)[patients.codes] < sample
        features, patients, labels = split_table(table[drawn], by, label, time, mixed_labels)
    assert labels is not None
    classes, each = Classes.learn(labels, labels.to_frame()), np.arange(len(labels))
    features, _ = predictors_and_patients(features, classes.codes[patients.codes], patients.codes)
    candidates = _candidates(features, extremes, reduced, random_state)
    folds = deal(classes.codes, each, n_splits, n_repeats, random_state)
    warn_of_small_classes(classes, each, n_splits)

    jobs = [(way, features, patients, labels, folds) for way in candidates]
    trials = run("Flattenings", try_flattening, jobs, n_jobs)
    measured, probabilities, inner_hits = zip(*trials, strict=True)
    # flattenings × classifiers × repeats × patients
    flat = np.reshape(probabilities, (-1, len(classes.labels)))
    predicted = most_probable(flat, classes.precedence).reshape(len(jobs), -1, *folds.shape)
    misses = predicted != classes.codes

    rows = []
    for way, row, its_probabilities, its_misses in zip(
        candidates, measured, probabilities, misses, strict=True
    ):
        for name, given, missed in zip(CLASSIFIERS, its_probabilities, its_misses, strict=True):
            error = metrics.proportion(missed, each)
            row |= {f"{name}_error": error.value, f"{name}_low": error.low}
            row |= {f"{name}_high": error.high}
            row[f"{name}_rmse"] = metrics.rmse(given, classes.codes, each).value
        attributes = "all" if way.columns is None else "reduced"
        rows.append({"flattening": way.name, "attributes": attributes, **row})
    results = pd.DataFrame(rows)
    results = results.join(_against_random(results, misses.mean(axis=1)))

    results.attrs["simulated"] = simulated = is_simulated(table)
    baseline = 1 - np.bincount(classes.codes).max() / len(each)
    whole = "them" if len(each) == n_patients else f"{n_patients:,}, drawn at random"
    summary = (
        f"{len(candidates)} flattenings of {len(features):,} {'simulated ' * simulated}rows, "
        f"scored by {by} ({len(each):,} of {whole}) "
        f"in {n_repeats} × {n_splits} folds, with 95% intervals. Always calling the "
        f"commonest class has an error of {baseline:.1%}."
    )
    best = _best(results, misses, np.array(inner_hits), folds[0])
    return FlatteningStudy(results, correlations(results), best, float(baseline), summary)


def flattened_problems(
    table: pd.DataFrame,
    by: Hashable = "patient",
    label: Hashable = "diagnosis",
    *,
    family: str = "flattenings",
    extremes: Mapping[Hashable, str] | None = None,
    time: Hashable = None,
    mixed_labels: Any = None,
    random_state: int | None = 0,
) -> dict[tuple[str, str], Dataset]:
    """Each flattening to one row a patient, as a problem for `competence`.

    The arguments are as for `compare_flattenings`.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> flattened_problems(make_microcalcifications().frame)["flattenings", "mean"].X.shape
    (216, 21)
    """
    check_columns(as_frame(table), label)
    features, patients, labels = split_table(table, by, label, time, mixed_labels)
    problems = {}
    for way in one_row_each(features, extremes, random_state):
        flat = way.apply(features, patients).copy()
        flat[label] = labels
        problems[family, way.name] = Dataset(flat, label, f"By {way.name}.", is_simulated(table))
    return problems


def one_row_each(
    features: pd.DataFrame, extremes: Mapping[Hashable, str] | None, random_state: int | None
) -> list[Flattening]:
    return [way for way in _candidates(features, extremes, [], random_state) if way.method != "all"]


def _candidates(
    features: pd.DataFrame,
    extremes: Mapping[Hashable, str] | None,
    reduced: Sequence[Hashable] | None,
    random_state: int | None,
) -> list[Flattening]:
    ends: list[tuple[str, Hashable]]
    if extremes is None:
        numbers = [name for name, cells in features.items() if kind_of(cells) == "number"]
        ends = [(end, column) for end, column in _PAPERS_EXTREMES if column in numbers]
        ends = ends or [(end, column) for column in numbers[:2] for end in ("lowest", "highest")]
    elif not isinstance(extremes, Mapping):
        raise ValueError(f'extremes must be like {{"area": "lowest"}}, not {extremes!r}.')
    else:
        ends = [(end, column) for column, end in extremes.items()]
    for end, column in ends:
        check_choice("extreme", end, ["lowest", "highest"])
        check_columns(features, column)
    if reduced is None:
        reduced = REDUCED_ATTRIBUTES if set(REDUCED_ATTRIBUTES) <= set(features.columns) else []
    reduced = [reduced] if isinstance(reduced, str) else list(reduced)
    check_columns(features, *reduced)
    ways = [(method, None) for method in ("all", "mean", "median", "summary", "medoid")]
    return [
        Flattening(method, column, columns, random_state)
        for columns in ([None, reduced] if reduced else [None])
        for method, column in [*ways, *ends, ("first", None), ("last", None), ("random", None)]
    ]


def _against_random(results: pd.DataFrame, errors: np.ndarray) -> pd.DataFrame:
    """`errors` is flattenings × repeats × patients. Each meets the random one on its attributes."""
    is_random = (results["flattening"] == "random").to_numpy()
    rivals = results.index.to_series().where(is_random).bfill().astype(int)
    gains, n = errors[rivals] - errors, errors.shape[2]
    pulls = (gains - gains.mean(axis=2, keepdims=True)) / n
    spread = np.sqrt([metrics.Sample(np.arange(n)).variance(each) for each in pulls])
    gain, half = gains.mean(axis=(1, 2)), stats.t.ppf(0.975, n - 1) * spread
    p = 2 * stats.t.sf(np.abs(gain) / np.maximum(spread, 1e-12), n - 1)
    adjusted = np.full(len(p), np.nan)
    adjusted[~is_random] = multipletests(p[~is_random], method="holm")[1]
    return pd.DataFrame(
        {
            "error": errors.mean(axis=(1, 2)),
            "gain": gain,
            "gain_low": gain - half,
            "gain_high": gain + half,
            "p_adjusted": adjusted,
            "beats_random": (gain > 0) & (adjusted < 0.05),
        }
    )


def _best(
    results: pd.DataFrame, misses: np.ndarray, inner_hits: np.ndarray, folds: np.ndarray
) -> pd.Series:
    errors = misses.mean(axis=(2, 3))
    way, classifier = np.unravel_index(errors.argmin(), errors.shape)
    choices = inner_hits.reshape(errors.size, -1).argmax(axis=0)
    each = np.arange(len(folds))
    nested = metrics.proportion(
        misses[:, :, 0].reshape(errors.size, -1)[choices[folds], each][None], each
    )
    return pd.Series(
        {
            **results.loc[way, ["flattening", "attributes"]],
            "classifier": list(CLASSIFIERS)[classifier],
            "error": errors.min(),
            "nested_error": nested.value,
            "nested_low": nested.low,
            "nested_high": nested.high,
        }
    )
