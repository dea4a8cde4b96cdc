import json

import numpy as np
import pandas as pd
import pytest

from toolkit import association, charts, clustering, datasets, studies, survival, trees
from toolkit.charts.theme import RED

icu = datasets.make_icu(300)


def drawn(chart, field):
    tables = [pd.DataFrame(rows) for rows in chart.to_dict()["datasets"].values()]
    return pd.concat([table[field] for table in tables if field in table]).astype(float)


def test_a_patient_who_is_alone_in_a_cell_is_drawn_only_if_asked_for():
    X = pd.DataFrame({"age": [*np.linspace(30, 50, 20), 103.0]})
    som, y = clustering.SOM((1, 12), radius=(2, 0.1)).fit(X), X["age"] > 45
    cell = som.cells_[-1]
    assert som.hits()[0, cell] == 1
    for draw in (charts.component_planes, lambda som, **how: charts.som_map(som, y, **how)):
        assert drawn(draw(som, min_cases=0), "value").max() == pytest.approx(103)
        assert drawn(draw(som), "value").max() <= 50
        assert "withheld" in " ".join(draw(som).title.subtitle)
    assert np.isnan(drawn(charts.som_map(som, y), "rate").iloc[cell])


def test_a_random_start_is_patients_and_is_not_drawn():
    som = clustering.SOM(start="random").fit(icu.X)
    assert drawn(charts.som_map(som.at_epoch(0, icu.X)), "value").isna().all()
    assert drawn(charts.som_map(som), "value").notna().any()


def test_the_centre_of_a_cluster_of_one_is_not_drawn():
    X = pd.DataFrame({"age": [30, 31, 32, 33, 103], "weight": [60, 62, 61, 63, 187]})
    model = clustering.FuzzyCMeans(2).fit(X)
    assert model.centres()["weight"].max() == pytest.approx(187, abs=0.4)
    text = json.dumps(charts.fuzzy_clusters(model, X).to_dict())
    assert '"61.5"' in text and '"187"' not in text


def test_columns_are_called_by_the_dictionary():
    X = icu.X[["organ_failures", "acute_renal_failure", "gcs", "sex"]]
    names, matrix = icu.dictionary, association.matrix(X)
    som = clustering.SOM().fit(X)
    for chart in [
        charts.tree(trees.C45Classifier().fit(X, icu.y), names=names),
        charts.rules(trees.C45RulesClassifier().fit(X, icu.y), names=names),
        charts.distributions(studies.profile(X, icu.y), names=names),
        charts.contrast(studies.contrast(X, icu.y == "died"), names=names),
        charts.associations(matrix, names=names),
        charts.dendrogram(clustering.join_variables(matrix), names=names),
        charts.fuzzy_clusters(clustering.FuzzyCMeans().fit(X), X, names=names),
        charts.som_map(som, variable="organ_failures", names=names),
        charts.component_planes(som, names=names),
    ]:
        text = json.dumps(chart.to_dict())
        assert "Number of failing" in text
        assert not any(name in text for name in ["organ_failures", "renal_failure", "gcs"])


def test_a_name_is_changed_only_where_it_is_a_whole_column():
    X = pd.DataFrame({"age": [1, 1, 9, 9] * 2, "st(age)": [True, False] * 4})
    tree = trees.C45Classifier(min_cases=1, prune=False).fit(X, list("abbb") * 2)
    words = charts.tree(tree, names={"age": "Years", "st(age)": "Spread"}).layer[1].data["text"]
    assert {"Years <= 1", "Spread: yes"} <= set(words.str.replace("\xa0", " "))


def test_two_columns_with_one_meaning_stay_apart():
    matrix = association.matrix(icu.X[["urea", "gcs"]])
    chart = charts.associations(matrix, names={"urea": "Test", "gcs": "Test"})
    assert set(chart.data["x"]) == {"Test [urea]", "Test [gcs]"}


def test_death_has_one_colour():
    def red(layer):
        scale = layer.encoding.color.to_dict()["scale"]
        return scale["domain"][scale["range"].index(RED)]

    tree, rules = (
        model().fit(icu.X, icu.y) for model in (trees.C45Classifier, trees.C45RulesClassifier)
    )
    bars = charts.distributions(studies.profile(icu.X, icu.y)).concat[0].layer[0]
    assert (
        red(charts.tree(tree).layer[2]) == red(charts.rules(rules).layer[2]) == red(bars) == "died"
    )
    assert red(charts.tree(tree, positive="survived").layer[2]) == "survived"


def test_survival_curves_have_a_legend():
    result = survival.kaplan_meier([1, 2, 3, 4], [True] * 4, list("aabb"))
    assert ">b (n = 2)</text>" in charts.to_svg(charts.survival_curves(result))
