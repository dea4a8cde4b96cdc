"""Progress for long work, kept out of a notebook's text streams and its saved outputs."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from tqdm import tqdm

PATIENCE = 2.0  # seconds before a bar appears


_following = threading.local()


@contextmanager
def followed_by(follow: Callable[[str, float], None]) -> Iterator[None]:
    """In this thread, each step calls `follow(task, proportion done)`, which may raise."""
    _following.follow = follow
    try:
        yield
    finally:
        del _following.follow


def is_followed() -> bool:
    """Tell whether this thread works for a widget or a parallel call, and so writes no line."""
    return hasattr(_following, "follow")


@contextmanager
def notices_shown(when: bool) -> Iterator[None]:
    """Let a followed thread write notices, because a running cell is waiting for it."""
    _following.shows_notices = when
    try:
        yield
    finally:
        _following.shows_notices = False


class StatusLine:
    """One line that is rewritten in place: under the running cell, or on a terminal."""

    def __init__(self, is_notice: bool = False) -> None:
        self._is_notice = is_notice
        self._shown: Any = None
        self._width = 0

    def write(self, text: str) -> None:
        ipython = sys.modules.get("IPython")
        if is_followed() and not (self._is_notice and getattr(_following, "shows_notices", False)):
            return
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            if self._shown is None:
                # The output itself stays empty and only updates carry text, so that nbval
                # has nothing to compare.
                self._shown = ipython.display.display({}, raw=True, display_id=True)
            self._shown.update({"text/plain": text} if text else {}, raw=True)
        elif sys.stderr and sys.stderr.isatty():
            print(f"\r{text:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(text)

    def clear(self) -> None:
        if self._width:
            self.write("")


class Progress:
    """A bar for `total` units of work. Only the outermost one in a thread shows."""

    _outermost = threading.local()

    def __init__(self, task: str, total: float | None) -> None:
        self._task = task
        self._total = total
        self._done = 0.0
        self._line = StatusLine()
        self._start = time.monotonic()
        self._due = self._start + PATIENCE

    def __enter__(self) -> Self:
        vars(self._outermost).setdefault("bar", self)
        return self

    def advance(self, amount: float = 1) -> None:
        self._done = min(self._done + amount, self._total or float("inf"))
        now = time.monotonic()
        bar = getattr(self._outermost, "bar", self)
        if is_followed():
            _following.follow(bar._task, bar._done / (bar._total or float("inf")))
        if now >= self._due and bar is self:
            self._due = now + 0.2
            layout = "{l_bar}{bar:20}| {remaining} left" if self._total else "{desc}: {elapsed}"
            self._line.write(
                tqdm.format_meter(
                    self._done, self._total, now - self._start, prefix=self._task, bar_format=layout
                )
            )

    def __exit__(self, *error: object) -> None:
        if self._outermost.bar is self:
            del self._outermost.bar
        self._line.clear()
