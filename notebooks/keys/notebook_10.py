"""Kohonen maps."""

import pandas as pd
from sklearn.base import clone

from toolkit.clustering import SOM
from toolkit.course.key import Key


def exercise_1(ages: list[float]) -> Key:
    def prototypes(radius: float) -> pd.Series:
        som = SOM(shape=(1, 2), n_epochs=1, radius=(radius, radius))
        return som.fit(pd.DataFrame({"age": ages})).planes()["age"]

    first, second = prototypes(1)
    return Key(
        first,
        {
            "That is the second cell, which wins the two older patients.": second,
            "That is at a radius of 0.5. Work the weight out again.": prototypes(0.5)[0],
            "That leaves out the neighbour's patients, who pull too.": sum(ages[:2]) / 2,
        },
        hint="The neighbour's patients count for exp(−1/2). Divide by the sum of all four weights.",
        within=0.1,
    )


def exercise_2(som: SOM, X: pd.DataFrame) -> Key:
    slack = clone(som).set_params(radius=(3, 0.1)).fit(X)
    return Key(
        slack.topographic_error(X),
        {
            "That is the quantisation error, a distance.": slack.quantization_error(X),
            "That is the old map. Fit a new one with this radius.": som.topographic_error(X),
        },
        hint='Fit a `SOM` with this radius and `grid="hexagonal"`.',
    )


def exercise_3(som: SOM, X: pd.DataFrame, new: pd.DataFrame) -> Key:
    return Key(
        som.quantization_error(new),
        {
            "That is for the patients that the map learned from.": som.quantization_error(X),
            "You have fitted a map to the new patients. Lay them on the old one.": (
                clone(som).fit(new).quantization_error(new)
            ),
        },
        hint="Call `som.quantization_error` on `new`, without fitting again.",
    )


def exercise_4(som: SOM, X: pd.DataFrame) -> Key:
    online = clone(som).set_params(training="online").fit(X)
    return Key(
        online.quantization_error(X),
        {
            "That is the old map. Fit a new one, online.": som.quantization_error(X),
            "That is the topographic error, a proportion.": online.topographic_error(X),
        },
        hint='Fit a `SOM` with `training="online"` and `grid="hexagonal"`.',
    )
