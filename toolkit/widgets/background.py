"""Work that the page asks for. If it is long, it shows its progress and can be cancelled."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ipywidgets import Button, FloatProgress, HBox, Label

from toolkit.runtime import progress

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
