"""Pictures of a problem's complexity, and of many problems' places."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed, simulated
from toolkit.charts.theme import BLUE, CATEGORIES, INK, PALE, marked, model_colours
from toolkit.tables.checks import check_choice

if TYPE_CHECKING:
    from toolkit.complexity import Profile
    from toolkit.studies import Competence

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
        simulated(profile.table)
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
