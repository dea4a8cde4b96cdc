"""Whole studies in one call, for the course's tables or your own."""

from toolkit.studies.characteristics import TableOne, table_one
from toolkit.studies.comparisons import (
    Comparison,
    compare_balance,
    compare_long_stays,
    compare_models,
    compare_stay_classes,
    compare_training_shares,
    compare_variable_sets,
    stay_classes,
)
from toolkit.studies.complexity import Competence, ComplexitySearch, competence
from toolkit.studies.description import Profile, contrast, profile
from toolkit.studies.flattenings import (
    FlatteningStudy,
    compare_flattenings,
    correlations,
    flattened_problems,
)
from toolkit.studies.forest import ForestStudy, compare_forest
from toolkit.studies.prepared import PreparedModel
from toolkit.studies.preparing import prepare
from toolkit.studies.roles import column_roles
from toolkit.studies.study import Study
from toolkit.studies.validation import Validation, validate

__all__ = [
    "Comparison",
    "Competence",
    "ComplexitySearch",
    "FlatteningStudy",
    "ForestStudy",
    "PreparedModel",
    "Profile",
    "Study",
    "TableOne",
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
    "table_one",
    "validate",
]
