"""What C4.5's tree, its rules and its boosted form share."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from toolkit.runtime.threads import interruptibly
from toolkit.tables.checks import as_frame, check_choice, check_number
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.outcomes import most_probable
from toolkit.trees import growing, pruning, structure, training, weighting
from toolkit.trees.settings import Settings
from toolkit.trees.structure import Tree
from toolkit.trees.training import Training
from toolkit.trees.windowing import grow_on_window


class Problem(NamedTuple):
    data: Training
    settings: Settings
    in_average: np.ndarray
    weights: np.ndarray  # what each row counts for
    stakes: np.ndarray  # and that times the cost of missing its class: what a tree is grown on

    def recount(self, tree: Tree, weights: np.ndarray) -> None:
        arguments = tree, self.data.values, self.data.classes, weights, weights
        interruptibly(structure.recount, *arguments, cost=1000 * len(weights))


class C45Family(TableClassifier):
    confidence: float
    min_cases: float
    criterion: str
    group_levels: bool
    class_weight: Any
    costs: Any

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        check_number("confidence", self.confidence, 1e-9, 0.5)
        check_number("min_cases", self.min_cases, 1)
        check_choice("criterion", self.criterion, ["gain_ratio", "gain"])
        values, classes = self._learn_table(X, y)
        weights, codes, labels = (
            weighting.row_weights(sample_weight, as_frame(X)),
            classes.codes,
            self.classes_,
        )
        if not weights.all():
            values, codes, weights = (
                values.compress(weights > 0, axis=1),
                codes[weights > 0],
                weights[weights > 0],
            )
        if self.class_weight is not None:
            totals = np.bincount(codes, weights, len(labels))
            factors = weighting.class_factors("class_weight", self.class_weight, classes, totals)
            weights = weighting.by_class(weights, codes, factors)
        self.costs_, stakes = None, weights
        if self.costs is not None:
            self.costs_ = weighting.cost_matrix(
                self.costs, classes, np.bincount(codes, weights, len(labels))
            )
            stakes = weighting.by_class(weights, codes, self.costs_.sum(axis=1))

        data = training.prepare(self.encoder_.columns, values, codes, len(labels))
        # A column with nearly a level for each row would lift the average gain out of reach.
        few_levels = (data.n_levels < 0.3 * weights.sum() - structure.TINY) | bool(
            self.group_levels
        )
        in_average, by_ratio = few_levels | ~few_levels.any(), self.criterion == "gain_ratio"
        settings = Settings(float(self.min_cases), len(classes.declared), by_ratio)
        return Problem(data, settings, in_average, weights, stakes)

    def _grow(self, problem: Problem, weights: np.ndarray) -> Tree:
        return growing.grow(
            problem.data,
            problem.settings,
            weights,
            in_average=problem.in_average,
            group_levels=self.group_levels,
        )

    def _best_tree(
        self,
        problem: Problem,
        windows: int = 0,
        random_state: int | None = 0,
        prune: bool = True,
        max_leaves: int | None = None,
    ) -> Tree:
        """A compact tree, whose counts are the stakes."""
        check_number("windows", windows, 0, whole=True)
        trials, stakes = [], problem.stakes
        for random in np.random.default_rng(random_state).spawn(max(windows, 1)):
            if windows:
                tree = grow_on_window(problem.data, stakes, partial(self._grow, problem), random)
                problem.recount(tree, stakes)
            else:
                tree = self._grow(problem, stakes)
            if max_leaves is not None:
                check_number("max_leaves", max_leaves, 1, whole=True)
                pruning.limit_leaves(tree := structure.compact(tree), max_leaves)
            else:
                pruning.collapse(tree)
                if prune:
                    pruning.prune(tree, problem.data, stakes, self.confidence)
            trials.append(structure.compact(tree))
        if len(trials) == 1:
            return trials[0]
        limit = pruning.Limit.at(self.confidence)
        return min(trials, key=lambda tree: pruning.estimated_errors(tree, limit))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The place of each row's class: the likeliest or, with `costs`, the least costly."""
        if self.costs_ is not None:
            probabilities = -probabilities @ self.costs_ / self.costs_.max()
        return most_probable(probabilities, self.precedence_)
