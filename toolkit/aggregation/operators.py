"""The weighted mean, OWA and WOWA, and their weights."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from toolkit.aggregation import _kernels
from toolkit.tables.checks import as_frame, check_choice, check_finite, check_number
from toolkit.tables.encoding import kind_of
from toolkit.tables.wording import is_simulated, listed


def wowa(
    values: Any,
    importance: Any = None,
    weights: Any = None,
    *,
    curves: Any = None,
    smooth: bool = False,
    literal: bool = False,
) -> Any:
    """Torra's weighted ordered weighted average, of one row or of each row of a table.

    A gap is dropped, and the other importances are rescaled. A row with no answer of any
    importance has no score, and gives NaN. Both kinds of weight are rescaled to sum to 1.

    Parameters
    ----------
    importance : a weight for each variable, in order or by name. By default, all are equal.
    weights : a weight for each rank, from the largest value down. By default, all are equal.
    curves : for each variable, a letter of `CURVES` or five weights. Each value, which must lie
        from 0 to 1, first goes through its curve's running sum.
    smooth : join the running sums of the `weights` by a monotone cubic, and not by straight lines
    literal : use each variable's curve in place of `weights`, as Nettleton's book reads, and
        rescale. This is for study: a worse answer can then lower the score.

    References
    ----------
    Torra, International Journal of Intelligent Systems 12:153, 1997.

    Examples
    --------
    >>> round(wowa([0.7, 1, 0.3, 0.6], [0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1]), 2)
    0.7
    """
    single = isinstance(values, pd.Series | dict) or np.ndim(values) == 1
    frame = _numbers(pd.Series(values).to_frame().T if single else values)
    rows, names = frame.to_numpy(float, na_value=np.nan), frame.columns.tolist()
    p = shares(
        "importance", by_variable("importance", importance, names, float(importance is None))
    )
    w = shares("weights", np.ones(len(p)) if weights is None else weights, len(p))
    if literal and (curves is None or weights is not None):
        raise ValueError("The literal form takes curves, which stand in for weights.")
    if literal:
        own = _kernels.parts(rows, p, _kernels.pieces(as_curves(curves, names), smooth))
        total = own.weights.sum(axis=1)
        scores = np.nansum(own.weights * rows, axis=1) / np.where(total > 0, total, np.nan)
        check_finite(frame, rows.T)
    else:
        if curves is not None:
            if (outside := (np.abs(rows - 0.5) > 0.5 + 1e-9).any(axis=0)).any():
                raise ValueError(
                    f"Curves need values from 0 to 1, and {listed(frame.columns[outside])} has "
                    "others. Scale them first, or let WOWAClassifier do it."
                )
            rows = bend(rows, as_curves(curves, names))
        scores = _kernels.scores(rows, p, _kernels.pieces(w[None], smooth))
        if np.isinf(scores).any():
            check_finite(frame, rows.T)
    if single or not isinstance(values, pd.DataFrame):
        return float(scores[0]) if single else scores
    result = pd.Series(scores, frame.index, name="score", copy=False)
    result.attrs["simulated"] = is_simulated(frame)
    return result


def _numbers(values: Any) -> pd.DataFrame:
    frame = as_frame(values)
    if any(dtype.kind not in "iufb" for dtype in frame.dtypes.values):
        for name, cells in frame.items():
            if kind_of(cells) not in ("number", "empty") and not cells.dropna().isin([0, 1]).all():
                raise ValueError(
                    f"{name!r} holds {listed(cells.dropna().unique(), 3)}, and numbers are needed. "
                    "fuzzy.FREQUENCY.value turns answer labels into numbers."
                )
        frame = frame.astype(object).where(frame.notna(), np.nan).astype(float)
    return frame


def owa(values: Any, weights: Any) -> Any:
    """Yager's ordered weighted average. The weights start at the largest value.

    With gaps, the weights are stretched over the values that are there.

    Examples
    --------
    >>> round(owa([0.7, 1, 0.3, 0.6], [0.4, 0.3, 0.2, 0.1]), 2)
    0.76
    """
    return wowa(values, None, weights)


def weighted_mean(values: Any, importance: Any = None) -> Any:
    """The weighted mean of the values that are there.

    Examples
    --------
    >>> weighted_mean([[1, 0, None], [1, 0, 0]], [1, 1, 2]).tolist()
    [0.5, 0.25]
    """
    return wowa(values, importance)


CURVES = {
    "E": (0.2, 0.2, 0.2, 0.2, 0.2),  # trusts all values alike
    "L": (0.3, 0.3, 0.2, 0.1, 0.1),  # low values
    "H": (0.1, 0.1, 0.2, 0.3, 0.3),  # high values
    "O": (0.3, 0.15, 0.1, 0.15, 0.3),  # both ends
    "M": (0.1, 0.25, 0.3, 0.25, 0.1),  # the middle
}


def by_variable(what: str, given: Any, names: Sequence[Hashable], default: Any) -> list[Any]:
    """A setting for each variable, from a mapping by name or a sequence in order."""
    if given is None:
        return [default] * len(names)
    if isinstance(given, pd.DataFrame):
        given = dict(zip(given.index, given.to_numpy(), strict=True))
    unnamed = list(names) == list(range(len(names)))
    if isinstance(given, pd.Series) and (unnamed or isinstance(given.index, pd.RangeIndex)):
        given = given if given.index.isin(names).all() else given.tolist()
    if isinstance(given, Mapping | pd.Series):
        for name in (given := dict(given)):
            check_choice(f"variable, named in {what},", name, names)
        return [given.get(name, default) for name in names]
    if not isinstance(given, str) and not pd.api.types.is_list_like(given):
        raise ValueError(f"{what} takes a list, or a mapping by name, and not {given!r}.")
    if len(given := list(given)) != len(names):
        raise ValueError(
            f"{what} has {len(given)} entries, for {len(names)} variables. Give one for each."
        )
    return given


def shares(what: str, given: Any, size: int | None = None) -> np.ndarray:
    """Weights, checked and rescaled to sum to 1."""
    weights = np.array(given, dtype=float)
    if weights.ndim != 1 or len(weights) != (size or len(weights)):
        raise ValueError(f"{what} has {weights.size} entries, where {size or 'a list'} would fit.")
    if (wrong := ~(weights >= 0) | np.isinf(weights)).any():
        raise ValueError(
            f"{what} may not be negative or missing, and has {listed(weights[wrong])}. To make a "
            "variable count the other way, turn it around."
        )
    if not weights.any():
        raise ValueError(f"{what} is all zero. At least one must be positive.")
    return weights / weights.sum()


def as_curves(given: Any, names: Sequence[Hashable]) -> np.ndarray:
    """Variables × 5, from a letter of `CURVES` or five weights for each."""
    curves = []
    for name, curve in zip(names, by_variable("curves", given, names, "E"), strict=True):
        if isinstance(curve, str):
            check_choice("curve", curve.upper(), CURVES)
            curve = CURVES[curve.upper()]
        curves.append(shares(f"The curve of {name!r}", curve, 5))
    return np.array(curves)


def bend(values: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Rows × variables on 0 to 1, each through its curve's running sum."""
    knots, heights = np.linspace(0, 1, 6), np.pad(curves.cumsum(axis=1), [(0, 0), (1, 0)])
    return np.array([np.interp(x, knots, own) for x, own in zip(values.T, heights, strict=True)]).T


def orness(weights: Any) -> float:
    """1 for the maximum, 0.5 for the mean and 0 for the minimum (Yager, 1988).

    Examples
    --------
    >>> round(orness([0.4, 0.3, 0.2, 0.1]), 3)
    0.667
    """
    weights = shares("weights", weights)
    return float(weights @ np.linspace(1, 0, len(weights))) if len(weights) > 1 else 0.5


def dispersion(weights: Any) -> float:
    """The entropy of the weights: 0 if one has all, and ln n if all n are equal.

    Examples
    --------
    >>> round(dispersion([0.5, 0.5]), 3)
    0.693
    """
    return float(special.entr(shares("weights", weights)).sum())


def quantifier_weights(quantifier: Callable[[Any], Any], n: int) -> np.ndarray:
    """The n rank weights that say "so many of the answers are high": Q(i / n) − Q((i − 1) / n).

    Examples
    --------
    >>> from toolkit import fuzzy
    >>> quantifier_weights(fuzzy.QUANTIFIERS["most"], 5).round(1).tolist()
    [0.0, 0.2, 0.4, 0.4, 0.0]
    """
    check_number("n", n, 1, whole=True)
    heights = np.array([quantifier(i / n) for i in range(n + 1)], dtype=float)
    if not np.allclose(heights[[0, -1]], [0, 1]) or not (np.diff(heights) >= -1e-12).all():
        raise ValueError("A quantifier must rise from 0 at 0 to 1 at 1, and never fall.")
    return np.diff(heights).clip(0)


def tilted(weights: np.ndarray, tilt: float) -> np.ndarray:
    """A positive tilt leans toward the largest values."""
    weights = weights * special.softmax(tilt * np.linspace(1, 0, len(weights)))
    return weights / weights.sum()


def orness_weights(orness: float, n: int) -> np.ndarray:
    """The most even n rank weights that have this orness (O'Hagan, 1988).

    Examples
    --------
    >>> orness_weights(0.75, 3).round(2).tolist()
    [0.62, 0.27, 0.12]
    """
    check_number("orness", orness, 0, 1)
    check_number("n", n, 1, whole=True)
    if n == 1 or not 1e-9 < orness < 1 - 1e-9:
        return 1.0 * (np.arange(n) == (0 if orness > 0.5 else n - 1))
    even, places = np.ones(n), np.linspace(1, 0, n)
    tilt = optimize.brentq(lambda t: tilted(even, t) @ places - orness, -40 * n, 40 * n)
    return tilted(even, tilt)
