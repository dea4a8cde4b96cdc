"""Jobs on threads, on local processes and on a Dask cluster of separate processes."""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress
from uuid import uuid4

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import sklearn
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

from toolkit import datasets, evaluation, relevance, studies, trees
from toolkit.neighbors import IBkClassifier
from toolkit.runtime import parallel
from toolkit.runtime.parallel import run
from toolkit.runtime.progress import Progress, followed_by
from toolkit.tables.checks import DataWarning

ICU, ROWS = datasets.make_icu(150), datasets.make_microcalcifications(30)
X, Y, TREE = ICU.X.iloc[:, :12], ICU.y, trees.C45Classifier()
FEW = {"n_splits": 3, "n_repeats": 1}
TABLE = ROWS.frame[["patient", "area", "holes", "diagnosis"]]
MODELS = {"tree": TREE, "line": evaluation.logistic_regression()}

STUDIES = {
    "evaluate": lambda: evaluation.evaluate(MODELS["line"], ICU.X, Y, **FEW).predictions,
    "flattenings": lambda: studies.compare_flattenings(TABLE, extremes={}, **FEW).table,
    "shares": lambda: studies.compare_training_shares(TREE, X, Y, shares=[0.5]).table,
    "stays": lambda: (
        studies.compare_long_stays(MODELS, X, ICU.frame["icu_days"], limit=20, **FEW).table
    ),
    "forest": lambda: (
        studies.compare_forest(X, Y, forest=trees.ForestClassifier(9), n_repeats=3).accuracies
    ),
    "competence": lambda: studies.competence(datasets.make_problems(2), TREE, n_splits=2).table,
    "search": lambda: studies.ComplexitySearch(TREE).fit(TABLE.iloc[:, :3], ROWS.y).search_,
    "consensus": lambda: relevance.consensus(X, Y),
    "wrapper": lambda: relevance.wrapper_selection(X.iloc[:, :3], Y, n_splits=2).to_frame(),
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["threading", "loky", "dask"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("client")
    with joblib.parallel_config(request.param, n_jobs=2):
        yield request.param


# joblib ends its processes after any error, and new ones are slow to start.
but_loky = pytest.mark.parametrize("backend", ["threading", "dask"], indirect=True)


def serially(work):
    with joblib.parallel_config("sequential"):
        return work()


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def n_tasks(client):
    """How many the workers have carried out."""
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("name", STUDIES)
def test_a_cluster_gives_the_serial_result_to_the_last_digit(client, name):
    before = n_tasks(client)
    with joblib.parallel_config("dask"):
        found = STUDIES[name]()
    assert n_tasks(client) >= before + 3
    pd.testing.assert_frame_equal(found, STUDIES[name](), check_exact=True)


@pytest.mark.parametrize("backend", ["threading", "loky"], indirect=True)
def test_so_do_threads_and_processes_that_share_a_large_table(backend):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((5000, 30)))  # past the megabyte from which joblib shares it
    y = X[0] + random.random(5000) > 1

    def study():
        return studies.compare_models(MODELS, X, y, **FEW).table

    pd.testing.assert_frame_equal(study(), serially(study), check_exact=True)


def test_workers_share_the_cores_and_take_the_callers_settings(backend):
    def look():
        most = max(library["num_threads"] for library in threadpool_info())
        inner = set(run("Inner", threading.get_ident, [(), ()], 2))
        return parallel.n_threads(), most, inner == {threading.get_ident()}, sklearn.get_config()

    with parallel.limit_threads(2), sklearn.config_context(working_memory=7):
        assert run("Looking", look, [()] * 4, None) == [(1, 1, True, sklearn.get_config())] * 4


@pytest.mark.parametrize("action, times", [("always", 3), ("default", 1), ("ignore", 0)])
def test_warnings_reach_the_caller_through_its_own_filters(backend, action, times):
    def grumble(number):
        warnings.warn(f"Job {number % 2}", DataWarning, stacklevel=1)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings(action, category=DataWarning, module=__name__)
        run("Grumbling", grumble, [(number,) for number in range(6)], None)
    assert sorted(str(each.message) for each in caught) == ["Job 0"] * times + ["Job 1"] * times
    assert all(each.lineno == grumble.__code__.co_firstlineno + 1 for each in caught)


@but_loky
def test_a_failed_job_brings_its_error_and_its_warning(backend):
    def fail():
        warnings.warn("Odd column", DataWarning, stacklevel=1)
        raise ValueError("No such column")

    with pytest.warns(DataWarning, match="Odd"), pytest.raises(ValueError, match="No such column"):
        run("Failing", fail, [()] * 2, None)


def test_a_leak_is_named_once_and_not_in_every_fold(backend):
    with pytest.warns(DataWarning) as caught:
        studies.compare_models({"a": TREE, "b": IBkClassifier()}, X.assign(later=Y), Y, **FEW)
    assert [(str(each.message)[:14], each.filename) for each in caught] == [
        ("Column 'later'", __file__)
    ]


@pytest.mark.filterwarnings("error::UserWarning")
@but_loky
def test_a_cancel_button_drops_the_jobs_that_are_left(backend, tmp_path):
    def cancel(task, share):
        raise InterruptedError

    def work(number):
        (tmp_path / str(number)).touch()
        time.sleep(0.2)

    with followed_by(cancel), pytest.raises(InterruptedError):
        run("Cancelled", work, [(number,) for number in range(100)], None)
    assert 0 < len(list(tmp_path.iterdir())) < 100


def test_an_interrupt_does_not_wait_for_running_jobs(backend, tmp_path, interruptible):
    started, released, finished, left = (tmp_path / name for name in "abcd")

    def work():
        try:
            with Progress("Waiting", None) as progress:
                started.touch()
                until(lambda: progress.advance() or released.exists())
            finished.touch()
        finally:
            left.touch()

    def interrupt():
        until(started.exists)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run("Interrupted", work, [()] * 4, None)
        if backend == "threading":
            until(left.exists)
        assert not finished.exists() and (backend == "threading" or not left.exists())
    finally:
        released.touch()


def test_a_worker_that_is_killed_midway_changes_nothing(client, tmp_path):
    fits, victim, home = tmp_path / "fits", tmp_path / "victim", os.getpid()
    fits.mkdir()

    class Doomed(trees.C45Classifier):
        """The first worker to start a fit after four have ended is killed in the middle of it."""

        def fit(self, X, y):
            if os.getpid() != home and (n_ended := len(list(fits.iterdir()))) >= 4:
                with suppress(FileExistsError):
                    with victim.open("x") as file:
                        file.write(f"{os.getpid()} {n_ended}")
                    psutil.Process().kill()
            super().fit(X, y)
            (fits / uuid4().hex).touch()
            return self

    workers = client.run(os.getpid).values()
    with joblib.parallel_config("dask"):
        found = evaluation.evaluate(Doomed(), ICU.X, Y, n_repeats=4)
    pid, n_ended = map(int, victim.read_text().split())
    assert pid in workers and 4 <= n_ended < 20 <= len(list(fits.iterdir()))
    until(lambda: not psutil.pid_exists(pid))
    expected = evaluation.evaluate(TREE, ICU.X, Y, n_repeats=4)
    np.testing.assert_array_equal(found.held_out.scores, expected.held_out.scores)
    pd.testing.assert_frame_equal(found.metrics, expected.metrics, check_exact=True)
