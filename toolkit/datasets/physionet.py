"""The PhysioNet 2012 challenge: ICU stays, each flattened to one row."""

import numpy as np
import pandas as pd

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import fetch
from toolkit.tables.checks import check_choice

_MEANINGS = {
    "SAPS-I": "Simplified Acute Physiology Score",
    "SOFA": "Sequential Organ Failure Assessment score",
    "Age": "Age (years)",
    "Gender": "Sex",
    "Height": "Height (cm); a gap where the record is over 230",
    "ICUType": "Type of unit",
    "MechVentStartTime": "Start of ventilation (minutes); a gap if never ventilated",
    "MechVentDuration": "Duration of ventilation (minutes)",
    "MechVentLast8Hour": "Ventilated in the last 8 hours",
    "MechVentRecords": "Number of ventilation records",
    "hospital_days": "Stay in hospital (days)",
    "hospital_outcome": "Death in hospital",
    # These have a column for each summary, such as GCS_last.
    "Albumin": "Albumin (g/dL)",
    "ALP": "Alkaline phosphatase (IU/L)",
    "ALT": "Alanine transaminase (IU/L)",
    "AST": "Aspartate transaminase (IU/L)",
    "Bilirubin": "Bilirubin (mg/dL)",
    "BUN": "Urea nitrogen (mg/dL)",
    "Cholesterol": "Cholesterol (mg/dL)",
    "Creatinine": "Creatinine (mg/dL)",
    "DiasABP": "Diastolic pressure by line (mmHg)",
    "FiO2": "Fraction of inspired oxygen",
    "GCS": "Glasgow Coma Scale",
    "Glucose": "Glucose (mg/dL)",
    "HCO3": "Bicarbonate (mmol/L)",
    "HCT": "Haematocrit (%)",
    "HR": "Heart rate (/min)",
    "K": "Potassium (mmol/L)",
    "Lactate": "Lactate (mmol/L)",
    "MAP": "Mean pressure by line (mmHg)",
    "Mg": "Magnesium",  # listed as mmol/L, in which its median of 2.0 would be twice the normal
    "Na": "Sodium (mmol/L)",
    "NIDiasABP": "Diastolic pressure by cuff (mmHg)",
    "NIMAP": "Mean pressure by cuff (mmHg)",
    "NISysABP": "Systolic pressure by cuff (mmHg)",
    "PaCO2": "PaCO2 (mmHg)",
    "PaO2": "PaO2 (mmHg)",
    "pH": "Arterial pH",
    "Platelets": "Platelets (10⁹/L)",
    "RespRate": "Breaths (/min)",
    "SaO2": "Oxygen saturation (%)",
    "SysABP": "Systolic pressure by line (mmHg)",
    "Temp": "Temperature (°C)",
    "TroponinI": "Troponin I (µg/L)",
    "TroponinT": "Troponin T (µg/L)",
    "WBC": "White cells (10⁹/L)",
    "Weight": "Weight (kg)",
}


def fetch_physionet2012(subset: str = "a") -> Dataset:
    """Set "a" or "b" of the PhysioNet 2012 challenge: the first 48 hours of 4,000 ICU stays.

    The outcome is death in hospital. "hospital_days" is in `.frame` but not in `.X`.
    The file is looked for in the folder that TOOLKIT_DATA names, then downloaded once.

    Examples
    --------
    >>> stays = fetch_physionet2012()
    >>> stays.X.shape, stays.dictionary["BUN_last"]
    ((4000, 114), 'Urea nitrogen, last (mg/dL)')
    """
    check_choice("subset", subset := str(subset).lower(), "ab")
    (path,) = fetch(f"physionet2012/PhysionetChallenge2012-set-{subset}.csv.gz")
    raw = pd.read_csv(path, index_col="recordid")
    units = ["CCU", "CSRU", "SICU"]
    unit = np.select(
        raw[units].to_numpy().T == 1, ["coronary", "cardiac surgery", "surgical"], "medical"
    )
    changed = {
        **{score: raw[score].where(raw[score] >= 0) for score in ("SAPS-I", "SOFA")},
        "Gender": raw["Gender"].map({0: "female", 1: "male"}).astype("category"),
        "Height": raw["Height"].where(raw["Height"] <= 230),
        "ICUType": pd.Categorical(unit),
        "MechVentDuration": raw["MechVentDuration"].fillna(0),
        "MechVentLast8Hour": raw["MechVentLast8Hour"] == 1,
        "MechVentRecords": raw["UrineOutputSum"].fillna(0),  # what that column really counts
        "hospital_days": raw["Length_of_stay"].where(raw["Length_of_stay"] >= 0),
        "hospital_outcome": pd.Categorical.from_codes(
            raw["In-hospital_death"], ["survived", "died"]
        ),
    }
    dropped = [*units, "UrineOutputSum", "Length_of_stay", "Survival", "In-hospital_death"]
    frame = raw.drop(columns=dropped).copy().assign(**changed)
    description = (
        f"PhysioNet/Computing in Cardiology Challenge 2012, set {subset.upper()}. One row is an "
        "ICU stay, with the first, last, lowest, highest and median values of its first 48 hours. "
        "Credit: Silva, Moody, Scott, Celi and Mark, Computing in Cardiology 39:245-248, 2012; "
        "flattened by Johnson, Dunkley, Mayaud, Tsanas, Kramer and Clifford, 39:249-252. "
        "ODC-By 1.0."
    )
    dictionary = {name: _meaning(name) for name in frame}
    return Dataset(
        frame, "hospital_outcome", description, False, None, dictionary, ("hospital_days",)
    )


def _meaning(column: str) -> str:
    if column in _MEANINGS:
        return _MEANINGS[column]
    measurement, summary = column.split("_")
    words, bracket, unit = _MEANINGS[measurement].partition(" (")
    return f"{words}, {summary}{bracket}{unit}"
