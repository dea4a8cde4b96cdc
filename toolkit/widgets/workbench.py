"""From a clinic's file to a validated model and a report."""

from collections.abc import Callable, Collection
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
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


def _has_selected_node(view: object) -> bool:
    return isinstance(view, TreeExplorer) and view.selected is not None


class Workbench(Explorer):
    """Open a file, say what its columns are, and run every study on it.

    The controls are `outcome`, `positive`, `by`, `leave_out`, `keep`, `categories` and `numbers`;
    for several rows per patient, `any_row`, `time`, `since`, `until`, and `method` or else a long
    table's `test` and `value`; `view`, which is "profile", "complexity", "trees", "map",
    "clusters", "wowa" or "models"; `only_selected`; and `path` with `read_table`'s keywords, as
    text. `keep` holds columns to use as they are, whatever `studies.column_roles` found.

    Parameters
    ----------
    table : DataFrame, Dataset or path, optional
        The patients. With none, a file can be opened or uploaded.
    **state : dict
        Starting values of the controls.

    Attributes
    ----------
    table : DataFrame
        What was read.
    data : Dataset
        What the views get.
    shown : Explorer or result
        The view on show.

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

    def __init__(
        self, table: pd.DataFrame | Dataset | str | PathLike[str] | None = None, **state: object
    ) -> None:
        self.table: Any = None
        self.shown: Any = None
        self._source: Any = None  # a DataFrame or an upload
        self._selected = pd.Index([])
        self._opening_selection = pd.Index([])  # the positive class, with which a view opened
        self._is_narrowed = False
        self._made: dict[str, Any] = {}
        self._first_states: dict[str, Any] = {}
        self._panels: dict[str, VBox] = {}  # they stay on the page, which is slow to build one
        self._keys: dict[str, Any] = {}  # what each step last worked from
        self._warnings: dict[str, list[Message]] = {}
        self._story = HTML()
        self._code = HTML()
        self._stage = VBox()
        path = Text(description="File", placeholder="Its path, then Enter", continuous_update=False)
        reading = workbench_steps.reading_controls()
        columns = workbench_steps.column_controls()
        columns["numbers"].observe(self._keep_numbers, "value")
        titles = [(view.title, name) for name, view in VIEWS.items()]
        views = ToggleButtons(options=titles, description="View", style={"button_width": "auto"})
        only = Checkbox(description="Only the selected patients", indent=False)
        upload = FileUpload(description="Upload")
        upload.observe(lambda _: self._respond(lambda: self._open(upload.value[0])), "value")
        super().__init__({"path": path, **reading, **columns, "view": views, "only_selected": only})
        views.layout.width = "auto"
        views.style.description_width = "initial"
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

    def update(self, **state: object) -> None:
        """Set controls, the earlier steps first, and wait for the result.

        Parameters
        ----------
        **state : dict
            The new values, by the names of their controls.
        """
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
        leave_out = self._controls["leave_out"]
        wanted = set(change.new) - set(change.old)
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
        self._stage.children = ()
        for panel in self._panels.values():
            close_whole(panel)
        self._panels = {}
        self._made = {}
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
        options = {
            name: self._values[name] for name in workbench_steps.READING if self._values[name]
        }
        if "header_line" in options:
            options["header_line"] = int(options["header_line"])
        key = (self.path, options)
        if self._is_new("read", key):
            source = self.path or self._source
            if source is None:
                raise workbench_steps.NextStep("Give a file's path, or upload one.")
            if isinstance(source, pd.DataFrame):
                self.table = source
                self._opening = []
            else:
                self.table = io.read_table(source, **options)
                name = self.path or source["name"]
                self._opening = ["table = " + call("io.read_table", repr(name), options)]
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
        key = (rows, self.positive)
        if self._is_new("narrow", key):
            self._is_narrowed = rows is not None
            if rows is None and self._selected.equals(self._opening_selection):
                self._selected = pd.Index([])  # the positive class may now be another
            if rows is not None and len(rows) < 10:
                raise ValueError(
                    f"{len(rows)} are selected. Untick the box, and select 10 or more."
                )
            self.data = self._whole if rows is None else self._whole.among(rows)
            self._keys["narrow"] = key
        self._story.value = as_text(repr(self.data).removeprefix("Real data: "))

    @property
    def selected(self) -> pd.Index:
        """The selected patients, who are passed from one view to the next."""
        selects = isinstance(self.shown, Selector) or _has_selected_node(self.shown)
        # While only the selected patients are shown, a selection among them changes nothing.
        if selects and not self._is_narrowed:
            return self.shown.patients.index
        return self._selected

    def _result(self, name: str) -> Any:
        if name not in self._made:
            made = self._made[name] = VIEWS[name].of(self.data, self.positive)
            if isinstance(made, Explorer):
                self._first_states[name] = made.state
                made._after_redraw = self._view_changed
        return self._made[name]

    def _view_changed(self) -> None:
        self._write_code()
        self._save_picture()

    def _pass_selection(self, view: Any) -> None:
        """Let a view highlight the selected patients, and no others."""
        if isinstance(view, Selector):
            if self.view not in self._panels and self._selected.empty:
                self._opening_selection = view.selected
            elif not view.selected.equals(self._selected):
                view.selected = self._selected
        if _has_selected_node(view) and not view.patients.index.equals(self._selected):
            view.selected = None

    def _show(self) -> None:
        shown = self._result(self.view)
        if not self.only_selected:
            self._pass_selection(shown)
        self.shown = shown
        if self.view not in self._panels:
            parts = [shown]
            if not isinstance(shown, Explorer):
                parts = [HTML(as_html(shown._repr_html_())), ChartView(quick_spec(self.chart))]
            self._panels[self.view] = VBox(parts)
            self._stage.children = tuple(self._panels.values())
        self._panels[self.view].layout.display = None
        self._write_code()

    def chart(self) -> alt.TopLevelMixin:
        """Draw the view on show.

        Returns
        -------
        Altair chart
            Its explorer's chart, or the chart of its result.
        """
        if self.shown is None:
            raise ValueError(self.message)
        if isinstance(self.shown, Explorer):
            return self.shown.chart()
        if self.view == "models":
            return charts.roc_curves(self.shown.evaluations)
        return charts.complexity_profile(self.shown)

    def _lines(self, view: str, rows: str) -> list[str]:
        outcome, options = self._keys["prepare"]
        lines = ["from toolkit import complexity, io, studies, widgets"]
        if view == "wowa":
            lines.append("from toolkit.aggregation import WOWAClassifier")
        lines += self._opening
        lines.append("data = " + call("studies.prepare", f"table, {outcome!r}", options))
        if self.only_selected:
            lines.append(f"data = data.among({rows})")
        return [*lines, "view = " + VIEWS[view].code(self.positive)]

    @property
    def code(self) -> str:
        """The lines of Python that give what is on show."""
        if self.shown is None:
            return ""
        lines = self._lines(self.view, repr(self.selected.tolist()))
        if isinstance(self.shown, Explorer):
            lines += steps(self.shown, self._first_states[self.view])
        return "\n".join([*lines, "view"])

    def _write_code(self) -> None:
        self._code.value = as_text(self.code, "pre")

    def report(self, patients: bool = False) -> str:
        """Write the report on the compared models, with the tree and the map if they were opened.

        Parameters
        ----------
        patients : bool, default=False
            Whether to list each patient's prediction.

        Returns
        -------
        str
            The page, as from `report.html`.
        """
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
        page = self.report()
        names = (Path(f"report-{n}.html") for n in count(1))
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
