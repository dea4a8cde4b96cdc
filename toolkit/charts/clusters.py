"""Pictures of fuzzy clusters and of joined variables."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed, simulated
from toolkit.charts.keys import Names, in_words, signed_scale
from toolkit.charts.theme import CATEGORIES, GREY, INK, SHAPES
from toolkit.clustering import Components, FuzzyCMeans, Joining, principal_components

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
        f"{simulated(scores)}m = {model.m_:.3g}, {model.norm} norm. Partition coefficient "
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
        simulated(joining.similarity) + "Grey variables stand alone." * (1 in np.bincount(factors)),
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
