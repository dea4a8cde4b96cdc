"""Charts of the time to an event."""

from typing import TYPE_CHECKING, Any

import altair as alt
import pandas as pd

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import line_key
from toolkit.tables.wording import p_text, simulated_note

if TYPE_CHECKING:
    from toolkit.survival import Survival


def survival_curves(
    result: "Survival", unit: str = "", *, title: str = "Still without the event"
) -> alt.LayerChart:
    """Kaplan-Meier curves with their 95% bands. `title` says what the height means.

    Examples
    --------
    >>> from toolkit.survival import kaplan_meier
    >>> survival_curves(kaplan_meier([1, 2], [True, False]), "days").title.text
    'Survival'
    """
    test = f" Log-rank {p_text(result.p)}." * pd.notna(result.p)
    plot = Plot("Survival", f"{simulated_note(result.table)}Bands are 95% intervals.{test}")
    names = {group: f"{group} (n = {n:,})" for group, n in result.table["patients"].items()}
    curves = result.curves.assign(group=result.curves["group"].map(names))
    curves = curves.drop_duplicates(["group", "time"], keep="last")
    by = result.table.index.name
    colour, dash = line_key("group", [*names.values()], by and str(by))
    y: dict[str, Any] = {"title": title, "axis": {"format": ".0%"}}
    base = plot.data(curves, "group", "time", "survival", "low", "high")
    base = base.encode(alt.X("time:Q", title=f"Time ({unit})" if unit else "Time"))
    band = base.mark_area(interpolate="step-after", opacity=0.15)
    lines = base.mark_line(interpolate="step-after").encode(alt.Y("survival:Q", **y), colour, dash)
    return plot.finish(
        alt.layer(band.encode(alt.Y("low:Q", **y), colour, y2="high"), lines, width=560, height=260)
    )
