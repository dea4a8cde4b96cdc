"""SAPS II."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from toolkit.scores.quantities import KPA
from toolkit.scores.sheet import Names, Sheet, band, choose

_BANDS = {
    "heart_rate": ([40, 70, 120, 160], [11, 2, 0, 4, 7]),
    "systolic": ([70, 100, 200], [13, 5, 0, 2]),
    "temperature": ([39], [0, 3]),
    "white_cells": ([1, 20], [12, 0, 3]),
    "potassium": ([3, 5], [3, 0, 3]),
    "sodium": ([125, 145], [5, 0, 1]),
    "bicarbonate": ([15, 20], [6, 3, 0]),
    "bilirubin": ([4, 6], [0, 4, 9]),
    "gcs": ([6, 9, 11, 14], [26, 13, 7, 5, 0]),
}
_CHRONIC = {"metastasis": 9, "blood_cancer": 10, "aids": 17}
_OTHERS = """age admission_type cardiac_arrest ventilated_or_cpap pao2_fio2 pao2 fio2 urine
urine_hours urea_nitrogen urea"""


def saps2(
    table: Any, columns: Names = None, units: Names = None, *, assume_normal: bool = False
) -> pd.DataFrame:
    """SAPS II: each item's points, the "total" (0 to 163) and the predicted hospital "mortality".

    As in the paper, a gap counts as normal: "missing" counts such items and "missing_items" names
    them. There is no total without age, admission_type and ventilated_or_cpap. A whole column that
    is not found is an error, unless you `assume_normal`.

    The other items are the worst of the first 24 hours: heart_rate, systolic, temperature,
    pao2_fio2 (or else pao2 and fio2), urine, urea_nitrogen (or else urea), white_cells, potassium,
    sodium, bicarbonate, bilirubin and gcs (before any sedation); and metastasis, blood_cancer and
    aids, of which the gravest counts. Optionally, cardiac_arrest scores as the lowest heart rate,
    and urine_hours scales up the urine of a shorter stay.

    `columns` and `units` are as in `apache2`.

    References
    ----------
    Le Gall, Lemeshow and Saulnier, JAMA 270:2957, 1993.

    Examples
    --------
    >>> patient = {"age": 72, "admission_type": "medical", "ventilated_or_cpap": False}
    >>> saps2(patient, assume_normal=True)[["total", "mortality"]].round(2)
       total  mortality
    0   21.0       0.04
    """
    sheet = Sheet(table, [*_BANDS, *_CHRONIC, *_OTHERS.split()], columns, units)
    points = {"age": band(sheet.one("age"), [40, 60, 70, 75, 80], [0, 7, 12, 15, 16, 18])}
    points |= {item: sheet.worst(item, *bands) for item, bands in _BANDS.items()}
    points["heart_rate"][sheet.flag("cardiac_arrest", optional=True) == 1] = 11

    ventilated = sheet.flag("ventilated_or_cpap")
    points["ventilated_or_cpap"] = 0 * ventilated  # no points, but the next depends on it
    points["pao2_fio2"] = np.where(ventilated == 1, _oxygenation(sheet), 0)
    hours = np.nan_to_num(sheet.one("urine_hours", optional=True), nan=24)
    daily = np.round(sheet.readings("urine") * 24 / hours, 6)
    points["urine"] = np.fmax.reduce(band(daily, [0.5, 1], [11, 4, 0]))
    nitrogen = sheet.readings("urea_nitrogen", optional="urea" in sheet.sources)
    points["urea"] = np.fmax.reduce(band(nitrogen, [28, 84], [0, 6, 10]))
    if (gaps := np.isnan(points["urea"])).any() and "urea" in sheet.sources:
        points["urea"][gaps] = sheet.worst("urea", [10, 30], [0, 6, 10])[gaps]
    points["admission_type"] = choose(sheet.admission(), [6, 0, 8])
    chronic = np.array([sheet.flag(item) * worth for item, worth in _CHRONIC.items()])
    gravest = np.fmax.reduce(chronic)
    points["chronic_disease"] = np.where(gravest > 0, gravest, chronic.max(axis=0))

    needed = ["age", "admission_type", "ventilated_or_cpap"]
    result = sheet.add_up(points, needed, lenient=assume_normal).drop(columns="ventilated_or_cpap")
    total = result["total"].to_numpy()
    result.insert(
        len(points), "mortality", expit(-7.7631 + 0.0737 * total + 0.9971 * np.log1p(total))
    )
    return result


def _oxygenation(sheet: Sheet) -> np.ndarray:
    def scored(item: str, ratios: np.ndarray) -> np.ndarray:
        # The paper's edges in kPa are a little under those in mmHg.
        kpa = any(sheet.unit(item, name) == "kPa" for name in sheet.sources.get(item, []))
        edges = [13.3 * KPA - 1e-5, 26.6 * KPA - 1e-5] if kpa else [100, 200]
        return np.fmax.reduce(band(ratios, edges, [11, 9, 6]))

    points = scored("pao2_fio2", sheet.readings("pao2_fio2", optional="pao2" in sheet.sources))
    if (gaps := np.isnan(points)).any() and "pao2" in sheet.sources:
        fio2 = sheet.one("fio2", optional="pao2_fio2" in sheet.sources)
        points[gaps] = scored("pao2", np.round(sheet.one("pao2") / fio2, 6)[None])[gaps]
    return points
