"""How numbers, intervals, lists and simulated data are put into words."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

Table = TypeVar("Table", pd.DataFrame, pd.Series)


def listed(items: Iterable[Any], most: int = 8) -> str:
    """Write the first `most` items as a user would type them."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    text = ", ".join(shown[:most])
    if len(shown) > most:
        text += f" and {len(shown) - most} more"
    return text


def counted(n: int, noun: str, plural: str | None = None, *, simulated: bool = False) -> str:
    """Write a count with its noun.

    >>> counted(1, "leaf", "leaves"), counted(1200, "patient", simulated=True)
    ('1 leaf', '1,200 simulated patients')
    """
    if n != 1:
        noun = plural or f"{noun}s"
    if simulated:
        noun = f"simulated {noun}"
    return f"{n:,} {noun}"


def interval_text(value: float, low: float, high: float, layout: str = ".2f") -> str:
    """Write an estimate with its interval.

    >>> interval_text(0.741, 0.69, 0.78)
    '0.74 (0.69 to 0.78)'
    """
    return f"{value:{layout}} ({low:{layout}} to {high:{layout}})"


def ratio_text(value: float, low: float, high: float) -> str:
    """Write a ratio and its interval, with more decimals where two would show no width."""
    if np.isnan(low):
        return "no estimate"
    if high >= 1000 or low < 0.01:
        return interval_text(value, low, high, ".3g")
    decimals = int(np.clip(np.ceil(-np.log10(max(high - low, 1e-9) / 3)), 2, 6))
    return interval_text(value, low, high, f".{decimals}f")


def exact_percent(risk: float) -> str:
    """Write a risk that was rounded to at most five decimals as a percentage, with every digit.

    >>> exact_percent(0.25), exact_percent(0.00043)
    ('25.0%', '0.043%')
    """
    text = f"{100 * risk:.3f}".rstrip("0")
    return f"{text}0%" if text.endswith(".") else f"{text}%"


def percent(probability: float) -> str:
    """Write a probability as a whole percentage, which rounding never makes 0% or 100%."""
    text = f"{probability:.0%}"
    if text == "0%" and probability > 0:
        return "<1%"
    if text == "100%" and probability < 1:
        return ">99%"
    return text


def p_text(p: float) -> str:
    """Write a p value as journals print it."""
    return f"p = {p:.2g}" if p >= 0.001 else "p < 0.001"


def is_simulated(source: Any) -> bool:
    """Tell whether a table, or the table that a model was fitted on, comes from a simulator."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return bool(source.attrs.get("simulated"))
    return bool(getattr(source, "simulated_", False))


def mark_simulated(table: Table, source: Any) -> Table:
    """Mark a result as simulated if its source is. pandas then carries the mark along."""
    table.attrs["simulated"] = is_simulated(source)
    return table


def simulated_note(source: Any) -> str:
    """Give the words that open a caption about simulated data, or nothing for real data."""
    return "Simulated data. " if is_simulated(source) else ""
