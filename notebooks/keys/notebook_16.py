"""NHANES."""

import pandas as pd

from toolkit.course.key import Key
from toolkit.evaluation import Evaluation


def exercise_1(result: Evaluation) -> Key:
    ill, called = (result.predictions[name] == "apnea" for name in ("true", "predicted"))
    return Key(
        ill[called].mean(),
        {
            "That is the sensitivity. Go down the column of predicted cases, not along the row.": (
                called[ill].mean()
            ),
            "That is the proportion of false alarms. Give the rest.": 1 - ill[called].mean(),
            "Divide by all who were classified as positive, rightly or wrongly.": (
                (ill & called).sum() / (~ill & called).sum()
            ),
        },
        hint="Both counts that you need are in the left column.",
    )


def exercise_2(given: pd.DataFrame) -> Key:
    observed, expected = (given["true"] == "apnea").sum(), given["score"].sum()
    return Key(
        observed / expected,
        {
            "That is upside down: the cases observed go above the line.": expected / observed,
            "The cases expected are the sum of the probabilities, not the count of alarms.": (
                observed / (given["predicted"] == "apnea").sum()
            ),
        },
        hint="Count the people with apnea, and divide by the sum of `score`.",
    )


def exercise_3(result: Evaluation, sex: pd.Series) -> Key:
    given, men = result.predictions, sex == "male"
    well, right = given["true"] != "apnea", given["true"] == given["predicted"]
    return Key(
        right[well & men].mean(),
        {
            "That is for both sexes together.": right[well].mean(),
            "That is for the women.": right[well & ~men].mean(),
            "That is the men's false alarms. Give the rest.": 1 - right[well & men].mean(),
        },
        hint="Give `evaluate_fitted` the men's rows of `second.X` and `second.y`.",
    )
