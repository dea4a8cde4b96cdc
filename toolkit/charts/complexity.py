"""Charts of the complexity of one classification problem, and of many."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import BLUE, GREEN, INK, PALE, PINK, marked, model_colours
from toolkit.complexity import Geometry
from toolkit.complexity.measures import values_or_nan
from toolkit.tables.checks import as_frame, check_choice
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import counted, simulated_note

if TYPE_CHECKING:
    from toolkit.complexity import Profile
    from toolkit.studies import Competence

_WITHIN, _CROSSING = "Edge within a class", "Edge that crosses"
_FRIEND, _ENEMY = "To the nearest friend", "To the nearest enemy"
_LINKS = {_WITHIN: PALE, _CROSSING: INK, _FRIEND: GREEN, _ENEMY: PINK}

MEANINGS = {
    "boundary": "Edges that cross classes",
    "intra_inter": "Friend to enemy distance",
    "f1": "Mixing on the best column",
    "f1v": "Mixing in the best direction",
    "f2": "Volume of the overlap",
    "f3": "Rows in the least overlap",
    "f4": "Rows in every overlap",
    "l1": "Size of linear errors",
    "l2": "Linear error",
    "l3": "Linear error between rows",
    "n1": "Rows on the border",
    "n2": "Friend to enemy, rescaled",
    "n3": "Nearest-neighbour error",
    "n4": "Neighbour error between rows",
    "t1": "Spheres to cover the classes",
    "lsc": "Rows beyond the nearest enemy",
    "density": "Pairs that are not linked",
    "clscoef": "Lack of cliques",
    "hubs": "Lack of hubs",
    "t2": "Columns per row",
    "t3": "Components per row",
    "t4": "Components per column",
    "c1": "Imbalance, by entropy",
    "c2": "Imbalance, by ratio",
}


def _in_words(measure: str) -> str:
    return f"{MEANINGS[measure]}: {measure}" if measure in MEANINGS else measure


def class_geometry(X: TableLike, y: ColumnLike) -> alt.HConcatChart:
    """Draw the spanning tree, and each row's nearest friend and enemy, with both measures.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The rows. Distances use every column, and the picture shows the first two numeric ones.
    y : array-like of shape (n_rows,)
        The class of each row.

    Returns
    -------
    HConcatChart
        A panel for "boundary" and one for "intra_inter".

    Examples
    --------
    >>> chart = class_geometry([[0, 0], [1, 0], [3, 0], [7, 0]], ["a", "a", "b", "b"])
    >>> chart.hconcat[0].title.text
    'boundary = 0.250'
    """
    geometry = Geometry(X, y)
    frame = as_frame(X).infer_objects().select_dtypes("number")
    if frame.shape[1] < 2:
        raise ValueError(f"A picture needs two numeric columns, and this has {frame.shape[1]}.")
    positions = frame.iloc[:, :2].to_numpy(dtype=float, na_value=np.nan)
    plot = Plot("How tangled are the classes?", simulated_note(X))
    look: dict[str, Any] = {
        "scale": {"zero": False, "nice": False, "padding": 8},
        "axis": {"grid": False},
    }
    axes = (
        alt.X("x:Q", title=str(frame.columns[0]), **look),
        alt.Y("y:Q", title=str(frame.columns[1]), **look),
    )
    rows = pd.DataFrame(positions, columns=["x", "y"]).assign(label=np.asarray(y).astype(str))
    points = plot.data(rows, "x", "y", "label").mark_point(size=40, opacity=1)
    points = points.encode(
        *axes, alt.Fill("label:N", title="Class"), alt.Shape("label:N", title="Class")
    )
    stroke = alt.Stroke(
        "kind:N",
        title="Links",
        scale={"domain": list(_LINKS), "range": list(_LINKS.values())},
        legend={"symbolType": "stroke", "symbolStrokeWidth": 3, "columns": 2},
    )

    def panel(links: pd.DataFrame, measure: str, meaning: str) -> Any:
        links[["x", "y", "x2", "y2"]] = np.c_[positions[links["row"]], positions[links["to"]]]
        links["width"] = np.where(links["kind"].isin([_CROSSING, _FRIEND]), 2.2, 0.8)
        lines = plot.data(links, "x", "y", "x2", "y2", "kind", "width")
        lines = lines.mark_rule(strokeWidth=alt.ExprRef("datum.width"))
        (value,) = values_or_nan(geometry, [measure])
        title = alt.Title(f"{measure} = {value:.3f}", subtitle=meaning)
        layers = [lines.encode(*axes, stroke, x2="x2", y2="y2"), points]
        return alt.layer(*layers, title=title, width=295, height=295)

    tree = geometry.links("tree")
    tree["kind"] = np.where(tree["crosses"], _CROSSING, _WITHIN)
    crossings = counted(tree["crosses"].sum(), "crossing edge")
    enemies = geometry.links("enemy").assign(kind=_ENEMY)
    friends = geometry.links("friend").assign(kind=_FRIEND)
    panels = [
        panel(tree, "boundary", f"{crossings} divided by {len(rows):,} rows"),
        panel(
            pd.concat([enemies, friends]),
            "intra_inter",
            "Mean friend link divided by mean enemy link",
        ),
    ]
    return plot.finish(alt.hconcat(*panels))


def complexity_profile(profile: "Profile") -> alt.LayerChart:
    """Plot each complexity measure with its interval, beside its value with shuffled labels.

    Parameters
    ----------
    profile : Profile
        As returned by `complexity.profile`.

    Returns
    -------
    LayerChart
        A row for each measure.

    Examples
    --------
    >>> from toolkit import complexity, datasets
    >>> data = datasets.make_two_classes(noise=0.1)
    >>> chart = complexity_profile(complexity.profile(data.X, data.y, ["n1", "n3"]))
    >>> chart.data["name"].tolist()
    ['Rows on the border: n1', 'Nearest-neighbour error: n3']
    """
    note = "Bands are 95% intervals, and ticks the mean with shuffled labels."
    plot = Plot("How hard is this problem?", simulated_note(profile.table) + note)
    return plot.finish(_profile_panel(plot, profile.table, "shuffled", 460))


def _profile_panel(plot: Plot, table: pd.DataFrame, tick: str, width: int, title: str = "") -> Any:
    """Draw a row for each measure, with its "value", a band from "low" to "high", and a tick."""
    table = table.replace(np.inf, np.nan)
    table = table.assign(name=table.index.map(_in_words), position=range(len(table)))
    base = plot.data(table, "name", "position", "value", "low", "high", tick=tick)
    base = base.encode(as_listed("name", 240))
    x: dict[str, Any] = {"title": "Higher is harder", "axis": {"tickCount": width // 60}}
    return alt.layer(
        base.mark_bar(color=PALE, height=7).encode(alt.X("low:Q", **x), x2="high"),
        base.mark_tick(color=INK, size=11, thickness=1.5).encode(alt.X("tick:Q", **x)),
        base.mark_point(color=BLUE, size=45, opacity=1).encode(alt.X("value:Q", **x)),
        title=alt.Title(title, fontSize=12, limit=width + 180),
        width=width,
        height=alt.Step(14),
    )


def competence_map(study: "Competence", colour: str = "winner") -> alt.LayerChart:
    """Plot many problems on the first two principal components of their complexity measures.

    Parameters
    ----------
    study : Competence
        As returned by `studies.competence`.
    colour : str, default="winner"
        What the colours show: the "winner", the "family", or the error of the model of this name.

    Returns
    -------
    LayerChart
        A point for each problem. Each axis names the two measures that weigh most on it.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> competence_map(studies.competence(datasets.make_problems(2))).title.text
    'Which classifier wins where?'
    """
    plot = Plot("Which classifier wins where?")
    return plot.finish(_map_panel(plot, study, colour, 600))


def opened_problem(study: "Competence", colour: str, number: int) -> alt.HConcatChart:
    """Draw `competence_map` with one problem circled, beside its measures among the others'."""
    plot = Plot("Which classifier wins where?")
    problems = _map_panel(plot, study, colour, 300, number)
    plot.notes.append(
        "On the right, a band holds the middle 80% of the problems, and a tick is their median."
    )
    low, median, high = study.measures.quantile([0.1, 0.5, 0.9]).to_numpy()
    table = pd.DataFrame(
        {"value": study.measures.iloc[number], "low": low, "median": median, "high": high}
    )
    _, name = list(study.problems)[number]
    measures = _profile_panel(plot, table, "median", 130, str(name))
    return plot.finish(alt.hconcat(problems, measures, spacing=16))


def _map_panel(plot: Plot, study: "Competence", colour: str, width: int, circled: int = -1) -> Any:
    check_choice("colour", colour, ["winner", "family", *study.errors.columns])
    table = study.table.reset_index().assign(number=range(len(study.table)), action="open")
    table["size"] = 120
    plot.notes.append(study.summary)
    legend = {"columns": width // 120}
    look: tuple[Any, ...]
    if colour == "winner":
        plot.notes.append("A large mark has a clear winner.")
        table["size"] = np.where(table["clear"], 120, 45)
        table["colour"] = table["winner"]
        models = list(study.errors.columns)
        look = marked("colour", models, model_colours(models), title="Winner", legend=legend)
    elif colour == "family":
        table["colour"] = table["family"]
        look = marked("colour", table["family"].unique(), title="Family", legend=legend)
    else:
        table["colour"] = study.errors[colour].array
        look = (alt.Color("colour:Q", title=f"Error of {colour}", legend={"format": ".0%"}),)

    titles = []
    for _, weights in study.axes.items():
        first, *others = [MEANINGS.get(name, name).lower() for name in weights.nlargest(2).index]
        titles.append([f"Harder by {first}", *(f"and {other} →" for other in others)])
    axes = alt.X("x:Q", title=titles[0]), alt.Y("y:Q", title=titles[1])
    points = plot.data(table, "x", "y", "colour", "size", "problem", "number", "action")
    points = points.mark_point(cursor="pointer")
    rings = plot.data(table[table["number"] == circled], "x", "y")
    return alt.layer(
        rings.mark_point(filled=False, size=380, color=INK).encode(*axes),
        points.encode(*axes, *look, alt.Size("size:Q", scale=None), tooltip="problem:N"),
        width=width,
        height=336,
    )
