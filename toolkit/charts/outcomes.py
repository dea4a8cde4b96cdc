"""Pictures of what became of the patients."""

from typing import TYPE_CHECKING, Any

import altair as alt
import pandas as pd

from toolkit.charts.gateway import Plot, simulated
from toolkit.charts.theme import GREY
from toolkit.tables.checks import p_text

if TYPE_CHECKING:
    from toolkit.evaluation import Expectation
    from toolkit.survival import Survival


def survival_curves(result: "Survival", unit: str = "") -> alt.LayerChart:
    """Kaplan-Meier curves with their 95% bands.

    Examples
    --------
    >>> from toolkit.survival import kaplan_meier
    >>> survival_curves(kaplan_meier([1, 2], [True, False]), "days").title.text
    'Survival'
    """
    test = f" Log-rank {p_text(result.p)}." * pd.notna(result.p)
    plot = Plot("Survival", f"{simulated(result.table)}Bands are 95% intervals.{test}")
    names = {group: f"{group} (n = {n:,})" for group, n in result.table["patients"].items()}
    curves = result.curves.assign(group=result.curves["group"].map(names))
    curves = curves.drop_duplicates(["group", "time"], keep="last")
    title = result.table.index.name
    look: dict[str, Any] = {"title": title and str(title), "scale": {"domain": [*names.values()]}}
    y: dict[str, Any] = {"title": "Still without the event", "axis": {"format": ".0%"}}
    base = plot.data(curves, "group", "time", "survival", "low", "high", band="group")
    base = base.encode(alt.X("time:Q", title=f"Time ({unit})" if unit else "Time"))
    band = base.mark_area(interpolate="step-after", opacity=0.15)
    lines = base.mark_line(interpolate="step-after").encode(
        alt.Y("survival:Q", **y), alt.Stroke("group:N", **look), alt.StrokeDash("group:N", **look)
    )
    fill = alt.Fill("band:N", scale=look["scale"], legend=None)
    return plot.finish(
        alt.layer(band.encode(alt.Y("low:Q", **y), fill, y2="high"), lines, width=560, height=260)
    )


def observed_against_expected(result: "Expectation") -> alt.LayerChart:
    """A point for each band of risk.

    Examples
    --------
    >>> from toolkit import evaluation
    >>> result = evaluation.observed_against_expected([0.1, 0.1, 0.4, 0.4], [0, 0, 1, 1])
    >>> len(observed_against_expected(result).layer[1].data)
    2
    """
    note = "Above the line, the score expects too few. Bars are 95% intervals."
    plot = Plot("Observed against expected", simulated(result.table) + note)
    look: dict[str, Any] = {"axis": {"format": ".0%"}, "scale": {"domain": [0, 1]}}
    x, y = alt.X("x:Q", title="Expected", **look), alt.Y("y:Q", title="Observed", **look)
    line = plot.data(pd.DataFrame({"x": [0, 1]}), "x", y="x").mark_line(color=GREY, strokeWidth=1)
    bars = plot.data(result.table, "high", x="expected_rate", y="low").mark_rule()
    points = plot.data(result.table, x="expected_rate", y="observed_rate").mark_point(opacity=1)
    layers = line.encode(x, y), bars.encode(x, y, y2="high"), points.encode(x, y)
    return plot.finish(alt.layer(*layers, width=300, height=300))
