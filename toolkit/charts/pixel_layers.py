"""Layers of words, bars and lines that are placed in pixels, for the pictures of trees."""

import re
import textwrap
from collections.abc import Hashable
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, INK, ON_PATH, SELECTED, outcome_scale


def wrap_to_pixels(text: str, pixels: float, most_lines: int | None = None) -> list[str]:
    """Break text into lines that fit at 12 pixels. A test stays in one piece if it can."""
    widths = [_letter_width(letter) for letter in text] or [6]
    text = re.sub(" (<=|>|=) ", "\xa0\\1\xa0", text)
    letters = max(int(pixels / np.mean(widths)), 4)
    return textwrap.wrap(text, letters, max_lines=most_lines, placeholder="…")


def _letter_width(letter: str) -> float:
    if letter in "MWmw" or letter > "\u2e7f":  # the latter are Chinese, Japanese and Korean
        return 11.5
    return 8.5 if letter.isupper() else 5.8


def pixel_axes(x: str = "x", y: str = "y") -> tuple[alt.X, alt.Y]:
    return alt.X(f"{x}:Q", scale=None), alt.Y(f"{y}:Q", scale=None)


def row_backgrounds(rows: pd.DataFrame, selected: int | None) -> np.ndarray:
    conditions = [rows.index == selected, rows["on_path"] > 0]
    return np.select(conditions, [SELECTED, ON_PATH], "white")


def placed_word(
    text: str, x: float, y: float, align: str, number: int | None = None, **look: str
) -> dict[str, Any]:
    """Place a piece of text. A click on it selects the node or rule of this `number`."""
    word = {"text": text, "x": x, "y": y, "align": align, "ink": INK, "weight": "normal"}
    return word | {"number": number or 0, "action": "" if number is None else "select"} | look


def text_layer(plot: Plot, words: list[dict[str, Any]], size: int, line: int) -> alt.Chart:
    table = pd.DataFrame([word for word in words if word["text"]])
    text = plot.data(table, *table.columns).mark_text(
        fontSize=size,
        lineBreak="\n",
        lineHeight=line,
        baseline="middle",
        align=alt.ExprRef("datum.align"),
        color=alt.ExprRef("datum.ink"),
        fontWeight=alt.ExprRef("datum.weight"),
        cursor="pointer",
    )
    return text.encode(*pixel_axes(), text="text:N")


def bar_layer(
    plot: Plot, model: Any, rows: pd.DataFrame, positive: Hashable, width: int, height: int
) -> alt.Chart:
    """Draw each row's class probabilities, or its mean, from its "start"."""
    if is_regressor(model):
        low = min(rows["prediction"].min(), 0)
        high = max(rows["prediction"].max(), 0)
        proportions = (rows[["prediction"]].to_numpy() - low) / ((high - low) or 1)
        labels = ["mean"]
        colour: Any = alt.ColorValue(BLUE)
        tooltip = []
    else:
        scale = outcome_scale(model.classes_[model.precedence_].tolist(), positive)
        labels = scale["domain"]
        proportions = rows[[f"p({label})" for label in labels]].to_numpy()
        colour = alt.Color("label:N", title=None, scale=scale, legend={"columns": 5})
        tooltip = [alt.Tooltip("label:N", title="Class"), alt.Tooltip("proportion:Q", format=".0%")]
    ends = rows[["start"]].to_numpy() + width * proportions.cumsum(axis=1)
    bars = pd.DataFrame(
        {
            "x": (ends - width * proportions).ravel(),
            "x2": ends.ravel(),
            "y": rows["y"].to_numpy().repeat(len(labels)),
            "proportion": proportions.ravel(),
            "label": labels * len(rows),
            "number": rows.index.repeat(len(labels)),
            "action": "select",
        }
    )
    chart = plot.data(bars[bars["proportion"] > 0], *bars.columns)
    chart = chart.mark_rect(height=height, cursor="pointer")
    return chart.encode(*pixel_axes(), x2="x2", color=colour, tooltip=tooltip)


def line_layer(plot: Plot, lines: list[tuple[float, ...]], colour: str) -> alt.Chart:
    table = pd.DataFrame(lines, columns=["x", "y", "x2", "y2", "width"], dtype=float)
    chart = plot.data(table, *table.columns).mark_rule(
        color=colour, strokeWidth=alt.ExprRef("datum.width")
    )
    return chart.encode(*pixel_axes(), x2="x2", y2="y2")
