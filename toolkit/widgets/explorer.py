"""The base of every widget."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets
from IPython.display import display

from toolkit.charts.gateway import picture, quick_spec
from toolkit.charts.theme import Names, in_words
from toolkit.datasets import Dataset
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.roles import OTHER_ID, Roles
from toolkit.widgets.display import Background, ChartView, as_alert, attempt

# Once its kernel is gone, JupyterLab shows a widget as an error and ignores a picture in the same
# output. So the twin follows in outputs of its own, and this style shows whichever is of use.
_CAPTION = """<style>
.jp-OutputArea-child:not(:has(.toolkit-explorer)):has(+ * .toolkit-twin),
.jp-OutputArea-child:has(.toolkit-explorer) + :has(.toolkit-twin),
.jp-OutputArea-child:has(.toolkit-explorer) + :has(.toolkit-twin) + * { display: none; }
</style><small class="toolkit-twin">A saved picture. Run the cell to get its controls.</small>"""


class Explorer(ipywidgets.VBox):
    """Controls above a chart that follows them.

    Each control is an attribute that Python can read and set. An error or a warning shows in
    place, and the controls stay usable. A slow move shows its progress and can be cancelled. A
    saved notebook keeps a picture of the chart as it was when its cell ran. A subclass passes its
    controls by name and gives `chart`.

    Attributes
    ----------
    message : what is shown in place, or "" when all is well

    Examples
    --------
    >>> from toolkit import charts, fuzzy
    >>> class Mark(Explorer):
    ...     def __init__(self, **state):
    ...         slider = ipywidgets.FloatSlider(3, min=1, max=5, description="Mark")
    ...         super().__init__({"mark": slider}, **state)
    ...     def chart(self):
    ...         return charts.memberships(fuzzy.FREQUENCY, self.mark)
    >>> Mark(mark=2.5)
    Mark(mark=2.5)
    """

    _label_width = "initial"

    def __init__(self, controls: dict[str, Any], **state: Any) -> None:
        self._view, self._notice, self._background = ChartView(), ipywidgets.HTML(), Background()
        self._view.on_msg(lambda _, mark, __: self._respond(lambda: self._clicked(**mark)))
        self._quiet: list[int] = []  # the threads that are setting controls
        self._failed, self.message = False, ""
        for control in controls.values():
            control.style.description_width = self._label_width
            control.layout.width = "auto"
            control.observe(self._moved, "value")
        super().__init__([grid(controls.values()), self._background, self._notice, self._view])
        self.add_class("toolkit-explorer")  # by which the page tells that it is alive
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
        return dict(self._values)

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
        self._background.stop()
        thread = threading.get_ident()
        self._quiet.append(thread)
        try:
            yield
        finally:
            self._quiet.remove(thread)
            self._read_controls()

    def _read_controls(self) -> None:
        """Work under way sees these values, whatever the page does to the controls meanwhile."""
        self._values = {name: control.value for name, control in self._controls.items()}

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_values", ()):
            return self._values[name]
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_controls", ()):
            self.update(**{name: value})
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *vars(self).get("_controls", ())]

    def _moved(self, _: Any) -> None:
        if threading.get_ident() not in self._quiet:
            self._respond(self._redraw)

    def _respond(self, act: Callable[[], Any]) -> None:
        """Do what the page asked for, in place of whatever it asked for before."""

        def work() -> None:
            problem, warned = attempt(act)
            if problem or warned:
                self._say(problem + warned)

        self._background.stop()
        self._read_controls()
        self._background.start(work)

    def _button(self, description: str, act: Callable[[], Any]) -> ipywidgets.Button:
        button = ipywidgets.Button(description=description, layout={"width": "220px"})
        button.on_click(lambda _: self._respond(act))
        return button

    def _redraw(self) -> None:
        self._background.stop()
        problem, warned = attempt(lambda: setattr(self._view, "spec", quick_spec(self.chart)))
        self._failed = bool(problem)
        self._say(problem + warned)
        (self.add_class if problem else self.remove_class)("toolkit-stale")

    def _say(self, messages: list[str]) -> None:
        messages = list(dict.fromkeys(messages))
        self.message, self._notice.value = " ".join(messages), as_alert(messages)

    def close(self) -> None:
        """Free it and its controls, in the kernel and on the page. Its results stay readable."""
        if self.comm:
            self._background.stop()
            super().close()
            close_whole(self)
            close_whole(self._view)  # which a subclass may have left off the page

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
        live = self._repr_mimebundle_() if self.comm else {}
        display(live | {"text/plain": repr(self)}, raw=True)
        if spec := self._twin():
            twin, metadata = picture(json.loads(spec))
            display({"text/html": _CAPTION}, raw=True)
            display(twin, metadata=metadata, raw=True)


def close_whole(widget: Any) -> None:
    """ipywidgets keeps a widget, its layout and its style until each one is closed."""
    widget.close()
    for part in (widget.layout, getattr(widget, "style", None)):
        if part is not None:
            part.close()
    for child in getattr(widget, "children", ()):
        close_whole(child)


def roles_note(data: Dataset) -> str:
    """Say which column keeps a patient's rows together, and which ids are not used."""
    ids = dict.fromkeys(data.ids, (OTHER_ID, ""))
    return Roles(patient_id=data.by, left_out=ids).summary()


def grid(controls: Iterable[Any]) -> ipywidgets.GridBox:
    tracks = "repeat(auto-fill, minmax(300px, 1fr))"
    layout = {"grid_template_columns": tracks, "grid_gap": "0 16px", "max_width": "780px"}
    return ipywidgets.GridBox(list(controls), layout=layout)


def columns(names: Iterable[Any], dictionary: Names) -> dict[str, Any]:
    """Options for a choice among columns, which show in words."""
    return {in_words(name, dictionary): name for name in names}


def choice(description: str, values: Any) -> ipywidgets.Dropdown:
    """A dropdown of values, or of a mapping from what to show to values."""
    pairs = values.items() if isinstance(values, dict) else [(str(v), v) for v in values]
    return ipywidgets.Dropdown(options=list(pairs), description=description)
