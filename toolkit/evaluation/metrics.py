"""Metrics of held-out predictions, each with a 95% confidence interval.

Predictions come as arrays of repeats × rows, and a metric is its mean over the repeats. Its
variance comes from its influence values: how far each row moves the metric. They are summed by
patient, and the variance is that of one repeat, since seeing a patient again adds no evidence.

For a proportion, the variance gives an effective number of patients, never more than there are.
Wilson's interval on that number stays within 0 to 1, and does not vanish at a perfect score.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from sklearn.metrics import average_precision_score

from toolkit.regression._logistic import maximum_likelihood
from toolkit.runtime.parallel import serial_algebra

Z = float(stats.norm.ppf(0.975))


class Estimate(NamedTuple):
    """A metric with its 95% confidence interval."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def frame(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    """Put estimates in a table with the columns "value", "low" and "high"."""
    return pd.DataFrame(estimates.values(), list(estimates))


@dataclass(frozen=True)
class Sample:
    """What makes the rows depend on each other.

    Attributes
    ----------
    patients : each row's patient, as a code
    sites : each row's hospital, as a code, if the metrics are to hold for other hospitals
    is_cross_validated : whether the patients also trained each other's models
    """

    patients: np.ndarray
    sites: np.ndarray | None = None
    is_cross_validated: bool = False

    @classmethod
    def of(cls, patients: "np.ndarray | Sample") -> "Sample":
        """Take patient codes as a sample of independent patients."""
        return patients if isinstance(patients, Sample) else cls(patients)

    def among(self, rows: np.ndarray) -> Self:
        """Keep these rows alone."""
        return replace(
            self,
            patients=np.unique(self.patients[rows], return_inverse=True)[1],
            sites=None if self.sites is None else self.sites[rows],
        )

    def n_patients(self, rows: np.ndarray | slice = slice(None)) -> int:
        """Count the patients of some rows."""
        return int(np.count_nonzero(np.bincount(self.patients[rows])))

    def variance(self, influence: np.ndarray, inflation: float = 1) -> float:
        """Give a metric's variance from its influence values, repeats × rows."""
        by_patient = inflation * _clustered_variance(influence, self.patients)
        if self.sites is None or (n_sites := len(np.unique(self.sites))) < 2:
            return by_patient
        # A variance from a few sites is itself uncertain, which Student's t allows for.
        few_sites = (stats.t.ppf(0.975, n_sites - 1) / Z) ** 2
        sites = np.unique(self.sites, return_inverse=True)[1]
        return max(by_patient, few_sites * _clustered_variance(influence, sites))


def _clustered_variance(influence: np.ndarray, clusters: np.ndarray) -> float:
    sums = np.array([np.bincount(clusters, repeat) for repeat in influence])
    n_clusters = sums.shape[1]
    return float((sums**2).sum(axis=1).mean() * n_clusters / max(n_clusters - 1, 1))


def _between_repeats(values: np.ndarray) -> float:
    """An unstable model moves all its predictions at once, which shows only between repeats."""
    return float(values.var(ddof=1)) if len(values) > 1 else 0.0


# Intervals


def wilson(value: float, variance: float, n_patients: float) -> Estimate:
    """Give Wilson's interval for a proportion of this variance, from at most so many patients."""
    value = float(np.clip(value, 0, 1))
    n = n_patients
    if variance > 1e-20 and 0 < value < 1:
        n = min(n_patients, value * (1 - value) / variance)
    centre = value + Z**2 / (2 * n)
    half_width = Z * np.sqrt(value * (1 - value) / n + Z**2 / (4 * n**2))
    ends = np.array([centre - half_width, centre + half_width]) / (1 + Z**2 / n)
    low, high = ends.clip(0, 1)
    return Estimate(value, min(low, value), max(high, value))


class TTest(NamedTuple):
    """An estimate with its 95% interval by Student's t, and the p value of its being 0."""

    value: float
    low: float
    high: float
    p: float

    @property
    def estimate(self) -> Estimate:
        """The same without the p value."""
        return Estimate(self.value, self.low, self.high)


def t_test(value: float, variance: float, degrees_of_freedom: int) -> TTest:
    """Give the interval and the p value of an estimate, such as a paired difference."""
    standard_error = np.sqrt(variance)
    half_width = stats.t.ppf(0.975, degrees_of_freedom) * standard_error
    p = 2 * stats.t.sf(abs(value) / max(standard_error, 1e-12), degrees_of_freedom)
    return TTest(value, value - half_width, value + half_width, float(p))


def from_influence(values: np.ndarray, influence: np.ndarray, sample: Sample) -> TTest:
    """Give the t interval of a metric, from its value in each repeat and its influence values."""
    variance = sample.variance(influence) + _between_repeats(values)
    return t_test(values.mean(), variance, sample.patients.max())


def mean(terms: np.ndarray, sample: Sample) -> TTest:
    """Give the t interval of the mean of one term for each row, repeats × rows."""
    values = terms.mean(axis=1)
    return from_influence(values, (terms - values[:, None]) / terms.shape[1], sample)


# Classification


def proportion(hits: np.ndarray, patients: np.ndarray | Sample, *strata: np.ndarray) -> Estimate:
    """Give the proportion of hits, or the mean of its values in several sets of rows."""
    sample = Sample.of(patients)
    strata = strata or (np.ones(hits.shape[1], dtype=bool),)
    values = np.zeros(len(hits))
    influence = np.zeros(hits.shape)
    inverse_size = 0.0
    for rows in map(np.flatnonzero, strata):
        if len(rows) == 0:
            return UNKNOWN
        own_hits = hits.take(rows, axis=1)
        own_values = own_hits.mean(axis=1, keepdims=True)
        values += own_values[:, 0] / len(strata)
        influence[:, rows] = (own_hits - own_values) / len(rows) / len(strata)
        inverse_size += 1 / sample.n_patients(rows) / len(strata) ** 2
    variance = sample.variance(influence) + _between_repeats(values)
    return wilson(values.mean(), variance, 1 / inverse_size)


def predictive_value(is_right: np.ndarray, among: np.ndarray, sample: Sample) -> Estimate:
    """Give the proportion that is right among some rows, which differ from repeat to repeat."""
    sizes = among.sum(axis=1)
    if not sizes.any():
        return UNKNOWN
    value = (is_right & among).sum() / sizes.sum()
    variance = sample.variance((is_right - value) * among / sizes.mean())
    return wilson(value, variance, float(np.mean([sample.n_patients(rows) for rows in among])))


def auc_influence(scores: np.ndarray, is_case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each repeat's area under the ROC curve, and DeLong's influence values."""
    areas = np.empty(len(scores))
    influence = np.empty(scores.shape)
    cases = np.flatnonzero(is_case)
    controls = np.flatnonzero(~is_case)
    for repeat, own_scores in enumerate(scores):
        ranks = np.unique(own_scores, return_inverse=True)[1]
        for rows, others, sign in [(controls, cases, -1), (cases, controls, 1)]:
            ties = np.bincount(ranks[others], minlength=ranks.max() + 1)
            outranked = (ties.cumsum() - ties / 2)[ranks[rows]] / len(others)
            scale = np.sqrt(len(rows) * max(len(rows) - 1, 1))
            influence[repeat, rows] = sign * (outranked - outranked.mean()) / scale
        areas[repeat] = outranked.mean()  # the proportion of the controls that a case outranks
    return areas, influence


def auc(scores: np.ndarray, is_case: np.ndarray, patients: np.ndarray | Sample) -> Estimate:
    """Give the area under the ROC curve."""
    if is_case.all() or not is_case.any():
        return UNKNOWN
    sample = Sample.of(patients)
    areas, influence = auc_influence(scores, is_case)
    n_patients = 4 / (1 / sample.n_patients(is_case) + 1 / sample.n_patients(~is_case))
    variance = sample.variance(influence, _inflation(areas, influence, sample))
    return wilson(areas.mean(), variance, n_patients)


def _inflation(areas: np.ndarray, influence: np.ndarray, sample: Sample) -> float:
    """Give the factor by which cross-validation raises DeLong's variance.

    A chance likeness between two patients counts twice: once when the first is tested and the
    second trained on, and once the other way round. That nearly doubles the variance of a model
    that has learned only chance, and matters less the further the AUC stands above 0.5. The two
    constants were chosen by simulation, and `benchmarks.coverage` checks them on other cohorts.
    """
    if not sample.is_cross_validated:
        return 1.0
    standard_error = np.sqrt(_clustered_variance(influence, sample.patients))
    return 1 + min(0.8, 4 * standard_error / max(areas.mean() - 0.5, 1e-12))


def auc_difference(
    scores: tuple[np.ndarray, np.ndarray], is_case: np.ndarray, samples: tuple[Sample, ...]
) -> TTest:
    """Give one AUC minus another on the same rows."""
    first, second = (auc_influence(each, is_case) for each in scores)
    inflation = max(_inflation(*first, samples[0]), _inflation(*second, samples[1]))
    variance = samples[0].variance(first[1] - second[1], inflation)
    return t_test(first[0].mean() - second[0].mean(), variance, samples[0].patients.max())


def rmse(probabilities: np.ndarray, truth: np.ndarray, patients: np.ndarray | Sample) -> Estimate:
    """Give the error over every class's probability, as Weka does.

    With two classes it is the square root of the Brier score.
    """
    sample = Sample.of(patients)
    errors = probabilities - (truth[:, None] == np.arange(probabilities.shape[2]))
    squares = np.einsum("rik,rik->ri", errors, errors) / errors.shape[2]
    influence = (squares - squares.mean(axis=1, keepdims=True)) / len(truth)
    # Confident mistakes may be too rare to have turned up among so few patients.
    unseen_mistakes = (1.5 / (sample.patients.max() + 1)) ** 2
    half_width = Z * np.sqrt(sample.variance(influence) + unseen_mistakes)
    ends = squares.mean() + np.array([0, -half_width, half_width])
    return Estimate(*np.sqrt(ends.clip(0, 1)))


def classification_metrics(
    predicted: np.ndarray,
    scores: np.ndarray,
    truth: np.ndarray,
    patients: np.ndarray | Sample,
    positive: int,
    are_probabilities: bool,
) -> pd.DataFrame:
    """Give the table of `evaluate`. `scores` is repeats × rows × classes."""
    sample = Sample.of(patients)
    is_right = predicted == truth
    is_case = truth == positive
    is_predicted_case = predicted == positive
    positive_scores = scores[:, :, positive]
    precision = np.mean([average_precision_score(is_case, each) for each in positive_scores])
    classes = [truth == code for code in np.unique(truth)]
    estimates = {
        "accuracy": proportion(is_right, sample),
        "baseline_accuracy": proportion(truth[None] == np.bincount(truth).argmax(), sample),
        "balanced_accuracy": proportion(is_right, sample, *classes),
        "sensitivity": proportion(is_predicted_case, sample, is_case),
        "specificity": proportion(~is_predicted_case, sample, ~is_case),
        "auc": auc(positive_scores, is_case, sample),
        "average_precision": wilson(precision, 0, sample.n_patients(is_case)),
        "rmse": rmse(scores, truth, sample) if are_probabilities else UNKNOWN,
    }
    return frame(estimates)


# Calibration


def logits_of(risks: np.ndarray, n_patients: int) -> np.ndarray:
    """Give the log odds. A risk of exactly 0 or 1 is moved in by half a patient, to have some."""
    margin = 0.5 / n_patients
    return special.logit(np.where(risks <= 0, margin, np.where(risks >= 1, 1 - margin, risks)))


def fit_intercept(logits: np.ndarray, is_case: np.ndarray) -> float:
    """Find the shift of the log odds at which as many events are expected as were observed.

    A bracketed search always finds it, where Newton's steps run away from extreme risks.
    """
    prevalence = special.logit(is_case.mean())

    def excess(shift: float) -> float:
        return special.expit(logits + shift).sum() - is_case.sum()

    return optimize.brentq(excess, prevalence - logits.max() - 1, prevalence - logits.min() + 1)


def fit_line(logits: np.ndarray, is_case: np.ndarray) -> tuple[float, float]:
    """Fit logit(risk) = intercept + slope × logits, or give NaN if no finite line is the best."""
    cases = logits[is_case]
    controls = logits[~is_case]
    if cases.min() >= controls.max() or cases.max() <= controls.min():
        return np.nan, np.nan
    centre = logits.mean()
    scale = logits.std()
    design = np.array([np.ones(len(logits)), (logits - centre) / scale]).T
    with serial_algebra():
        (intercept, slope), _ = maximum_likelihood(design, is_case)
    return float(intercept - slope / scale * centre), float(slope / scale)


def calibration_metrics(
    risks: np.ndarray, is_case: np.ndarray, sample: Sample
) -> dict[str, Estimate]:
    """Give the calibration slope, the intercept at a slope of 1, and the Brier score."""
    both_classes = np.stack([1 - risks, risks], axis=2)
    brier = Estimate(*np.square(rmse(both_classes, is_case.astype(int), sample)))
    if is_case.all() or not is_case.any():
        return {"slope": UNKNOWN, "intercept": UNKNOWN, "brier": brier}

    slopes, intercepts = np.empty((2, len(risks)))
    slope_influence, intercept_influence = np.empty((2, *risks.shape))
    for repeat, logits in enumerate(logits_of(risks, len(is_case))):
        intercepts[repeat] = fit_intercept(logits, is_case)
        fitted = special.expit(logits + intercepts[repeat])
        information = max((fitted * (1 - fitted)).sum(), 1e-12)
        intercept_influence[repeat] = (is_case - fitted) / information

        intercept, slopes[repeat] = fit_line(logits, is_case)
        fitted = special.expit(intercept + slopes[repeat] * logits)
        weights = fitted * (1 - fitted)
        centred = logits - (weights * logits).sum() / weights.sum()
        slope_influence[repeat] = centred * (is_case - fitted) / (weights * centred**2).sum()
    return {
        "slope": from_influence(slopes, slope_influence, sample).estimate,
        "intercept": from_influence(intercepts, intercept_influence, sample).estimate,
        "brier": brier,
    }


def observed_over_expected(risks: np.ndarray, is_case: np.ndarray, sample: Sample) -> Estimate:
    """Give the observed events divided by the expected ones, which are taken as fixed."""
    expected_rate = risks.mean()
    if expected_rate == 0:
        return UNKNOWN
    # Sites differ in their patients, so only what the risks do not explain counts against them.
    residuals = is_case - risks * is_case.mean() / expected_rate
    variance = sample.variance(residuals / len(is_case))
    return Estimate(
        *np.divide(wilson(is_case.mean(), variance, sample.n_patients()), expected_rate)
    )


# Regression


def _skewed_mean(sizes: np.ndarray, sample: Sample) -> Estimate:
    """Give the mean of values that are positive and skewed, with Hall's correction for the skew."""
    influence = (sizes - sizes.mean(axis=1, keepdims=True)) / sizes.shape[1]
    standard_error = np.sqrt(sample.variance(influence))
    third_moment = np.mean([(np.bincount(sample.patients, each) ** 3).sum() for each in influence])
    skew = third_moment / (standard_error**3 or 1)
    ends = np.array([Z, -Z])
    if abs(skew) > 1e-6:
        ends = 3 / skew * (np.cbrt(1 + skew * (ends - skew / 6)) - 1)
    return Estimate(sizes.mean(), *(sizes.mean() - standard_error * ends).clip(0))


def _correlation(predicted: np.ndarray, truth: np.ndarray, sample: Sample) -> Estimate:
    """Give Pearson's r, with an interval on Fisher's scale that does not assume normal values."""
    if not np.ptp(predicted, axis=1).all() or not np.ptp(truth):
        return UNKNOWN
    x = stats.zscore(predicted, axis=1)
    y = stats.zscore(truth)
    r = (x * y).mean(axis=1, keepdims=True).clip(-1 + 1e-12, 1 - 1e-12)
    influence = (x * y - r * (x * x + y * y) / 2) / len(truth)
    normal_theory = 1 / max(sample.patients.max() - 2, 1)
    variance = max(sample.variance(influence) / (1 - r.mean() ** 2) ** 2, normal_theory)
    return Estimate(*np.tanh(np.arctanh(r.mean()) + Z * np.sqrt(variance) * np.array([0, -1, 1])))


def regression_metrics(
    predicted: np.ndarray, baseline: np.ndarray, truth: np.ndarray, patients: np.ndarray | Sample
) -> pd.DataFrame:
    """Give the table of `evaluate` for a numeric outcome."""
    sample = Sample.of(patients)
    estimates = {
        "mae": _skewed_mean(np.abs(predicted - truth), sample),
        "baseline_mae": _skewed_mean(np.abs(baseline - truth), sample),
        "rmse": Estimate(*np.sqrt(_skewed_mean((predicted - truth) ** 2, sample))),
        "r": _correlation(predicted, truth, sample),
    }
    return frame(estimates)
