"""The probabilities of trees, rules, forests and boosting can be used as risks."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tests.reference import mixed_table
from toolkit import evaluation, io
from toolkit.tables.checks import DataWarning
from toolkit.trees import (
    BoostedC45Classifier,
    C45Classifier,
    C45RulesClassifier,
    ForestClassifier,
    ID3Classifier,
    RiskTreeClassifier,
)
from toolkit.trees._calibrate import Calibration

pytestmark = pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")


def rare_outcome(n, seed):
    """Simulated patients, of whom about 7% die, and their true risks, all of them under a half."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 5)), columns=list("abcde"))
    X["ward"] = random.choice(["medical", "surgical", "trauma"], n)
    risks = 0.4 * expit(-2.5 + 1.5 * X["a"] + X["b"] + (X["ward"] == "trauma")).to_numpy()
    return X, np.where(random.random(n) < risks, "died", "lived"), risks


def test_smoothing_follows_the_formula_from_the_root_down():
    X = pd.DataFrame({"a": np.repeat([0, 1, 1], 40), "b": np.tile(np.repeat([0, 1], 20), 3)})
    y = np.where((X["a"] == 1) & (X["b"] == 1), "died", "lived")
    nodes = C45Classifier(smoothing=10).fit(X, y).nodes()
    root = 40 / 120
    high_b = (40 + 10 * root) / (60 + 10)
    expected = [root, 10 * root / 70, high_b, 10 * high_b / 30, (40 + 10 * high_b) / 50]
    assert nodes["p(died)"].tolist() == pytest.approx(expected)


@given(
    st.integers(0, 1000),
    st.sampled_from([2, 3]),
    st.sampled_from(["auto", 1, 500]),
    st.sampled_from(
        [
            ID3Classifier(),
            C45Classifier(prune=False),
            C45Classifier(prune=False, group_levels=True),
            C45Classifier(costs={1: 3}),
            C45Classifier(costs=pd.DataFrame([[0, 1], [6, 0]]), prune=False),
        ]
    ),
)
def test_smoothing_changes_no_class_and_gives_no_certainty(seed, n_classes, smoothing, model):
    X, y = mixed_table(seed, 80, n_classes=n_classes)
    y = pd.Categorical(y, categories=range(n_classes)[::-1])  # so that ties do not follow argmax
    model.set_params(smoothing=0).fit(X, y)
    incomplete = mixed_table(seed + 1, 80, missing=0.3)[0]
    complete = mixed_table(seed + 2, 80, missing=0)[0]
    tables = [incomplete, complete, complete.replace("d", "unseen")]
    text = model.export_text()
    textbook = [model.decide(model.predict_proba(table)) for table in tables]

    model.set_params(smoothing=smoothing).fit(X, y)
    assert model.export_text() == text
    for table, classes in zip(tables, textbook, strict=True):
        probabilities = model.predict_proba(table)
        assert probabilities.min() > 0 and probabilities.max() < 1
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert model.predict(table).tolist() == model.classes_[classes].tolist()
        assert model.decide(probabilities).tolist() == classes.tolist()
        if getattr(model, "costs", None) is None:
            assert probabilities.argmax(axis=1).tolist() == classes.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_smoothing_changes_no_rule(seed):
    X, y = mixed_table(seed, 200, n_classes=3)
    raw, smooth = (C45RulesClassifier(smoothing=m).fit(X, y) for m in (0, "auto"))
    counted = ["conditions", "prediction", "cases", "errors"]
    pd.testing.assert_frame_equal(raw.rules_[counted], smooth.rules_[counted])
    assert smooth.predict_proba(X).min() > 0
    assert smooth.predict_proba(X).argmax(axis=1).tolist() == raw.predict(X).tolist()


@pytest.mark.parametrize("smoothing", [-1, np.nan, np.inf, None, True, "laplace"])
@pytest.mark.parametrize("kind", [C45Classifier, C45RulesClassifier, ID3Classifier])
def test_a_wrong_smoothing_is_refused(kind, smoothing):
    with pytest.raises(ValueError, match='smoothing must be "auto" or a number'):
        kind(smoothing=smoothing).fit(*mixed_table(0, 20))


@pytest.mark.parametrize("kind", [C45Classifier, C45RulesClassifier])
def test_a_model_with_one_group_says_why_and_what_to_use(kind):
    X, y, _ = rare_outcome(1000, 0)
    with pytest.warns(DataWarning, match="the same risk.*rare.*RiskTreeClassifier"):
        model = kind(min_cases=40).fit(X, y)
    assert model.note_ in model.explain(X.iloc[0])
    with warnings.catch_warnings(action="error"):
        assert kind().fit(X, X["a"] + X["b"] > 0).note_ == ""


def test_the_risk_tree_sorts_patients_whom_c45_leaves_in_one_group(tmp_path):
    X, y, _ = rare_outcome(3000, 0)
    new, outcomes, true_risks = rare_outcome(20_000, 1)
    model = RiskTreeClassifier().fit(X, y)
    assert C45Classifier(min_cases=40).fit(X, y).n_leaves_ == 1 and model.n_leaves_ == 8
    risks = model.predict_proba(new)[:, 0]
    best_auc = roc_auc_score(outcomes == "died", true_risks)
    assert roc_auc_score(outcomes == "died", risks) > best_auc - 0.06
    assert risks.mean() == pytest.approx(true_risks.mean(), abs=0.01)

    for leaf in model.nodes().query("leaf").index:
        is_in_leaf = model.reach(X, leaf).to_numpy() == 1
        counts = f"({(y[is_in_leaf] == 'died').sum():,} of {is_in_leaf.sum():,} cases)"
        risk = model.predict_proba(X[is_in_leaf])[0, 0]
        assert f"risk of died {risk:.0%} {counts}".replace(" 0%", " <1%") in model.export_text()

    io.save_model(model, tmp_path / "tree.json")
    assert io.load_model(tmp_path / "tree.json").export_text() == model.export_text()


def test_the_risk_tree_finds_nothing_in_noise():
    X, y, _ = rare_outcome(1500, 0)
    result = evaluation.evaluate(RiskTreeClassifier(), X[["c", "d", "e"]], y, n_repeats=1)
    assert result.metrics.loc["auc", "low"] < 0.5


def test_a_rule_has_one_condition_on_a_variable_and_shows_the_risk():
    X = pd.DataFrame({"age": np.arange(41, 101).repeat(10)})
    y = np.where(X["age"].between(61, 75), "died", "lived")
    model = C45RulesClassifier(smoothing=50).fit(X, y)
    risk = (150 + 50 * 0.25) / (150 + 50)
    assert "If 60 < age <= 75 then died (150 cases, risk of died 81%)" in model.export_text()
    assert model.rules_.set_index("conditions").loc["60 < age <= 75", "p(died)"] == risk
    assert model.explain({"age": 70}).splitlines()[2:] == [
        "  60 < age <= 75  (is 70)",
        "  → risk of died 81%",
    ]
    assert "risk of lived 19%" in model.set_params(positive="lived").fit(X, y).export_text()


ENSEMBLES = [ForestClassifier(200), BoostedC45Classifier()]


def test_calibration_is_a_logistic_regression_on_the_score():
    random = np.random.default_rng(0)
    score = random.normal(size=20_000)
    y = (random.random(20_000) < expit(0.5 * score - 2)).astype(int)
    weights = random.integers(1, 4, 20_000).astype(float)
    ours = Calibration.learn(np.column_stack([0 * score, score]), y, weights)
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(score[:, None], y, weights)
    assert ours.slope == pytest.approx(peer.coef_.item(), abs=1e-3)
    assert np.diff(ours.intercepts) == pytest.approx(peer.intercept_, abs=1e-3)


def test_calibration_recovers_three_classes_and_never_reverses_a_ranking():
    random = np.random.default_rng(0)
    scores = random.normal(size=(30_000, 3))
    y = random.multinomial(1, softmax(2 * scores + [1, 0, -1], axis=1)).argmax(axis=1)
    found = Calibration.learn(scores, y, np.ones(30_000))
    assert [found.slope, *found.intercepts] == pytest.approx([2, 1, 0, -1], abs=0.05)
    assert Calibration.learn(-scores, y, np.ones(30_000)).slope > 0


@pytest.mark.parametrize("n_rows", [3000, 24_000])
@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
def test_an_ensembles_risks_are_calibrated_on_new_patients(model, n_rows):
    X, y, _ = rare_outcome(n_rows, 0)
    new, outcomes, true_risks = rare_outcome(20_000, 1)
    risks = clone(model).fit(X, y).predict_proba(new)[:, 0]
    slope = LogisticRegression(C=1e9).fit(logit(risks)[:, None], outcomes == "died").coef_.item()
    assert 0.8 < slope < 1.25
    assert risks.mean() == pytest.approx(true_risks.mean(), rel=0.15)


@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
def test_a_patients_own_rows_do_not_calibrate_an_ensemble(model):
    random = np.random.default_rng(0)
    patients = np.arange(1200) // 6
    X = random.normal(size=(200, 5))[patients] + random.normal(0, 0.01, (1200, 5))
    y = random.integers(2, size=200)[patients]  # nothing to learn
    new = random.normal(size=(500, 5))
    assert clone(model).fit(X, y, groups=patients).predict_proba(new)[:, 1].std() < 0.1
    assert clone(model).fit(X, y).predict_proba(new)[:, 1].std() > 0.2


@pytest.mark.parametrize("n_rows", [4, 40, 2000])
@pytest.mark.parametrize("model", [*ENSEMBLES, RiskTreeClassifier(), C45Classifier()], ids=repr)
def test_classes_that_separate_are_found_but_are_never_certain(model, n_rows):
    X = np.linspace(0, 1, n_rows)[:, None]
    probabilities = clone(model).fit(X, X[:, 0] > 0.5).predict_proba([[0], [1]])
    assert probabilities.argmax(axis=1).tolist() == [0, 1]
    assert probabilities.min() > 0 and probabilities.max() < 1
