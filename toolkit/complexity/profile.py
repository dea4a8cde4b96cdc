"""The measures with their uncertainty, and the rows and columns that make a problem hard."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.complexity import _kernels
from toolkit.complexity.geometry import Geometry, Undefined
from toolkit.complexity.measures import (
    LABEL_BLIND,
    measure_names,
    n_searches,
    values_or_nan,
    values_under_shuffles,
    values_with_notes,
)
from toolkit.complexity.separability import between_class_variance
from toolkit.runtime.parallel import in_chunks, run
from toolkit.tables.checks import check_number
from toolkit.tables.distance import pack
from toolkit.tables.outcomes import sample_patients
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, is_simulated, listed

# These depend on each column's extremes, whose variance falls more slowly than a mean's as rows
# are added.
_FROM_EXTREMES = ("f2", "f3", "f4", "density")
_COUNTING_ROWS = ("boundary", "f3", "f4", "l2", "l3", "n1", "n3", "n4")
_UNBOUNDED = ("intra_inter", "t2")

_N_NEIGHBORS = 5  # that vote on how hard a row is
_FEW_COLUMNS = 12  # up to here, a search for each column is faster than one pass over all pairs


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """The measures of one table with their uncertainty, as `profile` returns them.

    Parameters
    ----------
    table : DataFrame
        A row for each measure: its "value", its 95% confidence interval ("low" and "high"), its
        mean when the labels are "shuffled", and the "p" value of the comparison with that.
    geometry : Geometry
        The rows that were measured.
    n_subsamples : int
        The number of random halves behind the intervals.
    n_shuffles : int
        The number of shuffles behind the p values.

    Attributes
    ----------
    rows : DataFrame
        The result of `hard_rows`, computed when it is first used.
    columns : DataFrame
        The result of `hard_columns`, computed when it is first used.
    summary : str
        What was measured, and any measure that is undefined, sampled or without an interval.

    Examples
    --------
    The hardest rows are the two that face each other across the class boundary.

    >>> result = profile(np.arange(40)[:, None] ** 1.1, ["a"] * 20 + ["b"] * 20, ["n1"])
    >>> sorted(result.rows.index[:2].tolist())
    [19, 20]
    """

    table: pd.DataFrame
    geometry: Geometry
    n_subsamples: int
    n_shuffles: int

    _chart = "complexity_profile"

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows, from the hardest, as `hard_rows` gives them."""
        return _hard_rows(self.geometry)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The columns, from the most harmful, as `hard_columns` gives them."""
        return _hard_columns(self.geometry)

    @property
    def summary(self) -> str:
        """What was measured, in words."""
        geometry = self.geometry
        rows = counted(geometry.n_rows, "row", simulated=is_simulated(self.table))
        sentences = [
            f"{rows} from {counted(geometry.n_patients, 'patient')}. Higher is harder.",
            f"The 95% intervals are from {self.n_subsamples} halves, and p from "
            f"{counted(self.n_shuffles, 'shuffle')}.",
        ]
        for name, reason in self.table.attrs.get("undefined", {}).items():
            sentences.append(f"{name} is undefined: {reason}.")
        if geometry.drawn:
            sentences.append(f"They are {geometry.drawn}.")
        for name, sample in self.table.attrs.get("sampled", {}).items():
            if sample != geometry.drawn:
                sentences.append(f"{name} is from {sample}.")
        lacks_interval = self.table["low"].isna() & np.isfinite(self.table["value"])
        if lacks_interval.any():
            names = listed(self.table.index[lacks_interval])
            sentences.append(f"Half the patients are too few to give an interval for {names}.")
        sentences.append(geometry.roles.summary())
        return " ".join(sentences).strip()

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table]


def profile(
    X: TableLike,
    y: ColumnLike,
    measures: str | Sequence[str] = "all",
    groups: Groups = None,
    *,
    n_subsamples: int = 30,
    n_shuffles: int = 39,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Profile:
    """Give each measure a confidence interval, and test whether it is lower than by chance.

    The interval is for cohorts of this size. It comes from random halves of the patients, because
    the duplicates in a bootstrap sample would be each other's neighbours. If a rare class lies far
    from the others, the intervals of f2, f3 and f4 are too narrow.

    The p value is from a permutation test, and is not corrected for the number of measures. A
    measure that does not depend on which row has which label has none.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The predictors. They may hold text, categories and missing values.
    y : array-like of shape (n_rows,)
        The class of each row. There may be any number of classes.
    measures : str or list of str, default="all"
        The names of the measures, or "all", as in `measure`.
    groups : array-like, column name or False, default=None
        The patient of each row, as in `measure`. By default, the patient id is found in `X`.
    n_subsamples : int, default=30
        The number of random halves for the intervals.
    n_shuffles : int, default=39
        The number of shuffles of the labels. The smallest possible p is 1 / (1 + n_shuffles).
    sample : int, default=None
        The number of patients to draw at random. By default, all are used.
    random_state : int or None, default=0
        The seed of every random choice, including how ties are broken.
    n_jobs : int, default=None
        The number of processes to use, or -1 for one on each core. It never changes a result.

    Returns
    -------
    Profile
        The measures in `.table`, and the hardest `.rows` and `.columns`.

    Examples
    --------
    The nearest neighbour misclassifies 5% of the tumours, where chance would give 47%.

    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> profile(data.X, data.y, ["n3"]).table.round(2)
        value   low  high  shuffled     p
    n3   0.05  0.02  0.07      0.47  0.02
    """
    check_number("n_subsamples", n_subsamples, 2, whole=True)
    check_number("n_shuffles", n_shuffles, 1, whole=True)
    names = measure_names(measures)
    geometry = Geometry(X, y, groups, random_state, sample)
    values = values_with_notes(geometry, names)

    with geometry.announced((n_subsamples / 4 + 0.7 * n_shuffles) * n_searches(names)):
        halves = _values_on_halves(geometry, names, n_subsamples, random_state, n_jobs)
    low, high = _interval(values, halves, geometry.n_patients)

    tested = [name for name in names if name not in LABEL_BLIND]
    shuffled = values_under_shuffles(geometry, tested, n_shuffles, random_state, n_jobs)
    p = _p_values(values[tested], shuffled)

    columns = {"value": values, "low": low, "high": high, "shuffled": shuffled.mean(), "p": p}
    table = pd.DataFrame(columns, index=names)
    table.attrs = values.attrs | {"simulated": is_simulated(X)}
    return Profile(table, geometry, n_subsamples, n_shuffles)


def _values_on_halves(
    geometry: Geometry, names: list[str], n: int, random_state: int | None, n_jobs: int | None
) -> pd.DataFrame:
    """The values on n random halves of the patients, as halves × measures."""

    def on_half(random: np.random.Generator) -> list[float]:
        rows = sample_patients(geometry.groups, geometry.n_patients // 2, random)
        if geometry.n_patients < 4 or len(np.unique(geometry.classes[rows])) < 2:
            return [np.nan] * len(names)
        return values_or_nan(geometry.part(rows), names)

    jobs = [(random,) for random in np.random.default_rng(random_state).spawn(n)]
    halves = pd.DataFrame(run("Subsamples", on_half, jobs, n_jobs), columns=names)
    return halves.replace(np.inf, np.nan)


def _interval(
    values: pd.Series, halves: pd.DataFrame, n_patients: int
) -> tuple[pd.Series, pd.Series]:
    margin = stats.t.ppf(0.975, halves.count() - 1) * halves.std()
    margin *= np.where(values.index.isin(_FROM_EXTREMES), np.sqrt(2), 1)
    # The rule of three: what no patient in the cohort shows may still happen to 3 in n.
    smallest_high = np.where(values.index.isin(_COUNTING_ROWS), 3 / n_patients, 0)
    largest_high = np.where(values.index.isin(_UNBOUNDED), np.inf, 1)
    low = (values - margin).clip(0)
    high = np.minimum(np.maximum(values + margin, smallest_high), largest_high)
    return low, high


def _p_values(values: pd.Series, shuffled: pd.DataFrame) -> pd.Series:
    tolerance = 1e-9 * values.where(values.index == "f2", 1)  # f2 is a product, and may be tiny
    n_as_easy = (shuffled <= values + tolerance).sum()
    return ((1 + n_as_easy) / (1 + shuffled.count())).where(values.notna())


def hard_rows(
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    sample: int | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Rank the rows by how many of their nearest neighbours are in another class.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The predictors. They may hold text, categories and missing values.
    y : array-like of shape (n_rows,)
        The class of each row. There may be any number of classes.
    groups : array-like, column name or False, default=None
        The patient of each row, as in `measure`. By default, the patient id is found in `X`.
    sample : int, default=None
        The number of patients to draw at random. By default, all are used.
    random_state : int or None, default=0
        The seed of every random choice, including how ties are broken.

    Returns
    -------
    DataFrame
        The rows of `X`, from the hardest, with these columns:

        - "class": the row's class.
        - "enemies": the proportion of its five nearest rows that are in another class.
        - "ratio": the distance to the nearest row of its class, divided by that plus the distance
          to the nearest row of another. It breaks ties in "enemies".
        - "nearest_enemy": the index of the nearest row of another class.

    Examples
    --------
    Row 2 is a "b" that is surrounded by rows of class "a".

    >>> hard_rows(np.arange(12)[:, None] ** 1.1, list("aabaaaabbbbb")).head(1).round(2)
      class  enemies  ratio  nearest_enemy
    2     b      1.0   0.85              1
    """
    return _hard_rows(Geometry(X, y, groups, random_state, sample))


def _hard_rows(geometry: Geometry) -> pd.DataFrame:
    n = geometry.n_rows
    with geometry.announced(2):
        friend, enemy = geometry.nearest
        votes = geometry.all_rows.votes(geometry.classes, _N_NEIGHBORS, np.ones(n, dtype=bool))
    enemies = 1 - votes[np.arange(n), geometry.classes]
    with np.errstate(all="ignore"):
        ratio = 1 / (1 + np.sqrt(enemy.squared_distances / friend.squared_distances))
    ratio = np.nan_to_num(ratio, nan=0.5)
    columns = {
        "class": geometry.labels[geometry.classes],
        "enemies": enemies,
        "ratio": ratio,
        "nearest_enemy": geometry.index.to_flat_index()[enemy.rows].where(enemy.rows >= 0),
    }
    hardest_first = np.lexsort((geometry.ranks, -ratio, -enemies.round(9)))
    return geometry.marked(pd.DataFrame(columns, geometry.index).iloc[hardest_first])


def hard_columns(
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    sample: int | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Rank the columns by how much harder each makes the classes to separate.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The predictors. They may hold text, categories and missing values.
    y : array-like of shape (n_rows,)
        The class of each row. There may be any number of classes.
    groups : array-like, column name or False, default=None
        The patient of each row, as in `measure`. By default, the patient id is found in `X`.
    sample : int, default=None
        The number of patients to draw at random. By default, all are used.
    random_state : int or None, default=0
        The seed of every random choice, including how ties are broken.

    Returns
    -------
    DataFrame
        A row for each predictor in `X`, from the most harmful, with these columns:

        - "harm": how much the measure `n2` falls without it. A useful column's is negative.
        - "separation": the proportion of its variance that lies between the classes.

    Examples
    --------
    The outcome depends mostly on the dose, so the other column does the harm.

    >>> X = pd.DataFrame(np.random.default_rng(0).random((99, 2)), columns=["dose", "noise"])
    >>> hard_columns(X, X["dose"] + X["noise"] / 9 > 0.55).index.tolist()
    ['noise', 'dose']
    """
    return _hard_columns(Geometry(X, y, groups, random_state, sample))


def _hard_columns(geometry: Geometry) -> pd.DataFrame:
    try:
        separation = between_class_variance(geometry)
    except Undefined:
        separation = np.zeros(len(geometry.values))
    names = pd.Index([column.name for column in geometry.encoder.columns], tupleize_cols=False)
    with geometry.announced(6):
        table = pd.DataFrame({"harm": _fall_in_n2(geometry), "separation": separation}, names)
    return geometry.marked(table.sort_values("harm", ascending=False, kind="stable"))


def _fall_in_n2(geometry: Geometry) -> np.ndarray:
    """How much `n2` falls without each column. It is 0 for a column that does not vary."""
    indices = np.arange(len(geometry.values))
    varying = geometry.space.columns

    def n2_without(index: int) -> float:
        return values_or_nan(geometry.part(columns=indices != index), ["n2"])[0]

    fall = np.zeros(len(indices))
    if len(varying) < 2:
        fall[varying] = np.nan
        return fall
    if len(varying) <= _FEW_COLUMNS:
        without = np.array(run("Columns", n2_without, [(index,) for index in varying], None))
    else:
        without = _n2_without_each_column(geometry)
    fall[varying] = values_or_nan(geometry, ["n2"])[0] - without
    return fall


def _n2_without_each_column(geometry: Geometry) -> np.ndarray:
    n = geometry.n_rows
    points = _kernels.LabelledPoints(
        rows=geometry.points.T.copy(),
        blocks=pack(geometry.points, np.arange(n)),
        caps=geometry.metric.caps,
        classes=geometry.classes,
        groups=geometry.groups,
    )
    nearest = np.full((n, 2, len(geometry.points)), np.inf)
    cost = geometry.points.size / 3
    in_chunks("Columns", _kernels.nearest_without_each_column, n, points, nearest, cost=cost)
    has_both = np.isfinite(nearest).all(axis=(1, 2))
    intra, inter = np.sqrt(nearest[has_both]).sum(axis=0)
    with np.errstate(invalid="ignore"):
        return intra / (intra + inter)
