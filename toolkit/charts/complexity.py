"""Charts of the complexity of one classification problem, and of many."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import BLUE, CATEGORIES, GREEN, INK, PALE, PINK, marked, model_colours
from toolkit.complexity import Geometry
from toolkit.complexity.measures import values_or_nan
from toolkit.tables.checks import as_frame, check_choice
from toolkit.tables.wording import simulated_note

if TYPE_CHECKING:
    from toolkit.complexity import Profile
    from toolkit.studies import Competence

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
    plot = Plot("How tangled are the classes?", simulated_note(X))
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
        (value,) = values_or_nan(geometry, [measure])
        title = alt.Title(f"{measure} = {value:.3f}", subtitle=meaning)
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


_MEANINGS = {
    "boundary": "Edges that cross",
    "intra_inter": "Friends over enemies",
    "f1": "Mixing on the best column",
    "f1v": "Mixing in the best direction",
    "f2": "Volume of the overlap",
    "f3": "Rows in the least overlap",
    "f4": "Rows in every overlap",
    "l1": "Depth of a plane's misses",
    "l2": "A plane's error",
    "l3": "A plane's error between rows",
    "n1": "Rows on the border",
    "n2": "Friends over enemies, rescaled",
    "n3": "A neighbour's error",
    "n4": "A neighbour's error between rows",
    "t1": "Spheres to cover the classes",
    "lsc": "Rows beyond the nearest enemy",
    "density": "Pairs that are not linked",
    "clscoef": "Lack of cliques",
    "hubs": "Lack of hubs",
    "t2": "Columns a row",
    "t3": "Components a row",
    "t4": "Components a column",
    "c1": "Imbalance, by entropy",
    "c2": "Imbalance, by ratio",
}


def complexity_profile(profile: "Profile") -> alt.LayerChart:
    """Each measure with its interval, beside its value under shuffled labels.

    Examples
    --------
    >>> from toolkit import complexity, datasets
    >>> data = datasets.make_two_classes(noise=0.1)
    >>> complexity_profile(complexity.profile(data.X, data.y, ["n1", "n3"])).title.text
    'How hard is this problem?'
    """
    plot = Plot(
        "How hard is this problem?",
        simulated_note(profile.table)
        + "Bands are 95% intervals, and ticks the mean with shuffled labels.",
    )
    table = profile.table.rename(lambda name: f"{_MEANINGS[name]}: {name}")
    return plot.finish(profile_panel(plot, table, "shuffled", 460))


def profile_panel(plot: Plot, table: pd.DataFrame, tick: str, width: int, title: str = "") -> Any:
    """Each row of `table` has a "value", a band from "low" to "high", and a tick."""
    table = table.replace(np.inf, np.nan).assign(name=table.index, place=range(len(table)))
    base = plot.data(table, "name", "place", "value", "low", "high", tick=tick)
    base, x = base.encode(as_listed("name", 280)), "Complexity: higher is harder"
    return alt.layer(
        base.mark_bar(color=PALE, height=7).encode(alt.X("low:Q", title=x), x2="high"),
        base.mark_tick(color=INK, size=11, thickness=1.5).encode(alt.X("tick:Q", title=x)),
        base.mark_point(color=BLUE, size=45, opacity=1).encode(alt.X("value:Q", title=x)),
        title=alt.Title(title, fontSize=12, limit=width + 60),
        width=width,
        height=alt.Step(14),
    )


def competence_map(study: "Competence", colour: str = "winner") -> alt.LayerChart:
    """The problems on the measures' first two principal components.

    The `colour` is the "winner", the "family", or the name of a model, for its error.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> competence_map(studies.competence(datasets.make_problems(2))).title.text
    'Which classifier wins where?'
    """
    plot = Plot("Which classifier wins where?")
    return plot.finish(map_panel(plot, study, colour, 600))


def map_panel(plot: Plot, study: "Competence", colour: str, width: int, ring: int = -1) -> Any:
    check_choice("colour", colour, ["winner", "family", *study.errors.columns])
    table = study.table.reset_index().assign(number=range(len(study.table)), action="open")
    table["size"] = np.where(table["clear"] | (colour != "winner"), 120, 45)
    plot.notes.append(study.summary + " These have large marks." * (colour == "winner"))
    look: tuple[Any, ...]
    if colour in study.errors:
        table["colour"] = study.errors[colour].array
        look = (alt.Color("colour:Q", title=f"Error of {colour}", legend={"format": ".0%"}),)
    else:
        table["colour"] = table[colour]
        levels = list(study.errors.columns if colour == "winner" else table[colour].unique())
        colours = model_colours(levels) if colour == "winner" else CATEGORIES
        look = marked("colour", levels, colours, title=colour.capitalize(), legend={"columns": 4})
    titles = [
        "Harder by " + ", ".join(weights.nlargest(3).index) + " →"
        for _, weights in study.axes.items()
    ]
    axes = alt.X("x:Q", title=titles[0]), alt.Y("y:Q", title=titles[1])
    fields = "x", "y", "colour", "size", "problem", "number", "action"
    points = plot.data(table, *fields).mark_point(cursor="pointer")
    rings = plot.data(table[table["number"] == ring], "x", "y")
    return alt.layer(
        rings.mark_point(filled=False, size=380, color=INK).encode(*axes),
        points.encode(*axes, *look, alt.Size("size:Q", scale=None), tooltip="problem:N"),
        width=width,
        height=340,
    )
