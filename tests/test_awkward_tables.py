"""One battery for everything that takes a table."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from tests.reference import mixed_table
from toolkit import (
    aggregation,
    association,
    clustering,
    complexity,
    evaluation,
    flattening,
    neighbors,
    relevance,
    studies,
    trees,
)
from toolkit.tables.checks import DataWarning
from toolkit.tables.leaks import LeakWarning

ESTIMATORS = [
    trees.C45Classifier(),
    neighbors.IBkClassifier(3),
    trees.C45Classifier(group_levels=True, criterion="gain", max_leaves=6),
    trees.C45RulesClassifier(),
    trees.ID3Classifier(),
    trees.BoostedC45Classifier(10),
    clustering.LocalModels(trees.C45Classifier(), min_cases=20),
    trees.ForestClassifier(20, importance=True),
]
CLUSTERERS = [
    clustering.SOM(n_clusters=3),
    clustering.FuzzyCMeans(),
    clustering.CondorcetClustering(),
]


def long(X, y):
    return X.assign(patient=np.arange(len(X)), diagnosis=y)


CALLS = {
    **{repr(e): lambda X, y, e=e: clone(e).fit(X, y).predict_proba(X) for e in ESTIMATORS},
    "relieff": lambda X, y: relevance.relieff(X, y).abs().max(),
    "wowa": lambda X, y: aggregation.WOWAClassifier().fit(X, y).predict_proba(X),
    "measure": lambda X, y: complexity.measure(X, y).to_numpy(),
    "evaluate": lambda X, y: evaluation.evaluate(
        ESTIMATORS[0], X, y, n_repeats=1
    ).metrics.to_numpy(),
    "flattened": lambda X, y: (
        flattening.FlattenedClassifier(ESTIMATORS[1], method="medoid")
        .fit(X.assign(patient=np.arange(len(X))), y)
        .predict_proba(X.assign(patient=np.arange(len(X))))
    ),
    "study": lambda X, y: (
        studies.compare_flattenings(long(X, y), extremes={}, n_splits=3, n_repeats=1)
        .table["error"]
        .to_numpy()
    ),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
NO_OUTCOME = {
    "map": lambda X, y: clustering.SOM().fit(X).u_matrix(),
    "fuzzy": lambda X, y: clustering.FuzzyCMeans().fit(X).memberships_,
    "covariance": lambda X, y: clustering.fuzzy_covariance(X).to_numpy(),
    "components": lambda X, y: clustering.principal_components(X).scores.to_numpy(),
    "joining": lambda X, y: clustering.join_variables(association.matrix(X)).scores(X, 2),
}
calls_with_no_outcome_too = pytest.mark.parametrize(
    "call", (CALLS | NO_OUTCOME).values(), ids=CALLS | NO_OUTCOME
)


@pytest.fixture
def table():
    X, y = mixed_table(0, 60)
    return X, np.where(X["number 0"] + y > 0.8, "ill", "well")


@pytest.mark.filterwarnings("ignore::toolkit.tables.leaks.LeakWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        *ESTIMATORS,
        evaluation.LVQClassifier(),
        evaluation.ELMClassifier(),
        *CLUSTERERS,
        trees.RegressionTree(),
        aggregation.WOWAClassifier(),
        aggregation.WOWARegressor(),
        clustering.LocalModels(trees.RegressionTree()),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:.*gap in every column", "ignore:.*have no answers")
def test_scikit_learns_checks(estimator):
    assert len(check_estimator(estimator, on_skip=None)) > 40


@pytest.mark.filterwarnings("ignore::toolkit.tables.leaks.LeakWarning")
def test_scikit_learns_checks_with_the_first_column_as_the_patient():
    reasons = {
        "check_estimators_dtypes": "whole-number ids merge the rows until one class is left",
        "check_estimators_pickle": "it puts gaps among the ids",
        "check_classifiers_train": "the id takes one of the two features that it needs",
        "check_fit2d_1feature": "the only column is the id",
    }
    model = flattening.FlattenedClassifier(ESTIMATORS[0], by=0, mixed_labels="highest")
    results = check_estimator(model, expected_failed_checks=reasons, on_skip=None)
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(reasons)


@calls_with_no_outcome_too
def test_types_names_and_index_do_not_matter_and_the_input_is_kept(call, table):
    X, y = table
    other = X.astype(
        {"number 0": "Float64", "number 1": object, "text 0": "category", "text 1": object}
    )
    other = other.set_axis(["a.b [c]", 7, "<b>", "", "año"], axis=1).set_axis(["same"] * len(X))
    before = other.copy()
    np.testing.assert_allclose(call(other, y), call(X, y))
    pd.testing.assert_frame_equal(other, before)


@calls_with_no_outcome_too
def test_constant_and_empty_columns_are_ignored(call, table):
    X, y = table
    padded = X.assign(constant=0.1, word="x", empty=np.nan, blank=None)
    np.testing.assert_allclose(call(padded, y), call(X, y))


@every_call
@pytest.mark.filterwarnings("ignore:Class 'rare' has fewer")
def test_a_class_of_one_row_is_handled(call, table):
    X, y = table
    others = ["well"] * (len(y) - 1) if call is CALLS["wowa"] else y[1:]  # it takes two classes
    assert np.isfinite(call(X, ["rare", *others])).all()


@every_call
@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda X, y: (X[:0], y[:0]), "table is empty"),
        (lambda X, y: (X, ["ill"] * len(y)), "only one class, 'ill'"),
        (
            lambda X, y: (X.assign(ratio=[1.0] * 59 + [-np.inf]), y),
            "'ratio' has 1 infinite.* row 59",
        ),
        (lambda X, y: (X, [*y[:5], None, *y[6:]]), "outcome.* missing.* row 5"),
        (lambda X, y: (X, np.linspace(0, 1, len(y))), "continuous"),
    ],
)
def test_errors_name_the_cause(call, table, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        call(*spoil(*table))


@every_call
@pytest.mark.parametrize(
    "name, cells, cause",
    [
        ("chart", lambda y: [f"H{i}" for i in range(60)], "looks like an id"),
        ("number", lambda y: np.arange(60) * 7 % 60 + 1000, "looks like an id"),
        ("stay_id", lambda y: np.arange(60) // 3 * 17.0, "looks like an id"),
        ("report", lambda y: np.where(y == "ill", "admitted", "home"), "gives the outcome away"),
        ("dose", lambda y: (y == "ill") + np.linspace(0, 0.5, 60), "gives the outcome away"),
    ],
)
def test_ids_and_leaks_are_named(call, table, name, cells, cause):
    X, y = table
    with pytest.warns(LeakWarning, match=f"'{name}' {cause}") as caught:
        call(X.assign(**{name: cells(y)}), y)
    assert len(caught) == 1


@every_call
def test_an_honest_table_draws_no_warning(call, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(table[0].assign(uric_acid=np.arange(60) % 17, age=np.arange(60) * 7 % 45), table[1])
    assert not caught


@pytest.mark.parametrize("estimator", ESTIMATORS + CLUSTERERS, ids=repr)
def test_columns_are_found_by_name_and_never_misread(estimator, table):
    X, y = table
    model = clone(estimator).fit(X, y)
    assert (model.predict(X.iloc[:, ::-1].assign(more=1)) == model.predict(X)).all()
    with pytest.raises(ValueError, match="lacks 'text 0'"):
        model.predict(X.rename(columns={"text 0": "Text 0"}))
    with pytest.raises(ValueError, match="'number 1' held numbers"):
        model.predict(X.assign(**{"number 1": "<0.5"}))
    with pytest.raises(ValueError, match="'text 1' held 'a'"):
        model.predict(X.assign(**{"text 1": 3}))


@pytest.mark.parametrize(
    "model", [ESTIMATORS[0], evaluation.logistic_regression()], ids=["ours", "theirs"]
)
@pytest.mark.parametrize(
    "relabel",
    [
        lambda ill: ill.astype("boolean"),
        lambda ill: ill.astype(object),
        lambda ill: pd.cut(ill * 1.0, 2),
        lambda ill: (ill / 2).astype("category"),
    ],
)
def test_any_labels_give_the_same_figures(model, relabel, table):
    X, ill = table[0], pd.Series(table[1] == "ill")
    plain, other = (evaluation.evaluate(model, X, y, n_repeats=1) for y in (ill, relabel(ill)))
    pd.testing.assert_frame_equal(plain.metrics, other.metrics)
    assert clone(ESTIMATORS[0]).fit(X, relabel(ill)).score(X, relabel(ill)) > 0.6


def test_a_model_fitted_on_an_array_says_that_it_cannot_match_names(table):
    model = trees.C45Classifier().fit(table[0].to_numpy(), table[1])
    with pytest.warns(DataWarning, match="read by position"):
        model.predict(table[0])


def test_labels_in_another_order_draw_a_warning(table):
    X, y = table
    with pytest.warns(DataWarning, match="another order"):
        complexity.measure(X, pd.Series(y).sort_values())


@pytest.mark.parametrize(
    "call",
    [
        lambda t: flattening.flatten(t, by="Patient"),
        lambda t: flattening.flatten(t, label="patinet"),
        lambda t: studies.compare_flattenings(t, by="pateint"),
        lambda t: complexity.measure(t, t["diagnosis"], groups="patients"),
        lambda t: evaluation.evaluate(ESTIMATORS[0], t, t["diagnosis"], groups="patien"),
    ],
)
def test_a_mistyped_column_gets_a_suggestion(call, table):
    with pytest.raises(ValueError, match=r"no column .* Did you mean 'patient'"):
        call(long(*table))
