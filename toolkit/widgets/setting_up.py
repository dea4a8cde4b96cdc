"""The workbench's first steps: a file, and what its columns are."""

from typing import Any

import pandas as pd
from ipywidgets import Checkbox, FloatText, SelectMultiple, Text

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
LONG = ("test", "value", "time", "since", "until")
_NONE = {"(none)": None}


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
        "by": choice("Patient id", _NONE),
        "method": choice("Several rows: take", ["summary", "mean", "median", "medoid"]),
        "any_row": Checkbox(description="One positive row makes a patient positive", indent=False),
        "test": choice("Long table: test", _NONE),
        "value": choice("Its value", _NONE),
        "time": choice("Its time", _NONE),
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
    """The arguments of `studies.prepare`, without those that change nothing."""
    by = state["by"]
    options = {"outcome": state["outcome"]} | ({} if by is None else {"by": by})
    for name in ("leave_out", "categories"):
        if names := [column for column in state[name] if column != by]:
            options[name] = names
    if state["test"] is None and (by is None or table[by].is_unique):
        return options
    if state["any_row"]:
        options["mixed_labels"] = state["positive"]
    if state["test"] is None:
        return options | {"method": state["method"]}
    if state["value"] is None or state["time"] is None:
        raise ValueError("Choose the columns of the test's value and of its time.")
    until = state["until"] if kind_of(table[state["time"]]) == "number" else f"{state['until']:g}h"
    return (
        options
        | {name: state[name] for name in LONG[1:-1]}
        | {"variable": state["test"], "window": (None, until)}
    )
