import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from toolkit import datasets, trees
from toolkit.tables.thresholds import between_values, inward

COLUMNS = st.lists(st.integers(-(10**6), 10**6), min_size=2, max_size=30, unique=True)


@given(COLUMNS, st.sampled_from([1e-12, 0.1, 1, 7e9]), st.sampled_from(["midpoint", "blurred"]))
def test_a_moved_cut_splits_the_rows_alike_and_is_nobodys_value(column, unit, placement):
    values = np.sort(column) * unit
    moved = between_values(values[:-1], np.append(values, np.nan), placement)
    position = (moved - values[:-1]) / np.diff(values)
    assert ((position > 0.24) & (position < 0.76)).all()


def test_cuts_outside_the_values_and_between_extreme_values_stay():
    for placement in ("readable", "midpoint", "blurred"):
        assert between_values(np.array([0.0, 9.0]), np.array([1, 4.5]), placement).tolist() == [
            0,
            9,
        ]
        values = np.array([1.0, 1.0 + 3e-14, 1e308])
        moved = between_values(values[:2], values, placement)
        assert (values[:2] <= moved).all() and (moved < values[1:]).all()


def test_the_ends_of_a_range_move_inward_unless_they_are_shared():
    assert inward((1, 9), np.array([1.0, 1, 3, 5, 9])) == (1, 7)


def test_a_forests_thresholds_do_not_give_the_values_back_by_reflection():
    values = np.sort(np.random.default_rng(0).normal(size=200))
    moved = between_values(values[:-1], values, "blurred")
    assert not np.isclose(2 * moved - values[:-1], values[1:], rtol=0, atol=1e-9).any()


@pytest.mark.parametrize(
    "model",
    [trees.ForestClassifier(50), trees.BoostedC45Classifier(20), trees.ID3Classifier()],
    ids=lambda model: type(model).__name__,
)
def test_new_patients_predictions_do_not_depend_on_the_unit(model):
    data = datasets.load_wdbc()
    converted = data.X * pd.Series(np.geomspace(1e-3, 88.4, 30), data.X.columns) + 32
    one, other = (
        clone(model).fit(X[::2], data.y[::2]).predict_proba(X[1::2]) for X in (data.X, converted)
    )
    np.testing.assert_allclose(one, other, atol=1e-9)
