import gc
import signal

import pytest


@pytest.fixture
def interruptible():
    """Make sure that an interrupt reaches the code that is tested.

    A process that was started in the background ignores interrupts. Python also drops one that
    arrives during a callback of the garbage collector, and Hypothesis installs such a callback.
    """
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()
    yield
    gc.enable()
    signal.signal(signal.SIGINT, before)
