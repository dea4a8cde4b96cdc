"""The file that is open, its study, and the warnings that computing that study gave."""

from dataclasses import replace
from typing import Any

import pandas as pd

from toolkit.studies import Study
from toolkit.widgets.display import Message, attempt
from toolkit.widgets.workbench import files

_ONE_COLUMN = ("outcome", "by", "test", "value", "time", "since", "site", "period", "rival")


class OpenFile:
    """Keeps a study true to its file. No choice passes from one file to another."""

    def __init__(self) -> None:
        self.study: Study | None = None
        self.stamp: tuple[int, int] | None = None  # of the file, when it was read
        self.was_corrected = False  # whether it changed since the user was last told
        self._may_lack_columns = False  # whether the choices were made for other content
        self._earlier: dict[str, tuple[Any, Study]] = {}  # each file's own choices, by its path
        self._warned: dict[str, tuple[object, list[Message]]] = {}

    @property
    def path(self) -> str:
        if self.study is None or isinstance(self.study.source, pd.DataFrame):
            return ""
        return str(self.study.source)

    def has(self, result: str) -> bool:
        return self.study is not None and self.study.has(result)

    def required(self) -> Study:
        if self.study is None:
            raise ValueError("No file is open yet. Choose or upload one in step 1.")
        return self.study

    def choose(self, path: str) -> None:
        """Turn to another file, or with "" to none."""
        if self.path:
            self._earlier[self.path] = self.stamp, replace(self.required())  # without its results
        fresh = files.stamp_of(path), Study(path) if path else None
        self.stamp, self.study = self._earlier.get(path, fresh)
        self._may_lack_columns = True
        self._warned = {}

    def change(self, study: Study) -> None:
        """Go on with a changed study. A cohort's ids would mean others under another patient id."""
        is_same_id = repr(study.by) == repr(self.required().by)
        self.study = study if is_same_id else study.change(cohort=None)

    def read_with(self, reading: dict[str, Any]) -> None:
        """Read the file anew. Its rows may now be others, so the cohort is everyone again."""
        self.study = replace(self.required(), reading=reading, cohort=None)
        self._may_lack_columns = True

    def notice_correction(self) -> None:
        """If the file has changed, forget how it was read, since a header may have moved."""
        stamp = files.stamp_of(self.path) if self.path else self.stamp
        if stamp != self.stamp:
            self.was_corrected = None not in (stamp, self.stamp)
            self.stamp = stamp
            self.read_with({})

    def compute(self, result: str) -> list[Message]:
        """Compute a result of the study. Its warnings are kept for as long as it is."""
        study = self.required()
        errors, warnings = attempt(lambda: getattr(study, result))
        if errors:
            return errors + warnings
        value = getattr(study, result)
        if result not in self._warned or self._warned[result][0] is not value:
            self._warned[result] = value, warnings
        if result == "table" and self._may_lack_columns:
            self._may_lack_columns = False
            self.study = _for_its_columns(study)
        return self._warned[result][1]

    def need(self, result: str) -> Any:
        """Give a result of the study, or raise the reason why there is none."""
        for stage in ("table", "patient_id", "preparation", "sample", result):
            for message in self.compute(stage):
                if message.kind == "error" and message.cause is not None:
                    raise message.cause
        return getattr(self.study, result)


def _for_its_columns(study: Study) -> Study:
    """Drop the choices about columns and classes that the table no longer has."""
    columns = study.table.columns
    settings: dict[str, Any] = {
        name: None for name in _ONE_COLUMN if getattr(study, name) not in (False, *columns)
    }
    for name in ("leave_out", "keep", "categories", "numbers"):
        settings[name] = [column for column in getattr(study, name) if column in columns]
    settings["unknown"] = {name: codes for name, codes in study.unknown.items() if name in columns}
    outcome = settings.get("outcome", study.outcome)
    if outcome is None or not (study.table[outcome] == study.positive).any():
        settings["positive"] = None
    return study.change(**settings)
