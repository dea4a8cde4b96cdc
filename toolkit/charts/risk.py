"""Charts of additive models, of one patient's risk, and of odds and hazard ratios."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, GREY, PALE, RED, Names, in_words
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.explanation import answer_text, one_row
from toolkit.tables.types import RowLike
from toolkit.tables.wording import counted, ratio_text, simulated_note

if TYPE_CHECKING:
    from toolkit.regression import (
        AdditiveClassifier,
        AdditiveRegressor,
        OddsRatios,
        PointsClassifier,
    )
    from toolkit.survival import Hazards

_PANEL_WIDTH = 145
_PANEL_HEIGHT = 120
_MOST_LEVELS = 12  # of one variable
_MOST_LINES = 12  # of an explanation
_SPLIT_LINES = r"split(datum.label, '\n')"


def effect_curves(
    model: "AdditiveClassifier | AdditiveRegressor",
    names: Names = None,
    *,
    variables: Sequence[Hashable] | None = None,
    most: int = 12,
    label: Hashable = None,
) -> alt.ConcatChart:
    """Draw an additive model's curves with their 95% bands, over the patients' distribution.

    Parameters
    ----------
    model : AdditiveClassifier or AdditiveRegressor
        A fitted or loaded model.
    names : dict, default=None
        What to call each column, such as a Dataset's dictionary.
    variables : list, default=None
        The variables to draw. By default, those with the largest effects.
    most : int, default=12
        How many variables to draw when `variables` is not given.
    label : label, default=None
        With more than two classes, the one whose curves are drawn. By default, the positive class.

    Returns
    -------
    ConcatChart
        A panel for each number, and then a row for each level. All share one range of effects.

    Examples
    --------
    >>> from toolkit import datasets, regression
    >>> data = datasets.load_wdbc()
    >>> effect_curves(regression.AdditiveClassifier().fit(data.X, data.y)).title.text
    'Effect of each variable on the log odds of malignant'
    """
    check_number("most", most, 1, whole=True)
    effects, label = of_class(model, model.effects_, label)
    ranked = model.importances_.index.tolist()
    shown = ranked[:most] if variables is None else list(variables)
    for name in shown:
        check_choice("variable in the model such as", name, ranked)
    if not shown:
        raise ValueError("There is no curve to draw. Fit the model on columns that vary.")
    plot = Plot(
        f"Effect of each variable on {_scale_words(model, label)}",
        f"{simulated_note(model)}Bands and whiskers are 95% intervals, and 0 is the average. "
        "Grey shows where the training patients lie.",
        f"This chart shows {len(shown)} of the model's {len(ranked)} variables."
        if len(shown) < len(ranked)
        else "",
    )

    curves = []
    levels = []
    by_variable = effects.groupby("variable", sort=False).indices
    for name in shown:
        own = effects.iloc[by_variable[name]]
        if (own["kind"] == "curve").sum() > 1:
            curves.append(_curve_rows(own, in_words(name, names)))
        else:
            levels.append(_level_rows(own, in_words(name, names), plot))
    drawn = pd.concat(curves + levels)
    limits = min(drawn["low"].min(), -1e-9), max(drawn["high"].max(), 1e-9)
    parts: list[Any] = []
    if curves:
        parts.append(_curve_panels(plot, pd.concat(curves), limits))
    if levels:
        parts.append(_level_list(plot, pd.concat(levels), limits))
    return plot.finish(alt.concat(*parts, columns=1, align="none", spacing=24))


def of_class(model: Any, table: pd.DataFrame, label: Hashable) -> tuple[pd.DataFrame, Hashable]:
    """Take one class's rows from a model's table, and say which class that is."""
    if not hasattr(model, "classes_"):
        return table, None
    label = model.positive_class_ if label is None else label
    if "class" not in table:
        check_choice("modelled class", label, [model.positive_class_])
        return table, label
    check_choice("class", label, model.classes_.tolist())
    return table[table["class"] == label].drop(columns="class"), label


def _scale_words(model: Any, label: Hashable) -> str:
    if hasattr(model, "classes_"):
        return f"the log odds of {label}"
    return "the logarithm of the outcome" if model.scale_ == "log" else "the outcome"


def _curve_rows(effects: pd.DataFrame, title: str) -> pd.DataFrame:
    """Give each knot its place on the axis, and the density of patients there."""
    is_knot = (effects["kind"] == "curve").to_numpy()
    knots = effects["value"][is_knot].tolist()
    if isinstance(knots[0], pd.Timestamp):
        knots = [date.year + (date.dayofyear - 1 + date.hour / 24) / 366 for date in knots]
        title += " (year)"
    elif isinstance(knots[0], pd.Timedelta):
        knots = [duration / pd.Timedelta(days=1) for duration in knots]
        title += " (days)"
    x = np.full(len(effects), np.nan)
    x[is_knot] = knots
    # The patients at a knot are spread over half the way to each neighbour.
    density = effects["patients"].to_numpy()[is_knot] / np.gradient(knots).clip(1e-300)
    height = np.full(len(effects), np.nan)
    height[is_knot] = density / density.max()
    return effects.assign(title=textwrap.fill(title, 25), x=x, density=height)


def _curve_panels(plot: Plot, rows: pd.DataFrame, limits: tuple[float, float]) -> alt.FacetChart:
    lowest, highest = limits
    floor = lowest - (highest - lowest) / 5  # the patients' distribution fills the space below
    rows = rows.assign(density=floor + (lowest - floor) * rows["density"], floor=floor)
    # Titles of equal height keep the panels level with the axis that they share.
    n_lines = rows["title"].str.count("\n").to_numpy()
    padding = [" \n" * absent for absent in n_lines.max() - n_lines]
    rows["title"] = padding + rows["title"]
    scale = alt.Scale(domain=[floor, highest], nice=False)
    base = plot.data(rows, "title", "kind", "x", "effect", "low", "high", "density", "floor")
    x = alt.X(
        "x:Q",
        title=None,
        scale={"zero": False, "nice": False},
        axis={"tickCount": 3, "grid": False, "format": ".8~g", "labelOverlap": True},
    )
    effect, low, density = (
        alt.Y(f"{field}:Q", title="Effect", scale=scale) for field in ("effect", "low", "density")
    )
    knots = base.transform_filter("datum.kind == 'curve'")
    missing = base.transform_filter("datum.kind == 'missing'")
    beside = alt.XValue(_PANEL_WIDTH + 10)
    panel = alt.layer(
        knots.mark_area(color=PALE).encode(x, density, alt.Y2("floor")),
        knots.mark_line(color=GREY, strokeWidth=1).encode(x, alt.YDatum(0)),
        knots.mark_area(color=BLUE, opacity=0.2).encode(x, low, alt.Y2("high")),
        knots.mark_line(color=BLUE).encode(x, effect),
        missing.mark_rule(color=BLUE).encode(beside, low, alt.Y2("high")),
        missing.mark_point(color=BLUE, size=30).encode(beside, effect),
        missing.mark_text(text="missing", fontSize=10, angle=270, dy=11).encode(
            beside, alt.YValue(_PANEL_HEIGHT / 2)
        ),
        width=_PANEL_WIDTH,
        height=_PANEL_HEIGHT,
    )
    header = alt.Header(labelExpr=_SPLIT_LINES, labelPadding=4, labelAnchor="start")
    order = rows["title"].unique().tolist()
    facet = alt.Facet("title:N", title=None, sort=order, header=header)
    return panel.facet(facet, columns=4, spacing=10).resolve_scale(x="independent")


def _level_rows(effects: pd.DataFrame, title: str, plot: Plot) -> pd.DataFrame:
    if len(effects) > _MOST_LEVELS:
        plot.notes.append(f"{title}: the {_MOST_LEVELS} most common of {len(effects)} levels.")
        effects = effects.nlargest(_MOST_LEVELS, "patients").sort_index()
    return effects.assign(title=[f"{title}: {answer_text(value)}" for value in effects["value"]])


def _level_list(plot: Plot, rows: pd.DataFrame, limits: tuple[float, float]) -> alt.HConcatChart:
    scale = alt.Scale(domain=list(limits), nice=True)
    rows = _labelled(rows)
    base = plot.data(rows, "title", "place", "effect", "low", "high", "patients")
    y = _labels("right")
    effect, low = (alt.X(f"{field}:Q", title="Effect", scale=scale) for field in ("effect", "low"))
    intervals = alt.layer(
        base.mark_rule(color=PALE).encode(alt.XDatum(0)),
        base.mark_rule(color=BLUE).encode(low, alt.X2("high"), y),
        base.mark_point(color=BLUE, size=40).encode(effect, y),
        width=300,
        height=_step(rows, 18),
    )
    patients = base.mark_bar(color=PALE).encode(
        alt.X("patients:Q", title="Patients", axis={"tickCount": 3}), y.axis(None)
    )
    return alt.hconcat(
        intervals, patients.properties(width=120, height=_step(rows, 18)), spacing=12
    )


def contributions(
    model: "AdditiveClassifier | AdditiveRegressor | PointsClassifier",
    row: RowLike,
    names: Names = None,
    *,
    most: int = 12,
) -> alt.LayerChart:
    """Draw what each of one patient's values adds to the prediction.

    Parameters
    ----------
    model : AdditiveClassifier, AdditiveRegressor or PointsClassifier
        A fitted or loaded model.
    row : Series, dict or DataFrame of one row
        The patient. The chart shows this patient's values.
    names : dict, default=None
        What to call each column, such as a Dataset's dictionary.
    most : int, default=12
        How many variables get a bar of their own. The others share one.

    Returns
    -------
    LayerChart
        A bar for each variable, the largest first.

    Examples
    --------
    >>> from toolkit import datasets, regression
    >>> data = datasets.load_wdbc()
    >>> model = regression.AdditiveClassifier(n_variables=3).fit(data.X, data.y)
    >>> contributions(model, data.X.iloc[19]).title.subtitle[0]
    'Prediction: benign (benign 97%, malignant 3%).'
    """
    check_number("most", most, 1, whole=True)
    explanation = model.explain(row)
    table = explanation.table
    if "points" in table:
        measure, axis, layout = "points", "Points", "d"
        note = f"The total is {counted(int(table['points'].sum()), 'point')}."
    else:
        is_one_of_many = len(getattr(model, "classes_", ())) > 2
        label = (
            explanation.prediction if is_one_of_many else getattr(model, "positive_class_", None)
        )
        measure, axis, layout = "effect", f"Effect on {_scale_words(model, label)}", "+.2f"
        note = "Red raises the prediction above that of a typical patient, and blue lowers it."
    table = table.sort_values(measure, key=abs, ascending=False, kind="stable")
    bars = [
        (f"{in_words(name, names)}: {answer_text(value)}", size)
        for name, value, size in table[["variable", "value", measure]][:most].to_numpy().tolist()
    ]
    if len(table) > most:
        bars.append((counted(len(table) - most, "other variable"), table[measure][most:].sum()))
    rows = _labelled(pd.DataFrame(bars, columns=["title", "size"]))

    verdict = f"{_prediction_text(model, row)}."
    plot = Plot("One patient's contributions", verdict, simulated_note(model) + note)
    base = plot.data(rows, "title", "place", "size").encode(_labels())
    ticks = {"tickMinStep": 1, "format": "d"} if measure == "points" else {}
    colour = alt.condition("datum.size > 0", alt.value(RED), alt.value(BLUE))
    marks = base.mark_bar().encode(alt.X("size:Q", title=axis, axis=ticks), color=colour)
    numbers = base.mark_text(align="right").encode(
        alt.XValue(380), alt.Text("size:Q", format=layout)
    )
    return plot.finish(alt.layer(marks, numbers, width=340, height=_step(rows, 22)))


def prediction_bars(lines: list[str], probabilities: pd.Series, positive: Hashable) -> alt.Chart:
    """Draw one patient's probability of each class, under the lines that explain the prediction."""
    reasons = [line.strip() for line in lines[1:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        reasons.append(f"… and {counted(len(lines) - _MOST_LINES, 'more line')}")
    plot = Plot(lines[0], "; ".join(reasons))
    rows = pd.DataFrame(
        {
            "title": [str(label) for label in probabilities.index],
            "probability": probabilities.to_numpy(),
            "is_positive": [label == positive for label in probabilities.index.tolist()],
        }
    )
    rows = _labelled(rows)
    bars = plot.data(rows, *rows).mark_bar()
    if rows.empty:
        return plot.finish(bars.properties(height=1, view=alt.ViewBackground(stroke=None)))
    x = alt.X("probability:Q", title="Probability", scale={"domain": [0, 1]}, axis={"format": "%"})
    colour = alt.condition("datum.is_positive", alt.value(RED), alt.value(PALE))
    bars = bars.encode(x, _labels(), color=colour)
    return plot.finish(bars.properties(width=340, height=_step(rows, 22)))


def _prediction_text(model: Any, row: RowLike) -> str:
    if not hasattr(model, "classes_"):
        return f"Prediction: {model.predict(one_row(row))[0]:.4g}"
    return f"Prediction: {model._verdict(model.predict_proba(one_row(row))[0])}"


def calibration_panels(tables: Mapping[str, pd.DataFrame]) -> alt.HConcatChart:
    """Draw each model's observed against its predicted risk, from its table by tenths of risk."""
    both = pd.concat(tables.values())
    plot = Plot(
        "Calibration on the held-out patients",
        f"{simulated_note(both)}A point is a tenth of the patients, with its 95% interval. Above "
        "the line, the predicted risks are too low.",
    )
    highest = both[["high", "expected_rate"]].to_numpy().max()
    look: dict[str, Any] = {"axis": {"format": ".0%"}, "scale": {"domain": [0, highest]}}
    x = alt.X("x:Q", title="Predicted risk", **look)
    y = alt.Y("y:Q", title="Observed rate", **look)
    panels = []
    for title, table in tables.items():
        ideal = plot.data(pd.DataFrame({"x": [0, highest]}), "x", y="x")
        intervals = plot.data(table, "high", x="expected_rate", y="low")
        rates = plot.data(table, x="expected_rate", y="observed_rate")
        layers = [
            ideal.mark_line(color=GREY, strokeWidth=1).encode(x, y),
            intervals.mark_rule(color=BLUE).encode(x, y, alt.Y2("high")),
            rates.mark_point(color=BLUE).encode(x, y),
        ]
        panels.append(
            alt.layer(*layers, width=260, height=260, title=alt.Title(title, fontSize=12))
        )
    return plot.finish(alt.hconcat(*panels, spacing=30))


def forest_plot(result: "OddsRatios | Hazards", names: Names = None) -> alt.LayerChart:
    """Draw odds ratios or hazard ratios with their 95% intervals, on a logarithmic axis.

    Parameters
    ----------
    result : OddsRatios or Hazards
        As returned by `regression.odds_ratios` or `survival.cox`.
    names : dict, default=None
        What to call each column, such as a Dataset's dictionary.

    Returns
    -------
    LayerChart
        A row for each term, with its adjusted ratio in numbers. Crude odds ratios are in grey.

    Examples
    --------
    >>> from toolkit import datasets, regression
    >>> icu = datasets.make_icu()  # simulated
    >>> forest_plot(regression.odds_ratios(icu.X[["age", "shock"]], icu.y)).title.text
    'Odds ratios of died'
    """
    table = result.table
    is_odds = "crude" in table
    measure = "Odds ratio" if is_odds else "Hazard ratio"
    ratios = table[["value" if is_odds else "ratio", "low", "high"]].to_numpy()
    rows = pd.DataFrame(ratios, columns=["ratio", "low", "high"]).assign(
        title=[_term_in_words(term, names) for term in table.index],
        text=[ratio_text(*estimate) for estimate in ratios],
    )
    rows = _labelled(rows)
    plot = Plot(
        f"Odds ratios of {getattr(result, 'positive', '')}" if is_odds else "Hazard ratios",
        f"{simulated_note(table)}Squares and numbers are adjusted for the other terms. Lines are "
        "95% intervals.",
        "Grey circles are crude ratios." if is_odds else "",
    )
    y = _labels()
    axis: dict[str, Any] = {
        "title": f"{measure} (log scale)",
        "scale": {"type": "log", "nice": False, "padding": 12},
        "axis": {"format": ".4~g"},
    }

    def intervals(estimates: pd.DataFrame, colour: str, shape: str, offset: int) -> list[alt.Chart]:
        is_drawn = (estimates["low"] > 0) & np.isfinite(estimates["high"])
        base = plot.data(estimates[is_drawn], "title", "place", "ratio", "low", "high").encode(y)
        whiskers = base.mark_rule(color=colour, yOffset=offset, strokeWidth=1.5)
        points = base.mark_point(color=colour, yOffset=offset, shape=shape, size=50, opacity=1)
        return [
            whiskers.encode(alt.X("low:Q", **axis), alt.X2("high")),
            points.encode(alt.X("ratio:Q", **axis)),
        ]

    numbers = plot.data(rows, "title", "place", "text").mark_text(align="left", fontSize=12)
    no_effect = plot.data(pd.DataFrame({"ratio": [1.0]}), "ratio").mark_rule(color=GREY)
    layers = [
        numbers.encode(y, alt.XValue(350), alt.Text("text:N")),
        no_effect.encode(alt.X("ratio:Q", **axis)),
        *intervals(rows, BLUE, "square", -4 if is_odds else 0),
    ]
    if is_odds:
        crude = rows.copy()
        crude[["ratio", "low", "high"]] = table[["crude", "crude_low", "crude_high"]].to_numpy()
        layers += intervals(crude, GREY, "circle", 5)
    return plot.finish(alt.layer(*layers, width=340, height=_step(rows, 28)))


def _term_in_words(term: Hashable, names: Names) -> str:
    """Reword the column's name in a term such as "age, per 10" or "sex = male against female"."""
    column, per, unit = str(term).rpartition(", per ")
    if column in (names or {}):
        return f"{in_words(column, names)}{per}{unit}"
    return in_words(term, names)


def _labelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Number the rows of a list, and wrap their titles, since a title's end must not be cut off."""
    titles = [textwrap.fill(title, 52) for title in rows["title"]]
    return rows.assign(title=titles, place=range(len(rows)))


def _labels(side: str = "left") -> alt.Y:
    axis = {"orient": side, "ticks": False, "domain": False, "labelLimit": 0, "labelPadding": 6}
    lines = {"labelExpr": _SPLIT_LINES, "labelLineHeight": 13}
    # A label starts at its row's middle, so one of several lines is moved up.
    offset = {"expr": r"-6.5 * (length(split(datum.value, '\n')) - 1)"}
    order = {"field": "place", "op": "min"}
    return alt.Y("title:N", title=None, sort=order, axis=axis | lines | {"labelOffset": offset})


def _step(rows: pd.DataFrame, least: int) -> alt.Step:
    """Give each row the height that the tallest title needs."""
    n_lines = max((title.count("\n") + 1 for title in rows["title"]), default=1)
    return alt.Step(max(least, 13 * n_lines + 5))
