"""Charts of Kohonen maps, fuzzy clusters and joined variables."""

import textwrap
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import MOST_ROWS, Plot, as_listed
from toolkit.charts.theme import (
    CATEGORIES,
    GREEN,
    GREY,
    INK,
    PALE,
    RED,
    SHAPES,
    Names,
    in_words,
    signed_scale,
)
from toolkit.clustering import SOM, Components, FuzzyCMeans, Joining, principal_components
from toolkit.studies.description import overlay
from toolkit.tables.checks import as_column, check_choice, check_number
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import counted, simulated_note

_HEXAGON = "M0,-1.155L1,-.577L1,.577L0,1.155L-1,.577L-1,-.577Z"
_FULL_SIZE = 5  # patients for a cell's outcome to be drawn at full size
_MOST_POINTS = 1000
_MOST_CENTRE_ROWS = 14
_MOST_LEAVES = 400
_OUTLINE = "#e6007e"  # it is in no colour scale of a map, and shows on light and dark pages
_ON_COLOUR = "black"  # for what lies on a coloured cell, and so stays dark on a dark page

# Kohonen maps. The charts hold cells and no ids. A cell that only one patient pulls on takes that
# patient's values, so by default such cells are withheld.


def som_map(
    som: SOM,
    y: ColumnLike | None = None,
    variable: Hashable = None,
    *,
    positive: Hashable = None,
    highlight: Collection[int] = (),
    n_clusters: int | None = None,
    names: Names = None,
    min_cases: int = 2,
) -> alt.ConcatChart:
    """Draw a Kohonen map's U-matrix, its patients, a component plane and the outcome.

    Parameters
    ----------
    som : SOM
        A fitted map.
    y : array-like of shape (n_rows,), optional
        The outcome of the rows that the map was fitted on, in their order.
    variable : column name, optional
        The plane to draw. By default it is the one that varies most across the map.
    positive : class label, optional
        The class whose proportion is drawn. By default it is 1, True or yes, or else the rarest.
    highlight : list of int, default=()
        Cells to outline.
    n_clusters : int, optional
        If given, the cells are grouped into this many clusters, numbered on the U-matrix.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.
    min_cases : int, default=2
        A cell with fewer patients is grey, and the chart holds neither its values nor its outcome.
        With 0 all are drawn, and a lone patient's values can be read from the chart.

    Returns
    -------
    ConcatChart
        Three panels, or four with `y`.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> icu = make_icu()
    >>> [panel.title.text[0] for panel in som_map(SOM().fit(icu.X), icu.y, "age").concat]
    ['Distance to neighbours', 'Patients', 'age', "Proportion 'died'"]
    """
    plot = Plot("Kohonen map", simulated_note(som))
    outlined = dict.fromkeys(highlight, 1.0)
    panels = map_panels(
        plot, som, y, variable, positive, outlined, n_clusters, 330, names, min_cases
    )
    return plot.finish(alt.concat(*panels, columns=2).resolve_scale(fill="independent"))


def component_planes(
    som: SOM,
    variables: Sequence[Hashable] | None = None,
    *,
    names: Names = None,
    min_cases: int = 2,
) -> alt.ConcatChart:
    """Draw each variable's value across a Kohonen map.

    Parameters
    ----------
    som : SOM
        A fitted map.
    variables : list of column names, optional
        Those to draw. By default they are the eight that vary most across the map.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.
    min_cases : int, default=2
        A cell with fewer patients is grey, and the chart holds neither its values nor its outcome.
        With 0 all are drawn, and a lone patient's values can be read from the chart.

    Returns
    -------
    ConcatChart
        A panel for each variable.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> planes = component_planes(SOM().fit(make_icu().X), ["age", "urea"])
    >>> [panel.title.text for panel in planes.concat]
    [['age'], ['urea']]
    """
    plot = Plot("Component planes", simulated_note(som))
    cells = _cells(som, {})
    withheld = _withheld(plot, som, min_cases)
    panels = []
    for name in by_spread(som)[:8] if variables is None else variables:
        base = plot.data(cells.assign(value=_plane(som, name, withheld)), *cells, "value")
        panels.append(_map_panel(base, som, "value", in_words(name, names), 190))
    return plot.finish(alt.concat(*panels, columns=4).resolve_scale(fill="independent"))


def by_spread(som: SOM) -> list[Hashable]:
    """List the planes, from the one with the widest interquartile range across the map."""
    names = som.coordinates_.used_names
    low, high = np.quantile(som.history_[-1], [0.25, 0.75], axis=0)
    return [names[index] for index in np.argsort(low - high, kind="stable")]


def map_panels(
    plot: Plot,
    som: SOM,
    y: ColumnLike | None,
    variable: Hashable,
    positive: Hashable,
    outlined: Mapping[int, float],
    n_clusters: int | None,
    width: int,
    names: Names = None,
    min_cases: int = 2,
) -> list[Any]:
    """Draw the panels of `som_map`. `outlined` has the selected proportion of a cell's patients."""
    if variable is None:
        variable = by_spread(som)[0]
    hits = som.hits().ravel()
    withheld = _withheld(plot, som, min_cases)
    cells = _cells(som, outlined).assign(
        distance=som.u_matrix().ravel(),
        hits=hits,
        value=_plane(som, variable, withheld),
        cluster=som.clusters(n_clusters).astype(str) if n_clusters else "",
    )
    if y is not None:
        if len(y) != len(som.cells_):
            raise ValueError(f"The map was fitted on {len(som.cells_)} rows, and y has {len(y)}.")
        codes, classes, positive = overlay(as_column(y).iloc[:, 0], positive)
        is_event = (codes == classes.index(positive)) & (som.cells_ >= 0)
        events = np.bincount(som.cells_[is_event], minlength=len(hits))
        cells["rate"] = np.where(withheld, np.nan, events / hits.clip(1))
        cells["area"] = hits.clip(max=_FULL_SIZE) / _FULL_SIZE
        plot.notes.append(f"An outcome from fewer than {_FULL_SIZE} patients is drawn smaller.")

    base = plot.data(cells.round(4), *cells)
    greens = {"range": ["#f1f8f5", GREEN]}
    panels = [
        _map_panel(
            base, som, "distance", "Distance to neighbours", width, greens, bool(n_clusters)
        ),
        _map_panel(base, som, "hits", "Patients", width, {"scheme": "blues"}),
        _map_panel(base, som, "value", in_words(variable, names), width),
    ]
    if y is not None:
        reds = {"domain": [0, 1], "range": ["#f3e6dc", RED, "#4a1400"]}
        panels.append(_map_panel(base, som, "rate", f"Proportion {positive!r}", width, reds))
    return panels


def _cells(som: SOM, outlined: Mapping[int, float]) -> pd.DataFrame:
    cells = pd.DataFrame(som.grid_.positions, columns=["x", "y"]).assign(action="cell")
    if len(cells) > MOST_ROWS:
        raise ValueError(f"A picture takes {MOST_ROWS:,} cells, and this map has {len(cells):,}.")
    proportions = np.array([outlined.get(cell, 0) for cell in cells.index])
    outline = np.select([proportions == 1, proportions > 0], ["whole", "part"], "")
    return cells.assign(number=cells.index, outline=outline)


def _withheld(plot: Plot, som: SOM, min_cases: int) -> np.ndarray:
    """Mark the cells whose values could be one patient's, and say so in the caption."""
    check_number("min_cases", min_cases, 0, whole=True)
    withheld = som.hits().ravel() < min_cases
    is_random_start = som.start == "random" and len(som.history_) == 1 and hasattr(som, "cells_")
    if min_cases and is_random_start:
        plot.notes.append("A random start is a sample of the patients, so its values are withheld.")
        withheld[:] = True
    elif withheld.any():
        plot.notes.append(f"Grey cells have fewer than {min_cases} patients: values are withheld.")
    return withheld


def _plane(som: SOM, variable: Hashable, withheld: np.ndarray) -> np.ndarray:
    check_choice("variable", variable, som.coordinates_.names)
    return np.where(withheld, np.nan, som.prototypes_[:, som.coordinates_.names.index(variable)])


def _map_panel(
    base: alt.Chart,
    som: SOM,
    field: str,
    title: str,
    width: int,
    scale: dict[str, Any] | None = None,
    numbered: bool = False,
) -> Any:
    across, down = som.grid_.positions.max(axis=0) + 1
    step = min(width / across, 1.2 * width / down, 40)
    x = alt.X("x:Q", axis=None, scale={"domain": [-0.5, across - 0.5], "nice": False})
    y = alt.Y("y:Q", axis=None, scale={"domain": [down - 0.5, -0.5], "nice": False})
    legend: dict[str, Any] = {
        "gradientLength": min(width - 20, 160),
        "gradientThickness": 8,
        "tickCount": 3,
        "offset": 6,
    }
    size = f"{step**2:.1f} * (datum.outline ? 0.78 : 1)"
    if field == "rate":
        legend["format"] = ".0%"
        size += " * datum.area"
    fill = alt.Fill(
        f"{field}:Q",
        condition={"test": f"!isValid(datum.{field})", "value": PALE},
        title=None,
        scale=scale or {"scheme": "viridis"},
        legend=legend,
    )
    cells: Any = base.mark_point(
        shape=_HEXAGON if som.grid_.hexagonal else "square",
        opacity=1,
        invalid="show",
        cursor="pointer",
        size=alt.ExprRef(size),
        stroke=alt.ExprRef(f"datum.outline ? '{_OUTLINE}' : null"),
        strokeWidth=alt.ExprRef("datum.outline == 'whole' ? 2.2 : 1.2"),
        strokeDash=alt.ExprRef("datum.outline == 'whole' ? [1, 0] : [1.5, 2]"),
    ).encode(x, y, fill)
    if numbered:  # a number has its cell's data, so a click on it counts for that cell
        numbers = base.mark_text(fontSize=min(step * 0.75, 12), color=_ON_COLOUR)
        cells = alt.layer(cells, numbers.encode(x, y, text="cluster:N"))
    lines = textwrap.wrap(title, width // 7, max_lines=2, placeholder="…")
    heading = alt.Title(lines, fontSize=12, limit=width)
    return cells.properties(title=heading, width=round(step * across), height=round(step * down))


# Fuzzy clusters


def fuzzy_clusters(
    model: FuzzyCMeans, X: TableLike, components: Components | None = None, *, names: Names = None
) -> alt.HConcatChart:
    """Plot patients on two principal components, beside the centres of their fuzzy clusters.

    The chart holds two scores and a membership for each of up to 1,000 rows, and no ids. The centre
    of a cluster of one would be that patient, so it is left blank.

    Parameters
    ----------
    model : FuzzyCMeans
        Fitted clusters.
    X : DataFrame or array of shape (n_rows, n_columns)
        The patients to draw.
    components : Components, optional
        The `principal_components` of X, if they are already computed.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    HConcatChart
        The patients, and a table of the 14 variables on which the centres differ most.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> X = make_icu().X
    >>> fuzzy_clusters(FuzzyCMeans().fit(X), X).title.text
    '3 fuzzy clusters'
    """
    components = components or principal_components(X)
    return clusters_and_centres(model, model.predict_proba(X), components, names)


def clusters_and_centres(
    model: FuzzyCMeans, memberships: np.ndarray, components: Components, names: Names
) -> alt.HConcatChart:
    """Draw `fuzzy_clusters` from memberships that are already computed."""
    scores, _, explained = components
    n_clusters = model.n_clusters
    plot = Plot(
        counted(n_clusters, "fuzzy cluster"),
        f"{simulated_note(scores)}m = {model.m_:.3g}, {model.norm} norm. Partition coefficient "
        f"{model.partition_coefficient_:.2f} (no structure would give {1 / n_clusters:.2f}).",
        "A fainter point belongs less to its strongest cluster.",
        most=_MOST_POINTS,
    )
    rows = pd.DataFrame(scores.to_numpy()[:, :2].round(2), columns=["x", "y"])
    rows["cluster"] = memberships.argmax(axis=1)
    rows["membership"] = memberships.max(axis=1).round(2)
    if n_clusters > 1:
        rows = rows[np.ptp(memberships, axis=1) > 0]  # a row with no values is in no cluster
    titles = [f"Component {k + 1} ({explained.iloc[k]:.0%} of the variance)" for k in range(2)]
    faintness = {"domain": [0.3, 1], "range": [0.1, 0.9], "clamp": True}
    points = plot.data(rows, *rows).mark_point(size=30)
    points = points.encode(
        alt.X("x:Q", title=titles[0]),
        alt.Y("y:Q", title=titles[1]),
        alt.Color("cluster:N", title="Cluster"),
        alt.Shape("cluster:N", title="Cluster", scale={"range": SHAPES}),
        alt.Opacity("membership:Q", scale=faintness, legend=None),
    )
    centres = _centres(plot, model, np.bincount(rows["cluster"], minlength=n_clusters), names)
    return plot.finish(alt.hconcat(points.properties(width=280, height=280), centres))


def _three_digits(value: float) -> str:
    if abs(value) >= 100:
        return f"{value:.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def _centres(plot: Plot, model: FuzzyCMeans, sizes: np.ndarray, names: Names) -> Any:
    space = model.coordinates_
    centres = model.cluster_centers_[:, space.used]
    z_scores = (centres - space.centre[space.used]) / space.deviation[space.used]
    kinds = [space.encoder.columns[source].kind for source in space.sources[space.used]]
    most_different = np.argsort(-np.ptp(z_scores, axis=0), kind="stable")[:_MOST_CENTRE_ROWS]

    rows = [(str(cluster), "(patients)", -1, 0.0, str(size)) for cluster, size in enumerate(sizes)]
    for position, axis in enumerate(most_different):
        name = in_words(space.used_names[axis], names)
        is_time = kinds[axis] in ("date", "duration")
        for cluster in np.flatnonzero(sizes > 1):
            text = "" if is_time else _three_digits(centres[cluster, axis])
            rows.append((str(cluster), name, position, round(z_scores[cluster, axis], 2), text))
    fields = ["column", "name", "position", "z", "text"]
    axis_on_top = {"labelAngle": 0, "orient": "top", "ticks": False}
    x = alt.X("column:N", title="Cluster", sort=None, axis=axis_on_top)
    base = plot.data(pd.DataFrame(rows, columns=fields), *fields).encode(x, as_listed("name", 260))
    fill = alt.Fill(
        "z:Q",
        scale=signed_scale(3),
        legend={"gradientLength": 130, "gradientThickness": 8, "tickCount": 3, "titleLimit": 260},
        title="Standard deviations from the mean",
    )
    return alt.layer(
        base.mark_rect().encode(fill),
        base.mark_text(fontSize=11, color=_ON_COLOUR).encode(alt.Text("text:N")),
        width=alt.Step(32),
        height=260,
    )


# Joined variables


def dendrogram(
    joining: Joining, n_factors: int | None = None, *, cut: float | None = None, names: Names = None
) -> alt.LayerChart:
    """Draw the joins of variables as a tree, coloured by the factors that a cut leaves.

    Parameters
    ----------
    joining : Joining
        As returned by `clustering.join_variables`.
    n_factors : int, optional
        Cut where this many factors are left.
    cut : float, optional
        Or cut at this similarity. With neither, the tree is not cut.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    LayerChart
        A row for each of up to 400 variables.

    Examples
    --------
    >>> from toolkit.clustering import join_variables
    >>> joining = join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    >>> dendrogram(joining, cut=0.5).title.text
    '3 variables in 2 factors'
    """
    columns = joining.similarity.index
    levels = joining.steps["similarity"].to_numpy()
    top = np.diag(joining.similarity).max()
    is_cut = n_factors is not None or cut is not None
    factors = joining.factors(n_factors if is_cut else 1, cut=cut).to_numpy()
    n_joins = len(columns) - int(factors.max())  # those made before the cut
    labels = [in_words(name, names) for name in columns]
    plot = Plot(counted(len(columns), "variable"), simulated_note(joining.similarity))
    axis_title = "Similarity"
    if is_cut:
        plot.title += f" in {counted(int(factors.max()), 'factor')}"
        axis_title += " (each name is followed by its factor)"
        labels = [f"{label} · {factor}" for label, factor in zip(labels, factors, strict=True)]
    if is_cut and cut is None:  # halfway between the last join that is made and the next
        cut = np.r_[top, levels, levels[-1] - 0.04][n_joins : n_joins + 2].mean()
    if 1 in np.bincount(factors):
        plot.notes.append("Grey variables stand alone.")
    n_shown = min(len(columns), _MOST_LEAVES)
    if n_shown < len(columns):
        plot.notes.append(f"Only the top {_MOST_LEAVES} rows are drawn.")

    leaves = pd.DataFrame({"name": labels, "y": joining.order.get_indexer(columns)})
    branches = _branches(joining, leaves["y"].tolist(), factors, n_joins)
    branches = branches[branches[["y", "y2"]].min(axis=1) < n_shown]
    x = alt.X("x:Q", title=axis_title, scale={"domain": [top, min(levels[-1], 0)]})
    y = alt.Y("y:Q", axis=None, scale={"domain": [n_shown - 0.5, -0.5], "nice": False})
    lines = plot.data(branches, *branches.columns).mark_rule(strokeWidth=2, clip=True)
    text = plot.data(leaves[leaves["y"] < n_shown], "name", "y")
    rule = plot.data(pd.DataFrame({"x": [cut] if is_cut else []}), "x")
    layers = [
        lines.encode(x, y, alt.Color("colour:N", scale=None), x2="x2", y2="y2"),
        text.mark_text(align="right", x=-6, fontSize=12, limit=320).encode(y, text="name:N"),
        rule.mark_rule(color=INK, strokeDash=[5, 4]).encode(x),
    ]
    return plot.finish(alt.layer(*layers, width=420, height=17 * n_shown))


def _branches(joining: Joining, rows: list[int], factors: np.ndarray, n_joins: int) -> pd.DataFrame:
    """List the dendrogram's lines. As in SciPy, each join is numbered after the variables."""
    sizes = np.bincount(factors)
    colours = [GREY if sizes[factor] == 1 else CATEGORIES[(factor - 1) % 6] for factor in factors]
    xs = [np.diag(joining.similarity).max()] * len(rows)
    ys: list[float] = list(rows)
    lines = []
    pairs = joining.linkage[:, :2].astype(int)
    for step, ((first, second), x) in enumerate(
        zip(pairs, joining.steps["similarity"], strict=True)
    ):
        colour = colours[first] if step < n_joins else GREY
        lines += [(xs[part], ys[part], x, ys[part], colours[part]) for part in (first, second)]
        lines.append((x, ys[first], x, ys[second], colour))
        colours.append(colour)
        xs.append(x)
        ys.append((ys[first] + ys[second]) / 2)
    return pd.DataFrame(lines, columns=["x", "y", "x2", "y2", "colour"])
