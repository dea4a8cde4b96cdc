"""Charts of fuzzy answers, and of the WOWA scores made from them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.aggregation import CURVES
from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import GREY, INK, RED, Names, in_words, line_key
from toolkit.fuzzy import FuzzySet, LinguisticVariable
from toolkit.tables.explanation import answer_text

if TYPE_CHECKING:
    pass


def memberships(
    variable: LinguisticVariable | Mapping[str, FuzzySet],
    mark: float | None = None,
    *,
    span: tuple[float, float] | None = None,
    title: str = "Mark on the line",
) -> alt.LayerChart:
    """The curve of each label, and the memberships of a mark. Named sets need a `span` to draw.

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
    grid, plot = np.linspace(low, high, 161), Plot("Membership functions")
    curves = variable.memberships(pd.Series(grid, grid)).melt(ignore_index=False).reset_index()
    x, y = (
        alt.X("x:Q", title=title, scale={"domain": [low, high]}),
        alt.Y("y:Q", title="Membership"),
    )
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


def reliability_curves(curves: Any = CURVES, *, names: Names = None) -> alt.Chart:
    """What each curve makes of a value. It takes named curves, or a model's `curves_`.

    Examples
    --------
    >>> len(reliability_curves().data)
    30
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
    plot = Plot(
        "Reliability curves", "Where a curve is steep, a change in the answer counts for more."
    )
    lines = (
        plot.data(rows, *rows)
        .mark_line(point={"size": 20})
        .encode(
            alt.X("x:Q", title="Answer (0 to 1)", axis={"tickCount": 2}),
            alt.Y("y:Q", title="Counts as", axis={"tickCount": 2}),
            alt.Facet(
                "name:N",
                title=None,
                sort=labels,
                columns=4 if names else 5,
                header={"labelLimit": 240},
            ),
        )
    )
    return plot.finish(lines.properties(width=170 if names else 110, height=110))


def answer_shares(model: Any, row: Any, names: Names = None) -> alt.VConcatChart:
    """One patient's WOWA score, and each answer's share of it. It shows that patient's answers.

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
    plot = Plot(
        explanation.splitlines()[0],
        f"{answered.sum()} of {len(table)} answered."
        + " The model learned from simulated patients." * model.simulated_,
        "For teaching and research. This is not a medical device.",
    )
    rows = pd.DataFrame(
        {"name": [in_words(n, names) for n in table.index], "place": range(len(table))}
    )
    rows["share"] = table["share"].fillna(0).to_numpy()
    rows["text"] = [
        f"{share:.0%}  ({answer_text(answer)})" if known else "blank"
        for share, answer, known in zip(rows["share"], table["answer"], answered, strict=True)
    ]
    x = alt.X("share:Q", title="Share of the score", axis={"format": ".0%"})
    base = plot.data(rows, *rows).encode(x, as_listed("name", 260))
    bars = base.mark_bar(), base.mark_text(align="left", dx=4).encode(text="text:N")

    score = pd.DataFrame(
        {"x": [table["points"].sum()], "cut": np.clip(getattr(model, "cut_", np.nan), 0, 1)}
    )
    on_line = alt.X("x:Q", title=None, scale={"domain": [0, 1]})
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


def genetic_progress(model: Any, beside: Mapping[str, Any] | None = None) -> alt.LayerChart:
    """The genetic algorithm's loss by generation, `beside` that of other named, fitted models.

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
        "Simulated data. " * model.simulated_ + "On the training patients.",
    )
    lines = plot.data(
        history.melt(ignore_index=False).reset_index(), "generation", "variable", "value"
    )
    lines = lines.mark_line().encode(
        alt.X("generation:Q", title="Generation"),
        alt.Y("value:Q", title="Loss for each patient", scale={"zero": False, "padding": 12}),
        *line_key("variable", list(history)),
    )
    return plot.finish(alt.layer(lines, width=560, height=240))
