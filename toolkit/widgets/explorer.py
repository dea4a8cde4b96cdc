"""The base class of every widget.

From the top, an explorer shows its main controls, its folded controls, any error or warning, its
summary and its chart. When a control moves, `_redraw` asks the subclass for `chart` and `summary`.
"""

import difflib
import json
import sys
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import altair as alt
import ipywidgets
from IPython.display import display

from toolkit.charts.gateway import quick_spec
from toolkit.tables.checks import check_choice, check_number
from toolkit.widgets.controls import align, grid, value_text
from toolkit.widgets.display import (
    Background,
    ChartView,
    Message,
    SavedPicture,
    attempt,
    messages_html,
)
from toolkit.widgets.summary import Summary, saved_spec, summary_html

_PATIENT_WITHHELD = "One patient's values were on show. They are not saved with the notebook."


def _notice_spec(text: str) -> str:
    """The JSON of a chart that is only a sentence."""
    mark = {"type": "text", "text": text, "fontSize": 12}
    return json.dumps({"data": {"values": [{}]}, "mark": mark, "view": {"stroke": None}})


class Explorer(ipywidgets.VBox):
    """Controls above a chart that follows them.

    Each control is an attribute that Python can read and set. An error or a warning shows in
    place, and the controls stay usable. A slow move shows its progress and can be cancelled. A
    saved notebook keeps a picture of the last state. A subclass passes its controls by name, and
    defines `chart` and, if it has main numbers, `summary`.

    Parameters
    ----------
    controls : dict
        Each control by name, the most important first. Its `description` is its label, and its
        `tooltip` is the line of help beside it.
    folded : list of str, default=()
        The names of the controls to fold away under "More settings".
    **state : dict
        Starting values of controls, by name.

    Attributes
    ----------
    message : str
        The errors and warnings on show, or "" when all is well.
    hint : str
        How to use the chart, shown under its title. A subclass sets it as a class attribute.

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

    children: tuple[Any, ...]
    hint = ""
    _label_width = "180px"
    _selects_regions = False  # whether a drag over the chart selects all the marks in a rectangle
    _draws_one_patient = False  # whether the chart is of one patient's own values
    _positive: Any = None
    _after_redraw: Callable[[], None] | None = None  # set by a widget that holds this one

    def __init__(
        self, controls: dict[str, ipywidgets.Widget], folded: Collection[str] = (), **state: object
    ) -> None:
        self._view = ChartView(hint=self.hint, selects_regions=self._selects_regions)
        self._view.on_msg(lambda _, event, __: self._respond(lambda: self._clicked(**event)))
        self._notice = ipywidgets.HTML()
        self._summary = Summary()
        self._summary_view = ipywidgets.HTML()
        self._background = Background()
        self._saved_picture = SavedPicture()
        self._quiet_threads: list[int] = []  # those that are setting controls
        self._failed = False
        self.message = ""

        for control in controls.values():
            align(control, self._label_width)
            control.observe(self._moved, "value")
        panels = self._arrange(controls, folded)
        super().__init__([*panels, self._background, self._notice, self._summary_view, self._view])
        self.add_class("toolkit-explorer")  # by which the page tells that it is alive
        self._controls: dict[str, Any] = controls
        self.update(**{name: value for name, value in state.items() if value is not None})

    # What a subclass defines

    def chart(self) -> alt.TopLevelMixin:
        """Draw the present state as a plain chart, which needs no kernel.

        Returns
        -------
        Altair chart
            The chart on show.
        """
        raise NotImplementedError

    def summary(self) -> Summary:
        """Give the numbers that stand above the chart. It is called after `chart`.

        Returns
        -------
        Summary
            The main metrics, with a confusion matrix wherever there is a threshold.
        """
        return Summary()

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        """Answer a click, a drag or a key on marks whose data have an "action" and a "number".

        `add` says whether Shift was held. Escape sends the action "clear", with no numbers.
        """

    def _arrange(self, controls: dict[str, Any], folded: Collection[str]) -> list[Any]:
        """Lay out the main controls, and below them the folded ones."""
        panels = [grid(control for name, control in controls.items() if name not in folded)]
        if folded:
            more = grid(controls[name] for name in folded)
            panels.append(ipywidgets.Accordion([more], titles=["More settings"]))
        return panels

    # The state

    @property
    def state(self) -> dict[str, Any]:
        """The value of each control."""
        return dict(self._values)

    @property
    def positive(self) -> Hashable:
        """The class that is looked for, or None if no class of an outcome is shown."""
        return self._values.get("positive", self._positive)

    def update(self, **state: object) -> None:
        """Set several controls and draw once. If one value is refused, nothing changes.

        Parameters
        ----------
        **state : dict
            The new values, by the names of their controls.
        """
        self._set(state)
        self._redraw()

    def _set(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            check_choice("control", name, self._controls)
            _check_value(name, value, self._controls[name])
        with self._quietly():
            for name, value in state.items():
                self._controls[name].value = value

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Controls that change meanwhile draw nothing."""
        self._background.stop()
        thread = threading.get_ident()
        self._quiet_threads.append(thread)
        try:
            yield
        finally:
            self._quiet_threads.remove(thread)
            self._read_controls()

    def _read_controls(self) -> None:
        """Work under way sees these values, whatever the page does to the controls meanwhile."""
        self._values = {name: control.value for name, control in self._controls.items()}

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_values", ()):
            return self._values[name]
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        controls = vars(self).get("_controls", ())
        if name in controls:
            self.update(**{name: value})
            return
        is_new = not (name.startswith("_") or name in vars(self) or hasattr(type(self), name))
        # An explorer's own methods may add attributes. From anywhere else, it is a misspelling.
        if is_new and controls and sys._getframe(1).f_locals.get("self") is not self:
            raise AttributeError(self._no_such_attribute(name))
        super().__setattr__(name, value)

    def _no_such_attribute(self, name: str) -> str:
        text = f"{type(self).__name__} has no control {name!r}."
        public = [known for known in dir(self) if not known.startswith("_")]
        for close in difflib.get_close_matches(name, public, n=1):
            text += f" Did you mean {close!r}?"
        return f"{text} Its controls are in .state."

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *vars(self).get("_controls", ())]

    # Answering the page

    def _moved(self, _: object) -> None:
        if threading.get_ident() not in self._quiet_threads:
            self._respond(self._redraw)

    def _respond(self, act: Callable[[], object]) -> None:
        """Do what the page asked for, in place of whatever it asked for before."""

        def work() -> None:
            with self._saved_picture.postponed():
                errors, warnings = attempt(act)
            if errors or warnings:
                self._say(errors + warnings)

        self._background.stop()
        self._read_controls()
        self._background.start(work)

    def _button(self, label: str, act: Callable[[], object]) -> ipywidgets.Button:
        button = ipywidgets.Button(description=label)
        button.on_click(lambda _: self._respond(act))
        return button.add_class("toolkit-button")

    def _redraw(self) -> None:
        def draw() -> None:
            self._view.spec = quick_spec(self.chart)
            self._summary = self.summary()
            self._summary_view.value = summary_html(self._summary)

        self._background.stop()
        errors, warnings = attempt(draw)
        self._failed = bool(errors)
        self._say(errors + warnings)
        if self._failed:
            self.add_class("toolkit-stale")
        else:
            self.remove_class("toolkit-stale")
        self._save_picture()

    def _say(self, messages: Iterable[Message]) -> None:
        # The causes are dropped, since an error would keep all its stack frames alive.
        distinct = list(dict.fromkeys(Message(kind, text) for kind, text, _ in messages))
        self.message = " ".join(message.text for message in distinct)
        self._notice.value = messages_html(distinct)

    # Showing and saving

    def _twin(self) -> str:
        """The JSON of the chart on show, if there is one."""
        return "" if self._failed else self._view.spec

    def _settings(self) -> dict[str, str]:
        """The label and the value of each control that is in use, in the words of the page."""
        return {
            control.description: value_text(control)
            for control in self._controls.values()
            if control.layout.display != "none" and not control.disabled
        }

    def _shows_unasked_patient(self) -> bool:
        """Whether a patient is on show whom the notebook's own code did not give at the start."""
        return False

    def _saved_spec(self) -> dict[str, Any]:
        if self._shows_unasked_patient() and self._draws_one_patient:
            return saved_spec(_notice_spec(_PATIENT_WITHHELD), Summary(), "")
        settings = "  ·  ".join(f"{label}: {text}" for label, text in self._settings().items())
        spec = self._twin()
        if not spec:
            return saved_spec(_notice_spec("No chart was on show."), Summary(), settings)
        return saved_spec(spec, self._summary, settings)

    def _save_picture(self) -> None:
        if self._saved_picture.is_shown:
            self._saved_picture.update(self._saved_spec())
        if self._after_redraw:
            self._after_redraw()

    def _ipython_display_(self) -> None:
        live = self._repr_mimebundle_() if self.comm else {}
        text = type(self).__name__ if self._shows_unasked_patient() else repr(self)
        display(live | {"text/plain": text}, raw=True)
        self._saved_picture.show(self._saved_spec())

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}={value!r}"
            for name, value in self.state.items()
            if self._controls[name].layout.display != "none"
        )
        return f"{type(self).__name__}({settings})\n{self.message}".strip()

    def close(self) -> None:
        """Free the explorer and its controls. Its results stay readable."""
        if self.comm:
            self._background.stop()
            self._saved_picture.close()
            super().close()
            close_whole(self)
            # A subclass may have left these off the page.
            close_whole(self._view)
            close_whole(self._summary_view)


def _check_value(name: str, value: Any, control: Any) -> None:
    """Refuse a value that the control cannot take. A slider would clip it in silence."""
    if hasattr(control, "options"):
        options = [option for _, option in control.options]
        chosen = value if isinstance(control, ipywidgets.SelectMultiple) else [value]
        for each in chosen:
            check_choice(name, each, options)
    elif hasattr(control, "max"):
        check_number(name, value, control.min, control.max, whole=isinstance(control.value, int))


def close_whole(widget: Any) -> None:
    """Close a widget with its layout, style and children, which ipywidgets would all keep."""
    widget.close()
    for part in (widget.layout, getattr(widget, "style", None)):
        if part is not None:
            part.close()
    for child in getattr(widget, "children", ()):
        close_whole(child)
