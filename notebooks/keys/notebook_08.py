"""Trees and rules."""

import pandas as pd
from scipy import stats
from sklearn.base import clone

from toolkit import evaluation
from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.trees import C45Classifier


def exercise_1(eight: pd.DataFrame, fate: pd.Series) -> Key:
    def bits(values: pd.Series) -> float:
        return stats.entropy(values.value_counts(), base=2)

    def gain(coma: pd.Series) -> float:
        own = fate[coma.index]
        return bits(own) - own.groupby(coma).transform(bits).mean()

    coma = eight["coma"][eight["shock"] == "no"]
    return Key(
        gain(coma) / bits(coma),
        {
            "That is the gain. Divide it by the entropy of the question.": gain(coma),
            "That is for all eight. Keep only the five without shock.": (
                gain(eight["coma"]) / bits(eight["coma"])
            ),
            "Take the entropy of the question among the five too.": (
                gain(coma) / bits(eight["coma"])
            ),
        },
        hint="How mixed are the five before the question, how mixed after, and how do they split?",
        within=0.01,
    )


def exercise_2(icu: Dataset, at_four: evaluation.Evaluation) -> Key:
    cost_sensitive = C45Classifier(min_cases=10, group_levels=True, costs={"died": 10})
    metrics = evaluation.evaluate(cost_sensitive, icu.X, icu.y, n_repeats=1).metrics["value"]
    return Key(
        1 - metrics["specificity"],
        {
            "That is the specificity. The false alarms are 1 minus that.": (metrics["specificity"]),
            "That is the proportion of deaths missed. False alarms are among the survivors.": (
                1 - metrics["sensitivity"]
            ),
            "That is at a cost of four. Raise it to ten.": (
                1 - at_four.metrics.at["specificity", "value"]
            ),
        },
        hint='Evaluate a tree with `costs={"died": 10}`, and start from its specificity.',
    )


def exercise_3(icu: Dataset, tree: C45Classifier) -> Key:
    whole = clone(tree).set_params(prune=False).fit(icu.X, icu.y)
    return Key(
        whole.n_leaves_,
        {
            "That is the pruned tree. Fit a new one with `prune=False`.": tree.n_leaves_,
            "That counts the questions too. Count only the leaves.": whole.n_nodes_,
            "The other settings are gone. Keep `min_cases=10` and `group_levels=True`.": (
                C45Classifier(prune=False).fit(icu.X, icu.y).n_leaves_
            ),
        },
        hint="Copy the line that made `tree`, and add `prune=False`.",
    )


def exercise_4(icu: Dataset, tree: C45Classifier) -> Key:
    leaves = clone(tree).set_params(windows=3).fit(icu.X, icu.y).n_leaves_
    return Key(
        leaves - tree.n_leaves_,
        {
            "Those are all of its leaves. Take off those of `tree`.": leaves,
            "The sign is wrong: take the leaves of `tree` from the new ones.": (
                tree.n_leaves_ - leaves
            ),
        },
        hint="Copy the line that made `tree`, add `windows=3`, and compare their `n_leaves_`.",
    )
