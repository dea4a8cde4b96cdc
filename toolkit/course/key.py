"""The right answer to an exercise, and the wrong ones that it can explain."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from toolkit.tables.wording import counted

# bool comes first, because True is also a number.
_KINDS = {bool: "True or False", Real: "one number", str: "text", list: "a list", set: "a set"}


@dataclass
class Key:
    """What an exercise expects.

    Attributes
    ----------
    right : number, str, bool, list or set
        The right answer. The order matters in a list, and not in a set.
    mistakes : dict
        For each likely mistake, what to tell the student and the answer that the mistake gives.
        A number is diagnosed only if it is that answer, or that answer rounded to no fewer than
        two significant digits. Being near it is not enough.
    hint : str
        What to say about any other wrong answer.
    within : float, default=0.005
        How far from the right answer a number may be.
    """

    right: Any
    mistakes: dict[str, Any] = field(default_factory=dict)
    hint: str = ""
    within: float = 0.005

    def judge(self, answer: Any) -> str:
        """The verdict. It shows the right answer only to a student who has found it."""
        right = _to_builtin(self.right)
        answer = _in_form_of(right, answer)
        if self._matches(answer, right):
            return f"right, {_as_text(right)}."

        # A rounded answer that could be the right one is not taken for a rounded mistake, and an
        # answer that two mistakes could give does not show which of them was made.
        could_be_right = _compare(answer, right, self._is_right_but_for_rounding)
        is_mistake = _is_equal if could_be_right else self._is_mistake
        diagnoses = [
            diagnosis
            for diagnosis, mistake in self.mistakes.items()
            if _compare(answer, _in_form_of(right, mistake), is_mistake)
        ]
        if len(diagnoses) == 1:
            return f"not yet. {diagnoses[0]}"
        if could_be_right:
            return f"not yet. That is rounded too much to check. {self._ask_for_decimals()}"
        return f"not yet. {self._describe_difference(answer, right)} {self.hint}".strip()

    def _matches(self, answer: Any, right: Any) -> bool:
        return _compare(answer, right, self._is_within_tolerance)

    def _is_within_tolerance(self, number: float, expected: float) -> bool:
        return abs(number - expected) <= self.within + 1e-9

    def _is_mistake(self, number: float, mistake: float) -> bool:
        if not self._is_within_tolerance(number, mistake):
            return False
        # Working by hand with rounded intermediate values can change the fourth digit.
        if math.isclose(number, mistake, rel_tol=5e-4, abs_tol=1e-9):
            return True
        significant_digits = _digits(number).replace(".", "").lstrip("-0")
        return len(significant_digits) >= 2 and _is_rounding_of(number, mistake)

    def _is_right_but_for_rounding(self, number: float, right: float) -> bool:
        if self._is_within_tolerance(number, right):
            return True
        # Every proportion rounds to 0 or 1, so those two answers show nothing.
        if abs(right) < 1 and _decimals(number) == 0:
            return False
        return _is_rounding_of(number, right)

    def _ask_for_decimals(self) -> str:
        """Ask for enough decimals that rounding cannot take a right answer out of tolerance."""
        decimals = math.ceil(-math.log10(2 * self.within + 1e-9))
        return f"Give at least {counted(decimals, 'decimal')}."

    def _describe_difference(self, answer: Any, right: Any) -> str:
        """What can be said about a wrong answer that is not among the likely mistakes."""
        if _kind(answer) != _kind(right):
            return f"The answer should be {_kind(right)}, and yours is {_kind(answer)}."
        if isinstance(right, set):
            given = set(map(_normalise, answer))
            wanted = set(map(_normalise, right))
            return f"Missing: {len(wanted - given)}. Not wanted: {len(given - wanted)}."
        if isinstance(right, list):
            if len(answer) != len(right):
                return f"The list should hold {len(right)} values, and yours has {len(answer)}."
            index = list(map(self._matches, answer, right)).index(False)
            difference = self._describe_difference(answer[index], right[index])
            return f"Look at value {index + 1}. {difference}"
        if isinstance(right, str | bool):
            return f"It is not {answer!r}."
        if 0 < right <= 1 < answer and self._is_right_but_for_rounding(answer / 100, right):
            return "That is a percentage. Give a proportion, between 0 and 1."
        direction = "high" if answer > right else "low"
        return f"{_as_text(answer)} is too {direction}."


def _compare(answer: Any, expected: Any, same_number: Callable[[Any, Any], bool]) -> bool:
    """Whether two answers agree, where `same_number` decides whether two numbers do."""
    if _kind(answer) != _kind(expected):
        return False
    if isinstance(answer, list):
        if len(answer) != len(expected):
            return False
        pairs = zip(answer, expected, strict=True)
        return all(_compare(given, wanted, same_number) for given, wanted in pairs)
    if isinstance(answer, set):
        return set(map(_normalise, answer)) == set(map(_normalise, expected))
    if isinstance(answer, str | bool):
        return _normalise(answer) == _normalise(expected)
    return isinstance(answer, Real) and same_number(answer, expected)


def _is_equal(number: float, other: float) -> bool:
    return math.isclose(number, other, abs_tol=1e-9)


def _digits(number: float) -> str:
    """A number as someone would type it, with no exponent and no trailing zeros."""
    return np.format_float_positional(float(number), precision=10, trim="-")


def _decimals(number: float) -> int:
    return len(_digits(number).partition(".")[2])


def _is_rounding_of(number: float, exact: float) -> bool:
    """Whether `exact` gives `number`, when it is rounded to as many decimals as `number` has."""
    return abs(number - exact) <= 0.5 * 10 ** -_decimals(number) + 1e-12


def _to_builtin(value: Any) -> Any:
    """Convert the numbers and containers of NumPy and pandas to Python's numbers and lists."""
    if isinstance(value, pd.DataFrame):
        value = value.to_numpy()
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_to_builtin(item) for item in value]
    return value


def _in_form_of(right: Any, answer: Any) -> Any:
    """The answer in the same container as the right one, where that keeps its meaning."""
    answer = _to_builtin(answer)
    if isinstance(right, set) and isinstance(answer, list):
        return set(map(str, answer))
    while isinstance(answer, list) and len(answer) == 1 and not isinstance(right, list):
        answer = answer[0]
    return answer


def _kind(value: Any) -> str:
    if isinstance(value, float) and np.isnan(value):
        return "a missing value (NaN)"
    for kind, name in _KINDS.items():
        if isinstance(value, kind):
            return name
    return f"of the type {type(value).__name__}"


def _normalise(name: Any) -> str:
    return str(name).strip().casefold()


def _as_text(value: Any) -> str:
    if isinstance(value, set):
        return ", ".join(sorted(map(str, value)))
    if isinstance(value, list):
        return f"[{', '.join(map(_as_text, value))}]"
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    return str(value)
