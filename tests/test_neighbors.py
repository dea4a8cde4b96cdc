import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from tests.reference import distances, mixed_table, tables
from toolkit.datasets import load_wdbc
from toolkit.neighbors import IBkClassifier


@given(tables(), st.integers(1, 7))
@pytest.mark.filterwarnings("ignore:.*did not see in training")
def test_votes_follow_the_definition(table, k):
    X, y = table
    n_numeric = sum(name.startswith("number") for name in X)
    new, _ = mixed_table(99, 70, n_numeric, X.shape[1] - n_numeric, missing=0.2, steps=7)
    new = new.replace("d", "unseen")
    matrix = distances(X, new, farthest=1e30)
    voters = matrix <= np.sort(matrix)[:, [min(k, len(X)) - 1]] * (1 + 1e-11) + 1e-13
    votes = voters @ (y[:, None] == np.unique(y)).astype(int)
    expected = votes / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(IBkClassifier(k, smoothing=0).fit(X, y).predict_proba(new), expected)

    model = IBkClassifier(k).fit(X, y)
    risks = model.predict_proba(new)
    assert risks.min() > 0 and risks.max() < 1
    assert risks.argmax(axis=1).tolist() == model.decide(expected).tolist()


def test_it_agrees_with_scikit_learn_on_plain_numbers():
    data = load_wdbc()
    train, new = (data.X[::2], data.y[::2]), data.X[1::2]
    peer = make_pipeline(MinMaxScaler(), KNeighborsClassifier(3)).fit(*train)
    np.testing.assert_allclose(
        IBkClassifier(3, smoothing=0).fit(*train).predict_proba(new), peer.predict_proba(new)
    )


def test_tied_neighbours_all_vote_despite_rounding():
    model = IBkClassifier(smoothing=0).fit(pd.DataFrame({"x": [0.1, 0.3, 0.3, 0.9]}), list("abba"))
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"x": [0.2]})), [[1 / 3, 2 / 3]])


def test_the_nearest_neighbours_vote_is_worth_what_it_predicts():
    """Outcomes agree with a hidden class 90% of the time, so neighbours agree 82% of the time."""
    random = np.random.default_rng(0)
    X = random.random((2000, 1))
    y = (X[:, 0] > 0.5) ^ (random.random(2000) < 0.1)
    risks = IBkClassifier().fit(X, y).predict_proba(X[:50])
    np.testing.assert_allclose(risks.max(axis=1), 0.82, atol=0.04)


def test_a_patients_own_rows_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    patients = np.arange(900) // 3
    X = random.normal(size=(300, 4))[patients] + random.normal(0, 0.01, (900, 4))
    y = random.integers(2, size=300)[patients]  # nothing to learn
    assert IBkClassifier().fit(X, y).predict_proba(X).max() > 0.95
    assert IBkClassifier().fit(X, y, patients).predict_proba(X).max() < 0.65
