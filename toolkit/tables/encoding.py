"""The one column encoder: any DataFrame to a float64 array, columns × rows, NaN for a gap."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import eq
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from toolkit.runtime.parallel import in_chunks
from toolkit.tables.checks import as_frame, check_columns, check_finite, warn
from toolkit.tables.wording import listed

Kind = Literal["number", "date", "duration", "nominal", "ordered", "empty"]

_YES_NO = (False, True)
_PLAIN = {**dict.fromkeys("iuf", "number"), "b": "yes/no"}
_INFERRED: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
}


def kind_of(cells: pd.Series) -> Kind:
    """Text, categories and booleans are nominal, unless the categories are ordered."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "ordered" if cells.dtype.ordered else "nominal"
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {cells.name!r}.")
    if cells.dtype.kind not in "iub" and pd.isna(cells.array[:1]).all() and cells.isna().all():
        return "empty"
    return _INFERRED.get(pd.api.types.infer_dtype(cells, skipna=True), "nominal")


def factorize(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes (-1 for a gap) and levels: the declared ones, or else those present, sorted."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.array.codes, cells.dtype.categories
    if cells.dtype == np.int64 and len(cells) > 10_000:  # ids and classes: counting beats hashing
        numbers = cells.to_numpy()
        if int(numbers.max()) - int(low := numbers.min()) < len(numbers):
            present = np.bincount(numbers := numbers - low if low else numbers) > 0
            codes = numbers.view() if present.all() else (present.cumsum() - 1)[numbers]
            return codes, pd.Index(np.flatnonzero(present) + low)
    try:
        return pd.factorize(cells, sort=True)
    except TypeError:  # cells that cannot be hashed or ordered
        return pd.factorize(cells.astype("str"), sort=True)


@dataclass(frozen=True)
class Column:
    """What was learned of one column. Dates and durations are held as seconds."""

    name: Hashable
    kind: Kind
    levels: tuple[Any, ...] = ()
    binned: bool = False  # the levels are ranges of a number, such as "<= 5"
    zone: Any = None  # of dates

    @classmethod
    def learn(cls, cells: pd.Series) -> tuple[Self, np.ndarray]:
        kind = kind_of(cells)
        if kind not in ("nominal", "ordered"):
            column = cls(cells.name, kind, zone=getattr(cells.dtype, "tz", None))
            return column, column.encode(cells)
        codes, levels = factorize(cells)
        return cls(cells.name, kind, tuple(levels.tolist())), np.where(codes < 0, np.nan, codes)

    def encode(self, cells: pd.Series) -> np.ndarray:
        """A level that was not learned becomes -1, or a gap in an ordered column."""
        if self.kind in ("nominal", "ordered"):
            return self._level_codes(cells)
        if self.kind == "empty" or cells.isna().all():
            return np.full(len(cells), np.nan)
        try:
            if (self.kind == "number") != (kind_of(cells) not in ("date", "duration")):
                raise TypeError(f"its type is {cells.dtype}")
            if self.kind == "number":
                return cells.to_numpy(dtype=float, na_value=np.nan)
            if self.kind == "date":
                cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
            return pd.to_timedelta(cells).dt.total_seconds().to_numpy()
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s in training and does not now ({error}). "
                "Convert it to the same type."
            ) from None

    def decode(self, value: float) -> Any:
        """An encoded value as the user had it."""
        if self.levels:
            return self.levels[int(value)]
        if self.kind == "date":
            moment = pd.Timestamp(value, unit="s").round("us")
            return moment.tz_localize("UTC").tz_convert(self.zone) if self.zone else moment
        return pd.Timedelta(seconds=value) if self.kind == "duration" else float(value)

    def _level_codes(self, cells: pd.Series) -> np.ndarray:
        codes, present = factorize(cells)
        position = {level: code for code, level in enumerate(self.levels)}
        known = [position.get(level, position.get(str(level), -1)) for level in present.tolist()]
        foreign = self.levels and max(known, default=0) < 0 and codes.max() >= 0
        if foreign and _is_text(present[0]) != _is_text(self.levels[0]):
            raise ValueError(
                f"Column {self.name!r} held {listed(self.levels, 3)} in training and now holds "
                f"{listed(present, 3)}. Convert it to the same type."
            )
        unseen = np.nan if self.kind == "ordered" else -1  # it has no place in an order
        return np.array([*(unseen if code < 0 else code for code in known), np.nan])[codes]


def quantile_cuts(column: Column, cells: np.ndarray, n_bins: int) -> np.ndarray:
    """Cuts with which `np.searchsorted` gives a level's own code, or a number's bin."""
    if column.levels or not len(known := cells[~np.isnan(cells)]):
        return np.arange(len(column.levels) - 1)
    cuts = np.unique(np.quantile(known, np.arange(1, n_bins) / n_bins, method="lower"))
    return np.where(cuts < known.max(), cuts, np.nextafter(cuts, -np.inf))


def _is_text(level: Any) -> bool:
    return isinstance(level, str)


@dataclass(frozen=True)
class Encoder:
    """The columns of a training table, to read later tables the same way."""

    columns: tuple[Column, ...]
    named: bool  # False when it was learned from a plain array

    @classmethod
    def learn(cls, X: Any) -> tuple[Self, np.ndarray]:
        frame = as_frame(X)
        if isinstance(frame, Encoded):
            columns, values = list(frame.encoder.columns), frame.cells()
            left = frame.lacks_levels(values)
        else:
            values, types = _plain_columns(frame)
            columns = [
                Column(name, "nominal", _YES_NO) if plain == "yes/no" else Column(name, "number")
                for name, plain in zip(frame.columns.tolist(), types.tolist(), strict=True)
            ]
            left = types == ""
        for position in np.flatnonzero(left | np.isnan(values).all(axis=1)):
            columns[position], values[position] = Column.learn(frame.iloc[:, position])
        check_finite(frame, values)
        return cls(tuple(columns), isinstance(X, pd.DataFrame)), values

    def align(self, X: Any, owner: str = "the model") -> pd.DataFrame:
        """Columns are matched by name, and extra ones ignored. Arrays are read by position."""
        frame = as_frame(X)
        names = [column.name for column in self.columns]
        if self.named and isinstance(X, pd.DataFrame) and frame.columns.tolist() != names:
            if missing := [name for name in names if name not in frame.columns]:
                raise ValueError(
                    f"The table lacks {listed(missing)}, which {owner} was trained on. It has "
                    f"{listed(frame.columns)}. Rename a column, or add it as gaps."
                )
            check_columns(frame, *names)
            frame = frame.loc[:, names]
        if not self.named and isinstance(X, pd.DataFrame) and frame.columns.tolist() != names:
            warn(
                f"{owner} was fitted on an array, so these columns are read by position, not by "
                "name. Fit it on the DataFrame to have them matched."
            )
        if frame.shape[1] != len(names):
            raise ValueError(
                f"X has {frame.shape[1]} features, but {owner} is expecting {len(names)} "
                "features as input."
            )
        return frame

    def encode(self, X: Any, owner: str = "the model") -> np.ndarray:
        frame = self.align(X, owner)
        if isinstance(frame, Encoded):
            values, done = frame.cells(), list(map(eq, self.columns, frame.encoder.columns))
        else:
            values, types = _plain_columns(frame)
            done = types == ["yes/no" if c.levels == _YES_NO else c.kind for c in self.columns]
        for position in np.flatnonzero(np.logical_not(done)):
            values[position] = self.columns[position].encode(frame.iloc[:, position])
        check_finite(frame, values)
        return values

    def reader(self, X: Any, owner: str) -> Callable[[int, int], np.ndarray]:
        """A function that encodes the rows from a start to a stop, with no copy of them all."""
        frame = self.align(X, owner)
        columns = [
            cells.to_numpy() if _plain(cells.dtype) == column.kind else column.encode(cells)
            for column, (_, cells) in zip(self.columns, frame.items(), strict=True)
        ]

        def read(start: int, stop: int) -> np.ndarray:
            values = np.array([cells[start:stop] for cells in columns], dtype=float)
            if np.isinf(values).any():
                check_finite(frame, np.array(columns, dtype=float))
            return values

        return read

    @property
    def has_levels(self) -> np.ndarray:
        return np.array([column.kind in ("nominal", "ordered") for column in self.columns])


class Encoded(pd.DataFrame):
    """A table that carries its encoding, which spares each of its folds the work.

    It must not be changed in place. What pandas derives from it is a plain DataFrame again.
    """

    _metadata: ClassVar = ["encoder", "_whole", "_rows"]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return frame if isinstance(frame, cls) else cls._with(frame, *Encoder.learn(frame), None)

    @classmethod
    def _with(cls, frame: pd.DataFrame, encoder: Encoder, whole: np.ndarray, rows: Any) -> Self:
        table = cls(frame)
        table.attrs, table.encoder, table._whole, table._rows = frame.attrs, encoder, whole, rows
        return table

    def part(self, chosen: np.ndarray) -> Self:
        """The rows where `chosen` is true."""
        rows = np.flatnonzero(chosen)
        among_all = rows if self._rows is None else self._rows[rows]
        return self._with(self.take(rows), self.encoder, self._whole, among_all)

    def cells(self) -> np.ndarray:
        return self._whole.copy() if self._rows is None else self._whole.take(self._rows, axis=1)

    def lacks_levels(self, cells: np.ndarray) -> np.ndarray:
        """The columns that would be learned otherwise from these rows alone."""
        lacking = np.zeros(len(cells), dtype=bool)
        for place, dtype in enumerate(self.dtypes.values if self._rows is not None else ()):
            levels = self.encoder.columns[place].levels
            if levels and not (_plain(dtype) or isinstance(dtype, pd.CategoricalDtype)):
                known = cells[place][~np.isnan(cells[place])].astype(np.intp)
                lacking[place] = not np.bincount(known, minlength=len(levels)).all()
        return lacking


def _plain(dtype: Any) -> str:
    return _PLAIN.get(dtype.kind, "") if isinstance(dtype, np.dtype) else ""


def _plain_columns(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A new array with all NumPy numbers and booleans copied in at once, and which are which."""
    types = np.array([_plain(dtype) for dtype in frame.dtypes.values])
    values = np.empty(frame.shape[::-1])
    if (types == "number").all():
        source = frame.to_numpy().T

        def copy(start: int, stop: int) -> None:
            values[:, start:stop] = source[:, start:stop]

        in_chunks("Reading", copy, len(frame), cost=len(values))
    else:
        values[types == ""] = 0
        values[types != ""] = frame.iloc[:, types != ""].to_numpy(dtype=float).T
    return values, types
