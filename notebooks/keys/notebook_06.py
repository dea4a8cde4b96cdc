"""The random forest."""

import pandas as pd

from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.trees import ForestClassifier


def exercise_1(n_trees: int, n_rows: int) -> Key:
    missed = (1 - 1 / n_rows) ** n_rows
    return Key(
        round(n_trees * missed),
        {
            "That is how many trees do draw it.": n_trees * (1 - missed),
            "That is the chance for one tree. Multiply by the trees.": missed,
            "That is for a single draw. All of a tree's draws must miss it.": (
                n_trees * (1 - 1 / n_rows)
            ),
        },
        hint="Find the chance that one draw misses it, then that all of one tree's draws do.",
        within=1,
    )


def exercise_2(forest: ForestClassifier, y: pd.Series) -> Key:
    share = (forest.oob_votes_["malignant"] / forest.oob_votes_.sum(axis=1)).dropna()
    benign, malignant = share[y == "benign"], share[y == "malignant"]
    return Key(
        (benign < 0.2).mean(),
        {
            "That is the sensitivity. Specificity is about the benign tumours.": (
                (malignant >= 0.2).mean()
            ),
            "That is at half of the votes. Move *Votes needed* first.": (benign < 0.5).mean(),
            "That is the proportion of false alarms, or 1 minus specificity.": (
                (benign >= 0.2).mean()
            ),
        },
        hint="Set `explorer.threshold`, then read `explorer.figures`.",
        within=0.002,
    )


def exercise_3(tumours: Dataset) -> Key:
    X, y = tumours.X, tumours.y
    bagged, usual = (
        ForestClassifier(100, n, calibrate=False).fit(X, y) for n in (X.shape[1], "sqrt")
    )
    return Key(
        bagged.oob_error_,
        {
            "That is the usual forest's. `max_features` must be the number of columns.": (
                usual.oob_error_
            ),
            "That is the accuracy.": 1 - bagged.oob_error_,
            "That is the error on rows that the trees have seen.": 1 - bagged.score(X, y),
        },
        hint="Fit `trees.ForestClassifier(100, max_features=..., calibrate=False)` on all tumours.",
        within=0.0006,
    )
