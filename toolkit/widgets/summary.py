"""An explorer's main numbers: above the live chart, and in the picture that a notebook saves."""

import json
import math
import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from toolkit.charts.theme import CAPTION
from toolkit.tables.wording import percent

# The label and the format of each row of an evaluation's metrics.
_METRICS = {
    "auc": ("AUC", ".2f"),
    "sensitivity": ("Sensitivity", ".0%"),
    "specificity": ("Specificity", ".0%"),
    "accuracy": ("Accuracy", ".0%"),
    "baseline_accuracy": ("Baseline accuracy", ".0%"),
    "mae": ("Mean absolute error", ".3g"),
    "baseline_mae": ("Error of the median", ".3g"),
    "r": ("Correlation", ".2f"),
}


@dataclass(frozen=True)
class Metric:
    """One large labelled number above an explorer's chart.

    Parameters
    ----------
    label : str
        What is measured.
    value : float
        The estimate. NaN is shown as a dash.
    low, high : float, default=NaN
        The ends of its 95% interval, if it has one.
    layout : str, default=".2f"
        How the numbers are written, as for `format`.
    note : str, default=""
        A few words to show if there is no interval.

    Examples
    --------
    >>> metric = Metric("Sensitivity", 0.81, 0.72, 0.88, ".0%")
    >>> metric.value_text, metric.detail
    ('81%', '72% to 88%')
    """

    label: str
    value: float
    low: float = math.nan
    high: float = math.nan
    layout: str = ".2f"
    note: str = ""

    def _write(self, number: float) -> str:
        if math.isnan(number):
            return "–"
        return percent(number) if self.layout == ".0%" else format(number, self.layout)

    @property
    def value_text(self) -> str:
        """The estimate as it is shown."""
        return self._write(self.value)

    @property
    def detail(self) -> str:
        """The interval, or else the note."""
        if math.isnan(self.low):
            return self.note
        return f"{self._write(self.low)} to {self._write(self.high)}"


def metrics_of(table: pd.DataFrame, *names: str) -> list[Metric]:
    """Take these rows of an evaluation's `metrics`, under their usual labels."""
    metrics = []
    for name in names:
        label, layout = _METRICS[name]
        value, low, high = table.loc[name, ["value", "low", "high"]]
        metrics.append(Metric(label, value, low, high, layout))
    return metrics


@dataclass(frozen=True, eq=False)
class Summary:
    """What an explorer shows above its chart.

    Parameters
    ----------
    metrics : list of Metric
        The main numbers. Give the same ones in every state, so that the chart does not move.
    caption : str, default=""
        What they were computed on.
    confusion : DataFrame or None, default=None
        Counts with the true classes down and the predicted ones across.
    positive : class label or None, default=None
        The class that the confusion matrix sets against all the others.
    selection : str, default=""
        One short line about what is selected.

    Examples
    --------
    >>> counts = pd.DataFrame([[40, 10], [5, 45]], ["ill", "well"], ["ill", "well"])
    >>> Summary([Metric("Accuracy", 0.85)], confusion=counts, positive="ill").lines
    ['True positives 40, false negatives 10, false positives 5, true negatives 45.']
    """

    metrics: Sequence[Metric] = ()
    caption: str = ""
    confusion: pd.DataFrame | None = None
    positive: Hashable = None
    selection: str = ""

    @property
    def lines(self) -> list[str]:
        """All but the metrics, as sentences."""
        lines = [self.caption]
        if self.confusion is not None:
            lines.append(
                "True positives {}, false negatives {}, false positives {}, "
                "true negatives {}.".format(*_four_counts(self.confusion, self.positive))
            )
        return [line for line in [*lines, self.selection] if line]


def _four_counts(confusion: pd.DataFrame, positive: Hashable) -> list[str]:
    """The true positives, false negatives, false positives and true negatives."""
    counts = confusion.to_numpy()
    is_case = confusion.index == positive
    is_predicted = confusion.columns == positive
    return [
        f"{counts[rows][:, columns].sum():,.0f}"
        for rows in (is_case, ~is_case)
        for columns in (is_predicted, ~is_predicted)
    ]


def _confusion_html(confusion: pd.DataFrame, positive: Hashable) -> str:
    others = [label for label in confusion.index if label != positive]
    yes = escape(str(positive))
    no = escape(str(others[0])) if len(others) == 1 else "other"
    true_positives, false_negatives, false_positives, true_negatives = _four_counts(
        confusion, positive
    )
    return f"""<table class="toolkit-confusion" aria-label="Confusion matrix">
<tr><th></th><th scope="col">Predicted {yes}</th><th scope="col">Predicted {no}</th></tr>
<tr><th scope="row">Actual {yes}</th>
<td class="toolkit-correct" title="True positives">{true_positives}</td>
<td title="False negatives">{false_negatives}</td></tr>
<tr><th scope="row">Actual {no}</th>
<td title="False positives">{false_positives}</td>
<td class="toolkit-correct" title="True negatives">{true_negatives}</td></tr></table>"""


def summary_html(summary: Summary) -> str:
    """Write the row of metrics, the confusion matrix and the captions."""
    tiles = [
        f'<div class="toolkit-metric"><span>{escape(metric.label)}</span>'
        f"<b>{escape(metric.value_text)}</b><span>{escape(metric.detail)}</span></div>"
        for metric in summary.metrics
    ]
    if summary.confusion is not None:
        tiles.append(_confusion_html(summary.confusion, summary.positive))
    parts = []
    if tiles:
        parts.append(f'<div class="toolkit-metrics">{"".join(tiles)}</div>')
    if summary.caption:
        parts.append(f'<p class="toolkit-caption">{escape(summary.caption)}</p>')
    if summary.selection:
        parts.append(f'<p class="toolkit-selection">{escape(summary.selection)}</p>')
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>' if parts else ""


def saved_spec(spec: str, summary: Summary, settings: str) -> dict[str, Any]:
    """Put the settings and the summary above a chart's specification, for the saved picture."""
    chart = json.loads(spec)
    page = {key: chart.pop(key) for key in ("config", "datasets", "params") if key in chart}
    chart.pop("$schema", None)
    texts = []

    def write(text: str, x: int, y: int, size: int = 12, **look: str) -> None:
        mark = {"type": "text", "text": text, "x": x, "y": y, "fontSize": size}
        texts.append({"mark": mark | {"align": "left", "baseline": "top"} | look})

    y = 0
    for line in textwrap.wrap(settings, 115, max_lines=8, placeholder=" …"):
        write(line, 0, y)
        y += 16
    x = 0
    for metric in summary.metrics:
        write(metric.label, x, y + 8, color=CAPTION)
        write(metric.value_text, x, y + 23, 24, fontWeight="bold")
        write(metric.detail, x, y + 49, color=CAPTION)
        x += max(120, 7 * len(metric.label) + 15)
    if summary.metrics:
        y += 70
    for sentence in summary.lines:
        for line in textwrap.wrap(sentence, 115):
            write(line, 0, y, color=CAPTION)
            y += 16
    if not texts:
        return page | chart
    header = {
        "data": {"values": [{}]},
        "layer": texts,
        "width": 1,
        "height": y,
        "view": {"stroke": None},
    }
    return page | {"vconcat": [header, chart], "spacing": 10, "bounds": "full"}
