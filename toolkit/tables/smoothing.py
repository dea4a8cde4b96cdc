"""Turning the class frequencies of a few patients into probabilities that can be used as risks.

A leaf, a rule or a set of neighbours holds few patients, so its frequencies are too extreme.
`m_estimate` draws them toward a prior. `keep_classes` then stops that from changing the predicted
class, so that the classifier is still the textbook's.
"""

from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

Smoothing: TypeAlias = float | Literal["auto"]

SMALLEST_PROBABILITY = 1e-12
_MARGIN = 0.01  # the fraction of its lead that a class keeps at least, so that it never ties


def check_smoothing(smoothing: object) -> None:
    """Refuse anything but "auto" or a number of cases."""
    is_number = isinstance(smoothing, Real) and not isinstance(smoothing, bool)
    if is_number and 0 <= float(smoothing) < np.inf:  # type: ignore[arg-type]
        return
    if not isinstance(smoothing, str) or smoothing != "auto":
        raise ValueError(
            f'smoothing must be "auto" or a number of cases, such as 0 for none, not {smoothing!r}.'
        )


def m_estimate(counts: np.ndarray, prior: np.ndarray, m: float) -> np.ndarray:
    """Add m cases, divided as in the prior, to each row of class counts, and give proportions."""
    probabilities = (counts + m * prior) / (counts.sum(axis=-1, keepdims=True) + m)
    return np.maximum(probabilities, SMALLEST_PROBABILITY)


def keep_classes(
    smoothed: np.ndarray,
    frequencies: np.ndarray,
    predicted: np.ndarray,
    costs: np.ndarray | None = None,
) -> np.ndarray:
    """Undo just enough of the smoothing for each row's predicted class to stay the best choice.

    `predicted` holds the class that each row's `frequencies` give: the most probable one or, with a
    matrix of `costs`, the one of least expected cost. A row in which another class has caught up
    moves in a straight line toward an anchor, and stops as soon as its class is ahead again.
    """
    n_classes = smoothed.shape[1]
    benefits = np.eye(n_classes) if costs is None else -costs / costs.max()

    def lead(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Classes × rows: how far each row's class is ahead of every class."""
        expected = benefits.T @ probabilities.T
        return expected[classes, np.arange(len(classes))] - expected

    # A row is close if a class besides its own is within the margin.
    n_close = (lead(smoothed, predicted) < _MARGIN).sum(axis=0)
    rows = np.flatnonzero(n_close > 1)
    start = smoothed[rows]
    classes = predicted[rows]
    anchor = (frequencies[rows] + np.eye(n_classes)[classes]) / 2  # ahead even if they tie

    start_lead = lead(start, classes)
    anchor_lead = lead(anchor, classes)
    shortfall = _MARGIN * anchor_lead - start_lead
    available = np.maximum(anchor_lead - start_lead, SMALLEST_PROBABILITY)
    step = (shortfall / available).max(axis=0).clip(0, 1 - 1e-10)

    result = smoothed.copy()
    result[rows] = start + step[:, None] * (anchor - start)
    return result
