"""Validation by site or period, risks from elsewhere, and recalibration, on simulated hospitals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from tests.test_column_roles import split, visits
from toolkit import charts, datasets, evaluation, io
from toolkit.evaluation import difference, evaluate, evaluate_risks
from toolkit.neighbors import IBkClassifier

LDA = LinearDiscriminantAnalysis()


def hospitals(n_sites=4, n=1200, seed=0):
    random = np.random.default_rng(seed)
    site = random.integers(0, n_sites, n)
    X = pd.DataFrame(random.normal(size=(n, 3)), columns=[*"abc"])
    logits = X["a"] * random.normal(1, 0.5, n_sites)[site] + random.normal(-1, 0.6, n_sites)[site]
    y = pd.Series(1 * (random.random(n) < special.expit(logits)), name="died")
    return X, y, pd.Series([f"H{k}" for k in site], name="hospital")


def test_each_site_is_held_out_in_turn():
    X, y, sites = hospitals()
    result = evaluate(LDA, X.assign(hospital=sites), y, sites="hospital")
    cv = LeaveOneGroupOut()
    risks = cross_val_predict(LDA, X, y, groups=sites, cv=cv, method="predict_proba")[:, 1]
    np.testing.assert_allclose(result.predictions["score"], risks)
    assert (result.n_patients, result.n_sites) == (1200, 4) and "at 4 sites" in result.summary
    for name, rows in [("H2", sites == "H2"), ("All sites", sites.notna())]:
        row = result.by_site.loc[name]
        line = sm.Logit(y[rows], sm.add_constant(special.logit(risks[rows]))).fit(disp=0)
        assert row["auc"] == pytest.approx(roc_auc_score(y[rows], risks[rows]))
        assert row["slope"] == pytest.approx(line.params.iloc[1])
        assert row["observed_over_expected"] == pytest.approx(y[rows].sum() / risks[rows].sum())
    brier = evaluation.calibration(result).metrics.loc["brier"]
    assert brier["high"] - brier["low"] < 0.2
    drawn = pd.DataFrame(next(iter(charts.by_site(result).to_dict()["datasets"].values())))
    assert sorted(drawn["value"]) == pytest.approx(sorted(result.by_site["auc"]))


def test_the_pooled_interval_agrees_with_a_bootstrap_of_sites():
    X, y, sites = hospitals(60, 6000)
    result = evaluate(LDA, X, y, sites=sites)
    assert result.n_sites == 60 and "10 groups of sites" in result.summary
    risks, random = result.predictions["score"].to_numpy(), np.random.default_rng(0)
    members = list(sites.groupby(sites).indices.values())
    draws = [np.concatenate([members[k] for k in random.choice(60, 60)]) for _ in range(300)]
    bootstrap = {
        "auc": [roc_auc_score(y[rows], risks[rows]) for rows in draws],
        "observed_over_expected": [y[rows].sum() / risks[rows].sum() for rows in draws],
    }
    pooled = result.by_site.loc["All sites"]
    for name, values in bootstrap.items():
        width = pooled[f"{name}_high"] - pooled[f"{name}_low"]
        assert width == pytest.approx(2 * 1.96 * np.std(values), rel=0.15)


def test_a_number_is_validated_by_site():
    X, _, sites = hospitals()
    days = np.exp(X["a"] + X["c"] ** 2 / 4)
    result = evaluate(LinearRegression(), X, days, sites=sites)
    errors = (result.predictions["predicted"] - days).abs().groupby(sites).mean()
    np.testing.assert_allclose(result.by_site["mae"][:-1], errors)
    other = evaluate(LinearRegression(), X[["b"]], days, sites=sites)
    expected = result.metrics.at["mae", "value"] - other.metrics.at["mae", "value"]
    assert difference(result, other).at["mae", "value"] == pytest.approx(expected)


def test_training_on_earlier_patients_scores_only_the_later_ones():
    X, y, _ = hospitals()
    result = evaluate(LDA, X, y, cv=[(np.arange(800), np.arange(800, 1200))])
    fitted = LinearDiscriminantAnalysis().fit(X[:800], y[:800])
    expected = evaluation.evaluate_fitted(fitted, X[800:], y[800:])
    pd.testing.assert_frame_equal(result.metrics, expected.metrics)
    assert evaluate(LDA, X, y, cv=TimeSeriesSplit(3)).predictions.index[0] == 300


@pytest.mark.parametrize(
    "cv", [KFold(4), ShuffleSplit(6, test_size=0.3, random_state=0), TimeSeriesSplit(2)]
)
def test_no_splitter_lets_a_patient_into_both_parts(cv):
    result = evaluate(IBkClassifier(), *split(visits(n=200, rows=3)), cv=cv)
    assert result.metrics.at["auc", "high"] > 0.5 > result.metrics.at["auc", "low"]


def test_given_risks_score_as_the_model_that_gave_them():
    X, y, sites = hospitals()
    model = LinearDiscriminantAnalysis().fit(X, y)
    result = evaluate_risks(model.predict_proba(X)[:, 1], y, sites=sites)
    expected = evaluation.evaluate_fitted(model, X, y, sites=sites)
    pd.testing.assert_frame_equal(result.metrics, expected.metrics)
    pd.testing.assert_frame_equal(result.by_site, expected.by_site)


def test_a_rival_with_missing_risks_is_compared_on_the_shared_patients():
    X, y, _ = hospitals()
    risks = special.expit(X["a"] + X["b"]).where(X["c"] < 1)
    rival, ours = evaluate_risks(risks, y), evaluate(LDA, X, y, n_repeats=1)
    known = risks.notna()
    assert f"no risk: {(~known).sum()} rows" in rival.summary
    own = roc_auc_score(y[known], ours.predictions["score"][known])
    expected = own - roc_auc_score(y[known], risks[known])
    assert difference(ours, rival).at["auc", "value"] == pytest.approx(expected)
    assert difference(evaluate(LDA, X, y), rival).at["auc", "p"] < 0.01
    assert evaluation.by_subgroup(rival, X["b"] > 0)["patients"].unique().sum() == known.sum()


def test_points_rank_patients_and_are_not_taken_for_risks():
    X, y, _ = hospitals()
    points = (20 + 4 * X["a"]).round()
    result = evaluate_risks(points, y)
    assert result.metrics.at["auc", "value"] == pytest.approx(roc_auc_score(y, points))
    assert np.isnan(result.metrics.at["sensitivity", "value"]) and "points" in repr(result)
    with pytest.raises(ValueError, match="needs risks"):
        evaluation.calibration(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda risks: 100 * risks, "divide them by 100"),
        (lambda risks: risks.mask(risks > 0.9, -1), "code for unknown"),
        (lambda risks: 1 - risks, "another class"),
        (lambda risks: risks * np.nan, "Every risk is missing"),
    ],
)
def test_what_cannot_be_risks_is_refused(change, message):
    X, y, _ = hospitals()
    with pytest.raises(ValueError, match=message):
        evaluate_risks(change(special.expit(X["a"])), y)


@pytest.mark.parametrize("slope", [True, False])
def test_recalibration_is_a_logistic_regression_and_can_be_saved(slope, tmp_path):
    X, y, sites = hospitals()
    y, new = y.map({0: "alive", 1: "dead"}), sites == "H0"
    model = evaluation.logistic_regression().fit(X[~new], y[~new])
    logits = special.logit(model.predict_proba(X[new])[:, 1])
    design = sm.add_constant(logits)[:, : 1 + slope]
    offset = None if slope else logits
    peer = sm.GLM(1 * (y[new] == "dead"), design, sm.families.Binomial(), offset=offset).fit()
    updated = evaluation.recalibrate(model, X[new], y[new], slope=slope)
    io.save_model(updated, tmp_path / "model.json")
    for each in (updated, io.load_model(tmp_path / "model.json")):
        np.testing.assert_allclose(each.predict_proba(X[new])[:, 1], peer.fittedvalues, rtol=1e-6)
    crossed = evaluate(updated, X[new], y[new], n_repeats=1)
    assert abs(evaluation.calibration(crossed).metrics.at["intercept", "value"]) < 0.05


def test_extreme_risks_have_the_right_calibration_intercept():
    icu = datasets.make_icu()
    result = evaluate(
        make_pipeline(evaluation.DesignMatrix(), GaussianNB()), icu.X, icu.y, n_repeats=1
    )
    died, roots = (icu.y == "died").sum(), []
    for risks in result.held_out.scores:
        logits = special.logit(np.select([risks == 0, risks == 1], [0.0005, 0.9995], risks))
        roots.append(
            optimize.bisect(lambda a, z=logits: special.expit(z + a).sum() - died, -99, 99)
        )
    intercept = evaluation.calibration(result).metrics.loc["intercept"]
    assert intercept["value"] == pytest.approx(np.mean(roots))
    assert intercept["value"] == pytest.approx(-9.05, abs=0.005)
    assert 0.1 < intercept["high"] - intercept["low"] < 20


def test_cross_validated_intervals_hold_on_pure_noise():
    random = np.random.default_rng(7)
    model, covered, alarms = GaussianNB(), [], []
    y = np.arange(200) < 60
    for _ in range(200):
        first, second = (
            evaluate(model, random.normal(size=(200, 5)), y, n_repeats=1) for _ in range(2)
        )
        covered += [
            r.metrics.at["auc", "low"] <= 0.5 <= r.metrics.at["auc", "high"]
            for r in (first, second)
        ]
        alarms.append(difference(first, second).at["auc", "p"] < 0.05)
    assert 0.92 <= np.mean(covered) <= 0.975 and 0.02 <= np.mean(alarms) <= 0.09
