import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.preprocessing import minmax_scale

from tests.reference import distances, mixed_table, prim, tables
from toolkit.complexity import MEASURES, Geometry, against_shuffled, measure
from toolkit.tables.checks import DataWarning


def between_patients(X, groups):
    groups = np.arange(len(X)) if groups is None else groups
    return np.where(groups[:, None] == groups, np.inf, distances(X))


def intra_inter(matrix, y):
    same = y[:, None] == y
    friend, enemy = (np.where(side, matrix, np.inf).min(axis=1) for side in (same, ~same))
    counted = np.isfinite(friend + enemy)
    with np.errstate(all="ignore"):
        return friend[counted].sum() / enemy[counted].sum()


def test_the_worked_example():
    values = measure([[0], [1], [3], [7]], list("aabb"), ["boundary", "intra_inter", "n1", "n2"])
    expected = {"boundary": 0.25, "intra_inter": 10 / 13, "n1": 0.5, "n2": 10 / 23}
    assert values.to_dict() == pytest.approx(expected, rel=1e-14)


def test_the_reference_distance_is_scikit_learns():
    X, _ = mixed_table(0, 40, n_numeric=6, n_nominal=0)
    np.testing.assert_allclose(distances(X), nan_euclidean_distances(minmax_scale(X)), atol=1e-7)


@pytest.mark.filterwarnings("ignore:intra_inter. no finite")
@given(tables(), st.sampled_from([None, 2, 5, 40]))
def test_the_tree_is_minimal_and_the_ratio_exact(table, n_patients):
    X, y = table
    groups = n_patients and np.arange(len(y)) % n_patients
    matrix, links = between_patients(X, groups), Geometry(X, y, groups).links("tree")
    ours = matrix[links["row"], links["to"]]
    np.testing.assert_allclose(np.sort(ours), np.sort(matrix[tuple(prim(matrix).T)]), atol=1e-9)
    adjacent = np.full(matrix.shape, 2.0)
    adjacent[links["row"], links["to"]] = adjacent[links["to"], links["row"]] = 1
    assert adjacent[tuple(prim(adjacent).T)].max() == 1  # it spans
    values = measure(X, y, groups=groups)
    assert values["boundary"] == (y[links["row"]] != y[links["to"]]).sum() / len(y)
    assert values["intra_inter"] == pytest.approx(intra_inter(matrix, y), nan_ok=True)


@pytest.mark.parametrize("n_columns, centers", [(2, 60), (5, 3), (30, 12)])
def test_far_apart_clusters_on_several_threads(n_columns, centers):
    X, blob = make_blobs(2500, n_columns, centers=centers, cluster_std=0.2, random_state=1)
    X, y = pd.DataFrame(X), np.where(np.arange(2500) % 97, blob % 3, 3)
    matrix = between_patients(X, None)
    ends = y[prim(matrix)]
    expected = [(ends[:, 0] != ends[:, 1]).sum() / len(y), intra_inter(matrix, y)]
    assert measure(X, y).tolist() == pytest.approx(expected, rel=1e-12)


@pytest.mark.filterwarnings("ignore:intra_inter. no finite")
@given(tables(), st.booleans())
def test_row_order_units_and_idle_columns_do_not_matter(table, grouped):
    X, y = table
    groups = np.arange(len(y)) // 3 if grouped else None
    order = np.argsort(y, kind="stable")
    other = X.assign(**{"number 0": X["number 0"] * 3e-7}, constant=4, empty=np.nan).iloc[order]
    again = measure(other, y[order], groups=groups[order] if grouped else None)
    pd.testing.assert_series_equal(measure(X, y, groups=groups), again)


def test_identical_rows_in_a_file_sorted_by_class_are_not_easy():
    X, y = pd.DataFrame({"same": ["x"] * 2000}), np.repeat([0, 1], 1000)
    values = [measure(X, y, "boundary", random_state=seed).item() for seed in range(3)]
    assert values == pytest.approx([0.5] * 3, abs=0.04)
    assert len(set(values)) > 1


def test_a_class_of_one_row_counts_in_boundary_only():
    values = measure([[0], [1], [3], [7], [20]], list("aabbc"))
    assert values.tolist() == pytest.approx([2 / 5, 10 / 13])


def test_an_undefined_ratio_says_why():
    with pytest.warns(DataWarning, match="no class has two rows"):
        assert np.isnan(measure([[0], [1]], ["a", "b"])["intra_inter"])


def test_a_rare_class_looks_easy_and_shuffling_shows_it():
    rng = np.random.default_rng(0)
    both = against_shuffled(rng.random((2000, 4)), np.arange(2000) < 100)
    assert both.loc["boundary"].tolist() == pytest.approx([0.095, 0.095], abs=0.012)


def test_shuffled_labels_get_their_own_friends_and_patients_stay_whole():
    X, _ = mixed_table(3, 200, missing=0)
    groups = np.arange(200) // 4
    geometry = Geometry(X, groups % 5, groups)
    shuffled = geometry.shuffled(np.random.default_rng(0))
    y = shuffled.classes
    assert (y.reshape(-1, 4) == y[::4, None]).all() and (y != groups % 5).any()
    ratio = MEASURES["intra_inter"](shuffled)
    assert ratio == pytest.approx(intra_inter(between_patients(X, groups), y))


def test_groups_may_name_a_column():
    X, y = mixed_table(1, 60)
    ids = np.arange(60) // 3
    assert measure(X.assign(who=ids), y, groups="who").equals(measure(X, y, groups=ids))


def test_a_mistyped_measure_is_named():
    with pytest.raises(ValueError, match="Did you mean 'boundary'"):
        measure([[0], [1]], [0, 1], ["boundry"])
