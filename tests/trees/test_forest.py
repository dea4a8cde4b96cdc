"""The forest, against brute force, scikit-learn and known signals."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from tests.reference import mixed_table
from toolkit import datasets, evaluation, io
from toolkit.trees import ForestClassifier
from toolkit.trees import forest as forest_module
from toolkit.trees._tree import LEAF

WDBC = datasets.load_wdbc()


@pytest.fixture
def last_fit(monkeypatch):
    """The last fit's table, patients and out_of_bag rows, in the forest's own order."""
    seen = {}
    grow_forest = forest_module.grow_forest

    def spy(data, min_cases, max_features, patients, seeds):
        ensemble, out_of_bag = grow_forest(data, min_cases, max_features, patients, seeds)
        seen.update(data=data, patients=patients, out_of_bag=out_of_bag)
        return ensemble, out_of_bag

    monkeypatch.setattr(forest_module, "grow_forest", spy)
    return seen


def walk(ensemble, number, row):
    """One tree's vote. A missing value takes every branch, by its proportion of the cases."""
    tree = ensemble.fitted.tree

    def down(node):
        if tree.column[node] == LEAF:
            return tree.counts[node] / tree.counts[node].sum()
        first, value = tree.first_child[node], row[tree.column[node]]
        if not np.isnan(value):
            return down(first + (value > tree.threshold[node]))
        sizes = tree.counts[first : first + 2].sum(axis=1)
        return (sizes[0] * down(first) + sizes[1] * down(first + 1)) / sizes.sum()

    return down(ensemble.roots[number])


@pytest.mark.parametrize("seed", range(4))
def test_votes_and_out_of_bag_votes_by_walking_each_tree(seed, last_fit):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(60, 4)), random.integers(3, size=60)
    X[:, 1:][random.random((60, 3)) < 0.2] = np.nan
    forest = ForestClassifier(12, calibrate=False, random_state=seed).fit(X, y)
    each = np.array([[walk(forest.woods_, t, row) for row in X] for t in range(12)])
    np.testing.assert_allclose(forest.votes(X), each.sum(axis=0), atol=1e-9)
    np.testing.assert_allclose(forest.running_shares(X)[4], each[:5].mean(axis=0), atol=1e-9)
    order = [last_fit["data"].values[0].tolist().index(value) for value in X[:, 0]]
    votes = (each * last_fit["out_of_bag"][:, order, None]).sum(axis=0)
    np.testing.assert_allclose(forest.oob_votes_, votes, atol=1e-9)
    wrong = votes.round(9).argmax(axis=1) != y
    assert forest.oob_error_ == pytest.approx(wrong[votes.any(axis=1)].mean())


@pytest.mark.parametrize("seed", range(8))
def test_a_root_takes_the_cut_of_most_gain_in_its_sample(seed, last_fit):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(80, 3)).round(1), random.integers(3, size=80)
    # Two patients, both drawn: the sample is then the whole table.
    for state in range(20):
        forest = ForestClassifier(1, 3, random_state=state).fit(X, y, np.arange(80) % 2)
        if not last_fit["out_of_bag"].any():
            break

    def left_over(column, cut):
        sides = [y[X[:, column] <= cut], y[X[:, column] > cut]]
        return sum(len(side) * stats.entropy(np.bincount(side)) for side in sides)

    least = min(left_over(j, cut) for j in range(3) for cut in np.unique(X[:, j])[:-1])
    tree = forest.woods_.fitted.tree
    assert left_over(tree.column[0], tree.threshold[0]) == pytest.approx(least)


def test_a_sample_holds_63_percent_and_its_tree_fits_it(last_fit):
    forest = ForestClassifier(200, calibrate=False).fit(WDBC.X, WDBC.y)
    assert 1 - last_fit["out_of_bag"].mean() == pytest.approx(0.632, abs=0.005)
    votes = forest.woods_.votes(last_fit["data"].values, ~last_fit["out_of_bag"])
    assert not votes[np.arange(569), 1 - last_fit["data"].classes].any()


def test_whole_patients_are_sampled(last_fit):
    random = np.random.default_rng(0)
    patients = np.arange(600) // 6
    X = random.normal(size=(100, 5))[patients] + random.normal(0, 0.01, (600, 5))
    y = random.integers(2, size=100)[patients]  # nothing to learn
    assert ForestClassifier(100).fit(X, y).oob_error_ < 0.02
    assert ForestClassifier(100).fit(X, y, patients).oob_error_ > 0.35
    assert (
        pd.DataFrame(last_fit["out_of_bag"].T).groupby(last_fit["patients"]).nunique() == 1
    ).all(axis=None)
    evaluation.evaluate(ForestClassifier(5), X, y, patients, n_repeats=1)
    assert np.bincount(last_fit["patients"]).tolist() == [6] * 80


def test_importance_is_not_fooled_by_many_levels_or_values():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"sign": random.choice(["yes", "no"], 1000), "noise": random.random(1000)})
    X["ward"], X["same"] = random.integers(30, size=1000).astype(str), 1
    y = (X["sign"] == "yes") ^ (random.random(1000) < 0.1)
    importances = ForestClassifier(200, importance=True).fit(X, y).importances_
    assert importances["sign"] > 0.2 and importances.drop("sign").abs().max() < 0.015
    # A tree that is always right is right half the time once its one column is shuffled.
    alone = ForestClassifier(200, importance=True).fit(X[["sign"]][:28], X["sign"][:28])
    assert alone.importances_["sign"] == pytest.approx(0.45, abs=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_order_and_size_change_no_tree(seed):
    X, y = mixed_table(seed, 90)
    order, forest = np.random.default_rng(seed).permutation(90), ForestClassifier(40).fit(X, y)
    other = ForestClassifier(40).fit(X.iloc[order], np.asarray(y)[order])
    assert forest.votes(X).equals(other.votes(X))
    np.testing.assert_allclose(forest.votes(X).sum(axis=1), 40)
    np.testing.assert_allclose(forest.running_shares(X)[-1], other.predict_proba(X), atol=1e-12)
    small, large = (ForestClassifier(n, calibrate=False).fit(X, y) for n in (7, 40))
    np.testing.assert_allclose(large.running_shares(X)[6], small.predict_proba(X), atol=1e-12)


def test_the_threshold():
    forest = ForestClassifier(50, calibrate=False, threshold=0.2).fit(WDBC.X[::2], WDBC.y[::2])
    called = forest.predict(WDBC.X) == "malignant"
    assert (called == (forest.votes(WDBC.X)["malignant"] >= 10)).all()
    forest.set_params(calibrate=True).fit(WDBC.X[::2], WDBC.y[::2])
    called = forest.predict(WDBC.X) == "malignant"
    assert (called == (forest.predict_proba(WDBC.X)[:, 1] >= 0.2)).all()


def test_as_accurate_as_scikit_learn():
    ours, theirs = (
        evaluation.evaluate(model, WDBC.X, WDBC.y).metrics.at["accuracy", "value"]
        for model in (ForestClassifier(100), RandomForestClassifier(100, random_state=0))
    )
    assert ours > theirs - 0.005


@pytest.mark.needs("physionet2012")
def test_physionet():
    a, b = map(datasets.fetch_physionet2012, "ab")
    forest = ForestClassifier().fit(a.X, a.y)
    assert roc_auc_score(b.y == "died", forest.predict_proba(b.X)[:, forest.place_]) >= 0.849


@pytest.mark.parametrize("bad", [{"max_features": 0}, {"n_estimators": 0}, {"threshold": 50}])
def test_errors_name_the_setting(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ForestClassifier(**bad).fit(WDBC.X, WDBC.y)


def test_only_the_tests_of_levels_keep_a_row_of_them():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"code": random.integers(40, size=800), "age": random.random(800)})
    y, X["code"] = (X["code"] % 2 == 0) & (X["age"] > 0.3), "c" + X["code"].astype(str)
    forest = ForestClassifier(60, importance=True).fit(X, y)
    tree = forest.woods_.fitted.tree
    assert len(tree.groups) == (tree.column == 0).sum() and forest.oob_error_ < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_feature_importances_are_scikit_learns_for_the_same_tree(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(400, 5)).round(1)  # so that each value has a bin of its own
    X[:, 1] = 7  # a constant column keeps its position
    y = np.digitize(X[:, 0] + X[:, 2] * X[:, 4] + random.normal(size=400), [-1, 1])
    # With one patient, the bootstrap sample is the whole table.
    forest = ForestClassifier(3, max_features=1.0, min_cases=25).fit(X, y, np.zeros(400))
    peer = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=25).fit(X, y)
    np.testing.assert_allclose(forest.feature_importances_, peer.feature_importances_)


@pytest.mark.parametrize("seed", range(4))
def test_feature_importances_by_walking_each_tree(seed):
    X, y = mixed_table(seed, 80, n_classes=3)
    forest = ForestClassifier(6).fit(X, y)
    tree = forest.woods_.fitted.tree

    def impurity(node):
        return tree.counts[node].sum() * stats.entropy(tree.counts[node])

    expected = np.zeros((6, X.shape[1]))
    for number, (start, stop) in enumerate(pairwise(forest.woods_.roots)):
        for node in range(start, stop):
            if tree.column[node] != LEAF:
                decrease = impurity(node) - sum(map(impurity, tree.children(node)))
                expected[number, tree.column[node]] += decrease
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(forest.feature_importances_, expected.mean(axis=0))


def test_feature_importances_select_columns_and_survive_saving(tmp_path):
    X, _ = mixed_table(0, 300, n_nominal=0)
    y = X["number 1"] > np.random.default_rng(1).normal(0, 0.3, 300)
    assert not hasattr(ForestClassifier(), "feature_importances_")
    selector = SelectFromModel(ForestClassifier(20)).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["number 1"]
    io.save_model(selector.estimator_, tmp_path / "forest.json")
    loaded = io.load_model(tmp_path / "forest.json")
    np.testing.assert_array_equal(
        loaded.feature_importances_, selector.estimator_.feature_importances_
    )


def test_a_forest_without_splits_finds_no_column_important():
    forest = ForestClassifier(5, min_cases=50).fit(*mixed_table(0, 20))
    assert forest.feature_importances_.tolist() == [0] * 5
