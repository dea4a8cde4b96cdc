"""A tree as an outline, and rules as a table. Both are laid out in pixels."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor

from toolkit.charts.gateway import Plot
from toolkit.charts.pixel_layers import (
    bar_layer,
    line_layer,
    pixel_axes,
    placed_word,
    row_backgrounds,
    text_layer,
    wrap_to_pixels,
)
from toolkit.charts.theme import CAPTION, FAINT, INK, PALE, Names
from toolkit.charts.tree_nodes import (
    MOST_MARKS,
    cases_text,
    class_to_show,
    conditions_in_words,
    estimate_texts,
    first_rows,
    patient_note,
    prediction_texts,
    smoothing_note,
    visible_nodes,
)
from toolkit.tables.types import RowLike
from toolkit.tables.wording import counted, simulated_note

# Where each column of an outline begins or ends, in pixels.
_BAR_START, _BAR_END = 360, 420
_ESTIMATE_END, _CASES_END, _TOTAL_END = 460, 518, 576
_PREDICTION_START, _WIDTH = 590, 690
_LINE = 15


def tree(
    model: BaseEstimator,
    patient: RowLike | None = None,
    *,
    unfolded: Collection[int] | str | None = None,
    selected: int | None = None,
    notes: Sequence[str] = (),
    names: Names = None,
    positive: Hashable = None,
    totals: Mapping[int, int] | None = None,
    root: str = "All patients",
) -> alt.LayerChart:
    """Draw a fitted tree as an outline, with each node's risk or mean.

    Parameters
    ----------
    model : C45Classifier, ID3Classifier or RegressionTree
        A fitted tree.
    patient : Series, dict or DataFrame of one row, optional
        A patient whose path is opened and highlighted.
    unfolded : list of int or "all", optional
        The nodes to open. By default, as many as fit in 30 rows.
    selected : int, optional
        A node to mark.
    notes : list of str, default=()
        Sentences for the caption.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.
    positive : class label, optional
        The class whose risk is shown, in red. By default it is the model's positive class.
    totals : dict, optional
        For each node, how many patients of a whole table reach it, held-out ones included. They
        are shown beside the training cases.
    root : str, default="All patients"
        The label of the first row.

    Returns
    -------
    LayerChart
        A row for each open node. At most 1,000 are drawn.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> chart = tree(trees.C45Classifier(max_leaves=8).fit(icu.X, icu.y), icu.X.iloc[0])
    >>> chart.title.text
    'A tree with 8 leaves'
    """
    plot, rows, positive = visible_nodes(model, patient, unfolded, selected, notes, positive, 30)
    texts = conditions_in_words(rows["condition"], names)
    texts.iloc[0] = root
    for node, n_leaves in rows.loc[rows["folded"], "leaves"].items():
        texts[node] += f"  ({counted(n_leaves, 'leaf', 'leaves')})"
    indent = min(14, 200 / max(rows["depth"].max(), 1))
    rows = _place_rows(plot, model, rows.assign(x=16 + indent * rows["depth"], text=texts))
    layers = [*_row_layers(plot, model, rows, selected, positive, totals), *_twigs(plot, rows)]
    return plot.finish(alt.layer(*layers, width=_WIDTH, height=float(rows["bottom"].max())))


def rules(
    model: BaseEstimator,
    patient: RowLike | None = None,
    *,
    selected: int | None = None,
    notes: Sequence[str] = (),
    names: Names = None,
    positive: Hashable = None,
    totals: Mapping[int, int] | None = None,
) -> alt.LayerChart:
    """Draw fitted rules in their order, each with its risk.

    Parameters
    ----------
    model : C45RulesClassifier
        Fitted rules.
    patient : Series, dict or DataFrame of one row, optional
        A patient whose deciding rule is highlighted.
    selected : int, optional
        A rule to mark.
    notes : list of str, default=()
        Sentences for the caption.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.
    positive : class label, optional
        The class whose risk is shown, in red. By default it is the model's positive class.
    totals : dict, optional
        For each rule, how many patients of a whole table it decides, held-out ones included.

    Returns
    -------
    LayerChart
        A row for each rule. At most 1,000 are drawn.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> rules(trees.C45RulesClassifier().fit(icu.X, icu.y)).title.text[-25:]
    'the first one met decides'
    """
    rows = model.rules_.copy()
    for label, probabilities in zip(model.classes_, model.estimates_.T, strict=True):
        rows[f"p({label})"] = probabilities
    positive = class_to_show(model, rows, positive)
    title = f"{counted(len(rows), 'rule')}: the first one met decides"
    plot = Plot(title, simulated_note(model), *notes, smoothing_note(model), most=MOST_MARKS)
    rows["on_path"] = 0.0
    if patient is not None:
        rows.loc[model.explain(patient).table.index, "on_path"] = 1.0
        plot.notes.append(patient_note("rule", model, patient, positive))
    conditions = conditions_in_words(rows["conditions"], names)
    texts = [f"{number}. {text}" for number, text in conditions.items()]
    rows = _place_rows(plot, model, rows.assign(x=4, leaf=True, text=texts))
    layers = _row_layers(plot, model, rows, selected, positive, totals)
    return plot.finish(alt.layer(*layers, width=_WIDTH, height=float(rows["bottom"].max())))


# Rows


def _place_rows(plot: Plot, model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """Wrap each row's text and prediction, and stack the rows under the column headings."""
    rows = first_rows(plot, rows)
    texts = [wrap_to_pixels(row.text, _BAR_START - 6 - row.x) for row in rows.itertuples()]
    predictions = [
        wrap_to_pixels(t, _WIDTH - _PREDICTION_START) for t in prediction_texts(model, rows)
    ]
    n_lines = np.maximum(list(map(len, texts)), list(map(len, predictions)))
    heights = n_lines * _LINE + 5
    bottom = 22 + heights.cumsum()
    return rows.assign(
        text=["\n".join(lines) for lines in texts],
        prediction_text=["\n".join(lines) for lines in predictions],
        bottom=bottom,
        top=bottom - heights,
        y=bottom - heights + 10,
        number=rows.index,
    )


def _row_layers(
    plot: Plot,
    model: Any,
    rows: pd.DataFrame,
    selected: int | None,
    positive: Hashable,
    totals: Mapping[int, int] | None,
) -> list[alt.Chart]:
    """Draw a band that can be selected for each row, its words and its bar."""
    bands = rows.assign(fill=row_backgrounds(rows, selected), action="select")
    band_layer = plot.data(bands, "top", "bottom", "fill", "number", "action").mark_rect(
        x=0, x2=_WIDTH, cursor="pointer", stroke=FAINT, strokeWidth=0.5
    )
    band_layer = band_layer.encode(
        alt.Y("top:Q", scale=None), alt.Fill("fill:N", scale=None), y2="bottom"
    )

    heading = "Mean" if is_regressor(model) else f"Risk of “{positive}”"
    words = [
        placed_word(heading, _ESTIMATE_END, 10, "right", ink=CAPTION),
        placed_word("Training", _CASES_END, 10, "right", ink=CAPTION),
        placed_word("" if totals is None else "In all", _TOTAL_END, 10, "right", ink=CAPTION),
        placed_word("Prediction", _PREDICTION_START, 10, "left", ink=CAPTION),
    ]
    estimates = estimate_texts(model, rows, positive)
    for row, estimate in zip(rows.itertuples(), estimates, strict=True):
        weight = "bold" if row.leaf else "normal"
        total = "" if totals is None else f"{totals[row.number]:,}"
        words += [
            placed_word(row.text, row.x, row.y, "left", row.number),
            placed_word(estimate, _ESTIMATE_END, row.y, "right", row.number, weight=weight),
            placed_word(cases_text(row.cases), _CASES_END, row.y, "right", row.number),
            placed_word(total, _TOTAL_END, row.y, "right", row.number),
            placed_word(row.prediction_text, _PREDICTION_START, row.y, "left", row.number),
        ]
    bars = rows.assign(start=_BAR_START)
    return [
        band_layer,
        text_layer(plot, words, 12, _LINE),
        bar_layer(plot, model, bars, positive, _BAR_END - _BAR_START, 12),
    ]


def _twigs(plot: Plot, rows: pd.DataFrame) -> list[alt.Chart]:
    """Draw the lines from each node to its children, and the triangles that fold it."""
    by_node = {row.number: row for row in rows.itertuples()}
    lines: list[tuple[float, ...]] = []
    for row in list(by_node.values())[1:]:
        parent = by_node[row.parent]
        lines.append((parent.x - 9, parent.y + 6, parent.x - 9, row.y, 1))
        lines.append((parent.x - 9, row.y, row.x - 12, row.y, 1))
    handles = rows.assign(
        shape=np.where(rows["folded"], "triangle-right", "triangle-down"), action="fold"
    )
    triangles = plot.data(handles[~rows["leaf"]], "x", "y", "shape", "number", "action").mark_point(
        color=INK, size=110, xOffset=-9, cursor="pointer"
    )
    return [
        line_layer(plot, lines, PALE),
        triangles.encode(*pixel_axes(), alt.Shape("shape:N", scale=None)),
    ]
