import _thread
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from tests.reference import mixed_table
from toolkit import clustering, complexity, trees
from toolkit.runtime import budget, parallel, progress
from toolkit.tables.design import DesignMatrix


def results():
    X, y = mixed_table(0, 12_000, n_numeric=8, steps=9)
    return complexity.measure(X, y).tolist(), trees.C45Classifier().fit(X, y).export_text()


def test_threads_never_change_a_result(monkeypatch):
    monkeypatch.setattr(parallel, "n_threads", lambda: 1)
    alone = results()
    monkeypatch.setattr(parallel, "n_threads", lambda: 3)
    with ThreadPoolExecutor(2) as callers:
        assert [job.result() for job in [callers.submit(results) for _ in range(2)]] == [alone] * 2


def test_an_interrupt_leaves_the_rest_undone():
    done = np.zeros(1000)

    def work(start, stop):
        done[start:stop] = 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel.in_chunks("Work", work, 1000, cost=1e9)
    assert done.sum() <= 2 * parallel.n_threads()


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
    users, before = set(), parallel.n_threads()
    with parallel.limit_threads(1):
        parallel.in_chunks("Work", lambda *_: users.add(threading.get_ident()), 200, cost=1e8)
    assert users == {threading.get_ident()} and parallel.n_threads() == before


def test_callers_in_several_threads_add_no_helpers_and_get_the_same():
    def call():
        callers.add(threading.get_ident())
        parallel.in_chunks("Work", lambda *_: users.add(threading.get_ident()), 50, cost=1e8)
        return clustering.FuzzyCMeans().fit(X).memberships_.tolist()

    X, users, callers = mixed_table(0, 3000)[0], set(), set()
    with ThreadPoolExecutor(4) as pool:
        found = [job.result() for job in [pool.submit(call) for _ in range(8)]]
    assert len(users - callers) < parallel.n_threads()
    assert found == [call()] * 8


def test_threads_that_leave_in_the_order_they_came_give_blas_its_threads_back():
    def blas():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before, contexts = blas(), [parallel.serial_algebra() for _ in range(2)]
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for step, arguments in [("__enter__", ()), ("__exit__", (None,) * 3)]:
            for pool, context in zip((one, other), contexts, strict=True):
                pool.submit(getattr(context, step), *arguments).result()
        assert blas() == before


def test_an_interrupt_does_not_wait_for_a_job_that_cannot_be_cut_short(interruptible):
    release, ended = threading.Event(), []

    def work(start, stop):
        _thread.interrupt_main()
        ended.append(release.wait(60))

    with pytest.raises(KeyboardInterrupt):
        parallel.in_chunks("Work", work, 1, cost=1e10)
    assert not ended
    release.set()


def test_an_interrupt_inside_a_kernel_that_returns_arrays_stays_an_interrupt(interruptible):
    X, y = mixed_table(0, 3000)
    model = trees.BoostedC45Classifier(2, calibrate=False).fit(X, y)  # which never stops early
    for delay in np.linspace(0.02, 0.06, 20):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, _thread.interrupt_main).start()
            model.set_params(n_estimators=10**5).fit(X, y)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: trees.ForestClassifier(100_000).fit(X, y),
        lambda X, y: clustering.SOM((500, 500)).fit(X),
        lambda X, y: clustering.FuzzyCMeans(2500).fit(X),
        lambda X, y: trees.ForestClassifier(1).fit(X.assign(note=X.index.astype("str")), y),
        lambda X, y: DesignMatrix(None).fit_transform(X.assign(note=X.index.astype("str"))),
    ],
)
def test_what_cannot_fit_is_refused_with_a_way_out(call, monkeypatch):
    monkeypatch.setattr(budget.psutil, "virtual_memory", lambda: SimpleNamespace(available=1e8))
    with pytest.raises(MemoryError, match=r"needs about .* GB of memory, and 0.1 GB are free\. \w"):
        call(*mixed_table(0, 4000))


def test_quadratic_work_says_how_long_and_offers_a_sample(monkeypatch):
    (X, y), lines = mixed_table(0, 400), []
    monkeypatch.setattr(progress.StatusLine, "write", lambda self, text: lines.append(text))
    complexity.measure(X, y)
    assert "all pairs" not in str(lines)
    monkeypatch.setattr(budget, "LONG", 0)
    complexity.measure(X, y)
    assert re.search(
        r"all pairs of rows, and may take about .* sample=\d+ uses a seeded", str(lines)
    )


def test_a_sample_is_of_whole_patients_whatever_the_order_and_says_so():
    X, y = mixed_table(0, 400)
    X, y = X.assign(patient=np.arange(400) // 4), pd.Series(np.asarray(y), X.index)
    rows = complexity.hard_rows(X, y, "patient", sample=30)
    drawn = rows.index
    assert rows.attrs["sampled"] == "a sample of 30 of the 100 patients"
    assert X.loc[drawn, "patient"].value_counts().tolist() == [4] * 30
    found = complexity.measure(X[::-1], y[::-1], groups="patient", sample=30)
    assert found.name == "complexity (of a sample of 30 of the 100 patients)"
    expected = complexity.measure(X.loc[drawn], y[drawn], groups="patient")
    assert found.tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    "model",
    [
        trees.C45Classifier(),
        trees.C45RulesClassifier(group_levels=True),
        trees.ID3Classifier(),
        trees.BoostedC45Classifier(3),
        trees.ForestClassifier(3),
    ],
)
def test_a_long_table_read_in_parts_gives_what_each_row_does(model):
    X, y = mixed_table(0, 500, n_numeric=40)
    rows = np.random.default_rng(0).integers(500, size=20_000)
    expected = model.fit(X, y).predict_proba(X)[rows]
    long = X.iloc[rows, ::-1]
    np.testing.assert_array_equal(model.predict_proba(long), expected)
    long.loc[rows == 7, X.select_dtypes(float).columns] = np.inf  # whichever the model uses
    with pytest.raises(ValueError, match="infinite"):
        model.predict(long)
