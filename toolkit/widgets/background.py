"""Long work that leaves the controls free, shows its progress and can be cancelled."""

import threading
from collections.abc import Callable
from typing import Any

from ipywidgets import Button, FloatProgress, HBox, Label

from toolkit.runtime import progress


class Cancelled(Exception):
    pass


class Background(HBox):
    """One piece of work at a time. It stops at its next step of progress."""

    def __init__(self) -> None:
        self._bar, self._task, button = FloatProgress(max=1), Label(), Button(description="Cancel")
        self._thread, self._stop = threading.Thread(), threading.Event()
        button.on_click(lambda _: self._stop.set())
        super().__init__([self._bar, self._task, button], layout={"display": "none"})

    def start(self, work: Callable[[], Any]) -> None:
        self.cancel()
        self._stop.clear()
        self._bar.value, self._task.value, self.layout.display = 0, "Working", None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], Any]) -> None:
        def follow(task: str, share: float) -> None:
            if self._stop.is_set():
                raise Cancelled("Cancelled. Every choice is kept.")
            self._task.value, self._bar.value = task, round(share, 2)

        try:
            with progress.followed_by(follow):
                work()
        finally:
            self.layout.display = "none"

    def wait(self) -> None:
        try:
            if self._thread.is_alive():
                self._thread.join()
        except KeyboardInterrupt:
            self._stop.set()
            raise

    def cancel(self) -> None:
        self._stop.set()
        self.wait()
