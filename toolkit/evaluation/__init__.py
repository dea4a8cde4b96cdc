"""How well a model does on patients that it has not seen, and how sure we can be of that."""

from toolkit.evaluation.folds import PatientFolds
from toolkit.evaluation.validation import Evaluation, evaluate

__all__ = ["Evaluation", "PatientFolds", "evaluate"]
