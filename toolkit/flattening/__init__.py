"""From several rows per patient to one.

`METHODS` names the flattenings, and `REDUCED_ATTRIBUTES` the six columns of the mammography paper.
"""

from toolkit.flattening.classifier import FlattenedClassifier
from toolkit.flattening.flatten import METHODS, REDUCED_ATTRIBUTES, Flattening, flatten

__all__ = ["METHODS", "REDUCED_ATTRIBUTES", "FlattenedClassifier", "Flattening", "flatten"]
