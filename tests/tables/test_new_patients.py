"""What every model does with new rows that differ from its training table."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier, is_regressor

from toolkit import (
    aggregation,
    clustering,
    datasets,
    evaluation,
    flattening,
    io,
    neighbors,
    relevance,
    trees,
)
from toolkit.tables.checks import DataWarning
from toolkit.tables.levels import match_levels

pytestmark = pytest.mark.filterwarnings("error::toolkit.tables.checks.DataWarning")

MODELS = {
    "c45": trees.C45Classifier(),
    "rules": trees.C45RulesClassifier(),
    "id3": trees.ID3Classifier(),
    "boosting": trees.BoostedC45Classifier(20),
    "forest": trees.ForestClassifier(10),
    "regression_tree": trees.RegressionTree(6, 0.01),
    "ibk": neighbors.IBkClassifier(3),
    "som": clustering.SOM(),
    "cmeans": clustering.FuzzyCMeans(2),
    "condorcet": clustering.CondorcetClustering(n_init=1),
    "wowa": aggregation.WOWAClassifier(calibrate=False),
    "wowa_regressor": aggregation.WOWARegressor(calibrate=False),
    "lvq": evaluation.LVQClassifier(),
    "elm": evaluation.ELMClassifier(),
    "design": evaluation.DesignMatrix(),
    "logistic": evaluation.logistic_regression(),
    "local": clustering.LocalModels(evaluation.logistic_regression(), by="smoker"),
    "local_map": clustering.LocalModels(trees.C45Classifier()),
    "flattened": flattening.FlattenedClassifier(trees.ForestClassifier(10)),
    "summarised": flattening.FlattenedClassifier(trees.ForestClassifier(10), method="summary"),
    "medoid": flattening.FlattenedClassifier(evaluation.logistic_regression(), method="medoid"),
}
every_model = pytest.mark.parametrize("name", MODELS)


def simulated(n=600, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "temperature": random.normal(37.2, 0.8, n).round(1),
            "creatinine": random.lognormal(0.1, 0.5, n).round(2),
            "smoker": random.choice(["Yes", "No"], n),
            "ward": random.choice(["Medical", "Cardiac surgery", "Trauma"], n),
        }
    )
    risk = X["temperature"] - 37.2 + 2 * np.log(X["creatinine"]) + 1.5 * (X["smoker"] == "Yes")
    risk += 1.5 * (X["ward"] == "Trauma") + random.normal(0, 0.5, n)
    return X.assign(creatinine=X["creatinine"].mask(random.random(n) < 0.15)), risk > 1.5


def rows_for(model, X, first_id=10_000):
    flattens = isinstance(model, flattening.FlattenedClassifier)
    return X.assign(patient=first_id + np.arange(len(X))) if flattens else X


@cache
def fitted(name):
    X, y = simulated()
    model = clone(MODELS[name])
    return model.fit(rows_for(model, X, 0), y * 1.0 if is_regressor(model) else y)


def answers(model, X):
    methods = ["predict_proba", "decision_function", "predict", "transform"]
    return getattr(model, next(m for m in methods if hasattr(model, m)))(rows_for(model, X))


@pytest.fixture(params=["fitted", "loaded"])
def model(request, name, tmp_path):
    if request.param == "fitted":
        return fitted(name)
    with warnings.catch_warnings(action="ignore"):  # two of the models hold training rows
        io.save_model(fitted(name), tmp_path / "model.json")
    return io.load_model(tmp_path / "model.json")


NEW, NEW_OUTCOME = simulated(200, seed=1)


@every_model
def test_levels_match_regardless_of_case_and_spaces(model):
    typed = NEW.assign(
        smoker=NEW["smoker"].str.lower().where(NEW.index % 3 > 0, NEW["smoker"] + " "),
        ward=NEW["ward"].str.upper().str.replace(" ", "").astype("category"),
    )
    np.testing.assert_array_equal(answers(model, typed), answers(model, NEW))
    if hasattr(model, "explain"):
        assert model.explain(typed.iloc[1]).prediction == model.explain(NEW.iloc[1]).prediction


@every_model
def test_an_unseen_level_gets_a_prediction_and_one_warning(model):
    with pytest.warns(DataWarning, match="'ward' has 'Burns' in 3 rows") as caught:
        found = answers(model, NEW.assign(ward=NEW["ward"].mask(NEW.index < 3, "Burns")))
    assert len(caught) == 1 and np.isfinite(found).all()
    np.testing.assert_allclose(found[3:], answers(model, NEW)[3:], rtol=1e-12)


@every_model
@pytest.mark.parametrize(
    "column, change",
    [
        ("temperature", lambda values: values * 1.8 + 32),
        ("creatinine", lambda values: values.fillna(-1)),
        ("smoker", lambda values: values.map({"Yes": "current", "No": "not now"})),
    ],
)
def test_a_changed_column_is_refused_unless_it_is_allowed(model, column, change):
    changed = NEW.assign(**{column: change(NEW[column])})
    refusal = pytest.raises(ValueError, match=rf"'{column}' seems .*changed_columns\('{column}'\)")
    with refusal, evaluation.allow_changed_columns("ward"):
        answers(model, changed)
    for allowed in [(), (column,)]:
        with evaluation.allow_changed_columns(*allowed), warnings.catch_warnings(action="ignore"):
            assert len(answers(model, changed)) == len(NEW)


@pytest.mark.parametrize("name", ["c45", "rules", "boosting", "wowa", "logistic", "local"])
def test_explain_and_evaluate_fitted_refuse_too(model):
    hot = NEW.assign(temperature=NEW["temperature"] * 1.8 + 32)
    with pytest.raises(ValueError, match=r"'temperature'.*Fahrenheit"):
        evaluation.evaluate_fitted(model, hot, NEW_OUTCOME)
    with evaluation.allow_changed_columns("temperature"):
        assert evaluation.evaluate_fitted(model, hot, NEW_OUTCOME).n_patients == 200
    if hasattr(model, "explain"):
        with pytest.raises(ValueError, match=r"'temperature'.*Fahrenheit"):
            model.explain(hot.iloc[0])


@pytest.mark.parametrize("name", [name for name in MODELS if is_classifier(MODELS[name])])
def test_folds_neither_warn_nor_refuse(name):
    X, y = simulated(150)
    X.loc[:2, "ward"] = ["Burns", "Eyes", "Skin"]
    X.loc[3, "creatinine"] = 999
    model = MODELS[name]
    assert evaluation.evaluate(model, rows_for(model, X), y, n_repeats=1).n_patients == 150


def test_probing_by_permutation_is_not_refused():
    X, y = simulated(150)
    X.loc[0, "ward"] = "Burns"
    assert len(relevance.net_sensitivity(X, y)) == 4
    assert len(trees.ForestClassifier(10, importance=True).fit(X, y).importances_) == 4


@every_model
def test_constant_and_empty_columns_are_neither_needed_nor_checked(name):
    X, y = simulated()
    model = clone(MODELS[name])
    padded = rows_for(model, X.assign(year=2020, site="A", empty=np.nan), 0)
    model.fit(padded, y * 1.0 if is_regressor(model) else y)
    if name != "medoid":  # which chooses its row by all columns
        changed = NEW.assign(year=-1, site="B", empty=3.0)
        np.testing.assert_array_equal(answers(model, NEW), answers(model, changed))


@pytest.mark.filterwarnings("ignore:.*did not see in training")
@pytest.mark.parametrize("n_rows", [1, 300, 20_000])
@pytest.mark.parametrize(
    "estimator",
    [
        trees.C45Classifier(max_leaves=8),
        trees.C45RulesClassifier(min_cases=30),
        trees.BoostedC45Classifier(3),
        trees.ForestClassifier(2, min_cases=80),
        trees.RegressionTree(3),
        clustering.LocalModels(trees.C45Classifier(max_leaves=3), by="admission_type"),
        flattening.FlattenedClassifier(trees.C45Classifier(max_leaves=5), method="summary"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_needs_and_checks_only_the_columns_that_it_uses(estimator, n_rows):
    icu = datasets.make_icu()
    y = (icu.y == "died") * 1 if is_regressor(estimator) else icu.y
    model = clone(estimator).fit(rows_for(estimator, icu.X, 0), y)
    X, used = icu.X.sample(n_rows, replace=True, random_state=0), model.used_columns_
    assert 0 < len(used) < X.shape[1] / 2
    expected = answers(model, X)
    np.testing.assert_array_equal(answers(model, X[used[::-1]]), expected)
    spoiled = X.assign(**dict.fromkeys(X.columns.difference(used), -999.0))
    np.testing.assert_array_equal(answers(model, spoiled), expected)
    with pytest.raises(ValueError, match=f"(lacks|no column) '{used[0]}'"):
        answers(model, X.drop(columns=used[0]))


def test_a_long_table_is_checked_too():
    long = NEW.sample(200_000, replace=True, random_state=0, ignore_index=True)
    with pytest.raises(ValueError, match="'creatinine' seems to have changed its coding"):
        fitted("c45").predict(long.fillna(999))
    long.loc[123_457, "ward"] = "Burns"
    with pytest.warns(DataWarning, match="'Burns' in 1 row"):
        fitted("c45").predict(long)


def test_a_code_is_found_before_flattening_averages_it_away():
    visits = NEW.assign(patient=10_000 + NEW.index // 5).fillna(-1)
    with pytest.raises(ValueError, match="'creatinine' seems to have changed its coding"):
        fitted("flattened").predict(visits)


@pytest.mark.parametrize(
    "new, known, expected",
    [
        (["AA", "Aa", " Aa", "aa"], ["AA", "Aa"], [0, 1, 1, -1]),
        (["Aa", "ct"], ["AA", "CT"], [-1, 1]),
        (["TRUE", " false"], [False, True], [1, 0]),
        ([True, False], ["FALSE", "TRUE"], [1, 0]),
        (["1", "2.0", 1.0, "3"], [1, 2], [0, 1, 0, -1]),
        ([1, 2.0, 0.5], ["1.0", "2", "0.50"], [0, 1, 2]),
        (["250.00", 250], ["250.0", "E11"], [-1, 0]),
        (["YES", "yes"], ["Yes", "yes"], [-1, 1]),
        (["STRASSE", "nan"], ["Straße", 1], [0, -1]),
    ],
)
def test_which_levels_match(new, known, expected):
    assert match_levels(new, known) == expected


@given(st.lists(st.text("aAbB 1.", max_size=4), unique=True))
def test_a_training_level_always_matches_itself(levels):
    assert match_levels(levels, levels) == list(range(len(levels)))


@pytest.mark.parametrize("name", ["c45", "forest", "logistic", "wowa"])
def test_genotypes_stay_apart(name):
    X = pd.DataFrame({"genotype": ["AA", "Aa", "aa"] * 30})
    y = (X["genotype"] == "Aa") ^ (X.index < 6)
    risks = clone(MODELS[name]).fit(X, y).predict_proba(X[:3])[:, 1]
    assert risks[1] > 0.5 > max(risks[0], risks[2])


# The rules, one column at a time


def transform(name, training, new):
    model = evaluation.DesignMatrix().fit(pd.DataFrame({name: training}))
    return model.transform(pd.DataFrame({name: new}))


def measurements(name, n, seed):
    random = np.random.default_rng(seed)
    values = {
        "age": random.normal(55, 15, n).clip(18, 90).round(),
        "creatinine": random.lognormal(0.1, 0.5, n).round(2),
        "fio2": random.choice([0.21, 0.3, 0.4, 0.5, 1], n),
        "glucose": random.lognormal(4.8, 0.3, n).round(),
        "grade": random.integers(0, 4, n) * 1.0,
        "height": random.normal(170, 10, n).round(),
        "male": (random.random(n) < 0.5) * 1.0,
        "stroke": (random.random(n) < 0.08) * 1.0,
        "temperature": random.normal(37.2, 0.8, n).round(1),
        "weight": random.normal(78, 14, n).round(),
    }[name]
    return pd.Series(values).mask(random.random(n) < 0.15)


CHANGES = [
    *[
        (name, lambda x, c=code: x.fillna(c))
        for name in ("age", "creatinine")
        for code in (-1, 0, 999)
    ],
    ("glucose", lambda x: x.fillna(-99)),
    ("grade", lambda x: x.fillna(9)),
    ("male", lambda x: x.fillna(-1)),
    ("temperature", lambda x: x * 1.8 + 32),
    ("temperature", lambda x: x.where(x.index % 3 > 0, x * 1.8 + 32)),
    ("creatinine", lambda x: x * 88.4),
    ("creatinine", lambda x: x.where(x.index % 3 > 0, x * 88.4)),
    ("glucose", lambda x: x / 18),
    ("fio2", lambda x: x * 100),
    ("height", lambda x: x / 100),
    ("height", lambda x: x / 2.54),
    ("weight", lambda x: x * 2.2),
    ("age", lambda x: x * 12),
    ("male", lambda x: x + 1),
    ("stroke", lambda x: x + 1),
    ("stroke", lambda x: 2 - x),
    ("grade", lambda x: x + 1),
]


@pytest.mark.parametrize("n_training", [200, 5000])
@pytest.mark.parametrize("name, change", CHANGES)
def test_each_kind_of_change_is_refused(name, change, n_training):
    training, new = measurements(name, n_training, 0), measurements(name, 100, 1)
    with pytest.raises(ValueError, match=f"'{name}' seems to have changed"):
        transform(name, training, change(new))
    assert len(transform(name, change(training), change(new))) == 100


@pytest.mark.parametrize(
    "name, unit",
    [
        ("temperature", lambda x: x * 1.8 + 32),
        ("creatinine", lambda x: x * 88.4),
        ("glucose", lambda x: x / 18),
        ("fio2", lambda x: x * 100),
        ("weight", lambda x: x * 2.2),
        ("male", lambda x: x + 1),
    ],
)
def test_the_reverse_change_is_refused(name, unit):
    with pytest.raises(ValueError, match=f"'{name}' seems to have changed"):
        transform(name, unit(measurements(name, 500, 0)), measurements(name, 100, 1))


@pytest.mark.parametrize("dtype", [bool, "category", str])
def test_levels_numbered_from_one_are_refused(dtype):
    male = pd.Series([0, 1] * 20)
    with pytest.raises(ValueError, match="'male' seems to have changed its coding"):
        transform("male", male.astype(dtype), (male + 1).astype(str if dtype is str else int))


@pytest.mark.parametrize(
    "name, population",
    [
        ("age", lambda x: x + 20),
        ("age", lambda x: (x + 25).clip(upper=99)),
        ("age", lambda x: x[x > 75]),
        ("age", lambda x: pd.Series([104.0])),
        ("creatinine", lambda x: x * 3),
        ("creatinine", lambda x: x.dropna()),
        ("creatinine", lambda x: x.mask(x.index < 3, 999)),
        ("creatinine", lambda x: pd.Series([14.0])),
        ("glucose", lambda x: x * 2),
        ("grade", lambda x: x[x > 1]),
        ("grade", lambda x: x[x == 0]),
        ("male", lambda x: x[x == 1]),
        ("temperature", lambda x: x + 2),
        ("temperature", lambda x: pd.Series([26.0])),
        ("weight", lambda x: x + 50),
        ("weight", lambda x: x * np.nan),
    ],
)
def test_another_population_is_not_a_change(name, population):
    new = population(measurements(name, 400, 1))
    assert len(transform(name, measurements(name, 500, 0), new)) == len(new)


@pytest.mark.parametrize("ascending", [True, False])
def test_one_end_of_a_sorted_table_draws_a_warning_and_a_sorted_unit_is_refused(ascending):
    training = measurements("creatinine", 300, 0)
    on_dialysis = pd.Series(np.linspace(8, 11, 20)).sort_values(ascending=ascending)
    with pytest.warns(DataWarning, match="'creatinine' has a median of 9.5.*Check its unit"):
        assert len(transform("creatinine", training, on_dialysis)) == 20
    for n_rows, factor in [(6, 88.4), (20, 88.4), (200, 88.4), (200, 10)]:
        new = measurements("creatinine", n_rows, 1).sort_values(ascending=ascending)
        with pytest.raises(ValueError, match="'creatinine' seems to have changed its unit"):
            transform("creatinine", training, new * factor)


@pytest.mark.parametrize(
    "name, median, sigma, factor",
    [("Hb", 12, 0.17, 0.6206), ("haemoglobin_min", 7.5, 0.17, 1.611), ("BUN", 20, 0.6, 0.357)],
)
def test_a_known_small_factor_draws_a_warning(name, median, sigma, factor):
    training, new = np.random.default_rng(0).lognormal(np.log(median), sigma, (2, 300))
    with pytest.warns(DataWarning, match=f"'{name}' has a median of .*Check its unit"):
        transform(name, training, new * factor)
    with warnings.catch_warnings(action="error"):
        transform(name, training, new)
        transform("HbA1c", training, new * factor)


def test_a_model_of_the_young_takes_the_old():
    random = np.random.default_rng(0)
    assert len(transform("x", random.uniform(18, 35, 300), random.uniform(50, 95, 300))) == 300


@pytest.mark.parametrize(
    "name, value", [("age", -1), ("age", 999), ("creatinine", 97), ("male", 2)]
)
def test_one_patients_doubtful_value_draws_a_warning(name, value):
    with pytest.warns(DataWarning, match=f"'{name}' has {value}"):
        transform(name, measurements(name, 500, 0), [value])


def test_one_new_hospital_draws_a_warning_and_is_not_refused():
    with pytest.warns(DataWarning, match="'site' has 'C' in 50 rows"):
        transform("site", ["A", "B"] * 50, ["C"] * 50)


def subgroups(data, columns):
    yield data.X
    for by in [data.y, *(data.X[column] for column in columns)]:
        yield from (rows for _, rows in data.X.groupby(by, observed=True))


def assert_no_refusal(first, second, columns=()):
    for training in subgroups(first, columns):
        model = evaluation.DesignMatrix().fit(training)
        for new in subgroups(second, columns):
            assert len(model.transform(new)) == len(new)


@pytest.mark.needs("physionet2012")
def test_no_false_alarm_on_physionet():
    a, b = datasets.fetch_physionet2012("a"), datasets.fetch_physionet2012("b")
    assert_no_refusal(a, b, ["ICUType", "Gender"])
    assert_no_refusal(b, a, ["ICUType"])
    model = evaluation.DesignMatrix().fit(a.X)
    for _, values in b.X.select_dtypes("number").items():
        model.transform(b.X[values <= values.quantile(0.02)])
        model.transform(b.X[values >= values.quantile(0.98)])


@pytest.mark.needs("nhanes")
def test_no_false_alarm_between_nhanes_cycles():
    first, second = (datasets.fetch_nhanes_sleep(c) for c in ("2005-2006", "2007-2008"))
    assert_no_refusal(first, second, ["sex", "snoring"])
    assert_no_refusal(second, first)


def test_no_false_alarm_between_wisconsins_classes_or_on_one_tumour():
    data = datasets.load_wdbc()
    assert_no_refusal(data, data)
    model = evaluation.DesignMatrix().fit(data.X[::2])
    for row in range(1, 569, 2):
        model.transform(data.X.iloc[[row]])
