"""Checking an answer to an exercise.

The keys are beside the notebooks: exercise 1.2 is the function `exercise_2` in
`notebooks/keys/notebook_01.py`. It takes whatever the notebook passes after the answer, and returns
a `Key`. A file of keys is loaded once, so that it can cache a study that several exercises share.
"""

import importlib.util
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from toolkit.course.handout import notebook_folder

if TYPE_CHECKING:
    from toolkit.course.key import Key


def check(exercise: str, answer: object, *given: object) -> None:
    """Print whether an answer is right and, if it is not, what is wrong with it.

    Parameters
    ----------
    exercise : str
        The number in the exercise's heading, such as "2.1".
    answer : object
        The student's answer. Three dots (`...`) mean that there is none yet.
    *given : object
        Anything that the exercise's key needs in order to work out the right answer.

    Examples
    --------
    >>> check("2.1", ...)
    Exercise 2.1: not answered yet. Put your answer in place of the three dots.
    >>> check("2.1", 4 / 22)
    Exercise 2.1: right, 0.182.
    >>> check("2.1", 22 / 4)
    Exercise 2.1: not yet. That is upside down: ...
    """
    make_key = find_exercise(exercise)
    if answer is ...:
        verdict = "not answered yet. Put your answer in place of the three dots."
    else:
        verdict = make_key(*given).judge(answer)
    print(f"Exercise {exercise}: {verdict}")


def find_exercise(exercise: str) -> Callable[..., "Key"]:
    """The function that makes an exercise's key."""
    numbers = re.fullmatch(r"(\d+)\.(\d+)", str(exercise))
    if numbers:
        functions = _load_keys(int(numbers[1]))
        name = f"exercise_{numbers[2]}"
        if name in functions:
            return functions[name]
    raise ValueError(
        f"The course has no exercise {exercise!r}. Give the number in its heading, such as '1.2'."
    )


@cache
def _load_keys(notebook: int) -> dict[str, Callable[..., "Key"]]:
    """What a notebook's file of keys defines, or nothing if the course has no such notebook."""
    path = notebook_folder() / "keys" / f"notebook_{notebook:02}.py"
    if not path.is_file():
        return {}
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)
