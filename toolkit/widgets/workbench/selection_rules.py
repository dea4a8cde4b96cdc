"""The rule behind a selection of patients, in words that a report and a saved model can state."""

import numpy as np
import pandas as pd

from toolkit.widgets.cohort import CohortExplorer
from toolkit.widgets.trees import TreeExplorer

MOST_LEVELS = 20  # text with more may be names, which a report must not show


def rule_of(view: object, earlier: pd.Index | None, earlier_rule: str) -> str:
    """Say who a view has selected, or give "" if no rule describes them."""
    if isinstance(view, TreeExplorer) and view.selected is not None:
        return _branch(view, view.selected)
    if isinstance(view, CohortExplorer) and len(view.selected):
        return _histogram(view, earlier, earlier_rule)
    return ""


def _branch(view: TreeExplorer, number: int) -> str:
    model = view.model
    used = [column for column in model.encoder_.columns if column.name in model.used_columns_]
    if any(len(column.levels) > MOST_LEVELS for column in used):
        return ""
    if view._shows_rules:
        # The first rule that applies decides, so the earlier ones are part of the description.
        *earlier, own = model.rules_.loc[:number, "conditions"]
        conditions = [] if number == model.rules_.index[-1] else [own]
        return " and ".join([*conditions, *(f"not ({text})" for text in earlier)])

    nodes = model.nodes()
    conditions = []
    while nodes.at[number, "depth"] > 0:
        conditions.insert(0, nodes.at[number, "condition"])
        number = nodes.at[number, "parent"]
    rule = " and ".join(conditions)
    return f"{rule}, where a missing value counts too" if (view.shares < 1).any() else rule


def _histogram(view: CohortExplorer, earlier: pd.Index | None, earlier_rule: str) -> str:
    """Find the bars that give the selection: alone, or by narrowing or widening the earlier one."""
    codes, labels = view._bins()
    is_selected = view._is_selected

    def bars_of(rows: np.ndarray) -> tuple[np.ndarray, str]:
        bars = np.unique(codes[rows])
        return np.isin(codes, bars), f"{view.variable} is {' or '.join(labels[b] for b in bars)}"

    in_bars, words = bars_of(is_selected)
    if np.array_equal(in_bars, is_selected):
        return words
    if earlier is None or not earlier_rule:
        return ""
    was_selected = view._data.frame.index.isin(earlier)
    if np.array_equal(was_selected & in_bars, is_selected):
        return f"({earlier_rule}) and ({words})"
    in_bars, words = bars_of(is_selected & ~was_selected)
    if np.array_equal(was_selected | in_bars, is_selected):
        return f"({earlier_rule}) or ({words})"
    return ""
