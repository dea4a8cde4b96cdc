"""A tree in words, with the user's own column names and levels."""

from collections.abc import Callable

import pandas as pd

from toolkit.tables.encoding import Column, Encoder
from toolkit.trees.structure import LEAF, Tree


def condition(column: Column, threshold: float, branch: int) -> str:
    """What a row must meet to take this branch. A threshold keeps every digit that counts."""
    if column.kind == "nominal":
        return f"{column.name} = {column.levels[branch]}"
    if column.kind == "ordered":
        value = column.levels[int(threshold)]
    elif column.kind == "date":
        value = pd.Timestamp(threshold, unit="s").round("us")
    elif column.kind == "duration":
        value = pd.Timedelta(seconds=threshold)
    else:
        value = f"{threshold:.15g}"
    return f"{column.name} {'>' if branch else '<='} {value}"


def outline(tree: Tree, encoder: Encoder, leaf: Callable[[int], str]) -> str:
    """A line for each branch, laid out as J48 does."""
    if tree.column[0] == LEAF:
        return f": {leaf(0)}"
    lines, stack = [], [(0, child, 0) for child in reversed(tree.children(0))]
    while stack:
        parent, node, depth = stack.pop()
        column, branch = encoder.columns[tree.column[parent]], node - tree.first_child[parent]
        line = "|   " * depth + condition(column, tree.threshold[parent], branch)
        lines.append(f"{line}: {leaf(node)}" if tree.column[node] == LEAF else line)
        stack += [(node, child, depth + 1) for child in reversed(tree.children(node))]
    return "\n".join(lines)
