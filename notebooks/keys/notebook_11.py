"""Fuzzy clusters and joined variables."""

import pandas as pd

from toolkit.clustering import FuzzyCMeans, Joining
from toolkit.course.key import Key


def exercise_1(distances: list[float]) -> Key:
    def younger(power: float) -> float:
        return distances[0] ** -power / sum(distance**-power for distance in distances)

    return Key(
        younger(1),
        {
            "That is still m = 2. The power is 2 / (m − 1).": younger(2),
            "The power is not m itself, but 2 / (m − 1).": younger(3),
            "That is the older cluster. The nearer centre gets more.": 1 - younger(1),
        },
        hint="Take one over each distance to the right power, and scale the two to sum to 1.",
    )


def exercise_2(X: pd.DataFrame) -> Key:
    centres = FuzzyCMeans(3, norm="euclidean").fit(X).centres()
    gaps = centres.max() - centres.min()
    return Key(
        gaps.idxmax(),
        {
            "That one comes second. Compare the highest centre with the lowest.": (
                gaps.nlargest(2).index[1]
            ),
            "That is where they lie closest together.": gaps.idxmin(),
        },
        hint="For each column of `centres()`, take the lowest value from the highest.",
    )


def exercise_3(joining: Joining) -> Key:
    def with_urea(cut: float) -> set[str]:
        factors = joining.factors(cut=cut)
        return set(factors.index[factors == factors["urea"]])

    return Key(
        with_urea(0.55),
        {
            "That is at the old cut of 0.3. A higher cut undoes the weaker joins.": with_urea(0.3),
            "Name `urea` itself too.": with_urea(0.55) - {"urea"},
        },
        hint="Find the number of urea's factor, then all the variables that have that number.",
    )
