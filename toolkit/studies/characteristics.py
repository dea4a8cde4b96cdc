"""Table 1: the patients' characteristics, as a journal prints them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.runtime.progress import Progress
from toolkit.studies.description import is_measurement, overlay
from toolkit.tables.checks import FEWEST_SHOWN, as_frame
from toolkit.tables.encoding import Column, Encoder, factorize
from toolkit.tables.flags import YES_NO, plain
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.results import Result
from toolkit.tables.roles import find_roles
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, is_simulated, mark_simulated

MOST_LEVELS = 20  # text with more may be names, and is not spelled out
DIFFERENCE = "Standardised difference"
WITHHELD = "–"
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True, repr=False, eq=False)
class TableOne(Result):
    """What `table_one` found. It displays `shared`, because a notebook is often passed on.

    Parameters
    ----------
    table : DataFrame
        A row for each "variable" and "level", with text for all patients and for each group. A
        variable's first row has its number "Missing", its "Standardised difference" and any "p".
    shared : DataFrame
        The same as text, without the counts of 1 to 4 patients or anything that would give them.
    summary : str
        What it was computed on, and how to read it.

    Examples
    --------
    >>> result = table_one(pd.DataFrame({"ward": ["a"] * 10 + ["b"] * 8 + ["c"] * 2}))
    >>> result.shared.loc["ward", "All (n = 20)"].to_dict()
    {'a': '10 (50.0%)', 'b, or a rarer level': '10 (50.0%)'}
    """

    table: pd.DataFrame
    shared: pd.DataFrame
    summary: str

    def _parts(self) -> list[str | pd.DataFrame]:
        return [f"{self.summary} Nothing is withheld in .table.", self.shared]


class _Grouping(NamedTuple):
    codes: np.ndarray  # each row's group
    names: list[str]
    patients: np.ndarray  # each row's patient


def table_one(
    X: TableLike,
    y: ColumnLike | None = None,
    groups: Groups = None,
    *,
    labels: Mapping[Hashable, str] | None = None,
    p_values: bool = False,
) -> TableOne:
    """Describe the patients, all together and by outcome or arm.

    A number is given as its median with the quartiles. A yes/no variable, also one coded 0 and 1,
    and each level of a category are given as a count and a percentage of the known values. If a
    number's quartiles are all 0, its other values are counted too.

    The standardised difference is that of the means, or for several levels Yang and Dalton's. With
    more than two groups, it is the mean over the pairs.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables. Ids, names and free text are left out.
    y : array-like of shape (n_rows,), optional
        The outcome or arm that makes the groups. A measurement is cut at its quartiles, and rows
        with a missing value are a group too.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`. Rows are counted, but what is withheld goes by patients.
    labels : dict, optional
        What to call the columns. They add to those in `X.attrs["labels"]`, which `io.read_table`
        takes from an SPSS, Stata or SAS file.
    p_values : bool, default=False
        Whether to test each variable: a number by Kruskal and Wallis's test, and levels by the χ²
        test, or by Fisher's if an expected count is under 5.

    Returns
    -------
    TableOne
        The whole table, and one that is fit to share.

    Examples
    --------
    >>> X = pd.DataFrame({"diabetes": [1, 0, 0, 0, 0] * 20, "platelets": np.arange(100) * 5000})
    >>> table_one(X).table["All (n = 100)"].tolist()
    ['20 (20.0%)', '247,500 (123,750 to 371,250)']
    """
    frame = as_frame(X)
    roles = find_roles(frame, None, groups)
    if len(roles.withheld) == frame.shape[1] and roles.patient_id is None:
        roles.left_out = {}  # a lone column is what the user asked about
    variables = as_frame(frame.drop(columns=roles.withheld))
    patients = np.arange(len(frame)) if roles.patients is None else roles.patients
    grouping = _Grouping(*_read_groups(y, frame), patients)
    n_patients = len(np.unique(patients))
    if p_values and n_patients < len(frame):
        raise ValueError(
            f"{len(frame):,} rows come from {n_patients:,} patients, so p values would be too "
            "small. Make one row for each patient with studies.prepare, or leave p_values out."
        )

    encoder, values = Encoder.learn(variables)
    titles = column_titles(variables, labels)
    shared_grouping = _without_small_groups(grouping)
    whole = {}
    shared = {}
    with Progress("Table 1", len(values)) as progress:
        for column, own in zip(encoder.columns, values, strict=True):
            title = titles[column.name]
            whole[title] = shared[title] = _describe(column, own, shared_grouping, p_values, True)
            if not shared[title].is_complete or shared_grouping.names != grouping.names:
                whole[title] = _describe(column, own, grouping, p_values, withhold=False)
            progress.advance()

    whose = counted(n_patients, "patient", simulated=is_simulated(X))
    if n_patients < len(frame):
        whose = f"{len(frame):,} rows from {whose}. The counts are of rows"
    summary = (
        f"{whose}. Numbers are medians with quartiles, and percentages are of the known values. "
        f"A dash withholds what is true of under {FEWEST_SHOWN} patients, or would let it be "
        f"worked out. {roles.summary()}"
    )
    table = mark_simulated(_stacked(whole, grouping), X)
    return TableOne(table, _as_text(_stacked(shared, shared_grouping)), summary.strip())


def column_titles(
    table: pd.DataFrame, labels: Mapping[Hashable, str] | None = None
) -> dict[Hashable, str]:
    """Give each column's label, or else its name. Columns that share a label show both."""
    known = {**table.attrs.get("labels", {}), **(labels or {})}
    titles = pd.Series([str(known.get(name, name)) for name in table.columns])
    return {
        name: f"{title} [{name!r}]" if is_repeated else title
        for name, title, is_repeated in zip(
            table.columns, titles, titles.duplicated(keep=False), strict=True
        )
    }


def _read_groups(y: ColumnLike | None, frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    if y is None:
        return np.zeros(len(frame), dtype=int), []
    column = one_a_row("y", y, frame)
    known = column.dropna()
    if is_measurement(known) and known.nunique() > 5:
        known_codes, levels, _ = overlay(known)
    else:
        known_codes, all_levels = factorize(known)
        present, known_codes = np.unique(known_codes, return_inverse=True)
        levels = all_levels[present].tolist()
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"y makes {len(levels):,} groups. Merge them into a few.")

    codes = np.full(len(frame), len(levels))
    codes[column.notna()] = known_codes
    if column.hasnans:
        levels.append("(missing)")
    prefix = "" if column.name is None else f"{column_titles(column.to_frame())[column.name]}: "
    return codes, [f"{prefix}{level}" for level in levels]


class _Rows(NamedTuple):
    texts: dict[str, list[str]]  # by level: the text for all patients, and then for each group
    is_complete: bool  # whether nothing was withheld
    extras: Mapping[str, float] = {}  # by column, what stands beside the first level


def _stacked(variables: dict[str, _Rows], grouping: _Grouping) -> pd.DataFrame:
    """Put every variable's rows in one table."""
    sizes = [len(grouping.codes), *np.bincount(grouping.codes)]
    names = ["All", *grouping.names]
    headings = [f"{name} (n = {size:,})" for name, size in zip(names, sizes, strict=False)]
    labels, texts, extras = [], [], []
    for title, rows in variables.items():
        for number, (level, own) in enumerate(rows.texts.items()):
            labels.append((title, level))
            texts.append(own)
            extras.append({} if number else rows.extras)
    if not labels:
        raise ValueError("There is no variable to describe.")
    table = pd.DataFrame(texts, columns=headings).join(pd.DataFrame(extras))
    index = pd.MultiIndex.from_tuples(labels, names=["variable", "level"])
    return table.astype({"Missing": "Int64"}).set_axis(index)


def _describe(
    column: Column, values: np.ndarray, grouping: _Grouping, p_values: bool, withhold: bool
) -> _Rows:
    """Give one variable's rows of the table."""
    n_rows = len(values)
    rows_known = np.flatnonzero(~np.isnan(values))
    values = values[rows_known]
    known = _Grouping(grouping.codes[rows_known], grouping.names, grouping.patients[rows_known])
    present = np.unique(values)
    levels = _levels(column, present)
    codes = values if levels is None else pd.Index(present).get_indexer(values)
    if levels is None:
        rows = _describe_numbers(column, values, known, withhold)
    elif len(levels) > MOST_LEVELS and withhold:
        rows = _Rows({f"{len(levels):,} levels": [WITHHELD] * (1 + len(known.names))}, False)
    elif levels == ["no", "yes"]:
        is_yes = np.array([YES_NO[plain(column.decode(value))] for value in present], dtype=int)
        rows = _describe_levels(levels, is_yes[codes], known, withhold)
    else:
        rows = _describe_levels(levels, codes, known, withhold)

    extras: dict[str, float] = {"Missing": n_rows - len(values)}
    if len(grouping.names) > 1:
        samples = [codes[known.codes == code] for code in np.flatnonzero(np.bincount(known.codes))]
        may_compare = rows.is_complete and len(samples) > 1 and len(present) > 1
        may_compare &= levels is None or len(levels) <= MOST_LEVELS
        n_levels = None if levels is None else len(present)
        extras[DIFFERENCE] = _standardised_difference(samples, n_levels) if may_compare else np.nan
        if p_values:
            extras["p"] = _p_value(samples, n_levels) if may_compare else np.nan
    return rows._replace(extras=extras)


def _levels(column: Column, present: np.ndarray) -> list[str] | None:
    """Name the levels that occur, or give None for a measurement."""
    is_two_codes = column.kind == "number" and len(present) <= 2 and (present % 1 == 0).all()
    if len(present) == 0 or not (column.levels or is_two_codes):
        return None
    levels = [column.decode(value) for value in present]
    if all(plain(level) in YES_NO for level in levels):
        return ["no", "yes"]
    return [number_text(level) if is_two_codes else str(level) for level in levels]


def number_text(value: float) -> str:
    """Write a number to four significant digits, or as a whole number, with no exponent."""
    if abs(value) >= 10_000:
        return f"{value:,.0f}"
    return np.format_float_positional(float(value), 4, fractional=False, trim="-")


def _describe_numbers(
    column: Column, values: np.ndarray, grouping: _Grouping, withhold: bool
) -> _Rows:
    members = [grouping.codes == code for code in range(len(grouping.names))]
    texts = []
    is_mostly_zero = False
    for rows in [np.ones(len(values), dtype=bool), *members]:
        n_patients = np.count_nonzero(np.bincount(grouping.patients[rows]))
        if n_patients < (FEWEST_SHOWN if withhold else 1):
            texts.append(WITHHELD)
            continue
        quartiles = np.quantile(np.sort(values[rows]), [0.5, 0.25, 0.75])  # faster if sorted
        is_mostly_zero |= not quartiles.any()
        if column.kind == "date":  # to the month, since a day may identify a patient
            median, low, high = (str(column.decode(date))[:7] for date in quartiles)
        else:
            unit = _SECONDS_PER_DAY if column.kind == "duration" else 1
            median, low, high = map(number_text, quartiles / unit)
        texts.append(f"{median} ({low} to {high})")
    level = "median days (quartiles)" if column.kind == "duration" else "median (quartiles)"
    is_complete = WITHHELD not in texts or not withhold
    if not is_mostly_zero:
        return _Rows({level: texts}, is_complete)

    # A dose that few patients get reads "0 (0 to 0)", so those who do get it are counted too.
    others = _describe_levels(["no", "yes"], (values != 0).astype(int), grouping, withhold)
    by_level = {level: texts, "other than 0": others.texts["yes"]}
    return _Rows(by_level, is_complete and others.is_complete)


def _describe_levels(
    levels: list[str], codes: np.ndarray, grouping: _Grouping, withhold: bool
) -> _Rows:
    is_yes_or_no = levels == ["no", "yes"]
    n_levels = len(levels)
    n_groups = len(grouping.names)
    if withhold and not is_yes_or_no:
        codes, levels = _pool_small(codes, levels, grouping.patients, "level")
    shape = len(levels), max(n_groups, 1)
    n_cells = shape[0] * shape[1]
    cells = np.ravel_multi_index((codes, grouping.codes), shape)
    counts = np.bincount(cells, minlength=n_cells).reshape(shape)
    counts = np.column_stack([counts.sum(axis=1), counts[:, :n_groups]])

    is_hidden = np.zeros(counts.shape, dtype=bool)
    if withhold:
        patients = _count_patients(cells, grouping.patients, n_cells).reshape(shape)
        is_hidden[:, 1:] = _levels_to_withhold(patients)[:, None]
        is_hidden |= _is_small(_count_patients(codes, grouping.patients, len(levels))).any()
    texts = {}
    for level, own_counts, own_hidden in zip(levels, counts, is_hidden, strict=True):
        texts[level] = [
            WITHHELD if hidden or total == 0 else f"{count:,} ({count / total:.1%})"
            for count, total, hidden in zip(own_counts, counts.sum(axis=0), own_hidden, strict=True)
        ]
    if is_yes_or_no:
        del texts["no"]
    return _Rows(texts, len(levels) == n_levels and not is_hidden.any())


# Withholding small counts


def _is_small(counts: np.ndarray) -> np.ndarray:
    return (counts > 0) & (counts < FEWEST_SHOWN)


def _count_patients(codes: np.ndarray, patients: np.ndarray, n_codes: int) -> np.ndarray:
    pairs = np.sort(patients * n_codes + codes)  # many times as fast as np.unique
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % n_codes, minlength=n_codes)


def _pool_small(
    codes: np.ndarray, names: list[str], patients: np.ndarray, noun: str
) -> tuple[np.ndarray, list[str]]:
    """Merge the levels of under five patients, whose very names may identify someone.

    If they are too few even together, the next smallest level joins them.
    """
    sizes = _count_patients(codes, patients, len(names))
    is_pooled = _is_small(sizes)
    if not is_pooled.any():
        return codes, names
    pooled_name = f"other {noun}s"
    if len(np.unique(patients[is_pooled[codes]])) < FEWEST_SHOWN and not is_pooled.all():
        next_smallest = np.where(is_pooled, np.inf, sizes).argmin()
        is_pooled[next_smallest] = True
        pooled_name = f"{names[next_smallest]}, or a rarer {noun}"
    kept = np.flatnonzero(~is_pooled)
    new_code = np.where(is_pooled, len(kept), np.cumsum(~is_pooled) - 1)
    return new_code[codes], [*(names[code] for code in kept), pooled_name]


def _without_small_groups(grouping: _Grouping) -> _Grouping:
    if not grouping.names:
        return grouping
    codes, names = _pool_small(grouping.codes, grouping.names, grouping.patients, "group")
    return _Grouping(codes, names if len(names) > 1 else [], grouping.patients)


def _levels_to_withhold(counts: np.ndarray) -> np.ndarray:
    """Choose the levels whose counts by group are withheld. `counts` is levels × groups.

    Each group's total is known, so one level alone could be found by subtraction. Further levels
    are withheld, the smallest first, until there are two and no group's remainder is small.
    """
    is_withheld = _is_small(counts).sum(axis=1) > 0
    for level in np.argsort(counts.sum(axis=1), kind="stable"):
        if is_withheld.sum() != 1 and not _is_small(counts[is_withheld].sum(axis=0)).any():
            break
        is_withheld[level] = True
    return is_withheld


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    is_first_row = table["Missing"].notna()
    table["Missing"] = ["" if pd.isna(n) else f"{n:,}" for n in table["Missing"]]
    for name in table.columns.intersection([DIFFERENCE, "p"]):
        texts = table[name].map(("{:.3f}" if name == "p" else "{:.2f}").format)
        if name == "p":
            texts = texts.mask(table[name] < 0.001, "<0.001")
        table[name] = texts.mask(table[name].isna(), WITHHELD).where(is_first_row, "")
    return table


# Comparing the groups


def _standardised_difference(samples: list[np.ndarray], n_levels: int | None) -> float:
    """Give the Mahalanobis distance between two groups' means, averaged over the pairs of groups.

    Levels count as 0/1 columns, which makes it Yang and Dalton's (SAS Global Forum 2012, 335).
    """
    means = []
    covariances = []
    for sample in samples:
        if n_levels is None:
            means.append(sample.mean(keepdims=True))
            covariances.append(np.array([[sample.var(ddof=1) if len(sample) > 1 else 0.0]]))
        else:
            proportions = np.bincount(sample, minlength=n_levels) / len(sample)
            means.append(proportions)
            covariances.append(np.diag(proportions) - np.outer(proportions, proportions))

    distances = []
    for first, second in combinations(range(len(samples)), 2):
        difference = means[first] - means[second]
        covariance = (covariances[first] + covariances[second]) / 2
        solution = np.linalg.pinv(covariance, 1e-12) @ difference
        groups_overlap = np.allclose(covariance @ solution, difference)
        distances.append(np.sqrt(abs(difference @ solution)) if groups_overlap else np.inf)
    return float(np.mean(distances))


def _p_value(samples: list[np.ndarray], n_levels: int | None) -> float:
    if n_levels is None:
        return stats.kruskal(*samples).pvalue
    counts = np.array([np.bincount(sample, minlength=n_levels) for sample in samples])
    test = stats.chi2_contingency(counts, correction=False)
    if test.expected_freq.min() >= 5:
        return test.pvalue
    simulation = stats.MonteCarloMethod(rng=np.random.default_rng(0))
    return stats.fisher_exact(counts, method=None if counts.size == 4 else simulation).pvalue
