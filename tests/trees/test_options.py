"""Weights, costs, grouping, windows, a limit on leaves, and a teacher."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.stats import entropy

from tests.reference import mixed_table, tables
from toolkit.datasets import make_icu
from toolkit.evaluation import logistic_regression
from toolkit.trees import BoostedC45Classifier, C45Classifier, C45RulesClassifier

ICU = make_icu()


@given(tables())
def test_a_weight_counts_as_that_many_rows(table):
    X, y = table
    X = X.astype({name: "category" for name in X if name.startswith("text")})
    weights = np.r_[np.ones(4, int), np.arange(len(y) - 4) % 4]
    y, rows = pd.Series(y, dtype="category"), np.repeat(np.arange(len(y)), weights)
    weighted = C45Classifier().fit(X, y, weights)
    assert weighted.nodes()["cases"].tolist() == pytest.approx(
        C45Classifier().fit(X.iloc[rows], y.iloc[rows]).nodes()["cases"].tolist()
    )


def test_weights_that_sum_to_one_do_not_starve_the_tree():
    X, y = mixed_table(0, 128)
    scaled = C45Classifier().fit(X, y, np.full(128, 1 / 128))
    assert scaled.export_text() == C45Classifier().fit(X, y).export_text()


@pytest.mark.parametrize("kind", [C45Classifier, C45RulesClassifier, BoostedC45Classifier])
def test_costs_move_the_decision_and_leave_the_risks(kind):
    X = pd.DataFrame({"ward": np.repeat(["a", "b", "c"], 1000)})
    y = np.where(np.arange(3000) % 1000 < np.repeat([20, 300, 800], 1000), "died", "lived")
    unsmoothed = {} if kind is BoostedC45Classifier else {"smoothing": 0}
    model, wards = kind(costs={"died": 4}, **unsmoothed).fit(X, y), X[::1000]
    assert model.predict(wards).tolist() == ["lived", "died", "died"]
    assert model.predict_proba(wards)[:, 0] == pytest.approx([0.02, 0.3, 0.8], abs=0.01)
    assert kind().fit(X, y).predict(wards).tolist() == ["lived", "lived", "died"]


def test_a_cost_matrix_gives_the_least_expected_cost():
    X, y = mixed_table(1, 300, n_classes=3)
    costs = pd.DataFrame([[0, 1, 9], [1, 0, 1], [9, 1, 0]])
    model = C45Classifier(costs=costs[::-1]).fit(X, y)
    expected = model.predict_proba(X) @ costs.to_numpy()
    np.testing.assert_allclose(expected[np.arange(300), model.predict(X)], expected.min(axis=1))


def test_balanced_class_weights_make_the_classes_equal():
    root = C45Classifier(class_weight="balanced", smoothing=0).fit(ICU.X, ICU.y).nodes().loc[0]
    assert root[["cases", "p(died)"]].tolist() == pytest.approx([1000, 0.5])


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"costs": {"dead": 2}}, "no class 'dead'"),
        ({"costs": {"died": -1}}, "costs for 'died'"),
        ({"class_weight": 3}, "class_weight must be"),
        ({"criterion": "gini"}, "no criterion 'gini'"),
        ({"max_leaves": 0}, "max_leaves must be"),
    ],
)
def test_bad_options_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        C45Classifier(**settings).fit(ICU.X, ICU.y)


def test_grouping_finds_the_planted_groups_and_ignores_idle_codes():
    rng = np.random.default_rng(0)
    code = rng.integers(51, size=4000)
    X = pd.DataFrame({"idle": rng.integers(51, size=4000), "code": code}).astype("category")
    model = C45Classifier(group_levels=True).fit(X, rng.random(4000) < np.where(code % 3, 0.1, 0.9))
    assert model.n_leaves_ == 2
    assert f"code in {{{', '.join(map(str, range(0, 51, 3)))}}}: True" in model.export_text()


def test_windowing_learns_a_clean_concept_whatever_the_row_order():
    X = pd.DataFrame(list(product("ab", repeat=9)))
    y = ((X[0] == "a") & (X[1] == "b")) | (X[2] == X[3])
    model = C45Classifier(windows=3).fit(X, y)
    assert model.score(X, y) == 1 and model.nodes().at[0, "cases"] == 512
    assert C45Classifier(windows=3).fit(X[::-1], y[::-1]).export_text() == model.export_text()


@pytest.mark.parametrize("most", [1, 2, 3, 5, 8])
def test_max_leaves_keeps_the_subtree_of_least_entropy(most):
    X, y = mixed_table(2, 70, missing=0)
    full = C45Classifier(max_leaves=1000).fit(X, y).tree_

    def loss(counts):
        return counts.sum() * entropy(counts) if counts.any() else 0

    def subtrees(node):
        yield 1, loss(full.counts[node])
        if full.children(node):
            for parts in product(*(list(subtrees(child)) for child in full.children(node))):
                yield tuple(map(sum, zip(*parts, strict=True)))

    tree = C45Classifier(max_leaves=most).fit(X, y).tree_
    assert (tree.column < 0).sum() <= most < (full.column < 0).sum()
    best = min(total for n, total in subtrees(0) if n <= most)
    assert sum(map(loss, tree.counts[tree.column < 0])) == pytest.approx(best)


def test_a_taught_tree_follows_its_teacher_and_counts_real_patients():
    X, y = ICU.X[["age", "gcs", "organ_failures"]], ICU.y
    model = C45Classifier(max_leaves=6, teacher=logistic_regression(), smoothing=0).fit(X, y)
    for node, row in model.nodes().iterrows():
        assert row["p(died)"] == pytest.approx((y[model.reach(X, node) == 1] == "died").mean())
    teachers = logistic_regression().fit(X, y).predict_proba(X)[:, 0]
    assert np.corrcoef(teachers, model.predict_proba(X)[:, 0])[0, 1] > 0.9
