"""The one way data gets into a chart, and the one way a chart gets onto a page."""

import base64
import io
import json
import multiprocessing
import operator
import os
import re
import textwrap
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from multiprocessing.util import Finalize
from typing import Any, Self, TypeVar, cast

import altair as alt
import pandas as pd
import vl_convert
from altair.utils.schemapi import debug_mode
from joblib.externals.loky import ProcessPoolExecutor
from PIL import Image

from toolkit.charts.theme import theme
from toolkit.runtime.orphans import end_with
from toolkit.tables.checks import check_columns

MOST_ROWS = 5000
_SHARPNESS = 2  # pixels of a picture for each one on the page
_IDLE_SECONDS = 120  # after which a process that draws pictures ends
_is_draft = ContextVar("is_draft", default=False)
_data_transformer_lock = threading.Lock()
_worker_lock = threading.Lock()
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+−")
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+−")

Finished = TypeVar("Finished", bound=alt.TopLevelMixin)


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

    Parameters
    ----------
    title : str
        The chart's title.
    *notes : str
        Sentences for its caption. Empty ones are dropped, and more can be appended to `notes`.
    most : int, default=5000
        A layer of more rows than this is sampled at random, and the caption says so.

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
        self.title = title
        self.most = most
        self.notes = [note for note in notes if note]

    def data(self, table: pd.DataFrame, *safe: str, **fields: Hashable) -> alt.Chart:
        """Begin a layer that holds only these columns of a table, and not its index.

        Parameters
        ----------
        table : DataFrame
            The rows to draw.
        *safe : str
            Columns whose names are plain words, which keep those names.
        **fields : column name
            The other columns, each under a plain name. Vega-Lite would misread "a.b" or "a[0]".

        Returns
        -------
        Chart
            A chart that has yet to be given its mark and its encoding.
        """
        fields = {name: name for name in safe} | fields
        check_columns(table, *fields.values())
        if len(table) > self.most:
            note = f"A random {self.most:,} of {len(table):,} marks are drawn."
            if note not in self.notes:
                self.notes.append(note)
            table = table.sample(self.most, random_state=0)
        rows = pd.DataFrame({field: table[name].array for field, name in fields.items()})
        return _Draft(rows) if _is_draft.get() else alt.Chart(rows)

    def finish(self, chart: Finished | alt.FacetChart) -> Finished:
        """Give a chart the title and the caption.

        Parameters
        ----------
        chart : Altair chart
            The layers or panels, put together.

        Returns
        -------
        Altair chart
            The same chart.
        """
        lines = [line for note in self.notes for line in textwrap.wrap(note, 110)]
        chart["title"] = alt.Title(self.title, subtitle=lines or alt.Undefined)  # type: ignore[index]
        return cast(Finished, chart)  # Altair declares that any layering may give a FacetChart


def as_listed(field: str, limit: int = 130, *, fixed: bool = False) -> alt.Y:
    """Make an axis of labels in the order of the field "position".

    A `fixed` axis keeps its width whatever the labels, so that marks stay under the pointer.
    """
    axis = {"ticks": False, "domain": False, "labelLimit": limit, "labelPadding": 5}
    if fixed:
        axis["minExtent"] = limit + 6
    return alt.Y(f"{field}:N", title=None, sort={"field": "position", "op": "min"}, axis=axis)


@contextmanager
def drafting() -> Iterator[None]:
    """A context for charts that are used once, in which Altair does not check each piece."""
    token = _is_draft.set(True)
    try:
        with debug_mode(False):
            yield
    finally:
        _is_draft.reset(token)


def quick_spec(draw: Callable[[], Any]) -> str:
    """Make a chart and give its JSON, for a control that must answer at once.

    Altair would spend most of the time checking each piece, and copying the tables' rows.
    """
    tables: list[str] = []

    def set_aside(table: pd.DataFrame) -> dict[str, str]:
        rows = table.to_json(orient="records", date_format="iso", double_precision=15)
        tables.append(f'"table{len(tables)}": {rows}')
        return {"name": f"table{len(tables) - 1}"}

    with drafting():
        chart = draw()
    with _data_transformer_lock, debug_mode(False):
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


def to_png(chart: alt.TopLevelMixin | dict) -> bytes:
    """Draw a chart as pixels, with no network.

    Parameters
    ----------
    chart : Altair chart or dict
        The chart, or its Vega-Lite specification.

    Returns
    -------
    bytes
        A PNG file, with two pixels for each one of the chart.

    Examples
    --------
    >>> to_png(alt.Chart(pd.DataFrame({"x": [1]})).mark_tick().encode(x="x"))[1:4]
    b'PNG'
    """
    return _to_png(chart if isinstance(chart, dict) else chart.to_dict(), operator.call)


def _to_png(spec: dict[str, Any], run: Callable[..., Any]) -> bytes:
    svg = run(vl_convert.vegalite_to_svg, spec, vega_lite_version(), allowed_base_urls=[])
    svg = re.sub(r"(<(?:text|tspan)\b[^>]*>)([^<]+)", _shift_scripts, svg)
    return run(vl_convert.svg_to_png, svg, scale=_SHARPNESS)


def _shift_scripts(element: re.Match[str]) -> str:
    """Write the ⁹ of "10⁹" as a raised 9, or the whole line would change to a font that has ⁹."""
    tag, text = element.groups()
    for shift, plain in (("35%", _SUPERSCRIPTS), ("-20%", _SUBSCRIPTS)):
        for script in sorted(set(re.findall(f"[{''.join(map(chr, plain))}]", text))):
            span = f'<tspan baseline-shift="{shift}" font-size="70%">{script.translate(plain)}'
            text = text.replace(script, f"{span}</tspan>")
    return tag + text


def to_svg(chart: alt.TopLevelMixin | dict) -> str:
    """Draw a chart as vector graphics, for a journal.

    Parameters
    ----------
    chart : Altair chart or dict
        The chart, or its Vega-Lite specification.

    Returns
    -------
    str
        An SVG file. It holds marks and labels, and no table.

    Examples
    --------
    >>> to_svg(alt.Chart(pd.DataFrame({"x": [1]})).mark_tick().encode(x="x"))[:4]
    '<svg'
    """
    spec = chart if isinstance(chart, dict) else chart.to_dict()
    return vl_convert.vegalite_to_svg(spec, vega_lite_version(), allowed_base_urls=[])


@cache
def _worker(function: Callable[..., Any]) -> ProcessPoolExecutor:
    """Each step has a process, so that one chart is laid out while another becomes pixels."""
    worker = ProcessPoolExecutor(
        1, timeout=_IDLE_SECONDS, initializer=end_with, initargs=(os.getpid(),)
    )
    # If this process is itself a pool's worker, it could not end until its own had done so.
    Finalize(None, worker.shutdown, kwargs={"kill_workers": True}, exitpriority=100)
    return worker


def in_worker(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call vl-convert in another process. Here it would hold the GIL and stall other threads."""
    if multiprocessing.current_process().daemon:  # a pool's own worker may not start one
        return function(*args, **kwargs)
    try:
        with _worker_lock:  # or two threads could each start one
            job = _worker(function).submit(function, *args, **kwargs)
        return job.result()
    except BrokenProcessPool:  # an interrupt of the kernel reaches the worker too
        _worker.cache_clear()
        return function(*args, **kwargs)


def picture(
    spec: dict[str, Any], run: Callable[..., Any] = operator.call, **_: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Make a notebook output and its metadata. It holds pixels and a title, and none of the data.

    `run(function, *args, **kwargs)` calls vl-convert, here or in another process.
    """
    image = Image.open(io.BytesIO(_to_png(spec, run)))
    png = io.BytesIO()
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
