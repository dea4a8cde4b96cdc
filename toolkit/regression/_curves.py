"""Fitting an additive model to encoded columns, which gives a curve for each variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkit.regression._design import Design, interpolate
from toolkit.regression._solver import Likelihood, Solution, best_variables, solve
from toolkit.regression._terms import Term, basis_of, learn_term
from toolkit.runtime.parallel import serial_algebra
from toolkit.tables.encoding import Column

_MOST_KNOTS = 20
_MOST_BENDS = 8


@dataclass(frozen=True)
class Curve:
    """One variable's fitted effects. A model of several outcomes has a row for each."""

    term: Term
    effects: np.ndarray  # outcomes × slots
    errors: np.ndarray  # their standard errors
    counts: np.ndarray  # the training rows in each slot

    def at(self, values: np.ndarray) -> np.ndarray:
        """Give the effects of some encoded values, outcomes × rows."""
        locations = self.term.locate(values)
        return np.array([interpolate(locations, effects) for effects in self.effects])

    @property
    def importance(self) -> float:
        """The size of the effect, on average over the training rows and the outcomes."""
        return float(np.average(np.abs(self.effects).mean(axis=0), weights=self.counts))


class AdditiveFit(NamedTuple):
    """An intercept for each outcome, and the curves that are added to it."""

    intercepts: np.ndarray
    curves: list[Curve]

    def predictor(self, values: np.ndarray) -> np.ndarray:
        """Add up the effects of encoded rows. The result is outcomes × rows."""
        totals = np.repeat(self.intercepts[:, None], values.shape[1], axis=1)
        for curve in self.curves:
            totals += curve.at(values[curve.term.position])
        return totals


def fit_curves(
    columns: tuple[Column, ...],
    values: np.ndarray,
    outcomes: np.ndarray,
    is_binary: bool,
    directions: dict[int, int],
    n_variables: int | None = None,
    patients: np.ndarray | None = None,
) -> AdditiveFit:
    """Fit a model to each row of `outcomes`, all on the same variables and knots.

    `directions` maps a column's position to 1 if its curve must rise, or -1 if it must fall.
    """
    with serial_algebra():
        shared = _shared.get() or SharedFits()
        inputs = _Inputs(columns, is_binary, directions, outcomes, values, patients)
        problem, solutions = shared.fit(inputs)
        if n_variables is not None and n_variables < len(problem.terms):
            chosen = best_variables(problem.design, solutions, n_variables)
            terms = [problem.terms[variable - 1] for variable in chosen]
            problem = _Problem(terms, values, problem.n_bends)
            solutions = problem.solve(inputs)
        intercepts = np.array([solution.coefficients[0] for solution in solutions])
        return AdditiveFit(intercepts, problem.curves(solutions, directions))


class _Inputs(NamedTuple):
    """All that a fit on every variable depends on."""

    columns: tuple[Column, ...]
    is_binary: bool
    directions: dict[int, int]
    outcomes: np.ndarray
    values: np.ndarray
    patients: np.ndarray | None

    def equals(self, other: "_Inputs") -> bool:
        return (
            self[:3] == other[:3]
            and np.array_equal(self.outcomes, other.outcomes)
            and np.array_equal(np.asarray(self.patients), np.asarray(other.patients))
            and np.array_equal(self.values.view(np.int64), other.values.view(np.int64))  # NaN too
        )


class _Solved(NamedTuple):
    problem: "_Problem"
    solutions: list[Solution]


class SharedFits:
    """Lets the models that start from the same additive model fit it once between them.

    A points score and a risk tree each imitate one, and a model of the best few variables chooses
    them from one. Inside `with shared.in_use():`, the two fits that were last needed are kept.
    """

    def __init__(self) -> None:
        self._kept: list[tuple[_Inputs, _Solved]] = []

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)

    def fit(self, inputs: _Inputs) -> _Solved:
        found = next((each for each in self._kept if each[0].equals(inputs)), None)
        found = found or (inputs, _solve_afresh(inputs))
        self._kept = [found, *(each for each in self._kept if each is not found)][:2]
        return found[1]


_shared: ContextVar[SharedFits | None] = ContextVar("shared", default=None)


def _solve_afresh(inputs: _Inputs) -> _Solved:
    columns, values = inputs.columns, inputs.values
    # A step costs the cube of the number of coefficients, so a wide table gets simpler curves.
    n_varying = max(int(_varies(values).sum()), 1)
    n_knots = int(np.clip(900 // n_varying, 8, _MOST_KNOTS))
    n_bends = int(np.clip(300 // n_varying, 2, _MOST_BENDS))
    if n_varying > 300:
        n_knots = 4
        n_bends = 1
    learned = (learn_term(i, column, values[i], n_knots) for i, column in enumerate(columns))
    problem = _Problem([term for term in learned if term is not None], values, n_bends)
    return _Solved(problem, problem.solve(inputs))


def _varies(values: np.ndarray) -> np.ndarray:
    """Mark the columns that are neither constant nor empty."""
    is_missing = np.isnan(values)
    is_partly_missing = is_missing.any(axis=1) & ~is_missing.all(axis=1)
    return is_partly_missing | (values.min(axis=1) < values.max(axis=1))


class _Problem:
    """Some terms laid over the training rows. The design's variable 0 is the intercept."""

    def __init__(self, terms: list[Term], values: np.ndarray, n_bends: int) -> None:
        self.terms = terms
        self.n_bends = n_bends
        locations = np.zeros((len(terms) + 1, values.shape[1]))
        self.counts = []
        self.bases = []
        for variable, term in enumerate(terms, start=1):
            locations[variable] = term.locate(values[term.position])
            self.counts.append(term.slot_counts(locations[variable]))
            self.bases.append(basis_of(term, self.counts[-1], n_bends))
        self.design = Design(locations, [np.ones((1, 1)), *(basis.shapes for basis in self.bases)])

    def solve(self, inputs: _Inputs) -> list[Solution]:
        kinds = np.array([kind for basis in self.bases for kind in basis.kinds], dtype=int)
        constraints = self._constraints(inputs.directions)
        return [
            solve(
                Likelihood(self.design, outcome, inputs.is_binary, inputs.patients),
                kinds,
                constraints,
            )
            for outcome in inputs.outcomes
        ]

    def _constraints(self, directions: dict[int, int]) -> np.ndarray:
        """Make a row for each step from one knot to the next that must not be negative."""
        n_coefficients = self.design.first_coefficient[-1]
        blocks = [np.zeros((0, n_coefficients))]
        for variable, (term, basis) in enumerate(zip(self.terms, self.bases, strict=True), start=1):
            if term.position in directions:
                steps = np.diff(basis.shapes[: len(term.knots)], axis=0)
                block = np.zeros((len(steps), n_coefficients))
                block[:, self.design.coefficients_of(variable)] = directions[term.position] * steps
                blocks.append(block)
        return np.vstack(blocks)

    def curves(self, solutions: list[Solution], directions: dict[int, int]) -> list[Curve]:
        """Turn coefficients into the effect at each slot, with its standard error."""
        curves = []
        for index, term in enumerate(self.terms):
            own = self.design.coefficients_of(index + 1)
            shapes = self.bases[index].shapes
            effects = np.array([shapes @ fit.coefficients[own] for fit in solutions])
            errors = np.array([fit.covariance.errors(own, shapes) for fit in solutions])
            if term.position in directions:  # rounding error must not reverse a flat stretch
                sign = directions[term.position]
                at_knots = effects[:, : len(term.knots)]
                at_knots[:] = sign * np.maximum.accumulate(sign * at_knots, axis=1)
            curves.append(Curve(term, effects, errors, self.counts[index].round()))
        return curves
