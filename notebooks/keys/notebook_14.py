"""OWA and WOWA."""

from sklearn.base import clone

from toolkit import aggregation, evaluation
from toolkit.course.key import Key
from toolkit.datasets import Dataset


def exercise_1(answers: list[float], weights: list[float]) -> Key:
    return Key(
        aggregation.owa(answers, weights[::-1]),
        {
            "That is a weighted mean. Sort the answers first, the worst at the front.": (
                aggregation.weighted_mean(answers, weights[::-1])
            ),
            "That gives 0.4 to the worst answer, which is the highest.": (
                aggregation.owa(answers, weights)
            ),
        },
        hint="Sort the answers from high to low, and weigh them by 0.1, 0.2, 0.3 and 0.4.",
    )


def exercise_2(answers: list[float], importance: list[float], weights: list[float]) -> Key:
    def score(gone: float, instead: float | None) -> float:
        given = [instead if answer == gone else answer for answer in answers]
        return float(aggregation.wowa(given, importance, weights))

    return Key(
        score(max(answers), None),
        {
            "A blank is not a 0, which would be a good answer. Use `None`.": score(max(answers), 0),
            "You left out the mildest answer. The worst is the highest.": score(min(answers), None),
        },
        hint="Call `aggregation.wowa` as before, with `None` in place of the 1.",
    )


def exercise_3(
    model: aggregation.WOWAClassifier, clinic: Dataset, at_90: evaluation.Evaluation
) -> Key:
    modest = clone(model).set_params(sensitivity=0.75)
    metrics = evaluation.evaluate(modest, clinic.X, clinic.y).metrics["value"]
    return Key(
        metrics["specificity"],
        {
            "That is the proportion of the ill who are found. Read the specificity.": (
                metrics["sensitivity"]
            ),
            "That is the proportion of the well who are sent for a study. Give the rest.": (
                1 - metrics["specificity"]
            ),
            "That is the model that finds 90%. Make one with `sensitivity=0.75`.": (
                at_90.metrics.at["specificity", "value"]
            ),
        },
        hint="Copy the cell that made `model`, and change its `sensitivity`.",
    )
