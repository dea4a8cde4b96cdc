"""Pictures of who is in a table. They hold counts and no rows."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import BLUE, INK, PALE, Names, in_words, outcome_scale, signed_scale
from toolkit.clustering import join_variables
from toolkit.tables.checks import FEWEST_SHOWN, check_choice
from toolkit.tables.wording import p_text, simulated_note

if TYPE_CHECKING:
    from toolkit.studies import Profile

_ROW = 17


def distributions(
    profile: "Profile", variables: Sequence[Hashable] | None = None, *, names: Names = None
) -> alt.ConcatChart:
    """Histograms overlaid with the outcome, by default of the profile's first six variables.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> icu = datasets.make_icu()
    >>> distributions(studies.profile(icu.X, icu.y), ["age"]).concat[0].title.text
    'age'
    """
    counts, positive, panels = profile.counts, profile.positive, []
    note = f"The figure beside a bar is its share of {positive!r}." * (positive is not None)
    plot = Plot("Distributions", simulated_note(profile.table) + note)
    classes = sorted(counts["outcome"].unique().tolist(), key=lambda name: name != positive)
    colour: Any = alt.ColorValue(BLUE)
    if positive is not None:
        colour = alt.Color("outcome:N", title="Outcome", scale=outcome_scale(classes, positive))
    for name in profile.table.index[:6] if variables is None else variables:
        check_choice("variable", name, profile.table.index)
        own = counts[counts["variable"] == name]
        own = own.assign(
            place=pd.factorize(own["bin"])[0],
            stack=own["outcome"].map(classes.index),
            hits=own["rows"] * (own["outcome"] == positive),
            outcome=own["outcome"].astype(str),
        )
        y, x = as_listed("bin"), alt.X("rows:Q", title="Rows", axis={"tickCount": 3})
        bars = plot.data(own, "bin", "place", "rows", "outcome", "stack").mark_bar()
        layers = [bars.encode(y, x, color=colour, order="stack:Q")]
        if positive is not None:
            sums = own.groupby(["place", "bin"], as_index=False)[["rows", "hits"]].sum()
            sums = sums[sums["rows"] > 0].eval("share = hits / rows")
            text = plot.data(sums, "bin", "place", "rows", "share").mark_text(align="left", dx=3)
            layers.append(text.encode(y, x, alt.Text("share:Q", format=".0%")))
        title = alt.Title(in_words(name, names), fontSize=12, limit=290)
        panels.append(alt.layer(*layers, title=title, width=130, height=alt.Step(_ROW - 2)))
    return plot.finish(alt.concat(*panels, columns=3))


def selection_bars(
    plot: Plot, name: Any, labels: list[str], codes: np.ndarray, inside: np.ndarray
) -> Any:
    """A histogram with the selected rows in blue. Its bars can be clicked and swept."""
    table = pd.DataFrame({"bin": labels, "place": range(len(labels)), "action": "bin"})
    table["rows"], table["own"] = (
        np.bincount(c, minlength=len(labels)) for c in (codes, codes[inside])
    )
    base = plot.data(table, "bin", "place", "action", "rows", "own", number="place").encode(
        as_listed("bin")
    )
    x: dict[str, Any] = {"title": "Rows, with the selected in blue", "axis": {"tickCount": 3}}
    return alt.layer(
        base.mark_bar(color=PALE).encode(alt.X("rows:Q", **x)),
        base.mark_bar(color=BLUE).encode(alt.X("own:Q", **x)),
        base.mark_rect(color="transparent", cursor="pointer"),
        title=alt.Title(str(name), fontSize=12, limit=260),
        width=150,
        height=240,
    )


def difference_bars(plot: Plot, table: pd.DataFrame | None, names: Names = None) -> Any:
    """Rows of `contrast` as bars, or an empty panel of the same make."""
    rows = [
        (
            in_words(name, names),
            place,
            row.difference,
            _pair(row.subgroup, row.rest)
            + f" ({p_text(row.p_adjusted)})" * (row.p_adjusted >= 0.05),
            BLUE if row.p_adjusted < 0.05 else PALE,
        )
        for place, (name, row) in enumerate(() if table is None else table.iterrows())
    ]
    fields = ["name", "place", "size", "text", "colour"]
    base = plot.data(pd.DataFrame(rows, columns=fields), *fields).encode(as_listed("name", 275))
    x = alt.X("size:Q", title="Difference", scale={"domain": [0, 1]}, axis={"tickCount": 2})
    subtitle = "Pale bars could be chance, after Holm's correction."
    if not rows:
        subtitle = f"Select at least {FEWEST_SHOWN} patients."
    return alt.layer(
        base.mark_bar().encode(x, alt.Color("colour:N", scale=None)),
        base.mark_text(align="left", x=96, limit=250).encode(alt.Text("text:N")),
        title=alt.Title("The selected against the rest", subtitle=subtitle, fontSize=12),
        width=90,
        height=alt.Step(_ROW + 1),
    )


def _pair(own: str, rest: str) -> str:
    """ "60% a" and "10% a" as "60% against 10% a"."""
    if own.startswith("median "):
        return f"{own} against {rest.removeprefix('median ')}"
    return f"{own.split()[0]} against {rest}"


def contrast(table: pd.DataFrame, most: int = 12, *, names: Names = None) -> alt.HConcatChart:
    """The first rows of `studies.contrast`.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> X = datasets.make_icu().X
    >>> contrast(studies.contrast(X, X["shock"])).title.text
    'What sets them apart?'
    """
    plot = Plot("What sets them apart?", simulated_note(table))
    return plot.finish(alt.hconcat(difference_bars(plot, table[:most], names)))


def associations(matrix: pd.DataFrame, most: int = 40, *, names: Names = None) -> alt.Chart:
    """A matrix as a heat map, with like variables together. Past `most`, those most related.

    Examples
    --------
    >>> from toolkit import association
    >>> len(associations(association.matrix([[1, 9], [2, 7], [3, 6]])).data)
    4
    """
    nearest = np.nan_to_num(np.abs(matrix.to_numpy()) - np.eye(len(matrix))).max(axis=1)
    kept = np.sort(np.argsort(-nearest, kind="stable")[:most])
    order = join_variables(matrix.iloc[kept, kept], absolute=True).order
    note = f"The {len(order)} of {len(matrix)} variables most like another. " * (
        len(order) < len(matrix)
    )
    plot = Plot(
        "Which variables say the same thing?",
        simulated_note(matrix) + note + "Pairs with a nominal variable have no sign.",
    )
    labels = [in_words(name, names) for name in order]
    cells = pd.DataFrame({"x": np.tile(labels, len(labels)), "y": np.repeat(labels, len(labels))})
    cells["value"] = matrix.loc[order, order].to_numpy().ravel()
    look: dict[str, Any] = {
        "title": None,
        "sort": labels,
        "axis": {"ticks": False, "labelColor": INK, "labelLimit": 290},
    }
    step = alt.Step(min(22, 560 // len(labels)))
    chart = plot.data(cells, "x", "y", "value").mark_rect().properties(width=step, height=step)
    colour = alt.Color(
        "value:Q", title="Association", scale=signed_scale(1), legend={"orient": "right"}
    )
    return plot.finish(chart.encode(alt.X("x:N", **look), alt.Y("y:N", **look), colour))
