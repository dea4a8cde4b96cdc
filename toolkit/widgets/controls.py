"""The controls that explorers are made of, and the panel that aligns them.

A control's `description` is its label, and its `tooltip` is the line of help shown beside it.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import ipywidgets
import traitlets

from toolkit.charts.theme import Names, in_words

_INPUT_WIDTH = "230px"


def _to_page(value: float, slider: "Slider") -> float:
    return round(value * slider.page_scale, 10)


def _from_page(shown: float, slider: "Slider") -> float:
    """Undo the page's rounding errors, such as 0.19999999999999998 for 0.2."""
    value = round(shown / slider.page_scale, 10)
    # The page moves a value from Python to the nearest step and sends it back. Nobody chose that.
    if abs(value - slider.value) <= slider.step / 2 + 1e-10:
        return slider.value
    return value


class Slider(ipywidgets.FloatSlider):
    """A slider whose value is the decimal number that it shows."""

    page_scale = 1
    value = traitlets.CFloat(0.0).tag(sync=True, to_json=_to_page, from_json=_from_page)
    min = traitlets.CFloat(0.0).tag(sync=True, to_json=_to_page)
    max = traitlets.CFloat(100.0).tag(sync=True, to_json=_to_page)
    step = traitlets.CFloat(0.1).tag(sync=True, to_json=_to_page)


class PercentSlider(Slider):
    """A proportion in Python and a percentage on the page, where "70" or "70%" can be typed."""

    page_scale = 100


def slider(
    label: str,
    value: float,
    low: float,
    high: float,
    step: float = 1,
    help: str = "",
    **traits: Any,
) -> ipywidgets.ValueWidget:
    """Make a slider. It holds whole numbers if `step` is an int."""
    settings = {"min": low, "max": high, "step": step, "description": label, "tooltip": help}
    settings |= traits
    if isinstance(step, int):
        return ipywidgets.IntSlider(value, **settings)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    return Slider(value, readout_format=f".{decimals}f", **settings)


def percent_slider(
    label: str, value: float, low: float = 0, high: float = 1, help: str = ""
) -> PercentSlider:
    """Make a slider for a proportion, in steps of 1%."""
    control = PercentSlider(
        value, min=low, max=high, step=0.01, readout_format=".0f", description=label, tooltip=help
    )
    return control.add_class("toolkit-percent")


def _index_to_page(index: int | None, dropdown: "Dropdown") -> int | None:
    values = [value for _, value in dropdown.options]
    if index is None and None in values:
        return values.index(None)
    return index


class Dropdown(ipywidgets.Dropdown):
    """A dropdown that shows the option whose value is None, where ipywidgets shows a blank."""

    index = traitlets.Int(None, allow_none=True).tag(sync=True, to_json=_index_to_page)


def _options(values: Iterable[Any]) -> list[tuple[str, Any]]:
    if isinstance(values, Mapping):
        return list(values.items())
    return [(str(value), value) for value in values]


def choice(label: str, values: Iterable[Any], help: str = "", **traits: Any) -> Dropdown:
    """Make a dropdown of values, or of a mapping from the words to show to the values."""
    return Dropdown(options=_options(values), description=label, tooltip=help, **traits)


def ordered_choice(
    label: str, values: Iterable[Any], value: Any, help: str = ""
) -> ipywidgets.SelectionSlider:
    """Make a slider that runs through a list of values."""
    return ipywidgets.SelectionSlider(
        options=_options(values), value=value, description=label, tooltip=help
    )


def columns(names: Iterable[Hashable], dictionary: Names) -> dict[str, Hashable]:
    """Give the options for a choice among columns, which are shown in words."""
    return {in_words(name, dictionary): name for name in names}


def align(control: Any, label_width: str) -> None:
    """Give a control's label and its input the same widths as all the others."""
    control.style.description_width = label_width
    control.layout.width = f"calc({label_width} + {_INPUT_WIDTH})"


def help_line(text: str) -> ipywidgets.Label:
    """Make the line of help that stands beside a control."""
    return ipywidgets.Label(text).add_class("toolkit-help")


def grid(controls: Iterable[Any]) -> ipywidgets.GridBox:
    """Lay out controls one below another, each beside its line of help."""
    children = []
    for control in controls:
        children.append(control)
        if control.tooltip:
            children.append(help_line(control.tooltip))
    return ipywidgets.GridBox(children).add_class("toolkit-controls")


def value_text(control: Any) -> str:
    """Write a control's value as the page shows it."""
    if isinstance(control, PercentSlider):
        return f"{100 * control.value:.3g}%"
    if isinstance(control, ipywidgets.SelectMultiple):
        return ", ".join(control.label)
    if hasattr(control, "options"):
        return next((label for label, value in control.options if value == control.value), "")
    if isinstance(control.value, float):
        return f"{control.value:.4g}"
    return str(control.value)
