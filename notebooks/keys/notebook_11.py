"""Fuzzy clusters and joined variables."""

from toolkit import association
from toolkit.clustering import FuzzyCMeans, join_variables
from toolkit.course.key import Key
from toolkit.datasets import make_icu


def exercise_1() -> Key:
    def younger(power: float) -> float:
        return 15**-power / (15**-power + 35**-power)

    return Key(
        younger(1),
        {
            "That is still m = 2. The power is 2 / (m − 1).": younger(2),
            "The power is not m itself, but 2 / (m − 1).": younger(3),
            "That is the older cluster. The nearer centre has the higher membership.": (
                1 - younger(1)
            ),
        },
        hint="Raise 1/15 and 1/35 to the power 2 / (m − 1), and divide the first by their sum.",
    )


def exercise_2() -> Key:
    centres = FuzzyCMeans(3, norm="euclidean").fit(make_icu().X).centres()
    differences = centres.max() - centres.min()
    return Key(
        differences.idxmax(),
        {
            "That one comes second. Compare the highest centre with the lowest.": (
                differences.nlargest(2).index[1]
            ),
            "That is where the centres are closest together.": differences.idxmin(),
        },
        hint="Subtract the `min()` of the centres from their `max()`, and take the `idxmax()`.",
    )


def exercise_3() -> Key:
    # At these cuts, the other twelve variables are not joined to those of the kidneys.
    kidneys = ["urea", "creatinine", "urine", "renal_failure", "acute_renal_failure"]
    joining = join_variables(association.matrix(make_icu().X[kidneys]))

    def with_urea(cut: float) -> set[str]:
        factors = joining.factors(cut=cut)
        return set(factors.index[factors == factors["urea"]])

    return Key(
        with_urea(0.55),
        {
            "That is for a cut of 0.3. A higher cut undoes the weaker joins.": with_urea(0.3),
            "Include `urea` itself.": with_urea(0.55) - {"urea"},
        },
        hint="Find the number of urea's factor, then all the variables that have that number.",
    )
