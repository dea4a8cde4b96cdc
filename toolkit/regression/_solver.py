"""Penalised likelihood, with penalties that are estimated from the data.

A ridge penalty on a group of coefficients is a normal prior with some variance. Newton's steps for
the coefficients alternate with the Fellner–Schall update of those variances (Wood and Fasiolo,
Biometrics 2017), which climbs the marginal likelihood, as REML does. No folds are needed.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from toolkit.regression._covariance import Covariance, WideCovariance
from toolkit.regression._design import Design
from toolkit.regression._logistic import softplus
from toolkit.runtime.progress import Progress

# The prior of the groups' log variances. A group's own data say little about its variance, so it
# is drawn toward the other groups of its kind and of its variable. The values were chosen by the
# mean over the cohorts of benchmarks/risk.py.
_USUAL_DEVIATION = np.array([0.2, 0.06, 0.15, 0.09])  # of an effect in 10 variables, by kind
_SPREAD_OF_ALL = 0.7
_SPREAD_OF_KINDS = 0.5
_SPREAD_OF_VARIABLES = 0.8
_SPREAD_OF_GROUPS = np.array([0.7, 1.1, 0.6, 0.9])  # by kind: a few curves bend far more than most

_MOST_STEPS = 30
_TOLERANCE = 0.03  # for the change in a log variance
_INTERCEPT_PENALTY = 1e-8


class Solution(NamedTuple):
    """A fitted model. The first coefficient is the intercept."""

    coefficients: np.ndarray
    penalties: np.ndarray
    covariance: Covariance | WideCovariance
    weights: np.ndarray  # W, where Xᵀ W X is the information in the data


class Likelihood:
    """The likelihood of a 0/1 outcome on the logit scale, or of a standardised normal outcome.

    If patients have several rows, it is divided by the `design_effect`.
    """

    def __init__(
        self,
        design: Design,
        outcome: np.ndarray,
        is_binary: bool,
        patients: np.ndarray | None = None,
    ) -> None:
        self.design = design
        self.outcome = outcome
        self.is_binary = is_binary
        self._design_effect = design_effect(outcome, patients)
        self.dispersion = self._design_effect
        self._weights = np.ones(len(outcome))
        self._gram: np.ndarray | None = None

    def start(self) -> np.ndarray:
        """Give the coefficients of the model that has only an intercept."""
        coefficients = np.zeros(self.design.first_coefficient[-1])
        mean = self.outcome.mean()
        coefficients[0] = np.log(mean / (1 - mean)) if self.is_binary else mean
        return coefficients

    def loss(self, predictor: np.ndarray) -> float:
        """Compute the negative log likelihood, up to a constant."""
        if self.is_binary:
            return (softplus(predictor).sum() - self.outcome @ predictor) / self.dispersion
        return np.sum((self.outcome - predictor) ** 2) / self.dispersion / 2

    def score(self, predictor: np.ndarray) -> np.ndarray:
        """Compute the gradient of the log likelihood."""
        mean = expit(predictor) if self.is_binary else predictor
        return self.design.transposed_times(self.outcome - mean) / self.dispersion

    @property
    def weights(self) -> np.ndarray:
        """The rows' weights in the information, as `covariance` last set them."""
        return self._weights / self.dispersion

    def covariance(
        self, predictor: np.ndarray, penalties: np.ndarray, is_wide: bool
    ) -> Covariance | WideCovariance:
        """Invert the penalised Hessian. Xᵀ W X is costly, so it is kept until the weights move."""
        if self.is_binary:
            weights = _binomial_variance(predictor)
            if np.abs(weights - self._weights).sum() > 0.04 * weights.sum():
                self._weights = weights
                self._gram = None
        if is_wide:
            return WideCovariance(self.design.matrix, self.weights, penalties)
        if self._gram is None:
            self._gram = self.design.gram(self._weights)
        return Covariance(self._gram / self.dispersion, penalties)

    def update_dispersion(self, predictor: np.ndarray, degrees_of_freedom: float) -> float:
        """Estimate the residual variance again, and give the change in its logarithm."""
        if self.is_binary:
            return 0.0
        before = self.dispersion
        squares = np.sum((self.outcome - predictor) ** 2)
        n_independent = len(predictor) / self._design_effect
        self.dispersion = max(squares / max(n_independent - degrees_of_freedom, 1), 1e-6)
        return abs(np.log(self.dispersion / before))


def design_effect(outcome: np.ndarray, patients: np.ndarray | None) -> float:
    """Estimate how many rows it takes to say as much about the outcome as one independent row.

    This is the variance of the outcome's total with each patient's rows added up first, divided by
    its variance with the rows taken as independent.
    """
    if patients is None or np.ptp(outcome) == 0:
        return 1.0
    residuals = outcome - outcome.mean()
    ratio = np.sum(np.bincount(patients, residuals) ** 2) / np.sum(residuals**2)
    return max(round(float(ratio), 9), 1.0)


def _binomial_variance(log_odds: np.ndarray) -> np.ndarray:
    """Compute risk × (1 − risk), without losing digits where the risk is close to 1."""
    odds = np.exp(-np.abs(log_odds))
    return odds / (1 + odds) ** 2


def solve(likelihood: Likelihood, kinds: np.ndarray, constraints: np.ndarray) -> Solution:
    """Fit coefficients β and their penalties, such that no entry of `constraints` β is negative.

    `kinds` has the kind of each coefficient but the intercept.
    """
    design = likelihood.design
    n_coefficients = np.diff(design.first_coefficient)[1:]
    variables = np.repeat(np.arange(len(n_coefficients)), n_coefficients)
    groups, group_of = np.unique(np.column_stack([variables, kinds]), axis=0, return_inverse=True)
    prior = _prior(groups[:, 0], groups[:, 1])

    log_variances = prior.mean
    coefficients = likelihood.start()
    predictor = design.times(coefficients)
    is_wide = 2 * len(predictor) < len(coefficients) and not len(constraints)
    with Progress("Fitting", None) as progress:
        for _ in range(_MOST_STEPS):
            penalties = np.append(_INTERCEPT_PENALTY, np.exp(-log_variances)[group_of])
            covariance = likelihood.covariance(predictor, penalties, is_wide)
            weights = likelihood.weights
            before = predictor
            coefficients, predictor = _newton_step(
                likelihood, coefficients, predictor, penalties, covariance, constraints[:0]
            )

            freedom = 1 - penalties * covariance.variances()
            change = _fellner_schall_step(
                np.bincount(group_of, (penalties * coefficients**2)[1:]),
                np.bincount(group_of, freedom[1:]),
                log_variances,
                prior,
            )
            log_variances = log_variances + change
            dispersion_change = likelihood.update_dispersion(predictor, freedom.sum())
            progress.advance()
            moved = np.sqrt(np.mean((predictor - before) ** 2))
            if max(np.abs(change).max(initial=dispersion_change), 3 * moved) < _TOLERANCE:
                break

    # With the penalties settled, the coefficients converge, now within the constraints.
    if len(constraints):
        assert isinstance(covariance, Covariance)
        coefficients = covariance.constrain(coefficients, constraints)
        predictor = design.times(coefficients)
    for _ in range(_MOST_STEPS):
        before = predictor
        coefficients, predictor = _newton_step(
            likelihood, coefficients, predictor, penalties, covariance, constraints
        )
        if np.abs(predictor - before).max() < 1e-3:
            break
    return Solution(coefficients, penalties, covariance, weights)


class _Prior(NamedTuple):
    """The normal prior of the groups' log variances. Its covariance is diag(own) + Z Zᵀ."""

    mean: np.ndarray
    own: np.ndarray
    shared: sparse.csr_array  # Z, with a column for all groups, for each kind and each variable


def _prior(variables: np.ndarray, kinds: np.ndarray) -> _Prior:
    n_variables = variables.max(initial=0) + 1
    # The more variables a table has, the less each is expected to add.
    mean = np.log(_USUAL_DEVIATION[kinds] ** 2 * 10 / n_variables)
    first_variable = 1 + len(_USUAL_DEVIATION)
    columns = np.column_stack([np.zeros_like(kinds), 1 + kinds, first_variable + variables])
    spreads = np.tile([_SPREAD_OF_ALL, _SPREAD_OF_KINDS, _SPREAD_OF_VARIABLES], len(kinds))
    rows = np.repeat(np.arange(len(kinds)), 3)
    shape = len(kinds), first_variable + n_variables
    shared = sparse.csr_array((spreads, (rows, columns.ravel())), shape)
    return _Prior(mean, _SPREAD_OF_GROUPS[kinds] ** 2, shared)


def _newton_step(
    likelihood: Likelihood,
    coefficients: np.ndarray,
    predictor: np.ndarray,
    penalties: np.ndarray,
    covariance: Covariance | WideCovariance,
    constraints: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Take one step, halved until it lowers the penalised loss. Give β and X β."""
    gradient = likelihood.score(predictor) - penalties * coefficients
    target = coefficients + covariance.times(gradient)
    if len(constraints):
        assert isinstance(covariance, Covariance)
        target = covariance.constrain(target, constraints)
    target_predictor = likelihood.design.times(target)
    loss = likelihood.loss(predictor) + penalties @ coefficients**2 / 2
    for _ in range(20):
        if likelihood.loss(target_predictor) + penalties @ target**2 / 2 <= loss + 1e-9:
            break
        target = (target + coefficients) / 2
        target_predictor = (target_predictor + predictor) / 2
    return target, target_predictor


def _fellner_schall_step(
    penalty_paid: np.ndarray,
    freedom: np.ndarray,
    log_variances: np.ndarray,
    prior: _Prior,
) -> np.ndarray:
    """Give the change in each group's log variance.

    At the best variance, the penalty that a group pays equals its effective degrees of freedom.
    With no prior, this step would multiply the variance by the ratio of the two.
    """
    penalty_paid = penalty_paid.clip(1e-9)
    freedom = freedom.clip(1e-9)
    gradient = (penalty_paid - freedom) / 2
    log_ratio = np.log(penalty_paid / freedom)
    curvature = np.divide(gradient, log_ratio, out=freedom / 2, where=np.abs(log_ratio) > 1e-6)

    # Newton's step solves (I + Σ C) step = target, for the prior's covariance Σ and the curvatures
    # C. Woodbury's identity leaves one equation for each column of Z, and not for each group.
    own, shared = prior.own, prior.shared
    target = own * gradient + shared @ (gradient @ shared) + prior.mean - log_variances
    damping = 1 / (1 + own * curvature)
    weighted = shared.T * (curvature * damping)
    system = (weighted @ shared).toarray() + np.eye(shared.shape[1])
    root = linalg.cho_factor(system, check_finite=False)
    return damping * (target - shared @ linalg.cho_solve(root, weighted @ target))


def best_variables(design: Design, solutions: list[Solution], n_variables: int) -> list[int]:
    """Choose by forward selection the variables that best imitate some fitted models.

    Their smooth predictions are a less noisy target than the outcomes. Variable 0 is the intercept.
    """
    grams = [design.gram(fit.weights) for fit in solutions]
    pairs = list(zip(grams, solutions, strict=True))
    # A variable that stands in for others needs a larger effect than it had beside them.
    hessians = np.array([gram + np.diag(fit.penalties / 10) for gram, fit in pairs])
    targets = np.array([gram @ fit.coefficients[:, None] for gram, fit in pairs])

    def gain(variable: int) -> float:
        own = design.coefficients_of(variable)
        return np.sum(targets[:, own] * np.linalg.solve(hessians[:, own, own], targets[:, own]))

    remaining = list(range(1, len(design.locations)))
    chosen = [0]
    for _ in range(n_variables):
        last = design.coefficients_of(chosen[-1])
        explained = np.linalg.solve(hessians[:, last, last], hessians[:, last]).mT
        targets -= explained @ targets[:, last]
        hessians -= explained @ hessians[:, last]
        chosen.append(max(remaining, key=gain))
        remaining.remove(chosen[-1])
    return sorted(chosen[1:])
