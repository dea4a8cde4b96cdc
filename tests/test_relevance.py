from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from tests.reference import mixed_table, tables
from toolkit import evaluation, relevance
from toolkit.clustering import CondorcetClustering


def relief_by_definition(X, y, k, patients):
    X, terms = X.loc[:, X.nunique() > 1], []
    for _, cells in X.items():
        x = cells.to_numpy()
        term = (
            abs(x[:, None] - x) / (cells.max() - cells.min())
            if x.dtype.kind == "f"
            else 1.0 * (x[:, None] != x)
        )
        terms.append(
            np.where(cells.isna().to_numpy() | cells.isna().to_numpy()[:, None], np.nan, term)
        )
    terms = np.array(terms)
    shared = (~np.isnan(terms)).sum(axis=0)
    far = np.where(shared, np.nansum(terms, axis=0) / shared.clip(1), 1).round(11)
    weights = np.zeros((2, *far.shape))
    for row, label in product(range(len(y)), set(y)):
        if len(others := np.flatnonzero((y == label) & (patients != patients[row]))):
            size, own = min(k, len(others)), far[row, others]
            last, miss = np.sort(own)[size - 1], label != y[row]
            shares = (own < last) + (own == last) * (size - (own < last).sum()) / (
                own == last
            ).sum()
            prior = (y == label).sum() / (y != y[row]).sum() if miss else 1
            weights[int(miss), row, others] = prior * shares / size
    with np.errstate(invalid="ignore"):
        hits, misses = (
            np.nansum(terms * w, (1, 2)) / (~np.isnan(terms) * w).sum((1, 2)) for w in weights
        )
    return pd.Series(misses - hits, X.columns).fillna(0)


@pytest.mark.filterwarnings("ignore::toolkit.tables.leaks.LeakWarning")
@given(tables(), st.integers(1, 12), st.integers(1, 3))
def test_relieff_by_brute_force(data, k, rows_each):
    (X, y), patients = data, np.arange(len(data[1])) // rows_each
    expected = relief_by_definition(X, y, k, patients).reindex(X.columns, fill_value=0)
    found = relevance.relieff(X, y, patients, n_neighbors=k)
    np.testing.assert_allclose(found[X.columns], expected, atol=1e-9)


def test_a_sample_comes_close_whatever_the_order():
    X = mixed_table(0, 1500, missing=0)[0]
    y = (X["number 0"] > 0) ^ (X["number 1"] > 0)
    sampled = relevance.relieff(X, y, sample=300)
    pd.testing.assert_series_equal(sampled, relevance.relieff(X[::-1], y[::-1], sample=300))
    assert abs(sampled - relevance.relieff(X, y)).max() < 0.03 and set(sampled.index[:2]) == {
        "number 0",
        "number 1",
    }


def test_the_consensus_is_the_mean_rank_and_the_share_that_agree():
    random = np.random.default_rng(0)
    hidden = random.normal(size=300)
    X = mixed_table(0, 300)[0].assign(
        constant=1, **{n: hidden + random.normal(size=300) / 3 for n in "ab"}
    )
    y = hidden + random.normal(size=300) / 2 > 0
    table = relevance.consensus(X, y, n_variables=2)
    ranks = table.iloc[:-1, 2:]
    assert (
        ranks.shape[1] == 8
        and set(table.index[:2]) == {"a", "b"}
        and table["reliability"][:2].min() >= 0.75
    )
    np.testing.assert_allclose(table["relevance"], [*(7 - ranks.mean(axis=1)) / 6, 0])
    pd.testing.assert_frame_equal(table, relevance.consensus(X[::-1], y[::-1], n_variables=2))
    mixed = relevance.consensus_importance(X, y, {"a": 1, "text 0": 3})
    assert mixed.to_dict() == pytest.approx({"a": 0.625, "text 0": 0.375}, abs=0.04)


def test_a_wrapper_skips_a_copy_and_is_not_fooled_inside_folds():
    X = mixed_table(0, 120, 4, 0, 0)[0].assign(copy=lambda X: X["number 0"])
    y = 3 * X["number 0"] + X["number 2"]
    assert relevance.wrapper_selection(X, y, model=LinearRegression()).index.tolist() == [
        "number 0",
        "number 2",
    ]
    noise, labels = mixed_table(1, 60, 12, 0, 0)
    step = relevance.TopVariables(
        1, partial(relevance.wrapper_selection, n_variables=1, n_splits=2)
    )
    result = evaluation.evaluate(
        make_pipeline(step, evaluation.logistic_regression()), noise, labels, n_repeats=1
    )
    assert result.metrics.at["auc", "low"] < 0.5


@pytest.mark.parametrize("seed", range(12))
def test_condorcet_reaches_the_best_partition_of_a_small_table(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.choice([*"ab"], (7, 5))).mask(random.random((7, 5)) < 0.1)
    cells, pairs = X.loc[:, X.nunique() > 1], list(combinations(range(7), 2))
    votes = [
        ((cells.iloc[i] == cells.iloc[j]) - 0.5)[cells.iloc[[i, j]].notna().all()].sum()
        for i, j in pairs
    ]
    first, second = np.array(pairs).T
    every = np.array(list(product(*(range(k + 1) for k in range(7)))))
    model = CondorcetClustering().fit(X)
    assert model.criterion_ == pytest.approx(((every[:, first] == every[:, second]) @ votes).max())
    assert model.criterion_ == pytest.approx(
        (model.labels_[first] == model.labels_[second]) @ votes
    )


def test_condorcet_finds_how_many_kinds_there_are():
    random, kind = np.random.default_rng(0), np.arange(400) % 4
    X = pd.DataFrame(
        np.where(random.random((400, 12)) < 0.07, random.integers(4, size=(400, 12)), kind[:, None])
    ).astype(str)
    model = CondorcetClustering().fit(X)
    assert model.n_clusters_ == 4 and adjusted_rand_score(kind, model.predict(X)) == 1
    assert adjusted_rand_score(model.labels_, CondorcetClustering().fit_predict(X[::-1])[::-1]) == 1


@pytest.mark.parametrize("numeric", [False, True])
def test_sensitivity_is_how_far_the_whole_net_moves(numeric):
    X, y = mixed_table(0, 80, n_classes=3)
    net = evaluation.neural_net(numeric).fit(X, y)
    respond = net.predict if numeric else net.predict_proba
    order = np.random.default_rng(0).permutation(80)
    moved = pd.Series(
        {n: abs(respond(X.assign(**{n: X[n].array[order]})) - respond(X)).mean() for n in X}
    )
    found = relevance.net_sensitivity(X, y, numeric)
    np.testing.assert_allclose(found[moved.index], moved / moved.sum())
