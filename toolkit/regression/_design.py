"""Products with a design matrix that is never built, so memory grows with rows × variables.

Each variable has a few slots: its knots, levels or bands, and one for a missing value. A row's
location on a variable is a slot's number, or lies between two: 2.25 is three quarters of slot 2
and a quarter of slot 3. A variable's basis turns its coefficients into a value for each slot.
"""

import numpy as np
from scipy import sparse

from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks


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
        n_variables, n_rows = self.locations.shape
        products = np.empty((self.first_slot[-1], self.first_slot[-1]))
        arguments = self.locations, self.first_slot, weights, products
        in_chunks("Fitting", _slot_products, n_variables, *arguments, cost=n_rows * n_variables)
        return self.transposed_basis @ (self.transposed_basis @ products).T


@kernel
def _interpolate(
    locations: np.ndarray, first_slot: np.ndarray, slot_values: np.ndarray, totals: np.ndarray
) -> None:
    for variable in range(len(locations)):
        for row in range(len(totals)):
            below = int(locations[variable, row])
            fraction = locations[variable, row] - below
            slot = first_slot[variable] + below
            totals[row] += (1 - fraction) * slot_values[slot] + fraction * slot_values[slot + 1]


@kernel
def _sum_by_slot(
    locations: np.ndarray, first_slot: np.ndarray, row_values: np.ndarray, sums: np.ndarray
) -> None:
    for variable in range(len(locations)):
        for row in range(len(row_values)):
            below = int(locations[variable, row])
            fraction = locations[variable, row] - below
            slot = first_slot[variable] + below
            sums[slot] += (1 - fraction) * row_values[row]
            sums[slot + 1] += fraction * row_values[row]


@kernel(allocates=True)
def _slot_products(
    start: int,
    stop: int,
    locations: np.ndarray,
    first_slot: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
) -> None:
    """Fill the blocks of the slots' Gram matrix that pair these variables with earlier ones."""
    for first in range(start, stop):
        height = first_slot[first + 1] - first_slot[first]
        for second in range(first + 1):
            width = first_slot[second + 1] - first_slot[second]
            block = np.zeros((height + 1, width + 1))  # the last slot has a neighbour of weight 0
            for row in range(len(weights)):
                i = np.uint32(locations[first, row])  # unsigned indices need no check of the sign
                j = np.uint32(locations[second, row])
                upper = weights[row] * (locations[first, row] - i)
                lower = weights[row] - upper
                fraction = locations[second, row] - j
                block[i, j] += lower * (1 - fraction)
                block[i, j + 1] += lower * fraction
                block[i + 1, j] += upper * (1 - fraction)
                block[i + 1, j + 1] += upper * fraction
            for a in range(height):
                for b in range(width):
                    products[first_slot[first] + a, first_slot[second] + b] = block[a, b]
                    products[first_slot[second] + b, first_slot[first] + a] = block[a, b]
