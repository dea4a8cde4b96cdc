"""What surrounds every step: the tabs, a line on the file and its patients, and the Python."""

from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.tables.wording import counted
from toolkit.widgets.workbench import files
from toolkit.widgets.workbench.form import Form
from toolkit.widgets.workbench.settings import STEPS

if TYPE_CHECKING:
    from toolkit.widgets.workbench.bench import Workbench

_TITLES = {step: f"{number} {step.capitalize()}" for number, step in enumerate(STEPS, 1)}


def header(form: Form, bench: "Workbench") -> None:
    form.add('<nav aria-label="Steps">')
    for step, title in _TITLES.items():
        form.add(form.button(title, partial(bench.update, step=step), pressed=step == bench.step))
    form.add("</nav>")
    form.text(_headline(bench), "quiet")


def _headline(bench: "Workbench") -> str:
    """Say which file and which patients every step is about."""
    study = bench.study
    if study is None:
        return ""
    parts = [bench.path or "The table from Python"]
    if bench.path and bench._file.stamp is not None:
        parts[0] += f" ({files.size_text(bench._file.stamp[0])})"
    if study.has("table"):
        n_rows, n_columns = study.table.shape
        parts.append(f"{counted(n_rows, 'row')}, {counted(n_columns, 'column')}")
    if study.has("data"):
        data = study.data
        noun = "patient" if study.cohort is None else "selected patient"
        patients = counted(len(data.frame), noun, simulated=data.simulated)
        parts.append(f"{patients}, {counted(data.X.shape[1], 'predictor')}")
        outcome = f"Outcome: {study.outcome}"
        if not study.is_numeric:
            n_positive = (data.y == study.positive_label).sum()
            outcome += f" (“{study.positive_label}” for {n_positive:,})"
        parts.append(outcome)
    return " · ".join(parts)


def footer(form: Form, bench: "Workbench") -> None:
    has_table = bench._file.has("table")
    if bench.step != "use" and has_table:
        following = STEPS[STEPS.index(bench.step) + 1]
        form.row(
            form.button(f"Go on to {_TITLES[following]}", partial(bench.update, step=following))
        )
    lines = code(bench)
    if lines:
        parts = [f"<pre>{escape(lines)}</pre>"]
        if has_table and not bench.path and _table_file(bench) is None:
            parts.append(
                form.button("Save a copy of the table for it", partial(_save_table, bench))
            )
        form.fold("The same in Python", *parts)


def _table_file(bench: "Workbench") -> Path | None:
    return bench._outputs.of("table.parquet", bench._file.required().source)


def _save_table(bench: "Workbench") -> None:
    """Give a DataFrame a file, so that the code needs nothing from this kernel."""
    study = bench._file.required()
    bench._outputs.write("table.parquet", study.table.to_parquet, study.source)
    bench._show_pages()


def code(bench: "Workbench") -> str:
    """Write the Python for the study and for the step on show."""
    using = bench._using
    if bench.step == "use" and using.saved_path:
        lines = ["from toolkit import io, widgets", f"model = io.load_model({using.saved_path!r})"]
        return "\n".join([*lines, *using.code()])
    study = bench.study
    if study is None or not study.has("table"):
        return ""

    lines = [study.code()]
    if not bench.path:
        copy = _table_file(bench)
        reading = f"import pandas as pd\ntable = pd.read_parquet({str(copy)!r})"
        lines.insert(0, reading if copy else "# `table` is the DataFrame that the workbench has.")
    if not study.has("sample"):
        return "\n".join([*lines, "study.table"])
    lines.append("data = study.sample")
    if bench.step == "use" and bench.use is not None:
        lines += [f"model = study.fit({bench.use!r})", *using.code()]
    if bench.step == "model" or (bench.step == "use" and study.has("results")):
        lines += ["view = study.results", "view"]
    elif bench.view in bench._views.made:
        lines += [*bench._views.code(bench.view, study), "view"]
    return "\n".join(lines)
