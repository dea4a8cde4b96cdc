"""Risk models."""

import math

from toolkit.course.key import Key


def risk(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def exercise_1() -> Key:
    log_odds = -4 + 0.03 * 80 + 0.9
    return Key(
        risk(log_odds),
        {
            "Those are the log odds. Turn them into a risk.": log_odds,
            "Those are the odds. The risk is odds / (1 + odds).": math.exp(log_odds),
            "That is the probability of surviving. Check the sign.": 1 - risk(log_odds),
            "The patient is ventilated, so add that weight too.": risk(log_odds - 0.9),
        },
        hint="Add up the log odds z first. The risk is 1 / (1 + exp(-z)).",
    )


def exercise_2() -> Key:
    return Key(
        math.exp(0.3),
        {
            "That is the odds ratio for one year.": math.exp(0.03),
            "That is the change in the log odds. Take its exponential.": 0.3,
            "Odds ratios multiply: ten years is the ratio to the power of 10.": 10 * math.exp(0.03),
        },
        hint="Ten years add ten times the weight to the log odds.",
    )


def exercise_3() -> Key:
    return Key(
        0.31,
        {
            "That is the total. Look up its risk.": 5,
            "Only one band of a variable applies, so the age scores once.": 0.42,
            "A coma score of 8 is under 9, so it scores too.": 0.09,
        },
        hint="Add the points of the one band that applies in each row, then read off the risk.",
    )
