"""The workbench's steps: reading a file, saying what its columns are, and the views of it."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import pandas as pd
from ipywidgets import Checkbox, FloatText, SelectMultiple, Text

from toolkit import complexity, studies
from toolkit.aggregation import WOWAClassifier
from toolkit.datasets import Dataset
from toolkit.io.columns import mostly_numbers
from toolkit.studies import column_roles
from toolkit.tables.encoding import kind_of
from toolkit.tables.outcomes import positive_index
from toolkit.tables.roles import OTHER_ID, PATIENT_ID, PREDICTOR, unknown_codes
from toolkit.widgets.clustering import FuzzyExplorer, MapExplorer
from toolkit.widgets.cohort import CohortExplorer, Selector
from toolkit.widgets.controls import choice
from toolkit.widgets.display import Message
from toolkit.widgets.fuzzy import WeightTuner
from toolkit.widgets.trees import TreeExplorer

READING = {
    "sheet": "Sheet",
    "header_line": "Header line",
    "decimal": "Decimal mark",
    "date_format": "Date format",
    "sep": "Separator",
    "encoding": "Encoding",
}
_READING_HELP = {
    "sheet": "The name of a workbook's sheet.",
    "header_line": "The line that names the columns, or 0 for none.",
    "decimal": "A point or a comma.",
    "date_format": "Such as %d/%m/%Y.",
    "sep": "Such as a semicolon.",
    "encoding": "Such as cp1252.",
}
_NONE = {"(none)": None}
_FIND = {"(find it)": None, "(every row is another patient)": False}
# For each keyword argument that a message may name, where to find it in the workbench.
_HINTS = {
    "by": "Here, that is “Patient id”.",
    "roles": "Here, that is “Use as it is”.",
    "numbers": "Or pick it under “Text that is numbers”.",
    "mixed_labels": "Here, tick “One positive row makes a patient positive”.",
    **{
        name: f"Here, {name}= is “{words}”, under “How to read it”."
        for name, words in READING.items()
    },
}


def reading_controls() -> dict[str, Any]:
    return {
        name: Text(description=words, tooltip=_READING_HELP[name], continuous_update=False)
        for name, words in READING.items()
    }


def _several(label: str, rows: int, help: str) -> SelectMultiple:
    return SelectMultiple(description=label, rows=rows, tooltip=help)


def column_controls() -> dict[str, Any]:
    methods = ["summary", "mean", "median", "medoid"]
    return {
        "outcome": choice("Outcome", _NONE, "The column to predict."),
        "positive": choice("Positive class", _NONE, "The class to find."),
        "leave_out": _several(
            "Leave out", 5, "All that is known only afterwards. Hold Ctrl or ⌘ to choose several."
        ),
        "keep": _several("Use as it is", 3, "Columns that were left out, but should predict."),
        "categories": _several("Numbers that are codes", 3, "They become categories."),
        "numbers": _several("Text that is numbers", 3, "Such as “<0.5”. It becomes numbers."),
        "by": choice("Patient id", _FIND, "It keeps a patient's rows together."),
        "method": choice("Several rows: take", methods, "How a patient's rows become one."),
        "any_row": Checkbox(description="One positive row makes a patient positive", indent=False),
        "test": choice("Long table: test", _NONE, "If each row is one measurement, its name."),
        "value": choice("Its value", _NONE, "The result of the measurement."),
        "time": choice("Time of each row", _NONE, "Needed to leave out later rows."),
        "since": choice("Counted from", _NONE, "Such as the time of admission."),
        "until": FloatText(
            24, description="Known until (hours, for dates)", tooltip="Later rows are left out."
        ),
    }


def offer(control: Any, options: dict[str, Any], default: Any) -> None:
    """New options. What was chosen stays, if it is still there."""
    values = list(options.values())
    if isinstance(control, SelectMultiple):
        chosen = [value for value in values if value in (*control.value, *default)]
    else:
        chosen = control.value if control.value is not None and control.value in values else default
    control.options = list(options.items())
    control.value = chosen


def offer_columns(controls: dict[str, Any], table: pd.DataFrame) -> None:
    """Offer a new table's columns. Its ids and dates start as left out."""
    found = column_roles(table)
    kinds = found["kind"]
    roles = found["role"]
    names = {str(name): name for name in table}
    offer(controls["by"], _FIND | names, next(iter(found.index[roles == PATIENT_ID]), None))
    for name in ("outcome", "test", "value", "time", "since"):
        offer(controls[name], _NONE | names, None)
    is_left_out = roles.isin([PATIENT_ID, OTHER_ID]) | (kinds == "date")
    typed = {f"{name} ({kind})": name for name, kind in kinds.items()}
    offer(controls["leave_out"], typed, found.index[is_left_out])
    offer(controls["categories"], {str(k): k for k in table if kinds[k] == "number"}, [])
    text = [k for k in table if kind_of(table[k]) == "nominal" and roles[k] != PATIENT_ID]
    measured = found.index[kinds == "number as text"]
    text = [k for k in text if k in measured or mostly_numbers(table[k])]
    offer(controls["numbers"], {str(k): k for k in text}, measured)
    offer(controls["keep"], {}, [])


def offer_roles(controls: dict[str, Any], table: pd.DataFrame, outcome: Any) -> None:
    """With the outcome known, look again for the patient id, and list what can be overruled."""
    roles = column_roles(table, outcome)["role"]
    if controls["by"].value is None:
        controls["by"].value = next(iter(roles.index[roles == PATIENT_ID]), None)
    overruled = roles[~roles.isin([PREDICTOR, PATIENT_ID, "outcome"])]
    offer(controls["keep"], {f"{name} ({role})": name for name, role in overruled.items()}, [])


def show_needed(controls: dict[str, Any], table: pd.DataFrame | None) -> None:
    """Hide the controls that this table has no use for."""
    by = controls["by"].value
    repeats = table is not None and by in table and not table[by].is_unique
    long = controls["test"].value is not None
    timed = controls["time"].value is not None
    needed = dict.fromkeys(["any_row", "test", "time"], repeats or long)
    needed |= dict.fromkeys(["since", "until"], timed and needed["time"])
    needed |= {"method": repeats and not long, "value": long}
    needed |= {name: bool(controls[name].options) for name in ("keep", "categories", "numbers")}
    needed |= dict.fromkeys(["outcome", "positive", "by", "leave_out"], table is not None)
    for name, shown in needed.items():
        controls[name].layout.display = None if shown else "none"


def with_hints(messages: Iterable[Message], numbers: Collection[Any]) -> list[Message]:
    """Where a message names an argument, name its control. Drop those on columns since mended."""
    shown = []
    for message in messages:
        settings = getattr(message.cause, "settings", ())
        if "numbers" in settings and getattr(message.cause, "column", None) in numbers:
            continue
        if isinstance(message.cause, NextStep):
            message = message._replace(kind="hint")
        shown.append(message)
        shown += [Message("hint", _HINTS[name]) for name in settings if name in _HINTS]
    return shown


class NextStep(ValueError):
    """Nothing is wrong, but the user has a choice to make. It is shown as a hint."""


def offer_classes(control: Any, outcomes: pd.Series, anew: bool) -> None:
    counts = outcomes.value_counts()
    if not 2 <= (counts > 0).sum() <= 20:
        raise ValueError(
            f"{outcomes.name!r} has {(counts > 0).sum():,} distinct values. Choose an outcome of 2 "
            "to 20 classes."
        )
    counts = counts[counts > 0].sort_index(key=lambda labels: labels.astype(str))
    counts = counts.drop(unknown_codes(outcomes), errors="ignore")
    labels = counts.index.tolist()
    positive = labels[positive_index(labels, counts.to_numpy())]
    offer(control, {str(label): label for label in labels}, positive)
    if anew:  # a 1 in one outcome says nothing of another's
        control.value = positive


def preparation(state: dict[str, Any], table: pd.DataFrame) -> dict[str, Any]:
    """The keywords of `studies.prepare`, without those that change nothing."""
    by = state["by"]
    options = {} if by is None else {"by": by}
    for name in ("leave_out", "categories", "numbers"):
        overruled = state["keep"] if name == "leave_out" else ()
        names = [column for column in state[name] if column not in (by, *overruled)]
        if names:
            options[name] = names
    if state["keep"]:
        options["roles"] = dict.fromkeys(state["keep"], PREDICTOR)
    if state["numbers"] and state["decimal"]:
        options["decimal"] = state["decimal"]
    if state["test"] is None and (by not in table or table[by].is_unique):
        return options
    if state["any_row"]:
        options["mixed_labels"] = state["positive"]
    if state["test"] is None:
        options["method"] = state["method"]
    elif state["value"] is None or state["time"] is None:
        raise NextStep("Choose the columns of the test's value and of its time.")
    else:
        options |= {"variable": state["test"], "value": state["value"]}
    time = state["time"]
    if time is not None:
        until = state["until"] if kind_of(table[time]) == "number" else f"{state['until']:g}h"
        options |= {"time": time, "since": state["since"], "window": (None, until)}
    return options


class View(NamedTuple):
    title: str
    make: Callable[..., Any]
    options: Callable[[Any], dict[str, Any]] = lambda positive: {"positive": positive}

    @property
    def is_explorer(self) -> bool:
        return isinstance(self.make, type)

    def of(self, data: Dataset, positive: Any) -> Any:
        arguments = [data] if self.is_explorer else [data.X, data.y]
        return self.make(*arguments, **self.options(positive))

    def code(self, positive: Any) -> str:
        name = f"{self.make.__module__.split('.')[1]}.{self.make.__name__}"
        return call(name, "data" if self.is_explorer else "data.X, data.y", self.options(positive))


def call(name: str, first: str, options: dict[str, Any]) -> str:
    arguments = [first] if first else []
    arguments += [f"{key}={value!r}" for key, value in options.items()]
    return f"{name}({', '.join(arguments)})"


def steps(view: Any, first_state: dict[str, Any]) -> list[str]:
    """The lines that take a new explorer to where this one is."""
    learned = isinstance(view, WeightTuner) and view.has_learned
    lines = ["view.learn()"] if learned else []
    state = {k: v for k, v in view.state.items() if learned or v != first_state[k]}
    if state:
        lines.append(call("view.update", "", state))
    if isinstance(view, Selector):
        lines.append(f"view.selected = {view.selected.tolist()!r}")
    elif isinstance(view, TreeExplorer) and view.selected is not None:
        lines.append(f"view.selected = {view.selected}")
    return lines


VIEWS = {
    "profile": View("Profile", CohortExplorer),
    "complexity": View(
        "Complexity", complexity.profile, lambda _: {"measures": ["f1", "n1", "n2", "n3"]}
    ),
    "trees": View("Trees and rules", TreeExplorer),
    "map": View("Map", MapExplorer),
    "clusters": View("Fuzzy clusters", FuzzyExplorer, lambda _: {}),
    "wowa": View(
        "WOWA", WeightTuner, lambda positive: {"model": WOWAClassifier(positive=positive)}
    ),
    "models": View("Compare models", studies.validate),
}
