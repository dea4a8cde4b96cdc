"""Observed deaths against those that a score expects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolkit.evaluation import metrics
from toolkit.tables.checks import as_column, check_columns, check_number
from toolkit.tables.flags import plain
from toolkit.tables.outcomes import Classes, check_complete, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated

_DEAD = {"died", "dead", "death", "deceased", "yes", "y", "true", "1"}
_ALIVE = {"survived", "alive", "lived", "no", "n", "false", "0"}


@dataclass(frozen=True, repr=False, eq=False)
class Expectation(Result):
    """What `observed_against_expected` found.

    Attributes
    ----------
    metrics : the "ratio" of observed to expected, and the "auc", each with its 95% interval
    table : for each band of risk, its patients, its events "observed" and "expected", and both as
        rates, the observed one with its interval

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
    summary: str

    _chart = "observed_against_expected"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.metrics]


def observed_against_expected(
    risk: Any, y: Any, positive: Any = None, n_bands: int = 10
) -> Expectation:
    """The standardised mortality ratio, overall and by band of risk. Each row is a patient.

    The intervals are Wilson's on the observed share, with the risks taken as fixed. Patients
    with no risk are left out and counted.

    Parameters
    ----------
    risk : each patient's predicted probability, or a score's result
    positive : the class that it is the probability of. By default died, dead, yes or true, or 1
        against 0, or else the rarest.

    Examples
    --------
    >>> result = observed_against_expected([0.1, 0.1, 0.4, 0.4], [0, 0, 1, 1])
    >>> result.metrics["value"].tolist()
    [2.0, 1.0]
    """
    if isinstance(risk, pd.DataFrame):
        check_columns(risk, "mortality")
        risk = risk["mortality"]
    check_number("n_bands", n_bands, 1, whole=True)
    frame = as_column(risk)
    risks = one_a_row("risk", risk, frame).to_numpy(float, na_value=np.nan)
    cells, scored = one_a_row("y", y, frame), ~np.isnan(risks)
    if not scored.any() or (np.abs(risks - 0.5) > 0.5).any():
        raise ValueError("The risks must be probabilities from 0 to 1, and not all missing.")
    check_complete(cells, cells.isna().to_numpy(), "outcome")
    events, name = _events(cells, positive)
    risks = risks[scored]
    unscored, events = events[~scored], events[scored]

    def rate(rows: np.ndarray) -> metrics.Figure:
        return metrics.wilson(events[rows].mean(), 0, rows.sum())

    cuts = np.quantile(risks, np.linspace(0, 1, n_bands + 1)[1:-1])
    bands = np.unique(np.searchsorted(cuts, risks), return_inverse=True)[1]
    sizes, observed, expected = (np.bincount(bands, each) for each in (None, events, risks))
    table = pd.DataFrame(
        {"patients": sizes, "observed": observed.astype(int), "expected": expected}
    )
    table["expected_rate"] = expected / sizes
    table[["observed_rate", "low", "high"]] = [rate(bands == band) for band in table.index]
    table.attrs["simulated"] = is_simulated(frame)
    ratio = metrics.Figure(*np.array(rate(bands >= 0)) / risks.mean())
    auc = metrics.UNKNOWN
    if 0 < events.mean() < 1:
        auc = metrics.auc(risks[None], events, np.arange(len(risks)))
        if positive is None and auc.high < 0.5:
            raise ValueError(
                f"A higher risk goes with less of {name!r}. Name the event as positive=."
            )
    summary = (
        f"{events.sum():,} of {len(risks):,} {'simulated ' * is_simulated(frame)}patients are "
        f"{name!r}, where {risks.sum():,.1f} were expected."
    )
    if len(unscored):
        summary += (
            f" Left out for want of a risk: {len(unscored):,}, with {unscored.sum():,} events."
        )
    return Expectation(metrics.frame({"ratio": ratio, "auc": auc}), table, summary)


def _events(cells: pd.Series, positive: Any) -> tuple[np.ndarray, Any]:
    """In a grave cohort, death need not be the rarer, and in a mild one there may be none."""
    labels = pd.unique(cells.astype(object)).tolist()
    if positive is None and {*map(plain, labels)} <= _DEAD | _ALIVE:
        dead = [label for label in labels if plain(label) in _DEAD]
        return cells.isin(dead).to_numpy(), dead[0] if dead else "died"
    classes = Classes.learn(cells, cells.to_frame())
    place = classes.positive(positive)
    return classes.codes == place, classes.labels.tolist()[place]
