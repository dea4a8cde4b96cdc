"""A live chart that needs no network."""

from functools import cache
from importlib.resources import files

import anywidget
import traitlets
import vl_convert

from toolkit.charts.gateway import VEGA_LITE


@cache
def _script() -> str:
    source = files("toolkit.widgets").joinpath("view.js").read_text()
    return vl_convert.javascript_bundle(source, VEGA_LITE)


class ChartView(anywidget.AnyWidget):
    spec = traitlets.Unicode().tag(sync=True)
    _css = """
        .toolkit-chart svg { max-width: 100%; height: auto; user-select: none; }
        path.toolkit-swept { stroke: #1a1a1a; stroke-width: 1.5; }
        .toolkit-stale .toolkit-chart { opacity: 0.25; }
        .toolkit-message {
            border-left: 4px solid var(--jp-warn-color1, #D55E00);
            padding-left: 8px;
            line-height: 1.5;
        }
    """

    def __init__(self) -> None:
        self._esm = _script()
        super().__init__()
