"""Smoothing a tree's class frequencies from the root down.

    p(node) = (the node's class counts + m × p(parent)) / (the node's cases + m)

A large leaf keeps nearly its own frequencies, and a small one stays close to its parent's.
"""

from collections.abc import Sequence

import numpy as np

from toolkit.runtime import parallel
from toolkit.runtime.compiling import kernel
from toolkit.tables.smoothing import SMALLEST_PROBABILITY, Smoothing, check_smoothing
from toolkit.trees._tree import LEAF, Tree, total


def prior_cases(smoothing: Smoothing, n_cases: float, most: float = 75) -> float:
    """Give m. With "auto" it is `most`, and proportionally less on a table of under 450 rows.

    The numbers were chosen by the mean over the cohorts of benchmarks/risk.py.
    """
    check_smoothing(smoothing)
    if smoothing == "auto":
        return float(most * min(n_cases / 450, 1))
    return float(smoothing)


def smooth_toward_parents(tree: Tree, roots: np.ndarray, priors: Sequence[float]) -> np.ndarray:
    """Give each node's probabilities for each value of m, as nodes × priors × classes.

    `tree` may hold several trees. `roots` has each one's first node, and then the number of nodes.
    """
    n_nodes, n_classes = tree.counts.shape
    n_trees = len(roots) - 1
    probabilities = np.empty((n_nodes, len(priors), n_classes))
    arguments = (tree, roots, np.array(priors, dtype=float), probabilities)
    cost = 5 * probabilities.size / n_trees
    parallel.in_chunks("Smoothing", _smooth_trees, n_trees, *arguments, cost=cost)
    return probabilities


@kernel
def _smooth_trees(
    start: int,
    stop: int,
    tree: Tree,
    roots: np.ndarray,
    priors: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    counts = tree.counts
    for root in roots[start:stop]:
        for label in range(counts.shape[1]):
            probabilities[root, :, label] = counts[root, label] / total(counts[root])
    for parent in range(roots[start], roots[stop]):  # a parent comes before its children
        if tree.column[parent] == LEAF:
            continue
        first = tree.first_child[parent]
        for child in range(first, first + tree.n_children[parent]):
            n_cases = total(counts[child])
            for index in range(len(priors)):
                m = priors[index]
                smallest = SMALLEST_PROBABILITY if m else 0.0
                for label in range(counts.shape[1]):
                    of_parent = probabilities[parent, index, label]
                    estimate = (counts[child, label] + m * of_parent) / (n_cases + m)
                    probabilities[child, index, label] = max(estimate, smallest)
