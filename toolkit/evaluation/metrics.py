"""Figures from held-out predictions, each with a 95% interval.

A figure is the mean over repeats. Its variance comes from how much each patient moves it, and is
that of one repeat: going over the same patients again adds no evidence. The variance gives an
effective number of patients, never more than there are, and that gives Wilson's interval, which
stays inside 0 to 1 and does not shrink to nothing at a perfect score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import average_precision_score

Z = float(stats.norm.ppf(0.975))


class Figure(NamedTuple):
    value: float
    low: float
    high: float


UNKNOWN = Figure(np.nan, np.nan, np.nan)


def frame(figures: Mapping[str, Figure]) -> pd.DataFrame:
    return pd.DataFrame(figures.values(), list(figures))


def how_many(patients: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(patients)))


def variance(pulls: np.ndarray, patients: np.ndarray) -> float:
    """`pulls` (repeats × rows) says how far each row moves a figure from its value."""
    by_patient = np.array([np.bincount(patients, repeat) for repeat in pulls])
    n = by_patient.shape[1]
    return float((by_patient**2).sum(axis=1).mean() * n / (n - 1))


def wilson(value: float, spread: float, most: float) -> Figure:
    """A share of this variance, from at `most` so many patients."""
    value = float(np.clip(value, 0, 1))
    n = min(most, value * (1 - value) / spread) if spread > 1e-20 and 0 < value < 1 else most
    centre, scale = value + Z**2 / (2 * n), 1 + Z**2 / n
    half = Z * np.sqrt(value * (1 - value) / n + Z**2 / (4 * n**2))
    low, high = np.clip([(centre - half) / scale, (centre + half) / scale], 0, 1)
    return Figure(value, min(low, value), max(high, value))


def share(hits: np.ndarray, patients: np.ndarray, *strata: np.ndarray) -> Figure:
    """The share of hits (repeats × rows), or the mean of its shares among sets of rows."""
    strata = strata or (np.ones(hits.shape[1], dtype=bool),)
    values, pulls, smallness = np.zeros(len(hits)), np.zeros(hits.shape), 0.0
    for rows in map(np.flatnonzero, strata):
        own = hits.take(rows, axis=1)
        each = own.mean(axis=1, keepdims=True)
        values += each[:, 0] / len(strata)
        pulls[:, rows] = (own - each) / len(rows) / len(strata)
        smallness += 1 / how_many(patients[rows]) / len(strata) ** 2
    # An unstable model moves all its calls at once, which shows only from repeat to repeat.
    unstable = values.var(ddof=1) if len(values) > 1 else 0
    return wilson(values.mean(), variance(pulls, patients) + unstable, 1 / smallness)


def auc_pulls(scores: np.ndarray, cases: np.ndarray) -> tuple[float, np.ndarray]:
    """The area under the ROC curve, and DeLong's terms for its variance."""
    pulls, area = np.empty(scores.shape), 0.0
    sides = np.flatnonzero(~cases), np.flatnonzero(cases)
    for own, row in zip(pulls, scores, strict=True):
        places = np.unique(row, return_inverse=True)[1]
        for side, others, sign in ((*sides, -1), (*sides[::-1], 1)):
            ties = np.bincount(places[others], minlength=places.max() + 1)
            outranked = (ties.cumsum() - ties / 2)[places[side]] / len(others)
            mean = outranked.mean()
            own[side] = sign * (outranked - mean) / np.sqrt(len(side) * max(len(side) - 1, 1))
        area += mean
    return area / len(scores), pulls


def auc(scores: np.ndarray, cases: np.ndarray, patients: np.ndarray) -> Figure:
    n_cases, n_controls = (how_many(patients[side]) for side in (cases, ~cases))
    area, pulls = auc_pulls(scores, cases)
    return wilson(area, variance(pulls, patients), 4 / (1 / n_cases + 1 / n_controls))


def rmse(probabilities: np.ndarray, truth: np.ndarray, patients: np.ndarray) -> Figure:
    """As Weka has it: over every class's probability. With two, the root of the Brier score."""
    misses = probabilities - (truth[:, None] == np.arange(probabilities.shape[2]))
    squares = np.einsum("rik,rik->ri", misses, misses) / misses.shape[2]
    pulls = (squares - squares.mean(axis=1, keepdims=True)) / len(truth)
    # The second term allows for confident mistakes too rare to have turned up among so few.
    half = Z * np.sqrt(variance(pulls, patients) + (1.5 / (patients.max() + 1)) ** 2)
    return Figure(*np.sqrt(np.clip(squares.mean() + np.array([0, -half, half]), 0, 1)))


def classification_figures(
    predicted: np.ndarray,
    scores: np.ndarray,
    truth: np.ndarray,
    patients: np.ndarray,
    positive: int,
    probabilities: bool,
) -> pd.DataFrame:
    """`predicted` is repeats × rows, and `scores` is repeats × rows × classes."""
    hits, cases, called = predicted == truth, truth == positive, predicted == positive
    precision = np.mean([average_precision_score(cases, each) for each in scores[:, :, positive]])
    figures = {
        "accuracy": share(hits, patients),
        "baseline_accuracy": share(truth[None] == np.bincount(truth).argmax(), patients),
        "balanced_accuracy": share(hits, patients, *(truth == c for c in np.unique(truth))),
        "sensitivity": share(called, patients, cases),
        "specificity": share(~called, patients, ~cases),
        "auc": auc(scores[:, :, positive], cases, patients),
        "average_precision": wilson(precision, 0, how_many(patients[cases])),
        "rmse": rmse(scores, truth, patients) if probabilities else UNKNOWN,
    }
    return frame(figures)


def _mean_size(sizes: np.ndarray, patients: np.ndarray) -> Figure:
    """The mean of values that are positive and skewed, with Hall's correction for the skew."""
    pulls = (sizes - sizes.mean(axis=1, keepdims=True)) / sizes.shape[1]
    spread = np.sqrt(variance(pulls, patients))
    skew = np.mean([(np.bincount(patients, each) ** 3).sum() for each in pulls]) / (spread**3 or 1)
    ends = np.array([Z, -Z])
    if abs(skew) > 1e-6:
        ends = 3 / skew * (np.cbrt(1 + skew * (ends - skew / 6)) - 1)
    return Figure(sizes.mean(), *(sizes.mean() - spread * ends).clip(0))


def _correlation(predicted: np.ndarray, truth: np.ndarray, patients: np.ndarray) -> Figure:
    """Pearson's r, with an interval on Fisher's scale that does not assume normal values."""
    if not np.ptp(predicted, axis=1).all() or not np.ptp(truth):
        return UNKNOWN
    x, y = stats.zscore(predicted, axis=1), stats.zscore(truth)
    r = (x * y).mean(axis=1, keepdims=True).clip(-1 + 1e-12, 1 - 1e-12)
    pulls = (x * y - r * (x * x + y * y) / 2) / len(truth)
    spread = max(
        variance(pulls, patients) / (1 - r.mean() ** 2) ** 2, 1 / max(patients.max() - 2, 1)
    )
    return Figure(*np.tanh(np.arctanh(r.mean()) + Z * np.sqrt(spread) * np.array([0, -1, 1])))


def regression_figures(
    predicted: np.ndarray, baseline: np.ndarray, truth: np.ndarray, patients: np.ndarray
) -> pd.DataFrame:
    """`predicted` and `baseline` are repeats × rows."""
    figures = {
        "mae": _mean_size(np.abs(predicted - truth), patients),
        "baseline_mae": _mean_size(np.abs(baseline - truth), patients),
        "rmse": Figure(*np.sqrt(_mean_size((predicted - truth) ** 2, patients))),
        "r": _correlation(predicted, truth, patients),
    }
    return frame(figures)


def holm(p: np.ndarray) -> np.ndarray:
    """p values corrected for their number."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
