"""Charts of Kohonen maps, fuzzy clusters and joined variables."""

import textwrap
from collections.abc import Collection, Hashable, Sequence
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
from toolkit.tables.wording import simulated_note

_HEXAGON = "M0,-1.155L1,-.577L1,.577L0,1.155L-1,.577L-1,-.577Z"
_SURE = 5  # patients for a cell's outcome to be drawn at full size


def som_map(
    som: SOM,
    y: Any = None,
    variable: Hashable = None,
    *,
    positive: Any = None,
    highlight: Collection[int] = (),
    n_clusters: int | None = None,
    names: Names = None,
    min_cases: int = 2,
) -> alt.ConcatChart:
    """The U-matrix, the hits, a component plane, and each cell's share of the positive outcome.

    Parameters
    ----------
    y : the outcome of the rows that the map was fitted on, in their order
    variable : the plane to draw, by default the one that varies most across the map
    highlight : cells to outline
    n_clusters : if given, the clusters of cells are numbered on the U-matrix
    names : what to call the columns, such as a Dataset's `dictionary`
    min_cases : a cell with fewer patients is grey, and the chart holds neither its value nor its
        outcome. With 0, all are drawn, and a lone patient's values can be read from the chart.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> icu = make_icu()
    >>> [panel.title.text[0] for panel in som_map(SOM().fit(icu.X), icu.y, "age").concat]
    ['Distance to neighbours', 'Patients', 'age', "Share 'died'"]
    """
    plot = Plot("Kohonen map", "Simulated data." * som.simulated_)
    panels = map_panels(
        plot, som, y, variable, positive, highlight, n_clusters, 330, names, min_cases
    )
    return plot.finish(alt.concat(*panels, columns=2).resolve_scale(fill="independent"))


def component_planes(
    som: SOM,
    variables: Sequence[Hashable] | None = None,
    *,
    names: Names = None,
    min_cases: int = 2,
) -> alt.ConcatChart:
    """A map for each variable, by default for the eight that vary most across it.

    `names` and `min_cases` are as for `som_map`.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> len(component_planes(SOM().fit(make_icu().X), ["age", "urea"]).concat)
    2
    """
    plot = Plot("Component planes", "Simulated data." * som.simulated_)
    cells, variables = _cells(som, ()), by_spread(som)[:8] if variables is None else variables
    shown, panels = _shown(plot, som, min_cases), []
    for name in variables:
        base = plot.data(cells.assign(v=_plane(som, name) * shown), *cells, "v")
        panels.append(_panel(base, som, "v", in_words(name, names), 190))
    return plot.finish(alt.concat(*panels, columns=4).resolve_scale(fill="independent"))


def by_spread(som: SOM) -> list[Hashable]:
    """The planes, from the one that varies most across the map."""
    names = som.coordinates_.used_names
    low, high = np.quantile(som.history_[-1], [0.25, 0.75], axis=0)
    return [names[place] for place in np.argsort(low - high, kind="stable")]


def map_panels(
    plot: Plot,
    som: SOM,
    y: Any,
    variable: Hashable,
    positive: Any,
    highlight: Collection[int],
    n_clusters: int | None,
    width: int,
    names: Names = None,
    min_cases: int = 2,
) -> list[Any]:
    variable, hits = by_spread(som)[0] if variable is None else variable, som.hits().ravel()
    shown = _shown(plot, som, min_cases)
    cells = _cells(som, highlight).assign(
        u=som.u_matrix().ravel(), hits=hits, v=_plane(som, variable) * shown
    )
    cells["cluster"] = som.clusters(n_clusters).astype(str) if n_clusters else ""
    if y is not None:
        if len(y) != len(som.cells_):
            raise ValueError(f"The map was fitted on {len(som.cells_)} rows, and y has {len(y)}.")
        codes, classes, positive = overlay(as_column(y).iloc[:, 0], positive)
        events = np.bincount(som.cells_ + 1, codes == classes.index(positive), len(hits) + 1)[1:]
        cells = cells.assign(rate=events / hits.clip(1) * shown, sure=hits.clip(max=_SURE) / _SURE)
        plot.notes.append(f"An outcome from fewer than {_SURE} patients is drawn smaller.")
    base = plot.data(cells.round(4), *cells)
    panels = [
        _panel(
            base,
            som,
            "u",
            "Distance to neighbours",
            width,
            range=["#f1f8f5", GREEN],
            text="cluster",
        ),
        _panel(base, som, "hits", "Patients", width, scheme="blues"),
        _panel(base, som, "v", in_words(variable, names), width),
    ]
    if y is not None:
        look: dict[str, Any] = {"domain": [0, 1], "range": ["#f3e6dc", RED, "#4a1400"]}
        panels.append(_panel(base, som, "rate", f"Share {positive!r}", width, **look))
    return panels


def _cells(som: SOM, highlight: Collection[int]) -> pd.DataFrame:
    cells = pd.DataFrame(som.grid_.positions, columns=["x", "y"]).assign(action="cell")
    if len(cells) > MOST_ROWS:
        raise ValueError(f"A picture takes {MOST_ROWS:,} cells, and this map has {len(cells):,}.")
    return cells.assign(number=cells.index, on=cells.index.isin(list(highlight)))


def _shown(plot: Plot, som: SOM, min_cases: int) -> np.ndarray:
    """A factor for each cell's values: 1, or NaN where they are withheld."""
    check_number("min_cases", min_cases, 0, whole=True)
    few = som.hits().ravel() < min_cases
    if min_cases and som.start == "random" and len(som.history_) == 1 and hasattr(som, "cells_"):
        plot.notes.append("A random start is a sample of the patients, so its values are withheld.")
        few[:] = True
    elif few.any():
        plot.notes.append(f"Grey cells have fewer than {min_cases} patients: values are withheld.")
    return np.where(few, np.nan, 1)


def _plane(som: SOM, variable: Hashable) -> np.ndarray:
    check_choice("variable", variable, som.coordinates_.names)
    return som.prototypes_[:, som.coordinates_.names.index(variable)]


def _panel(
    base: Any, som: SOM, field: str, title: str, width: int, text: str = "", **scale: Any
) -> Any:
    across, down = som.grid_.positions.max(axis=0) + 1
    step, rate = min(width / across, 1.2 * width / down, 40), field == "rate"
    x = alt.X("x:Q", axis=None, scale={"domain": [-0.5, across - 0.5], "nice": False})
    y = alt.Y("y:Q", axis=None, scale={"domain": [down - 0.5, -0.5], "nice": False})
    legend = {
        "gradientLength": min(width - 20, 160),
        "gradientThickness": 8,
        "tickCount": 3,
        "offset": 6,
    }
    cells = base.mark_point(
        shape=_HEXAGON if som.grid_.hexagonal else "square",
        opacity=1,
        invalid="show",
        cursor="pointer",
        size={"expr": f"{step**2:.1f} * {'datum.sure' if rate else 1} * (datum.on ? 0.8 : 1)"},
        stroke={"expr": f"datum.on ? '{INK}' : null"},
        strokeWidth=1.5,
    ).encode(
        x,
        y,
        alt.Fill(
            f"{field}:Q",
            condition={"test": f"!isValid(datum.{field})", "value": PALE},
            title=None,
            scale=scale or {"scheme": "viridis"},
            legend=legend | ({"format": ".0%"} if rate else {}),
        ),
    )
    if text:  # it sits on a cell and has its fields, so a click on it counts for that cell
        cells = alt.layer(
            cells, base.mark_text(fontSize=min(step * 0.7, 12)).encode(x, y, text=f"{text}:N")
        )
    heading = alt.Title(
        textwrap.wrap(title, width // 6, max_lines=2), fontSize=12, limit=width + 10
    )
    return cells.properties(title=heading, width=round(step * across), height=round(step * down))


_MOST_POINTS, _MOST_LEAVES = 1000, 400


def fuzzy_clusters(
    model: FuzzyCMeans, X: Any, components: Components | None = None, *, names: Names = None
) -> alt.HConcatChart:
    """Patients on two principal components, beside the variables on which the centres differ most.

    It holds two scores and a membership for each of up to 1,000 rows, and no ids. The centre of a
    cluster of one would be that patient, so it is left blank.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> X = make_icu().X
    >>> fuzzy_clusters(FuzzyCMeans().fit(X), X).title.text
    '3 fuzzy clusters'
    """
    scores, _, explained = components or principal_components(X)
    shares, n = model.predict_proba(X), model.n_clusters
    plot = Plot(
        f"{n} fuzzy clusters",
        f"{simulated_note(scores)}m = {model.m_:.3g}, {model.norm} norm. Partition coefficient "
        f"{model.partition_coefficient_:.2f} (no structure would give {1 / n:.2f}).",
        "A paler point belongs less to its strongest cluster.",
        most=_MOST_POINTS,
    )
    rows = pd.DataFrame(scores.to_numpy()[:, :2].round(2), columns=["x", "y"])
    rows = rows.assign(cluster=shares.argmax(axis=1), share=shares.max(axis=1).round(2))
    rows = rows[np.ptp(shares, axis=1) > 0] if n > 1 else rows  # an empty row is in no cluster
    sizes = np.bincount(rows["cluster"], minlength=n)
    points = (
        plot.data(rows, *rows)
        .mark_point(size=30)
        .encode(
            *(
                axis(
                    f"{field}:Q",
                    title=f"Component {k + 1} ({explained.iloc[k]:.0%} of the variance)",
                )
                for k, (axis, field) in enumerate([(alt.X, "x"), (alt.Y, "y")])
            ),
            alt.Color("cluster:N", title="Cluster"),
            alt.Shape("cluster:N", title="Cluster", scale={"range": SHAPES}),
            alt.Opacity(
                "share:Q",
                scale={"domain": [0.3, 1], "range": [0.1, 0.9], "clamp": True},
                legend=None,
            ),
        )
    )
    return plot.finish(
        alt.hconcat(points.properties(width=330, height=300), _centres(plot, model, sizes, names))
    )


def _centres(plot: Plot, model: FuzzyCMeans, sizes: np.ndarray, names: Names) -> Any:
    space = model.coordinates_
    raw = model.cluster_centers_[:, space.used]
    standard = (raw - space.centre[space.used]) / space.deviation[space.used]
    dated = [
        space.encoder.columns[s].kind in ("date", "duration") for s in space.sources[space.used]
    ]
    rows = [(f"{cluster}", "(patients)", -1, 0.0, f"{size}") for cluster, size in enumerate(sizes)]
    for place, axis in enumerate(np.argsort(-np.ptp(standard, axis=0), kind="stable")[:14]):
        name = in_words(space.used_names[axis], names)
        for cluster in np.flatnonzero(sizes > 1):
            value, z = raw[cluster, axis], standard[cluster, axis]
            text = (
                ""
                if dated[axis]
                else f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
            )
            rows.append((f"{cluster}", name, place, round(z, 2), text))
    fields = ["column", "name", "place", "z", "text"]
    x = alt.X(
        "column:N",
        title="Cluster",
        sort=None,
        axis={"labelAngle": 0, "orient": "top", "ticks": False},
    )
    base = plot.data(pd.DataFrame(rows, columns=fields), *fields).encode(x, as_listed("name", 280))
    legend = {"gradientLength": 130, "gradientThickness": 8, "tickCount": 3}
    return alt.layer(
        base.mark_rect().encode(
            alt.Fill("z:Q", scale=signed_scale(3), legend=legend, title="Deviations from the mean")
        ),
        base.mark_text(fontSize=11).encode(alt.Text("text:N")),
        width=alt.Step(34),
        height=280,
    )


def dendrogram(
    joining: Joining, n_factors: int | None = None, *, cut: float | None = None, names: Names = None
) -> alt.LayerChart:
    """The joins, coloured by the factors that are left at a cut, if one is given.

    Examples
    --------
    >>> from toolkit.clustering import join_variables
    >>> joining = join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    >>> dendrogram(joining, cut=0.5).title.text
    '3 variables in 2 factors'
    """
    columns, levels = joining.similarity.index, joining.steps["similarity"].to_numpy()
    whole, top = n_factors is None and cut is None, np.diag(joining.similarity).max()
    factors = joining.factors(1 if whole else n_factors, cut=cut).to_numpy()
    n, count, places = len(columns), int(factors.max()), joining.order.get_indexer(columns)
    if whole or cut is None:
        cut = np.nan if whole else np.r_[top, levels, levels[-1] - 0.04][n - count :][:2].mean()
    plot = Plot(
        f"{n} variables" + f" in {count} factor{'s' * (count > 1)}" * (not whole),
        simulated_note(joining.similarity)
        + "Grey variables stand alone." * (1 in np.bincount(factors)),
    )
    if n > _MOST_LEAVES:
        plot.notes.append(f"Only the top {_MOST_LEAVES} rows are drawn.")
    alone = np.bincount(factors)[factors] == 1
    colours = [GREY if a else CATEGORIES[(f - 1) % 6] for f, a in zip(factors, alone, strict=True)]
    xs, ys, lines = [top] * n, places.tolist(), []
    for step, pair in enumerate(joining.linkage[:, :2].astype(int)):
        colours.append(colours[pair[0]] if step < n - count else GREY)
        xs.append(levels[step])
        ys.append((ys[pair[0]] + ys[pair[1]]) / 2)
        lines += [(xs[part], ys[part], xs[-1], ys[part], colours[part]) for part in pair]
        lines.append((xs[-1], ys[pair[0]], xs[-1], ys[pair[1]], colours[-1]))
    shown, fields = min(n, _MOST_LEAVES), ["x", "y", "x2", "y2", "colour"]
    labels = [
        in_words(name, names) + f" · {f}" * (not whole)
        for name, f in zip(columns, factors, strict=True)
    ]
    leaves = pd.DataFrame({"name": labels, "y": places}).query(f"y < {shown}")
    branches = pd.DataFrame(lines, columns=fields).query(f"y < {shown} or y2 < {shown}")
    title = "Similarity" if whole else "Similarity (each name is followed by its factor)"
    x = alt.X("x:Q", title=title, scale={"domain": [top, min(levels[-1], 0)]})
    y = alt.Y("y:Q", axis=None, scale={"domain": [shown - 0.5, -0.5], "nice": False})
    layers = [
        plot.data(branches, *fields)
        .mark_rule(strokeWidth=2, clip=True)
        .encode(x, y, alt.Color("colour:N", scale=None), x2="x2", y2="y2"),
        plot.data(leaves, "name", "y")
        .mark_text(align="right", x=-6, fontSize=12, limit=320)
        .encode(y, text="name:N"),
        plot.data(pd.DataFrame({"x": [cut]}).dropna(), "x")
        .mark_rule(color=INK, strokeDash=[5, 4])
        .encode(x),
    ]
    return plot.finish(alt.layer(*layers, width=460, height=17 * shown))
