"""Ending a helper process with its parent. The helper imports this module, so it imports little."""

import os
import threading
import time
from contextlib import suppress

import psutil


def end_with(parent_id: int) -> None:
    """End this process once its parent has gone, or it could wait for ever to send it a result."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(0)

    # If the process has no standard input, this takes its place. Otherwise a file that `watch`
    # opens for a moment would, and vl-convert crashes on finding that there.
    os.open(os.devnull, os.O_RDONLY)
    threading.Thread(target=watch, daemon=True).start()
