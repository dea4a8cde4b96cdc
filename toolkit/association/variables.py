"""A variable of any type, as the measures of association see it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from toolkit.tables.checks import as_column, as_frame
from toolkit.tables.encoding import Encoder, factorize
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.wording import listed


class Variable(NamedTuple):
    kind: str  # "number", "ordered", "nominal" or "fuzzy"
    values: np.ndarray  # a number or a level's code for each row, or rows × memberships
    known: np.ndarray

    @classmethod
    def columns(cls, X: Any) -> list[Self]:
        encoder, values = Encoder.learn(X)
        return [
            cls(column.kind if column.levels else "number", cells, ~np.isnan(cells))
            for column, cells in zip(encoder.columns, values, strict=True)
        ]

    @classmethod
    def fuzzy(cls, memberships: Any) -> Self:
        frame = as_frame(memberships)
        encoder, values = Encoder.learn(frame)
        if (wrong := encoder.has_levels | (np.abs(values - 0.5) > 0.5 + 1e-9).any(axis=1)).any():
            raise ValueError(
                f"A fuzzy variable is a column of memberships, from 0 to 1, for each category, and "
                f"{listed(frame.columns[wrong])} holds something else."
            )
        return cls("fuzzy", values.T, ~np.isnan(values).any(axis=0))

    @classmethod
    def pair(cls, x: Any, y: Any, kinds: tuple[str, str]) -> tuple[Self, Self]:
        """Two arguments as these kinds. One with several columns is fuzzy."""
        frame, pair = as_frame(x) if np.ndim(x) == 2 else as_column(x), []
        for given, kind in zip((x, y), kinds, strict=True):
            if np.ndim(given) == 2 or kind == "fuzzy":
                one_a_row("y", pd.Series(0, as_frame(given).index), frame)
                pair.append(cls.fuzzy(given))
                continue
            cells = one_a_row("y", given, frame)
            if kind == "nominal":
                codes = factorize(cells)[0]
                pair.append(cls(kind, np.where(codes < 0, np.nan, codes), codes >= 0))
                continue
            (variable,) = cls.columns(cells.to_frame())
            if variable.kind == "nominal" and cells.nunique() > 2:
                raise ValueError(f"Numbers are needed here, not {listed(cells.unique(), 3)}.")
            pair.append(variable._replace(kind=kind))
        return pair[0], pair[1]


class Stack:
    """Variables of one kind, but not fuzzy, made ready for another to be measured against all."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.kind, self.values = variables[0].kind, np.array([each.values for each in variables])
        self.variables, self.known = variables, ~np.isnan(self.values)

    @cached_property
    def moments(self) -> np.ndarray:
        """Rows × powers 0, 1 and 2 × variables, about each variable's mean. A gap is 0 in all."""
        means = np.nansum(self.values, axis=1) / self.known.sum(axis=1).clip(1)
        apart = self.values.T - means
        apart = np.where(np.abs(apart) > 1e-14 * np.abs(means), apart, 0)
        return np.ascontiguousarray(np.stack([self.known.T, apart, apart**2], axis=1))

    @cached_property
    def codes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each variable's values numbered in order, on from the last one's; and each code's owner.

        A gap has a code too.
        """
        if self.kind == "number":
            codes = np.array([np.unique(cells, return_inverse=True)[1] for cells in self.values])
        else:
            codes = np.fmax(self.values + 1, 0).astype(np.intp)
        sizes = codes.max(axis=1) + 1
        return codes + (sizes.cumsum() - sizes)[:, None], np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """Rows × codes, with a 1 for each known cell."""
        (codes, owners), starts = self.codes, np.r_[0, self.known.sum(axis=0).cumsum()]
        parts = np.ones(starts[-1]), codes.T[self.known.T], starts
        return sparse.csr_array(parts, (codes.shape[1], len(owners)))

    @cached_property
    def members(self) -> sparse.csr_array:
        """Codes × rows."""
        return self.indicators.T.tocsr()


def shared(one: Variable, other: Variable) -> tuple[np.ndarray, np.ndarray]:
    """Both variables' values, on the rows that have both."""
    rows = one.known & other.known
    return one.values[rows], other.values[rows]
