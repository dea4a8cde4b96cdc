"""The Mortality Probability Models, MPM II."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from toolkit.scores.sheet import Names, Sheet, choose
from toolkit.tables.checks import check_choice

_CONSTANTS = {0: -5.46836, 24: -5.64592}
_COEFFICIENTS = {
    0: {
        "age": 0.03057,
        "admission_type": 1.19098,
        "cirrhosis": 1.13681,
        "metastasis": 1.19979,
        "intracranial_mass": 0.86533,
        "coma_on_admission": 1.48592,
        "ventilated_on_admission": 0.79105,
        "admission_heart_rate": 0.45603,
        "admission_systolic": 1.06127,
        "chronic_renal_failure": 0.91906,
        "acute_renal_failure": 1.48210,
        "arrhythmia": 0.28095,
        "stroke": 0.21338,
        "digestive_bleeding": 0.39653,
        "cpr": 0.56995,
    },
    24: {
        "age": 0.03268,
        "admission_type": 0.83404,
        "cirrhosis": 1.08745,
        "metastasis": 1.16109,
        "intracranial_mass": 0.91314,
        "coma_24h": 1.68790,
        "ventilated_24h": 0.80845,
        "creatinine": 0.72283,
        "low_urine": 0.82286,
        "confirmed_infection": 0.49742,
        "pao2": 0.46677,
        "long_prothrombin": 0.55352,
        "vasoactive_drugs": 0.71628,
    },
}
_LIMITS = {
    "admission_heart_rate": lambda pulse: pulse >= 150,
    "admission_systolic": lambda pressure: pressure <= 90,
    "creatinine": lambda level: level > 2,
    "pao2": lambda oxygen: oxygen < 60,
}


def mpm2(
    table: Any,
    columns: Names = None,
    units: Names = None,
    *,
    hours: int = 0,
    assume_normal: bool = False,
) -> pd.DataFrame:
    """MPM II: each item's term, their "total", which is the logit, and hospital "mortality".

    **The paper's own tables have not been seen.** The figures are those of the open-source
    calculator MiniMed, which credits reprints of the tables. A second source agrees on both
    constants; on age, admission type, ventilation and CPR on admission (the SFAR's calculator, a
    textbook chapter); and on coma in both models and age at 24 hours (the public source code of a
    nursing system, com.dfsoft.icu). **All the other coefficients are unconfirmed.** Check them
    against the paper before you publish.

    Both models take age, admission_type, cirrhosis, metastasis (or an acute blood cancer) and
    intracranial_mass. A coma does not count if the optional item overdose says yes.

    - `hours=0`, on admission: coma_on_admission, ventilated_on_admission, admission_heart_rate,
      admission_systolic, acute_renal_failure (which replaces chronic_renal_failure), arrhythmia,
      stroke, digestive_bleeding and cpr.
    - `hours=24`, only for patients who are still in the unit: coma_24h, ventilated_24h, creatinine,
      low_urine (under 150 mL in 8 hours), confirmed_infection, pao2, long_prothrombin (by over
      3 s) and vasoactive_drugs.

    `columns`, `units`, `assume_normal` and the missing items are as in `apache2`.

    References
    ----------
    Lemeshow, Teres, Klar, Avrunin, Gehlbach and Rapoport, JAMA 270:2478, 1993.

    Examples
    --------
    >>> patient = {"age": 70, "admission_type": "medical", "cpr": "yes"}
    >>> mpm2(patient, assume_normal=True)[["total", "mortality"]].round(2)
       total  mortality
    0  -1.57       0.17
    """
    check_choice("hours", hours, _COEFFICIENTS)
    weights, coma = _COEFFICIENTS[hours], "coma_24h" if hours else "coma_on_admission"
    sheet = Sheet(table, [*_COEFFICIENTS[0] | _COEFFICIENTS[24], "overdose"], columns, units)
    present = {"age": sheet.one("age"), "admission_type": choose(sheet.admission(), [1, 0, 1])}
    for item in list(weights)[2:]:
        if item in _LIMITS:
            values = sheet.readings(item)
            present[item] = np.fmax.reduce(
                np.where(np.isnan(values), np.nan, _LIMITS[item](values))
            )
        else:
            present[item] = sheet.flag(item)
    present[coma][sheet.flag("overdose", optional=True) == 1] = 0
    if not hours:
        present["chronic_renal_failure"][present["acute_renal_failure"] == 1] = 0
    terms = {"constant": np.full(len(sheet.frame), _CONSTANTS[hours])}
    terms |= {item: weight * present[item] for item, weight in weights.items()}
    needed = ["age", "admission_type"] if assume_normal else list(terms)
    result = sheet.add_up(terms, needed, lenient=assume_normal)
    result.insert(len(terms) + 1, "mortality", expit(result["total"].to_numpy()))
    return result
