"""Whole studies in one call, for the course's tables or your own."""

from toolkit.studies.comparison import Comparison, compare_models
from toolkit.studies.flattenings import FlatteningStudy, compare_flattenings, correlations
from toolkit.studies.profile import Profile, profile
from toolkit.studies.subgroups import contrast
from toolkit.studies.sweeps import (
    compare_balance,
    compare_long_stays,
    compare_stay_classes,
    compare_training_shares,
    compare_variable_sets,
    stay_classes,
)

__all__ = [
    "Comparison",
    "FlatteningStudy",
    "Profile",
    "compare_balance",
    "compare_flattenings",
    "compare_long_stays",
    "compare_models",
    "compare_stay_classes",
    "compare_training_shares",
    "compare_variable_sets",
    "contrast",
    "correlations",
    "profile",
    "stay_classes",
]
