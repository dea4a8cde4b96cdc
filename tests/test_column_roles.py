"""Ids, leaks and codes for unknown, on simulated exports and on the public tables."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg

from tests.needs import data_folder
from toolkit import (
    LeakWarning,
    complexity,
    datasets,
    evaluation,
    io,
    relevance,
    report,
    studies,
    survival,
    trees,
    widgets,
)
from toolkit.neighbors import IBkClassifier
from toolkit.tables.roles import unknown_codes

pytestmark = pytest.mark.filterwarnings("error::toolkit.DataWarning")

ID_FORMS = {
    "numbered": lambda n, random: np.arange(1, n + 1),
    "some of many": lambda n, random: random.choice(900, n, replace=False),
    "record numbers": lambda n, random: 10**7 + random.choice(10**7, n, replace=False),
    "text": lambda n, random: np.array([f"ST-01-{k:04}" for k in random.permutation(n)]),
}


def visits(name="patient_id", form="numbered", n=80, rows=4, seed=0):
    """Patients with similar rows, and an outcome that nothing predicts."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n, 5)).repeat(rows, axis=0)
    table = pd.DataFrame(values + 0.1 * random.normal(size=values.shape), columns=[*"abcde"])
    table["edad"] = random.integers(20, 90, n).repeat(rows)
    table["died"] = random.integers(0, 2, n).repeat(rows)
    table[name] = ID_FORMS[form](n, random).repeat(rows)
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def cohort(n=400, seed=0):
    """One row for each patient, with a weak predictor."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.integers(20, 90, n), "lactate": random.gamma(2, size=n)})
    return table.assign(died=1 * (table["lactate"] + random.normal(0, 2, n) > 4))


def split(table):
    return table.drop(columns="died"), table["died"]


def auc(model, table, **options):
    result = evaluation.evaluate(model, *split(table), n_repeats=1, **options)
    return result.metrics.at["auc", "value"]


def not_predictors(table, label):
    roles = studies.column_roles(table, label)["role"]
    return roles[~roles.str.startswith(("predictor", "outcome"))].to_dict()


@pytest.mark.parametrize("form", ID_FORMS)
@pytest.mark.parametrize("name", ["record_id", "USUBJID", "patient_nbr", "Pat-Nr", "患者", "x7"])
def test_a_random_outcome_is_not_predicted_whatever_the_id_is_called(name, form):
    table = visits(name, form)
    result = evaluation.evaluate(IBkClassifier(), *split(table), n_repeats=1)
    assert result.n_patients == 80 and repr(name) in result.summary
    assert result.metrics.at["auc", "value"] == auc(IBkClassifier(), table, groups=name) < 0.65


@settings(max_examples=25)
@given(st.integers(30, 200), st.integers(2, 8), st.sampled_from([*ID_FORMS]), st.integers(0, 99))
def test_the_patient_id_is_found_and_nothing_else_is_left_out(n, rows, form, seed):
    assert not_predictors(visits("nº", form, n, rows, seed), "died") == {"nº": "patient id"}


@settings(max_examples=25)
@given(st.integers(30, 2000), st.integers(0, 99))
def test_measurements_of_separate_patients_are_all_predictors(n, seed):
    table, random = cohort(n, seed), np.random.default_rng(seed)
    table["edad"] = table.pop("age")
    table["born"] = 2020 - table["edad"]
    table["plaquetas"] = random.normal(250_000, 60_000, n).round()
    table["alt"] = random.lognormal(4, 1, n).round()
    table["alt_max"] = table["alt"] + random.poisson(0.2, n)
    assert not_predictors(table, "died") == {}


def test_rows_that_resemble_each_other_are_one_patient_even_if_the_outcome_changes():
    table = visits("nº").assign(died=np.random.default_rng(1).integers(0, 2, 320))
    assert not_predictors(table, "died") == {"nº": "patient id"}


def test_a_visit_a_stay_and_a_centre_are_not_the_patient():
    table = visits("record_id", rows=6)
    table["encounter_id"] = 5000 + np.arange(len(table))
    table["stay"] = table["record_id"] * 2 + table.groupby("record_id").cumcount() % 2
    table["centre_id"] = table["record_id"] % 12
    table = table[["encounter_id", "centre_id", "stay", *"abcde", "died", "record_id"]]
    roles = studies.column_roles(table, "died")["role"]
    assert roles[["record_id", "encounter_id", "centre_id"]].tolist() == [
        "patient id",
        "other id",
        "predictor",
    ]
    assert widgets.Workbench(table, outcome="died").by == "record_id"
    with pytest.raises(ValueError, match="'record_id' repeats"):
        studies.prepare(table, "died", by="stay")


@pytest.mark.parametrize("name", ["centre_id", "hospitalid", "kh"])
def test_many_small_hospitals_are_not_patients(name):
    table, random = cohort(1400), np.random.default_rng(1)
    site = random.integers(0, 170, 1400)
    table[name] = site
    table["teaching"] = random.choice(["yes", "no"], 170)[site]
    table["area_type"] = random.choice([*"NSEW"], 170)[site]
    assert not_predictors(table, "died") == {}
    assert widgets.Workbench(table, outcome="died").by is None


def test_two_ids_that_cross_are_for_the_user_to_settle():
    table = visits("patient_id").assign(subject_id=np.arange(320) % 50)
    with pytest.raises(ValueError, match=r"unclear.*'patient_id', 'subject_id'.*groups=False"):
        auc(IBkClassifier(), table)
    assert auc(IBkClassifier(), table, groups="patient_id") < 0.65
    assert auc(IBkClassifier(), table, groups=False) > 0.95


def test_a_patient_id_in_the_index_is_found():
    assert auc(IBkClassifier(), visits("nº").set_index("nº")) < 0.65


def test_every_study_keeps_a_patients_rows_together():
    table = visits("nº")
    X, y = split(table)
    with pytest.warns(LeakWarning, match="as with groups='nº'"):
        measures, weights = complexity.measure(X, y), relevance.relieff(X, y)
    pd.testing.assert_series_equal(measures, complexity.measure(X, y, groups="nº"))
    assert measures["boundary"] > 0.4  # noise gives 0.5
    assert complexity.measure(X, y, groups=False)["boundary"] < 0.2
    pd.testing.assert_series_equal(weights, relevance.relieff(X, y, "nº"))
    assert widgets.ForestExplorer(table, "died").figures.at["accuracy", "value"] < 0.65
    explorer = widgets.TreeExplorer(table, "died")
    assert explorer.evaluation.n_patients == 24 and "nº" not in explorer.model.feature_names_in_
    assert len(studies.prepare(table, "died").frame) == 80


def test_more_rows_of_the_same_patients_do_not_narrow_a_hazard_ratio():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"patient_id": range(100), "x": random.normal(size=100)})
    table["time"] = random.exponential(np.exp(-table["x"]))
    table["event"] = (random.random(100) < 0.8) | (table["time"] == table["time"].min())
    peer = PHReg(table["time"], table[["x"]], table["event"]).fit(groups=table["patient_id"])
    table = pd.concat([table] * 4, ignore_index=True)
    result = survival.cox(table[["patient_id", "x"]], table["time"], table["event"])
    assert result.table.index.tolist() == ["x"] and "from 100 patients" in result.summary
    expected = np.exp(peer.conf_int()[0])
    np.testing.assert_allclose(result.table.loc["x", ["low", "high"]], expected, rtol=0.03)


class Spy(ClassifierMixin, BaseEstimator):
    """Notes when it is asked about a patient, known by the first column, that it has seen."""

    overlaps = []  # noqa: RUF012

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), set(np.asarray(X)[:, 0])
        return self

    def predict_proba(self, X):
        Spy.overlaps.append(len(self.seen_ & set(np.asarray(X)[:, 0])))
        return np.full((len(X), 2), 0.5)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(Spy()),
        make_pipeline(StandardScaler(), GridSearchCV(Spy(), {"unused": [0, 1]})),
        GridSearchCV(Spy(), {"unused": [0, 1]}, cv=StratifiedKFold(3, shuffle=True)),
        GridSearchCV(CalibratedClassifierCV(Spy(), cv=2), {"estimator__unused": [0]}, cv=2),
        StackingClassifier([("spy", Spy())], cv=3),
    ],
)
def test_folds_inside_a_model_keep_patients_whole(model):
    table = visits()
    table["a"] = table.groupby("patient_id")["a"].transform("mean")
    Spy.overlaps.clear()
    auc(model, table, n_splits=2)
    assert len(Spy.overlaps) > 4 and not any(Spy.overlaps)


def test_a_model_that_asks_for_the_id_by_name_still_runs():
    picker = make_column_transformer(("drop", ["patient_id"]), remainder="passthrough")
    table = visits()
    expected = auc(LogisticRegression(), table)
    assert auc(make_pipeline(picker, LogisticRegression()), table) == pytest.approx(expected)


def with_leak(kind):
    table, random = cohort(), np.random.default_rng(1)
    died, n = table["died"] == 1, len(table)
    home = pd.Series(random.choice(["home", "rehab", "nursing home"], n))
    leaks = {
        "days": pd.Series(random.integers(1, 60, n)).where(died),
        "cause": pd.Series(random.choice(["sepsis", "stroke"], n)).where(died),
        "cause, often unknown": home.where(died & (random.random(n) < 0.7)),
        "follow-up": pd.Series(random.normal(size=n)).mask(died),
        "discharge": home.mask(died, "morgue"),
        "discharge code": pd.Series(random.choice([1, 2, 6], n)).mask(died, 4),
        "days or none": pd.Series(random.integers(1, 200, n)).where(died, 0),
    }
    leak = leaks[kind]
    leak[died.idxmax()] = leak[died.idxmin()]  # a typing error
    return table.assign(later=leak)


BY_MISSINGNESS = ["days", "cause", "cause, often unknown", "follow-up"]
BY_VALUE = ["discharge", "discharge code", "days or none"]


@pytest.mark.parametrize("kind", BY_MISSINGNESS + BY_VALUE)
def test_what_is_known_only_after_the_outcome_is_left_out(kind):
    data = studies.prepare(with_leak(kind), "died")
    assert data.X.columns.tolist() == ["age", "lactate"]
    assert "'later' was left out as known only after the outcome" in data.description
    with pytest.warns(LeakWarning, match="'later' gives the outcome away"):
        trees.C45Classifier().fit(*split(with_leak(kind)))


@pytest.mark.parametrize("kind", BY_MISSINGNESS)
def test_evaluate_refuses_a_column_that_is_filled_in_for_one_outcome(kind):
    model = evaluation.logistic_regression()
    with pytest.warns(LeakWarning):
        with pytest.raises(ValueError, match="'later' is known only after the outcome"):
            auc(model, with_leak(kind))
        assert auc(model, with_leak(kind), roles={"later": "predictor"}) > 0.85


def test_a_leak_on_a_patients_last_row_is_found():
    table = visits()
    is_last = ~table.duplicated("patient_id", keep="last")
    table["cause"] = pd.Series("sepsis", table.index).where(is_last & (table["died"] == 1))
    assert not_predictors(table, "died")["cause"] == "known only after the outcome"
    assert "cause" not in "".join(studies.prepare(table, "died").X)


def test_the_warning_about_a_leak_that_was_kept_reaches_the_report():
    bench = widgets.Workbench(with_leak("discharge"), outcome="died")
    assert "later" not in bench.data.X
    with warnings.catch_warnings(action="ignore"):
        bench.keep = ["later"]
        data = bench.data
        validation = studies.validate(data.X, data.y, models=trees.ID3Classifier())
    assert "&#x27;later&#x27; gives the outcome away" in report.html(data, validation)


@pytest.mark.parametrize("rows", [1, 2, 12])
def test_names_are_not_written_to_a_model_or_a_chart(rows, tmp_path):
    table = visits("quién", "text", n=150, rows=rows)
    with pytest.warns(LeakWarning, match="'quién' looks like an id"):
        model = trees.ForestClassifier(5).fit(*split(table))
    with pytest.raises(ValueError, match="quién"):
        io.save_model(model, tmp_path / "model.json")
    assert "ST-01" not in studies.profile(*split(table)).counts.to_string()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([62, 71, 85, 999, 999], [999]),
        ([62, 71, 85, 99, 99], []),
        ([1.2, 0.7, -1, 3.5], [-1]),
        ([-4.5, 2, -1, -99], [-99]),
        ([1, 2, 2, 1, 7, 9, 9], [7, 9]),
        ([0, 1, 2, 3, 4, 9], []),
        ([1, 3, 9, 9], []),
        ([-1, 0, 1, 2], []),
        ([-1, 1, 1], []),
        (["male", "Unknown", "female", "none"], ["Unknown"]),
    ],
)
def test_codes_for_unknown(values, codes):
    assert unknown_codes(pd.Series(values)) == codes


def test_prepare_makes_codes_missing_and_counts_them():
    table = cohort()
    table.loc[:9, "age"] = 999
    data = studies.prepare(table, "died")
    assert data.X["age"].isna().sum() == 10 and "999 in 'age' (10 values)" in data.description
    assert studies.prepare(table, "died", roles={"age": "predictor"}).X["age"].max() == 999
    assert table["age"].max() == 999


def test_each_test_of_a_long_table_has_its_own_codes():
    long = cohort(60).rename_axis("patient").reset_index().melt(["patient", "died"])
    long.loc[[0, 1], "value"] = 999
    long["hour"] = 1
    with pytest.warns(UserWarning, match="no time, test or value: 2"):
        data = studies.prepare(long, "died", variable="variable", time="hour", window=(0, 24))
    assert "999 in 'age' (2 values)" in data.description
    assert data.X["age_highest"].isna().sum() == 2 and data.X["age_highest"].max() < 90


def test_rows_in_another_order_are_matched_by_their_index():
    table = cohort().assign(died=lambda table: 1 * (table["age"] + table["lactate"] * 4 > 70))
    X, y = split(table)
    model = evaluation.logistic_regression()
    expected = evaluation.evaluate(model, X, y).metrics
    found = evaluation.evaluate(model, X.sort_values("age"), y).metrics
    pd.testing.assert_frame_equal(found, expected)
    # Here the rows may have been sorted together and renumbered, so either match could be wrong.
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        evaluation.evaluate(model, X, y.sort_values())


@pytest.mark.parametrize(
    "labels", [(0, 1), (False, True), ("No", "YES"), ("0", "1"), (0.0, 1.0), ("2 - No", "1 - Yes")]
)
def test_one_true_or_yes_is_positive_even_when_it_is_the_commoner(labels):
    X, died = split(cohort())
    y = died.map({0: labels[1], 1: labels[0]})
    result = evaluation.evaluate(trees.C45Classifier(), X, y, n_repeats=1)
    found = result.predictions["predicted"][y == labels[1]] == labels[1]
    assert result.positive == labels[1]
    assert result.metrics.at["sensitivity", "value"] == pytest.approx(found.mean())


@pytest.mark.parametrize("model", [trees.C45Classifier(), evaluation.logistic_regression()])
def test_the_positive_class_travels_with_a_model_and_a_selection(model):
    table = cohort().replace({"died": {0: "survived", 1: "died"}})
    sickest = table[table["lactate"] > 4]
    assert (sickest["died"] == "died").mean() > 0.6
    model.fit(*split(table))
    assert evaluation.evaluate_fitted(model, *split(sickest)).positive == "died"
    explorer = widgets.CohortExplorer(table, "died")
    explorer.selected = sickest.index
    with warnings.catch_warnings(action="ignore"):  # that the tree is a single leaf
        assert explorer.tree_explorer().evaluation.positive == "died"


def test_one_selected_patient_is_not_described_in_a_chart_or_the_report():
    table = cohort(60).assign(lactate=lambda table: table["lactate"].round(3))
    bench = widgets.Workbench(table, outcome="died", view="map")
    bench.shown.selected = [7]
    drawn = bench.shown.chart().to_json()
    assert "median" not in drawn and "fewer than 5 patients" in drawn
    bench.shown.selected = range(20)
    assert "median" in bench.shown.chart().to_json()


PUBLIC = {
    "wdbc": (datasets.load_wdbc, ()),
    "physionet": (datasets.fetch_physionet2012, ("physionet2012",)),
    "nhanes": (datasets.fetch_nhanes_sleep, ("nhanes",)),
    "simulated icu": (datasets.make_icu, ()),
    "simulated apnea": (datasets.make_apnea, ()),
}


@pytest.mark.parametrize(
    "load",
    [pytest.param(f, marks=pytest.mark.needs(*needs), id=n) for n, (f, needs) in PUBLIC.items()],
)
def test_no_false_alarm_on_a_table_with_one_row_for_each_patient(load):
    data = load()
    table = data.X.assign(outcome=data.y)
    assert not_predictors(table, "outcome") == {}
    unnamed = table.set_axis([*range(data.X.shape[1]), "outcome"], axis=1)
    assert not_predictors(unnamed.reset_index(drop=True), "outcome") == {}
    assert studies.prepare(table, "outcome").X.shape == data.X.shape


@pytest.mark.parametrize("n", [30, 40, 60, 100, 150])
def test_a_diagnosis_is_a_predictor_in_a_small_cohort_too(n):
    data = datasets.make_icu(n)
    assert not_predictors(data.X.assign(outcome=data.y), "outcome") == {}


@pytest.mark.needs("classic")
def test_no_false_alarm_on_the_classic_files():
    paths = sorted(data_folder("classic").glob("*.arff"))
    with warnings.catch_warnings(action="ignore"):
        tables = [io.read_table(path) for path in paths]
    assert [not_predictors(table, table.columns[-1]) for table in tables] == [{}] * 8


@pytest.mark.needs("musk", "cbis-ddsm")
@pytest.mark.parametrize("load", [datasets.fetch_musk, datasets.fetch_cbis_ddsm])
def test_real_ids_are_found_without_their_names(load):
    data = load()
    table = data.X.assign(x=pd.factorize(data.groups)[0], outcome=data.y)
    assert not_predictors(table, "outcome") == {"x": "patient id"}


def hidden(kind):
    table = visits("patient_id", "text").sort_values("patient_id", ignore_index=True)
    ids, visit = table.pop("patient_id"), np.arange(320) % 4
    columns = {
        "first row only": {"patient_id": ids.where(visit == 0)},
        "and then a visit's": {"visit_code": ids + "-V" + visit.astype(str)},
        "same 'born'": {"born": pd.to_datetime(pd.factorize(ids)[0] * 97, unit="D")},
        "numbered its own": {
            "patient_no": np.arange(320) // 4 % 20,
            "centre": np.arange(320) // 80,
        },
    }
    return table.assign(**columns[kind])


@pytest.mark.parametrize(
    "kind", ["first row only", "and then a visit's", "same 'born'", "numbered its own"]
)
def test_an_id_that_needs_mending_is_refused_with_advice(kind):
    with pytest.raises(ValueError, match=kind):
        auc(IBkClassifier(), hidden(kind))
    with pytest.raises(ValueError, match=kind):
        studies.prepare(hidden(kind), "died")


def test_ids_with_decimals_or_in_mixed_case_are_found():
    table = visits("Pat-Nr")
    assert auc(IBkClassifier(), table.assign(**{"Pat-Nr": 1 + table["Pat-Nr"] / 100})) < 0.65
    table = visits("patient_id", "text")
    table.loc[::2, "patient_id"] = table["patient_id"].str.lower()
    assert evaluation.evaluate(IBkClassifier(), *split(table)).n_patients == 80
    assert len(studies.prepare(table, "died").frame) == 80


def test_visits_with_dates_are_prepared():
    table = visits("patient_id", "text").assign(seen=pd.date_range("2024", periods=320))
    with pytest.warns(UserWarning, match="'seen' differs between"):
        assert len(studies.prepare(table, "died", leave_out=["seen"]).frame) == 80


def test_a_column_that_is_filled_in_for_a_third_of_the_deaths_is_a_leak():
    table = with_leak("days")
    table.loc[table.index % 3 > 0, "later"] = np.nan
    assert not_predictors(table, "died") == {"later": "known only after the outcome"}


@pytest.mark.parametrize("stray", [9, "Unknown", "YES"])
def test_a_stray_value_does_not_become_the_positive_class(stray):
    table = cohort()
    if isinstance(stray, str):
        table["died"] = table["died"].map({0: "No", 1: "Yes"})
    table.loc[:9, "died"] = stray
    with pytest.raises(ValueError, match=r"studies\.prepare"):
        auc(trees.C45Classifier(), table)
    assert studies.prepare(table, "died").y.nunique() == 2


def test_no_pipeline_or_fold_pairs_sorted_rows_by_position():
    X, y = split(cohort())
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        evaluation.logistic_regression().fit(X.sort_values("age"), y)
    is_later = pd.Series(X.index >= 300, name="later")
    result = evaluation.evaluate(
        IBkClassifier(), X.sort_values("age"), y, cv=[(~is_later, is_later)]
    )
    assert result.predictions.index.min() == 300


def test_an_explorer_does_not_take_unknown_for_the_positive_class():
    table = cohort().replace({"died": {0: "no", 1: "yes"}})
    table.loc[:2, "died"] = "unknown"
    with pytest.warns(UserWarning, match="which means unknown: 3 rows"):
        assert widgets.RiskExplorer(table, "died").additive.positive_class_ == "yes"
