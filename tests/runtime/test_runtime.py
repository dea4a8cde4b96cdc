import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from tests.reference import mixed_table
from toolkit import complexity, trees
from toolkit.runtime import lanes, progress, threads


def results():
    X, y = mixed_table(0, 12_000, n_numeric=8, steps=9)
    return complexity.measure(X, y).tolist(), trees.C45Classifier().fit(X, y).export_text()


def test_threads_never_change_a_result(monkeypatch):
    monkeypatch.setattr(threads, "count", lambda: 1)
    alone = results()
    monkeypatch.setattr(threads, "count", lambda: 3)
    with ThreadPoolExecutor(2) as callers:
        assert [job.result() for job in [callers.submit(results) for _ in range(2)]] == [alone] * 2


def test_an_interrupt_leaves_the_rest_undone():
    done = np.zeros(1000)

    def work(start, stop):
        done[start:stop] = 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.in_chunks("Work", work, 1000, cost=1e9)
    assert done.sum() <= 2 * threads.count()


def test_the_power_of_lanes_is_numpys():
    @numba.njit
    def powers(x, exponent):
        result = np.empty(lanes.WIDTH)
        lanes.store(result, lanes.power(lanes.load(x), lanes.spread(exponent)))
        return result

    random = np.random.default_rng(0)
    for exponent in np.geomspace(0.01, 1e6, 200):
        x = np.r_[1, random.random(15), 10 ** random.uniform(-300, 0, 16)]
        np.testing.assert_allclose(powers(x, exponent), x**exponent, rtol=1e-12, atol=2e-150)


@pytest.mark.parametrize("patience, shown", [(0, 2), (60, 0)])
def test_only_long_work_shows_a_bar_and_only_the_outermost(monkeypatch, patience, shown):
    lines = []
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(progress.StatusLine, "write", lambda self, text: lines.append(text))
    for _ in range(2):
        with progress.Progress("Outer", 4) as outer, progress.Progress("Inner", 2) as inner:
            inner.advance()
            outer.advance()
    assert [line[:11] for line in lines] == ["Outer:  25%"] * shown


def test_a_thread_keeps_to_its_share_of_the_cores():
    users, before = set(), threads.count()
    with threads.limited(1):
        threads.in_chunks("Work", lambda *_: users.add(threading.get_ident()), 200, cost=1e9)
    assert users == {threading.get_ident()} and threads.count() == before
