import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.tables import table
from tests.reference import coordinates, mixed_table, tables
from toolkit import datasets
from toolkit.clustering import SOM
from toolkit.tables.checks import DataWarning

shapes = st.tuples(st.integers(1, 5), st.integers(1, 5))
grids = st.sampled_from(["rectangular", "hexagonal"])


def squared(points, cells):
    return np.nansum((points[:, None] - cells) ** 2, axis=2)


def places(shape, grid):
    pairs = [(row, column) for row in range(shape[0]) for column in range(shape[1])]
    if grid == "hexagonal":
        return np.array([(column + row % 2 / 2, row * 3**0.5 / 2) for row, column in pairs])
    return np.array(pairs)


@given(tables(steps=None, n=40, n_numeric=3, missing=0.05), shapes, grids)
def test_batch_training_is_kohonens_rule(data, shape, grid):
    som = SOM(shape, 3, grid=grid, radius=(2, 0.5)).fit(data[0])
    points, apart = coordinates(data[0]), cdist(*[places(shape, grid)] * 2)
    for before, after, radius in zip(som.history_, som.history_[1:], [2, 1, 0.5], strict=False):
        pull = np.exp(-(apart**2) / 2 / radius**2)[:, squared(points, before).argmin(axis=1)]
        expected = pull @ np.nan_to_num(points) / (pull @ ~np.isnan(points))
        np.testing.assert_allclose(after, expected, atol=1e-9)


def test_settling_also_pulls_the_nearest_touching_cell():
    X = table(600, 4)[0]
    som, points = SOM((8, 8)).fit(X), coordinates(X)
    apart, far = cdist(*[places((8, 8), "")] * 2), squared(points, som.history_[-2])
    first = far.argmin(axis=1)
    second = np.where((apart[first] > 0) & (apart[first] < 1.5), far, np.inf).argmin(axis=1)
    pull = np.exp(-(apart**2) / 2 / 0.3**2)[:, first] + np.eye(64)[:, second]
    weights = pull.sum(axis=1, keepdims=True)
    expected = np.where(weights > 0.5, pull @ points / weights, som.history_[-2])
    np.testing.assert_allclose(som.history_[-1], expected)


def test_one_online_step_by_hand():
    som = SOM((1, 2), 1, None, training="online", radius=(1, 1)).fit([[0.0], [10.0]])
    near, far, results = 0.03, 0.03 * np.exp(-0.5), []
    for order in [(0, 10), (10, 0)]:
        cells = np.array([0.0, 10.0])  # a standard deviation either side of the mean
        for value in order:
            cells += np.array([near, far] if value == 0 else [far, near]) * (value - cells)
        results.append(np.allclose(som.prototypes_.ravel(), cells))
    assert sum(results) == 1


@given(
    tables(steps=None, n=40, n_numeric=3, missing=0.05), grids, st.sampled_from(["batch", "online"])
)
def test_the_figures_follow_their_definitions(data, grid, training):
    X, som = data[0], SOM((3, 4), grid=grid, training=training).fit(data[0])
    far, apart = squared(coordinates(X), som.history_[-1]), cdist(*[places((3, 4), grid)] * 2)
    first, second = far.argsort(axis=1).T[:2]
    assert (som.predict(X) == first).all() and (som.labels_ == first).all()
    assert (som.hits().ravel() == np.bincount(first, minlength=12)).all()
    assert som.quantization_error(X) == pytest.approx(
        np.sqrt(far.min(axis=1) / X.notna().mean(axis=1)).mean()
    )
    assert som.topographic_error(X) == pytest.approx(np.mean(apart[first, second] > 1.5))
    between = np.where(np.isclose(apart, 1), cdist(*[som.history_[-1]] * 2), np.nan)
    np.testing.assert_allclose(som.u_matrix().ravel(), np.nanmean(between, axis=1))


@pytest.mark.parametrize("options", [{}, {"training": "online"}, {"start": "random"}])
def test_units_and_row_order_do_not_matter(options):
    X = mixed_table(1, 200)[0].dropna(how="all")
    other = X.assign(**{"number 0": X["number 0"] * 88.4 + 5}).sample(frac=1, random_state=0)
    assert (
        SOM(**options).fit(X).predict(X) == SOM(**options).fit(other).predict(other.loc[X.index])
    ).all()


@pytest.mark.parametrize("options", [{}, {"grid": "hexagonal"}, {"training": "online"}])
def test_clusters_of_cells_are_whole_regions_and_find_blobs(options):
    X, y = make_blobs(600, centers=12 * np.eye(4), random_state=0)
    som = SOM(n_clusters=4, **options).fit(X)
    assert adjusted_rand_score(y, som.predict(X)) > 0.98
    assert len(set(som.clusters(7)[som.cells_])) == 7
    for cluster in range(4):
        own = som.clusters(4) == cluster
        assert connected_components(som.grid_.sides().tocsr()[own][:, own])[0] == 1


@pytest.mark.parametrize("shape", [(1, 3), (2, 2), (3, 1), (3, 3), (1, 12)])
def test_a_small_map_keeps_its_cells_apart(shape):
    X, y = make_blobs(300, centers=[[0, 0], [10, 5], [20, 10]], random_state=0)
    assert pd.Series(y).groupby(SOM(shape).fit_predict(X)).nunique().max() == 1


def test_planes_are_in_the_users_units():
    X = pd.DataFrame(
        {"age": [20, 40, 90], "ward": [*"abc"], "same": 7, "cpr": [True, False, False]}
    )
    X["day"] = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03"])
    cell = SOM((1, 1)).fit(X).planes().iloc[0]
    assert cell.pop("day") == pd.Timestamp("2020-01-02")
    shares = dict.fromkeys(["ward = a", "ward = b", "ward = c", "cpr"], 1 / 3)
    assert cell.to_dict() == pytest.approx({"age": 50, "same": 7, **shares})


def test_an_empty_row_has_no_cell_and_changes_nothing():
    X = table(100, 4)[0]
    with pytest.warns(DataWarning, match="missing value in every column.*'blank'"):
        som = SOM().fit(X.reindex([*X.index, "blank"]))
    assert som.labels_.tolist() == [*SOM().fit_predict(X), -1] and som.hits().sum() == 100


def test_an_unseen_level_is_treated_as_missing():
    X = mixed_table(0, 80, missing=0)[0]
    som = SOM().fit(X)
    with pytest.warns(DataWarning, match="'text 0' has 'z'"):
        cells = som.predict(X.assign(**{"text 0": "z"}))
    assert (cells == som.predict(X.assign(**{"text 0": None}))).all()


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"shape": 5}, "two numbers"),
        ({"shape": (0, 5)}, "shape must be a whole number"),
        ({"shape": (9999, 9999)}, "past the limit"),
        ({"grid": "hex"}, "hexagonal"),
        ({"shape": (2, 2), "n_clusters": 5}, "n_clusters"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        SOM(**options).fit(table(50, 4)[0])


@pytest.mark.parametrize("n, side, somoclus", [(1000, 10, 0.650), (100_000, 20, 0.500)])
def test_it_fits_as_closely_as_somoclu(n, side, somoclus):
    X = table(n, 30)[0]
    assert SOM((side, side), scale=None).fit(X).quantization_error(X) <= somoclus


@pytest.mark.needs("physionet2012")
@pytest.mark.parametrize("options", [{}, {"grid": "hexagonal"}, {"shape": (10, 10)}])
def test_the_sheet_is_not_torn_on_physionet(options):
    X = datasets.fetch_physionet2012().X
    assert SOM(**options).fit(X).topographic_error(X) < 0.15


def test_one_thread_and_two_give_the_same_bits():
    script = (
        "from toolkit import clustering as c, datasets; X = datasets.make_icu(9000).X;"
        "print(c.SOM().fit(X).prototypes_.tolist(), c.FuzzyCMeans().fit(X).memberships_.tolist())"
    )
    names = ["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    one, two = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, n)
        )
        for n in "12"
    )
    assert hash(one) == hash(two)


@given(tables(steps=None, n=40, n_numeric=3, missing=0.05), shapes)
def test_transform_gives_the_distance_to_every_prototype(data, shape):
    X = data[0]
    som = SOM(shape).fit(X)
    known = X.notna().mean(axis=1).to_numpy()[:, None]
    distances = som.transform(X)
    expected = np.sqrt(squared(coordinates(X), som.history_[-1]) / known)
    np.testing.assert_allclose(distances, expected, atol=1e-6)
    assert distances.min(axis=1).mean() == pytest.approx(som.quantization_error(X), abs=1e-6)


def test_transform_keeps_the_index_and_gives_an_empty_row_no_distances():
    X = table(100, 4)[0]
    som = SOM((2, 3)).set_output(transform="pandas").fit(X)
    with pytest.warns(DataWarning, match="missing value in every column.*'blank'"):
        distances = som.transform(X.reindex([*X.index, "blank"]))
    assert distances.columns.tolist() == [f"som{cell}" for cell in range(6)]
    assert distances.loc["blank"].isna().all()
    assert (distances.loc[X.index].to_numpy().argmin(axis=1) == som.cells_).all()
