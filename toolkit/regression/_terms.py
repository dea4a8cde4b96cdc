"""The terms of an additive model: where a variable's knots lie, and which shapes it can take."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.tables.checks import FEWEST_SHOWN, safe_to_name
from toolkit.tables.encoding import Column
from toolkit.tables.thresholds import between_values

# The kinds of coefficient. Those of one kind in one variable share a penalty.
TREND, CURVATURE, LEVEL, MISSING = range(4)

_TAIL = 0.005  # a curve is flat beyond this proportion of the patients, at each end
_MOST_LEVELS = 100
_BLOCK_SIZE = 1024  # values that fit in the processor's fastest cache


@dataclass(frozen=True)
class Term:
    """One variable of an additive model.

    Its slots are its knots, then "missing", then "any other level", whose effect is always 0.
    """

    position: int  # of the column in the table
    knots: np.ndarray  # encoded values, in rising order
    is_nominal: bool
    is_yes_no: bool  # a number that is always 0 or 1

    @property
    def missing_slot(self) -> int:
        return len(self.knots)

    def locate(self, values: np.ndarray) -> np.ndarray:
        """Give each value's slot, with a fraction if the value lies between two knots."""
        locations = np.empty(len(values))
        knots = np.array(self.knots, dtype=float)
        _locate(np.require(values, float, ["C", "W"]), knots, self.is_nominal, locations)
        return locations

    def slot_counts(self, locations: np.ndarray) -> np.ndarray:
        """Count the rows in each slot. A row between two knots is divided between them."""
        below = locations.astype(np.intp)
        n_slots = len(self.knots) + 2
        passed_on = np.bincount(below, locations - below, n_slots)
        counts = np.bincount(below, minlength=n_slots) - passed_on
        counts[1:] += passed_on[:-1]
        return counts


@kernel
def _locate(values: np.ndarray, knots: np.ndarray, is_nominal: bool, locations: np.ndarray) -> None:
    """Try every knot on every value. Unlike a search, that takes several values at once."""
    for start in range(0, len(values), _BLOCK_SIZE):
        block = values[start : start + _BLOCK_SIZE]
        found = locations[start : start + _BLOCK_SIZE]
        for row in range(len(block)):
            found[row] = len(knots) + 1 if is_nominal else 0
        for slot in range(len(knots)):
            knot = knots[slot]
            slope = 1 / (knots[slot + 1] - knot) if slot + 1 < len(knots) else 0.0
            for row in range(len(block)):
                is_reached = block[row] == knot if is_nominal else block[row] >= knot
                fraction = slope * (block[row] - knot)
                fraction = fraction if fraction <= 1 else 0.0  # which also catches an overflow
                found[row] = slot + fraction if is_reached else found[row]
        for row in range(len(block)):
            found[row] = len(knots) if np.isnan(block[row]) else found[row]


class Basis(NamedTuple):
    """The shapes of which a term's effect is a weighted sum. Each has a mean of 0 over the rows."""

    shapes: np.ndarray  # slots × coefficients
    kinds: np.ndarray  # the kind of each coefficient


def learn_term(position: int, column: Column, values: np.ndarray, n_knots: int) -> Term | None:
    """Place a column's knots. Give None for a column that cannot tell patients apart."""
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) == 0:
        return None
    is_yes_no = column.kind == "number" and np.array_equal(distinct, [0, 1])
    if column.kind == "nominal":
        too_rare = np.sort(counts)[-_MOST_LEVELS - 1] if len(counts) > _MOST_LEVELS else 0
        knots = distinct[safe_to_name(counts) & (counts > too_rare)]
    elif is_yes_no or (column.kind == "ordered" and len(distinct) <= _MOST_LEVELS):
        knots = distinct
    else:
        knots = _quantile_knots(distinct, counts, n_knots, is_private=not column.levels)
    if len(knots) + (len(known) < len(values)) < 2 or len(knots) == 0:
        return None
    return Term(position, knots, column.kind == "nominal", is_yes_no)


def _quantile_knots(
    distinct: np.ndarray, counts: np.ndarray, n_knots: int, is_private: bool
) -> np.ndarray:
    """Choose knots at quantiles, which lie closer in the tails, where risk often changes most."""
    chosen = np.arange(len(distinct))
    if len(distinct) > n_knots:
        spacing = (1 - np.cos(np.linspace(0, np.pi, n_knots))) / 2
        # A value that many patients share, such as a dose of 0, must not use up all the knots.
        cumulative = np.cumsum(counts.clip(max=counts.sum() / 4))
        ranks = (_TAIL + (1 - 2 * _TAIL) * spacing) * cumulative[-1]
        chosen = np.unique(np.searchsorted(cumulative, ranks + 1e-7))
    knots = distinct[chosen]
    is_rare = counts[chosen] < FEWEST_SHOWN
    if not is_private or not is_rare.any():
        return knots
    if len(distinct) == 1:
        return np.empty(0)
    # A saved model must not hold a patient's own value, so such a knot moves toward the middle.
    gaps = np.where(chosen < len(distinct) / 2, chosen, chosen - 1)
    knots[is_rare] = between_values(distinct[gaps[is_rare]], distinct, "blurred")
    return np.unique(knots)


def basis_of(term: Term, counts: np.ndarray, n_bends: int) -> Basis:
    """Build a term's shapes from the number of rows in each slot."""
    n_knots = len(term.knots)
    proportions = counts[:n_knots] / counts[:n_knots].sum()
    parts: dict[int, np.ndarray] = {}
    if n_knots == 2:  # one coefficient, with the prior that two levels' coefficients would have
        parts[LEVEL] = 2 * (np.array([[0.0], [1.0]]) - proportions[1])
    elif term.is_nominal and n_knots > 1:
        parts[LEVEL] = (np.eye(n_knots) - proportions) * np.sqrt(2)
    elif n_knots > 2:
        parts = _curve_shapes(term.knots, proportions, n_bends)

    kinds = [kind for kind, part in parts.items() for _ in part.T]
    n_missing = counts[term.missing_slot]
    if n_missing:
        kinds.append(MISSING)
    shapes = np.zeros((len(counts), len(kinds)))
    if parts:
        at_knots = np.hstack(list(parts.values()))
        shapes[:n_knots, : at_knots.shape[1]] = at_knots
    if n_missing:
        missing = n_missing / counts[:-1].sum()
        shapes[:n_knots, -1] = -2 * missing
        shapes[term.missing_slot, -1] = 2 * (1 - missing)
        shapes[:, -1] /= (4 * missing * (1 - missing)) ** 0.25  # what is rare may matter more
    return Basis(shapes, np.array(kinds))


def _curve_shapes(
    knots: np.ndarray, proportions: np.ndarray, n_bends: int
) -> dict[int, np.ndarray]:
    """Split the curves through some knots into a trend and a smooth remainder."""

    def standardised(values: np.ndarray) -> np.ndarray:
        centred = values - proportions @ values
        return centred / np.sqrt(proportions @ centred**2)

    # The trend is a straight line in the value plus one in its rank. On a skewed variable the
    # second is close to a logarithm, so the user need not transform anything.
    value = standardised((knots - knots[0]) / (knots[-1] - knots[0]))
    rank = standardised(np.cumsum(proportions) - proportions / 2)
    trend = np.column_stack([value, rank]) / np.sqrt(2)

    # The remainder is a cubic smoothing spline on a scale between the two. Its covariance is the
    # cubed distance, less whatever a straight line explains, and its main eigenvectors are kept.
    scale = standardised(value + rank)
    line = np.column_stack([np.ones(len(knots)), scale])
    without_line = np.eye(len(knots)) - line @ (line.T * proportions)
    covariance = without_line @ np.abs(scale[:, None] - scale) ** 3 @ without_line.T
    variances, directions = np.linalg.eigh(covariance)
    kept = slice(-min(n_bends, len(knots) - 2), None)
    bends = directions[:, kept] * np.sqrt(variances[kept].clip(0))
    return {TREND: trend, CURVATURE: bends / np.sqrt((proportions @ bends**2).sum())}
