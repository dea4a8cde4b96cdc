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


def exercise_2(model: WOWAClassifier, clinic: Dataset, test: Dataset) -> Key:
    seen, new = (roc_auc_score(data.y == "apnea", model.scores(data.X)) for data in (clinic, test))
    return Key(
        seen - new,
        {
            "That is its AUC on the clinic. Take off its AUC on `test`.": seen,
            "That is its AUC on `test`. Take it from its AUC on the clinic.": new,
            "The sign is wrong: it does better on the patients that it has seen.": new - seen,
        },
        hint="Use `roc_auc_score` on `optimised.scores`, once for each cohort, without refitting.",
        within=0.01,
    )


def exercise_3(genetic: WOWAClassifier, broad: Genetic, X: pd.DataFrame, y: pd.Series) -> Key:
    return Key(
        clone(genetic).set_params(learner=broad).fit(X, y).loss_,
        {"That is the first genetic algorithm. Pass `learner=broad`.": genetic.loss_},
        hint="Fit `wowa` with this learner and `shrinkage=0`, and read its `loss_`.",
        within=0.001,
    )
