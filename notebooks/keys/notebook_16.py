"""NHANES."""

from functools import cache

import pandas as pd

from toolkit import aggregation, datasets, evaluation
from toolkit.course.key import Key


@cache
def _later_cycle() -> pd.DataFrame:
    """Each person of 2007-2008, with the prediction of the model fitted to 2005-2006."""
    first = datasets.fetch_nhanes_sleep("2005-2006")
    second = datasets.fetch_nhanes_sleep("2007-2008")
    model = aggregation.WOWAClassifier(positive="apnea", sensitivity=0.8).fit(first.X, first.y)
    predictions = evaluation.evaluate_fitted(model, second.X, second.y).predictions
    return pd.DataFrame(
        {
            "has_apnea": predictions["true"] == "apnea",
            "is_positive": predictions["predicted"] == "apnea",
            "probability": predictions["score"],
            "is_male": second.X["sex"] == "male",
        }
    )


def exercise_1() -> Key:
    people = _later_cycle()
    has_apnea = people["has_apnea"]
    is_positive = people["is_positive"]
    ppv = has_apnea[is_positive].mean()
    return Key(
        ppv,
        {
            "That is the sensitivity. Divide by all who were predicted to have apnea.": (
                is_positive[has_apnea].mean()
            ),
            "That is the proportion of positive results that are false. Give the rest.": 1 - ppv,
            "Divide by all the positives, and not only by the false ones.": ppv / (1 - ppv),
        },
        hint="Both counts that you need are in the left column of the confusion matrix.",
    )


def exercise_2() -> Key:
    people = _later_cycle()
    observed = people["has_apnea"].sum()
    expected = people["probability"].sum()
    return Key(
        observed / expected,
        {
            "That is upside down. Divide the observed by the expected.": expected / observed,
            "The number expected is the sum of the probabilities, not the count of positives.": (
                observed / people["is_positive"].sum()
            ),
        },
        hint='Count the rows where `true` is "apnea", and divide by the sum of `score`.',
    )


def exercise_3() -> Key:
    people = _later_cycle()
    without_apnea = people[~people["has_apnea"]]
    is_negative = ~without_apnea["is_positive"]
    is_male = without_apnea["is_male"]
    return Key(
        is_negative[is_male].mean(),
        {
            "That is for both sexes together.": is_negative.mean(),
            "That is for the women.": is_negative[~is_male].mean(),
            "That is the men's false positive rate. The specificity is 1 minus that.": (
                1 - is_negative[is_male].mean()
            ),
        },
        hint=(
            "Give `evaluate_fitted` the model, `second.X[is_male]` and `second.y[is_male]`, and "
            "look at the result's `metrics`."
        ),
    )
