"""Whole studies in one call, for the course's tables or your own."""

from toolkit.studies.flattenings import FlatteningStudy, compare_flattenings, correlations

__all__ = ["FlatteningStudy", "compare_flattenings", "correlations"]
