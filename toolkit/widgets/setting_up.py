"""The workbench's first steps: a file, and what its columns are."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from ipywidgets import Checkbox, FloatText, SelectMultiple, Text

from toolkit.io.cells import mostly_numbers
from toolkit.tables.checks import is_id_name, is_patient_id_name
from toolkit.tables.encoding import kind_of
from toolkit.widgets.explorer import choice

READING = {
    "sheet": "Sheet",
    "header_line": "Header line",
    "decimal": "Decimal mark",
    "date_format": "Date format",
    "sep": "Separator",
    "encoding": "Encoding",
}
_NONE, _STRAYS = {"(none)": None}, " is mostly numbers but "
_HINTS = {
    _STRAYS: "Or pick it under “Text that is numbers”.",
    "mixed_labels=": "Here, tick “One positive row makes a patient positive”.",
    **{
        f" {name}=": f"Here, that is “{words}”, under “How to read it”."
        for name, words in READING.items()
    },
}


def reading_controls() -> dict[str, Any]:
    return {
        name: Text(description=words, continuous_update=False) for name, words in READING.items()
    }


def column_controls() -> dict[str, Any]:
    return {
        "outcome": choice("Outcome", _NONE),
        "positive": choice("Positive class", _NONE),
        "leave_out": SelectMultiple(description="Leave out", rows=5),
        "categories": SelectMultiple(description="Numbers that are codes", rows=5),
        "numbers": SelectMultiple(description="Text that is numbers", rows=3),
        "by": choice("Patient id", _NONE),
        "method": choice("Several rows: take", ["summary", "mean", "median", "medoid"]),
        "any_row": Checkbox(description="One positive row makes a patient positive", indent=False),
        "test": choice("Long table: test", _NONE),
        "value": choice("Its value", _NONE),
        "time": choice("Time of each row", _NONE),
        "since": choice("Counted from", _NONE),
        "until": FloatText(24, description="Known until (hours, for dates)"),
    }


def offer(control: Any, options: dict[str, Any], default: Any) -> None:
    """New options. What was chosen stays, if it is still there."""
    values, several = list(options.values()), isinstance(control, SelectMultiple)
    if several:
        chosen = [value for value in values if value in (*control.value, *default)]
    else:
        chosen = control.value if control.value is not None and control.value in values else default
    control.options = list(options.items())
    control.value = chosen


def offer_columns(controls: dict[str, Any], table: pd.DataFrame) -> None:
    """Ids, dates, and text of so many levels that it may be names, start as left out."""
    kinds = {name: kind_of(cells) for name, cells in table.items()}
    names = {str(name): name for name in table}
    ids = sorted(filter(is_id_name, table), key=lambda name: not is_patient_id_name(name))
    offer(controls["by"], _NONE | names, next(iter(ids), None))
    for name in ("outcome", "test", "value", "time", "since"):
        offer(controls[name], _NONE | names, None)
    most = min(20, 0.8 * (table[ids[0]].nunique() if ids else len(table)))
    text = [name for name in table if kinds[name] == "nominal" and table[name].nunique() > most]
    dates = [name for name in table if kinds[name] == "date"]
    typed = {f"{name} ({kind})": name for name, kind in kinds.items()}
    offer(controls["leave_out"], typed, [*ids, *text, *dates])
    offer(controls["categories"], {str(k): k for k in table if kinds[k] == "number"}, [])
    dressed = [k for k in table if kinds[k] == "nominal" and k not in ids]
    offer(controls["numbers"], {str(k): k for k in dressed if mostly_numbers(table[k])}, [])


def show_needed(controls: dict[str, Any], table: pd.DataFrame | None) -> None:
    """Hide the controls that this table has no use for."""
    by = controls["by"].value
    repeats = table is not None and by is not None and not table[by].is_unique
    long, timed = (controls[name].value is not None for name in ("test", "time"))
    needed = dict.fromkeys(["any_row", "test", "time"], repeats or long)
    needed |= dict.fromkeys(["since", "until"], timed and needed["time"])
    needed |= {"method": repeats and not long, "value": long}
    needed |= {name: bool(controls[name].options) for name in ("categories", "numbers")}
    needed |= dict.fromkeys(["outcome", "positive", "by", "leave_out"], table is not None)
    for name, shown in needed.items():
        controls[name].layout.display = None if shown else "none"


def with_hints(messages: Iterable[str], numbers: Iterable[Any]) -> list[str]:
    """Where a message speaks of code, name the control. Drop those on columns since mended."""
    mended = tuple(f"Column {name!r}{_STRAYS}" for name in numbers)
    return [
        " ".join([text, *(hint for words, hint in _HINTS.items() if words in text)])
        for text in messages
        if not text.startswith(mended)
    ]


def offer_classes(control: Any, outcomes: pd.Series, anew: bool) -> None:
    counts = outcomes.value_counts()
    if not 2 <= (counts > 0).sum() <= 20:
        raise ValueError(
            f"{outcomes.name!r} has {(counts > 0).sum():,} distinct values. Choose an outcome of 2 "
            "to 20 classes."
        )
    labels = counts[counts > 0].index.tolist()
    offer(control, {str(label): label for label in labels}, labels[-1])
    if anew:  # a 1 in one outcome says nothing of another's
        control.value = labels[-1]


def preparation(state: dict[str, Any], table: pd.DataFrame) -> dict[str, Any]:
    """The keywords of `studies.prepare`, without those that change nothing."""
    by = state["by"]
    options = {} if by is None else {"by": by}
    for name in ("leave_out", "categories", "numbers"):
        if names := [column for column in state[name] if column != by]:
            options[name] = names
    if state["numbers"] and state["decimal"]:
        options["decimal"] = state["decimal"]
    if state["test"] is None and (by is None or table[by].is_unique):
        return options
    if state["any_row"]:
        options["mixed_labels"] = state["positive"]
    if state["test"] is None:
        options["method"] = state["method"]
    elif state["value"] is None or state["time"] is None:
        raise ValueError("Choose the columns of the test's value and of its time.")
    else:
        options |= {"variable": state["test"], "value": state["value"]}
    if (time := state["time"]) is not None:
        until = state["until"] if kind_of(table[time]) == "number" else f"{state['until']:g}h"
        options |= {"time": time, "since": state["since"], "window": (None, until)}
    return options
