"""The description of a study, and the model that carries its preparation."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from toolkit import evaluation, io, studies, trees
from toolkit.studies import Study
from toolkit.tables.checks import DataWarning, SettingError

pytestmark = pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")

KEPT = Path(__file__).parents[1] / "io/models/version_2"


def patients(n=120, seed=0):
    """Simulated, with a code for unknown, a measurement as text, and levels that look numeric."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"patient": [f"PAT{seed}{k:04}" for k in range(n)]})
    table["name"] = [f"Secret {seed} {k}" for k in range(n)]
    table["age"] = random.integers(20, 90, n)
    crp = random.gamma(2, 20, n).round(1)
    table["crp"] = np.where(crp < 8, "<8", crp.astype(str))
    table["stage"] = random.choice(["1", "2", "3a"], n)
    table["unit"] = random.choice([10, 20, 30], n)
    table["died"] = 1 * (table["age"] / 20 + crp / 30 + random.normal(size=n) > 4.6)
    table.loc[::10, "age"] = 999
    return table


def visits(n=120, seed=0):
    random = np.random.default_rng(seed)
    table = patients(n, seed).merge(pd.DataFrame({"hour": [1, 5, 9, 30]}), "cross")
    table["pulse"] = (80 + 8 * table["died"] + random.normal(0, 12, len(table))).round()
    table["lactate"] = random.gamma(2, 1, len(table)).round(1)
    table["lactate"] = table["lactate"].mask(random.random(len(table)) < 0.3)
    is_early = table["hour"] < 24
    return table[~(is_early & table["patient"].str.endswith("7"))]  # they have only a late row


def laboratory(n=120, seed=0):
    table = visits(n, seed)
    others = table.columns.drop(["pulse", "lactate"]).tolist()
    return table.melt(others, var_name="test", value_name="result").dropna()


LAYOUTS = {
    "flat": (patients, {}),
    "summary": (visits, {"time": "hour"}),
    "mean": (visits, {"method": "mean", "leave_out": ["hour"]}),
    "medoid": (visits, {"method": "medoid", "time": "hour"}),
    "long": (laboratory, {"test": "test", "value": "result", "time": "hour"}),
}


def study_of(layout):
    make, settings = LAYOUTS[layout]
    return Study(make(), outcome="died", categories=["unit"], **settings)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_patient_alone_in_a_file_is_prepared_as_in_training(layout, tmp_path):
    study = study_of(layout)
    io.save_model(study.fit("logistic"), tmp_path / "model.json")
    model = io.load_model(tmp_path / "model.json")
    X, y = study.data.X, study.data.y
    risks = evaluation.logistic_regression().fit(X, y).predict_proba(X)[:, 1]
    expected = pd.Series(risks, X.index)

    new = study.table.drop(columns=["died", "name"])
    predicted = model.predict(new[::-1])["risk"]
    np.testing.assert_allclose(predicted, expected[predicted.index])
    assert predicted.index.tolist() == new["patient"][::-1].unique().tolist()
    for ids in [[0], [1], [2], [7, 10], [3, 17, 27]]:
        ids = X.index[ids]
        new[new["patient"].isin(ids)].to_csv(tmp_path / "new.csv", index=False)
        np.testing.assert_allclose(model.predict(tmp_path / "new.csv")["risk"][ids], expected[ids])

    text = (tmp_path / "model.json").read_text()
    assert "PAT0" not in text and "Secret" not in text


def test_what_is_no_code_in_training_is_none_in_a_new_file():
    table = patients().assign(stay=np.arange(120) % 40 * 5)
    model = Study(table, outcome="died").fit("logistic")
    new = patients(6, seed=1).assign(stay=[1, 2, 3, 4, 99, 99], age=[999] * 6)
    prepared = model.prepare(new)
    assert prepared["stay"].tolist() == [1, 2, 3, 4, 99, 99] and prepared["age"].isna().all()


def test_codes_for_unknown_can_be_given_or_denied():
    study = Study(patients(), outcome="died", unknown={"age": [], "unit": [30]})
    assert study.data.X["age"].max() == 999 and study.data.X["unit"].max() == 20
    assert study.fit("tree").prepare(patients(9, seed=1))["unit"].max() == 20


def test_new_files_that_do_not_fit_are_refused_or_explained():
    model = study_of("flat").fit("logistic")
    new = patients(5, seed=1)
    with pytest.raises(ValueError, match="lacks 'crp'"):
        model.predict(new.drop(columns="crp"))
    with pytest.raises(ValueError, match="'PAT10000' has several rows"):
        model.predict(new.iloc[[0, 0, 1]])
    with pytest.warns(DataWarning, match="'age' holds text here"):
        assert model.prepare(new.assign(age=[">89", *"5555"]))["age"].iloc[0] == 89


def test_predictions_are_labelled_by_an_index_of_ids_and_not_by_names():
    table = patients().set_index("patient")
    assert Study(table, outcome="died").fit("tree").predict(table).index.equals(table.index)


def test_a_new_file_settles_its_own_decimal_mark(tmp_path):
    model = study_of("flat").fit("logistic")
    patients(2, seed=1).assign(crp=["<8", "9,125"]).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(SettingError, match="decimal mark or a thousands mark"):
        model.prepare(tmp_path / "new.csv")
    assert model.prepare(tmp_path / "new.csv", decimal=",")["crp"].tolist() == [8, 9.125]


def test_a_test_that_no_new_patient_had_counts_zero():
    model = study_of("long").fit("logistic")
    new = laboratory(3, seed=1).query("test == 'pulse'").assign(test="PULSE ")
    prepared = model.prepare(new)
    assert prepared["pulse_count"].tolist() == [3] * 3
    assert prepared["lactate_count"].tolist() == [0] * 3 and prepared["lactate_last"].isna().all()


def test_a_column_that_never_changes_within_a_patient_is_not_summarised():
    data = studies.prepare(visits(), "died", leave_out=["hour"])
    assert [name for name in data.X if "_" not in name] == ["age", "crp", "stage", "unit"]
    assert "age_max" not in data.X and "pulse_max" in data.X
    assert data.X["crp"].iloc[1] == float(patients()["crp"][1])


def test_a_later_period_is_tested_on_models_of_the_earlier_one():
    table = patients(300).assign(year=np.arange(300) % 10 + 2010)
    study = Study(table, outcome="died", period="year", validation="period", models=["tree"])
    X, y = study.data.X, study.data.y
    is_later = (table["year"] >= 2017).to_numpy()
    model = evaluation.logistic_regression().fit(X[~is_later], y[~is_later])
    auc = roc_auc_score(y[is_later], model.predict_proba(X[is_later])[:, 1])
    result = study.results.evaluations["Logistic regression"]
    assert result.metrics.at["auc", "value"] == pytest.approx(auc)
    assert "year" not in X and "before 2017" in study.results.summary


def test_sites_are_held_out_and_are_no_predictor():
    study = Study(patients(300), outcome="died", validation="sites", models=["tree"])
    with pytest.raises(SettingError, match="No column is chosen for the site"):
        study.results  # noqa: B018
    study = study.change(site="unit")
    X, y = study.data.X, study.data.y
    sites = study.table["unit"].to_numpy()
    expected = evaluation.evaluate(evaluation.logistic_regression(), X, y, sites=sites)
    assert "unit" not in X
    assert study.results.evaluations["Logistic regression"].metrics.equals(expected.metrics)


def test_other_classes_are_merged_only_if_a_patients_rows_differ_among_them():
    table = visits().assign(finding=lambda t: np.where(t["died"], "malignant", "benign"))
    table = table.drop(columns="died")
    table.loc[table["hour"] == 5, "finding"] = "no callback"
    study = Study(table, outcome="finding", positive="malignant", any_row=True)
    assert set(study.data.y) == {"malignant", "not malignant"}
    assert (study.data.y == "malignant").sum() == patients()["died"].sum()


def test_the_code_makes_the_same_study_and_a_change_keeps_what_it_can(tmp_path):
    patients().to_csv(tmp_path / "a.csv", index=False)
    tuned = {"Mine": (trees.C45Classifier(min_cases=7, costs={1: 3}), ["age", "crp"])}
    study = Study(tmp_path / "a.csv", outcome="died", models=["Mine"], tuned=tuned)
    study = study.change(cohort=study.data.frame.index[:100])
    exec(study.code(), names := {})
    assert names["study"].results.figures.equals(study.results.figures)
    assert "optimistic" in study.results.warnings[-1]
    assert study.fit("Mine").predictors_ == ["age", "crp"]
    assert "PAT0" not in study.code(private=True) and str(tmp_path) not in study.code(private=True)

    changed = study.change(models=["tree"])
    assert changed.data is study.data and "Mine" not in changed.results.evaluations
    assert "age" not in study.change(leave_out=["age"]).data.X


def test_a_large_cohort_is_validated_on_a_stated_sample_and_fitted_whole():
    study = Study(patients(300), outcome="died", most_patients=100, models=["tree"])
    assert study.results.evaluations["C4.5 tree"].n_patients == 100
    assert "sample of 100 of 300" in study.sample.description
    assert study.fit("tree").n_patients_ == 300
    assert study.results.final_model("C4.5 tree") is study.fit("tree").estimator_


def test_a_stored_model_with_its_preparation_still_predicts_the_same():
    model = io.load_model(KEPT / "prepared.json")
    predicted = model.predict(KEPT / "prepared_rows.csv")["risk"]
    assert predicted.to_dict() == pytest.approx(
        json.loads((KEPT / "expected/prepared.json").read_text())
    )
