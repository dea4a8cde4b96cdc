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
    new, _ = mixed_table(99, 70, n_numeric, X.shape[1] - n_numeric, gaps=0.2, steps=7)
    new = new.replace("d", "unseen")
    matrix = distances(X, new, farthest=1e30)
    voters = matrix <= np.sort(matrix)[:, [min(k, len(X)) - 1]] * (1 + 1e-11) + 1e-13
    votes = voters @ (y[:, None] == np.unique(y)).astype(int)
    expected = votes / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(IBkClassifier(k).fit(X, y).predict_proba(new), expected)


def test_it_agrees_with_scikit_learn_on_plain_numbers():
    data = load_wdbc()
    train, new = (data.X[::2], data.y[::2]), data.X[1::2]
    peer = make_pipeline(MinMaxScaler(), KNeighborsClassifier(3)).fit(*train)
    np.testing.assert_allclose(
        IBkClassifier(3).fit(*train).predict_proba(new), peer.predict_proba(new)
    )


def test_tied_neighbours_all_vote_despite_rounding():
    model = IBkClassifier().fit(pd.DataFrame({"x": [0.1, 0.3, 0.3, 0.9]}), list("abba"))
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"x": [0.2]})), [[1 / 3, 2 / 3]])
