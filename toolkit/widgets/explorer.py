"""The base of every widget."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets
from IPython.display import display

from toolkit.charts.gateway import picture, quick_spec
from toolkit.tables.checks import check_choice, check_number
from toolkit.widgets.view import ChartView

# Once its kernel is gone, JupyterLab shows a widget as an error and ignores a picture in the same
# output. So the twin follows in outputs of its own, and this style shows whichever is of use.
_CAPTION = """<style>
.jp-OutputArea-child:not(:has(.toolkit-chart)):has(+ * .toolkit-twin),
.jp-OutputArea-child:has(.toolkit-chart) + :has(.toolkit-twin),
.jp-OutputArea-child:has(.toolkit-chart) + :has(.toolkit-twin) + * { display: none; }
</style><small class="toolkit-twin">A saved picture. Run the cell to get its controls.</small>"""


class Explorer(ipywidgets.VBox):
    """Controls above a chart that follows them.

    Each control is an attribute that Python can read and set. An error or a warning shows in
    place, and the controls stay usable. A saved notebook keeps a picture of the chart as it was
    when its cell ran. A subclass passes its controls by name and gives `chart`.

    Attributes
    ----------
    message : what is shown in place, or "" when all is well
    """

    def __init__(self, controls: dict[str, Any], **state: Any) -> None:
        self._view, self._notice = ChartView(), ipywidgets.HTML()
        self._view.on_msg(lambda _, mark, __: self._clicked(**mark))
        self._quiet, self.message = False, ""
        for control in controls.values():
            control.style.description_width = "initial"
            control.layout.width = "auto"
            control.observe(self._redraw, "value")
        super().__init__([grid(controls.values()), self._notice, self._view])
        self._controls = controls
        self.update(**{name: value for name, value in state.items() if value is not None})

    def chart(self) -> Any:
        """The static twin: the Altair chart of the present state."""
        raise NotImplementedError

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        """Called for a click or a drag on marks that have an "action" and a "number".

        `add` says whether Shift was held.
        """

    @property
    def state(self) -> dict[str, Any]:
        """The value of each control."""
        return {name: control.value for name, control in self._controls.items()}

    def update(self, **state: Any) -> None:
        """Set several controls and draw once. If one value is refused, nothing changes."""
        self._set(state)
        self._redraw()

    def _set(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            check_choice("control", name, self._controls)
            control = self._controls[name]
            if hasattr(control, "options"):
                several = isinstance(control, ipywidgets.SelectMultiple)
                for each in value if several else [value]:
                    check_choice(name, each, [option for _, option in control.options])
            elif hasattr(control, "max"):
                whole = isinstance(control.value, int)
                check_number(name, value, control.min, control.max, whole=whole)
        with self._quietly():
            for name, value in state.items():
                self._controls[name].value = value

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Controls that change meanwhile draw nothing."""
        self._quiet = True
        try:
            yield
        finally:
            self._quiet = False

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_controls", ()):
            return self._controls[name].value
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_controls", ()):
            self.update(**{name: value})
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *vars(self).get("_controls", ())]

    def _redraw(self, change: Any = None, first: Callable[[], Any] = lambda: None) -> None:
        if self._quiet:
            return
        with warnings.catch_warnings(record=True) as caught:
            try:
                first()
                self._view.spec = quick_spec(self.chart)
                self._failed, messages = False, []
            except Exception as error:  # from a callback, it would vanish into the log
                self._failed, messages = True, [str(error) or repr(error)]
        self._say(messages + [str(warning.message) for warning in caught])
        (self.add_class if self._failed else self.remove_class)("toolkit-stale")

    def _say(self, messages: list[str]) -> None:
        self.message = " ".join(messages)
        box = '<div role="alert" class="toolkit-message tex2jax_ignore mathjax_ignore">{}</div>'
        self._notice.value = self.message and box.format(escape(self.message))

    def _twin(self) -> str:
        """The JSON of the chart on show, if there is one."""
        return "" if self._failed else self._view.spec

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}={value!r}"
            for name, value in self.state.items()
            if self._controls[name].layout.display != "none"
        )
        return f"{type(self).__name__}({settings})\n{self.message}".strip()

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_() | {"text/plain": repr(self)}, raw=True)
        if spec := self._twin():
            twin, metadata = picture(json.loads(spec))
            display({"text/html": _CAPTION}, raw=True)
            display(twin, metadata=metadata, raw=True)


def grid(controls: Iterable[Any]) -> ipywidgets.GridBox:
    columns = "repeat(auto-fill, minmax(300px, 1fr))"
    layout = {"grid_template_columns": columns, "grid_gap": "0 16px", "max_width": "780px"}
    return ipywidgets.GridBox(list(controls), layout=layout)


def choice(description: str, values: Any) -> ipywidgets.Dropdown:
    """A dropdown of values, or of a mapping from what to show to values."""
    pairs = values.items() if isinstance(values, dict) else [(str(v), v) for v in values]
    return ipywidgets.Dropdown(options=list(pairs), description=description)
