"""Finding a score's items in a table, and adding them up."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from toolkit.scores.quantities import QUANTITIES
from toolkit.tables.checks import as_frame, check_choice, check_columns, warn
from toolkit.tables.flags import coded, plain, yes_or_no
from toolkit.tables.wording import is_simulated, listed

Names = Mapping[Any, Any] | None

MEDICAL, PLANNED, EMERGENCY = range(3)
_ADMISSIONS = {
    **dict.fromkeys(["medical", "non-operative"], MEDICAL),
    **dict.fromkeys(["planned surgery", "elective surgery", "scheduled surgery"], PLANNED),
    **dict.fromkeys(["emergency surgery", "unscheduled surgery"], EMERGENCY),
}
_ALSO = {
    "gender": "sex",
    "neck_circumference": "neck",
    "temp": "temperature",
    "map": "mean_pressure",
    "mean_arterial_pressure": "mean_pressure",
    "sbp": "systolic",
    "hr": "heart_rate",
    "respiratory_rate": "breaths",
    "hco3": "bicarbonate",
    "bun": "urea_nitrogen",
    "hematocrit": "haematocrit",
    "hct": "haematocrit",
    "wbc": "white_cells",
    "urine_output": "urine",
}
_HEADER = re.compile(r"(.*?)\s*(?:[(\[](.*)[)\]])?\s*", re.DOTALL)  # a name, then perhaps its unit


class Sheet:
    """A table, read as the items of one score. Readings are arrays of readings × rows."""

    def __init__(self, table: Any, items: Sequence[str], columns: Names, units: Names) -> None:
        if isinstance(table, Mapping | pd.Series):  # one patient
            table = pd.DataFrame([table])
        self.frame, self.absent = as_frame(getattr(table, "frame", table)), list[str]()
        self.units = {**self.frame.attrs.get("units", {}), **(units or {})}
        found: dict[str, list[Hashable]] = {item: [] for item in items}
        for name in self.frame.columns:
            key = re.sub("_(min|max|lowest|highest)$", "", plain(_header(name)[0]))
            found.get(_ALSO.get(key, key), []).append(name)
        for item, names in found.items():  # "GCS (motor)" gives way to "GCS"
            found[item] = [name for name in names if _is_plainly(item, name)] or names
        self.named = set(columns or ())
        carried = {
            item: names
            for item, names in self.frame.attrs.get("columns", {}).items()
            if not found.get(item, True) and set(names) <= set(self.frame.columns)
        }
        self.sources: dict[str, list[Hashable]] = {i: names for i, names in found.items() if names}
        for item, names in {**carried, **(columns or {})}.items():
            check_choice("item", item, items)
            self.sources[item] = names if isinstance(names, list) else [names] * (names is not None)
        check_columns(self.frame, *(name for names in self.sources.values() for name in names))
        for name in units or {}:
            check_choice("item or column", name, [*QUANTITIES, *self.frame.columns])

    def _cells(self, item: str, optional: bool) -> list[pd.Series]:
        if item not in self.sources and not optional:
            self.absent.append(item)
        cells = [self.frame[name] for name in self.sources.get(item, [])]
        return cells or [pd.Series(np.nan, self.frame.index)]

    def unit(self, item: str, column: Hashable) -> str | None:
        """The unit that is stated for the column or the item, or that stands in the header."""
        quantity, stated = QUANTITIES[item], self.units.get(column, self.units.get(item))
        if stated is None and (len(quantity.units) > 1 or item not in self.named):
            stated = _header(column)[1]
        if stated is not None and quantity.unit(stated) is None:
            raise ValueError(
                f"Column {column!r} is said to be in {stated!r}. Convert it to one of "
                f"{listed(quantity.units)}, and name that in units=."
            )
        return None if stated is None else quantity.unit(stated)

    def readings(self, item: str, optional: bool = False) -> np.ndarray:
        values = []
        for cells in self._cells(item, optional):
            numbers = pd.to_numeric(
                cells.astype(object) if cells.dtype.kind not in "iuf" else cells, "coerce"
            )
            if (text := (numbers.isna() & cells.notna()).to_numpy()).any():
                raise ValueError(
                    f"Column {cells.name!r} has {listed(cells[text][:1])} at row "
                    f"{listed(cells.index[text][:1])}. Make it a number or a gap."
                )
            values.append(QUANTITIES[item].read(numbers, self.unit(item, cells.name)))
            if item.endswith(("pressure", "systolic", "rate", "breaths")) and (numbers == 0).any():
                warn(
                    f"Column {cells.name!r} is 0 in {(numbers == 0).sum()} row(s), which is scored "
                    "as an arrest. If 0 means not recorded, make it a gap."
                )
        return np.array(values)

    def one(self, item: str, optional: bool = False) -> np.ndarray:
        """An item that has no worst value, or that must come from the same sample as another."""
        self._check_single(item)
        return self.readings(item, optional)[0]

    def _check_single(self, item: str) -> None:
        if len(names := self.sources.get(item, [])) > 1:
            raise ValueError(
                f"{listed(names)} all look like {item!r}, which takes one column. Choose, as in "
                f"columns={{{item!r}: {names[0]!r}}}. Blood gases must be from one sample."
            )

    def flag(self, item: str, optional: bool = False) -> np.ndarray:
        """1 if any of its columns says yes, 0 if all say no, or else NaN."""
        answers = np.array([yes_or_no(cells) for cells in self._cells(item, optional)])
        return np.where((answers == 1).any(axis=0), 1, answers.max(axis=0))

    def label(self, item: str, codes: Mapping[Any, Any], optional: bool = False) -> np.ndarray:
        self._check_single(item)
        return coded(self._cells(item, optional)[0], codes)

    def admission(self) -> np.ndarray:
        return self.label("admission_type", _ADMISSIONS)

    def worst(self, item: str, edges: Sequence[float], points: Sequence[int]) -> np.ndarray:
        """The most points that any reading gets."""
        return np.fmax.reduce(band(self.readings(item), edges, points))

    def add_up(
        self, points: dict[str, np.ndarray], needed: Sequence[str], lenient: bool = False
    ) -> pd.DataFrame:
        """The items, their "total" unless a `needed` one has a gap, and what is missing.

        If `lenient`, a column that is not there counts as all gaps.
        """
        if absent := [i for i in dict.fromkeys(self.absent) if not lenient or i in needed]:
            raise ValueError(
                f"The table has no column for {listed(absent, 30)}. Say where each is, as in "
                f"columns={{{absent[0]!r}: 'its name'}}, or None if it was not recorded."
            )
        table = pd.DataFrame(points, self.frame.index, dtype=float)
        gaps = table.isna()
        table["total"] = table.sum(axis=1).mask(gaps[list(needed)].any(axis=1).to_numpy())
        table["missing"] = gaps.sum(axis=1).to_numpy()
        patterns, distinct = pd.factorize(gaps.to_numpy() @ (1 << np.arange(len(points))))
        names = [
            ", ".join(n for bit, n in enumerate(points) if each >> bit & 1) for each in distinct
        ]
        table["missing_items"] = pd.Categorical.from_codes(patterns, names)
        table.attrs["simulated"] = is_simulated(self.frame)
        return table


def _header(name: Hashable) -> tuple[str, str | None]:
    return _HEADER.fullmatch(str(name)).groups()  # type: ignore[return-value, union-attr]


def _is_plainly(item: str, name: Hashable) -> bool:
    note = _header(name)[1]
    return note is None or (item in QUANTITIES and QUANTITIES[item].unit(note) is not None)


def band(values: np.ndarray, edges: Sequence[float], points: Sequence[int]) -> np.ndarray:
    """A value on an edge belongs to the band above it."""
    return np.where(
        np.isnan(values), np.nan, np.take(points, np.searchsorted(edges, values, "right"))
    )


def choose(codes: np.ndarray, points: Sequence[float]) -> np.ndarray:
    """The points of each code, or NaN."""
    return np.append(points, np.nan)[np.nan_to_num(codes, nan=-1).astype(int)]
