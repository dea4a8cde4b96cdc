"""A tree as an outline, and rules as a table. Both are laid out in pixels, a row at a time."""

import heapq
import re
import textwrap
from collections.abc import Collection, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, GREY, INK, Names, in_words, outcome_scale
from toolkit.tables.outcomes import positive_index
from toolkit.tables.wording import percent

_WIDTH, _TEXT, _BAR, _LINE = 760, 440, 120, 15  # pixels
_LIT, _SELECTED = "#fff2b3", "#cfe6f5"


def unfolded_at_first(nodes: pd.DataFrame, most_rows: int = 30) -> set[int]:
    """The nodes to open, those with most cases first, so that the outline fits on a screen."""
    children, cases = nodes.groupby("parent").groups, nodes["cases"].to_dict()
    opened: set[int] = set()
    waiting, n_rows = [(0.0, 0)], 1
    while waiting:
        node = heapq.heappop(waiting)[1]
        if node in children and (n_rows + len(children[node]) <= most_rows or not opened):
            opened.add(node)
            n_rows += len(children[node])
            for child in children[node]:
                heapq.heappush(waiting, (-cases[child], child))
    return opened


def tree(
    model: Any,
    patient: Any = None,
    *,
    unfolded: Collection[int] | str | None = None,
    selected: int | None = None,
    notes: Sequence[str] = (),
    names: Names = None,
    positive: Any = None,
) -> alt.LayerChart:
    """A fitted tree as an outline, with each node's class shares or mean.

    Parameters
    ----------
    patient : one row, whose path is opened and lit
    unfolded : the nodes to open, or "all". By default, as many as fit in 30 rows.
    selected : a node to mark
    names : what to call the columns, such as a Dataset's `dictionary`
    positive : the class to draw in red, by default the model's positive class

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> chart = tree(trees.C45Classifier(max_leaves=8).fit(icu.X, icu.y), icu.X.iloc[0])
    >>> chart.title.text
    'A tree with 8 leaves'
    """
    if not hasattr(model, "nodes"):
        raise ValueError(
            f"charts.tree draws one tree, not a {type(model).__name__}. Use charts.rules for "
            "rules, a pipeline's last step, or model.explain(row)."
        )
    nodes = model.nodes()
    explanation = None if patient is None else model.explain(patient)
    lit = explanation.nodes if explanation else {}
    if unfolded is None:
        unfolded = unfolded_at_first(nodes) | set(lit)
    opened = set(nodes.index) if isinstance(unfolded, str) else set(unfolded)
    parents, leaves = nodes["parent"].to_dict(), nodes["leaf"].astype(int).to_dict()
    for node in nodes.index[:0:-1]:
        leaves[parents[node]] += leaves[node]
    visible = {0}
    for node in nodes.index[1:]:
        if parents[node] in visible and parents[node] in opened:
            visible.add(node)
    rows = nodes[nodes.index.isin(visible)]
    folded = ~rows["leaf"] & ~rows.index.isin(opened)
    indent = 16 + rows["depth"] * min(16, 240 / max(rows["depth"].max(), 1))
    hidden = [f"  ({leaves[node]} leaves)" * fold for node, fold in folded.items()]
    if is_regressor(model):
        predictions = rows["prediction"].map("{:.4g}".format)
    else:
        texts = [
            f"{c} {percent(rows.at[node, f'p({c})'])}" for node, c in rows["prediction"].items()
        ]
        predictions = pd.Series(texts, rows.index)
    rows = rows.assign(
        x=indent,
        shape=np.where(folded, "triangle-right", "triangle-down"),
        text=_in_words(rows["condition"], names) + hidden,
        verdict=predictions.where(rows["leaf"], ""),
        lit=pd.Series(lit, dtype=float),
    )

    plot = Plot(
        f"A tree with {model.n_leaves_} leaves", "Simulated data." * model.simulated_, *notes
    )
    if explanation:
        plot.notes.append(f"Lit: the path of one patient. {explanation.splitlines()[0]}.")
        plot.notes += ["× marks each leaf's share of the blend."] * (len(explanation.table) > 1)
    rows, layers = _table(plot, model, rows, selected, positive)
    above = rows.reindex(rows["parent"][1:])
    start, end = (
        (above["x"].to_numpy() - 9, above["y"].to_numpy() + 6),
        (rows["x"][1:] - 12, rows["y"][1:]),
    )
    lines = pd.DataFrame(
        np.r_[np.c_[start[0], start[1], start[0], end[1]], np.c_[start[0], end[1], end[0], end[1]]],
        columns=["x", "y", "x2", "y2"],
    )
    twigs = plot.data(lines, x="x", y="y", x2="x2", y2="y2").mark_rule(color="#b0b0b0")
    handles = rows[~rows["leaf"]].assign(action="fold")
    handle = plot.data(handles, x="x", y="y", shape="shape", number="number", action="action")
    handle = handle.mark_point(color=INK, size=110, xOffset=-9, cursor="pointer")
    layers += [
        twigs.encode(*_at(), x2="x2", y2="y2"),
        handle.encode(*_at(), alt.Shape("shape:N", scale=None)),
    ]
    return plot.finish(alt.layer(*layers, width=_WIDTH, height=float(rows["bottom"].max())))


def rules(
    model: Any,
    patient: Any = None,
    *,
    selected: int | None = None,
    notes: Sequence[str] = (),
    names: Names = None,
    positive: Any = None,
) -> alt.LayerChart:
    """Fitted rules in their order. The one that decides for `patient` is lit.

    The other arguments are as for `tree`.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> rules(trees.C45RulesClassifier().fit(icu.X, icu.y)).title.text[-25:]
    'the first one met decides'
    """
    rows = model.rules_.assign(
        **{f"p({c})": p for c, p in zip(model.classes_, model.estimates_.T, strict=True)}
    )
    explanation = None if patient is None else model.explain(patient)
    rows = rows.assign(
        x=4,
        text=[f"{k}. {text}" for k, text in _in_words(rows["conditions"], names).items()],
        verdict=[
            f"{label} {percent(share)}"
            for label, share in rows[["prediction", "confidence"]].to_numpy()
        ],
        lit=pd.Series(1.0, [] if explanation is None else explanation.table.index),
    )
    plot = Plot(
        f"{len(rows)} rules: the first one met decides",
        "Simulated data." * model.simulated_,
        *notes,
    )
    if explanation:
        plot.notes.append(f"Lit: the rule of one patient. {explanation.splitlines()[0]}.")
    rows, layers = _table(plot, model, rows, selected, positive)
    return plot.finish(alt.layer(*layers, width=_WIDTH, height=float(rows["bottom"].max())))


def _in_words(conditions: pd.Series, names: Names) -> pd.Series:
    """A column's name stands at the start of a test, and before its sign."""
    if not names:
        return conditions
    words = {str(name): in_words(name, names) for name in names}
    columns = "|".join(map(re.escape, words))
    start = "(?:^|(?<= and )|(?<= < ))"
    test = re.compile(rf"{start}({columns})(?: = (True|False)\b|(?= (?:<=|>|=|in|is) ))")
    answers = {"True": ": yes", "False": ": no", None: ""}
    return conditions.str.replace(test, lambda it: words[it[1]] + answers[it[2]], regex=True)


def _at(x: str = "x", y: str = "y") -> tuple[alt.X, alt.Y]:
    return alt.X(f"{x}:Q", scale=None), alt.Y(f"{y}:Q", scale=None)


def _wrap(text: str, pixels: float) -> list[str]:
    """Lines that fit, by a rough width for each letter. A test stays in one piece if it can."""
    widths = [11.5 if c in "MWmw" or c > "\u2e7f" else 8.5 if c.isupper() else 5.8 for c in text]
    if any("\u2070" <= c <= "\u209f" for c in text):  # as in 10⁹, which takes a wider font
        pixels *= 0.85
    text = re.sub(" (<=|>|=) ", "\xa0\\1\xa0", text)
    return textwrap.wrap(text, int(pixels / np.mean(widths or [6])))


def _table(
    plot: Plot, model: Any, rows: pd.DataFrame, selected: int | None, positive: Any
) -> tuple[pd.DataFrame, list[Any]]:
    """A row's text, bar, cases and verdict, on a band that can be lit and clicked."""
    if not is_regressor(model):
        positive = _positive(model, rows, positive)
    if len(rows) > 1000:
        plot.notes.append(f"Only the first 1,000 of {len(rows):,} rows are drawn.")
        rows = rows[:1000]
    numeric, counts, last = is_regressor(model), _TEXT + _BAR + 55, _TEXT + _BAR + 70
    wrapped = [
        (
            _wrap(row.text, _TEXT - row.x),
            _wrap(
                row.verdict + f" × {row.lit:.2f}" * bool(row.lit < 0.995 and row.verdict),
                _WIDTH - last,
            ),
        )
        for row in rows.itertuples()
    ]
    heights = np.array([max(map(len, both)) * _LINE + 5 for both in wrapped])
    bottom = 22 + heights.cumsum()
    fill = np.where(rows.index == selected, _SELECTED, np.where(rows["lit"] > 0, _LIT, "white"))
    rows = rows.assign(
        number=rows.index,
        action="select",
        fill=fill,
        bottom=bottom,
        top=bottom - heights,
        y=bottom - heights + 10,
    )
    bands = plot.data(
        rows, top="top", bottom="bottom", fill="fill", number="number", action="action"
    )
    bands = bands.mark_rect(x=0, x2=_WIDTH, cursor="pointer", stroke="#f0f0f0", strokeWidth=0.5)
    bands = bands.encode(alt.Y("top:Q", scale=None), alt.Fill("fill:N", scale=None), y2="bottom")

    words = [
        ("Mean" if numeric else "Class shares", _TEXT, 10, "left", GREY, 0, ""),
        ("Cases", counts, 10, "right", GREY, 0, ""),
        ("Prediction", last, 10, "left", GREY, 0, ""),
    ]
    for row, (lines, verdict) in zip(rows.itertuples(), wrapped, strict=True):
        cells = [
            ("\n".join(lines), row.x, "left"),
            (f"{round(row.cases, 1):,.10g}", counts, "right"),
            ("\n".join(verdict), last, "left"),
        ]
        words += [
            (text, x, row.y, side, INK, row.number, "select") for text, x, side in cells if text
        ]
    fields = ["text", "x", "y", "side", "ink", "number", "action"]
    text = plot.data(
        pd.DataFrame(words, columns=fields), **{field: field for field in fields}
    ).mark_text(
        fontSize=12,
        lineBreak="\n",
        lineHeight=_LINE,
        baseline="middle",
        align=alt.ExprRef("datum.side"),
        color=alt.ExprRef("datum.ink"),
        cursor="pointer",
    )
    return rows, [bands, text.encode(*_at(), text="text:N"), _bars(plot, model, rows, positive)]


def _positive(model: Any, rows: pd.DataFrame, named: Any) -> Any:
    """Give the named class, or else the one that the model took for positive when it was fitted."""
    classes = model.classes_.tolist()
    if named is None:
        named = getattr(model, "positive_class_", None)
    rows = rows[:1] if "parent" in rows else rows
    cases = rows["cases"].to_numpy() @ rows[[f"p({label})" for label in classes]].to_numpy()
    return classes[positive_index(classes, cases, named)]


def _bars(plot: Plot, model: Any, rows: pd.DataFrame, positive: Any) -> alt.Chart:
    if is_regressor(model):
        low, high = min(rows["prediction"].min(), 0), max(rows["prediction"].max(), 0)
        shares, labels = (rows[["prediction"]].to_numpy() - low) / ((high - low) or 1), ["mean"]
        colour: Any = alt.ColorValue(BLUE)
    else:
        scale = outcome_scale(model.classes_[model.precedence_].tolist(), positive)
        labels = scale["domain"]
        shares = rows[[f"p({label})" for label in labels]].to_numpy()
        colour = alt.Color("label:N", title=None, scale=scale, legend={"columns": 5})
    ends = _TEXT + _BAR * shares.cumsum(axis=1)
    bars = pd.DataFrame(
        {"x": (ends - _BAR * shares).ravel(), "x2": ends.ravel(), "share": shares.ravel()}
    )
    bars = bars.assign(
        label=labels * len(rows),
        action="select",
        **{c: rows[c].to_numpy().repeat(len(labels)) for c in ("y", "number")},
    )
    chart = plot.data(bars[bars["share"] > 0], **{field: field for field in bars}).mark_rect(
        height=12, cursor="pointer"
    )
    tooltip = [] if is_regressor(model) else ["label:N", alt.Tooltip("share:Q", format=".0%")]
    return chart.encode(*_at(), x2="x2", color=colour, tooltip=tooltip)
