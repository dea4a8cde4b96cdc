"""The Kaplan-Meier survival curve, and the Aalen-Johansen incidence of competing events."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.runtime.budget import check_memory
from toolkit.survival.follow_up import read_competing_events, read_events, read_times
from toolkit.tables.checks import as_column
from toolkit.tables.outcomes import complete_codes, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import counted, is_simulated, listed, mark_simulated, p_text

_MOST_EVENTS = 20
_MEDIAN = ["median", "median_low", "median_high"]


@dataclass(frozen=True, repr=False, eq=False)
class _Curves(Result):
    curves: pd.DataFrame
    table: pd.DataFrame

    def at_risk(self, times: Sequence[float]) -> pd.DataFrame:
        """Count the patients who are still followed, and have had no event, just before each time.

        Parameters
        ----------
        times : list of float
            The times to count at.

        Returns
        -------
        DataFrame
            A row for each group, and a column for each time.
        """
        counts = {}
        for group, curve in self.curves.groupby("group", sort=False):
            curve = curve.drop_duplicates("time")
            counts[group] = np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], times)]
        return pd.DataFrame(list(counts.values()), list(counts), list(times))


@dataclass(frozen=True, repr=False, eq=False)
class Survival(_Curves):
    """What `kaplan_meier` found.

    Parameters
    ----------
    curves : DataFrame
        Each "group"'s "survival" from each "time" on, its 95% interval from "low" to "high", and
        the number "at_risk".
    table : DataFrame
        Each group's "patients" and "events", its "survival" at the end of follow-up ("until"), and
        its "median" time from "median_low" to "median_high". NaN means that it was not reached.
    chi2 : float
        The statistic of the log-rank test of no difference, or NaN for one group.
    p : float
        Its p value.
    summary : str
        What it was computed on.

    Examples
    --------
    >>> kaplan_meier([1, 2, 3, 4], [1, 1, 1, 0], [*"aabb"]).table["survival"].to_dict()
    {'a': 0.0, 'b': 0.5}
    """

    chi2: float
    p: float
    summary: str

    _chart = "survival_curves"

    def _parts(self) -> list[str | pd.DataFrame]:
        medians = self.table[_MEDIAN].map(
            lambda time: "not reached" if np.isnan(time) else f"{time:g}"
        )
        texts = [f"{median} ({low} to {high})" for median, low, high in medians.to_numpy()]
        return [self.summary, self.table.drop(columns=_MEDIAN).assign(median=texts)]


@dataclass(frozen=True, repr=False, eq=False)
class Incidence(_Curves):
    """What `cumulative_incidence` found.

    Parameters
    ----------
    curves : DataFrame
        For each "group" and "event", the "incidence" from each "time" on, its 95% interval from
        "low" to "high", and the number "at_risk".
    table : DataFrame
        For each group and event, the "patients", the "events", and the "incidence" at the end of
        follow-up ("until").
    summary : str
        What it was computed on.

    Examples
    --------
    >>> result = cumulative_incidence([1, 2, 3, 4], ["died", "home", "home", None])
    >>> result.table["incidence"].tolist()
    [0.25, 0.5]
    """

    summary: str

    _chart = "incidence_curves"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table]


def kaplan_meier(
    time: ColumnLike, event: ColumnLike, subgroups: ColumnLike | None = None
) -> Survival:
    """Estimate each group's survival curve and median, and compare them by the log-rank test.

    Intervals are on the log-log scale, and that of the median is Brookmeyer and Crowley's. If
    another event can prevent this one, as discharge prevents a death in hospital, one minus this
    curve overstates the risk: use `cumulative_incidence`.

    Parameters
    ----------
    time : array-like of shape (n_patients,)
        The time until the event, or until follow-up ended.
    event : array-like of shape (n_patients,)
        True, 1 or yes where the event was seen, and false where the patient was censored. A column
        whose name says the opposite, such as "CNSR" or "censored", is refused.
    subgroups : array-like of shape (n_patients,), optional
        The arms or strata to compare.

    Returns
    -------
    Survival
        The curves, the medians and the test.

    Examples
    --------
    One of four dies at time 1, and one of the two who are left at time 3: 3/4 × 1/2.

    >>> result = kaplan_meier([1, 2, 3, 4], [True, False, True, False])
    >>> result.curves["survival"].tolist(), result.table["median"].tolist()
    ([1.0, 0.75, 0.75, 0.375, 0.375], [3.0])
    """
    frame = as_column(time)
    times = read_times(time, frame)
    is_event = read_events(event, frame)
    codes, groups = _read_groups(subgroups, frame)
    check_memory(
        f"The log-rank test of {len(groups):,} subgroups",
        40 * len(groups) * (len(np.unique(times)) + len(groups)),
        "Merge them into a few, as with pd.qcut.",
    )

    curves = []
    rows = []
    for code, group in enumerate(groups):
        members = codes == code
        curve = _product_limit(times[members], is_event[members])
        curve.insert(0, "group", [group] * len(curve))
        curves.append(curve)
        medians = [_median(curve["time"], curve[name]) for name in ("survival", "low", "high")]
        rows.append(
            {
                "patients": members.sum(),
                "events": is_event[members].sum(),
                **_end_of(curve, "survival"),
                **dict(zip(_MEDIAN, medians, strict=True)),
            }
        )

    chi2, p = _log_rank(times, is_event, codes)
    summary = f"Kaplan-Meier on {counted(len(times), 'patient', simulated=is_simulated(frame))}."
    if not np.isnan(p):
        summary += f" Log-rank χ² = {chi2:.1f}, {p_text(p)}."
    table = mark_simulated(pd.DataFrame(rows, groups), frame)
    return Survival(pd.concat(curves, ignore_index=True), table, chi2, p, summary)


def _read_groups(subgroups: ColumnLike | None, frame: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Give each row's index among the groups that occur, and those groups."""
    column = one_a_row("subgroups", ["all"] * len(frame) if subgroups is None else subgroups, frame)
    codes, levels = complete_codes(column, "group")
    present, codes = np.unique(codes, return_inverse=True)
    return codes, pd.Index(levels[present].tolist(), name=column.name, tupleize_cols=False)


def _end_of(curve: pd.DataFrame, estimate: str) -> dict[str, float]:
    last = curve[["time", estimate, "low", "high"]].iloc[-1]
    return last.rename({"time": "until"}).to_dict()


def _product_limit(times: np.ndarray, is_event: np.ndarray) -> pd.DataFrame:
    survival = stats.ecdf(stats.CensoredData.right_censored(times, ~is_event)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        band = survival.confidence_interval(method="log-log")  # undefined at 0 and 1
    curve = pd.DataFrame({"time": np.append(0, survival.quantiles)})
    for name, steps in [("survival", survival), ("low", band.low), ("high", band.high)]:
        curve[name] = np.append(1, steps.probabilities)
    curve["at_risk"] = len(times) - np.searchsorted(np.sort(times), curve["time"])
    return curve


def _median(times: pd.Series, survival: pd.Series) -> float:
    """Find where a curve reaches one half. If it stays there for a time, take the middle."""
    reaches = times[survival <= 0.5 + 1e-9]
    passes = times[survival < 0.5 - 1e-9]
    if len(passes) == 0:
        return reaches.min()
    return (reaches.min() + passes.min()) / 2


def _log_rank(times: np.ndarray, is_event: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    first_event = times[is_event].min(initial=np.inf)
    groups_at_risk = np.unique(codes[times >= first_event])
    if len(groups_at_risk) < 2:
        return np.nan, np.nan
    from statsmodels.duration.survfunc import survdiff  # it takes a second to import

    rows = np.isin(codes, groups_at_risk)
    try:
        chi2, p = survdiff(times[rows], is_event[rows], codes[rows])
    except np.linalg.LinAlgError:  # no event tells the groups apart
        return np.nan, np.nan
    return float(chi2), float(p)


def cumulative_incidence(
    time: ColumnLike, event: ColumnLike, subgroups: ColumnLike | None = None
) -> Incidence:
    """Estimate the risk of each of several competing events, by Aalen and Johansen's method.

    Events compete if one prevents the others, as discharge prevents a death in hospital. With no
    censoring, the incidence is simply the proportion who have had that event. Intervals are on the
    log-log scale.

    Parameters
    ----------
    time : array-like of shape (n_patients,)
        The time until the first event, or until follow-up ended.
    event : array-like of shape (n_patients,)
        What happened, as a name or a code. For a censored patient it is 0, False, missing, or one
        of the words "no", "none" and "censored".
    subgroups : array-like of shape (n_patients,), optional
        The arms or strata to estimate apart.

    Returns
    -------
    Incidence
        A curve for each group and event.

    Examples
    --------
    One of four dies. Kaplan-Meier takes those who went home as censored, and gives twice that risk.

    >>> days, fate = [1, 2, 3, 4], pd.Series(["home", "home", "died", "home"])
    >>> cumulative_incidence(days, fate).table.loc["all", "incidence"].to_dict()
    {'died': 0.25, 'home': 0.75}
    >>> (1 - kaplan_meier(days, fate == "died").table["survival"]).tolist()
    [0.5]
    """
    frame = as_column(time)
    times = read_times(time, frame)
    events, kinds = read_competing_events(event, frame)
    if not kinds:
        raise ValueError("Every patient is censored, so there is no event to estimate the risk of.")
    if len(kinds) > _MOST_EVENTS:
        raise ValueError(
            f"The event has {len(kinds):,} kinds, such as {listed(kinds, 3)}. Merge them into a "
            "few, and check that the time comes first and the event second."
        )
    codes, groups = _read_groups(subgroups, frame)

    curves = []
    rows = []
    for code, group in enumerate(groups):
        members = codes == code
        for index, kind in enumerate(kinds):
            is_this = events[members] == index
            curve = _aalen_johansen(times[members], is_this, events[members] >= 0)
            curve.insert(0, "group", [group] * len(curve))
            curve.insert(2, "event", [kind] * len(curve))
            curves.append(curve)
            counts = {"patients": members.sum(), "events": is_this.sum()}
            rows.append({**counts, **_end_of(curve, "incidence")})

    keys = pd.MultiIndex.from_product([groups, kinds], names=[groups.name, "event"])
    summary = (
        f"Cumulative incidence in {counted(len(times), 'patient', simulated=is_simulated(frame))}, "
        f"of whom {(events < 0).sum():,} were censored, with 95% intervals."
    )
    table = mark_simulated(pd.DataFrame(rows, keys), frame)
    return Incidence(pd.concat(curves, ignore_index=True), table, summary)


def _aalen_johansen(times: np.ndarray, is_this: np.ndarray, is_any: np.ndarray) -> pd.DataFrame:
    """Add up, over time, the chance of being free of all events times the hazard of this one.

    statsmodels has this too, but gives no interval once the last patient has had an event.
    """
    distinct, moments, n_leaving = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = n_leaving[::-1].cumsum()[::-1].astype(float)
    n_this = np.bincount(moments, is_this)
    n_any = np.bincount(moments, is_any)
    event_free_before = np.append(1, np.cumprod(1 - n_any / at_risk)[:-1])
    steps = event_free_before * n_this / at_risk
    incidence = steps.cumsum().clip(0, 1)

    def against_earlier(weights: np.ndarray, power: int) -> np.ndarray:
        """Sum weights × (the incidence now - the incidence then) ** power over earlier times."""
        sums = [(weights * incidence**k).cumsum() for k in range(3)]
        if power == 1:
            return incidence * sums[0] - sums[1]
        return incidence**2 * sums[0] - 2 * incidence * sums[1] + sums[2]

    # The delta method, which with one kind of event is Greenwood's formula.
    greenwood = n_any / (at_risk * np.maximum(at_risk - n_any, 1))
    variance = (
        against_earlier(greenwood, 2)
        + (steps * event_free_before * (at_risk - n_this) / at_risk**2).cumsum()
        - 2 * against_earlier(steps / at_risk, 1)
    )
    with np.errstate(all="ignore"):  # there is no interval at 0 and 1
        log_log_error = np.sqrt(variance.clip(0)) / (incidence * -np.log(incidence))
        factor = np.exp(stats.norm.ppf(0.975) * log_log_error)
    factor[(incidence == 0) | (incidence > 1 - 1e-12)] = 1
    return pd.DataFrame(
        {
            "time": np.append(0, distinct),
            "incidence": np.append(0, incidence),
            "low": np.append(0, incidence**factor),
            "high": np.append(0, incidence ** (1 / factor)),
            "at_risk": np.append(len(times), at_risk).astype(int),
        }
    )
