"""What the scores measure: its units, and the values that betray a wrong one.

The limits are engineering ones, and come from no paper.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

KPA = 7.50062


class Quantity(NamedTuple):
    units: dict[str, float | Callable[[Any], Any]]  # to the first, which the scores work in
    possible: tuple[float, float]
    median: tuple[float, float] = (-np.inf, np.inf)

    def unit(self, given: Any) -> str | None:
        """The unit that is meant, however it is typed."""
        return next((unit for unit in self.units if _spelling(unit) == _spelling(given)), None)

    def convert(self, values: Any, unit: str) -> np.ndarray:
        """Rounding keeps a value that is on an edge in one unit on it in another."""
        step = self.units[unit]
        with np.errstate(all="ignore"):
            return np.round(step(values) if callable(step) else values * step, 6)

    def read(self, cells: pd.Series, stated: str | None) -> np.ndarray:
        """The cells in the first unit. A stated unit is trusted further than an assumed one."""
        raw, unit = cells.to_numpy(float, na_value=np.nan), stated or next(iter(self.units))
        values, known = self.convert(raw, unit), ~np.isnan(raw)
        wrong = known & ~_within(values, self.possible)
        middle = np.quantile(raw[known], 0.5, method="lower") if known.any() else np.nan
        odd = known.any() and not _within(self.convert(middle, unit), self.median)
        if not wrong.any() and not (odd and (not stated or known.sum() >= 20)):
            return values
        fits = [
            other
            for other in self.units
            if other != unit
            and _within(self.convert(middle, other), self.possible)
            and _within(self.convert(middle, other), self.median)
        ]
        name, hint = cells.name, ""
        if fits and (odd or wrong.mean(where=known) >= 0.5):
            hint = f"If it is in {' or '.join(fits)}, pass units={{{name!r}: {fits[0]!r}}}. "
        if wrong.any():
            raise ValueError(
                f"Column {name!r}, read in {unit}, has {wrong.sum()} impossible value(s), "
                f"first {raw[wrong][0]:g} at row {listed(cells.index[wrong][:1])}. The limits are "
                f"{self.possible[0]:g} to {self.possible[1]:g} {next(iter(self.units))}. "
                f"{hint}Correct any slips, and make codes for a missing value gaps."
            )
        problem = f"Column {name!r} has a median of {middle:g}, which is odd in {unit}. {hint}"
        if not stated:
            raise ValueError(f"{problem}If {unit} is right, pass units={{{name!r}: {unit!r}}}.")
        warn(problem.strip())
        return values


def _within(values: Any, limits: tuple[float, float]) -> Any:
    return (values >= limits[0]) & (values <= limits[1])


def _spelling(unit: Any) -> str:
    text = re.sub(r"[\s°º^*×x]", "", str(unit).casefold())
    text = text.translate(str.maketrans("μ⁹³", "u93")).replace("10e", "10").replace("mm3", "ul")
    return _SAME.get(text, text)


_SAME = {
    **dict.fromkeys(["bpm", "1/min", "beats/min", "breaths/min"], "/min"),
    **dict.fromkeys(["103/ul", "k/ul"], "109/l"),
    **dict.fromkeys(["l", "l/24h", "l/d"], "l/day"),
    **dict.fromkeys(["ml", "ml/24h", "ml/d"], "ml/day"),
    **{"meq/l": "mmol/l", "percent": "%", "l/l": "fraction", "celsius": "c", "fahrenheit": "f"},
    **{"y": "years", "yr": "years", "in": "inches", "kg/m2": "kg/m²", "h": "hours"},
}

_GAS: dict[str, Any] = {"mmHg": 1, "kPa": KPA}
_PULSE, _SYSTOLIC = Quantity({"/min": 1}, (0, 350)), Quantity({"mmHg": 1}, (0, 350), (30, 350))
QUANTITIES = {
    "age": Quantity({"years": np.floor}, (18, 120)),
    "temperature": Quantity({"°C": 1, "°F": lambda f: (f - 32) / 1.8}, (20, 45)),
    "mean_pressure": Quantity({"mmHg": 1}, (0, 300), (20, 300)),
    "systolic": _SYSTOLIC,
    "admission_systolic": _SYSTOLIC,
    "heart_rate": _PULSE,
    "admission_heart_rate": _PULSE,
    "breaths": Quantity({"/min": 1}, (0, 100)),
    "fio2": Quantity({"fraction": 1, "%": 0.01}, (0.21, 1)),
    "pao2": Quantity(_GAS, (20, 700), (30, 700)),
    "paco2": Quantity(_GAS, (5, 200), (15, 200)),
    "pao2_fio2": Quantity(_GAS, (20, 3400), (70, 800)),
    "ph": Quantity({"pH": 1, "nmol/L": lambda h: 9 - np.log10(h)}, (6.5, 8)),
    "bicarbonate": Quantity({"mmol/L": 1}, (2, 60)),
    "sodium": Quantity({"mmol/L": 1}, (90, 200)),
    "potassium": Quantity({"mmol/L": 1}, (1, 12)),
    "creatinine": Quantity({"mg/dL": 1, "µmol/L": 1 / 88.4}, (0.1, 30), (0.2, 20)),
    "urea_nitrogen": Quantity({"mg/dL": 1, "mmol/L": 2.8}, (1, 300), (10, 300)),
    "urea": Quantity({"mmol/L": 1, "mg/dL": 1 / 5.992, "g/L": 46.7 / 2.8}, (0.35, 107), (2, 20)),
    "bilirubin": Quantity({"mg/dL": 1, "µmol/L": 1 / 17.1}, (0.05, 80), (0.15, 5)),
    "haematocrit": Quantity({"%": 1, "fraction": 100}, (5, 75)),
    "white_cells": Quantity({"10⁹/L": 1, "/µL": 0.001}, (0, 500), (0.1, 500)),
    "urine": Quantity({"L/day": 1, "mL/day": 0.001}, (0, 20), (0.03, 20)),
    "neck": Quantity({"cm": 1, "inches": 2.54}, (25, 70)),
    "bmi": Quantity({"kg/m²": 1}, (10, 100)),
    "urine_hours": Quantity({"hours": 1}, (1, 24)),
    "gcs": Quantity({"whole points": lambda gcs: np.where(gcs % 1, np.nan, gcs)}, (3, 15)),
}
