"""Fuzzy sets and linguistic variables, for answers and findings that hold to a degree.

`FREQUENCY` (never to always) and `AHI` (the apnea-hypopnea index) are linguistic variables.
`HEDGES` gives the power to which a word such as "very" raises a membership. `QUANTIFIERS` gives
the fuzzy set of proportions that a word such as "most" describes.

Examples
--------
>>> AHI.label(60), FREQUENCY.value("often"), HEDGES["very"], QUANTIFIERS["most"](0.8)
('high', 4.0, 2, 1.0)
"""

from toolkit.fuzzy.sets import (
    HEDGES,
    QUANTIFIERS,
    FuzzySet,
    bell,
    hedge,
    intersection,
    sensitivity_specificity,
    trapezoid,
    triangle,
    union,
    zadeh_s,
)
from toolkit.fuzzy.variables import (
    AHI,
    FREQUENCY,
    LinguisticVariable,
    PartnerCheck,
    parmenidean,
    partition,
    partner_check,
)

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
