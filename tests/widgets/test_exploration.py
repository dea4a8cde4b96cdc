import json

import numpy as np
import pandas as pd
import pytest

from toolkit import association, clustering, datasets, studies, widgets

ICU = datasets.make_icu(300)


def test_bars_select_narrow_and_widen():
    explorer = widgets.CohortExplorer(ICU, variable="gcs")
    assert explorer.selected.equals(ICU.y.index[ICU.y == "died"])
    explorer._clicked("bin", [0, 1, 2, 3, 4, 5])
    coma = ICU.X["gcs"] <= 8
    pd.testing.assert_frame_equal(explorer.profile(), studies.contrast(ICU.X, coma))
    explorer.update(variable="shock", combine="narrow")
    explorer._clicked("bin", [1])
    pd.testing.assert_frame_equal(explorer.patients, ICU.frame[coma & ICU.X["shock"]])
    explorer._clicked("bin", [0], add=True)
    assert len(explorer.patients) == (coma | ~ICU.X["shock"]).sum() and not explorer.message


@pytest.mark.parametrize("kind", [widgets.CohortExplorer, widgets.MapExplorer])
def test_a_selection_is_a_set_of_ids_that_stays_out_of_the_picture(kind):
    explorer = kind(ICU.X)
    for selection in ([], ICU.X.index, ["A007", "A031"]):
        explorer.selected = selection
        assert explorer.selected.tolist() == list(selection) and not explorer.message
    assert "A007" not in explorer._view.spec
    with pytest.raises(ValueError, match="no 'A999'"):
        explorer.selected = ["A999"]


def test_cells_give_their_patients_and_a_tree_without_the_other_outcomes():
    som = clustering.SOM((5, 6), 4).fit(ICU.X)
    explorer = widgets.MapExplorer(ICU, som=som, n_clusters=2, pick="cluster")
    button = explorer._tree_button
    assert button.disabled and "at least 10 patients" in explorer._tree_help.value
    with pytest.raises(ValueError, match="needs 10 patients"):
        explorer.tree_explorer()
    explorer._clicked("cell", [0])
    chosen = ICU.X.index[som.clusters(2)[som.cells_] == 0]
    explorer.epoch = 0
    assert explorer.selected.equals(chosen) and (explorer.som.cells_ != som.cells_).any()
    button.click()
    assert explorer.children[-1] is explorer.tree and not explorer.message
    assert explorer.tree.model.feature_names_in_.tolist() == ICU.X.columns.tolist()
    assert set(explorer.tree.evaluation.predictions.index) < set(chosen)


def test_the_map_shows_each_cells_death_rate():
    explorer = widgets.MapExplorer(ICU, variable="age")
    tables = map(pd.DataFrame, json.loads(explorer._view.spec)["datasets"].values())
    cells = next(table for table in tables if "rate" in table)
    patients = (ICU.y == "died").groupby(explorer.som.cells_)
    rates = patients.mean().where(patients.size() > 1)  # a lone patient's is withheld
    ages = explorer.som.planes()["age"].where(explorer.som.hits().ravel() > 1)
    np.testing.assert_allclose(cells["rate"][rates.index], rates, atol=1e-4)
    np.testing.assert_allclose(cells["value"], ages, atol=1e-4)


def test_merged_clusters_are_named_in_place():
    explorer = widgets.FuzzyExplorer(ICU, m=2)
    assert "merged" in explorer.message
    explorer.m = "auto"
    expected = clustering.FuzzyCMeans().fit(ICU.X).memberships_
    assert not explorer.message and np.abs(explorer.memberships - expected).max(axis=None) < 0.02


def test_the_cut_runs_from_one_factor_to_all():
    explorer = widgets.JoiningExplorer(
        clustering.join_variables(association.matrix(ICU.X.iloc[:, :9]))
    )
    for cut, count in [(0, 1), (1, 9)]:
        explorer.cut = cut
        assert explorer.factors.nunique() == count and f"in {count} factor" in explorer._view.spec
