import numpy as np
import pytest

from toolkit import datasets, widgets
from toolkit.aggregation import WOWAClassifier, orness

DATA = datasets.make_apnea()
EXPERT = WOWAClassifier(**datasets.apnea_expert(), positive="apnea", learner=None)


def test_the_editor_gives_its_variable_and_survives_crossed_borders():
    editor = widgets.MembershipEditor(border_2=2.0)
    np.testing.assert_allclose(editor.variable.memberships([1.4, 1.9, 3]).sum(axis=1), 1)
    editor.border_2 = 1.2
    assert "must rise" in editor.message
    editor.update(border_2=2.5, hedge="very")
    assert not editor.message and editor.variable.memberships(2.5).max() == pytest.approx(0.25)


def test_the_tuner_starts_from_the_model_and_learns():
    tuner = widgets.WeightTuner(DATA, model=EXPERT)
    X, y, _ = tuner._holdout.parts[0]
    np.testing.assert_allclose(
        tuner.model.predict_proba(DATA.X), EXPERT.fit(X, y).predict_proba(DATA.X)
    )
    assert "tuned on" in repr(tuner.evaluation) and "tuned on" in tuner._summary_view.value
    assert not set(tuner.held_out().predictions.index) & set(X.index)
    tuner.children[0].children[-2].click()
    learned = WOWAClassifier(**datasets.apnea_expert(), positive="apnea").fit(X, y)
    np.testing.assert_allclose(tuner.model.scores(DATA.X), learned.scores(DATA.X), atol=2e-3)
    assert tuner.curves["neck"] == "learned" and not tuner.message


def test_each_control_reaches_the_model():
    tuner = widgets.WeightTuner(DATA, model=EXPERT, orness=0.8, threshold=0)
    tuner.curves = {"neck": "O"}
    assert (
        orness(tuner.model.weights_) == pytest.approx(0.8)
        and tuner.model.curves_.at["neck", 3] == 0.1
    )
    assert tuner.evaluation.metrics.at["sensitivity", "value"] == 1
    tuner.importance = dict.fromkeys(tuner.importance, 0)
    assert "all zero" in tuner.message
