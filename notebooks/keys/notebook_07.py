"""A first look at the ICU."""

from typing import Any

import pandas as pd

from toolkit import association, scores, survival
from toolkit.course.key import Key
from toolkit.datasets import make_icu


def exercise_1() -> Key:
    patient = {
        "admission_type": "medical",
        "age": 72,
        "heart_rate": 125,
        "gcs": 12,
        # The remaining values are normal.
        "systolic": 120,
        "temperature": 37,
        "white_cells": 8,
        "potassium": 4,
        "sodium": 140,
        "bicarbonate": 24,
        "bilirubin": 0.6,
        "urea_nitrogen": 15,
        "urine": 1.5,
        "pao2_fio2": 400,
        "ventilated_or_cpap": "no",
        "metastasis": "no",
        "blood_cancer": "no",
        "aids": "no",
    }

    def score(**changes: Any) -> pd.Series:
        return scores.saps2(patient | changes).iloc[0]

    changed = score(admission_type="planned surgery", gcs=8)
    return Key(
        changed["mortality"],
        {
            "Those are the points. Give the risk that they stand for.": changed["total"],
            "The patient is still a medical one. Change `admission_type` too.": (
                score(gcs=8)["mortality"]
            ),
            "The coma score has not changed. It is called `gcs`.": (
                score(admission_type="planned surgery")["mortality"]
            ),
        },
        hint="Set the two entries of `changed`, call `scores.saps2(changed)`, "
        "and read its column `mortality`.",
    )


def exercise_2() -> Key:
    table = make_icu().frame
    risks = scores.saps2(table)["mortality"]

    def ratio(rows: pd.Series, outcome: str = "hospital_outcome") -> float:
        return (table[outcome][rows] == "died").sum() / risks[rows].sum()

    is_older = table["age"] >= 75
    return Key(
        ratio(is_older),
        {
            "That is upside down. Divide the observed deaths by the expected ones.": (
                1 / ratio(is_older)
            ),
            "That is the whole unit. Keep only those aged 75 or more.": ratio(table["age"] > 0),
            "That counts deaths in the ICU, and SAPS II predicts deaths in hospital.": (
                ratio(is_older, "icu_outcome")
            ),
        },
        hint="Count their deaths in `hospital_outcome`, and divide by the sum of their risks.",
    )


def exercise_3() -> Key:
    table = make_icu().frame
    died = (table["hospital_outcome"] == "died") & (table["hospital_days"] <= 28)
    curve = survival.kaplan_meier(table["hospital_days"].clip(upper=28), died)
    alive = curve.table["survival"].iloc[0]
    return Key(
        alive,
        {
            "That follows everyone to day 28. Use `days_in_hospital` as the times.": (
                1 - died.mean()
            ),
            "That is the proportion who died. Give the proportion still alive.": 1 - alive,
        },
        hint="Call `survival.kaplan_meier(days_in_hospital, died)`, with no groups.",
    )


def exercise_4() -> Key:
    pair = make_icu().frame[["admission_month", "diagnosis"]]
    return Key(
        association.matrix(pair).iat[0, 1],
        {
            "That is V without the correction. `association.matrix` corrects it.": (
                association.matrix(pair, method="book").iat[0, 1]
            )
        },
        hint="Look the pair up with `matrix.loc`, which takes a row's name and a column's name.",
        within=0.006,
    )


def exercise_5() -> Key:
    days = [1, 2, 3, 4, 5]
    ending = pd.Series(["discharged", "died", "censored", "died", "discharged"])
    incidence = survival.cumulative_incidence(days, ending).table["incidence"]
    kaplan_meier = survival.kaplan_meier(days, ending == "died").table["survival"]
    return Key(
        incidence["all", "died"],
        {
            "That is 1 minus Kaplan-Meier, which treats a discharge as censoring.": (
                1 - kaplan_meier.iloc[0]
            ),
            "That is a simple count, which assumes that the censored patient did not die.": 2 / 5,
        },
        hint="For days 2 and 4, multiply the chance of having had neither event so far by the "
        "proportion of those at risk who die. Then add the two.",
    )
