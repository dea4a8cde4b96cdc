"""Cox's regression, and the check that its hazards are proportional."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, stats

from toolkit.runtime.budget import check_memory
from toolkit.runtime.progress import Progress
from toolkit.survival.follow_up import read_events, read_times
from toolkit.tables.checks import as_frame
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, is_simulated, listed, mark_simulated, p_text

ALL_TERMS = "All terms"
_SECONDS_PER_DAY = 86_400
_MOST_NEWTON_STEPS = 50  # a fit that has a finite solution takes about six


@dataclass(frozen=True, repr=False, eq=False)
class Hazards(Result):
    """What `cox` found.

    Parameters
    ----------
    table : DataFrame
        Each term's hazard "ratio", its 95% interval from "low" to "high", and "p".
    proportionality : DataFrame
        Grambsch and Therneau's test that a ratio is constant over time: "chi2" and "p" for each
        term, and last for "All terms". A small p speaks against proportional hazards.
    summary : str
        What it was computed on.

    Examples
    --------
    >>> cox(pd.DataFrame({"age": [80, 50, 70, 40]}), [1, 2, 3, 4], [1, 1, 1, 0]).table.round(2)
         ratio   low  high     p
    age   1.06  0.96  1.17  0.25
    """

    table: pd.DataFrame
    proportionality: pd.DataFrame
    summary: str

    _chart = "forest_plot"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table.assign(p=self.table["p"].map(p_text)), self._verdict()]

    def _verdict(self) -> str:
        *by_term, overall = self.proportionality["p"]
        if np.isnan(overall):
            return "There are too few event times to check that the hazards are proportional."
        doubtful = self.table.index[np.less(by_term, 0.05)]
        text = f"Test of proportional hazards, for all terms together: {p_text(overall)}."
        if len(doubtful):
            text += (
                f" The ratio of {listed(doubtful)} may change over time (p < 0.05), and is then "
                "only an average over the follow-up."
            )
        return text


def cox(X: TableLike, time: ColumnLike, event: ColumnLike, groups: Groups = None) -> Hazards:
    """Estimate hazard ratios by Cox's regression, with Efron's rule for ties.

    A ratio is for one unit of a number, one day of a date, or a level against its column's first.
    Rows with a missing value are left out, and counted.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables. Ids, and constant or empty columns, are left out.
    time : array-like of shape (n_rows,)
        The time until the event, or until follow-up ended.
    event : array-like of shape (n_rows,)
        Whether the event was seen, as for `kaplan_meier`.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`. If a patient has several rows, the intervals and tests
        are cluster-robust, so that more rows of the same patients do not narrow them.

    Returns
    -------
    Hazards
        The ratios, and the test of proportional hazards.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> icu = make_icu().frame  # simulated
    >>> hazards = cox(icu[["age", "shock"]], icu["icu_days"], icu["icu_outcome"] == "died")
    >>> hazards.proportionality.index.tolist()
    ['age', 'shock = True against False', 'All terms']
    """
    times = read_times(time, as_frame(X))
    is_event = read_events(event, as_frame(X))
    X, roles = predictors_and_patients(X, is_event.astype(int), groups)
    encoder, values = Encoder.learn(X)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    is_complete = ~np.isnan(values[varies]).any(axis=0)
    times = times[is_complete]
    is_event = is_event[is_complete]
    patients = None if roles.patients is None else roles.patients[is_complete]

    names, design = _terms(encoder.columns, values[:, is_complete], is_event)
    deviations = design.std(axis=0)
    design = (design - design.mean(axis=0)) / deviations
    _check_estimable(names, design, times, is_event)
    coefficients, covariance = _fit(names, design, times, is_event)
    risk_sets = _RiskSets(design, times, is_event, coefficients)
    if patients is not None:  # Lin and Wei's sandwich
        influence = (
            _sum_by(patients, risk_sets.score_residuals(np.ones(is_event.sum()))) @ covariance
        )
        covariance = influence.T @ influence

    errors = np.sqrt(np.diag(covariance))
    margins = stats.norm.ppf(0.975) * errors
    log_ratios = np.column_stack([coefficients, coefficients - margins, coefficients + margins])
    table = pd.DataFrame(np.exp(log_ratios / deviations[:, None]), names, ["ratio", "low", "high"])
    table["p"] = 2 * stats.norm.sf(np.abs(coefficients / errors))
    proportionality = _proportionality(risk_sets, patients).set_axis([*names, ALL_TERMS])

    n_patients = len(times) if patients is None else len(np.unique(patients))
    whose = counted(n_patients, "patient", simulated=is_simulated(X))
    if patients is not None:
        whose = f"{len(times):,} rows from {whose}"
    summary = (
        f"Cox regression on {whose} with {counted(is_event.sum(), 'event')}, and 95% intervals. "
        f"{(~is_complete).sum():,} left out for missing values. {roles.summary()}"
    )
    return Hazards(mark_simulated(table, X), proportionality, summary.strip())


def _terms(
    columns: tuple[Column, ...], values: np.ndarray, is_event: np.ndarray
) -> tuple[list[Hashable], np.ndarray]:
    """Give the terms' names, and their values as rows × terms."""
    levels = [np.unique(own[~np.isnan(own)]) for own in values]
    used = [index for index, present in enumerate(levels) if len(present) > 1]
    n_terms = sum(len(levels[index]) - 1 if columns[index].levels else 1 for index in used)
    if not 0 < n_terms < is_event.sum():
        raise ValueError(
            f"The {len(is_event):,} complete rows have {counted(is_event.sum(), 'event')}, for "
            f"{n_terms:,} terms that vary. Choose fewer columns, with fewer missing values: about "
            "ten events per term."
        )
    check_memory("Cox's regression", 40 * n_terms * len(is_event), "Take fewer columns or rows.")

    terms = {}
    for index in used:
        column, own = columns[index], values[index]
        if not column.levels:
            terms[column.name] = own if column.kind == "number" else own / _SECONDS_PER_DAY
            continue
        reference, *others = levels[index]
        names = [
            f"{column.name} = {column.decode(level)} against {column.decode(reference)}"
            for level in others
        ]
        if not is_event[own == reference].any():
            raise _no_estimate(names)
        terms |= {name: own == level for name, level in zip(names, others, strict=True)}
    return list(terms), np.array(list(terms.values()), dtype=float).T


def _check_estimable(
    names: list[Hashable], design: np.ndarray, times: np.ndarray, is_event: np.ndarray
) -> None:
    """Refuse at once the terms on which a fit would go on for ever."""
    if np.linalg.matrix_rank(design) < len(names):
        raise ValueError(f"One of {listed(names)} can be worked out from the others. Drop it.")
    # If whoever has the event always has the highest value among those at risk, or always the
    # lowest, the likelihood rises without end.
    order = np.argsort(times)
    first_at_risk = np.searchsorted(times[order], times[is_event])
    is_endless = np.zeros(len(names), dtype=bool)
    for extreme in (np.maximum, np.minimum):
        among_at_risk = extreme.accumulate(design[order[::-1]])[::-1][first_at_risk]
        is_endless |= (design[is_event] == among_at_risk).all(axis=0)
    if is_endless.any():
        raise _no_estimate([names[index] for index in np.flatnonzero(is_endless)])


def _no_estimate(names: list) -> ValueError:
    return ValueError(
        f"The ratio of {listed(names)} has no finite estimate, as when a level has no events or a "
        "column holds the time itself. Merge or drop it."
    )


def _fit(
    names: list[Hashable], design: np.ndarray, times: np.ndarray, is_event: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the coefficients of the standardised terms, by Newton's method, and their covariance.

    A step that lowers the likelihood is halved, as in R. statsmodels takes whole steps, which run
    away on a skewed variable, and it loops over the events in Python.
    """
    weights = np.ones(is_event.sum())
    coefficients = np.zeros(len(names))
    step = np.zeros(len(names))
    best = -np.inf
    with np.errstate(all="ignore"), Progress("Cox regression", None) as progress:
        for _ in range(_MOST_NEWTON_STEPS):
            progress.advance()
            risk_sets = _RiskSets(design, times, is_event, coefficients + step)
            information = risk_sets.information(weights)
            is_better = risk_sets.log_likelihood >= best - 1e-9 * abs(best)
            if not (is_better and np.isfinite(information).all()):
                step = step / 2
                continue
            coefficients += step
            best = risk_sets.log_likelihood
            # A direction in which the likelihood is flat gets an enormous variance.
            curvatures, axes = np.linalg.eigh(information)
            covariance = axes / curvatures.clip(1e-12) @ axes.T
            step = whole_step = covariance @ (design[is_event] - risk_sets.means).sum(axis=0)
            if np.abs(whole_step).max() < 1e-9:
                break
    errors = np.sqrt(np.diag(covariance))
    has_diverged = (errors >= 50) | (np.abs(coefficients) > 10)
    if not has_diverged.any():
        has_diverged = np.abs(whole_step) > 1e-4 * errors
    if has_diverged.any():
        raise _no_estimate([names[index] for index in np.flatnonzero(has_diverged)])
    return coefficients, covariance


def _sum_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum the rows that share a code from 0 upward."""
    n_rows = len(codes)
    return sparse.csc_array((np.ones(n_rows), codes, np.arange(n_rows + 1))) @ values


class _RiskSets:
    """Who is at risk at each event, weighted by the fitted model.

    The residuals are worked out here because those of statsmodels ignore Efron's rule, and are
    missing for rows that are censored before the first event. The methods take a weight for each
    event, which makes them those of the terms multiplied by a function of time.
    """

    def __init__(
        self, design: np.ndarray, times: np.ndarray, is_event: np.ndarray, coefficients: np.ndarray
    ) -> None:
        self.design = design
        self.is_event = is_event
        self.hazard_ratios = np.exp(design @ coefficients)[:, None]
        self.moments = np.unique(times, return_inverse=True)[1]
        self.event_moments = self.moments[is_event]
        self.n_tied = np.bincount(self.moments, is_event)
        # By Efron's rule, the k-th of d tied events finds k / d of each of them already gone.
        earlier_ties = pd.Series(self.event_moments).groupby(self.event_moments).cumcount()
        self.gone = (earlier_ties.to_numpy() / self.n_tied[self.event_moments])[:, None]
        self.totals = self._over_risk_set(self.hazard_ratios)
        self.means = self._over_risk_set(self.hazard_ratios * design) / self.totals

    def _over_risk_set(self, values: np.ndarray) -> np.ndarray:
        """For each event, sum a value of the rows that are at risk."""
        at_risk = _sum_by(self.moments, values)[::-1].cumsum(axis=0)[::-1]
        tied = _sum_by(self.moments, values * self.is_event[:, None])
        return at_risk[self.event_moments] - self.gone * tied[self.event_moments]

    def _at_each_moment(self, values: np.ndarray) -> np.ndarray:
        by_row = np.zeros((len(self.design), values.shape[1]))
        by_row[self.is_event] = values
        return _sum_by(self.moments, by_row)

    def _expected(self, values: np.ndarray) -> np.ndarray:
        """For each row, sum a value of each event times the chance that it was this row's."""
        so_far = self._at_each_moment(values / self.totals).cumsum(axis=0)[self.moments]
        gone = self._at_each_moment(self.gone * values / self.totals)[self.moments]
        return self.hazard_ratios * (so_far - gone * self.is_event[:, None])

    @property
    def log_likelihood(self) -> float:
        """The logarithm of Cox's partial likelihood."""
        return float(np.log(self.hazard_ratios[self.is_event] / self.totals).sum())

    def information(self, weights: np.ndarray) -> np.ndarray:
        """Sum the covariance matrices of the terms in each event's risk set."""
        squares = self.design.T @ (self._expected(weights[:, None]) * self.design)
        return squares - self.means.T @ (weights[:, None] * self.means)

    def score_residuals(self, weights: np.ndarray) -> np.ndarray:
        """Give each row's part in the gradient of the log likelihood."""
        weights = weights[:, None]
        residuals = self._expected(weights * self.means) - self._expected(weights) * self.design
        tied_means = self._at_each_moment(self.means)[self.event_moments]
        tied_means /= self.n_tied[self.event_moments, None]
        residuals[self.is_event] += weights * (self.design[self.is_event] - tied_means)
        return residuals

    def survival_before(self) -> np.ndarray:
        """Give the Kaplan-Meier survival of all rows just before each event."""
        at_risk = np.bincount(self.moments)[::-1].cumsum()[::-1]
        return np.append(1, np.cumprod(1 - self.n_tied / at_risk))[self.event_moments]


def _proportionality(risk_sets: _RiskSets, patients: np.ndarray | None) -> pd.DataFrame:
    """Give the score test for adding each term × time, with time on the Kaplan-Meier scale.

    Grambsch and Therneau, Biometrika 81:515, 1994, as in R's `cox.zph`.
    """
    time = risk_sets.survival_before()
    time = time.mean() - time
    constant = np.ones(len(time))
    residuals = risk_sets.score_residuals(time)
    score = residuals.sum(axis=0)
    # The part of the score that the fitted coefficients account for does not vary.
    cross = risk_sets.information(time)
    adjustment = np.linalg.solve(risk_sets.information(constant), cross)
    variance = risk_sets.information(time**2) - cross @ adjustment
    n_terms = len(score)
    if np.linalg.eigvalsh(variance).min() < 1e-9:
        return pd.DataFrame(np.nan, range(n_terms + 1), ["chi2", "p"])
    if patients is not None:
        by_patient = _sum_by(patients, residuals - risk_sets.score_residuals(constant) @ adjustment)
        variance = by_patient.T @ by_patient

    chi2 = np.append(score**2 / np.diag(variance), score @ np.linalg.pinv(variance) @ score)
    return pd.DataFrame({"chi2": chi2, "p": stats.chi2.sf(chi2, [1] * n_terms + [n_terms])})
