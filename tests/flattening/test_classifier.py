import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from toolkit.datasets import make_microcalcifications
from toolkit.evaluation import PatientFolds
from toolkit.flattening import METHODS, FlattenedClassifier, flatten
from toolkit.neighbors import IBkClassifier
from toolkit.tables.checks import DataWarning
from toolkit.tables.leaks import LeakWarning
from toolkit.trees import C45Classifier

DATA = make_microcalcifications(60)
X, y = DATA.frame.drop(columns="diagnosis"), DATA.y
TRAIN = (DATA.groups < "P41").to_numpy()


def test_it_is_flattening_then_fitting():
    inner = LogisticRegression(max_iter=5000)
    model = FlattenedClassifier(inner, columns="reduced").fit(X[TRAIN], y[TRAIN])
    flat = flatten(DATA.frame, columns="reduced")
    train, new = flat[:40], flat[40:]
    expected = inner.fit(train.iloc[:, :-1], train["diagnosis"]).predict(new.iloc[:, :-1])
    assert model.predict_patients(X[~TRAIN]).to_dict() == dict(
        zip(new.index, expected, strict=True)
    )
    assert model.score(X[~TRAIN], y[~TRAIN]) == np.mean(expected == new["diagnosis"])


def test_all_pools_a_patients_rows():
    model = FlattenedClassifier(IBkClassifier(smoothing=0), method="all").fit(X[TRAIN], y[TRAIN])
    votes = (
        IBkClassifier(smoothing=0).fit(DATA.X[TRAIN], y[TRAIN]).predict_proba(DATA.X[~TRAIN])[:, 1]
    )
    expected = X[~TRAIN].assign(vote=votes).groupby("patient")["vote"].transform("mean")
    np.testing.assert_allclose(model.predict_proba(X[~TRAIN])[:, 1], expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_prediction_does_not_depend_on_who_else_is_predicted(method):
    model = FlattenedClassifier(IBkClassifier(5), method=method, column="holes").fit(
        X[TRAIN], y[TRAIN]
    )
    alone = [model.predict_proba(rows) for _, rows in X[~TRAIN].groupby("patient")]
    np.testing.assert_allclose(np.vstack(alone), model.predict_proba(X[~TRAIN]))


@pytest.mark.filterwarnings("error")
def test_a_grid_search_finds_the_flattening_that_holds_the_signal():
    planted = X[["patient"]].assign(size=np.random.default_rng(0).random(len(X)))
    planted.loc[~DATA.groups.duplicated() & (y == "malignant"), "size"] += 1
    grid = {"method": ["median", "highest", "lowest", "random"], "column": ["size"]}
    search = GridSearchCV(FlattenedClassifier(IBkClassifier()), grid, cv=PatientFolds())
    with pytest.warns(LeakWarning, match="gives the outcome away"):
        search.fit(planted, y)
    assert search.best_params_["method"] == "highest" and search.best_score_ > 0.95


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_folds_that_split_patients_draw_a_warning(scoring):
    folds = KFold(2, shuffle=True, random_state=0)
    with pytest.warns(DataWarning, match="had other rows in training"):
        cross_val_score(FlattenedClassifier(IBkClassifier()), X, y, cv=folds, scoring=scoring)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_summary_takes_a_new_patient_with_blank_columns(gap):
    model = FlattenedClassifier(IBkClassifier(), method="summary").fit(X.assign(shape="rod"), y)
    new = X[:1].assign(patient="new", shape=gap, area=gap)
    assert model.predict_proba(new).sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("method", ["mean", "all"])
def test_the_inner_models_costs_decide(method):
    model = FlattenedClassifier(C45Classifier(min_cases=999, costs={"malignant": 9}), method=method)
    assert set(model.fit(X, y).predict(X)) == {"malignant"}
