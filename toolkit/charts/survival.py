"""Charts of the time to an event, with the numbers at risk under them."""

from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import line_key
from toolkit.tables.wording import p_text, simulated_note

if TYPE_CHECKING:
    from toolkit.survival import Incidence, Survival

_WIDTH = 560


def survival_curves(
    result: "Survival", unit: str = "", *, title: str = "Still without the event"
) -> alt.VConcatChart:
    """Draw Kaplan-Meier curves with their 95% bands, over the numbers at risk.

    Parameters
    ----------
    result : Survival
        As returned by `survival.kaplan_meier`.
    unit : str, optional
        The unit of time, such as "days".
    title : str, default="Still without the event"
        What the height of a curve means.

    Returns
    -------
    Chart
        A curve for each group.

    Examples
    --------
    >>> from toolkit.survival import kaplan_meier
    >>> chart = survival_curves(kaplan_meier([1, 2, 4], [True, False, True]), "days")
    >>> chart.vconcat[1].data["at_risk"].tolist()
    [3, 3, 2, 1, 1]
    """
    note = f"{simulated_note(result.table)}Bands are 95% intervals."
    if not np.isnan(result.p):
        note += f" Log-rank {p_text(result.p)}."
    names = {group: f"{group} (n = {n:,})" for group, n in result.table["patients"].items()}
    curves = result.curves.assign(line=result.curves["group"].map(names))
    curves = curves.rename(columns={"survival": "estimate"})
    return _draw(Plot("Survival", note), result, curves, unit, title)


def incidence_curves(result: "Incidence", unit: str = "") -> alt.VConcatChart:
    """Draw the cumulative incidence of competing events, over the numbers at risk.

    Parameters
    ----------
    result : Incidence
        As returned by `survival.cumulative_incidence`.
    unit : str, optional
        The unit of time, such as "days".

    Returns
    -------
    Chart
        A curve with its 95% band for each group and event.

    Examples
    --------
    >>> from toolkit.survival import cumulative_incidence
    >>> chart = incidence_curves(cumulative_incidence([1, 2, 4], ["died", "home", None]), "days")
    >>> chart.vconcat[0].data["line"].unique().tolist()
    ['died', 'home']
    """
    curves = result.curves.rename(columns={"incidence": "estimate"})
    curves["line"] = curves["event"].astype(str)
    if curves["group"].nunique() > 1:
        curves["line"] = curves["group"].astype(str) + ": " + curves["line"]
    plot = Plot("Competing events", f"{simulated_note(result.table)}Bands are 95% intervals.")
    return _draw(plot, result, curves, unit, "Cumulative incidence")


def _draw(
    plot: Plot, result: "Survival | Incidence", curves: pd.DataFrame, unit: str, title: str
) -> alt.VConcatChart:
    end = curves["time"].max() or 1
    ticks = _round_times(end)
    scale = alt.Scale(domain=[0, end], nice=False)
    axis = alt.Axis(values=ticks, labelFlush=False)
    x = alt.X("time:Q", title=f"Time ({unit})" if unit else "Time", scale=scale, axis=axis)
    percentages = alt.Axis(format=".0%")

    lines = curves["line"].unique().tolist()
    by = result.table.index.names[0]
    colour, dash = line_key("line", lines, None if by is None else str(by))
    curves = _thinned(curves, end, max(plot.most // len(lines) - 2, 1))
    base = plot.data(curves, "line", "time", "estimate", "low", "high").encode(x)
    band = base.mark_area(interpolate="step-after", opacity=0.15)
    band = band.encode(alt.Y("low:Q", title=title, axis=percentages), colour, y2="high")
    steps = base.mark_line(interpolate="step-after")
    steps = steps.encode(alt.Y("estimate:Q", title=title, axis=percentages), colour, dash)

    counts = result.at_risk(ticks).rename(index=str).rename_axis(index="group", columns="time")
    rows = counts.stack().rename("at_risk").reset_index()
    labels = alt.Axis(ticks=False, domain=False, labelPadding=22)
    numbers = plot.data(rows, "group", "time", "at_risk").mark_text(fontSize=12)
    numbers = numbers.encode(
        alt.X("time:Q", scale=scale, axis=None),
        alt.Y("group:N", title=None, sort=counts.index.tolist(), axis=labels),
        alt.Text("at_risk:Q", format=","),
    ).properties(
        width=_WIDTH,
        height=alt.Step(18),
        title=alt.Title("Number at risk", fontSize=12, offset=4),
        view=alt.ViewBackground(stroke=None),
    )
    return plot.finish(
        alt.vconcat(alt.layer(band, steps, width=_WIDTH, height=260), numbers, spacing=8)
    )


def _round_times(end: float) -> list[float]:
    """Give up to eight round times from 0."""
    steps = 10 ** np.floor(np.log10(end / 7)) * np.array([1, 2, 5, 10])
    step = steps[steps >= end / 7][0]
    return [float(f"{time:.12g}") for time in np.arange(0, end * (1 + 1e-9), step)]


def _thinned(curves: pd.DataFrame, end: float, n_steps: int) -> pd.DataFrame:
    """Keep the last point in each short span of time, so that long curves are not sampled."""
    spans = np.ceil(curves["time"] / end * n_steps)
    return curves[~curves.assign(span=spans).duplicated(["line", "span"], keep="last")]
