"""Logistic regression with no penalty, as odds ratios and calibration slopes need it."""

import numpy as np
from scipy.special import expit

from toolkit.runtime.progress import Progress


def softplus(values: np.ndarray) -> np.ndarray:
    """Compute log(1 + exp(values)), several times as fast as `np.logaddexp` does."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def maximum_likelihood(design: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit by Newton's method. Give the coefficients and their covariance."""
    # A row's margin is its log odds of its own class. NumPy is faster along long rows.
    signed = np.multiply(design.T, np.where(outcome, 1.0, -1.0), order="C")
    coefficients = np.zeros(len(signed))
    margins = np.zeros(len(outcome))
    loss = len(outcome) * np.log(2)
    with Progress("Fitting", None) as progress:
        for _ in range(100):
            wrong = expit(-margins)  # the probability of the other class
            weighted = signed * np.sqrt(wrong * (1 - wrong))
            eigenvalues, eigenvectors = np.linalg.eigh(weighted @ weighted.T)
            eigenvalues = eigenvalues.clip(1e-15 * eigenvalues.max())  # separation makes some 0
            covariance = eigenvectors / eigenvalues @ eigenvectors.T
            gradient = signed @ wrong
            step = covariance @ gradient
            if gradient @ step < 1e-11:
                break
            before = loss
            while True:
                margins = (coefficients + step) @ signed
                loss = softplus(-margins).sum()
                if not loss > before * (1 + 1e-12):
                    break
                step /= 2
            coefficients += step
            progress.advance()
    return coefficients, covariance
