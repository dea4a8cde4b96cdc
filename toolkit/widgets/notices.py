"""Errors and warnings as text in place. From a callback, they would vanish into the log."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from html import escape
from typing import Any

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
