"""Shaping the labels of a linguistic variable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ipywidgets import FloatSlider

from toolkit import charts, fuzzy
from toolkit.tables.flags import ANSWERS
from toolkit.widgets.explorer import Explorer, choice


class MembershipEditor(Explorer):
    """Move the borders between labels, soften them, and read off a mark.

    The controls are `mark`, `shape`, `hedge`, and `border_1`, `width_1` and so on. `variable` is
    the `LinguisticVariable` on show. A width is narrowed if the next border leaves it no room.

    Examples
    --------
    >>> editor = MembershipEditor(["normal", "fever"], 34, 42, border_1=38, width_1=2)
    >>> editor.variable.memberships(38.5).tolist()
    [0.25, 0.75]
    """

    _label_width = "125px"

    def __init__(
        self, labels: Sequence[str] = ANSWERS, low: float = 1, high: float = 5, **state: Any
    ) -> None:
        if len(labels) < 2 or not -np.inf < low < high < np.inf:
            raise ValueError("Give two labels or more, and a low end under the high one.")
        self._line, apart = (list(labels), low, high), (high - low) / (len(labels) - 1)
        step = 10.0 ** round(np.log10((high - low) / 60))
        span = {"min": low, "max": high, "step": step}
        controls = {
            "mark": FloatSlider(low + 0.425 * (high - low), description="Mark", **span),
            "shape": choice("Sides", ["straight", "smooth"]),
        }
        for n, label in enumerate(labels[1:], 1):
            controls[f"border_{n}"] = FloatSlider(
                low + (n - 0.5) * apart, description=f"“{label}” from", **span
            )
            controls[f"width_{n}"] = FloatSlider(
                apart, max=2 * apart, step=step, description="over a width of"
            )
        controls["hedge"] = choice("Hedge on each label", ["none", *fuzzy.HEDGES])
        super().__init__(controls, **state)

    @property
    def variable(self) -> fuzzy.LinguisticVariable:
        (labels, low, high), state = self._line, self.state
        borders, widths = (
            np.array([state[f"{part}_{n}"] for n in range(1, len(labels))])
            for part in ("border", "width")
        )
        room = (2 * np.diff(borders) / (widths[:-1] + widths[1:]).clip(1e-300)).clip(0, 1)
        widths = widths * np.minimum(np.r_[1, room], np.r_[room, 1])
        sets = fuzzy.partition(
            labels, borders.tolist(), widths, low, high, self.shape == "smooth"
        ).sets
        if self.hedge != "none":
            sets = {label: fuzzy.hedge(self.hedge, each) for label, each in sets.items()}
        return fuzzy.LinguisticVariable(sets, low, high)

    def chart(self) -> Any:
        return charts.memberships(self.variable, self.mark)
