"""Charts of how well a model predicts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, CATEGORIES, GREY, INK, RED, line_key, marked, model_colours
from toolkit.tables.wording import interval_text, simulated_note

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
    """Plot each model's metrics with their intervals, and the baseline where there is one.

    Parameters
    ----------
    study : Comparison
        As returned by `studies.compare_models` and the other `compare_` functions.

    Returns
    -------
    HConcatChart
        A panel for each metric, with a row for each model or variant.

    Examples
    --------
    >>> from toolkit import datasets, studies, trees
    >>> data = datasets.load_wdbc()
    >>> len(comparison(studies.compare_models(trees.C45Classifier(), data.X, data.y)).hconcat)
    3
    """
    table = study.table.reset_index()
    note = "Lines are 95% intervals, and black ticks the baseline."
    plot = Plot(study.title, simulated_note(study.table) + note)
    models = table["model"].unique().tolist()
    has_variants = table["variant"].any()
    row = "variant" if has_variants else "model"
    dodge = [alt.YOffset("model:N", sort=models)] if has_variants else []
    legend = {"columns": 4} if has_variants and len(models) > 1 else None
    colours = model_colours(models, CATEGORIES if legend else [GREY])
    colour, shape = marked("model", models, colours, legend=legend)
    are_percentages = table["variant"].astype(str).str.fullmatch(r"[\d.]+%").all()
    models_per_row = len(models) if has_variants else 1
    height = table[row].nunique() * (12 + 12 * models_per_row)

    metrics = [name for name in study.shown if name in _TITLES]
    panels: list[Any] = []
    for name in metrics:
        y = alt.Y(
            "row:N",
            title="Patients trained on" if are_percentages else None,
            sort=table[row].unique().tolist(),
            axis=None if panels else {"ticks": False},
        )
        x: dict[str, Any] = {
            "title": _TITLES[name],
            "scale": {"zero": False, "padding": 8},
            "axis": {"tickCount": 4, "labelFlush": False},
        }
        fields = {"value": name, "low": f"{name}_low", "high": f"{name}_high"}
        base = plot.data(table, "model", row=row, **fields).encode(y, *dodge, colour)
        layers = [
            base.mark_rule().encode(alt.X("low:Q", **x), x2="high"),
            base.mark_point(opacity=1).encode(alt.X("value:Q", **x), shape),
        ]
        if f"baseline_{name}" in table:
            ticks = plot.data(table, row=row, value=f"baseline_{name}")
            layers.append(ticks.mark_tick(color=INK, thickness=2).encode(y, alt.X("value:Q", **x)))
        panels.append(alt.layer(*layers, width=540 // len(metrics), height=height))
    return plot.finish(alt.hconcat(*panels))


def roc_curves(results: Mapping[str, "Evaluation"]) -> alt.LayerChart:
    """Plot the ROC curve of each evaluation.

    Parameters
    ----------
    results : dict
        Evaluations by name, as returned by `evaluate`. The first repeat of each is drawn.

    Returns
    -------
    LayerChart
        A line for each evaluation, with its AUC in the legend.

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


def roc_panel(
    plot: Plot, results: Mapping[str, "Evaluation"], side: int, legend: dict[str, Any] | None
) -> Any:
    """Draw ROC curves of up to 300 points each, with the diagonal of chance."""
    curves = []
    for name, result in results.items():
        table = result.predictions
        x, y, _ = roc_curve(table["true"] == result.positive, table["score"])
        kept = np.unique(np.linspace(0, len(x) - 1, 300).astype(int))
        label = f"{name} (AUC {result.metrics.at['auc', 'value']:.2f})"
        curves.append(pd.DataFrame({"x": x[kept], "y": y[kept], "model": label, "step": kept}))
    look: dict[str, Any] = {"title": None, "sort": None, "legend": legend}
    axes = (
        alt.X("x:Q", title="1 − specificity", axis={"format": ".0%"}),
        alt.Y("y:Q", title="Sensitivity", axis={"format": ".0%"}),
    )
    colour = alt.Color("model:N", scale={"range": model_colours(list(results))}, **look)
    lines = plot.data(pd.concat(curves), "x", "y", "model", "step").mark_line()
    lines = lines.encode(*axes, colour, alt.StrokeDash("model:N", **look), order="step:Q")
    return alt.layer(_diagonal(plot).encode(*axes), lines, width=side, height=side)


def _diagonal(plot: Plot) -> alt.Chart:
    ends = pd.DataFrame({"x": [0, 1], "y": [0, 1]})
    return plot.data(ends, "x", "y").mark_line(color=GREY, strokeWidth=0.8)


def roc_with_threshold(plot: Plot, result: "Evaluation", side: int) -> Any:
    """Draw one ROC curve, with a point at the sensitivity and specificity of its threshold."""
    values = result.metrics["value"]
    point = pd.DataFrame({"x": [1 - values["specificity"]], "y": values["sensitivity"]})
    mark = plot.data(point, "x", "y").mark_point(color=RED, size=110, opacity=1)
    return roc_panel(plot, {"": result}, side, legend=None) + mark.encode(x="x:Q", y="y:Q")


def decisions(result: "Evaluation", title: str = "Decisions", *notes: str) -> alt.HConcatChart:
    """Plot the ROC curve with the threshold's point on it, beside the confusion matrix.

    Parameters
    ----------
    result : Evaluation
        A classifier's evaluation.
    title : str, default="Decisions"
        The chart's title.
    *notes : str
        Sentences for the caption, which ends with the AUC, sensitivity and specificity.

    Returns
    -------
    HConcatChart
        The two panels.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.load_wdbc()
    >>> chart = decisions(evaluation.evaluate(trees.C45Classifier(), data.X, data.y))
    >>> round(chart.hconcat[1].data["n"].sum())
    569
    """
    if result.confusion is None:
        raise ValueError("A numeric outcome has no decisions. Use predicted_against_true.")
    metrics = [
        f"{label} {interval_text(*result.metrics.loc[label.lower()])}"
        for label in ("AUC", "sensitivity", "specificity")
    ]
    plot = Plot(title, simulated_note(result.predictions), *notes, ", ".join(metrics) + ".")
    counts = result.confusion.stack().rename("n").reset_index()
    counts = counts.astype({"true": str, "predicted": str})
    order = sorted(counts["true"].unique(), key=lambda name: name != str(result.positive))
    on_top = {"orient": "top", "labelAngle": 0}
    base = plot.data(counts, "true", "predicted", "n").encode(
        alt.X("predicted:N", title="Predicted", sort=order, axis=on_top),
        alt.Y("true:N", title="Actual", sort=order),
    )
    shade = alt.Opacity("n:Q", scale={"range": [0.05, 0.5], "zero": True}, legend=None)
    text = base.mark_text(fontSize=18).encode(alt.Text("n:Q", format=",.0f"))
    matrix = alt.layer(base.mark_rect(color=BLUE).encode(shade), text, width=220, height=220)
    return plot.finish(alt.hconcat(roc_with_threshold(plot, result, 240), matrix, spacing=40))


def predicted_against_true(result: "Evaluation", unit: str = "") -> alt.LayerChart:
    """Plot each held-out prediction of a number against the true value.

    Parameters
    ----------
    result : Evaluation
        A regressor's evaluation.
    unit : str, default=""
        The outcome's unit, for the axes.

    Returns
    -------
    LayerChart
        A point for each row. It shows outcomes, and no ids.

    Examples
    --------
    >>> from toolkit import datasets, evaluation, trees
    >>> icu = datasets.make_icu(200)
    >>> result = evaluation.evaluate(trees.RegressionTree(), icu.X, icu.frame["icu_days"])
    >>> predicted_against_true(result, "days").title.text
    'Held-out predictions against the truth'
    """
    table = result.predictions
    note = "A perfect prediction lies on the line."
    plot = Plot("Held-out predictions against the truth", simulated_note(table) + note)
    in_unit = f" ({unit})" if unit else ""
    axes = alt.X("x:Q", title=f"True{in_unit}"), alt.Y("y:Q", title=f"Predicted{in_unit}")
    points = plot.data(table, x="true", y="predicted").mark_point(size=22, opacity=0.4)
    ends = table["predicted"].agg(["min", "max"]).to_frame()
    line = plot.data(ends, x="predicted", y="predicted").mark_line(color=INK, strokeWidth=1)
    return plot.finish(alt.layer(points.encode(*axes), line.encode(*axes), width=620, height=280))


def observed_against_expected(result: "Expectation | Calibration") -> alt.LayerChart:
    """Plot the observed rate of the outcome in each band of expected risk.

    Parameters
    ----------
    result : Expectation or Calibration
        As returned by `evaluation.observed_against_expected` or `evaluation.calibration`.

    Returns
    -------
    LayerChart
        A point and a 95% interval for each band.

    Examples
    --------
    >>> from toolkit import evaluation
    >>> result = evaluation.observed_against_expected([0.1, 0.1, 0.4, 0.4], [0, 0, 1, 1])
    >>> observed_against_expected(result).layer[2].data
         x    y
    0  0.1  0.0
    1  0.4  1.0
    """
    note = "Above the line, the risks are too low. Bars are 95% intervals."
    plot = Plot("Observed against expected", simulated_note(result.table) + note)
    look: dict[str, Any] = {"axis": {"format": ".0%"}, "scale": {"domain": [0, 1]}}
    axes = alt.X("x:Q", title="Expected risk", **look), alt.Y("y:Q", title="Observed rate", **look)
    bars = plot.data(result.table, "high", x="expected_rate", y="low").mark_rule()
    points = plot.data(result.table, x="expected_rate", y="observed_rate").mark_point(opacity=1)
    layers = _diagonal(plot).encode(*axes), bars.encode(*axes, y2="high"), points.encode(*axes)
    return plot.finish(alt.layer(*layers, width=300, height=300))


def calibration(result: "Calibration") -> alt.LayerChart:
    """Plot the observed rate by tenths of predicted risk, with the smoothed calibration curve.

    Parameters
    ----------
    result : Calibration
        As returned by `evaluation.calibration`.

    Returns
    -------
    LayerChart
        The chart of `observed_against_expected`, and the curve.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(200)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> len(calibration(evaluation.calibration(result)).layer[2].data)
    10
    """
    chart = observed_against_expected(result)
    curve = Plot("").data(result.curve, x="expected_rate", y="observed_rate")
    shared = chart.layer[0].encoding
    chart.layer.append(curve.mark_line(color=INK, strokeWidth=1.2).encode(shared.x, shared.y))
    return chart


def decision_curve(table: pd.DataFrame) -> alt.LayerChart:
    """Plot the net benefit of treating by a model, beside treating everybody or nobody.

    Parameters
    ----------
    table : DataFrame
        As returned by `evaluation.decision_curve`.

    Returns
    -------
    LayerChart
        Three lines, and the model's 95% interval.

    Examples
    --------
    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(200)
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X, icu.y)
    >>> decision_curve(evaluation.decision_curve(result)).title.text
    'Is the model worth acting on?'
    """
    note = "It is, where its line is the highest. The band is its 95% interval."
    plot = Plot("Is the model worth acting on?", simulated_note(table) + note)
    names = {"net_benefit": "By the model", "all": "Everybody", "none": "Nobody"}
    policies = list(names.values())
    lines = table.assign(none=0).rename(columns=names).melt([], policies, ignore_index=False)
    top = table["high"].max()
    x = alt.X("threshold:Q", title="Risk threshold for treating", axis={"format": "%"})
    y: dict[str, Any] = {"title": "Net benefit", "scale": {"domain": [-top / 5, top]}}
    band = plot.data(table.reset_index(), "threshold", "low", "high")
    band = band.mark_area(opacity=0.15, clip=True).encode(x, alt.Y("low:Q", **y), y2="high")
    curves = plot.data(lines.reset_index(), "threshold", "variable", "value").mark_line(clip=True)
    curves = curves.encode(x, alt.Y("value:Q", **y), *line_key("variable", policies, "Treating"))
    return plot.finish(alt.layer(band, curves, width=520, height=280))
