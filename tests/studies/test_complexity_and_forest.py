"""The studies of competence and of the forest, and the search by complexity."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from toolkit import charts, complexity, datasets, evaluation, flattening, studies, trees, widgets
from toolkit.evaluation import ELMClassifier, LVQClassifier
from toolkit.neighbors import IBkClassifier

WDBC, MAMMOGRAMS = datasets.load_wdbc(), datasets.make_microcalcifications(80)
ROWS = MAMMOGRAMS.frame[["patient", "area", "holes", "elongation", "roughness"]]
MODELS = {"IB3": IBkClassifier(3), "C4.5": trees.C45Classifier(), "ELM": ELMClassifier()}


@pytest.fixture(scope="module")
def study():
    own = studies.flattened_problems(MAMMOGRAMS.frame, extremes={})
    return studies.competence(datasets.make_problems(3) | own, MODELS)


def test_a_problems_figures_are_those_of_the_plain_calls(study):
    data = flattening.flatten(MAMMOGRAMS.frame, "patient", method="median", label="diagnosis")
    X, y, key = data.drop(columns="diagnosis"), data["diagnosis"], ("flattenings", "median")
    np.testing.assert_allclose(study.measures.loc[key], complexity.measure(X, y, "all"))
    for name, model in MODELS.items():
        accuracy = evaluation.evaluate(model, X, y, n_repeats=1).metrics.at["accuracy", "value"]
        assert study.errors.at[key, name] == pytest.approx(1 - accuracy)
    assert set(study.table.loc["rules", "winner"]) == {"C4.5"}
    assert not study.table.loc["flattenings", "clear"].any() and study.table["clear"].any()


def test_foresight_never_sees_the_held_out_family(study):
    errors, two, misses, guesses = study.errors, study.measures.iloc[:, :2], [], []
    for family in errors.index.unique(0):
        known, truth = two.drop(family, level=0), errors.drop(family, level=0)
        line = np.linalg.lstsq(known.assign(one=1), truth)[0]
        new = two.loc[family].clip(known.min(), known.max(), axis=1).assign(one=1).to_numpy()
        misses.append(abs((new @ line).clip(0, 1) - errors.loc[family]))
        guesses.append(abs(truth.mean() - errors.loc[family]))
    found = study.foresight.loc["families", list(MODELS)]
    np.testing.assert_allclose(found.loc["the paper's two"], pd.concat(misses).mean())
    np.testing.assert_allclose(found.loc["no measure"], pd.concat(guesses).mean())


def test_a_new_problems_error_is_foretold(study):
    told = study.predict(WDBC.X, WDBC.y).loc["IB3"]
    accuracy = evaluation.evaluate(MODELS["IB3"], WDBC.X, WDBC.y).metrics.at["accuracy", "value"]
    assert told["low"] <= 1 - accuracy <= told["high"] < 0.25


def test_problems_that_cannot_be_studied():
    with pytest.raises(ValueError, match="two families or more"):
        studies.competence(studies.flattened_problems(MAMMOGRAMS.frame))
    with pytest.raises(ValueError, match="Give the problems as"):
        studies.competence({"mine": (WDBC.X, WDBC.y)})
    benign = datasets.Dataset(WDBC.frame[WDBC.y == "benign"], WDBC.label, "", False)
    with pytest.raises(ValueError, match="Problem 'ward 3'"):
        studies.competence({("mine", "ward 3"): benign} | datasets.make_problems(2))


def test_a_click_opens_a_problem_and_no_row_is_in_the_chart(study):
    widget = widgets.ComplexityMap(study)
    widget._clicked("open", [16])
    data = study.problems["flattenings", "median"]
    assert widget.dataset is data and widget.hard_rows.equals(complexity.hard_rows(data.X, data.y))
    hardest = widget.hard_rows.index[0]
    assert hardest in widget._rows_view.value and hardest not in widget._view.spec
    for colour in ["family", "IB3", "winner"]:
        widget.colour = colour
        assert not widget.message


def test_the_search_adds_the_column_that_helps_most():
    search = studies.ComplexitySearch(IBkClassifier(3), measure="n2", n_best=99)
    table = search.fit(ROWS, MAMMOGRAMS.y).search_
    flat = flattening.flatten(ROWS.assign(y=MAMMOGRAMS.y), "patient", method="mean", label="y")
    y, path = flat.pop("y"), table[table["flattening"] == "mean"]
    for columns, value in path[["columns", "n2"]].to_numpy():
        others = flat.columns.difference(columns[:-1])
        tried = [complexity.measure(flat[[*columns[:-1], c]], y, "n2").item() for c in others]
        assert value == pytest.approx(min(tried))
    assert search.flat_columns_.tolist() == table.at[table["n2"].idxmin(), "columns"]


def test_the_search_finds_nothing_in_noise_once_it_is_nested():
    search, errors = studies.ComplexitySearch(IBkClassifier(1), measure="n3", max_columns=3), []
    for noise in np.random.default_rng(0).random((5, 360, 6)):
        X = pd.DataFrame(noise).add_prefix("x").assign(patient=np.arange(360) // 3)
        nested = evaluation.evaluate(search, X, X["patient"] % 2, n_repeats=1)
        found = search.fit(X, X["patient"] % 2).search_.at[0, "n3"]  # IB1's error, it would seem
        errors.append((found, 1 - nested.metrics.at["accuracy", "value"]))
    seeming, real = np.mean(errors, axis=0)
    assert seeming < 0.42 and real == pytest.approx(0.5, abs=0.05)  # two standard errors


def test_the_forest_study_splits_500_to_69_and_pairs_its_models():
    sizes = []

    class Spy(ELMClassifier):
        def predict(self, X):
            sizes.append(len(X))
            return super().predict(X)

    big, small = (
        studies.compare_forest(
            WDBC.X,
            WDBC.y,
            forest=trees.ForestClassifier(n, calibrate=False),
            rivals={"ELM": Spy()},
            n_repeats=8,
        )
        for n in (40, 9)
    )
    assert set(sizes) == {69}
    assert big.by_trees.at[9, "accuracy"] == pytest.approx(small.table.at["Forest", "accuracy"])
    gains = big.accuracies["ELM"] - big.accuracies["Forest"]
    reach = 2.364624 * np.sqrt(gains.var() * (1 / 8 + 69 / 500))  # t at 7 degrees of freedom
    assert big.table.at["ELM", "gain_high"] == pytest.approx(gains.mean() + reach)
    assert big.reaching(0.9855)["Forest"] == (big.accuracies["Forest"] > 67.5 / 69).mean()


def test_the_forest_explorers_figures_are_out_of_bag():
    explorer = widgets.ForestExplorer(MAMMOGRAMS, n_estimators=50, threshold=0.3)
    forest = trees.ForestClassifier(50, calibrate=False, threshold=0.3)
    votes = forest.fit(MAMMOGRAMS.X, MAMMOGRAMS.y, MAMMOGRAMS.groups).oob_votes_
    found = (votes[forest.positive_] >= 0.3 * votes.sum(axis=1))[MAMMOGRAMS.y == forest.positive_]
    assert explorer.figures.at["sensitivity", "value"] == pytest.approx(found.mean())
    assert explorer.model.oob_error_ == pytest.approx(forest.oob_error_)
    woods, explorer.threshold = explorer.model.woods_, 0.6
    assert explorer.model.woods_ is woods and "P01" not in explorer._view.spec


def test_the_doubtful_cases_are_ringed():
    forest = trees.ForestClassifier(100, calibrate=False).fit(WDBC.X[::2], WDBC.y[::2])
    votes = forest.votes(WDBC.X[1::2])["malignant"]
    text = json.dumps(charts.forest_votes(forest, WDBC.X[1::2], WDBC.y[1::2]).title.subtitle)
    assert f": {votes.between(31, 69).sum()} cases" in text


def test_the_elm_is_ridge_regression_on_its_hidden_units():
    model = ELMClassifier(30, ridge=2).fit(WDBC.X, WDBC.y)
    hidden = np.tanh(model.design_.transform(WDBC.X) @ model.inward_ + model.biases_)
    ridge = Ridge(2).fit(hidden, np.where(WDBC.y == "malignant", 1, -1))
    np.testing.assert_allclose(model.decision_function(WDBC.X), ridge.predict(hidden), atol=1e-9)


def test_lvq_moves_to_the_best_boundary():
    random, y = np.random.default_rng(0), np.arange(4000) % 2
    X = random.normal(2 * y)[:, None]  # the best cut is at 1, and is right 84.1% of the time
    assert LVQClassifier(1).fit(X, y).predict([[0.85], [1.15]]).tolist() == [0, 1]
    assert LVQClassifier(1).fit(X, y).score(X, y) == pytest.approx(0.841, abs=0.015)


def test_lvq_holds_together_on_many_overlapping_classes():
    X = np.random.default_rng(0).normal(size=(5000, 4))
    y = np.digitize(X[:, 0] + X[:, 3], [-1, 0, 1])
    model = LVQClassifier().fit(X[:, :3], y)
    assert abs(model.prototypes_).max() < 5 and model.score(X[:, :3], y) > 0.4


@pytest.mark.filterwarnings("ignore:Class .* has fewer patients")
def test_the_forest_study_tests_a_rare_class_and_refuses_to_lose_one():
    X, few = np.random.default_rng(0).random((50, 1)), {"forest": trees.ForestClassifier(5)}
    rivals = {"theirs": evaluation.logistic_regression()}
    y = pd.cut(np.arange(50), [-1, 45, 50])
    study = studies.compare_forest(X, y, rivals=rivals, **few)
    assert study.table.at["theirs", "accuracy"] == pytest.approx(46 / 50, abs=0.02)
    with pytest.raises(ValueError, match="leaves no 'c' to train on"):
        studies.compare_forest(X, [*"ab" * 24, "a", "c"], test_share=0.5, **few)


def test_patients_are_kept_whole_however_they_are_named():
    random, who = np.random.default_rng(0), np.arange(300) // 5
    table = pd.DataFrame(random.random((60, 3))[who] + random.normal(0, 1e-3, (300, 3)))
    table = table.add_prefix("x").assign(ill=random.integers(2, size=60)[who], who=who)
    indexed = table.assign(visit_id=range(300)).rename(columns={"who": "patient_id"})
    explorers = [
        widgets.ForestExplorer(table, "ill", "who"),
        widgets.ForestExplorer(table.set_index("who"), "ill", "who"),
        widgets.ForestExplorer(datasets.Dataset(table, "ill", "", True), groups="who"),
        widgets.ForestExplorer(indexed.set_index(["visit_id", "patient_id"]), "ill"),
    ]
    (error,) = {explorer.model.oob_error_ for explorer in explorers}
    assert error > 0.35


def test_with_three_classes_above_the_line_is_still_the_call():
    X = np.random.default_rng(0).random((300, 3))
    y = np.digitize(X[:, 0] + X[:, 1], [0.85, 1.25])
    forest = trees.ForestClassifier(99, calibrate=False).fit(X[:200, 1:], y[:200])
    for row in np.argsort(forest.predict_proba(X[200:, 1:]).max(axis=1))[:12] + 200:
        marks = charts.forest_votes(forest, X[[row], 1:], y[[row]]).layer[1].data
        x, up = marks[["x", "y"]].iloc[0]
        assert x == up or (up > x) == (forest.predict(X[[row], 1:]) == forest.positive_)


def test_a_sample_is_the_one_that_complexity_takes():
    problems = datasets.make_problems(2)
    key, data = next(iter(problems.items()))
    study = studies.competence(problems, IBkClassifier(), n_splits=2, sample=40)
    expected = complexity.measure(data.X, data.y, "all", sample=40)
    np.testing.assert_allclose(study.measures.loc[key], expected)
    search = studies.ComplexitySearch(IBkClassifier(), max_columns=0, sample=40)
    found = search.fit(ROWS, MAMMOGRAMS.y).search_.set_index("flattening").at["mean", "boundary"]
    flat = flattening.flatten(ROWS.assign(diagnosis=MAMMOGRAMS.y))
    assert found == complexity.measure(flat.iloc[:, :-1], flat["diagnosis"], sample=40).iloc[0]
