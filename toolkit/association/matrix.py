"""Every variable of a table against every other."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.association.book import closeness, ranges_apart
from toolkit.association.measures import correlations, strength
from toolkit.association.variables import Variable, shared
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_columns, is_simulated
from toolkit.tables.outcomes import one_a_row


def matrix(
    X: Any, fuzzy: Mapping[Hashable, Sequence[Hashable]] | None = None, method: str = "default"
) -> pd.DataFrame:
    """The association of each pair of variables, on the rows that have both.

    ==================================  ==========================  ======================
    Pair                                "default"                   "book"
    ==================================  ==========================  ======================
    numbers                             Pearson's r, with its sign  the same
    ordered, with a number or ordered   Spearman's ρ, with its sign as if nominal
    a number with a nominal             correlation ratio           `overlap`
    nominal, with nominal or ordered    Cramér's V                  V, not corrected
    fuzzy with a number                 correlation ratio           `overlap`, made crisp
    fuzzy with any other                Cramér's V                  `fuzzy_closeness`
    ==================================  ==========================  ======================

    The default ratio and V are corrected for chance, so that many levels do not inflate them. A
    pair gets NaN if it shares too few rows, or if one of it does not vary on them.

    Parameters
    ----------
    fuzzy : for each fuzzy variable, the columns that hold its memberships

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 40, 70, 80], "ward": [*"aabb"], "pulse": [90, 80, 50, 40]})
    >>> matrix(X).loc["age"].round(2).tolist()
    [1.0, 0.95, -1.0]
    """
    check_choice("method", method, ["default", "book"])
    frame, fuzzy = as_frame(X), dict(fuzzy or {})
    parts = [name for names in fuzzy.values() for name in names]
    check_columns(frame, *parts)
    crisp = frame.drop(columns=parts)
    variables = Variable.columns(crisp) if crisp.shape[1] else []
    variables += [Variable.fuzzy(frame[list(names)]) for names in fuzzy.values()]
    result = np.full((len(variables), len(variables)), np.nan)
    numbers = np.flatnonzero([variable.kind == "number" for variable in variables])
    if len(numbers):
        values = np.array([variables[place].values for place in numbers])
        result[np.ix_(numbers, numbers)] = correlations(values, values)
    measure, rest = _default if method == "default" else _book, set(range(len(result))) - {*numbers}
    with Progress("Associations", len(rest)) as progress:
        for i in sorted(rest):
            for j in [*numbers, *(j for j in rest if j > i)]:
                result[i, j] = result[j, i] = measure(variables[i], variables[j])
            result[i, i] = strength(variables[i], variables[i], corrected=False)
            progress.advance()
    np.fill_diagonal(result, np.diag(result).round())
    names = pd.Index([*crisp.columns, *fuzzy], tupleize_cols=False)
    table = pd.DataFrame((result + result.T) / 2, names, names)
    table.attrs |= {"simulated": is_simulated(X), "strengths": True}
    return table


def _default(one: Variable, other: Variable) -> float:
    kinds = {one.kind, other.kind}
    if not kinds <= {"number", "ordered"}:
        return strength(one, other)
    values = np.array(shared(one, other))
    values = stats.rankdata(values, axis=1) if "ordered" in kinds else values
    return float(correlations(values[:1], values[1:])[0, 0])


def _book(one: Variable, other: Variable) -> float:
    if other.kind == "number":
        return ranges_apart(other, one)
    if "fuzzy" in (one.kind, other.kind):
        return closeness(one, other) if one.kind == "fuzzy" else closeness(other, one)
    return strength(one, other, corrected=False)


def with_outcome(X: Any, y: Any) -> pd.Series:
    """Each variable's association with one more, by `matrix`'s default measures.

    Examples
    --------
    >>> with_outcome(pd.DataFrame({"age": [30, 40, 70, 80]}), [*"aabb"]).round(2).tolist()
    [0.95]
    """
    frame = as_frame(X)
    (outcome,) = Variable.columns(one_a_row("y", y, frame).to_frame())
    values = [_default(variable, outcome) for variable in Variable.columns(frame)]
    return pd.Series(values, frame.columns, name="association")


def strongest(associations: pd.DataFrame, n: int = 10) -> pd.DataFrame:
    """The n pairs of a matrix that are furthest from 0.

    Examples
    --------
    >>> strongest(matrix([[1, 9, 2], [2, 7, 1], [3, 5, 2]]), 1).round(2).to_numpy().tolist()
    [[0.0, 1.0, -1.0]]
    """
    i, j = np.triu_indices(len(associations), 1)
    values, names = associations.to_numpy()[i, j], associations.columns
    top = np.argsort(-np.abs(values), kind="stable")[:n]
    return pd.DataFrame({"one": names[i[top]], "other": names[j[top]], "association": values[top]})
