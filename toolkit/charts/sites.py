"""A model's results at each hospital."""

from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, GREY, RED
from toolkit.tables.checks import FEWEST_SHOWN
from toolkit.tables.wording import counted, simulated_note

if TYPE_CHECKING:
    from toolkit.evaluation import Evaluation

# Each panel's title, the value that a line marks, and the widest range that it draws.
_PANELS = {
    "auc": ("AUC", 0.5, (0.0, 1.0)),
    "slope": ("Calibration slope", 1.0, (-0.5, 3.0)),
    "observed_over_expected": ("Observed / expected events", 1.0, (0.0, 4.0)),
    "mae": ("Mean absolute error", None, (0.0, np.inf)),
    "r": ("Correlation with the truth", 0.0, (-1.0, 1.0)),
}


def by_site(result: "Evaluation", most: int = 20) -> alt.HConcatChart:
    """Draw each site's metrics with their intervals, above those of all sites together.

    Parameters
    ----------
    result : Evaluation
        As returned by `evaluate`, `evaluate_fitted` or `evaluate_risks` with `sites`.
    most : int, default=20
        The number of sites to draw, the largest first. One of under five patients is never drawn.

    Returns
    -------
    Chart
        A panel for each metric, with a row for each site.

    Examples
    --------
    >>> from toolkit import evaluation
    >>> risks, died = [0.1, 0.6, 0.4, 0.8] * 5, [0, 0, 1, 1] * 5
    >>> result = evaluation.evaluate_risks(risks, died, sites=["north"] * 12 + ["south"] * 8)
    >>> by_site(result).title.text
    'Results at 2 sites'
    """
    if result.by_site is None:
        raise ValueError("This result has no sites. Pass sites= to evaluate.")
    sites = result.by_site[:-1]
    largest = sites[sites["patients"] >= FEWEST_SHOWN].nlargest(most, "patients")
    table = pd.concat([largest, result.by_site[-1:]])
    labels = [f"{site} (n = {n:,})" for site, n in table["patients"].items()]
    table = table.assign(site=labels, colour=[BLUE] * len(largest) + [RED])

    plot = Plot(
        f"Results at {counted(len(sites), 'site')}",
        simulated_note(result.by_site) + "Lines are 95% intervals, cut off at the panel's edge.",
    )
    if len(largest) < len(sites):
        plot.notes.append(f"The {len(largest)} largest sites are drawn. The last row is of all.")

    panels: list[alt.LayerChart | alt.FacetChart] = []
    for metric in (metric for metric in _PANELS if metric in table):
        title, reference, limits = _PANELS[metric]
        ends = table[[f"{metric}_low", f"{metric}_high"]].clip(*limits)
        rows = table.assign(
            value=table[metric].where(table[metric].between(*limits)),
            low=ends.iloc[:, 0],
            high=ends.iloc[:, 1],
        )
        axis = None if panels else alt.Axis(ticks=False, labelLimit=260)
        y = alt.Y("site:N", title=None, scale=alt.Scale(domain=labels), axis=axis)
        scale = alt.Scale(zero=False, padding=8, nice=False)
        base = plot.data(rows, "site", "colour", "value", "low", "high")
        base = base.encode(y, alt.Color("colour:N", scale=None))
        layers = [
            base.mark_rule().encode(
                alt.X("low:Q", title=title, scale=scale, axis=alt.Axis(tickCount=4)), x2="high"
            ),
            base.mark_point(filled=True, opacity=1, size=50).encode(alt.X("value:Q")),
        ]
        if reference is not None:
            line = plot.data(pd.DataFrame({"value": [reference]}), "value")
            layers.append(line.mark_rule(color=GREY, strokeDash=[4, 3]).encode(alt.X("value:Q")))
        panels.append(alt.layer(*layers, width=180, height=alt.Step(22)))
    return plot.finish(alt.hconcat(*panels, spacing=24))
