"""Every variable of a table against every other."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from toolkit.association.book import closeness, ranges_apart
from toolkit.association.measures import correlations, phi_squared, rank_correlations, strength
from toolkit.association.variables import Stack, Variable
from toolkit.runtime.budget import check_memory
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_columns
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.wording import is_simulated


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
    size = len(variables)
    check_memory(
        f"A matrix of {size:,} variables",
        size * (32 * size + 64 * len(frame)),
        "Take fewer columns, such as the strongest by with_outcome, or fewer rows.",
    )
    result, stacks = np.full((size, size), np.nan), _stacks(variables[: crisp.shape[1]])
    with Progress("Associations", size**2 / 2) as progress:
        for turn, (places, stack) in enumerate(stacks):
            singles = (([place], Stack([variables[place]])) for place in places)
            for rows, one in [(places, stack)] if stack.kind == "number" else singles:
                for columns, others in stacks[turn:]:
                    found = _default(one, others) if method == "default" else _book(one, others)
                    result[np.ix_(rows, columns)], result[np.ix_(columns, rows)] = found, found.T
                    progress.advance(found.size)
        for i in range(crisp.shape[1], size):
            result[i, :i] = result[:i, i] = [_fuzzy(variables[i], v, method) for v in variables[:i]]
            result[i, i] = strength(variables[i], variables[i], corrected=False)
            progress.advance(i)
    for i, (kind, cells, _) in enumerate(variables):
        if kind in ("nominal", "ordered"):  # even an id, which the correction leaves with nothing
            result[i, i] = 1 if np.fmax.reduce(cells) > np.fmin.reduce(cells) else np.nan
    np.fill_diagonal(result, np.diag(result).round())
    names = pd.Index([*crisp.columns, *fuzzy], tupleize_cols=False)
    table = pd.DataFrame((result + result.T) / 2, names, names)
    table.attrs |= {"simulated": is_simulated(X), "strengths": True}
    return table


def _stacks(variables: list[Variable]) -> list[tuple[list[int], Stack]]:
    """Stacks that are quick to go through, with their variables' places. Numbers come last."""
    stacks = []
    for kind in ("nominal", "ordered", "number"):
        places = [place for place, variable in enumerate(variables) if variable.kind == kind]
        size = min(max(32, 1_000_000 // len(variables[0].values)), 256) if places else 1
        for start in range(0, len(places), size):
            part = places[start : start + size]
            stacks.append((part, Stack([variables[place] for place in part])))
    return stacks


def _default(one: Stack, others: Stack) -> np.ndarray:
    """These × those. Unless both are numbers, the first is one variable with levels."""
    if one.kind == "number":
        return correlations(one, others)
    if "nominal" not in (one.kind, others.kind):
        return rank_correlations(one, others)[None]
    return phi_squared(one, others).strength(True, others.kind == "number")[None]


def _book(one: Stack, others: Stack) -> np.ndarray:
    if one.kind == "number":
        return correlations(one, others)
    if others.kind == "number":
        return np.array([[ranges_apart(each, one.variables[0]) for each in others.variables]])
    return phi_squared(one, others).strength(False, False)[None]


def _fuzzy(fuzzy: Variable, other: Variable, method: str) -> float:
    if method == "default":
        return strength(fuzzy, other)
    return ranges_apart(other, fuzzy) if other.kind == "number" else closeness(fuzzy, other)


def with_outcome(X: Any, y: Any) -> pd.Series:
    """Each variable's association with one more, by `matrix`'s default measures.

    Examples
    --------
    >>> with_outcome(pd.DataFrame({"age": [30, 40, 70, 80]}), [*"aabb"]).round(2).tolist()
    [0.95]
    """
    frame = as_frame(X)
    (outcome,) = Variable.columns(one_a_row("y", y, frame).to_frame())
    target, values = Stack([outcome]), np.empty(frame.shape[1])
    for places, stack in _stacks(Variable.columns(frame)):
        if outcome.kind != "number" or stack.kind == "number":
            values[places] = _default(target, stack)[0]
        else:
            values[places] = [_default(Stack([each]), target)[0, 0] for each in stack.variables]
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
