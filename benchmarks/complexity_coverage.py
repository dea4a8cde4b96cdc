"""How often `profile`'s 95% intervals hold the truth: `python -m benchmarks.complexity_coverage`.

The truth is a measure's mean over other cohorts of the same size from the same population.
"""

import numpy as np
import pandas as pd

from toolkit import complexity

N, COHORTS, OTHERS = 200, 100, 400
random = np.random.default_rng(0)


def overlapping() -> tuple:
    y = random.random(N) < 0.3
    return random.normal(size=(N, 6)) + np.outer(y, [1, 0.7, 0.4, 0, 0, 0]), y, "all"


def mixed() -> tuple:
    y = random.choice(3, N, p=[0.5, 0.35, 0.15])
    X = pd.DataFrame(random.lognormal(np.outer(y, [0.75, 0.35, 0]), 0.5))
    X["ward"] = ((y + random.integers(3, size=N)) % 4).astype(str)
    return X.mask(random.random(X.shape) < 0.1), y, "all"


def visits() -> tuple:
    y, ids = random.random(N // 4) < 0.4, np.arange(N) // 4
    patients = random.normal(size=(N // 4, 4)) + np.outer(y, [2, 1, 0, 0])
    return patients[ids] + random.normal(size=(N, 4)) / 2, y[ids], "all", ids


def rare() -> tuple:
    y = random.random(N) < 0.08
    return random.normal(size=(N, 4)) + np.outer(y, [2.5, 2.5, 0, 0]), y, "all"


covered = {}
for cohort in overlapping, mixed, visits, rare:
    truth = pd.DataFrame([complexity.measure(*cohort()) for _ in range(OTHERS)]).mean()
    tables = [complexity.profile(*cohort(), n_shuffles=1).table for _ in range(COHORTS)]
    held = [truth.between(table["low"] - 1e-12, table["high"] + 1e-12) for table in tables]
    covered[cohort.__name__] = pd.DataFrame(held).mean()
print(pd.DataFrame(covered).round(2).to_string())
