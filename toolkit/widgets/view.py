"""A live chart that needs no network."""

from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files

import anywidget
import ipywidgets
import traitlets
import vl_convert

from toolkit.charts.gateway import vega_lite_version
from toolkit.io.writing import whole_or_nothing
from toolkit.runtime.compiling import CACHE

_LAST_LINE = b"\n// end of script"  # a cached file without it is incomplete


def _script() -> str:
    """Vega as one script. It takes two seconds to build, so it is kept on disk if it can be."""
    vega_lite = vega_lite_version()
    path = CACHE / f"vega-{version('vl-convert-python')}-{vega_lite}.js"
    with suppress(OSError):
        cached = path.read_bytes()
        if cached.endswith(_LAST_LINE):
            return cached.removesuffix(_LAST_LINE).decode()
    script = vl_convert.javascript_bundle("export default vegaEmbed;", vega_lite)
    with suppress(OSError):
        CACHE.mkdir(parents=True, exist_ok=True)
        with whole_or_nothing(path) as file:
            file.write(script.encode() + _LAST_LINE)
    return script


class ChartView(anywidget.AnyWidget):
    spec = traitlets.Unicode().tag(sync=True)
    # The id of a widget that is never shown, and carries Vega to the page once for all charts.
    library = traitlets.Unicode().tag(sync=True)
    _carrier: ipywidgets.Label | None = None
    _esm = files("toolkit.widgets").joinpath("view.js").read_text(encoding="utf-8")
    _css = files("toolkit.widgets").joinpath("view.css").read_text(encoding="utf-8")

    def __init__(self, spec: str = "") -> None:
        if ChartView._carrier is None or ChartView._carrier.comm is None:
            ChartView._carrier = ipywidgets.Label(_script())
        super().__init__(spec=spec, library=ChartView._carrier.model_id)
