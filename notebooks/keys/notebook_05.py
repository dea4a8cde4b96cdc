"""Domains of competence."""

from functools import cache

from toolkit import complexity, datasets, studies
from toolkit.course.key import Key


@cache
def _study() -> studies.Competence:
    mammograms = datasets.make_microcalcifications()
    problems = datasets.make_problems(6) | studies.flattened_problems(mammograms.frame)
    return studies.competence(problems, n_splits=3)


def exercise_1() -> Key:
    measures = _study().measures[["f1", "l2", "n3", "density", "t2", "c2"]]
    errors = _study().errors
    with_logistic = measures.corrwith(errors["Logistic"])
    return Key(
        with_logistic.idxmax(),
        {
            "That one has the highest correlation with IB3's error.": (
                measures.corrwith(errors["IB3"]).idxmax()
            ),
            "That one has the lowest correlation.": with_logistic.idxmin(),
        },
        hint='Correlate `study.measures[six_measures]` with `study.errors["Logistic"]`.',
    )


def exercise_2() -> Key:
    errors = _study().errors
    ib3 = errors["IB3"]
    lowest = errors.min(axis=1)
    return Key(
        (ib3 - lowest).mean(),
        {
            "That is IB3's whole error. Subtract the winner's.": ib3.mean(),
            "That is how often IB3 loses. Regret is by how much.": (ib3 > lowest).mean(),
            "That compares IB3 with one classifier throughout. Each problem has its own winner.": (
                ib3.mean() - errors.mean().min()
            ),
        },
        hint='Subtract the lowest error from `study.errors["IB3"]`, and take the mean.',
        within=0.001,
    )


def exercise_3() -> Key:
    table = _study().table
    wins = table["winner"] == "C4.5"
    return Key(
        (wins & table["clear"]).sum(),
        {
            "That counts all its wins, including the near ties.": wins.sum(),
            "That counts the clear wins of every classifier.": table["clear"].sum(),
        },
        hint='Count the rows where `winner` is "C4.5" and `clear` is True.',
    )


def exercise_4() -> Key:
    f1 = complexity.measure([[1], [2], [3], [5], [6], [7]], list("aaabbb"), ["f1"])["f1"]
    fisher_ratio = 1 / f1 - 1
    return Key(
        f1,
        {
            "That is Fisher's ratio F. The measure is 1 / (1 + F).": fisher_ratio,
            "That is 1 / F. Add 1 to F before you divide.": 1 / fisher_ratio,
            "The ratio is upside down: divide the variation between classes by that within.": (
                1 / (1 + 1 / fisher_ratio)
            ),
        },
        hint="Both sums have six terms, one for each patient.",
    )
