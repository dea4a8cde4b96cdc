"""The result of an evaluation, and how it is worked out from held-out predictions."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from toolkit.evaluation import metrics
from toolkit.evaluation.cohort import Cohort
from toolkit.evaluation.metrics import Estimate, Sample
from toolkit.evaluation.predicting import Predictions
from toolkit.tables.results import Result
from toolkit.tables.wording import counted, interval_text, is_simulated, mark_simulated

POOLED = "All sites"
_MOST_SITES_SHOWN = 20


class HeldOut(NamedTuple):
    """Every repeat's predictions, for the positive class against the rest."""

    scores: np.ndarray  # repeats × rows; for a numeric outcome, the predicted numbers
    is_predicted_case: np.ndarray | None  # likewise; None for a points score, with no threshold
    truth: np.ndarray  # whether each row is a case, or its true number
    sample: Sample
    are_risks: bool


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Result):
    """What `evaluate` found.

    Parameters
    ----------
    metrics : DataFrame
        A row for each metric, with its "value" and its 95% interval from "low" to "high".
    predictions : DataFrame
        The "true" and "predicted" outcome of each row in the first repeat, and for classes the
        "score" of the positive one.
    n_rows : int
        The number of rows that the metrics come from.
    n_patients : int
        The number of their patients.
    name : str
        What was evaluated.
    basis : str
        The rows, patients, sites and folds, in words.
    held_out : HeldOut
        Every repeat's predictions, for `calibration` and the other analyses.
    warnings : tuple of str
        A sentence for each column that was used although it gives the outcome away.
    positive : label, optional
        The class that the sensitivity, specificity, AUC and average precision are for.
    confusion : DataFrame, optional
        True classes down and predicted ones across, averaged over the repeats.
    found : DataFrame, optional
        The proportion of each class that was classified correctly, with its interval.
    n_sites : int, optional
        The number of sites, if `sites` was given.
    by_site : DataFrame, optional
        If `sites` was given, a row for each site and a last one for "All sites". It has the numbers
        of "patients" and "events", and the "auc", the calibration "slope" and "intercept" and
        "observed_over_expected", each with its "_low" and "_high". For a number it has the errors.

    Attributes
    ----------
    table : DataFrame
        The same as `metrics`.
    summary : str
        The name and the basis, in a few sentences.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.load_wdbc()
    >>> result = evaluation.evaluate(trees.C45Classifier(), data.X, data.y)
    >>> result.n_patients, result.confusion.sum(axis=1).to_dict()
    (569, {'benign': 357.0, 'malignant': 212.0})
    """

    metrics: pd.DataFrame
    predictions: pd.DataFrame
    n_rows: int
    n_patients: int
    name: str
    basis: str
    held_out: HeldOut
    warnings: tuple[str, ...] = ()
    positive: Hashable = None
    confusion: pd.DataFrame | None = None
    found: pd.DataFrame | None = None
    n_sites: int | None = None
    by_site: pd.DataFrame | None = None

    @property
    def table(self) -> pd.DataFrame:
        """The same as `metrics`."""
        return self.metrics

    @property
    def summary(self) -> str:
        """The name and the basis, in a few sentences."""
        return f"{self.name} on {self.basis}"

    @property
    def _chart(self) -> str | None:  # type: ignore[override]
        return None if self.by_site is None else "by_site"

    def _parts(self) -> list[str | pd.DataFrame]:
        parts = [self.summary, *self.warnings, self.metrics.dropna(how="all")]
        if self.confusion is not None:
            parts.append("Confusion matrix, for one pass over the patients:")
            parts.append(self.confusion.map(lambda count: f"{round(count, 1):.10g}"))
        if self.by_site is not None:
            parts += _site_parts(self.by_site)
        return parts


def _site_parts(table: pd.DataFrame) -> list[str | pd.DataFrame]:
    heading = "By site:"
    if len(table) > _MOST_SITES_SHOWN + 1:
        largest = table["patients"][:-1].nlargest(_MOST_SITES_SHOWN).index
        table = table.loc[[*largest, POOLED]]
        heading = f"The {_MOST_SITES_SHOWN} largest sites. All are in .by_site."
    shown = table.filter(["patients", "events"])
    for name in (name for name in table if f"{name}_low" in table):
        estimates = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        shown[name] = ["–" if np.isnan(each[0]) else interval_text(*each) for each in estimates]
    return [heading, shown]


def score_predictions(cohort: Cohort, predictions: Predictions, positive: Hashable) -> Evaluation:
    model = cohort.model
    rows = predictions.rows
    truth = cohort.truth[rows]
    sample = Sample(cohort.patients, cohort.sites, predictions.is_cross_validated).among(rows)
    n_rows = int(np.isin(cohort.patients, cohort.patients[rows]).sum())
    if cohort.unit == "row":
        n_rows = len(rows)
    basis = rows_in_words(n_rows, sample, cohort.grouped, is_simulated(cohort.X))
    notes = [f"{basis}, scored by {cohort.unit} {predictions.description}, with 95% intervals."]
    notes.append(cohort.roles.summary())

    if cohort.classes:
        index = cohort.positive_index(positive)
        labels = cohort.classes.labels
        are_risks = hasattr(model, "predict_proba")
        fields = class_fields(
            predictions.predicted, predictions.scores, truth, sample, labels, index, are_risks
        )
        fields["found"] = fields["found"].loc[labels[cohort.classes.precedence]]
        notes.append(positive_in_words(fields["positive"], truth == index, cohort.unit))
        if not are_risks:
            notes.append("The model gives no probabilities, so there is no RMSE.")
    else:
        predicted = predictions.predicted
        fields = {
            "metrics": metrics.regression_metrics(predicted, predictions.baseline, truth, sample),
            "predictions": pd.DataFrame({"true": truth, "predicted": predicted[0]}),
            "held_out": HeldOut(predicted, None, truth, sample, are_risks=False),
        }
    source = mark_simulated(pd.DataFrame(index=cohort.y.index[rows]), cohort.X)
    return Evaluation(
        **add_index_and_sites(fields, source, cohort.site_names, predictions.baseline),
        n_rows=n_rows,
        n_patients=sample.n_patients(),
        name=type(model[-1] if isinstance(model, Pipeline) else model).__name__,
        basis=" ".join(filter(None, notes)),
        warnings=tuple(cohort.warnings),
    )


def rows_in_words(n_rows: int, sample: Sample, is_grouped: bool, simulated: bool) -> str:
    words = counted(n_rows, "row", simulated=simulated)
    if is_grouped:
        words += f" from {counted(sample.n_patients(), 'patient')}"
    if sample.sites is not None:
        words += f" at {counted(len(np.unique(sample.sites)), 'site')}"
    return words if is_grouped else f"{words}, each row taken to be another patient"


def positive_in_words(label: Hashable, is_case: np.ndarray, unit: str) -> str:
    return f"The positive class is {label!r} ({is_case.mean():.1%} of {unit}s)."


def class_fields(
    predicted: np.ndarray | None,
    scores: np.ndarray,
    truth: np.ndarray,
    sample: Sample,
    labels: np.ndarray,
    positive: int,
    are_risks: bool,
) -> dict[str, Any]:
    """Work out the fields of an `Evaluation` of classes. Points have no `predicted` classes."""
    label = labels.tolist()[positive]
    is_case = truth == positive
    if not is_case.any():
        raise ValueError(f"No row is of the positive class, {label!r}. Name another.")
    classified = truth[None] if predicted is None else predicted
    table = metrics.classification_metrics(classified, scores, truth, sample, positive, are_risks)
    predictions = pd.DataFrame(
        {"true": labels[truth], "predicted": labels[classified[0]], "score": scores[0, :, positive]}
    )
    is_predicted_case = None if predicted is None else predicted == positive
    held_out = HeldOut(scores[:, :, positive], is_predicted_case, is_case, sample, are_risks)
    fields = {"metrics": table, "predictions": predictions, "held_out": held_out, "positive": label}
    if predicted is None:
        table.loc[["accuracy", "balanced_accuracy", "sensitivity", "specificity"]] = np.nan
        predictions["predicted"] = None
        return fields

    n_classes = len(labels)
    pairs = np.bincount((truth * n_classes + predicted).ravel(), minlength=n_classes**2)
    fields["confusion"] = pd.DataFrame(
        pairs.reshape(n_classes, n_classes) / len(predicted),
        pd.Index(labels, name="true"),
        pd.Index(labels, name="predicted"),
    )
    is_right = predicted == truth
    recalls = [metrics.proportion(is_right, sample, truth == code) for code in range(n_classes)]
    fields["found"] = pd.DataFrame(recalls, labels)
    return fields


def add_index_and_sites(
    fields: dict[str, Any],
    source: pd.DataFrame,
    site_names: pd.Index | None,
    baseline: np.ndarray | None = None,
) -> dict[str, Any]:
    """Give the predictions the index of their `source`, and add the results by site."""
    fields["predictions"] = mark_simulated(fields["predictions"].set_axis(source.index), source)
    if site_names is not None:
        table = _by_site(fields["held_out"], site_names, baseline)
        fields["by_site"] = mark_simulated(table, source)
        fields["n_sites"] = len(table) - 1
    return fields


def _by_site(held_out: HeldOut, names: pd.Index, baseline: np.ndarray | None) -> pd.DataFrame:
    sites = held_out.sample.sites
    assert sites is not None
    members = {names[code]: np.flatnonzero(sites == code) for code in np.unique(sites)}
    members[POOLED] = np.arange(len(sites))
    table = []
    for name, rows in members.items():
        sample = held_out.sample.among(rows)
        if name != POOLED:  # a site's patients did not train each other's model
            sample = Sample(sample.patients)
        scores = held_out.scores[:, rows]
        truth = held_out.truth[rows]
        row: dict[str, float] = {"patients": sample.n_patients()}
        if truth.dtype == bool:
            row["events"] = int(truth.sum())
            estimates = {"auc": metrics.auc(scores, truth, sample)}
            if held_out.are_risks:
                estimates |= metrics.calibration_metrics(scores, truth, sample)
                ratio = metrics.observed_over_expected(scores, truth, sample)
                estimates["observed_over_expected"] = ratio
        else:
            assert baseline is not None
            errors = metrics.regression_metrics(scores, baseline[:, rows], truth, sample)
            estimates = {metric: Estimate(*ends) for metric, ends in errors.iterrows()}
        for metric, (value, low, high) in estimates.items():
            row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
        table.append(row)
    return pd.DataFrame(table, pd.Index(list(members), dtype=object, name="site"))
