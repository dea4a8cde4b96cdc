"""Whether a cohort is large enough to build a model on."""

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_number


def patients_needed(n_parameters: int, prevalence: float, r2: float | None = None) -> pd.Series:
    """Give the smallest cohort for a regression on a yes/no outcome. Trees and nets need more.

    Parameters
    ----------
    n_parameters : int
        One for each number, and one for each level past the first, of every candidate column.
    prevalence : float
        The proportion of patients with the outcome.
    r2 : float, optional
        The expected Cox-Snell R², from earlier studies. By default, 15% of the greatest possible.

    Returns
    -------
    Series
        The patients for a "shrinkage" of 0.9, for an "optimism" of 0.05 in Nagelkerke's R², and for
        the "overall_risk" to within 5 percentage points. "needed" is the largest of the three.

    References
    ----------
    Riley and others, BMJ 368:m441, 2020.

    Examples
    --------
    >>> patients_needed(24, 0.174, 0.288).to_dict()
    {'shrinkage': 623, 'optimism': 662, 'overall_risk': 221, 'needed': 662}
    """
    check_number("n_parameters", n_parameters, 1, whole=True)
    check_number("prevalence", prevalence, 1e-6, 1 - 1e-6)
    greatest_r2 = 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2
    if r2 is None:
        r2 = 0.15 * greatest_r2
    check_number("r2", r2, 1e-9, greatest_r2)

    def for_shrinkage(shrinkage: float) -> float:
        return n_parameters / ((shrinkage - 1) * np.log(1 - r2 / shrinkage))

    sizes = {
        "shrinkage": for_shrinkage(0.9),
        "optimism": for_shrinkage(r2 / (r2 + 0.05 * greatest_r2)),
        "overall_risk": (1.96 / 0.05) ** 2 * prevalence * (1 - prevalence),
    }
    sizes["needed"] = max(sizes.values())
    return np.ceil(pd.Series(sizes)).astype(int)
