"""Turning an ensemble's scores into risks, with patients that its trees were not grown on.

    probabilities = softmax(slope × scores + intercepts)

With two classes this is a logistic regression of the outcome on the score (Platt, 1999).
Model files store `Calibration` under its fields' names.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.compiling import kernel
from toolkit.trees._partition import NodeRows

_LOWEST_SCORE = -30  # below the best class's, so that no probability rounds to 0 or 1
_SMALLEST_SLOPE = 0.1  # a negative one would reverse the ranking, on the evidence of noise
_SLOPE_PENALTY = 2.0  # draws the slope toward 1, which keeps it finite if the classes separate
_INTERCEPT_PENALTY = 0.01
_MOST_STEPS = 50


def bounded_softmax(scores: np.ndarray) -> np.ndarray:
    """Turn scores into probabilities along the last axis. None is exactly 0 or 1."""
    odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), _LOWEST_SCORE))
    return odds / odds.sum(axis=-1, keepdims=True)


@kernel
def log_loss(scores: np.ndarray, classes: np.ndarray, among: NodeRows) -> float:
    """Minus the log likelihood of some weighted rows' true classes, given their scores.

    A row adds log(sum(exp(score - the score of its own class))), with the sum over the classes.
    """
    differences = np.zeros((scores.shape[1], simd.WIDTH))
    losses = np.empty(simd.WIDTH)
    result = 0.0
    for first in range(0, len(among.rows), simd.WIDTH):
        rows = among.rows[first : first + simd.WIDTH]
        for label in range(len(differences)):
            for lane in range(len(rows)):
                row = rows[lane]
                differences[label, lane] = scores[row, label] - scores[row, classes[row]]
        odds = simd.broadcast(0.0)
        for label in range(len(differences)):
            odds += simd.exp(simd.load(differences[label]))
        simd.store(losses, simd.log(odds))
        for lane in range(len(rows)):
            result += among.weights[np.uint64(first + lane)] * losses[lane]
    return result


class Calibration(NamedTuple):
    """One slope, and an intercept for each class."""

    slope: float
    intercepts: np.ndarray

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.intercepts

    @classmethod
    @parallel.serial_algebra()
    def learn(
        cls,
        scores: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        slope: float | None = None,
    ) -> Self:
        """Maximise the penalised likelihood by Newton's method. A `slope` that is given is kept."""
        lowest, highest = (_SMALLEST_SLOPE, np.inf) if slope is None else (slope, slope)
        n_classes = scores.shape[1]
        by_class = np.ascontiguousarray(scores.T)
        by_class = by_class - by_class.mean(axis=0)
        outcomes = classes == np.arange(n_classes)[:, None]
        penalties = np.array([_SLOPE_PENALTY] + [_INTERCEPT_PENALTY] * n_classes)
        unchanged = np.array([1.0] + [0.0] * n_classes)  # the slope, and then the intercepts

        parameters = unchanged.copy()
        parameters[0] = np.clip(1, lowest, highest)
        for _ in range(_MOST_STEPS):
            gradient, hessian = _derivatives(parameters, by_class, outcomes, weights)
            gradient += penalties * (parameters - unchanged)
            hessian += np.diag(penalties)
            step = -np.linalg.solve(hessian, gradient)
            new_slope = parameters[0] + step[0]
            if not lowest <= new_slope <= highest:  # stop at the limit, and fit the intercepts
                step[0] = np.clip(new_slope, lowest, highest) - parameters[0]
                remaining = gradient[1:] + hessian[1:, 0] * step[0]
                step[1:] = -np.linalg.solve(hessian[1:, 1:], remaining)
            size = np.abs(step).max()
            parameters += step / max(size, 1)  # a long step could overshoot
            if size < 0.01:
                break
        return cls(float(parameters[0]), parameters[1:])


def _derivatives(
    parameters: np.ndarray, scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the Hessian of the log loss. `scores` and `outcomes` are classes × rows."""
    calibrated = parameters[0] * scores + parameters[1:, None]
    probabilities = np.exp(calibrated - calibrated.max(axis=0))
    probabilities /= probabilities.sum(axis=0)
    residuals = weights * (probabilities - outcomes)
    gradient = np.append((residuals * scores).sum(), residuals.sum(axis=1))

    weighted = weights * probabilities
    deviations = scores - (probabilities * scores).sum(axis=0)
    hessian = np.empty((len(parameters), len(parameters)))
    hessian[0, 0] = (weighted * deviations**2).sum()
    hessian[0, 1:] = hessian[1:, 0] = (weighted * deviations).sum(axis=1)
    hessian[1:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T
    return gradient, hessian
