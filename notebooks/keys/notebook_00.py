"""The tour."""

import pandas as pd

from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.evaluation import Evaluation
from toolkit.trees import C45Classifier


def exercise_1(y: pd.Series) -> Key:
    counts = y.value_counts()
    return Key(
        counts["malignant"] / len(y),
        {
            "That is the proportion of benign tumours.": counts["benign"] / len(y),
            "That is their number. Divide it by the number of tumours.": counts["malignant"],
            "Divide by all the tumours, not by the benign ones.": (
                counts["malignant"] / counts["benign"]
            ),
        },
        hint="`tumours.y.value_counts()` counts each class.",
    )


def exercise_2(tree: C45Classifier) -> Key:
    first, second, *_ = (line.strip("| ") for line in tree.export_text().splitlines())
    return Key(
        first.split(" <=")[0],
        {
            "That is the whole question. Give only the column's name.": first,
            "That is the second question. The first is not indented.": second.split(" <=")[0],
        },
        hint="Read the first line, up to the sign.",
    )


def exercise_3(result: Evaluation, tree: C45Classifier, tumours: Dataset) -> Key:
    right = round(1000 * result.metrics.at["accuracy", "value"])
    return Key(
        1000 - right,
        {
            "That is its error on tumours that it has seen. New ones are harder.": (
                round(1000 * (1 - tree.score(tumours.X, tumours.y)))
            ),
            "That is how many it gets right.": right,
        },
        hint="Start from the accuracy that `evaluate` gave.",
        within=5,
    )
