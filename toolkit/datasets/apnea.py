"""A simulated sleep clinic, and the expert's weights from Nettleton's book.

Build and a narrow airway drive the apneas. The apneas, and a wish to deny them, drive the answers.
The questions and the weights are listed in `data/apnea.toml`.
"""

import numpy as np
import pandas as pd
from scipy import special

from toolkit.datasets._simulation import Simulation
from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import read_constants
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.flags import ANSWERS

_VARIABLES = read_constants("apnea.toml")
_QUESTIONS = _VARIABLES["questions"]
_WITNESSED = ["restless_legs", "snoring", "heard_next_door", "pauses", "shaken_awake"]
_DRIVING = ["dozes_driving", "dozes_at_lights"]
# For each item of the screening scores: its question, and the first answer that counts as yes.
_SCORE_ITEMS = {
    "snores": ("snoring", "sometimes"),
    "loud_snoring": ("heard_next_door", "sometimes"),
    "daytime_tiredness": ("unrefreshed", "often"),
    "witnessed_apnea": ("pauses", "sometimes"),
}
_DESCRIPTION = (
    "Simulated patients of a sleep clinic: no real patient is in this table. One row is a patient, "
    "who has apnea at an apnea-hypopnea index (AHI) of 10 or more. The topics and the proportion "
    "with apnea follow David Nettleton's book on analysing clinical data. Those who sleep alone "
    "often cannot say what they do in their sleep, and those who do not drive skip those questions."
)


def make_apnea(n_patients: int = 154, random_state: int | None = 0) -> Dataset:
    """Simulate a sleep clinic's patients, with 7 clinical variables and 21 ticked answers.

    Parameters
    ----------
    n_patients : int, default=154
        The number of patients, at least 10.
    random_state : int or None, default=0
        The seed. The same seed always gives the same cohort.

    Returns
    -------
    Dataset
        The outcome is apnea. Besides `.X`, `.frame` has the "ahi"; the same answers as marks on a
        line from 1 to 5, and five of them by the partner, which `.version("mark")` and
        `.version("partner")` give under the questions' own names; and the coded items that
        `scores.stop_bang`, `nosas` and `epworth` need.

    Examples
    --------
    >>> make_apnea().y.value_counts().to_dict()
    {'apnea': 105, 'no apnea': 49}
    """
    check_number("n_patients", n_patients, 10, whole=True)
    cohort = Simulation(n_patients, random_state)
    _examine(cohort)
    ahi = _apnea_hypopnea_index(cohort)
    aside = _ask_questions(cohort)
    aside |= _score_items(cohort)

    diagnosis = pd.Categorical.from_codes((ahi >= 10).astype(int), ["no apnea", "apnea"])
    columns = cohort.columns | aside | {"ahi": ahi, "diagnosis": diagnosis}
    meanings = _VARIABLES["clinical"] | {name: q["meaning"] for name, q in _QUESTIONS.items()}
    meanings["ahi"] = "Apneas and hypopneas an hour"
    return Dataset(
        pd.DataFrame(columns, cohort.ids("S", "patient")),
        "diagnosis",
        _DESCRIPTION,
        simulated=True,
        dictionary=meanings,
        outcomes=("ahi",),
        variable_sets={"expert": list(_VARIABLES["experts"]["19"]), "questions": list(_QUESTIONS)},
        aside=tuple(aside),
    )


def _examine(cohort: Simulation) -> None:
    """Draw the hidden states and the clinical variables."""
    latent, columns = cohort.latent, cohort.columns

    def noise() -> np.ndarray:
        return cohort.random.normal(size=cohort.n_patients)

    for name in ("age", "build", "airway", "unease", "denial", "rounds_marks"):
        latent[name] = cohort.normal_scores(noise())
    male = cohort.at_random(0.7)
    latent["neck"] = cohort.normal_scores(0.7 * latent["build"] + 1.3 * male + 0.5 * noise())
    latent["apnea"] = cohort.normal_scores(
        0.45 * latent["neck"] + 0.25 * (latent["build"] + latent["age"]) + 0.75 * latent["airway"]
    )
    latent["noise"] = cohort.draw_latent("apnea", 0.55)
    latent["sleepiness"] = cohort.draw_latent("apnea", 0.4)

    columns["age"] = (53 + 12 * latent["age"]).clip(20, 88).round().astype(int)
    columns["sex"] = pd.Categorical.from_codes(male.astype(int), ["female", "male"])
    neck = (40 + 3.6 * latent["neck"]).clip(28, 55).round()
    columns["neck"] = np.where(cohort.at_random(0.04), np.nan, neck)
    columns["bmi"] = np.exp(3.33 + 0.16 * latent["build"]).round(1)
    is_sleepy = cohort.draw_yes_no("sleepiness", 0.8, 0.41)
    columns["somnolence"] = pd.arrays.BooleanArray(is_sleepy, mask=cohort.at_random(0.04))
    columns["hypertension"] = cohort.draw_yes_no("apnea age build", 0.5, 0.35)
    columns["alcohol"] = (15 * cohort.draw_latent("noise", 0.2) + 8 * male).clip(0).round(-1)


def _apnea_hypopnea_index(cohort: Simulation) -> np.ndarray:
    """Draw an index that reaches 10 in 68.2% of patients. It is log-normal with a shorter tail."""
    excess = cohort.draw_latent("apnea", 0.95) - special.ndtri(1 - 0.682)
    excess = np.minimum(excess, 1.4 * np.sqrt(excess.clip(0)))
    tenths = np.floor(100 * np.exp(excess * 1.05))
    return tenths.clip(0, 1200) / 10


def _ask_questions(cohort: Simulation) -> dict[str, np.ndarray | pd.Categorical]:
    """Add the ticked answers to the cohort, and give the marks and the partners' answers."""
    latent = cohort.latent
    sleeps_alone = cohort.at_random(0.2)
    does_not_drive = cohort.at_random(0.15)

    def answer(name: str, is_blank: np.ndarray, bias: np.ndarray | float = 0) -> np.ndarray:
        noise = cohort.random.normal(0, 0.45, cohort.n_patients)
        felt = _QUESTIONS[name]["usual_answer"] + 1.1 * latent[name] + bias + noise
        return np.where(is_blank | cohort.at_random(0.03), np.nan, felt.clip(1, 5))

    aside = {}
    for name, question in _QUESTIONS.items():
        latent[name] = cohort.draw_latent(question["follows"], question["correlation"])
        cannot_know = sleeps_alone & cohort.at_random(0.6)
        is_blank = (cannot_know & (name in _WITNESSED)) | (does_not_drive & (name in _DRIVING))
        denial = -0.4 * (latent["denial"] + 1).clip(0) if name in _WITNESSED else 0
        cohort.columns[name] = _as_ticks(answer(name, is_blank, denial))
        marks = answer(name, is_blank, denial)
        rounds = latent["rounds_marks"] > 0.8  # some patients mark only the whole numbers
        aside[f"{name}_mark"] = np.where(rounds, marks.round(), marks.round(1))
        if name in _WITNESSED:
            aside[f"{name}_partner"] = _as_ticks(answer(name, sleeps_alone))
    return aside


def _as_ticks(marks: np.ndarray) -> pd.Categorical:
    codes = np.nan_to_num(marks).round().astype(int) - 1  # a blank becomes -1
    return pd.Categorical.from_codes(codes, ANSWERS, ordered=True)


def _score_items(cohort: Simulation) -> dict[str, np.ndarray | pd.arrays.BooleanArray]:
    """Give the items of STOP-Bang, NoSAS and the Epworth scale."""
    items = {}
    for item, (question, first_yes) in _SCORE_ITEMS.items():
        codes = cohort.columns[question].codes
        items[item] = pd.arrays.BooleanArray(codes >= ANSWERS.index(first_yes), mask=codes < 0)
    for number in range(1, 9):
        items[f"epworth_{number}"] = cohort.draw_level("sleepiness", 0.7, [1 + number / 2, 3, 2, 1])
    return items


def apnea_expert(n_variables: int = 19) -> dict[str, dict]:
    """Give the book's expert settings for the columns of `make_apnea`, as WOWA models take them.

    Parameters
    ----------
    n_variables : {19, 8}, default=19
        19 variables are the book's Tables 11.1 and 11.6, and 8 are its Tables 10.2 and 10.3.

    Returns
    -------
    dict
        "importance", "curves", "directions" and "ranges", each with an entry for every variable.

    Examples
    --------
    >>> expert = apnea_expert()
    >>> list(expert), expert["importance"]["neck"], expert["curves"]["neck"]
    (['importance', 'curves', 'directions', 'ranges'], 0.87, 'M')
    """
    experts = {int(count): variables for count, variables in _VARIABLES["experts"].items()}
    check_choice("n_variables", n_variables, experts)
    variables = experts[n_variables]
    return {
        "importance": {name: settings["importance"] for name, settings in variables.items()},
        "curves": {name: settings["curve"] for name, settings in variables.items()},
        "directions": {name: "male" if name == "sex" else 1 for name in variables},
        "ranges": {name: tuple(_VARIABLES["ranges"].get(name, (0, 5))) for name in variables},
    }
