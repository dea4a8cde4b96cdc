"""From a clinic's file to a validated model and a report."""

import warnings
from collections.abc import Callable
from html import escape
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from ipywidgets import (
    HTML,
    Accordion,
    Button,
    Checkbox,
    FileUpload,
    HBox,
    Text,
    ToggleButtons,
    VBox,
)

from toolkit import charts, io, report, studies
from toolkit.charts.gateway import quick_spec
from toolkit.datasets import Dataset
from toolkit.widgets import setting_up
from toolkit.widgets.background import Background
from toolkit.widgets.explorer import Explorer, grid
from toolkit.widgets.patients import Selector
from toolkit.widgets.trees import TreeExplorer
from toolkit.widgets.views import VIEWS, call, steps


class Workbench(Explorer):
    """Open a file, say what its columns are, and run every study on it.

    The controls are `outcome`, `positive`, `by`, `leave_out` and `categories`; for several rows a
    patient, `method` and `any_row`, or `test`, `value`, `time`, `since` and `until`; `view`, which
    is "profile", "complexity", "trees", "map", "clusters", "wowa" or "models"; `only_selected`; and
    `path` with `read_table`'s keywords, as text.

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
    data = studies.prepare(table, outcome='diagnosis')
    view = studies.validate(data.X, data.y, positive='malignant')
    view
    """

    def __init__(self, table: Any = None, **state: Any) -> None:
        self.table: Any = None
        self.shown: Any = None
        self._selected = self._preset = pd.Index([])  # a view may open with a selection of its own
        self._made, self._first_states = dict[str, Any](), dict[str, Any]()
        self._keys: dict[str, Any] = {}  # what each step last worked from
        self._warnings: dict[str, list[str]] = {}
        path = Text(description="File", placeholder="Its path, then Enter", continuous_update=False)
        reading, columns = setting_up.reading_controls(), setting_up.column_controls()
        views = ToggleButtons(options=[(view.title, name) for name, view in VIEWS.items()])
        views.style.button_width = "auto"
        only = Checkbox(description="Only the selected patients", indent=False)
        self._upload, save = (
            FileUpload(description="Upload"),
            Button(description="Write the report"),
        )
        self._story, self._code, self._stage, self._background = (
            HTML(),
            HTML(),
            VBox(),
            Background(),
        )
        self._ready = False
        super().__init__({"path": path, **reading, **columns, "view": views, "only_selected": only})
        self._upload.observe(lambda _: self._open(self._upload.value[0]), "value")
        save.on_click(lambda _: self._background.start(lambda: self._guarded(self._save_anew)))
        self.children = (
            grid([path, self._upload]),
            Accordion([grid(reading.values())], titles=["How to read it, if a message asks"]),
            grid(columns.values()),
            self._story,
            views,
            HBox([only, save]),
            self._background,
            self._notice,
            self._stage,
            Accordion([self._code], titles=["The same in Python"]),
        )
        if isinstance(table, Dataset):
            aside = [*table.outcomes, *table.aside]
            table, state = (
                table.frame,
                {"outcome": table.label, "by": table.by, "leave_out": aside} | state,
            )
        self._ready, self._source = True, table if isinstance(table, pd.DataFrame) else None
        self.update(**({"path": str(table)} if isinstance(table, str | PathLike) else {}) | state)

    def update(self, **state: Any) -> None:
        """Set controls, the earlier steps first, and wait for the result."""
        if not self._ready:
            return
        for names, step in [
            (["path", *setting_up.READING], self._read),
            (["outcome"], self._classes),
        ]:
            self._set({name: state.pop(name) for name in names if name in state})
            self._guarded(step)
        self._set(state)
        self._redraw()
        self._background.wait()

    def _open(self, upload: Any) -> None:
        self._set({"path": ""})
        self._source = upload
        self._keys.pop("read", None)
        self._redraw()

    def _guarded(self, step: Callable[[], Any]) -> bool:
        """Take a step. Its error, and each step's last warnings, show in place."""
        problem = []
        with warnings.catch_warnings(record=True) as caught:
            try:
                step()
            except Exception as error:  # from a callback, it would vanish into the log
                problem = [str(error) or repr(error)]
        if caught:
            self._warnings[step.__name__] = [str(warning.message) for warning in caught]
        self._say(problem + list(dict.fromkeys(chain(*self._warnings.values()))))
        return not problem

    def _is_new(self, step: str, key: Any) -> bool:
        """Whether a step has new work. If so, the later ones have too."""
        if self._keys.get(step, self) == key:
            return False
        kept = self.selected
        order = ["read", "prepare", "narrow"]
        for later in order[order.index(step) :]:
            self._keys.pop(later, None)
        self._warnings = {
            name: self._warnings.get(name, []) for name in ["_read"] * (step != "read")
        }
        self._selected, self._made, self.shown = kept, {}, None
        return True

    def _redraw(self, change: Any = None, first: Any = None) -> None:
        if self._quiet:
            return
        self._background.cancel()
        self._selected = self.selected
        self.shown, self._stage.children, self._story.value = None, (), ""
        self._write_code()
        if all(map(self._guarded, [self._read, self._classes, self._prepare])):
            if VIEWS[self.view].is_explorer:
                self._guarded(self._show)
            else:
                self._background.start(lambda: self._guarded(self._show))
        else:
            self._keys.pop("narrow", None)  # so that no report is of earlier choices

    def _read(self) -> None:
        options = {name: text for name in setting_up.READING if (text := getattr(self, name))}
        if "header_line" in options:
            options["header_line"] = int(options["header_line"])
        if self._is_new("read", key := (self.path, options)):
            if (source := self.path or self._source) is None:
                raise ValueError("Give a file's path, or upload one.")
            given = isinstance(source, pd.DataFrame)
            self.table = source if given else io.read_table(source, **options)
            name = "" if given else self.path or source["name"]
            self._opening = ["table = " + call("io.read_table", repr(name), options)] * bool(name)
            with self._quietly():
                setting_up.offer_columns(self._controls, self.table)
            self._keys["read"] = key

    def _classes(self) -> None:
        several = (
            self.table is not None and self.by in self.table and not self.table[self.by].is_unique
        )
        for name in ("method", "any_row", *setting_up.LONG):
            needed = name in ("any_row", "test") or (name == "method") == (self.test is None)
            self._controls[name].layout.display = (
                None if (several or self.test) and needed else "none"
            )
        if self.outcome is None:
            raise ValueError("Choose the outcome, and leave out all that is known only after it.")
        with self._quietly():
            setting_up.offer_classes(
                self._controls["positive"],
                self.table[self.outcome],
                self._keys.get("outcome") != self.outcome,
            )
        self._keys["outcome"] = self.outcome

    def _prepare(self) -> None:
        if self._is_new("prepare", options := setting_up.preparation(self.state, self.table)):
            self._whole = studies.prepare(self.table, **options)
            if self._keys.get("patients") != (
                patients := (self._keys["read"], self.by, id(self._source))
            ):
                if "patients" in self._keys:  # its labels would now mean other people
                    self._selected = pd.Index([])
                    self._set({"only_selected": False})
                self._keys["patients"] = patients
            self._selected = self.selected[self.selected.isin(self._whole.frame.index)]
            self._keys["prepare"] = options
        rows = self.selected.tolist() if self.only_selected else None
        if self._is_new("narrow", key := (rows, self.positive)):
            if rows is not None and len(rows) < 10:
                raise ValueError(
                    f"{len(rows)} are selected. Untick the box, and select 10 or more."
                )
            self.data = self._whole if rows is None else self._whole.among(rows)
            self._keys["narrow"] = key
        self._story.value = _as_text(repr(self.data).removeprefix("Real data: "), "p")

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
                made._view.observe(lambda _: self._write_code(), "spec")
        return self._made[name]

    def _show(self) -> None:
        shown = self._result(self.view)
        if isinstance(shown, Selector) and len(self.selected) and not self.only_selected:
            shown.selected = self.selected
        if isinstance(shown, Explorer):
            self._stage.children = (shown,)
        else:
            self.shown, table = (
                shown,
                f'<div class="jp-RenderedHTMLCommon">{shown._repr_html_()}</div>',
            )
            self._view.spec, self._stage.children = (
                quick_spec(self.chart),
                (HTML(table), self._view),
            )
        self.shown = shown
        self._preset = self._picked()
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
        return [
            "from toolkit import complexity, io, studies, widgets",
            *["from toolkit.aggregation import WOWAClassifier"] * (view == "wowa"),
            *self._opening,
            "data = " + call("studies.prepare", "table", self._keys["prepare"]),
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
        self._code.value = _as_text(self.code, "pre")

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
        page, names = self.report(), (Path(f"report-{n}.html") for n in count(1))
        path = next(name for name in names if not name.exists())
        path.write_text(page, encoding="utf-8")
        self._story.value += _as_text(f"The report is {path}, in the notebook's folder.", "b")

    def __repr__(self) -> str:
        return f"Workbench(outcome={self.outcome!r}, view={self.view!r})\n{self.message}".strip()

    def _twin(self) -> str:
        return "" if self.shown is None else quick_spec(self.chart)


def _as_text(words: str, tag: str) -> str:
    look = 'class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap; line-height: 1.4"'
    return f"<{tag} {look}>{escape(words)}</{tag}>"
