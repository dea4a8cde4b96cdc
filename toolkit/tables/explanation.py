"""The explanation of one patient's prediction."""

from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.tables.types import RowLike


class Explanation(str):
    """The text that explains one prediction, with the facts behind it as attributes.

    Attributes
    ----------
    prediction : label or float
        What `predict` gives for this patient.
    table : DataFrame
        A row for each leaf, rule, tree or answer that contributed.
    nodes : dict
        For a single tree, each node that the patient reaches, and the fraction that reaches it.
    """

    prediction: Any
    table: pd.DataFrame
    nodes: dict[int, float]

    @classmethod
    def of(cls, lines: list[str], prediction: object, table: pd.DataFrame) -> Self:
        """Join lines of text, and attach the prediction and the table."""
        explanation = cls("\n".join(lines))
        explanation.prediction = prediction
        explanation.table = table
        return explanation

    def __repr__(self) -> str:
        return str(self)


def answer_text(answer: object) -> str:
    """Write one of a patient's values, with True and False as yes and no."""
    if isinstance(answer, bool | np.bool_):
        return "yes" if answer else "no"
    return f"{answer:.10g}" if isinstance(answer, float) else str(answer)


def one_row(row: RowLike) -> pd.DataFrame | np.ndarray:
    """Turn one patient, given as a Series, a mapping or a list, into a table of one row."""
    if isinstance(row, pd.Series | dict):
        by_name = dict(row)
        return pd.DataFrame([list(by_name.values())], columns=list(by_name))
    table = row if isinstance(row, pd.DataFrame) else np.atleast_2d(np.array(row, dtype=object))
    if len(table) != 1:
        raise ValueError(f"explain takes one row, such as X.iloc[0], and this has {len(table)}.")
    return table
