"""What an explorer shows: its live chart, its messages and its progress."""

import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from html import escape
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets
import traitlets
import vl_convert
from ipywidgets import Button, FloatProgress, HBox, Label

from toolkit.charts.gateway import vega_lite_version
from toolkit.io.writing import whole_or_nothing
from toolkit.runtime import progress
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


_caught: ContextVar[list[str] | None] = ContextVar("caught", default=None)


class _Listener:
    """Takes the warnings of an attempt, and passes on those of a cell that runs meanwhile.

    `warnings.catch_warnings` would take those of every thread.
    """

    def __init__(self, show: Callable[..., None]) -> None:
        self._show = show

    def __call__(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        caught = _caught.get()
        if caught is None or issubclass(category, DeprecationWarning | FutureWarning):
            self._show(message, category, *place, **more)  # the latter are for programmers
        else:
            caught.append(str(message))


def attempt(step: Callable[[], Any]) -> tuple[list[str], list[str]]:
    """Take a step. Gives its error, if it had one, and its warnings."""
    if not isinstance(warnings.showwarning, _Listener):
        warnings.showwarning = _Listener(warnings.showwarning)
    with warnings.catch_warnings():
        pass  # Python now forgets which warnings it has given once, and gives them again
    token = _caught.set(caught := list[str]())
    try:
        step()
    except Exception as error:
        return [str(error) or repr(error)], caught
    finally:
        _caught.reset(token)
    return [], caught


def as_html(markup: str) -> str:
    """In the look of a notebook's outputs, with no "$ name $" taken for mathematics."""
    classes = "toolkit-text jp-RenderedHTMLCommon tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{markup}</div>'


def as_text(words: str, tag: str = "p") -> str:
    return as_html(f"<{tag}>{escape(words)}</{tag}>")


def as_alert(messages: list[str]) -> str:
    alert = '<p role="alert" class="toolkit-message">{}</p>'
    return as_html("".join(alert.format(escape(m)) for m in messages)) if messages else ""


PATIENCE = 0.2  # seconds before the bar appears, and again before the controls are set free


class Superseded(BaseException):
    """Newer work is waiting. It is no error, so nothing that handles errors may catch it."""


class Background(HBox):
    """One piece of work at a time. It stops at its next step of progress."""

    def __init__(self) -> None:
        self._bar, self._task = FloatProgress(max=1, description="Progress"), Label()
        self._thread, self._showing = threading.Thread(), threading.Lock()
        self._stop: BaseException | None = None
        self._running = False
        button = Button(description="Cancel")
        button.on_click(self._cancel)
        super().__init__([self._bar, button, self._task], layout={"display": "none"})
        self.add_class("toolkit-progress")

    def start(self, work: Callable[[], Any]) -> None:
        """Wait for short work, and leave long work running.

        The page sends a control's next value only once this returns, and then only the newest.
        """
        self.stop()
        self._stop, self._running = None, True
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()
        self._thread.join(PATIENCE)
        with self._showing:
            if self._running:
                self._bar.value, self._task.value, self.layout.display = 0, "Working", None
        self._thread.join(PATIENCE)

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            with progress.followed_by(self._follow), suppress(Superseded):
                work()
        finally:
            with self._showing:
                self._running, self.layout.display = False, "none"

    def _follow(self, task: str, share: float) -> None:
        if self._stop:
            raise self._stop
        if self.layout.display is None:
            self._task.value, self._bar.value = task, round(share, 2)

    def _cancel(self, _: Button) -> None:
        self._task.value = "Stopping"
        self._stop = RuntimeError("Cancelled. Every choice is kept.")

    def wait(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def stop(self) -> None:
        """End the work under way, unless it is that work that asks."""
        if self._thread is not threading.current_thread():
            self._stop = Superseded()
            self.wait()
