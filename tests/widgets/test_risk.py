import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from toolkit import datasets, evaluation, widgets

ICU = datasets.make_icu(600)


def test_the_metrics_are_those_of_the_models_on_show_for_patients_they_never_saw():
    explorer = widgets.RiskExplorer(ICU, n_items=4)
    shown = {metric.label: metric.value for metric in explorer.summary().metrics}
    for name, label in [("additive", "Curves"), ("points", "Card")]:
        rows = explorer.evaluations[name].predictions.index
        risks = getattr(explorer, name).predict_proba(ICU.X.loc[rows])[:, 0]
        assert shown[f"{label}: AUC"] == pytest.approx(roc_auc_score(ICU.y[rows] == "died", risks))
        slope = evaluation.calibration(explorer.evaluations[name]).metrics.at["slope", "value"]
        assert shown[f"{label}: calibration slope"] == slope
    assert explorer.points.risks_["patients"].sum() + len(rows) == 600
    assert "simulated" in explorer.summary().caption and explorer.positive == "died"


def test_each_control_reaches_the_models_and_refits_only_what_it_must():
    explorer = widgets.RiskExplorer(ICU, variables=["age", "gcs", "shock"])
    additive = explorer.additive
    assert set(additive.used_columns_) == {"age", "gcs", "shock"}
    explorer.n_items = 2
    points = explorer.points
    assert len(points.card_) == 2 and explorer.additive is additive
    for view, title in [("curves", "Effect of"), ("calibration", "Calibration"), ("all", "Two")]:
        explorer.show = view
        assert explorer.chart().to_dict() and title in explorer._view.spec
    assert explorer.points is points and not explorer.message
    explorer.n_variables = 1
    assert explorer.additive.used_columns_ == explorer.points.used_columns_ == ["gcs"]
    explorer.variables = []
    assert "Choose at least one" in explorer.message
    explorer.variables = ["age"]
    assert not explorer.message and explorer.points.used_columns_ == ["age"]


def test_a_plain_table_with_a_named_class_and_missing_outcomes():
    table = ICU.X[["age", "gcs"]].assign(outcome=ICU.y.where(np.arange(600) >= 20))
    explorer = widgets.RiskExplorer(table, "outcome", positive="survived")
    assert "risk of survived" in explorer._view.spec and "20 rows" in explorer.summary().caption
    with pytest.raises(ValueError, match="is a measurement"):
        widgets.RiskExplorer(table.assign(outcome=np.linspace(0, 1, 600)), "outcome")
