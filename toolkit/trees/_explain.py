"""What a model that is one tree can say about itself."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.encoding import Column
from toolkit.tables.estimators import TableClassifier, TableEstimator
from toolkit.tables.explanation import Explanation, one_row
from toolkit.trees._predict import Fitted
from toolkit.trees._tree import LEAF, TINY, Condition, Tree, value_text

_MOST_PATHS = 8  # that an explanation spells out


class SingleTree(TableEstimator):
    """A subclass fits through `_keep`, and says how to word an estimate."""

    def _keep(self, tree: Tree, sums: np.ndarray) -> None:
        self.tree_, self.fitted_ = tree, Fitted.of(tree, sums)
        self.n_nodes_, self.n_leaves_ = len(tree.column), int((tree.column == LEAF).sum())

    def _after_loading(self) -> None:
        self.tree_ = self.fitted_.tree

    def _tested_columns(self) -> tuple[Column, ...]:
        return self.encoder_.columns

    def _as_tested(self, values: np.ndarray) -> np.ndarray:
        return values

    def _blend(self, X: Any) -> np.ndarray:
        return self._by_parts(X, lambda values: self.fitted_.predict(self._as_tested(values)))

    def _estimates(self, estimates: np.ndarray) -> pd.DataFrame:
        """A "prediction" column, and whatever else describes these estimates."""
        raise NotImplementedError

    _verdict: Any  # an estimate in words

    def _leaf_texts(self) -> list[str]:
        raise NotImplementedError

    def _condition(self, parent: int, node: int) -> str:
        columns = self._tested_columns()
        return Condition.into(self.tree_, parent, node, columns).text(columns)

    def nodes(self) -> pd.DataFrame:
        """A row for each node, in reading order and indexed by its number.

        It has the "parent", "depth" and "condition" that lead to it, whether it is a "leaf", its
        training "cases", its "prediction" and, for classes, "p(class)" for each.
        """
        check_is_fitted(self)
        tree, rows, stack = self.tree_, {}, [(0, -1, 0)]
        while stack:
            node, parent, depth = stack.pop()
            rows[node] = parent, depth, self._condition(parent, node) if node else "All patients"
            stack += [(child, node, depth + 1) for child in tree.children(node)[::-1]]
        table = pd.DataFrame(rows.values(), list(rows), ["parent", "depth", "condition"])
        table["leaf"], table["cases"] = (
            tree.column[table.index] == LEAF,
            tree.counts[table.index].sum(axis=1),
        )
        table = table.join(self._estimates(self.fitted_.estimates)).rename_axis("node")
        table.attrs["simulated"] = self.simulated_
        return table

    def export_text(self) -> str:
        """The tree as J48 prints it. A leaf has its prediction and (cases/errors) in training."""
        nodes, leaves = self.nodes(), self._leaf_texts()
        lines = [
            "|   " * (node.depth - 1) + node.condition + f": {leaves[node.Index]}" * node.leaf
            for node in nodes[1:].itertuples()
        ]
        return "\n".join(lines) or f": {leaves[0]}"

    def reach(self, X: Any, node: int) -> pd.Series:
        """The share of each row that reaches a node: 1, 0, or between where it has a gap."""
        values = self._as_tested(self._encode(X))
        check_number("node", node, 0, self.n_nodes_ - 1, whole=True)
        return pd.Series(self.fitted_.reach(values, node), as_frame(X).index, name="share")

    def explain(self, row: Any) -> Explanation:
        """One patient's path, or the blend of their paths where a value is missing.

        Its `.table` has a row for each leaf that they reach, with their "share".
        """
        own = self._encode(one_row(row))[:, 0]
        values = self._as_tested(own[:, None].copy())
        tree, parents, visits = (
            self.tree_,
            self.tree_.parents,
            dict(self.fitted_.visits(values[:, 0])),
        )
        steps = {}
        for node in list(visits)[1:]:
            place = tree.column[parents[node]]
            column, value = self.encoder_.columns[place], own[place]
            known = not np.isnan(value) and (value >= 0 or not column.levels)
            note = f"is {value_text(column, value)}" if known else "not known"
            note = "is a level not seen in training" if column.levels and value < 0 else note
            if visits[node] < visits[parents[node]]:
                note += ", which no patient here had" * bool(known)
                note += f": {self.fitted_.shares[node]:.0%} go this way"
            elif (
                known
                and self._condition(parents[node], node).endswith(f"= {note[3:]}")
                and column.kind == "nominal"
            ):
                note = ""
            steps[node] = self._condition(parents[node], node) + f"  ({note})" * bool(note)

        def path(node: int) -> list[str]:
            lines = []
            while node:
                lines.append(steps[node])
                node = parents[node]
            return lines[::-1]

        leaves = sorted(
            (node for node in visits if tree.column[node] == LEAF), key=lambda n: -visits[n]
        )
        table = pd.DataFrame(
            {"share": [visits[n] for n in leaves], "path": map(path, leaves)}, leaves
        )
        table = table.join(self._estimates(self.fitted_.estimates)).rename_axis("node")
        estimate = self.fitted_.predict(values)
        lines = [f"Prediction: {self._verdict(estimate[0])}"]
        if len(leaves) > 1:
            lines.append(f"A value is missing or new, so this is a blend of {len(leaves)} leaves.")
        for leaf in leaves[:_MOST_PATHS]:
            lines += [f"{visits[leaf]:.0%} of the blend:"] * (len(leaves) > 1)
            lines += [f"  {step}" for step in table.at[leaf, "path"]]
            cases = round(tree.counts[leaf].sum(), 1)
            verdict = self._verdict(self.fitted_.estimates[leaf])
            lines.append(f"  → {verdict}, from {cases:,.10g} cases")
        if rest := leaves[_MOST_PATHS:]:
            lines.append(f"{len(rest)} more leaves make up {table['share'][rest].sum():.0%}.")
        prediction = self._estimates(estimate)["prediction"].tolist()[0]
        explanation = Explanation.of(lines, prediction, table)
        explanation.nodes = visits
        return explanation


class SingleTreeClassifier(SingleTree, TableClassifier):
    def predict_proba(self, X: Any) -> np.ndarray:
        """The class shares of each row's leaf, or their blend where a gap sends it to several."""
        return self._blend(X)

    def _estimates(self, estimates: np.ndarray) -> pd.DataFrame:
        shares = {
            f"p({label})": each for label, each in zip(self.classes_, estimates.T, strict=True)
        }
        return pd.DataFrame({"prediction": self.classes_[self.decide(estimates)], **shares})

    def _leaf_texts(self) -> list[str]:
        winners, cases = self.decide(self.fitted_.estimates), self.tree_.counts.sum(axis=1)
        errors = cases - self.tree_.counts[np.arange(len(cases)), winners]
        return [
            f"{label} ({round(n, 2)}{f'/{round(wrong, 2)}' * (wrong > TINY)})"
            for label, n, wrong in zip(
                self.classes_[winners], cases.tolist(), errors.tolist(), strict=True
            )
        ]
