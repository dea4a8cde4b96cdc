"""How often `evaluate`'s 95% intervals hold the truth: `python -m benchmarks.coverage`.

The truth is how models do on many new simulated patients: models trained on four fifths of
"this cohort", which is what the intervals are for, or on "any cohort" of that size.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from toolkit import evaluation, neighbors, trees
from toolkit.evaluation.metrics import classification_metrics

N, COHORTS = 200, 400
random = np.random.default_rng(0)


def cohort(n: int) -> tuple[np.ndarray, np.ndarray]:
    y = (random.random(n) < 0.3).astype(int)
    return random.normal(size=(n, 6)) + np.outer(y, [1, 0.7, 0.4, 0, 0, 0]), y


def on_new_patients(model: Any, X: np.ndarray, y: np.ndarray) -> pd.Series:
    parts = [random.permutation(N)[: N * 4 // 5] for _ in range(10)]
    new, truth = cohort(4000)
    scores = np.array([clone(model).fit(X[part], y[part]).predict_proba(new) for part in parts])
    return classification_metrics(scores.argmax(2), scores, truth, np.arange(4000), 1, True)[
        "value"
    ]


covered = {}
for model in [LogisticRegression(), neighbors.IBkClassifier(), trees.C45Classifier()]:
    cohorts = [cohort(N) for _ in range(COHORTS)]
    truths = pd.DataFrame([on_new_patients(model, *each) for each in cohorts])
    results = [evaluation.evaluate(model, *each).metrics for each in cohorts]
    low, high = (np.array([result[end] for result in results]) for end in ("low", "high"))
    for name, truth in [("this cohort", truths), ("any cohort", truths * 0 + truths.mean())]:
        covered[name, type(model).__name__] = ((truth >= low) & (truth <= high)).mean()
print(pd.DataFrame(covered).sort_index(axis=1).round(2).to_string())
