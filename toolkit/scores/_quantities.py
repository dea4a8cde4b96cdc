"""Convert a column to the unit that the scores work in, and refuse implausible values."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from toolkit.tables.checks import warn
from toolkit.tables.flags import plain
from toolkit.tables.wording import counted, listed


def read_data(name: str) -> dict[str, Any]:
    """Read one of the files in the folder `data`."""
    return tomllib.loads((files("toolkit.scores") / "data" / name).read_text("utf-8"))


def squeezed(name: object) -> str:
    """Reduce a name or a unit to its lower-case letters and digits, and the percent sign."""
    text = unicodedata.normalize("NFKC", plain(name)).replace("μ", "u").replace("×", "x")
    return re.sub(r"[^\w%]|_", "", text)


_DATA = read_data("quantities.toml")
_FORMULAS: dict[str, Callable[[Any], Any]] = {
    "years": np.floor,  # the scores go by completed years
    "°F": lambda fahrenheit: (fahrenheit - 32) / 1.8,
    "nmol/L": lambda hydrogen_ions: 9 - np.log10(hydrogen_ions),
    "whole points": lambda points: np.where(points % 1 == 0, points, np.nan),
}


@dataclass(frozen=True)
class Quantity:
    """Something that is measured. `data/quantities.toml` explains the fields."""

    units: dict[str, float | list[float] | str]
    possible: tuple[float, float]
    median: tuple[float, float] = (-np.inf, np.inf)

    @property
    def standard_unit(self) -> str:
        return next(iter(self.units))

    def spellings(self) -> dict[str, str]:
        """Map each squeezed spelling to the unit that it means."""
        return {
            squeezed(spelling): unit
            for unit in self.units
            for spelling in [unit, *_DATA["spellings"].get(unit, [])]
        }

    def convert(self, values: Any, unit: str) -> np.ndarray:
        """Convert to the standard unit. Rounding keeps a value that is on a band's edge on it."""
        factor = self.units[unit]
        with np.errstate(all="ignore"):
            if isinstance(factor, str):
                return np.round(_FORMULAS[unit](values), 6)
            if isinstance(factor, list):
                factor = factor[0] / factor[1]
            return np.round(values * factor, 6)

    def read(self, column: pd.Series, stated: str | None, usual: str | None = None) -> np.ndarray:
        """Give a column's values in the standard unit, or say why they cannot be right.

        `stated` is the unit that the user gave. Without it, the column is read in the unit that is
        `usual` in its database if that is possible, and otherwise in the standard unit.
        """
        raw = column.to_numpy(float, na_value=np.nan)
        known = ~np.isnan(raw)
        if not known.any():
            return raw
        median = np.quantile(raw[known], 0.5, method="lower")
        if usual is not None and not _within(self.convert(median, usual), self.possible):
            usual = None
        unit = stated or usual or self.standard_unit
        values = self.convert(raw, unit)

        impossible = known & ~_within(values, self.possible)
        is_unusual = not _within(self.convert(median, unit), self.median)
        hint = ""
        if is_unusual or 2 * impossible.sum() >= known.sum():
            hint = self._other_units(column.name, median, unit)
        if impossible.any():
            raise ValueError(
                f"Column {column.name!r}, read in {unit}, has "
                f"{counted(impossible.sum(), 'impossible value')}, first {raw[impossible][0]:g} at "
                f"row {listed(column.index[impossible][:1])}. The limits are {self.possible[0]:g} "
                f"to {self.possible[1]:g} {self.standard_unit}. {hint}Correct any typing errors, "
                "and replace codes for a missing value with NaN."
            )
        if is_unusual:
            problem = (
                f"Column {column.name!r} has a median of {median:g}, which is unusual in {unit}. "
                f"{hint}"
            )
            if stated is None:
                way_out = f"If {unit} is right, pass units={{{column.name!r}: {unit!r}}}."
                raise ValueError(problem + way_out)
            if known.sum() >= 20:
                warn(problem.strip())
        return values

    def _other_units(self, name: object, median: float, unit: str) -> str:
        """Suggest the other units in which a column's median would be plausible."""
        plausible = [
            other
            for other in self.units
            if other != unit
            and _within(self.convert(median, other), self.possible)
            and _within(self.convert(median, other), self.median)
        ]
        if not plausible:
            return ""
        return f"If it is in {' or '.join(plausible)}, pass units={{{name!r}: {plausible[0]!r}}}. "


def _within(values: Any, limits: tuple[float, float]) -> Any:
    return (values >= limits[0]) & (values <= limits[1])


QUANTITIES = {item: Quantity(**fields) for item, fields in _DATA["quantities"].items()}
