"""Whether a cohort is large enough to build a model on."""

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_number


def patients_needed(n_parameters: int, prevalence: float, r2: float | None = None) -> pd.Series:
    """The least cohort for a regression on a yes/no outcome, by Riley et al. (BMJ 368:m441, 2020).

    "needed" is the largest of three: for a "shrinkage" of 0.9, for an "optimism" of 0.05 in
    Nagelkerke's R², and for the "overall_risk" to within 5 points. Trees and nets need more.

    Parameters
    ----------
    n_parameters : one for each number, and for each level past the first, of every candidate column
    r2 : the expected Cox-Snell R², from earlier studies. By default, 15% of its greatest.

    Examples
    --------
    >>> patients_needed(24, 0.174, 0.288).to_dict()
    {'shrinkage': 623, 'optimism': 662, 'overall_risk': 221, 'needed': 662}
    """
    check_number("n_parameters", n_parameters, 1, whole=True)
    check_number("prevalence", prevalence, 1e-6, 1 - 1e-6)
    most = 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2
    r2 = 0.15 * most if r2 is None else r2
    check_number("r2", r2, 1e-9, most)
    shrinkages = np.array([0.9, r2 / (r2 + 0.05 * most)])
    sizes = n_parameters / ((shrinkages - 1) * np.log(1 - r2 / shrinkages))
    sizes = np.ceil([*sizes, (1.96 / 0.05) ** 2 * prevalence * (1 - prevalence)]).astype(int)
    return pd.Series([*sizes, sizes.max()], ["shrinkage", "optimism", "overall_risk", "needed"])
