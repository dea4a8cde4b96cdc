"""From a clinic's file to a validated model and a report."""

from collections.abc import Callable, Collection
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from ipywidgets import HTML, Accordion, Checkbox, FileUpload, HBox, Text, ToggleButtons, VBox

from toolkit import charts, io, report, studies
from toolkit.charts.gateway import quick_spec
from toolkit.datasets import Dataset
from toolkit.io.writing import whole_or_nothing
from toolkit.widgets import workbench_steps
from toolkit.widgets.cohort import Selector
from toolkit.widgets.controls import grid
from toolkit.widgets.display import ChartView, Message, as_html, as_text, attempt
from toolkit.widgets.explorer import Explorer, close_whole
from toolkit.widgets.trees import TreeExplorer
from toolkit.widgets.workbench_steps import VIEWS, call, steps

_STEPS = ["read", "prepare", "narrow"]


class Workbench(Explorer):
    """Open a file, say what its columns are, and run every study on it.

    The controls are `outcome`, `positive`, `by`, `leave_out`, `keep`, `categories` and `numbers`;
    for several rows per patient, `any_row`, `time`, `since`, `until`, and `method` or else a long
    table's `test` and `value`; `view`, which is "profile", "complexity", "trees", "map",
    "clusters", "wowa" or "models"; `only_selected`; and `path` with `read_table`'s keywords, as
    text. `keep` holds columns to use as they are, whatever `studies.column_roles` found.

    Parameters
    ----------
    table : a DataFrame, a Dataset or a path, or None to open or upload a file

    Attributes
    ----------
    table, data : what was read, and the `Dataset` that the views get
    shown : the explorer or the result on show
    selected : the patients last selected in any view
    code : the lines of Python that give what is on show

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> bench = Workbench(load_wdbc().frame, outcome="diagnosis", view="models")
    >>> print(bench.code)
    from toolkit import complexity, io, studies, widgets
    data = studies.prepare(table, 'diagnosis')
    view = studies.validate(data.X, data.y, positive='malignant')
    view
    """

    def __init__(self, table: Any = None, **state: Any) -> None:
        self.table: Any = None
        self.shown: Any = None
        self._source: Any = None  # a DataFrame or an upload
        self._selected = self._preset = pd.Index([])  # a view may open with a selection of its own
        self._made, self._first_states = dict[str, Any](), dict[str, Any]()
        self._panels: dict[str, VBox] = {}  # they stay on the page, which is slow to build one
        self._keys: dict[str, Any] = {}  # what each step last worked from
        self._warnings: dict[str, list[Message]] = {}
        self._story, self._code, self._stage = HTML(), HTML(), VBox()
        path = Text(description="File", placeholder="Its path, then Enter", continuous_update=False)
        reading, columns = workbench_steps.reading_controls(), workbench_steps.column_controls()
        columns["numbers"].observe(self._keep_numbers, "value")
        titles = [(view.title, name) for name, view in VIEWS.items()]
        views = ToggleButtons(options=titles, description="View", style={"button_width": "auto"})
        only = Checkbox(description="Only the selected patients", indent=False)
        upload = FileUpload(description="Upload")
        upload.observe(lambda _: self._respond(lambda: self._open(upload.value[0])), "value")
        super().__init__({"path": path, **reading, **columns, "view": views, "only_selected": only})
        views.layout.width = "auto"
        upload.add_class("toolkit-beside")
        self.children = (
            grid([path, upload]),
            Accordion([grid(reading.values())], titles=["How to read it, if a message asks"]),
            grid(columns.values()),
            self._story,
            views,
            HBox([only, self._button("Write the report", self._save_anew)]),
            self._background,
            self._notice,
            self._stage,
            Accordion([self._code], titles=["The same in Python"]),
        )
        if isinstance(table, Dataset):
            aside = [*table.outcomes, *table.aside]
            state = {"outcome": table.label, "by": table.by, "leave_out": aside} | state
            table = table.frame
        if isinstance(table, str | PathLike):
            state = {"path": str(table)} | state
        elif isinstance(table, pd.DataFrame):
            self._source = table
        elif table is not None:
            raise TypeError(f"Give a DataFrame, a Dataset or a path, not a {type(table).__name__}.")
        self.update(**state)

    def _arrange(self, controls: dict[str, Any], folded: Collection[str]) -> list[Any]:
        return []  # its controls stand between its other parts, so __init__ lays them out

    def update(self, **state: Any) -> None:
        """Set controls, the earlier steps first, and wait for the result."""
        self._set({n: state.pop(n) for n in ("path", *workbench_steps.READING) if n in state})
        if not self._guarded(self._read) and self.table is None and "outcome" in state:
            raise ValueError(self.message)
        self._set({"outcome": state.pop("outcome")} if "outcome" in state else {})
        self._guarded(self._classes)
        super().update(**state)

    def _open(self, upload: Any) -> None:
        self._set({"path": ""})
        self._source = upload
        self._keys.pop("read", None)
        self._redraw()

    def _keep_numbers(self, change: Any) -> None:
        """Such a column was left out at first for its many levels, and is now wanted."""
        leave_out, wanted = self._controls["leave_out"], set(change.new) - set(change.old)
        with self._quietly():
            leave_out.value = [name for name in leave_out.value if name not in wanted]

    def _guarded(self, step: Callable[[], Any]) -> bool:
        """Take a step. Its error, and each step's last warnings, show in place."""
        problem, warned = attempt(step)
        if warned:
            self._warnings[step.__name__] = warned
        self._say(
            workbench_steps.with_hints(chain(problem, *self._warnings.values()), self.numbers)
        )
        return not problem

    def _is_new(self, step: str, key: Any) -> bool:
        """Whether a step has new work. If so, the later ones have too."""
        if self._keys.get(step, self) == key:
            return False
        for later in _STEPS[_STEPS.index(step) :]:
            self._keys.pop(later, None)
        self._warnings = {} if step == "read" else {"_read": self._warnings.get("_read", [])}
        self._clear()
        panels, self._panels, self._made, self._stage.children = self._panels, {}, {}, ()
        for panel in panels.values():
            close_whole(panel)
        return True

    def _clear(self) -> None:
        self._selected = self.selected
        self.shown = None
        for panel in self._panels.values():
            panel.layout.display = "none"
        self._write_code()

    def _redraw(self) -> None:
        self._background.stop()
        self._clear()
        if all(map(self._guarded, [self._read, self._classes, self._prepare])):
            self._guarded(self._show)
        else:
            self._story.value = ""
            self._keys.pop("narrow", None)  # so that no report is of earlier choices
        self._save_picture()

    def _read(self) -> None:
        options = {name: text for name in workbench_steps.READING if (text := getattr(self, name))}
        if "header_line" in options:
            options["header_line"] = int(options["header_line"])
        if self._is_new("read", key := (self.path, options)):
            if (source := self.path or self._source) is None:
                raise workbench_steps.NextStep("Give a file's path, or upload one.")
            given = isinstance(source, pd.DataFrame)
            self.table = source if given else io.read_table(source, **options)
            name = "" if given else self.path or source["name"]
            self._opening = ["table = " + call("io.read_table", repr(name), options)] * bool(name)
            with self._quietly():
                workbench_steps.offer_columns(self._controls, self.table)
            self._keys["read"] = key

    def _classes(self) -> None:
        workbench_steps.show_needed(self._controls, self.table)
        if self.outcome is None:
            raise workbench_steps.NextStep(
                "Choose the outcome, and leave out all that is known only after it. Hold Ctrl or ⌘ "
                "to add to a list."
            )
        with self._quietly():
            workbench_steps.offer_classes(
                self._controls["positive"],
                self.table[self.outcome],
                self._keys.get("outcome") != self.outcome,
            )
            if self._keys.get("roles") != (self._keys["read"], id(self.table), self.outcome):
                workbench_steps.offer_roles(self._controls, self.table, self.outcome)
                workbench_steps.show_needed(self._controls, self.table)
        self._keys["roles"] = self._keys["read"], id(self.table), self.outcome
        self._keys["outcome"] = self.outcome

    def _prepare(self) -> None:
        options = workbench_steps.preparation(self.state, self.table)
        if self._is_new("prepare", (self.outcome, options)):
            self._whole = studies.prepare(self.table, self.outcome, **options)
            patients = self._keys["read"], self.by, id(self._source)
            if self._keys.get("patients") != patients:
                if "patients" in self._keys:  # its labels would now mean other people
                    self._selected = pd.Index([])
                    self._set({"only_selected": False})
                self._keys["patients"] = patients
            self._selected = self.selected[self.selected.isin(self._whole.frame.index)]
            self._keys["prepare"] = self.outcome, options
        rows = self.selected.tolist() if self.only_selected else None
        if self._is_new("narrow", key := (rows, self.positive)):
            if rows is not None and len(rows) < 10:
                raise ValueError(
                    f"{len(rows)} are selected. Untick the box, and select 10 or more."
                )
            self.data = self._whole if rows is None else self._whole.among(rows)
            self._keys["narrow"] = key
        self._story.value = as_text(repr(self.data).removeprefix("Real data: "))

    def _picked(self) -> pd.Index:
        chooses = isinstance(self.shown, Selector | TreeExplorer)
        return self.shown.patients.index if chooses else pd.Index([])

    @property
    def selected(self) -> pd.Index:
        if len(picked := self._picked()) and not picked.equals(self._preset):
            return self._selected if self._keys["narrow"][0] else picked
        return self._selected

    def _result(self, name: str) -> Any:
        if name not in self._made:
            made = self._made[name] = VIEWS[name].of(self.data, self.positive)
            if isinstance(made, Explorer):
                self._first_states[name] = made.state
                made._view.observe(self._view_changed, "spec")
        return self._made[name]

    def _view_changed(self, _: object) -> None:
        self._write_code()
        self._saved_picture.update(self._saved_spec, at_once=False)

    def _show(self) -> None:
        shown = self._result(self.view)
        carried = isinstance(shown, Selector) and len(self.selected) and not self.only_selected
        if carried and not shown.selected.equals(self.selected):
            shown.selected = self.selected
        self.shown = shown
        self._preset = self._picked()
        if self.view not in self._panels:
            parts = [shown]
            if not isinstance(shown, Explorer):
                parts = [HTML(as_html(shown._repr_html_())), ChartView(quick_spec(self.chart))]
            self._panels[self.view] = VBox(parts)
            self._stage.children = tuple(self._panels.values())
        self._panels[self.view].layout.display = None
        self._write_code()

    def chart(self) -> Any:
        if self.shown is None:
            raise ValueError(self.message)
        if isinstance(self.shown, Explorer):
            return self.shown.chart()
        if self.view == "models":
            return charts.roc_curves(self.shown.evaluations)
        return charts.complexity_profile(self.shown)

    def _lines(self, view: str, rows: str) -> list[str]:
        outcome, options = self._keys["prepare"]
        return [
            "from toolkit import complexity, io, studies, widgets",
            *["from toolkit.aggregation import WOWAClassifier"] * (view == "wowa"),
            *self._opening,
            "data = " + call("studies.prepare", f"table, {outcome!r}", options),
            *[f"data = data.among({rows})"] * self.only_selected,
            "view = " + VIEWS[view].code(self.positive),
        ]

    @property
    def code(self) -> str:
        if self.shown is None:
            return ""
        lines = self._lines(self.view, repr(self.selected.tolist()))
        if isinstance(self.shown, Explorer):
            lines += steps(self.shown, self._first_states[self.view])
        return "\n".join([*lines, "view"])

    def _write_code(self) -> None:
        self._code.value = as_text(self.code, "pre")

    def report(self, patients: bool = False) -> str:
        """`report.html` of the compared models, with the tree and the map if they were opened."""
        if "narrow" not in self._keys:
            raise ValueError("There is nothing to report yet. Open a file, and choose the outcome.")
        validation = self._result("models")
        levels = self.data.X.select_dtypes(exclude="number").nunique()
        pictures = {
            VIEWS[name].title: view.chart()
            for name, view in self._made.items()
            if name in ("trees", "map")
            and view.state.get("patient") is None
            and not (levels > report.MOST_LEVELS).any()
        }
        code = "\n".join(self._lines("models", "selected")).replace(
            repr(self.path), repr(Path(self.path).name)
        )
        return report.html(self.data, validation, pictures, code=code, patients=patients)

    def _save_anew(self) -> None:
        self._redraw()  # the click may have cut a view short
        page, names = self.report(), (Path(f"report-{n}.html") for n in count(1))
        path = next(name for name in names if not name.exists())
        with whole_or_nothing(path) as file:
            file.write(page.encode())
        self._story.value += as_text(f"The report is {path}, in the notebook's folder.", "b")

    def __repr__(self) -> str:
        return f"Workbench(outcome={self.outcome!r}, view={self.view!r})\n{self.message}".strip()

    def _twin(self) -> str:
        shown = self.shown
        if isinstance(shown, Explorer):
            return shown._twin()
        return "" if shown is None else quick_spec(self.chart)

    def _saved_spec(self) -> dict[str, Any]:
        shown = self.shown
        return shown._saved_spec() if isinstance(shown, Explorer) else super()._saved_spec()

    def _settings(self) -> dict[str, str]:
        return {"Outcome": str(self.outcome), "View": VIEWS[self.view].title}
