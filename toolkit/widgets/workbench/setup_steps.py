"""The pages of steps 1 and 2: the file, and what its columns are."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

from toolkit.studies import Study, study_columns
from toolkit.tables.encoding import kind_of
from toolkit.tables.wording import counted, percent
from toolkit.widgets.display import Message
from toolkit.widgets.workbench import files, messages
from toolkit.widgets.workbench.form import Form, named, rows_html, value_text

if TYPE_CHECKING:
    from toolkit.widgets.workbench.bench import Workbench

COLUMNS_PER_PAGE = 15
METHODS = {
    "Lowest, mean, highest, SD": "summary",
    "The mean": "mean",
    "The median": "median",
    "The most typical row (medoid)": "medoid",
}
_READING_HELP = {
    "sheet": "The name of an Excel sheet.",
    "header_line": "The line with the columns' names, or 0 if there is none.",
    "date_format": "Such as %d/%m/%Y for 31/12/1999.",
    "encoding": "Such as cp1252, if accented letters look wrong.",
    "text_columns": "Columns to keep exactly as typed, with commas between them.",
}
_READING_CHOICES = {
    "decimal": {"Point": ".", "Comma": ","},
    "sep": {"Comma": ",", "Semicolon": ";", "Tab": "\t", "Bar": "|", "Space": " "},
}


# Step 1


def data_step(form: Form, bench: "Workbench") -> None:
    file_chooser(form, "File", "Upload", files.TABLES, bench.path, partial(_open, bench))
    path = form.entry("Or type its path", bench.path, partial(_open, bench), "Then press Enter")
    form.field("Or type its path", path, "CSV, Excel, SPSS, Stata, ARFF or Parquet.")
    study = bench.study
    if study is None:
        return
    if bench.path:
        reading_options(
            form, study.reading, bench._messages, lambda name, value: bench.update(**{name: value})
        )
    if study.has("table"):
        form.heading("The first rows, as they were read")
        form.add(rows_html(study.table, 6))
    if bench.path:
        note = "A file that you correct is read again."
        if bench.path.startswith(files.UPLOADS.name):
            note = f"Uploads are kept in the folder “{files.UPLOADS}”, beside the notebook."
        form.row(
            form.button("Read it again", partial(_read_again, bench)), f"<small>{note}</small>"
        )


def _open(bench: "Workbench", path: str) -> None:
    bench.update(path=path.strip().strip('"'))  # Windows puts a copied path in quotes


def _read_again(bench: "Workbench") -> None:
    bench._file.read_with(dict(bench._file.required().reading))
    bench.update()


def file_chooser(
    form: Form,
    label: str,
    upload_label: str,
    endings: tuple[str, ...],
    path: str,
    act: Callable[[str], object],
) -> None:
    """Add a list of the folder's files, and a button to upload another."""
    options = {"(choose from the folder)": ""} | named(
        filter(None, [*files.in_folder(endings), path])
    )
    form.field(label, form.select(label, options, path, act), beside=form.upload(upload_label, act))


def reading_options(
    form: Form,
    reading: Mapping[str, Any],
    said: Sequence[Message],
    act: Callable[[str, object], object],
) -> None:
    """Add an ambiguous file's question with its answers, and below it every option, folded."""
    for message in said:
        asked = messages.question(message)
        if asked is not None:
            setting, answers = asked
            form.add('<div class="question">')
            form.text(f"{messages.without_python(str(message.cause))} Which is right?")
            form.row(*(form.button(w, partial(act, setting, a)) for w, a in answers.items()))
            form.add("</div>")

    form.add(form.start_fold("How the file is read"))
    for name, label in messages.READING.items():
        value = reading.get(name, "")
        if name in _READING_CHOICES:
            options = {"(find it)": ""} | _READING_CHOICES[name]
            form.choice(label, options, value, partial(act, name))
        else:
            text = ", ".join(value) if name == "text_columns" else value
            entry = form.entry(label, text, partial(act, name), "(find it)")
            form.field(label, entry, _READING_HELP[name])
    form.add("</details>")


def with_option(reading: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
    """Set one reading option from what was typed. Nothing stands for finding it."""
    options = {key: setting for key, setting in reading.items() if key != name}
    if value is None or value == "":
        return options
    if name == "header_line":
        if not str(value).strip().isdecimal():
            raise ValueError(f"“Header line” is a line's number, such as 3, and not {value!r}.")
        value = int(value)
    elif name == "text_columns" and isinstance(value, str):
        value = [column.strip() for column in value.split(",")]
    return options | {name: value}


# Step 2


def columns_step(form: Form, bench: "Workbench") -> None:
    study = bench.study
    if study is None or not study.has("table"):
        return
    columns = study.table.columns
    form.choice(
        "Outcome",
        named(columns, "(choose)"),
        study.outcome,
        lambda name: _give_role(bench, name, "outcome"),
        "What you want to predict: a class or a number.",
    )
    if study.has("positive_class") and not study.is_numeric:
        form.choice(
            "Positive class",
            named(study.classes.index.tolist()),
            study.positive_class,
            bench._setter("positive"),
            "The class whose risk is predicted.",
        )
    form.choice(
        "Patient id",
        {"(find it)": None, "(every row is another patient)": False} | named(columns),
        bench.by,
        bench._setter("by"),
        "It keeps a patient's rows together.",
    )
    if not study.has("has_several_rows"):
        return
    if study.has_several_rows or study.test is not None:
        _several_rows(form, bench, study)
    _column_table(form, bench, study)
    if study.has("data"):
        form.fold("What was done to the table", f"<p>{escape(study.data.description)}</p>")


def _edit(bench: "Workbench", change: Callable[..., Study], *arguments: object) -> None:
    bench._file.change(change(bench._file.required(), *arguments))
    bench.update()


def _give_role(bench: "Workbench", name: Hashable, role: str) -> None:
    if name is None:
        bench.update(outcome=None)
    elif role in study_columns.ROLES:
        _edit(bench, study_columns.with_role, [name], role)


def _set_until(bench: "Workbench", text: str) -> None:
    try:
        until = float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"“Known until” is a number, such as 24, and not {text!r}.") from None
    bench.update(until=until)


def _find(bench: "Workbench", text: str) -> None:
    bench._search = text
    _turn_to(bench, 0)


def _turn_to(bench: "Workbench", page_number: int) -> None:
    bench._page_number = page_number
    bench.update()


def _several_rows(form: Form, bench: "Workbench", study: Study) -> None:
    form.heading("Patients have several rows")
    columns = named(study.table.columns, "(none)")

    def choose(label: str, setting: str, options: Mapping[str, Any], help: str) -> None:
        form.choice(label, options, getattr(study, setting), bench._setter(setting), help)

    if study.test is None:
        choose("Combine them as", "method", METHODS, "Every patient ends up with one row.")
    choose("Column of tests", "test", columns, "Only if each row is one laboratory result.")
    if study.test is not None:
        choose("Column of results", "value", columns, "The value of each row's test.")
    choose("Time of each row", "time", columns, "Rows from after the prediction must not be used.")
    if study.time is not None:
        choose("Counted from", "since", columns, "Such as the admission. Dates need it.")
        is_number = kind_of(study.table[study.time]) == "number"
        unit = f"In the unit of “{study.time}”." if is_number else "In hours."
        entry = form.entry("Known until", f"{study.until:g}", partial(_set_until, bench))
        form.field("Known until", entry, f"The moment of prediction. {unit}")
    is_numeric = study.has("is_numeric") and study.is_numeric
    form.tick(
        messages.HIGHEST_ROW if is_numeric else messages.ANY_ROW,
        study.any_row,
        bench._setter("any_row"),
        "If the outcome differs between a patient's rows.",
    )


def _column_table(form: Form, bench: "Workbench", study: Study) -> None:
    roles = study_columns.roles_in(study)
    wanted = bench._search.casefold().strip()
    matches = [
        name
        for name, (role, _) in roles.items()
        if wanted in str(name).casefold() or wanted == role
    ]
    last_page = max(len(matches) - 1, 0) // COLUMNS_PER_PAGE
    page = min(bench._page_number, last_page)
    shown = matches[page * COLUMNS_PER_PAGE :][:COLUMNS_PER_PAGE]

    form.heading("Columns")
    form.text(
        "Leave out whatever is not yet known at the moment of prediction, such as the length of "
        "stay. Only you can tell.",
        "quiet",
    )
    tools = [
        form.entry(
            "Search", bench._search, partial(_find, bench), "Search by name or role", "search"
        )
    ]
    predictors = [name for name in matches if roles[name][0] == "predictor"]
    own = [name for name in matches if name in study.leave_out and roles[name][0] == "left out"]
    if wanted and predictors:
        leave = partial(_edit, bench, study_columns.with_role, predictors, "left out")
        tools.append(form.button(f"Leave out these {len(predictors)}", leave))
    if wanted and own:
        restore = partial(_edit, bench, study_columns.with_role, own, "predictor")
        tools.append(form.button(f"Put back these {len(own)}", restore))
    first = page * COLUMNS_PER_PAGE
    span = f"{first + 1} to {first + len(shown)} of {len(matches):,}" if shown else "No match"
    tools.append(f'<small class="end">{span}</small>')
    if last_page:
        tools.append(form.button("Previous", partial(_turn_to, bench, page - 1) if page else None))
        following = partial(_turn_to, bench, page + 1) if page < last_page else None
        tools.append(form.button("Next", following))
    form.row(*tools, look="tools")

    widths = {"Column": "auto", "Kind": "92px", "Role": "100px"}
    widths |= {"Codes for unknown": "76px", "Missing": "52px", "Values": "76px"}
    header = "".join(f'<th style="width: {w}">{title}</th>' for title, w in widths.items())
    rows = "".join(_column_row(form, bench, study, name, *roles[name]) for name in shown)
    form.add(
        f'<table class="columns"><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>'
    )
    if len(study.table) > study_columns.HISTOGRAM_ROWS:
        sample = counted(study_columns.HISTOGRAM_ROWS, "row")
        form.text(f"The histograms are of a sample of {sample}. All else is of every row.", "quiet")


def _column_row(
    form: Form, bench: "Workbench", study: Study, name: Hashable, role: str, reason: str
) -> str:
    summary = study_columns.summarise_column(study, name)
    kind, kinds = study_columns.kinds_of(study, name)
    kind_control = escape(kind)
    if len(kinds) > 1:
        change = partial(_edit, bench, study_columns.with_kind, name)
        kind_control = form.select(f"Kind of {name}", named(kinds), kind, change)
    roles = named([*study_columns.ROLES, role])
    role_control = form.select(f"Role of {name}", roles, role, partial(_give_role, bench, name))
    codes_control = ""
    if kind in ("number", "category", "yes/no") and role in ("predictor", "outcome", "value"):
        codes = ", ".join(map(value_text, summary.codes))
        change = partial(_edit, bench, study_columns.with_codes, name)
        codes_control = form.entry(f"Codes for unknown in {name}", codes, change)

    missing = percent(summary.n_missing / len(study.table)) if summary.n_missing else "none"
    values = [
        kind_control,
        role_control,
        codes_control,
        f'<span title="{counted(summary.n_missing, "value")}">{missing}</span>',
        _histogram(summary.counts, summary.labels),
    ]
    look = {"outcome": "outcome", "left out": "unused"}.get(role, "")
    fields = "".join(f"<td>{value}</td>" for value in values)
    why = escape(f"{reason} {summary.note}".strip())
    return (
        f'<tr class="{look}"><th scope="row">{escape(str(name))}</th>{fields}</tr>'
        f'<tr class="why {look}"><td colspan="6">{why}</td></tr>'
    )


def _histogram(counts: list[int], labels: list[str]) -> str:
    """Draw bars that name their values and counts when pointed at."""
    if len(counts) < 2:
        return ""
    width = min(72 / len(counts), 16)
    bars = []
    for position, (count, label) in enumerate(zip(counts, labels, strict=True)):
        height = max(20 * count / max(counts), 1) if count else 0
        bars.append(
            f'<rect x="{position * width:.1f}" y="{20 - height:.1f}" width="{width - 1:.1f}" '
            f'height="{height:.1f}"><title>{escape(label)}: {count:,}</title></rect>'
        )
    return f'<svg width="72" height="20" role="img" aria-label="Histogram">{"".join(bars)}</svg>'
