"""The measures, each a function of a `Geometry`. Higher is harder."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from toolkit.complexity.geometry import Geometry
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import DataWarning, check_choice, check_number


def _crossing(geometry: Geometry) -> np.ndarray:
    ends = geometry.classes[geometry.edges]
    return geometry.edges[ends[:, 0] != ends[:, 1]]


def _boundary(geometry: Geometry) -> float:
    return len(_crossing(geometry)) / len(geometry.classes)


def _n1(geometry: Geometry) -> float:
    return len(np.unique(_crossing(geometry))) / len(geometry.classes)


def _intra_inter(geometry: Geometry) -> float:
    (intra, friend), (inter, enemy) = geometry.nearest
    counted = (friend >= 0) & (enemy >= 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(intra[counted]).sum() / np.sqrt(inter[counted]).sum()


def _n2(geometry: Geometry) -> float:
    return 1 - 1 / (1 + _intra_inter(geometry))


MEASURES: dict[str, Callable[[Geometry], float]] = {
    "boundary": _boundary,
    "intra_inter": _intra_inter,
    "n1": _n1,
    "n2": _n2,
}
_PAPERS = ("boundary", "intra_inter")


def _names(measures: str | Sequence[str]) -> list[str]:
    if isinstance(measures, str):
        measures = list(MEASURES) if measures == "all" else [measures]
    for name in measures:
        check_choice("measure", name, MEASURES)
    return list(measures)


def _values(geometry: Geometry, names: list[str]) -> pd.Series:
    values = pd.Series([MEASURES[name](geometry) for name in names], names, float, "complexity")
    if not np.isfinite(values.to_numpy()).all():
        cause = (
            "every row has an identical row in another class. Add columns that tell them apart"
            if (geometry.nearest[0][1] >= 0).any()
            else "no class has two rows from different patients. Add rows"
        )
        values.attrs["undefined"] = f"intra_inter has no finite value: {cause}."
        warnings.warn(values.attrs["undefined"], DataWarning, stacklevel=3)
    return values


def measure(
    X: Any,
    y: Any,
    measures: str | Sequence[str] = _PAPERS,
    groups: Any = None,
    *,
    random_state: int | None = 0,
) -> pd.Series:
    """How tangled the classes are, exactly, for mixed types, gaps and any number of classes.

    The distance is `IBkClassifier`'s. Duplicate rows are at distance 0 and stay in the tree.

    Parameters
    ----------
    X, y : a table and a class for each row
    measures : names, or "all"
        "boundary": edges of the minimum spanning tree that join two classes, over the rows.
        "intra_inter": mean distance to the nearest row of the same class, over that to the
        nearest of another. A row that is alone in its class is left out of both means.
        "n1", "n2": the forms of Lorena et al. (2019). The first counts the rows at those edges,
        and the second is r / (1 + r) of the ratio.
    groups : patient ids, or the name of their column
        Pairs of rows from one patient are skipped.
    random_state : int, default 0
        Seeds the choice among equally long edges, which never depends on the rows' order.

    Examples
    --------
    >>> measure([[0], [1], [3], [7]], ["a", "a", "b", "b"]).round(3).to_dict()
    {'boundary': 0.25, 'intra_inter': 0.769}
    """
    names = _names(measures)
    return _values(Geometry(X, y, groups, random_state), names)


def against_shuffled(
    X: Any,
    y: Any,
    measures: str | Sequence[str] = _PAPERS,
    groups: Any = None,
    *,
    n_shuffles: int = 20,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Each measure beside its mean under shuffled labels, where there is nothing to learn.

    A rare class makes any problem look easy, so a measure means little until it is seen to lie
    below this. Patients swap labels whole, unless some patient has more than one.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> against_shuffled(data.X, data.y).round(2)
                 value  shuffled
    boundary      0.04      0.47
    intra_inter   0.56      0.99
    """
    names = _names(measures)
    check_number("n_shuffles", n_shuffles, 1, whole=True)
    geometry, random = Geometry(X, y, groups, random_state), np.random.default_rng(random_state)
    chance = []
    with Progress("Shuffling labels", n_shuffles) as progress:
        for _ in range(n_shuffles):
            shuffled = geometry.shuffled(random)
            chance.append([MEASURES[name](shuffled) for name in names])
            progress.advance()
    return pd.DataFrame({"value": _values(geometry, names), "shuffled": np.mean(chance, axis=0)})
