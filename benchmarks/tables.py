"""The simulated tables that everything is timed on."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.preprocessing import minmax_scale


def table(n: int, d: int, kind: str = "") -> tuple[pd.DataFrame, np.ndarray]:
    """The kind "mixed" cuts half the columns to five levels and blanks a tenth of the cells."""
    X, y = make_classification(
        n,
        d,
        n_informative=d // 2,
        n_classes=10 if kind == "10 classes" else 2,
        flip_y=0.05,
        random_state=0,
    )
    X = pd.DataFrame(minmax_scale(X)).add_prefix("x")
    if kind == "mixed":
        for name in X.columns[::2]:
            X[name] = pd.qcut(X[name], 5, labels=list("abcde")).cat.as_unordered()
        X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    return (X.round(1) if kind == "rounded" else X), y


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    """For a peer that takes no text. This is done outside its timing."""
    codes = {n: c.cat.codes.where(c.notna()) for n, c in X.select_dtypes("category").items()}
    return np.ascontiguousarray(X.assign(**codes), dtype=float)
