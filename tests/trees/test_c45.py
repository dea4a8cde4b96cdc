import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.needs import data_folder
from tests.reference import mixed_table, tables
from tests.trees import j48
from toolkit.trees import C45Classifier, _prune

CLASSIC = {
    "weather.nominal": (5, 8, 14, 5, 8),
    "weather.numeric": (5, 8, 14, 5, 8),
    "breast-cancer": (4, 6, 217, 152, 179),
    "colic": (4, 6, 316, 95, 129),
    "credit-g": (103, 140, 855, 359, 466),
    "labor": (3, 5, 50, 13, 22),
    "postoperative-patient-data": (1, 1, 64, 28, 42),
    "vote": (6, 11, 423, 19, 37),
}


@pytest.mark.needs("classic")
@pytest.mark.parametrize("name", CLASSIC)
def test_j48s_figures_on_the_classic_files(name):
    path = data_folder("classic") / f"{name}.arff"
    (pruned, X, y), (full, _, _) = j48.our_model(path, {}), j48.our_model(path, {"prune": False})
    right = (pruned.predict(X) == y).sum()
    assert (pruned.n_leaves_, pruned.n_nodes_, right, full.n_leaves_, full.n_nodes_) == CLASSIC[
        name
    ]
    if name == "labor":
        assert all(
            leaf in pruned.export_text() for leaf in ["15.27/2.27", "10.77/4.77", "30.96/1.0"]
        )


@pytest.mark.filterwarnings("ignore::toolkit.tables.leaks.LeakWarning")
def test_j48s_trees_on_random_mixed_tables(tmp_path):
    ours = []
    for seed in range(j48.N_TABLES):
        text, settings = j48.random_case(seed)
        (tmp_path / "table.arff").write_text(text)
        ours.append(j48.digest(j48.our_model(tmp_path / "table.arff", settings)[0].export_text()))
    assert ours == j48.RECORD.read_text().split()


@given(tables(), st.sampled_from([1e-9, 1 / 3, 1e12]))
def test_units_and_row_order_do_not_matter(table, factor):
    X, y = table
    other = X.assign(**{"number 0": X["number 0"] * factor})
    one, two = (
        C45Classifier(prune=False).fit(X, y),
        C45Classifier(prune=False).fit(other[::-1], y[::-1]),
    )
    assert one.tree_.column.tolist() == two.tree_.column.tolist()
    np.testing.assert_allclose(one.predict_proba(X), two.predict_proba(other), atol=1e-9)


@given(tables())
def test_no_weight_is_lost(table):
    X, y = table
    model = C45Classifier().fit(X, y)
    leaves = model.tree_.counts[model.tree_.column < 0]
    np.testing.assert_allclose(leaves.sum(axis=0), np.unique(y, return_counts=True)[1], atol=1e-3)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-5)


def test_unseen_levels_are_missing_values_and_empty_leaves_follow_their_parent():
    ward = pd.Categorical(list("aaabbbbb"), categories=list("abc"))
    model = C45Classifier(smoothing=0).fit(pd.DataFrame({"ward": ward}), [1] * 3 + [0] * 5)
    probabilities = model.predict_proba(pd.DataFrame({"ward": ["a", "c", "new", None]}))
    np.testing.assert_allclose(probabilities[:, 1], [1, 3 / 8, 3 / 8, 3 / 8])


@pytest.mark.parametrize(
    "values, first_line",
    [
        (pd.Categorical.from_codes([0, 1, 1, 2, 2, 2], ["low", "mid", "high"], True), "x <= mid"),
        (pd.date_range("2020-01-01", periods=6), "x <= 2020-01-03 00:00:00"),
        (pd.to_timedelta(range(6), "D"), "x <= 2 days 00:00:00"),
        ([False] * 3 + [True] * 3, "x = False"),
        (np.arange(6) * 1e-9, "x <= 2e-09"),
        (np.arange(6) / 6, "x <= 0.333334"),
        (1 + np.arange(6) * 1e-9, "x <= 1.000000002"),
    ],
)
def test_tests_are_worded_in_the_users_terms(values, first_line):
    text = C45Classifier().fit(pd.DataFrame({"x": values}), list("aaabbb")).export_text()
    assert text.startswith(f"{first_line}: a (3.0)\n")


def test_a_very_deep_tree_fits_prints_and_pickles():
    x = np.arange(40_000)[:, None] // 30
    model = pickle.loads(pickle.dumps(C45Classifier().fit(x, x[:, 0] % 2)))
    assert model.n_leaves_ == 1334 and "|   " * 1100 in model.export_text()
    assert model.score(x, x[:, 0] % 2) == 1


def test_pruning_resumes_where_it_stopped(monkeypatch):
    X, y = mixed_table(0, 3000)
    whole = C45Classifier().fit(X, y).export_text()
    monkeypatch.setattr(_prune, "_ROWS_PER_CALL", 1)
    assert C45Classifier().fit(X, y).export_text() == whole


@pytest.mark.parametrize("setting", [{"confidence": 0.9}, {"confidence": 0}, {"min_cases": 0}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        C45Classifier(**setting).fit([[0], [1]], [0, 1])
