import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from toolkit import datasets, flattening, trees, widgets

DATA = datasets.make_microcalcifications(12)


def shown(explorer):
    display = mock.Mock()
    with (
        mock.patch("toolkit.widgets.explorer.display", display),
        mock.patch("toolkit.widgets.display.display", display),
    ):
        explorer._ipython_display_()
    return {kind for call in display.call_args_list for kind in call.args[0]}


@pytest.mark.parametrize("method", flattening.METHODS)
def test_the_picture_shows_flattens_row(method):
    explorer = widgets.FlatteningExplorer(DATA, method=method, column="roughness")
    explorer.patient = "P07"
    flat = flattening.flatten(DATA.frame, method=method, column="roughness").loc[["P07"]]
    expected = flat[
        ["area_mean", "perimeter_mean"] if method == "summary" else ["area", "perimeter"]
    ]
    np.testing.assert_allclose(explorer.chart().layer[-2].data, expected)
    assert (
        json.loads(explorer._view.spec)["title"]["text"].startswith("P07") and not explorer.message
    )


def test_a_control_and_python_share_one_state():
    explorer = widgets.ComplexityExplorer()
    before = explorer._view.spec
    explorer._controls["squares"].value = 5
    assert explorer.squares == explorer.state["squares"] == 5 and explorer._view.spec != before


@pytest.mark.parametrize(
    "state, cause",
    [({"noise": 0.1, "margin": 3}, "margin must be"), ({"nosie": 0.1}, "Did you mean 'noise'")],
)
def test_a_refused_value_changes_nothing(state, cause):
    explorer = widgets.ComplexityExplorer()
    with pytest.raises(ValueError, match=cause):
        explorer.update(**state)
    assert explorer.noise == 0


def test_an_error_shows_in_place_as_text_and_the_widget_recovers():
    table = pd.DataFrame({"patient": [1, 1], "<b>": [1.0, 2], "diagnosis": "ill"})
    explorer = widgets.FlatteningExplorer(table, patient=1)
    explorer._features.iloc[0, 0] = np.inf
    explorer.method = "medoid"
    assert "infinite" in explorer.message and "&lt;b&gt;" in explorer._notice.value
    saved = json.dumps(explorer._saved_spec())
    assert "No chart was on show" in saved and "datasets" not in saved
    explorer._features.iloc[0, 0] = 1
    explorer.method = "median"
    assert explorer.message == explorer._notice.value == ""


def test_the_saved_output_has_a_picture():
    assert shown(widgets.ComplexityExplorer()) >= {
        "application/vnd.jupyter.widget-view+json",
        "image/png",
        "text/plain",
    }


ICU = datasets.make_icu(300)


def test_the_tree_explorer_scores_on_patients_that_it_did_not_grow_on():
    explorer = widgets.TreeExplorer(ICU, variables="chosen", chosen=["gcs", "age"], cost=3)
    tested = explorer.evaluation.predictions.index
    model = trees.C45Classifier(min_cases=10, group_levels=True, costs={"died": 3})
    model.fit(ICU.X.drop(tested)[["gcs", "age"]], ICU.y.drop(tested))
    assert len(tested) == 90 and explorer.model.export_text() == model.export_text()


@pytest.mark.parametrize("outcome", [ICU.label, *ICU.outcomes])
@pytest.mark.parametrize("show", ["tree", "rules"])
def test_no_outcome_is_ever_a_variable(outcome, show):
    explorer = widgets.TreeExplorer(ICU, outcome=outcome, show=show, patient="A005")
    assert not explorer.message and list(explorer.model.feature_names_in_) == list(ICU.X)


def test_a_click_selects_patients_until_the_model_changes():
    explorer = widgets.TreeExplorer(ICU, variables="chosen", chosen=["organ_failures"])
    explorer._clicked("select", [2])
    condition = explorer.model.nodes().at[2, "condition"]
    assert explorer.patients.equals(ICU.frame.query(condition))
    explorer.show = "rules"
    assert explorer.selected is None and explorer.patients.empty
    explorer.selected = 1
    assert explorer.patients.equals(ICU.frame.query(explorer.model.rules_.at[1, "conditions"]))
    with pytest.raises(ValueError, match="no rule 99"):
        explorer.selected = 99


def test_choosing_no_variable_is_said_in_place():
    explorer = widgets.TreeExplorer(ICU, variables="chosen", chosen=[])
    assert "No variable is chosen" in explorer.message
    explorer.chosen = ["organ_failures"]
    assert not explorer.message


@pytest.mark.parametrize("show", ["tree", "diagram", "rules"])
def test_a_tree_of_one_leaf_says_why_and_what_to_try(show):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.normal(size=400), "died": random.random(400) < 0.1})
    explorer = widgets.TreeExplorer(table, "died", show=show)
    assert "Every patient gets the same risk" in explorer.chart().to_json()
