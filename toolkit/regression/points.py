"""A points score: a few yes/no items with whole points, and a table from the total to the risk."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from toolkit.regression._curves import AdditiveFit, fit_curves
from toolkit.regression._items import Imitation, Item, candidates
from toolkit.regression._risks import OneAgainstRest
from toolkit.runtime.parallel import serial_algebra
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.encoding import Column
from toolkit.tables.explanation import Explanation, answer_text, one_row
from toolkit.tables.outcomes import split_groups
from toolkit.tables.types import ColumnLike, Groups, RowLike, TableLike
from toolkit.tables.wording import counted, exact_percent, mark_simulated

_YES_NO = ("no (0)", "yes (1)")
_LOWEST_RISK = 1e-5
_MOST_LISTED = 4  # levels in one band of the card


class Card(NamedTuple):
    """The score of one class."""

    items: list[Item]
    points: np.ndarray  # for each item
    risks: np.ndarray  # for each total, from 0
    counts: np.ndarray  # the training rows with each total

    def totals(self, columns: tuple[Column, ...], values: np.ndarray) -> np.ndarray:
        """Add up the points of encoded rows."""
        totals = np.zeros(values.shape[1], dtype=int)
        for item, points in zip(self.items, self.points, strict=True):
            totals += points * item.answers(columns[item.position], values[item.position])
        return totals


class PointsClassifier(OneAgainstRest):
    """A score that can be added up by hand, like APACHE II, learned from a table.

    Each item is a yes/no question, such as "age ≥ 70", and is worth 1 to 5 points. Thresholds are
    round numbers in the column's own unit. The items and points are those that best imitate an
    `AdditiveClassifier`, whose smooth risks are less noisy than the outcomes themselves.

    The card states what a missing value scores, and a level that was not seen in training scores
    the same. With more than two classes, each has a card against the rest, and the cards' risks are
    divided by their sum.

    Parameters
    ----------
    n_items : int, default=10
        The most items on the card. Fewer are used if more would add next to nothing.
    positive : label, default=None
        The class whose risk the card gives. By default it is 1, True or yes, or else the rarest.

    Attributes
    ----------
    card_ : DataFrame
        A row for each item: its "variable", the "item" in words, the "points" for a yes, and the
        points "if missing". With more than two classes, this and the next two also have a "class".
    bands_ : DataFrame
        The same card as it is printed: for each "variable", the "points" of each "answer". Exactly
        one answer of a variable applies to a patient.
    risks_ : DataFrame
        Each "total", its "risk", and the training "patients" who had it. The risks are rounded as
        they are printed, and `predict_proba` gives exactly these.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    positive_class_ : label
        The positive class.
    used_columns_ : list
        The columns on the card. New rows need no others.

    Examples
    --------
    >>> from toolkit import datasets
    >>> data = datasets.load_wdbc()
    >>> model = PointsClassifier(n_items=3).fit(data.X, data.y)
    >>> model.card_[["item", "points"]]
                              item  points
    0            mean texture ≥ 18       2
    1        worst perimeter ≥ 100       3
    2  worst concave points ≥ 0.17       4
    >>> model.points(data.X[18:21]).tolist()
    [9, 0, 0]
    """

    def __init__(self, n_items: int = 10, *, positive: Hashable = None) -> None:
        self.n_items = n_items
        self.positive = positive

    def fit(self, X: TableLike, y: ColumnLike, groups: Groups = None) -> Self:
        """Choose the items and their points, and fit the risk of each total.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training table. It may hold text, categories, dates and missing values.
        y : array-like of shape (n_rows,)
            Each row's class.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. A patient's similar rows then do not count as independent evidence.

        Returns
        -------
        PointsClassifier
            This model, fitted.
        """
        check_number("n_items", self.n_items, 1, whole=True)
        X, patients = split_groups(X, groups)
        values, classes = self._learn_table(X, y)
        outcomes = self._outcomes(classes.codes)
        teacher = fit_curves(self.encoder_.columns, values, outcomes, True, {}, patients=patients)
        self._imitate(teacher, values)
        return self

    def _imitate(self, teacher: AdditiveFit, values: np.ndarray) -> None:
        columns = self.encoder_.columns
        self.cards_ = []
        with serial_algebra():
            for outcome, log_odds in enumerate(teacher.predictor(values)):
                offered = candidates(teacher.curves, columns, values, outcome)
                imitation = Imitation(offered.design, log_odds)
                chosen = sorted(imitation.choose(self.n_items))
                points = imitation.whole_points(chosen)
                card = _positive_card([offered.item(number) for number in chosen], points)
                totals = card.totals(columns, values)
                counts = np.bincount(totals, minlength=card.points.sum() + 1)
                expected = np.bincount(totals, expit(log_odds), len(counts))
                self.cards_.append(card._replace(risks=_risks(counts, expected), counts=counts))

    def _used_positions(self) -> list[int]:
        return [item.position for card in self.cards_ for item in card.items]

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return np.array([card.totals(self.encoder_.columns, values) for card in self.cards_]).T

    def _predict_encoded(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(self.cards_, self._totals(values).T, strict=True)
        return self._probabilities(np.array([card.risks[totals] for card, totals in pairs]))

    def points(self, X: TableLike) -> pd.Series | pd.DataFrame:
        """Add up each row's points.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows. A DataFrame needs only the columns in `used_columns_`.

        Returns
        -------
        Series or DataFrame
            The totals, with the index of `X`. With more than two classes, a column for each.
        """
        totals = self._by_parts(X, self._totals)
        index = as_frame(X).index
        if len(self.cards_) == 1:
            return pd.Series(totals[:, 0], index, name="points")
        return pd.DataFrame(totals, index, self.classes_)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Look up each row's total in the table of risks.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows. A DataFrame needs only the columns in `used_columns_`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`. None is exactly 0 or 1.
        """
        return self._by_parts(X, self._predict_encoded)

    @property
    def card_(self) -> pd.DataFrame:
        """The items and their points."""
        check_is_fitted(self)
        tables = []
        for card in self.cards_:
            rows = []
            for item, points in zip(card.items, card.points.tolist(), strict=True):
                column = self.encoder_.columns[item.position]
                if_missing = points if item.if_missing else 0
                rows.append((column.name, _item_text(item, column), points, if_missing))
            tables.append(pd.DataFrame(rows, columns=["variable", "item", "points", "if missing"]))
        return mark_simulated(self._by_class(tables), self)

    @property
    def bands_(self) -> pd.DataFrame:
        """The points for each answer to each variable."""
        check_is_fitted(self)
        tables = []
        for card in self.cards_:
            rows = []
            for position in sorted({item.position for item in card.items}):
                column = self.encoder_.columns[position]
                rows += [(column.name, *band) for band in _bands(card, position, column)]
            tables.append(pd.DataFrame(rows, columns=["variable", "answer", "points"]))
        return mark_simulated(self._by_class(tables), self)

    @property
    def risks_(self) -> pd.DataFrame:
        """The risk for each total."""
        check_is_fitted(self)
        tables = [
            pd.DataFrame({"total": range(len(risks)), "risk": risks, "patients": counts})
            for _, _, risks, counts in self.cards_
        ]
        return mark_simulated(self._by_class(tables), self)

    def explain(self, row: RowLike) -> Explanation:
        """Fill in the card for one patient.

        Parameters
        ----------
        row : Series, dict or DataFrame of one row
            The patient.

        Returns
        -------
        Explanation
            Text. Its `.table` has each "variable", "value" and "points", and its `.prediction` is
            the predicted class. With more than two classes, the card is that of this class.
        """
        row = one_row(row)
        values = self._encode(row)
        given = self.encoder_.align(row, type(self).__name__, self._used)
        probabilities = self._predict_encoded(values)
        predicted = self.decide(probabilities)[0]
        outcome = predicted if len(self.cards_) > 1 else 0
        card = self.cards_[outcome]

        rows = []
        for position in sorted({item.position for item in card.items}):
            column = self.encoder_.columns[position]
            value = given.iloc[0, position]
            points = _points_of(card, position, column, values[position])[0]
            rows.append((column.name, "missing" if pd.isna(value) else value, points))
        table = pd.DataFrame(rows, columns=["variable", "value", "points"], dtype=object)
        table = mark_simulated(table.astype({"points": int}), self)
        total = int(table["points"].sum())
        lines = [
            f"Prediction: {self._verdict(probabilities[0])}",
            *(f"  {points:+d}  {name}: {answer_text(value)}" for name, value, points in rows),
            f"Total: {counted(total, 'point')}, for a risk of {self._modelled[outcome]} of "
            f"{exact_percent(card.risks[total])}",
        ]
        return Explanation.of(lines, self.classes_[predicted], table)


def _positive_card(items: list[Item], points: np.ndarray) -> Card:
    """Drop the items that score nothing, and turn round those that would subtract."""
    kept = [
        item if worth > 0 else item.opposite()
        for item, worth in zip(items, points, strict=True)
        if worth != 0
    ]
    sizes = np.abs(points[points != 0])
    return Card(kept, sizes // max(np.gcd.reduce(sizes), 1), np.empty(0), np.empty(0))


def _risks(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Fit a logistic curve to the events expected at each total, and round it for printing."""
    totals = np.arange(len(counts))
    design = np.column_stack([np.ones(len(totals)), totals - np.average(totals, weights=counts)])
    coefficients = np.array([logit(expected.sum() / counts.sum()), 0.0])
    ridge = np.diag([1e-9, 1e-3])
    for _ in range(50):
        risks = expit(design @ coefficients)
        hessian = design.T * (counts * risks * (1 - risks)) @ design + ridge
        gradient = design.T @ (expected - counts * risks) - ridge @ coefficients
        step = np.linalg.solve(hessian, gradient)
        coefficients += step / max(1, np.abs(design @ step).max() / 4)  # a long step can overshoot
        if np.abs(step).max() < 1e-9:
            break
    risks = expit(design @ coefficients).clip(_LOWEST_RISK, 1 - _LOWEST_RISK)
    # A tenth of a percent, or two significant digits for a risk close to 0 or 1.
    decimals = (1 - np.floor(np.log10(np.minimum(risks, 1 - risks)))).clip(3, 5).astype(int)
    return np.array(
        [round(float(risk), n) for risk, n in zip(risks, decimals.tolist(), strict=True)]
    )


def _value_text(column: Column, value: float) -> str:
    decoded = column.decode(value)
    if isinstance(decoded, pd.Timestamp) and decoded.tz is None and decoded == decoded.normalize():
        return str(decoded.date())
    if isinstance(decoded, pd.Timedelta):
        return f"{decoded / pd.Timedelta(days=1):.10g} days"
    return f"{decoded:.15g}" if isinstance(decoded, float) else answer_text(decoded)


def _item_text(item: Item, column: Column) -> str:
    if item.is_yes_no and item.threshold is not None:
        return f"{column.name} is {_YES_NO[not item.negated]}"
    if item.threshold is not None:
        sign = "<" if item.negated else "≥"
        return f"{column.name} {sign} {_value_text(column, item.threshold)}"
    if not item.levels:
        return f"{column.name} is known" if item.negated else f"{column.name} is missing"
    others = [code for code in range(len(column.levels)) if code not in item.levels]
    if item.negated and len(others) > len(item.levels):
        return f"{column.name} is not {_levels_text(column, item.levels)}"
    return f"{column.name} is {_levels_text(column, others if item.negated else item.levels)}"


def _levels_text(column: Column, codes: Sequence[int]) -> str:
    return " or ".join(_value_text(column, code) for code in codes)


def _run_text(column: Column, codes: list[int]) -> str:
    if len(codes) <= 2:
        return _levels_text(column, codes)
    return f"from {_value_text(column, codes[0])} to {_value_text(column, codes[-1])}"


def _points_of(card: Card, position: int, column: Column, values: np.ndarray) -> list[int]:
    """Add up the points that one variable gives to each of some encoded values."""
    pairs = zip(card.items, card.points, strict=True)
    scored = [n * item.answers(column, values) for item, n in pairs if item.position == position]
    return np.sum(scored, axis=0).tolist()


def _bands(card: Card, position: int, column: Column) -> list[tuple[str, int]]:
    """List the answers to one variable, each with its points. The last is "missing"."""
    by_level = np.array(_points_of(card, position, column, np.arange(len(column.levels))))
    if column.kind == "ordered":
        runs = np.split(np.arange(len(by_level)), np.flatnonzero(np.diff(by_level)) + 1)
        bands = [(_run_text(column, run.tolist()), int(by_level[run[0]])) for run in runs]
    elif column.levels:
        groups = [np.flatnonzero(by_level == points) for points in pd.unique(by_level)]
        largest = max(groups, key=len)
        bands = [
            (_levels_text(column, codes.tolist()), int(by_level[codes[0]]))
            for codes in groups
            if codes is not largest or len(codes) <= _MOST_LISTED
        ]
        if len(largest) > _MOST_LISTED:
            bands.append(("any other known level", int(by_level[largest[0]])))
    else:
        own = [item for item in card.items if item.position == position]
        thresholds = sorted({item.threshold for item in own if item.threshold is not None})
        edges = [_value_text(column, threshold) for threshold in thresholds]
        answers = ["any value"]
        if edges and own[0].is_yes_no:
            answers = list(_YES_NO)
        elif edges:
            between = [f"{low} to < {high}" for low, high in pairwise(edges)]
            answers = [f"< {edges[0]}", *between, f"≥ {edges[-1]}"]
        points = _points_of(card, position, column, np.array([-np.inf, *thresholds]))
        bands = list(zip(answers, points, strict=True))
    return [*bands, ("missing", _points_of(card, position, column, np.array([np.nan]))[0])]
