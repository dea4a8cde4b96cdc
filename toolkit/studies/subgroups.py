"""What sets some patients apart from the rest."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.evaluation.metrics import holm
from toolkit.tables.checks import as_frame
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.outcomes import one_a_row
from toolkit.trees.conditions import value_text


def contrast(X: Any, subgroup: Any) -> pd.DataFrame:
    """The variables, ranked by a χ² test of a subgroup against the rest. Each row is a patient.

    `subgroup` is true or false for each row. Numbers are cut at their quartiles, and a gap is a
    level. Levels too rare for the test are pooled, and if that is not enough, the test is
    Fisher's.

    Returns
    -------
    A row for each variable, with "chi2", "p_adjusted" (by Holm's method), and what is typical of
    the "subgroup" and the "rest": the median, or the share of the level that differs most.

    Examples
    --------
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "age": range(100)})
    >>> contrast(X, X["age"] >= 75).loc["age", ["subgroup", "rest"]].tolist()
    ['median 87', 'median 37']
    """
    chosen = one_a_row("subgroup", subgroup, as_frame(X))
    if chosen.dtype.kind != "b" or chosen.hasnans or chosen.nunique() < 2:
        raise ValueError("subgroup must be True for some rows and False for all the others.")
    (encoder, values), inside, rows = Encoder.learn(X), chosen.to_numpy(bool), []
    for column, cells in zip(encoder.columns, values, strict=True):
        known, levels = ~np.isnan(cells), cells
        if not column.levels and known.any():
            cuts = np.unique(np.quantile(cells[known], [0.25, 0.5, 0.75], method="lower"))
            cuts = np.where(cuts < cells[known].max(), cuts, np.nextafter(cuts, -np.inf))
            levels = np.searchsorted(cuts, cells)
        codes = np.where(known, levels + 1, 0).astype(int)
        counts = np.array(
            [np.bincount(codes[side], minlength=codes.max() + 1) for side in (inside, ~inside)]
        )
        rows.append((*_test(counts), *_typical(column, cells, inside, counts)))
    table = pd.DataFrame(rows, as_frame(X).columns, ["chi2", "p", "subgroup", "rest"])
    table.insert(1, "p_adjusted", holm(table["p"].to_numpy()))
    return table.sort_values("p", kind="stable").drop(columns="p")


def _test(counts: np.ndarray) -> tuple[float, float]:
    least = 5 * counts.sum() / counts.sum(axis=1).min()  # the size at which a level expects 5
    counts = counts[:, np.argsort(counts.sum(axis=0), kind="stable")]
    sizes = counts.sum(axis=0)
    pooled = max((sizes < least).sum(), np.searchsorted(np.cumsum(sizes), least) + 1)
    if np.count_nonzero(sizes) < 2:
        return 0.0, 1.0
    if pooled >= len(sizes):  # too few even when pooled: the commonest level against the rest
        counts = np.c_[counts[:, :-1].sum(axis=1), counts[:, -1]]
        return stats.chi2_contingency(counts, False).statistic, stats.fisher_exact(counts).pvalue
    counts = np.c_[counts[:, :pooled].sum(axis=1), counts[:, pooled:]]
    result = stats.chi2_contingency(counts, correction=False)
    return result.statistic, result.pvalue


def _typical(
    column: Column, cells: np.ndarray, inside: np.ndarray, counts: np.ndarray
) -> list[str]:
    shares = counts / counts.sum(axis=1, keepdims=True)
    level = int((shares[0] - shares[1]).argmax())
    if (level == 0 and shares[0, 0] > shares[1, 0]) or (shares[:, 0] == 1).any():
        return [f"{share:.0%} missing" for share in shares[:, 0]]
    if column.levels:
        level = level or 1 + int(shares[0, 1:].argmax())
        return [f"{share:.0%} {column.levels[level - 1]}" for share in shares[:, level]]
    medians = [np.nanmedian(cells[side]) for side in (inside, ~inside)]
    return [
        f"median {f'{m:.4g}' if column.kind == 'number' else value_text(column, m)}"
        for m in medians
    ]
