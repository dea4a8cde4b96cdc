"""Trees and rules."""

from typing import Any

import pandas as pd
from scipy import stats

from toolkit import evaluation
from toolkit.course.key import Key
from toolkit.datasets import make_icu
from toolkit.trees import C45Classifier


def fit_tree(**changes: Any) -> C45Classifier:
    """The notebook's tree of the whole unit, with any changes to its settings."""
    icu = make_icu()
    return C45Classifier(min_cases=10, group_levels=True).set_params(**changes).fit(icu.X, icu.y)


def exercise_1() -> Key:
    def entropy(*counts: int) -> float:
        return stats.entropy(counts, base=2)

    gain = entropy(1, 4)  # Both branches are pure.
    gain_among_eight = entropy(4, 4) - 6 / 8 * entropy(2, 4)
    return Key(
        gain / entropy(1, 4),
        {
            "That is the gain. Divide it by the split information.": gain,
            "That is for all eight. Keep only the five without shock.": (
                gain_among_eight / entropy(2, 6)
            ),
            "Take the split information among the five too.": gain / entropy(2, 6),
        },
        hint="Find the entropy of the five, that of each branch, and that of the branch sizes.",
        within=0.01,
    )


def exercise_2() -> Key:
    icu = make_icu()

    def metrics(cost: float) -> pd.Series:
        tree = C45Classifier(min_cases=10, group_levels=True, costs={"died": cost})
        return evaluation.evaluate(tree, icu.X, icu.y, n_repeats=1).metrics["value"]

    at_ten = metrics(10)
    return Key(
        1 - at_ten["specificity"],
        {
            "That is the specificity. Subtract it from 1.": at_ten["specificity"],
            "That is the proportion of deaths missed. False alarms are among the survivors.": (
                1 - at_ten["sensitivity"]
            ),
            "That is for a cost of 4. Raise it to 10.": 1 - metrics(4)["specificity"],
        },
        hint='Evaluate a tree with `costs={"died": 10}`, and start from its specificity.',
    )


def exercise_3() -> Key:
    unpruned = fit_tree(prune=False)
    return Key(
        unpruned.n_leaves_,
        {
            "That is the pruned tree. Fit a new one with `prune=False`.": fit_tree().n_leaves_,
            "That counts the splits too. Count only the leaves.": unpruned.n_nodes_,
            "That is with the default settings. Keep `min_cases=10` and `group_levels=True`.": (
                fit_tree(prune=False, min_cases=2, group_levels=False).n_leaves_
            ),
        },
        hint="Give `trees.C45Classifier` all three settings, and fit it to `icu.X` and `icu.y`.",
    )


def exercise_4() -> Key:
    windowed = fit_tree(windows=3).n_leaves_
    original = fit_tree().n_leaves_
    return Key(
        windowed - original,
        {
            f"Those are all of its leaves. Subtract the first tree's {original}.": windowed,
            f"The sign is wrong. Subtract {original} from the new number.": original - windowed,
        },
        hint="Give `trees.C45Classifier` those three settings and no others, fit it to `icu.X` "
        f"and `icu.y`, and subtract {original} from its `n_leaves_`.",
    )


def exercise_5() -> Key:
    def upper_limit(errors: float) -> float:
        z = stats.norm.ppf(0.75)
        margin = z * (errors * (8 - errors) / 8 + z**2 / 4) ** 0.5
        return (errors + z**2 / 2 + margin) / (1 + z**2 / 8)

    return Key(
        upper_limit(1.5),
        {
            "That is the estimated error rate. Multiply it by the 8 patients.": (
                upper_limit(1.5) / 8
            ),
            "That leaves out the half error in f = (E + 0.5) / N.": upper_limit(1),
        },
        hint="Call `estimated_errors` with the number of patients and the number of errors.",
        within=0.01,
    )
