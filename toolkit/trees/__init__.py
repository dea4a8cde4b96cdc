"""Decision trees that take text columns and gaps as they are."""

from toolkit.trees.c45 import C45Classifier

__all__ = ["C45Classifier"]
