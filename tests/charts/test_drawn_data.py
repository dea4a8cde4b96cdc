"""The data that each chart draws, against the result that it was made from or a count by hand."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from toolkit import (
    aggregation,
    association,
    charts,
    clustering,
    datasets,
    evaluation,
    fuzzy,
    studies,
    trees,
)
from toolkit.charts.theme import CATEGORIES, SHAPES

ICU, WDBC, APNEA = datasets.make_icu(300), datasets.load_wdbc(), datasets.make_apnea()


def drawn(chart, *fields):
    """The one table of a chart that has all these fields."""
    tables = [pd.DataFrame(rows) for rows in chart.to_dict()["datasets"].values()]
    return max((table for table in tables if set(fields) <= set(table)), key=len)


@pytest.fixture(scope="module")
def result():
    X = ICU.X[["age", "gcs", "organ_failures"]]
    return evaluation.evaluate(evaluation.logistic_regression(), X, ICU.y, n_repeats=1)


def test_the_area_under_a_drawn_roc_curve_is_its_auc(result):
    curve = drawn(charts.roc_curves({"line": result}), "step")
    auc = roc_auc_score(result.predictions["true"] == "died", result.predictions["score"])
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(auc)
    assert set(curve["model"]) == {f"line (AUC {auc:.2f})"}


def test_decisions_count_the_predictions_and_mark_the_threshold(result):
    chart, table = charts.decisions(result), result.predictions
    counts = drawn(chart, "n").set_index(["true", "predicted"])["n"]
    assert counts.to_dict() == table.value_counts(["true", "predicted"]).to_dict()
    rates = (table["predicted"] == "died").groupby(table["true"].astype(str)).mean()
    point = chart.hconcat[0].layer[-1].data.iloc[0]
    assert point.tolist() == pytest.approx([rates["survived"], rates["died"]])


def test_calibration_draws_the_bands_and_the_curve(result):
    found = evaluation.calibration(result)
    chart, rates = charts.calibration(found), ["expected_rate", "observed_rate"]
    np.testing.assert_allclose(chart.layer[1].data[["y", "high"]], found.table[["low", "high"]])
    np.testing.assert_allclose(chart.layer[2].data, found.table[rates])
    np.testing.assert_allclose(chart.layer[3].data, found.curve[rates])


def test_observed_against_expected_draws_each_band():
    found = evaluation.observed_against_expected([0.1] * 4 + [0.6] * 4, [0, 0, 0, 1, 1, 1, 0, 0])
    points = charts.observed_against_expected(found).layer[2].data
    np.testing.assert_allclose(points, [[0.1, 0.25], [0.6, 0.5]])


def test_the_decision_curve_draws_the_net_benefits(result):
    lines = drawn(charts.decision_curve(evaluation.decision_curve(result)), "variable")
    died, risks = result.predictions["true"] == "died", result.predictions["score"]
    for threshold, policy, value in lines[["threshold", "variable", "value"]].to_numpy()[::7]:
        treated = {"By the model": risks >= threshold, "Everybody": True, "Nobody": False}[policy]
        harm = (treated & ~died).mean() * threshold / (1 - threshold)
        assert value == pytest.approx((treated & died).mean() - harm)


def test_a_comparison_draws_each_metric_with_its_interval():
    models = {"small": trees.C45Classifier(min_cases=50), "large": trees.C45Classifier()}
    study = studies.compare_models(models, WDBC.X, WDBC.y, n_repeats=1)
    chart = charts.comparison(study)
    for panel, name in zip(chart.hconcat, ["accuracy", "sensitivity", "auc"], strict=True):
        expected = study.table[[name, f"{name}_low", f"{name}_high"]]
        table = panel.layer[0].data if isinstance(panel.layer[0].data, pd.DataFrame) else panel.data
        np.testing.assert_allclose(table[["value", "low", "high"]], expected)


def test_predictions_are_drawn_against_the_truth():
    days = ICU.frame["icu_days"]
    found = evaluation.evaluate(trees.RegressionTree(), ICU.X[["gcs"]], days, n_repeats=1)
    points = drawn(charts.predicted_against_true(found), "x", "y")
    np.testing.assert_allclose(points[["x", "y"]], np.c_[days, found.predictions["predicted"]])


def test_the_forest_study_draws_every_split_and_every_size():
    study = studies.compare_forest(WDBC.X, WDBC.y, n_repeats=3)
    line = drawn(charts.accuracy_by_trees(study), "trees").set_index("trees")
    np.testing.assert_allclose(line, study.by_trees[["accuracy", "low", "high"]])
    discs = drawn(charts.split_accuracies(study), "count")
    means = (discs["x"] * discs["count"]).groupby(discs["model"]).sum() / 3
    np.testing.assert_allclose(means[study.accuracies.columns], study.accuracies.mean(), atol=5e-4)


@pytest.mark.parametrize("n_trees", [5, 100])
def test_votes_are_counted_and_no_class_hides_another(n_trees):
    forest = trees.ForestClassifier(n_trees).fit(WDBC.X[::2], WDBC.y[::2])
    X, y = WDBC.X[1::2], WDBC.y[1::2]
    chart, votes = charts.forest_votes(forest, X, y), forest.votes(X).round()
    marks = drawn(chart, "count")
    expected = votes.assign(truth=y.astype(str)).value_counts(["benign", "malignant", "truth"])
    assert marks.set_index(["x", "y", "truth"])["count"].to_dict() == expected.to_dict()
    assert not marks.duplicated(["x", "y", "shift"]).any()
    if n_trees == 5:
        assert f">{marks['count'].max()}</text>" in charts.to_svg(chart)


def test_distributions_and_contrasts_draw_counts_and_differences():
    X, died = ICU.X[["sex", "gcs"]], ICU.y == "died"
    chart = charts.distributions(studies.profile(X, ICU.y), ["sex"])
    counts = drawn(chart, "outcome").set_index(["bin", "outcome"])["rows"]
    assert counts.to_dict() == pd.crosstab(X["sex"], ICU.y).stack().to_dict()
    rates = drawn(chart, "rate").set_index("bin")["rate"]
    assert rates.to_dict() == pytest.approx(died.groupby(X["sex"]).mean().to_dict())
    table = studies.contrast(X, died)
    bars = drawn(charts.contrast(table), "size")
    assert dict(zip(bars["name"], bars["size"], strict=True)) == table["difference"].to_dict()


def test_the_heat_map_and_the_dendrogram_draw_the_matrix():
    matrix = association.matrix(ICU.X[["urea", "creatinine", "gcs", "age"]])
    for x, y, value in charts.associations(matrix).data.to_numpy():
        assert value == matrix.at[x, y]
    joining = clustering.join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    lines = drawn(charts.dendrogram(joining), "x2")
    assert lines.query("y != y2")["x"].tolist() == pytest.approx([0.8, 0.2])


def test_fuzzy_clusters_draw_each_strongest_membership():
    X = ICU.X[["age", "gcs", "systolic"]].dropna()
    model = clustering.FuzzyCMeans().fit(X)
    points = drawn(charts.fuzzy_clusters(model, X), "membership")
    memberships = model.predict_proba(X)
    assert points["cluster"].tolist() == memberships.argmax(axis=1).tolist()
    np.testing.assert_allclose(points["membership"], memberships.max(axis=1), atol=0.005)


def test_the_competence_map_draws_each_problem_and_names_its_axes_in_words():
    study = studies.competence(datasets.make_problems(2), trees.C45Classifier())
    chart = charts.competence_map(study, "family")
    np.testing.assert_allclose(drawn(chart, "problem")[["x", "y"]], study.table[["x", "y"]])
    title = " ".join(chart.layer[1].encoding.x.to_dict()["title"])
    assert not set(title.split()) & set(study.measures)
    marks = zip(itertools.cycle(CATEGORIES), itertools.cycle(SHAPES))
    assert len(set(itertools.islice(marks, 50))) == 50


def test_memberships_and_curves_are_drawn_as_defined():
    lines = drawn(charts.memberships(fuzzy.FREQUENCY), "label").query("label == 'rarely'")
    np.testing.assert_allclose(lines["y"], (1 - abs(lines["x"] - 2)).clip(0), atol=1e-12)
    curve = charts.reliability_curves({"even": [0.2] * 5}).data
    np.testing.assert_allclose(curve["y"], curve["x"])


def test_a_wowa_model_draws_its_answers_and_its_generations():
    X = APNEA.X[["neck", "bmi", "age"]]
    model = aggregation.WOWAClassifier(positive="apnea", learner="genetic").fit(X, APNEA.y)
    row = X.dropna().iloc[0]
    bars = drawn(charts.answer_shares(model, row), "share").set_index("name")["share"]
    assert bars.to_dict() == pytest.approx(model.explain(row).table["share"].to_dict())
    best = charts.genetic_progress(model).data.query("variable == 'best so far'")
    np.testing.assert_allclose(best["value"], model.history_["best"])


def test_a_mask_is_labelled_where_its_objects_are():
    labels = drawn(charts.labelled_mask(np.pad([[1, 0, 2]], 2), 0.5), "label")
    assert labels[["label", "x"]].to_numpy().tolist() == [[1, 1.25], [2, 2.25]]


@pytest.mark.parametrize("value", [0.4, 0.004, -7.25, 0])
def test_an_axis_of_equal_values_names_the_value(value):
    rows = pd.DataFrame({"area": [value] * 3, "holes": [10, 20, 30]})
    svg = charts.to_svg(charts.patient_rows(rows, rows[:1], "area", "holes"))
    texts = [part.split(">")[-1].replace("−", "-") for part in svg.split("</text>")]
    ticks = [float(text) for text in texts[: texts.index("area")]]
    assert min(ticks) < value < max(ticks) and len(set(ticks)) == len(ticks)


def words_of(chart, node):
    words = drawn(chart, "text").query("action == 'select'")
    return words.loc[words["number"] == node, "text"].tolist()


def test_each_leaf_and_each_rule_shows_its_risk_of_the_positive_class():
    tree = trees.C45Classifier(max_leaves=8).fit(ICU.X, ICU.y)
    for node, risk in tree.nodes().query("leaf and 0.01 < `p(died)` < 0.99")["p(died)"].items():
        assert f"{risk:.0%}" in words_of(charts.tree(tree), node)
        assert f"Risk {risk:.0%}" in words_of(charts.tree_diagram(tree), node)
    rules = trees.C45RulesClassifier(min_cases=10).fit(ICU.X, ICU.y)
    risks = pd.Series(rules.predict_proba(ICU.X)[:, 0]).groupby(rules.apply(ICU.X).values).first()
    for rule, risk in risks[risks.between(0.01, 0.99)].items():
        assert f"{risk:.0%}" in words_of(charts.rules(rules), rule)


@pytest.mark.parametrize(
    "model", [trees.C45Classifier(min_cases=4), trees.ID3Classifier(), trees.RegressionTree()]
)
def test_a_diagrams_boxes_do_not_overlap_and_a_path_is_highlighted(model):
    X = ICU.X[["gcs", "age", "diagnosis_group", "shock"]]
    model.fit(X, ICU.frame["icu_days"] if isinstance(model, trees.RegressionTree) else ICU.y)
    boxes = drawn(charts.tree_diagram(model, X.iloc[3], unfolded="all"), "left")
    assert len(boxes) == model.n_nodes_
    for _, level in boxes.sort_values("left").groupby("top"):
        assert (level["left"].to_numpy()[1:] > level["right"].to_numpy()[:-1]).all()
    path = set(model.explain(X.iloc[3]).nodes)
    assert set(boxes.query("fill != 'white'")["number"]) == path


def test_a_diagram_puts_questions_in_boxes_and_answers_on_branches():
    X = pd.DataFrame({"age": [1, 1, 9, 9] * 2, "shock": [True, False] * 4})
    tree = trees.C45Classifier(min_cases=1, prune=False).fit(X, list("abbb") * 2)
    words = drawn(charts.tree_diagram(tree, names={"age": "Years"}), "text")["text"]
    assert {"Years", "shock", "≤ 1", "> 1", "yes", "no"} <= set(words)
    with pytest.warns(UserWarning, match="single leaf"):
        stump = trees.C45Classifier(min_cases=50).fit(X, list("abbb") * 2)
    for draw in (charts.tree, charts.tree_diagram):
        assert ">A tree with 1 leaf<" in charts.to_svg(draw(stump))


def test_a_superscript_is_drawn_in_the_charts_own_font(monkeypatch):
    monkeypatch.setattr("vl_convert.svg_to_png", lambda svg, scale: svg)
    plot = charts.Plot("White cells (10⁹/L), PaO₂")
    svg = charts.to_png(plot.finish(plot.data(ICU.frame[:1], x="age").mark_tick()))
    assert '10<tspan baseline-shift="35%" font-size="70%">9</tspan>/L' in svg
    assert ">2</tspan></text>" in svg
