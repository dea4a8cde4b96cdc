"""Pictures of a forest's votes, and of the forest study."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot, as_listed
from toolkit.charts.theme import (
    BLUE,
    CATEGORIES,
    GREY,
    INK,
    RED,
    Names,
    in_words,
    marked,
    outcome_scale,
)
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import counted, listed, simulated_note
from toolkit.trees import ForestClassifier

if TYPE_CHECKING:
    from toolkit.studies import ForestStudy

_CLOSE = 0.2  # a case is circled if its proportion of the votes is this close to the threshold
_MOST_LABELLED = 9  # with up to this many votes for a case, each mark has its count beside it


def forest_votes(forest: ForestClassifier, X: TableLike, y: ColumnLike) -> alt.LayerChart:
    """Plot each case's votes for the positive class against its other votes.

    Cases of one class with the same votes share a mark, whose area counts them. Those less than 20
    percentage points from the threshold are circled. The chart holds no ids.

    Parameters
    ----------
    forest : ForestClassifier
        A fitted forest.
    X : DataFrame or array of shape (n_rows, n_columns)
        Cases that it was not fitted on.
    y : array-like of shape (n_rows,)
        Their true classes.

    Returns
    -------
    LayerChart
        The votes, and the line of the threshold.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> forest = ForestClassifier(calibrate=False).fit(data.X[:500], data.y[:500])
    >>> forest_votes(forest, data.X[500:], data.y[500:]).title.text
    'The votes for 69 cases'
    """
    votes = forest.votes(X)
    plot = Plot(f"The votes for {counted(len(votes), 'case')}", simulated_note(X))
    if forest.calibration_ is not None:
        plot.notes.append("This is by the votes. The forest itself predicts by calibrated risks.")
    return plot.finish(_votes_panel(plot, forest, votes, one_a_row("y", y, votes), 360))


def votes_and_importances(
    forest: ForestClassifier, y: pd.Series, names: Names, note: str
) -> alt.HConcatChart:
    """Draw a forest's out-of-bag votes beside its twelve most important variables."""
    plot = Plot("Out-of-bag votes and permutation importance", simulated_note(forest), note)
    votes = _votes_panel(plot, forest, forest.oob_votes_, y, 300)
    top = forest.importances_[:12]
    labels = [in_words(name, names) for name in top.index]
    table = pd.DataFrame({"name": labels, "position": range(len(top)), "error": top.array})
    x = alt.X("error:Q", title="Error added by shuffling", axis={"format": "%", "tickCount": 3})
    bars = plot.data(table, *table.columns).mark_bar(color=GREY)
    bars = bars.encode(as_listed("name", 170), x).properties(width=130, height=alt.Step(24))
    return plot.finish(alt.hconcat(votes, bars, spacing=24))


def _cases(forest: ForestClassifier, votes: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Give each case's votes against ("x") and for ("y") the positive class, and its fate."""
    unknown = [label for label in y.unique().tolist() if label not in forest.classes_.tolist()]
    if unknown:
        raise ValueError(
            f"The forest knows the classes {listed(forest.classes_)}, not {listed(unknown)}."
        )
    has_votes = votes.to_numpy().any(axis=1)
    counts = votes.to_numpy()[has_votes]
    truth = y.to_numpy()[has_votes]
    positive = forest.classes_.tolist().index(forest.positive_)
    in_favour = counts[:, positive]
    others = np.delete(counts, positive, axis=1)
    # With no threshold the most votes win, so only the strongest other class matters.
    against = others.max(axis=1) if forest.threshold is None else others.sum(axis=1)
    distance = np.abs(in_favour / (in_favour + against) - _threshold(forest))
    predicted = forest.classes_[forest.decide(counts / counts.sum(axis=1, keepdims=True))]
    return pd.DataFrame(
        {
            "x": against.round(),
            "y": in_favour.round(),
            "truth": truth.astype(str),
            "close": distance < _CLOSE - 1e-9,  # so that rounding errors decide nothing
            "wrong": predicted != truth,
        }
    )


def _threshold(forest: ForestClassifier) -> float:
    return 0.5 if forest.threshold is None else forest.threshold


def _votes_panel(
    plot: Plot, forest: ForestClassifier, votes: pd.DataFrame, y: pd.Series, side: int
) -> Any:
    cases = _cases(forest, votes, y)
    plot.notes.append(
        f"Cases on or above the line are classified as “{forest.positive_}”. A mark's area counts "
        f"its cases. Circled: {counted(cases['close'].sum(), 'case')} less than "
        f"{100 * _CLOSE:.0f} percentage points from the threshold. They include "
        f"{(cases['close'] & cases['wrong']).sum():,} of the {cases['wrong'].sum():,} "
        "misclassified."
    )
    scale = outcome_scale(forest.classes_.tolist(), forest.positive_)
    classes = scale["domain"]
    most_votes = max(cases["x"].max(), cases["y"].max())
    spacing = side / (most_votes + 1)  # pixels from one vote to the next
    is_coarse = most_votes <= _MOST_LABELLED

    # The classes stand side by side, and small marks lie on large ones, so none hides another.
    marks = cases.groupby(["x", "y", "truth"]).size().rename("count").reset_index()
    marks = marks.sort_values("count", ascending=False, kind="stable")
    step = max(min(spacing / len(classes), 26), 5)
    marks["shift"] = step * (marks["truth"].map(classes.index) - (len(classes) - 1) / 2)
    largest = step**2 if is_coarse else 200
    marks["size"] = (largest * marks["count"] / max(marks["count"].max(), 8)).clip(lower=22)

    others = [label for label in forest.classes_ if label != forest.positive_]
    other = "the strongest other class" if forest.threshold is None else "other classes"
    margin = max(0.5, 0.03 * most_votes)
    look: dict[str, Any] = {
        "scale": {"domain": [-margin, most_votes + margin], "nice": False},
        "axis": {"tickMinStep": 1, "format": "d"},
    }
    axes = (
        alt.X("x:Q", title=f"Votes for {others[0] if len(others) == 1 else other}", **look),
        alt.Y("y:Q", title=f"Votes for {forest.positive_}", **look),
    )
    threshold = _threshold(forest)
    ends = np.outer([0, most_votes], [1 - threshold, threshold]) / max(threshold, 1 - threshold)
    line = plot.data(pd.DataFrame(ends, columns=["x", "y"]), "x", "y")
    rings = plot.data(cases[cases["close"]].groupby(["x", "y"]).size().reset_index(), "x", "y")
    ring_size = (0.9 * len(classes) * step) ** 2 if is_coarse else 150
    points = plot.data(marks, *marks.columns)
    shift = alt.ExprRef("datum.shift")
    layers = [
        line.mark_line(color=GREY, strokeWidth=1).encode(*axes),
        points.mark_point(stroke=GREY, strokeWidth=0.5, xOffset=shift).encode(
            *axes,
            *marked("truth", classes, scale.get("range", CATEGORIES), title="True class"),
            alt.Size("size:Q", scale=None),
            tooltip=[alt.Tooltip("truth:N", title="True class"), alt.Tooltip("count:Q")],
        ),
        rings.mark_point(filled=False, size=ring_size, strokeWidth=0.8, color=INK).encode(*axes),
    ]
    if is_coarse:
        above = alt.ExprRef("-7 - sqrt(datum.size) / 2")
        layers.append(points.mark_text(dx=shift, dy=above).encode(*axes, text="count:Q"))
    return alt.layer(*layers, width=side, height=side)


def accuracy_by_trees(study: "ForestStudy") -> alt.LayerChart:
    """Plot a forest's accuracy as trees are added.

    Parameters
    ----------
    study : ForestStudy
        As returned by `studies.compare_forest`.

    Returns
    -------
    LayerChart
        The mean accuracy over the splits, in a band of one standard deviation.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> data = datasets.load_wdbc()
    >>> accuracy_by_trees(studies.compare_forest(data.X, data.y, n_repeats=2)).title.subtitle
    ['The mean of 2 splits. The band is ± 1 standard deviation.']
    """
    splits = counted(len(study.accuracies), "split")
    note = f"The mean of {splits}. The band is ± 1 standard deviation."
    plot = Plot("How many trees are enough?", simulated_note(study.accuracies) + note)
    ticks = [n * 10**power for power in range(5) for n in (1, 2, 5)]
    x = alt.X(
        "trees:Q", title="Trees", scale={"type": "log", "nice": False}, axis={"values": ticks}
    )
    y: dict[str, Any] = {"title": "Accuracy", "scale": {"zero": False}, "axis": {"format": "%"}}
    base = plot.data(study.by_trees.reset_index(), "trees", "accuracy", "low", "high").encode(x)
    band = base.mark_area(opacity=0.15).encode(alt.Y("low:Q", **y), y2="high")
    line = base.mark_line().encode(alt.Y("accuracy:Q", **y))
    return plot.finish(alt.layer(band, line, width=620, height=240))


def split_accuracies(study: "ForestStudy", reported: float | None = None) -> alt.LayerChart:
    """Plot every split's accuracy for each model.

    Parameters
    ----------
    study : ForestStudy
        As returned by `studies.compare_forest`.
    reported : float, optional
        An accuracy from elsewhere, such as a paper, to draw as a line.

    Returns
    -------
    LayerChart
        A row of discs for each model, above its mean and 95% interval.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> data = datasets.load_wdbc()
    >>> split_accuracies(studies.compare_forest(data.X, data.y, n_repeats=2), 1).title.subtitle[1]
    'The red line is 100.00%: 50% of the forests reach it.'
    """
    note = "A disc's area counts the splits. Below: the mean and its 95% interval."
    plot = Plot("One split can be lucky", simulated_note(study.accuracies) + note)
    x: dict[str, Any] = {
        "title": "Accuracy",
        "scale": {"zero": False, "padding": 16, "nice": False},
        "axis": {"format": "%"},
    }
    y = alt.Y("model:N", title=None, sort=list(study.table.index))
    counts = study.accuracies.round(3).melt().value_counts().reset_index()
    discs = plot.data(counts, "count", model="variable", x="value")
    size = alt.Size("count:Q", title="Splits", scale={"range": [0, 600]}, legend={"tickCount": 3})
    table = study.table.rename_axis("model").reset_index()
    means = plot.data(table, "model", x="accuracy", low="accuracy_low", high="accuracy_high")
    layers = [
        discs.mark_circle(color=BLUE, yOffset=-6).encode(alt.X("x:Q", **x), y, size),
        means.mark_rule(color=INK, yOffset=16).encode(alt.X("low:Q", **x), y, x2="high"),
        means.mark_point(color=INK, yOffset=16, size=30).encode(alt.X("x:Q", **x), y),
    ]
    if reported is not None:
        reaching = study.reaching(reported).iloc[0]
        plot.notes.append(
            f"The red line is {reported:.2%}: {reaching:.0%} of the forests reach it."
        )
        rule = plot.data(pd.DataFrame({"x": [reported]}), "x").mark_rule(color=RED, strokeWidth=2)
        layers.append(rule.encode(alt.X("x:Q", **x)))
    return plot.finish(alt.layer(*layers, width=580, height=54 * len(study.table)))
