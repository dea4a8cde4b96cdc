"""The arithmetic of the measures of association, for one pair of variables or many at once.

The default measures are all one quantity, φ²: the sum of the squared canonical correlations
between two variables, with a nominal variable taken as its 0/1 indicator columns and a fuzzy one
as its memberships. For two numbers φ² is r², for a number and categories it is η², and for two
nominal variables it is χ² / n. Every pair is measured on the rows that have both values.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from toolkit.tables.checks import as_column, as_frame
from toolkit.tables.encoding import Encoder, factorize
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.wording import listed


class Variable(NamedTuple):
    """A variable of any type, as numbers."""

    kind: str  # "number", "ordered", "nominal" or "fuzzy"
    values: np.ndarray  # a number or a level's code for each row, or rows × memberships
    known: np.ndarray  # whether each row has a value

    @classmethod
    def from_columns(cls, X: Any) -> list[Self]:
        """Make a variable of each column of a table."""
        encoder, encoded = Encoder.learn(X)
        return [
            cls(column.kind if column.levels else "number", values, ~np.isnan(values))
            for column, values in zip(encoder.columns, encoded, strict=True)
        ]

    @classmethod
    def from_memberships(cls, memberships: Any) -> Self:
        """Make one fuzzy variable of a table that has a column for each category."""
        frame = as_frame(memberships)
        encoder, values = Encoder.learn(frame)
        out_of_range = (np.abs(values - 0.5) > 0.5 + 1e-9).any(axis=1)
        invalid = encoder.has_levels | out_of_range
        if invalid.any():
            raise ValueError(
                "A fuzzy variable has a column of memberships, from 0 to 1, for each category, but "
                f"{listed(frame.columns[invalid])} holds something else."
            )
        return cls("fuzzy", values.T, ~np.isnan(values).any(axis=0))

    @classmethod
    def pair(cls, x: Any, y: Any, kinds: tuple[str, str]) -> tuple[Self, Self]:
        """Read two arguments as variables of these kinds. One with several columns is fuzzy."""
        rows = as_frame(x) if np.ndim(x) == 2 else as_column(x)
        return cls._from_argument(x, kinds[0], rows), cls._from_argument(y, kinds[1], rows)

    @classmethod
    def _from_argument(cls, given: Any, kind: str, rows: pd.DataFrame) -> Self:
        if np.ndim(given) == 2 or kind == "fuzzy":
            # This checks that both arguments describe the same rows.
            one_a_row("y", pd.Series(0, as_frame(given).index), rows)
            return cls.from_memberships(given)
        column = one_a_row("y", given, rows)
        if kind == "nominal":
            codes, _ = factorize(column)
            return cls(kind, np.where(codes < 0, np.nan, codes), codes >= 0)
        (variable,) = cls.from_columns(column.to_frame())
        if variable.kind == "nominal" and column.nunique() > 2:
            raise ValueError(f"Numbers are needed here, not {listed(column.unique(), 3)}.")
        return variable._replace(kind=kind)


def complete_pairs(one: Variable, other: Variable) -> tuple[np.ndarray, np.ndarray]:
    """Give the values of two variables on the rows that have both."""
    rows = one.known & other.known
    return one.values[rows], other.values[rows]


class Batch:
    """Several variables of one kind (not fuzzy), so that one array operation measures them all."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.kind = variables[0].kind
        self.values = np.array([variable.values for variable in variables])
        self.known = ~np.isnan(self.values)

    @cached_property
    def powers(self) -> np.ndarray:
        """Rows × 3 × variables: 1, the deviation from the mean, and its square.

        A missing value is 0 in all three, so sums over rows give counts, sums and sums of squares.
        """
        means = np.nansum(self.values, axis=1) / self.known.sum(axis=1).clip(1)
        deviations = self.values.T - means
        # A missing value fails this test, and so does a deviation that is only rounding error.
        deviations = np.where(np.abs(deviations) > 1e-14 * np.abs(means), deviations, 0)
        return np.ascontiguousarray(np.stack([self.known.T, deviations, deviations**2], axis=1))

    @cached_property
    def codes(self) -> np.ndarray:
        """Variables × rows: the distinct values numbered in order, with a code for missing too.

        The codes of each variable follow on from those of the variable before it.
        """
        if self.kind == "number":
            codes = np.array([np.unique(values, return_inverse=True)[1] for values in self.values])
        else:
            codes = np.fmax(self.values + 1, 0).astype(np.intp)
        n_codes = codes.max(axis=1) + 1
        first_codes = n_codes.cumsum() - n_codes
        return codes + first_codes[:, None]

    @cached_property
    def variable_of_code(self) -> np.ndarray:
        """The index of the variable that each code belongs to."""
        n_codes = np.diff(self.codes.max(axis=1), prepend=-1)
        return np.repeat(np.arange(len(n_codes)), n_codes)

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """Rows × codes, with a 1 for each value that is not missing."""
        row_starts = np.r_[0, self.known.sum(axis=0).cumsum()]
        ones = np.ones(row_starts[-1])
        shape = self.codes.shape[1], len(self.variable_of_code)
        return sparse.csr_array((ones, self.codes.T[self.known.T], row_starts), shape)

    @cached_property
    def transposed_indicators(self) -> sparse.csr_array:
        """Codes × rows."""
        return self.indicators.T.tocsr()


def pearson_correlations(one: Batch, others: Batch) -> np.ndarray:
    """Compute Pearson's r between each variable of one batch and each variable of the other."""
    has_x, x, x_squared = one.powers.transpose(1, 2, 0)
    has_y, y, y_squared = others.powers.transpose(1, 0, 2)
    n = has_x @ has_y
    sum_x = x @ has_y
    sum_y = has_x @ y
    with np.errstate(all="ignore"):
        squares_x = _sum_of_squares(x_squared @ has_y, sum_x, n)
        squares_y = _sum_of_squares(has_x @ y_squared, sum_y, n)
        r = (x @ y - sum_x * sum_y / n) / np.sqrt(squares_x * squares_y)
    return np.where(n > 2, r, np.nan).clip(-1, 1)


def _sum_of_squares(squares: np.ndarray, sums: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Compute the sum of squares about the mean, which is NaN for a constant variable."""
    about_mean = squares - sums**2 / n
    return np.where(about_mean > 1e-12 * squares, about_mean, np.nan)


def spearman_correlations(one: Batch, others: Batch) -> np.ndarray:
    """Compute Spearman's ρ between a single variable and each of a batch."""
    both = one.known & others.known
    n = both.sum(axis=1)

    def centred_ranks(codes: np.ndarray) -> np.ndarray:
        # The ranks run on from one pair to the next, and so do their means.
        counts = np.bincount(codes.ravel(), both.ravel())
        midranks = counts.cumsum() - counts / 2
        mean_ranks = n.cumsum() - n / 2
        return both * (midranks[codes] - mean_ranks[:, None])

    # The single variable is ranked again for each pair, because each pair has its own rows.
    offsets = len(one.variable_of_code) * np.arange(len(both))
    x = centred_ranks(one.codes + offsets[:, None])
    y = centred_ranks(others.codes)
    with np.errstate(all="ignore"):
        rho = np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    return np.where(n > 2, rho, np.nan).clip(-1, 1)


class PhiSquared(NamedTuple):
    """φ², as numbers for one pair of variables or as arrays for many pairs."""

    value: Any
    n: Any  # rows
    p: Any  # the degrees of freedom of the first variable
    q: Any  # and of the second

    def strength(self, corrected: bool, with_number: bool) -> Any:
        """Rescale φ² to the correlation ratio, if one variable is a number, or to Cramér's V.

        The correction takes off what chance alone would give (Kelley, 1935; Bergsma, 2013).
        """
        value, n, p, q = self
        chance = 1 / np.maximum(n - 1, 1) if corrected else 0.0
        if with_number:
            maximum = np.minimum(p, q) - p * q * chance
        else:
            maximum = np.minimum(p - p * p * chance, q - q * q * chance)
        maximum = np.where(maximum > 1e-9, maximum, np.nan)
        return np.sqrt(np.clip((value - p * q * chance) / maximum, 0, 1))


def phi_squared(one: Batch, others: Batch) -> PhiSquared:
    """Compute φ² between a single categorical variable and each of a batch."""
    if others.kind == "number":
        return _eta_squared(one, others)
    return _mean_square_contingency(one, others)


def _eta_squared(categories: Batch, numbers: Batch) -> PhiSquared:
    """Compute η²: the sum of squares between the categories divided by the total."""
    powers = numbers.powers.reshape(-1, 3 * len(numbers.variables))
    counts, sums, squares = np.hsplit(categories.transposed_indicators @ powers, 3)
    n = counts.sum(axis=0)
    grand_sum = sums.sum(axis=0)
    total = _sum_of_squares(squares.sum(axis=0), grand_sum, n.clip(1))
    between = (sums**2 / counts.clip(1)).sum(axis=0) - grand_sum**2 / n.clip(1)
    n_categories = np.count_nonzero(counts, axis=0)
    return PhiSquared(between / total, n, (n_categories - 1).clip(0), 1)


def _mean_square_contingency(one: Batch, others: Batch) -> PhiSquared:
    """Compute χ² / n, which is the sum of count² / (row total × column total), minus 1."""
    n_pairs = len(others.variables)
    pair_of_column = others.variable_of_code
    # One sparse matrix holds the contingency tables of all the pairs, side by side.
    tables = (one.transposed_indicators @ others.indicators).tocoo()
    counts = tables.data
    pair = pair_of_column[tables.col]
    row_of_pair = tables.row * np.intp(n_pairs) + pair
    row_totals = np.bincount(row_of_pair, counts, tables.shape[0] * n_pairs)
    column_totals = np.bincount(tables.col, counts, len(pair_of_column))
    terms = counts**2 / (row_totals[row_of_pair] * column_totals[tables.col])
    n_rows = np.count_nonzero(row_totals.reshape(-1, n_pairs), axis=0)
    n_columns = np.bincount(pair_of_column, column_totals > 0)
    return PhiSquared(
        value=np.bincount(pair, terms, n_pairs) - 1,
        n=np.bincount(pair_of_column, column_totals),
        p=(n_rows - 1).clip(0),
        q=(n_columns - 1).clip(0),
    )


def phi_squared_of_pair(one: Variable, other: Variable) -> PhiSquared:
    """Compute φ² between two variables, which may be fuzzy but are not both numbers."""
    if one.kind in ("number", "fuzzy") and other.kind in ("nominal", "ordered"):
        one, other = other, one
    if "fuzzy" not in (one.kind, other.kind):
        return PhiSquared(*map(np.squeeze, phi_squared(Batch([one]), Batch([other]))))
    x, y = complete_pairs(one, other)
    n = len(x)
    if n == 0:
        return PhiSquared(0.0, 0, 0, 0)
    basis_y = _orthonormal_basis(y)
    if one.kind in ("number", "fuzzy"):
        basis_x = _orthonormal_basis(x)
        return PhiSquared(((basis_x @ basis_y.T) ** 2).sum(), n, len(basis_x), len(basis_y))
    categories = x.astype(np.intp)
    sizes = np.bincount(categories)
    value = sum((np.bincount(categories, vector) ** 2 / sizes.clip(1)).sum() for vector in basis_y)
    return PhiSquared(value, n, np.count_nonzero(sizes) - 1, len(basis_y))


def _orthonormal_basis(values: np.ndarray) -> np.ndarray:
    """Find orthonormal rows that span the centred variable."""
    centred = np.atleast_2d(values.T - values.mean(axis=0)[..., None])
    if len(centred) > 1:
        variances, axes = np.linalg.eigh(centred @ centred.T)
    else:
        variances = centred[0] @ centred.T
        axes = np.eye(1)
    # Memberships that sum to 1, apart from rounding, have one dimension fewer than columns.
    rounding_error = (1e-14 * np.abs(values).max()) ** 2 * len(values)
    kept = variances > max(1e-4 * variances[-1], rounding_error)
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centred


def strength_of_pair(one: Variable, other: Variable, corrected: bool = True) -> float:
    """Compute the correlation ratio if one of the variables is a number, or else Cramér's V."""
    with_number = "number" in (one.kind, other.kind)
    return float(phi_squared_of_pair(one, other).strength(corrected, with_number))


def overlap_of_pair(number: Variable, other: Variable, density: bool = False) -> float:
    """Compute the book's overlap index, averaged over all ordered pairs of categories."""
    values, categories = complete_pairs(number, other)
    if other.kind == "fuzzy":
        categories = categories.argmax(axis=1)
    codes, levels = pd.factorize(categories)
    if len(levels) < 2:
        return np.nan
    by_category = values[np.argsort(codes, kind="stable")]
    groups = [np.sort(group) for group in np.split(by_category, np.bincount(codes).cumsum()[:-1])]
    lows = np.array([group[0] for group in groups])
    highs = np.array([group[-1] for group in groups])
    total = 0.0
    for group, low, high in zip(groups, lows, highs, strict=True):
        common_length = np.minimum(highs, high) - np.maximum(lows, low)
        if high > low:
            proportions = np.maximum(common_length, 0) / (high - low)
        else:
            proportions = (common_length >= 0).astype(float)
        if density:
            rows_inside = np.searchsorted(group, highs, "right") - np.searchsorted(group, lows)
            proportions *= rows_inside / len(group)
        total += proportions.sum() - 1  # A category's overlap with itself does not count.
    return float(1 - total / (len(groups) * (len(groups) - 1)))


def closeness_of_pair(fuzzy: Variable, other: Variable) -> float:
    """Compute the book's closeness of a fuzzy variable to a categorical or a fuzzy one."""

    def closeness(memberships: np.ndarray, categories: np.ndarray) -> float:
        table = pd.DataFrame(memberships)
        deviations = (table - table.groupby(categories).transform("mean")).abs()
        return float(1 - 2 * deviations.groupby(categories).mean().mean().mean())

    x, y = complete_pairs(fuzzy, other)
    if other.kind != "fuzzy":
        return closeness(x, y)
    return (closeness(x, y.argmax(axis=1)) + closeness(y, x.argmax(axis=1))) / 2
