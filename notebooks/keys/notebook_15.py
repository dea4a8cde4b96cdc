"""Learning the weights."""

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from toolkit.aggregation import Genetic, WOWAClassifier
from toolkit.course.key import Key
from toolkit.datasets import Dataset


def exercise_1(shrunk: WOWAClassifier, expert: WOWAClassifier) -> Key:
    rise = shrunk.importance_ - expert.importance_
    return Key(
        rise.idxmax(),
        {"That one is lowered most. Take the expert's from the learned.": rise.idxmin()},
        hint="Look for the largest rise, which need not be the largest importance.",
    )


def exercise_2(model: WOWAClassifier, X: pd.DataFrame, y: pd.Series, test: Dataset) -> Key:
    usual, firm = clone(model).fit(X, y), clone(model).set_params(shrinkage=20).fit(X, y)
    ill = test.y == "apnea"
    return Key(
        roc_auc_score(ill, firm.scores(test.X)),
        {
            "That is on the clinic's own patients. Score it on `test`.": (
                roc_auc_score(y == "apnea", firm.scores(X))
            ),
            "That is at the usual shrinkage. Pass `shrinkage=20` to `wowa`.": (
                roc_auc_score(ill, usual.scores(test.X))
            ),
            "That ranks its verdicts. An AUC needs its `scores`.": (
                roc_auc_score(ill, firm.predict(test.X) == "apnea")
            ),
        },
        hint="Fit on `X` and `y`, then use `roc_auc_score` as in the last experiment.",
        within=0.002,
    )


def exercise_3(genetic: WOWAClassifier, broad: Genetic, X: pd.DataFrame, y: pd.Series) -> Key:
    return Key(
        clone(genetic).set_params(learner=broad).fit(X, y).loss_,
        {"That is the first genetic algorithm. Pass `learner=broad`.": genetic.loss_},
        hint="Fit `wowa` with this learner and `shrinkage=0`, and read its `loss_`.",
        within=0.001,
    )
