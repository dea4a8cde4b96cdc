"""ID3, the regression tree, boosting, and the figures on real patients."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_iris
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.reference import tables
from toolkit import datasets, evaluation
from toolkit.tables.leaks import LeakWarning
from toolkit.trees import (
    BoostedC45Classifier,
    C45Classifier,
    C45RulesClassifier,
    ID3Classifier,
    RegressionTree,
)


@given(tables(missing=0, n_nominal=3))
def test_id3_takes_the_column_of_most_gain_at_every_node(table):
    X, y = table[0].filter(like="text"), table[1]
    model = ID3Classifier().fit(X, y)
    for node, column in enumerate(model.tree_.column):
        rows = model.reach(X, node).to_numpy() > 0
        gains = [mutual_info_score(X[name][rows], y[rows]) if rows.any() else 0 for name in X]
        assert (gains[column] if column >= 0 else 0) == pytest.approx(max(gains), abs=2e-6)


def test_id3_reports_its_bins_and_uses_them_for_new_rows():
    X = pd.DataFrame({"age": np.arange(1, 21), "flag": [0, 5] * 10, "same": 1, "none": np.nan})
    model = ID3Classifier().fit(X, np.repeat(list("abcd"), 5))
    assert model.bins_ == {"age": [5, 10, 15], "flag": [2.5], "same": []}
    assert "age in (5, 10]: b (5.0)" in model.export_text()
    assert model.predict(X[:4].assign(age=[-9, 5, 5.1, 99])).tolist() == list("aabd")


@pytest.mark.parametrize("depth, least", [(2, 1), (4, 20), (None, 10)])
def test_the_regression_tree_is_scikit_learns_on_numbers(depth, least):
    X, y = load_diabetes(return_X_y=True)
    y = y + np.random.default_rng(0).random(len(y))  # no ties
    peer = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=least).fit(X, y)
    np.testing.assert_allclose(
        RegressionTree(depth, least / len(y)).fit(X, y).predict(X), peer.predict(X)
    )


def test_a_level_gets_a_branch_unless_it_is_too_small():
    X = pd.DataFrame({"ward": list("aaaabbbbccccd")})
    model = RegressionTree(min_share=0.2).fit(X, [1] * 4 + [5] * 4 + [20] * 4 + [10])
    assert model.export_text() == "ward = a: 1 (4.0)\nward in {b, d}: 6 (5.0)\nward = c: 20 (4.0)"
    with pytest.warns(UserWarning, match="'ward' has 'new'"):
        predicted = model.predict(pd.DataFrame({"ward": ["new", None]}))
    assert predicted == pytest.approx([114 / 13] * 2)


@given(tables(), st.sampled_from([1e-9, -3, 1e9]))
def test_the_regression_tree_keeps_its_limits_in_any_unit(table, factor):
    X, y = table[0], table[1] + np.random.default_rng(0).random(len(table[1]))
    model = RegressionTree(3, 0.1).fit(X, y)
    nodes = model.nodes()
    assert nodes["depth"].max() <= 3 and nodes["cases"].min() > 0.1 * len(y) - 1e-5
    leaves = nodes[nodes["leaf"]]
    assert leaves["cases"] @ leaves["prediction"] == pytest.approx(y.sum())
    scaled = RegressionTree(3, 0.1).fit(X, y * factor).predict(X)
    np.testing.assert_allclose(scaled / factor, model.predict(X))


def test_a_copy_of_a_numeric_outcome_is_named():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    with pytest.warns(LeakWarning, match="'hours' gives the outcome away"):
        RegressionTree().fit(X.assign(hours=24 * y + 3), y)


def test_boosting_follows_real_adaboost_written_out():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 5))  # one cut a column, so that C4.5's charge for cuts is 0
    y = rng.random(400) < 1 / (1 + np.exp(1 - X @ [1.5, -1, 0.7, 0.4, 0]))
    half_log_odds = np.full(400, np.log((y.sum() + 1) / ((~y).sum() + 1)) / 2)
    for _ in range(8):
        weights = np.exp(np.where(y, -half_log_odds, half_log_odds))
        weights /= weights.mean()
        leaf = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X, y, weights).apply(X)
        yes, no = (np.bincount(leaf, weights * side) + 1 for side in (y, ~y))
        half_log_odds += 0.5 * np.log(yes / no)[leaf] / 2
    ours = BoostedC45Classifier(8, 0.5, 1, calibrate=False).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(ours, 1 / (1 + np.exp(-2 * half_log_odds)))


def test_boosting_learns_three_classes():
    result = evaluation.evaluate(BoostedC45Classifier(30), *load_iris(return_X_y=True), n_repeats=1)
    assert result.metrics.at["accuracy", "value"] > 0.92


@pytest.mark.needs("physionet2012")
@pytest.mark.parametrize(
    "model, least",
    [
        (C45Classifier(), 0.75),
        (C45RulesClassifier(), 0.75),
        (BoostedC45Classifier(), 0.854),
        (  # as the search in the PhysioNet notebook chooses it, on set A
            C45Classifier(
                min_cases=150,
                criterion="gain",
                max_leaves=15,
                group_levels=True,
                teacher=evaluation.logistic_regression(),
            ),
            0.79,
        ),
    ],
    ids=["tree", "rules", "boosted", "15 leaves"],
)
def test_physionet_from_set_a_to_set_b(model, least):
    a, b = datasets.fetch_physionet2012("a"), datasets.fetch_physionet2012("b")
    assert (
        evaluation.evaluate_fitted(model.fit(a.X, a.y), b.X, b.y).metrics.at["auc", "value"]
        >= least
    )


@pytest.mark.parametrize("n", [2000, 5000])
def test_a_tree_of_more_nodes_than_one_piece_holds(n):
    X = np.random.default_rng(0).random((n, 3))
    model = RegressionTree(None, 0).fit(X, X.sum(axis=1))
    assert model.n_nodes_ == 2 * n - 1
    np.testing.assert_allclose(model.predict(X), X.sum(axis=1))


def test_dates_are_reported_in_their_own_zone():
    X = pd.DataFrame({"seen": pd.date_range("2021-06-01", periods=4, tz="Europe/Madrid")})
    model = ID3Classifier(2).fit(X, [0, 0, 1, 1])
    assert model.bins_ == {"seen": [X["seen"][1] + pd.Timedelta(hours=12)]}
    assert "seen <= 2021-06-02 12:00:00+02:00  (is 2021-06-01 00:00" in model.explain(X[:1])
