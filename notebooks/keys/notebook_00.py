"""The tour."""

from toolkit.course.key import Key
from toolkit.datasets import load_wdbc
from toolkit.evaluation import evaluate
from toolkit.trees import C45Classifier


def exercise_1() -> Key:
    y = load_wdbc().y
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


def exercise_2() -> Key:
    tumours = load_wdbc()
    tree = C45Classifier().fit(tumours.X, tumours.y)
    first, second, *_ = (line.strip("| ") for line in tree.export_text().splitlines())
    return Key(
        first.split(" <=")[0],
        {
            "That is the whole question. Give only the column's name.": first,
            "That is the second question. The first is not indented.": second.split(" <=")[0],
        },
        hint="Read the first line, up to the sign.",
    )


def exercise_3() -> Key:
    tumours = load_wdbc()
    tree = C45Classifier().fit(tumours.X, tumours.y)
    result = evaluate(C45Classifier(), tumours.X, tumours.y)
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
