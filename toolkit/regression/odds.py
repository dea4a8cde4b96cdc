"""Crude and adjusted odds ratios, from logistic regression with no penalty."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from toolkit.regression._logistic import maximum_likelihood
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import serial_algebra
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_number, warn
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.outcomes import Classes
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import (
    counted,
    is_simulated,
    listed,
    mark_simulated,
    p_text,
    ratio_text,
)

_MOST_LEVELS = 100
_SECONDS_PER_DAY = 86_400
_FEWEST_EVENTS_PER_TERM = 5


@dataclass(frozen=True, repr=False, eq=False)
class OddsRatios(Result):
    """The odds ratios that `odds_ratios` estimated. It displays as a table and a forest plot.

    Parameters
    ----------
    table : DataFrame
        A row for each term. "value" is the odds ratio adjusted for all other terms, with its 95%
        interval from "low" to "high", and "p". The same for each variable alone are "crude",
        "crude_low", "crude_high" and "crude_p", from "crude_rows" rows.
    positive : label
        The class whose odds are compared.
    n_rows : int
        The rows with no missing value, on which the adjusted ratios rest.
    separated : list
        The terms whose adjusted ratio has no finite estimate, because of separation.
    summary : str
        What the ratios were computed on.
    notes : list of str
        Why any ratio is absent or unreliable.

    Examples
    --------
    >>> X = pd.DataFrame({"smoker": [1] * 40 + [0] * 60})
    >>> result = odds_ratios(X, [1] * 20 + [0] * 20 + [1] * 12 + [0] * 48)
    >>> result.table.loc["smoker", ["value", "low", "high"]].round(2).tolist()
    [4.0, 1.65, 9.7]
    """

    table: pd.DataFrame
    positive: Hashable
    n_rows: int
    separated: list[Hashable]
    summary: str
    notes: list[str]

    _chart = "forest_plot"

    def _parts(self) -> list[str | pd.DataFrame]:
        shown = {}
        for title, columns in [
            ("Crude", ["crude", "crude_low", "crude_high"]),
            ("Adjusted", ["value", "low", "high"]),
        ]:
            shown[title] = [ratio_text(*row) for row in self.table[columns].to_numpy()]
        shown["p, adjusted"] = ["" if np.isnan(p) else p_text(p) for p in self.table["p"]]
        table = pd.DataFrame(shown, self.table.index.rename(None))
        return [self.summary, table, *self.notes]


def odds_ratios(
    X: TableLike,
    y: ColumnLike,
    *,
    positive: Hashable = None,
    units: Mapping[Hashable, float] | None = None,
    references: Mapping[Hashable, Hashable] | None = None,
    groups: Groups = None,
) -> OddsRatios:
    """Estimate each variable's odds ratio, alone (crude) and adjusted for the others.

    A crude ratio uses the rows in which its variable is known. The adjusted ratios use the rows
    with no missing value, and the result counts them. Intervals and p values are Wald's. A term
    that separates the classes, or that follows from other terms, has no interval and is named.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables. Ids, and constant or empty columns, are left out.
    y : array-like of shape (n_rows,)
        Each row's class. With more than two, the positive class is compared with all the rest.
    positive : label, default=None
        The class whose odds are compared. By default it is 1, True or yes, or else the rarest.
    units : dict, default=None
        For some numeric columns, the increase that the ratio is for, such as `{"age": 10}`. By
        default it is 1, or one day for a date or a duration.
    references : dict, default=None
        For some columns of levels, the level that the others are compared with. By default it is
        the first that is declared, or the first in sorted order.
    groups : array-like, column name or False, default=None
        Each row's patient, as for `evaluate`. If a patient has several rows, the intervals are
        cluster-robust, so that more rows of the same patients do not narrow them.

    Returns
    -------
    OddsRatios
        Its `.table` has a row for each term.

    Examples
    --------
    >>> from toolkit import datasets
    >>> icu = datasets.make_icu()  # simulated
    >>> result = odds_ratios(icu.X[["age", "shock"]], icu.y, units={"age": 10})
    >>> result.table[["crude", "value", "low", "high"]].round(2)
                                crude  value   low  high
    term
    age, per 10                  1.30   1.30  1.17  1.44
    shock = True against False   4.03   4.05  2.88  5.70
    """
    classes = Classes.learn(y, as_frame(X))
    positive_index = classes.positive(positive)
    positive = classes.labels.tolist()[positive_index]
    is_positive = classes.codes == positive_index
    predictors, roles = predictors_and_patients(X, classes.codes, groups)
    encoder, values = Encoder.learn(predictors)
    variables = _variables(encoder.columns, values, dict(units or {}), dict(references or {}))
    all_terms = pd.concat(variables, axis=1)

    with serial_algebra(), Progress("Odds ratios", len(variables) + 1) as progress:
        crude_fits = []
        for terms in variables:
            crude_fits.append(_fit(terms, is_positive, roles.patients))
            progress.advance()
        adjusted = _fit(all_terms, is_positive, roles.patients)
    crude = pd.concat([fit.table.assign(rows=fit.rows.sum()) for fit in crude_fits])
    separate_alone = [term for fit in crude_fits for term in fit.separated]
    # When several terms separate the classes together, the direction of each is arbitrary.
    table = adjusted.table
    table.loc[table.index.isin(adjusted.separated), "value"] = np.nan
    alone = table.index.isin(separate_alone) & table.index.isin(adjusted.separated)
    table.loc[alone, "value"] = crude["value"].to_numpy()[alone]
    for name in crude:
        table["crude" if name == "value" else f"crude_{name}"] = crude[name].to_numpy()

    notes = _notes(adjusted, separate_alone, is_positive)
    if notes:
        warn(" ".join(notes))
    summary = _summary(positive, classes, is_positive, adjusted.rows, roles.patients, X)
    return OddsRatios(
        mark_simulated(table.rename_axis("term"), X),
        positive,
        int(adjusted.rows.sum()),
        adjusted.separated,
        f"{summary} {roles.summary()}".strip(),
        notes,
    )


def _variables(
    columns: tuple[Column, ...],
    values: np.ndarray,
    units: dict[Hashable, float],
    references: dict[Hashable, Hashable],
) -> list[pd.DataFrame]:
    """Make a table of named terms for each column that varies. A missing value stays missing."""
    for name, unit in units.items():
        check_choice("numeric column", name, [c.name for c in columns if not c.levels])
        check_number(f"The unit of {name!r}", unit, 1e-300, 1e300)
    for name in references:
        check_choice("column of levels", name, [c.name for c in columns if c.levels])

    variables = []
    for column, encoded in zip(columns, values, strict=True):
        present = np.unique(encoded[~np.isnan(encoded)])
        if len(present) < 2:
            continue
        if column.levels:
            variables.append(_level_terms(column, encoded, present, references))
            continue
        unit = units.get(column.name, 1)
        if column.kind == "number":
            name = column.name if unit == 1 else f"{column.name}, per {unit:g}"
        else:
            name = f"{column.name}, per {unit:g} {'day' if unit == 1 else 'days'}"
            unit = unit * _SECONDS_PER_DAY
        variables.append(
            pd.DataFrame(encoded / unit, columns=pd.Index([name], tupleize_cols=False))
        )
    if not variables:
        raise ValueError(
            "No column varies between patients, so there is no odds ratio to estimate."
        )
    return variables


def _level_terms(
    column: Column, codes: np.ndarray, present: np.ndarray, references: dict[Hashable, Hashable]
) -> pd.DataFrame:
    if len(present) > _MOST_LEVELS:
        raise ValueError(
            f"Column {column.name!r} has {len(present):,} levels, which are too many for an odds "
            "ratio each. Merge them into a few, or drop the column."
        )
    levels = [column.decode(code) for code in present]
    reference = references.get(column.name, levels[0])
    check_choice(f"level of {column.name!r} such as", reference, levels)
    terms = {
        f"{column.name} = {level} against {reference}": np.where(
            np.isnan(codes), np.nan, codes == code
        )
        for code, level in zip(present, levels, strict=True)
        if level != reference
    }
    return pd.DataFrame(terms)


class _Fit(NamedTuple):
    table: pd.DataFrame
    rows: np.ndarray  # which were used
    separated: list[Hashable]
    redundant: list[Hashable]


def _fit(terms: pd.DataFrame, is_positive: np.ndarray, patients: np.ndarray | None) -> _Fit:
    """Fit one logistic regression to the rows in which all of its terms are known."""
    rows = terms.notna().all(axis=1).to_numpy()
    outcome = is_positive[rows]
    table = pd.DataFrame(np.nan, terms.columns, ["value", "low", "high", "p"])
    if outcome.all() or not outcome.any() or len(outcome) <= terms.shape[1]:
        return _Fit(table, rows, [], [])
    check_memory("The odds ratios", 32 * terms.size, "Take fewer columns, or merge rare levels.")

    known = terms.to_numpy()[rows]
    deviations = np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), np.inf)
    design = np.column_stack([np.ones(len(known)), (known - known.mean(axis=0)) / deviations])
    is_kept = _independent_columns(design)
    design = design[:, is_kept]
    coefficients, covariance = maximum_likelihood(design, outcome)

    # Under separation, some risks go to 0 or 1 and their rows stop informing the estimate.
    at_start = np.diag(np.linalg.inv(design.T @ design)) / outcome.var()
    is_separated = (np.diag(covariance) > 1e6 * at_start)[1:]
    if patients is not None:
        scores = design * (outcome - expit(design @ coefficients))[:, None]
        influence = pd.DataFrame(scores).groupby(patients[rows]).sum().to_numpy() @ covariance
        covariance = influence.T @ influence * len(influence) / max(len(influence) - 1, 1)

    kept = np.flatnonzero(is_kept[1:])
    log_ratios = coefficients[1:] / deviations[kept]
    errors = np.where(is_separated, np.nan, np.sqrt(np.diag(covariance)[1:]) / deviations[kept])
    log_ratios[is_separated] = np.copysign(np.inf, log_ratios[is_separated])
    margin = stats.norm.ppf(0.975) * errors
    with np.errstate(over="ignore"):
        ratios = np.exp([log_ratios, log_ratios - margin, log_ratios + margin])
    table.iloc[kept] = np.column_stack([*ratios, 2 * stats.norm.sf(np.abs(log_ratios / errors))])
    names = terms.columns
    return _Fit(table, rows, names[kept[is_separated]].tolist(), names[~is_kept[1:]].tolist())


def _independent_columns(design: np.ndarray) -> np.ndarray:
    """Mark the standardised columns that cannot be worked out from earlier ones."""
    residual = design.T @ design / len(design)
    is_independent = np.zeros(len(residual), dtype=bool)
    for index in range(len(residual)):
        if residual[index, index] > 1e-9:
            is_independent[index] = True
            residual -= np.outer(residual[index], residual[index]) / residual[index, index]
    return is_independent


def _notes(adjusted: _Fit, separate_alone: list[Hashable], is_positive: np.ndarray) -> list[str]:
    """Explain each ratio that is absent or unreliable."""
    notes = []
    if separate_alone:
        notes.append(
            f"Separation: {listed(separate_alone)} has no finite odds ratio, because all patients "
            "at some level, or beyond some value, have the same outcome. Merge rare levels, or "
            "check that the column is known before the outcome."
        )
    together = [term for term in adjusted.separated if term not in separate_alone]
    if together:
        notes.append(
            f"Separation in the adjusted model leaves {listed(together)} with no estimate. Take "
            "fewer columns, or use AdditiveClassifier, whose estimates are always finite."
        )
    if adjusted.redundant:
        notes.append(
            f"{listed(adjusted.redundant)} is constant or can be worked out from earlier terms in "
            "the complete rows, so it has no adjusted ratio. The others are not adjusted for it."
        )
    outcome = is_positive[adjusted.rows]
    n_rarer = min(outcome.sum(), (~outcome).sum())
    n_terms = len(adjusted.table)
    if n_rarer == 0 or len(outcome) <= n_terms:
        notes.append(
            f"There are no adjusted ratios: the {counted(len(outcome), 'row')} with no missing "
            f"value cannot support {counted(n_terms, 'term')}. Choose fewer columns, with fewer "
            "missing values."
        )
    elif n_terms > 1 and n_rarer < _FEWEST_EVENTS_PER_TERM * n_terms:
        notes.append(
            f"The complete rows have {n_rarer:,} of the rarer outcome for {n_terms} terms, so the "
            "adjusted ratios are likely to be too far from 1. Aim at ten for each term."
        )
    return notes


def _summary(
    positive: Hashable,
    classes: Classes,
    is_positive: np.ndarray,
    is_complete: np.ndarray,
    patients: np.ndarray | None,
    X: TableLike,
) -> str:
    n_complete = int(is_complete.sum())
    whom = counted(n_complete, "patient", simulated=is_simulated(X))
    if patients is not None:
        n_patients = len(np.unique(patients[is_complete]))
        whom = counted(n_patients, "patient", simulated=is_simulated(X))
        whom = f"{counted(n_complete, 'row')} from {whom}"
    against = " against all other classes" if len(classes.labels) > 2 else ""
    events = counted(is_positive[is_complete].sum(), "event")
    sentences = [
        f"Odds ratios of {positive!r}{against}, with 95% intervals. A number's ratio is for an "
        "increase of 1, unless its term says otherwise.",
        f"The adjusted ratios rest on {whom}, with {events}.",
    ]
    if not is_complete.all():
        sentences.append(
            f"They leave out {counted((~is_complete).sum(), 'row')} with a missing value."
        )
    if patients is not None:
        sentences.append("The intervals allow for a patient's several rows.")
    return " ".join(sentences)
