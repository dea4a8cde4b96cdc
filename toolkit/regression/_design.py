"""Products with a design matrix that need not be built, so memory grows with rows × variables.

Each variable has a few slots: its knots, levels or bands, and one for a missing value. A row's
location on a variable is a slot's number, or lies between two: 2.25 is three quarters of slot 2
and a quarter of slot 3. A variable's basis turns its coefficients into a value for each slot.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from toolkit.runtime import simd
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks

_BLOCK_SIZE = 1024  # rows of a panel that fit in the processor's cache
_CACHE_LINE = 64  # bytes


class Design:
    """The matrix X, of rows × coefficients.

    `locations` is variables × rows, and `bases` has a matrix of slots × coefficients for each.
    """

    def __init__(self, locations: np.ndarray, bases: list[np.ndarray]) -> None:
        self.locations = locations
        self.first_slot = np.cumsum([0, *(len(basis) for basis in bases)])
        self.first_coefficient = np.cumsum([0, *(basis.shape[1] for basis in bases)])
        self.basis = sparse.block_diag(bases, format="csr")
        self.transposed_basis = self.basis.T.tocsr()

    def coefficients_of(self, variable: int) -> slice:
        """The columns of X that belong to one variable."""
        return slice(*self.first_coefficient[variable : variable + 2])

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Compute X β."""
        slot_values = np.append(self.basis @ coefficients, 0)
        totals = np.zeros(self.locations.shape[1])
        _interpolate(self.locations, self.first_slot, slot_values, totals)
        return totals

    def transposed_times(self, row_values: np.ndarray) -> np.ndarray:
        """Compute Xᵀ v."""
        sums = np.zeros(self.first_slot[-1] + 1)
        _sum_by_slot(self.locations, self.first_slot, row_values, sums)
        return self.transposed_basis @ sums[:-1]

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Compute Xᵀ W X, where W is the diagonal matrix of the rows' weights."""
        self._check_memory(self.first_coefficient[-1])
        panels = self._panels
        layout = self.locations, self.first_slot, self._order
        n_coefficients = self.first_coefficient[-1]
        lower = np.empty((n_coefficients, len(panels), simd.WIDTH))

        def fill(start: int, stop: int) -> None:
            block = _vectors(min(len(weights), _BLOCK_SIZE))
            for index in range(start, stop):
                sums = _vectors(self.first_slot[-1] + 1)
                _sum_panel_by_slot(*layout, panels[index], weights, block, sums)
                lower[:, index] = self.transposed_basis @ sums[:-1]

        in_chunks("Fitting", fill, len(panels), cost=self.locations.size)
        square = lower.reshape(n_coefficients, -1)[:, :n_coefficients]
        return np.where(np.tri(n_coefficients, dtype=bool), square, square.T)

    @cached_property
    def matrix(self) -> np.ndarray:
        """X itself, for a table of few rows."""
        n_rows = self.locations.shape[1]
        self._check_memory(n_rows)
        below = self.locations.astype(np.intp)
        fractions = (self.locations - below).ravel()
        slots = (self.first_slot[:-1, None] + below).ravel()
        rows = np.tile(np.arange(n_rows), 2 * len(below))
        entries = np.append(1 - fractions, fractions), (rows, np.append(slots, slots + 1))
        by_slot = sparse.csr_array(entries, (n_rows, self.first_slot[-1] + 1))
        return (by_slot[:, :-1] @ self.basis).toarray()

    def _check_memory(self, height: int) -> None:
        """Refuse a fit that holds several matrices of this height, a column for each of X's."""
        check_memory(
            f"An additive model of {len(self.locations) - 1:,} variables",
            6 * 8 * int(height) * int(self.first_coefficient[-1]),
            "Choose fewer columns first, for instance with relevance.TopVariables.",
        )

    @cached_property
    def _order(self) -> np.ndarray:
        """For each variable, the rows of each block in the order of their slots."""
        order = np.empty(self.locations.shape, dtype=np.uint16)
        small = np.min_scalar_type(np.diff(self.first_slot).max())  # small types sort faster
        for start in range(0, self.locations.shape[1], _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            order[:, rows] = np.argsort(self.locations[:, rows].astype(small), kind="stable")
        return order

    @cached_property
    def _panels(self) -> list["_Panel"]:
        panels = []
        for start in range(0, self.first_coefficient[-1], simd.WIDTH):
            first = np.searchsorted(self.first_coefficient, start, "right") - 1
            stop = np.searchsorted(self.first_coefficient[:-1], start + simd.WIDTH)
            slots = slice(self.first_slot[first], self.first_slot[stop])
            own = self.basis[slots, start : start + simd.WIDTH].toarray()
            shapes = _vectors(len(own) + 1)
            shapes[:-1, : own.shape[1]] = own
            panels.append(_Panel(int(first), int(stop), shapes))
        return panels


class _Panel(NamedTuple):
    """As many adjacent columns of X as one vector holds, and the variables that they belong to."""

    first_variable: int
    stop_variable: int
    shapes: np.ndarray  # those variables' slots × the columns. A last slot of zeros follows.


def interpolate(locations: np.ndarray, slot_values: np.ndarray) -> np.ndarray:
    """Give the value at each location on one variable."""
    totals = np.zeros(len(locations))
    _interpolate(locations[None], np.zeros(1, dtype=int), np.append(slot_values, 0), totals)
    return totals


def _vectors(count: int) -> np.ndarray:
    """Make rows of zeros that each start at a line of the cache, which loads a third faster."""
    room = np.zeros(count * simd.WIDTH + _CACHE_LINE // 8)
    start = -room.ctypes.data % _CACHE_LINE // 8
    return room[start : start + count * simd.WIDTH].reshape(count, simd.WIDTH)


@kernel
def _interpolate(
    locations: np.ndarray, first_slot: np.ndarray, slot_values: np.ndarray, totals: np.ndarray
) -> None:
    for variable in range(len(locations)):
        own = slot_values[first_slot[variable] :]
        for row in range(len(totals)):
            slot = np.uint32(locations[variable, row])  # unsigned needs no check of the sign
            fraction = locations[variable, row] - slot
            totals[row] += (1 - fraction) * own[slot] + fraction * own[slot + np.uint32(1)]


@kernel
def _sum_by_slot(
    locations: np.ndarray, first_slot: np.ndarray, row_values: np.ndarray, sums: np.ndarray
) -> None:
    for variable in range(len(locations)):
        own = sums[first_slot[variable] :]
        for row in range(len(row_values)):
            slot = np.uint32(locations[variable, row])
            passed_on = (locations[variable, row] - slot) * row_values[row]
            own[slot] += row_values[row] - passed_on
            own[slot + np.uint32(1)] += passed_on


@kernel
def _sum_panel_by_slot(
    locations: np.ndarray,
    first_slot: np.ndarray,
    order: np.ndarray,
    panel: _Panel,
    weights: np.ndarray,
    block: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Do `_interpolate` and then `_sum_by_slot` for all the weighted columns of a panel at once.

    Variables before the panel's own are skipped, since Xᵀ W X is symmetric.
    """
    for start in range(0, len(weights), _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, len(weights))
        for row in range(start, stop):
            columns = _row_of_panel(locations, first_slot, panel, row)
            simd.store(block[row - start], weights[row] * columns)
        for variable in range(panel.first_variable, len(locations)):
            own_sums = sums[first_slot[variable] :]
            _sum_block(
                locations[variable, start:stop], order[variable, start:stop], block, own_sums
            )


@kernel(inner=True)
def _row_of_panel(
    locations: np.ndarray, first_slot: np.ndarray, panel: _Panel, row: int
) -> simd.Vector:
    columns = simd.broadcast(0.0)
    for variable in range(panel.first_variable, panel.stop_variable):
        below = int(locations[variable, row])
        fraction = locations[variable, row] - below
        slot = np.uint64(first_slot[variable] - first_slot[panel.first_variable] + below)
        columns = simd.add_product(columns, 1 - fraction, simd.load(panel.shapes[slot]))
        columns = simd.add_product(columns, fraction, simd.load(panel.shapes[slot + np.uint64(1)]))
    return columns


@kernel(inner=True)
def _sum_block(
    locations: np.ndarray, order: np.ndarray, block: np.ndarray, sums: np.ndarray
) -> None:
    """Add a block's rows to one variable's slots. In `order`, a slot's sums stay in registers."""
    index = 0
    while index < len(order):
        slot = int(locations[order[index]])
        total = simd.broadcast(0.0)
        passed_on = simd.broadcast(0.0)  # to the next slot
        while index < len(order):
            row = order[np.uint64(index)]
            fraction = locations[row] - slot
            if fraction >= 1:
                break
            columns = simd.load(block[row])
            total += columns
            passed_on = simd.add_product(passed_on, fraction, columns)
            index += 1
        simd.store(sums[slot], simd.load(sums[slot]) + (total - passed_on))
        simd.store(sums[slot + 1], simd.load(sums[slot + 1]) + passed_on)
