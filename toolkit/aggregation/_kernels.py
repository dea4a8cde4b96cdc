"""The WOWA of many rows at once, and what it is made of.

With a row sorted from its largest value down and P the share of the importance passed so far, the
score is the least value plus each step down times W(P). W is a cubic on each of its equal `pieces`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH


class Parts(NamedTuple):
    scores: np.ndarray
    weights: np.ndarray  # rows × variables. Tied values share theirs by importance.
    pulls: np.ndarray  # rows × variables: how the score moves with each importance


def pieces(weights: np.ndarray, smooth: bool = False) -> np.ndarray:
    """Curves × pieces × coefficients, from curves × weights. Each piece runs from 0 to 1."""
    heights = np.cumsum(weights, axis=1)
    if smooth:
        heights = np.pad(heights, [(0, 0), (1, 0)])
        curve = PchipInterpolator(np.arange(heights.shape[1]), heights, axis=1)
        return np.ascontiguousarray(curve.c.T[:, :, ::-1])
    return np.stack([heights - weights, weights, 0 * weights, 0 * weights], axis=2)


def scores(values: np.ndarray, importance: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """`values` is rows × variables. A row with an infinite value scores infinity."""
    return _run(values, importance, curve, 0).scores


def parts(values: np.ndarray, importance: np.ndarray, curves: np.ndarray) -> Parts:
    """With a curve for each variable, each one's weight comes from its own."""
    return _run(values, importance, curves, len(values))


def _run(values: np.ndarray, importance: np.ndarray, curves: np.ndarray, n_detailed: int) -> Parts:
    n, size = values.shape
    across = values.flags.f_contiguous  # as a DataFrame is. Neither order is copied.
    flat, steps = values.ravel("F" if across else "C"), (1, n) if across else (size, 1)
    flat.flags.writeable = False  # one type of array, so one compilation
    found = Parts(np.empty(n), np.zeros((n_detailed, size)), np.zeros((n_detailed, size)))
    arguments = flat, steps, importance, curves, _network(size), found
    in_chunks("WOWA", _aggregate, n, *arguments, cost=6 * size, multiple=WIDTH)
    return found


@cache
def _network(size: int) -> np.ndarray:
    """The pairs to put in order, in turn, that sort any row (Batcher's merge exchange)."""
    places, pairs, top = np.arange(size), [np.empty((0, 2), dtype=int)], (size - 1).bit_length()
    for bit in 2 ** np.arange(top)[::-1]:
        for round_, apart in enumerate(
            [bit, *(q - bit for q in 2 ** np.arange(top)[::-1] if q > bit)]
        ):
            first = places[(places + apart < size) & (places & bit == (bit if round_ else 0))]
            pairs.append(np.c_[first, first + apart])
    return np.concatenate(pairs)


@kernel
def _aggregate(
    start: int,
    stop: int,
    flat: np.ndarray,
    steps: tuple[int, int],
    importance: np.ndarray,
    curves: np.ndarray,
    network: np.ndarray,
    found: Parts,
) -> None:
    keys, owners = np.zeros((len(importance), WIDTH)), np.zeros((len(importance), WIDTH))
    totals = np.empty(WIDTH)
    for first in range(start, stop, WIDTH):
        count, totals[:] = min(WIDTH, stop - first), 0
        for variable in range(len(importance)):
            for lane in range(count):
                value = flat[(first + lane) * steps[0] + variable * steps[1]]
                keys[variable, lane] = value if value == value else -np.inf  # gaps sort last
                owners[variable, lane] = variable
                totals[lane] += importance[variable] if value == value else 0.0
                totals[lane] = np.inf if abs(value) == np.inf else totals[lane]
        _sort(keys, owners, network)
        for lane in range(count):
            if not 0 < totals[lane] < np.inf:
                found.scores[first + lane] = np.inf if totals[lane] else np.nan
                continue
            _add_up(keys, owners, lane, 1 / totals[lane], importance, curves, found, first + lane)


@kernel(inner=True)
def _sort(keys: np.ndarray, owners: np.ndarray, network: np.ndarray) -> None:
    for pair in range(len(network)):
        one, other = network[pair, 0], network[pair, 1]
        a, b = simd.load(keys[one]), simd.load(keys[other])
        of_a, of_b = simd.load(owners[one]), simd.load(owners[other])
        simd.store(keys[one], simd.maximum(a, b))
        simd.store(keys[other], simd.minimum(b, a))
        simd.store(owners[one], simd.where(a < b, of_b, of_a))
        simd.store(owners[other], simd.where(a < b, of_a, of_b))


@kernel(inner=True)
def _at(curves: np.ndarray, curve: int, share: float) -> tuple[float, float]:
    """W and its slope."""
    size = curves.shape[1]
    piece = np.uint32(min(share * size, size - 1))
    t, c = share * size - piece, curves[curve, piece]
    return c[0] + t * (c[1] + t * (c[2] + t * c[3])), size * (c[1] + t * (2 * c[2] + 3 * t * c[3]))


@kernel(inner=True)
def _add_up(
    keys: np.ndarray,
    owners: np.ndarray,
    lane: int,
    scale: float,
    importance: np.ndarray,
    curves: np.ndarray,
    found: Parts,
    row: int,
) -> None:
    last, passed, score = len(keys) - 1, 0.0, 0.0
    while keys[last, lane] == -np.inf:
        last -= 1
    for rank in range(last):
        passed += importance[np.uint32(owners[rank, lane])] * scale
        score += (keys[rank, lane] - keys[rank + 1, lane]) * _at(curves, 0, passed)[0]
    found.scores[row] = min(keys[last, lane] + score, keys[0, lane])
    if not len(found.weights):
        return
    begin, before, passed, pulled, common = 0, 0.0, 0.0, 0.0, 0.0
    for rank in range(last + 1):
        variable = int(owners[rank, lane])
        passed += importance[variable] * scale
        found.pulls[row, variable] = -pulled
        if rank < last:
            if keys[rank, lane] == keys[rank + 1, lane]:
                continue
            pull = (keys[rank, lane] - keys[rank + 1, lane]) * _at(curves, 0, passed)[1] * scale
            pulled, common = pulled + pull, common + pull * (1 - passed)
        for tied in range(begin, rank + 1 if passed > before else 0):
            variable = int(owners[tied, lane])
            own = min(variable, len(curves) - 1)
            rise = _at(curves, own, passed)[0] - _at(curves, own, before)[0]
            found.weights[row, variable] = rise * importance[variable] * scale / (passed - before)
        begin, before = rank + 1, passed
    for rank in range(last + 1):
        found.pulls[row, int(owners[rank, lane])] += common
