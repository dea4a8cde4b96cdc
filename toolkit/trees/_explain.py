"""The base classes of the models that are one tree, which print it and explain its predictions."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.encoding import Column
from toolkit.tables.estimators import TableClassifier, TableEstimator
from toolkit.tables.explanation import Explanation, one_row
from toolkit.tables.types import RowLike, TableLike
from toolkit.tables.wording import mark_simulated
from toolkit.trees._predict import FittedTree
from toolkit.trees._tree import LEAF, TOLERANCE, Condition, Tree, value_text

MAX_PATHS = 8  # the number of paths that an explanation writes out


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

    def _estimate(self, X: TableLike) -> np.ndarray:
        return self._by_parts(X, lambda values: self.fitted_.predict(self._tree_values(values)))

    def _estimate_table(self, estimates: np.ndarray) -> pd.DataFrame:
        """A "prediction" column, and any others that describe these estimates."""
        raise NotImplementedError

    def _estimate_text(self, estimate: np.ndarray) -> str:
        raise NotImplementedError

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
        table = table.join(self._estimate_table(self.fitted_.estimates)).rename_axis("node")
        return mark_simulated(table, self)

    def export_text(self) -> str:
        """Write the tree as J48 prints it.

        Returns
        -------
        str
            A line for each branch. A leaf has its prediction and, in brackets, its training cases.
            A number after a slash counts the errors among them.
        """
        nodes = self.nodes()
        leaf_texts = self._leaf_texts()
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
        table = table.join(self._estimate_table(self.fitted_.estimates)).rename_axis("node")

        estimates = self.fitted_.predict(values)
        lines = [f"Prediction: {self._estimate_text(estimates[0])}"]
        if len(leaves) > 1:
            lines.append(f"A value is missing or new, so this is a blend of {len(leaves)} leaves.")
        for leaf in leaves[:MAX_PATHS]:
            if len(leaves) > 1:
                lines.append(f"{fractions[leaf]:.0%} of the blend:")
            lines += [f"  {step}" for step in paths[leaf]]
            cases = round(self.tree_.counts[leaf].sum(), 1)
            estimate = self._estimate_text(self.fitted_.estimates[leaf])
            lines.append(f"  → {estimate}, from {cases:,.10g} cases")
        others = leaves[MAX_PATHS:]
        if others:
            lines.append(f"{len(others)} more leaves make up {table['share'][others].sum():.0%}.")

        prediction = self._estimate_table(estimates)["prediction"].tolist()[0]
        explanation = Explanation.of(lines, prediction, table)
        explanation.nodes = fractions
        return explanation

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
    """A single tree whose estimates are class probabilities."""

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The class proportions in each row's leaf. If a missing value sends a row to several
            leaves, it gets their weighted mean.
        """
        return self._estimate(X)

    def _estimate_table(self, estimates: np.ndarray) -> pd.DataFrame:
        columns = {"prediction": self.classes_[self.decide(estimates)]}
        for label, probabilities in zip(self.classes_, estimates.T, strict=True):
            columns[f"p({label})"] = probabilities
        return pd.DataFrame(columns)

    def _estimate_text(self, estimate: np.ndarray) -> str:
        return self._verdict(estimate)

    def _leaf_texts(self) -> list[str]:
        counts = self.tree_.counts
        predicted = self.decide(self.fitted_.estimates)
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
