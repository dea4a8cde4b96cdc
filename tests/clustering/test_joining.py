from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from tests.reference import coordinates, mixed_table
from toolkit import association, clustering, evaluation, trees
from toolkit.clustering import LocalModels, join_variables

NAMES = ["HL", "HB", "FB", "FM", "FR", "FT", "HT"]
LOWER = "402 395 618 305 135 289 301 150 321 846 339 206 363 797 759 340 183 345 800 661 736"


@pytest.fixture
def body():
    matrix = np.eye(7) / 2
    matrix[np.tril_indices(7, -1)] = np.array(LOWER.split(), dtype=float) / 1000
    return pd.DataFrame(matrix + matrix.T, NAMES, NAMES)


def test_hartigans_example(body):
    joining = join_variables(body)
    expected = [0.846, 0.778, 0.7323, 0.618, 0.3985, 0.2731]
    assert joining.steps["similarity"].tolist() == pytest.approx(expected, abs=5e-5)
    assert joining.steps["left"].tolist()[:5] == ["FM", "FT", "HT", "HB", "HL"]
    assert joining.loadings.at["FM", "FM"] == pytest.approx(0.392, abs=5e-4)
    assert joining.factors(2).tolist() == joining.factors(cut=0.3985).tolist() == [2] * 3 + [1] * 4
    covariances = body * np.outer(*[10.0 ** np.arange(7)] * 2)
    pd.testing.assert_frame_equal(join_variables(covariances[::-1]).steps, joining.steps)


@given(st.integers(0, 999), st.integers(2, 8))
def test_joins_and_loadings_by_brute_force(seed, n):
    matrix = np.corrcoef(np.random.default_rng(seed).normal(size=(n, 9)))
    joining, groups, joined = join_variables(matrix), [[k] for k in range(n)], np.eye(n)
    for similarity in joining.steps["similarity"]:
        a, b = max(combinations(groups, 2), key=lambda pair: matrix[np.ix_(*pair)].mean())
        assert similarity == pytest.approx(matrix[np.ix_(a, b)].mean())
        joined[np.ix_(a, b)] = joined[np.ix_(b, a)] = max(similarity, 0)
        groups = [group for group in groups if group not in (a, b)] + [a + b]
    np.testing.assert_allclose(joining.loadings @ joining.loadings.T, joined, atol=1e-9)


def test_scores_recover_hidden_factors_through_signs_levels_and_gaps():
    random = np.random.default_rng(0)
    brain, kidney = random.normal(size=(2, 500))
    X = pd.DataFrame(
        np.c_[brain, -40 * brain, brain, kidney, kidney] + random.normal(size=(500, 5)) / 3
    )
    X[2], X["constant"] = pd.qcut(X[2], 3, [*"bca"]).astype(str), 1
    X.iloc[:50, 0] = np.nan
    joining = join_variables(association.matrix(X))
    assert joining.factors(2).tolist() == [1, 1, 1, 2, 2] and "'constant'" in joining.summary
    scores = joining.scores(X, 2)
    assert (
        scores.corrwith(pd.Series(brain)).iloc[0]
        > 0.95
        < scores.corrwith(pd.Series(kidney)).iloc[1]
    )
    np.testing.assert_allclose(scores["factor 2"], coordinates(X[[3, 4]]).mean(axis=1))
    both = joining.against_pca(X)
    assert (both["joining"] <= both["pca"] + 1e-9).all() and both.at[2, "joining"] > 0.7
    with pytest.raises(ValueError, match="no column 3"):
        joining.scores(X.drop(columns=3), 2)


@pytest.mark.parametrize("n, width", [(80, 3), (12, 40)])
def test_components_are_scikit_learns(n, width):
    X = mixed_table(0, n, width)[0]
    ours, points = clustering.principal_components(X, 3), np.nan_to_num(coordinates(X))
    theirs = PCA(3).fit(points)
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(abs(ours.scores), abs(theirs.transform(points)), atol=1e-9)


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda m: m[:3], "square"),
        (np.tril, "symmetric"),
        (lambda m: m.iloc[:1, :1], "two variables"),
        (lambda m: pd.concat({0: m}, names=["cluster"]), r"\.loc\[0\]"),
    ],
)
def test_a_bad_matrix_is_named(body, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        join_variables(spoil(body))


def test_each_group_gets_its_own_model_and_the_rest_the_overall_one():
    X = pd.DataFrame({"unit": [0] * 60 + [1] * 60 + [2] * 5, "x": np.sin(np.arange(125))})
    y = X["x"] * X["unit"].map({0: 2, 1: -3, 2: 9})
    model = LocalModels(LinearRegression(), by="unit").fit(X, y)
    np.testing.assert_allclose(model.predict(X)[:120], y[:120], atol=1e-9)
    others = pd.DataFrame({"unit": [2, 7], "x": 1.0})
    np.testing.assert_allclose(model.predict(others), LinearRegression().fit(X, y).predict(others))


@pytest.mark.parametrize("by", [clustering.SOM(n_clusters=2), clustering.FuzzyCMeans(2)])
def test_a_model_for_each_cluster_learns_what_one_cannot(by):
    random, kind = np.random.default_rng(0), np.arange(400) % 2
    X = pd.DataFrame(random.normal(size=(400, 4)) + np.outer(kind, [0, 9, 9, 9]))
    y, linear = (X[0] > 0) ^ kind, evaluation.logistic_regression()
    whole, local = (
        evaluation.evaluate(m, X, y, n_repeats=1) for m in (linear, LocalModels(linear, by))
    )
    assert whole.metrics.at["auc", "value"] < 0.65 and local.metrics.at["auc", "value"] > 0.97


def test_a_group_that_lacks_a_class_keeps_the_columns_in_place():
    X = pd.DataFrame({"unit": [*"aabb"] * 40, "x": [0, 1] * 80})
    y = ["home", "ward", "ward", "died"] * 40
    model = LocalModels(trees.C45Classifier(), by="unit").fit(X, y)
    assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == y
