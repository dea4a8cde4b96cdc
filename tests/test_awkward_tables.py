"""One battery for everything that takes a table."""

import importlib
import pickle
import pkgutil
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import toolkit
from tests.reference import mixed_table
from toolkit import (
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
from toolkit.evaluation.calibration import RecalibratedClassifier
from toolkit.studies.comparisons import TrainedOnPart
from toolkit.tables.checks import DataWarning
from toolkit.tables.leaks import LeakWarning

TREE = trees.C45Classifier()
PUBLIC = [
    getattr(package, name)
    for package in (getattr(toolkit, name) for name in toolkit.__all__)
    for name in getattr(package, "__all__", ())
]
# What an estimator must be given, what makes it quick, and variants that take another path.
SETTINGS = {
    "C45Classifier": [{}, {"group_levels": True, "criterion": "gain", "max_leaves": 6}],
    "IBkClassifier": [{"n_neighbors": 3}],
    "BoostedC45Classifier": [{"n_estimators": 10}],
    "ForestClassifier": [{"n_estimators": 20, "importance": True}],
    "SOM": [{"n_clusters": 3}],
    "LocalModels": [{"estimator": TREE, "min_cases": 20}, {"estimator": trees.RegressionTree()}],
    "FlattenedClassifier": [{"estimator": neighbors.IBkClassifier(3), "method": "medoid"}],
    "ComplexitySearch": [{"estimator": TREE, "extremes": {}, "n_best": 1, "max_columns": 1}],
    "TopVariables": [{"n_variables": 2}],
    "SensitivitySelector": [{"n_variables": 2}],
}
ESTIMATORS = {
    cls.__name__ + f" {number + 1}" * (number > 0): cls(**settings)
    for cls in PUBLIC
    if isinstance(cls, type) and issubclass(cls, BaseEstimator)
    for number, settings in enumerate(SETTINGS.get(cls.__name__, [{}]))
}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


def flattens(estimator):
    return isinstance(estimator, flattening.FlattenedClassifier)


def rows_for(estimator, X):
    return X.assign(patient=np.arange(len(X))) if flattens(estimator) else X


def fitted(estimator, X, y):
    if is_regressor(estimator):
        y = pd.Series(y, dtype=object).replace({"well": 0, "ill": 1, "rare": 2}).to_numpy(float)
    return clone(estimator).fit(rows_for(estimator, X), y)


def answers(model, X):
    """What a fitted model says of each row, as numbers."""
    methods = ["predict_proba", "decision_function", "predict", "transform"]
    method = next(name for name in methods if hasattr(model, name))
    found = getattr(model, method)(rows_for(model, X))
    if isinstance(found, pd.DataFrame):  # a choice of columns
        return np.column_stack([pd.factorize(cells)[0] for _, cells in found.items()])
    return found


def long(X, y):
    return X.assign(patient=np.arange(len(X)), diagnosis=y)


def calls_of(chosen):
    return {
        name: lambda X, y, e=estimator: answers(fitted(e, X, y), X)
        for name, estimator in ESTIMATORS.items()
        if chosen(estimator)
    }


ON_CLASSES = calls_of(lambda e: get_tags(e).target_tags.required and not is_regressor(e)) | {
    "relieff": lambda X, y: relevance.relieff(X, y).abs().max(),
    "measure": lambda X, y: complexity.measure(X, y).to_numpy(),
    "evaluate": lambda X, y: evaluation.evaluate(TREE, X, y, n_repeats=1).metrics.to_numpy(),
    "study": lambda X, y: (
        studies.compare_flattenings(long(X, y), extremes={}, n_splits=3, n_repeats=1)
        .table["error"]
        .to_numpy()
    ),
}
ON_OUTCOMES = ON_CLASSES | calls_of(is_regressor)
CALLS = ON_OUTCOMES | calls_of(lambda e: not get_tags(e).target_tags.required)
CALLS |= {
    "u_matrix": lambda X, y: clustering.SOM().fit(X).u_matrix(),
    "covariance": lambda X, y: clustering.fuzzy_covariance(X).to_numpy(),
    "components": lambda X, y: clustering.principal_components(X).scores.to_numpy(),
    "joining": lambda X, y: clustering.join_variables(association.matrix(X)).scores(X, 2),
}


def each_of(calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls)


@pytest.fixture
def table():
    X, y = mixed_table(0, 60)
    return X, np.where(X["number 0"] + y > 0.8, "ill", "well")


def test_no_estimator_is_left_out():
    for module in pkgutil.walk_packages(toolkit.__path__, "toolkit."):
        importlib.import_module(module.name)

    def heirs(cls):
        return {heir for child in cls.__subclasses__() for heir in [child, *heirs(child)]}

    ours = {cls for cls in heirs(BaseEstimator) if cls.__module__.startswith("toolkit.")}
    tested = {base for estimator in ESTIMATORS.values() for base in type(estimator).__mro__}
    # One is a step inside two studies. The other wraps a fitted model, and has tests of its own.
    assert ours - tested == {TrainedOnPart, RecalibratedClassifier}


@every_estimator
@pytest.mark.filterwarnings("ignore::toolkit.tables.leaks.LeakWarning")
@pytest.mark.filterwarnings("ignore:.*missing value in every column", "ignore:.*have no answers")
def test_scikit_learns_checks(estimator):
    reasons = {}
    if flattens(estimator):  # the first column has to serve as the patient
        estimator = clone(estimator).set_params(estimator=TREE, by=0, mixed_labels="highest")
        reasons = {
            "check_estimators_dtypes": "whole-number ids merge the rows until one class is left",
            "check_estimators_pickle": "it puts gaps among the ids",
            "check_classifiers_train": "the id takes one of the two features that it needs",
            "check_fit2d_1feature": "the only column is the id",
        }
    results = check_estimator(estimator, expected_failed_checks=reasons, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(reasons)


@each_of(CALLS)
def test_types_names_and_index_do_not_matter_and_the_input_is_kept(call, table):
    X, y = table
    other = X.astype(
        {"number 0": "Float64", "number 1": object, "text 0": "category", "text 1": object}
    )
    other = other.set_axis(["a.b [c]", 7, "<b>", "", "año"], axis=1).set_axis(["same"] * len(X))
    before = other.copy()
    np.testing.assert_allclose(call(other, y), call(X, y))
    pd.testing.assert_frame_equal(other, before)


@each_of(CALLS)
def test_constant_and_empty_columns_are_ignored(call, table):
    X, y = table
    padded = X.assign(constant=0.1, word="x", empty=np.nan, blank=None)
    np.testing.assert_allclose(call(padded, y), call(X, y))


@each_of(ON_CLASSES)
@pytest.mark.filterwarnings("ignore:Class 'rare' has fewer")
def test_a_class_of_one_row_is_handled(call, table):
    X, y = table
    others = ["well"] * (len(y) - 1) if call is CALLS["WOWAClassifier"] else y[1:]
    assert np.isfinite(call(X, ["rare", *others])).all()


@each_of(CALLS)
def test_a_bad_table_is_refused_with_the_cause(call, table):
    X, y = table
    with pytest.raises(ValueError, match="table is empty"):
        call(X[:0], y[:0])
    with pytest.raises(ValueError, match=r"'ratio' has 1 infinite.* row 59"):
        call(X.assign(ratio=[1.0] * 59 + [-np.inf]), y)


@each_of(ON_OUTCOMES)
def test_a_gap_in_the_outcome_is_refused(call, table):
    X, y = table
    with pytest.raises(ValueError, match=r"outcome.* missing.* row 5"):
        call(X, [*y[:5], None, *y[6:]])


@each_of(ON_CLASSES)
def test_an_outcome_that_is_not_classes_is_refused(call, table):
    with pytest.raises(ValueError, match="only one class, 'ill'"):
        call(table[0], ["ill"] * 60)
    with pytest.raises(ValueError, match="continuous"):
        call(table[0], np.linspace(0, 1, 60))


@every_estimator
@pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")
def test_dates_nullable_types_half_gaps_twins_and_unseen_levels(estimator, table):
    X, y = table
    days = pd.to_timedelta(np.arange(60) % 23, "D")
    X = X.assign(
        admitted=pd.Timestamp("2020-01-01", tz="Europe/Madrid") + days,
        stay=days[::-1],
        grade=pd.cut(X["number 1"], 3),
        shock=(X["number 2"] > 0).astype("boolean"),
        lines=X["number 2"].round().astype("Int64"),
    ).mask(np.random.default_rng(0).random((60, 10)) < 0.5)
    twins = np.arange(60) % 45
    model = fitted(estimator, X.iloc[twins], y[twins])
    new = X.assign(**{"text 0": X["text 0"].replace("a", "unseen")})
    found = answers(model, new)
    assert len(found) == 60 and np.isfinite(found).all()
    np.testing.assert_allclose(answers(pickle.loads(pickle.dumps(model)), new), found)


@each_of(ON_OUTCOMES)
@pytest.mark.parametrize(
    "name, cells, cause",
    [
        ("chart", lambda y: [f"H{i}" for i in range(60)], "looks like an id"),
        ("number", lambda y: np.arange(60) * 7 % 60 + 1000, "looks like an id"),
        ("stay_id", lambda y: np.arange(60) // 3 * 17.0, "looks like an id"),
        ("report", lambda y: np.where(y == "ill", "admitted", "home"), "gives the outcome away"),
        ("dose", lambda y: (y == "ill") + np.linspace(0, 0.1, 60), "gives the outcome away"),
    ],
)
def test_ids_and_leaks_are_named(call, table, name, cells, cause):
    X, y = table
    if call is CALLS["evaluate"] and "id" in cause:  # it leaves the id out, and its summary says so
        result = evaluation.evaluate(TREE, X.assign(**{name: cells(y)}), y, n_repeats=1)
        assert f"free text: {name!r}" in result.summary
        np.testing.assert_array_equal(result.metrics, call(X, y))
        return
    if call is CALLS["ComplexitySearch"] and "id" in cause:  # it warns of the columns it chooses
        X = X.iloc[:, :0]
    with pytest.warns(LeakWarning, match=f"'{name}(_min)?' {cause}") as caught:
        call(X.assign(**{name: cells(y)}), y)
    assert [warning.category for warning in caught].count(LeakWarning) == 1


@each_of(CALLS)
def test_an_honest_table_draws_no_warning(call, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(table[0].assign(uric_acid=np.arange(60) % 17, age=np.arange(60) * 7 % 45), table[1])
    assert not caught


@every_estimator
@pytest.mark.filterwarnings("ignore:.*had other rows in training")
def test_columns_are_found_by_name_and_never_misread(estimator, table):
    X, y = table
    model = fitted(estimator, X, y)
    np.testing.assert_array_equal(answers(model, X.iloc[:, ::-1].assign(more=1)), answers(model, X))
    with pytest.raises(ValueError, match=r"(lacks|no column) 'number 0'"):
        answers(model, X.rename(columns={"number 0": "Number 0"}))
    if isinstance(model, relevance.TopVariables):  # it hands the cells on unread
        return
    with pytest.raises(ValueError, match="'number 0' held numbers"):
        answers(model, X.assign(**{"number 0": "<0.5"}))
    recoded = X.assign(**{"text 1": 3})
    if "text 1" in model.used_columns_:
        with pytest.raises(ValueError, match="'text 1' held 'a'"):
            answers(model, recoded)
    else:
        np.testing.assert_array_equal(answers(model, recoded), answers(model, X))


@pytest.mark.parametrize("model", [TREE, evaluation.logistic_regression()], ids=["ours", "theirs"])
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
    assert clone(TREE).fit(X, relabel(ill)).score(X, relabel(ill)) > 0.6


def test_a_model_fitted_on_an_array_says_that_it_cannot_match_names(table):
    model = trees.C45Classifier().fit(table[0].to_numpy(), table[1])
    with pytest.warns(DataWarning, match="read by position"):
        model.predict(table[0])


def test_labels_in_another_order_are_not_matched_by_position(table):
    X, y = table
    with pytest.raises(ValueError, match="another order"):
        complexity.measure(X, pd.Series(y).sort_values())


@pytest.mark.parametrize(
    "call",
    [
        lambda t: flattening.flatten(t, by="Patient"),
        lambda t: flattening.flatten(t, label="patinet"),
        lambda t: studies.compare_flattenings(t, by="pateint"),
        lambda t: complexity.measure(t, t["diagnosis"], groups="patients"),
        lambda t: evaluation.evaluate(TREE, t, t["diagnosis"], groups="patien"),
    ],
)
def test_a_mistyped_column_gets_a_suggestion(call, table):
    with pytest.raises(ValueError, match=r"no column .* Did you mean 'patient'"):
        call(long(*table))
