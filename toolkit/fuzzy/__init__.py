"""Answers and findings that hold to a degree.

`FREQUENCY` (never to always) and `AHI` (the apnea-hypopnea index) are ready linguistic variables.
`HEDGES` has each word's power, and `QUANTIFIERS` how true "so many" is of each share.

Examples
--------
>>> AHI.label(60), FREQUENCY.value("often"), HEDGES["very"], QUANTIFIERS["most"](0.8)
('high', 4.0, 2, 1.0)
"""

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
