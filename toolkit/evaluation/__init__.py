"""How well a model does on patients that it has not seen, and how sure we can be of that."""

from toolkit.evaluation.analyses import at_threshold, by_subgroup, decision_curve, difference
from toolkit.evaluation.baselines import (
    ELMClassifier,
    LVQClassifier,
    logistic_regression,
    neural_net,
)
from toolkit.evaluation.calibration import Calibration, calibration, recalibrate
from toolkit.evaluation.expected import Expectation, observed_against_expected
from toolkit.evaluation.folds import PatientFolds
from toolkit.evaluation.result import Evaluation
from toolkit.evaluation.sample_size import patients_needed
from toolkit.evaluation.validation import evaluate, evaluate_fitted, evaluate_risks
from toolkit.tables.design import DesignMatrix
from toolkit.tables.new_patients import allow_changed_columns

__all__ = [
    "Calibration",
    "DesignMatrix",
    "ELMClassifier",
    "Evaluation",
    "Expectation",
    "LVQClassifier",
    "PatientFolds",
    "allow_changed_columns",
    "at_threshold",
    "by_subgroup",
    "calibration",
    "decision_curve",
    "difference",
    "evaluate",
    "evaluate_fitted",
    "evaluate_risks",
    "logistic_regression",
    "neural_net",
    "observed_against_expected",
    "patients_needed",
    "recalibrate",
]
