"""Calibration, net benefit, thresholds, subgroups and paired differences."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, precision_score, roc_auc_score
from sklearn.svm import SVC

from toolkit import charts, datasets, evaluation, trees


class Given(ClassifierMixin, BaseEstimator):
    """Its one column is the risk."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.c_[1 - np.asarray(X), X]

    def predict(self, X):
        return 1 * (np.ravel(X) >= 0.5)


def scored(risks, y, groups=None):
    model = Given().fit(None, None)
    return evaluation.evaluate_fitted(model, np.c_[risks], 1 * np.asarray(y), groups, positive=1)


def cohort(random, n):
    logits = random.normal(-1, 1.3, n)
    return logits, random.random(n) < special.expit(logits)


def test_the_published_net_benefit():
    risks, y = (
        np.repeat([0.2, 0.2, 0.1, 0.1], [80, 120, 20, 780]),
        np.repeat([1, 0, 1, 0], [80, 120, 20, 780]),
    )
    row = evaluation.decision_curve(scored(risks, y), [0.2]).loc[0.2]
    assert row[["net_benefit", "all"]].tolist() == pytest.approx([0.05, 0.1 - 0.9 / 4])


def test_calibration_against_scikit_learn():
    logits, y = cohort(np.random.default_rng(0), 20_000)
    risks = special.expit(2 * logits + 1)
    found = evaluation.calibration(scored(risks, y)).metrics["value"]
    line = LogisticRegression(C=1e9, tol=1e-10).fit(np.c_[2 * logits + 1], y)
    assert found["slope"] == pytest.approx(line.coef_.item(), abs=1e-5)
    assert found["slope"] == pytest.approx(0.5, abs=0.02)
    assert special.expit(2 * logits + 1 + found["intercept"]).mean() == pytest.approx(y.mean())
    assert found["brier"] == pytest.approx(brier_score_loss(y, risks))


def test_thresholds_and_subgroups_against_scikit_learn():
    logits, y = cohort(np.random.default_rng(0), 300)
    risks, wards = special.expit(logits), pd.Series(["a", "b", None] * 100, name="ward")
    result = scored(risks, y)
    found = evaluation.at_threshold(result, 0.3)["value"]
    assert found["ppv"] == pytest.approx(precision_score(y, risks >= 0.3))
    assert found["npv"] == pytest.approx(precision_score(~y, risks < 0.3))
    assert np.isnan(evaluation.at_threshold(result, 1).at["ppv", "value"])
    parts = evaluation.by_subgroup(result, wards)["value"]
    assert parts["missing", "auc"] == pytest.approx(roc_auc_score(y[2::3], risks[2::3]))
    assert np.isnan(evaluation.by_subgroup(result, y).at[("True", "specificity"), "value"])


def test_delongs_published_variance():
    y, scores = [1, 1, 1, 0, 0, 0, 0], np.array([3, 4, 5, 1, 2, 3, 4]) / 10
    row = evaluation.difference(scored(scores, y), scored(np.full(7, 0.5), y)).loc["auc"]
    error = (row["high"] - row["value"]) / 2.446912  # t at 6 degrees of freedom
    # The variance between patients has a factor n / (n - 1) of its own.
    assert (row["value"], error**2 * 6 / 7) == pytest.approx((0.8333 - 0.5, 0.02604), abs=1e-4)


@pytest.mark.parametrize("rows_each", [1, 3])
def test_the_intervals_cover(rows_each):
    random, covered = np.random.default_rng(0), []
    logits, y = cohort(random, 2_000_000)
    high = special.expit(logits) >= 0.3
    truth = [1, 0, np.mean((special.expit(logits) - y) ** 2), y[high].mean(), 1 - y[~high].mean()]
    truth += [np.mean(high * np.where(y, 1, -3 / 7)), 0, 0]
    for _ in range(150):
        (logits, y), ids = cohort(random, 250), np.repeat(np.arange(250), rows_each)
        result, *twins = (
            scored(special.expit(logits + random.normal(0, noise, 250))[ids], y[ids], ids)
            for noise in (0, 0.7, 0.7)
        )
        table = pd.concat(
            [
                evaluation.calibration(result).metrics,
                evaluation.at_threshold(result, 0.3)[2:],
                evaluation.decision_curve(result, [0.3]),
                evaluation.difference(*twins),
            ]
        )
        covered.append((table["low"] <= truth) & (table["high"] >= truth))
    shares = np.mean(covered, axis=0)
    assert shares.min() >= 0.9 and shares.mean() == pytest.approx(0.95, abs=0.02)


def test_models_with_little_to_say():
    data = datasets.load_wdbc()
    tree = evaluation.evaluate(trees.C45Classifier(smoothing=0), data.X, data.y)
    assert evaluation.calibration(tree).metrics.at["slope", "high"] < 1
    assert charts.to_png(charts.calibration(evaluation.calibration(tree)))
    assert charts.to_png(charts.decision_curve(evaluation.decision_curve(tree)))
    assert evaluation.difference(tree, tree)["p"].tolist() == [1, 1]
    for risks in ([0.3] * 6, [0.1, 0.9] * 3):
        assert np.isnan(
            evaluation.calibration(scored(risks, [0, 1] * 3)).metrics.at["slope", "value"]
        )
    with pytest.raises(ValueError, match="gives probabilities"):
        evaluation.calibration(evaluation.evaluate(SVC(), data.X, data.y, n_repeats=1))
    with pytest.raises(ValueError, match="the same rows"):
        evaluation.difference(tree, scored([0.1, 0.9], [0, 1]))
