"""Computing the measures by name. `neighborhood.py` and `separability.py` define them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np
import pandas as pd

from toolkit.complexity import neighborhood, separability
from toolkit.complexity.geometry import Geometry, Undefined
from toolkit.runtime.parallel import run, serial_algebra
from toolkit.tables.checks import check_choice, check_number, warn
from toolkit.tables.types import ColumnLike, Groups, TableLike

MEASURES: dict[str, Callable[[Geometry], float]] = {
    name: getattr(module, name)
    for module, names in [
        (neighborhood, "boundary intra_inter"),
        (separability, "f1 f1v f2 f3 f4 l1 l2 l3"),
        (neighborhood, "n1 n2 n3 n4 t1 lsc density clscoef hubs"),
        (separability, "t2 t3 t4 c1 c2"),
    ]
    for name in names.split()
}
LABEL_BLIND = ("t2", "t3", "t4", "c1", "c2")  # shuffling the labels does not change these

_DEFAULT = ("boundary", "intra_inter")
_FROM_NEIGHBOR_LISTS = {"boundary", "intra_inter", "n1", "n2", "n3"}


def measure(
    X: TableLike,
    y: ColumnLike,
    measures: str | Sequence[str] = _DEFAULT,
    groups: Groups = None,
    *,
    sample: int | None = None,
    random_state: int | None = 0,
) -> pd.Series:
    """Measure how hard the classes are to separate. Higher is harder.

    The distance is that of `IBkClassifier`. Duplicate rows are at distance 0, and stay in the
    spanning tree. Every measure is exact, except that past 5,000 rows "clscoef" and "hubs" come
    from a sample.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The predictors. They may hold text, categories and missing values.
    y : array-like of shape (n_rows,)
        The class of each row. There may be any number of classes.
    measures : str or list of str, default=("boundary", "intra_inter")
        The names of the measures, or "all". The default two are from the La Salle mammography
        study. The 22 of Lorena et al. (2019) are f1, f1v, f2, f3, f4, l1, l2, l3, n1, n2, n3, n4,
        t1, lsc, density, clscoef, hubs, t2, t3, t4, c1 and c2. `MEASURES[name].__doc__` defines
        each one.
    groups : array-like, column name or False, default=None
        The patient of each row. Pairs of rows from one patient are skipped. By default, the patient
        id is found as by `studies.column_roles`. False states that every row is another patient.
    sample : int, default=None
        The number of patients to draw at random. By default, all are used. With many columns, the
        time grows as the square of the rows. Fewer rows lie farther apart, so compare only samples
        of the same size.
    random_state : int or None, default=0
        The seed that chooses among equally long edges, interpolates rows and draws any sample.
        None of these depends on the order of the rows.

    Returns
    -------
    Series
        The value of each measure. One that is undefined is NaN, with a warning, and
        `.attrs["undefined"]` gives the reason. The name of the Series and `.attrs["sampled"]` say
        which values come from a sample.

    Examples
    --------
    Four rows on a line are joined by three edges, and one of those joins two classes.

    >>> measure([[0], [1], [3], [7]], ["a", "a", "b", "b"]).round(3).to_dict()
    {'boundary': 0.25, 'intra_inter': 0.769}
    """
    names = measure_names(measures)
    return values_with_notes(Geometry(X, y, groups, random_state, sample), names)


def against_shuffled(
    X: TableLike,
    y: ColumnLike,
    measures: str | Sequence[str] = _DEFAULT,
    groups: Groups = None,
    *,
    n_shuffles: int = 20,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Compare each measure with its mean under shuffled labels, where there is nothing to learn.

    A rare class makes any problem look easy, so a measure means little until it is seen to lie
    below this mean. A patient's rows are shuffled together.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The predictors. They may hold text, categories and missing values.
    y : array-like of shape (n_rows,)
        The class of each row. There may be any number of classes.
    measures : str or list of str, default=("boundary", "intra_inter")
        The names of the measures, or "all", as in `measure`.
    groups : array-like, column name or False, default=None
        The patient of each row, as in `measure`. By default, the patient id is found in `X`.
    n_shuffles : int, default=20
        The number of times to shuffle the labels.
    sample : int, default=None
        The number of patients to draw at random. By default, all are used.
    random_state : int or None, default=0
        The seed of every random choice, including how ties are broken.
    n_jobs : int, default=None
        The number of processes to use, or -1 for one on each core. It never changes a result.

    Returns
    -------
    DataFrame
        A row for each measure, with its "value" and its mean when the labels are "shuffled".

    Examples
    --------
    Only 4% of the spanning tree's edges join a benign and a malignant tumour, where chance would
    give 47%.

    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> against_shuffled(data.X, data.y).round(2)
                 value  shuffled
    boundary      0.04      0.47
    intra_inter   0.56      0.99
    """
    check_number("n_shuffles", n_shuffles, 1, whole=True)
    names = measure_names(measures)
    geometry = Geometry(X, y, groups, random_state, sample)
    values = values_with_notes(geometry, names)
    shuffled = values_under_shuffles(geometry, names, n_shuffles, random_state, n_jobs)
    table = geometry.marked(pd.DataFrame({"value": values, "shuffled": shuffled.mean()}))
    table.attrs = values.attrs
    return table


def measure_names(measures: str | Sequence[str]) -> list[str]:
    """Check the `measures` argument, and give each name once."""
    if isinstance(measures, str):
        measures = list(MEASURES) if measures == "all" else [measures]
    for name in measures:
        check_choice("measure", name, MEASURES)
    return list(dict.fromkeys(measures))


def n_searches(names: list[str]) -> float:
    """The work of these measures, as a number of searches for the neighbours of every row."""
    needs_lists = not {*_FROM_NEIGHBOR_LISTS, "n4", "t1", "lsc"}.isdisjoint(names)
    n_further = len({"n4", "t1", "lsc", "density"}.intersection(names))
    return (1 if needs_lists else 0) + 0.6 * n_further


def values_or_nan(
    geometry: Geometry, names: list[str], reasons: dict[str, str] | None = None
) -> list[float]:
    """The values, with no warning. For one that is undefined, `reasons` receives the reason."""
    values = []
    uses_algebra = not _FROM_NEIGHBOR_LISTS.issuperset(names)
    with serial_algebra() if uses_algebra else nullcontext():
        for name in names:
            try:
                values.append(float(MEASURES[name](geometry)))
            except Undefined as undefined:
                values.append(undefined.value)
                if reasons is not None:
                    reasons[name] = undefined.reason
    return values


def values_with_notes(geometry: Geometry, names: list[str]) -> pd.Series:
    """The values as `measure` returns them, which says what is undefined or sampled."""
    reasons: dict[str, str] = {}
    with geometry.announced(n_searches(names)):
        values = pd.Series(values_or_nan(geometry, names, reasons), names, float, "complexity")
    if reasons:
        values.attrs["undefined"] = reasons
        _warn_of_undefined(reasons)

    sampled = {}
    if geometry.drawn:
        values.name = f"complexity (of {geometry.drawn})"
        sampled = dict.fromkeys(names, geometry.drawn)
    on_graph = [name for name in names if name in ("clscoef", "hubs")]
    if on_graph and geometry.n_rows > neighborhood.MAX_GRAPH_ROWS:
        sample = f"a sample of {neighborhood.MAX_GRAPH_ROWS:,} of the {geometry.n_rows:,} rows"
        values.name = f"{values.name} ({' and '.join(on_graph)} from {sample})"
        sampled |= dict.fromkeys(on_graph, sample)
    if sampled:
        values.attrs["sampled"] = sampled
    return values


def _warn_of_undefined(reasons: dict[str, str]) -> None:
    sentences = []
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        sentences.append(f"{', '.join(names)}: no finite value, as {reason}.")
    warn(" ".join(sentences))


def values_under_shuffles(
    geometry: Geometry,
    names: list[str],
    n_shuffles: int,
    random_state: int | None,
    n_jobs: int | None,
) -> pd.DataFrame:
    """The values, as shuffles × measures."""

    def with_classes(classes: np.ndarray) -> list[float]:
        return values_or_nan(geometry.relabelled(classes), names)

    random = np.random.default_rng(random_state)
    jobs = [(geometry.dealt(random),) for _ in range(n_shuffles)]
    with geometry.announced(n_shuffles * max(n_searches(names) - 0.8, 0)):  # the lists are reused
        return pd.DataFrame(run("Shuffling labels", with_classes, jobs, n_jobs), columns=names)
