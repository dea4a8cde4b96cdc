"""One plain description of a study, from which its data, results, code and models all follow."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from toolkit.datasets import Dataset
from toolkit.flattening.patients import with_column
from toolkit.io.numbers import bare_numbers
from toolkit.studies import model_choices
from toolkit.studies.description import is_measurement
from toolkit.studies.model_choices import ModelChoice
from toolkit.studies.prepared import Preparation, PreparedModel, read_for_preparing, without_codes
from toolkit.studies.preparing import learn_preparation, recording_warnings
from toolkit.studies.roles import column_roles
from toolkit.studies.source_code import call, imports_for
from toolkit.studies.validation import Validation, validate
from toolkit.tables.checks import SettingError, as_frame, check_choice, check_columns, check_number
from toolkit.tables.encoding import kind_of
from toolkit.tables.outcomes import positive_index, sample_patients
from toolkit.tables.roles import OTHER_ID, PATIENT_ID, PREDICTOR, unknown_codes

_MOST_CLASSES = 20
_FEWEST_PATIENTS = 10
_ONE_REPEAT_FROM = 5_000  # patients, with whom repeating the folds changes little
_NO_RULE = "selected by hand, with no rule recorded"
_SET_ASIDE = {
    "site": "gives each patient's site",
    "period": "gives each patient's period",
    "rival": "is an existing score, which the models are compared with",
}
_TUNED = (
    "{} was tuned by eye on these same patients, so its metrics are optimistic. Confirm them on "
    "other patients."
)

# The stages of a study in order: the settings that each starts to depend on, and what it computes.
_STAGES = [
    ("source reading", "_read table"),
    ("outcome by", "roles patient_id has_several_rows"),
    ("categories numbers unknown", "_outcomes is_numeric classes"),
    (
        "positive leave_out keep method any_row test value time since until site period rival",
        "positive_class _prepared preparation",
    ),
    ("cohort cohort_rule", "data"),
    ("most_patients", "sample"),
    ("tuned", "_fitted"),
    ("models validation later", "results"),
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResults(Validation):
    """A validation whose final models are the study's own, even if it was made on a sample."""

    study: "Study"

    def final_model(self, name: str) -> BaseEstimator:
        keys = {choice.title: key for key, choice in self.study.choices.items()}
        return self.study.fit(keys[name]).estimator_ if name in keys else super().final_model(name)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A study as plain settings: the file, its columns, the cohort, the models and the validation.

    Everything else is computed from these when it is first needed. The workbench is a view of one.

    Parameters
    ----------
    source : path or DataFrame
        The table.
    reading : dict, optional
        Arguments of `io.read_table`.
    outcome : column name, optional
        What to predict. It is a number if it has fractions or over ten values, and else a class.
    positive : class label, optional
        The class to find. By default 1, True or yes, or else the rarest.
    by : column name or False, optional
        The patient id. By default it is found. False states that every row is another patient.
    leave_out : list of column names, default=()
        Columns that are no predictors, besides ids, dates and those that give the outcome away.
    keep : list of column names, default=()
        Columns to use as they are, although they would be left out.
    categories, numbers : list of column names, default=()
        Columns whose numbers are codes, and columns of text to read as numbers.
    unknown : dict, optional
        The codes for "unknown" of some columns, in place of those that are found.
    method : str, default="summary"
        How `flatten` makes one row of a patient's several.
    any_row : bool, default=False
        Whether one positive row makes a patient positive. A numeric outcome takes its highest.
    test, value : column name, optional
        In a long table, the columns of each test's name and of its result.
    time, since : column name, optional
        When each row was recorded, and what that time is counted from.
    until : float, default=24
        The last `time` to use, in hours if it is a date.
    site, period : column name, optional
        Each patient's hospital, and their date or year. Neither is then a predictor.
    cohort : list, optional
        The ids of the patients to study. By default, all.
    most_patients : int or None, default=20000
        A larger cohort is explored and validated on a random sample of this size.
    models : list of str, optional
        Those to compare with the baseline, from the keys of `choices`.
    tuned : dict, optional
        Further models by name, each as a pair: an estimator, and its columns or None for all.
    validation : {"folds", "sites", "period"}, default="folds"
        Whether to hold out folds at random, each `site` in turn, or the later `period`.
    later : float, default=0.3
        The proportion of the patients that the later period should hold.
    cohort_rule : str, optional
        Who is in the `cohort`, in words, such as "aged 75 or over". Reports and models state it.
    rival : column name, optional
        An existing risk, or score in whole points, to compare the models with. It is no predictor.

    Examples
    --------
    >>> from toolkit import datasets
    >>> study = Study(datasets.load_wdbc().frame, outcome="diagnosis", models=["tree"])
    >>> study.positive_class, list(study.results.evaluations)
    ('malignant', ['Logistic regression', 'C4.5 tree'])
    >>> study.change(leave_out=study.table.columns[:10]).data.X.shape
    (569, 20)
    """

    source: str | PathLike[str] | pd.DataFrame
    reading: Mapping[str, object] = field(default_factory=dict)
    outcome: Hashable = None
    positive: Hashable = None
    by: Hashable = None
    leave_out: Sequence[Hashable] = ()
    keep: Sequence[Hashable] = ()
    categories: Sequence[Hashable] = ()
    numbers: Sequence[Hashable] = ()
    unknown: Mapping[Hashable, Sequence[object]] = field(default_factory=dict)
    method: str = "summary"
    any_row: bool = False
    test: Hashable = None
    value: Hashable = None
    time: Hashable = None
    since: Hashable = None
    until: float = 24
    site: Hashable = None
    period: Hashable = None
    cohort: Sequence[Hashable] | None = None
    most_patients: int | None = 20_000
    models: Sequence[str] | None = None
    tuned: Mapping[str, tuple[BaseEstimator, Sequence[Hashable] | None]] = field(
        default_factory=dict
    )
    validation: str = "folds"
    later: float = 0.3
    cohort_rule: str = ""
    rival: Hashable = None

    def __post_init__(self) -> None:
        check_choice("validation", self.validation, ["folds", "sites", "period"])
        check_number("later", self.later, 0.05, 0.95)
        check_number("until", self.until, -np.inf)
        for name in ("leave_out", "keep", "categories", "numbers", "cohort", "models"):
            given = getattr(self, name)
            if given is not None:
                vars(self)[name] = (given,) if isinstance(given, str) else tuple(given)
        if self.cohort is None:
            vars(self)["cohort_rule"] = ""

    def change(self, **settings: object) -> Self:
        """Make the same study with some settings changed. What they do not affect is kept.

        A new outcome starts with its own positive class and models, and with no rival. A new
        cohort does not keep the last one's rule.

        Parameters
        ----------
        **settings : dict
            The new values, by the names of the parameters.

        Returns
        -------
        Study
            The changed study. This one stays as it is.
        """
        if _differ(settings.get("outcome", self.outcome), self.outcome):
            settings = {"positive": None, "models": None, "tuned": {}, "rival": None} | settings
        if "cohort" in settings:
            settings = {"cohort_rule": ""} | settings
        changed = replace(self, **settings)  # type: ignore[arg-type]
        for causes, results in _STAGES:
            if any(_differ(getattr(self, n), getattr(changed, n)) for n in causes.split()):
                break
            vars(changed).update({n: vars(self)[n] for n in results.split() if n in vars(self)})
        return changed

    def has(self, result: str) -> bool:
        """Tell whether a result has been computed already, so that it can be shown at once.

        Parameters
        ----------
        result : str
            An attribute, such as "table", "data" or "results".

        Returns
        -------
        bool
            True if reading it would cost nothing.
        """
        return result in vars(self)

    # The table and its columns

    @cached_property
    def _read(self) -> tuple[pd.DataFrame, list[str]]:
        """The file's table, and the warnings that reading it gave."""
        with recording_warnings() as warnings:
            table = read_for_preparing(self.source, self.reading)
        return table, warnings

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table as it was read."""
        if not isinstance(self.source, pd.DataFrame):
            return self._read[0]
        table = as_frame(self.source)
        check_columns(table, *table.columns)
        if table.index.is_unique:
            return table
        return table.reset_index(drop=table.index.names == [None])  # rows are selected by label

    @property
    def decimal(self) -> str | None:
        """The decimal mark, if the file needed to be told it."""
        mark = self.reading.get("decimal")
        return None if mark is None else str(mark)

    @cached_property
    def roles(self) -> pd.DataFrame:
        """What `column_roles` finds, before any choice but the outcome and the patient id."""
        return column_roles(self.table, self.outcome, self.by)

    @cached_property
    def patient_id(self) -> Hashable:
        """The column of patient ids that was given or found, or None."""
        if self.by is not None:
            return None if self.by is False else self.by
        return next(iter(self.roles.index[self.roles["role"] == PATIENT_ID]), None)

    @cached_property
    def has_several_rows(self) -> bool:
        """Whether some patient has more than one row."""
        by = self.patient_id
        return by is not None and bool(with_column(self.table, by)[by].dropna().duplicated().any())

    @property
    def left_out(self) -> list[Hashable]:
        """The columns that are left out by choice, or as ids and dates unless they are kept."""
        roles = self.roles
        is_usual = roles["role"].isin([PATIENT_ID, OTHER_ID]) | (roles["kind"] == "date")
        usual = [name for name in roles.index[is_usual] if name not in self.numbers]
        names = [name for name in (*usual, *self.leave_out) if name not in self.keep]
        names += [name for name in (self.site, self.period, self.rival) if name is not None]
        return [
            name for name in dict.fromkeys(names) if name not in (self.patient_id, self.outcome)
        ]

    # The outcome

    @cached_property
    def _outcomes(self) -> pd.Series:
        if self.outcome is None:
            raise SettingError("No outcome is chosen yet.", ["outcome"])
        check_columns(self.table, self.outcome)
        values = self.table[self.outcome]
        if self.outcome in self.numbers and kind_of(values) != "number":
            values, _ = bare_numbers(values, self.decimal)
        return without_codes(values, self.unknown.get(self.outcome, unknown_codes(values)))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the outcome is a number, and not a class."""
        is_number = is_measurement(self._outcomes) or self.outcome in self.numbers
        return is_number and self.outcome not in self.categories

    @cached_property
    def classes(self) -> pd.Series:
        """The number of rows in each class. A numeric outcome has none."""
        if self.is_numeric:
            return pd.Series(dtype=int)
        counts = self._outcomes.value_counts()
        counts = counts[counts > 0].sort_index(key=lambda labels: labels.astype(str))
        if not 2 <= len(counts) <= _MOST_CLASSES:
            raise SettingError(
                f"{self.outcome!r} has {len(counts):,} distinct values. An outcome is a number, or "
                f"has 2 to {_MOST_CLASSES} classes.",
                ["outcome"],
            )
        return counts

    @cached_property
    def positive_class(self) -> Hashable:
        """The class to find, or None for a numeric outcome."""
        if self.is_numeric:
            return None
        labels = self.classes.index.tolist()
        counts = self.classes
        if self.has_several_rows:  # the rarest among patients, not among rows
            ids = with_column(self.table, self.patient_id)[self.patient_id].array
            pairs = pd.DataFrame({"id": ids, "outcome": self._outcomes.array}).drop_duplicates()
            counts = pairs["outcome"].value_counts().reindex(labels)
        return labels[positive_index(labels, counts.to_numpy(), self.positive)]

    # One row for each patient

    def _flattening(self) -> dict[str, Any]:
        """Give the arguments of `flatten`."""
        if self.test is None and not self.has_several_rows:
            return {}
        options: dict[str, Any] = {"method": self.method}
        if self.test is not None:
            if self.value is None or self.time is None:
                raise SettingError(
                    "A long table needs the columns of each test's result and of its time.",
                    ["value" if self.value is None else "time"],
                )
            options = {"variable": self.test, "value": self.value}
        if self.any_row:
            options["mixed_labels"] = "highest" if self.is_numeric else self.positive_class
        if self.time is not None:
            check_columns(self.table, self.time)
            kind = kind_of(self.table[self.time])
            if kind == "date" and self.since is None:
                raise SettingError(
                    f"{self.time!r} holds dates, so the hours need a start, such as the admission.",
                    ["since"],
                )
            until = self.until if kind == "number" else f"{self.until:g}h"
            options |= {"time": self.time, "since": self.since, "window": (None, until)}
        return options

    def _with_one_outcome_each(self) -> tuple[pd.DataFrame, str]:
        """Merge the other classes if patients who have no positive row still differ among them."""
        if not (self.any_row and len(self.classes) > 2 and self.has_several_rows):
            return self.table, ""
        table = with_column(self.table, self.patient_id).copy(deep=False)
        outcomes = self._outcomes.set_axis(table.index).astype(object)
        is_positive = outcomes == self.positive_class
        ids = table[self.patient_id]
        others = outcomes[~is_positive.groupby(ids).transform("any").astype(bool)]
        if not (others.groupby(ids).nunique() > 1).any():
            return self.table, ""
        names = {True: str(self.positive_class), False: f"not {self.positive_class}"}
        table[self.outcome] = is_positive.map(names).where(outcomes.notna())
        story = (
            f" Some patients' rows differ among the other classes, which became {names[False]!r}."
        )
        return table, story

    @cached_property
    def _prepared(self) -> tuple[Dataset, Preparation, Hashable]:
        """All patients with one row each, the decisions behind that, and the positive label."""
        check_columns(self.table, *self.numbers)
        positive = self.positive_class
        options = self._flattening()
        table, story = self._with_one_outcome_each()
        numbers = [name for name in self.numbers if kind_of(table[name]) != "number"]
        if story:
            positive = options["mixed_labels"] = str(positive)
        aside = (self.outcome, self.patient_id, self.site, self.period, self.rival)
        data, preparation = learn_preparation(
            table,
            self.outcome,
            self.patient_id if self.by is None else self.by,
            leave_out=self.left_out,
            roles={name: PREDICTOR for name in self.keep if name not in aside},
            categories=self.categories,
            numbers=numbers,
            unknown=self.unknown,
            decimal=self.decimal,
            **options,
        )
        description = " ".join([data.description + story, *self._explanations()])
        warnings = (*self._reading_warnings(preparation), *data.warnings)
        data = replace(data, description=description, warnings=warnings)
        return data, preparation.with_ranges(table), positive

    def _explanations(self) -> list[str]:
        """Say what the columns that were set aside are for."""
        sentences = []
        for setting, purpose in _SET_ASIDE.items():
            if getattr(self, setting) is not None:
                name = getattr(self, setting)
                sentences.append(f"{name!r} is left out only as a predictor: it {purpose}.")
        return sentences

    def _reading_warnings(self, preparation: Preparation) -> list[str]:
        """Give the warnings of reading the file, for a report. None may quote an id or a name."""
        if isinstance(self.source, pd.DataFrame):
            return []
        used = {*preparation.kinds, self.outcome, self.site, self.period, self.rival}
        unused = [repr(name) for name in self.table if name not in used]
        return [text for text in self._read[1] if not any(name in text for name in unused)]

    @property
    def positive_label(self) -> Hashable:
        """The positive class as `data` writes it, which is as text if classes were merged."""
        return self._prepared[2]

    @cached_property
    def preparation(self) -> Preparation:
        """The decisions that were made on this table, which a fitted model carries with it."""
        return self._prepared[1]

    @property
    def subgroup(self) -> str:
        """Who is in the cohort, in words and never by their ids, or "" if everyone is."""
        return "" if self.cohort is None else self.cohort_rule or _NO_RULE

    @cached_property
    def data(self) -> Dataset:
        """The cohort, with a row for each patient."""
        everyone = self._prepared[0]
        if self.cohort is None:
            return everyone
        data = everyone.among(list(self.cohort), self.subgroup)
        if len(data.frame) < _FEWEST_PATIENTS:
            raise SettingError(
                f"{len(data.frame)} patients are selected, and a study needs {_FEWEST_PATIENTS}.",
                ["cohort"],
            )
        return data

    @cached_property
    def sample(self) -> Dataset:
        """The patients to explore and validate on: all, or `most_patients` of them at random."""
        data = self.data
        n_patients = len(data.frame)
        if self.most_patients is None or n_patients <= self.most_patients:
            return data
        is_drawn = sample_patients(np.arange(n_patients), self.most_patients, 0)
        story = f"This is a random sample of {self.most_patients:,} of {n_patients:,} patients."
        drawn = data.among(is_drawn, "a random sample")
        return replace(drawn, description=f"{data.description} {story}")

    # The models

    @property
    def choices(self) -> dict[str, ModelChoice]:
        """The models that suit the outcome, by their short names."""
        offered = model_choices.FOR_NUMBERS if self.is_numeric else model_choices.FOR_CLASSES
        has_two = self.data.y.nunique() == 2
        choices = {
            key: each for key, each in offered.items() if has_two or not each.two_classes_only
        }
        for name, (estimator, _) in self.tuned.items():
            words = "With the settings that you gave it in its view."
            choices[name] = ModelChoice(name, words, lambda _, model=estimator: model)  # type: ignore[misc]
        return choices

    @property
    def compared(self) -> list[str]:
        """The short names of the models that are compared with the baseline."""
        if self.models is None:
            return [
                key for key in self.choices if key in (*model_choices.DEFAULT_MODELS, *self.tuned)
            ]
        known = {*model_choices.FOR_CLASSES, *model_choices.FOR_NUMBERS, *self.tuned}
        for key in self.models:
            check_choice("model", key, sorted(known))
        return [key for key in self.choices if key in self.models and key != "logistic"]

    def _of_each_patient(self, name: Hashable, setting: str) -> pd.Series:
        """Give each sampled patient's site, from their first row, or their earliest period."""
        if name is None:
            raise SettingError(f"No column is chosen for the {setting}.", [setting])
        values = self.table[name]
        if setting == "period" and kind_of(values) not in ("number", "date", "ordered"):
            raise SettingError(f"{name!r} holds neither dates nor numbers.", [setting])
        by = self.preparation.by
        if by is not None:
            rows = values.groupby(with_column(self.table, by)[by].array, observed=True)
            values = rows.first() if setting == "site" else rows.min()
        values = values.reindex(self.sample.frame.index)
        if values.hasnans:
            raise SettingError(
                f"{name!r} is missing for {values.isna().sum():,} patients, so their {setting} is "
                "not known. Fill it in, or study only the other patients.",
                [setting],
            )
        return values

    def _rivals(self) -> dict[str, pd.Series]:
        """Give each sampled patient's existing score, under the name of its column."""
        name = self.rival
        if name is None:
            return {}
        check_columns(self.table, name)
        values = self.table[name]
        if name in self.numbers or self.roles.at[name, "kind"] == "number as text":
            values, _ = bare_numbers(values, self.decimal)
        if kind_of(values) != "number":
            raise SettingError(f"{name!r} does not hold numbers, so it is no score.", ["rival"])
        values = without_codes(values, self.unknown.get(name, unknown_codes(values)))
        by = self.preparation.by
        if by is not None:
            rows = values.groupby(with_column(self.table, by)[by].array, observed=True)
            if (rows.nunique() > 1).any():
                raise SettingError(
                    f"{name!r} differs between a patient's rows. An existing score needs one "
                    "value for each patient, from the moment of prediction.",
                    ["rival"],
                )
            values = rows.first()
        return {str(name): values.reindex(self.sample.frame.index)}

    def _held_out(self) -> tuple[dict[str, Any], str]:
        """Give the arguments that make `validate` hold patients out as asked, and say how."""
        if self.validation == "sites":
            sites = self._of_each_patient(self.site, "site")
            return {"sites": sites}, f"The sites are those of {self.site!r}."
        if self.validation == "folds":
            is_large = len(self.sample.frame) >= _ONE_REPEAT_FROM
            return {"n_repeats": 1} if is_large else {}, ""

        periods = self._of_each_patient(self.period, "period")
        ordered = periods.sort_values()
        starts = ordered[ordered > ordered.iloc[0]].drop_duplicates()
        if starts.empty:
            raise SettingError(f"All patients have the same {self.period!r}.", ["period"])
        n_later = len(ordered) - ordered.searchsorted(starts)
        start = starts.iloc[np.abs(n_later - self.later * len(ordered)).argmin()]
        is_later = (periods >= start).to_numpy()
        story = (
            f"The models were trained on the {(~is_later).sum():,} patients whose {self.period!r} "
            f"is before {str(start).removesuffix(' 00:00:00')}, and tested on the "
            f"{is_later.sum():,} later ones."
        )
        return {"cv": [(np.flatnonzero(~is_later), np.flatnonzero(is_later))]}, story

    @cached_property
    def results(self) -> Validation:
        """The comparison of the models on held-out patients, as from `validate`."""
        if not self.compared:
            raise SettingError("No model is chosen to compare with the baseline.", ["models"])
        models = {}
        for key in self.compared:
            choice = self.choices[key]
            model = choice.make(self.positive_label)
            columns = self.tuned[key][1] if key in self.tuned else None
            models[choice.title] = (
                model if columns is None else model_choices.on_columns(model, columns)
            )
        options, story = self._held_out()
        options["rivals"] = self._rivals()
        data = self.sample
        results = validate(data.X, data.y, positive=self.positive_label, models=models, **options)
        cautions = [_TUNED.format(key) for key in self.compared if key in self.tuned]
        found = {each.name: getattr(results, each.name) for each in fields(results)}
        found["summary"] = f"{story} {results.summary}".strip()
        found["warnings"] = (*results.warnings, *cautions)
        return StudyResults(**found, study=self)

    @cached_property
    def _fitted(self) -> dict[str, PreparedModel]:
        return {}

    def fit(self, model: str = "additive") -> PreparedModel:
        """Fit one model on the whole cohort, ready to predict from a file of new patients.

        Parameters
        ----------
        model : str, default="additive"
            One of the keys of `choices`.

        Returns
        -------
        PreparedModel
            The model with its preparation, which `io.save_model` can store.
        """
        check_choice("model", model, self.choices)
        if model not in self._fitted:
            choice = self.choices[model]
            positive = self.positive_label
            columns = self.tuned[model][1] if model in self.tuned else None
            prepared = PreparedModel(
                choice.make(positive), self.preparation, choice.title, positive
            )
            self._fitted[model] = prepared.fit(self.data, columns, self.subgroup)
        return self._fitted[model]

    # The study in writing

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that differ from their defaults, without the source."""
        settings = {}
        for each in fields(self)[1:]:
            default = {} if each.default is MISSING else each.default
            if _differ(getattr(self, each.name), default):
                settings[each.name] = getattr(self, each.name)
        return settings

    def code(self, private: bool = False) -> str:
        """Write the Python that makes this study again, as `study`.

        Parameters
        ----------
        private : bool, default=False
            Whether to leave out the cohort's ids, and any folder outside the working one, as a
            report must. Comments then say what to supply.

        Returns
        -------
        str
            Lines of Python. If the source is a DataFrame, they expect it as `table`.
        """
        settings = self.settings
        placeholders = {"cohort": "selected"} if private else {}
        lines = ["from toolkit import complexity, io, studies, widgets", *imports_for(settings), ""]
        if isinstance(self.source, pd.DataFrame):
            source = "table"
        else:
            source = repr(str(self.source))
            path = Path(self.source).resolve()
            if private and path.is_relative_to(Path.cwd()):
                source = repr(path.relative_to(Path.cwd()).as_posix())
            elif private:
                source = repr(path.name)
                lines.append("# Put the file's folder before its name.")
        if private and self.cohort is not None:
            lines.append(
                f"# First set `selected` to the list of the ids of the {len(self.cohort):,} "
                "selected patients.\n# They are withheld here. The study's own code lists them."
            )
        lines.append("study = " + call("studies.Study", [source], settings, placeholders))
        return "\n".join(lines)

    def __repr__(self) -> str:
        source = "table" if isinstance(self.source, pd.DataFrame) else repr(str(self.source))
        return call("Study", [source], self.settings, {"cohort": "selected"})


def _differ(first: object, second: object) -> bool:
    if isinstance(first, pd.DataFrame) or isinstance(second, pd.DataFrame):
        return first is not second
    is_one_a_flag = isinstance(first, bool) != isinstance(second, bool)  # since False == 0
    return is_one_a_flag or bool(first != second)
