import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from toolkit import datasets, evaluation, regression, studies, trees
from toolkit.tables.checks import DataWarning

ICU = datasets.make_icu(400)
X = ICU.X[["age", "gcs", "shock", "organ_failures"]]
DIED = ICU.y == "died"
SITE = pd.Series(np.arange(400) % 3, X.index, name="hospital")
POINTS = (15 - X["gcs"]).mask(np.arange(400) < 40).rename("score")
TREE = {"tree": trees.RiskTreeClassifier()}


def test_sites_and_rivals_are_not_predictors_and_give_what_evaluate_gives():
    table = X.assign(hospital=SITE, score=POINTS)
    result = studies.validate(table, ICU.y, models=TREE, sites="hospital", rivals="score")
    alone = evaluation.evaluate(TREE["tree"], X, ICU.y, sites=SITE)
    pd.testing.assert_frame_equal(result.evaluations["tree"].by_site, alone.by_site)
    assert result.final_model("tree").feature_names_in_.tolist() == X.columns.tolist()

    known = POINTS.notna()
    rival_auc = roc_auc_score(DIED[known], POINTS[known])
    tree_auc = roc_auc_score(DIED[known], alone.predictions["score"][known])
    assert result.table.at[("score", "auc"), "value"] == pytest.approx(rival_auc)
    difference = result.differences.loc["tree", "score", "auc"]
    assert difference["value"] == pytest.approx(tree_auc - rival_auc)
    assert difference["patients"] == known.sum() and "tree minus score" in repr(result)


def test_a_rival_is_scored_only_on_the_later_years():
    risks = np.linspace(0.05, 0.5, 400) * (1 + DIED.to_numpy()) / 2
    folds = [(np.arange(250), np.arange(250, 400))]
    result = studies.validate(X, ICU.y, models=TREE, cv=folds, rivals={"old": risks})
    brier = np.mean((risks - DIED)[250:] ** 2)
    assert result.figures.at[("old", "brier"), "value"] == pytest.approx(brier)
    assert set(result.differences["patients"]) == {150}


def test_a_rival_with_missing_values_on_an_index_that_repeats():
    index = pd.Index(np.arange(400) // 2, name="patient_id")
    table, y = X.assign(score=POINTS).set_axis(index), ICU.y.set_axis(index)
    result = studies.validate(table, y, models=TREE, rivals=["score"], n_repeats=1)
    assert result.differences.at[("tree", "score", "auc"), "patients"] == 180


def test_a_numeric_outcome_has_regressors_and_a_linear_baseline():
    days = ICU.frame["icu_days"]
    result = studies.validate(X, days, n_repeats=1)
    assert list(result.models) == ["Linear regression", "Additive model", "Regression tree"]
    errors = result.figures.xs("mae", level=1)["value"]
    alone = evaluation.evaluate(regression.AdditiveRegressor(), X, days, n_repeats=1)
    assert errors["Additive model"] == alone.metrics.at["mae", "value"]
    gain = result.figures.at[("Additive model", "mae_gain"), "value"]
    assert gain == pytest.approx(errors["Additive model"] - errors["Linear regression"])
    assert "Mean absolute error" in repr(result) and "simulated" in repr(result)


def test_the_final_model_is_for_the_positive_class_that_was_validated():
    result = studies.validate(X, ICU.y, positive="survived", models=TREE, n_repeats=1)
    assert result.final_model("tree").positive_class_ == "survived"


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"rivals": "gcs"}, "higher 'gcs' goes with less of 'died'"),
        ({"rivals": "apache"}, "apache"),
        ({"rivals": {"tree": POINTS}}, "name of a model"),
        ({"models": {"score": POINTS}}, "as rivals="),
    ],
)
def test_errors_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        studies.validate(X, ICU.y, **{"models": TREE, "n_repeats": 1} | options)


def test_warnings_are_given_once_and_kept_even_if_silenced():
    y = np.where(np.arange(400) < 3, "rare", ICU.y)
    options = {"positive": "died", "models": TREE, "n_repeats": 1}
    with pytest.warns(DataWarning, match="fewer patients") as given:
        loud = studies.validate(X, y, **options)
    with warnings.catch_warnings(action="ignore"):
        silent = studies.validate(X, y, **options)
    assert loud.warnings == silent.warnings == tuple(str(each.message) for each in given)


def test_the_flow_counts_what_each_step_left_out():
    random = np.random.default_rng(0)
    visits = pd.DataFrame({"id": np.arange(60).repeat(3), "hour": [1.0, 5, 30] * 60})
    visits["sodium"] = random.normal(140, 4, 180)
    visits["died"] = (visits["id"] % 3 == 0).astype(float).mask(visits["id"] < 4)
    visits.loc[[30, 33], "hour"] = np.nan
    visits.attrs["labels"] = {"sodium": "Sodium (mmol/L)"}
    with pytest.warns(DataWarning, match="Check the window"):
        data = studies.prepare(visits, "died", "id", time="hour", window=(0, 24))
    assert data.dictionary["sodium_max"] == "Sodium (mmol/L), max" and len(data.warnings) == 1

    flow = data.among(data.frame.index >= 10, "the second period").flow
    assert flow.to_numpy().tolist() == [
        [180, 60, 0, 0],
        [168, 56, 12, 4],
        [112, 56, 56, 0],
        [110, 56, 2, 0],
        [56, 56, 0, 0],
        [50, 50, 6, 6],
    ]
    assert flow.index[[1, 2, -1]].tolist() == [
        "No outcome",
        "Rows outside the window",
        "Not in the subgroup (the second period)",
    ]


def test_a_subgroup_by_labels_or_by_a_mask_counts_patients():
    data = datasets.make_microcalcifications(20)
    is_first = data.groups == data.groups.iloc[0]
    for rows in (is_first, is_first.tolist(), data.frame.index[is_first]):
        last = data.among(rows).flow.iloc[-1]
        assert last.tolist() == [is_first.sum(), 1, (~is_first).sum(), 19]
