import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from tests.reference import mixed_table
from tests.regression.against_r import GRIDS, cohort, recorded
from toolkit import DataWarning, datasets
from toolkit.regression import AdditiveClassifier, AdditiveRegressor, PointsClassifier
from toolkit.regression._covariance import Covariance, WideCovariance
from toolkit.regression._design import Design
from toolkit.regression._solver import Likelihood, solve
from toolkit.regression._terms import Term
from toolkit.runtime.parallel import limit_threads
from toolkit.trees import RiskTreeClassifier

COHORT = cohort()
X = COHORT[["age", "sodium", "lactate", "noise", "ward", "smoker"]]
DIED = COHORT["died"]


def read_off(effects, variable, values, column="effect"):
    knots = effects[(effects["variable"] == variable) & (effects["kind"] == "curve")]
    return np.interp(values, knots["value"].astype(float), knots[column])


@pytest.mark.parametrize("outcome", ["died", "log(days)"])
def test_curves_bands_and_predictions_agree_with_mgcv(outcome):
    if outcome == "died":
        model = AdditiveClassifier().fit(X, DIED)
        predictor = logit(model.predict_proba(X[:100])[:, 1])
    else:
        model = AdditiveRegressor().fit(X, COHORT["days"])
        predictor = np.log(model.predict(X[:100]))
    theirs = recorded(f"{outcome} predictions")["predictor"]
    # The two differ on purpose in the extreme 1% of a variable, where our curves are flat.
    percentiles = X[list(GRIDS)].rank(pct=True)[:100]
    is_inside = ((percentiles > 0.01) & (percentiles < 0.99)).all(axis=1)
    assert np.abs(predictor - theirs)[is_inside].mean() < 0.07 * theirs.std()
    for variable, grid in GRIDS.items():
        effects = recorded(f"{outcome} effects")[f"s({variable})"]
        errors = recorded(f"{outcome} errors")[f"s({variable})"]
        low, high = (read_off(model.effects_, variable, grid, end) for end in ("low", "high"))
        assert ((low < effects) & (effects < high)).all()
        relative_width = np.mean(high - low) / np.mean(2 * 1.96 * errors)
        assert relative_width > 0.8
        # Once mgcv finds a curve straight or flat, its band leaves no room for a bend. Ours does.
        assert relative_width < 1.5 or variable in ("age", "noise")


SHAPES = {
    "straight": lambda x: 1.5 * x,
    "U": lambda x: 6 * (x - 0.5) ** 2,
    "wave": lambda x: np.sin(2 * np.pi * x),
    "hinge": lambda x: 4 * np.maximum(x - 0.7, 0),
    "useless": lambda x: 0 * x,
}


@pytest.mark.parametrize("kind, n", [(AdditiveClassifier, 2000), (AdditiveRegressor, 400)])
def test_simulated_curves_are_found_and_the_bands_cover_them(kind, n):
    grid = np.linspace(0.01, 0.99, 50)
    rows = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.random((n, len(SHAPES))), columns=list(SHAPES))
        signal = sum(shape(table[name]) for name, shape in SHAPES.items()) - 2.5
        y = signal + random.normal(size=n)
        if kind is AdditiveClassifier:
            y = random.random(n) < expit(signal)
        effects = kind().fit(table, y).effects_
        for name, shape in SHAPES.items():
            truth = shape(grid) - shape(table[name]).mean()
            effect, low, high = (
                read_off(effects, name, grid, c) for c in ("effect", "low", "high")
            )
            is_covered = (low <= truth) & (truth <= high)
            rows.append((name, is_covered.mean(), np.sqrt(np.mean((effect - truth) ** 2))))
    found = pd.DataFrame(rows, columns=["shape", "coverage", "error"]).groupby("shape").mean()
    coverage = found["coverage"]
    assert coverage.drop("hinge").min() > 0.92 and 0.93 < coverage.mean() < 0.985
    assert coverage["hinge"] > 0.85  # a smooth curve rounds off a corner
    assert found["error"].max() < 0.13 and found.at["useless", "error"] < 0.08


def random_design(seed, n_rows=80):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 7, 3)
    locations = np.array([np.zeros(n_rows), *(random.random(n_rows) * (k - 1) for k in sizes)])
    locations[1:, 0] = sizes - 1  # the last slot has no neighbour above it
    bases = [np.ones((1, 1)), *(random.normal(size=(k, 2)) for k in sizes)]
    columns = [
        np.interp(location, range(len(basis)), shape)
        for location, basis in zip(locations, bases, strict=True)
        for shape in basis.T
    ]
    return Design(locations, bases), np.transpose(columns), random


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_products_equal_those_of_the_whole_matrix(seed):
    design, matrix, random = random_design(seed)
    weights, coefficients = random.random(len(matrix)), random.normal(size=matrix.shape[1])
    np.testing.assert_allclose(design.times(coefficients), matrix @ coefficients, atol=1e-10)
    np.testing.assert_allclose(design.transposed_times(weights), weights @ matrix, atol=1e-10)
    np.testing.assert_allclose(design.gram(weights), matrix.T * weights @ matrix, atol=1e-10)


@pytest.mark.parametrize("n_rows", [1, 1024, 2500])
def test_the_gram_matrix_spans_panels_of_columns_and_blocks_of_rows(n_rows):
    random = np.random.default_rng(n_rows)
    shapes = [(1, 1), (9, 31), (300, 70), (2, 1), (12, 5)]
    bases = [random.normal(size=shape) for shape in shapes]
    locations = np.array([random.random(n_rows) * (len(basis) - 1) for basis in bases])
    locations[:, ::3] = locations[:, ::3].round()
    columns = np.array(
        [
            np.interp(location, range(len(basis)), shape)
            for location, basis in zip(locations, bases, strict=True)
            for shape in basis.T
        ]
    )
    weights = random.random(n_rows)
    gram = Design(locations, bases).gram(weights)
    np.testing.assert_allclose(gram, columns * weights @ columns.T, atol=1e-9)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 30))
def test_a_value_lies_between_its_knots_as_numpy_interpolates(seed, n_knots):
    random = np.random.default_rng(seed)
    knots = np.unique(random.normal(size=n_knots).round(1))
    values = np.append(random.normal(size=1500).round(2), [1e308, -1e308])
    located = Term(0, knots, False, False).locate(np.append(values, np.nan))
    expected = np.interp(values, knots, range(len(knots)))
    np.testing.assert_allclose(located, [*expected, len(knots)], atol=1e-12)
    levels = Term(0, knots, True, False).locate(values)
    assert (levels == np.where(np.isin(values, knots), expected, len(knots) + 1)).all()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 12))
def test_both_covariances_are_the_inverse_of_the_hessian(seed, n_rows):
    design, matrix, random = random_design(seed, n_rows)
    weights, gradient = random.uniform(0.01, 0.25, n_rows), random.normal(size=7)
    penalties = np.append(0, random.uniform(0.1, 50, 6))
    inverse = np.linalg.inv(matrix.T * weights @ matrix + np.diag(penalties))
    shapes = random.normal(size=(5, 2))
    errors = np.sqrt(np.diag(shapes @ inverse[3:5, 3:5] @ shapes.T))
    for covariance in (
        Covariance(design.gram(weights), penalties),
        WideCovariance(design.matrix, weights, penalties),
    ):
        np.testing.assert_allclose(covariance.times(gradient), inverse @ gradient, atol=1e-9)
        np.testing.assert_allclose(covariance.variances(), np.diag(inverse))
        np.testing.assert_allclose(covariance.errors(slice(3, 5), shapes), errors)


@pytest.mark.parametrize("seed", range(4))
def test_the_constrained_fit_equals_a_general_optimisers(seed):
    design, matrix, random = random_design(seed, 400)
    y = (random.random(400) < expit(matrix @ random.normal(size=7))).astype(float)
    constraints = np.column_stack([np.zeros(4), random.normal(size=(4, 6))])
    ours = solve(Likelihood(design, y, True), np.zeros(6, dtype=int), constraints)

    def loss(beta):
        return (
            np.logaddexp(0, matrix @ beta).sum() - y @ matrix @ beta + ours.penalties @ beta**2 / 2
        )

    rule = optimize.LinearConstraint(constraints, lb=0)
    theirs = optimize.minimize(loss, np.zeros(7), method="SLSQP", constraints=rule, tol=1e-12)
    np.testing.assert_allclose(ours.coefficients, theirs.x, atol=5e-3)


def test_the_table_of_effects_is_the_whole_model():
    table = COHORT[["age", "bmi", "ward", "smoker"]]
    model = AdditiveClassifier().fit(table, DIED)
    effects = model.effects_
    listed = effects[effects["kind"] != "curve"].set_index(["variable", "value"])["effect"]
    log_odds = (
        model.intercept_
        + read_off(effects, "age", table["age"])
        + np.nan_to_num(read_off(effects, "bmi", table["bmi"]), nan=listed["bmi", "missing"])
        + table["ward"].map(listed["ward"])
        + table["smoker"].map(listed["smoker"])
    )
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], expit(log_odds))
    assert log_odds.mean() == pytest.approx(model.intercept_)
    explanation = model.explain(table.iloc[0])
    assert model.intercept_ + explanation.table["effect"].sum() == pytest.approx(log_odds[0])
    assert effects.groupby("variable")["patients"].sum().sub(len(table)).abs().max() <= 5


def test_missing_values_and_unseen_levels_follow_the_stated_rule():
    measured = X["lactate"].where(np.random.default_rng(0).random(len(X)) < 0.4 + 0.4 * DIED)
    model = AdditiveClassifier().fit(X.assign(lactate=measured), DIED)
    assert model.effects_.query("kind == 'missing'")["high"].item() < -0.5
    patient = dict(X.iloc[0]) | {"age": np.nan, "ward": "new"}
    with pytest.warns(DataWarning, match="'new'"):
        effects = model.explain(patient).table.set_index("variable")["effect"]
    assert effects["age"] == effects["ward"] == 0


@pytest.mark.parametrize("kind", [AdditiveClassifier, AdditiveRegressor])
def test_a_direction_is_obeyed_even_against_the_data(kind):
    table = X.assign(smoker=X["smoker"].map({0: "no", 1: "si"}), grade=pd.qcut(X["lactate"], 4))
    directions = {"sodium": 1, "age": -1, "smoker": -1, "grade": 1, "lactate": 1}
    effects = kind(directions=directions).fit(table, DIED).effects_
    by_variable = effects.groupby("variable")["effect"]
    for name, direction in directions.items():
        assert (direction * np.diff(by_variable.get_group(name)) >= 0).all()
    spans = by_variable.max() - by_variable.min()
    assert spans["age"] < 1e-6 and spans["smoker"] < 1e-6 and spans["lactate"] > 0.2


@pytest.mark.parametrize(
    "settings, y, message",
    [
        ({"directions": {"Age": 1}}, DIED, "Did you mean 'age'"),
        ({"directions": {"age": "up"}}, DIED, r"must be 1 \(rising\) or -1"),
        ({"directions": {"ward": 1}}, DIED, "have no order"),
        ({"directions": [1, -1]}, DIED, "must be a dict"),
        ({"directions": {"age": 1}}, np.arange(3000) % 3, "needs two classes"),
        ({"n_variables": 0}, DIED, "n_variables must be a whole number"),
    ],
)
def test_a_bad_setting_is_refused_with_the_cause(settings, y, message):
    with pytest.raises(ValueError, match=message):
        AdditiveClassifier(**settings).fit(X, y)


def test_the_best_few_variables_skip_a_copy_and_are_all_that_new_rows_need():
    table = X.assign(copy=X["age"] + np.random.default_rng(0).normal(0, 5, len(X)))
    model = AdditiveClassifier(n_variables=3).fit(table, DIED)
    assert model.used_columns_ == ["age", "sodium", "lactate"]
    np.testing.assert_array_equal(
        model.predict_proba(table[model.used_columns_]), model.predict_proba(table)
    )


def test_the_curves_are_those_of_the_positive_class():
    labels = DIED.map({0: "lived", 1: "died"})
    died, lived = (AdditiveClassifier(positive=p).fit(X, labels) for p in (None, "lived"))
    assert died.positive_class_ == "died" and "Log odds of lived" in lived.explain(X[:1])
    np.testing.assert_allclose(died.effects_["effect"], -lived.effects_["effect"], atol=1e-6)
    np.testing.assert_allclose(died.predict_proba(X), lived.predict_proba(X), atol=1e-6)


def test_each_of_three_classes_stands_against_the_rest():
    y = pd.qcut(COHORT["days"], 3, ["short", "middle", "long"])
    model = AdditiveClassifier().fit(X, y)
    risks = [AdditiveClassifier().fit(X, y == c).predict_proba(X)[:, 1] for c in model.classes_]
    np.testing.assert_allclose(model.predict_proba(X), (risks / np.sum(risks, axis=0)).T)
    assert set(model.effects_["class"]) == set(y)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 88.4, 1e9]))
def test_units_row_order_and_threads_do_not_matter(seed, factor):
    table, y = mixed_table(seed, 150)
    expected = AdditiveClassifier().fit(table, y).predict_proba(table)
    scaled = table.assign(**{"number 0": (table["number 0"] + 3) * factor})
    with limit_threads(1):
        model = AdditiveClassifier().fit(scaled[::-1], np.asarray(y)[::-1])
    np.testing.assert_allclose(model.predict_proba(scaled), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::toolkit.LeakWarning")
@pytest.mark.parametrize("kind", [AdditiveClassifier, PointsClassifier])
def test_noise_gives_the_prevalence_and_separation_gives_no_certainty(kind):
    random = np.random.default_rng(0)
    noise, y = random.normal(size=(1000, 30)), random.random(1000) < 0.2
    risks = kind().fit(noise, y).predict_proba(random.normal(size=(1000, 30)))[:, 1]
    assert np.abs(risks - y.mean()).mean() < 0.03
    separated = kind().fit(noise, noise[:, 0] > 0).predict_proba(noise)
    assert ((separated > 0) & (separated < 1)).all()
    assert roc_auc_score(noise[:, 0] > 0, separated[:, 1]) > 0.99
    assert kind().fit(np.ones((1000, 2)), y).predict_proba([[1, 1]])[0, 1] == pytest.approx(
        y.mean(), abs=1e-3
    )


def test_the_scale_follows_the_errors_and_not_the_skew_of_the_outcome():
    random = np.random.default_rng(0)
    skewed_by_a_variable = 10 + 5 * X["lactate"] + random.normal(size=len(X))
    assert AdditiveRegressor().fit(X, skewed_by_a_variable).scale_ == "linear"
    whole_days = COHORT["days"] // 3
    model = AdditiveRegressor().fit(X, whole_days)
    assert model.scale_ == "log" and whole_days.min() == 0 and model.predict(X).min() >= 0
    in_hours = AdditiveRegressor().fit(X, 24 * whole_days)
    np.testing.assert_allclose(in_hours.predict(X), 24 * model.predict(X))
    assert model.explain(X[:1]).prediction == pytest.approx(model.predict(X[:1])[0])
    mean = AdditiveRegressor(scale="linear").fit(X, whole_days).predict(X).mean()
    assert mean == pytest.approx(whole_days.mean())
    assert AdditiveRegressor().fit(X, np.full(len(X), 3.0)).predict(X[:1]) == pytest.approx(3)
    with pytest.raises(ValueError, match="no logarithm"):
        AdditiveRegressor(scale="log").fit(X, X["noise"] + DIED)


def test_memory_does_not_grow_with_rows_times_coefficients_or_with_levels():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(30_000, 10))).add_prefix("x")
    table["code"] = pd.Categorical(random.zipf(1.2, 30_000) % 5000)
    y = random.random(30_000) < expit(table["x0"])
    AdditiveClassifier().fit(table[:100].drop(columns="code"), y[:100])  # loads the compiled code
    tracemalloc.start()
    model = AdditiveClassifier().fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 8 * table.size and (model.effects_["variable"] == "code").sum() <= 100


@pytest.mark.needs("physionet2012")
def test_on_physionet_the_models_carry_over_from_set_a_to_set_b():
    a, b = datasets.fetch_physionet2012("a"), datasets.fetch_physionet2012("b")
    for model, least in [(AdditiveClassifier(), 0.858), (PointsClassifier(), 0.825)]:
        risks = model.fit(a.X, a.y == "died").predict_proba(b.X)[:, 1]
        assert roc_auc_score(b.y == "died", risks) >= least
    days, later = a.frame["hospital_days"].dropna(), b.frame["hospital_days"].dropna()
    predicted = AdditiveRegressor().fit(a.X.loc[days.index], days).predict(b.X.loc[later.index])
    assert np.abs(later - predicted).mean() < 0.92 * np.abs(later - days.median()).mean()


@pytest.mark.parametrize("kind", [AdditiveClassifier, AdditiveRegressor])
def test_copies_of_a_patients_row_add_no_evidence(kind):
    # Every level is a knot in both tables, so that only the likelihood can differ.
    few_values = X[["ward", "smoker"]].assign(age=X["age"] // 20)[:400]
    y = DIED[:400] if kind is AdditiveClassifier else COHORT["lactate"].fillna(2)[:400] + DIED[:400]
    patients = np.arange(400).repeat(4)
    copies = few_values.iloc[patients], y.iloc[patients]
    once = kind().fit(few_values, y).effects_
    grouped = kind().fit(*copies, groups=patients).effects_
    columns = ["effect", "low", "high"]
    np.testing.assert_allclose(grouped[columns], once[columns], atol=1e-3)
    ungrouped = kind().fit(*copies).effects_
    assert (ungrouped["high"] - ungrouped["low"]).mean() < 0.9 * (once["high"] - once["low"]).mean()


@pytest.mark.parametrize("model", [AdditiveClassifier(), PointsClassifier(), RiskTreeClassifier()])
def test_repeated_rows_of_noise_give_no_confident_risks(model):
    noise, y = mixed_table(0, 300, n_numeric=8)
    patients = np.arange(300).repeat(6)
    copies = noise.iloc[patients], y[patients]
    new, _ = mixed_table(1, 1000, n_numeric=8)
    with_ids = model.fit(*copies, groups=patients).predict_proba(new)[:, 1].std()
    without_ids = model.fit(*copies).predict_proba(new)[:, 1].std()
    assert with_ids < without_ids
