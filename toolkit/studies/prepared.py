"""The decisions that were made on a training table, and a model that carries them with it."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier

from toolkit.datasets import Dataset
from toolkit.flattening import flatten
from toolkit.flattening.patients import Patients, Window, with_column
from toolkit.io import read_table
from toolkit.io.numbers import bare_numbers
from toolkit.io.sources import Source
from toolkit.tables.blood_pressure import pressure_names, split_blood_pressures
from toolkit.tables.checks import DataWarning, as_frame, warn
from toolkit.tables.encoding import kind_of
from toolkit.tables.estimators import columns_used_by
from toolkit.tables.flags import YES_NO, plain
from toolkit.tables.new_patients import CODES, may_change
from toolkit.tables.wording import counted, listed


@dataclass(frozen=True)
class Preparation:
    """What `prepare` decided, so that new patients are treated alike. It holds no patient's row."""

    label: Hashable
    by: Hashable  # the patient id, or None
    ids: list[Hashable]  # other columns of ids, which label the predictions if there is no `by`
    kinds: dict[Hashable, str]  # of each column that is read, once its values are settled
    decimal: str | None
    codes: dict[Hashable, list[Any]]  # the codes for unknown, by column
    categories: list[Hashable]
    # Each predictor, with the column that it is made from, or None if it has no single one.
    sources: dict[Hashable, Hashable] = field(default_factory=dict)
    flattening: dict[str, Any] | None = None  # the arguments of `flatten`, if it was needed
    unchanging: list[Hashable] = field(default_factory=list)  # kept whole by a summary
    tests: dict[str, list[Any]] = field(default_factory=dict)  # of a long table, with their codes
    # The lowest and highest value of each column of numbers, rounded outward.
    ranges: dict[Hashable, tuple[float, float]] = field(default_factory=dict)

    def with_ranges(self, table: pd.DataFrame) -> Self:
        """Record the range of each measurement of the training table."""
        table = split_blood_pressures(table, self.blood_pressures_in(table))
        times = [(self.flattening or {}).get(role) for role in ("time", "since")]
        ranges = {}
        for name, kind in self.kinds.items():
            if kind not in ("number", "number as text") or name in (*self.categories, *times):
                continue
            values = self._settled(table[name]).to_numpy(float, na_value=np.nan)
            values = values[np.isfinite(values)]
            if len(values) and values.min() < values.max():
                ranges[name] = _rounded_outward(values.min(), values.max())
        return replace(self, ranges=ranges)

    def blood_pressures_in(self, table: pd.DataFrame) -> list[Hashable]:
        """Name the columns such as "120/80" that were read as two numbers in training."""
        names = [name for name in table if self.kinds.keys() & set(pressure_names(name))]
        return [name for name in names if not any(part in table for part in pressure_names(name))]

    def new_codes(self, name: Hashable) -> list[float]:
        """List the usual codes for unknown that lie far outside a column's training range."""
        if name not in self.ranges or may_change(name):
            return []
        low, high = self.ranges[name]
        width = high - low
        is_far_below = (CODES < 0) & ((low >= 0) | (low - width > CODES))
        smallest_high_code = 9 if (low, high) == (0, 1) else 99
        is_far_above = (smallest_high_code <= CODES) & (high + width < CODES)
        return CODES[is_far_below | is_far_above].tolist()

    def columns_for(self, predictors: Sequence[Hashable]) -> list[Hashable]:
        """Name the columns that a table needs to give these predictors."""
        options = self.flattening or {}
        names = [self.sources[name] for name in predictors]
        if options.get("method") == "medoid":  # every column takes part in choosing the row
            names = list(self.kinds)
        if self.flattening is not None:
            roles = ("time", "since", "variable", "value", "column")
            names = [self.by, *(options.get(role) for role in roles), *names]
        return [name for name in dict.fromkeys(names) if name is not None]

    def apply(self, table: pd.DataFrame, needed: Sequence[Hashable]) -> pd.DataFrame:
        """Give the predictors of new patients, a row for each, in the order of their table."""
        frame = as_frame(table)
        if self.by is not None and self.by in frame.index.names:
            frame = with_column(frame, self.by)
        frame = self._with_blood_pressures(frame)
        required = self.columns_for(needed)
        lacking = [name for name in required if name not in frame]
        if lacking:
            raise ValueError(
                f"The new patients' table lacks {listed(lacking)}, which the model needs. Add "
                "each column under that name. Leave its values empty if they were not measured."
            )

        frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *self.kinds])))
        for name in self.kinds:
            frame[name] = self._settled(frame[name])
            if name in required:
                frame[name] = self._without_new_codes(frame[name])
        flat = self._by_id(frame) if self.flattening is None else self._flattened(frame)
        return flat.reindex(columns=list(self.sources))

    def _with_blood_pressures(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = self.blood_pressures_in(frame)
        split = split_blood_pressures(frame, names)
        for name in names:
            if n_lost := frame[name].count() - split[pressure_names(name)[0]].count():
                warn(
                    f"{name!r} has {counted(n_lost, 'value')} not written like 120/80, which "
                    "became missing."
                )
        return split

    def _settled(self, values: pd.Series) -> pd.Series:
        """Read one column as the training table's was read."""
        name = values.name
        if self.ranges.get(name) == (0, 1) and kind_of(values) == "nominal":
            values = _yes_and_no_as_numbers(values)
        kind, found = self.kinds[name], kind_of(values)
        if kind == "number" and found == "empty":
            values = pd.Series(float("nan"), values.index, name=name)
        elif kind in ("number", "number as text") and found == "nominal" and values.dtype != bool:
            values, story = bare_numbers(values, self.decimal)
            if kind == "number":
                warn(f"{name!r} holds text here, and held only numbers in training. {story}")
        elif kind == "text" and found == "number":  # such as the stages 1 and 2, with no "3a"
            values = values.map("{:.15g}".format, na_action="ignore").astype("str")

        values = without_codes(values, self.codes.get(name, []))
        return values.astype("category") if name in self.categories else values

    def _without_new_codes(self, values: pd.Series) -> pd.Series:
        """Make missing a code for unknown that training never had, and say so."""
        name = values.name
        is_code = values.isin(self.new_codes(name))
        if not is_code.any():
            return values
        low, high = self.ranges[name]
        found = ", ".join(f"{code:g}" for code in sorted(values[is_code].unique()))
        warn(
            f"{name!r} has {found} in {counted(is_code.sum(), 'row')}. That is a usual code for "
            f"unknown, and far outside the training range (about {low:g} to {high:g}), so it was "
            "made missing. If it is a real value, predict inside "
            f"`with evaluation.allow_changed_columns({name!r}):`.",
            settings=("allow_changed_columns",),
        )
        return values.mask(is_code)

    def _by_id(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Label each row of a table that needs no flattening."""
        if self.by is not None and self.by in frame:
            ids = frame[self.by]
            repeated = ids[ids.duplicated() & ids.notna()].unique()
            if len(repeated):
                raise ValueError(
                    f"Patient {listed(repeated, 3)} has several rows, but the model was made from "
                    "one row per patient. Keep one row for each."
                )
        others = self.ids if frame.index.name is None else []
        present = [name for name in (self.by, *others) if name is not None and name in frame]
        return frame.set_index(present[0]) if present else frame

    def _flattened(self, frame: pd.DataFrame) -> pd.DataFrame:
        options = dict(self.flattening or {})
        if self.tests:
            frame = self._with_known_tests(frame, options["variable"], options["value"])

        # What lies outside the window is blanked, unless training showed it to be constant.
        # Otherwise a patient's prediction would depend on who else is in the file.
        span = window_of(frame, self.by, options)
        if span is not None:
            is_usable = span.in_time if self.tests else span.used
            exempt = [*options["constant"], *structure_of(options)]
            for name in self.kinds:
                if name not in exempt and not is_usable.all():
                    values = frame[name]
                    values = values.astype("boolean") if values.dtype == bool else values
                    frame[name] = values.where(is_usable)

        # Other columns are passed on as left out, since one of them may hold the units.
        others = [name for name in frame if name not in self.kinds and name != self.by]
        frame = frame[[self.by, *self.kinds, *others]]
        flat = flatten(frame, self.by, None, leave_out=others, **options)
        flat = without_summaries(flat, self.unchanging)
        for test in self.tests:
            if f"{test}_count" not in flat:
                flat[f"{test}_count"] = 0.0
        return flat.loc[frame[self.by].unique()].rename_axis(self.by)

    def _with_known_tests(
        self, frame: pd.DataFrame, test: Hashable, value: Hashable
    ) -> pd.DataFrame:
        """Spell the tests of a long table as in training, and apply each one's codes."""
        spellings = {name.casefold(): name for name in self.tests}
        names = frame[test].astype("str").str.strip()
        known = names.str.casefold().map(spellings)
        unseen = names[known.isna() & frame[test].notna()].unique()
        if len(unseen):
            warn(
                f"The model does not know the test {listed(unseen)}, so it was not used. If that "
                "is another name for a known test, rename it."
            )
        frame[test] = known.fillna(names)
        for name, codes in self.tests.items():
            if codes:
                frame[value] = frame[value].mask((known == name) & frame[value].isin(codes))
        return frame


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    """Round a range to the first digit of its width, so that 2018 to 2023 stays as it is."""
    step = 10 ** np.floor(np.log10(high - low))
    ends = np.floor(low / step) * step, np.ceil(high / step) * step
    return float(f"{ends[0]:.12g}"), float(f"{ends[1]:.12g}")


def _yes_and_no_as_numbers(values: pd.Series) -> pd.Series:
    """Write yes as 1 and no as 0. Any other text stays as it is."""
    numbers = {level: YES_NO.get(plain(level), level) for level in values.dropna().unique()}
    values = values.astype(object).map(numbers)
    return values.astype(float) if set(numbers.values()) <= {0, 1} else values


def read_for_preparing(source: Source, reading: Mapping[str, Any]) -> pd.DataFrame:
    """Read a file, without the warnings about codes and stray text that a preparation settles."""
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        table = read_table(source, **reading)
    for each in caught or []:
        if not {"na_values", "numbers"}.intersection(getattr(each.message, "settings", ())):
            warn(str(each.message), each.category, **vars(each.message))
    return table


def structure_of(options: Mapping[str, Any]) -> list[Hashable]:
    """Name the columns by which `flatten` arranges the others."""
    names = [options.get(role) for role in ("time", "since", "variable", "value")]
    return [name for name in names if name is not None]


def window_of(frame: pd.DataFrame, by: Hashable, options: Mapping[str, Any]) -> Window | None:
    """Find the rows that `flatten` uses with these options, if they have a window."""
    if "window" not in options:
        return None
    needed = [options[role] for role in ("variable", "value") if role in options]
    patients = Patients.find(frame, by)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # `flatten` gives them
        return Window.find(
            frame, patients, options["time"], options.get("since"), options["window"], needed
        )


def without_codes(values: pd.Series, codes: Sequence[Any]) -> pd.Series:
    """Make a column's codes for unknown missing. The case of a word does not matter."""
    if not codes:
        return values
    if values.dtype.kind in "iuf":
        return values.mask(values.isin(codes))
    words = {plain(code) for code in codes}
    levels = [
        level for level in values.dropna().unique() if level in codes or plain(level) in words
    ]
    if isinstance(values.dtype, pd.CategoricalDtype):
        declared = [level for level in values.cat.categories if level in (*levels, *codes)]
        return values.cat.remove_categories(declared)
    return values.mask(values.isin(levels))


def without_summaries(flat: pd.DataFrame, unchanging: Sequence[Hashable]) -> pd.DataFrame:
    """Give each column that does not change within a patient once, under its own name."""
    renamed, dropped = {}, []
    for name in unchanging:
        low, mean, high, spread = (f"{name}_{part}" for part in ("min", "mean", "max", "std"))
        if mean in flat:
            # The mean of equal numbers may be off by a rounding error.
            flat[mean] = flat[low].where(flat[low] == flat[high], flat[mean])
            renamed[mean] = name
            dropped += [low, high, spread]
        else:
            renamed[f"{name}_mode"] = name
    return flat.drop(columns=dropped).rename(columns=renamed)


class PreparedModel:
    """A fitted model together with its preparation, which predicts from a clinic's own file.

    `Study.fit` makes one. `io.save_model` stores it, with no patient's row, id or name.

    Parameters
    ----------
    estimator : estimator
        The model to fit.
    preparation : Preparation
        What was decided on the training table: its codes for unknown, the text that is numbers,
        its categories, its flattening and window, and its predictors.
    name : str
        What the model is called.
    positive : class label or None
        The class whose risk is predicted, or None for a numeric outcome.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model, which takes prepared rows.
    predictors_ : list
        The prepared columns that it was fitted on.
    n_patients_ : int
        The number of patients that it was fitted on.
    simulated_ : bool
        Whether they were simulated.
    subgroup_ : str
        The rule that selected them, or "" if they were not a subgroup.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> findings = datasets.make_microcalcifications(80).frame  # simulated
    >>> model = studies.Study(findings, outcome="diagnosis", method="mean").fit("logistic")
    >>> new = datasets.make_microcalcifications(6, random_state=1).frame.drop(columns="diagnosis")
    >>> predictions = model.predict(new)
    >>> len(predictions), predictions.index.name, predictions.columns.tolist()
    (6, 'patient', ['predicted', 'risk'])
    """

    def __init__(
        self, estimator: BaseEstimator, preparation: Preparation, name: str, positive: Hashable
    ) -> None:
        self.estimator = estimator
        self.preparation = preparation
        self.name = name
        self.positive = positive

    def fit(
        self, data: Dataset, predictors: Sequence[Hashable] | None = None, subgroup: str = ""
    ) -> Self:
        """Fit the estimator on the prepared training table.

        Parameters
        ----------
        data : Dataset
            The table that the preparation gave, or some of its patients.
        predictors : list of column names, optional
            The columns to fit on. By default, all.
        subgroup : str, optional
            The rule that selected these patients, which the model then states wherever it is used.

        Returns
        -------
        PreparedModel
            This model, fitted.
        """
        self.predictors_ = list(data.X.columns if predictors is None else predictors)
        self.estimator_ = clone(self.estimator).fit(data.X[self.predictors_], data.y)
        self.n_patients_ = len(data.frame)
        self.simulated_ = data.simulated
        self.subgroup_ = subgroup
        return self

    @property
    def caution(self) -> str:
        """The sentences that say which subgroup the model is for, or "" if it is for everyone."""
        if not self.subgroup_:
            return ""
        return (
            f"This model was fitted only on a subgroup ({self.subgroup_}). Its predictions may "
            "not hold for other patients."
        )

    @property
    def used_columns_(self) -> list[Hashable]:
        """The columns that a table of new patients must have."""
        return self.preparation.columns_for(columns_used_by(self.estimator_, self.predictors_))

    def prepare(self, table: pd.DataFrame | Source, **reading: object) -> pd.DataFrame:
        """Prepare new patients with the decisions that were made on the training table.

        Parameters
        ----------
        table : DataFrame or path
            New patients, laid out like the training table. No outcome is needed.
        **reading : dict
            Arguments of `io.read_table`, for a file.

        Returns
        -------
        DataFrame
            The predictors, with a row for each patient.
        """
        if not isinstance(table, pd.DataFrame):
            table = read_for_preparing(table, reading)
        needed = columns_used_by(self.estimator_, self.predictors_)
        decimal: Any = reading.get("decimal") or self.preparation.decimal
        return replace(self.preparation, decimal=decimal).apply(table, needed)[self.predictors_]

    def predict(self, table: pd.DataFrame | Source, **reading: object) -> pd.DataFrame:
        """Predict the outcome of new patients.

        Parameters
        ----------
        table : DataFrame or path
            New patients, laid out like the training table. No outcome is needed.
        **reading : dict
            Arguments of `io.read_table`, for a file.

        Returns
        -------
        DataFrame
            A row for each patient, indexed by their ids. "predicted" is the class or the number,
            and "risk" is the probability of the positive class. A points score adds "points", and
            an outcome of three or more classes adds the probability of each.
        """
        X = self.prepare(table, **reading)
        if self.caution:
            warn(self.caution)
        model = self.estimator_
        predictions = pd.DataFrame({"predicted": model.predict(X)}, X.index)
        if not is_classifier(model):
            return predictions

        with warnings.catch_warnings(action="ignore", category=DataWarning):  # given just above
            probabilities = pd.DataFrame(model.predict_proba(X), columns=model.classes_.tolist())
            predictions["risk"] = probabilities[self.positive].to_numpy()
            if len(model.classes_) > 2:
                for label, column in probabilities.items():
                    predictions[f"probability of {label}"] = column.to_numpy()
            elif hasattr(model, "points"):
                predictions["points"] = pd.Series(model.points(X)).to_numpy()
        return predictions

    def __repr__(self) -> str:
        target = repr(self.preparation.label)
        if self.positive is not None:
            target = f"the risk that {target} is {self.positive!r}"
        patients = "simulated patients" if self.simulated_ else "patients"
        if self.subgroup_:
            patients += f" of a subgroup ({self.subgroup_})"
        return f"{self.name} for {target}, fitted on {self.n_patients_:,} {patients}."
