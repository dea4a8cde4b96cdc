"""Whole studies in one call, for the course's tables or your own."""

from toolkit.studies.comparison import Comparison, compare_models
from toolkit.studies.domains import Competence, competence
from toolkit.studies.flattenings import (
    FlatteningStudy,
    compare_flattenings,
    correlations,
    flattened_problems,
)
from toolkit.studies.forest import ForestStudy, compare_forest
from toolkit.studies.preparing import column_roles, prepare
from toolkit.studies.profile import Profile, profile
from toolkit.studies.search import ComplexitySearch
from toolkit.studies.subgroups import contrast
from toolkit.studies.sweeps import (
    compare_balance,
    compare_long_stays,
    compare_stay_classes,
    compare_training_shares,
    compare_variable_sets,
    stay_classes,
)
from toolkit.studies.validating import Validation, validate

__all__ = [
    "Comparison",
    "Competence",
    "ComplexitySearch",
    "FlatteningStudy",
    "ForestStudy",
    "Profile",
    "Validation",
    "column_roles",
    "compare_balance",
    "compare_flattenings",
    "compare_forest",
    "compare_long_stays",
    "compare_models",
    "compare_stay_classes",
    "compare_training_shares",
    "compare_variable_sets",
    "competence",
    "contrast",
    "correlations",
    "flattened_problems",
    "prepare",
    "profile",
    "stay_classes",
    "validate",
]
