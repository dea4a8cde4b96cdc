"""The weighted mean, OWA and WOWA, and their weights.

WOWA (Torra, 1997) uses two sets of weights. The importances p belong to the variables, as in a
weighted mean. The rank weights w belong to the largest value, the second largest and so on, as in
OWA. WOWA combines them into one weight for each answer:

1. Draw the interpolating function W through (0, 0) and the points (i / n, w₁ + ... + wᵢ).
2. Sort the patient's values from the largest down.
3. Accumulate their importances in that order: Pᵢ = p₁ + ... + pᵢ.
4. Give the i-th largest value the weight ωᵢ = W(Pᵢ) − W(Pᵢ₋₁).
5. The score is the sum of each value times its weight ω.

So an answer's importance decides how wide a piece of W it gets, and its rank decides where that
piece lies. Here are the steps for one patient, whose largest value is the second:

>>> values = np.array([0.7, 1.0, 0.3, 0.6])
>>> p = np.array([0.1, 0.2, 0.3, 0.4])
>>> w = np.array([0.4, 0.3, 0.2, 0.1])
>>> def W(x):
...     return np.interp(x, np.linspace(0, 1, 5), np.cumsum([0, *w]))
>>> order = np.argsort(-values)
>>> P = np.cumsum([0, *p[order]])
>>> omega = np.diff(W(P))
>>> omega.round(2).tolist()
[0.32, 0.14, 0.4, 0.14]
>>> round(float(omega @ values[order]), 2), round(wowa(values, p, w), 2)
(0.7, 0.7)
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import optimize, special
from scipy.interpolate import PchipInterpolator

from toolkit.aggregation import _kernels
from toolkit.tables.checks import as_frame, check_choice, check_finite, check_number
from toolkit.tables.encoding import kind_of
from toolkit.tables.types import ColumnLike, RowLike, TableLike
from toolkit.tables.wording import listed, mark_simulated

# A setting for each variable: by name, or in the order of the columns.
ByVariable: TypeAlias = Mapping | pd.DataFrame | ColumnLike

# How much each fifth of a variable's range counts, from the lowest fifth to the highest.
CURVES = {
    "E": (0.2, 0.2, 0.2, 0.2, 0.2),  # even
    "L": (0.3, 0.3, 0.2, 0.1, 0.1),  # low values
    "H": (0.1, 0.1, 0.2, 0.3, 0.3),  # high values
    "O": (0.3, 0.15, 0.1, 0.15, 0.3),  # both outer parts
    "M": (0.1, 0.25, 0.3, 0.25, 0.1),  # the middle
}
CURVE_LENGTH = 5


def wowa_scores(
    values: np.ndarray, importance: np.ndarray, rank_weights: np.ndarray, smooth: bool = False
) -> np.ndarray:
    """Compute the WOWA of each row of values (rows × variables)."""
    W = interpolating_function(rank_weights, smooth)  # step 1
    return _kernels.scores(values, importance, W)  # steps 2 to 5, compiled


def answer_weights(
    values: np.ndarray, importance: np.ndarray, rank_weights: np.ndarray
) -> _kernels.WeightedAnswers:
    """Compute the weight ω that each answer gets, together with the scores."""
    W = interpolating_function(rank_weights)
    return _kernels.weigh_answers(values, importance, W)


def interpolating_function(rank_weights: np.ndarray, smooth: bool = False) -> np.ndarray:
    """Build W, which rises from 0 to 1 through the cumulative sums of the rank weights.

    W has one piece for each weight, and each piece is a polynomial c₀ + c₁t + c₂t² + c₃t³ for t
    from 0 to 1. The result holds the coefficients, as functions × pieces × 4. There is one
    function, unless `rank_weights` is a matrix with a row for each of several.
    """
    if rank_weights.ndim == 1:
        rank_weights = rank_weights[None]
    cumulative = np.cumsum(rank_weights, axis=1)
    if smooth:
        heights = np.pad(cumulative, [(0, 0), (1, 0)])
        monotone_cubic = PchipInterpolator(np.arange(heights.shape[1]), heights, axis=1)
        return np.ascontiguousarray(monotone_cubic.c.T[:, :, ::-1])
    straight_lines = np.zeros((*rank_weights.shape, 4))
    straight_lines[:, :, 0] = cumulative - rank_weights
    straight_lines[:, :, 1] = rank_weights
    return straight_lines


def apply_curves(values: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Pass each variable's values, from 0 to 1, through the cumulative sum of its curve."""
    knots = np.linspace(0, 1, CURVE_LENGTH + 1)
    cumulative = np.pad(curves.cumsum(axis=1), [(0, 0), (1, 0)])
    pairs = zip(values.T, cumulative, strict=True)
    return np.array([np.interp(column, knots, heights) for column, heights in pairs]).T


def wowa(
    values: RowLike | TableLike,
    importance: ByVariable | None = None,
    weights: ColumnLike | None = None,
    *,
    curves: ByVariable | None = None,
    smooth: bool = False,
    literal: bool = False,
) -> float | np.ndarray | pd.Series:
    """Compute Torra's weighted ordered weighted average (WOWA).

    Each value's weight depends on the importance of its variable and on its rank in the row. A
    missing value is dropped, and the other importances are rescaled to sum to 1.

    Parameters
    ----------
    values : list, Series, array or DataFrame
        One row of numbers, or a table of rows × variables.
    importance : list or dict, default=None
        A weight for each variable, in order or by name. A variable that a dict does not name gets
        0. By default, all are equal.
    weights : list, default=None
        A weight for each rank, from the largest value down. By default, all are equal. Both kinds
        of weight are rescaled to sum to 1.
    curves : str, list or dict, default=None
        A reliability curve for each variable: a letter of `CURVES`, or five weights. Each value,
        which must lie from 0 to 1, first passes through the cumulative sum of its curve.
    smooth : bool, default=False
        Whether to interpolate the cumulative `weights` by a monotone cubic instead of straight
        lines.
    literal : bool, default=False
        Whether to use each variable's curve in place of `weights`, as Nettleton's book reads, and
        rescale the result. This is for study only, because a worse answer can then lower the score.

    Returns
    -------
    float, ndarray or Series
        One score for one row, a Series for a DataFrame, or else an array. A row is NaN if it has
        no value with any importance.

    References
    ----------
    Torra, International Journal of Intelligent Systems 12:153, 1997.

    Examples
    --------
    Rank weights that favour the largest values raise the score above the weighted mean.

    >>> values, importance = [0.7, 1, 0.3, 0.6], [0.1, 0.2, 0.3, 0.4]
    >>> round(wowa(values, importance), 2)
    0.6
    >>> round(wowa(values, importance, weights=[0.4, 0.3, 0.2, 0.1]), 2)
    0.7
    """
    is_one_row = _is_one_row(values)
    frame = _numeric_table(pd.Series(values).to_frame().T if is_one_row else values)
    rows = frame.to_numpy(float, na_value=np.nan)
    names = frame.columns.tolist()
    p = as_importance(importance, names)
    w = normalised("weights", np.ones(len(p)) if weights is None else weights, len(p))

    if literal:
        if curves is None or weights is not None:
            raise ValueError("The literal form takes curves, which are used instead of weights.")
        check_finite(frame, rows.T)
        scores = _literal_scores(rows, p, as_curves(curves, names), smooth)
    else:
        if curves is not None:
            _check_unit_range(frame, rows)
            rows = apply_curves(rows, as_curves(curves, names))
        scores = wowa_scores(rows, p, w, smooth)
        # An infinite value gives an infinite score, so only then need the table be searched.
        if np.isinf(scores).any():
            check_finite(frame, rows.T)

    if is_one_row:
        return float(scores[0])
    if isinstance(values, pd.DataFrame):
        return mark_simulated(pd.Series(scores, frame.index, name="score", copy=False), frame)
    return scores


def _literal_scores(
    values: np.ndarray, importance: np.ndarray, curves: np.ndarray, smooth: bool
) -> np.ndarray:
    """Give each variable its own W. The weights then do not sum to 1, and are rescaled."""
    functions = interpolating_function(curves, smooth)
    weights = _kernels.weigh_answers(values, importance, functions).weights
    totals = weights.sum(axis=1)
    return np.nansum(weights * values, axis=1) / np.where(totals > 0, totals, np.nan)


def owa(values: RowLike | TableLike, weights: ColumnLike) -> float | np.ndarray | pd.Series:
    """Compute Yager's ordered weighted average (OWA), which is WOWA with equal importances.

    Parameters
    ----------
    values : list, Series, array or DataFrame
        One row of numbers, or a table of rows × variables.
    weights : list
        A weight for each rank, from the largest value down. In a row with missing values, the
        weights are interpolated over the values that are present.

    Returns
    -------
    float, ndarray or Series
        One score for one row, a Series for a DataFrame, or else an array.

    Examples
    --------
    The maximum, the median and the minimum are all special cases.

    >>> owa([2, 9, 4], [1, 0, 0]), owa([2, 9, 4], [0, 1, 0]), owa([2, 9, 4], [0, 0, 1])
    (9.0, 4.0, 2.0)
    """
    return wowa(values, weights=weights)


def weighted_mean(
    values: RowLike | TableLike, importance: ByVariable | None = None
) -> float | np.ndarray | pd.Series:
    """Compute the weighted mean of the values present, which is WOWA with equal rank weights.

    Parameters
    ----------
    values : list, Series, array or DataFrame
        One row of numbers, or a table of rows × variables.
    importance : list or dict, default=None
        A weight for each variable, in order or by name. By default, all are equal.

    Returns
    -------
    float, ndarray or Series
        One score for one row, a Series for a DataFrame, or else an array.

    Examples
    --------
    A missing value is not the same as 0.

    >>> weighted_mean([[1, 0, None], [1, 0, 0]], importance=[1, 1, 2]).tolist()
    [0.5, 0.25]
    """
    return wowa(values, importance)


# Describing and choosing rank weights


def orness(weights: ColumnLike) -> float:
    """Measure how close rank weights are to taking the maximum (Yager, 1988).

    Parameters
    ----------
    weights : list
        A weight for each rank, from the largest value down.

    Returns
    -------
    float
        1 for the maximum, 0.5 for the mean and 0 for the minimum.

    Examples
    --------
    >>> round(orness([0.4, 0.3, 0.2, 0.1]), 3)
    0.667
    """
    w = normalised("weights", weights)
    if len(w) == 1:
        return 0.5
    return float(w @ _orness_of_ranks(len(w)))


def _orness_of_ranks(n: int) -> np.ndarray:
    return np.linspace(1, 0, n)


def dispersion(weights: ColumnLike) -> float:
    """Measure how evenly rank weights are spread, by their entropy.

    Parameters
    ----------
    weights : list
        A weight for each rank.

    Returns
    -------
    float
        0 if one rank has all the weight, and ln n if all n weights are equal.

    Examples
    --------
    >>> dispersion([1, 0]), round(dispersion([0.5, 0.5]), 3)
    (0.0, 0.693)
    """
    return float(special.entr(normalised("weights", weights)).sum())


def quantifier_weights(quantifier: Callable[[float], float], n: int) -> np.ndarray:
    """Make the rank weights that express a statement such as "most of the answers are high".

    Parameters
    ----------
    quantifier : callable
        A function Q that rises from Q(0) = 0 to Q(1) = 1, such as one of `fuzzy.QUANTIFIERS`.
    n : int
        The number of weights.

    Returns
    -------
    ndarray
        The weights Q(i / n) − Q((i − 1) / n), from the largest value down.

    Examples
    --------
    One high answer is not "most", so the largest value gets no weight.

    >>> from toolkit import fuzzy
    >>> quantifier_weights(fuzzy.QUANTIFIERS["most"], 5).round(1).tolist()
    [0.0, 0.2, 0.4, 0.4, 0.0]
    """
    check_number("n", n, 1, whole=True)
    heights = np.array([quantifier(i / n) for i in range(n + 1)], dtype=float)
    weights = np.diff(heights)
    if not np.allclose(heights[[0, -1]], [0, 1]) or not (weights >= -1e-12).all():
        raise ValueError("A quantifier must rise from 0 at 0 to 1 at 1, and never fall.")
    return weights.clip(0)


def orness_weights(orness: float, n: int) -> np.ndarray:
    """Make the rank weights of maximum entropy that have a given orness (O'Hagan, 1988).

    Parameters
    ----------
    orness : float
        From 0 for the minimum, through 0.5 for the mean, to 1 for the maximum.
    n : int
        The number of weights.

    Returns
    -------
    ndarray
        The weights, from the largest value down.

    Examples
    --------
    >>> orness_weights(0.75, 3).round(2).tolist()
    [0.62, 0.27, 0.12]
    """
    check_number("orness", orness, 0, 1)
    check_number("n", n, 1, whole=True)
    if n == 1 or not 1e-9 < orness < 1 - 1e-9:
        weights = np.zeros(n)
        weights[0 if orness > 0.5 else -1] = 1
        return weights

    def excess_orness(tilt: float) -> float:
        return tilted(np.ones(n), tilt) @ _orness_of_ranks(n) - orness

    return tilted(np.ones(n), optimize.brentq(excess_orness, -40 * n, 40 * n))


def tilted(rank_weights: np.ndarray, tilt: float) -> np.ndarray:
    """Tilt rank weights exponentially: toward the largest values if `tilt` is positive."""
    weights = rank_weights * special.softmax(tilt * _orness_of_ranks(len(rank_weights)))
    return weights / weights.sum()


# Checking the user's values and weights


def _is_one_row(values: Any) -> bool:
    return isinstance(values, pd.Series | dict) or np.ndim(values) == 1


def _numeric_table(values: Any) -> pd.DataFrame:
    frame = as_frame(values)
    if all(dtype.kind in "iufb" for dtype in frame.dtypes.values):
        return frame
    for name, column in frame.items():
        if kind_of(column) not in ("number", "empty") and not column.dropna().isin([0, 1]).all():
            raise ValueError(
                f"{name!r} holds {listed(column.dropna().unique(), 3)}, but numbers are needed. "
                "fuzzy.FREQUENCY.value turns answer labels into numbers."
            )
    return frame.astype(object).where(frame.notna(), np.nan).astype(float)


def _check_unit_range(frame: pd.DataFrame, rows: np.ndarray) -> None:
    outside = (np.abs(rows - 0.5) > 0.5 + 1e-9).any(axis=0)
    if outside.any():
        raise ValueError(
            f"Curves need values from 0 to 1, but {listed(frame.columns[outside])} has others. "
            "Scale them first, or let WOWAClassifier do it."
        )


def by_variable(setting: str, given: Any, names: Sequence[Hashable], default: Any) -> list[Any]:
    """List a setting's value for each variable, from a mapping by name or a sequence in order."""
    if given is None:
        return [default] * len(names)
    if isinstance(given, pd.DataFrame):
        given = dict(zip(given.index, given.to_numpy(), strict=True))
    if isinstance(given, pd.Series) and not given.index.isin(names).all():
        # The Series is read in order if either it or the table has no names of its own.
        table_is_unnamed = list(names) == list(range(len(names)))
        if table_is_unnamed or isinstance(given.index, pd.RangeIndex):
            given = given.tolist()

    if isinstance(given, Mapping | pd.Series):
        by_name = dict(given)
        for name in by_name:
            check_choice(f"variable, named in {setting},", name, names)
        return [by_name.get(name, default) for name in names]

    if not isinstance(given, str) and not pd.api.types.is_list_like(given):
        raise ValueError(f"{setting} takes a list, or a mapping by name, and not {given!r}.")
    in_order = list(given)
    if len(in_order) != len(names):
        raise ValueError(
            f"{setting} has {len(in_order)} entries, for {len(names)} variables. Give one for each."
        )
    return in_order


def normalised(setting: str, given: Any, size: int | None = None) -> np.ndarray:
    """Check weights, and rescale them to sum to 1."""
    weights = np.array(given, dtype=float)
    if weights.ndim != 1 or (size and len(weights) != size):
        raise ValueError(f"{setting} has {weights.size} entries, but needs {size or 'a list'}.")
    invalid = (weights < 0) | ~np.isfinite(weights)
    if invalid.any():
        raise ValueError(
            f"{setting} may not be negative or missing, but has {listed(weights[invalid])}. To "
            "make a variable count the other way, reverse its scale."
        )
    if not weights.any():
        raise ValueError(f"{setting} is all zero. At least one must be positive.")
    return weights / weights.sum()


def as_importance(given: Any, names: Sequence[Hashable]) -> np.ndarray:
    """Read the importance of each variable. With none given, all are equal."""
    default = 1.0 if given is None else 0.0
    return normalised("importance", by_variable("importance", given, names, default))


def as_curves(given: Any, names: Sequence[Hashable]) -> np.ndarray:
    """Read a letter of `CURVES` or five weights for each variable, as variables × 5."""
    curves = []
    for name, curve in zip(names, by_variable("curves", given, names, "E"), strict=True):
        if isinstance(curve, str):
            check_choice("curve", curve.upper(), CURVES)
            curve = CURVES[curve.upper()]
        curves.append(normalised(f"The curve of {name!r}", curve, CURVE_LENGTH))
    return np.array(curves)
