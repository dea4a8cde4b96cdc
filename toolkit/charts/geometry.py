"""Pictures of what the complexity measures measure."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, simulated
from toolkit.charts.theme import GREEN, INK, PINK
from toolkit.complexity import Geometry
from toolkit.complexity.measures import quietly
from toolkit.tables.checks import as_frame

_LINKS = {
    "Edge within a class": "#b0b0b0",
    "Edge that crosses": INK,
    "To the nearest friend": GREEN,
    "To the nearest enemy": PINK,
}


def class_geometry(X: Any, y: Any) -> alt.HConcatChart:
    """The spanning tree beside each row's nearest friend and enemy, with both measures.

    Distances use every column of X, and the picture shows its first two numeric ones.

    Examples
    --------
    >>> chart = class_geometry([[0, 0], [1, 0], [3, 0], [7, 0]], ["a", "a", "b", "b"])
    >>> chart.hconcat[0].title.text
    'boundary = 0.250'
    """
    frame, geometry = as_frame(X), Geometry(X, y)
    frame = frame.infer_objects().select_dtypes("number")
    if frame.shape[1] < 2:
        raise ValueError(f"A picture needs two numeric columns, and this has {frame.shape[1]}.")
    places = frame.iloc[:, :2].to_numpy(dtype=float, na_value=np.nan)
    plot = Plot("How tangled are the classes?", simulated(X))
    look: dict[str, Any] = {
        "scale": {"zero": False, "nice": False, "padding": 8},
        "axis": {"grid": False},
    }
    position = (
        alt.X("x:Q", title=str(frame.columns[0]), **look),
        alt.Y("y:Q", title=str(frame.columns[1]), **look),
    )
    rows = pd.DataFrame(places, columns=["x", "y"]).assign(label=np.asarray(y).astype(str))
    points = plot.data(rows, x="x", y="y", label="label").mark_point(size=40, opacity=1)
    points = points.encode(
        *position,
        fill=alt.Fill("label:N", title="Class"),
        shape=alt.Shape("label:N", title="Class"),
    )

    def panel(links: pd.DataFrame, measure: str, meaning: str) -> Any:
        links[["x", "y", "x2", "y2"]] = np.c_[places[links["row"]], places[links["to"]]]
        lines = plot.data(links, x="x", y="y", x2="x2", y2="y2", kind="kind").mark_rule()
        lines = lines.encode(
            *position,
            x2="x2",
            y2="y2",
            stroke=alt.Stroke(
                "kind:N",
                title="Links",
                scale={"domain": list(_LINKS), "range": list(_LINKS.values())},
                legend={"symbolType": "stroke", "symbolStrokeWidth": 3, "columns": 2},
            ),
            strokeWidth=alt.value({"expr": "test(/crosses|friend/, datum.kind) ? 2.2 : 0.8"}),
        )
        title = alt.Title(f"{measure} = {quietly(geometry, [measure])[0]:.3f}", subtitle=meaning)
        return alt.layer(lines, points, title=title, width=330, height=330)

    within, crossing, friend, enemy = _LINKS
    tree = geometry.links("tree")
    tree["kind"] = np.where(tree["crosses"], crossing, within)
    nearest = [
        geometry.links("enemy").assign(kind=enemy),
        geometry.links("friend").assign(kind=friend),
    ]
    return plot.finish(
        alt.hconcat(
            panel(
                tree, "boundary", f"{tree['crosses'].sum()} crossing edges over {len(rows)} rows"
            ),
            panel(pd.concat(nearest), "intra_inter", "Mean friend link over mean enemy link"),
        )
    )
