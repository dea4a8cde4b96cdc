"""The one way data gets into a chart, and the one way a chart gets onto a page."""

import base64
import io
import json
import textwrap
import threading
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, Self

import altair as alt
import pandas as pd
import vl_convert
from altair.utils.schemapi import debug_mode
from PIL import Image

from toolkit.charts.theme import theme
from toolkit.tables.checks import check_columns

MOST_ROWS = 5000
_SHARPNESS = 2  # pixels of a picture for each one on the page
_hurried, _one_at_a_time = ContextVar("hurried", default=False), threading.Lock()


class _Draft(alt.Chart):
    """A chart that is used once, without two steps that take most of Altair's time."""

    def __deepcopy__(self, _: Any) -> Self:  # each layering would copy every setting twice
        return self.copy(deep=["encoding"])

    def encode(self, *channels: Any, **named: Any) -> Self:  # it would search all of its classes
        for name, field in named.items():
            if isinstance(field, str):
                named[name] = getattr(alt, name[0].upper() + name[1:])(field)
        return super().encode(*channels, **named)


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

    def __init__(self, title: str, *notes: str, most: int = MOST_ROWS) -> None:
        self.title, self.most = title, most
        self.notes = [note for note in notes if note]

    def data(self, table: pd.DataFrame, *safe: str, **fields: Hashable) -> alt.Chart:
        """A chart that holds these columns alone, under these safe names, and no index."""
        fields = {name: name for name in safe} | fields
        check_columns(table, *fields.values())
        if len(table) > self.most:
            note = f"A random {self.most:,} of {len(table):,} marks are drawn."
            self.notes += [note] * (note not in self.notes)
            table = table.sample(self.most, random_state=0)
        columns = {safe: table[name].array for safe, name in fields.items()}
        return (_Draft if _hurried.get() else alt.Chart)(pd.DataFrame(columns))

    def finish(self, chart: Any) -> Any:
        lines = [line for note in self.notes for line in textwrap.wrap(note, 110)]
        chart.title = alt.Title(self.title, subtitle=lines or alt.Undefined)
        return chart


def as_listed(field: str, limit: int = 130) -> alt.Y:
    """Rows of labels, in the order of the field "place"."""
    axis = {"ticks": False, "domain": False, "labelLimit": limit, "labelPadding": 5}
    return alt.Y(f"{field}:N", title=None, sort={"field": "place", "op": "min"}, axis=axis)


def quick_spec(draw: Callable[[], Any]) -> str:
    """Make a chart and give its JSON, for a control that must answer at once.

    Altair would spend most of the time checking each piece, and copying the tables' rows.
    """
    tables: list[str] = []

    def set_aside(table: pd.DataFrame) -> dict[str, str]:
        rows = table.to_json(orient="records", date_format="iso", double_precision=15)
        tables.append(f'"table{len(tables)}": {rows}')
        return {"name": f"table{len(tables) - 1}"}

    token = _hurried.set(True)
    try:
        with debug_mode(False):
            chart = draw()
    finally:
        _hurried.reset(token)
    with _one_at_a_time, debug_mode(False):
        alt.data_transformers.register("toolkit", set_aside)
        with alt.data_transformers.enable("toolkit"):
            frame = json.dumps(chart.to_dict(validate=False))
    return f'{frame[:-1]}, "datasets": {{{", ".join(tables)}}}}}'


def vega_lite_version() -> str:
    """The version of Vega-Lite that Altair writes, such as "6.4", if vl-convert can draw it."""
    needed = ".".join(alt.SCHEMA_VERSION.removeprefix("v").split(".")[:2])
    available = vl_convert.get_vegalite_versions()
    if needed not in available:
        raise RuntimeError(
            f"Charts cannot be drawn: Altair {alt.__version__} writes Vega-Lite {needed}, but the "
            f"installed vl-convert-python draws only {', '.join(available)}. Run "
            "'python -m pip install --upgrade vl-convert-python' and restart the kernel. If that "
            "does not help, install an earlier version of Altair."
        )
    return needed


def to_png(chart: Any) -> bytes:
    """A picture of a chart, or of its specification. Nothing is fetched to draw it.

    Examples
    --------
    >>> to_png(alt.Chart(pd.DataFrame({"x": [1]})).mark_tick().encode(x="x"))[1:4]
    b'PNG'
    """
    spec = chart if isinstance(chart, dict) else chart.to_dict()
    return vl_convert.vegalite_to_png(
        spec, vega_lite_version(), scale=_SHARPNESS, allowed_base_urls=[]
    )


def to_svg(chart: Any) -> str:
    """The same as a drawing, for a journal. It holds marks and labels, and no table.

    Examples
    --------
    >>> to_svg(alt.Chart(pd.DataFrame({"x": [1]})).mark_tick().encode(x="x"))[:4]
    '<svg'
    """
    return vl_convert.vegalite_to_svg(chart.to_dict(), vega_lite_version(), allowed_base_urls=[])


def picture(spec: dict[str, Any], **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A notebook output and its metadata. It holds pixels and a title, and none of the data."""
    image, png = Image.open(io.BytesIO(to_png(spec))), io.BytesIO()
    # With a palette it is a tenth of the size.
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(png, "PNG")
    title = spec.get("title", "untitled")
    text = f"Chart: {title['text'] if isinstance(title, dict) else title}"
    output = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": text}
    return output, {"image/png": {"width": image.width // _SHARPNESS}}


alt.theme.register("toolkit", enable=alt.theme.active == "default")(theme)
alt.renderers.register("toolkit", picture)
if alt.renderers.active == "default":
    alt.renderers.enable("toolkit")
