"""The column encoder: any DataFrame becomes a float64 array of columns × rows.

A number stays as it is, a level becomes its code, a date or a duration becomes seconds, and a
missing value becomes NaN.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from toolkit.runtime.parallel import in_chunks
from toolkit.tables import binning
from toolkit.tables.checks import as_frame, check_columns, check_finite, warn
from toolkit.tables.levels import UNSEEN, match_levels
from toolkit.tables.types import TableLike
from toolkit.tables.wording import listed

Kind = Literal["number", "date", "duration", "nominal", "ordered", "empty"]

_YES_NO = (False, True)
_NUMPY_KINDS = {"i": "number", "u": "number", "f": "number", "b": "yes/no"}
_INFERRED_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
}


def kind_of(values: pd.Series) -> Kind:
    """Tell a column's kind. Text, booleans and unordered categories are nominal."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "ordered" if values.dtype.ordered else "nominal"
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {values.name!r}.")
    starts_missing = values.dtype.kind not in "iub" and pd.isna(values.array[:1]).all()
    if starts_missing and values.isna().all():
        return "empty"
    return _INFERRED_KINDS.get(pd.api.types.infer_dtype(values, skipna=True), "nominal")


def factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Give each row's code (-1 if missing) and the levels: those declared, or those present."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array.codes, values.dtype.categories
    if values.dtype == np.int64 and len(values) > 10_000:
        numbers = values.to_numpy()
        lowest = numbers.min()
        if int(numbers.max()) - int(lowest) < len(numbers):
            # For ids and classes, counting is faster than hashing.
            offsets = numbers - lowest if lowest else numbers
            present = np.bincount(offsets) > 0
            codes = offsets.view() if present.all() else (present.cumsum() - 1)[offsets]
            return codes, pd.Index(np.flatnonzero(present) + lowest)
    try:
        return pd.factorize(values, sort=True)
    except TypeError:  # values that cannot be hashed or ordered
        return pd.factorize(values.astype("str"), sort=True)


class UnseenLevels(NamedTuple):
    """The levels of one column of new rows that were not seen in training."""

    column: "Column"
    levels: list[Any]
    n_rows: int  # that have one of these levels
    matched: list[Any]  # the column's other levels in the new rows, which were seen in training
    n_matched_rows: int


@dataclass(frozen=True)
class Column:
    """What was learned about one column."""

    name: Hashable
    kind: Kind
    levels: tuple[Any, ...] = ()
    binned: bool = False  # the levels are ranges of a number, such as "<= 5"
    zone: Any = None  # the time zone of dates
    exact: bool = False  # levels must be spelled as in training, as in a file of version 1

    @classmethod
    def learn(cls, values: pd.Series) -> tuple[Self, np.ndarray]:
        """Learn a training column, and encode it."""
        kind = kind_of(values)
        if kind not in ("nominal", "ordered"):
            column = cls(values.name, kind, zone=getattr(values.dtype, "tz", None))
            return column, column.encode(values)
        codes, levels = factorize(values)
        return cls(values.name, kind, tuple(levels.tolist())), np.where(codes < 0, np.nan, codes)

    def encode(self, values: pd.Series, unseen: list[UnseenLevels] | None = None) -> np.ndarray:
        """Encode new values, and add any unseen levels to the list `unseen`.

        An unseen level becomes -1. In an ordered column it has no rank, so it becomes NaN.
        """
        if self.kind in ("nominal", "ordered"):
            return self._encode_levels(values, unseen)
        if self.kind == "empty" or values.isna().all():
            return np.full(len(values), np.nan)
        try:
            holds_times = kind_of(values) in ("date", "duration")
            if holds_times == (self.kind == "number"):
                raise TypeError(f"its type is {values.dtype}")
            if self.kind == "number":
                return values.to_numpy(dtype=float, na_value=np.nan)
            if self.kind == "date":
                values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
            return pd.to_timedelta(values).dt.total_seconds().to_numpy()
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s in training and does not now ({error}). "
                "Convert it to the same type."
            ) from None

    def decode(self, value: float) -> Any:
        """Turn an encoded value back into what the user had."""
        if self.levels:
            return self.levels[int(value)]
        if self.kind == "date":
            moment = pd.Timestamp(value, unit="s").round("us")
            return moment.tz_localize("UTC").tz_convert(self.zone) if self.zone else moment
        return pd.Timedelta(seconds=value) if self.kind == "duration" else float(value)

    def respell(self, values: pd.Series) -> pd.Series:
        """Spell new values as the training levels were spelled. Unseen levels stay as they are."""
        if not self.levels:
            return values
        levels = factorize(values)[1].tolist()
        matches = match_levels(levels, self.levels, self.exact)
        spellings = {
            level: level if match == UNSEEN else self.levels[match]
            for level, match in zip(levels, matches, strict=True)
        }
        if all(new == known for new, known in spellings.items()):
            return values
        return values.astype(object).map(spellings).infer_objects()

    def _encode_levels(self, values: pd.Series, unseen: list[UnseenLevels] | None) -> np.ndarray:
        codes, levels = factorize(values)
        matches = match_levels(levels.tolist(), self.levels, self.exact)
        if UNSEEN in matches and codes.max() >= 0:
            if max(matches) == UNSEEN:
                self._check_type_of_levels(levels)
            if unseen is not None:
                unseen += self.unseen_levels(codes, levels, np.array(matches) == UNSEEN)
        encoded = np.array([*matches, np.nan])  # the code of a missing value, -1, picks the last
        if self.kind == "ordered":
            encoded[encoded == UNSEEN] = np.nan
        return encoded[codes]

    def _check_type_of_levels(self, levels: pd.Index) -> None:
        if self.levels and isinstance(levels[0], str) != isinstance(self.levels[0], str):
            raise ValueError(
                f"Column {self.name!r} held {listed(self.levels, 3)} in training and now holds "
                f"{listed(levels, 3)}. Convert it to the same type."
            )

    def unseen_levels(
        self, codes: np.ndarray, levels: pd.Index, is_new: np.ndarray
    ) -> list[UnseenLevels]:
        """Describe the `levels` that are marked as new, if any of the rows' `codes` has one."""
        counts = np.bincount(codes[codes >= 0], minlength=len(levels))
        new = is_new & (counts > 0)  # a category can be declared and have no rows
        old = ~is_new & (counts > 0)
        if not new.any():
            return []
        n_new, n_old = int(counts[new].sum()), int(counts[old].sum())
        return [UnseenLevels(self, levels[new].tolist(), n_new, levels[old].tolist(), n_old)]


def quantile_cuts(column: Column, values: np.ndarray, n_bins: int) -> np.ndarray:
    """Find cut points with which `np.searchsorted` gives a level's code, or a number's bin."""
    if column.levels or np.isnan(values).all():
        return np.arange(len(column.levels) - 1)
    cuts = binning.quantile_cuts(values, n_bins, "lower")
    # A cut at the largest value moves just below it, so that the last bin is not empty.
    return np.where(cuts < np.nanmax(values), cuts, np.nextafter(cuts, -np.inf))


@dataclass(frozen=True)
class Encoder:
    """The columns of a training table, with which later tables are read in the same way.

    Its methods take `owner`, the name of the model for messages, and `used`, which marks the
    columns that the model uses. The others need not be in the table, and are encoded as NaN.
    """

    columns: tuple[Column, ...]
    named: bool  # False when it was learned from a plain array

    @classmethod
    def learn(cls, X: TableLike) -> tuple[Self, np.ndarray]:
        """Learn a training table's columns, and encode it."""
        frame = as_frame(X)
        if isinstance(frame, Encoded):
            columns = list(frame.encoder.columns)
            values = frame.encoded_values()
            to_learn = frame.lacks_levels(values)
        else:
            values, numpy_kinds = _copy_numpy_columns(frame)
            columns = [
                Column(name, "nominal", _YES_NO) if kind == "yes/no" else Column(name, "number")
                for name, kind in zip(frame.columns.tolist(), numpy_kinds.tolist(), strict=True)
            ]
            to_learn = numpy_kinds == ""
        for position in np.flatnonzero(to_learn | np.isnan(values).all(axis=1)):
            columns[position], values[position] = Column.learn(frame.iloc[:, position])
        check_finite(frame, values)
        return cls(tuple(columns), isinstance(X, pd.DataFrame)), values

    @property
    def names(self) -> list[Hashable]:
        """The columns' names."""
        return [column.name for column in self.columns]

    @property
    def has_levels(self) -> np.ndarray:
        """Which columns are nominal or ordered."""
        return np.array([column.kind in ("nominal", "ordered") for column in self.columns])

    @cached_property
    def _numpy_kinds(self) -> np.ndarray:
        return np.array(["yes/no" if c.levels == _YES_NO else c.kind for c in self.columns])

    def align(
        self, X: TableLike, owner: str = "the model", used: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Find the training columns in a new table: by name, or in an array by position."""
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame) and frame.columns.tolist() != self.names:
            if self.named:
                return self._find_by_name(frame, owner, used)
            warn(
                f"{owner} was fitted on an array, so these columns are read by position, not by "
                "name. Fit it on the DataFrame to have them matched."
            )
        if frame.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {frame.shape[1]} features, but {owner} is expecting {len(self.columns)} "
                "features as input."
            )
        return frame

    def _find_by_name(
        self, frame: pd.DataFrame, owner: str, used: np.ndarray | None
    ) -> pd.DataFrame:
        names = self.names
        needed = names if used is None else [names[position] for position in np.flatnonzero(used)]
        absent = [name for name in needed if name not in frame.columns]
        if absent:
            raise ValueError(
                f"The table lacks {listed(absent)}, which {owner} uses. It has "
                f"{listed(frame.columns)}. Rename a column, or add it with missing values."
            )
        check_columns(frame, *needed)
        found = frame.loc[:, needed]
        if len(needed) == len(names):
            return found
        return found.reindex(columns=pd.Index(names, tupleize_cols=False))

    def encode(
        self,
        X: TableLike,
        owner: str = "the model",
        used: np.ndarray | None = None,
        unseen: list[UnseenLevels] | None = None,
    ) -> np.ndarray:
        """Encode a new table, and add any unseen levels to the list `unseen`."""
        frame = self.align(X, owner, used)
        if isinstance(frame, Encoded):
            values = frame.encoded_values()
            pairs = zip(self.columns, frame.encoder.columns, strict=True)
            to_encode = np.array([ours != theirs for ours, theirs in pairs])
        else:
            values, numpy_kinds = _copy_numpy_columns(frame)
            to_encode = numpy_kinds != self._numpy_kinds
        if used is not None:
            values[~used] = np.nan
            to_encode &= used
        for position in np.flatnonzero(to_encode):
            values[position] = self.columns[position].encode(frame.iloc[:, position], unseen)
        check_finite(frame, values)
        return values

    def reader(
        self, X: TableLike, owner: str, used: np.ndarray, unseen: list[UnseenLevels]
    ) -> Callable[[slice | np.ndarray], np.ndarray]:
        """Make a function that encodes some of the rows, without a copy of the whole table."""
        frame = self.align(X, owner, used)
        arrays = []
        for column, is_used, (_, values) in zip(self.columns, used, frame.items(), strict=True):
            if not is_used:
                arrays.append(np.broadcast_to(np.nan, len(frame)))
            elif _numpy_kind(values.dtype) == column.kind:
                arrays.append(values.to_numpy())
            else:
                arrays.append(column.encode(values, unseen))

        def read(rows: slice | np.ndarray) -> np.ndarray:
            values = np.array([array[rows] for array in arrays], dtype=float)
            if np.isinf(values).any():
                check_finite(frame, np.array(arrays, dtype=float))
            return values

        return read


class Encoded(pd.DataFrame):
    """A table that carries its encoding, so that its folds need not be encoded again.

    It must not be changed in place. Whatever pandas derives from it is a plain DataFrame.
    """

    _metadata: ClassVar = ["encoder", "_whole", "_rows"]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Encode a table, unless it is already encoded."""
        if isinstance(frame, cls):
            return frame
        encoder, values = Encoder.learn(frame)
        return cls._build(frame, encoder, values, None)

    @classmethod
    def _build(
        cls, frame: pd.DataFrame, encoder: Encoder, whole: np.ndarray, rows: np.ndarray | None
    ) -> Self:
        table = cls(frame)
        table.attrs = frame.attrs
        table.encoder = encoder
        table._whole = whole
        table._rows = rows
        return table

    @property
    def is_fold(self) -> bool:
        """Whether it is a part of a larger table."""
        return self._rows is not None

    def part(self, chosen: np.ndarray) -> Self:
        """Take the rows where `chosen` is true."""
        rows = np.flatnonzero(chosen)
        rows_of_whole = self._rows[rows] if self.is_fold else rows
        return self._build(self.take(rows), self.encoder, self._whole, rows_of_whole)

    def encoded_values(self) -> np.ndarray:
        """Copy the encoded values of these rows."""
        return self._whole.take(self._rows, axis=1) if self.is_fold else self._whole.copy()

    def lacks_levels(self, values: np.ndarray) -> np.ndarray:
        """Mark the text columns of a fold that lack a level of the whole table."""
        lacking = np.zeros(len(values), dtype=bool)
        if not self.is_fold:
            return lacking
        for position, dtype in enumerate(self.dtypes.values):
            levels = self.encoder.columns[position].levels
            if levels and not _numpy_kind(dtype) and not isinstance(dtype, pd.CategoricalDtype):
                codes = values[position][~np.isnan(values[position])].astype(np.intp)
                lacking[position] = not np.bincount(codes, minlength=len(levels)).all()
        return lacking


def _numpy_kind(dtype: object) -> str:
    """Give "number" or "yes/no" for a NumPy type that needs no conversion, and "" otherwise."""
    return _NUMPY_KINDS.get(dtype.kind, "") if isinstance(dtype, np.dtype) else ""


def _copy_numpy_columns(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Copy all NumPy numbers and booleans into a new array at once, and give each column's kind."""
    kinds = np.array([_numpy_kind(dtype) for dtype in frame.dtypes.values])
    values = np.empty(frame.shape[::-1])
    if (kinds == "number").all():
        source = frame.to_numpy().T

        def copy(start: int, stop: int) -> None:
            values[:, start:stop] = source[:, start:stop]

        in_chunks("Reading", copy, len(frame), cost=len(values))
    else:
        values[kinds == ""] = 0
        values[kinds != ""] = frame.iloc[:, kinds != ""].to_numpy(dtype=float).T
    return values, kinds
