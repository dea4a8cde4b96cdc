"""The association of all pairs of variables in a table, and the measures for a single pair.

"The book" is Nettleton's, section 6.2. Its indices `overlap`, `fuzzy_closeness` and
`membership_distance` are not 0 for independent variables.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from toolkit.association import _pairwise
from toolkit.association._pairwise import Batch, Variable
from toolkit.runtime.budget import check_memory
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_columns
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import mark_simulated


def matrix(
    X: TableLike,
    fuzzy: Mapping[Hashable, Sequence[Hashable]] | None = None,
    method: str = "default",
) -> pd.DataFrame:
    """Measure the association of each pair of variables, on the rows that have both.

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

    The default correlation ratio and V are corrected for chance, so that a variable with many
    levels does not inflate them.

    Parameters
    ----------
    X : DataFrame or array
        The variables, of any types.
    fuzzy : dict, default=None
        The name of each fuzzy variable, with the list of columns that hold its memberships.
    method : {"default", "book"}, default="default"
        Which column of the table above to follow.

    Returns
    -------
    DataFrame
        A symmetric matrix of variables × variables. A pair is NaN if it has too few rows in common,
        or if one of its variables is constant on those rows.

    Examples
    --------
    >>> X = pd.DataFrame(
    ...     {"age": [30, 40, 70, 80], "ward": ["a", "a", "b", "b"], "pulse": [90, 80, 50, 40]}
    ... )
    >>> matrix(X).round(2)
            age  ward  pulse
    age    1.00  0.95  -1.00
    ward   0.95  1.00   0.95
    pulse -1.00  0.95   1.00
    """
    check_choice("method", method, ["default", "book"])
    frame = as_frame(X)
    fuzzy = dict(fuzzy or {})
    membership_columns = [name for columns in fuzzy.values() for name in columns]
    check_columns(frame, *membership_columns)
    crisp = frame.drop(columns=membership_columns)
    n_crisp = crisp.shape[1]
    variables = Variable.from_columns(crisp) if n_crisp else []
    variables += [Variable.from_memberships(frame[list(columns)]) for columns in fuzzy.values()]
    size = len(variables)
    check_memory(
        f"A matrix of {size:,} variables",
        size * (32 * size + 64 * len(frame)),
        "Use fewer rows or fewer columns, such as the strongest according to with_outcome.",
    )

    result = np.full((size, size), np.nan)
    with Progress("Associations", size**2 / 2) as progress:
        _fill_crisp_pairs(result, variables[:n_crisp], method, progress)
        for index in range(n_crisp, size):
            variable = variables[index]
            row = [_fuzzy_measure(variable, other, method) for other in variables[:index]]
            result[index, :index] = row
            result[:index, index] = row
            result[index, index] = _pairwise.strength_of_pair(variable, variable, corrected=False)
            progress.advance(index)

    # A variable that varies has an association of exactly 1 with itself. That holds even for an
    # id, whose association the correction for chance would leave undefined.
    for index, variable in enumerate(variables):
        if variable.kind in ("nominal", "ordered"):
            varies = np.fmax.reduce(variable.values) > np.fmin.reduce(variable.values)
            result[index, index] = 1 if varies else np.nan
    np.fill_diagonal(result, np.diag(result).round())

    names = pd.Index([*crisp.columns, *fuzzy], tupleize_cols=False)
    table = mark_simulated(pd.DataFrame((result + result.T) / 2, names, names), X)
    table.attrs["strengths"] = True  # This tells `join_variables` to ignore the signs.
    return table


def _fill_crisp_pairs(
    result: np.ndarray, variables: list[Variable], method: str, progress: Progress
) -> None:
    """Measure each batch of variables against itself and against every later batch."""
    measure = _default_measure if method == "default" else _book_measure
    batches = _batches(variables)
    for position, (indices, batch) in enumerate(batches):
        # Numbers are measured a batch at a time, and categorical variables one at a time.
        singles = (([index], Batch([variables[index]])) for index in indices)
        parts = [(indices, batch)] if batch.kind == "number" else singles
        for rows, part in parts:
            for columns, others in batches[position:]:
                values = measure(part, others)
                result[np.ix_(rows, columns)] = values
                result[np.ix_(columns, rows)] = values.T
                progress.advance(values.size)


def _batches(variables: list[Variable]) -> list[tuple[list[int], Batch]]:
    """Split variables into batches of one kind, each with their indices. Numbers come last."""
    if not variables:
        return []
    n_rows = len(variables[0].values)
    batch_size = min(max(32, 1_000_000 // n_rows), 256)
    batches = []
    for kind in ("nominal", "ordered", "number"):
        of_kind = [index for index, variable in enumerate(variables) if variable.kind == kind]
        for start in range(0, len(of_kind), batch_size):
            indices = of_kind[start : start + batch_size]
            batches.append((indices, Batch([variables[index] for index in indices])))
    return batches


def _default_measure(one: Batch, others: Batch) -> np.ndarray:
    """Measure numbers against numbers, or a single categorical variable against any batch."""
    if one.kind == "number":
        return _pairwise.pearson_correlations(one, others)
    if "nominal" not in (one.kind, others.kind):
        return _pairwise.spearman_correlations(one, others)[None]
    phi_squared = _pairwise.phi_squared(one, others)
    return phi_squared.strength(corrected=True, with_number=others.kind == "number")[None]


def _book_measure(one: Batch, others: Batch) -> np.ndarray:
    if one.kind == "number":
        return _pairwise.pearson_correlations(one, others)
    if others.kind == "number":
        (categories,) = one.variables
        overlaps = [_pairwise.overlap_of_pair(number, categories) for number in others.variables]
        return np.array([overlaps])
    return _pairwise.phi_squared(one, others).strength(corrected=False, with_number=False)[None]


def _fuzzy_measure(fuzzy: Variable, other: Variable, method: str) -> float:
    if method == "default":
        return _pairwise.strength_of_pair(fuzzy, other)
    if other.kind == "number":
        return _pairwise.overlap_of_pair(other, fuzzy)
    return _pairwise.closeness_of_pair(fuzzy, other)


def with_outcome(X: TableLike, y: ColumnLike) -> pd.Series:
    """Measure each variable's association with an outcome, by the default measures of `matrix`.

    Parameters
    ----------
    X : DataFrame or array
        The variables, of any types.
    y : Series or array
        The outcome of each row, of any type.

    Returns
    -------
    Series
        The association of each column of X.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 40, 70, 80], "pulse": [60, 90, 90, 60]})
    >>> with_outcome(X, ["home", "home", "ward", "ward"]).round(2).to_dict()
    {'age': 0.95, 'pulse': 0.0}
    """
    frame = as_frame(X)
    outcome = Batch(Variable.from_columns(one_a_row("y", y, frame).to_frame()))
    values = np.empty(frame.shape[1])
    for indices, batch in _batches(Variable.from_columns(frame)):
        if outcome.kind != "number" or batch.kind == "number":
            values[indices] = _default_measure(outcome, batch)[0]
        else:
            for index, variable in zip(indices, batch.variables, strict=True):
                values[index] = _default_measure(Batch([variable]), outcome)[0, 0]
    return pd.Series(values, frame.columns, name="association")


def strongest(associations: pd.DataFrame, n: int = 10) -> pd.DataFrame:
    """List the pairs of variables whose association is furthest from 0.

    Parameters
    ----------
    associations : DataFrame
        A matrix, as returned by `matrix`.
    n : int, default=10
        The number of pairs.

    Returns
    -------
    DataFrame
        A row for each pair, strongest first, with the columns "one", "other" and "association".

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 50, 70], "pulse": [90, 70, 50], "ph": [7.4, 7.3, 7.4]})
    >>> strongest(matrix(X), 1).round(2)
       one  other  association
    0  age  pulse         -1.0
    """
    rows, columns = np.triu_indices(len(associations), 1)
    values = associations.to_numpy()[rows, columns]
    top = np.argsort(-np.abs(values), kind="stable")[:n]
    names = associations.columns
    return pd.DataFrame(
        {"one": names[rows[top]], "other": names[columns[top]], "association": values[top]}
    )


def pearson(x: ColumnLike, y: ColumnLike) -> float:
    """Compute Pearson's correlation, on the rows that have both values.

    Parameters
    ----------
    x, y : Series or array
        Two numeric variables.

    Returns
    -------
    float
        The correlation r, from -1 to 1.

    Examples
    --------
    >>> round(pearson([1, 2, 3, None], [2, 4, 7, 0]), 3)
    0.993
    """
    one, other = Variable.pair(x, y, ("number", "number"))
    return float(_pairwise.pearson_correlations(Batch([one]), Batch([other]))[0, 0])


def chi_square(x: ColumnLike | TableLike, y: ColumnLike | TableLike) -> float:
    """Compute Pearson's χ² statistic, without a continuity correction.

    Parameters
    ----------
    x, y : Series, array or DataFrame
        Two variables, whose values are taken as categories. A table is taken as memberships.

    Returns
    -------
    float
        The statistic, which is 0 if the counts are exactly those expected under independence.

    Examples
    --------
    >>> chi_square(["a", "a", "b", "b"], [1, 1, 2, 2])
    4.0
    """
    phi_squared = _pairwise.phi_squared_of_pair(*Variable.pair(x, y, ("nominal", "nominal")))
    return float(max(phi_squared.value, 0) * phi_squared.n)


def cramers_v(
    x: ColumnLike | TableLike, y: ColumnLike | TableLike, corrected: bool = False
) -> float:
    """Compute Cramér's V between two categorical or fuzzy variables.

    Parameters
    ----------
    x, y : Series, array or DataFrame
        Two variables, whose values are taken as categories. A table is taken as memberships.
    corrected : bool, default=False
        Whether to correct for the association that chance alone gives, as `matrix` does.

    Returns
    -------
    float
        V, from 0 for independent variables to 1 if one determines the other.

    Examples
    --------
    >>> ward = ["a", "a", "b", "b"]
    >>> cramers_v(ward, [1, 1, 2, 2]), cramers_v(ward, [1, 2, 1, 2])
    (1.0, 0.0)
    """
    return _pairwise.strength_of_pair(*Variable.pair(x, y, ("nominal", "nominal")), corrected)


def correlation_ratio(
    numbers: ColumnLike, categories: ColumnLike | TableLike, corrected: bool = False
) -> float:
    """Compute the correlation ratio η between a number and categories.

    Parameters
    ----------
    numbers : Series or array
        A numeric variable.
    categories : Series, array or DataFrame
        The category of each row, or a table of memberships.
    corrected : bool, default=False
        Whether to correct for the association that chance alone gives, as `matrix` does.

    Returns
    -------
    float
        η, from 0 to 1. Its square is the proportion of the variance that lies between categories.

    Examples
    --------
    >>> round(correlation_ratio([1, 3, 5, 7], ["a", "a", "b", "b"]) ** 2, 2)
    0.8
    """
    pair = Variable.pair(numbers, categories, ("number", "nominal"))
    return _pairwise.strength_of_pair(*pair, corrected)


def overlap(
    numbers: ColumnLike, categories: ColumnLike | TableLike, density: bool = False
) -> float:
    """Compute the book's index of how little the ranges of a number overlap between categories.

    Parameters
    ----------
    numbers : Series or array
        A numeric variable.
    categories : Series, array or DataFrame
        The category of each row. With a table of memberships, each row takes its highest.
    density : bool, default=False
        Whether to multiply each overlap by the proportion of the category's rows that lie in it.

    Returns
    -------
    float
        1 minus the mean proportion of one category's range that lies within another's.

    Examples
    --------
    The ranges have 5 to 10 in common, which is a half of the first and a quarter of the second.

    >>> overlap([0, 10, 5, 25], ["a", "a", "b", "b"])
    0.625
    """
    pair = Variable.pair(numbers, categories, ("number", "nominal"))
    return _pairwise.overlap_of_pair(*pair, density)


def fuzzy_closeness(
    memberships: TableLike, other: ColumnLike | TableLike, degrees: ColumnLike | None = None
) -> float:
    """Compute the book's index of how similar memberships are within the categories of a variable.

    Parameters
    ----------
    memberships : DataFrame or array
        A fuzzy variable, as rows × categories.
    other : Series, array or DataFrame
        The category of each row, or a second table of memberships. With two tables, each in turn
        is reduced to its highest membership, and the two results are averaged.
    degrees : Series or array, default=None
        The membership of each row in its category of `other`. Its deviations then count too.

    Returns
    -------
    float
        1 minus twice the mean absolute deviation of the memberships within the categories.

    Examples
    --------
    >>> round(fuzzy_closeness([[1, 0], [0.8, 0.2], [0, 1], [0, 1]], ["a", "a", "b", "b"]), 2)
    0.9
    """
    if degrees is not None:
        memberships = np.c_[memberships, degrees]
    return _pairwise.closeness_of_pair(*Variable.pair(memberships, other, ("fuzzy", "nominal")))


def membership_distance(memberships: TableLike, other: TableLike) -> float:
    """Compute the book's distance between two fuzzy variables.

    Parameters
    ----------
    memberships, other : DataFrame or array
        Two fuzzy variables, each as rows × categories.

    Returns
    -------
    float
        The sum of the absolute differences between each membership of one variable and each
        membership of the other, averaged over the rows.

    Examples
    --------
    There are four differences, each of 0.5.

    >>> membership_distance([[1, 0]], [[0.5, 0.5]])
    2.0
    """
    x, y = _pairwise.complete_pairs(*Variable.pair(memberships, other, ("fuzzy", "fuzzy")))
    return float(sum(np.abs(x - column[:, None]).sum(axis=1).mean() for column in y.T))
