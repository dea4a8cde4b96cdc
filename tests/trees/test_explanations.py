"""What a model says, read back as a person would, is what it predicts."""

import pickle
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_regressor

from tests.reference import mixed_table, tables
from toolkit import charts
from toolkit.datasets import make_icu
from toolkit.trees import (
    BoostedC45Classifier,
    C45Classifier,
    C45RulesClassifier,
    ID3Classifier,
    RegressionTree,
    RiskTreeClassifier,
    _match,
)
from toolkit.trees._tree import Condition

TREES = [
    C45Classifier(),
    C45Classifier(group_levels=True, costs={0: 3}),
    ID3Classifier(),
    RegressionTree(),
]
MODELS = [*TREES, RiskTreeClassifier(), C45RulesClassifier(), BoostedC45Classifier(5)]


def meets(row, condition):
    if between := re.fullmatch(r"(\S+) < (\w+ \d) <= (\S+)", condition):
        return float(between[1]) < row[between[2]] <= float(between[3])
    name, sign, value = re.fullmatch(r"(\w+ \d) (<=|>|=|in) (.*)", condition).groups()
    if pd.isna(cell := row[name]):
        return False
    if value[0] == "(":
        low, high = map(float, value[1:-1].split(", "))
        return low < cell <= high
    if sign in ("=", "in"):
        return cell in value.strip("{}").split(", ")
    return cell <= float(value) if sign == "<=" else cell > float(value)


def with_signal(table):
    X, y = table
    y = np.where(X["number 0"] > X["number 0"].median(), 0, y)
    y[:2] = 0, 1
    return X, y


@given(tables(missing=0), st.sampled_from(TREES))
def test_following_the_text_gives_the_prediction(table, model):
    X, y = with_signal(table)
    model = clone(model).fit(X, y)
    for (_, row), predicted in zip(X.iterrows(), model.predict(X), strict=True):
        depth = 0
        for line in model.export_text().splitlines():
            condition, _, leaf = line.replace("|   ", "").partition(": ")
            if line.count("|") == depth and (not condition or meets(row, condition)):
                depth += 1
                if leaf:
                    break
        assert float(leaf.split()[0]) == pytest.approx(predicted, rel=1e-3, abs=1e-9)


@given(tables(), st.booleans())
def test_reading_down_the_rules_gives_the_prediction_cases_and_confidence(table, grouped):
    X, y = with_signal(table)
    model = C45RulesClassifier(group_levels=grouped).fit(X, y)
    rules = model.rules_
    first = [
        next(
            n
            for n, text in rules["conditions"].items()
            if text == "otherwise" or all(meets(row, c) for c in text.split(" and "))
        )
        for _, row in X.iterrows()
    ]
    assert rules.loc[first, "prediction"].tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(rules.loc[first, "confidence"], model.predict_proba(X).max(axis=1))
    assert rules["cases"].tolist() == [first.count(n) for n in rules.index]
    assert rules["errors"].sum() == (model.predict(X) != y).sum()


def test_rules_recover_a_concept_that_a_tree_must_repeat():
    X = pd.DataFrame(list(product([False, True], repeat=7)), columns=list("abcdefg"))
    y = (X["a"] & X["b"]) | (X["c"] & X["d"])
    model = C45RulesClassifier().fit(X, y)
    found = {
        frozenset(text.split(" and ")) for text in model.rules_.query("prediction")["conditions"]
    }
    assert found - {frozenset(["otherwise"])} == {
        frozenset(["a = True", "b = True"]),
        frozenset(["c = True", "d = True"]),
    }
    assert model.score(X, y) == 1 and C45Classifier().fit(X, y).n_leaves_ == 7


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_explanations_agree_with_predict_through_missing_values_and_new_levels(model):
    X, y = with_signal(mixed_table(0, 300))
    model, new = clone(model).fit(X, y), mixed_table(1, 25, missing=0.4)[0].replace("d", "unseen")
    for (_, row), predicted in zip(new.iterrows(), model.predict(new), strict=True):
        explanation = model.explain(row[::-1])
        assert explanation.prediction == predicted and explanation == model.explain(row.to_dict())
        table = explanation.table
        if "push" in table:
            odds = np.log(np.divide(*np.sort(model.predict_proba(row.to_frame().T)[0])[::-1]))
            start = model.start_[predicted] - model.start_[1 - predicted]
            assert start + table["push"].sum() == pytest.approx(odds)
        elif "share" in table:
            blend = table["share"] @ table["prediction" if is_regressor(model) else "p(1)"]
            whole = (
                predicted if is_regressor(model) else model.predict_proba(row.to_frame().T)[0, 1]
            )
            assert (blend == pytest.approx(whole)) != ("The blend is adjusted" in explanation)


def test_an_explanation_in_words():
    X = pd.DataFrame({"Na⁺ [mmol/L]": [120, 121, 122, 140, 141, 142, 143, 144]})
    model = C45Classifier(smoothing=0).fit(X, ["died"] * 3 + ["lived"] * 5)
    assert model.explain({"Na⁺ [mmol/L]": 119}).splitlines() == [
        "Prediction: died (died 100%, lived 0%)",
        "  Na⁺ [mmol/L] <= 122  (is 119)",
        "  → risk of died 100% (3 of 3 cases)",
    ]
    assert "Na⁺ [mmol/L] > 122  (not known: 62% go this way)" in model.explain([None])
    with pytest.raises(ValueError, match="one row"):
        model.explain(X)


@pytest.mark.parametrize("model", MODELS[:-1], ids=repr)
def test_any_name_or_level_stays_text_in_words_and_pictures(model):
    name, level = "a.b['c'] \"<i>\" \\", "{datum.x} and <b>"
    X = pd.DataFrame({name: [level, "plain"] * 12, 7: 0})
    model = clone(model).fit(X, [0, 1] * 12)
    assert f"{name} = {level}" in model.export_text() and level in model.explain(X.iloc[0])
    chart = (charts.rules if hasattr(model, "rules_") else charts.tree)(model, X.iloc[0])
    assert chart.layer[1].data["text"].str.contains(level, regex=False).any()
    assert charts.to_png(chart)[1:4] == b"PNG"


def test_the_picture_shows_every_leaf_or_folds_it_and_lights_the_path():
    icu = make_icu(2000)
    model, row = C45Classifier(prune=False, group_levels=True).fit(icu.X, icu.y), icu.X.iloc[3]
    assert model.n_leaves_ > 100 and len(charts.tree(model).layer[0].data) <= 30
    bands, words, bars = (layer.data for layer in charts.tree(model, row, unfolded="all").layer[:3])
    nodes = model.nodes()
    assert (
        bands["number"].tolist() == nodes.index.tolist()
        and (bands["bottom"].diff()[1:] >= 20).all()
    )
    assert set(bands.loc[bands["fill"] != "white", "number"]) == set(model.explain(row).nodes)
    verdicts = words[words["x"] == words["x"].max()][1:]
    assert (
        verdicts["text"].str.split().str[0].tolist() == nodes.query("leaf")["prediction"].tolist()
    )
    died = bars.query("label == 'died'")
    np.testing.assert_allclose(died["proportion"], nodes.loc[died["number"], "p(died)"])


@pytest.mark.parametrize(
    "model", [C45RulesClassifier(), C45Classifier(), RegressionTree(None, 0)], ids=repr
)
def test_very_deep_trees_fit_print_explain_and_pickle(model):
    x = np.arange(36_000)[:, None] // 30
    model = pickle.loads(pickle.dumps(clone(model).fit(x, x[:, 0] % 2)))
    assert model.score(x, x[:, 0] % 2) > 0.99 and len(model.export_text().splitlines()) > 590
    assert model.explain([1199]).prediction == 1
    assert (charts.rules if hasattr(model, "rules_") else charts.tree)(model, [1199]).to_dict()[
        "layer"
    ]


@pytest.mark.parametrize(
    "model, words", [(C45Classifier(), "not seen in training"), (C45RulesClassifier(), "known dx")]
)
def test_a_mistyped_level_is_pointed_out(model, words):
    model.fit(pd.DataFrame({"dx": list("abb") * 9}), [1, 0, 0] * 9)
    with pytest.warns(UserWarning, match="'dx' has 'aa'"):
        assert words in model.explain({"dx": "aa"})
    assert model.explain({"dx": "A"}) == model.explain({"dx": "a"})


@pytest.mark.parametrize("n_rules", [0, 1, 63, 300, 2500])
def test_the_first_rule_met_by_brute_force(n_rules):
    random = np.random.default_rng(n_rules)
    values = random.choice([np.nan, -1, *range(30)], (6, 700))

    def condition(column):
        if column < 2:
            return Condition(
                column, tuple(random.choice(30, random.integers(1, 6), False).tolist())
            )
        return Condition(column, None, float(random.integers(30)), bool(random.integers(2)))

    def meets(cell, c):
        return (
            cell in c.levels if c.levels else cell > c.threshold if c.above else cell <= c.threshold
        )

    rules = [[condition(column) for column in random.integers(6, size=7)] for _ in range(n_rules)]
    expected = [
        next(
            (p for p, rule in enumerate(rules) if all(meets(row[c.column], c) for c in rule)),
            n_rules,
        )
        for row in values.T.tolist()
    ]
    assert _match.RuleMatcher(rules).first_match(values).tolist() == expected
