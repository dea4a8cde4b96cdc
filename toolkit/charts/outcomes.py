"""Pictures of what became of the patients."""

from typing import TYPE_CHECKING, Any

import altair as alt
import pandas as pd

from toolkit.charts.gateway import Plot, simulated
from toolkit.charts.keys import line_key
from toolkit.charts.theme import GREY, INK
from toolkit.tables.wording import p_text

if TYPE_CHECKING:
    from toolkit.evaluation import Calibration, Expectation
    from toolkit.survival import Survival


def survival_curves(
    result: "Survival", unit: str = "", *, title: str = "Still without the event"
) -> alt.LayerChart:
    """Kaplan-Meier curves with their 95% bands. `title` says what the height means.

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
    by = result.table.index.name
    colour, dash = line_key("group", [*names.values()], by and str(by))
    y: dict[str, Any] = {"title": title, "axis": {"format": ".0%"}}
    base = plot.data(curves, "group", "time", "survival", "low", "high")
    base = base.encode(alt.X("time:Q", title=f"Time ({unit})" if unit else "Time"))
    band = base.mark_area(interpolate="step-after", opacity=0.15)
    lines = base.mark_line(interpolate="step-after").encode(alt.Y("survival:Q", **y), colour, dash)
    return plot.finish(
        alt.layer(band.encode(alt.Y("low:Q", **y), colour, y2="high"), lines, width=560, height=260)
    )


def observed_against_expected(result: "Expectation | Calibration") -> alt.LayerChart:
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
    x, y = alt.X("x:Q", title="Expected risk", **look), alt.Y("y:Q", title="Observed rate", **look)
    line = plot.data(pd.DataFrame({"x": [0, 1]}), "x", y="x").mark_line(color=GREY, strokeWidth=1)
    bars = plot.data(result.table, "high", x="expected_rate", y="low").mark_rule()
    points = plot.data(result.table, x="expected_rate", y="observed_rate").mark_point(opacity=1)
    layers = line.encode(x, y), bars.encode(x, y, y2="high"), points.encode(x, y)
    return plot.finish(alt.layer(*layers, width=300, height=300))


def calibration(result: "Calibration") -> alt.LayerChart:
    """The observed rate by tenths of predicted risk, and the smoothed curve.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(200)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> len(calibration(evaluation.calibration(result)).layer)
    4
    """
    chart = observed_against_expected(result)
    curve = Plot("").data(result.curve, x="expected_rate", y="observed_rate")
    shared = chart.layer[0].encoding
    chart.layer.append(curve.mark_line(color=INK, strokeWidth=1.2).encode(shared.x, shared.y))
    return chart


def decision_curve(table: pd.DataFrame) -> alt.LayerChart:
    """The table of `evaluation.decision_curve`.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(200)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> decision_curve(evaluation.decision_curve(result)).title.text
    'Is the model worth acting on?'
    """
    note = "It is, where its line is the highest. The band is its 95% interval."
    plot, top = Plot("Is the model worth acting on?", simulated(table) + note), table["high"].max()
    names = {"net_benefit": "By the model", "all": "Everybody", "none": "Nobody"}
    lines = (
        table.assign(none=0).rename(columns=names).melt([], [*names.values()], ignore_index=False)
    )
    x = alt.X("threshold:Q", title="The risk from which one would treat", axis={"format": "%"})
    y: dict[str, Any] = {"title": "Net benefit", "scale": {"domain": [-top / 5, top]}}
    band = plot.data(table.reset_index(), "threshold", "low", "high").mark_area(
        opacity=0.15, clip=True
    )
    curves = plot.data(lines.reset_index(), "threshold", "variable", "value").mark_line(clip=True)
    layers = (
        band.encode(x, alt.Y("low:Q", **y), y2="high"),
        curves.encode(
            x, alt.Y("value:Q", **y), *line_key("variable", [*names.values()], "Treating")
        ),
    )
    return plot.finish(alt.layer(*layers, width=520, height=280))
