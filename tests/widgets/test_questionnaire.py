import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.io.test_models import KEPT, MODELS, fitted, shown_to, simulated
from toolkit import datasets, evaluation, io, regression, relevance, studies, trees, widgets
from toolkit.aggregation import WOWAClassifier

DATA = datasets.make_apnea()
EXPERT = WOWAClassifier(**datasets.apnea_expert(), positive="apnea").fit(DATA.X, DATA.y)
ADDITIVE = regression.AdditiveClassifier(positive="apnea").fit(DATA.X, DATA.y)


def box(form, label):
    return next(each for each in form._controls.values() if each.description.startswith(label))


def shown(form):
    return {metric.label: metric.value for metric in form.summary().metrics}


def test_the_form_follows_its_answers_and_any_may_be_blank():
    form = widgets.Questionnaire(EXPERT, DATA.X.iloc[1], DATA.dictionary)
    assert form.explanation.splitlines()[0] == EXPERT.explain(DATA.X.iloc[1]).splitlines()[0]
    assert "not a medical device" in form._view.spec and "simulated" in form._view.spec
    form.answers = {}
    assert "No answers" in form._view.spec and not form.message
    assert np.isnan(shown(form)["Risk of apnea"])
    box(form, "Neck").value = "41,5"
    assert form.answers == {"neck": 41.5}
    assert form.explanation.table["share"].max() == pytest.approx(1)
    box(form, "Neck").value = "wide"
    assert "Neck (cm): 'wide' is not a number" in form.message
    with pytest.raises(ValueError, match="Did you mean 'often'"):
        form.answers = {"snoring": "oftn"}


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.8])
def test_a_part_filled_form_never_contradicts_its_threshold_line(threshold):
    model = WOWAClassifier(positive="apnea", threshold=threshold).fit(DATA.X, DATA.y)
    form = widgets.Questionnaire(model)
    random = np.random.default_rng(0)
    for row in range(15):
        form.answers = DATA.X.iloc[row].dropna().sample(random.choice([1, 2, 8]), random_state=row)
        spec = json.loads(form._view.spec)
        bar, line, _ = spec["vconcat"][0]["layer"]
        reached, cut = (spec["datasets"][layer["data"]["name"]][0]["x"] for layer in (bar, line))
        assert (reached >= cut) == (form.explanation.prediction == "apnea")
        assert reached == pytest.approx(shown(form)["Risk of apnea"])
        assert len(form.answers) > 1 or "Score" not in spec["title"]["text"]


@pytest.mark.parametrize("model", [EXPERT, ADDITIVE], ids=["wowa", "additive"])
@pytest.mark.parametrize(
    "typed, message",
    [
        ("-40", "not scored"),
        ("4600", "not scored"),
        ("17", "outside the range of the training patients"),
        ("nan", "not a number"),
        ("inf", "not a number"),
        ("4,600", "thousands or decimals"),
    ],
)
def test_an_impossible_number_is_not_scored_without_a_word(model, typed, message):
    form = widgets.Questionnaire(model, DATA.X.iloc[1], DATA.dictionary)
    box(form, "Neck").value = typed
    assert message in form.message and "Neck (cm)" in form.message
    assert form._failed == (typed != "17")
    box(form, "Neck").value = "44"
    assert not form.message


@pytest.mark.filterwarnings("ignore::toolkit.DataWarning")
@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "design_matrix"])
def test_every_kind_of_model_fitted_or_loaded_has_a_form(kind):
    patient = simulated(8, seed=1)[0].dropna()[:1]
    for model in [fitted(MODELS[kind]), *map(io.load_model, KEPT.rglob(f"[!e]*/{kind}.json"))]:
        form = widgets.Questionnaire(model, patient.iloc[0].drop("patient"))
        assert not form._failed, form.message
        assert form.explanation.prediction == model.predict(shown_to(model, patient))[0]
        if "Risk of died" in shown(form):
            risk = model.predict_proba(shown_to(model, patient))[0, 0]
            assert shown(form)["Risk of died"] == risk
        for answers in ({}, dict([next(iter(form.answers.items()))])):
            form.answers = answers
            assert not form._failed, form.message
        form.close()


def test_a_model_of_the_first_release_says_that_it_cannot_check_numbers():
    form = widgets.Questionnaire(io.load_model(KEPT / "pipeline.json"), {"age": 70})
    assert "not checked" in form.summary().caption and not form._failed


FEW = DATA.X[["age", "neck", "sex"]].dropna()
NUMBERS = FEW[["age", "neck"]]
Y = DATA.y[FEW.index]
ONE_HOT = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")


@pytest.mark.parametrize(
    "make, X",
    [
        (lambda: make_pipeline(relevance.TopVariables(2), trees.C45Classifier()).fit(FEW, Y), FEW),
        (lambda: GridSearchCV(trees.C45Classifier(), {"min_cases": [9]}, cv=2).fit(FEW, Y), FEW),
        (lambda: evaluation.recalibrate(ADDITIVE, DATA.X, DATA.y), DATA.X),
        (lambda: trees.C45Classifier().fit(FEW.to_numpy(), Y), FEW.to_numpy()),
        (lambda: RandomForestClassifier(5).fit(NUMBERS, Y), NUMBERS),
        (lambda: LinearRegression().fit(NUMBERS.to_numpy(), NUMBERS["age"]), NUMBERS.to_numpy()),
        (lambda: make_pipeline(ONE_HOT, LogisticRegression()).fit(FEW, Y), FEW),
    ],
)
def test_wrapped_and_foreign_models_have_a_form(make, X):
    model, table = make(), pd.DataFrame(X)
    needs_table = "columntransformer" in getattr(model, "named_steps", ())
    form = widgets.Questionnaire(model, table.iloc[0], table=table if needs_table else None)
    assert not form.message and form.explanation.prediction == model.predict(X[:1])[0]


def test_a_studys_saved_model_has_a_form(tmp_path):
    table = FEW.assign(diagnosis=Y)
    io.save_model(
        studies.Study(table, outcome="diagnosis").fit("logistic"), tmp_path / "model.json"
    )
    model = io.load_model(tmp_path / "model.json")
    form = widgets.Questionnaire(model, FEW.iloc[0])
    assert shown(form)[f"Risk of {model.positive}"] == model.predict(FEW[:1])["risk"].item()


def test_a_score_asks_only_for_its_card_and_takes_yes_for_1():
    table = FEW.assign(male=(FEW["sex"] == "male").astype(int)).drop(columns="sex")
    y = (table["male"] + np.random.default_rng(0).random(len(table)) > 0.8).to_numpy()
    score = regression.PointsClassifier(1).fit(table, y)
    form = widgets.Questionnaire(score, {"male": True, "age": 50})
    assert form.answers == {"male": 1} and box(form, "male").label == "yes"
    assert shown(form) == {"Risk of True": score.risks_["risk"][1], "Points": 1, "Answered": 1}
