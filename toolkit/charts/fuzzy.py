"""Charts of fuzzy answers, and of the WOWA scores made from them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd

from toolkit.aggregation import CURVES, WOWAClassifier, WOWARegressor
from toolkit.charts.evaluation import roc_with_threshold
from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import GREY, INK, RED, Names, in_words, line_key
from toolkit.evaluation import Evaluation
from toolkit.fuzzy import FuzzySet, LinguisticVariable
from toolkit.tables.explanation import answer_text
from toolkit.tables.types import RowLike
from toolkit.tables.wording import simulated_note

if TYPE_CHECKING:
    pass


def memberships(
    variable: LinguisticVariable | Mapping[str, FuzzySet],
    mark: float | None = None,
    *,
    span: tuple[float, float] | None = None,
    title: str = "Mark on the line",
) -> alt.LayerChart:
    """Plot the membership function of each label, and read off a mark's memberships.

    Parameters
    ----------
    variable : LinguisticVariable or dict
        The variable, or fuzzy sets by label.
    mark : float, optional
        A point on the scale whose memberships are marked and written in the caption.
    span : pair of float, optional
        The ends of the axis. Sets that are given by label, and a scale with no end, need it.
    title : str, default="Mark on the line"
        The title of the horizontal axis.

    Returns
    -------
    LayerChart
        A line for each label.

    Examples
    --------
    >>> from toolkit.fuzzy import FREQUENCY
    >>> memberships(FREQUENCY, 2.7).title.subtitle
    ['2.7 is 0.30 rarely, 0.70 sometimes, which makes a value of 2.70.']
    """
    if not isinstance(variable, LinguisticVariable):
        if span is None:
            raise ValueError("Say where to draw these sets, as in span=(0, 100).")
        variable = LinguisticVariable(variable, *span)
    low, high = span or (variable.low, variable.high)
    if np.isinf(high - low):
        raise ValueError("This variable's line has no end. Give one, as in span=(0, 90).")
    plot = Plot("Membership functions")
    grid = np.linspace(low, high, 161)
    curves = variable.memberships(pd.Series(grid, grid)).melt(ignore_index=False).reset_index()
    x = alt.X("x:Q", title=title, scale={"domain": [low, high]})
    y = alt.Y("y:Q", title="Membership")
    lines = plot.data(curves, x="index", y="value", label="variable").mark_line()
    layers = [lines.encode(x, y, *line_key("label", list(variable.sets)))]
    if mark is not None:
        degrees = variable.memberships(mark).loc[lambda each: each > 0]
        words = ", ".join(f"{degree:.2f} {label}" for label, degree in degrees.items())
        plot.notes.append(
            f"{mark:g} is {words}, which makes a value of {variable.value(mark):.2f}."
        )
        points = plot.data(pd.DataFrame({"x": mark, "y": degrees}), "x", "y")
        layers += [
            points.mark_rule(color=GREY).encode(x),
            points.mark_point(color=INK).encode(x, y),
        ]
    return plot.finish(alt.layer(*layers, width=600, height=200))


def reliability_curves(
    curves: pd.DataFrame | Mapping[str, Sequence[float]] = CURVES, *, names: Names = None
) -> alt.Chart:
    """Plot what each reliability curve makes of an answer from 0 to 1.

    Parameters
    ----------
    curves : DataFrame or dict, default=CURVES
        A WOWA model's `curves_`, or curves by name. Each gives its rise over five equal steps.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    Chart
        A panel for each curve.

    Examples
    --------
    >>> reliability_curves({"high values": [0, 0, 0, 0.5, 0.5]}).data["y"].tolist()
    [0.0, 0.0, 0.0, 0.0, 0.5, 1.0]
    """
    table = curves if isinstance(curves, pd.DataFrame) else pd.DataFrame(curves).T
    heights = np.pad(table.to_numpy().cumsum(axis=1), [(0, 0), (1, 0)])
    labels = [in_words(name, names) for name in table.index]
    rows = pd.DataFrame(
        {
            "name": np.repeat(labels, 6),
            "x": np.tile(np.arange(6) / 5, len(labels)),
            "y": heights.ravel(),
        }
    )
    note = "Where a curve is steep, a change in the answer counts for more."
    plot = Plot("Reliability curves", note)
    panels = alt.Facet(
        "name:N", title=None, sort=labels, columns=4 if names else 5, header={"labelLimit": 240}
    )
    lines = plot.data(rows, *rows).mark_line(point={"size": 20})
    lines = lines.encode(
        alt.X("x:Q", title="Answer (0 to 1)", axis={"tickCount": 2}),
        alt.Y("y:Q", title="Counts as", axis={"tickCount": 2}),
        panels,
    )
    return plot.finish(lines.properties(width=170 if names else 110, height=110))


def answer_shares(
    model: WOWAClassifier | WOWARegressor, row: RowLike, names: Names = None
) -> alt.VConcatChart:
    """Draw one patient's WOWA score, and the proportion of it that each answer gives.

    Parameters
    ----------
    model : WOWAClassifier or WOWARegressor
        A fitted model.
    row : Series, dict or DataFrame of one row
        The patient, whose answers the chart shows.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    VConcatChart
        The score against the threshold, above a bar for each answer.

    Examples
    --------
    >>> from toolkit import aggregation, datasets
    >>> data = datasets.make_apnea()
    >>> model = aggregation.WOWAClassifier(positive="apnea").fit(data.X, data.y)
    >>> answer_shares(model, {}).title.text
    'No answers, so no score.'
    """
    explanation = model.explain(row)
    table = explanation.table
    answered = table["value"].notna()
    note = f"{answered.sum()} of {len(table)} answered."
    if model.simulated_:
        note += " The model learned from simulated patients."
    caution = "For teaching and research. This is not a medical device."
    plot = Plot(explanation.splitlines()[0], note, caution)
    labels = [in_words(name, names) for name in table.index]
    rows = pd.DataFrame({"name": labels, "position": range(len(table))})
    rows["share"] = table["share"].fillna(0).to_numpy()
    rows["text"] = [
        f"{share:.0%}  ({answer_text(answer)})" if known else "blank"
        for share, answer, known in zip(rows["share"], table["answer"], answered, strict=True)
    ]
    x = alt.X("share:Q", title="Proportion of the score", axis={"format": ".0%"})
    base = plot.data(rows, *rows).encode(x, as_listed("name", 260))
    bars = base.mark_bar(), base.mark_text(align="left", dx=4).encode(text="text:N")

    score = pd.DataFrame({"x": [table["points"].sum()], "cut": np.nan})
    on_line = alt.X("x:Q", title="Score", scale={"domain": [0, 1]})
    if hasattr(model, "threshold_"):
        # With few answers, the class follows from the probability and not from the score.
        score["cut"] = model.threshold_
        if answered.any():
            score["x"] = model.predict_proba(model._as_one_row(row))[:, model.place_]
        on_line = on_line.title(f"Probability of {model.positive_}").axis(format="%")
    cut = plot.data(score.dropna(), x="cut").encode(on_line)
    gauge = [
        plot.data(score, "x").mark_bar(height=16).encode(on_line),
        cut.mark_rule(color=RED, strokeWidth=2),
        cut.mark_text(text="threshold", y=-7, color=RED),
    ]
    return plot.finish(
        alt.vconcat(
            alt.layer(*gauge, width=340, height=22),
            alt.layer(*bars, width=340, height=alt.Step(16)),
        )
    )


def genetic_progress(
    model: WOWAClassifier | WOWARegressor,
    beside: Mapping[str, WOWAClassifier | WOWARegressor] | None = None,
) -> alt.LayerChart:
    """Plot the genetic algorithm's training loss by generation.

    Parameters
    ----------
    model : WOWAClassifier or WOWARegressor
        A model that was fitted with learner="genetic".
    beside : dict, optional
        Other fitted models by name, whose final losses are drawn as level lines.

    Returns
    -------
    LayerChart
        The best loss so far, and the mean loss of each generation.

    Examples
    --------
    >>> from toolkit import aggregation, datasets
    >>> data = datasets.make_apnea()
    >>> model = aggregation.WOWAClassifier(learner="genetic").fit(data.X, data.y)
    >>> len(genetic_progress(model).data)
    402
    """
    if model.history_ is None:
        raise ValueError('Only a model with learner="genetic" has generations to draw.')
    history = model.history_.rename(
        columns={"best": "best so far", "mean": "mean of the generation"}
    )
    history = history.assign(**{name: other.loss_ for name, other in (beside or {}).items()})
    plot = Plot(
        "The genetic algorithm's progress",
        simulated_note(model) + "On the training patients.",
    )
    lines = plot.data(
        history.melt(ignore_index=False).reset_index(), "generation", "variable", "value"
    )
    lines = lines.mark_line().encode(
        alt.X("generation:Q", title="Generation"),
        alt.Y("value:Q", title="Loss per patient", scale={"zero": False, "padding": 12}),
        *line_key("variable", list(history)),
    )
    return plot.finish(alt.layer(lines, width=560, height=240))


def tuned_model(model: WOWAClassifier, result: Evaluation, names: Names) -> alt.HConcatChart:
    """Draw a WOWA model's ROC curve and threshold, beside its twelve most important variables."""
    plot = Plot(
        "ROC curve and importances",
        simulated_note(result.predictions) + "The red point is the threshold.",
    )
    top = model.importance_.sort_values(ascending=False, kind="stable")[:12]
    labels = [in_words(name, names) for name in top.index]
    table = pd.DataFrame({"name": labels, "position": range(len(top)), "importance": top.array})
    x = alt.X("importance:Q", title="Proportion of all importance", axis={"format": "%"})
    bars = plot.data(table, *table.columns).mark_bar(color=GREY).encode(as_listed("name", 220), x)
    roc = roc_with_threshold(plot, result, 240)
    return plot.finish(
        alt.hconcat(roc, bars.properties(width=150, height=alt.Step(20)), spacing=24)
    )
