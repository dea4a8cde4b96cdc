"""The length of stay."""

import numpy as np

from toolkit import evaluation
from toolkit.course.key import Key
from toolkit.datasets import make_icu
from toolkit.trees import RegressionTree


def exercise_1() -> Key:
    stays = [2, 4, 10, 14, 60]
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


def exercise_2() -> Key:
    days = make_icu().frame["icu_days"]
    residuals = days - days.mean()
    return Key(
        residuals.abs().mean(),
        {
            "The residuals have cancelled out. Take their absolute values first.": residuals.mean(),
            "That is for the median. Predict the mean.": (days - days.median()).abs().mean(),
            "That is the RMSE. Take absolute values instead of squares.": np.sqrt(
                (residuals**2).mean()
            ),
        },
        hint="Subtract the mean from each stay, and average the absolute values.",
        within=0.05,
    )


def exercise_3() -> Key:
    icu = make_icu()
    days = icu.frame["icu_days"]
    deep = RegressionTree(max_depth=12, min_share=0)
    metrics = evaluation.evaluate(deep, icu.X, days, n_repeats=1).metrics["value"]
    return Key(
        metrics["mae"],
        {
            "That is its error on the patients that it learned from. Hold them out.": (
                (days - deep.fit(icu.X, days).predict(icu.X)).abs().mean()
            ),
            "That is the `rmse`. Read the row `mae`.": metrics["rmse"],
            "That is the baseline. Read the row `mae`.": metrics["baseline_mae"],
        },
        hint="Give `deep_tree`, `icu.X` and `days` to `evaluation.evaluate`, with `n_repeats=1`.",
        within=0.05,
    )
