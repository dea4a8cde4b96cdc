"""A raw table as values from 0 to 1 that rise with the risk."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.tables.checks import warn
from toolkit.tables.coordinates import filled
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.flags import ANSWERS, YES_NO, coded, plain, yes_or_no
from toolkit.tables.wording import listed


@dataclass(frozen=True)
class Reading:
    """How one column's cells become numbers: as they are, or as their level's place, from 1."""

    column: Column
    levels: tuple[Any, ...]
    ordered: bool

    @classmethod
    def learn(cls, column: Column) -> Self:
        spellings = {plain(level): level for level in column.levels if plain(level)}
        if column.kind == "nominal" and len(spellings.keys() & ANSWERS) > len(spellings) / 2:
            return cls(column, ANSWERS, True)
        if spellings and spellings.keys() <= YES_NO.keys():
            return cls(column, (False, True), True)
        order = list(spellings) if column.kind == "ordered" else sorted(spellings)
        return cls(column, tuple(map(spellings.get, order)), column.kind == "ordered")

    def numbers(self, cells: pd.Series) -> np.ndarray:
        if not self.levels:
            return self.column.encode(cells)
        if self.levels == (False, True):
            return yes_or_no(cells) + 1
        places = {level: place for place, level in enumerate(self.levels, 1)}
        numbers = coded(cells, places, strict=self.ordered)
        if not self.ordered and (unseen := np.isnan(numbers) & cells.notna().to_numpy()).any():
            self.column.encode(cells[:100])  # which refuses a change of type
            labels = [label for label in cells[unseen].unique() if plain(label)]
            if labels and (len(places) == 2 or np.isnan(numbers).all()):
                warn(
                    f"Column {cells.name!r} has {listed(labels, 3)}, which counts as a gap. In "
                    f"training it had {listed(self.levels)}."
                )
        return numbers

    def direction(self, given: Any, ranged: bool) -> float:
        """1 or -1 as given, or toward the named one of two levels. NaN is left to be learned."""
        name, signed = self.column.name, not isinstance(given, str | bool) and given in (1, -1)
        if self.levels and not self.ordered and (signed or (ranged and len(self.levels) > 2)):
            raise ValueError(
                f"The levels of {name!r} ({listed(self.levels)}) have no order, so they take no "
                "range or sign. Make it an ordered category or, of two levels, name the riskier."
            )
        if given is None or signed:
            return np.nan if given is None else given
        if len(self.levels) == 2 and (place := self.numbers(pd.Series([given], name=name))[0]) > 0:
            return 2 * place - 3
        choices = listed(self.levels if len(self.levels) == 2 else [1, -1])
        raise ValueError(f"The direction of {name!r} is {given!r}. Give one of {choices}.")


def read(readings: list[Reading], frame: pd.DataFrame) -> np.ndarray:
    """Rows × variables."""
    if any(reading.column.kind != "number" for reading in readings):
        columns = [reading.numbers(frame.iloc[:, j]) for j, reading in enumerate(readings)]
        frame = pd.DataFrame(np.array(columns).T, frame.index, frame.columns)
    encoder = Encoder(tuple(Column(name, "number") for name in frame.columns), named=True)
    return encoder.encode(frame).T


@dataclass(frozen=True)
class Scaling:
    """A variable that did not vary in training is always a gap."""

    zero: np.ndarray  # the number that becomes 0
    one: np.ndarray  # and 1
    risks: dict[int, np.ndarray]  # for more than two unordered levels, the number of each

    @classmethod
    def learn(
        cls,
        readings: list[Reading],
        numbers: np.ndarray,
        target: np.ndarray,
        ranges: np.ndarray,
        directions: np.ndarray,
    ) -> Self:
        """`ranges` (variables × 2) and `directions` are NaN where they are to be learned."""
        ends, risks, apart = ranges.copy(), {}, target - target.mean()
        for j, (reading, cells) in enumerate(zip(readings, numbers.T, strict=True)):
            known, size = cells[~np.isnan(cells)], len(reading.levels)
            if not np.isnan(ends[j, 0]):
                continue
            if not len(known) or np.ptp(known) <= 1e-14 * abs(known[0]):
                ends[j] = np.nan if np.isnan(directions[j]) or size < 2 else (1, size)
            elif size > 2 and not reading.ordered:
                codes = filled(cells).astype(int)
                counts = np.bincount(codes, minlength=size + 1)
                # As if each level had ten more patients of the usual risk.
                risks[j] = np.bincount(codes, apart, size + 1) / (counts + 10)
                risks[j][0], risks[j][counts == 0] = np.nan, np.nan
                ends[j] = np.nanmin(risks[j]), np.nanmax(risks[j]) + 1e-12
            elif size:
                ends[j] = 1, size
            else:
                low, first, third, high = np.quantile(
                    known, [0.01, 0.25, 0.75, 0.99], method="nearest"
                )
                reach = 3 * (third - first) or np.inf  # in a small cohort, a centile can be a slip
                low, high = max(low, first - reach), min(high, third + reach)
                ends[j] = (low, high) if low < high else (known.min(), known.max())
        trends = directions
        if np.isnan(directions).any():
            ranks = pd.DataFrame(cls(ends[:, 0], ends[:, 1], risks).place(numbers)).rank()
            trends = np.where(
                np.isnan(directions), apart @ filled((ranks - ranks.mean()).to_numpy()), directions
            )
        turned = trends < -1e-6
        ends[turned] = ends[turned, ::-1]
        return cls(ends[:, 0], ends[:, 1], risks)

    def place(self, numbers: np.ndarray) -> np.ndarray:
        numbers = np.array(numbers, order="F")
        for j, risks in self.risks.items():
            numbers[:, j] = risks[filled(numbers[:, j]).astype(int)]
        numbers -= self.zero
        numbers /= self.one - self.zero
        return numbers.clip(0, 1, out=numbers)
