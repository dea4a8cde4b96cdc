"""PhysioNet 2012."""

from sklearn.base import BaseEstimator

from toolkit import evaluation
from toolkit.course.key import Key
from toolkit.datasets import fetch_physionet2012
from toolkit.trees import BoostedC45Classifier, C45Classifier


def train_and_test(model: BaseEstimator, test_set: str = "b") -> evaluation.Evaluation:
    """Fit a model to set A, and evaluate it on the given set."""
    training = fetch_physionet2012("a")
    test = fetch_physionet2012(test_set)
    return evaluation.evaluate_fitted(model.fit(training.X, training.y), test.X, test.y)


def exercise_1() -> Key:
    # These are the settings that the notebook's grid search chooses.
    small_tree = C45Classifier(
        max_leaves=15,
        criterion="gain",
        group_levels=True,
        min_cases=100,
        teacher=evaluation.logistic_regression(),
    )
    predictions = train_and_test(small_tree).predictions
    died = predictions["true"] == "died"
    alarm = predictions["score"] >= 0.15
    return Key(
        alarm[died].mean(),
        {
            "That is the proportion of the alarms that end in death. Start from the deaths.": (
                died[alarm].mean()
            ),
            "That is the proportion among all stays. Keep only the deaths.": alarm.mean(),
            "That is at the usual threshold of 50%. Compare `score` with 0.15.": (
                (predictions["predicted"][died] == "died").mean()
            ),
        },
        hint="Among the rows where `true` is 'died', how often is `score` 0.15 or more?",
    )


def exercise_2() -> Key:
    on_a = train_and_test(C45Classifier(), "a").metrics["value"]
    on_b = train_and_test(C45Classifier(), "b").metrics["value"]
    return Key(
        on_a["auc"],
        {
            "That is on set B. Evaluate it on set A.": on_b["auc"],
            "That is its sensitivity. Read the row `auc`.": on_a["sensitivity"],
        },
        hint="Use `evaluation.evaluate_fitted`, because `evaluate` would fit the tree again and "
        "hold patients out.",
    )


def exercise_3() -> Key:
    predictions = train_and_test(BoostedC45Classifier()).predictions
    died = predictions["true"] == "died"
    highest = predictions["score"].nlargest(800)
    lowest = predictions["score"].nsmallest(800)
    return Key(
        died[highest.index].mean(),
        {
            "That is their proportion of all the deaths. Divide by 800.": (
                died[highest.index].sum() / died.sum()
            ),
            "Those are the 800 lowest risks.": died[lowest.index].mean(),
        },
        hint='`boosted_predictions.nlargest(800, "score")` gives their rows. Count the outcomes '
        "in `true`, and not the risks in `score`.",
    )
