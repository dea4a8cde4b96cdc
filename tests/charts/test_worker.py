"""The process that draws pictures."""

import os
import subprocess
import sys

import pytest

_DIES_WHILE_ITS_WORKER_IS_BUSY = """
import os, time
from toolkit.charts import gateway
gateway.in_worker(time.sleep, 0)
job = gateway._worker(time.sleep).submit(time.sleep, 600)
time.sleep(0.2)
print(job.done(), flush=True)
os._exit(0)
"""

_HAS_NO_STANDARD_INPUT = """
import os
from toolkit.charts import gateway
os.set_inheritable(0, False)
print(gateway.in_worker(os.path.realpath, "/dev/stdin"))
"""

_DRAWS_IN_A_POOL = """
import multiprocessing, sys, threading, time
from concurrent.futures import ProcessPoolExecutor
from toolkit.charts import gateway
gateway._IDLE_SECONDS = 3600

def draw(is_left_busy):
    gateway.in_worker(time.sleep, 0)
    if is_left_busy:  # as an interrupted report leaves it
        threading.Thread(target=gateway.in_worker, args=(time.sleep, 3600)).start()
    return "drawn"

with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    print(pool.submit(draw, sys.argv[1] == "busy").result())
"""


@pytest.mark.parametrize("state", ["idle", "busy"])
def test_a_pools_process_that_has_drawn_can_end(state):
    command = [sys.executable, "-c", _DRAWS_IN_A_POOL, state]
    assert subprocess.run(command, capture_output=True, timeout=300).stdout.strip() == b"drawn"


def test_a_worker_without_standard_input_gets_an_empty_one():
    command = [sys.executable, "-c", _HAS_NO_STANDARD_INPUT]
    assert subprocess.check_output(command, text=True, timeout=300).strip() == os.devnull


def test_a_busy_worker_ends_with_the_kernel():
    # The worker holds the output pipe too, so this returns only once it has ended.
    command = [sys.executable, "-c", _DIES_WHILE_ITS_WORKER_IS_BUSY]
    assert subprocess.run(command, capture_output=True, timeout=300).stdout.strip() == b"False"
