"""The tables that everything is timed on: simulated, unless a real one is named."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.preprocessing import minmax_scale

from toolkit import datasets

REAL = {
    "Wisconsin": datasets.load_wdbc,
    "PhysioNet": datasets.fetch_physionet2012,
    "NHANES": datasets.fetch_nhanes_sleep,
    "Musk": datasets.fetch_musk,
    "CBIS-DDSM": datasets.fetch_cbis_ddsm,
}


def table(n: int, d: int, kind: str = "") -> tuple[pd.DataFrame, np.ndarray]:
    """The kind "mixed" cuts half the columns to five levels and blanks a tenth of the cells."""
    if kind in REAL:
        data = REAL[kind]()
        return data.X.iloc[:n, :d].reset_index(drop=True), pd.factorize(data.y, sort=True)[0][:n]
    n_classes = int(kind.split()[0]) if kind.endswith("classes") else 2
    X, y = make_classification(
        n, d, n_informative=d // 2, n_classes=n_classes, flip_y=0.05, random_state=0
    )
    X, random = pd.DataFrame(minmax_scale(X)).add_prefix("x"), np.random.default_rng(0)
    if kind == "mixed":
        for name in X.columns[::2]:
            X[name] = pd.qcut(X[name], 5, labels=list("abcde")).cat.as_unordered()
    if kind in ("mixed", "half missing"):
        X = X.mask(random.random(X.shape) < (0.1 if kind == "mixed" else 0.5))
    if kind == "1,000 levels":
        X["x0"] = "code " + pd.qcut(X["x0"], 1000, labels=False).astype("str")
    if kind in ("duplicates", "sorted"):
        rows = random.integers(n // 50, size=n) if kind == "duplicates" else np.lexsort([X.x1, y])
        X, y = X.iloc[rows].reset_index(drop=True), y[rows]
    return (X.round(1) if kind == "rounded" else X), y


def as_numbers(X: pd.DataFrame, filled: bool = False) -> np.ndarray:
    """For a peer that takes no text, or no gaps. This is done outside its timing."""
    X = X.fillna(X.mode().iloc[0]) if filled and X.isna().any(axis=None) else X
    text = X.select_dtypes(exclude="number").astype("category")
    codes = {name: cells.cat.codes.where(cells.notna()) for name, cells in text.items()}
    return np.ascontiguousarray(X.assign(**codes), dtype=float)
