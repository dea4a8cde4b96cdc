"""Validation."""

from sklearn.model_selection import GridSearchCV

from toolkit.course.key import Key
from toolkit.datasets import make_icu
from toolkit.evaluation import calibration, evaluate
from toolkit.trees import C45Classifier


def exercise_1() -> Key:
    icu = make_icu()
    X = icu.X[icu.variable_sets["expert"]]
    search = GridSearchCV(C45Classifier(), {"min_cases": [5, 15, 40]}, scoring="roc_auc", cv=3)
    own = calibration(evaluate(search, X, icu.y, n_repeats=1)).metrics["value"]
    return Key(
        own["slope"],
        {
            "That is the intercept, which says whether the risks are too high.": own["intercept"],
            "That is the Brier score.": own["brier"],
        },
        hint="`evaluation.calibration` returns a result whose `metrics` has a row for it.",
    )


def exercise_2() -> Key:
    patients, threshold, found, false_alarms = 200, 0.4, 34, 36
    odds = threshold / (1 - threshold)
    net = found - false_alarms * odds
    return Key(
        net / patients,
        {
            "A false alarm weighs the odds of the threshold, not the threshold itself.": (
                (found - false_alarms * threshold) / patients
            ),
            "That uses the odds of 20%, from the worked case. The threshold here is 40%.": (
                (found - false_alarms * 0.25) / patients
            ),
            "That makes a false alarm as bad as a miss.": (found - false_alarms) / patients,
            "The odds are upside down: under 50%, a false alarm weighs less than a miss.": (
                (found - false_alarms / odds) / patients
            ),
            "Divide by all the patients, not by the alarms.": net / (found + false_alarms),
            "That is a number of patients. Give it as a proportion of all.": net,
        },
        hint="Weigh the false alarms, take them from the deaths found, then divide.",
    )


def exercise_3() -> Key:
    sensitivity, specificity, ward, icu = 0.76, 0.77, 0.05, 0.225

    def ppv(prevalence: float, false_rate: float) -> float:
        true = prevalence * sensitivity
        return true / (true + (1 - prevalence) * false_rate)

    return Key(
        ppv(ward, 1 - specificity),
        {
            "That is the ICU's. With fewer deaths, more alarms are false.": ppv(
                icu, 1 - specificity
            ),
            "That is the proportion of deaths with an alarm, not of alarms with a death.": (
                sensitivity
            ),
            "Survivors raise an alarm at a rate of 1 minus the specificity.": ppv(
                ward, specificity
            ),
        },
        hint="Take 1,000 patients of that ward, and count their true and their false alarms.",
    )
