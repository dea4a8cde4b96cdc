"""The base classes of the models that are one tree, which print it and explain its predictions."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from toolkit.tables.checks import as_frame, check_number, warn
from toolkit.tables.encoding import Column
from toolkit.tables.estimators import TableClassifier, TableEstimator
from toolkit.tables.explanation import Explanation, one_row
from toolkit.tables.leaks import is_checked
from toolkit.tables.smoothing import Smoothing, keep_classes
from toolkit.tables.types import RowLike, TableLike
from toolkit.tables.wording import mark_simulated, percent
from toolkit.trees._predict import FittedTree
from toolkit.trees._smooth import prior_cases, smooth_toward_parents
from toolkit.trees._tree import LEAF, TOLERANCE, Condition, Tree, value_text

MAX_PATHS = 8  # the number of paths that an explanation writes out


def tests_of(conditions: Iterable[Condition], columns: Sequence[Column]) -> dict[int, str]:
    """Write a rule's test of each column. Two limits become one, such as "60 < age <= 75".

    The conditions are those that `merge_conditions` leaves.
    """
    by_column: dict[int, list[Condition]] = {}
    for condition in conditions:
        by_column.setdefault(condition.column, []).append(condition)
    tests = {}
    for index, limits in by_column.items():
        if len(limits) == 1:
            tests[index] = limits[0].text(columns)
        else:
            upper, lower = sorted(limits, key=lambda condition: condition.above)
            tests[index] = f"{value_text(columns[index], lower.threshold)} < {upper.text(columns)}"
    return tests


def rule_text(conditions: Iterable[Condition], columns: Sequence[Column]) -> str:
    return " and ".join(tests_of(conditions, columns).values())


def positive_index(model: TableClassifier, class_sizes: np.ndarray) -> int:
    """The class whose risk is shown. A stored model may name none, and then shows the rarest."""
    if model.positive_class_ is None:
        return int(class_sizes.argmin())
    return model.classes_.tolist().index(model.positive_class_)


def risk_text(label: object, risk: float) -> str:
    return f"risk of {label} {percent(risk)}"


def cases_text(n_cases: float) -> str:
    """Write a number of cases, which missing values and weights can make fractional."""
    return f"{round(n_cases, 1):,.10g}"


def warn_of_one_group(note: str) -> None:
    """Warn that a model is the same for all patients, but not again in every fold of a study."""
    if note and not is_checked():
        warn(note)


class SingleTree(TableEstimator):
    """A subclass's `fit` ends with `_store_tree`. The subclass also puts estimates into words."""

    def _store_tree(self, tree: Tree, sums: np.ndarray) -> None:
        self.tree_ = tree
        self.fitted_ = FittedTree.from_sums(tree, sums)
        self.n_nodes_ = len(tree.column)
        self.n_leaves_ = int((tree.column == LEAF).sum())

    def _after_loading(self) -> None:
        self.tree_ = self.fitted_.tree

    def _used_positions(self) -> np.ndarray:
        return self.tree_.column[self.tree_.column != LEAF]

    def _tree_columns(self) -> tuple[Column, ...]:
        """The columns as the tree sees them. ID3 sees bins instead of numbers."""
        return self.encoder_.columns

    def _tree_values(self, values: np.ndarray) -> np.ndarray:
        """The encoded values as the tree sees them. They may be changed in place."""
        return values

    @property
    def _node_estimates(self) -> np.ndarray:
        return self.fitted_.estimates

    def _estimate(self, X: TableLike) -> np.ndarray:
        return self._by_parts(X, lambda values: self._estimate_rows(self._tree_values(values)))

    def _estimate_rows(self, values: np.ndarray) -> np.ndarray:
        return self.fitted_.predict(values)

    def _estimate_table(self, estimates: np.ndarray) -> pd.DataFrame:
        """A "prediction" column, and any others that describe these estimates."""
        raise NotImplementedError

    def _estimate_text(self, estimate: np.ndarray) -> str:
        raise NotImplementedError

    def _leaf_summary(self, leaf: int) -> str:
        """What `explain` writes at the end of a path."""
        estimate = self._estimate_text(self._node_estimates[leaf])
        return f"{estimate}, from {cases_text(self.tree_.counts[leaf].sum())} cases"

    def _leaf_texts(self) -> list[str]:
        """For each node, what `export_text` writes if it is a leaf."""
        raise NotImplementedError

    def _condition(self, parent: int, node: int) -> Condition:
        return Condition.of_branch(self.tree_, parent, node, self._tree_columns())

    def nodes(self) -> pd.DataFrame:
        """List the tree's nodes.

        Returns
        -------
        DataFrame
            A row for each node, in the order of `export_text` and indexed by the node's number. It
            has the node's "parent" and "depth", the "condition" that leads to it, whether it is a
            "leaf", its training "cases", its "prediction" and, for a classifier, a column
            "p(class)" with the probability of each class.
        """
        check_is_fitted(self)
        tree = self.tree_
        columns = self._tree_columns()
        rows = {}
        stack = [(0, -1, 0)]
        while stack:
            node, parent, depth = stack.pop()
            condition = self._condition(parent, node).text(columns) if node else "All patients"
            rows[node] = (parent, depth, condition)
            stack += [(child, node, depth + 1) for child in reversed(tree.children(node))]
        table = pd.DataFrame(rows.values(), list(rows), ["parent", "depth", "condition"])
        table["leaf"] = tree.column[table.index] == LEAF
        table["cases"] = tree.counts[table.index].sum(axis=1)
        table = table.join(self._estimate_table(self._node_estimates)).rename_axis("node")
        return mark_simulated(table, self)

    def export_text(self) -> str:
        """Write the tree as J48 prints it.

        Returns
        -------
        str
            A line for each branch. A leaf has its prediction and, in brackets, its training cases.
            A number after a slash counts the errors among them.
        """
        check_is_fitted(self)
        return self._write(self._leaf_texts())

    def _write(self, leaf_texts: list[str]) -> str:
        nodes = self.nodes()
        if len(nodes) == 1:
            return f": {leaf_texts[0]}"
        lines = []
        for node in nodes[1:].itertuples():
            line = "|   " * (node.depth - 1) + node.condition
            if node.leaf:
                line += f": {leaf_texts[node.Index]}"
            lines.append(line)
        return "\n".join(lines)

    def reach(self, X: TableLike, node: int) -> pd.Series:
        """Find the rows that reach a node.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to send down the tree.
        node : int
            The node's number, as in the index of `nodes`.

        Returns
        -------
        Series
            The fraction of each row that reaches the node. It is 1 or 0, unless a missing value
            divides the row among several branches.
        """
        values = self._tree_values(self._encode(X))
        check_number("node", node, 0, self.n_nodes_ - 1, whole=True)
        return pd.Series(self.fitted_.reach(values, node), as_frame(X).index, name="share")

    def explain(self, row: RowLike) -> Explanation:
        """Show one patient's path through the tree, or their several paths if a value is missing.

        Parameters
        ----------
        row : Series, dict, list or DataFrame of one row
            The patient.

        Returns
        -------
        Explanation
            Text to print. Its `.table` has a row for each leaf that the patient reaches, with the
            fraction of the patient that reaches it ("share"), the "path" and the leaf's estimates.
        """
        encoded = self._encode(one_row(row))
        values = self._tree_values(encoded.copy())
        fractions = dict(self.fitted_.visits(values[:, 0]))
        paths = self._describe_paths(encoded[:, 0], fractions)
        leaves = sorted(paths, key=lambda leaf: -fractions[leaf])
        table = pd.DataFrame(
            {"share": [fractions[n] for n in leaves], "path": [paths[n] for n in leaves]}, leaves
        )
        table = table.join(self._estimate_table(self._node_estimates)).rename_axis("node")

        estimates = self._estimate_rows(values)
        lines = [f"Prediction: {self._estimate_text(estimates[0])}"]
        if len(leaves) > 1:
            lines.append(f"A value is missing or new, so this is a blend of {len(leaves)} leaves.")
        for leaf in leaves[:MAX_PATHS]:
            if len(leaves) > 1:
                lines.append(f"{fractions[leaf]:.0%} of the blend:")
            lines += [f"  {step}" for step in paths[leaf]]
            lines.append(f"  → {self._leaf_summary(leaf)}")
        others = leaves[MAX_PATHS:]
        if others:
            lines.append(f"{len(others)} more leaves make up {table['share'][others].sum():.0%}.")
        blend = table["share"].to_numpy() @ self._node_estimates[leaves]
        lines += self._remarks(blend, estimates[0])

        prediction = self._estimate_table(estimates)["prediction"].tolist()[0]
        explanation = Explanation.of(lines, prediction, table)
        explanation.nodes = fractions
        return explanation

    def _remarks(self, blend: np.ndarray, estimate: np.ndarray) -> list[str]:
        """Any last lines of an explanation, given the mean of its leaves and the final estimate."""
        return []

    def _describe_paths(self, row: np.ndarray, fractions: dict[int, float]) -> dict[int, list[str]]:
        """For each leaf that a row reaches, write the steps that lead to it."""
        parents = self.tree_.parents
        paths: dict[int, list[str]] = {0: []}
        for node in list(fractions)[1:]:  # a parent comes before its children
            parent = parents[node]
            divided = fractions[node] < fractions[parent]
            paths[node] = [*paths[parent], self._describe_step(row, parent, node, divided)]
        return {node: path for node, path in paths.items() if self.tree_.column[node] == LEAF}

    def _describe_step(self, row: np.ndarray, parent: int, node: int, divided: bool) -> str:
        """Write a branch's condition, with the row's own value unless the condition states it."""
        condition = self._condition(parent, node)
        text = condition.text(self._tree_columns())
        column = self.encoder_.columns[condition.column]
        value = row[condition.column]
        if np.isnan(value):
            note = "not known"
        elif column.levels and value < 0:
            note = "is a level not seen in training"
        elif divided:
            note = f"is {value_text(column, value)}, which no patient here had"
        elif column.kind == "nominal" and condition.levels == (value,):
            return text
        else:
            note = f"is {value_text(column, value)}"
        if divided:
            note += f": {self.fitted_.shares[node]:.0%} go this way"
        return f"{text}  ({note})"


class SingleTreeClassifier(SingleTree, TableClassifier):
    """A single tree whose estimates are class probabilities.

    `fitted_` holds each node's class frequencies, and `probabilities_` their smoothed values.
    """

    smoothing: Smoothing
    _most_prior_cases: float = 75  # m on a large table, with smoothing="auto"
    _keeps_classes = True  # whether the frequencies decide the class, as in the textbook's tree

    def _store_classifier(self, tree: Tree) -> None:
        """End a fit: store the tree, and smooth its frequencies."""
        self.smoothing_ = prior_cases(self.smoothing, tree.counts[0].sum(), self._most_prior_cases)
        self._store_tree(tree, tree.counts)
        self.probabilities_ = self._smooth()
        warn_of_one_group(self.note_)

    def _after_loading(self) -> None:
        super()._after_loading()
        self.probabilities_ = self._smooth()

    def _smooth(self) -> np.ndarray:
        frequencies = self.fitted_.estimates
        if not self.smoothing_:
            return frequencies
        roots = np.array([0, len(frequencies)])
        smoothed = smooth_toward_parents(self.tree_, roots, [self.smoothing_])[:, 0]
        return self._with_classes_kept(smoothed, frequencies)

    def _with_classes_kept(self, smoothed: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        if not self._keeps_classes:
            return smoothed
        costs = getattr(self, "costs_", None)
        return keep_classes(smoothed, frequencies, self.decide(frequencies), costs)

    @property
    def note_(self) -> str:
        """Why the tree is a single leaf and what to use instead, or else an empty text."""
        check_is_fitted(self)
        reason = self._why_one_leaf() if self.n_leaves_ == 1 else ""
        if not reason:
            return ""
        return f"The tree is a single leaf, so every patient gets the same risk. {reason}"

    def _why_one_leaf(self) -> str:
        return (
            "No column divides the patients into large enough groups with different outcomes. "
            "It needs more patients, or other columns."
        )

    @property
    def _node_estimates(self) -> np.ndarray:
        return self.probabilities_

    def _estimate_rows(self, values: np.ndarray) -> np.ndarray:
        if not (self.smoothing_ and self._keeps_classes and self._may_divide(values)):
            return self.fitted_._replace(estimates=self.probabilities_).predict(values)
        # A blend of smoothed leaves can favour another class than the blend of their frequencies.
        both = np.hstack([self.probabilities_, self.fitted_.estimates])
        blends = self.fitted_._replace(estimates=both).predict(values)
        return self._with_classes_kept(*np.hsplit(blends, 2))

    def _may_divide(self, values: np.ndarray) -> bool:
        """Tell whether a row might go down several branches, for a missing value or a new level."""
        if self.tree_.groups.size:  # a level can also be new to one node
            return True
        lowest = values.min(axis=1, initial=0)
        has_levels = np.array([bool(column.levels) for column in self._tree_columns()])
        return bool((np.isnan(lowest) | (has_levels & (lowest < 0)))[self._used].any())

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict each row's class. A tie goes to the class that is declared, or sorts, first.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows. A DataFrame needs only the columns in `used_columns_`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The most probable classes or, with `costs`, those of least expected cost.
        """
        if not self._keeps_classes:
            return super().predict(X)
        # The frequencies give the same classes as the probabilities, and are quicker.
        frequencies = self._by_parts(X, lambda rows: self.fitted_.predict(self._tree_values(rows)))
        return self.classes_[self.decide(frequencies)]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The smoothed class proportions in each row's leaf. If a missing value sends a row to
            several leaves, it gets their weighted mean.
        """
        return self._estimate(X)

    def export_text(self, risks: bool = False) -> str:
        """Write the tree as J48 prints it, or with each leaf's risk.

        Parameters
        ----------
        risks : bool, default=False
            Show each leaf's risk of the positive class and, in brackets, how many of its training
            cases were in that class.

        Returns
        -------
        str
            A line for each branch. By default a leaf has its prediction and, in brackets, its
            training cases. A number after a slash counts the errors among them.
        """
        if not risks:
            return super().export_text()
        check_is_fitted(self)
        return self._write([self._leaf_summary(node) for node in range(self.n_nodes_)])

    def _remarks(self, blend: np.ndarray, estimate: np.ndarray) -> list[str]:
        if not np.allclose(blend, estimate):
            return ["The blend is adjusted to favour the class that the leaves' own counts give."]
        return [self.note_] if self.note_ else []

    def _leaf_summary(self, leaf: int) -> str:
        positive = positive_index(self, self.tree_.counts[0])
        risk = risk_text(self.classes_[positive], self.probabilities_[leaf, positive])
        counts = self.tree_.counts[leaf]
        return f"{risk} ({cases_text(counts[positive])} of {cases_text(counts.sum())} cases)"

    def _estimate_table(self, estimates: np.ndarray) -> pd.DataFrame:
        columns = {"prediction": self.classes_[self.decide(estimates)]}
        for label, probabilities in zip(self.classes_, estimates.T, strict=True):
            columns[f"p({label})"] = probabilities
        return pd.DataFrame(columns)

    def _estimate_text(self, estimate: np.ndarray) -> str:
        return self._verdict(estimate)

    def _leaf_texts(self) -> list[str]:
        counts = self.tree_.counts
        predicted = self.decide(self.probabilities_)
        cases = counts.sum(axis=1)
        errors = cases - counts[np.arange(len(counts)), predicted]
        texts = []
        for label, n_cases, n_errors in zip(
            self.classes_[predicted], cases.tolist(), errors.tolist(), strict=True
        ):
            if n_errors > TOLERANCE:
                texts.append(f"{label} ({round(n_cases, 2)}/{round(n_errors, 2)})")
            else:
                texts.append(f"{label} ({round(n_cases, 2)})")
        return texts
