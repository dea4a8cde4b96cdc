"""Quinlan's windowing: grow on a sample, add rows that the tree gets wrong, and repeat."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from toolkit.runtime.progress import Progress
from toolkit.tables.ordering import content_codes
from toolkit.trees.predicting import Fitted
from toolkit.trees.structure import Tree, compact
from toolkit.trees.training import Training


def grow_on_window(
    data: Training,
    weights: np.ndarray,
    grow: Callable[[np.ndarray], Tree],
    random: np.random.Generator,
) -> Tree:
    """A tree that gets every row outside its window right.

    The window starts with a fifth of the rows, or twice their root, with the classes as even as
    they can be. Each round adds half of the mistakes, or a fifth of the first window if more.
    """
    n = len(weights)
    queue = random.permutation(np.argsort(content_codes([*data.values, data.classes, weights])))
    turn = pd.Series(queue).groupby(data.classes[queue]).cumcount()
    size, inside = int(max(n / 5, 2 * n**0.5)), np.zeros(n, dtype=bool)
    inside[queue[np.argsort(turn, kind="stable")[:size]]] = True
    with Progress("Windowing", None) as progress:
        while True:
            tree = compact(grow(weights * inside))
            wrong = Fitted.of(tree, tree.counts).predict(data.values).argmax(axis=1) != data.classes
            mistakes = queue[(wrong & ~inside)[queue]]
            if not len(mistakes):
                return tree
            inside[mistakes[: max(len(mistakes) // 2, size // 5, 1)]] = True
            progress.advance()
