import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.course.trials import try_wrong_answers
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


@pytest.mark.parametrize(
    "right, mistake, within, answer, diagnosed",
    [
        (67, 9, 5, 9, True),
        (67, 9, 5, 7, False),
        (67, 9, 5, 6.7, False),
        (37, 0.3675, 1, 0.368, True),
        (37, 0.3675, 1, 0.37, True),
        (37, 0.3675, 1, 0.4, False),
        (37, 0.3675, 1, 0.632, False),
        (37, 63.25, 1, 63, True),
        (0.11, 0.125, 0.005, 0.128, False),
        (0.11, 0.31428, 0.005, 0.3142, True),
        (0.526, 0.531, 0.002, 0.53, False),
        (0.54, 0.5, 0.005, 0.5, True),
        (1000, 5000, 0.005, 5001, False),
        ([1, 2], [9, 2], 1, [8, 2], False),
    ],
)
def test_an_answer_near_a_mistake_is_not_taken_for_it(right, mistake, within, answer, diagnosed):
    verdict = Key(right, {"Diagnosis.": mistake}, within=within).judge(answer)
    assert verdict.startswith("not yet. ")
    assert ("Diagnosis." in verdict) == diagnosed


def test_an_answer_that_two_mistakes_give_is_not_diagnosed():
    key = Key(0.9, {"First.": 0.331, "Second.": 0.334})
    assert key.judge(0.331) == "not yet. First."
    assert key.judge(0.33) == "not yet. 0.33 is too low."


@pytest.mark.parametrize(
    "right, within, answer, needed",
    [
        (0.184, 0.005, 0.2, "2 decimals"),
        (0.184, 0.001, 0.18, "3 decimals"),
        (4.37, 0.05, 4, "1 decimal"),
        ([0.184, 2], 0.005, [0.2, 2], "2 decimals"),
    ],
)
def test_a_right_answer_with_too_few_decimals_is_told_so(right, within, answer, needed):
    verdict = Key(right, within=within).judge(answer)
    assert verdict == f"not yet. That is rounded too much to check. Give at least {needed}."


@given(st.floats(0.06, 0.94), st.sampled_from([0.0006, 0.001, 0.002, 0.005, 0.01]))
def test_a_rounded_right_answer_is_never_too_high_or_too_low(right, within):
    key = Key(right, within=within)
    for decimals in range(1, 5):
        verdict = key.judge(round(right, decimals))
        if not verdict.startswith("right, "):
            needed = int(verdict.split()[-2])
            assert needed > decimals
            assert key.judge(round(right, needed)).startswith("right, ")


@pytest.mark.parametrize("mistakes", [{"A.": 0.502}, {"A.": 0.1, "B.": 0.103}])
def test_the_trial_of_a_key_fails_if_its_answers_overlap(mistakes, monkeypatch):
    key = Key(0.5, mistakes, hint="Count again.")
    monkeypatch.setattr("toolkit.course.checking.find_exercise", lambda _: lambda: key)
    with pytest.raises(AssertionError, match=r"'A\.' is "):
        try_wrong_answers("2.1", ...)


@pytest.mark.parametrize("exercise", ["2.9", "77.1", "two", "2.1.os"])
def test_an_unknown_exercise_is_refused(exercise):
    with pytest.raises(ValueError, match="no exercise"):
        course.check(exercise, ...)
