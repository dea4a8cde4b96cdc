"""Which variables say the same thing, whatever their types."""

from toolkit.association.book import fuzzy_closeness, membership_distance, overlap
from toolkit.association.matrix import matrix, strongest, with_outcome
from toolkit.association.measures import chi_square, correlation_ratio, cramers_v, pearson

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
