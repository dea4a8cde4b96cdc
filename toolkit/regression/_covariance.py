"""The covariance of an additive model's coefficients: the inverse of Xᵀ W X plus the penalties.

Inverting costs the cube of the number of coefficients. A table with far fewer rows than that
inverts a matrix of rows × rows instead, by Woodbury's identity.
"""

import numpy as np
from scipy import linalg, optimize


class Covariance:
    """The covariance as Rᵀ R, where R is the inverse of the Hessian's lower Cholesky factor."""

    def __init__(self, gram: np.ndarray, penalties: np.ndarray) -> None:
        hessian = gram.copy().T  # it is symmetric, and LAPACK takes columns
        hessian[np.diag_indices_from(hessian)] += penalties
        root = linalg.cholesky(hessian, lower=True, overwrite_a=True, check_finite=False)
        self._root = linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]

    def times(self, gradient: np.ndarray) -> np.ndarray:
        """Multiply by a vector, which turns a gradient into Newton's step."""
        return self._root.T @ (self._root @ gradient)

    def variances(self) -> np.ndarray:
        """Give each coefficient's variance."""
        return np.einsum("ij,ij->j", self._root, self._root)

    def errors(self, own: slice, shapes: np.ndarray) -> np.ndarray:
        """Give the standard errors of `shapes` times some coefficients, without the intercept."""
        return np.linalg.norm(self._root[:, own] @ shapes.T, axis=0)

    def constrain(self, coefficients: np.ndarray, constraints: np.ndarray) -> np.ndarray:
        """Find the nearest coefficients, in the Hessian's metric, that meet the constraints.

        The Lagrange multipliers of this quadratic programme solve a non-negative least squares
        problem.
        """
        whitened = linalg.solve_triangular(self._root, coefficients, lower=True, trans="T")
        directions = self._root @ constraints.T
        multipliers, _ = optimize.nnls(directions, -whitened, maxiter=100 * len(constraints))
        return self._root.T @ (whitened + directions @ multipliers)


class WideCovariance:
    """The same for few rows: the prior variances less Eᵀ E, which is what the rows explain.

    The intercept has no prior, so it is taken out by centring the other columns of X.
    """

    def __init__(self, matrix: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> None:
        self._total = weights.sum()
        self._means = weights @ matrix[:, 1:] / self._total
        self._prior = 1 / penalties[1:]
        scaled = (matrix[:, 1:] - self._means) * np.sqrt(weights)[:, None]
        scaled *= np.sqrt(self._prior)
        between_rows = Covariance(scaled @ scaled.T, np.ones(len(scaled)))
        self._explained = between_rows._root @ scaled
        self._explained *= np.sqrt(self._prior)

    def times(self, gradient: np.ndarray) -> np.ndarray:
        centred = gradient[1:] - self._means * gradient[0]
        step = self._prior * centred - self._explained.T @ (self._explained @ centred)
        return np.append(gradient[0] / self._total - self._means @ step, step)

    def variances(self) -> np.ndarray:
        explained = np.einsum("ij,ij->j", self._explained, self._explained)
        of_intercept = self.times(np.eye(1, len(explained) + 1)[0])[0]
        return np.append(of_intercept, self._prior - explained)

    def errors(self, own: slice, shapes: np.ndarray) -> np.ndarray:
        own = slice(own.start - 1, own.stop - 1)
        explained = np.sum((self._explained[:, own] @ shapes.T) ** 2, axis=0)
        return np.sqrt((shapes**2 @ self._prior[own] - explained).clip(0))
