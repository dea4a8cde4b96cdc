"""The random forest."""

from toolkit import datasets
from toolkit.course.key import Key
from toolkit.trees import ForestClassifier


def exercise_1() -> Key:
    n_trees = 500
    n_rows = 500
    missed = (1 - 1 / n_rows) ** n_rows
    return Key(
        round(n_trees * missed),
        {
            "That is how many trees do draw it.": n_trees * (1 - missed),
            "That is the probability for one tree. Multiply it by the number of trees.": missed,
            "That is for a single draw. All of a tree's draws must miss it.": (
                n_trees * (1 - 1 / n_rows)
            ),
        },
        hint="Find the probability that one sample misses it, and multiply by the trees.",
        within=1,
    )


def exercise_2() -> Key:
    tumours = datasets.load_wdbc()
    forest = ForestClassifier(100, max_features=5, calibrate=False)
    votes = forest.fit(tumours.X, tumours.y).oob_votes_
    for_malignant = votes["malignant"] / votes.sum(axis=1)
    benign = for_malignant[tumours.y == "benign"]
    malignant = for_malignant[tumours.y == "malignant"]
    return Key(
        (benign < 0.2).mean(),
        {
            "That is the sensitivity. Specificity is about the benign tumours.": (
                (malignant >= 0.2).mean()
            ),
            "That is at a threshold of 50%. Move Threshold first.": (benign < 0.5).mean(),
            "That is the proportion of false positives, or 1 minus the specificity.": (
                (benign >= 0.2).mean()
            ),
        },
        hint="Check that all three controls are as the exercise says, and read `explorer.figures`.",
        within=0.002,
    )


def exercise_3() -> Key:
    tumours = datasets.load_wdbc()
    X, y = tumours.X, tumours.y
    bagged = ForestClassifier(100, max_features=30, calibrate=False).fit(X, y)
    usual = ForestClassifier(100, calibrate=False).fit(X, y)
    calibrated = ForestClassifier(100, max_features=30).fit(X, y)
    return Key(
        bagged.oob_error_,
        {
            "That is the usual forest's. `max_features` must be the number of columns.": (
                usual.oob_error_
            ),
            "That is the calibrated forest's. Pass `calibrate=False`.": calibrated.oob_error_,
            "That is the accuracy. The error is 1 minus that.": 1 - bagged.oob_error_,
        },
        hint="Copy the line that made `bagging`, and fit it on `tumours.X` and `tumours.y`.",
        within=0.0006,
    )
