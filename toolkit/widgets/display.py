"""What an explorer shows: its live chart, its saved picture, its messages and its progress."""

import operator
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from html import escape
from importlib.metadata import version
from importlib.resources import files
from typing import Any, NamedTuple

import anywidget
import traitlets
import vl_convert
from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display
from ipywidgets import Button, FloatProgress, HBox, Label

from toolkit.charts.gateway import in_worker, picture, vega_lite_version
from toolkit.io.writing import whole_or_nothing
from toolkit.runtime import progress
from toolkit.runtime.compiling import CACHE

# The live chart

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
    """A chart that is drawn in the browser with no network. `view.js` is its other half."""

    spec = traitlets.Unicode().tag(sync=True)
    hint = traitlets.Unicode().tag(sync=True)
    selects_regions = traitlets.Bool().tag(sync=True)
    # The id of a widget that is never shown, and carries Vega to the page once for all charts.
    library = traitlets.Unicode().tag(sync=True)
    _carrier: Label | None = None
    _esm = files("toolkit.widgets").joinpath("view.js").read_text(encoding="utf-8")
    _css = files("toolkit.widgets").joinpath("view.css").read_text(encoding="utf-8")

    def __init__(self, spec: str = "", **traits: Any) -> None:
        if ChartView._carrier is None or ChartView._carrier.comm is None:
            ChartView._carrier = Label(_script())
        super().__init__(spec=spec, library=ChartView._carrier.model_id, **traits)


# The saved picture

# Once its kernel is gone, JupyterLab shows a widget as an error and ignores a picture in the same
# output. So the picture follows in outputs of its own, and this style shows whichever is of use.
_CAPTION = """<style>
.jp-OutputArea-child:not(:has(.toolkit-explorer)):has(+ * .toolkit-twin),
.jp-OutputArea-child:has(.toolkit-explorer) + :has(.toolkit-twin),
.jp-OutputArea-child:has(.toolkit-explorer) + :has(.toolkit-twin) + * { display: none; }
</style><small class="toolkit-twin">A saved picture of the controls' last state.
To use them, choose Run ▸ Run All Cells.</small>"""
_REST = 0.5  # seconds without a move before the picture is drawn again


class SavedPicture:
    """The output that stands for a widget in a saved notebook, kept up to date with it.

    It is drawn again once the controls are at rest, or when a cell that moved them ends.
    """

    def __init__(self) -> None:
        self._outputs: list[DisplayHandle] = []
        self._waiting: deque[dict[str, Any]] = deque(maxlen=1)  # the newest state not yet drawn
        self._timer: threading.Timer | None = None
        self._drawing = threading.Lock()
        self._shell = get_ipython()

    @property
    def is_shown(self) -> bool:
        return bool(self._outputs)

    def show(self, spec: dict[str, Any]) -> None:
        display({"text/html": _CAPTION}, raw=True)
        data, metadata = self._draw(spec, operator.call)
        output = display(data, metadata=metadata, raw=True, display_id=True)
        if self._shell and not self.is_shown:
            self._shell.events.register("post_run_cell", self.flush)
        if output is not None:
            self._outputs.append(output)

    def update(self, spec: dict[str, Any]) -> None:
        self._waiting.append(spec)
        self._draw_after_a_rest()

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """A context for work that the page waits for, and that a drawing would only slow down."""
        if self._timer:
            self._timer.cancel()
        try:
            yield
        finally:
            self._draw_after_a_rest()

    def _draw_after_a_rest(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._waiting:
            timer = self._timer = threading.Timer(_REST, self._replace, [in_worker])
            timer.daemon = True
            timer.start()

    def flush(self, _: object = None) -> None:
        self._replace(operator.call)

    def _replace(self, run: Callable[..., Any]) -> None:
        with self._drawing:
            if self._waiting:
                data, metadata = self._draw(self._waiting.pop(), run)
                for output in self._outputs:
                    output.update(data, metadata=metadata, raw=True)

    def close(self) -> None:
        self.flush()
        if self._shell and self.is_shown:
            self._shell.events.unregister("post_run_cell", self.flush)
        self._outputs = []

    def _draw(
        self, spec: dict[str, Any], run: Callable[..., Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = picture(spec, run)
        # Only the pixels change with the state, so that the text of two runs can be compared.
        return data | {"text/plain": "A picture of the explorer"}, metadata


# Messages. From a callback, errors and warnings would vanish into JupyterLab's log.


class Message(NamedTuple):
    """Something to tell the user in place."""

    kind: str  # "error", "warning" or "hint"
    text: str
    cause: BaseException | None = None


_caught: ContextVar[list[Message] | None] = ContextVar("caught", default=None)


class _WarningListener:
    """Takes the warnings of an attempt, and passes on those of a cell that runs meanwhile.

    `warnings.catch_warnings` would take those of every thread.
    """

    def __init__(self, show: Callable[..., None]) -> None:
        self._show = show

    def __call__(self, message: Any, category: type[Warning], *origin: Any, **more: Any) -> None:
        caught = _caught.get()
        is_for_programmers = issubclass(category, DeprecationWarning | FutureWarning)
        if caught is None or is_for_programmers:
            self._show(message, category, *origin, **more)
        else:
            caught.append(Message("warning", str(message), message))


def attempt(step: Callable[[], object]) -> tuple[list[Message], list[Message]]:
    """Take a step. Returns a list of its error, if it had one, and a list of its warnings."""
    if not isinstance(warnings.showwarning, _WarningListener):
        warnings.showwarning = _WarningListener(warnings.showwarning)
    with warnings.catch_warnings():
        pass  # Python now forgets which warnings it has given once, and gives them again
    caught: list[Message] = []
    token = _caught.set(caught)
    try:
        step()
    except Exception as error:
        return [Message("error", str(error) or repr(error), error)], caught
    finally:
        _caught.reset(token)
    return [], caught


def as_html(markup: str) -> str:
    """Give markup the look of a notebook's outputs, with no "$ name $" taken for mathematics."""
    classes = "toolkit-text jp-RenderedHTMLCommon tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{markup}</div>'


def as_text(words: str, tag: str = "p") -> str:
    return as_html(f"<{tag}>{escape(words)}</{tag}>")


def messages_html(messages: Iterable[Message]) -> str:
    """Write each message in a box that names its kind, so that colour is not the only sign."""
    boxes = []
    for kind, text, _ in messages:
        role = "status" if kind == "hint" else "alert"
        classes = f"toolkit-message toolkit-{kind} tex2jax_ignore mathjax_ignore"
        boxes.append(
            f'<p role="{role}" class="{classes}"><b>{kind.capitalize()}</b> {escape(text)}</p>'
        )
    return "".join(boxes)


# Progress

PATIENCE = 0.2  # seconds before the bar appears, and again before the controls are set free


class Superseded(BaseException):
    """Newer work is waiting. It is no error, so nothing that handles errors may catch it."""


class Background(HBox):
    """Runs one piece of work at a time. Long work shows its progress and can be cancelled."""

    def __init__(self) -> None:
        self._bar = FloatProgress(max=1, description="Progress")
        self._task = Label()
        self._thread = threading.Thread()
        self._showing = threading.Lock()
        self._stop: BaseException | None = None  # raised in the work at its next step of progress
        self._running = False
        button = Button(description="Cancel")
        button.on_click(self._cancel)
        super().__init__([self._bar, button, self._task], layout={"display": "none"})
        self.add_class("toolkit-progress")

    def start(self, work: Callable[[], object]) -> None:
        """Wait for short work, and leave long work running.

        The page sends a control's next value only once this returns, and then only the newest.
        """
        self.stop()
        self._stop = None
        self._running = True
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()
        self._thread.join(PATIENCE)
        with self._showing:
            if self._running:
                self._bar.value = 0
                self._task.value = "Working"
                self.layout.display = None
        self._thread.join(PATIENCE)

    def _run(self, work: Callable[[], object]) -> None:
        try:
            with progress.followed_by(self._follow), suppress(Superseded):
                work()
        finally:
            with self._showing:
                self._running = False
                self.layout.display = "none"

    def _follow(self, task: str, proportion: float) -> None:
        if self._stop:
            raise self._stop
        if self.layout.display is None:
            self._task.value = task
            self._bar.value = round(proportion, 2)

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
