from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as peer
from sklearn.datasets import load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from tests.reference import mixed_table
from toolkit import datasets, evaluation, studies, trees
from toolkit.datasets import load_wdbc, make_microcalcifications
from toolkit.evaluation import PatientFolds, evaluate, evaluate_fitted, metrics
from toolkit.evaluation.folds import deal, training_part
from toolkit.flattening import FlattenedClassifier, flatten
from toolkit.neighbors import IBkClassifier
from toolkit.runtime import budget
from toolkit.tables.encoding import Encoded, Encoder
from toolkit.trees import C45Classifier, RegressionTree

WDBC, CLUSTERS = load_wdbc(), make_microcalcifications()


def width(result):
    return result.metrics["high"] - result.metrics["low"]


@pytest.mark.parametrize("positive", [None, "benign"])
def test_the_values_are_scikit_learns(positive):
    X, y, ids, model = WDBC.X.iloc[:, :2], WDBC.y, np.arange(569), LinearDiscriminantAnalysis()
    result = evaluate(model, X, y, ids, positive, n_repeats=1)
    assert result.positive == (positive or "malignant")
    case = (y == result.positive).to_numpy()
    folds = list(PatientFolds().split(X, y, ids))
    p = cross_val_predict(model, X, case, cv=folds, method="predict_proba")[:, 1]
    assert result.metrics["value"].to_dict() == pytest.approx(
        {
            "accuracy": peer.accuracy_score(case, p > 0.5),
            "baseline_accuracy": 357 / 569,
            "balanced_accuracy": peer.balanced_accuracy_score(case, p > 0.5),
            "sensitivity": peer.recall_score(case, p > 0.5),
            "specificity": peer.recall_score(~case, p <= 0.5),
            "auc": peer.roc_auc_score(case, p),
            "average_precision": peer.average_precision_score(case, p),
            "rmse": peer.brier_score_loss(case, p) ** 0.5,
        }
    )
    expected = peer.confusion_matrix(y, cross_val_predict(model, X, y, cv=folds))
    np.testing.assert_array_equal(result.confusion, expected)


def test_delongs_worked_example():
    (auc,), pulls = metrics.auc_influence(np.array([[3, 4, 5, 1, 2, 3, 4]]), np.arange(7) < 3)
    assert (auc, (pulls**2).sum()) == pytest.approx((0.8333, 0.02604), abs=5e-5)


@pytest.mark.parametrize("right", [0, 130, 200])
def test_a_share_has_wilsons_interval(right):
    figure = metrics.proportion(np.arange(200)[None] < right, np.arange(200))
    expected = stats.binomtest(right, 200).proportion_ci(method="wilson")
    assert (figure.low, figure.high) == pytest.approx(tuple(expected), abs=3e-4)


def test_intervals_cover_the_truth_with_clustered_rows():
    def draw(rng, n):
        patients = np.repeat(np.arange(n), rng.integers(1, 6, n))
        truth = (rng.random(n) < 0.3).astype(int)[patients]
        signal = 1.5 * truth - 1 + rng.normal(size=n)[patients] + rng.normal(0, 0.5, len(truth))
        p = 1 / (1 + np.exp(-signal))
        scores = np.c_[1 - p, p][None]
        return metrics.classification_metrics(scores.argmax(2), scores, truth, patients, 1, True)

    rng = np.random.default_rng(0)
    truth = draw(rng, 200_000)["value"]
    covered = [truth.between(f["low"], f["high"]) for f in (draw(rng, 150) for _ in range(400))]
    assert pd.DataFrame(covered).mean().between(0.92, 0.99).all()


def test_repeats_and_copied_rows_do_not_narrow_the_intervals():
    X, y, model = WDBC.X.iloc[:, :2], WDBC.y, LinearDiscriminantAnalysis()
    once = width(evaluate(model, X, y, n_repeats=1))
    assert (width(evaluate(model, X, y, n_repeats=10)) / once).between(0.99, 1.1).all()
    copies = np.repeat(np.arange(569), 8)
    copied = evaluate(model, X.iloc[copies], y.iloc[copies], groups=copies, n_repeats=1)
    np.testing.assert_allclose(width(copied), once, rtol=0.06)
    assert (width(evaluate(model, X[::4], y[::4])) > 1.5 * once).all()


@given(st.integers(0, 1000), st.integers(2, 10))
def test_folds_keep_patients_whole_and_classes_even(seed, n_splits):
    rng = np.random.default_rng(seed)
    labels, patients = rng.choice(3, 40, p=[0.6, 0.3, 0.1]), rng.permutation(np.arange(200) % 40)
    for folds in deal(labels[patients], patients, n_splits, 2, seed):
        assert pd.Series(folds).groupby(patients).nunique().max() == 1
        counts = pd.crosstab(folds, labels[patients]) / 5
        assert len(counts) == n_splits and (counts.max() - counts.min()).max() <= 1


def test_groups_repair_the_patient_leak():
    leaky = evaluate(IBkClassifier(), CLUSTERS.X, CLUSTERS.y)
    whole = evaluate(IBkClassifier(), CLUSTERS.X, CLUSTERS.y, CLUSTERS.groups)
    assert leaky.metrics.loc["accuracy", "low"] > whole.metrics.loc["accuracy", "high"]
    assert "simulated rows from 216 patients" in repr(whole)


@pytest.mark.parametrize("groups", [None, "patient", CLUSTERS.groups])
def test_a_flattened_model_is_scored_by_patient(groups):
    X, flat = CLUSTERS.frame.drop(columns="diagnosis"), flatten(CLUSTERS.frame)
    result = evaluate(FlattenedClassifier(C45Classifier()), X, CLUSTERS.y, groups)
    expected = evaluate(C45Classifier(), flat.iloc[:, :-1], flat["diagnosis"], flat.index)
    pd.testing.assert_frame_equal(result.metrics, expected.metrics)


def test_a_search_over_flattenings_is_nested():
    grid = {"method": ["mean", "random"]}
    search = GridSearchCV(FlattenedClassifier(IBkClassifier()), grid, cv=PatientFolds(n_splits=2))
    result = evaluate(search, CLUSTERS.frame.drop(columns="diagnosis"), CLUSTERS.y, n_repeats=1)
    assert result.confusion.to_numpy().sum() == pytest.approx(216)


def test_row_order_does_not_matter():
    X, y = mixed_table(0, 90, n_classes=3, steps=3)
    backward = evaluate(C45Classifier(), X[::-1], y[::-1])
    pd.testing.assert_frame_equal(evaluate(C45Classifier(), X, y).metrics, backward.metrics)


def test_a_model_without_probabilities_is_ranked_by_its_margins():
    result = evaluate(SVC(), WDBC.X.to_numpy(), WDBC.y.tolist(), n_repeats=1)
    assert result.metrics.loc["auc", "value"] > 0.96 and result.metrics.loc["rmse"].isna().all()


def test_labels_stay_text_in_the_page():
    X, y = mixed_table(0, 40)
    page = evaluate(C45Classifier(), X, np.where(y, "<script>", "<b>"))._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page


def test_an_unknown_positive_class_is_named():
    with pytest.raises(ValueError, match="Did you mean 'malignant'"):
        evaluate(C45Classifier(), WDBC.X, WDBC.y, positive="Malignant")


def test_repeated_ids_in_the_index_keep_patients_whole():
    rows = flatten(CLUSTERS.frame.rename(columns={"patient": "who"}), "who", method="all")
    X, y = rows.drop(columns="diagnosis"), rows["diagnosis"]
    expected = evaluate(IBkClassifier(), CLUSTERS.X, CLUSTERS.y, CLUSTERS.groups).metrics
    for groups in (None, "who"):
        pd.testing.assert_frame_equal(evaluate(IBkClassifier(), X, y, groups).metrics, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cv", [2, PatientFolds(n_splits=2)])
def test_a_searchs_own_folds_keep_patients_whole(cv):
    shuffled = CLUSTERS.frame.sample(frac=1, random_state=0)
    search = GridSearchCV(FlattenedClassifier(IBkClassifier()), {"method": ["all"]}, cv=cv)
    result = evaluate(
        search, shuffled.drop(columns="diagnosis"), shuffled["diagnosis"], n_repeats=1
    )
    assert result.n_patients == 216


def test_a_numbers_figures_are_scikit_learns():
    X, y = load_diabetes(return_X_y=True)
    result = evaluate(LinearRegression(), X, y, n_repeats=1)
    given = result.predictions["predicted"]
    median = evaluate(DummyRegressor(strategy="median"), X, y, n_repeats=1).metrics.at[
        "mae", "value"
    ]
    assert result.metrics["value"].to_dict() == pytest.approx(
        {
            "mae": peer.mean_absolute_error(y, given),
            "baseline_mae": median,
            "rmse": peer.root_mean_squared_error(y, given),
            "r": stats.pearsonr(y, given).statistic,
        }
    )
    assert (
        0.65
        < result.metrics.at["r", "value"]
        < np.corrcoef(y, LinearRegression().fit(X, y).predict(X))[0, 1]
    )


def test_intervals_cover_the_truth_for_a_skewed_number():
    def draw(rng, n):
        signal = rng.normal(size=n)
        days = np.exp(1.5 + 0.5 * signal + rng.normal(0, 0.5, n))
        return metrics.regression_metrics(
            5 * np.exp(0.5 * signal)[None], np.full((1, n), 4.5), days, np.arange(n)
        )

    rng = np.random.default_rng(0)
    truth = draw(rng, 1_000_000)["value"]
    covered = [truth.between(f["low"], f["high"]) for f in (draw(rng, 500) for _ in range(400))]
    coverage = pd.DataFrame(covered).mean()
    assert coverage[["mae", "baseline_mae"]].between(0.92, 0.98).all() and coverage.min() > 0.9


def test_a_fitted_model_is_scored_on_a_cohort_that_lacks_a_class():
    X, y = mixed_table(0, 200, n_classes=3)
    model = C45Classifier().fit(X[:100], y[:100])
    X, y = X[100:][y[100:] != 1], y[100:][y[100:] != 1]
    result = evaluate_fitted(model, X, y, positive=2)
    assert result.metrics.at["accuracy", "value"] == model.score(X, y)
    assert result.metrics.at["auc", "value"] == pytest.approx(
        peer.roc_auc_score(y, model.predict_proba(X)[:, 2])
    )
    assert result.confusion[1].sum() == (model.predict(X) == 1).sum() > 0


@given(st.floats(0.05, 0.95))
def test_a_training_part_is_stratified_and_keeps_patients_whole(share):
    patients = np.arange(600) // 3
    train = training_part((patients < 40) * 1, patients, share, 0).reshape(-1, 3)
    assert (train == train[:, :1]).all()
    assert [train[:40, 0].sum(), train[40:, 0].sum()] == pytest.approx(
        [40 * share, 160 * share], abs=1.01
    )


def test_a_regressor_is_told_that_the_outcome_is_not_numbers():
    with pytest.raises(ValueError, match="must be numbers"):
        evaluate(RegressionTree(), WDBC.X, WDBC.y)


def test_a_cohort_that_spells_a_class_differently_is_refused():
    with pytest.raises(ValueError, match="this cohort has 'B'"):
        evaluate_fitted(
            C45Classifier().fit(WDBC.X, WDBC.y),
            WDBC.X,
            WDBC.y.map({"benign": "B", "malignant": "malignant"}),
        )


@pytest.mark.filterwarnings("ignore:Class 'rare' has fewer")
def test_a_cost_may_name_a_class_that_one_fold_lacks():
    result = evaluate(C45Classifier(costs={"rare": 3}), WDBC.X, ["rare", *WDBC.y[1:]], n_repeats=1)
    assert result.confusion.loc["rare"].sum() == 1


def test_repeated_patients_are_noticed_when_no_groups_are_given():
    data = datasets.make_microcalcifications(40)
    X, model = data.frame[["patient", "area"]], trees.C45Classifier()
    result = evaluation.evaluate(model, X, data.y, n_repeats=1)
    assert result.n_patients == 40 and "The patient id is 'patient'" in result.summary
    named = evaluation.evaluate(model, X, data.y, "patient", n_repeats=1)
    pd.testing.assert_frame_equal(result.metrics, named.metrics)


AWKWARD = pd.DataFrame(
    {
        "number": [1.5, None, None, 4, 5, 6],
        "text": ["a", "b", None, "c", "a", "b"],
        "mixed": pd.Series([1, 2, "n/a", None, 2, 3], dtype=object),
        "declared": pd.Categorical(["x", "y", None, "x", "x", "y"], ["z", "y", "x"], ordered=True),
        "flag": [True, True, False, True, True, True],
        "nullable": pd.array([True, None, False, True, None, True]),
        "count": pd.array([None, None, 3, 4, 5, None]),
        "date": pd.to_datetime([None, "2020-01-02", None, "2021-01-01", None, None], utc=True),
    }
)


@given(st.lists(st.booleans(), min_size=6, max_size=6).filter(lambda rows: 0 < sum(rows) < 6))
def test_a_fold_of_an_encoded_table_is_read_as_if_it_stood_alone(rows):
    def read(train, test):
        encoder, values = Encoder.learn(train)
        try:
            return encoder, values, encoder.encode(test)
        except ValueError as error:
            return encoder, values, str(error)

    whole, rows = Encoded.of(AWKWARD), np.array(rows)
    np.testing.assert_equal(
        read(whole.part(rows), whole.part(~rows)), read(AWKWARD[rows], AWKWARD[~rows])
    )


def test_a_step_that_changes_its_table_in_place_is_heeded():
    def blank(X):
        X[:] = 0.0
        return X

    model = make_pipeline(FunctionTransformer(blank), C45Classifier())
    study = studies.compare_models({"tree": C45Classifier(), "blind": model}, WDBC.X, WDBC.y)
    assert study.table["auc"].tolist() == pytest.approx([0.96, 0.5], abs=0.03)


def test_an_id_given_as_the_outcome_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(budget.psutil, "virtual_memory", lambda: Mock(available=1e9))
    with pytest.raises(MemoryError, match="9,000 rows in 9,000 classes"):
        evaluate(C45Classifier(), np.zeros((9000, 1)), np.arange(9000))


def test_the_design_matrix_by_hand():
    X = pd.DataFrame({"a": [1, 2, None, 9], "same": 7, "b": ["x", None, "y", "x"], "none": None})
    spread, design = np.std([1, 2, 9]), evaluation.DesignMatrix()
    expected = [[-1 / spread, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1], [7 / spread, 0, 1, 0]]
    np.testing.assert_allclose(design.fit_transform(X), expected)
    many = np.arange(60_000) % 4
    np.testing.assert_allclose(design.transform(X.iloc[many]), np.array(expected)[many])
    assert design.transform(X[:1].assign(a=1e9, b="new")).tolist() == [[5, 0, 0, 0]]
    assert design.fit_transform(X[["same", "none"]]).tolist() == [[0]] * 4
