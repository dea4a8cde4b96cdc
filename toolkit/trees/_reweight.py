"""The row weights and the leaves' votes of one round of boosting."""

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.trees._partition import NodeRows
from toolkit.trees._predict import FittedTree
from toolkit.trees._tree import total


@kernel
def exponential_weights(
    training: NodeRows, scores: np.ndarray, classes: np.ndarray, wanted: float, weights: np.ndarray
) -> None:
    """Weight each row by exp(-its score for its own class), and scale the total to what is wanted.

    `weights` gets the result, and needs `simd.WIDTH` elements to spare.
    """
    rows = training.rows
    for i in range(len(rows)):
        weights[i] = -scores[rows[i], classes[rows[i]]]
    for first in range(0, len(rows), simd.WIDTH):
        simd.store(weights[first:], simd.exp(simd.load(weights[first:])))
    weight = 0.0
    for i in range(len(rows)):
        weights[i] *= training.weights[i]
        weight += weights[i]
    for i in range(len(rows)):
        weights[i] *= wanted / weight


@kernel
def sample_by_weight(
    weighted: NodeRows, uniform: np.ndarray, shift: float, sample: NodeRows
) -> int:
    """Keep each row with its weight as the probability, and count the rows that are kept.

    A kept row has a weight of 1, or its own if that is more. So any group of rows has, on average,
    the same weight as before. `uniform` has a random number for each row, which `shift` turns into
    a new one. `sample` may overwrite `weighted`.
    """
    n_kept = 0
    for i in range(len(weighted.rows)):
        row, weight = weighted.rows[i], weighted.weights[i]
        draw = uniform[row] + shift
        sample.rows[np.uint64(n_kept)] = row
        sample.weights[np.uint64(n_kept)] = weight if weight > 1.0 else 1.0
        n_kept += draw - np.floor(draw) < weight  # otherwise the next row overwrites this one
    return n_kept


@kernel
def turn_into_votes(fitted: FittedTree, learning_rate: float) -> None:
    """Replace each node's class proportions with the learning rate times its `log_proportions`."""
    for node in range(len(fitted.estimates)):
        estimates = fitted.estimates[node]
        for label in range(len(estimates)):
            estimates[label] *= total(fitted.tree.counts[node])
        log_proportions(estimates, learning_rate)


@kernel
def log_proportions(counts: np.ndarray, factor: float) -> None:
    """Replace class counts with a factor times their logarithms, centred on 0.

    One case is added to each class to keep them finite.
    """
    for label in range(len(counts)):
        counts[label] = np.log(counts[label] + 1)
    mean = total(counts) / len(counts)
    for label in range(len(counts)):
        counts[label] = factor * (counts[label] - mean)
