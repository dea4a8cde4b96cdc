import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from tests.reference import coordinates, mixed_table, tables
from toolkit import clustering, datasets
from toolkit.clustering import FuzzyCMeans, fuzzy_covariance
from toolkit.clustering.cmeans import NORMS
from toolkit.tables.checks import DataWarning

BOOK = np.c_[
    [0, 0, 1, 1, 2, 2, 3, 3, 10, 10, 10.5, 11, 11, 18, 18, 18, 19, 19, 20, 20, 20],
    [0, 3, 1, 2, 1, 2, 0, 3, 9, 10, 9.5, 9, 10, 0, 1, 2, 0, 2, 0, 1, 2],
]
every_norm = pytest.mark.parametrize("norm", NORMS)


def shares(squared, m):
    return 1 / ((squared[:, :, None] / squared[:, None]) ** (1 / (m - 1))).sum(axis=2)


@every_norm
def test_the_books_centres(norm):
    centres = FuzzyCMeans(3, 2, norm).fit(BOOK).cluster_centers_
    expected = [[1.490, 1.489], [10.494, 9.492], [18.995, 0.997]]
    np.testing.assert_allclose(centres[centres[:, 0].argsort()], expected, atol=0.02)


@pytest.mark.parametrize(
    "norm, figures", [("euclidean", (0.9676, 0.0886)), ("diagonal", (0.9516, 0.1232))]
)
def test_the_books_indices(norm, figures):
    model = FuzzyCMeans(3, norm=norm).fit(BOOK)
    assert (model.partition_coefficient_, model.partition_entropy_) == pytest.approx(
        figures, abs=5e-5
    )
    validity = clustering.cluster_validity(BOOK, norm=norm)
    assert validity["partition_coefficient"].idxmax() == validity["xie_beni"].idxmin() == 3
    assert (
        validity["partition_entropy"].idxmin() == validity["normalised_coefficient"].idxmax() == 3
    )


@pytest.mark.filterwarnings("ignore:With m", "ignore:overflow")
@given(tables(steps=None, n=70, n_numeric=3, missing=0.05), st.integers(2, 4), st.floats(1.02, 4))
def test_each_iteration_follows_the_definition(data, n_clusters, m):
    before, after = (
        FuzzyCMeans(n_clusters, m, max_iter=n, tol=0, n_init=1).fit(data[0]) for n in (2, 3)
    )
    points = coordinates(data[0])
    squared = np.nansum((points[:, None] - before.points_) ** 2, axis=2)
    np.testing.assert_allclose(before.memberships_, shares(squared.clip(1e-99), m), atol=1e-6)
    weights = before.memberships_.T**m
    centres = weights @ np.nan_to_num(points) / (weights @ ~np.isnan(points))
    assert cdist(centres, after.points_).min(axis=1).max() < 1e-7 and after.n_iter_ == 3


def test_mahalanobis_and_xie_beni_by_their_definitions():
    X = make_blobs(200, 3, random_state=0)[0] @ np.random.default_rng(0).random((3, 3))
    model, inverse = FuzzyCMeans(3, 1.7, "mahalanobis").fit(X), np.linalg.inv(np.cov(X.T, ddof=0))
    squared = cdist(X, model.cluster_centers_, "mahalanobis", VI=inverse) ** 2
    np.testing.assert_allclose(model.predict_proba(X), shares(squared, 1.7), rtol=1e-9)
    nearest = pdist(model.cluster_centers_, "mahalanobis", VI=inverse).min()
    assert model.xie_beni_ == pytest.approx(
        (model.memberships_**1.7 * squared).sum() / 200 / nearest**2
    )
    covariance, centred = np.cov(X.T), X[0, 1:] - X[:, 1:].mean(axis=0)
    expected = X[:, 0].mean() + covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], centred)
    both = model.predict_proba([[np.nan, *X[0, 1:]], [expected, *X[0, 1:]]])
    np.testing.assert_allclose(both[0], both[1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("width", [2, 10, 60])
def test_it_finds_25_blobs(seed, width):
    centres = np.random.default_rng(seed).normal(size=(25, width)) * 15
    centres = np.indices((5, 5)).reshape(2, -1).T * 12 if width == 2 else centres
    X, y = make_blobs(1500, centers=centres, random_state=seed)
    assert adjusted_rand_score(y, FuzzyCMeans(25, random_state=seed).fit_predict(X)) > 0.99


@pytest.mark.needs("physionet2012")
def test_physionet_has_three_distinct_clusters_unless_m_is_2():
    X = datasets.fetch_physionet2012().X
    for model in (FuzzyCMeans().fit(X), FuzzyCMeans(m=1.16).fit(X)):
        assert model.partition_coefficient_ > 0.4 and pdist(model.points_).min() > 2
    with pytest.warns(DataWarning, match="centres have merged"):
        assert FuzzyCMeans(m=2).fit(X).partition_coefficient_ == pytest.approx(1 / 3, abs=1e-3)


@pytest.mark.parametrize("norm", ["diagonal", "mahalanobis"])
def test_units_and_row_order_do_not_matter(norm):
    X = mixed_table(1, 200)[0].dropna(how="all")
    other = X.assign(**{"number 0": X["number 0"] * 88.4 + 5}).sample(frac=1, random_state=0)
    one, two = (FuzzyCMeans(norm=norm).fit(each).memberships(each) for each in (X, other))
    pd.testing.assert_frame_equal(one, two.loc[X.index], atol=1e-6)


def test_a_singular_covariance_gives_the_answer_without_the_copy():
    plain, copied = (
        FuzzyCMeans(3, 2, "mahalanobis").fit(X) for X in (BOOK, np.c_[BOOK, BOOK.sum(axis=1)])
    )
    assert cdist(plain.cluster_centers_, copied.cluster_centers_[:, :2]).min(axis=1).max() < 1e-4
    with pytest.raises(ValueError, match=r"singular.* 30 coordinates and only 10 rows"):
        FuzzyCMeans(norm="mahalanobis").fit(np.random.default_rng(0).random((10, 30)))


@every_norm
def test_an_empty_row_has_equal_memberships_and_moves_nothing(norm):
    with pytest.warns(DataWarning, match="missing value in every column.*: 21"):
        model = FuzzyCMeans(norm=norm).fit(np.r_[BOOK, [[np.nan, np.nan]]])
    plain = FuzzyCMeans(norm=norm).fit(BOOK)
    np.testing.assert_allclose(model.memberships_, [*plain.memberships_, [1 / 3] * 3], atol=1e-5)
    assert model.labels_[-1] == -1
    assert model.partition_coefficient_ == pytest.approx(plain.partition_coefficient_)


def test_rows_on_the_centres_belong_to_them_wholly():
    model = FuzzyCMeans(3).fit([[0], [0], [5], [9], [9]])
    np.testing.assert_allclose(model.memberships_, np.eye(3)[[0, 0, 1, 2, 2]], atol=1e-12)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"n_clusters": 22}, r"more clusters \(22\) than distinct rows \(21\)"),
        *[({"m": m}, "greater than 1") for m in (1, 0.5, -2, np.nan, "Auto", None)],
        ({"norm": "euclidian"}, "Did you mean 'euclidean'"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        FuzzyCMeans(**options).fit(BOOK)


def test_the_books_symptom_3_ranks_first():
    centres = [
        [0.55, 0.91, 0.06, 0.22, 0.17, 0.77, 0.42, 0.39],
        [0.27, 0.67, 0.93, 0.55, 0.10, 0.84, 0.05, 0.84],
    ]
    gaps = clustering.rank_symptoms(pd.DataFrame(centres, columns=range(1, 9)))["gap"]
    assert gaps.index[0] == 3 and gaps[3] == pytest.approx(0.87) and set(gaps.index[-2:]) == {5, 6}


def test_the_symptoms_of_a_hidden_disease_are_selected():
    random, ill = np.random.default_rng(0), np.arange(400) % 2 == 0
    X = pd.DataFrame(random.random((400, 6)) < 0.3).assign(age=random.random(400))
    X = X.assign(
        **{name: ill ^ (random.random(400) < 0.08) for name in "ab"},
        c=np.where(ill, ["y", "y", "Y", "y"] * 100, "n"),
    )
    ranked = clustering.select_symptoms(X)
    assert set(ranked.index[:3]) == {"a", "b", "c = y"} and "age" not in ranked.index


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("method", ["gustafson-kessel", 1, 2, 3, 4])
def test_fuzzy_covariances_by_their_definitions(method, missing):
    X = mixed_table(0, 60, 4, 0, missing)[0] * [1, 10, 100, 0.1]
    model = FuzzyCMeans(2, 1.5).fit(X)
    u, apart = model.memberships_[:, 1], X - model.cluster_centers_[1]
    squares, weights = (apart / X.std(ddof=0)) ** 2, u**1.5

    def mean(values):
        return np.average(values.dropna(), weights=weights[values.notna()])

    expected = {
        "gustafson-kessel": [[mean(apart[a] * apart[b]) for a in X] for b in X],
        1: [[mean(abs(squares[a] - squares[b])) * weights.sum() for a in X] for b in X],
        2: pd.concat([pd.Series(u), X], axis=1).cov(),
        3: squares.cov(),
        4: squares.mul(weights, axis=0).cov(),
    }
    np.testing.assert_allclose(
        fuzzy_covariance(X, model, method).loc[1], expected[method], atol=1e-9
    )


def test_shares_of_a_mahalanobis_distance():
    model = FuzzyCMeans(3, 2, "mahalanobis").fit(BOOK)
    apart = BOOK - model.cluster_centers_[0]
    parts = apart * (apart @ np.linalg.inv(np.cov(BOOK.T, ddof=0)))
    np.testing.assert_allclose(fuzzy_covariance(BOOK, model, 3).loc[0], np.cov(parts.T))


def test_method_2_gives_factor_scores():
    X = mixed_table(0, 60, 4, 0, 0)[0]
    assert clustering.join_variables(fuzzy_covariance(X, method=2).loc[0]).scores(X, 2).shape == (
        60,
        2,
    )


def test_joining_method_1_takes_the_smallest_entry_first():
    X = mixed_table(0, 60, 4, 0, 0)[0].assign(twin=lambda X: X["number 2"])
    first = clustering.join_variables(fuzzy_covariance(X, method=1).loc[0]).steps.iloc[0]
    assert [first["left"], first["right"]] == ["number 2", "twin"] and first["dissimilarity"] < 1e-9
