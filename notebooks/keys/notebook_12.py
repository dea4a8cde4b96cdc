"""PhysioNet 2012."""

import pandas as pd

from toolkit import evaluation
from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.trees import C45Classifier


def exercise_1(given: pd.DataFrame) -> Key:
    died, alarm = given["true"] == "died", given["score"] >= 0.15
    return Key(
        alarm[died].mean(),
        {
            "That is the proportion of the alarms that end in death. Start from the deaths.": (
                died[alarm].mean()
            ),
            "That is the proportion among all stays. Keep only the deaths.": alarm.mean(),
            "That is at the usual threshold of 50%. Compare `score` with 0.15.": (
                (given["predicted"][died] == "died").mean()
            ),
        },
        hint="Among the rows where `true` is 'died', how often is `score` 0.15 or more?",
    )


def exercise_2(tree: C45Classifier, a: Dataset, on_b: evaluation.Evaluation) -> Key:
    metrics = evaluation.evaluate_fitted(tree, a.X, a.y).metrics["value"]
    return Key(
        metrics["auc"],
        {
            "That is on set B. Score it on set A.": on_b.metrics.at["auc", "value"],
            "That is its sensitivity. Read the row `auc`.": metrics["sensitivity"],
        },
        hint="Use `evaluate_fitted`. `evaluate` would fit it again and hold patients out.",
    )


def exercise_3(boosted: pd.DataFrame) -> Key:
    died, gravest = boosted["true"] == "died", boosted["score"].nlargest(800)
    return Key(
        died[gravest.index].mean(),
        {
            "That is the risk that the model gives them. Count what happened.": gravest.mean(),
            "That is their proportion of all the deaths. Divide by 800.": (
                died[gravest.index].sum() / died.sum()
            ),
            "Those are the 800 lowest risks.": died[boosted["score"].nsmallest(800).index].mean(),
        },
        hint='`boosted.nlargest(800, "score")` gives their rows.',
    )
