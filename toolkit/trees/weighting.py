"""How much each row, each class and each kind of mistake counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.outcomes import Classes, one_a_row


def row_weights(sample_weight: Any, frame: pd.DataFrame) -> np.ndarray:
    """A weight counts as that many rows. Weights that average under 1 are scaled up to do so."""
    if sample_weight is None:
        return np.ones(len(frame))
    weights = one_a_row("sample_weight", sample_weight, frame).to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    return weights / min(weights[weights > 0].mean(), 1)


def by_class(weights: np.ndarray, codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The weights times their class's factor, with the same total as before."""
    scaled = weights * factors[codes]
    return scaled * (weights.sum() / scaled.sum())


def class_factors(name: str, given: Any, classes: Classes, totals: np.ndarray) -> np.ndarray:
    """From "balanced", or from a mapping of classes in which those left out count 1."""
    if isinstance(given, str) and given == "balanced":
        return np.divide(totals.max(), totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(given, Mapping):
        raise ValueError(
            f'{name} must be "balanced" or like {{{classes.declared[0]!r}: 3}}, not {given!r}.'
        )
    for label, factor in given.items():
        check_choice("class", label, classes.declared)
        check_number(f"{name} for {label!r}", factor, 1e-9, 1e9)
    return np.array([given.get(label, 1) for label in classes.labels.tolist()], dtype=float)


def cost_matrix(costs: Any, classes: Classes, totals: np.ndarray) -> np.ndarray:
    """True classes down, predicted classes across."""
    labels, mistakes = classes.labels, 1 - np.eye(len(totals))
    if not isinstance(costs, pd.DataFrame):
        return mistakes * class_factors("costs", costs, classes, totals)[:, None]
    for label in [*costs.index, *costs.columns]:
        check_choice("class", label, classes.declared)
    matrix = costs.reindex(index=labels, columns=labels).to_numpy(float)
    matrix = np.where(np.isnan(matrix), mistakes, matrix)
    if (
        not np.isfinite(matrix).all()
        or matrix.min() < 0
        or np.diag(matrix).any()
        or not matrix.any(axis=1).all()
    ):
        raise ValueError("costs must be 0 for a right answer and above 0 for missing a class.")
    return matrix
