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

_ROW = 17  # pixels, like the next two
_NAME_WIDTH = 270
_LETTER_WIDTH = 8


def distributions(
    profile: "Profile", variables: Sequence[Hashable] | None = None, *, names: Names = None
) -> alt.ConcatChart:
    """Draw a histogram of each variable, divided by the outcome.

    Parameters
    ----------
    profile : Profile
        As returned by `studies.profile`.
    variables : list of column names, optional
        Those to draw. By default they are the profile's first six.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    ConcatChart
        A panel for each variable. Beside each bar stands its proportion of the positive class.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> icu = datasets.make_icu()
    >>> chart = distributions(studies.profile(icu.X, icu.y), ["age"], names=icu.dictionary)
    >>> chart.concat[0].title.text
    'Age (years)'
    """
    counts = profile.counts
    positive = profile.positive
    plot = Plot("Distributions", simulated_note(profile.table))
    classes = sorted(counts["outcome"].unique().tolist(), key=lambda name: name != positive)
    colour: Any = alt.ColorValue(BLUE)
    if positive is not None:
        plot.notes.append(f"The number beside a bar is its proportion of {positive!r}.")
        colour = alt.Color("outcome:N", title="Outcome", scale=outcome_scale(classes, positive))
    x = alt.X("rows:Q", title="Rows", axis={"tickCount": 3})
    y = as_listed("bin")
    panels = []
    for name in profile.table.index[:6] if variables is None else variables:
        check_choice("variable", name, profile.table.index)
        rows = counts[counts["variable"] == name]
        rows = rows.assign(
            position=pd.factorize(rows["bin"])[0],
            stack=rows["outcome"].map(classes.index),
            events=rows["rows"].where(rows["outcome"] == positive, 0),
            outcome=rows["outcome"].astype(str),
        )
        bars = plot.data(rows, "bin", "position", "rows", "outcome", "stack").mark_bar()
        layers = [bars.encode(y, x, color=colour, order="stack:Q")]
        if positive is not None:
            sums = rows.groupby(["position", "bin"], as_index=False)[["rows", "events"]].sum()
            sums = sums[sums["rows"] > 0].eval("rate = events / rows")
            text = plot.data(sums, "bin", "position", "rows", "rate").mark_text(align="left", dx=3)
            layers.append(text.encode(y, x, alt.Text("rate:Q", format=".0%")))
        title = alt.Title(in_words(name, names), fontSize=12, limit=290)
        panels.append(alt.layer(*layers, title=title, width=130, height=alt.Step(_ROW - 2)))
    return plot.finish(alt.concat(*panels, columns=3))


def selection_bars(
    plot: Plot, title: str, labels: list[str], codes: np.ndarray, selected: np.ndarray
) -> Any:
    """Draw a histogram with the selected rows in blue. Its bars can be selected."""
    table = pd.DataFrame({"bin": labels, "position": range(len(labels)), "action": "bin"})
    table["rows"] = np.bincount(codes, minlength=len(labels))
    table["selected"] = np.bincount(codes[selected], minlength=len(labels))
    base = plot.data(table, *table.columns, number="position")
    base = base.encode(as_listed("bin", 90, fixed=True))
    x: dict[str, Any] = {"title": "Patients (selected in blue)", "axis": {"tickCount": 3}}
    return alt.layer(
        base.mark_rect(color="transparent", cursor="pointer"),
        base.mark_bar(color=PALE, cursor="pointer").encode(alt.X("rows:Q", **x)),
        base.mark_bar(color=BLUE, cursor="pointer").encode(alt.X("selected:Q", **x)),
        title=alt.Title(title, fontSize=12, limit=230),
        width=120,
        height=240,
    )


def difference_bars(
    plot: Plot, table: pd.DataFrame | None, names: Names = None, text_width: int = 270
) -> Any:
    """Draw rows of `studies.contrast` as bars, or an empty panel of the same width."""
    rows = []
    for position, (name, row) in enumerate(() if table is None else table.iterrows()):
        text = f"{row.subgroup} vs {row.rest}"
        is_significant = row.p_adjusted < 0.05
        if not is_significant:
            text += f" ({p_text(row.p_adjusted)})"
        colour = BLUE if is_significant else PALE
        rows.append((in_words(name, names), position, row.difference, text, colour))
    subtitle = "Grey bars could be chance, after Holm's correction."
    if not rows:
        subtitle = f"This needs at least {FEWEST_SHOWN} patients on each side."
        rows.append(("", 0, 0.0, "", PALE))
    fields = ["name", "position", "size", "text", "colour"]
    base = plot.data(pd.DataFrame(rows, columns=fields), *fields)
    # The names are text marks, since an axis would change its width with them.
    base = base.encode(alt.Y("position:O", axis=None))
    name_width = min(_LETTER_WIDTH * max(len(name) for name, *_ in rows), _NAME_WIDTH)
    text_width += _NAME_WIDTH - name_width  # short names leave room for the rest
    start = name_width + 5
    x = alt.X(
        "size:Q",
        title="Cramér's V",
        scale={"domain": [0, 1], "range": [start, start + 50]},
        axis={"values": [0, 1], "format": "d", "titleX": start + 25},
    )
    return alt.layer(
        base.mark_bar().encode(x, alt.Color("colour:N", scale=None), tooltip=["name:N", "text:N"]),
        base.mark_text(align="right", x=name_width, limit=name_width, fontSize=12).encode(
            alt.Text("name:N")
        ),
        base.mark_text(align="left", x=start + 56, limit=text_width).encode(alt.Text("text:N")),
        title=alt.Title("The selected against the rest", subtitle=subtitle, fontSize=12),
        width=start + 58 + text_width,
        height=alt.Step(_ROW + 1),
        view={"stroke": None},
    )


def contrast(table: pd.DataFrame, most: int = 12, *, names: Names = None) -> alt.HConcatChart:
    """Draw the variables that most set a subgroup apart from the rest.

    Parameters
    ----------
    table : DataFrame
        As returned by `studies.contrast`.
    most : int, default=12
        The number of variables to draw.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    HConcatChart
        A bar for each variable, beside what is typical of the subgroup and of the rest.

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
    """Draw a matrix of associations as a heat map, with similar variables together.

    Parameters
    ----------
    matrix : DataFrame
        As returned by `association.matrix`.
    most : int, default=40
        The number of variables to draw. Those most associated with another are chosen.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    Chart
        A square for each pair, blue if the association is negative and red if it is positive.

    Examples
    --------
    >>> from toolkit import association
    >>> associations(association.matrix([[1, 9], [2, 7], [3, 5]])).data["value"].round().tolist()
    [1.0, -1.0, -1.0, 1.0]
    """
    strongest = np.nan_to_num(np.abs(matrix.to_numpy()) - np.eye(len(matrix))).max(axis=1)
    kept = np.sort(np.argsort(-strongest, kind="stable")[:most])
    order = join_variables(matrix.iloc[kept, kept], absolute=True).order
    note = simulated_note(matrix)
    if len(order) < len(matrix):
        note += f"The {len(order)} of {len(matrix)} variables most like another. "
    note += "Pairs with a nominal variable have no sign."
    plot = Plot("Which variables say the same thing?", note)
    labels = [in_words(name, names) for name in order]
    pairs = pd.DataFrame({"x": np.tile(labels, len(labels)), "y": np.repeat(labels, len(labels))})
    pairs["value"] = matrix.loc[order, order].to_numpy().ravel()
    look: dict[str, Any] = {
        "title": None,
        "sort": labels,
        "axis": {"ticks": False, "labelColor": INK, "labelLimit": 290},
    }
    step = alt.Step(min(22, 560 // len(labels)))
    chart = plot.data(pairs, "x", "y", "value").mark_rect().properties(width=step, height=step)
    colour = alt.Color(
        "value:Q", title="Association", scale=signed_scale(1), legend={"orient": "right"}
    )
    return plot.finish(chart.encode(alt.X("x:N", **look), alt.Y("y:N", **look), colour))
