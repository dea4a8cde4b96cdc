"""How much longer the trees take on ten times the rows. For n log n that is about 12.5 times."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from benchmarks.measuring import apart, cost
from benchmarks.tables import table
from toolkit import trees

MODELS = [
    trees.C45Classifier(),
    trees.C45RulesClassifier(),
    trees.ForestClassifier(100),
    trees.BoostedC45Classifier(),
]
SIZES = [10_000, 100_000]


def seconds(model: BaseEstimator, n_rows: int, proportion_missing: float) -> float:
    X, y = table(n_rows, 20)
    X = X.mask(np.random.default_rng(0).random(X.shape) < proportion_missing)
    model.fit(X, y)  # loads the compiled code
    return cost(partial(model.fit, X, y), budget=1.5).seconds


def growth() -> Iterator[str]:
    yield f"| Model | Missing values | {SIZES[0]:,} × 20, s | {SIZES[1]:,} × 20, s | Growth |"
    yield "|---" * 5 + "|"
    for model in MODELS:
        for proportion in (0, 0.3):
            small, large = (apart(seconds, model, n_rows, proportion) for n_rows in SIZES)
            times = f"{small:.2g} | {large:.2g} | {large / small:.0f}×"
            yield f"| `{model}` | {proportion:.0%} | {times} |"
