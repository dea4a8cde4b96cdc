"""The fastest libraries for trees, and whether ours are as accurate as they are.

They bin numbers or work in float32, so their models differ from ours. A ratio of times is fair only
if the metrics on held-out rows are as good.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from benchmarks.risk import held_out_metrics
from benchmarks.tables import as_numbers, table
from toolkit import trees


def lightgbm_boosting(X: pd.DataFrame, y: np.ndarray) -> BaseEstimator:
    """100 trees of depth 3."""
    from lightgbm import LGBMClassifier

    return LGBMClassifier(max_depth=3, num_leaves=8, n_jobs=-1, verbose=-1)


def lightgbm_tree(X: pd.DataFrame, y: np.ndarray) -> BaseEstimator:
    """One tree, with as many leaves as C4.5's has after pruning."""
    from lightgbm import LGBMClassifier

    n_leaves = max(trees.C45Classifier().fit(X, y).n_leaves_, 2)
    settings = {"n_estimators": 1, "learning_rate": 1, "min_child_samples": 2}
    return LGBMClassifier(num_leaves=n_leaves, n_jobs=-1, verbose=-1, **settings)


def intelex_forest(X: pd.DataFrame, y: np.ndarray) -> BaseEstimator:
    """500 trees. It takes no missing values."""
    from sklearnex.ensemble import RandomForestClassifier

    return RandomForestClassifier(500, n_jobs=-1, random_state=0)


PHYSIONET = (4_000, 200, "PhysioNet")
COMPARISONS: list[tuple[BaseEstimator, Callable[..., BaseEstimator], list[tuple]]] = [
    (
        trees.BoostedC45Classifier(),
        lightgbm_boosting,
        [PHYSIONET, (5_000, 20), (100_000, 20), (100_000, 20, "mixed")],
    ),
    (
        trees.ForestClassifier(),
        intelex_forest,
        [(500, 30, "Wisconsin"), PHYSIONET, (10_000, 20), (5_000, 40, "mixed")],
    ),
    (trees.C45Classifier(), lightgbm_tree, [PHYSIONET, (100_000, 20), (100_000, 20, "mixed")]),
]


def accuracies() -> Iterator[str]:
    """The rows of a table of the mean AUC and Brier skill over five folds."""
    yield "| Model | Table | AUC, ours and the peer's | Brier skill, ours and the peer's |"
    yield "|---" * 4 + "|"
    for model, make_peer, shapes in COMPARISONS:
        for shape in shapes:
            X, y = table(*shape)
            numbers = as_numbers(X, filled=make_peer is intelex_forest)
            folds = np.random.default_rng(0).permutation(len(y)) % 5
            our_metrics = []
            peer_metrics = []
            for fold in range(5):
                train, test = folds != fold, folds == fold
                peer = make_peer(X[train], y[train])
                our_metrics.append(
                    held_out_metrics(model, (X[train], y[train]), (X[test], y[test]))
                )
                peer_metrics.append(
                    held_out_metrics(peer, (numbers[train], y[train]), (numbers[test], y[test]))
                )
            ours, theirs = pd.DataFrame(our_metrics).mean(), pd.DataFrame(peer_metrics).mean()
            size = ", ".join([f"{len(X):,} × {X.shape[1]:,}", *shape[2:]])
            yield (
                f"| `{type(model).__name__}` | {size} | {ours['auc']:.3f}, {theirs['auc']:.3f} "
                f"| {ours['brier_skill']:.3f}, {theirs['brier_skill']:.3f} |"
            )
