"""Observed deaths against those that a score expects."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from toolkit.evaluation import metrics
from toolkit.tables.binning import quantile_cuts
from toolkit.tables.checks import as_column, check_columns, check_number
from toolkit.tables.flags import plain
from toolkit.tables.outcomes import Classes, check_complete, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import counted, is_simulated, mark_simulated, percent

_DEAD = {"died", "dead", "death", "deceased", "expired", "yes", "y", "true", "1"}
_ALIVE = {"survived", "alive", "lived", "no", "n", "false", "0"}


@dataclass(frozen=True, repr=False, eq=False)
class Expectation(Result):
    """What `observed_against_expected` found.

    Parameters
    ----------
    metrics : DataFrame
        The "ratio" of observed to expected events, and the "auc", each with its 95% interval.
    table : DataFrame
        For each band of risk: its patients, its events "observed" and "expected", and both as
        rates, the observed one with its interval.
    positive : label
        The class that counts as the event.
    n_left_out : int
        The number of patients who have no predicted risk.
    events_left_out : int
        The number of events among them.
    assumed_normal : Series
        For each item of a score that was missing and counted as normal, the proportion of patients
        who lacked it.

    Attributes
    ----------
    summary : str
        The counts, and what was missing, in words.

    Examples
    --------
    >>> result = observed_against_expected([0.1, 0.1, 0.4, 0.4], [0, 0, 1, 1])
    >>> result.table[["patients", "observed", "expected"]]
       patients  observed  expected
    0         2         0       0.2
    1         2         2       0.8
    """

    metrics: pd.DataFrame
    table: pd.DataFrame
    positive: Hashable
    n_left_out: int
    events_left_out: int
    assumed_normal: pd.Series

    _chart = "observed_against_expected"

    @property
    def summary(self) -> str:
        """The counts, and what was missing, in words."""
        n_patients = int(self.table["patients"].sum())
        patients = counted(n_patients, "patient", simulated=is_simulated(self.table))
        sentences = [
            f"{self.table['observed'].sum():,} of {patients} are {self.positive!r}, where "
            f"{self.table['expected'].sum():,.1f} were expected."
        ]
        if self.n_left_out:
            sentences.append(
                f"Left out as they have no predicted risk: {self.n_left_out:,}, with "
                f"{self.events_left_out:,} events."
            )
        if len(self.assumed_normal):
            items = ", ".join(f"{item} ({percent(p)})" for item, p in self.assumed_normal.items())
            sentences.append(
                "Missing items were scored as normal, so too few events may be expected and the "
                f"ratio may be too high. The items, and the patients who lack them: {items}."
            )
        return " ".join(sentences)

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.metrics]


def observed_against_expected(
    risk: pd.DataFrame | ColumnLike, y: ColumnLike, positive: Hashable = None, n_bands: int = 10
) -> Expectation:
    """Compute the standardised mortality ratio, overall and by band of risk.

    Each row is a patient. The intervals are Wilson's on the observed proportion, with the risks
    taken as fixed. Patients with no risk are left out and counted. If the risks come from a score
    that counted missing items as normal, the result names those items.

    Parameters
    ----------
    risk : DataFrame or array-like
        A score's result, or each patient's predicted probability.
    y : array-like
        Each patient's outcome.
    positive : label, optional
        The class whose probability `risk` is. By default it is died, dead, expired, yes, true or 1,
        and otherwise the rarest class.
    n_bands : int, default=10
        The number of bands of risk, which hold about equally many patients.

    Returns
    -------
    Expectation
        The ratio and the AUC as `.metrics`, and the bands as `.table`.

    Examples
    --------
    These risks add up to one death, and two patients died.

    >>> result = observed_against_expected([0.1, 0.1, 0.4, 0.4], [0, 0, 1, 1])
    >>> result.metrics["value"].to_dict()
    {'ratio': 2.0, 'auc': 1.0}
    """
    check_number("n_bands", n_bands, 1, whole=True)
    assumed_normal = _assumed_normal(risk)
    if isinstance(risk, pd.DataFrame):
        check_columns(risk, "mortality")
        risk = risk["mortality"]
    frame = as_column(risk)
    risks = one_a_row("risk", risk, frame).to_numpy(float, na_value=np.nan)
    outcomes = one_a_row("y", y, frame)
    has_risk = ~np.isnan(risks)
    if not has_risk.any() or (risks < 0).any() or (risks > 1).any():
        raise ValueError("The risks must be probabilities from 0 to 1, and not all missing.")
    check_complete(outcomes, outcomes.isna().to_numpy(), "outcome")
    events, event_name = _events(outcomes, positive)
    left_out = events[~has_risk]
    risks = risks[has_risk]
    events = events[has_risk]

    ratio = metrics.Estimate(*np.array(_observed_rate(events)) / risks.mean())
    auc = metrics.UNKNOWN
    if 0 < events.mean() < 1:
        auc = metrics.auc(risks[None], events, np.arange(len(risks)))
        if positive is None and auc.high < 0.5:
            raise ValueError(
                f"A higher risk goes with less of {event_name!r}. Name the event as positive=."
            )
    return Expectation(
        metrics=metrics.frame({"ratio": ratio, "auc": auc}),
        table=mark_simulated(_by_band(risks, events, n_bands), frame),
        positive=event_name,
        n_left_out=len(left_out),
        events_left_out=int(left_out.sum()),
        assumed_normal=assumed_normal,
    )


def _observed_rate(events: np.ndarray) -> metrics.Estimate:
    return metrics.wilson(events.mean(), 0, len(events))


def _by_band(risks: np.ndarray, events: np.ndarray, n_bands: int) -> pd.DataFrame:
    """Count the observed and the expected events in each band of risk."""
    bins = np.searchsorted(quantile_cuts(risks, n_bands), risks)
    bands = np.unique(bins, return_inverse=True)[1]
    table = pd.DataFrame(
        {
            "patients": np.bincount(bands),
            "observed": np.bincount(bands, events).astype(int),
            "expected": np.bincount(bands, risks),
        }
    )
    table["expected_rate"] = table["expected"] / table["patients"]
    rates = [_observed_rate(events[bands == band]) for band in table.index]
    table[["observed_rate", "low", "high"]] = rates
    return table


def _assumed_normal(risk: pd.DataFrame | ColumnLike) -> pd.Series:
    """Give the proportion of patients who lack each item of the score that made these risks."""
    if isinstance(risk, pd.DataFrame) and {"missing_items", "mortality"} <= set(risk.columns):
        lists = risk.loc[risk["mortality"].notna().to_numpy(), "missing_items"]
        n_patients = len(lists)
        counts: dict[str, int] = {}
        for items, count in lists.value_counts().items():
            for item in filter(None, items.split(", ")):
                counts[item] = counts.get(item, 0) + count
    else:  # the mortality column alone carries the counts of the whole table that was scored
        notes = getattr(risk, "attrs", {})
        n_patients = notes.get("n_scored", 1)
        counts = notes.get("assumed_normal", {})
    proportions = pd.Series(counts, dtype=float) / n_patients
    return proportions[proportions > 0].sort_values(ascending=False, kind="stable")


def _events(outcomes: pd.Series, positive: Hashable) -> tuple[np.ndarray, Hashable]:
    """Mark the events, and name their class.

    Death is known by its name: it may be the more frequent class, or not occur at all.
    """
    labels = pd.unique(outcomes.astype(object)).tolist()
    if positive is None and {*map(plain, labels)} <= _DEAD | _ALIVE:
        dead = [label for label in labels if plain(label) in _DEAD]
        return outcomes.isin(dead).to_numpy(), dead[0] if dead else "died"
    classes = Classes.learn(outcomes, outcomes.to_frame())
    index = classes.positive(positive)
    return classes.codes == index, classes.labels.tolist()[index]
