import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor

from toolkit import charts, datasets, evaluation, relevance, studies, trees

ICU = datasets.make_icu(400)
DAYS, TREE = ICU.frame["icu_days"], trees.C45Classifier(min_cases=10)


def test_a_comparison_holds_what_evaluate_gives():
    study = studies.compare_variable_sets(
        TREE, ICU.X, ICU.y, sets={"two": ["gcs", "age"]}, n_ranked=None, n_repeats=1
    )
    alone = evaluation.evaluate(TREE, ICU.X, ICU.y, n_repeats=1).metrics
    assert study.table.iloc[0][["auc", "auc_low", "auc_high"]].tolist() == alone.loc["auc"].tolist()
    assert charts.comparison(study).hconcat[2].data["value"].tolist() == study.table["auc"].tolist()
    assert "simulated" in repr(study)


def test_ranking_happens_inside_the_folds_so_noise_stays_noise():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(150, 300))), np.arange(150) % 2
    model = evaluation.logistic_regression()
    honest = (
        studies.compare_variable_sets(model, X, y, n_ranked=15, n_repeats=1).table["auc"].iloc[1]
    )
    peeked = X[relevance.net_sensitivity(X, y).index[:15]]
    assert honest < 0.6 and evaluation.evaluate(model, peeked, y).metrics.at["auc", "value"] > 0.75


def test_sensitivity_ranks_planted_variables_of_any_type():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"idle": rng.random(600), "ward": rng.choice(list("abc"), 600), "dose": rng.random(600)}
    )
    y = 5 * (X["ward"] == "b") + 3 * X["dose"]
    assert relevance.net_sensitivity(X, y, numeric=True).index.tolist() == ["ward", "dose", "idle"]


def test_rebalancing_touches_the_training_rows_alone():
    table = studies.compare_balance(DummyClassifier(), ICU.X, ICU.y, n_repeats=1).table
    assert table["baseline_accuracy"].tolist() == [0.775, 0.775]
    assert table["rmse"].tolist() == pytest.approx([(0.225 * 0.775) ** 0.5, 0.5], abs=1e-3)


def test_long_stays_leave_training_and_then_the_test_too():
    table = studies.compare_long_stays(DummyRegressor(), ICU.X, DAYS, limit=20, n_repeats=1).table
    short = DAYS[DAYS <= 20]
    expected = [
        (DAYS - DAYS.mean()).abs().mean(),
        (DAYS - short.mean()).abs().mean(),
        (short - short.mean()).abs().mean(),
    ]
    assert table["mae"].tolist() == pytest.approx(expected, rel=0.01)
    assert len(studies.compare_long_stays(TREE, ICU.X, DAYS, n_repeats=1).table) == 2


def test_more_training_helps_and_a_smaller_test_widens_the_interval():
    data = datasets.load_wdbc()
    table = studies.compare_training_shares(
        trees.C45Classifier(), data.X, data.y, shares=[0.02, 0.5, 0.9]
    ).table
    widths = table["accuracy_high"] - table["accuracy_low"]
    assert (
        table["accuracy"].iloc[0] < table["accuracy"].iloc[1]
        and widths.iloc[2] > 1.5 * widths.iloc[1]
    )


def test_stay_classes_have_the_books_baselines():
    table = studies.compare_stay_classes(TREE, ICU.X, DAYS, n_repeats=1).table
    expected = [max((DAYS <= 4).mean(), DAYS.between(5, 14).mean()), (DAYS < 9.19).mean()]
    assert table["baseline_accuracy"].tolist() == pytest.approx(expected)


def test_contrast_is_scipys_chi_square_with_holms_correction():
    X, group = ICU.X[["sex", "shock", "admission_weekday"]], ICU.y == "died"
    table = studies.contrast(X, group)
    tests = {name: stats.chi2_contingency(pd.crosstab(X[name], group), False) for name in X}
    assert table["chi2"].to_dict() == pytest.approx(
        {name: t.statistic for name, t in tests.items()}
    )
    assert table["p_adjusted"].iloc[0] == pytest.approx(3 * tests["shock"].pvalue)
    assert table.loc["shock", "subgroup"] == f"{X['shock'][group].mean():.0%} yes"


def test_contrast_finds_nothing_in_a_random_subgroup():
    rng = np.random.default_rng(0)
    found = [
        (studies.contrast(ICU.X, rng.random(400) < 0.1)["p_adjusted"] < 0.05).any()
        for _ in range(40)
    ]
    assert sum(found) <= 5


@pytest.mark.parametrize("size", [40, 200])
def test_contrast_sees_a_variable_that_nearly_everyone_has_at_its_top(size):
    few = np.arange(1000) < size
    table = studies.contrast(pd.DataFrame({"gcs": np.where(few, 3, 15), "awake": ~few}), few)
    assert table["chi2"].tolist() == pytest.approx([1000] * 2) and table["p_adjusted"].max() < 1e-9
    assert table.loc["gcs", ["subgroup", "rest"]].tolist() == ["median 3", "median 15"]


def test_rebalancing_does_not_depend_on_the_order_of_the_rows():
    one, other = (
        studies.compare_balance(TREE, ICU.X[::s], ICU.y[::s], n_repeats=1) for s in (1, -1)
    )
    pd.testing.assert_frame_equal(one.table, other.table)


def test_a_classifier_is_not_compared_with_a_regressor():
    with pytest.raises(ValueError, match="numeric=True"):
        studies.compare_models(
            {"t": trees.RegressionTree(), "n": evaluation.neural_net()}, ICU.X, DAYS
        )
