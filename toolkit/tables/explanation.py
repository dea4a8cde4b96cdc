"""Why a model says what it does about one patient."""

from typing import Any

import numpy as np
import pandas as pd


class Explanation(str):
    """Text to print, with the facts behind it.

    Attributes
    ----------
    prediction : what `predict` gives
    table : a row for each leaf, rule or tree that had a say
    nodes : for one tree, each node that the patient reaches, with their share
    """

    prediction: Any
    nodes: dict[int, float]
    table: pd.DataFrame

    @classmethod
    def of(cls, lines: list[str], prediction: Any, table: pd.DataFrame) -> "Explanation":
        explanation = cls("\n".join(lines))
        explanation.prediction, explanation.table = prediction, table
        return explanation

    def __repr__(self) -> str:
        return str(self)


def answer_text(answer: Any) -> str:
    if isinstance(answer, bool | np.bool_):
        return "yes" if answer else "no"
    return f"{answer:.10g}" if isinstance(answer, float) else str(answer)


def one_row(row: Any) -> Any:
    """A Series, a mapping, a list or a table of one row, as a table."""
    if isinstance(row, pd.Series | dict):
        return pd.DataFrame([[*dict(row).values()]], columns=list(dict(row)))
    table = row if isinstance(row, pd.DataFrame) else np.atleast_2d(np.array(row, dtype=object))
    if len(table) != 1:
        raise ValueError(f"explain takes one row, such as X.iloc[0], and this has {len(table)}.")
    return table
