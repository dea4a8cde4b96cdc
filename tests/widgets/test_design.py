"""What all explorers have in common: their controls, summaries, selections and saved pictures."""

import gc
import json
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from tests.widgets.test_responses import MAKERS
from tests.widgets.test_workbench import clinic
from toolkit import datasets, fuzzy, widgets
from toolkit.widgets import controls

ICU, WDBC = datasets.make_icu(300), datasets.load_wdbc()


def from_the_page(control, **state):
    control.set_state(state)


@pytest.mark.parametrize("name", MAKERS)
def test_controls_have_help_and_a_misspelt_one_is_refused(name):
    explorer = MAKERS[name]()
    listed = ("importance_", "curve_", "question_", "any_row", "only_selected", "path", "view")
    for key, control in explorer._controls.items():
        assert control.tooltip or key.startswith(listed), key
    first = next(iter(explorer.state))
    with pytest.raises(AttributeError, match=f"Did you mean '{first}'"):
        setattr(explorer, first + "x", 1)
    expected = {"forest": "died", "cohort": "died", "tree": "died", "map": "died"}
    if name in expected:
        assert explorer.positive == expected[name]
        with pytest.raises(AttributeError):
            explorer.positive = "survived"
    explorer.close()


def test_a_slider_holds_the_number_that_the_page_shows():
    percent = controls.percent_slider("Threshold", 0.5, 0.01, 0.99)
    shown = percent.get_state()
    assert [shown[key] for key in ("value", "min", "max", "step")] == [50, 1, 99, 1]
    for whole in range(1, 100):
        from_the_page(percent, value=whole - 1e-14)
        assert percent.value == whole / 100
    plain = controls.slider("Orness", 0.123, 0, 1, 0.01)
    from_the_page(plain, value=0.12)  # the page moves it to the nearest step
    assert plain.value == 0.123
    from_the_page(plain, value=0.19999999999999998)
    assert plain.value == 0.2


def test_a_dropdown_shows_its_option_for_none():
    dropdown = controls.choice("Outcome", {"age": "age", "(none)": None})
    dropdown.value = None
    assert dropdown.get_state()["index"] == 1 and controls.value_text(dropdown) == "(none)"


@pytest.mark.parametrize("threshold", [0.2, 0.3, 0.7])
def test_the_forests_numbers_follow_from_its_votes(threshold):
    explorer = widgets.ForestExplorer(WDBC, n_estimators=20, threshold=threshold)
    votes = explorer.model.oob_votes_.loc[lambda table: table.any(axis=1)].round().astype(int)
    percent, cast = round(100 * threshold), votes.sum(axis=1)
    predicted, truth = 100 * votes["malignant"] >= percent * cast, WDBC.y[votes.index]
    assert explorer.summary().confusion.to_numpy().tolist() == (
        pd.crosstab(truth, predicted).to_numpy().tolist()
    )
    sensitivity = predicted[truth == "malignant"].mean()
    assert explorer.summary().metrics[0].value == pytest.approx(sensitivity)
    n_close = (abs(100 * votes["malignant"] - percent * cast) < 20 * cast).sum()
    assert f"Circled: {n_close} cases" in " ".join(explorer.chart().title.subtitle)


@pytest.mark.parametrize("show", ["tree", "diagram", "rules"])
def test_a_node_says_how_many_patients_it_hands_back(show):
    explorer = widgets.TreeExplorer(ICU, show=show, min_cases=15)
    words = explorer.chart().layer[1].data.query("action == 'select'")
    held_out = explorer.evaluation.predictions.index
    for number, texts in list(words.groupby("number")["text"])[:7]:
        explorer._clicked("select", [number])
        n, n_held_out = len(explorer.patients), explorer.patients.index.isin(held_out).sum()
        assert any(text == str(n) or f"({n} in all)" in text for text in texts)
        assert f"({n - n_held_out} training, {n_held_out} held out)" in explorer.summary().selection


def test_a_selected_node_is_always_on_show():
    explorer = widgets.TreeExplorer(ICU, min_cases=2, pruning="none")
    deepest = explorer.model.nodes()["depth"].idxmax()
    explorer.selected = deepest
    for show in ("diagram", "tree"):
        explorer.show = show
        bands = explorer.chart().layer[0].data
        assert bands.loc[bands["fill"] != "white", "number"].tolist() == [deepest]
    explorer._clicked("fold", [0])
    assert explorer.selected is None and explorer.patients.empty


def test_a_selections_tree_keeps_the_positive_classes_and_goes_with_the_selection():
    explorer = widgets.CohortExplorer(ICU)
    assert explorer._tree_button.disabled and "same outcome" in explorer._tree_help.value
    explorer.selected = (ICU.y == "died") | (np.arange(300) < 25)
    explorer._tree_button.click()
    tree = explorer.tree
    assert "Selected patients" in tree._view.spec and "All patients" not in tree._view.spec
    assert tree.positive == "died" and tree.model.costs == {"died": 1}
    whole = widgets.TreeExplorer(ICU)
    for outcome in ICU.outcomes:
        tree.outcome = whole.outcome = outcome
        assert tree.positive == whole.positive
    explorer.selected = ICU.X["age"] > 60
    assert explorer.tree is None and tree not in explorer.children


@pytest.mark.parametrize(("n_died", "n_survived"), [(2, 8), (8, 2), (1, 30), (5, 5), (4, 4)])
def test_the_button_is_offered_only_if_it_works(n_died, n_survived):
    explorer = widgets.CohortExplorer(ICU)
    died, survived = ICU.y.index[ICU.y == "died"], ICU.y.index[ICU.y != "died"]
    explorer.selected = [*died[:n_died], *survived[:n_survived]]
    assert explorer._tree_button.disabled == (n_died in (1, 4))
    if not explorer._tree_button.disabled:
        assert not explorer.tree_explorer()._failed


def test_the_map_tells_wholly_selected_cells_from_partly_selected_ones():
    explorer = widgets.MapExplorer(ICU)
    explorer.selected = old = ICU.X["age"] > 60
    tables = map(pd.DataFrame, json.loads(explorer._view.spec)["datasets"].values())
    outlines = next(table for table in tables if "outline" in table)["outline"]
    for cell, rows in old.groupby(explorer.som.cells_):
        assert outlines[cell] == ("whole" if rows.all() else "part" if rows.any() else "")


def test_the_outcome_of_a_few_patients_is_in_no_summary():
    explorer = widgets.CohortExplorer(ICU)
    for rows in (ICU.y.index[:4], ICU.y.index[4:]):
        explorer.selected = rows
        assert [metric.value_text for metric in explorer.summary().metrics[1:]] == ["–", "–"]
        assert "median" not in json.dumps(explorer._saved_spec())


def test_the_workbench_passes_on_what_is_highlighted():
    bench = widgets.Workbench(ICU)
    bench.view = "map"
    assert bench.shown.selected.equals(ICU.y.index[ICU.y == "died"])
    bench.view = "trees"
    bench.shown.selected = 1
    patients = bench.shown.patients.index
    bench.view = "profile"
    assert bench.shown.selected.equals(patients)
    bench.shown._clicked("clear", [])
    bench.view = "trees"
    assert bench.selected.empty and bench.shown.selected is None


def test_a_message_that_names_an_argument_is_followed_by_its_control(tmp_path):
    clinic().assign(day="01/02/2020").to_csv(tmp_path / "dates.csv", index=False)
    bench = widgets.Workbench(tmp_path / "dates.csv")
    assert "“Date format”" in bench.message
    assert "Day first, as in 31/12/1999" in bench._pages[1].html
    bench.update(date_format="%d/%m/%Y", step="columns")
    assert "Choose the outcome" in bench.message and "toolkit-error" not in bench._notice.value


def test_the_editor_uses_the_widths_that_it_shows():
    editor = widgets.MembershipEditor(width_2=2, mark=2.7)
    assert editor.variable.memberships(2.7).tolist() == pytest.approx([0, 0.4, 0.6, 0, 0])
    editor = widgets.MembershipEditor(["low", "mid", "high"], 0, 10, width_1=8, width_2=6)
    x = np.linspace(0, 10, 41)
    expected = ((x - 2.5) / 8 + 0.5).clip(0, 1) - ((x - 7.5) / 6 + 0.5).clip(0, 1)
    np.testing.assert_allclose(editor.variable.sets["mid"](x), expected, atol=1e-12)
    with pytest.raises(ValueError, match="must rise"):
        fuzzy.partition(["low", "mid", "high"], [4, 5], [0, 6], 0, 10, overlap=True)


def test_the_flattened_row_is_written_out_but_not_saved():
    table = pd.DataFrame({"patient": 1, "a": [1.0, 2], "b": [3.0, 5], "c": [70.0, 85]})
    explorer = widgets.FlatteningExplorer(table, label=None, patient=1)
    assert "77.5" in explorer._row_view.value and "77.5" not in json.dumps(explorer._saved_spec())
    explorer.method = "summary"
    assert "c_max" in explorer._row_view.value and "The box runs from" in explorer._view.spec


def test_the_saved_picture_follows_the_state_with_its_settings_and_metrics(monkeypatch):
    display = mock.Mock()
    monkeypatch.setattr("toolkit.widgets.explorer.display", display)
    monkeypatch.setattr("toolkit.widgets.display.display", display)
    monkeypatch.setattr("toolkit.widgets.display.picture", lambda spec, _: ({"spec": spec}, {}))
    explorer = widgets.ForestExplorer(WDBC, n_estimators=5)
    explorer._ipython_display_()
    explorer.threshold = 0.3
    explorer.close()
    saved = json.dumps(display.return_value.update.call_args.args[0])
    assert "Threshold: 30%" in saved and "True positives" in saved
    assert explorer.summary().metrics[0].detail in saved


def test_a_tuner_whose_table_was_refused_goes_quietly(monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda error: errors.append(error.exc_type))
    with pytest.raises(ValueError, match="apnea"):
        widgets.WeightTuner(pd.DataFrame({"snoring": [1, 2, 3]}), "apnea")
    gc.collect()
    assert AttributeError not in errors
