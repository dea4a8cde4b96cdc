"""Severity scores for intensive care: APACHE II, SAPS II and MPM II."""

import numpy as np
import pandas as pd
from scipy.special import expit

from toolkit.scores._items import (
    ADMISSION_PARTS,
    EMERGENCY,
    GCS_PARTS,
    MEDICAL,
    Bands,
    Columns,
    Items,
    PatientTable,
    Units,
    look_up,
)
from toolkit.scores._quantities import QUANTITIES, read_data
from toolkit.tables.checks import check_choice
from toolkit.tables.wording import counted, listed

# APACHE II

_APACHE_PHYSIOLOGY = {
    "temperature": Bands([30, 32, 34, 36, 38.5, 39, 41], [4, 3, 2, 1, 0, 1, 3, 4]),
    "mean_pressure": Bands([50, 70, 110, 130, 160], [4, 2, 0, 2, 3, 4]),
    "heart_rate": Bands([40, 55, 70, 110, 140, 180], [4, 3, 2, 0, 2, 3, 4]),
    "breaths": Bands([6, 10, 12, 25, 35, 50], [4, 2, 1, 0, 1, 3, 4]),
    "ph": Bands([7.15, 7.25, 7.33, 7.5, 7.6, 7.7], [4, 3, 2, 0, 1, 3, 4]),
    "sodium": Bands([111, 120, 130, 150, 155, 160, 180], [4, 3, 2, 0, 1, 2, 3, 4]),
    "potassium": Bands([2.5, 3, 3.5, 5.5, 6, 7], [4, 2, 1, 0, 1, 3, 4]),
    "creatinine": Bands([0.6, 1.5, 2, 3.5], [2, 0, 2, 3, 4]),
    "haematocrit": Bands([20, 30, 46, 50, 60], [4, 2, 0, 1, 2, 4]),
    "white_cells": Bands([1, 3, 15, 20, 40], [4, 2, 0, 1, 2, 4]),
}
_APACHE_BICARBONATE = Bands([15, 18, 22, 32, 41, 52], [4, 3, 2, 0, 1, 3, 4])
_APACHE_GRADIENT = Bands([200, 350, 500], [0, 2, 3, 4])
_APACHE_PAO2 = Bands([55, 61, np.nextafter(70, 71)], [4, 3, 1, 0])  # the form has "> 70" for 0
_APACHE_AGE = Bands([45, 55, 65, 75], [0, 2, 3, 5, 6])
_APACHE_ITEMS = [
    *_APACHE_PHYSIOLOGY,
    *["fio2", "pao2", "paco2", "bicarbonate", "gcs", *GCS_PARTS, "age", "acute_renal_failure"],
    *["chronic_health", "admission_type", *ADMISSION_PARTS, "diagnosis"],
]
_DIAGNOSES = read_data("apache2_diagnoses.toml")
APACHE_DIAGNOSES = _DIAGNOSES["either"] | _DIAGNOSES["medical"] | _DIAGNOSES["surgical"]


def apache2(
    table: PatientTable,
    columns: Columns = None,
    units: Units = None,
    *,
    assume_normal: bool = False,
) -> pd.DataFrame:
    """Compute APACHE II (0 to 71 points) and the hospital mortality that it predicts.

    The items are the worst values of the first 24 hours: temperature, mean_pressure, heart_rate,
    breaths, ph (or bicarbonate where there is no blood gas), sodium, potassium, creatinine,
    haematocrit, white_cells and gcs; fio2, pao2 and paco2 from one sample; and age,
    acute_renal_failure, chronic_health and admission_type. The mortality also needs a diagnosis
    from `APACHE_DIAGNOSES`, and is NaN without one that has a weight.

    Parameters
    ----------
    table : DataFrame, Dataset, Series or dict
        A row for each patient, or one patient's values by name.
    columns : dict, optional
        For an item whose column is not found by its name: that column, a list of columns to take
        the worst of, or None if the item was not recorded.
    units : dict, optional
        The unit of an item or of a column. Nothing is converted on a guess.
    assume_normal : bool, default=False
        If False, a patient who lacks an item has no total, and an item with no column is an error.
        If True, such items count as normal, except for age and admission_type, and a warning names
        those that have no column.

    Returns
    -------
    DataFrame
        For each patient: each item's points, the "total", the "mortality", the number of items
        that are "missing", and their names as "missing_items". `.attrs["sources"]` has the columns
        that were used for each item.

    References
    ----------
    Knaus, Draper, Wagner and Zimmerman, Critical Care Medicine 13:818, 1985.

    Examples
    --------
    Age gives 5 points and the coma scale another 5. The other 12 items are taken to be normal.

    >>> patient = {"age": 70, "admission_type": "medical", "diagnosis": "sepsis", "gcs": 10}
    >>> apache2(patient, assume_normal=True)[["total", "mortality", "missing"]].round(2)
       total  mortality  missing
    0   10.0       0.13       12
    """
    items = Items(table, _APACHE_ITEMS, columns, units)
    points = {item: bands.worst(items.readings(item)) for item, bands in _APACHE_PHYSIOLOGY.items()}
    venous = _APACHE_BICARBONATE.worst(items.readings("bicarbonate", optional=True))
    points["ph"] = np.where(np.isnan(points["ph"]), venous, points["ph"])
    points["oxygenation"], gas_assumed = _apache_oxygenation(items, assume_normal)

    # Acute renal failure doubles the points for creatinine, so it matters only if there are any.
    renal_failure = np.where(points["creatinine"] > 0, items.yes_or_no("acute_renal_failure"), 0)
    points["acute_renal_failure"] = np.nan_to_num(points["creatinine"]) * renal_failure
    points["gcs"] = 15 - items.glasgow_coma_scale()
    points["age"] = _APACHE_AGE.score(items.reading("age"))
    admission = items.admission_type()
    chronic_points = np.nan_to_num(look_up(admission, [5, 2, 5]))
    points["chronic_health"] = items.yes_or_no("chronic_health") * chronic_points
    points["admission_type"] = 0 * admission  # it has no points, but there is no total without it

    required = ["age", "admission_type"] if assume_normal else list(points)
    result = items.add_up(points, required, assume_normal, {"oxygenation": gas_assumed})
    total = result["total"].to_numpy()
    logit = -3.517 + 0.146 * total + 0.603 * (admission == EMERGENCY)
    logit += _diagnosis_weights(items, admission)
    return _with_mortality(result.drop(columns="admission_type"), logit)


def _apache_oxygenation(items: Items, assume_normal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give the points for oxygenation, and mark the patients whose points assume a normal value."""
    fio2 = items.reading("fio2")
    if np.isnan(fio2).all():  # then there is no sample to keep together, and the lowest counts
        pao2 = np.fmin.reduce(items.readings("pao2"))
        paco2 = np.fmin.reduce(items.readings("paco2"))
    else:
        pao2 = items.reading("pao2")
        paco2 = items.reading("paco2")
    assumed = np.isnan(fio2) | ((fio2 >= 0.5) & np.isnan(paco2))
    if assume_normal:
        fio2 = np.nan_to_num(fio2, nan=0.21)
        paco2 = np.nan_to_num(paco2, nan=40)
    gradient = np.round(713 * fio2 - paco2 / 0.8 - pao2, 6)  # alveolar to arterial, at sea level
    points = np.select(
        [fio2 >= 0.5, fio2 < 0.5],
        [_APACHE_GRADIENT.score(gradient), _APACHE_PAO2.score(pao2)],
        np.nan,
    )
    return points, assumed


def _diagnosis_weights(items: Items, admission: np.ndarray) -> np.ndarray:
    """Give the weight of each patient's diagnosis, which must agree with the admission type."""
    names = list(APACHE_DIAGNOSES)
    diagnosis = items.category("diagnosis", {name: names.index(name) for name in names}, True)
    is_surgical = look_up(diagnosis, [name in _DIAGNOSES["surgical"] for name in names]) == 1
    is_medical = look_up(diagnosis, [name in _DIAGNOSES["medical"] for name in names]) == 1
    disagree = (is_surgical & (admission == MEDICAL)) | (is_medical & (admission > MEDICAL))
    if disagree.any():
        row = int(disagree.argmax())
        route, others = ("from", "medical") if is_surgical[row] else ("without", "surgical")
        raise ValueError(
            f"The diagnosis and the admission type disagree in {counted(disagree.sum(), 'row')}. "
            f"Row {listed([items.frame.index[row]])} has {names[int(diagnosis[row])]!r}, which is "
            f"for patients who came {route} surgery. For the others, use "
            f"{listed([*_DIAGNOSES['either'], *_DIAGNOSES[others]], 30)}."
        )
    return look_up(diagnosis, list(APACHE_DIAGNOSES.values()))


def _with_mortality(result: pd.DataFrame, logit: np.ndarray) -> pd.DataFrame:
    """Put the predicted mortality beside the total."""
    result.insert(result.columns.get_loc("total") + 1, "mortality", expit(logit))
    return result


# SAPS II

_SAPS_AGE = Bands([40, 60, 70, 75, 80], [0, 7, 12, 15, 16, 18])
_SAPS_PHYSIOLOGY = {
    "heart_rate": Bands([40, 70, 120, 160], [11, 2, 0, 4, 7]),
    "systolic": Bands([70, 100, 200], [13, 5, 0, 2]),
    "temperature": Bands([39], [0, 3]),
    "white_cells": Bands([1, 20], [12, 0, 3]),
    "potassium": Bands([3, 5], [3, 0, 3]),
    "sodium": Bands([125, 145], [5, 0, 1]),
    "bicarbonate": Bands([15, 20], [6, 3, 0]),
    "bilirubin": Bands([4, 6], [0, 4, 9]),
}
_SAPS_GCS = Bands([6, 9, 11, 14], [26, 13, 7, 5, 0])
_SAPS_OXYGENATION = Bands([100, 200], [11, 9, 6])
_SAPS_URINE = Bands([0.5, 1], [11, 4, 0])
_SAPS_UREA_NITROGEN = Bands([28, 84], [0, 6, 10])
_SAPS_UREA = Bands([10, 30], [0, 6, 10])
_SAPS_CHRONIC = {"metastasis": 9, "blood_cancer": 10, "aids": 17}
_SAPS_ITEMS = [
    *_SAPS_PHYSIOLOGY,
    *_SAPS_CHRONIC,
    *["gcs", *GCS_PARTS, "age", "admission_type", *ADMISSION_PARTS, "cardiac_arrest"],
    *["ventilated_or_cpap", "pao2_fio2", "pao2", "fio2", "urine", "urine_hours"],
    *["urea_nitrogen", "urea"],
]


def saps2(
    table: PatientTable,
    columns: Columns = None,
    units: Units = None,
    *,
    assume_normal: bool = False,
) -> pd.DataFrame:
    """Compute SAPS II (0 to 163 points) and the hospital mortality that it predicts.

    There is no total without age, admission_type and ventilated_or_cpap. The other items are the
    worst values of the first 24 hours: heart_rate, systolic, temperature, pao2_fio2 (or else pao2
    and fio2), urine, urea_nitrogen (or else urea), white_cells, potassium, sodium, bicarbonate,
    bilirubin and gcs (before any sedation); and metastasis, blood_cancer and aids, of which the
    most serious counts. Optionally, cardiac_arrest scores as the lowest heart rate, and urine_hours
    scales up the urine of a shorter stay.

    As in the paper, a missing value counts as normal. For a ventilated patient with no blood gas,
    that is the mildest band for ventilated patients, 6 points.

    Parameters
    ----------
    table : DataFrame, Dataset, Series or dict
        A row for each patient, or one patient's values by name.
    columns : dict, optional
        For an item whose column is not found by its name: that column, a list of columns to take
        the worst of, or None if the item was not recorded.
    units : dict, optional
        The unit of an item or of a column. Nothing is converted on a guess.
    assume_normal : bool, default=False
        If True, an item with no column counts as normal and is named in a warning. If False, it is
        an error.

    Returns
    -------
    DataFrame
        For each patient: each item's points, the "total", the "mortality", the number of items
        that are "missing", and their names as "missing_items".

    References
    ----------
    Le Gall, Lemeshow and Saulnier, JAMA 270:2957, 1993.

    Examples
    --------
    Age gives 15 points and a medical admission 6. Ventilation adds at least 6 more.

    >>> table = pd.DataFrame({"age": 72, "admission_type": "medical", "ventilated": ["no", "yes"]})
    >>> saps2(table, assume_normal=True)[["total", "mortality"]].round(2)
       total  mortality
    0   21.0       0.04
    1   27.0       0.08
    """
    items = Items(table, _SAPS_ITEMS, columns, units)
    points = {"age": _SAPS_AGE.score(items.reading("age"))}
    for item, bands in _SAPS_PHYSIOLOGY.items():
        points[item] = bands.worst(items.readings(item))
    points["heart_rate"][items.yes_or_no("cardiac_arrest", optional=True) == 1] = 11
    points["gcs"] = _SAPS_GCS.score(items.glasgow_coma_scale())

    ventilated = items.yes_or_no("ventilated_or_cpap")
    points["ventilated_or_cpap"] = 0 * ventilated  # no points, but there is no total without it
    oxygenation = np.where(ventilated == 1, _saps_oxygenation(items), 0)
    points["pao2_fio2"] = np.nan_to_num(oxygenation, nan=min(_SAPS_OXYGENATION.points))

    hours = np.nan_to_num(items.reading("urine_hours", optional=True), nan=24)
    points["urine"] = _SAPS_URINE.worst(np.round(items.readings("urine") * 24 / hours, 6))
    points["urea"] = _saps_urea(items)
    points["admission_type"] = look_up(items.admission_type(), [6, 0, 8])
    diseases = np.array([items.yes_or_no(item) * worth for item, worth in _SAPS_CHRONIC.items()])
    most_serious = np.fmax.reduce(diseases)
    points["chronic_disease"] = np.where(most_serious > 0, most_serious, diseases.max(axis=0))

    required = ["age", "admission_type", "ventilated_or_cpap"]
    result = items.add_up(points, required, assume_normal, {"pao2_fio2": np.isnan(oxygenation)})
    total = result["total"].to_numpy()
    logit = -7.7631 + 0.0737 * total + 0.9971 * np.log1p(total)
    return _with_mortality(result.drop(columns="ventilated_or_cpap"), logit)


def _saps_oxygenation(items: Items) -> np.ndarray:
    """Score the ratio of PaO2 to FiO2, from its own column or else from those two."""

    def bands(item: str) -> Bands:
        if all(items.unit(item, name) != "kPa" for name in items.sources.get(item, [])):
            return _SAPS_OXYGENATION
        edges = QUANTITIES[item].convert(np.array([13.3, 26.6]), "kPa")  # as the paper prints them
        return Bands(edges - 1e-5, _SAPS_OXYGENATION.points)

    has_pao2 = "pao2" in items.sources
    points = bands("pao2_fio2").worst(items.readings("pao2_fio2", optional=has_pao2))
    if has_pao2 and np.isnan(points).any():
        fio2 = items.reading("fio2", optional="pao2_fio2" in items.sources)
        if not np.isnan(fio2).all():
            ratio = np.round(items.reading("pao2") / fio2, 6)
            points = np.where(np.isnan(points), bands("pao2").score(ratio), points)
    return points


def _saps_urea(items: Items) -> np.ndarray:
    """Score urea nitrogen, or else urea."""
    has_urea = "urea" in items.sources
    points = _SAPS_UREA_NITROGEN.worst(items.readings("urea_nitrogen", optional=has_urea))
    if has_urea and np.isnan(points).any():
        points = np.where(np.isnan(points), _SAPS_UREA.worst(items.readings("urea")), points)
    return points


# MPM II

_MPM_MODELS = {int(hours): model for hours, model in read_data("mpm2_coefficients.toml").items()}
_MPM_THRESHOLDS = {
    "admission_heart_rate": lambda pulse: pulse >= 150,
    "admission_systolic": lambda pressure: pressure <= 90,
    "creatinine": lambda level: level > 2,
    "pao2": lambda oxygen: oxygen < 60,
}
_MPM_ITEMS = [
    *(item for item in _MPM_MODELS[0] | _MPM_MODELS[24] if item != "constant"),
    *["overdose", *ADMISSION_PARTS],
]


def mpm2(
    table: PatientTable,
    columns: Columns = None,
    units: Units = None,
    *,
    hours: int = 0,
    assume_normal: bool = False,
) -> pd.DataFrame:
    """Predict hospital mortality with the Mortality Probability Models, MPM II.

    **The paper's own tables have not been seen.** The coefficients are those of the open-source
    calculator MiniMed, which credits reprints of the tables. A second source agrees on both
    constants; on age, admission type, ventilation and CPR on admission (the SFAR's calculator, a
    textbook chapter); and on coma in both models and age at 24 hours (the public source code of a
    nursing system, com.dfsoft.icu). **All the other coefficients are unconfirmed.** Check them
    against the paper before you publish.

    Both models take age, admission_type, cirrhosis, metastasis (or an acute blood cancer) and
    intracranial_mass. A coma does not count if the optional item overdose says yes.

    - On admission: coma_on_admission, ventilated_on_admission, admission_heart_rate,
      admission_systolic, acute_renal_failure (which replaces chronic_renal_failure), arrhythmia,
      stroke, digestive_bleeding and cpr.
    - At 24 hours: coma_24h, ventilated_24h, creatinine, low_urine (under 150 mL in 8 hours),
      confirmed_infection, pao2, long_prothrombin (by over 3 s) and vasoactive_drugs.

    Parameters
    ----------
    table : DataFrame, Dataset, Series or dict
        A row for each patient, or one patient's values by name.
    columns : dict, optional
        For an item whose column is not found by its name: that column, a list of columns to take
        the worst of, or None if the item was not recorded.
    units : dict, optional
        The unit of an item or of a column. Nothing is converted on a guess.
    hours : {0, 24}, default=0
        The model on admission, or the one for patients who are still in the unit at 24 hours.
    assume_normal : bool, default=False
        If False, a patient who lacks an item has no total, and an item with no column is an error.
        If True, such items count as absent, except for age and admission_type, and a warning names
        those that have no column.

    Returns
    -------
    DataFrame
        For each patient: each item's term, their "total", which is the logit, the "mortality", the
        number of items that are "missing", and their names as "missing_items".

    References
    ----------
    Lemeshow, Teres, Klar, Avrunin, Gehlbach and Rapoport, JAMA 270:2478, 1993.

    Examples
    --------
    >>> patient = {"age": 70, "admission_type": "medical", "cpr": "yes"}
    >>> mpm2(patient, assume_normal=True)[["age", "cpr", "total", "mortality"]].round(2)
        age   cpr  total  mortality
    0  2.14  0.57  -1.57       0.17
    """
    check_choice("hours", hours, _MPM_MODELS)
    coefficients = _MPM_MODELS[hours]
    items = Items(table, _MPM_ITEMS, columns, units)
    values = {item: _mpm_value(items, item) for item in coefficients}
    coma = "coma_on_admission" if hours == 0 else "coma_24h"
    values[coma][items.yes_or_no("overdose", optional=True) == 1] = 0
    if hours == 0:
        values["chronic_renal_failure"][values["acute_renal_failure"] == 1] = 0

    terms = {item: coefficient * values[item] for item, coefficient in coefficients.items()}
    required = ["age", "admission_type"] if assume_normal else list(terms)
    result = items.add_up(terms, required, assume_normal)
    return _with_mortality(result, result["total"].to_numpy())


def _mpm_value(items: Items, item: str) -> np.ndarray:
    """Give what an item's coefficient is multiplied by: the age, or else 1 or 0."""
    if item == "constant":
        return np.ones(len(items.frame))
    if item == "age":
        return items.reading("age")
    if item == "admission_type":
        return look_up(items.admission_type(), [1, 0, 1])
    if item in _MPM_THRESHOLDS:
        readings = items.readings(item)
        is_abnormal = np.where(np.isnan(readings), np.nan, _MPM_THRESHOLDS[item](readings))
        return np.fmax.reduce(is_abnormal)
    return items.yes_or_no(item)
