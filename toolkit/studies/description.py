"""A first look at a table, and at what sets some of its patients apart from the rest."""

import gc
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats.multitest import multipletests

from toolkit import association
from toolkit.tables.checks import as_frame, safe_to_name
from toolkit.tables.encoding import Column, Encoder, kind_of, quantile_cuts
from toolkit.tables.outcomes import Classes, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import counted, is_simulated, mark_simulated
from toolkit.trees._tree import value_text

_MOST_BARS = 14
_MOST_CLASSES = 10
_MOST_VARIABLES_SHOWN = 12
_SECONDS_IN_A_DAY = 86_400


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """What `profile` found.

    Parameters
    ----------
    table : DataFrame
        For each variable, its "type", the proportion "missing", its "distinct" values, what is
        "typical", and its "association" with the outcome, which then orders the rows.
    counts : DataFrame
        The number of rows in each bin of each variable, by outcome.
    positive : label
        The class that was named; else 1, True or yes; else the rarest.
    summary : str
        What it was computed on.

    Examples
    --------
    >>> profile(pd.DataFrame({"ward": [*"aaab"]})).counts[["bin", "rows"]].values.tolist()
    [['a', 3], ['b', 1]]
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    positive: Hashable
    summary: str

    _chart = "distributions"

    def _parts(self) -> list[str | pd.DataFrame]:
        shown = self.table[:_MOST_VARIABLES_SHOWN]
        return [self.summary, shown.assign(missing=shown["missing"].map("{:.1%}".format))]


def profile(X: TableLike, y: ColumnLike | None = None, positive: Hashable = None) -> Profile:
    """Give each variable's type, missing values and distribution, by outcome if there is one.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables. Ids, names and free text are left out.
    y : array-like of shape (n_rows,), optional
        The outcome. A number with more than five values is cut at its quartiles.
    positive : label, optional
        The class to highlight. By default 1, True or yes, or else the rarest.

    Returns
    -------
    Profile
        A row for each variable, and the counts behind its histogram.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 50, 70, None], "ward": [*"aaab"]})
    >>> profile(X).table
             type  missing  distinct        typical
    age    number     0.25         3  50 (40 to 60)
    ward  nominal     0.00         2        a (75%)
    """
    frame = as_frame(X)
    class_names: list[Hashable]
    if y is None:
        classes, class_names, positive = np.zeros(len(frame), dtype=int), ["all"], None
    else:
        classes, class_names, positive = overlay(one_a_row("y", y, frame), positive)
    X, roles = predictors_and_patients(X, None if y is None else classes, needs_patients=False)
    encoder, encoded = Encoder.learn(X)

    rows = []
    counts = []
    for column, values in zip(encoder.columns, encoded, strict=True):
        known = values[~np.isnan(values)]
        if column.kind == "number" and np.array_equal(np.unique(known), [0, 1]):
            column = Column(column.name, "nominal", (False, True))
        kind = "yes/no" if column.levels == (False, True) else column.kind
        missing = 1 - len(known) / len(values)
        rows.append((kind, missing, len(pd.unique(known)), _typical(column, known)))
        codes, labels = bins(column, values)
        pairs = list(product(labels, class_names))
        sizes = np.bincount(codes * len(class_names) + classes, minlength=len(pairs)).tolist()
        counts += [(column.name, *pair, size) for pair, size in zip(pairs, sizes, strict=True)]
    table = pd.DataFrame(rows, as_frame(X).columns, ["type", "missing", "distinct", "typical"])

    kinds = ", ".join(f"{n} {kind}" for kind, n in table["type"].value_counts().items())
    n_complete = (~np.isnan(encoded).any(axis=0)).sum()
    sentences = [
        f"{counted(len(frame), 'row', simulated=is_simulated(X))} and "
        f"{counted(len(table), 'variable')} ({kinds}). {table['missing'].mean():.1%} of values are "
        f"missing, and {n_complete:,} rows are complete."
    ]
    if y is not None:
        table["association"] = association.with_outcome(X, y).to_numpy()
        table = table.sort_values("association", key=abs, ascending=False, kind="stable")
        prevalence = np.mean(classes == class_names.index(positive))
        sentences.append(f"The outcome is {positive!r} in {prevalence:.1%}.")
    sentences.append(roles.summary())
    if len(table) > _MOST_VARIABLES_SHOWN:
        sentences.append(f"The first {_MOST_VARIABLES_SHOWN} variables follow, and .table has all.")
    histograms = pd.DataFrame(counts, columns=["variable", "bin", "outcome", "rows"])
    summary = " ".join(filter(None, sentences))
    return Profile(mark_simulated(table, X), histograms, positive, summary)


def is_measurement(y: pd.Series) -> bool:
    """Tell a numeric outcome from classes: it has fractions, or more than ten values."""
    return kind_of(y) == "number" and (y.nunique() > _MOST_CLASSES or bool((y.dropna() % 1).any()))


def overlay(y: pd.Series, positive: Any = None) -> tuple[np.ndarray, list[Any], Any]:
    """Give each row's class, the classes in their declared order, and the positive one."""
    if kind_of(y) not in ("nominal", "ordered") and y.nunique() > 5:
        y = _quarters(y)
        if positive is None:
            positive = y.cat.categories[-1]
    classes = Classes.learn(y.astype("category"), y.to_frame())
    labels = classes.labels.tolist()
    codes = np.argsort(classes.precedence)[classes.codes]
    return codes, [labels[code] for code in classes.precedence], labels[classes.positive(positive)]


def _quarters(y: pd.Series) -> pd.Series:
    """Cut a measurement at its quartiles, and name each class by a value that occurs."""
    column, values = Column.learn(y)
    cuts = np.unique([values[values <= cut].max() for cut in quantile_cuts(column, values, 4)])
    texts = [_text(column, cut, 8) for cut in cuts]
    names = [*(f"up to {text}" for text in texts), f"over {texts[-1]}"]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return pd.Series(pd.Categorical.from_codes(codes, names), y.index, name=y.name)


def bins(column: Column, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Give each row's bar in a histogram, and the bars' labels. Rare values are pooled."""
    is_known = ~np.isnan(values)
    distinct, bars, sizes = np.unique(values[is_known], return_inverse=True, return_counts=True)
    may_be_named = safe_to_name(sizes) | (column.kind != "nominal")
    if len(distinct) <= _MOST_BARS and may_be_named.all():
        labels = [_text(column, value, 12) for value in distinct]
    elif column.levels:
        kept = np.argsort(-sizes, kind="stable")[: _MOST_BARS - 1]
        kept = kept[may_be_named[kept]]
        if column.kind == "ordered":
            kept = np.sort(kept)
        bar_of_level = np.full(len(distinct), len(kept))
        bar_of_level[kept] = np.arange(len(kept))
        bars = bar_of_level[bars]
        labels = [_text(column, value) for value in distinct[kept]]
        labels.append(f"({len(distinct) - len(kept)} others)")
    else:
        edges = _round_edges(column, values[is_known])
        bars = np.searchsorted(edges, values[is_known], "right")
        texts = [_text(column, edge, 12) for edge in edges]
        between = [f"{low} to <{high}" for low, high in pairwise(texts)]
        labels = [f"under {texts[0]}", *between, f"{texts[-1]} or more"]

    codes = np.full(len(values), len(labels))
    codes[is_known] = bars
    if not is_known.all():
        labels.append("(missing)")
    return codes, labels


def _round_edges(column: Column, known: np.ndarray) -> np.ndarray:
    """Give equally spaced round numbers between the 1st and the 99th percentile."""
    low, high = np.quantile(known, [0.01, 0.99])
    if low == high:
        low, high = known.min(), known.max()
    spans_days = column.kind != "number" and high - low > 12 * _SECONDS_IN_A_DAY
    unit = _SECONDS_IN_A_DAY if spans_days else 1
    least_width = (high - low) / unit / (_MOST_BARS - 1)
    if (known % 1 == 0).all():
        least_width = max(least_width, 1.0)
    round_widths = 10 ** np.floor(np.log10(least_width)) * np.array([1, 2, 5, 10])
    width = round_widths[round_widths >= least_width * (1 - 1e-9)][0] * unit
    first = np.floor(low / width) + 1
    edges = np.arange(first, max(high / width, first) + 1e-6) * width
    return np.array([float(f"{edge:.12g}") for edge in edges])  # 0.3, and not 0.30000000000000004


def _text(column: Column, value: Any, digits: int = 4) -> str:
    if column.kind == "number":
        n_whole_digits = len(f"{value:.0f}")
        return f"{value:.{max(digits, n_whole_digits)}g}"
    if column.levels == (False, True):
        return "yes" if value else "no"
    return str(column.decode(value)).removesuffix(" 00:00:00")


def _typical(column: Column, known: np.ndarray) -> str:
    """Give the median and the quartiles, or a level and its proportion of the known values."""
    if len(known) == 0:
        return ""
    if column.levels == (False, True):
        return f"yes ({known.mean():.0%})"
    if column.levels:
        sizes = np.bincount(known.astype(int))
        if sizes.max() == 1:
            return "all differ"
        return f"{_text(column, sizes.argmax())} ({sizes.max() / len(known):.0%})"
    median, low, high = (_text(column, value) for value in np.quantile(known, [0.5, 0.25, 0.75]))
    return f"{median} ({low} to {high})"


def contrast(X: TableLike, subgroup: ColumnLike) -> pd.DataFrame:
    """Rank the variables by a χ² test of a subgroup against the other patients.

    Numbers are cut at their quartiles, and "missing" is a level. Levels that are too rare for the
    test are pooled, and if that is not enough, the test is Fisher's.

    Parameters
    ----------
    X : DataFrame or array of shape (n_patients, n_columns)
        The variables, with a row for each patient.
    subgroup : array-like of bool of shape (n_patients,)
        Whether each patient is in the subgroup.

    Returns
    -------
    DataFrame
        A row for each variable, with "chi2", "p_adjusted" (by Holm's method), the "difference" from
        0 to 1 (Cramér's V), and what is typical of the "subgroup" and the "rest". That is the
        median, or the proportion of the level that differs most, or else the proportion missing.

    Examples
    --------
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "age": range(100)})
    >>> contrast(X, X["age"] >= 75).loc["age", ["subgroup", "rest"]].tolist()
    ['median 87', 'median 37']
    """
    inside = one_a_row("subgroup", subgroup, as_frame(X))
    if inside.dtype.kind != "b" or inside.hasnans or inside.nunique() < 2:
        raise ValueError("subgroup must be True for some rows and False for all the others.")
    X, _ = predictors_and_patients(X, None, needs_patients=False)
    return Contrasts(X).of(inside.to_numpy(bool))


class Contrasts:
    """A table that is cut into levels once, to `contrast` many subgroups."""

    def __init__(self, X: TableLike) -> None:
        self._frame = as_frame(X)
        encoder, self._values = Encoder.learn(X)
        self._columns = encoder.columns
        self._levels = []  # from 1 upward, with 0 for a missing value
        for column, values in zip(self._columns, self._values, strict=True):
            levels = 1 + np.searchsorted(quantile_cuts(column, values, 4), values)
            self._levels.append(np.where(np.isnan(values), 0, levels))
        self._sizes = [np.bincount(levels) for levels in self._levels]

    def of(self, inside: np.ndarray, most: int | None = None, fewest: int = 0) -> pd.DataFrame:
        """Rank the variables. What is typical of fewer than `fewest` known values is withheld."""
        rows = np.flatnonzero(inside)
        crosstabs = []
        for levels, sizes in zip(self._levels, self._sizes, strict=True):
            in_subgroup = np.bincount(levels[rows], minlength=len(sizes))
            crosstabs.append(np.array([in_subgroup, sizes - in_subgroup]))
        chi2, p = np.array([independence_test(counts) for counts in crosstabs]).T
        varies = np.array([np.count_nonzero(sizes) > 1 for sizes in self._sizes])
        adjusted = np.ones(len(p))
        adjusted[varies] = holm(p[varies])

        top = np.lexsort((-chi2, p))[:most]
        cramers_v = np.sqrt(chi2 / len(inside))
        table = pd.DataFrame(
            {"chi2": chi2[top], "p_adjusted": adjusted[top], "difference": cramers_v[top]},
            self._frame.columns[top],
        )
        typical = [
            _typical_of_both(self._columns[j], self._values[j], inside, crosstabs[j], fewest)
            for j in top
        ]
        table["subgroup"], table["rest"] = zip(*typical, strict=True)
        return mark_simulated(table, self._frame)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust p values for multiple testing by Holm's method."""
    if len(p) == 0:
        return p
    # statsmodels collects garbage on each call, which takes half of the time that a control has to
    # answer. The collector skips objects that are frozen.
    gc.freeze()
    try:
        return multipletests(p, method="holm")[1]
    finally:
        gc.unfreeze()


def independence_test(counts: np.ndarray) -> tuple[float, float]:
    """Give χ² and p for counts of two groups × levels.

    It is worked out here because SciPy's tests take most of a control's 200 ms on 100 variables.
    """
    sizes = counts.sum(axis=0)
    if np.count_nonzero(sizes) < 2:
        return 0.0, 1.0
    group_sizes = counts.sum(axis=1)
    order = np.argsort(sizes, kind="stable")
    observed = counts[0, order]
    sizes = sizes[order]

    # The rarest levels are pooled until every expected count is 5 or more. If that would take all
    # of them, the commonest level stands against the rest in an exact test.
    least_size = 5 * group_sizes.sum() / group_sizes.min()
    n_pooled = max((sizes < least_size).sum(), np.searchsorted(np.cumsum(sizes), least_size) + 1)
    needs_exact_test = n_pooled >= len(sizes)
    starts = [0, *range(min(n_pooled, len(sizes) - 1), len(sizes))]
    observed = np.add.reduceat(observed, starts)
    sizes = np.add.reduceat(sizes, starts)

    proportion = group_sizes[0] / group_sizes.sum()
    chi2 = ((observed - proportion * sizes) ** 2 / sizes).sum() / proportion / (1 - proportion)
    if needs_exact_test:
        return chi2, _fisher_p(observed[0], group_sizes[0], sizes)
    return chi2, special.chdtrc(len(sizes) - 1, chi2)


def _fisher_p(observed: int, group_size: int, sizes: np.ndarray) -> float:
    """Sum the probabilities of the 2 × 2 tables that are no likelier than the observed one."""
    possible = np.arange(max(0, group_size - sizes[1]), min(group_size, sizes[0]) + 1)
    tables = np.array(
        [possible, sizes[0] - possible, group_size - possible, sizes[1] - group_size + possible]
    )
    log_weights = -special.gammaln(tables + 1).sum(axis=0)
    weights = np.exp(log_weights - log_weights.max())
    is_as_extreme = log_weights <= log_weights[observed - possible[0]] + 1e-7
    return weights[is_as_extreme].sum() / weights.sum()


def _typical_of_both(
    column: Column, values: np.ndarray, inside: np.ndarray, counts: np.ndarray, fewest: int
) -> list[str]:
    """Say what is typical of the subgroup and of the rest. `counts` starts with the missing."""
    proportions = counts / counts.sum(axis=1, keepdims=True)
    differences = np.abs(proportions[0] - proportions[1])
    missing_differs_most = differences[0] > 0 and differences[0] >= differences.max() - 1e-12
    known_counts = counts[:, 1:]
    if missing_differs_most or (known_counts.sum(axis=1) < max(fewest, 1)).any():
        return [f"{proportion:.0%} missing" for proportion in proportions[:, 0]]

    sides = values[inside], values[~inside]
    if column.kind == "number" and np.isin(values[~np.isnan(values)], [0, 1]).all():
        return [f"{np.nanmean(side):.0%} yes" for side in sides]
    if column.levels:
        proportions = known_counts / known_counts.sum(axis=1, keepdims=True)
        if column.levels == (False, True):
            return [f"{proportion:.0%} yes" for proportion in 1 - proportions[:, 0]]
        # Of levels that differ equally, the commonest in the subgroup is named.
        level = int((proportions[0] - proportions[1] + 1e-9 * proportions[0]).argmax())
        name = column.levels[level] if known_counts[:, level].sum() > 1 else "a value of one row"
        return [f"{proportion:.0%} {name}" for proportion in proportions[:, level]]
    medians = [np.nanmedian(side) for side in sides]
    if column.kind == "number":
        return [f"median {_text(column, median)}" for median in medians]
    return [f"median {value_text(column, median)}" for median in medians]
