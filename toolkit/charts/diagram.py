"""A small tree as a diagram of boxes and branches, laid out in pixels."""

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
from toolkit.charts.theme import BLUE, CAPTION, GREY, Names, in_words
from toolkit.charts.tree_nodes import (
    cases_text,
    estimate_texts,
    first_rows,
    prediction_texts,
    visible_nodes,
)
from toolkit.tables.explanation import answer_text
from toolkit.tables.types import RowLike
from toolkit.tables.wording import counted

# A diagram's boxes, in pixels, and the most that it draws by default: those of eight leaves.
_BOX_WIDTH, _BOX_HEIGHT, _BOX_GAP, _BRANCH_HEIGHT = 124, 78, 8, 44
_MOST_BOXES = 15


def tree_diagram(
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
    """Draw a small tree as boxes and branches, as in a paper.

    Parameters
    ----------
    model : C45Classifier, ID3Classifier or RegressionTree
        A fitted tree.
    patient : Series, dict or DataFrame of one row, optional
        A patient whose path is opened and highlighted.
    unfolded : list of int or "all", optional
        The nodes to open. By default, as many as fit in 15 boxes, which hold eight leaves.
    selected : int, optional
        A node to mark.
    notes : list of str, default=()
        Sentences for the caption.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.
    positive : class label, optional
        The class whose risk is shown, in red. By default it is the model's positive class.
    totals : dict, optional
        For each node, how many patients of a whole table reach it, held-out ones included.
    root : str, default="All patients"
        The label above the first box.

    Returns
    -------
    LayerChart
        A box for each open node, with its question or prediction, its risk or mean, and its cases.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> tree_diagram(trees.C45Classifier(max_leaves=4).fit(icu.X, icu.y)).title.text
    'A tree with 4 leaves'
    """
    plot, rows, positive = visible_nodes(
        model, patient, unfolded, selected, notes, positive, _MOST_BOXES
    )
    rows = first_rows(plot, rows)
    if not is_regressor(model):
        plot.notes.append(f"Each box gives the risk of “{positive}”, and n counts training cases.")
    if rows["folded"].any():
        plot.notes.append("A dashed box stands for further branches.")
    rows = rows.assign(
        x=pd.Series(_box_centres(rows)),
        top=18 + rows["depth"] * (_BOX_HEIGHT + _BRANCH_HEIGHT),
        number=rows.index,
        action="select",
    )
    rows = rows.assign(
        left=rows["x"] - _BOX_WIDTH / 2,
        right=rows["x"] + _BOX_WIDTH / 2,
        bottom=rows["top"] + _BOX_HEIGHT,
        fill=row_backgrounds(rows, selected),
        stroke=np.where(rows.index == selected, BLUE, GREY),
    )
    fields = ["left", "right", "top", "bottom", "fill", "stroke", "folded", "number", "action"]
    boxes = plot.data(rows, *fields).mark_rect(
        cornerRadius=4, cursor="pointer", strokeDash=alt.ExprRef("datum.folded ? [4, 3] : [1, 0]")
    )
    boxes = boxes.encode(
        *pixel_axes("left", "top"),
        alt.Fill("fill:N", scale=None),
        alt.Stroke("stroke:N", scale=None),
        x2="right",
        y2="bottom",
    )
    rows, words = _box_words(model, rows, names, positive, totals, root)
    bars = rows.assign(start=rows["left"] + 8, y=rows["bottom"] - 7)
    layers = [
        boxes,
        text_layer(plot, words, 11, 12),
        bar_layer(plot, model, bars, positive, _BOX_WIDTH - 16, 5),
        _branches(plot, rows),
    ]
    width = float(rows["right"].max())
    chart = alt.layer(*layers, width=width, height=float(rows["bottom"].max()))
    return plot.finish(chart.properties(view={"stroke": None}))


def _box_centres(rows: pd.DataFrame) -> dict[int, float]:
    """Set subtrees as close as their boxes allow, and centre each parent above its children.

    This is the tidy layout of Reingold and Tilford (1981).
    """
    depths = rows["depth"].to_dict()
    children = rows.groupby("parent").groups
    subtrees: dict[int, dict[int, float]] = {}  # the centres of a subtree's boxes, by its root
    for node in rows.index[::-1]:
        centres: dict[int, float] = {}
        for child in children.get(node, ()):
            subtree = subtrees.pop(child)
            rightmost: dict[int, float] = {}
            for placed, x in centres.items():
                rightmost[depths[placed]] = max(x, rightmost.get(depths[placed], x))
            overlaps = [
                rightmost[depths[box]] + _BOX_WIDTH + _BOX_GAP - x
                for box, x in subtree.items()
                if depths[box] in rightmost
            ]
            shift = max(overlaps, default=0)
            centres |= {box: x + shift for box, x in subtree.items()}
        below = [centres[child] for child in children.get(node, ())] or [0]
        subtrees[node] = centres | {node: (below[0] + below[-1]) / 2}
    left_edge = min(subtrees[0].values()) - _BOX_WIDTH / 2
    return {node: x - left_edge for node, x in subtrees[0].items()}


def _question_and_answer(model: Any, parent: int, node: int) -> tuple[Hashable, str]:
    """Give the column that a parent tests, and the answer that leads to this node."""
    columns = model._tree_columns()
    condition = model._condition(parent, node)
    column = columns[condition.column]
    if condition.levels is None:
        return column.name, condition.text(columns).removeprefix(f"{column.name} ")
    return column.name, ", ".join(answer_text(column.levels[i]) for i in condition.levels)


def _box_words(
    model: Any,
    rows: pd.DataFrame,
    names: Names,
    positive: Hashable,
    totals: Mapping[int, int] | None,
    root: str,
) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """Write the boxes and their answers. The rows get "label_top", where their branch ends."""
    headings = dict(zip(rows.index, prediction_texts(model, rows), strict=True))
    answers = {0: root}
    for row in rows[1:].itertuples():
        column, answer = _question_and_answer(model, row.parent, row.number)
        headings[row.parent] = in_words(column, names)
        answers[row.number] = answer.replace("<=", "≤")
    for node, n_leaves in rows.loc[rows["folded"], "leaves"].items():
        headings[node] = counted(n_leaves, "leaf", "leaves")

    words = []
    label_tops = []
    estimates = estimate_texts(model, rows, positive)
    for row, estimate in zip(rows.itertuples(), estimates, strict=True):
        answer_lines = wrap_to_pixels(answers[row.number], _BOX_WIDTH + 6, 2)
        label_tops.append(row.top - 3 - 12 * len(answer_lines))
        heading = wrap_to_pixels(headings[row.number], _BOX_WIDTH - 4, 3)
        if is_regressor(model):
            estimate = "(mean)" if row.leaf else f"Mean {estimate}"
        else:
            estimate = f"Risk {estimate}"
        cases = f"n = {cases_text(row.cases)}"
        if totals is not None:
            cases += f" ({totals[row.number]:,} in all)"
        heading_y = row.top + 28 - 6 * len(heading)
        weight = "bold" if row.leaf else "normal"
        texts = [
            ("\n".join(answer_lines), label_tops[-1] + 7, {}),
            ("\n".join(heading), heading_y, {"weight": weight}),
            (estimate, row.top + 49, {"ink": CAPTION}),
            (cases, row.top + 61, {"ink": CAPTION}),
        ]
        words += [
            placed_word(text, row.x, y, "center", row.number, **look) for text, y, look in texts
        ]
    return rows.assign(label_top=label_tops), words


def _branches(plot: Plot, rows: pd.DataFrame) -> alt.Chart:
    """Join each box to its children. A patient's path is thicker."""
    by_node = {row.number: row for row in rows.itertuples()}
    lines: list[tuple[float, ...]] = []
    for row in list(by_node.values())[1:]:
        parent = by_node[row.parent]
        elbow = parent.bottom + 10
        width = 3 if row.on_path > 0 else 1
        lines.append((parent.x, parent.bottom, parent.x, elbow, width))
        lines.append((parent.x, elbow, row.x, elbow, width))
        lines.append((row.x, elbow, row.x, row.label_top, width))
    return line_layer(plot, lines, GREY)
