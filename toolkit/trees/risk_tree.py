"""A small tree that sorts patients into groups by their risk.

C4.5 keeps a split only if it prevents errors. When an outcome is rare, hardly any split does, even
one that separates a risk of 2% from one of 30%. This tree looks for such splits.

1. Fit an additive model, the teacher. Its risks are much less noisy than the outcomes.
2. Grow a tree on those risks, by information gain.
3. Keep the subtree of least entropy that has at most `max_leaves` leaves.
4. Count the real patients in each leaf, and smooth their frequencies toward the parent's.
"""

from collections.abc import Hashable
from typing import Self

from toolkit.regression import AdditiveClassifier
from toolkit.tables.checks import check_number
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import split_groups
from toolkit.tables.smoothing import Smoothing
from toolkit.tables.thresholds import move_thresholds
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.trees._explain import SingleTreeClassifier
from toolkit.trees._prune import limit_leaves
from toolkit.trees._tree import LEAF, compact
from toolkit.trees.c45 import C45Family, Costs


class RiskTreeClassifier(SingleTreeClassifier, C45Family):
    """A small tree that sorts patients into groups by their risk, even if the outcome is rare.

    The splits are chosen on the risks of a `regression.AdditiveClassifier`, and the leaves count
    the real patients. A nominal column's levels are merged into a few branches. Missing values and
    unseen levels are treated as in `C45Classifier`.

    Parameters
    ----------
    max_leaves : int, default=8
        The largest number of leaves, which are the risk groups.
    min_share : float, default=0.02
        At least two branches of a split must hold this proportion of all the training rows.
    smoothing : float or "auto", default="auto"
        How many cases' worth of its parent's probabilities each node gets. With "auto" that is 40,
        or fewer on a table of under 450 rows. With 0, a leaf's risk is its observed frequency.
    costs : dict, "balanced", DataFrame or None, default=None
        The costs of misclassification, given as for `C45Classifier`. They change only the predicted
        class, and not the tree or the risks.
    positive : class label or None, default=None
        The class whose risk is shown. By default it is 1, True or yes, or else the rarest.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    positive_class_ : class label
        The class whose risk is shown.
    n_leaves_ : int
        The number of leaves.
    n_nodes_ : int
        The number of nodes, including the leaves.

    Examples
    --------
    A leaf shows its risk and, in brackets, how many of its training patients had the outcome.

    >>> from toolkit import datasets
    >>> icu = datasets.make_icu()  # simulated
    >>> print(RiskTreeClassifier(max_leaves=3).fit(icu.X, icu.y).export_text())
    organ_failures <= 1
    |   organ_failures <= 0: risk of died 6% (25 of 496 cases)
    |   organ_failures > 0: risk of died 22% (68 of 295 cases)
    organ_failures > 1: risk of died 57% (132 of 209 cases)
    """

    criterion = "gain"
    group_levels = True
    class_weight = None
    _most_prior_cases = 40
    _keeps_classes = False

    def __init__(
        self,
        max_leaves: int = 8,
        *,
        min_share: float = 0.02,
        smoothing: Smoothing = "auto",
        costs: Costs | None = None,
        positive: Hashable = None,
    ) -> None:
        self.max_leaves = max_leaves
        self.min_share = min_share
        self.smoothing = smoothing
        self.costs = costs
        self.positive = positive

    def fit(self, X: TableLike, y: ColumnLike, groups: Groups = None) -> Self:
        """Fit the teacher, grow the tree on its risks, and count the patients in each leaf.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. A patient's similar rows then do not count as independent evidence.

        Returns
        -------
        RiskTreeClassifier
            This estimator, fitted.
        """
        check_number("max_leaves", self.max_leaves, 1, whole=True)
        check_number("min_share", self.min_share, 0, 0.5)
        X, patients = split_groups(X, groups)
        problem = self._prepare(X, y, None)
        settings = problem.settings._replace(
            max_depth=max(int(self.max_leaves) - 1, 1),
            penalise_thresholds=False,  # the penalty is for noise, which the teacher has removed
        )
        with already_checked():
            taught = self._with_soft_labels(problem, AdditiveClassifier().fit(X, y, patients), X)

        tree = compact(taught._replace(settings=settings).grow(taught.weights))
        limit_leaves(tree, self.max_leaves)
        tree = compact(tree)
        tree.threshold[tree.column == LEAF] = 0  # a dropped split would leave a patient's value
        move_thresholds([tree], self.encoder_.columns, problem.data.values, "readable")
        problem.recount(tree, problem.weights)
        self._store_classifier(tree)
        return self

    def _min_cases(self, n_cases: float) -> float:
        return float(max(self.min_share * n_cases, 2))

    def export_text(self, risks: bool = True) -> str:
        """Write the tree, with each leaf's risk.

        Parameters
        ----------
        risks : bool, default=True
            With False, a leaf shows its predicted class instead, as in J48.

        Returns
        -------
        str
            A line for each branch. A leaf has its risk and, in brackets, how many of its training
            cases were in the positive class.
        """
        return super().export_text(risks)

    def _why_one_leaf(self) -> str:
        return "" if self.max_leaves == 1 else super()._why_one_leaf()
