"""Which nodes of a tree are drawn, and the words for them, in outlines, rules and diagrams."""

import heapq
import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import pandas as pd
from sklearn.base import is_regressor

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import Names, in_words
from toolkit.tables.explanation import one_row
from toolkit.tables.outcomes import positive_index
from toolkit.tables.types import RowLike
from toolkit.tables.wording import counted, percent, simulated_note

MOST_MARKS = 50_000  # a sample of the words or bars would make no sense, and the rows are limited
_MOST_ROWS = 1000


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


def visible_nodes(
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
    positive = None if is_regressor(model) else class_to_show(model, nodes[:1], positive)
    title = f"A tree with {counted(model.n_leaves_, 'leaf', 'leaves')}"
    plot = Plot(title, simulated_note(model), *notes, smoothing_note(model), most=MOST_MARKS)

    path = {}
    if patient is not None:
        explanation = model.explain(patient)
        path = explanation.nodes
        plot.notes.append(patient_note("path", model, patient, positive))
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


def first_rows(plot: Plot, rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) > _MOST_ROWS:
        plot.notes.append(f"Only the first {_MOST_ROWS:,} of {len(rows):,} rows are drawn.")
    return rows.iloc[:_MOST_ROWS]


def class_to_show(model: Any, rows: pd.DataFrame, named: Hashable) -> Hashable:
    """Give the named class, or else the model's own. `rows` hold each training case once."""
    classes = model.classes_.tolist()
    if named is None:
        named = getattr(model, "positive_class_", None)
    cases = rows["cases"].to_numpy() @ rows[[f"p({label})" for label in classes]].to_numpy()
    return classes[positive_index(classes, cases, named)]


# Words


def smoothing_note(model: object) -> str:
    if not getattr(model, "smoothing", 0):
        return ""
    return "Risks are smoothed: a small group's risk is pulled toward that of the larger group."


def patient_note(what: str, model: Any, patient: RowLike, positive: Hashable) -> str:
    row = one_row(patient)
    prediction = model.predict(row)[0]
    if is_regressor(model):
        return f"The highlighted {what} is one patient's. Prediction: {prediction:.4g}."
    risk = model.predict_proba(row)[0, model.classes_.tolist().index(positive)]
    return (
        f"The highlighted {what} is one patient's. Prediction: {prediction}, "
        f"with a risk of {percent(risk)} for “{positive}”."
    )


def conditions_in_words(conditions: pd.Series, names: Names) -> pd.Series:
    """Replace column names, which stand at the start of a test and before its sign."""
    if not names:
        return conditions.copy()
    words = {str(name): in_words(name, names) for name in names}
    columns = "|".join(map(re.escape, words))
    start = "(?:^|(?<= and )|(?<= < ))"
    test = re.compile(rf"{start}({columns})(?: = (True|False)\b|(?= (?:<=|>|=|in|is) ))")
    answers = {"True": ": yes", "False": ": no", None: ""}
    return conditions.str.replace(test, lambda it: words[it[1]] + answers[it[2]], regex=True)


def estimate_texts(model: Any, rows: pd.DataFrame, positive: Hashable) -> pd.Series:
    """Write each node's mean, or its risk of the positive class."""
    if is_regressor(model):
        return rows["prediction"].map("{:.4g}".format)
    return rows[f"p({positive})"].map(percent)


def prediction_texts(model: Any, rows: pd.DataFrame) -> list[str]:
    """Write each leaf's prediction, with its weight if a patient reaches it only in part."""
    texts = []
    for row in rows.itertuples():
        text = f"{row.prediction:.4g}" if is_regressor(model) else str(row.prediction)
        if 0 < row.on_path < 0.995:
            text += f" × {row.on_path:.2f}"
        texts.append(text if row.leaf else "")
    return texts


def cases_text(cases: float) -> str:
    return f"{round(cases, 1):,.10g}"
