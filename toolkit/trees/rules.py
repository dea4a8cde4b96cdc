"""C4.5's rules."""

from math import lgamma, log
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from toolkit.runtime import parallel
from toolkit.tables.checks import as_frame
from toolkit.tables.explanation import Explanation, one_row
from toolkit.tables.wording import percent
from toolkit.trees._predict import first_met, sieves
from toolkit.trees._prune import Limit, select, simplify
from toolkit.trees._tree import TINY, Condition, Tree, tightest, value_text
from toolkit.trees.c45 import C45Family, Problem


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int


class C45RulesClassifier(C45Family):
    """An ordered list of rules made from a C4.5 tree (Quinlan, 1993, chapter 5).

    Each leaf's path becomes a rule and loses the conditions that it does not need. A subset is
    kept for each class, the classes with the fewest false alarms go first, and a default ends the
    list. The first rule that a patient meets decides. A gap or an unseen level meets no condition.

    The settings are `C45Classifier`'s.

    Attributes
    ----------
    rules_ : DataFrame, numbered from 1, with the default last
        "conditions", "prediction", the training "cases" that the rule decides, the "errors" among
        them, and its "confidence": the share that it gets right, drawn a little toward the class's
        overall share. That is what `predict_proba` gives.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [50, 50, 80, 80] * 10, "shock": [True, False] * 20})
    >>> y = np.where((X["age"] > 60) & X["shock"], "died", "survived")
    >>> print(C45RulesClassifier().fit(X, y).export_text())
    1. If age > 50 and shock = True then died (10 cases, confidence 88%)
    2. If age <= 50 then survived (20 cases, confidence 98%)
    3. If shock = False then survived (10 cases, confidence 96%)
    4. Otherwise survived (0 cases, confidence 75%)
    """

    def __init__(
        self,
        confidence: float = 0.25,
        min_cases: float = 2,
        *,
        criterion: str = "gain_ratio",
        group_levels: bool = False,
        costs: Any = None,
        class_weight: Any = None,
        windows: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.criterion = criterion
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight
        self.windows = windows
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 2 counts a row twice."""
        problem = self._pose(X, y, sample_weight)
        rules = self._candidates(problem, self._best_tree(problem, self.windows, self.random_state))
        data = problem.data
        while True:  # drop a rule that decides nothing, or decides for the wrong class
            self.list_ = rules
            self._after_loading()
            first = self._first_met(data.values) * data.n_classes + data.classes
            counts = np.bincount(first, problem.weights, (len(rules) + 1) * data.n_classes)
            counts = counts.reshape(-1, data.n_classes)
            prior = counts.sum(axis=0) / counts.sum()
            self.estimates_ = (counts + data.n_classes * prior) / (
                counts.sum(axis=1, keepdims=True) + data.n_classes
            )
            winners = self.decide(self.estimates_)
            useless = [
                p
                for p, rule in enumerate(rules)
                if counts[p].sum() < TINY or winners[p] != rule.label
            ]
            if not useless:
                break
            rules = [rule for place, rule in enumerate(rules) if place not in useless]
        columns, places = self.encoder_.columns, np.arange(len(counts))
        texts = [" and ".join(c.text(columns) for c in rule.conditions) for rule in rules]
        self.rules_ = pd.DataFrame(
            {
                "conditions": [*texts, "otherwise"],
                "prediction": self.classes_[winners],
                "cases": counts.sum(axis=1),
                "errors": counts.sum(axis=1) - counts[places, winners],
                "confidence": self.estimates_[places, winners],
            },
            pd.Index(places + 1, name="rule"),
        )
        return self

    def _after_loading(self) -> None:
        self.sieves_ = sieves([rule.conditions for rule in self.list_])

    def _first_met(self, values: np.ndarray) -> np.ndarray:
        return first_met(self.sieves_, len(self.list_), values)

    def _candidates(self, problem: Problem, tree: Tree) -> list[Rule]:
        data, stakes = problem.data, problem.stakes
        paths, leaves = _paths(tree, self.encoder_.columns)
        labels = tree.counts[leaves].argmax(axis=1)
        conditions, covers, rates = simplify(
            paths, labels, data.values, data.classes, stakes, Limit.at(self.confidence)
        )
        distinct = {
            (frozenset(c), label): p
            for p, (c, label) in enumerate(zip(conditions, labels, strict=True))
        }
        places = np.array(
            sorted(distinct.values(), key=lambda p: (round(rates[p], 9), p)), dtype=int
        )
        # Naming a condition takes a column and a value. Half of that counts, as in C4.5.
        tested = np.unique(tree.column)
        values = np.where(data.n_levels, data.n_levels, 16)
        lengths = np.array(
            [
                0.5
                * (sum(log(len(tested) * values[c.column]) for c in each) - lgamma(len(each) + 1))
                for each in conditions
            ]
        )
        by_class = []
        for label in range(data.n_classes):
            own = places[labels[places] == label]
            facts = covers, own, lengths[own], data.classes, stakes, label
            own = own[parallel.interruptibly(select, *facts, cost=20 * len(own) * covers.shape[1])]
            covered = np.bitwise_or.reduce(covers[own], axis=0)
            rows = np.unpackbits(covered.view(np.uint8), count=len(stakes), bitorder="little")
            alarms = stakes[(rows == 1) & (data.classes != label)].sum()
            by_class.append((round(alarms, 6), label, [Rule(conditions[p], label) for p in own]))
        return [rule for _, _, rules in sorted(by_class) for rule in rules]

    def apply(self, X: Any) -> pd.Series:
        """The number of the rule that decides each row."""
        return pd.Series(self._by_parts(X, self._first_met) + 1, as_frame(X).index, name="rule")

    def predict_proba(self, X: Any) -> np.ndarray:
        """The class shares among the training cases that each row's rule decides, smoothed."""
        first = self._by_parts(X, self._first_met)
        return self.estimates_.take(first, axis=0)

    def export_text(self) -> str:
        """The rules in order, each with the cases that it decides and its confidence."""
        check_is_fitted(self)
        lines = []
        for rule in self.rules_.itertuples():
            when = "Otherwise" if rule.Index == len(self.rules_) else f"If {rule.conditions} then"
            support = f"{round(rule.cases, 2):.10g} cases, confidence {percent(rule.confidence)}"
            lines.append(f"{rule.Index}. {when} {rule.prediction} ({support})")
        return "\n".join(lines)

    def explain(self, row: Any) -> Explanation:
        """The rule that decides for one patient, and the earlier ones that only a gap ruled out."""
        values, columns = self._encode(one_row(row)), self.encoder_.columns
        place = self._first_met(values)[0]
        table = self.rules_[place : place + 1]
        lines = [f"Prediction: {self._verdict(self.estimates_[place])}"]
        which = f"Rule {place + 1}" if place < len(self.list_) else "No rule is met, so the default"
        lines.append(f"{which} decides, from {round(table['cases'].item(), 2):g} cases.")
        for condition in self.list_[place].conditions if place < len(self.list_) else ():
            value = value_text(columns[condition.column], values[condition.column, 0])
            text = condition.text(columns)
            lines.append(f"  {text}" + f"  (is {value})" * (len(condition.levels or ()) != 1))
        for number, rule in enumerate(self.list_[:place], 1):
            unmet = {c.column for c in rule.conditions if not c.holds(values[c.column])[0]}
            unknown = [
                np.isnan(values[c, 0]) or (columns[c].levels and values[c, 0] < 0) for c in unmet
            ]
            if all(unknown) and rule.label != self.decide(self.estimates_)[place]:
                names = ", ".join(str(columns[column].name) for column in sorted(unmet))
                lines.append(
                    f"Rule {number} ({self.classes_[rule.label]}) could apply with known {names}."
                )
        return Explanation.of(lines, table["prediction"].tolist()[0], table)


def _paths(tree: Tree, columns: Any) -> tuple[list[list[Condition]], list[int]]:
    """The conditions that lead to each leaf with any cases, in reading order."""
    paths, leaves = [], []
    stack: list[tuple[int, list[Condition]]] = [(0, [])]
    while stack:
        node, path = stack.pop()
        for child in tree.children(node)[::-1]:
            stack.append((child, tightest([*path, Condition.into(tree, node, child, columns)])))
        if path and not tree.children(node) and tree.counts[node].sum() >= TINY:
            paths.append(path)
            leaves.append(node)
    return paths, leaves
