"""A simulated sleep clinic, and the expert weights of Nettleton's book.

Build and a narrow airway drive the apneas. They and a wish to deny them drive the answers.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.hidden import HiddenStates
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.flags import ANSWERS

# name: our wording, what it follows, how closely, and the usual answer from 1 to 5. The comment
# is the book's question on the same topic.
_QUESTIONS = {
    "naps": ("Naps in the daytime", "sleepiness", 0.35, 2.8),  # G3
    "restless_legs": ("Kicks about in bed", "unease", 0.5, 2.2),  # G11
    "low_mood": ("Feels low", "unease", 0.6, 2.0),  # G13
    "insomnia": ("Lies awake at night", "unease", 0.8, 2.3),  # G14
    "snoring": ("Snores", "noise", 0.85, 4.1),  # R1
    "heard_next_door": ("Snoring carries to the next room", "noise", 0.85, 3.3),  # R2
    "choking": ("Wakes fighting for air", "apnea unease", 0.45, 1.9),  # R6
    "pauses": ("Breathing pauses in sleep", "apnea", 0.65, 2.7),  # R7
    "shaken_awake": ("Is shaken awake by a worried partner", "pauses", 0.7, 1.7),  # R8
    "night_toilet": ("Gets up to pass water", "apnea age", 0.45, 2.5),  # R9
    "night_sweats": ("Sweats at night", "apnea unease", 0.25, 2.3),  # R10
    "headache": ("Starts the day with a headache", "apnea unease", 0.3, 2.0),  # R11
    "dry_mouth": ("Starts the day with a dry mouth", "noise", 0.45, 3.0),  # R12
    "unrefreshed": ("Sleep does not refresh", "sleepiness unease", 0.6, 3.0),  # R13
    "dozes_at_shows": ("Nods off at a film or a play", "sleepiness", 0.7, 1.9),  # S3
    "dozes_in_company": ("Nods off in company", "sleepiness", 0.75, 1.6),  # S4
    "dozes_driving": ("Nods off on a long drive", "sleepiness -denial", 0.7, 1.2),  # S5
    "sleep_attacks": ("Cannot fight off sleep by day", "sleepiness", 0.8, 2.0),  # S6
    "dozes_at_table": ("Nods off at the table", "sleepiness", 0.6, 0.6),  # S7
    "dozes_at_lights": ("Nods off at a red light", "sleepiness -denial", 0.7, 0.7),  # S9
    "dozes_at_work": ("Nods off on the job", "sleepiness -denial", 0.7, 1.2),  # S10
}
_WITNESSED = ["restless_legs", "snoring", "heard_next_door", "pauses", "shaken_awake"]
_MEASURED = {
    "age": "Age (years)",
    "sex": "Sex",
    "neck": "Neck (cm)",
    "bmi": "Body mass index (kg/m²)",
    "somnolence": "Sleepy by day, in the doctor's view",
    "hypertension": "High blood pressure",
    "alcohol": "Alcohol (g a day)",
}
_DESCRIPTION = (
    "Simulated patients of a sleep clinic: no real patient is in this table. One row is a patient, "
    "who has apnea at an apnea-hypopnea index (AHI) of 10 or more. The topics and the share with "
    "apnea follow David Nettleton's book on analysing clinical data. Those who sleep alone often "
    "cannot say what they do in their sleep, and those who do not drive skip those questions."
)


def make_apnea(n_patients: int = 154, random_state: int | None = 0) -> Dataset:
    """Simulated patients, with 7 clinical variables and 21 ticked answers in `.X`.

    `.frame` also has the "ahi"; the same answers as marks on a line from 1 to 5, and five of them
    by the partner, which `.version("mark")` and `.version("partner")` give under the questions'
    own names; and the coded items that `scores.stop_bang`, `nosas` and `epworth` need.

    Examples
    --------
    >>> make_apnea().y.value_counts().to_dict()
    {'apnea': 105, 'no apnea': 49}
    """
    check_number("n_patients", n_patients, 10, whole=True)
    clinic = HiddenStates(n_patients, random_state)
    ahi, aside = _examine(clinic), {}
    s, c, random, n = clinic.scores, clinic.columns, clinic.random, n_patients
    alone, walks = random.random((2, n)) < [[0.2], [0.15]]

    def answer(name: str, blank: np.ndarray, lean: float = 0) -> np.ndarray:
        felt = _QUESTIONS[name][3] + 1.1 * s[name] + lean + random.normal(0, 0.45, n)
        return np.where(blank | (random.random(n) < 0.03), np.nan, felt.clip(1, 5))

    def ticked(marks: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(
            np.nan_to_num(marks).round().astype(int) - 1, ANSWERS, True
        )

    for name, (_, follows, closeness, _) in _QUESTIONS.items():
        s[name] = clinic.score(follows, closeness)
        blank = alone & (random.random(n) < 0.6) & (name in _WITNESSED)
        blank |= walks & (name in ("dozes_driving", "dozes_at_lights"))
        lean = -0.4 * (s["denial"] + 1).clip(0) * (name in _WITNESSED)
        c[name], marks = ticked(answer(name, blank, lean)), answer(name, blank, lean)
        aside[f"{name}_mark"] = np.where(s["ticker"] > 0.8, marks.round(), marks.round(1))
        if name in _WITNESSED:
            aside[f"{name}_partner"] = ticked(answer(name, alone))
    for item, name, least in [
        ("snores", "snoring", 2),
        ("loud_snoring", "heard_next_door", 2),
        ("daytime_tiredness", "unrefreshed", 3),
        ("witnessed_apnea", "pauses", 2),
    ]:
        aside[item] = pd.arrays.BooleanArray(c[name].codes >= least, c[name].codes < 0)
    for k in range(1, 9):
        aside[f"epworth_{k}"] = clinic.level("sleepiness", 0.7, [1 + k / 2, 3, 2, 1])
    diagnosis = pd.Categorical.from_codes(1 * (ahi >= 10), ["no apnea", "apnea"])
    index = pd.Index([f"S{k + 1:0{len(str(n))}}" for k in range(n)], name="patient")
    frame = pd.DataFrame(c | aside | {"ahi": ahi, "diagnosis": diagnosis}, index)
    meanings = _MEASURED | {name: spec[0] for name, spec in _QUESTIONS.items()}
    meanings["ahi"] = "Apneas and hypopneas an hour"
    sets = {"expert": list(apnea_expert()["importance"]), "questions": list(_QUESTIONS)}
    return Dataset(
        frame, "diagnosis", _DESCRIPTION, True, None, meanings, ("ahi",), sets, tuple(aside)
    )


def _examine(clinic: HiddenStates) -> np.ndarray:
    """The hidden states and the clinical variables. Gives the AHI."""
    s, c, random, n = clinic.scores, clinic.columns, clinic.random, clinic.n
    for name in ("age", "build", "airway", "unease", "denial", "ticker"):
        s[name] = clinic.normal(random.normal(size=n))
    male = random.random(n) < 0.7
    s["neck"] = clinic.normal(0.7 * s["build"] + 1.3 * male + 0.5 * random.normal(size=n))
    s["apnea"] = clinic.normal(
        0.45 * s["neck"] + 0.25 * (s["build"] + s["age"]) + 0.75 * s["airway"]
    )
    s["noise"], s["sleepiness"] = clinic.score("apnea", 0.55), clinic.score("apnea", 0.4)
    c["age"] = (53 + 12 * s["age"]).clip(20, 88).round().astype(int)
    c["sex"] = pd.Categorical.from_codes(1 * male, ["female", "male"])
    c["neck"] = np.where(
        random.random(n) < 0.04, np.nan, (40 + 3.6 * s["neck"]).clip(28, 55).round()
    )
    c["bmi"] = np.exp(3.33 + 0.16 * s["build"]).round(1)
    c["somnolence"] = pd.arrays.BooleanArray(
        clinic.flag("sleepiness", 0.8, 0.41), random.random(n) < 0.04
    )
    c["hypertension"] = clinic.flag("apnea age build", 0.5, 0.35)
    c["alcohol"] = (15 * clinic.score("noise", 0.2) + 8 * male).clip(0).round(-1)
    # A log-normal index that passes 10 for 68.2% of the patients.
    above = clinic.score("apnea", 0.95) - special.ndtri(1 - 0.682)
    return (
        np.floor(100 * np.exp(np.minimum(above, 1.4 * np.sqrt(above.clip(0))) * 1.05)).clip(0, 1200)
        / 10
    )


_EXPERTS = {
    19: """age .65 M, sex .60 E, neck .87 M, bmi .80 M, somnolence .80 L, naps .60 H, snoring .75 E,
    heard_next_door .90 H, choking .85 H, pauses .95 H, shaken_awake .85 H, night_toilet .63 H,
    night_sweats .80 H, dry_mouth .70 H, dozes_in_company .75 H, dozes_driving .90 H,
    dozes_at_table .85 H, dozes_at_lights .85 H, dozes_at_work .85 H""",
    8: """snoring .14 H, heard_next_door .14 E, headache .12 E, unrefreshed .11 H,
    dozes_at_shows .11 M, dozes_in_company .12 M, dozes_driving .13 L, sleep_attacks .13 M""",
}
# Straight lines through the book's five bands, on which band k is worth k / 5.
_RANGES = {
    "age": (-10, 90),
    "neck": (20, 51),
    "bmi": (16.5, 36.5),
    "sex": (1, 2),
    "somnolence": (1, 2),
}


def apnea_expert(n_variables: int = 19) -> dict[str, Any]:
    """The settings of the book's expert for `make_apnea`'s columns, as a WOWA model takes them.

    19 variables are its Tables 11.1 and 11.6, and 8 its Tables 10.2 and 10.3.

    Examples
    --------
    >>> expert = apnea_expert()
    >>> list(expert), expert["importance"]["neck"], expert["curves"]["neck"]
    (['importance', 'curves', 'directions', 'ranges'], 0.87, 'M')
    """
    check_choice("n_variables", n_variables, _EXPERTS)
    rows = [row.split() for row in _EXPERTS[n_variables].split(",")]
    return {
        "importance": {name: float(weight) for name, weight, _ in rows},
        "curves": {name: curve for name, _, curve in rows},
        "directions": {name: "male" if name == "sex" else 1 for name, *_ in rows},
        "ranges": {name: _RANGES.get(name, (0, 5)) for name, *_ in rows},
    }
