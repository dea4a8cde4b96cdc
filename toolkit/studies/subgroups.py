"""What sets some patients apart from the rest."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats.multitest import multipletests

from toolkit.tables.checks import as_frame
from toolkit.tables.encoding import Column, Encoder, quantile_cuts
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import is_simulated
from toolkit.trees._tree import value_text


def contrast(X: Any, subgroup: Any) -> pd.DataFrame:
    """The variables, ranked by a χ² test of a subgroup against the rest. Each row is a patient.

    `subgroup` is true or false for each row. Numbers are cut at their quartiles, and a gap is a
    level. Levels too rare for the test are pooled, and if that is not enough, the test is
    Fisher's.

    Returns
    -------
    A row for each variable, with "chi2", "p_adjusted" (by Holm's method), the "difference" from 0
    to 1 (Cramér's V), and what is typical of the "subgroup" and the "rest": the median, or the
    share of the level that differs most among the known cells, or else the share missing.

    Examples
    --------
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "age": range(100)})
    >>> contrast(X, X["age"] >= 75).loc["age", ["subgroup", "rest"]].tolist()
    ['median 87', 'median 37']
    """
    chosen = one_a_row("subgroup", subgroup, as_frame(X))
    if chosen.dtype.kind != "b" or chosen.hasnans or chosen.nunique() < 2:
        raise ValueError("subgroup must be True for some rows and False for all the others.")
    X, _ = predictors_and_patients(X, None, needs_patients=False)
    return Contrasts(X).of(chosen.to_numpy(bool))


class Contrasts:
    """A table that is cut into levels once, to `contrast` many subgroups."""

    def __init__(self, X: Any) -> None:
        self._frame, (self._encoder, self._values) = as_frame(X), Encoder.learn(X)
        self._codes = [  # 0 for a gap
            np.where(
                np.isnan(cells), 0, 1 + np.searchsorted(quantile_cuts(column, cells, 4), cells)
            )
            for column, cells in zip(self._encoder.columns, self._values, strict=True)
        ]
        self._sizes = [np.bincount(codes) for codes in self._codes]

    def of(self, inside: np.ndarray, most: int | None = None, fewest: int = 0) -> pd.DataFrame:
        """Rank the variables. What is typical of fewer than `fewest` known values is withheld."""
        rows, counts = np.flatnonzero(inside), []
        for codes, sizes in zip(self._codes, self._sizes, strict=True):
            own = np.bincount(codes[rows], minlength=len(sizes))
            counts.append(np.array([own, sizes - own]))
        chi2, p = np.array(list(map(_test, counts))).T
        tested = np.array([np.count_nonzero(sizes) > 1 for sizes in self._sizes])
        top, adjusted = np.lexsort((-chi2, p))[:most], np.ones(len(p))
        if tested.any():
            adjusted[tested] = multipletests(p[tested], method="holm")[1]
        typical = [
            _typical(self._encoder.columns[i], self._values[i], inside, counts[i], fewest)
            for i in top
        ]
        figures = {"chi2": chi2, "p_adjusted": adjusted, "difference": np.sqrt(chi2 / len(inside))}
        table = pd.DataFrame(
            {name: each[top] for name, each in figures.items()}, self._frame.columns[top]
        )
        table["subgroup"], table["rest"] = zip(*typical, strict=True)
        table.attrs["simulated"] = is_simulated(self._frame)
        return table


def _test(counts: np.ndarray) -> tuple[float, float]:
    """Worked out here because SciPy's tests take most of a control's 200 ms on 100 variables."""
    sizes, sides = counts.sum(axis=0), counts.sum(axis=1)
    if np.count_nonzero(sizes) < 2:
        return 0.0, 1.0
    n, order = sides.sum(), np.argsort(sizes, kind="stable")
    own, sizes, least = counts[0, order], sizes[order], 5 * n / sides.min()  # a level expects 5
    pooled = max((sizes < least).sum(), np.searchsorted(np.cumsum(sizes), least) + 1)
    # If they are too few even when pooled, it is the commonest level against the rest.
    starts = [0, *range(min(pooled, len(sizes) - 1), len(sizes))]
    exact, share = pooled >= len(sizes), sides[0] / n
    own, sizes = np.add.reduceat(own, starts), np.add.reduceat(sizes, starts)
    chi2 = ((own - share * sizes) ** 2 / sizes).sum() / share / (1 - share)
    if not exact:
        return chi2, special.chdtrc(len(sizes) - 1, chi2)
    k = np.arange(max(0, sides[0] - sizes[1]), min(sides[0], sizes[0]) + 1)
    cells = np.array([k, sizes[0] - k, sides[0] - k, sizes[1] - sides[0] + k])
    logs = -special.gammaln(cells + 1).sum(axis=0)
    ways = np.exp(logs - logs.max())
    return chi2, ways[logs <= logs[own[0] - k[0]] + 1e-7].sum() / ways.sum()


def _typical(
    column: Column, cells: np.ndarray, inside: np.ndarray, counts: np.ndarray, fewest: int
) -> list[str]:
    shares = counts / counts.sum(axis=1, keepdims=True)
    apart = np.abs(shares[0] - shares[1])
    if (0 < apart[0] >= apart.max() - 1e-12) or (counts[:, 1:].sum(axis=1) < max(fewest, 1)).any():
        return [f"{share:.0%} missing" for share in shares[:, 0]]
    if column.kind == "number" and np.isin(cells[~np.isnan(cells)], [0, 1]).all():
        return [f"{np.nanmean(cells[side]):.0%} yes" for side in (inside, ~inside)]
    if column.levels:
        shares = counts[:, 1:] / counts[:, 1:].sum(axis=1, keepdims=True)
        if column.levels == (False, True):
            return [f"{share:.0%} yes" for share in 1 - shares[:, 0]]
        level = int((shares[0] - shares[1] + 1e-9 * shares[0]).argmax())
        name = column.levels[level] if counts[:, 1 + level].sum() > 1 else "a value of one row"
        return [f"{share:.0%} {name}" for share in shares[:, level]]
    medians = [np.nanmedian(cells[side]) for side in (inside, ~inside)]
    return [
        f"median {f'{m:.4g}' if column.kind == 'number' else value_text(column, m)}"
        for m in medians
    ]
