"""Find a score's items among a table's columns, read them, and add up their points."""

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from toolkit.scores._quantities import QUANTITIES, read_data, squeezed
from toolkit.tables.checks import as_frame, check_choice, check_columns, warn
from toolkit.tables.flags import coded, yes_or_no
from toolkit.tables.wording import counted, listed, mark_simulated


class HasFrame(Protocol):
    """A `Dataset`, which this layer may not import."""

    @property
    def frame(self) -> pd.DataFrame: ...


# A row for each patient, or one patient's values by name.
PatientTable: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, object] | HasFrame
# For an item, its column, a list of columns, or None if it was not recorded.
Columns: TypeAlias = Mapping[str, Hashable | list[Hashable]] | None
# For an item or a column, its unit.
Units: TypeAlias = Mapping[Hashable, str] | None

GCS_PARTS = ("gcs_eyes", "gcs_verbal", "gcs_motor")
ADMISSION_PARTS = ("post_operative", "elective_surgery")
MEDICAL, PLANNED, EMERGENCY = range(3)
_ADMISSION_TYPES = {
    "medical": MEDICAL,
    "non-operative": MEDICAL,
    "planned surgery": PLANNED,
    "elective surgery": PLANNED,
    "scheduled surgery": PLANNED,
    "ScheduledSurgical": PLANNED,
    "emergency surgery": EMERGENCY,
    "unscheduled surgery": EMERGENCY,
    "UnscheduledSurgical": EMERGENCY,
}
_NAMES = read_data("column_names.toml")
_QUALIFIERS = {kind: [*map(squeezed, words)] for kind, words in _NAMES["qualifiers"].items()}
_BRACKETS = re.compile(r"(.*?)\s*(?:[(\[](.*)[)\]])?\s*", re.DOTALL)
_NOT_RECORDED = -1  # eICU's and PhysioNet's code, which no item can have as a value


class Bands(NamedTuple):
    """The points for each band of a measurement. A value on an edge is in the band above it."""

    edges: Sequence[float]
    points: Sequence[int]

    def score(self, values: np.ndarray) -> np.ndarray:
        """Give each value's points, or NaN for a missing value."""
        points = np.take(self.points, np.searchsorted(self.edges, values, "right"))
        return np.where(np.isnan(values), np.nan, points)

    def worst(self, readings: np.ndarray) -> np.ndarray:
        """Give the most points that any of a patient's readings gets."""
        return np.fmax.reduce(self.score(readings))


def look_up(codes: np.ndarray, points: Sequence[float]) -> np.ndarray:
    """Give the points of each code, or NaN for a missing code."""
    return np.append(points, np.nan)[np.nan_to_num(codes, nan=-1).astype(int)]


class _Header(NamedTuple):
    """A column's name, taken apart."""

    name: Hashable
    whole: str  # squeezed
    stem: str  # squeezed, without the brackets
    note: str | None  # what stands in the brackets

    @classmethod
    def of(cls, name: Hashable) -> "_Header":
        stem, note = _BRACKETS.fullmatch(str(name)).groups()  # type: ignore[union-attr]
        whole = squeezed(name)
        return cls(name, whole, whole if note is None else squeezed(stem), note)


@cache
def _name_pattern(item: str) -> re.Pattern[str]:
    """Build the expression that matches every squeezed column name that means an item."""

    def any_of(words: Sequence[str]) -> str:
        return "|".join(map(squeezed, words)) or "(?!)"

    names = any_of([item, *_NAMES["names"].get(item, [])])
    last_resort = any_of(_NAMES["last_resort"].get(item, []))
    after = any_of(_QUALIFIERS["after"])
    if item in QUANTITIES:
        single = any_of(_QUALIFIERS["single"])
        unit = any_of(list(QUANTITIES[item].spellings()))
    else:
        single = any_of([])
        unit = any_of([])
    return re.compile(
        f"(?:{any_of(_QUALIFIERS['before'])})*(?:{names}|(?P<last_resort>{last_resort}))"
        f"(?:{after}|(?P<single>{single})|(?P<unit>{unit}))*"
    )


def _find_columns(item: str, headers: list[_Header]) -> list[Hashable]:
    """Find the columns that are most clearly an item.

    Brackets may hold only its unit, its coding or a word such as "max", so "Stroke (family
    history)" is not the item "stroke".
    """
    pattern = _name_pattern(item)
    by_rank: dict[tuple[bool, bool], list[Hashable]] = {}
    for header in headers:
        is_coding = header.note is not None and squeezed(header.note) in _QUALIFIERS["codings"]
        is_coded_item = is_coding and item not in QUANTITIES
        match = pattern.fullmatch(header.stem if is_coded_item else header.whole)
        if match:
            rank = (match["single"] is not None, match["last_resort"] is not None)
            by_rank.setdefault(rank, []).append(header.name)
    return by_rank[min(by_rank)] if by_rank else []


class Items:
    """A table, read as the items of one score.

    Attributes
    ----------
    sources : dict
        The columns of each item that was found, or that the user named.
    absent : list of str
        The items that the score has asked for so far, and that have no column.
    """

    def __init__(
        self, table: PatientTable, items: Sequence[str], columns: Columns, units: Units
    ) -> None:
        if isinstance(table, Mapping | pd.Series):
            table = pd.DataFrame([table])
        self.frame = as_frame(getattr(table, "frame", table))
        self.absent: list[str] = []
        self._headers = [_Header.of(name) for name in self.frame.columns]
        self._named = set(columns or ())
        self._single_readings: list[Hashable] = []

        self.sources: dict[str, list[Hashable]] = {}
        for item in items:
            carried = self.frame.attrs.get("columns", {}).get(item, [])
            found = _find_columns(item, self._headers)
            if not found and set(carried) <= set(self.frame.columns):
                found = carried
            if found:
                self.sources[item] = found
        for item, names in (columns or {}).items():
            check_choice("item", item, items)
            if names is None:
                names = []
            self.sources[item] = names if isinstance(names, list) else [names]
        check_columns(self.frame, *(name for names in self.sources.values() for name in names))

        for name in units or {}:
            check_choice("item or column", name, [*QUANTITIES, *self.frame.columns])
        self._stated_units = {**self.frame.attrs.get("units", {}), **(units or {})}
        self._usual_units: dict[str, str] = {}
        lower_case = {str(name).lower() for name in self.frame.columns}
        for database in _NAMES["databases"].values():
            if lower_case & set(database["columns"]):
                self._usual_units |= database["units"]

    # Reading

    def readings(self, item: str, optional: bool = False) -> np.ndarray:
        """Give a measurement in its standard unit, as an array of readings × patients."""
        readings = []
        for column in self._columns(item, optional):
            numbers = _as_numbers(column, item)
            stated = self.unit(item, column.name)
            readings.append(QUANTITIES[item].read(numbers, stated, self._usual_units.get(item)))
            if item.endswith(("pressure", "systolic", "rate", "breaths")) and (numbers == 0).any():
                warn(
                    f"Column {column.name!r} is 0 in {counted((numbers == 0).sum(), 'row')}, which "
                    "is scored as an arrest. If 0 means not recorded, replace it with NaN."
                )
        return np.array(readings)

    def reading(self, item: str, optional: bool = False) -> np.ndarray:
        """Give a measurement that has no worst value, or must be from the sample of another."""
        names = self.sources.get(item, [])
        firsts = [name for name in names if squeezed(name).endswith("first")]
        if len(firsts) == 1 and item not in self._named:
            self.sources[item] = firsts
        self._check_one_column(item)
        return self.readings(item, optional)[0]

    def yes_or_no(self, item: str, optional: bool = False) -> np.ndarray:
        """Give 1 if any of an item's columns says yes, 0 if all say no, and otherwise NaN."""
        columns = self._columns(item, optional)
        answers = np.array([yes_or_no(_without_code(column)) for column in columns])
        return np.where((answers == 1).any(axis=0), 1, answers.max(axis=0))

    def category(self, item: str, codes: Mapping, optional: bool = False) -> np.ndarray:
        """Give the code of each patient's category."""
        self._check_one_column(item)
        return coded(self._columns(item, optional)[0], codes)

    def glasgow_coma_scale(self) -> np.ndarray:
        """Give the lowest total, or the sum of the three parts if no column has the total."""
        if "gcs" not in self.sources and all(part in self.sources for part in GCS_PARTS):
            return np.sum([self.reading(part) for part in GCS_PARTS], axis=0)
        return np.fmin.reduce(self.readings("gcs"))

    def admission_type(self) -> np.ndarray:
        """Give MEDICAL, PLANNED or EMERGENCY, from its column or from two yes/no columns."""
        has_parts = all(part in self.sources for part in ADMISSION_PARTS)
        if "admission_type" in self.sources or not has_parts:
            return self.category("admission_type", _ADMISSION_TYPES)
        operated, elective = map(self.yes_or_no, ADMISSION_PARTS)
        surgery = look_up(elective, [EMERGENCY, PLANNED])
        return np.select([operated == 0, operated == 1], [MEDICAL, surgery], np.nan)

    def unit(self, item: str, name: Hashable) -> str | None:
        """Give the unit that is stated for a column or its item, or that its name holds."""
        quantity = QUANTITIES[item]
        stated = self._stated_units.get(name, self._stated_units.get(item))
        if stated is None and name is not None:
            header = _Header.of(name)
            match = _name_pattern(item).fullmatch(header.whole)
            if match:
                stated = match["unit"]
            elif len(quantity.units) > 1:
                stated = header.note
        if stated is None:
            return None
        if squeezed(stated) not in quantity.spellings():
            raise ValueError(_unknown_unit(item, name, stated))
        return quantity.spellings()[squeezed(stated)]

    def _columns(self, item: str, optional: bool) -> list[pd.Series]:
        """Give an item's columns, or one column of missing values if it has none."""
        if item not in self.sources and not optional and item not in self.absent:
            self.absent.append(item)
        names = self.sources.get(item, [])
        if item not in self._named:
            endings = tuple(_QUALIFIERS["single"])
            self._single_readings += [name for name in names if squeezed(name).endswith(endings)]
        return [self.frame[name] for name in names] or [pd.Series(np.nan, self.frame.index)]

    def _check_one_column(self, item: str) -> None:
        names = self.sources.get(item, [])
        if len(names) > 1:
            raise ValueError(
                f"{listed(names)} all look like {item!r}, which takes one column. Choose, as in "
                f"columns={{{item!r}: {names[0]!r}}}. Blood gases must be from one sample."
            )

    # Adding up

    def add_up(
        self,
        points: dict[str, np.ndarray],
        required: Sequence[str],
        allow_absent: bool = False,
        assumed: dict[str, np.ndarray] | None = None,
    ) -> pd.DataFrame:
        """Make a score's result: each item's points, their total, and the missing items.

        There is no total for a patient who lacks a `required` item. Any other missing item counts
        as normal. Normal is 0 points, except for the patients that `assumed` marks for an item,
        whose points were worked out from a normal value.
        """
        self._check_absent(required, allow_absent)
        table = pd.DataFrame(points, self.frame.index, dtype=float)
        missing = table.isna()
        for item, rows in (assumed or {}).items():
            missing[item] = missing[item].to_numpy() | rows
        is_scored = ~missing[list(required)].to_numpy().any(axis=1)
        table["total"] = np.where(is_scored, np.nansum(table.to_numpy(), axis=1), np.nan)
        table["missing"] = missing.to_numpy().sum(axis=1)
        table["missing_items"] = _names_of_missing(missing)

        counts = {item: np.count_nonzero(missing[item].to_numpy() & is_scored) for item in points}
        table.attrs["assumed_normal"] = {item: int(n) for item, n in counts.items() if n}
        table.attrs["n_scored"] = int(is_scored.sum())
        table.attrs["absent_items"] = list(self.absent)
        table.attrs["sources"] = dict(self.sources)
        self._warn_of_missing(table.attrs["assumed_normal"], int(is_scored.sum()))
        return mark_simulated(table, self.frame)

    def _check_absent(self, required: Sequence[str], allow_absent: bool) -> None:
        """Refuse a table that lacks a column which the score cannot do without."""
        similar = []
        for item in self.absent:
            for header in self._headers:
                if header.note is None or not _name_pattern(item).fullmatch(header.stem):
                    continue
                is_used = any(header.name in names for names in self.sources.values())
                if item in QUANTITIES and not is_used:
                    raise ValueError(_unknown_unit(item, header.name, header.note))
                similar.append(header.name)
        if not self.absent:
            return
        essential = [item for item in self.absent if item in required or not allow_absent]
        problem = f"The table has no column for {listed(self.absent, 30)}."
        if similar:
            problem += f" The words in brackets ruled out {listed(similar)}."
        way_out = (
            f"Say where each is, as in columns={{{(essential or self.absent)[0]!r}: 'its name'}}, "
            "or give None as its name if it was not recorded."
        )
        if essential and allow_absent:
            problem += f" There is no score without {listed(essential, 30)}."
        if essential:
            raise ValueError(f"{problem} {way_out}")
        warn(f"{problem} These items were scored as normal, so the score may be too low. {way_out}")

    def _warn_of_missing(self, assumed_normal: dict[str, int], n_scored: int) -> None:
        """Warn of the items that were found, but rest on little."""
        not_recorded = [item for item, names in self.sources.items() if not names]
        mostly_missing = [
            f"{item} ({count:,})"
            for item, count in assumed_normal.items()
            if 2 * count > n_scored and item not in (*self.absent, *not_recorded)
        ]
        if mostly_missing and n_scored > 1:
            warn(
                f"Of {counted(n_scored, 'patient')}, most have no value for "
                f"{', '.join(mostly_missing)}. These items were scored as normal, so the score may "
                "be too low."
            )
        if self._single_readings:
            warn(
                f"The score needs the worst value of the first day, and used the single readings "
                f"{listed(dict.fromkeys(self._single_readings))}. Check that they are from that "
                "day, and name other columns in columns= if they are not."
            )


def _unknown_unit(item: str, name: Hashable, unit: str) -> str:
    return (
        f"Column {name!r} is said to be in {unit!r}, which is no unit of {item!r}. Convert it to "
        f"one of {listed(QUANTITIES[item].units)} and name that in units=, or say in columns= "
        "where the item is."
    )


def _without_code(column: pd.Series) -> pd.Series:
    """Turn the code for "not recorded" into a missing value."""
    if column.dtype.kind == "b":
        return column
    if column.dtype.kind in "iuf":
        is_code = column.to_numpy(float, na_value=np.nan) == _NOT_RECORDED
    else:
        is_code = column.isin([_NOT_RECORDED, str(_NOT_RECORDED)]).to_numpy()
    return column.mask(is_code) if is_code.any() else column


def _as_numbers(column: pd.Series, item: str) -> pd.Series:
    """Read a column as numbers, and refuse any text."""
    if column.dtype.kind in "iuf":
        return _without_code(column)
    values = column.astype(object)
    if item == "age":  # eICU hides the exact age of the oldest patients
        values = values.mask(values.isin(["> 89", ">89"]), 90)
    numbers = pd.to_numeric(values, errors="coerce")
    is_text = (numbers.isna() & column.notna()).to_numpy()
    if is_text.any():
        raise ValueError(
            f"Column {column.name!r} has {listed(column[is_text][:1])} at row "
            f"{listed(column.index[is_text][:1])}. Make it a number or a missing value."
        )
    return _without_code(numbers)


def _names_of_missing(missing: pd.DataFrame) -> pd.Categorical:
    """List each patient's missing items. Each distinct combination is written only once."""
    bits = 1 << np.arange(missing.shape[1])
    codes, combinations = pd.factorize(missing.to_numpy() @ bits)
    names = missing.columns.to_numpy()
    lists = [", ".join(names[(combination & bits) > 0]) for combination in combinations]
    return pd.Categorical.from_codes(codes, lists)
