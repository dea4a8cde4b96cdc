"""A tree as an outline or as a diagram, and rules as a table. All are laid out in pixels."""

import heapq
import re
import textwrap
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import (
    BLUE,
    CAPTION,
    FAINT,
    GREY,
    INK,
    ON_PATH,
    PALE,
    SELECTED,
    Names,
    in_words,
    outcome_scale,
)
from toolkit.tables.explanation import answer_text, one_row
from toolkit.tables.outcomes import positive_index
from toolkit.tables.types import RowLike
from toolkit.tables.wording import counted, percent, simulated_note

# Where each column of an outline begins or ends, in pixels.
_BAR_START, _BAR_END = 360, 420
_ESTIMATE_END, _CASES_END, _TOTAL_END = 460, 518, 576
_PREDICTION_START, _WIDTH = 590, 690
_LINE = 15
_MOST_MARKS = 50_000  # a sample of the words or bars would make no sense, and the rows are limited
_MOST_ROWS = 1000
# A diagram's boxes, in pixels, and the most that it draws by default: those of eight leaves.
_BOX_WIDTH, _BOX_HEIGHT, _BOX_GAP, _BRANCH_HEIGHT = 124, 78, 8, 44
_MOST_BOXES = 15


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
    plot, rows, positive = _visible_nodes(model, patient, unfolded, selected, notes, positive, 30)
    texts = _conditions_in_words(rows["condition"], names)
    texts.iloc[0] = root
    for node, n_leaves in rows.loc[rows["folded"], "leaves"].items():
        texts[node] += f"  ({counted(n_leaves, 'leaf', 'leaves')})"
    indent = min(14, 200 / max(rows["depth"].max(), 1))
    rows = _place_rows(plot, model, rows.assign(x=16 + indent * rows["depth"], text=texts))
    layers = [*_row_layers(plot, model, rows, selected, positive, totals), *_twigs(plot, rows)]
    return plot.finish(alt.layer(*layers, width=_WIDTH, height=float(rows["bottom"].max())))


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
    plot, rows, positive = _visible_nodes(
        model, patient, unfolded, selected, notes, positive, _MOST_BOXES
    )
    rows = _first_rows(plot, rows)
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
        fill=_backgrounds(rows, selected),
        stroke=np.where(rows.index == selected, BLUE, GREY),
    )
    fields = ["left", "right", "top", "bottom", "fill", "stroke", "folded", "number", "action"]
    boxes = plot.data(rows, *fields).mark_rect(
        cornerRadius=4, cursor="pointer", strokeDash=alt.ExprRef("datum.folded ? [4, 3] : [1, 0]")
    )
    boxes = boxes.encode(
        *_pixels("left", "top"),
        alt.Fill("fill:N", scale=None),
        alt.Stroke("stroke:N", scale=None),
        x2="right",
        y2="bottom",
    )
    rows, words = _box_words(model, rows, names, positive, totals, root)
    bars = rows.assign(start=rows["left"] + 8, y=rows["bottom"] - 7)
    layers = [
        boxes,
        _text_layer(plot, words, 11, 12),
        _bar_layer(plot, model, bars, positive, _BOX_WIDTH - 16, 5),
        _branches(plot, rows),
    ]
    width = float(rows["right"].max())
    chart = alt.layer(*layers, width=width, height=float(rows["bottom"].max()))
    return plot.finish(chart.properties(view={"stroke": None}))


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
    positive = _positive_class(model, rows, positive)
    title = f"{counted(len(rows), 'rule')}: the first one met decides"
    plot = Plot(title, simulated_note(model), *notes, _smoothing_note(model), most=_MOST_MARKS)
    rows["on_path"] = 0.0
    if patient is not None:
        rows.loc[model.explain(patient).table.index, "on_path"] = 1.0
        plot.notes.append(_patient_note("rule", model, patient, positive))
    conditions = _conditions_in_words(rows["conditions"], names)
    texts = [f"{number}. {text}" for number, text in conditions.items()]
    rows = _place_rows(plot, model, rows.assign(x=4, leaf=True, text=texts))
    layers = _row_layers(plot, model, rows, selected, positive, totals)
    return plot.finish(alt.layer(*layers, width=_WIDTH, height=float(rows["bottom"].max())))


# Which nodes are drawn


def unfolded_at_first(nodes: pd.DataFrame, most_rows: int = 30) -> set[int]:
    """Choose the nodes to open, those with most cases first, so that the tree fits on a screen."""
    children = nodes.groupby("parent").groups
    cases = nodes["cases"].to_dict()
    opened: set[int] = set()
    waiting = [(0.0, 0)]
    n_rows = 1
    while waiting:
        _, node = heapq.heappop(waiting)
        if node in children and (n_rows + len(children[node]) <= most_rows or not opened):
            opened.add(node)
            n_rows += len(children[node])
            for child in children[node]:
                heapq.heappush(waiting, (-cases[child], child))
    return opened


def ancestors(nodes: pd.DataFrame, node: int | None) -> set[int]:
    """Find the nodes that must be open for this one to be seen."""
    above = set()
    while node:
        node = int(nodes.at[node, "parent"])
        above.add(node)
    return above


def _visible_nodes(
    model: Any,
    patient: RowLike | None,
    unfolded: Collection[int] | str | None,
    selected: int | None,
    notes: Sequence[str],
    positive: Hashable,
    most_rows: int,
) -> tuple[Plot, pd.DataFrame, Hashable]:
    """Begin a tree's chart. Returns it, the nodes to draw and the positive class."""
    if not hasattr(model, "nodes"):
        raise ValueError(
            f"charts.tree draws one tree, not a {type(model).__name__}. Use charts.rules for "
            "rules, a pipeline's last step, or model.explain(row)."
        )
    nodes = model.nodes()
    positive = None if is_regressor(model) else _positive_class(model, nodes[:1], positive)
    title = f"A tree with {counted(model.n_leaves_, 'leaf', 'leaves')}"
    plot = Plot(title, simulated_note(model), *notes, _smoothing_note(model), most=_MOST_MARKS)

    path = {}
    if patient is not None:
        explanation = model.explain(patient)
        path = explanation.nodes
        plot.notes.append(_patient_note("path", model, patient, positive))
        if len(explanation.table) > 1:
            plot.notes.append("A value is missing, so it blends leaves. × marks each one's weight.")
    if unfolded is None:
        unfolded = unfolded_at_first(nodes, most_rows) | set(path) | ancestors(nodes, selected)
    opened = set(nodes.index) if isinstance(unfolded, str) else set(unfolded)

    # A parent comes before its children.
    parents = nodes["parent"].to_dict()
    n_leaves = nodes["leaf"].astype(int).to_dict()
    for node in nodes.index[:0:-1]:
        n_leaves[parents[node]] += n_leaves[node]
    visible = {0}
    for node in nodes.index[1:]:
        if parents[node] in visible and parents[node] in opened:
            visible.add(node)
    rows = nodes[nodes.index.isin(visible)]
    rows = rows.assign(
        leaves=[n_leaves[node] for node in rows.index],
        folded=~rows["leaf"] & ~rows.index.isin(opened),
        on_path=[path.get(node, 0.0) for node in rows.index],
    )
    return plot, rows, positive


def _first_rows(plot: Plot, rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) > _MOST_ROWS:
        plot.notes.append(f"Only the first {_MOST_ROWS:,} of {len(rows):,} rows are drawn.")
    return rows.iloc[:_MOST_ROWS]


def _positive_class(model: Any, rows: pd.DataFrame, named: Hashable) -> Hashable:
    """Give the named class, or else the model's own. `rows` hold each training case once."""
    classes = model.classes_.tolist()
    if named is None:
        named = getattr(model, "positive_class_", None)
    cases = rows["cases"].to_numpy() @ rows[[f"p({label})" for label in classes]].to_numpy()
    return classes[positive_index(classes, cases, named)]


# Words


def _smoothing_note(model: object) -> str:
    if not getattr(model, "smoothing", 0):
        return ""
    return "Risks are smoothed: a small group's risk is pulled toward that of the larger group."


def _patient_note(what: str, model: Any, patient: RowLike, positive: Hashable) -> str:
    row = one_row(patient)
    prediction = model.predict(row)[0]
    if is_regressor(model):
        return f"The highlighted {what} is one patient's. Prediction: {prediction:.4g}."
    risk = model.predict_proba(row)[0, model.classes_.tolist().index(positive)]
    return (
        f"The highlighted {what} is one patient's. Prediction: {prediction}, "
        f"with a risk of {percent(risk)} for “{positive}”."
    )


def _conditions_in_words(conditions: pd.Series, names: Names) -> pd.Series:
    """Replace column names, which stand at the start of a test and before its sign."""
    if not names:
        return conditions.copy()
    words = {str(name): in_words(name, names) for name in names}
    columns = "|".join(map(re.escape, words))
    start = "(?:^|(?<= and )|(?<= < ))"
    test = re.compile(rf"{start}({columns})(?: = (True|False)\b|(?= (?:<=|>|=|in|is) ))")
    answers = {"True": ": yes", "False": ": no", None: ""}
    return conditions.str.replace(test, lambda it: words[it[1]] + answers[it[2]], regex=True)


def _estimate_texts(model: Any, rows: pd.DataFrame, positive: Hashable) -> pd.Series:
    """Write each node's mean, or its risk of the positive class."""
    if is_regressor(model):
        return rows["prediction"].map("{:.4g}".format)
    return rows[f"p({positive})"].map(percent)


def _prediction_texts(model: Any, rows: pd.DataFrame) -> list[str]:
    """Write each leaf's prediction, with its weight if a patient reaches it only in part."""
    texts = []
    for row in rows.itertuples():
        text = f"{row.prediction:.4g}" if is_regressor(model) else str(row.prediction)
        if 0 < row.on_path < 0.995:
            text += f" × {row.on_path:.2f}"
        texts.append(text if row.leaf else "")
    return texts


def _cases_text(cases: float) -> str:
    return f"{round(cases, 1):,.10g}"


def _wrap(text: str, pixels: float, most_lines: int | None = None) -> list[str]:
    """Break text into lines that fit at 12 pixels. A test stays in one piece if it can."""
    widths = [_letter_width(letter) for letter in text] or [6]
    text = re.sub(" (<=|>|=) ", "\xa0\\1\xa0", text)
    letters = max(int(pixels / np.mean(widths)), 4)
    return textwrap.wrap(text, letters, max_lines=most_lines, placeholder="…")


def _letter_width(letter: str) -> float:
    if letter in "MWmw" or letter > "\u2e7f":  # the latter are Chinese, Japanese and Korean
        return 11.5
    return 8.5 if letter.isupper() else 5.8


# Layers that outlines, rules and diagrams share


def _pixels(x: str = "x", y: str = "y") -> tuple[alt.X, alt.Y]:
    return alt.X(f"{x}:Q", scale=None), alt.Y(f"{y}:Q", scale=None)


def _backgrounds(rows: pd.DataFrame, selected: int | None) -> np.ndarray:
    conditions = [rows.index == selected, rows["on_path"] > 0]
    return np.select(conditions, [SELECTED, ON_PATH], "white")


def _word(
    text: str, x: float, y: float, align: str, number: int | None = None, **look: str
) -> dict[str, Any]:
    """Place a piece of text. A click on it selects the node or rule of this `number`."""
    word = {"text": text, "x": x, "y": y, "align": align, "ink": INK, "weight": "normal"}
    return word | {"number": number or 0, "action": "" if number is None else "select"} | look


def _text_layer(plot: Plot, words: list[dict[str, Any]], size: int, line: int) -> alt.Chart:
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
    return text.encode(*_pixels(), text="text:N")


def _bar_layer(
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
    return chart.encode(*_pixels(), x2="x2", color=colour, tooltip=tooltip)


def _line_layer(plot: Plot, lines: list[tuple[float, ...]], colour: str) -> alt.Chart:
    table = pd.DataFrame(lines, columns=["x", "y", "x2", "y2", "width"], dtype=float)
    chart = plot.data(table, *table.columns).mark_rule(
        color=colour, strokeWidth=alt.ExprRef("datum.width")
    )
    return chart.encode(*_pixels(), x2="x2", y2="y2")


# Outlines and rules


def _place_rows(plot: Plot, model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """Wrap each row's text and prediction, and stack the rows under the column headings."""
    rows = _first_rows(plot, rows)
    texts = [_wrap(row.text, _BAR_START - 6 - row.x) for row in rows.itertuples()]
    predictions = [_wrap(t, _WIDTH - _PREDICTION_START) for t in _prediction_texts(model, rows)]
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
    bands = rows.assign(fill=_backgrounds(rows, selected), action="select")
    band_layer = plot.data(bands, "top", "bottom", "fill", "number", "action").mark_rect(
        x=0, x2=_WIDTH, cursor="pointer", stroke=FAINT, strokeWidth=0.5
    )
    band_layer = band_layer.encode(
        alt.Y("top:Q", scale=None), alt.Fill("fill:N", scale=None), y2="bottom"
    )

    heading = "Mean" if is_regressor(model) else f"Risk of “{positive}”"
    words = [
        _word(heading, _ESTIMATE_END, 10, "right", ink=CAPTION),
        _word("Training", _CASES_END, 10, "right", ink=CAPTION),
        _word("" if totals is None else "In all", _TOTAL_END, 10, "right", ink=CAPTION),
        _word("Prediction", _PREDICTION_START, 10, "left", ink=CAPTION),
    ]
    estimates = _estimate_texts(model, rows, positive)
    for row, estimate in zip(rows.itertuples(), estimates, strict=True):
        weight = "bold" if row.leaf else "normal"
        total = "" if totals is None else f"{totals[row.number]:,}"
        words += [
            _word(row.text, row.x, row.y, "left", row.number),
            _word(estimate, _ESTIMATE_END, row.y, "right", row.number, weight=weight),
            _word(_cases_text(row.cases), _CASES_END, row.y, "right", row.number),
            _word(total, _TOTAL_END, row.y, "right", row.number),
            _word(row.prediction_text, _PREDICTION_START, row.y, "left", row.number),
        ]
    bars = rows.assign(start=_BAR_START)
    return [
        band_layer,
        _text_layer(plot, words, 12, _LINE),
        _bar_layer(plot, model, bars, positive, _BAR_END - _BAR_START, 12),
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
        _line_layer(plot, lines, PALE),
        triangles.encode(*_pixels(), alt.Shape("shape:N", scale=None)),
    ]


# Diagrams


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
    headings = dict(zip(rows.index, _prediction_texts(model, rows), strict=True))
    answers = {0: root}
    for row in rows[1:].itertuples():
        column, answer = _question_and_answer(model, row.parent, row.number)
        headings[row.parent] = in_words(column, names)
        answers[row.number] = answer.replace("<=", "≤")
    for node, n_leaves in rows.loc[rows["folded"], "leaves"].items():
        headings[node] = counted(n_leaves, "leaf", "leaves")

    words = []
    label_tops = []
    estimates = _estimate_texts(model, rows, positive)
    for row, estimate in zip(rows.itertuples(), estimates, strict=True):
        answer_lines = _wrap(answers[row.number], _BOX_WIDTH + 6, 2)
        label_tops.append(row.top - 3 - 12 * len(answer_lines))
        heading = _wrap(headings[row.number], _BOX_WIDTH - 4, 3)
        if is_regressor(model):
            estimate = "(mean)" if row.leaf else f"Mean {estimate}"
        else:
            estimate = f"Risk {estimate}"
        cases = f"n = {_cases_text(row.cases)}"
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
        words += [_word(text, row.x, y, "center", row.number, **look) for text, y, look in texts]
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
    return _line_layer(plot, lines, GREY)
