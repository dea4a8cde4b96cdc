"""The length of stay."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from toolkit import evaluation
from toolkit.course.key import Key
from toolkit.trees import RegressionTree


def exercise_1(stays: list[float]) -> Key:
    ventilated = stays[2:]
    return Key(
        np.mean(ventilated),
        {
            "That is their median. A leaf predicts its mean.": np.median(ventilated),
            "That is the mean of all five. Take the ventilated alone.": np.mean(stays),
            "That is the old leaf. The new patient falls in it too.": np.mean(ventilated[:-1]),
        },
        hint="Which three patients share the leaf?",
    )


def exercise_2(days: pd.Series) -> Key:
    miss = days - days.mean()
    return Key(
        miss.abs().mean(),
        {
            "The misses have cancelled out. Drop their signs first.": miss.mean(),
            "That is for the median. Predict the mean.": (days - days.median()).abs().mean(),
            "That squares the misses. Take their absolute values.": miss.std(),
        },
        hint="Take the mean stay from each stay, drop the signs and average.",
        within=0.05,
    )


def exercise_3(deep: RegressionTree, X: pd.DataFrame, days: pd.Series) -> Key:
    metrics = evaluation.evaluate(deep, X, days, n_repeats=1).metrics["value"]
    return Key(
        metrics["mae"],
        {
            "That is its error on the patients that it learned from. Hold them out.": (
                (days - clone(deep).fit(X, days).predict(X)).abs().mean()
            ),
            "That is the `rmse`. Read the row `mae`.": metrics["rmse"],
            "That is the baseline. Read the row `mae`.": metrics["baseline_mae"],
        },
        hint="Give `deep` to `evaluation.evaluate`, with `n_repeats=1`.",
        within=0.05,
    )
