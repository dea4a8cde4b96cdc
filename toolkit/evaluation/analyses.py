"""What a reviewer asks of held-out predictions: thresholds, net benefit, subgroups, differences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from toolkit.evaluation import metrics
from toolkit.evaluation.metrics import UNKNOWN, Estimate, Sample
from toolkit.evaluation.result import Evaluation, HeldOut
from toolkit.tables.checks import check_number
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import mark_simulated

_MOST_SUBGROUPS = 50


def held_out_classes(result: Evaluation, needs_risks: bool = False) -> HeldOut:
    """Give a classifier's held-out predictions, or refuse another kind of result."""
    if result.positive is None:
        raise ValueError("This needs a classifier, and the outcome is a number.")
    if needs_risks and not result.held_out.are_risks:
        raise ValueError("This needs risks, from a classifier that gives probabilities.")
    return result.held_out


def at_threshold(result: Evaluation, threshold: float) -> pd.DataFrame:
    """Give the metrics of a rule that classifies a risk of `threshold` or more as positive.

    Predictive values hold only where the outcome is as common as it is here.

    Parameters
    ----------
    result : Evaluation
        Held-out risks, as returned by `evaluate`.
    threshold : float
        A risk between 0 and 1. Choose it before looking at the results: the best of many is
        optimistic.

    Returns
    -------
    DataFrame
        The sensitivity, the specificity and both predictive values, with 95% intervals.

    Examples
    --------
    >>> from toolkit.evaluation import evaluate_risks
    >>> result = evaluate_risks([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> at_threshold(result, 0.3)["value"].round(2).to_dict()
    {'sensitivity': 1.0, 'specificity': 0.5, 'ppv': 0.67, 'npv': 1.0}
    """
    check_number("threshold", threshold, 0, 1)
    held_out = held_out_classes(result, needs_risks=True)
    is_predicted_case = held_out.scores >= threshold
    return metrics.frame(_rule_metrics(is_predicted_case, held_out.truth, held_out.sample))


def _rule_metrics(
    is_predicted_case: np.ndarray, is_case: np.ndarray, sample: Sample
) -> dict[str, Estimate]:
    return {
        "sensitivity": metrics.proportion(is_predicted_case, sample, is_case),
        "specificity": metrics.proportion(~is_predicted_case, sample, ~is_case),
        "ppv": metrics.predictive_value(is_case, is_predicted_case, sample),
        "npv": metrics.predictive_value(~is_case, ~is_predicted_case, sample),
    }


def decision_curve(result: Evaluation, thresholds: Sequence[float] | None = None) -> pd.DataFrame:
    """Give the net benefit of treating the patients whose risk reaches each threshold.

    The net benefit is the true positives per patient, minus the false positives per patient times
    the odds of the threshold. Treating nobody has a net benefit of 0.

    Parameters
    ----------
    result : Evaluation
        Held-out risks, as returned by `evaluate`.
    thresholds : list of float, optional
        By default, every whole percentage from 1% to 80%.

    Returns
    -------
    DataFrame
        For each threshold, the "net_benefit" with its 95% interval, and that of treating "all".

    References
    ----------
    Vickers and Elkin, Medical Decision Making 26:565, 2006.

    Examples
    --------
    Two true positives and one false one, at odds of 1 to 4, in four patients: (2 - 1/4) / 4.

    >>> from toolkit.evaluation import evaluate_risks
    >>> result = evaluate_risks([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> decision_curve(result, [0.2]).loc[0.2, ["net_benefit", "all"]].tolist()
    [0.4375, 0.375]
    """
    held_out = held_out_classes(result, needs_risks=True)
    rows = {}
    for threshold in np.arange(1, 81) / 100 if thresholds is None else np.ravel(thresholds):
        check_number("threshold", threshold, 0, 0.999)
        benefit_if_treated = np.where(held_out.truth, 1, -threshold / (1 - threshold))
        is_treated = held_out.scores >= threshold
        net_benefit = metrics.mean(is_treated * benefit_if_treated, held_out.sample)
        rows[threshold] = (*net_benefit.estimate, benefit_if_treated.mean())
    table = pd.DataFrame(rows, ["net_benefit", "low", "high", "all"]).T.rename_axis("threshold")
    return mark_simulated(table, result.predictions)


def by_subgroup(result: Evaluation, subgroups: ColumnLike) -> pd.DataFrame:
    """Give the AUC, and the metrics of the model's own predictions, within each subgroup.

    Parameters
    ----------
    result : Evaluation
        Held-out predictions, as returned by `evaluate`.
    subgroups : array-like of shape (n_rows,)
        Each row's subgroup. Rows with a missing value are a subgroup too.

    Returns
    -------
    DataFrame
        A row for each subgroup and metric, with its 95% interval and the number of "patients". A
        metric that a subgroup cannot give is NaN.

    Examples
    --------
    >>> from toolkit.evaluation import evaluate_risks
    >>> result = evaluate_risks([0.1, 0.8, 0.4, 0.35], [0, 1, 0, 1])
    >>> by_subgroup(result, ["f", "f", "m", "m"]).xs("auc", level=1)["value"].to_dict()
    {'f': 1.0, 'm': 0.0}
    """
    held_out = held_out_classes(result)
    index = result.predictions.index
    # Only some rows are scored if the model flattens, or if some rows have no prediction.
    is_longer = isinstance(subgroups, pd.Series) and len(subgroups) > len(index)
    if is_longer and subgroups.index.is_unique:  # type: ignore[union-attr]
        subgroups = subgroups.loc[index]  # type: ignore[union-attr]
    column = one_a_row("subgroups", subgroups, result.predictions)
    codes, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
    if len(levels) > _MOST_SUBGROUPS:
        raise ValueError(f"That makes {len(levels):,} subgroups. Cut it into bands with pd.cut.")

    tables = []
    for code in range(len(levels)):
        part = _among(held_out, np.flatnonzero(codes == code))
        estimates = {"auc": metrics.auc(part.scores, part.truth, part.sample)}
        if part.is_predicted_case is None:
            estimates |= dict.fromkeys(["sensitivity", "specificity", "ppv", "npv"], UNKNOWN)
        else:
            estimates |= _rule_metrics(part.is_predicted_case, part.truth, part.sample)
        tables.append(metrics.frame(estimates).assign(patients=part.sample.n_patients()))
    names = ["missing" if pd.isna(level) else str(level) for level in levels]
    return pd.concat(tables, keys=names, names=[column.name, None])


def _among(held_out: HeldOut, rows: np.ndarray) -> HeldOut:
    is_predicted_case = held_out.is_predicted_case
    return HeldOut(
        held_out.scores[:, rows],
        None if is_predicted_case is None else is_predicted_case[:, rows],
        held_out.truth[rows],
        held_out.sample.among(rows),
        held_out.are_risks,
    )


def difference(result: Evaluation, other: Evaluation) -> pd.DataFrame:
    """Give one model's metrics minus another's, paired by patient.

    This is far more precise than asking whether two intervals overlap. If one has no prediction for
    some rows, both are scored on the rows that they share.

    Parameters
    ----------
    result : Evaluation
        The first model's held-out predictions.
    other : Evaluation
        The second's, for the same patients and outcome. Either may come from `evaluate_risks`.

    Returns
    -------
    DataFrame
        The difference in "auc", and in the "brier" score if both give risks, with its 95% interval
        and "p". For a numeric outcome, the difference in "mae". `attrs["n_patients"]` counts the
        patients who were compared.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson, Biometrics 44:837, 1988.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu()  # simulated
    >>> model = evaluation.logistic_regression()
    >>> results = [evaluation.evaluate(model, X, icu.y) for X in (icu.X, icu.X[["age"]])]
    >>> difference(*results).loc["auc", ["value", "low", "high"]].round(2).tolist()
    [0.25, 0.19, 0.31]
    """
    first, second = _on_shared_rows(result, other)
    truth = first.truth
    samples = first.sample, second.sample
    sample = replace(
        min(samples, key=Sample.n_patients),
        sites=next((each.sites for each in samples if each.sites is not None), None),
    )
    if result.positive is None:
        errors = np.abs(first.scores - truth) - np.abs(second.scores - truth)
        tests = {"mae": metrics.mean(errors, sample)}
    else:
        own = tuple(replace(sample, is_cross_validated=s.is_cross_validated) for s in samples)
        tests = {"auc": metrics.auc_difference((first.scores, second.scores), truth, own)}
        if first.are_risks and second.are_risks:
            squares = (first.scores - truth) ** 2 - (second.scores - truth) ** 2
            tests["brier"] = metrics.mean(squares, sample)
    table = pd.DataFrame(tests.values(), list(tests))
    table.attrs["n_patients"] = sample.n_patients()
    return table


def _on_shared_rows(result: Evaluation, other: Evaluation) -> tuple[HeldOut, HeldOut]:
    """Give both results' predictions for the rows that both have, in one order."""
    first, second = result.held_out, other.held_out
    first_index, second_index = result.predictions.index, other.predictions.index
    is_comparable = first_index.equals(second_index)
    if not is_comparable and first_index.is_unique and second_index.is_unique:
        shared = first_index.intersection(second_index)
        is_comparable = len(shared) >= 0.5 * min(len(first_index), len(second_index))
        first = _among(first, first_index.get_indexer(shared))
        second = _among(second, second_index.get_indexer(shared))
    repeats = {len(first.scores), len(second.scores)} - {1}
    if not (is_comparable and np.array_equal(first.truth, second.truth) and len(repeats) < 2):
        raise ValueError("Both must be of the same rows, positive class and number of repeats.")
    return first, second
