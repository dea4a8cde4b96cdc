"""OWA and WOWA."""

import pandas as pd

from toolkit import aggregation, datasets, evaluation
from toolkit.course.key import Key

ANSWERS = [0.7, 1.0, 0.3, 0.6]
IMPORTANCE = [0.1, 0.2, 0.3, 0.4]
RANK_WEIGHTS = [0.4, 0.3, 0.2, 0.1]


def exercise_1() -> Key:
    reversed_weights = RANK_WEIGHTS[::-1]
    return Key(
        aggregation.owa(ANSWERS, reversed_weights),
        {
            "That is a weighted mean. Sort the answers first, from the highest to the lowest.": (
                aggregation.weighted_mean(ANSWERS, reversed_weights)
            ),
            "That gives 0.4 to the worst answer, which is the highest. It should get 0.1.": (
                aggregation.owa(ANSWERS, RANK_WEIGHTS)
            ),
        },
        hint="Sort the answers from high to low, and weight them by 0.1, 0.2, 0.3 and 0.4.",
    )


def exercise_2() -> Key:
    def score(answers: list[float | None]) -> float:
        return float(aggregation.wowa(answers, IMPORTANCE, RANK_WEIGHTS))

    return Key(
        score([0.7, None, 0.3, 0.6]),
        {
            "A blank is not a 0, which would be a good answer. Use `None`.": (
                score([0.7, 0, 0.3, 0.6])
            ),
            "That is the score with all four answers. Leave out the answer on snoring.": (
                score([0.7, 1, 0.3, 0.6])
            ),
        },
        hint=(
            "Call `aggregation.wowa` with the answers `[0.7, None, 0.3, 0.6]`, all four "
            "importances and all four rank weights."
        ),
    )


def _expert_metrics(sensitivity: float) -> pd.Series:
    clinic = datasets.make_apnea()
    model = aggregation.WOWAClassifier(learner=None, positive="apnea", sensitivity=sensitivity)
    model.set_params(**datasets.apnea_expert())
    return evaluation.evaluate(model, clinic.X, clinic.y).metrics["value"]


def exercise_3() -> Key:
    metrics = _expert_metrics(0.75)
    return Key(
        metrics["specificity"],
        {
            "That is the sensitivity. Read the row for the specificity.": metrics["sensitivity"],
            "That is the false positive rate. The specificity is 1 minus that.": (
                1 - metrics["specificity"]
            ),
            "That is for a sensitivity of 90%. Make a model with `sensitivity=0.75`.": (
                _expert_metrics(0.9)["specificity"]
            ),
        },
        hint="Copy the cell that made and evaluated `model`, and change its `sensitivity`.",
    )
