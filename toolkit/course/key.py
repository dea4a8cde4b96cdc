"""The right answer to an exercise, and the wrong ones that it can explain."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


@dataclass
class Key:
    """What an exercise expects.

    Attributes
    ----------
    right : a number, a name, True or False, a list of these in order, or a set of them
    mistakes : maps what to tell the student to the wrong answer that calls for it
    hint : what to say of any other wrong answer
    within : how far from the truth a number may be
    """

    right: Any
    mistakes: dict[str, Any] = field(default_factory=dict)
    hint: str = ""
    within: float = 0.005

    def judge(self, answer: Any) -> str:
        """The verdict. It gives away the right answer only to one who has found it."""
        right = _plain(self.right)
        answer = _like(right, answer)
        if self._same(answer, right):
            return f"right, {_shown(right)}."
        for diagnosis, mistake in self.mistakes.items():
            if self._same(answer, _like(right, mistake)):
                return f"not yet. {diagnosis}"
        return f"not yet. {self._fault(answer, right)} {self.hint}".strip()

    def _same(self, one: Any, other: Any) -> bool:
        if _kind(one) != _kind(other):
            return False
        if isinstance(one, list):
            return len(one) == len(other) and all(map(self._same, one, other))
        if isinstance(one, set):
            return set(map(_folded, one)) == set(map(_folded, other))
        if isinstance(one, str):
            return _folded(one) == _folded(other)
        return isinstance(one, Real) and abs(one - other) <= self.within + 1e-9

    def _fault(self, answer: Any, right: Any) -> str:
        """What can be said of a wrong answer that no one foresaw."""
        if _kind(answer) != _kind(right):
            return f"The answer should be {_kind(right)}, and yours is {_kind(answer)}."
        if isinstance(right, set):
            yours, ours = set(map(_folded, answer)), set(map(_folded, right))
            return f"Missing: {len(ours - yours)}. Not wanted: {len(yours - ours)}."
        if isinstance(right, list):
            if len(answer) != len(right):
                return f"The list should hold {len(right)} values, and yours has {len(answer)}."
            first = list(map(self._same, answer, right)).index(False)
            return f"Look at value {first + 1}. {self._fault(answer[first], right[first])}"
        if isinstance(right, str | bool):
            return f"It is not {answer!r}."
        if self._same(answer / 100, right) and 0 < right <= 1 < answer:
            return "That is a percentage. Give a share, between 0 and 1."
        return f"{_shown(answer)} is too {'high' if answer > right else 'low'}."


def _plain(value: Any) -> Any:
    """Python's own numbers and lists, for those of NumPy and pandas."""
    if isinstance(value, pd.DataFrame):
        value = value.to_numpy()
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    return [_plain(each) for each in value] if isinstance(value, list | tuple | range) else value


def _like(right: Any, answer: Any) -> Any:
    """The answer in the form of the right one, where that changes nothing of its meaning."""
    answer = _plain(answer)
    if isinstance(right, set) and isinstance(answer, list):
        return set(map(str, answer))
    while isinstance(answer, list) and len(answer) == 1 and not isinstance(right, list):
        (answer,) = answer
    return answer


def _kind(value: Any) -> str:
    if isinstance(value, float) and np.isnan(value):
        return "a gap (NaN)"
    kinds = {bool: "True or False", Real: "one number", str: "text", list: "a list", set: "a set"}
    names = (name for kind, name in kinds.items() if isinstance(value, kind))
    return next(names, f"of the type {type(value).__name__}")


def _folded(name: Any) -> str:
    return str(name).strip().casefold()


def _shown(value: Any) -> str:
    if isinstance(value, set):
        return ", ".join(sorted(map(str, value)))
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{round(value, 3):g}" if isinstance(value, float) else str(value)
