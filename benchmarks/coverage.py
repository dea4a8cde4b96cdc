"""How often `evaluate`'s 95% intervals hold the truth: `python -m benchmarks.coverage [COHORTS]`.

The truth is how the model that is fitted on the whole simulated cohort does on many new patients.
A false alarm is a p below 0.05 between two models whose variables are equally informative.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from toolkit import evaluation


class Scenario(NamedTuple):
    n_patients: int
    prevalence: float
    separation: float  # of the classes' means, in standard deviations
    rows_each: int = 1


SCENARIOS = {
    "No signal": Scenario(200, 0.3, 0),
    "Weak signal": Scenario(200, 0.3, 0.55),
    "Strong signal": Scenario(200, 0.3, 1.6),
    "12 events, no signal": Scenario(100, 0.12, 0),
    "12 events, signal": Scenario(100, 0.12, 1.2),
    "3 rows each, no signal": Scenario(120, 0.3, 0, 3),
    "3 rows each, signal": Scenario(120, 0.3, 0.8, 3),
}
N_COLUMNS = 8
OTHER_METRICS = ["accuracy", "sensitivity", "specificity", "average_precision", "rmse"]


def draw(scenario: Scenario, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Simulate two equally informative sets of variables, the outcomes and the patient ids."""
    patients = np.arange(scenario.n_patients).repeat(scenario.rows_each)
    y = (patients < scenario.prevalence * scenario.n_patients).astype(int)
    direction = np.r_[0.8, 0.6, np.zeros(N_COLUMNS - 2)]
    own = random.normal(size=(2, scenario.n_patients, N_COLUMNS))[:, patients]
    noise = 0.8 * own + 0.6 * random.normal(size=own.shape)
    return *(noise + np.outer(y, scenario.separation * direction)), y, patients


def coverage(model: BaseEstimator, scenario: Scenario, n_cohorts: int) -> pd.Series:
    random = np.random.default_rng(3)
    new_X, _, new_y, _ = draw(scenario._replace(n_patients=20_000, rows_each=1), random)
    outcomes = []
    for _ in range(n_cohorts):
        *tables, y, patients = draw(scenario, random)
        results = [evaluation.evaluate(model, X, y, patients) for X in tables]
        is_alarm = evaluation.difference(*results).at["auc", "p"] < 0.05
        for X, result in zip(tables, results, strict=True):
            fitted = clone(model).fit(X, y)
            truth = evaluation.evaluate_fitted(fitted, new_X, new_y).metrics["value"]
            if scenario.separation == 0:
                truth["auc"] = 0.5
            holds = truth.between(result.metrics["low"] - 1e-9, result.metrics["high"] + 1e-9)
            outcomes.append({"false alarms": is_alarm, **holds})
    return 100 * pd.DataFrame(outcomes).mean()[["auc", "false alarms", *OTHER_METRICS]]


if __name__ == "__main__":
    n_cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for title, scenario in SCENARIOS.items():
        percentages = coverage(evaluation.logistic_regression(), scenario, n_cohorts)
        print(title, percentages.round(1).to_dict(), flush=True)
