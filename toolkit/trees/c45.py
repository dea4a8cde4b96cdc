"""The C4.5 estimator."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from toolkit.runtime.parallel import interruptibly
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_number
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, class_probabilities, most_probable
from toolkit.trees._explain import SingleTreeClassifier
from toolkit.trees._grow import grow
from toolkit.trees._predict import Fitted
from toolkit.trees._prune import Limit, collapse, estimated_errors, limit_leaves, prune_tree
from toolkit.trees._split import Settings
from toolkit.trees._tree import TINY, Training, Tree, compact, prepare, recount, row_weights


def by_class(weights: np.ndarray, codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The weights times their class's factor, with the same total as before."""
    scaled = weights * factors[codes]
    return scaled * (weights.sum() / scaled.sum())


def class_factors(name: str, given: Any, classes: Classes, totals: np.ndarray) -> np.ndarray:
    """From "balanced", or from a mapping of classes in which those left out count 1."""
    if isinstance(given, str) and given == "balanced":
        return np.divide(totals.max(), totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(given, Mapping):
        raise ValueError(
            f'{name} must be "balanced" or like {{{classes.declared[0]!r}: 3}}, not {given!r}.'
        )
    for label, factor in given.items():
        check_choice("class", label, classes.declared)
        check_number(f"{name} for {label!r}", factor, 1e-9, 1e9)
    return np.array([given.get(label, 1) for label in classes.labels.tolist()], dtype=float)


def cost_matrix(costs: Any, classes: Classes, totals: np.ndarray) -> np.ndarray:
    """True classes down, predicted classes across."""
    labels, mistakes = classes.labels, 1 - np.eye(len(totals))
    if not isinstance(costs, pd.DataFrame):
        return mistakes * class_factors("costs", costs, classes, totals)[:, None]
    for label in [*costs.index, *costs.columns]:
        check_choice("class", label, classes.declared)
    matrix = costs.reindex(index=labels, columns=labels).to_numpy(float)
    matrix = np.where(np.isnan(matrix), mistakes, matrix)
    if (
        not np.isfinite(matrix).all()
        or matrix.min() < 0
        or np.diag(matrix).any()
        or not matrix.any(axis=1).all()
    ):
        raise ValueError("costs must be 0 for a right answer and above 0 for missing a class.")
    return matrix


def grow_on_window(
    data: Training,
    weights: np.ndarray,
    grow: Callable[[np.ndarray], Tree],
    random: np.random.Generator,
) -> Tree:
    """A tree that gets every row outside its window right.

    The window starts with a fifth of the rows, or twice their root, with the classes as even as
    they can be. Each round adds half of the mistakes, or a fifth of the first window if more.
    """
    n = len(weights)
    queue = random.permutation(np.argsort(content_codes([*data.values, data.classes, weights])))
    turn = pd.Series(queue).groupby(data.classes[queue]).cumcount()
    size, inside = int(max(n / 5, 2 * n**0.5)), np.zeros(n, dtype=bool)
    inside[queue[np.argsort(turn, kind="stable")[:size]]] = True
    with Progress("Windowing", None) as progress:
        while True:
            tree = compact(grow(weights * inside))
            wrong = Fitted.of(tree, tree.counts).predict(data.values).argmax(axis=1) != data.classes
            mistakes = queue[(wrong & ~inside)[queue]]
            if not len(mistakes):
                return tree
            inside[mistakes[: max(len(mistakes) // 2, size // 5, 1)]] = True
            progress.advance()


class Problem(NamedTuple):
    data: Training
    settings: Settings
    in_average: np.ndarray
    weights: np.ndarray  # what each row counts for
    stakes: np.ndarray  # and that times the cost of missing its class: what a tree is grown on

    def recount(self, tree: Tree, weights: np.ndarray) -> None:
        arguments = tree, self.data.values, self.data.classes, weights, weights
        interruptibly(recount, *arguments, cost=1000 * len(weights))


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
            row_weights(sample_weight, as_frame(X)),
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
            factors = class_factors("class_weight", self.class_weight, classes, totals)
            weights = by_class(weights, codes, factors)
        self.costs_, stakes = None, weights
        if self.costs is not None:
            self.costs_ = cost_matrix(self.costs, classes, np.bincount(codes, weights, len(labels)))
            stakes = by_class(weights, codes, self.costs_.sum(axis=1))

        data = prepare(self.encoder_.columns, values, codes, len(labels))
        # A column with nearly a level for each row would lift the average gain out of reach.
        few_levels = (data.n_levels < 0.3 * weights.sum() - TINY) | bool(self.group_levels)
        in_average, by_ratio = few_levels | ~few_levels.any(), self.criterion == "gain_ratio"
        settings = Settings(float(self.min_cases), len(classes.declared), by_ratio)
        return Problem(data, settings, in_average, weights, stakes)

    def _grow(self, problem: Problem, weights: np.ndarray) -> Tree:
        return grow(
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
                limit_leaves(tree := compact(tree), max_leaves)
            else:
                collapse(tree)
                if prune:
                    prune_tree(tree, problem.data, stakes, self.confidence)
            trials.append(compact(tree))
        if len(trials) == 1:
            return trials[0]
        limit = Limit.at(self.confidence)
        return min(trials, key=lambda tree: estimated_errors(tree, limit))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The place of each row's class: the likeliest or, with `costs`, the least costly."""
        if self.costs_ is not None:
            probabilities = -probabilities @ self.costs_ / self.costs_.max()
        return most_probable(probabilities, self.precedence_)


class C45Classifier(SingleTreeClassifier, C45Family):
    """The tree of C4.5 release 8 (Quinlan, 1993), which Weka calls J48.

    A nominal column gets a branch for each level, and a number or an ordered category is cut at
    a threshold. A row with a gap, or with a level that was not seen in training, goes down every
    branch with a fraction of its weight. The earlier column wins a tie. Unlike J48's, the tree
    does not change when a column is rescaled.

    Parameters
    ----------
    confidence : float up to 0.5, default 0.25
        Lower values prune more.
    min_cases : float, default 2
        At least two branches of a test must hold this many rows.
    prune : bool, default True
    criterion : "gain_ratio" or "gain"
    max_leaves : int, optional
        Takes the place of pruning: keep the subtree of at most this many leaves that has the least
        entropy. It keeps tests that sort patients by risk even if both sides predict one class.
    group_levels : bool, default False
        Merge a nominal column's levels into a few branches, as many diagnosis codes need.
    costs : {class: cost of missing it}, "balanced", or a DataFrame of true × predicted classes
        The tree is grown with these stakes and predicts the class of least expected cost. Its
        cases and probabilities stay those of the real patients. Costs that are left out are 1.
    class_weight : {class: weight} or "balanced"
        Counts rows as if there were more of them. Unlike `costs`, it moves the probabilities.
    teacher : a classifier, optional
        It is fitted first, and the tests are chosen on its probabilities, which are less noisy
        than the outcomes. The leaves still count the real patients. It suits `max_leaves`.
    windows : int, default 0
        Trials of windowing: grow on a sample, add rows that the tree gets wrong, and repeat.
        The trial with the fewest estimated errors is kept. With 0, all rows are used at once.
    random_state : int, default 0
        Seeds the windows.

    Attributes
    ----------
    n_leaves_, n_nodes_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": [1, 2, 3, 7, 8, 9, None]})
    >>> y = ["malignant"] * 3 + ["benign"] * 4
    >>> print(C45Classifier().fit(X, y).export_text())
    area <= 3: malignant (3.5/0.5)
    area > 3: benign (3.5)
    """

    def __init__(
        self,
        confidence: float = 0.25,
        min_cases: float = 2,
        prune: bool = True,
        *,
        criterion: str = "gain_ratio",
        max_leaves: int | None = None,
        group_levels: bool = False,
        costs: Any = None,
        class_weight: Any = None,
        teacher: Any = None,
        windows: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.prune = prune
        self.criterion = criterion
        self.max_leaves = max_leaves
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight
        self.teacher = teacher
        self.windows = windows
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 2 counts a row twice."""
        problem = self._pose(X, y, sample_weight)
        lesson = problem if self.teacher is None else self._taught(problem, X, y, sample_weight)
        tree = self._best_tree(lesson, self.windows, self.random_state, self.prune, self.max_leaves)
        if self.costs_ is not None or self.teacher is not None:
            problem.recount(tree, problem.weights)
        self._keep(tree, tree.counts)
        return self

    def _taught(self, problem: Problem, X: Any, y: Any, sample_weight: Any) -> Problem:
        """Each row once for each class, weighted by the teacher's probability of that class."""
        if sample_weight is not None or self.class_weight is not None:
            raise ValueError("A teacher cannot be combined with weights. Use costs instead.")
        shares = class_probabilities(clone(self.teacher).fit(X, y), X, self.classes_)
        n, k = shares.shape
        values, classes = np.tile(problem.data.values, k), np.repeat(np.arange(k), n)
        stakes = weights = shares.T.ravel()
        if self.costs_ is not None:
            stakes = by_class(weights, classes, self.costs_.sum(axis=1))
        data = prepare(self.encoder_.columns, values, classes, k)
        return problem._replace(data=data, weights=weights, stakes=stakes)
