"""Time to an event, through SciPy and statsmodels, for tables as they are.

`event` is true where the event was seen at `time`, and false where follow-up ended without it.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.runtime.budget import check_memory
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_column, as_frame
from toolkit.tables.encoding import Encoder
from toolkit.tables.flags import yes_or_no
from toolkit.tables.outcomes import check_complete, complete_codes, numeric_outcome, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import counted, is_simulated, listed, mark_simulated, p_text

__all__ = ["Hazards", "Survival", "cox", "kaplan_meier"]


@dataclass(frozen=True, repr=False, eq=False)
class Survival(Result):
    """What `kaplan_meier` found.

    Attributes
    ----------
    curves : each group's "survival" from each time on, its 95% interval, and the number "at_risk"
    table : each group's patients, events, and survival at the end of its follow-up
    chi2, p : the log-rank test of no difference, or NaN for one group

    Examples
    --------
    >>> kaplan_meier([1, 2, 3, 4], [1, 1, 1, 0], [*"aabb"]).table["survival"].to_dict()
    {'a': 0.0, 'b': 0.5}
    """

    curves: pd.DataFrame
    table: pd.DataFrame
    chi2: float
    p: float
    summary: str

    _chart = "survival_curves"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table]


@dataclass(frozen=True, repr=False, eq=False)
class Hazards(Result):
    """What `cox` found. `table` has each term's hazard "ratio", its 95% interval, and "p".

    Examples
    --------
    >>> cox(pd.DataFrame({"age": [80, 50, 70, 40]}), [1, 2, 3, 4], [1, 1, 1, 0]).summary
    'Cox regression on 4 patients with 3 events, and 95% intervals. 0 left out for gaps.'
    """

    table: pd.DataFrame
    summary: str

    _chart = "forest_plot"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table.assign(p=self.table["p"].map(p_text))]


def _follow_up(time: Any, event: Any, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    times, cells = numeric_outcome(time, frame), one_a_row("event", event, frame)
    if (times < 0).any():
        raise ValueError(f"The time is negative at row {listed(frame.index[times < 0], 3)}.")
    check_complete(cells, cells.isna().to_numpy(), "event")
    return times, yes_or_no(cells) == 1


def kaplan_meier(time: Any, event: Any, subgroups: Any = None) -> Survival:
    """A survival curve for each group, with log-log intervals, and the log-rank test.

    Examples
    --------
    >>> kaplan_meier([1, 2, 3, 4], [True, False, True, False]).curves["survival"].tolist()
    [1.0, 0.75, 0.75, 0.375, 0.375]
    """
    from statsmodels.duration.survfunc import survdiff  # it takes a second to import

    frame = as_column(time)
    times, seen = _follow_up(time, event, frame)
    cells = one_a_row("subgroups", ["all"] * len(frame) if subgroups is None else subgroups, frame)
    codes, levels = complete_codes(cells, "group")
    curves, rows, size = [], {}, len(np.unique(codes))
    check_memory(
        f"The log-rank test of {size:,} subgroups",
        40 * size * (len(np.unique(times)) + size),
        "Merge them into a few, as with pd.qcut.",
    )
    for code in np.unique(codes):
        own, events = times[codes == code], seen[codes == code]
        curve = stats.ecdf(stats.CensoredData.right_censored(own, ~events)).sf
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            band = curve.confidence_interval(method="log-log")  # undefined at 0 and 1
        at = np.r_[0, curve.quantiles]
        parts = {"survival": curve, "low": band.low, "high": band.high}
        steps = {name: np.r_[1, part.probabilities] for name, part in parts.items()}
        at_risk = len(own) - np.searchsorted(np.sort(own), at)
        curves.append(
            pd.DataFrame({"group": levels[code], "time": at, **steps, "at_risk": at_risk})
        )
        last = {name: values[-1] for name, values in steps.items()}
        rows[levels[code]] = {"patients": len(own), "events": events.sum(), "until": at[-1], **last}
    summary = f"Kaplan-Meier on {len(times):,} {'simulated ' * is_simulated(frame)}patients."
    chi2 = p = np.nan
    tested = np.isin(codes, codes[times >= times[seen].min(initial=np.inf)])  # ever at risk
    with suppress(np.linalg.LinAlgError):  # when no event tells the groups apart
        if len(np.unique(codes[tested])) > 1:
            chi2, p = survdiff(times[tested], seen[tested], codes[tested])
            summary += f" Log-rank χ² = {chi2:.1f}, {p_text(p)}."
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(cells.name)
    table.attrs["simulated"] = is_simulated(frame)
    return Survival(pd.concat(curves, ignore_index=True), table, float(chi2), float(p), summary)


def cox(X: Any, time: Any, event: Any, groups: Any = None) -> Hazards:
    """Cox's regression with Efron's rule for ties, on the rows with no gap, which it counts.

    A ratio is for one unit of a number, one day of a date, or for a level against its column's
    first. Ids are left out. If a patient has several rows, the intervals are cluster-robust, so
    that more rows of the same patients do not narrow them. `groups` is as for `evaluate`.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> icu = make_icu().frame
    >>> hazards = cox(icu[["age", "shock"]], icu["icu_days"], icu["icu_outcome"] == "died")
    >>> hazards.table.index.tolist()
    ['age', 'shock = True against False']
    """
    from statsmodels.duration.hazard_regression import PHReg

    frame = as_frame(X)
    times, seen = _follow_up(time, event, frame)
    X, roles = predictors_and_patients(X, seen.astype(int), groups)
    encoder, values = Encoder.learn(X)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    whole, terms = ~np.isnan(values[varies]).any(axis=0), {}
    for column, cells in zip(encoder.columns, values[:, whole], strict=True):
        present = np.unique(cells[~np.isnan(cells)])
        if not column.levels and len(present) > 1:
            terms[column.name] = cells / (1 if column.kind == "number" else 86_400)
        for level in present[1 : seen.sum() + 1] if column.levels else ():
            name = f"{column.name} = {column.decode(level)} against {column.decode(present[0])}"
            terms[name] = cells == level
    if not 0 < len(terms) < seen[whole].sum():
        raise ValueError(
            f"The {whole.sum()} rows with no gap have {seen[whole].sum()} events, for {len(terms)} "
            "terms that vary. Choose fewer columns, with fewer gaps: about ten events a term."
        )
    check_memory("Cox's regression", 40 * len(terms) * whole.sum(), "Take fewer columns or rows.")
    design = np.array(list(terms.values()), dtype=float).T
    spreads, design = design.std(axis=0), stats.zscore(design)
    if np.linalg.matrix_rank(design) < len(terms):
        raise ValueError(f"One of {listed(terms)} can be worked out from the others. Drop it.")
    with warnings.catch_warnings(action="ignore"), Progress("Cox regression", None) as progress:
        model = PHReg(times[whole], design, seen[whole], ties="efron")
        fit = model.fit(callback=lambda _: progress.advance())
    if (lost := ~(fit.bse < 50) | (np.abs(fit.params) > 10)).any():
        raise ValueError(
            f"The ratio of {listed(np.array(list(terms), dtype=object)[lost])} has no finite "
            "estimate, as when a level has no events or a column holds the time itself. Merge or "
            "drop it."
        )
    errors = fit.bse
    whose = counted(whole.sum(), "patient", simulated=is_simulated(X))
    if roles.patients is not None:
        patients = roles.patients[whole]
        errors = _clustered_errors(fit, times[whole], seen[whole], design, patients)
        n_patients = counted(len(np.unique(patients)), "patient", simulated=is_simulated(X))
        whose = f"{whole.sum():,} rows from {n_patients}"
    reach = stats.norm.ppf(0.975) * errors
    ratios = np.exp(np.c_[fit.params, fit.params - reach, fit.params + reach] / spreads[:, None])
    table = pd.DataFrame(ratios, list(terms), ["ratio", "low", "high"])
    table["p"] = 2 * stats.norm.sf(np.abs(fit.params / errors))
    summary = (
        f"Cox regression on {whose} with {seen[whole].sum():,} events, and 95% intervals. "
        f"{(~whole).sum():,} left out for gaps. {roles.summary()}"
    )
    return Hazards(mark_simulated(table, X), summary.strip())


def _clustered_errors(
    fit: Any, times: np.ndarray, seen: np.ndarray, design: np.ndarray, patients: np.ndarray
) -> np.ndarray:
    """Give Lin and Wei's robust standard errors, with each patient's score residuals summed.

    The residuals are worked out here because those of statsmodels are missing for rows that are
    censored before the first event. They follow Breslow's rule for ties.
    """
    risks = np.exp(design @ fit.params)
    _, moment = np.unique(times, return_inverse=True)
    n_events = np.bincount(moment, seen)

    def at_risk(values: np.ndarray) -> np.ndarray:
        """Sum values over the rows that are still followed at each distinct time."""
        return pd.DataFrame(values).groupby(moment).sum().to_numpy()[::-1].cumsum(axis=0)[::-1]

    total_risk = at_risk(risks[:, None])
    means = at_risk(risks[:, None] * design) / total_risk
    hazard = n_events[:, None] / total_risk
    expected = design * hazard.cumsum(axis=0)[moment] - (hazard * means).cumsum(axis=0)[moment]
    residuals = seen[:, None] * (design - means[moment]) - risks[:, None] * expected
    influence = pd.DataFrame(residuals).groupby(patients).sum().to_numpy() @ fit.cov_params()
    return np.sqrt((influence**2).sum(axis=0))
