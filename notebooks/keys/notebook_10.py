"""Kohonen maps."""

from typing import Any

import pandas as pd

from toolkit.clustering import SOM
from toolkit.course.key import Key
from toolkit.datasets import make_icu


def fit_map(X: pd.DataFrame, **changes: Any) -> SOM:
    """The notebook's map of the whole unit, with any changes to its settings."""
    return SOM(grid="hexagonal", start="random").set_params(**changes).fit(X)


def exercise_1() -> Key:
    def prototypes(radius: float) -> pd.Series:
        som = SOM(shape=(1, 2), n_epochs=1, radius=(radius, radius))
        return som.fit(pd.DataFrame({"age": [20, 30, 70, 80]})).planes()["age"]

    first, second = prototypes(1)
    return Key(
        first,
        {
            "That is the second cell, which holds the two older patients.": second,
            "That is for a radius of 0.5. Work out the weight again.": prototypes(0.5)[0],
            "That leaves out the neighbour's patients, who count too.": (20 + 30) / 2,
        },
        hint="The neighbour's patients have a weight of exp(−1/2). Divide by the sum of all four "
        "weights.",
        within=0.1,
    )


def exercise_2() -> Key:
    X = make_icu().X
    narrow = fit_map(X, radius=(3, 0.1))
    return Key(
        narrow.topographic_error(X),
        {
            "That is the quantisation error, which is a distance.": narrow.quantization_error(X),
            "That is the first map. Fit a new one with this radius.": (
                fit_map(X).topographic_error(X)
            ),
        },
        hint="Give `clustering.SOM` all three settings, fit it, and call its "
        "`topographic_error(icu.X)`.",
    )


def exercise_3() -> Key:
    X = make_icu().X
    new_patients = make_icu(random_state=1).X
    som = fit_map(X)
    return Key(
        som.quantization_error(new_patients),
        {
            "That is for the patients that the map learned from.": som.quantization_error(X),
            "That is the topographic error, which is a proportion.": (
                som.topographic_error(new_patients)
            ),
        },
        hint="Call `som.quantization_error(new_patients)` without fitting again. If you have "
        "refitted or replaced `som`, first run the cell that made it.",
    )


def exercise_4() -> Key:
    X = make_icu().X
    online = fit_map(X, training="online")
    return Key(
        online.quantization_error(X),
        {
            "That is the map from batch training. Fit a new one.": fit_map(X).quantization_error(X),
            "That is the topographic error, which is a proportion.": online.topographic_error(X),
        },
        hint="Give `clustering.SOM` all three settings, fit it, and call its "
        "`quantization_error(icu.X)`.",
    )
