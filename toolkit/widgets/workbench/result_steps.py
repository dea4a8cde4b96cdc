"""The pages of steps 3 to 5: exploring the cohort, comparing models, and using one."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import altair as alt
import pandas as pd

from toolkit import charts, io
from toolkit.report import sites
from toolkit.studies import Study, TableOne
from toolkit.studies.model_choices import FOR_CLASSES
from toolkit.tables.wording import counted, percent
from toolkit.widgets.display import messages_html
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Metric, Summary, summary_html
from toolkit.widgets.workbench import files, messages
from toolkit.widgets.workbench.form import Form, named, rows_html
from toolkit.widgets.workbench.scoring import NewPatients, chart_of
from toolkit.widgets.workbench.setup_steps import file_chooser, reading_options, with_option
from toolkit.widgets.workbench.views import COMPLEXITY_SAMPLE, VIEWS

if TYPE_CHECKING:
    from toolkit.widgets.workbench.bench import Workbench

_VALIDATIONS = {
    "Folds, at random": "folds",
    "Each site in turn": "sites",
    "A later period": "period",
}
_VALIDATION_HELP = {
    "folds": "How well it does on more patients like these.",
    "sites": "How well it does in a hospital that it has not seen.",
    "period": "How well it does on patients who come later.",
}


def chart_maker(bench: "Workbench") -> Callable[[], alt.TopLevelMixin] | None:
    """Give the function that draws the chart of a step with no explorer, if the step has one."""
    study = bench.study
    model = bench._using.model
    if bench.step == "use" and model is not None and not bench.by_hand:
        return chart_of(model)
    if bench.step == "model" and study is not None and study.has("results"):
        results = study.results.evaluations
        if study.validation == "sites":
            return partial(charts.by_site, results[_title_by_site(bench, study)])
        if not study.is_numeric:
            return partial(charts.roc_curves, results)
        best = min(results.values(), key=lambda result: result.metrics.at["mae", "value"])
        return partial(charts.predicted_against_true, best)
    if bench.step == "explore" and bench.view == "complexity" and bench.view in bench._views.made:
        return partial(charts.complexity_profile, bench._views.made[bench.view])
    return None


# Step 3


def explore_step(form: Form, bench: "Workbench") -> None:
    study = bench.study
    if study is None or not study.has("preparation"):
        return
    buttons = []
    for name, view in VIEWS.items():
        if not (view.needs_classes and study.is_numeric):
            act = partial(bench.update, view=name)
            buttons.append(form.button(view.title, act, pressed=name == bench.view))
    form.row(*buttons, look="views")
    _selection(form, bench, study)
    if not study.has("sample"):
        return

    shown = bench._views.made.get(bench.view)
    if study.sample is not study.data and bench.view != "missing":
        form.text(f"{_sample_text(study)} Only they can be selected.", "quiet")
    if bench.view == "complexity" and len(study.sample.frame) > COMPLEXITY_SAMPLE:
        form.text(f"The complexity is measured on {COMPLEXITY_SAMPLE:,} patients.", "quiet")
    if isinstance(shown, pd.Series):
        _missing_values(form, shown, study)
    elif isinstance(shown, TableOne):
        form.text(shown.summary, "quiet")
        form.add(_compact(shown.shared.to_html(border=0, index_names=False)))
    elif shown is not None and not isinstance(shown, Explorer):
        form.add(f'<div class="scroll" tabindex="0">{shown._repr_html_()}</div>')


def _selection(form: Form, bench: "Workbench", study: Study) -> None:
    selected = bench.selected
    words = "No patients are selected."
    if len(selected):
        origin = bench._views.selected_in
        words = f"Selected: {counted(len(selected), 'patient')}"
        words += f", in “{origin}”." if origin else "."
    can_restrict = len(selected) or bench.only_selected
    restrict = bench._setter("only_selected") if can_restrict else None
    parts = [f"<b>{escape(words)}</b>"]
    parts.append(form.checkbox(messages.ONLY_SELECTED, bench.only_selected, restrict))
    if len(selected):
        parts.append(form.button("Clear", partial(setattr, bench, "selected", [])))
    if bench.view in ("trees", "wowa") and bench.view in bench._views.made:
        parts.append(form.button("Send this model to step 4", bench.send_model, "end"))
    form.row(*parts)
    if study.cohort is not None:
        form.text(
            f"Every step now uses only the {counted(len(study.cohort), 'patient')} who were "
            f"selected when you ticked the box ({study.subgroup}).",
            "quiet",
        )


def _sample_text(study: Study) -> str:
    sizes = f"{len(study.sample.frame):,} of the {len(study.data.frame):,}"
    return f"This is of a random sample of {sizes} patients."


def _missing_values(form: Form, counts: pd.Series, study: Study) -> None:
    n_patients = len(study.data.frame)
    incomplete = counts[counts > 0]
    if incomplete.empty:
        form.text("No value is missing.")
        return
    form.text(
        f"Values are missing in {len(incomplete):,} of {counted(len(counts), 'variable')}. No "
        "patient is dropped for that, since every model takes missing values."
    )
    rows = "".join(
        f'<tr><th scope="row">{escape(str(name))}</th><td>{count:,}</td>'
        f"<td>{percent(count / n_patients)}</td><td>"
        f'<div class="bar" style="width: {count / n_patients:.1%}"></div></td></tr>'
        for name, count in incomplete.items()
    )
    header = "<tr><th>Variable</th><th>Missing</th><th>Of the patients</th><th></th></tr>"
    table = f"<table><thead>{header}</thead><tbody>{rows}</tbody></table>"
    form.add(f'<div class="scroll missing" tabindex="0">{table}</div>')


# Step 4


def model_step(form: Form, bench: "Workbench") -> None:
    study = bench.study
    if study is None or not study.has("table"):
        return
    if study.has("sample"):
        form.heading("Models")
        compared = study.compared
        if study.is_numeric:
            form.tick("Linear regression", True, None, FOR_CLASSES["logistic"].help, "short")
        for key, choice in study.choices.items():
            act = None if key == "logistic" else partial(_tick_model, bench, key)
            form.tick(choice.title, key in compared or act is None, act, choice.help, "short")
        if not study.is_numeric:
            _choose_rival(form, bench, study)
    elif study.site is None and study.period is None:
        return

    form.heading("Validation")
    help = _VALIDATION_HELP[study.validation]
    form.choice("Hold out", _VALIDATIONS, study.validation, bench._setter("validation"), help)
    others = [name for name in study.table if name not in (study.outcome, bench.by)]
    columns = named(others, "(choose)")
    if study.validation == "sites":
        help = "It is then not a predictor."
        form.choice("Column of sites", columns, study.site, bench._setter("site"), help)
    elif study.validation == "period":
        help = "A date or a year. It is then not a predictor."
        form.choice("Column of dates", columns, study.period, bench._setter("period"), help)
        parts = {f"The latest {p:.0%}": p for p in sorted({0.2, 0.3, 0.4, 0.5, study.later})}
        help = "Patients of the same date stay together."
        form.choice("Test on", parts, study.later, bench._setter("later"), help)
    if not study.has("sample"):
        return

    if len(study.data.frame) > Study.most_patients or study.sample is not study.data:  # type: ignore[operator]
        most = study.most_patients or Study.most_patients
        sizes = {f"A random sample of {most:,}": most, f"All {len(study.data.frame):,}": None}
        help = "The model of step 5 is fitted on all of them."
        form.choice("Patients", sizes, study.most_patients, bench._setter("most_patients"), help)
    form.row(form.button("Compare the models", partial(bench.update, view="models"), "main"))
    if study.has("results"):
        _results(form, study)
        if study.validation == "sites":
            _by_site(form, study, _title_by_site(bench, study))


def _choose_rival(form: Form, bench: "Workbench", study: Study) -> None:
    is_number = study.roles["kind"].isin(["number", "number as text"])
    taken = (study.outcome, bench.by, study.site, study.period, study.time, study.value)
    names = [name for name in study.roles.index[is_number] if name not in taken]
    if study.rival is not None:
        names.append(study.rival)
    help = "A risk, or whole points, to compare the models with. It is then not a predictor."
    form.choice("Existing score", named(names, "(none)"), study.rival, bench._setter("rival"), help)


def _title_by_site(bench: "Workbench", study: Study) -> str:
    """Name the model whose results by site are drawn: that of step 5, or else the baseline."""
    return bench._final_title() or study.results.baseline


def _by_site(form: Form, study: Study, title: str) -> None:
    results = study.results
    form.heading(f"{'Mean absolute error' if study.is_numeric else 'AUC'} by site")
    form.add(_compact(sites.of_all_models(results).to_html(border=0, index_names=False)))
    form.heading(f"By site: {title}")
    table = sites.of_one_model(results.evaluations[title])
    form.add(_compact(table.to_html(border=0, index_names=False)))


def _tick_model(bench: "Workbench", key: str, is_ticked: bool) -> None:
    others = [each for each in bench.models if each != key]
    bench.update(models=[*others, key] if is_ticked else others)


def main_metric(study: Study, title: str) -> Metric:
    """Give a validated model's AUC or, for a numeric outcome, its mean absolute error."""
    name, layout = ("mae", ".3g") if study.is_numeric else ("auc", ".2f")
    value, low, high = study.results.evaluations[title].metrics.loc[name, ["value", "low", "high"]]
    return Metric(title, value, low, high, layout)


def _results(form: Form, study: Study) -> None:
    metric = "Mean absolute error" if study.is_numeric else "AUC"
    form.heading(f"{metric} on held-out patients, with its 95% interval")
    tiles = [main_metric(study, title) for title in study.results.evaluations]
    caption = "" if study.sample is study.data else _sample_text(study)
    form.add(summary_html(Summary(tiles, caption)))
    warnings = tuple(map(messages.without_python, study.results.warnings))
    form.add(_compact(replace(study.results, warnings=warnings)._repr_html_()))


def _compact(table: str) -> str:
    """Put what is in brackets below its number, so that a table's columns fit side by side."""
    table = re.sub(r" \(([^<(]*)\)</td>", r" <small>(\1)</small></td>", table)
    return f'<div class="scroll results" tabindex="0">{table}</div>'


# Step 5


def use_step(form: Form, bench: "Workbench") -> None:
    study = bench.study
    has_study = study is not None and study.has("sample")
    if study is not None and has_study:
        form.heading("Report")
        form.row(
            form.button("Write the report", bench.write_report, "main"),
            _link(_report_file(bench), "The report is")
            or "<small>The cohort and the models of step 4, with no patient's row.</small>",
        )

    form.heading("Model")
    if study is not None and has_study:
        options: dict[str, str | None] = {
            choice.title: key for key, choice in study.choices.items()
        }
        if bench._using.saved is not None:
            options = {"(the saved model)": None} | options
        form.choice("Model to use", options, bench.use, bench._setter("use"), _standing(bench))
    file_chooser(
        form,
        "Saved model",
        "Upload a model",
        files.MODELS,
        bench._using.saved_path,
        partial(_open_model, bench),
    )
    model = bench._using.model
    if model is None:
        return
    form.text(repr(model))
    if bench._using.saved is None:
        form.row(
            form.button("Save the model", bench.save_model),
            _link(bench._outputs.of("model.json", model), "The model is")
            or "<small>With its preparation, and with no patient's row, id or name.</small>",
        )
    _new_patients(form, bench)
    form.heading("One patient")
    form.tick(
        "Enter one patient by hand",
        bench.by_hand,
        bench._setter("by_hand"),
        "For research. This is not a medical device.",
    )


def _report_file(bench: "Workbench") -> Path | None:
    if not bench._file.has("results"):
        return None
    return bench._outputs.of("report.html", *bench._report_sources())


def _open_model(bench: "Workbench", path: str) -> None:
    try:
        bench._using.load(path)
    finally:
        bench.update()


def _standing(bench: "Workbench") -> str:
    """Say how the chosen model did in step 4."""
    study = bench.study
    if study is None or bench.use is None:
        return ""
    title = study.choices[bench.use].title
    if not study.has("results") or title not in study.results.evaluations:
        return "It has not been validated yet. Compare it in step 4."
    metric = main_metric(study, title)
    name = "Mean absolute error" if study.is_numeric else "AUC"
    return f"{name} on held-out patients: {metric.value_text} ({metric.detail})."


def _new_patients(form: Form, bench: "Workbench") -> None:
    new = bench._using.new_patients
    form.heading("New patients")
    file_chooser(
        form,
        "File of new patients",
        "Upload new patients",
        files.TABLES,
        new.path,
        partial(_open_new, bench),
    )
    if not new.path:
        form.text("It is laid out like the first file, and needs no outcome.", "quiet")
        return
    form.add(messages_html(each for each in new.messages if not messages.question(each)))
    reading_options(form, new.reading, new.messages, partial(_set_reading, bench))
    causes = [getattr(message.cause, "settings", ()) for message in new.messages]
    if new.accepts_values or ("allow_changed_columns",) in causes:
        help = "Only if you know that their unit and coding are unchanged."
        form.tick(messages.ACCEPT_VALUES, new.accepts_values, partial(_accept_values, bench), help)
    if new.predictions is None:
        return

    form.text(f"Predictions for {counted(len(new.predictions), 'patient')} of {new.path}.")
    form.add(rows_html(new.predictions.round(3), 5, index=True))
    parts = []
    for label, ending in {"Save them for Excel": "xlsx", "Save them as CSV": "csv"}.items():
        parts.append(form.button(label, partial(_save_predictions, bench, ending)))
    for ending in ("xlsx", "csv"):
        parts.append(
            _link(bench._outputs.of(f"predictions.{ending}", new.predictions), "They are in")
        )
    form.row(*parts)


def _open_new(bench: "Workbench", path: str) -> None:
    bench._using.new_patients = NewPatients(path)
    bench.update()


def _set_reading(bench: "Workbench", name: str, value: object) -> None:
    new = bench._using.new_patients
    new.reading = with_option(new.reading, name, value)
    bench.update()


def _accept_values(bench: "Workbench", is_ticked: bool) -> None:
    bench._using.new_patients.accepts_values = is_ticked
    bench.update()


def _save_predictions(bench: "Workbench", ending: str) -> None:
    bench.update()  # either file may have changed since the patients were scored
    table = bench._using.new_patients.predictions
    if table is not None and bench._using.model is not None:
        bench._outputs.write(f"predictions.{ending}", partial(io.write_table, table), table)
        bench._show_pages()


def _link(path: Path | None, words: str) -> str:
    if path is None:
        return ""
    name = escape(path.name)
    link = f'<a href="{name}" data-file="{name}">{name}</a>'
    return f'<span role="status">{words} {link}, in the notebook\'s folder.</span>'
