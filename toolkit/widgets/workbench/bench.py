"""From a clinic's file to a validated model, a report and predictions for new patients."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
import pandas as pd
from ipywidgets import VBox

from toolkit import io, report
from toolkit.charts.gateway import quick_spec
from toolkit.datasets import Dataset
from toolkit.io.sources import Source
from toolkit.io.writing import whole_or_nothing
from toolkit.studies import PreparedModel, Study
from toolkit.tables.checks import check_choice
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import listed
from toolkit.widgets.display import Message, attempt, messages_html
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.questionnaire import Questionnaire
from toolkit.widgets.workbench import files, frame, messages, result_steps, settings, setup_steps
from toolkit.widgets.workbench.form import Form
from toolkit.widgets.workbench.open_file import OpenFile
from toolkit.widgets.workbench.page import Page
from toolkit.widgets.workbench.scoring import Using
from toolkit.widgets.workbench.settings import Settings
from toolkit.widgets.workbench.views import Views

_PAGES = {
    "data": setup_steps.data_step,
    "columns": setup_steps.columns_step,
    "explore": result_steps.explore_step,
    "model": result_steps.model_step,
    "use": result_steps.use_step,
}
# The steps in which a stage's warnings are shown. Those of the comparison are part of its result.
_WARNED_IN = {"table": ("data", "columns"), "preparation": ("columns", "explore")}


class Workbench(Settings, Explorer):
    """Finish a study with no code, in five steps: Data, Columns, Explore, Model and Use.

    The page, `code`, the report and the saved model all come from one description, `study`.

    Parameters
    ----------
    table : DataFrame, Dataset, PreparedModel or path, optional
        The patients, or a saved model. By default a file is chosen or uploaded in step 1.
    **state : dict
        Starting values of the settings, each of which is also an attribute to read and set.

        - Data: `path`, and as text `sheet`, `header_line`, `decimal`, `date_format`, `sep`,
          `encoding` and `text_columns`.
        - Columns, as in `studies.Study`: `outcome`, `positive`, `by`, `leave_out`, `keep`,
          `categories`, `numbers` and `unknown`; for several rows per patient, `any_row`, `time`,
          `since`, `until`, and `method` or else a long table's `test` and `value`.
        - Explore: `only_selected`, and `view`, which is "table_one", "missing", "profile",
          "complexity", "trees", "map", "clusters", "wowa", or "models" to run step 4.
        - Model: `models`, `rival`, `validation`, `site`, `period`, `later` and `most_patients`.
        - Use: `use`, the short name of a model, and `by_hand`, which opens `form`.
        - `step`, which is "data", "columns", "explore", "model" or "use".

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> table = load_wdbc().frame
    >>> bench = Workbench(table[:500], outcome="diagnosis", use="logistic")
    >>> bench.predict(table[500:503])["predicted"].tolist()
    ['benign', 'malignant', 'benign']
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset | PreparedModel | str | PathLike[str] | None = None,
        **state: object,
    ) -> None:
        self._file = OpenFile()
        self._messages: list[Message] = []
        self._step = "data"
        self._search = ""  # in the table of columns
        self._page_number = 0
        self._explored = "profile"  # the view of step 3
        self._views = Views(self._view_changed)
        self._using = Using(self._view_changed)
        self._uploads = files.Uploads()
        self._outputs = files.Outputs()
        self._pages = [Page(self._respond, self._receive, self._outputs.fetch) for _ in range(3)]
        super().__init__({})
        header, body, footer = self._pages
        above = header, self._background, self._notice
        self.children = (*above, body, self._views, self._using, self._view, footer)
        self.add_class("toolkit-workbench")
        self.update(**self._starting_from(table) | state)

    def _starting_from(self, table: object) -> dict[str, Any]:
        """Take what the workbench was given, and return the settings that it implies."""
        if isinstance(table, Dataset):
            self._file.study = Study(table.frame)
            aside = [*table.outcomes, *table.aside, *table.ids]
            return {"outcome": table.label, "by": table.by, "leave_out": aside}
        if isinstance(table, str | PathLike):
            return {"path": table}
        if isinstance(table, pd.DataFrame):
            self._file.study = Study(table)
        elif isinstance(table, PreparedModel):
            self._using.saved = table
            self._step = "use"
        elif table is not None:
            raise TypeError(
                f"Give a DataFrame, a Dataset, a model or a path, not a {type(table).__name__}."
            )
        return {}

    def _arrange(self, controls: dict[str, Any], folded: Collection[str]) -> list[Any]:
        return []

    # The settings

    @property
    def state(self) -> dict[str, Any]:
        """The value of each setting."""
        return {name: self._setting(name) for name in settings.NAMES}

    def _setting(self, name: str) -> Any:
        study = self.study
        if name == "use":
            return self._using.name_in(study)
        of_the_page = {
            "path": self._file.path,
            "step": self._step,
            "view": "models" if self._step in ("model", "use") else self._explored,
            "only_selected": study is not None and study.cohort is not None,
            "by_hand": self._using.by_hand,
        }
        return of_the_page[name] if name in of_the_page else settings.in_force(study, name)

    def _setter(self, name: str) -> Callable[[object], None]:
        return lambda value: self.update(**{name: value})

    def __setattr__(self, name: str, value: object) -> None:
        is_known = name.startswith("_") or name in vars(self) or hasattr(type(self), name)
        if not is_known and "_controls" in vars(self):
            raise AttributeError(self._no_such_attribute(name))
        VBox.__setattr__(self, name, value)

    def update(self, **state: object) -> None:
        """Change several settings, and wait for the result.

        Parameters
        ----------
        **state : dict
            The new values, by name. A new `path` starts with none of another file's settings.
        """
        self._background.stop()
        settings.check_page(state)
        file = self._file
        if "path" in state:
            self._choose_file(str(state["path"] or ""))
        file.notice_correction()
        for name in state.keys() & messages.READING:
            file.read_with(setup_steps.with_option(file.required().reading, name, state[name]))

        chosen = {name: state[name] for name in settings.OF_THE_STUDY if name in state}
        if chosen:
            if any(message.kind == "error" for message in file.compute("table")):
                self._redraw()
                raise ValueError(self.message)
            file.change(settings.changed(file.required(), chosen))
            if chosen.get("outcome") is not None and self._step == "data":
                self._step = "explore"
        self._set_page(state)
        self._redraw(compare=state.get("view") == "models")

    def _choose_file(self, path: str) -> None:
        if path.lower().endswith(files.MODELS):
            self._using.load(path)
            self._step = "use"
            return
        self._file.choose(path)
        self._using.start_afresh()
        self._step = "data"
        self._search = ""
        self._page_number = 0

    def _set_page(self, state: dict[str, Any]) -> None:
        if "only_selected" in state:
            cohort = self.selected.tolist() if state["only_selected"] else None
            rule = self._views.rule
            self._file.change(self._file.required().change(cohort=cohort, cohort_rule=rule))
        if state.get("use") is not None:
            check_choice("model", state["use"], self._need("choices"))
            self._using.choose(state["use"])
            self._step = "use"
        if state.get("by_hand", self.by_hand) != self.by_hand:
            self._using.by_hand = bool(state["by_hand"])
            self._step = "use"
        if state.get("view") == "models":
            self._step = "model"
        elif "view" in state:
            self._step = "explore"
            self._explored = state["view"]
        self._step = state.get("step", self._step)

    def _need(self, result: str) -> Any:
        """Give a result of the study, once all that belongs to an earlier cohort is gone."""
        stamp = self._file.stamp
        self._file.notice_correction()
        if stamp != self._file.stamp:  # the page must not go on showing the old content
            self._redraw()
        self._file.need("sample")
        self._file.study = self._views.follow(self.study)
        return self._file.need(result)

    # Answering the page

    def _respond(self, act: Callable[[], object]) -> None:
        def work() -> None:
            with self._saved_picture.postponed():
                errors, warnings = attempt(act)
            if errors or warnings:
                self._show_pages()  # which puts a refused control back
                self._say([*errors, *warnings, *self._messages])

        self._background.start(work)

    def _receive(self, act: Callable[[str], object], part: dict[str, Any], content: bytes) -> bool:
        """Take one part of an upload, and tell whether the next is wanted."""
        if not self._uploads.is_expected(part):
            return False
        if part["start"] == 0:  # the earlier file must not stay in use if this one fails
            self._background.stop()
            attempt(partial(act, ""))
        paths: list[str | None] = []
        errors, _ = attempt(lambda: paths.append(self._uploads.receive(part, content)))
        if errors:
            self._uploads.discard()
            self._say(errors)
        elif paths[0] is None:
            done = (part["start"] + len(content)) / part["size"]
            self._say([Message("hint", f"Uploading {part['name']}: {done:.0%}")])
        else:
            self._respond(partial(act, paths[0]))
        return not errors

    def _redraw(self, compare: bool = False) -> None:
        """Show at once what is known, compute the rest in order, and show that too."""
        self._background.stop()
        self._file.notice_correction()
        self._file.study = self._views.follow(self.study)
        self._views.show(self._explored if self._step == "explore" else "")
        self._using.hide()
        self._view.layout.display = "none"
        self._messages = []
        self._say([])
        self._show_pages()

        said = self._compute_study(compare)
        self._file.study = self._views.follow(self.study)
        errors, warnings = attempt(self._compute_step)
        self._messages = said + errors + warnings
        if self._file.was_corrected:
            self._messages.insert(0, Message("hint", messages.CORRECTED))
            self._file.was_corrected = False
        self._say(self._messages)
        self._show_pages()
        self._save_picture()

    def _compute_study(self, compare: bool) -> list[Message]:
        """Compute what the step on show needs, as far as the first error."""
        if self._step == "use" and self._using.saved is not None and not self._file.has("sample"):
            return []
        if self.study is None:
            return [Message("hint", messages.FIRST_STEP)]
        stages = ["table"]
        if self._step != "data":
            stages += ["roles", "has_several_rows", "preparation", "sample"]
        if compare:
            stages.append("results")

        said: list[Message] = []
        for stage in stages:
            if stage == "preparation":
                if self.outcome is None:
                    return [*said, Message("hint", messages.CHOOSE_OUTCOME)]
                if not self._file.has("preparation"):
                    self._show_pages()  # the columns can be read meanwhile
            new = self._file.compute(stage)
            if any(message.kind == "error" for message in new):
                return said + new
            if self._step in _WARNED_IN.get(stage, ()):
                said += new
        return said

    def _compute_step(self) -> None:
        is_ready = self._file.has("sample")
        if self._step == "use" and (is_ready or self._using.saved is not None):
            self._using.show(self.model)
        elif self._step == "explore" and is_ready:
            self._views.get(self._explored, self._file.required())
            self._views.show(self._explored)
        draw = result_steps.chart_maker(self)
        if draw is not None:
            self._view.spec = quick_spec(draw)
            self._view.layout.display = None

    def _view_changed(self) -> None:
        self._show_pages()
        self._save_picture()

    def _say(self, said: Iterable[Message]) -> None:
        plain = messages.in_plain_words(said, messages.advice_for(self.study))
        super()._say(plain)
        if self._step == "data" and any(map(messages.question, plain)):  # its page asks it
            self._notice.value = messages_html(m for m in plain if not messages.question(m))
        if self._step == "use":
            scored = [message.text for message in self._using.new_patients.messages]
            self.message = " ".join([self.message, *scored]).strip()

    def _show_pages(self) -> None:
        writers = frame.header, _PAGES[self._step], frame.footer
        for page, write in zip(self._pages, writers, strict=True):
            form = Form()
            errors, _ = attempt(partial(write, form, self))
            form.add(messages_html(messages.in_plain_words(errors, {})))
            page.show(form)

    # What Python can ask for

    @property
    def study(self) -> Study | None:
        """The description of the study, or None while no file is open."""
        return self._file.study

    @property
    def table(self) -> pd.DataFrame | None:
        """What was read, or None."""
        return self._file.required().table if self._file.has("table") else None

    @property
    def data(self) -> Dataset:
        """The cohort, with a row for each patient."""
        return self._need("data")

    @property
    def shown(self) -> Any:
        """The explorer or the result of `view`, or None if a message says why there is none."""
        made: list[Any] = []

        def make() -> None:
            if self.view == "models":
                made.append(self._need("results"))
            else:
                self._need("sample")
                made.append(self._views.get(self.view, self._file.required()))

        attempt(make)
        return made[0] if made else None

    @property
    def selected(self) -> pd.Index:
        """The patients selected in any view. It takes their ids, or True or False for each."""
        return self._views.selected

    @selected.setter
    def selected(self, rows: ColumnLike) -> None:
        cohort = self.data.frame
        if pd.api.types.infer_dtype(rows) == "boolean":
            rows = cohort.index[one_a_row("selected", rows, cohort).to_numpy(bool, na_value=False)]
        unknown = pd.Index(rows).difference(cohort.index, sort=False)
        if len(unknown):
            raise ValueError(f"There is no patient {listed(unknown)}.")
        self._views.select(cohort.index[cohort.index.isin(rows)])
        self._redraw()

    @property
    def patients(self) -> pd.DataFrame:
        """The rows of `data` of the selected patients."""
        cohort = self.data.frame
        return cohort[cohort.index.isin(self.selected)]

    @property
    def model(self) -> PreparedModel:
        """The model of step 5 with its preparation: the saved one, or `use` on the whole cohort."""
        if self._using.saved is not None:
            return self._using.saved
        self._need("sample")
        return self._file.required().fit(self.use)

    @property
    def form(self) -> Questionnaire | None:
        """The form for one patient, while `by_hand` is true."""
        return self._using.form

    @property
    def code(self) -> str:
        """The lines of Python that give what is on show, in a fresh kernel in the same folder."""
        return frame.code(self)

    def predict(self, table: pd.DataFrame | Source, **reading: object) -> pd.DataFrame:
        """Predict the outcome of new patients with `model`, prepared as the cohort was.

        Parameters
        ----------
        table : DataFrame or path
            New patients, laid out like the first table. No outcome is needed.
        **reading : dict
            Arguments of `io.read_table`, for a file.

        Returns
        -------
        DataFrame
            A row for each patient, as from `studies.PreparedModel.predict`.
        """
        return self.model.predict(table, **reading)

    def send_model(self) -> None:
        """Add the tree or the WOWA on show, as it is tuned, to the models of step 4."""
        if self.view not in ("trees", "wowa") or self.shown is None:
            raise ValueError("Open “Trees and rules” or “WOWA” in step 3 first.")
        self._file.change(self._views.with_tuned(self.view, self._file.required()))
        self.update(step="model")

    def save_model(self) -> Path:
        """Save `model` in the notebook's folder, without overwriting a file.

        Returns
        -------
        Path
            Such as "model-1.json", which `io.load_model` and a later workbench can open.
        """
        model = self.model
        path = self._outputs.write("model.json", partial(io.save_model, model), model)
        self._redraw()
        return path

    def report(self, patients: bool = False) -> str:
        """Write up the compared models, with the tree and the map if they were opened.

        Parameters
        ----------
        patients : bool, default=False
            Whether to add each patient's id and held-out prediction.

        Returns
        -------
        str
            The page, as from `report.html`.
        """
        if self.outcome is None:
            raise ValueError("There is nothing to report yet. Open a file, and choose the outcome.")
        results = self._need("results")
        study = self._file.required()
        code = f"{study.code(private=True)}\nvalidation = study.results"
        pictures = self._views.pictures(study)
        final = self._final_title()
        return report.html(
            study.sample, results, pictures, final=final, code=code, patients=patients
        )

    def _final_title(self) -> str | None:
        """Name the model in use, if it is among the compared ones."""
        study = self._file.required()
        title = None if self.use is None else study.choices[self.use].title
        return title if title in study.results.models else None

    def _report_sources(self) -> list[object]:
        return [self._file.required().results, self._final_title(), *self._views.picture_states()]

    def write_report(self) -> Path:
        """Save `report()` in the notebook's folder, unless that very report is there already.

        Returns
        -------
        Path
            Such as "report-1.html".
        """

        def write(path: Path) -> None:
            page = self.report()
            with whole_or_nothing(path) as file:
                file.write(page.encode())

        self._need("results")
        path = self._outputs.write("report.html", write, *self._report_sources())
        self._redraw()
        return path

    # The picture in a saved notebook

    def _explorer_on_show(self) -> Explorer | None:
        view = self._views.made.get(self._explored) if self._step == "explore" else None
        if self._step == "use" and self._using.model is not None:
            view = self.form
        return view if isinstance(view, Explorer) else None

    def chart(self) -> alt.TopLevelMixin:
        """Draw the chart on show, which then needs no kernel.

        Returns
        -------
        Altair chart
            That of the view, of the compared models, or of the model in use.
        """
        explorer = self._explorer_on_show()
        draw = result_steps.chart_maker(self) if explorer is None else explorer.chart
        if draw is None:
            raise ValueError(self.message or "No chart is on show.")
        return draw()

    def _twin(self) -> str:
        explorer = self._explorer_on_show()
        if explorer is not None:
            return explorer._twin()
        return "" if self._view.layout.display == "none" else self._view.spec

    def _saved_spec(self) -> dict[str, Any]:
        explorer = self._explorer_on_show()
        return super()._saved_spec() if explorer is None else explorer._saved_spec()

    def _settings(self) -> dict[str, str]:
        return {"Step": self._step.capitalize(), "Outcome": str(self.outcome)}

    def __repr__(self) -> str:
        return f"Workbench(outcome={self.outcome!r}, view={self.view!r})\n{self.message}".strip()
