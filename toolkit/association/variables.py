"""A variable of any type, as the measures of association see it."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from toolkit.tables.checks import as_column, as_frame, listed
from toolkit.tables.encoding import Encoder, factorize
from toolkit.tables.outcomes import one_a_row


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


def shared(one: Variable, other: Variable) -> tuple[np.ndarray, np.ndarray]:
    """Both variables' values, on the rows that have both."""
    rows = one.known & other.known
    return one.values[rows], other.values[rows]
