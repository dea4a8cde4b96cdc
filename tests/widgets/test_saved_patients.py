"""A saved notebook holds no patient whom its own code did not ask for."""

import json
from unittest import mock

import pytest

from toolkit import datasets, regression, widgets


@pytest.fixture
def saved(monkeypatch):
    """Give a function that shows an explorer, and returns all that a notebook would keep."""
    display = mock.Mock()
    monkeypatch.setattr("toolkit.widgets.explorer.display", display)
    monkeypatch.setattr("toolkit.widgets.display.display", display)
    monkeypatch.setattr("toolkit.widgets.display.picture", lambda spec, _: ({"spec": spec}, {}))

    def show(explorer):
        display.reset_mock()
        explorer._ipython_display_()
        explorer._saved_picture.close()
        return json.dumps([call.args[0] for call in display.call_args_list])

    return show


def test_answers_that_are_entered_later_are_not_saved(saved):
    data = datasets.make_apnea()
    model = regression.AdditiveClassifier(positive="apnea").fit(data.X, data.y)
    form = widgets.Questionnaire(model, {"neck": 46.25})
    assert "neck: 46.25" in saved(form)
    for neck in (43.75, 4375):  # the second is refused, in a message that quotes it
        form.answers = {"neck": neck}
        assert str(neck) not in saved(form) and "not saved with the notebook" in saved(form)
    form.answers = {}
    assert "No answers" in saved(form)


def test_a_tree_is_saved_without_the_highlighted_id(saved):
    explorer = widgets.TreeExplorer(datasets.make_icu(200), patient="A007")
    assert "Highlight patient: A007" in saved(explorer)
    explorer.patient = "A012"
    assert "A012" not in saved(explorer) and "All patients" in saved(explorer)


def test_only_a_named_patients_rows_are_saved(saved):
    data = datasets.make_microcalcifications(20)
    assert "datasets" not in saved(widgets.FlatteningExplorer(data))
    explorer = widgets.FlatteningExplorer(data, patient="P07")
    explorer.method = "median"
    assert "P07" in saved(explorer) and "datasets" in saved(explorer)
    explorer.patient = "P12"
    assert "P12" not in saved(explorer) and "datasets" not in saved(explorer)
