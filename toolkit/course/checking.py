"""Checking an answer to an exercise."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def check(exercise: str, answer: Any, *given: Any) -> None:
    """Print whether an answer is right and, if it is not, what is wrong with it.

    `given` is what the exercise is about, from which the right answer is worked out.

    Examples
    --------
    >>> check("2.1", ..., [0, 1, 6, 7])
    Exercise 2.1: not answered yet. Put your answer in place of the three dots.
    >>> check("2.1", 4 / 22, [0, 1, 6, 7])
    Exercise 2.1: right, 0.182.
    >>> check("2.1", 22 / 4, [0, 1, 6, 7])
    Exercise 2.1: not yet. That is upside down: friends go above the line, and enemies below.
    """
    make_key = find(exercise)
    if answer is ...:
        verdict = "not answered yet. Put your answer in place of the three dots."
    else:
        verdict = make_key(*given).judge(answer)
    print(f"Exercise {exercise}: {verdict}")


def find(exercise: str) -> Any:
    """The function that makes an exercise's key."""
    if numbers := re.fullmatch(r"(\d+)\.(\d+)", str(exercise)):
        name = f"toolkit.course.keys.notebook_{int(numbers[1]):02}"
        if find_spec(name) and (found := vars(import_module(name)).get(f"exercise_{numbers[2]}")):
            return found
    raise ValueError(
        f"The course has no exercise {exercise!r}. Give the number in its heading, such as '1.2'."
    )
