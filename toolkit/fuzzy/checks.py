"""How far to trust an answer, and a test."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.fuzzy.sets import FuzzySet
from toolkit.fuzzy.variables import FREQUENCY, LinguisticVariable
from toolkit.tables.checks import as_column, as_frame, check_columns
from toolkit.tables.flags import yes_or_no
from toolkit.tables.outcomes import check_complete, one_a_row
from toolkit.tables.wording import listed


class PartnerCheck(NamedTuple):
    """What `partner_check` found.

    Attributes
    ----------
    patients : the answers "compared", the "contradictions", and the "reliability" from 0 to 1
    questions : the same, and the "bias": how much higher the partners answer
    merged : the mean of both values, or the only one

    Examples
    --------
    >>> own = pd.DataFrame({"snoring": ["never", "often"]})
    >>> partner_check(own, own.assign(snoring=["sometimes", None])).merged["snoring"].tolist()
    [2.0, 4.0]
    """

    patients: pd.DataFrame
    questions: pd.DataFrame
    merged: pd.DataFrame


def partner_check(
    own: Any, partner: Any, variable: LinguisticVariable = FREQUENCY, apart: float = 2
) -> PartnerCheck:
    """Compare the partners' answers with the patients', matched by index and by column.

    A contradiction is two answers `apart` labels or more from each other. Reliability is 1 less
    their mean distance, as a share of the scale, and is NaN with nothing to compare.

    Examples
    --------
    >>> own = pd.DataFrame({"snoring": ["never", "often"]})
    >>> partner_check(own, own.assign(snoring=["Always", None])).patients["reliability"].tolist()
    [0.0, nan]
    """
    own, partner = as_frame(own), as_frame(partner)
    check_columns(own, *partner.columns)
    if not partner.index.equals(own.index):
        if len(strangers := partner.index.difference(own.index)) or not partner.index.is_unique:
            raise ValueError(
                f"Each partner's row must be one patient's. Check {listed(strangers) or 'the ids'}."
            )
        partner = partner.reindex(own.index)
    mine, theirs = variable.value(own[partner.columns]), variable.value(partner)
    gaps = theirs - mine

    def summary(axis: int) -> pd.DataFrame:
        reliability = 1 - gaps.abs().mean(axis=axis) / (len(variable.sets) - 1)
        counts = {
            "compared": gaps.count(axis),
            "contradictions": (gaps.abs() >= apart - 1e-9).sum(axis=axis),
        }
        return pd.DataFrame(counts).assign(reliability=reliability)

    merged = (mine + gaps / 2).fillna(mine).fillna(theirs)
    return PartnerCheck(summary(1), summary(0).assign(bias=gaps.mean()), merged)


def sensitivity_specificity(results: Any, ill: Any, abnormal: FuzzySet) -> pd.Series:
    """The mean membership of "abnormal" among the ill, and of "not abnormal" among the well.

    With a hard cut these are the usual figures (Amaya and Beliakov, 1994). `ill` is yes or no, or
    a degree. Patients with no result are left out, and "patients" counts the rest.

    Examples
    --------
    >>> from toolkit.fuzzy import zadeh_s
    >>> sensitivity_specificity([36, 40, 42, 44], [0, 0, 1, 1], zadeh_s(38, 42)).tolist()
    [1.0, 0.75, 4.0]
    """
    frame = as_column(results)
    cells, degrees = one_a_row("ill", ill, frame), abnormal(frame.iloc[:, 0]).to_numpy()
    truth = cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind == "f" else yes_or_no(cells)
    check_complete(cells, np.isnan(truth), "diagnosis")
    truth, degrees = truth[~np.isnan(degrees)], degrees[~np.isnan(degrees)]
    if (np.abs(truth - 0.5) > 0.5).any() or not 0 < truth.sum() < len(truth):
        raise ValueError("ill must run from 0 to 1, with some ill and some well patients tested.")
    figures = (
        np.average(degrees, weights=truth),
        np.average(1 - degrees, weights=1 - truth),
        len(truth),
    )
    return pd.Series(figures, ["sensitivity", "specificity", "patients"])
