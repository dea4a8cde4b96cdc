"""Bins and histograms, against sorted records, brute force and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from threadpoolctl import threadpool_limits

from tests.reference import mixed_table, tables
from toolkit.runtime.parallel import limit_threads
from toolkit.tables.encoding import Encoder
from toolkit.trees import BoostedC45Classifier, C45Classifier, ForestClassifier, _data, _grow
from toolkit.trees._calibrate import log_loss
from toolkit.trees._data import TrainingData
from toolkit.trees._partition import all_rows
from toolkit.trees._reweight import sample_by_weight
from toolkit.trees._split import Settings
from toolkit.trees._tree import compact

pytestmark = pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")


def prepared(X, y, placement=None):
    encoder, values = Encoder.learn(pd.DataFrame(X))
    return TrainingData.prepare(encoder.columns, values, y, y.max() + 1, placement)


@given(tables(), st.sampled_from(["gain", "gain_ratio"]), st.booleans())
def test_histograms_and_sorted_records_give_the_same_tree(table, criterion, is_weighted):
    X, y = table
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y)) if is_weighted else None
    texts = set()
    for few_values in (0, 3, 1000):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_data, "_few_values", lambda *_, few=few_values: few)
            model = C45Classifier(prune=False, criterion=criterion).fit(X, y, weights)
        texts.add(model.export_text())
    assert len(texts) == 1


@given(
    st.integers(0, 10_000),
    st.sampled_from([40, 300, 2000]),
    st.integers(2, 6),
    st.sampled_from([0, 1, 8]),
    st.sampled_from([0.05, 0.5, 5]),
)
def test_the_cut_has_the_most_gain_of_all_cuts(seed, n, n_classes, decimals, noise):
    random = np.random.default_rng(seed)
    x = random.normal(size=n).round(decimals)
    y = np.digitize(x + random.normal(0, noise, n), np.linspace(0, 1.5, n_classes - 1))
    y[:2] = 0, n_classes - 1
    x[random.random(n) < 0.2] = np.nan
    weights = random.choice([1, 2.5, 0.1], n) if seed % 2 else np.ones(n)

    known = ~np.isnan(x)
    cuts = np.unique(x[known])[:-1]
    by_class = (weights[:, None] * np.eye(n_classes)[y])[known]
    left = (x[known] <= cuts[:, None]) @ by_class
    sides = np.array([left, by_class.sum(axis=0) - left]).clip(0)
    after = (sides.sum(axis=2) * stats.entropy(sides, axis=2)).sum(axis=0)
    after[sides.sum(axis=2).min(axis=0) < 2 - 1e-9] = np.inf

    settings = Settings(2.0, use_gain_ratio=False, max_depth=1, penalise_thresholds=False)
    grower = _grow.Grower(prepared(x, y), settings, in_average=np.ones(1, dtype=bool))
    tree = grower.grow(all_rows(weights))
    chosen = np.searchsorted(cuts, tree.threshold[0], "right") - 1
    assert after[chosen] == pytest.approx(after.min(), abs=2e-6 * weights.sum())


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("n", [3000, 300_000])
@pytest.mark.parametrize("seed", range(4))
def test_in_a_long_column_the_cut_is_that_of_trying_every_cut_in_order(seed, n, n_classes):
    random = np.random.default_rng(seed)
    x = np.sort(random.normal(size=n))
    y = np.digitize(x + random.normal(0, 0.3 * (seed + 1), n), np.linspace(0, 1.5, n_classes - 1))
    left = np.eye(n_classes)[y].cumsum(axis=0)
    sides = np.array([left, left[-1] - left])[:, 1:-2]  # with at least two rows on each
    after = (sides.sum(axis=2) * stats.entropy(sides, base=2, axis=2)).sum(axis=0) / n
    best = 0
    for cut in range(len(after)):
        if after[cut] < after[best] - 1e-6:  # J48's rule
            best = cut

    settings = Settings(2.0, use_gain_ratio=False, max_depth=1, penalise_thresholds=False)
    grower = _grow.Grower(prepared(x, y), settings, in_average=np.ones(1, dtype=bool))
    assert grower.grow(all_rows(np.ones(n))).counts[1].sum() == best + 2


@given(st.integers(0, 10_000), st.sampled_from([0, -3, 1e9, -1e9]), st.sampled_from([1e-300, 1e-3]))
def test_records_are_sorted_however_close_the_values_are(seed, centre, spread):
    random = np.random.default_rng(seed)
    x = centre + spread * random.normal(size=500)
    x[:100] = random.choice([0.0, -0.0, np.nan, 1e300, -1e300, centre], 100)
    (records,) = _data._sorted_records(x[None], np.array([0]), np.zeros(500, dtype=np.uint16))
    rows = records & _data.MAX_ROWS
    np.testing.assert_array_equal(np.sort(rows), np.arange(500))
    np.testing.assert_array_equal(x[rows], np.sort(x))


@given(tables(), st.booleans())
def test_subtracting_histograms_changes_no_tree(table, group_levels):
    X, y = table
    data = prepared(X, y, "midpoint")
    training = all_rows(np.random.default_rng(0).uniform(0.01, 3, len(y)))
    options = {"in_average": np.ones(X.shape[1], dtype=bool), "group_levels": group_levels}
    trees = []
    for subtracts in (False, True):
        settings = Settings(1.0, 1, False, 5, False, subtract_histograms=subtracts)
        trees.append(compact(_grow.Grower(data, settings, **options).grow(training)))
    for tallied, subtracted in zip(*trees, strict=True):
        np.testing.assert_allclose(subtracted, tallied, atol=1e-9)


@given(st.integers(0, 10_000), st.sampled_from([0, 0.5, 0.95]), st.sampled_from([-9, 0, 9]))
def test_an_ensembles_bins_are_even_and_a_common_value_has_its_own(seed, proportion, common):
    random = np.random.default_rng(seed)
    x = np.where(random.random(20_000) < proportion, common, random.normal(size=20_000))
    x[::7] = np.nan
    data = prepared(x, random.integers(2, size=20_000), "blurred")
    bins = data.bins[:, 0]
    known = ~np.isnan(x)
    assert (bins[~known] == len(data.upper_edges) - 1).all()
    np.testing.assert_array_equal(bins[known], np.searchsorted(data.upper_edges, x[known]))
    assert not np.isin(data.upper_edges[:-2], x).any()  # no threshold is a patient's value

    sizes = np.bincount(bins[known & (x != common)])
    assert not np.isin(bins[x == common], np.flatnonzero(sizes)).any()
    assert 180 < np.count_nonzero(sizes) < 330 and sizes.max() < 1.5 * sizes.sum() / 180


@pytest.mark.parametrize("model", [C45Classifier(prune=False), ForestClassifier(5)], ids=repr)
def test_a_prediction_does_not_depend_on_the_other_rows(model):
    model.fit(*mixed_table(0, 1500, n_classes=3))
    new, _ = mixed_table(1, 20_000, missing=0.4)
    together = model.predict_proba(new)
    for row in range(0, 20_000, 500):
        np.testing.assert_array_equal(model.predict_proba(new[row : row + 1])[0], together[row])


def test_a_sample_by_weight_has_the_same_weights_on_average():
    random = np.random.default_rng(0)
    weighted = all_rows(random.choice([0.01, 0.3, 1, 4], 400))
    uniform = random.random(400)
    totals = np.zeros(400)
    for shift in np.arange(1000) / 1000:
        sample = all_rows(np.ones(400))
        n_kept = sample_by_weight(weighted, uniform, shift, sample)
        totals[sample.rows[:n_kept]] += sample.weights[:n_kept]
    np.testing.assert_allclose(totals / 1000, weighted.weights, atol=0.0011)


@pytest.mark.parametrize("n_rows", [1, 32, 77])
def test_the_log_loss_is_scipys(n_rows):
    random = np.random.default_rng(0)
    scores = random.normal(0, 20, (n_rows, 3))
    classes = random.integers(3, size=n_rows, dtype=np.uint16)
    weights = random.choice([2.5, 0, 1], n_rows)
    expected = -weights @ log_softmax(scores, axis=1)[np.arange(n_rows), classes]
    assert log_loss(scores, classes, all_rows(weights)) == pytest.approx(expected, abs=1e-9)


def long_cohort(seed, n, intercept):
    """Simulated patients with an interaction, a U-shaped risk and missing values."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 6))
    log_odds = intercept + X[:, 0] + (X[:, 1] > 0) * X[:, 2] + 0.3 * X[:, 3] ** 2
    X[random.random(X.shape) < 0.05] = np.nan
    return X, (random.random(n) < expit(log_odds)).astype(int)


@pytest.mark.parametrize("intercept", [-1, -6], ids=["common", "rare"])
def test_boosting_on_samples_is_as_accurate_as_scikit_learns_on_all_rows(intercept):
    new, outcomes = long_cohort(100, 100_000, intercept)

    def mean_metrics(model):  # with few events, one training cohort is too noisy to compare on
        fits = (model.fit(*long_cohort(seed, 50_000, intercept)) for seed in range(6))
        risks = [fitted.predict_proba(new)[:, 1] for fitted in fits]
        metrics = [(roc_auc_score(outcomes, p), brier_score_loss(outcomes, p)) for p in risks]
        return np.mean(metrics, axis=0)

    auc, brier = mean_metrics(BoostedC45Classifier())
    peer = HistGradientBoostingClassifier(max_depth=3, early_stopping=False)
    with threadpool_limits(1):
        peer_auc, peer_brier = mean_metrics(peer)
    assert auc > peer_auc - 0.003
    assert brier < 1.01 * peer_brier


@pytest.mark.parametrize("n_rows", [900, 19_000, 30_000])
def test_boosting_depends_on_neither_the_rows_order_nor_the_threads(n_rows):
    X, y = long_cohort(0, n_rows, -1)
    X = X.round()  # so that many rows are equal
    order = np.random.default_rng(0).permutation(n_rows)
    risks = BoostedC45Classifier(30).fit(X, y).predict_proba(X)
    shuffled = BoostedC45Classifier(30).fit(X[order], y[order])
    np.testing.assert_allclose(shuffled.predict_proba(X), risks, atol=1e-9)
    with limit_threads(1):
        np.testing.assert_array_equal(BoostedC45Classifier(30).fit(X, y).predict_proba(X), risks)
