"""A part of the page that is written as HTML and takes uploads. `page.js` is its other half."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import anywidget
import traitlets

from toolkit.widgets.workbench.form import Form


class Page(anywidget.AnyWidget):
    """Shows a `Form`, and passes each click or choice to `respond` as a function to call."""

    html = traitlets.Unicode().tag(sync=True)
    # It rises even if the HTML stays the same, so that a refused choice is put back.
    revision = traitlets.Int().tag(sync=True)
    _esm = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
    _css = files(__package__).joinpath("page.css").read_text(encoding="utf-8")

    def __init__(
        self,
        respond: Callable[[Callable[[], object]], None],
        receive: Callable[[Callable[[str], object], dict[str, Any], bytes], bool],
        fetch: Callable[[str], list[bytes]],
    ) -> None:
        super().__init__()
        self.form = Form()
        self._respond = respond
        self._receive = receive
        self._fetch = fetch
        self._upload_action: Callable[[str], object] | None = None
        self.on_msg(self._hear)

    def show(self, form: Form) -> None:
        self.form = form
        with self.hold_sync():
            self.html = form.html
            self.revision += 1

    def _hear(self, _: object, message: dict[str, Any], buffers: list[memoryview]) -> None:
        if "download" in message:
            self.send({"ticket": message["ticket"]}, self._fetch(message["download"]))
        elif "upload" in message:
            part = message["upload"]
            if part["start"] == 0:  # the user may have gone to another step by the last part
                self._upload_action = self.form.actions.get(part["action"])
            action = self._upload_action
            is_wanted = action is not None and self._receive(action, part, b"".join(buffers))
            self.send({"ticket": message["ticket"], "wanted": is_wanted})
        elif message["action"] in self.form.actions:
            action = self.form.actions[message["action"]]
            arguments = [message["value"]] if "value" in message else []
            self._respond(lambda: action(*arguments))
