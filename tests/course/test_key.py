import numpy as np
import pandas as pd
import pytest

from toolkit import course
from toolkit.course.key import Key


@pytest.mark.parametrize(
    "right, answer",
    [
        (0.184, 0.18),
        (np.float64(0.184), pd.Series([0.18])),
        (3, np.int64(3)),
        ("Highest area", " highest Area"),
        (np.True_, True),
        (pd.Series([1.0, 2.0]), (1, 2)),
        ({"age", "gcs"}, pd.Index(["gcs", "age"])),
        ({1, 2}, [2, 1]),
    ],
)
def test_a_right_answer_may_come_in_any_container(right, answer):
    assert Key(right).judge(answer).startswith("right, ")


@pytest.mark.parametrize(
    "right, answer, verdict",
    [
        (0.184, 0.19, "0.19 is too high."),
        (0.184, 0, "0 is too low."),
        (0.184, 18.4, "That is a percentage. Give a proportion, between 0 and 1."),
        (0.184, "0.184", "The answer should be one number, and yours is text."),
        (0.184, np.nan, "The answer should be one number, and yours is a missing value (NaN)."),
        (0.184, pd.NA, "The answer should be one number, and yours is of the type NAType."),
        (1, True, "The answer should be one number, and yours is True or False."),
        ("mean", "median", "It is not 'median'."),
        ([1, 2], [2, 1], "Look at value 1. 2 is too high."),
        ([1, 2], [1, 2, 3], "The list should hold 2 values, and yours has 3."),
        ({"a", "b", "c"}, ["a", "d"], "Missing: 2. Not wanted: 1."),
    ],
)
def test_a_wrong_answer_is_told_what_is_wrong_and_not_what_is_right(right, answer, verdict):
    assert Key(right, hint="Count again.").judge(answer) == f"not yet. {verdict} Count again."


def test_a_foreseen_mistake_gets_its_own_diagnosis():
    key = Key(0.25, {"Divide by the rows.": 1 / 3, "Count one edge.": 0.5}, "Draw it.")
    assert key.judge(0.33) == "not yet. Divide by the rows."
    assert key.judge(0.5) == "not yet. Count one edge."


@pytest.mark.parametrize("exercise", ["2.9", "77.1", "two", "2.1.os"])
def test_an_unknown_exercise_is_refused(exercise):
    with pytest.raises(ValueError, match="no exercise"):
        course.check(exercise, ...)
