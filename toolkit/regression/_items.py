"""The yes/no items of a points score: the candidates, and the search among them."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from toolkit.regression._curves import Curve
from toolkit.regression._design import Design
from toolkit.tables.checks import FEWEST_SHOWN
from toolkit.tables.encoding import Column

_MOST_POINTS = 5
_MOST_THRESHOLDS = 20  # candidates in one column
_LEAST_GAIN = 1e-3  # of the variance of the log odds, for an item to be worth asking
_MOST_NAMED = 4  # levels in one item
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Item:
    """A yes/no question about one column: is it at least `threshold`, or among `levels`?

    With neither, no known value answers yes. `negated` reverses the answer for known values, and
    `if_missing` is the answer for a missing value or an unseen level.
    """

    position: int
    threshold: float | None = None
    levels: tuple[int, ...] = ()
    negated: bool = False
    if_missing: bool = False
    is_yes_no: bool = False  # the column holds the numbers 0 and 1, and is described as no and yes

    def answers(self, column: Column, values: np.ndarray) -> np.ndarray:
        """Answer the question for some encoded values."""
        if self.threshold is None:
            holds = np.isin(values, self.levels)
        else:
            holds = values >= lower_edge(self.threshold)
        return np.where(is_unknown(column, values), self.if_missing, holds != self.negated)

    def opposite(self) -> "Item":
        """Make the item that always has the other answer."""
        return replace(self, negated=not self.negated, if_missing=not self.if_missing)


def lower_edge(threshold: float) -> float:
    """Give the least number that counts as the threshold: 0.7 in single precision is below 0.7."""
    tolerance = 1e-7 * abs(threshold)
    if tolerance >= 0.1:
        return threshold
    single = float(np.float32(threshold))
    return single if 0 < threshold - single < tolerance else threshold


def is_unknown(column: Column, values: np.ndarray) -> np.ndarray:
    """Mark the missing values and the unseen levels."""
    return ~(values >= 0) if column.levels else np.isnan(values)


class Candidates(NamedTuple):
    """The items that a score may use. Each is a column of the design, after the intercept's."""

    questions: list[tuple[Item, bool]]  # each with its answer for a missing value
    design: Design

    def item(self, column: int) -> Item:
        """Give the item of one of the design's columns."""
        question, if_missing = self.questions[column - 1]
        return replace(question, if_missing=if_missing)


def candidates(
    curves: list[Curve], columns: tuple[Column, ...], values: np.ndarray, outcome: int
) -> Candidates:
    """List the items for the variables of an additive model."""
    n_rows = values.shape[1]
    fewest = min(FEWEST_SHOWN, n_rows // 10) or 1  # patients who give each answer
    items: list[tuple[Item, bool]] = []
    locations = [np.zeros(n_rows)]
    bases = [np.ones((1, 1))]
    for curve in curves:
        position = curve.term.position
        if curve.term.is_nominal:
            questions, answers, bands = _level_questions(curve, values[position], outcome)
        else:
            questions, answers, bands = _threshold_questions(
                curve, columns[position], values[position]
            )
        # The last slot is for a missing value, and the last question asks only about that.
        slots = np.where(np.isnan(values[position]), answers.shape[1], bands)
        counts = np.bincount(slots, minlength=answers.shape[1] + 1)
        questions.append(Item(position, is_yes_no=curve.term.is_yes_no))
        answers = np.vstack([answers, np.zeros(answers.shape[1])])

        # Each question is offered with either answer for a missing value. Where training says
        # little of missing values, they take only the more common answer.
        n_known_yes = answers @ counts[:-1]
        is_yes_common = n_known_yes > counts[:-1].sum() / 2
        n_yes = n_known_yes[:, None] + [0, counts[-1]]
        is_offered = (fewest <= n_yes) & (n_yes <= n_rows - fewest)
        if counts[-1] < fewest:
            is_offered &= is_yes_common[:, None] == [False, True]
        numbers, if_missing = np.nonzero(is_offered)
        if len(numbers):
            pairs = zip(numbers.tolist(), if_missing.tolist(), strict=True)
            items += [(questions[number], bool(answer)) for number, answer in pairs]
            locations.append(slots)
            bases.append(np.vstack([answers[numbers].T, if_missing]))
    return Candidates(items, Design(np.array(locations, dtype=float), bases))


class _Questions(NamedTuple):
    """The questions about one column. Values in the same band answer them all alike."""

    items: list[Item]
    answers: np.ndarray  # items × bands
    bands: np.ndarray  # each row's


def _level_questions(curve: Curve, values: np.ndarray, outcome: int) -> _Questions:
    """Ask about each level alone, and about the few of highest or lowest risk together."""
    codes = curve.term.knots.astype(int)
    by_risk = codes[np.argsort(curve.effects[outcome, : len(codes)], kind="stable")].tolist()
    sets = [[code] for code in codes.tolist()]
    for size in range(2, min(_MOST_NAMED, len(codes) // 2) + 1):
        sets += [by_risk[:size], by_risk[-size:]]
    items = [Item(curve.term.position, levels=tuple(sorted(levels))) for levels in sets]
    answers = np.array([[*np.isin(codes, levels), False] for levels in sets])
    bands = np.minimum(curve.term.locate(values), len(codes))  # the rare levels share the last
    return _Questions(items, answers, bands.astype(np.intp))


def _threshold_questions(curve: Curve, column: Column, values: np.ndarray) -> _Questions:
    """Ask whether a value reaches each of some round thresholds."""
    term = curve.term
    thresholds = [1.0] if term.is_yes_no else _thresholds(column, values[~np.isnan(values)])
    items = [Item(term.position, threshold, is_yes_no=term.is_yes_no) for threshold in thresholds]
    answers = np.arange(len(items) + 1) > np.arange(len(items))[:, None]
    edges = [lower_edge(threshold) for threshold in thresholds]
    return _Questions(items, answers, np.searchsorted(edges, values, "right"))


def _thresholds(column: Column, known: np.ndarray) -> list[float]:
    """Take the roundest number between each quantile and the next, in the column's own unit."""
    proportions = 0.005 + 0.99 * (1 - np.cos(np.linspace(0, np.pi, _MOST_THRESHOLDS + 1))) / 2
    ordered = np.sort(known)
    quantiles = np.unique(ordered[np.rint(proportions * (len(known) - 1)).astype(int)]).tolist()
    if column.levels:
        return quantiles[1:]
    if column.kind == "number":
        return [_roundest(low, high) for low, high in pairwise(quantiles)]
    days = [seconds / _SECONDS_PER_DAY for seconds in quantiles]
    return [_roundest(low, high) * _SECONDS_PER_DAY for low, high in pairwise(days)]


def _roundest(low: float, high: float) -> float:
    """Find the roundest number that is above `low` and at most `high`.

    >>> _roundest(63, 72), _roundest(1.21, 1.58), _roundest(0, 1), _roundest(-3, 0.2)
    (70.0, 1.5, 1.0, 0.0)
    """
    if low < 0 <= high:
        return 0.0
    size = max(abs(low), abs(high))
    slack = 1e-6 * size
    largest = math.floor(math.log10(size))
    for exponent in range(largest, max(largest - 16, -300), -1):
        for digit in (5, 1):
            step = digit * 10.0**exponent
            middle = round((low / 2 + high / 2) / step)
            for multiple in (middle, middle + 1):
                if not low - slack <= multiple * step <= high + slack:  # a quick first look
                    continue
                number = float(f"{multiple * digit}e{exponent}")
                if low < lower_edge(number) <= high:
                    return number
    return high


class Imitation:
    """Weighted least squares of an additive model's log odds on a few of the candidate items.

    Items are numbered as the design's columns, so 0 is the intercept. Only the rows of the Gram
    matrix that belong to chosen items are ever computed.
    """

    def __init__(self, design: Design, log_odds: np.ndarray) -> None:
        self.design = design
        log_odds = log_odds.clip(-8, 8)
        weights = expit(log_odds) * expit(-log_odds)
        self.weights = weights / weights.sum()
        centred = log_odds - self.weights @ log_odds
        self.variance = self.weights @ centred**2
        self.with_target = design.transposed_times(self.weights * centred)
        self.means = design.transposed_times(self.weights)
        self._rows: dict[int, np.ndarray] = {}

    def covariances(self, items: list[int]) -> np.ndarray:
        """Give the covariances of some items with every item."""
        for item in items:
            if item not in self._rows:
                answers = self.design.times(np.arange(len(self.means)) == item)
                products = self.design.transposed_times(self.weights * answers)
                self._rows[item] = products - self.means[item] * self.means
        return np.reshape([self._rows[item] for item in items], (len(items), len(self.means)))

    def gains(self, chosen: list[int]) -> np.ndarray:
        """Give the variance that each item would explain beyond the chosen ones."""
        covariances = self.covariances(chosen)
        slopes = np.linalg.solve(covariances[:, chosen], covariances)
        variances = self.means * (1 - self.means) - np.sum(slopes * covariances, axis=0)
        with_residual = self.with_target - self.with_target[chosen] @ slopes
        gains = with_residual**2 / np.where(variances > 1e-9, variances, np.inf)
        return np.round(gains / (self.variance + 1e-12), 10)  # so that ties go to the first item

    def choose(self, n_items: int) -> list[int]:
        """Add the best item while there is room, then swap items while that helps."""
        chosen: list[int] = []
        while len(chosen) < n_items:
            gains = self.gains(chosen)
            if gains.max() < _LEAST_GAIN:
                break
            chosen.append(int(gains.argmax()))
        for _ in range(10):
            before = list(chosen)
            for index, item in enumerate(before):
                gains = self.gains(chosen[:index] + chosen[index + 1 :])
                if gains.max() > gains[item]:
                    chosen[index] = int(gains.argmax())
            if chosen == before:
                break
        return chosen

    def whole_points(self, chosen: list[int]) -> np.ndarray:
        """Round the items' coefficients at many scales, and improve the best by single points."""
        if not chosen:
            return np.zeros(0, dtype=int)
        covariances = self.covariances(chosen)[:, chosen]
        with_target = self.with_target[chosen]

        def explained(points: np.ndarray) -> np.ndarray:
            variances = np.sum(points @ covariances * points, axis=-1)
            return (points @ with_target).clip(0) ** 2 / np.maximum(variances, 1e-12)

        coefficients = np.linalg.solve(covariances, with_target)
        scales = np.linspace(1, 1.6 * _MOST_POINTS, 60) / np.abs(coefficients).max()
        trials = np.rint(np.outer(scales, coefficients)).clip(-_MOST_POINTS, _MOST_POINTS)
        one_point = np.eye(len(chosen))
        best = -np.inf
        while explained(trials).max() > best + 1e-12:
            points = trials[np.argmax(explained(trials) >= explained(trials).max() - 1e-12)]
            best = float(explained(points))
            trials = np.vstack([points + one_point, points - one_point])
            trials = trials.clip(-_MOST_POINTS, _MOST_POINTS)
        return points.astype(int)
