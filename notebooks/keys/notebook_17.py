"""Validation."""

from toolkit.course.key import Key
from toolkit.evaluation import Evaluation, calibration


def exercise_1(tree: Evaluation, line: Evaluation) -> Key:
    own, other = (calibration(result).metrics["value"] for result in (tree, line))
    return Key(
        own["slope"],
        {
            "That is the regression's slope. Pass `tree`.": other["slope"],
            "That is the intercept, which says whether the risks are too high.": own["intercept"],
            "That is the Brier score.": own["brier"],
        },
        hint="`evaluation.calibration` returns a result whose `metrics` has a row for it.",
    )


def exercise_2(patients: int, threshold: float, found: int, false_alarms: int) -> Key:
    odds = threshold / (1 - threshold)
    net = found - false_alarms * odds
    return Key(
        net / patients,
        {
            "A false alarm weighs the odds of the threshold, not the threshold itself.": (
                (found - false_alarms * threshold) / patients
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


def exercise_3(sensitivity: float, specificity: float, ward: float, icu: float) -> Key:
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
            "Survivors raise an alarm at 1 less the specificity.": ppv(ward, specificity),
        },
        hint="Take 1,000 patients of that ward, and count their true and their false alarms.",
    )
