"""Answers and findings that hold to a degree."""

from toolkit.fuzzy.checks import PartnerCheck, partner_check, sensitivity_specificity
from toolkit.fuzzy.sets import (
    HEDGES,
    QUANTIFIERS,
    FuzzySet,
    bell,
    hedge,
    intersection,
    trapezoid,
    triangle,
    union,
    zadeh_s,
)
from toolkit.fuzzy.variables import AHI, FREQUENCY, LinguisticVariable, parmenidean, partition

__all__ = [
    "AHI",
    "FREQUENCY",
    "HEDGES",
    "QUANTIFIERS",
    "FuzzySet",
    "LinguisticVariable",
    "PartnerCheck",
    "bell",
    "hedge",
    "intersection",
    "parmenidean",
    "partition",
    "partner_check",
    "sensitivity_specificity",
    "trapezoid",
    "triangle",
    "union",
    "zadeh_s",
]
