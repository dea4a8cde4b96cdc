"""Domains of competence."""

import pandas as pd

from toolkit.course.key import Key
from toolkit.studies import Competence


def exercise_1(study: Competence) -> Key:
    r = study.errors.apply(study.measures.corrwith)
    return Key(
        r["Logistic"].idxmax(),
        {
            "That one follows IB3's error. Which measures ask about a plane?": r["IB3"].idxmax(),
            "That one has the lowest correlation.": r["Logistic"].idxmin(),
        },
        hint="A DataFrame's `corrwith` correlates each of its columns with a Series.",
    )


def exercise_2(errors: pd.DataFrame) -> Key:
    own, least = errors["IB3"], errors.min(axis=1)
    return Key(
        (own - least).mean(),
        {
            "That is IB3's whole error. Take off the winner's.": own.mean(),
            "That is how often it loses. Regret is by how much.": (own > least).mean(),
            "That holds it against one model throughout. Each problem has its own winner.": (
                own.mean() - errors.mean().min()
            ),
        },
        hint="The winner's error is the least in each row of `study.errors`.",
        within=0.001,
    )


def exercise_3(table: pd.DataFrame) -> Key:
    wins = table["winner"] == "C4.5"
    return Key(
        (wins & table["clear"]).sum(),
        {
            "That counts all its wins, near ties included.": wins.sum(),
            "That counts the clear wins of every model.": table["clear"].sum(),
        },
        hint='Count the rows where `winner` is "C4.5" and `clear` is True.',
    )
