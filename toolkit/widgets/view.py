"""A live chart that needs no network."""

from contextlib import suppress
from functools import cache
from importlib.resources import files

import anywidget
import traitlets
import vl_convert

from toolkit.charts.gateway import VEGA_LITE
from toolkit.io.writing import whole_or_nothing
from toolkit.runtime.compiling import CACHE


@cache
def _library() -> str:
    """Vega as one script. It takes two seconds to build, so it is kept on disk if it can be."""
    path = CACHE / f"vega-{vl_convert.__version__}-{VEGA_LITE}.js"
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle("export default vegaEmbed;", VEGA_LITE)
    with suppress(OSError):
        CACHE.mkdir(parents=True, exist_ok=True)
        with whole_or_nothing(path) as file:
            file.write(script.encode())
    return script


class ChartView(anywidget.AnyWidget):
    spec = traitlets.Unicode().tag(sync=True)
    # A page never frees a script. So Vega travels as text, and only the first chart loads it.
    library = traitlets.Unicode().tag(sync=True)
    _esm = files("toolkit.widgets").joinpath("view.js").read_text(encoding="utf-8")
    _css = files("toolkit.widgets").joinpath("view.css").read_text(encoding="utf-8")

    def __init__(self) -> None:
        super().__init__(library=_library())

    def close(self) -> None:
        self.spec = self.library = ""  # JupyterLab keeps what a closed widget last held
        super().close()
