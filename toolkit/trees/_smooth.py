"""Smoothing a tree's class frequencies from the root down.

    p(node) = (the node's class counts + m × p(parent)) / (the node's cases + m)

A large leaf keeps nearly its own frequencies, and a small one stays close to its parent's.
"""

import numpy as np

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


@kernel
def smooth_toward_parents(tree: Tree, roots: np.ndarray, m: float) -> np.ndarray:
    """Nodes × classes: each node's m-estimate, with its parent's as the prior. m is above 0."""
    counts = tree.counts
    probabilities = np.empty(counts.shape)
    for root in roots:
        for label in range(counts.shape[1]):
            probabilities[root, label] = counts[root, label] / total(counts[root])
    for parent in range(len(counts)):  # a parent comes before its children
        if tree.column[parent] == LEAF:
            continue
        first = tree.first_child[parent]
        for child in range(first, first + tree.n_children[parent]):
            n_cases = total(counts[child])
            for label in range(counts.shape[1]):
                prior = probabilities[parent, label]
                estimate = (counts[child, label] + m * prior) / (n_cases + m)
                probabilities[child, label] = max(estimate, SMALLEST_PROBABILITY)
    return probabilities
