"""APACHE II."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from toolkit.scores.sheet import EMERGENCY, MEDICAL, Names, Sheet, band, choose
from toolkit.tables.wording import listed

_BANDS: dict[str, Any] = {
    "temperature": ([30, 32, 34, 36, 38.5, 39, 41], [4, 3, 2, 1, 0, 1, 3, 4]),
    "mean_pressure": ([50, 70, 110, 130, 160], [4, 2, 0, 2, 3, 4]),
    "heart_rate": ([40, 55, 70, 110, 140, 180], [4, 3, 2, 0, 2, 3, 4]),
    "breaths": ([6, 10, 12, 25, 35, 50], [4, 2, 1, 0, 1, 3, 4]),
    "ph": ([7.15, 7.25, 7.33, 7.5, 7.6, 7.7], [4, 3, 2, 0, 1, 3, 4]),
    "sodium": ([111, 120, 130, 150, 155, 160, 180], [4, 3, 2, 0, 1, 2, 3, 4]),
    "potassium": ([2.5, 3, 3.5, 5.5, 6, 7], [4, 2, 1, 0, 1, 3, 4]),
    "creatinine": ([0.6, 1.5, 2, 3.5], [2, 0, 2, 3, 4]),
    "haematocrit": ([20, 30, 46, 50, 60], [4, 2, 0, 1, 2, 4]),
    "white_cells": ([1, 3, 15, 20, 40], [4, 2, 0, 1, 2, 4]),
}
_OTHERS = "fio2 pao2 paco2 bicarbonate gcs age acute_renal_failure chronic_health admission_type"

_EITHER = {"sepsis": 0.113, "cardiac arrest": 0.393, "respiratory arrest": -0.168}
_MEDICAL = {
    "asthma or allergy": -2.108,
    "COPD": -0.367,
    "non-cardiac lung oedema": -0.251,
    "aspiration or poisoning": -0.142,
    "pulmonary embolism": -0.128,
    "lung infection": 0.0,
    "lung tumour": 0.891,
    "hypertension": -1.798,
    "arrhythmia": -1.368,
    "congestive heart failure": -0.424,
    "haemorrhagic shock": 0.493,
    "coronary disease": -0.191,
    "cardiogenic shock": -0.259,
    "dissecting aneurysm": 0.731,
    "multiple trauma": -1.228,
    "head trauma": -0.517,
    "seizures": -0.584,
    "intracranial haemorrhage": 0.723,
    "overdose": -3.353,
    "diabetic ketoacidosis": -1.507,
    "digestive bleeding": 0.334,
    "other metabolic or renal": -0.885,
    "other respiratory": -0.890,
    "other neurological": -0.759,
    "other cardiovascular": 0.470,
    "other digestive": 0.501,
}
_SURGICAL = {
    "surgery for multiple trauma": -1.684,
    "surgery with chronic heart disease": -1.376,
    "peripheral vascular surgery": -1.315,
    "heart valve surgery": -1.261,
    "craniotomy for tumour": -1.245,
    "kidney surgery for tumour": -1.204,
    "kidney transplant": -1.042,
    "surgery for head trauma": -0.955,
    "chest surgery for tumour": -0.802,
    "craniotomy for haemorrhage": -0.788,
    "spinal surgery": -0.699,
    "surgery with haemorrhagic shock": -0.682,
    "surgery for digestive bleeding": -0.617,
    "digestive surgery for tumour": -0.248,
    "respiratory failure after surgery": -0.140,
    "bowel perforation or obstruction": 0.060,
    "other neurological surgery": -1.150,
    "other cardiovascular surgery": -0.797,
    "other respiratory surgery": -0.610,
    "other digestive surgery": -0.613,
    "other metabolic or renal surgery": -0.196,
    "coronary bypass": np.nan,
    "other surgery": np.nan,
}
APACHE_DIAGNOSES = _EITHER | _MEDICAL | _SURGICAL


def apache2(
    table: Any, columns: Names = None, units: Names = None, *, assume_normal: bool = False
) -> pd.DataFrame:
    """APACHE II: each item's points, the "total" (0 to 71) and the predicted hospital "mortality".

    A patient who lacks an item has no total. With `assume_normal`, it scores 0 instead, except for
    age and admission type. "missing" counts such items and "missing_items" names them.

    The items are the worst of the first 24 hours: temperature, mean_pressure, heart_rate, breaths,
    ph (or bicarbonate where there is no blood gas), sodium, potassium, creatinine, haematocrit,
    white_cells and gcs; fio2, pao2 and paco2 from one sample; and age, acute_renal_failure,
    chronic_health and admission_type. The oxygen gradient is 713 FiO2 − PaCO2 / 0.8 − PaO2, as at
    sea level. Mortality also needs a diagnosis from `APACHE_DIAGNOSES`, and is NaN without one
    that has a weight.

    Parameters
    ----------
    columns : for an item, its column, a list of them to take the worst of, or None if unrecorded
    units : for an item or a column, its unit. Nothing is converted on a guess.

    References
    ----------
    Knaus, Draper, Wagner and Zimmerman, Critical Care Medicine 13:818, 1985.

    Examples
    --------
    >>> patient = {"age": 70, "admission_type": "medical", "diagnosis": "sepsis", "gcs": 10}
    >>> apache2(patient, assume_normal=True)[["total", "mortality", "missing"]].round(2)
       total  mortality  missing
    0   10.0       0.13       12
    """
    sheet = Sheet(table, [*_BANDS, *_OTHERS.split(), "diagnosis"], columns, units)
    points = {item: sheet.worst(item, *bands) for item, bands in _BANDS.items()}
    venous = sheet.readings("bicarbonate", optional=True)
    venous = np.fmax.reduce(band(venous, [15, 18, 22, 32, 41, 52], [4, 3, 2, 0, 1, 3, 4]))
    points["ph"] = np.where(np.isnan(points["ph"]), venous, points["ph"])

    fio2, pao2, paco2 = map(sheet.one, ["fio2", "pao2", "paco2"])
    gradient = band(np.round(713 * fio2 - paco2 / 0.8 - pao2, 6), [200, 350, 500], [0, 2, 3, 4])
    arterial = band(pao2, [55, 61, np.nextafter(70, 71)], [4, 3, 1, 0])  # the form has "> 70"
    arterial = np.where(np.isnan(fio2) & (not assume_normal), np.nan, arterial)
    points["oxygenation"] = np.where(fio2 >= 0.5, gradient, arterial)

    failure = np.where(points["creatinine"] > 0, sheet.flag("acute_renal_failure"), 0)
    points["acute_renal_failure"] = np.nan_to_num(points["creatinine"]) * failure  # doubles them
    points["gcs"] = 15 - np.fmin.reduce(sheet.readings("gcs"))
    points["age"] = band(sheet.one("age"), [45, 55, 65, 75], [0, 2, 3, 5, 6])
    admission, chronic = sheet.admission(), sheet.flag("chronic_health")
    points["chronic_health"] = chronic * np.nan_to_num(choose(admission, [5, 2, 5]))
    points["admission_type"] = 0 * admission  # no points, but the others depend on it

    needed = ["age", "admission_type"] if assume_normal else list(points)
    result = sheet.add_up(points, needed, lenient=assume_normal).drop(columns="admission_type")
    logit = -3.517 + 0.146 * result["total"].to_numpy() + 0.603 * (admission == EMERGENCY)
    result.insert(len(points), "mortality", expit(logit + _weights(sheet, admission)))
    return result


def _weights(sheet: Sheet, admission: np.ndarray) -> np.ndarray:
    codes = {name: code for code, name in enumerate(APACHE_DIAGNOSES)}
    diagnosis = sheet.label("diagnosis", codes, optional=True)
    surgical = diagnosis >= len(_EITHER) + len(_MEDICAL)
    clash = (diagnosis >= len(_EITHER)) & (admission >= 0) & (surgical == (admission == MEDICAL))
    if clash.any():
        row = int(clash.argmax())
        name = list(codes)[int(diagnosis[row])]
        raise ValueError(
            f"The diagnosis and the admission type disagree in {clash.sum()} row(s). Row "
            f"{listed([sheet.frame.index[row]])} has {name!r}, which is "
            f"for patients who came {'from' if surgical[row] else 'without'} surgery. For the "
            f"others, use {listed([*_EITHER, *(_MEDICAL if surgical[row] else _SURGICAL)], 30)}."
        )
    return choose(diagnosis, list(APACHE_DIAGNOSES.values()))
