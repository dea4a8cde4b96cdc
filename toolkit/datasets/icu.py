"""A simulated intensive care unit.

Hidden states (overall severity, frailty and each organ's dysfunction) drive what is measured and,
together with chance, what happens. The variables are listed in `data/icu.toml`.
"""

import numpy as np
import pandas as pd
from scipy import special, stats

from toolkit.datasets._simulation import Simulation
from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import read_constants
from toolkit.tables.checks import check_number

_VARIABLES = read_constants("icu.toml")
_ORGANS = ("lung", "heart", "kidney", "brain", "liver", "blood", "infection")
_ORGAN_FAILURES = [
    f"{system}_failure"
    for system in (
        "respiratory",
        "cardiovascular",
        "renal",
        "haematological",
        "neurological",
        "liver",
    )
]
_DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_NORMAL_CENTILES = special.ndtri([0.01, 0.25, 0.5, 0.75, 0.99])
_DESCRIPTION = (
    "Simulated ICU admissions: no real patient is in this table. One row is an admission, with "
    "what is known after its first day. The variables and their frequencies follow the hospital "
    "cohort in David Nettleton's book on analysing clinical data. Blood gases, bilirubin and "
    "albumin are missing more often for the less ill."
)


def make_icu(n_patients: int = 1000, random_state: int | None = 0) -> Dataset:
    """Simulate ICU admissions, with 100 variables of every type and with missing values.

    Parameters
    ----------
    n_patients : int, default=1000
        The number of admissions, at least 10.
    random_state : int or None, default=0
        The seed. The same seed always gives the same cohort.

    Returns
    -------
    Dataset
        The outcome is death in the ICU. `.frame` also has "icu_days", "icu_stay", "hospital_days"
        and "hospital_outcome", none of which is in `.X`. `.variable_sets["expert"]` has the 34
        variables that the book's expert chose, and `.dictionary` says what each column means.

    Examples
    --------
    >>> icu = make_icu()
    >>> icu.X.shape, icu.y.value_counts().to_dict()
    ((1000, 100), {'survived': 775, 'died': 225})
    """
    check_number("n_patients", n_patients, 10, whole=True)
    cohort = Simulation(n_patients, random_state)
    _admit(cohort)
    _examine(cohort)
    _make_consistent(cohort)
    _remove_unmeasured(cohort)
    _derive_from_measurements(cohort)
    _add_treatments(cohort)
    _add_background(cohort)
    _add_outcomes(cohort)

    drawn = _VARIABLES["measurements"] | _VARIABLES["yes_no"]
    meanings = {name: variable["meaning"] for name, variable in drawn.items()}
    meanings |= _VARIABLES["others"] | _VARIABLES["outcomes"]
    frame = pd.DataFrame(cohort.columns, cohort.ids("A", "admission"))[list(meanings)]
    # These two notes tell `scores` how to read the table.
    frame.attrs["units"] = {"creatinine": "µmol/L", "bilirubin": "µmol/L"}
    frame.attrs["columns"] = {
        "chronic_health": ["cirrhosis", "immunocompromised"],
        "ventilated_24h": ["intubated"],
    }
    label, *later_outcomes = _VARIABLES["outcomes"]
    return Dataset(
        frame,
        label,
        _DESCRIPTION,
        simulated=True,
        dictionary=meanings,
        outcomes=tuple(later_outcomes),
        variable_sets={"expert": list(_VARIABLES["expert"])},
    )


def _admit(cohort: Simulation) -> None:
    """Draw the hidden states, the type of admission and the diagnosis."""
    random, latent, columns = cohort.random, cohort.latent, cohort.columns
    latent["severity"], latent["frailty"] = random.normal(size=(2, cohort.n_patients))
    admission = cohort.draw_level("severity", 0.4, [29.7, 15.1, 55.2])
    admission_types = ["planned surgery", "emergency surgery", "medical"]
    columns["admission_type"] = pd.Categorical.from_codes(admission, admission_types)
    had_surgery = admission < 2
    latent["surgery"] = cohort.normal_scores(had_surgery)

    diagnoses = _VARIABLES["medical_diagnoses"] | _VARIABLES["surgical_diagnoses"]
    organ, frequency, severity = (
        np.array([diagnosis[field] for diagnosis in diagnoses.values()])
        for field in ("organ", "frequency", "severity")
    )
    is_surgical = np.array([name in _VARIABLES["surgical_diagnoses"] for name in diagnoses])
    weights = np.where(is_surgical == had_surgery[:, None], frequency, 0)
    # Dividing by exponential variates and taking the largest draws in proportion to the weights.
    diagnosis = np.argmax(weights / random.exponential(size=weights.shape), axis=1)
    columns["diagnosis"] = pd.Categorical.from_codes(diagnosis, list(diagnoses))
    columns["diagnosis_group"] = pd.Categorical(organ[diagnosis], _ORGANS)
    latent["diagnosis"] = severity[diagnosis]

    for name in _ORGANS:
        is_affected = organ[diagnosis] == name
        dysfunction = 0.8 * latent["severity"] + 0.15 * latent["frailty"] + is_affected
        latent[name] = cohort.normal_scores(dysfunction + random.normal(size=cohort.n_patients))


def _examine(cohort: Simulation) -> None:
    """Draw the yes/no variables and the measurements."""
    for name, variable in _VARIABLES["yes_no"].items():
        cohort.latent[name] = cohort.draw_latent(variable["follows"], variable["correlation"])
        cohort.columns[name] = cohort.latent[name] > special.ndtri(1 - variable["proportion"])
    for name, variable in _VARIABLES["measurements"].items():
        cohort.latent[name] = cohort.draw_latent(variable["follows"], variable["correlation"])
        logarithms = np.interp(cohort.latent[name], _NORMAL_CENTILES, np.log(variable["centiles"]))
        cohort.columns[name] = np.exp(logarithms).round(variable["decimals"])


def _alveolar_oxygen(columns: dict[str, np.ndarray]) -> np.ndarray:
    return 713 * columns["fio2"] - columns["paco2"] / 0.8


def _make_consistent(cohort: Simulation) -> None:
    """Keep the measurements within what physiology allows."""
    columns = cohort.columns
    columns["gcs"] = columns["gcs"].clip(3, 15)
    columns["fio2"] = columns["fio2"].clip(0.21, 1)
    columns["mean_pressure"] = np.minimum(columns["mean_pressure"], columns["systolic"] - 8)
    columns["pao2"] = np.minimum(columns["pao2"], np.floor(_alveolar_oxygen(columns) - 5))
    ph = 6.1 + np.log10(columns["bicarbonate"] / (0.03 * columns["paco2"]))  # Henderson-Hasselbalch
    columns["ph"] = ph.clip(6.8, 7.7).round(2)
    columns["low_urine"] = columns["urine"] < 0.6
    columns["high_creatinine"] = columns["creatinine"] > 176.8
    columns["high_fio2"] = columns["fio2"] > 0.5


def _remove_unmeasured(cohort: Simulation) -> None:
    """Make values missing, more often for the less ill. A blood gas is missing as a whole."""
    columns, measurements = cohort.columns, _VARIABLES["measurements"]
    no_gas = cohort.draw_yes_no("-severity -intubated", 0.7, measurements["pao2"]["missing"])
    for name, variable in measurements.items():
        if name not in ("pao2", "paco2"):
            is_missing = cohort.draw_yes_no("-severity", 0.4, variable["missing"])
            columns[name] = np.where(is_missing, np.nan, columns[name])
    for name in ("pao2", "paco2", "ph"):
        columns[name] = np.where(no_gas, np.nan, columns[name])


def _derive_from_measurements(cohort: Simulation) -> None:
    """Compute the variables that are missing when their measurements are."""
    columns = cohort.columns
    columns["low_pao2"] = pd.arrays.BooleanArray(columns["pao2"] < 60, np.isnan(columns["pao2"]))
    columns["low_ph"] = pd.arrays.BooleanArray(columns["ph"] <= 7.2, np.isnan(columns["ph"]))
    columns["oxygen_gradient"] = (_alveolar_oxygen(columns) - columns["pao2"]).round()
    columns["pao2_fio2"] = (columns["pao2"] / columns["fio2"]).round()
    columns["urea_nitrogen"] = (2.8 * columns["urea"]).round()
    shock_index = columns["admission_heart_rate"] / columns["admission_systolic"]
    columns["shock_index"] = shock_index.round(2)
    columns["organ_failures"] = np.sum([columns[name] for name in _ORGAN_FAILURES], axis=0)


def _add_treatments(cohort: Simulation) -> None:
    """Draw the ventilation, and the conditions that can occur only together with another."""
    columns = cohort.columns
    intubated = columns["intubated"]
    hours = (17 + 12 * cohort.draw_latent("lung brain -surgery", 0.8)).clip(1, 24).round()
    columns["ventilation_hours"] = np.where(intubated, hours, 0).astype(int)
    columns["ventilated_on_admission"] = intubated & cohort.draw_yes_no("intubated", 0.5, 0.75)
    columns["ventilated_or_cpap"] = intubated | cohort.draw_yes_no("lung", 0.6, 0.1)
    columns["high_peep"] = intubated & cohort.draw_yes_no("lung", 0.9, 0.06)
    columns["sedated"] = intubated & cohort.draw_yes_no("intubated", 0.5, 0.6)
    columns["spontaneous_breaths"] = np.where(
        columns["ventilated_or_cpap"], np.nan, columns["breaths"]
    )
    infected_in_shock = columns["shock"] & columns["probable_infection"]
    columns["septic_shock"] = infected_in_shock & cohort.draw_yes_no("infection", 0.7, 0.4)
    columns["overdose"] = columns["coma_on_admission"] & (columns["diagnosis"] == "overdose")
    columns["metastasis"] = columns["cancer"] & cohort.draw_yes_no("frailty", 0.4, 0.2)
    causes = ["blood_cancer", "aids", "chemotherapy", "steroids"]
    columns["immunocompromised"] = np.any([columns[name] for name in causes], axis=0)


def _add_background(cohort: Simulation) -> None:
    """Describe the patient and the admission. Much of this says nothing about the outcome."""
    columns, random, n_patients = cohort.columns, cohort.random, cohort.n_patients
    health = cohort.draw_level("frailty", 0.7, [49.3, 32.8, 16.1, 1.8])
    columns["previous_health"] = pd.Categorical.from_codes(
        health, ["none", "mild", "severe", "bedridden"], ordered=True
    )
    disease = cohort.draw_level("frailty cancer", 0.7, [66, 26, 8])
    columns["mccabe"] = pd.Categorical.from_codes(
        disease, ["not fatal", "fatal in 5 years", "fatal in 1 year"], ordered=True
    )
    line_frequencies = [2.4, 6.3, 14.3, 15.8, 16.5, 15.9, 13.4, 8.6, 3.5, 1.6, 1.5]
    columns["lines"] = cohort.draw_level("severity intubated", 0.6, line_frequencies)

    male = cohort.at_random(0.63)
    columns["sex"] = pd.Categorical.from_codes(male.astype(int), ["female", "male"])
    height = random.normal(np.where(male, 172, 160), 7)
    columns["height"] = np.where(cohort.at_random(0.3), np.nan, height.round())
    weight = random.lognormal(3.25, 0.16, n_patients) * (height / 100) ** 2
    columns["weight"] = np.where(cohort.at_random(0.15), np.nan, weight.round())
    smokes = cohort.draw_yes_no("copd", 0.5, 0.3)
    columns["smoker"] = pd.arrays.BooleanArray(smokes, mask=cohort.at_random(0.2))

    origins = ["emergency room", "ward", "another hospital"]
    origin = random.choice(origins, n_patients, p=[0.55, 0.33, 0.12])
    origin = np.where(columns["admission_type"] == "medical", origin, "theatre")
    columns["admitted_from"] = pd.Categorical(origin)
    days_before = random.geometric(0.25, n_patients) - 1
    columns["days_before_icu"] = np.where(origin == "emergency room", 0, days_before)
    for name, levels in [("admission_month", _MONTHS), ("admission_weekday", _DAYS)]:
        codes = random.integers(len(levels), size=n_patients)
        columns[name] = pd.Categorical.from_codes(codes, levels)
    columns["night_admission"] = cohort.draw_yes_no("-surgery", 0.3, 0.25)


def _add_outcomes(cohort: Simulation) -> None:
    """Draw the deaths and the lengths of stay."""
    columns, latent = cohort.columns, cohort.latent
    latent["risk"] = (
        0.5 * (latent["severity"] + latent["brain"] + latent["diagnosis"])
        + 0.3 * (latent["heart"] + latent["frailty"] + latent["lung"])
        + 0.35 * columns["organ_failures"]
        + 0.6 * columns["renal_failure"]
        + columns["care_limited_24h"]
    )
    died_in_icu = cohort.draw_yes_no("risk", 0.82, 0.225)
    columns["icu_outcome"] = pd.Categorical.from_codes(
        died_in_icu.astype(int), ["survived", "died"]
    )

    latent["need"] = (
        columns["ventilation_hours"] / 8
        + 0.6 * latent["infection"]
        + 0.4 * latent["lung"]
        - 0.3 * latent["surgery"]
    )
    log_days = 1.655 + 1.04 * cohort.draw_latent("need", 0.72)
    icu_days = np.ceil(np.exp(log_days)).clip(1, 115).astype(int)
    ward_quantile = special.ndtr(cohort.draw_latent("frailty", 0.3))
    ward_days = stats.gamma.ppf(ward_quantile, 1.0, scale=16).round().astype(int)
    columns["icu_days"] = icu_days
    columns["hospital_days"] = np.minimum(icu_days + np.where(died_in_icu, 0, ward_days), 153)
    columns["icu_stay"] = pd.cut(icu_days, [0, 4, 14, np.inf], labels=["short", "medium", "long"])

    died = died_in_icu | cohort.draw_yes_no("frailty risk", 0.6, 0.14)
    columns["hospital_outcome"] = pd.Categorical.from_codes(died.astype(int), ["survived", "died"])
