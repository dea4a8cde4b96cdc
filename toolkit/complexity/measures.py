"""The measures, each a function of a `Geometry`. Higher is harder."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from toolkit.complexity import linearity, nearness, network, overlap, proportions
from toolkit.complexity.geometry import Geometry, Undefined
from toolkit.runtime.parallel import run, serial_algebra
from toolkit.tables.checks import check_choice, check_number, warn

MEASURES: dict[str, Callable[[Geometry], float]] = {
    name: getattr(family, name)
    for family, names in [
        (nearness, "boundary intra_inter"),
        (overlap, "f1 f1v f2 f3 f4"),
        (linearity, "l1 l2 l3"),
        (nearness, "n1 n2 n3 n4 t1 lsc"),
        (network, "density clscoef hubs"),
        (proportions, "t2 t3 t4 c1 c2"),
    ]
    for name in names.split()
}
LABEL_BLIND = ("t2", "t3", "t4", "c1", "c2")
_PAPERS = ("boundary", "intra_inter")


def chosen(measures: str | Sequence[str]) -> list[str]:
    if isinstance(measures, str):
        measures = list(MEASURES) if measures == "all" else [measures]
    for name in measures:
        check_choice("measure", name, MEASURES)
    return list(dict.fromkeys(measures))


def passes(names: list[str]) -> float:
    """How many searches for every row these measures amount to."""
    near = [name for name in names if getattr(nearness, name, None)]
    return bool(near) + 0.6 * len({"n4", "t1", "lsc", "density"} & set(names))


def quietly(geometry: Geometry, names: list[str], reasons: Any = None) -> list[float]:
    """The values, with NaN for one that is undefined, and why in `reasons`."""
    values = []
    with nullcontext() if set(names) <= {*_PAPERS, "n1", "n2", "n3"} else serial_algebra():
        for name in names:
            try:
                values.append(float(MEASURES[name](geometry)))
            except Undefined as error:
                reason, value, *_ = *error.args, np.nan
                values.append(value)
                if reasons is not None:
                    reasons[name] = reason
    return values


def values_of(geometry: Geometry, names: list[str]) -> pd.Series:
    reasons: dict[str, str] = {}
    with geometry.announced(passes(names)):
        values = pd.Series(quietly(geometry, names, reasons), names, float, "complexity")
    if geometry.drawn:
        values.name = f"complexity (of {geometry.drawn})"
        values.attrs["sampled"] = dict.fromkeys(names, geometry.drawn)
    if reasons:
        values.attrs["undefined"] = reasons
        text = [
            f"{', '.join(n for n in reasons if reasons[n] == why)}: no finite value, as {why}."
            for why in dict.fromkeys(reasons.values())
        ]
        warn(" ".join(text))
    n, sampled = len(geometry.classes), [name for name in names if name in ("clscoef", "hubs")]
    if sampled and n > network.SAMPLE:
        what = f"a sample of {network.SAMPLE:,} of the {n:,} rows"
        values.name = f"{values.name} ({' and '.join(sampled)} from {what})"
        values.attrs["sampled"] = values.attrs.get("sampled", {}) | dict.fromkeys(sampled, what)
    return values


def under_shuffles(
    geometry: Geometry, names: list[str], n: int, seed: int | None, n_jobs: int | None = None
) -> pd.DataFrame:
    """Shuffles × measures."""

    def with_labels(classes: np.ndarray) -> list[float]:
        return quietly(geometry.relabelled(classes), names)

    random = np.random.default_rng(seed)
    jobs = [(geometry.dealt(random),) for _ in range(n)]
    with geometry.announced(n * max(passes(names) - 0.8, 0)):
        return pd.DataFrame(run("Shuffling labels", with_labels, jobs, n_jobs), columns=names)


def measure(
    X: Any,
    y: Any,
    measures: str | Sequence[str] = _PAPERS,
    groups: Any = None,
    *,
    sample: int | None = None,
    random_state: int | None = 0,
) -> pd.Series:
    """How tangled the classes are, exactly, for mixed types, gaps and any number of classes.

    The distance is `IBkClassifier`'s. Duplicate rows are at distance 0 and stay in the tree.

    A measure that is undefined is NaN, with a warning, and `.attrs["undefined"]` says why. Past
    5,000 rows, clscoef and hubs come from a sample, as the result's name and `.attrs["sampled"]`
    say.

    Parameters
    ----------
    X, y : a table and a class for each row
    measures : names, or "all"
        "boundary" and "intra_inter" are the mammography paper's. The 22 of Lorena et al. (2019) are
        f1 f1v f2 f3 f4, l1 l2 l3, n1 n2 n3 n4 t1 lsc, density clscoef hubs, t2 t3 t4, and c1 c2.
        `MEASURES[name].__doc__` defines each. Higher is harder.
    groups : patient ids, or the name of their column. By default the patient id is found as by
        `studies.column_roles`. False states that every row is another patient.
        Pairs of rows from one patient are skipped.
    sample : int, optional
        Measure so many patients, drawn at random. With many columns, time grows as the square of
        the rows. Fewer rows lie farther apart, so compare samples of one size only.
    random_state : int, default 0
        Seeds the choice among equally long edges, the made-up rows and any sample, none of which
        depends on the rows' order.

    Examples
    --------
    >>> measure([[0], [1], [3], [7]], ["a", "a", "b", "b"]).round(3).to_dict()
    {'boundary': 0.25, 'intra_inter': 0.769}
    """
    names = chosen(measures)
    return values_of(Geometry(X, y, groups, random_state, sample), names)


def against_shuffled(
    X: Any,
    y: Any,
    measures: str | Sequence[str] = _PAPERS,
    groups: Any = None,
    *,
    n_shuffles: int = 20,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Each measure beside its mean under shuffled labels, where there is nothing to learn.

    A rare class makes any problem look easy, so a measure means little until it is seen to lie
    below this. Patients swap labels whole.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> against_shuffled(data.X, data.y).round(2)
                 value  shuffled
    boundary      0.04      0.47
    intra_inter   0.56      0.99
    """
    check_number("n_shuffles", n_shuffles, 1, whole=True)
    names = chosen(measures)
    geometry = Geometry(X, y, groups, random_state, sample)
    values = values_of(geometry, names)
    chance = under_shuffles(geometry, names, n_shuffles, random_state, n_jobs)
    table = geometry.marked(pd.DataFrame({"value": values, "shuffled": chance.mean()}))
    table.attrs = values.attrs
    return table
