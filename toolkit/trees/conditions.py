"""The condition on a branch: what it says, and which rows meet it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.tables.encoding import Column
from toolkit.trees.structure import Tree, limit_of


class Condition(NamedTuple):
    column: int
    levels: tuple[int, ...] | None  # of a nominal column; or else
    threshold: float = 0.0
    above: bool = False

    @classmethod
    def into(cls, tree: Tree, parent: int, child: int, columns: Sequence[Column]) -> "Condition":
        column, branch = int(tree.column[parent]), int(child - tree.first_child[parent])
        if not np.isnan(tree.threshold[parent]):
            return cls(column, None, float(tree.threshold[parent]), bool(branch))
        if not tree.groups.shape[1]:
            return cls(column, (branch,))
        groups = tree.groups[parent, : len(columns[column].levels)]
        return cls(column, tuple(np.flatnonzero(groups == branch).tolist()))

    def edges(self) -> list[float]:
        """Whether it holds can change only just above these values."""
        if self.levels is None:
            return [limit_of.py_func(self.threshold)]
        return [edge for level in self.levels for edge in (level - 0.5, level)]

    def holds(self, cells: np.ndarray) -> np.ndarray:
        """A gap meets no condition."""
        if self.levels is not None:
            return cells == self.levels[0] if len(self.levels) == 1 else np.isin(cells, self.levels)
        (limit,) = self.edges()
        return cells > limit if self.above else cells <= limit

    def text(self, columns: Sequence[Column]) -> str:
        column = columns[self.column]
        if self.levels is None:
            return (
                f"{column.name} {'>' if self.above else '<='} {value_text(column, self.threshold)}"
            )
        levels = [str(column.levels[level]) for level in self.levels]
        if column.binned:
            return f"{column.name} {levels[0]}"
        return f"{column.name} " + (
            f"in {{{', '.join(levels)}}}" if levels[1:] else f"= {levels[0]}"
        )


def value_text(column: Column, value: float) -> str:
    """An encoded value in the user's terms, with every digit that counts."""
    return f"{value:.15g}" if column.kind == "number" else str(column.decode(value))


def tightest(path: Iterable[Condition]) -> list[Condition]:
    """A path's conditions, with one for each column and side."""
    kept: dict[tuple[int, bool], Condition] = {}
    for condition in path:
        key = condition.column, condition.above
        if condition.levels and key in kept:
            shared = set(condition.levels) & set(kept[key].levels or ())
            condition = condition._replace(levels=tuple(sorted(shared)) or condition.levels)
        elif key in kept and (condition.threshold < kept[key].threshold) == condition.above:
            continue
        kept[key] = condition
    return list(kept.values())
