"""C4.5's rules (Quinlan, 1993, chapter 5).

1. Build a C4.5 tree, and make a rule of the path to each leaf.
2. Drop the conditions that a rule does not need, judged by its pessimistic error rate.
3. For each class, keep the subset of its rules with the minimum description length.
4. Order the classes by their rules' false positives, fewest first.
5. Drop any rule that decides no row, or whose rows favour another class. A default ends the list.
6. Smooth each rule's frequencies toward the overall ones, so that they can be used as risks.
"""

from collections.abc import Hashable, Sequence
from itertools import compress
from math import lgamma, log
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.tables.checks import as_frame
from toolkit.tables.encoding import Column
from toolkit.tables.explanation import Explanation, one_row
from toolkit.tables.smoothing import Smoothing, keep_classes, m_estimate
from toolkit.tables.thresholds import move_thresholds
from toolkit.tables.types import ColumnLike, RowLike, TableLike
from toolkit.tables.wording import percent
from toolkit.trees._explain import positive_index, risk_text, rule_text, tests_of, warn_of_one_group
from toolkit.trees._match import RuleMatcher
from toolkit.trees._prune import Confidence
from toolkit.trees._simplify import (
    RuleTarget,
    SortedColumn,
    drop_conditions,
    from_bitset,
    select_rules,
    to_bitset,
)
from toolkit.trees._smooth import prior_cases
from toolkit.trees._tree import TOLERANCE, Condition, Tree, merge_conditions, value_text
from toolkit.trees.c45 import WHY_NO_SPLIT, C45Family, ClassWeights, Costs, Problem, best_of_trials


class Rule(NamedTuple):
    """If all the conditions hold, predict the class with this index."""

    conditions: tuple[Condition, ...]
    label: int


def rules_from_tree(
    tree: Tree, columns: Sequence[Column], problem: Problem, confidence: Confidence
) -> list[Rule]:
    """Carry out steps 1 to 4."""
    classes, weights = problem.data.classes, problem.cost_weights
    rules = leaf_rules(tree, columns)
    rules, coverage, error_rates = simplify_rules(rules, problem, confidence)

    # Simplified rules often coincide. Keep one of each, and put the most accurate first.
    distinct = {(frozenset(rule.conditions), rule.label): i for i, rule in enumerate(rules)}
    ranked = sorted(distinct.values(), key=lambda i: (round(error_rates[i], 9), i))
    lengths = description_lengths(rules, tree, problem.data.n_levels)

    by_class = []
    for label in range(problem.data.n_classes):
        candidates = np.array([i for i in ranked if rules[i].label == label], dtype=int)
        arguments = (coverage, candidates, lengths[candidates], RuleTarget(label, classes, weights))
        cost = 20 * len(candidates) * coverage.shape[1]
        chosen = candidates[parallel.interruptibly(select_rules, *arguments, cost=cost)]
        covered = from_bitset(np.bitwise_or.reduce(coverage[chosen], axis=0), len(classes))
        false_positives = weights[covered & (classes != label)].sum()
        by_class.append((round(false_positives, 6), label, chosen))
    return [rules[i] for _, _, chosen in sorted(by_class) for i in chosen]


def leaf_rules(tree: Tree, columns: Sequence[Column]) -> list[Rule]:
    """Make a rule for each leaf that has training rows, from the first leaf to the last."""
    labels = tree.counts.argmax(axis=1).tolist()
    rules = []
    stack: list[tuple[int, list[Condition]]] = [(0, [])]
    while stack:
        node, path = stack.pop()
        children = tree.children(node)
        for child in reversed(children):
            condition = Condition.of_branch(tree, node, child, columns)
            stack.append((child, merge_conditions([*path, condition])))
        if path and not children and tree.counts[node].sum() >= TOLERANCE:
            rules.append(Rule(tuple(path), labels[node]))
    return rules


def simplify_rules(
    rules: list[Rule], problem: Problem, confidence: Confidence
) -> tuple[list[Rule], np.ndarray, np.ndarray]:
    """Return the simplified rules, a bitset of the rows that each covers, and their error rates."""
    values, classes = problem.data.values, problem.data.classes
    check_memory(
        f"Turning {len(rules):,} leaves on {len(classes):,} rows into rules",
        len(rules) * len(classes) / 4,
        "Raise min_cases or lower confidence.",
    )
    all_rows = to_bitset(np.ones(len(classes), dtype=bool))
    simplified = list(rules)
    coverage = np.empty((len(rules), len(all_rows)), dtype=np.int64)
    error_rates = np.empty(len(rules))

    tested = list({condition.column for rule in rules for condition in rule.conditions})
    sorted_columns = {}
    most_conditions = max((len(rule.conditions) for rule in rules), default=0)

    def sort(start: int, stop: int) -> None:
        for column in tested[start:stop]:
            sorted_columns[column] = SortedColumn(values[column])

    def simplify(start: int, stop: int) -> None:
        failing = np.empty((most_conditions, len(all_rows)), dtype=np.int64)
        found_for: list[Condition | None] = [None] * most_conditions
        for i in range(start, stop):
            conditions, label = rules[i]
            for position, condition in enumerate(conditions):
                if condition != found_for[position]:  # most are the same as in the rule before
                    sorted_columns[condition.column].find_failing(condition, failing[position])
                    found_for[position] = condition
            target = RuleTarget(label, classes, problem.cost_weights)
            kept = np.ones(len(conditions), dtype=bool)
            error_rates[i] = drop_conditions(
                failing, all_rows, target, confidence, kept, coverage[i]
            )
            simplified[i] = Rule(tuple(compress(conditions, kept)), label)

    parallel.in_chunks("Sorting", sort, len(tested), cost=20 * len(classes))
    parallel.in_chunks("Simplifying rules", simplify, len(rules), cost=len(classes))
    return simplified, coverage, error_rates


def description_lengths(rules: list[Rule], tree: Tree, n_levels: np.ndarray) -> np.ndarray:
    """The nats that it takes to state each rule. As in C4.5, only half of them count."""
    n_columns = len(np.unique(tree.column))  # those that the tree tests, and one for LEAF
    n_values = np.where(n_levels, n_levels, 16)  # a threshold is charged four bits
    lengths = []
    for rule in rules:
        naming = sum(log(n_columns * n_values[condition.column]) for condition in rule.conditions)
        ordering = lgamma(len(rule.conditions) + 1)  # the conditions' order says nothing
        lengths.append(0.5 * (naming - ordering))
    return np.array(lengths)


class C45RulesClassifier(C45Family):
    """An ordered list of rules, made from a C4.5 tree.

    Each leaf's path becomes a rule and loses the conditions that it does not need. A subset of the
    rules is kept for each class, the classes with the fewest false positives go first, and a
    default ends the list. The first rule that a patient satisfies decides. A missing value or an
    unseen level satisfies no condition.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence factor, up to 0.5. Lower values prune the tree and the rules more.
    min_cases : float, default=2
        At least two branches of a split of the tree must hold this many rows.
    criterion : {"gain_ratio", "gain"}, default="gain_ratio"
        What a split of the tree maximises.
    group_levels : bool, default=False
        Merge a nominal column's levels, so that one condition can name several.
    costs : dict, "balanced", DataFrame or None, default=None
        The costs of misclassification, as in `C45Classifier`.
    class_weight : dict, "balanced" or None, default=None
        Count the rows of a class as if there were more. This changes the probabilities.
    windows : int, default=0
        The number of trials of windowing, as in `C45Classifier`.
    smoothing : float or "auto", default="auto"
        How many cases' worth of the overall class proportions each rule gets. With "auto" that is
        25, or fewer on a table of under 450 rows. With 0, the probabilities are the frequencies.
        The rules and their predicted classes are the same whatever the value.
    positive : class label or None, default=None
        The class whose risk is shown. By default it is 1, True or yes, or else the rarest.
    random_state : int or None, default=0
        The seed for windowing.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    rules_ : DataFrame
        A row for each rule, numbered from 1, with the default last. It has the rule's "conditions"
        and "prediction", the training "cases" that it decides and the "errors" among them. A column
        "p(class)" has each class's probability, as `predict_proba` gives it, and "confidence"
        repeats that of the predicted class.
    note_ : str
        If there is no rule but the default, the reason and what to use instead. `fit` also warns.

    References
    ----------
    Quinlan, C4.5: Programs for Machine Learning, 1993, chapter 5.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [50, 50, 80, 80] * 10, "shock": [True, False] * 20})
    >>> y = np.where((X["age"] > 60) & X["shock"], "died", "survived")
    >>> print(C45RulesClassifier().fit(X, y).export_text())
    1. If age > 65 and shock = True then died (10 cases, risk of died 86%)
    2. If age <= 65 then survived (20 cases, risk of died 2%)
    3. If shock = False then survived (10 cases, risk of died 5%)
    4. Otherwise survived (0 cases, risk of died 25%)
    """

    def __init__(
        self,
        confidence: float = 0.25,
        min_cases: float = 2,
        *,
        criterion: str = "gain_ratio",
        group_levels: bool = False,
        costs: Costs | None = None,
        class_weight: ClassWeights | None = None,
        windows: int = 0,
        smoothing: Smoothing = "auto",
        positive: Hashable = None,
        random_state: int | None = 0,
    ) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.criterion = criterion
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight
        self.windows = windows
        self.smoothing = smoothing
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> Self:
        """Build a tree and turn it into rules.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        C45RulesClassifier
            This estimator, fitted.
        """
        confidence = Confidence.at(self.confidence)
        problem = self._prepare(X, y, sample_weight)
        m = prior_cases(self.smoothing, problem.weights.sum(), most=25)
        tree = best_of_trials(problem, confidence, self.windows, self.random_state)
        move_thresholds([tree], self.encoder_.columns, problem.data.values, "readable")
        self.list_ = rules_from_tree(tree, self.encoder_.columns, problem, confidence)

        # Step 5. Dropping a rule passes its rows on to later rules, so this is repeated.
        while True:
            self._index_rules()
            counts = self._count_decided(problem)
            frequencies = _smoothed_proportions(counts, m=len(self.classes_))  # like Laplace's rule
            predicted = self.decide(frequencies)
            useful = [
                rule
                for i, rule in enumerate(self.list_)
                if counts[i].sum() >= TOLERANCE and predicted[i] == rule.label
            ]
            if len(useful) == len(self.list_):
                break
            self.list_ = useful

        self.estimates_ = _smoothed_proportions(counts, m)  # step 6
        self.estimates_ = keep_classes(self.estimates_, frequencies, predicted, self.costs_)
        cases = counts.sum(axis=1)
        self.rules_ = self._rule_table(cases, cases - counts[np.arange(len(counts)), predicted])
        warn_of_one_group(self.note_)
        return self

    @property
    def note_(self) -> str:
        """Why there is no rule but the default and what to use instead, or else an empty text."""
        check_is_fitted(self)
        if self.list_:
            return ""
        return f"No rule was kept, so every patient gets the same risk. {WHY_NO_SPLIT}"

    def _index_rules(self) -> None:
        self.matcher_ = RuleMatcher([rule.conditions for rule in self.list_])

    def _after_loading(self) -> None:
        self._index_rules()
        self.rules_ = self._rule_table(*self.rules_[["cases", "errors"]].to_numpy().T)

    def _used_positions(self) -> list[int]:
        return [condition.column for rule in self.list_ for condition in rule.conditions]

    def _first_match(self, values: np.ndarray) -> np.ndarray:
        return self.matcher_.first_match(values)

    def _count_decided(self, problem: Problem) -> np.ndarray:
        """Rules × classes: the weight of the rows that each rule decides, with the default last."""
        data = problem.data
        flat_index = self._first_match(data.values) * data.n_classes + data.classes
        counts = np.bincount(flat_index, problem.weights, (len(self.list_) + 1) * data.n_classes)
        return counts.reshape(-1, data.n_classes)

    def _rule_table(self, cases: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
        texts = [rule_text(rule.conditions, self.encoder_.columns) for rule in self.list_]
        predicted = self.decide(self.estimates_)
        rules = np.arange(len(cases))
        table = {
            "conditions": [*texts, "otherwise"],
            "prediction": self.classes_[predicted],
            "cases": cases,
            "errors": errors,
            "confidence": self.estimates_[rules, predicted],
        }
        for label, probabilities in zip(self.classes_, self.estimates_.T, strict=True):
            table[f"p({label})"] = probabilities
        return pd.DataFrame(table, pd.Index(rules + 1, name="rule"))

    def _risk_text(self, index: int) -> str:
        positive = positive_index(self, self.rules_["cases"].to_numpy() @ self.estimates_)
        return risk_text(self.classes_[positive], self.estimates_[index, positive])

    def apply(self, X: TableLike) -> pd.Series:
        """Find the rule that decides each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to match.

        Returns
        -------
        Series
            The number of each row's rule, as in the index of `rules_`.
        """
        return pd.Series(self._by_parts(X, self._first_match) + 1, as_frame(X).index, name="rule")

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The smoothed class proportions among the training cases that each row's rule decides.
        """
        first = self._by_parts(X, self._first_match)
        return self.estimates_.take(first, axis=0)

    def export_text(self) -> str:
        """Write the rules in order.

        Returns
        -------
        str
            A line for each rule, with the training cases that it decides and its risk of the
            positive class. With more than two classes, it also has the rule's confidence.
        """
        check_is_fitted(self)
        lines = []
        for rule in self.rules_.itertuples():
            when = "Otherwise" if rule.Index == len(self.rules_) else f"If {rule.conditions} then"
            support = f"{round(rule.cases, 2):.10g} cases, {self._risk_text(rule.Index - 1)}"
            if len(self.classes_) > 2:
                support += f", confidence {percent(rule.confidence)}"
            lines.append(f"{rule.Index}. {when} {rule.prediction} ({support})")
        return "\n".join(lines)

    def explain(self, row: RowLike) -> Explanation:
        """Show the rule that decides for one patient.

        It also names any earlier rule for another class that failed only on missing values.

        Parameters
        ----------
        row : Series, dict, list or DataFrame of one row
            The patient.

        Returns
        -------
        Explanation
            Text to print. Its `.table` is the deciding rule's row of `rules_`.
        """
        values = self._encode(one_row(row))
        columns = self.encoder_.columns
        index = self._first_match(values)[0]
        table = self.rules_[index : index + 1]
        cases = round(table["cases"].item(), 2)

        lines = [f"Prediction: {self._verdict(self.estimates_[index])}"]
        if index == len(self.list_):
            lines.append(f"No rule is met, so the default decides, from {cases:g} cases.")
        else:
            lines.append(f"Rule {index + 1} decides, from {cases:g} cases.")
            conditions = self.list_[index].conditions
            stated = {c.column for c in conditions if c.levels and len(c.levels) == 1}
            for column, test in tests_of(conditions, columns).items():
                value = value_text(columns[column], values[column, 0])
                lines.append(f"  {test}" if column in stated else f"  {test}  (is {value})")
        lines.append(f"  → {self._risk_text(index)}")
        lines += self._rules_blocked_by_missing(values, index)
        if self.note_:
            lines.append(self.note_)
        return Explanation.of(lines, table["prediction"].tolist()[0], table)

    def _rules_blocked_by_missing(self, values: np.ndarray, index: int) -> list[str]:
        """Name the rules before `index` that might have changed one row's predicted class."""
        columns = self.encoder_.columns
        predicted = self.decide(self.estimates_)[index]
        unknown = {
            i
            for i, value in enumerate(values[:, 0])
            if np.isnan(value) or (columns[i].levels and value < 0)
        }
        lines = []
        for number, rule in enumerate(self.list_[:index], 1):
            failed = {c.column for c in rule.conditions if not c.holds(values[c.column])[0]}
            if failed <= unknown and rule.label != predicted:
                names = ", ".join(str(columns[i].name) for i in sorted(failed))
                label = self.classes_[rule.label]
                lines.append(f"Rule {number} ({label}) could apply with known {names}.")
        return lines


def _smoothed_proportions(counts: np.ndarray, m: float) -> np.ndarray:
    """Give each rule m more cases, divided as all the cases are. One with none gets just those."""
    prior = counts.sum(axis=0) / counts.sum()
    counts = np.where(counts.any(axis=1, keepdims=True), counts, prior)
    return m_estimate(counts, prior, m) if m else counts / counts.sum(axis=1, keepdims=True)
