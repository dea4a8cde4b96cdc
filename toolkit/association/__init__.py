"""Measures of association between variables of any type."""

from toolkit.association.measures import (
    chi_square,
    correlation_ratio,
    cramers_v,
    fuzzy_closeness,
    matrix,
    membership_distance,
    overlap,
    pearson,
    strongest,
    with_outcome,
)

__all__ = [
    "chi_square",
    "correlation_ratio",
    "cramers_v",
    "fuzzy_closeness",
    "matrix",
    "membership_distance",
    "overlap",
    "pearson",
    "strongest",
    "with_outcome",
]
