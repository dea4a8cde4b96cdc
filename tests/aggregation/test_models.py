from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from toolkit import datasets, evaluation, fuzzy, relevance
from toolkit.aggregation import Genetic, WOWAClassifier, WOWARegressor, orness, orness_weights, wowa
from toolkit.tables.checks import DataWarning

DATA, EXPERT = datasets.make_apnea(), datasets.apnea_expert()


def fitted(data=DATA, X=None, **options):
    return WOWAClassifier(**EXPERT | {"positive": "apnea"} | options).fit(
        data.X if X is None else X, data.y
    )


def test_an_experts_model_is_wowa_and_a_logistic_line():
    expert = datasets.apnea_expert(8)
    model, values = (
        fitted(**expert, learner=None),
        fuzzy.FREQUENCY.value(DATA.X[list(expert["curves"])]) / 5,
    )
    scores = wowa(values, expert["importance"], curves=expert["curves"])
    np.testing.assert_allclose(model.scores(DATA.X), scores)
    line = LogisticRegression(C=500, tol=1e-9).fit(scores.to_frame(), DATA.y)
    given = pd.Series(expert["importance"])
    half = values.notna() @ given >= given.sum() / 2  # the rest are drawn toward the average
    assert (~half).sum() == 1
    np.testing.assert_allclose(
        model.predict_proba(DATA.X)[half], line.predict_proba(scores.to_frame())[half], atol=1e-4
    )
    assert ((model.predict(DATA.X) == "apnea") == (scores >= model.cut_))[half].all()
    number = WOWARegressor(**expert, learner=None).fit(DATA.X, DATA.frame["ahi"])
    line = LinearRegression().fit(scores.to_frame(), DATA.frame["ahi"])
    np.testing.assert_allclose(
        number.predict(DATA.X)[half], line.predict(scores.to_frame())[half], atol=0.2
    )


def test_the_optimiser_recovers_known_weights_curves_and_directions():
    X, p = np.random.default_rng(0).random((3000, 4)), [0.4, 0.3, 0.2, 0.1]
    y = wowa(abs([0, 1, 0, 0] - X), p, orness_weights(0.7, 4), curves="HLEM")
    model = WOWARegressor(shrinkage=0, ranges=[(0, 1)] * 4).fit(X, y)
    assert model.directions_.tolist() == [1, -1, 1, 1]
    np.testing.assert_allclose(model.importance_, p, atol=0.01)
    np.testing.assert_allclose(
        model.curves_[:2], [[0.1, 0.1, 0.2, 0.3, 0.3], [0.3, 0.3, 0.2, 0.1, 0.1]], atol=0.01
    )
    assert orness(model.weights_) == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("kind, y", [(WOWAClassifier, DATA.y), (WOWARegressor, DATA.frame["ahi"])])
def test_the_gradient_is_the_losss(kind, y):
    with mock.patch.object(optimize, "minimize", wraps=optimize.minimize) as spy:
        kind(calibrate=False).fit(DATA.version("mark").iloc[:, 4:9] + np.arange(5) / 77, y)
    loss, start = spy.call_args.args
    x = start + np.random.default_rng(0).random(len(start)) / 3
    np.testing.assert_allclose(
        loss(x)[1], optimize.approx_fprime(x, lambda x: loss(x)[0], 1e-7), atol=2e-3
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shrinkage", [0, 2, 20])
def test_the_optimiser_gets_a_loss_as_low_as_the_genetic_algorithms(seed, shrinkage):
    data, options = (
        datasets.make_apnea(random_state=seed),
        {"shrinkage": shrinkage, "calibrate": False},
    )
    for kind, y in [(WOWAClassifier, data.y == "apnea"), (WOWARegressor, data.frame["ahi"])]:
        more = {"positive": True} if kind is WOWAClassifier else {}
        best, bred = (
            kind(**EXPERT, **options, **more, learner=name).fit(data.X, y)
            for name in ("optimiser", "genetic")
        )
        assert best.loss_ <= bred.loss_ < bred.history_["best"][0] and len(bred.history_) == 201


def test_the_genetic_algorithms_loss_is_the_log_loss():
    model = fitted(learner=Genetic(80, 15, mutation=0.05), shrinkage=0, calibrate=False)
    chances = np.where(DATA.y == "apnea", *model.predict_proba(DATA.X).T)
    steepness = 0.001 * model.fit_.line.slope**2 / 154
    assert model.loss_ == pytest.approx(-np.log(chances).mean() + steepness)
    assert model.history_["best"].is_monotonic_decreasing and len(model.history_) == 16


def test_shrinkage_leads_from_the_data_to_the_expert():
    theirs = fitted(learner=None).importance_
    apart = [abs(fitted(shrinkage=s).importance_ - theirs).sum() for s in (0, 2, 50, 1e6)]
    assert apart == sorted(apart, reverse=True) and apart[0] > 0.5 and apart[-1] < 1e-3


def test_probabilities_and_sensitivity_hold_for_new_patients():
    new, slopes, found = datasets.make_apnea(3000, 99), [], []
    for seed in range(12):
        data = datasets.make_apnea(random_state=seed)
        model = WOWAClassifier(positive="apnea", sensitivity=0.9).fit(data.X, data.y)
        odds = special.logit(model.predict_proba(new.X)[:, :1])
        slopes.append(LogisticRegression(C=1e6).fit(odds, new.y == "apnea").coef_[0, 0])
        found.append((model.predict(new.X)[new.y == "apnea"] == "apnea").mean())
    assert np.mean(found) == pytest.approx(0.9, abs=0.025) and 0.85 < np.median(slopes) < 1.2


def test_noise_gives_no_confident_probabilities():
    random = np.random.default_rng(0)
    X, y = random.random((80, 30)), np.arange(80) % 2
    tempered, raw = (
        WOWAClassifier(calibrate=c).fit(X, y).predict_proba(X).std() for c in (True, False)
    )
    assert tempered < 0.1 < 0.2 < raw


@pytest.mark.needs("nhanes")
def test_on_nhanes_it_is_level_with_logistic_regression():
    first, second = map(datasets.fetch_nhanes_sleep, ["2005-2006", "2007-2008"])
    ours, theirs = (
        roc_auc_score(
            second.y == "apnea", model.fit(first.X, first.y).predict_proba(second.X)[:, 0]
        )
        for model in (WOWAClassifier(), evaluation.logistic_regression())
    )
    assert ours >= 0.85 and ours > theirs - 0.003


def test_case_units_and_row_order_do_not_matter():
    X, model = DATA.X, WOWAClassifier(positive="apnea")
    texts = X.select_dtypes("category").astype(str)
    texts[::2] = texts[::2].apply(lambda cells: cells.str.upper() + " ")
    shouted = X.assign(**texts)
    expected = model.fit(X, DATA.y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(shouted), expected)
    shouted["neck"] /= 2.54
    np.testing.assert_allclose(
        model.fit(shouted[::-1], DATA.y[::-1]).predict_proba(shouted), expected, atol=0.01
    )


def test_an_unknown_answer_is_an_error_in_training_and_missing_in_new_rows():
    X = DATA.X.assign(ward=np.resize([*"abc"], 154))
    model, typo = (
        WOWAClassifier().fit(X, DATA.y),
        X.astype({"pauses": str}).replace({"pauses": {"often": "oftn"}}),
    )
    with pytest.raises(ValueError, match=r"'pauses' has 'oftn' at row 'S.*'never'"):
        WOWAClassifier().fit(typo, DATA.y)
    with pytest.warns(DataWarning, match="'pauses' has 'oftn' in 17 rows"):
        assert model.scores(typo).equals(model.scores(typo.replace({"pauses": {"oftn": None}})))
    with pytest.warns(DataWarning, match="'ward' has 'z' in 154 rows"):
        assert model.scores(X.assign(ward="z")).equals(model.scores(X.assign(ward=None)))


def test_a_patient_with_no_answers():
    model, blank = fitted(), DATA.X[:0].reindex(["nobody"])
    with pytest.warns(DataWarning, match="no answers.*'nobody'"):
        assert model.predict_proba(blank)[0, 0] == pytest.approx(105 / 154)
    assert model.scores(blank).isna().all() and model.explain({}) == "No answers, so no score."


def test_the_shares_add_up_to_the_score():
    model, row = fitted(), DATA.X.iloc[0]
    explanation = model.explain(row)
    assert explanation.table["points"].sum() == pytest.approx(model.scores(DATA.X).iloc[0])
    assert explanation.table[["share", "weight"]].sum().tolist() == pytest.approx([1, 1])
    assert (
        explanation.prediction == model.predict(DATA.X)[0]
        and "Not answered: snoring" in explanation
    )
    assert model.explain(row.dropna().to_dict()) == model.explain(row.dropna()) == explanation


def test_importance_as_a_function_sees_the_training_rows_alone():
    sizes = []
    model = WOWAClassifier(lambda X, y: sizes.append(len(X)) or {"bmi": 1}, positive="apnea")
    assert evaluation.evaluate(model, DATA.X, DATA.y, n_repeats=1).positive == "apnea"
    assert len(sizes) == 5 and max(sizes) < 125


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"importance": {"neck": -1}}, "negative"),
        ({"importance": np.zeros(28)}, "all zero"),
        ({"importance": [1, 2]}, "2 entries, for 28"),
        ({"weights": [1, 2]}, "2 entries, for 19"),
        ({"directions": {"sex": "boy"}}, "'female', 'male'"),
        ({"ranges": {"neck": (50, 30)}}, "a low and a high"),
        ({"positive": "no apnea"}, "less of 'no apnea'.*positive="),
        ({"learner": "optimizer"}, "Did you mean 'optimiser'"),
        ({"sensitivity": 90}, "sensitivity"),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'sex' has")
def test_errors_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(**options)


def test_three_classes_are_refused():
    with pytest.raises(ValueError, match="Merge them into two"):
        WOWAClassifier().fit(DATA.X, pd.qcut(DATA.frame["ahi"], 3))


def test_text_never_gets_an_alphabetical_order():
    words = DATA.X["somnolence"].map({True: "Yes", False: "No"}).astype(object)
    words[(words == "No").idxmax()] = "no"
    X = DATA.X.assign(somnolence=words)
    np.testing.assert_allclose(
        fitted(X=X, learner=None).scores(X), fitted(learner=None).scores(DATA.X)
    )
    spanish = X["snoring"].cat.rename_categories(
        ["nunca", "raro", "a veces", "a menudo", "siempre"]
    )
    with pytest.raises(ValueError, match=r"'snoring'.* have no order"):
        fitted(X=X.assign(snoring=spanish.astype(str)))


@pytest.mark.parametrize("seed", range(6))
def test_a_small_cohort_turns_neither_the_expert_nor_a_variable_with_a_slip(seed):
    small = datasets.make_apnea(45, seed)
    assert fitted(small, positive=None, learner=None).positive_ == "apnea"
    X = small.X[["neck"]].copy()
    X.loc[(small.y == "no apnea").idxmax()] = 400
    X["bmi"] = small.X["bmi"]
    assert WOWAClassifier(positive="apnea").fit(X, small.y).directions_["neck"] == 1


def test_a_sensitivity_is_for_the_class_that_is_meant():
    model = WOWAClassifier(sensitivity=0.9)
    result = evaluation.evaluate(model, DATA.X, DATA.y, positive="apnea", n_repeats=1)
    assert result.metrics.at["sensitivity", "value"] > 0.8
    with pytest.warns(DataWarning, match="for finding 'no apnea'"):
        model.fit(DATA.X, DATA.y)
    assert model.fit(DATA.X, 1 * (DATA.y == "apnea")).positive_ == 1  # although it is the commoner


def test_one_answer_gives_no_certainty():
    model = WOWAClassifier(positive="apnea").fit(DATA.X, DATA.y)
    chances = model.predict_proba(
        pd.DataFrame({"sex": ["female", "male"]}).reindex(columns=DATA.X.columns)
    )
    assert 0.4 < chances[0, 0] < chances[1, 0] < 0.9 and "on few answers" in model.explain(
        {"sex": "male"}
    )


def test_the_consensus_also_weighs_a_number():
    model = WOWARegressor(relevance.consensus_importance, learner=None).fit(
        DATA.X, DATA.frame["ahi"]
    )
    assert model.importance_.idxmax() in ("neck", "bmi", "pauses")
