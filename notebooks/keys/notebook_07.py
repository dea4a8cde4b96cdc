"""A first look at the ICU."""

from typing import Any

import pandas as pd

from toolkit import association, scores, survival
from toolkit.course.key import Key


def exercise_1(patient: dict[str, Any]) -> Key:
    def score(**changes: Any) -> pd.Series:
        row = patient | changes | {"ventilated_or_cpap": "no"}
        return scores.saps2(row, assume_normal=True).iloc[0]

    changed = score(admission_type="planned surgery", gcs=8)
    return Key(
        changed["mortality"],
        {
            "Those are the points. Give the risk that they stand for.": changed["total"],
            "The patient is still a medical one. Change the admission too.": (
                score(gcs=8)["mortality"]
            ),
            "The coma score has not changed. It is called `gcs`.": (
                score(admission_type="planned surgery")["mortality"]
            ),
        },
        hint="Change two entries of `patient`, call `scores.saps2` as before and read `mortality`.",
    )


def exercise_2(table: pd.DataFrame, saps: pd.DataFrame) -> Key:
    def ratio(rows: pd.Series, outcome: str = "hospital_outcome") -> float:
        return (table[outcome][rows] == "died").sum() / saps["mortality"][rows].sum()

    old = table["age"] >= 75
    return Key(
        ratio(old),
        {
            "That is upside down: the deaths observed go above the line.": 1 / ratio(old),
            "That is the whole unit. Keep only those aged 75 or more.": ratio(table["age"] > 0),
            "You counted deaths in the ICU, and SAPS II predicts deaths in hospital.": (
                ratio(old, "icu_outcome")
            ),
        },
        hint="Divide their deaths in hospital by the sum of their risks.",
    )


def exercise_3(table: pd.DataFrame, died: pd.Series) -> Key:
    curve = survival.kaplan_meier(table["hospital_days"].clip(upper=28), died)
    alive = curve.table["survival"].iloc[0]
    return Key(
        alive,
        {
            "That follows everyone to day 28. Stop at `hospital_days` if it comes sooner.": (
                1 - died.mean()
            ),
            "That is the proportion who died. Give the proportion still alive.": 1 - alive,
        },
        hint="Keep `died`, and give `kaplan_meier` the days in hospital, capped at 28.",
    )


def exercise_4(table: pd.DataFrame) -> Key:
    pair = table[["admission_month", "diagnosis"]]
    return Key(
        association.matrix(pair).iat[0, 1],
        {
            "That is the plain V, which many levels inflate. `association.matrix` corrects it.": (
                association.matrix(pair, method="book").iat[0, 1]
            )
        },
        hint="Look the pair up in `matrix`.",
    )
