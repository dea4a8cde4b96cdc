import json

import altair as alt
import numpy as np
import pandas as pd
import pytest

from toolkit import charts, complexity, datasets, studies
from toolkit.charts.theme import model_colours


def drawn(chart):
    return [pd.DataFrame(rows) for rows in chart.to_dict()["datasets"].values()]


def test_only_what_is_drawn_is_embedded_and_names_become_titles():
    rows = pd.DataFrame({"a.b": [1.0, 3], "c['d']": [2, 5], "name": "private"}, ["H17", "H18"])
    chart = charts.patient_rows(rows, rows[:1], "a.b", "c['d']")
    assert all(list(table) == ["x", "y"] for table in drawn(chart))
    text = json.dumps(chart.to_dict())
    assert "private" not in text and "H17" not in text and '"title": "a.b"' in text


def test_past_5000_rows_it_samples_and_says_so():
    plot = charts.Plot("Many")
    chart = plot.finish(plot.data(pd.DataFrame({"v": np.arange(7000)}), x="v").mark_tick())
    assert len(drawn(chart)[0]) == 5000 and "5,000 of 7,000" in chart.title.subtitle[0]


def test_a_displayed_chart_is_a_picture_without_its_data():
    bundle, _ = alt.Chart(pd.DataFrame({"x": [1]}), title="One").mark_tick()._repr_mimebundle_()
    assert set(bundle) == {"image/png", "text/plain"} and bundle["text/plain"] == "Chart: One"


def test_the_geometry_picture_shows_the_measures_own_links():
    data = datasets.make_two_classes(60, squares=3)
    chart, values = charts.class_geometry(data.X, data.y), complexity.measure(data.X, data.y)
    kinds = pd.concat(drawn(chart))["kind"].value_counts()
    assert kinds["Edge that crosses"] == round(values["boundary"] * 60)
    assert kinds.sum() == 59 + 60 + 60 and chart.title.subtitle == ["Simulated data."]
    assert chart.hconcat[1].title.text == f"intra_inter = {values['intra_inter']:.3f}"


def test_the_study_pictures_hold_the_tables_figures():
    study = studies.compare_flattenings(datasets.make_microcalcifications(30).frame, n_repeats=1)
    paper = datasets.published_flattenings()
    chart = charts.measure_against_error(
        study.table, "intra_inter", "IB3", "reduced", published=paper
    )
    both = pd.concat([study.table, paper]).query("attributes == 'reduced'")
    np.testing.assert_allclose(drawn(chart)[0][["x", "error"]], both[["intra_inter", "IB3_error"]])
    gains = study.table.query("flattening != 'random'")["gain"]
    assert drawn(charts.gains_over_random(study))[0]["gain"].tolist() == pytest.approx(
        gains.tolist()
    )


def test_a_model_keeps_its_colour_whoever_stands_beside_it():
    tree, line = model_colours(["C4.5", "Logistic"])
    names = ["mine", "Logistic regression", "yours", "C4.5 tree", "Forest", "Random forest"]
    colours = model_colours(names)
    assert (colours[3], colours[1]) == (tree, line) and len(set(colours)) == len(names)


def test_every_measure_is_drawn_under_its_meaning():
    data = datasets.make_two_classes(60, squares=3)
    profile = complexity.profile(data.X, data.y, n_subsamples=2, n_shuffles=1)
    names = drawn(charts.complexity_profile(profile))[0]["name"].str.split(": ")
    assert names.str[1].tolist() == list(complexity.MEASURES) and names.str[0].is_unique
