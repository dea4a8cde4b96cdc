"""Pictures of a forest's votes, and of the forest study."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import BLUE, CATEGORIES, GREY, INK, RED, marked, outcome_scale
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.wording import listed, simulated_note
from toolkit.trees import ForestClassifier

if TYPE_CHECKING:
    from toolkit.studies import ForestStudy

_DOUBT = 0.2


def forest_votes(forest: ForestClassifier, X: Any, y: Any) -> alt.LayerChart:
    """Each case's votes for the positive class against its other votes. It shows no ids.

    A case is doubtful if its share of the votes is within 20 points of the threshold.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> forest = ForestClassifier().fit(data.X[:500], data.y[:500])
    >>> forest_votes(forest, data.X[500:], data.y[500:]).title.text
    'The votes for 69 cases'
    """
    votes = forest.votes(X)
    plot = Plot(f"The votes for {len(votes):,} cases", simulated_note(X))
    return plot.finish(votes_panel(plot, forest, votes, one_a_row("y", y, votes), 360))


def votes_panel(
    plot: Plot, forest: ForestClassifier, votes: pd.DataFrame, y: pd.Series, side: int
) -> Any:
    if new := [label for label in y.unique().tolist() if label not in forest.classes_.tolist()]:
        raise ValueError(
            f"The forest knows the classes {listed(forest.classes_)}, not {listed(new)}."
        )
    cast = votes.sum(axis=1).to_numpy()
    counts, truth, cast = votes.to_numpy()[cast > 0], y.to_numpy()[cast > 0], cast[cast > 0]
    threshold, own = 0.5 if forest.threshold is None else forest.threshold, counts[:, forest.place_]
    if forest.threshold is None:  # the most votes win, so only the strongest other class matters
        cast = own + np.delete(counts, forest.place_, axis=1).max(axis=1)
    cases = pd.DataFrame({"x": (cast - own).round(), "y": own.round(), "truth": truth.astype(str)})
    cases["doubtful"] = abs(own / cast - threshold) < _DOUBT - 1e-9  # 0.7 - 0.5 is under 0.2
    wrong = forest.classes_[forest.decide(counts / counts.sum(axis=1, keepdims=True))] != truth
    plot.notes.append(
        f"Above the line is called {forest.positive_!r}. Ringed, as within {100 * _DOUBT:.0f} "
        f"points of it: {cases['doubtful'].sum():,} cases, and "
        f"{(cases['doubtful'] & wrong).sum():,} of the {wrong.sum():,} errors."
    )
    cases = cases.drop_duplicates().sort_values([*cases.columns])  # no trace of the file's order
    other = "the strongest other class" if forest.threshold is None else "other classes"
    other = forest.classes_[1 - forest.place_] if len(forest.classes_) == 2 else other
    axes = (
        alt.X("x:Q", title=f"Votes for {other}", axis={"tickMinStep": 1}),
        alt.Y("y:Q", title=f"Votes for {forest.positive_}", axis={"tickMinStep": 1}),
    )
    scale = outcome_scale(forest.classes_.tolist(), forest.positive_)
    look = marked("truth", scale["domain"], scale.get("range", CATEGORIES), title="Truth")
    ray = np.outer([0, cast.max()], [1 - threshold, threshold]) / max(threshold, 1 - threshold)
    line = plot.data(pd.DataFrame(ray, columns=["x", "y"]), "x", "y")
    rings = plot.data(cases[cases["doubtful"]], "x", "y")
    points = plot.data(cases, "x", "y", "truth").mark_point(size=40, stroke=GREY, strokeWidth=0.5)
    return alt.layer(
        line.mark_line(color=GREY, strokeWidth=1).encode(*axes),
        points.encode(*axes, *look),
        rings.mark_point(filled=False, size=150, strokeWidth=0.8, color=INK).encode(*axes),
        width=side,
        height=side,
    )


def importance_panel(plot: Plot, forest: ForestClassifier, n: int = 12) -> Any:
    top = forest.importances_[:n]
    table = pd.DataFrame({"name": map(str, top.index), "place": range(len(top)), "loss": top.array})
    x = alt.X("loss:Q", title="Error added by shuffling it", axis={"format": "%", "tickCount": 3})
    bars = plot.data(table, *table.columns).mark_bar(color=GREY)
    return bars.encode(as_listed("name", 170), x).properties(width=170, height=alt.Step(24))


def accuracy_by_trees(study: "ForestStudy") -> alt.LayerChart:
    """The forest's accuracy as trees are added.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> data = datasets.load_wdbc()
    >>> len(accuracy_by_trees(studies.compare_forest(data.X, data.y, n_repeats=2)).layer)
    2
    """
    plot = Plot(
        "How many trees are enough?",
        simulated_note(study.accuracies)
        + f"The mean of {len(study.accuracies)} splits. The band is ± 1 standard deviation.",
    )
    ticks = [n * 10**power for power in range(5) for n in (1, 2, 5)]
    base = plot.data(study.by_trees.reset_index(), "trees", "accuracy", "low", "high").encode(
        alt.X(
            "trees:Q", title="Trees", scale={"type": "log", "nice": False}, axis={"values": ticks}
        )
    )
    y: dict[str, Any] = {"title": "Accuracy", "scale": {"zero": False}, "axis": {"format": "%"}}
    band = base.mark_area(opacity=0.15).encode(alt.Y("low:Q", **y), y2="high")
    line = base.mark_line().encode(alt.Y("accuracy:Q", **y))
    return plot.finish(alt.layer(band, line, width=620, height=240))


def split_accuracies(study: "ForestStudy", reported: float | None = None) -> alt.LayerChart:
    """Every split's accuracy for each model, and where a `reported` one falls among them.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> data = datasets.load_wdbc()
    >>> split_accuracies(studies.compare_forest(data.X, data.y, n_repeats=2), 0.9855).title.text
    'One split can be lucky'
    """
    plot = Plot(
        "One split can be lucky",
        simulated_note(study.accuracies)
        + "A disc's area counts the splits. Below: the mean and its 95% interval.",
    )
    counts = study.accuracies.round(3).melt().value_counts().reset_index()
    x: dict[str, Any] = {
        "title": "Accuracy",
        "scale": {"zero": False, "padding": 16, "nice": False},
    }
    x["axis"], y = {"format": "%"}, alt.Y("model:N", title=None, sort=list(study.table.index))
    discs = plot.data(counts, "count", model="variable", x="value").mark_circle(
        color=BLUE, yOffset=-6
    )
    size = alt.Size("count:Q", title="Splits", scale={"range": [0, 600]}, legend={"tickCount": 3})
    means = plot.data(
        study.table.reset_index(), "accuracy_high", model="index", x="accuracy", low="accuracy_low"
    )
    layers = [
        discs.encode(alt.X("x:Q", **x), y, size),
        means.mark_rule(color=INK, yOffset=16).encode(alt.X("low:Q", **x), y, x2="accuracy_high"),
        means.mark_point(color=INK, yOffset=16, size=30).encode(alt.X("x:Q", **x), y),
    ]
    if reported is not None:
        share = study.reaching(reported).iloc[0]
        plot.notes.append(f"The red line is {reported:.2%}: {share:.0%} of the forests reach it.")
        rule = plot.data(pd.DataFrame({"x": [reported]}), "x").mark_rule(color=RED, strokeWidth=2)
        layers.append(rule.encode(alt.X("x:Q", **x)))
    return plot.finish(alt.layer(*layers, width=580, height=54 * len(study.table)))
