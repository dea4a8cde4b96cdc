"""Ways to make one score of a row of values."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.aggregation import choquet
from toolkit.aggregation.weights import as_curves, bend, by_variable, shares
from toolkit.tables.checks import as_frame, check_finite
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
        own = choquet.parts(rows, p, choquet.pieces(as_curves(curves, names), smooth))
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
        scores = choquet.scores(rows, p, choquet.pieces(w[None], smooth))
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
