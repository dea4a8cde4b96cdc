import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from toolkit import datasets, flattening, widgets

DATA = datasets.make_microcalcifications(12)


def shown(explorer):
    with mock.patch("toolkit.widgets.explorer.display") as display:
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
    explorer.children[0].children[1].value = 5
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
    explorer = widgets.FlatteningExplorer(table)
    explorer._features.iloc[0, 0] = np.inf
    explorer.method = "medoid"
    assert "infinite" in explorer.message and "&lt;b&gt;" in explorer._notice.value
    assert "image/png" not in shown(explorer)
    explorer._features.iloc[0, 0] = 1
    explorer.method = "median"
    assert explorer.message == explorer._notice.value == ""


def test_the_saved_output_has_a_picture():
    assert shown(widgets.ComplexityExplorer()) >= {
        "application/vnd.jupyter.widget-view+json",
        "image/png",
        "text/plain",
    }
