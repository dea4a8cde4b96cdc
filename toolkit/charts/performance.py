"""Pictures of held-out performance."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from toolkit.charts.gateway import Plot, simulated
from toolkit.charts.theme import CATEGORIES, GREY, INK, marked, model_colours

if TYPE_CHECKING:
    from toolkit.evaluation import Evaluation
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
        simulated(study.table) + "Lines are 95% intervals, and black ticks the baseline.",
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
    plot = Plot(f"Finding {last.positive!r}", simulated(last.predictions))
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
        simulated(table) + "A perfect prediction lies on the line.",
    )
    axes = alt.X("x:Q", title=f"True{unit}"), alt.Y("y:Q", title=f"Predicted{unit}")
    points = plot.data(table, x="true", y="predicted").mark_point(size=22, opacity=0.4)
    ends = table["predicted"].agg(["min", "max"]).to_frame()
    line = plot.data(ends, x="predicted", y="predicted").mark_line(color=INK, strokeWidth=1)
    return plot.finish(alt.layer(points.encode(*axes), line.encode(*axes), width=620, height=280))
