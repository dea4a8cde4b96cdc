"""Steps 2 to 5 of WOWA, compiled. `operators.py` describes the steps and the function W.

Rows are sorted `WIDTH` at a time, each in one lane of a vector, and are then scored one by one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH

_MISSING = -np.inf  # what a missing value becomes, so that it sorts last


class WeightedAnswers(NamedTuple):
    """The WOWA of each row, and how it depends on the row's answers."""

    scores: np.ndarray
    weights: np.ndarray  # rows × variables: the weight ω of each answer
    gradients: np.ndarray  # rows × variables: the score's derivative by each importance


def scores(values: np.ndarray, importance: np.ndarray, W: np.ndarray) -> np.ndarray:
    """Score each row of values. A row with an infinite value scores infinity."""
    return _run(values, importance, W, n_detailed_rows=0).scores


def weigh_answers(values: np.ndarray, importance: np.ndarray, W: np.ndarray) -> WeightedAnswers:
    """Score each row and weigh its answers. If W is several functions, each variable has one."""
    return _run(values, importance, W, n_detailed_rows=len(values))


def _run(
    values: np.ndarray, importance: np.ndarray, W: np.ndarray, n_detailed_rows: int
) -> WeightedAnswers:
    n_rows, n_variables = values.shape
    # A flat, read-only view with its strides needs no copy and only one compilation, whether the
    # values are stored by column, as in a DataFrame, or by row.
    if values.flags.f_contiguous:
        flat, strides = values.ravel("F"), (1, n_rows)
    else:
        flat, strides = values.ravel("C"), (n_variables, 1)
    flat.flags.writeable = False
    shape = n_detailed_rows, n_variables
    result = WeightedAnswers(np.empty(n_rows), np.zeros(shape), np.zeros(shape))
    arguments = flat, strides, importance, W, _sorting_network(n_variables), result
    in_chunks("WOWA", _aggregate, n_rows, *arguments, cost=6 * n_variables, multiple=WIDTH)
    return result


class _SortedRow(NamedTuple):
    """One row among the `WIDTH` that were sorted together."""

    values: np.ndarray  # ranks × lanes, from the largest value down
    variables: np.ndarray  # ranks × lanes: the variable that each value belongs to
    lane: int
    last_rank: int  # of the values that are not missing
    importance: np.ndarray
    rescale: float  # makes the importances of the answered variables sum to 1


@kernel
def _aggregate(
    start: int,
    stop: int,
    flat: np.ndarray,
    strides: tuple[int, int],
    importance: np.ndarray,
    W: np.ndarray,
    network: np.ndarray,
    result: WeightedAnswers,
) -> None:
    n_variables = len(importance)
    values = np.zeros((n_variables, WIDTH))
    variables = np.zeros((n_variables, WIDTH))
    answered = np.empty(WIDTH)  # each row's total importance, or infinity for an infinite value
    for first_row in range(start, stop, WIDTH):
        n_lanes = min(WIDTH, stop - first_row)
        answered[:] = 0
        for variable in range(n_variables):
            for lane in range(n_lanes):
                value = flat[(first_row + lane) * strides[0] + variable * strides[1]]
                missing = np.isnan(value)
                values[variable, lane] = _MISSING if missing else value
                variables[variable, lane] = variable
                answered[lane] += 0.0 if missing else importance[variable]
                answered[lane] = np.inf if abs(value) == np.inf else answered[lane]

        _sort_descending(values, variables, network)

        for lane in range(n_lanes):
            index = first_row + lane
            if not 0 < answered[lane] < np.inf:
                result.scores[index] = np.nan if answered[lane] == 0 else np.inf
                continue
            _score_row(values, variables, lane, importance, 1 / answered[lane], W, result, index)


@kernel(inner=True)
def _score_row(
    values: np.ndarray,
    variables: np.ndarray,
    lane: int,
    importance: np.ndarray,
    rescale: float,
    W: np.ndarray,
    result: WeightedAnswers,
    index: int,
) -> None:
    last_rank = len(values) - 1
    while values[last_rank, lane] == _MISSING:
        last_rank -= 1
    row = _SortedRow(values, variables, lane, last_rank, importance, rescale)
    result.scores[index] = _score(row, W)
    if len(result.weights):
        _answer_weights(row, W, result.weights[index])
        _importance_gradient(row, W, result.gradients[index])


@kernel(inner=True)
def _variable_at(row: _SortedRow, rank: int) -> np.uint32:
    # numba indexes faster with an unsigned integer, which cannot count from the end.
    return np.uint32(row.variables[rank, row.lane])


@kernel(inner=True)
def _drop_after(row: _SortedRow, rank: int) -> float:
    """The difference between the value at a rank and the next smaller value."""
    return row.values[rank, row.lane] - row.values[rank + 1, row.lane]


@kernel(inner=True)
def _score(row: _SortedRow, W: np.ndarray) -> float:
    """Compute Σ ωᵢ aᵢ for the sorted values a, rearranged as aₙ + Σ (aᵢ − aᵢ₊₁) W(Pᵢ).

    In this form, which is the Choquet integral, tied values need no special care.
    """
    cumulative_importance = 0.0
    total = 0.0
    for rank in range(row.last_rank):
        cumulative_importance += row.importance[_variable_at(row, rank)] * row.rescale
        total += _drop_after(row, rank) * _height(W, 0, cumulative_importance)
    smallest = row.values[row.last_rank, row.lane]
    largest = row.values[0, row.lane]
    return min(smallest + total, largest)  # Rounding must not take it past the largest value.


@kernel(inner=True)
def _answer_weights(row: _SortedRow, W: np.ndarray, weights: np.ndarray) -> None:
    """Compute ωᵢ = W(Pᵢ) − W(Pᵢ₋₁). Tied values divide their joint weight by importance."""
    first_tied = 0
    before = 0.0  # the cumulative importance of the larger values
    after = 0.0  # the same, with this value and those tied with it
    for rank in range(row.last_rank + 1):
        after += row.importance[_variable_at(row, rank)] * row.rescale
        if rank < row.last_rank and _drop_after(row, rank) == 0:
            continue
        if after > before:
            for tied in range(first_tied, rank + 1):
                variable = _variable_at(row, tied)
                function = min(variable, len(W) - 1)
                rise = _height(W, function, after) - _height(W, function, before)
                weights[variable] = rise * row.importance[variable] * row.rescale / (after - before)
        first_tied = rank + 1
        before = after


@kernel(inner=True)
def _importance_gradient(row: _SortedRow, W: np.ndarray, gradient: np.ndarray) -> None:
    """Differentiate the score by each importance, for learning the importances.

    Because of the rescaling, raising the importance at rank k changes Pᵢ in proportion to 1 − Pᵢ
    if i ≥ k, and to −Pᵢ otherwise. Its derivative is therefore one sum over all ranks, which is the
    same for every k, minus a sum over the ranks before k.
    """
    cumulative_importance = 0.0
    earlier_ranks = 0.0
    all_ranks = 0.0
    for rank in range(row.last_rank + 1):
        variable = _variable_at(row, rank)
        cumulative_importance += row.importance[variable] * row.rescale
        gradient[variable] = -earlier_ranks
        if rank < row.last_rank:
            term = _drop_after(row, rank) * _slope(W, cumulative_importance) * row.rescale
            earlier_ranks += term
            all_ranks += term * (1 - cumulative_importance)
    for rank in range(row.last_rank + 1):
        gradient[_variable_at(row, rank)] += all_ranks


@kernel(inner=True)
def _locate(W: np.ndarray, function: int, x: float) -> tuple[np.ndarray, float]:
    """Find the coefficients of the piece of W that holds x, and x's position t within it."""
    n_pieces = W.shape[1]
    piece = np.uint32(min(x * n_pieces, n_pieces - 1))
    return W[function, piece], x * n_pieces - piece


@kernel(inner=True)
def _height(W: np.ndarray, function: int, x: float) -> float:
    """Evaluate W(x)."""
    c, t = _locate(W, function, x)
    return c[0] + t * (c[1] + t * (c[2] + t * c[3]))


@kernel(inner=True)
def _slope(W: np.ndarray, x: float) -> float:
    """Evaluate the derivative of W at x."""
    c, t = _locate(W, 0, x)
    return W.shape[1] * (c[1] + t * (2 * c[2] + 3 * t * c[3]))


@kernel(inner=True)
def _sort_descending(values: np.ndarray, variables: np.ndarray, network: np.ndarray) -> None:
    """Sort the values in every lane at once, and move their variables along with them."""
    for step in range(len(network)):
        upper = network[step, 0]
        lower = network[step, 1]
        upper_value = simd.load(values[upper])
        lower_value = simd.load(values[lower])
        upper_variable = simd.load(variables[upper])
        lower_variable = simd.load(variables[lower])
        swap = upper_value < lower_value
        simd.store(values[upper], simd.where(swap, lower_value, upper_value))
        simd.store(values[lower], simd.where(swap, upper_value, lower_value))
        simd.store(variables[upper], simd.where(swap, lower_variable, upper_variable))
        simd.store(variables[lower], simd.where(swap, upper_variable, lower_variable))


@cache
def _sorting_network(size: int) -> np.ndarray:
    """List the pairs of positions that sort any row if each pair in turn is put in order.

    This is Batcher's merge exchange sort. Its comparisons do not depend on the values, so all the
    lanes can make them together.
    """
    positions = np.arange(size)
    powers_of_two = 2 ** np.arange((size - 1).bit_length())[::-1]
    pairs = [np.empty((0, 2), dtype=int)]
    for bit in powers_of_two:
        # Each pass compares positions that are a distance apart, starting where this bit matches.
        passes = [(bit, 0)] + [(power - bit, bit) for power in powers_of_two if power > bit]
        for distance, match in passes:
            upper = positions[(positions + distance < size) & (positions & bit == match)]
            pairs.append(np.column_stack([upper, upper + distance]))
    return np.concatenate(pairs)
