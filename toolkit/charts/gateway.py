"""The one way data gets into a chart, and the one way a chart gets onto a page."""

import base64
import io
import textwrap
from collections.abc import Hashable
from typing import Any

import altair as alt
import pandas as pd
import vl_convert
from altair.utils.schemapi import debug_mode
from PIL import Image

from toolkit.charts.theme import theme
from toolkit.tables.checks import check_columns

MOST_ROWS = 5000
VEGA_LITE = "_".join(alt.SCHEMA_VERSION.split(".")[:2])
_SHARPNESS = 2  # pixels of a picture for each one on the page


class Plot:
    """A chart in the making: take each layer's data from `data`, and end with `finish`.

    Examples
    --------
    >>> table = pd.DataFrame({"Na+ [mmol.L]": [135, 141], "name": ["private", "private"]})
    >>> plot = Plot("Sodium")
    >>> ticks = plot.data(table, x="Na+ [mmol.L]").mark_tick()
    >>> chart = plot.finish(ticks.encode(alt.X("x:Q", title="Na+ [mmol.L]")))
    >>> list(chart.to_dict()["datasets"].values())
    [[{'x': 135}, {'x': 141}]]
    """

    def __init__(self, title: str, *notes: str) -> None:
        self.title, self.notes = title, [note for note in notes if note]

    def data(self, table: pd.DataFrame, **fields: Hashable) -> alt.Chart:
        """A chart that holds these columns alone, under these safe names, and no index."""
        check_columns(table, *fields.values())
        if len(table) > MOST_ROWS:
            note = f"A random {MOST_ROWS:,} of {len(table):,} marks are drawn."
            self.notes += [note] * (note not in self.notes)
            table = table.sample(MOST_ROWS, random_state=0)
        return alt.Chart(pd.DataFrame({safe: table[name].array for safe, name in fields.items()}))

    def finish(self, chart: Any) -> Any:
        lines = [line for note in self.notes for line in textwrap.wrap(note, 110)]
        chart.title = alt.Title(self.title, subtitle=lines or alt.Undefined)
        return chart


def unchecked() -> Any:
    """A context in which Altair does not check each piece of a chart as it is made."""
    return debug_mode(False)


def to_png(chart: Any) -> bytes:
    """A picture of a chart, or of its specification. Nothing is fetched to draw it.

    Examples
    --------
    >>> to_png(alt.Chart(pd.DataFrame({"x": [1]})).mark_tick().encode(x="x"))[1:4]
    b'PNG'
    """
    spec = chart if isinstance(chart, dict) else chart.to_dict()
    return vl_convert.vegalite_to_png(spec, VEGA_LITE, scale=_SHARPNESS, allowed_base_urls=[])


def picture(spec: dict[str, Any], **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A notebook output and its metadata. It holds pixels and a title, and none of the data."""
    image, png = Image.open(io.BytesIO(to_png(spec))), io.BytesIO()
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        png, "PNG"
    )  # a tenth of the size
    title = spec.get("title", "untitled")
    text = f"Chart: {title['text'] if isinstance(title, dict) else title}"
    output = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": text}
    return output, {"image/png": {"width": image.width // _SHARPNESS}}


alt.theme.register("toolkit", enable=alt.theme.active == "default")(theme)
alt.renderers.register("toolkit", picture)
if alt.renderers.active == "default":
    alt.renderers.enable("toolkit")
