"""A simulated intensive care unit.

Hidden states (overall severity, frailty and each organ's trouble) drive what is measured and,
with chance, what happens. Values are dealt out by rank, so the marginals hold in any cohort.
"""

import numpy as np
import pandas as pd
from scipy import special, stats

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.hidden import HiddenStates
from toolkit.datasets.icu_diagnoses import MEDICAL, SURGICAL
from toolkit.datasets.icu_variables import EXPERT, FLAGS, NUMBERS, OTHERS, OUTCOMES
from toolkit.tables.checks import check_number

_ORGANS = ("lung", "heart", "kidney", "brain", "liver", "blood", "infection")
_DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_CENTILES = special.ndtri([0.01, 0.25, 0.5, 0.75, 0.99])
_DESCRIPTION = (
    "Simulated ICU admissions: no real patient is in this table. One row is an admission, with "
    "what is known after its first day. The variables and their frequencies follow the hospital "
    "cohort in David Nettleton's book on analysing clinical data. Blood gases, bilirubin and "
    "albumin are missing more often for the less ill."
)


def make_icu(n_patients: int = 1000, random_state: int | None = 0) -> Dataset:
    """Simulated ICU admissions, with 100 variables of every type, and gaps.

    The outcome is death in the ICU. `.frame` also has "icu_days", "icu_stay", "hospital_days" and
    "hospital_outcome", none of which is in `.X`. `.variable_sets["expert"]` has the 34 variables
    that the book's expert chose, and `.dictionary` says what each column means.

    Examples
    --------
    >>> icu = make_icu()
    >>> icu.X.shape, icu.y.value_counts().to_dict()
    ((1000, 100), {'survived': 775, 'died': 225})
    """
    check_number("n_patients", n_patients, 10, whole=True)
    unit = HiddenStates(n_patients, random_state)
    _admit(unit)
    for name, (_, follows, closeness, share) in FLAGS.items():
        unit.scores[name] = unit.score(follows, closeness)
        unit.columns[name] = unit.scores[name] > special.ndtri(1 - share)
    for name, (_, follows, closeness, centiles, decimals, _) in NUMBERS.items():
        unit.scores[name] = unit.score(follows, closeness)
        curve = np.interp(unit.scores[name], _CENTILES, np.log(centiles))
        unit.columns[name] = np.exp(curve).round(decimals)
    _derive(unit)
    _describe(unit)
    _outcomes(unit)
    meanings = {name: spec[0] for name, spec in (NUMBERS | FLAGS).items()} | OTHERS | OUTCOMES
    index = pd.Index(
        [f"A{n + 1:0{len(str(n_patients))}}" for n in range(n_patients)], name="admission"
    )
    frame = pd.DataFrame(unit.columns, index)[list(meanings)]
    frame.attrs["units"] = {"creatinine": "µmol/L", "bilirubin": "µmol/L"}  # for `scores`
    frame.attrs["columns"] = {
        "chronic_health": ["cirrhosis", "immunocompromised"],
        "ventilated_24h": ["intubated"],
    }
    others, sets = tuple(OUTCOMES)[1:], {"expert": EXPERT.split()}
    return Dataset(frame, "icu_outcome", _DESCRIPTION, True, None, meanings, others, sets)


def _admit(unit: HiddenStates) -> None:
    random, scores, columns = unit.random, unit.scores, unit.columns
    scores["severity"], scores["frailty"] = random.normal(size=(2, unit.n))
    route = unit.level("severity", 0.4, [29.7, 15.1, 55.2])
    routes = ["planned surgery", "emergency surgery", "medical"]
    columns["admission_type"] = pd.Categorical.from_codes(route, routes)
    scores["surgery"] = unit.normal(route < 2)
    reasons = MEDICAL | SURGICAL
    organ, often, grave = map(np.array, zip(*reasons.values(), strict=True))
    fits = (np.arange(len(reasons)) >= len(MEDICAL)) == (route < 2)[:, None]
    reason = np.argmax(fits * often / random.exponential(size=fits.shape), axis=1)
    columns["diagnosis"] = pd.Categorical.from_codes(reason, list(reasons))
    columns["diagnosis_group"] = pd.Categorical(organ[reason], _ORGANS)
    scores["diagnosis"] = grave[reason]
    for name in _ORGANS:
        trouble = 0.8 * scores["severity"] + 0.15 * scores["frailty"] + (organ[reason] == name)
        scores[name] = unit.normal(trouble + random.normal(size=unit.n))


def _derive(unit: HiddenStates) -> None:
    """What must agree with the measurements, which also get their gaps here."""
    c = unit.columns
    c["gcs"], c["fio2"] = c["gcs"].clip(3, 15), c["fio2"].clip(0.21, 1)
    c["mean_pressure"] = np.minimum(c["mean_pressure"], c["systolic"] - 8)
    alveolar = 713 * c["fio2"] - c["paco2"] / 0.8
    c["pao2"] = np.minimum(c["pao2"], np.floor(alveolar - 5))
    c["ph"] = (6.1 + np.log10(c["bicarbonate"] / (0.03 * c["paco2"]))).clip(6.8, 7.7).round(2)
    c["low_urine"], c["high_creatinine"] = c["urine"] < 0.6, c["creatinine"] > 176.8
    c["high_fio2"] = c["fio2"] > 0.5
    no_gas = unit.flag("-severity -intubated", 0.7, NUMBERS["pao2"][-1])
    for name, (*_, missing) in NUMBERS.items():
        gaps = no_gas if name in ("pao2", "paco2") else unit.flag("-severity", 0.4, missing)
        c[name] = np.where(gaps, np.nan, c[name])
    c["ph"] = np.where(no_gas, np.nan, c["ph"])
    c["low_pao2"] = pd.arrays.BooleanArray(c["pao2"] < 60, no_gas.copy())
    c["low_ph"] = pd.arrays.BooleanArray(c["ph"] <= 7.2, no_gas.copy())
    c["oxygen_gradient"] = (713 * c["fio2"] - c["paco2"] / 0.8 - c["pao2"]).round()
    c["pao2_fio2"], c["urea_nitrogen"] = (c["pao2"] / c["fio2"]).round(), (2.8 * c["urea"]).round()
    c["shock_index"] = (c["admission_heart_rate"] / c["admission_systolic"]).round(2)
    c["organ_failures"] = np.sum([c[name] for name in list(FLAGS)[-6:]], axis=0)

    hours = (17 + 12 * unit.score("lung brain -surgery", 0.8)).clip(1, 24).round()
    c["ventilation_hours"] = (hours * c["intubated"]).astype(int)
    c["ventilated_on_admission"] = c["intubated"] & unit.flag("intubated", 0.5, 0.75)
    c["ventilated_or_cpap"] = c["intubated"] | unit.flag("lung", 0.6, 0.1)
    c["high_peep"] = c["intubated"] & unit.flag("lung", 0.9, 0.06)
    c["sedated"] = c["intubated"] & unit.flag("intubated", 0.5, 0.6)
    c["spontaneous_breaths"] = np.where(c["ventilated_or_cpap"], np.nan, c["breaths"])
    c["septic_shock"] = c["shock"] & c["probable_infection"] & unit.flag("infection", 0.7, 0.4)
    c["overdose"] = c["coma_on_admission"] & (c["diagnosis"] == "overdose")
    c["metastasis"] = c["cancer"] & unit.flag("frailty", 0.4, 0.2)
    c["immunocompromised"] = c["blood_cancer"] | c["aids"] | c["chemotherapy"] | c["steroids"]


def _describe(unit: HiddenStates) -> None:
    """The patient and the admission. Much of this says nothing about the outcome."""
    c, random, n = unit.columns, unit.random, unit.n
    health = unit.level("frailty", 0.7, [49.3, 32.8, 16.1, 1.8])
    c["previous_health"] = pd.Categorical.from_codes(
        health, ["none", "mild", "severe", "bedridden"], True
    )
    disease = unit.level("frailty cancer", 0.7, [66, 26, 8])
    c["mccabe"] = pd.Categorical.from_codes(
        disease, ["not fatal", "fatal in 5 years", "fatal in 1 year"], True
    )
    shares = [2.4, 6.3, 14.3, 15.8, 16.5, 15.9, 13.4, 8.6, 3.5, 1.6, 1.5]
    c["lines"] = unit.level("severity intubated", 0.6, shares)
    male = random.random(n) < 0.63
    c["sex"] = pd.Categorical.from_codes(male.astype(int), ["female", "male"])
    height = random.normal(160 + 12 * male, 7)
    c["height"] = np.where(random.random(n) < 0.3, np.nan, height.round())
    weight = random.lognormal(3.25, 0.16, n) * (height / 100) ** 2
    c["weight"] = np.where(random.random(n) < 0.15, np.nan, weight.round())
    c["smoker"] = pd.arrays.BooleanArray(unit.flag("copd", 0.5, 0.3), random.random(n) < 0.2)
    places = random.choice(["emergency room", "ward", "another hospital"], n, p=[0.55, 0.33, 0.12])
    c["admitted_from"] = pd.Categorical(
        np.where(c["admission_type"] == "medical", places, "theatre")
    )
    c["days_before_icu"] = (random.geometric(0.25, n) - 1) * (
        c["admitted_from"] != "emergency room"
    )
    c["admission_month"] = pd.Categorical.from_codes(random.integers(12, size=n), _MONTHS)
    c["admission_weekday"] = pd.Categorical.from_codes(random.integers(7, size=n), _DAYS)
    c["night_admission"] = unit.flag("-surgery", 0.3, 0.25)


def _outcomes(unit: HiddenStates) -> None:
    c, s = unit.columns, unit.scores
    risk = 0.5 * (s["severity"] + s["brain"] + s["diagnosis"]) + 0.3 * (
        s["heart"] + s["frailty"] + s["lung"]
    )
    s["risk"] = risk + 0.35 * c["organ_failures"] + 0.6 * c["renal_failure"] + c["care_limited_24h"]
    died = unit.flag("risk", 0.82, 0.225)
    s["need"] = (
        c["ventilation_hours"] / 8 + 0.6 * s["infection"] + 0.4 * s["lung"] - 0.3 * s["surgery"]
    )
    days = np.ceil(np.exp(1.655 + 1.04 * unit.score("need", 0.72))).clip(1, 115).astype(int)
    ward = (
        stats.gamma.ppf(special.ndtr(unit.score("frailty", 0.3)), 1.0, scale=16).round().astype(int)
    )
    c["icu_outcome"] = pd.Categorical.from_codes(died.astype(int), ["survived", "died"])
    c["icu_days"], c["hospital_days"] = days, np.minimum(days + ward * ~died, 153)
    c["icu_stay"] = pd.cut(days, [0, 4, 14, np.inf], labels=["short", "medium", "long"])
    later = died | unit.flag("frailty risk", 0.6, 0.14)
    c["hospital_outcome"] = pd.Categorical.from_codes(later.astype(int), ["survived", "died"])
