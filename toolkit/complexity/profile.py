"""The measures with their uncertainty, and the rows and columns behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.complexity.geometry import Geometry, Undefined
from toolkit.complexity.measures import (
    LABEL_BLIND,
    chosen,
    passes,
    quietly,
    under_shuffles,
    values_of,
)
from toolkit.complexity.omitting import harms
from toolkit.complexity.overlap import separations
from toolkit.runtime.parallel import run
from toolkit.tables.checks import check_number
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated, listed

_NEIGHBOURS = 5
# These hang on each column's extremes, which twice the rows steady far less than they do a mean.
_BY_EXTREMES = ("f2", "f3", "f4", "density")
_COUNTS = ("boundary", "f3", "f4", "l2", "l3", "n1", "n3", "n4")


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """What `profile` found.

    Attributes
    ----------
    table : each measure's "value", its 95% interval, its mean with the labels "shuffled", and "p"
    rows, columns : `hard_rows` and `hard_columns`, worked out when first asked for

    Examples
    --------
    >>> profile(np.arange(40)[:, None] ** 1.1, [*"a" * 20, *"b" * 20], ["n1"]).rows.shape
    (40, 4)
    """

    table: pd.DataFrame
    summary: str
    geometry: Geometry

    _chart = "complexity_profile"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.table]

    @cached_property
    def rows(self) -> pd.DataFrame:
        return _hard_rows(self.geometry)

    @cached_property
    def columns(self) -> pd.DataFrame:
        return _hard_columns(self.geometry)


def profile(
    X: Any,
    y: Any,
    measures: str | Sequence[str] = "all",
    groups: Any = None,
    *,
    n_subsamples: int = 30,
    n_shuffles: int = 39,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Profile:
    """Each measure with an interval, and a test of whether it is lower than by chance.

    The interval is for cohorts of this size. It comes from halves of the patients, drawn without
    replacement, since a bootstrap's duplicates would be each other's neighbours. p is the share of
    shuffles that look as easy, and is not corrected for the number of measures. Measures that do
    not depend on which row has which label get none. With a rare class that lies well apart, the
    intervals of f2 to f4 are too narrow.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> profile(data.X, data.y, ["n3"]).table.round(2)
        value   low  high  shuffled     p
    n3   0.05  0.02  0.07      0.47  0.02
    """
    check_number("n_subsamples", n_subsamples, 2, whole=True)
    check_number("n_shuffles", n_shuffles, 1, whole=True)
    names, geometry = chosen(measures), Geometry(X, y, groups, random_state, sample)
    values, random = values_of(geometry, names), np.random.default_rng(random_state)
    n, tested = geometry.groups.max() + 1, [name for name in names if name not in LABEL_BLIND]

    def on_half(seed: np.random.Generator) -> list[float]:
        rows = seed.permutation(n)[geometry.groups] < n // 2
        if n < 4 or len(np.unique(geometry.classes[rows])) < 2:
            return [np.nan] * len(names)
        return quietly(geometry.part(rows), names)

    with geometry.announced((n_subsamples / 4 + 0.7 * n_shuffles) * passes(names)):
        halves = run(
            "Subsamples", on_half, [(seed,) for seed in random.spawn(n_subsamples)], n_jobs
        )
    halves = pd.DataFrame(halves, columns=names).replace(np.inf, np.nan)
    reach = stats.t.ppf(0.975, halves.count() - 1) * halves.std()
    reach *= np.where(values.index.isin(_BY_EXTREMES), np.sqrt(2), 1)
    # No half shows what the cohort has no case of. Among n patients, that may be 3 in n.
    least = np.where(values.index.isin(_COUNTS), 3 / n, 0)
    most = np.where(values.index.isin(["intra_inter", "t2"]), np.inf, 1)
    chance = under_shuffles(geometry, tested, n_shuffles, random_state, n_jobs)
    rounding = 1e-9 * values.where(values.index == "f2", 1)  # f2 is a product, and may be tiny
    as_easy = (chance <= (values + rounding)[tested]).sum()
    table = pd.DataFrame(
        {
            "value": values,
            "low": (values - reach).clip(0),
            "high": np.minimum(np.maximum(values + reach, least), most),
            "shuffled": chance.mean(),
            "p": ((1 + as_easy) / (1 + chance.count())).where(values[tested].notna()),
        },
        names,
    )
    table.attrs = values.attrs | {"simulated": is_simulated(X)}
    notes = [
        f"{name} is undefined: {why}." for name, why in values.attrs.get("undefined", {}).items()
    ]
    sampled = values.attrs.get("sampled", {}).items()
    notes += [f"They are {geometry.drawn}."] * bool(geometry.drawn)
    notes += [f"{name} is from {what}." for name, what in sampled if what != geometry.drawn]
    if bare := [name for name in names if np.isnan(reach[name]) and np.isfinite(values[name])]:
        notes.append(f"Half the patients are too few to give an interval for {listed(bare)}.")
    summary = (
        f"{len(geometry.classes):,} {'simulated ' * is_simulated(X)}rows from {n:,} patients. "
        f"Higher is harder. The 95% intervals are from {n_subsamples} halves, and p from "
        f"{n_shuffles} shuffles."
    )
    return Profile(table, " ".join([summary, *notes, geometry.roles.summary()]).strip(), geometry)


def hard_rows(
    X: Any, y: Any, groups: Any = None, *, sample: int | None = None, random_state: int | None = 0
) -> pd.DataFrame:
    """The rows, the hardest first, with their "class" and their "nearest_enemy".

    "enemies" is the share of a row's five nearest that are of another class. Among equals, "ratio"
    decides: the distance to the nearest friend, over that plus the distance to the nearest enemy.

    Examples
    --------
    >>> hard_rows(np.arange(12)[:, None] ** 1.1, [*"aabaaaabbbbb"]).index[0].item()
    2
    """
    return _hard_rows(Geometry(X, y, groups, random_state, sample))


def _hard_rows(geometry: Geometry) -> pd.DataFrame:
    with geometry.announced(2):
        (intra, _), (inter, enemy), n = *geometry.nearest, len(geometry.classes)
        votes = geometry.all_rows.votes(geometry.classes, _NEIGHBOURS, np.ones(n, dtype=bool))
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num(1 / (1 + np.sqrt(inter / intra)), nan=0.5)
    enemies, nearest = (
        1 - votes[np.arange(n), geometry.classes],
        geometry.index.to_flat_index()[enemy],
    )
    columns = {"class": geometry.labels[geometry.classes], "enemies": enemies, "ratio": ratio}
    table = pd.DataFrame(columns | {"nearest_enemy": nearest.where(enemy >= 0)}, geometry.index)
    return geometry.marked(table.iloc[np.lexsort((geometry.ranks, -ratio, -enemies.round(9)))])


def hard_columns(
    X: Any, y: Any, groups: Any = None, *, sample: int | None = None, random_state: int | None = 0
) -> pd.DataFrame:
    """The columns, from the one that does most to tangle the classes.

    "harm" is how much `n2` falls without it, so a useful column's is negative. "separation" is the
    share of its own variance that lies between the classes.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((99, 2)), columns=["dose", "noise"])
    >>> hard_columns(X, X["dose"] + X["noise"] / 9 > 0.55).index.tolist()
    ['noise', 'dose']
    """
    return _hard_columns(Geometry(X, y, groups, random_state, sample))


def _hard_columns(geometry: Geometry) -> pd.DataFrame:
    try:
        separation = separations(geometry)
    except Undefined:
        separation = np.zeros(len(geometry.values))
    names = pd.Index([column.name for column in geometry.encoder.columns], tupleize_cols=False)
    with geometry.announced(6):
        table = pd.DataFrame({"harm": harms(geometry), "separation": separation}, names)
    return geometry.marked(table.sort_values("harm", ascending=False, kind="stable"))
