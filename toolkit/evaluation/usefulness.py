"""What a reviewer asks of held-out predictions beyond their AUC. Each takes an `Evaluation`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from toolkit.evaluation import metrics
from toolkit.evaluation.metrics import UNKNOWN, Figure
from toolkit.evaluation.validation import Evaluation, HeldOut
from toolkit.tables.checks import check_number
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.results import Result


def _held_out(result: Evaluation, risks: bool = True) -> HeldOut:
    if result.held_out is None or (risks and not result.held_out.are_risks):
        raise ValueError(f"This needs a classifier{' that gives probabilities' * risks}.")
    return result.held_out


def _normal(values: np.ndarray, pulls: np.ndarray, patients: np.ndarray) -> Figure:
    """From each repeat's value, and how far each row moves it."""
    spread = metrics.variance(pulls, patients) + (values.var(ddof=1) if len(values) > 1 else 0)
    reach = stats.t.ppf(0.975, patients.max()) * np.sqrt(spread)
    return Figure(values.mean(), values.mean() - reach, values.mean() + reach)


def _mean(terms: np.ndarray, patients: np.ndarray) -> Figure:
    values = terms.mean(axis=1)
    return _normal(values, (terms - values[:, None]) / terms.shape[1], patients)


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """What `calibration` found.

    Attributes
    ----------
    metrics : the "slope", "intercept" and "brier" score, each with its 95% interval
    table, curve : the observed against the expected rate, by tenths of risk and smoothed by lowess

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(300)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X[["gcs", "age"]], icu.y)
    >>> calibration(result).table.columns.tolist()
    ['expected_rate', 'observed_rate', 'low', 'high']
    """

    metrics: pd.DataFrame
    table: pd.DataFrame
    curve: pd.DataFrame

    _chart = "calibration"

    def _parts(self) -> list[str | pd.DataFrame]:
        words = (
            "The slope should be 1: below it, the risks are too extreme. The intercept should be "
            "0: below it, they are too high."
        )
        return [words, self.metrics]


def calibration(result: Evaluation) -> Calibration:
    """Whether the risks can be taken at their word (Van Calster et al., BMC Medicine 17:230, 2019).

    A risk of 0 or 1 is moved in by half a patient, to have a logit. The slope is NaN if the risks
    are all alike, or part the classes perfectly.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(300)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> calibration(result).metrics.index.tolist()
    ['slope', 'intercept', 'brier']
    """
    from statsmodels.nonparametric.smoothers_lowess import lowess

    risks, _, cases, patients, _ = _held_out(result)
    edge = 0.5 / len(cases)
    logits = special.logit(np.where(risks <= 0, edge, np.where(risks >= 1, 1 - edge, risks)))
    figures = {"slope": UNKNOWN, "intercept": UNKNOWN}
    for name in figures if not cases.all() else ():
        values, pulls = zip(
            *(_recalibrate(row, cases, name == "slope") for row in logits), strict=True
        )
        figures[name] = _normal(np.array(values), np.array(pulls), patients)
    both = np.stack([1 - risks, risks], axis=2)
    figures["brier"] = Figure(*np.square(metrics.rmse(both, 1 * cases, patients)))
    bands, rows = np.searchsorted(np.quantile(risks[0], np.arange(1, 10) / 10), risks[0]), []
    for band in np.unique(bands):
        rate = metrics.share(cases[None], patients, bands == band)
        rows.append((risks[0, bands == band].mean(), *rate))
    table = pd.DataFrame(rows, columns=["expected_rate", "observed_rate", "low", "high"])
    table.attrs, grid = result.predictions.attrs, np.linspace(*np.quantile(risks[0], [0.01, 0.99]))
    with np.errstate(all="ignore"):  # tied risks leave it no neighbourhood
        smooth = lowess(1.0 * cases, risks[0], it=0, xvals=grid).clip(0, 1)
    curve = pd.DataFrame({"expected_rate": grid, "observed_rate": smooth}).dropna()
    return Calibration(metrics.frame(figures), table, curve)


def _recalibrate(logits: np.ndarray, cases: np.ndarray, slope: bool) -> tuple[float, np.ndarray]:
    """The slope, or else the intercept at a slope of 1, and each row's pull on it."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    ill, well = logits[cases], logits[~cases]
    if slope and (ill.min() >= well.max() or ill.max() <= well.min()):
        return np.nan, np.full(len(cases), np.nan)
    design = np.c_[np.ones(len(cases)), logits][:, : 1 + slope]
    with warnings.catch_warnings(action="ignore"):  # of logits too large to exponentiate
        fit = GLM(1.0 * cases, design, Binomial(), offset=None if slope else logits).fit()
    return fit.params[-1], design @ fit.cov_params()[-1] * (cases - fit.fittedvalues)


def decision_curve(result: Evaluation, thresholds: Sequence[float] | None = None) -> pd.DataFrame:
    """The "net_benefit" of treating from each risk up, with its interval, beside treating "all".

    Treating nobody has 0 (Vickers and Elkin, Medical Decision Making 26:565, 2006).

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(300)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> decision_curve(result, [0.2]).columns.tolist()
    ['net_benefit', 'low', 'high', 'all']
    """
    (risks, _, cases, patients, _), rows = _held_out(result), {}
    for threshold in np.arange(1, 81) / 100 if thresholds is None else np.ravel(thresholds):
        check_number("threshold", threshold, 0, 0.999)
        gains = np.where(cases, 1, -threshold / (1 - threshold))
        rows[threshold] = (*_mean((risks >= threshold) * gains, patients), gains.mean())
    table = pd.DataFrame(rows, ["net_benefit", "low", "high", "all"]).T.rename_axis("threshold")
    table.attrs = result.predictions.attrs
    return table


def _of_calls(called: np.ndarray, cases: np.ndarray, patients: np.ndarray) -> dict[str, Figure]:
    def among(hits: np.ndarray, rows: np.ndarray) -> Figure:
        """Both are repeats × rows."""
        if not (sizes := rows.sum(axis=1, keepdims=True)).any():
            return UNKNOWN
        value = (hits & rows).sum() / sizes.sum()
        spread = metrics.variance((hits - value) * rows / sizes.mean(), patients)
        most = sum(metrics.how_many(patients[each]) for each in rows) / len(rows)
        return metrics.wilson(value, spread, most)

    return {
        "sensitivity": metrics.share(called, patients, cases) if cases.any() else UNKNOWN,
        "specificity": metrics.share(~called, patients, ~cases) if not cases.all() else UNKNOWN,
        "ppv": among(cases, called),
        "npv": among(~cases, ~called),
    }


def at_threshold(result: Evaluation, threshold: float) -> pd.DataFrame:
    """Sensitivity, specificity and both predictive values, if risks from here up are called.

    Choose the threshold beforehand: the best of many flatters. Predictive values hold only where
    the outcome is as common as here.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(300)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> at_threshold(result, 0.2).index.tolist()
    ['sensitivity', 'specificity', 'ppv', 'npv']
    """
    check_number("threshold", threshold, 0, 1)
    risks, _, cases, patients, _ = _held_out(result)
    figures = _of_calls(risks >= threshold, cases, patients)
    return metrics.frame(figures)


def by_subgroup(result: Evaluation, subgroups: Any) -> pd.DataFrame:
    """The AUC, and the figures of the model's own calls, within each level of a column.

    Rows with a gap are a subgroup too. A figure that a subgroup cannot give is NaN.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(300)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> by_subgroup(result, icu.X["age"] > 65).loc["True"].index.tolist()
    ['auc', 'sensitivity', 'specificity', 'ppv', 'npv']
    """
    (scores, called, cases, patients, _), index = _held_out(result, False), result.predictions.index
    if (
        isinstance(subgroups, pd.Series)
        and len(subgroups) > len(index)
        and subgroups.index.is_unique
    ):
        subgroups = subgroups.loc[index]  # a model that flattens is scored on a row of each patient
    cells = one_a_row("subgroups", subgroups, result.predictions)
    codes, levels = pd.factorize(cells, sort=True, use_na_sentinel=False)
    if len(levels) > 50:
        raise ValueError(f"That makes {len(levels):,} subgroups. Cut it into bands with pd.cut.")
    tables = []
    for rows in codes == np.arange(len(levels))[:, None]:
        own, ids = cases[rows], patients[rows]
        figures = {"auc": metrics.auc(scores[:, rows], own, ids) if 0 < own.mean() < 1 else UNKNOWN}
        with np.errstate(all="ignore"):
            figures |= _of_calls(called[:, rows], own, ids)
        tables.append(metrics.frame(figures).assign(patients=metrics.how_many(ids)))
    names = ["missing" if pd.isna(level) else str(level) for level in levels]
    return pd.concat(tables, keys=names, names=[cells.name, None])


def difference(result: Evaluation, other: Evaluation) -> pd.DataFrame:
    """One model's AUC and Brier score less another's, on the same patients, with intervals and p.

    With the same folds, as by default, it is far surer than two intervals that overlap. The AUCs
    are compared as by DeLong et al. (Biometrics 44:837, 1988), clustered by patient.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> icu = datasets.make_icu()
    >>> models = evaluation.logistic_regression(), trees.C45Classifier()
    >>> results = [evaluation.evaluate(model, icu.X, icu.y) for model in models]
    >>> bool(difference(*results).at["auc", "low"] > 0)
    True
    """
    one, two = _held_out(result, False), _held_out(other, False)
    if not (
        one.scores.shape == two.scores.shape
        and result.predictions.index.equals(other.predictions.index)
        and np.array_equal(one.cases, two.cases)
    ):
        raise ValueError("Both must be of the same rows, positive class and number of repeats.")
    areas, pulls = (
        np.array(each)
        for each in zip(
            *(metrics.auc_pulls(row[None], one.cases) for row in (*one.scores, *two.scores)),
            strict=True,
        )
    )
    n, patients = len(one.scores), min(one.patients, two.patients, key=np.max)
    figures = {"auc": _normal(areas[:n] - areas[n:], (pulls[:n] - pulls[n:])[:, 0], patients)}
    if one.are_risks and two.are_risks:
        gaps = (one.scores - one.cases) ** 2 - (two.scores - one.cases) ** 2
        figures["brier"] = _mean(gaps, patients)
    table, t = metrics.frame(figures), stats.t(patients.max())
    errors = ((table["high"] - table["value"]) / t.ppf(0.975)).clip(1e-12)
    return table.assign(p=2 * t.sf(table["value"].abs() / errors))
