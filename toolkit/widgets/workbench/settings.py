"""The workbench's settings as attributes, which Python reads and sets as the page does."""

from collections.abc import Mapping
from typing import Any

from toolkit.studies import Study
from toolkit.tables.checks import check_choice, check_columns
from toolkit.widgets.workbench.messages import READING
from toolkit.widgets.workbench.setup_steps import METHODS
from toolkit.widgets.workbench.views import VIEWS

STEPS = ("data", "columns", "explore", "model", "use")
_ONE_COLUMN = ("outcome", "test", "value", "time", "since", "site", "period", "rival")
_MANY_COLUMNS = ("leave_out", "keep", "categories", "numbers", "unknown")
OF_THE_STUDY = (
    *(*_ONE_COLUMN, *_MANY_COLUMNS, "positive", "by", "method", "any_row", "until"),
    *("models", "validation", "later", "most_patients"),
)
OF_THE_PAGE = ("step", "view", "only_selected", "use", "by_hand")
NAMES = ("path", *READING, *OF_THE_STUDY, *OF_THE_PAGE)


class Setting:
    """An attribute that is read from the workbench's state, and set through its `update`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, bench: Any, owner: type) -> Any:
        return self if bench is None else bench._setting(self._name)

    def __set__(self, bench: Any, value: object) -> None:
        bench.update(**{self._name: value})


class Settings:
    """Gives the workbench an attribute for each of `NAMES`."""

    path = Setting()
    sheet = Setting()
    header_line = Setting()
    decimal = Setting()
    date_format = Setting()
    sep = Setting()
    encoding = Setting()
    text_columns = Setting()
    outcome = Setting()
    positive: Any = Setting()
    by = Setting()
    leave_out = Setting()
    keep = Setting()
    categories = Setting()
    numbers = Setting()
    unknown = Setting()
    method = Setting()
    any_row = Setting()
    test = Setting()
    value = Setting()
    time = Setting()
    since = Setting()
    until = Setting()
    view = Setting()
    only_selected = Setting()
    models = Setting()
    validation = Setting()
    site = Setting()
    period = Setting()
    rival = Setting()
    later = Setting()
    most_patients = Setting()
    use = Setting()
    by_hand = Setting()
    step = Setting()


def in_force(study: Study | None, name: str) -> Any:
    """Give one setting of a study, with what was found in place of a default."""
    if name in READING:
        value = "" if study is None else study.reading.get(name, "")
        return ", ".join(value) if isinstance(value, list) else str(value)
    if study is None:
        return getattr(Study, name, {})
    if name == "positive" and study.has("positive_class"):
        return study.positive_class
    if name == "models" and study.has("data"):
        return tuple(study.compared)
    if study.has("patient_id"):
        if name == "by" and study.by is None:
            return study.patient_id
        if name == "leave_out":
            return tuple(study.left_out)
        if name == "numbers":
            found = study.roles.index[study.roles["kind"] == "number as text"]
            unread = (*study.keep, *study.categories, *study.numbers, study.outcome)
            return (*study.numbers, *(column for column in found if column not in unread))
    return getattr(study, name)


def changed(study: Study, settings: Mapping[str, Any]) -> Study:
    """Change a study, and refuse a column, a class or a model that it does not have."""
    new = study.change(**settings)
    columns = [settings[name] for name in _ONE_COLUMN if settings.get(name) is not None]
    for name in _MANY_COLUMNS:
        columns += getattr(new, name) if name in settings else []
    check_columns(study.table, *columns)
    if new.by is not None and new.by is not False and new.by not in study.table.index.names:
        check_columns(study.table, new.by)
    check_choice("method", new.method, METHODS.values())
    if settings.get("positive") is not None:
        check_choice("positive", new.positive, new.classes.index.tolist())
    if settings.get("models") is not None:
        for key in new.models or ():
            check_choice("model", key, new.choices)
    return new


def check_page(settings: Mapping[str, Any]) -> None:
    """Refuse a name that is no setting, and a step or view that does not exist."""
    for name in settings:
        check_choice("control", name, NAMES)
    check_choice("step", settings.get("step", "data"), STEPS)
    check_choice("view", settings.get("view", "models"), [*VIEWS, "models"])
