"""Charts of how well a model predicts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, CATEGORIES, GREY, INK, RED, line_key, marked, model_colours
from toolkit.tables.wording import simulated_note

if TYPE_CHECKING:
    from toolkit.evaluation import Calibration, Evaluation, Expectation
    from toolkit.studies import Comparison

_TITLES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "auc": "AUC",
    "mae": "Mean absolute error",
    "r": "Correlation with the truth",
}


def comparison(study: "Comparison") -> alt.HConcatChart:
    """A panel for each figure, with intervals, and the baseline where there is one.

    Examples
    --------
    >>> from toolkit import datasets, studies, trees
    >>> data = datasets.load_wdbc()
    >>> len(comparison(studies.compare_models(trees.C45Classifier(), data.X, data.y)).hconcat)
    3
    """
    table = study.table.reset_index()
    panels: list[Any] = []
    plot = Plot(
        study.title,
        simulated_note(study.table) + "Lines are 95% intervals, and black ticks the baseline.",
    )
    models, rows = (
        table["model"].unique().tolist(),
        "variant" if table["variant"].any() else "model",
    )
    shown = [name for name in study.shown if name in _TITLES]
    dodge = [alt.YOffset("model:N", sort=models)] if rows == "variant" else []
    legend = {"columns": 4} if dodge and len(models) > 1 else None  # else the rows say it all
    colours = model_colours(models, CATEGORIES if legend else [GREY])
    colour, shape = marked("model", models, colours, legend=legend)
    are_shares = table["variant"].astype(str).str.fullmatch(r"[\d.]+%").all()
    height = table[rows].nunique() * (12 + 12 * (len(models) if dodge else 1))
    for name in shown:
        fields = {"value": name, "low": f"{name}_low", "high": f"{name}_high"}
        y = alt.Y(
            "row:N",
            title="Patients trained on" if are_shares else None,
            sort=table[rows].unique().tolist(),
            axis=None if panels else {"ticks": False},
        )
        x: dict[str, Any] = {
            "title": _TITLES[name],
            "scale": {"zero": False, "padding": 8},
            "axis": {"tickCount": 4, "labelFlush": False},
        }
        base = plot.data(table, row=rows, model="model", **fields).encode(y, *dodge, colour)
        layers = [
            base.mark_rule().encode(alt.X("low:Q", **x), x2="high"),
            base.mark_point(opacity=1).encode(alt.X("value:Q", **x), shape),
        ]
        if f"baseline_{name}" in table:
            ticks = plot.data(table, row=rows, value=f"baseline_{name}").mark_tick(
                color=INK, thickness=2
            )
            layers.append(ticks.encode(y, alt.X("value:Q", **x)))
        panels.append(alt.layer(*layers, width=540 // len(shown), height=height))
    return plot.finish(alt.hconcat(*panels))


def roc_curves(results: Mapping[str, "Evaluation"]) -> alt.LayerChart:
    """The ROC curve of each named evaluation.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.load_wdbc()
    >>> roc_curves({"tree": evaluation.evaluate(trees.C45Classifier(), data.X, data.y)}).title.text
    "Finding 'malignant'"
    """
    last = list(results.values())[-1]
    plot = Plot(f"Finding {last.positive!r}", simulated_note(last.predictions))
    return plot.finish(roc_panel(plot, results, 360, {"orient": "right", "symbolType": "stroke"}))


def roc_panel(plot: Plot, results: Mapping[str, "Evaluation"], side: int, legend: Any) -> Any:
    curves = []
    for name, result in results.items():
        table = result.predictions
        x, y, _ = roc_curve(table["true"] == result.positive, table["score"])
        kept = np.unique(np.linspace(0, len(x) - 1, 300).astype(int))
        label = f"{name} (AUC {result.metrics.at['auc', 'value']:.2f})"
        curves.append(pd.DataFrame({"x": x[kept], "y": y[kept], "model": label, "step": kept}))
    look: dict[str, Any] = {"title": None, "sort": None, "legend": legend}
    axes = (
        alt.X("x:Q", title="False alarms (1 − specificity)", axis={"format": ".0%"}),
        alt.Y("y:Q", title="Found (sensitivity)", axis={"format": ".0%"}),
    )
    lines = plot.data(pd.concat(curves), x="x", y="y", model="model", step="step").mark_line()
    colour = alt.Color("model:N", scale={"range": model_colours(list(results))}, **look)
    lines = lines.encode(*axes, colour, alt.StrokeDash("model:N", **look), order="step:Q")
    chance = plot.data(pd.DataFrame({"x": [0, 1]}), x="x", y="x").mark_line(
        color=GREY, strokeWidth=0.7
    )
    return alt.layer(chance.encode(*axes), lines, width=side, height=side)


def predicted_against_true(result: "Evaluation", unit: str = "") -> alt.LayerChart:
    """A point for each held-out prediction of a number. It shows outcomes, and no ids.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> icu = datasets.make_icu(200)
    >>> result = evaluation.evaluate(trees.RegressionTree(), icu.X, icu.frame["icu_days"])
    >>> predicted_against_true(result, "days").title.text
    'Held-out predictions against the truth'
    """
    table, unit = result.predictions, f" ({unit})" * bool(unit)
    plot = Plot(
        "Held-out predictions against the truth",
        simulated_note(table) + "A perfect prediction lies on the line.",
    )
    axes = alt.X("x:Q", title=f"True{unit}"), alt.Y("y:Q", title=f"Predicted{unit}")
    points = plot.data(table, x="true", y="predicted").mark_point(size=22, opacity=0.4)
    ends = table["predicted"].agg(["min", "max"]).to_frame()
    line = plot.data(ends, x="predicted", y="predicted").mark_line(color=INK, strokeWidth=1)
    return plot.finish(alt.layer(points.encode(*axes), line.encode(*axes), width=620, height=280))


def decisions(result: "Evaluation", title: str = "Decisions", *notes: str) -> alt.HConcatChart:
    """The ROC curve with the threshold's point on it, beside the confusion matrix.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.load_wdbc()
    >>> len(decisions(evaluation.evaluate(trees.C45Classifier(), data.X, data.y)).hconcat)
    2
    """
    figures = [
        "{} {:.2f} ({:.2f} to {:.2f})".format(label, *result.metrics.loc[label.lower()])
        for label in ("AUC", "sensitivity", "specificity")
    ]
    said = simulated_note(result.predictions) * all("Simulated" not in note for note in notes)
    plot, value = Plot(title, said, *notes, ", ".join(figures) + "."), result.metrics["value"]
    point = pd.DataFrame({"x": [1 - value["specificity"]], "y": value["sensitivity"]})
    roc = roc_panel(plot, {"": result}, 240, legend=None)
    roc += (
        plot.data(point, "x", "y")
        .mark_point(color=RED, size=110, opacity=1)
        .encode(x="x:Q", y="y:Q")
    )
    cells = (
        result.confusion.stack().rename("n").reset_index().astype({"true": str, "predicted": str})
    )
    order = sorted(cells["true"].unique(), key=lambda name: name != str(result.positive))
    base = plot.data(cells, "true", "predicted", "n").encode(
        alt.X("predicted:N", title="Called", sort=order, axis={"orient": "top", "labelAngle": 0}),
        alt.Y("true:N", title="Truth", sort=order),
    )
    shade = alt.Opacity("n:Q", scale={"range": [0.05, 0.5], "zero": True}, legend=None)
    text = base.mark_text(fontSize=18).encode(alt.Text("n:Q", format=",.0f"))
    matrix = alt.layer(base.mark_rect(color=BLUE).encode(shade), text, width=220, height=220)
    return plot.finish(alt.hconcat(roc, matrix, spacing=40))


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
    plot = Plot("Observed against expected", simulated_note(result.table) + note)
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
    plot, top = (
        Plot("Is the model worth acting on?", simulated_note(table) + note),
        table["high"].max(),
    )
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
