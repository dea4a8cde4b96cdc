import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from tests.regression.against_r import cohort
from toolkit import DataWarning, charts, datasets
from toolkit.regression import PointsClassifier
from toolkit.regression._design import Design
from toolkit.regression._items import Imitation, _roundest

COHORT = cohort()
X, DIED = COHORT.drop(columns=["died", "days"]), COHORT["died"]


def applies(answer, value, levels):
    """Read one box of the printed card as a person would."""
    if pd.isna(value) or answer == "missing":
        return pd.isna(value) and answer == "missing"
    if answer in ("no (0)", "yes (1)"):
        return value == int(answer[-2])
    if levels is not None:
        word = {True: "yes", False: "no"}.get(value, value)
        if span := re.fullmatch("from (.*) to (.*)", answer):
            return levels.index(span[1]) <= levels.index(word) <= levels.index(span[2])
        return word in answer.split(" or ")
    low = re.match(r"(?:≥ )?(-?[\d.]+)", answer)
    high = re.search(r"< (-?[\d.]+)", answer)
    return (not low or value >= float(low[1])) and (not high or value < float(high[1]))


def totals_by_hand(model, table):
    totals = pd.Series(0, table.index)
    for name, boxes in model.bands_.groupby("variable"):
        levels = None
        if table[name].dtype.kind not in "if":
            levels = table[name].astype("category").cat.categories.tolist()
        for row, value in table[name].items():
            ticked = [n for _, answer, n in boxes.to_numpy() if applies(answer, value, levels)]
            if not ticked:
                ticked = boxes.loc[boxes["answer"] == "any other known level", "points"]
            (points,) = ticked
            totals[row] += points
    return totals


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 20), st.sampled_from([np.float32, float]))
def test_adding_up_the_card_by_hand_gives_exactly_the_prediction(seed, n_items, precision):
    random = np.random.default_rng(seed)
    grades = pd.qcut(X["age"], 6, labels=list("uvwxyz"))
    table = X.drop(columns="age").assign(
        grade=grades,
        lactate=X["lactate"].round(1).astype(precision),
        sodium=X["sodium"].round(),
        site=np.where(
            DIED & (random.random(3000) < 0.2), "k", random.choice(list("klmnopq"), 3000)
        ),
        shock=pd.array(random.random(3000) < 0.2 + 0.2 * DIED, "boolean"),
    )
    table = table.mask(random.random(table.shape) < 0.1 * (seed % 2))
    model = PointsClassifier(n_items).fit(table, DIED)
    new = table[:120].mask(random.random((120, table.shape[1])) < 0.1)
    totals = totals_by_hand(model, new.assign(lactate=new["lactate"].astype(float).round(1)))
    assert model.points(new).tolist() == totals.tolist()
    risks = model.risks_.set_index("total")["risk"]
    assert model.predict_proba(new)[:, 1].tolist() == risks[totals].tolist()
    assert model.explain(new.iloc[[0]]).table["points"].sum() == totals[0]
    assert 0 < len(model.card_) <= n_items and model.card_["points"].between(1, 5).all()
    assert risks.is_monotonic_increasing and risks.between(0, 1, "neither").all()


def test_a_score_that_made_the_data_is_found_again():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.integers(30, 95, 20_000),
            "shock": random.integers(0, 2, 20_000),
            "ward": random.choice(["a", "b", "c"], 20_000),
            "noise": random.normal(size=20_000),
        }
    )
    total = 2 * (table["age"] >= 70) + 3 * table["shock"] + (table["ward"] == "b")
    model = PointsClassifier(3).fit(table, random.random(20_000) < expit(0.6 * total - 3))
    assert model.card_["item"].tolist() == ["age ≥ 70", "shock is yes (1)", "ward is b"]
    assert model.card_["points"].tolist() == [2, 3, 1]
    np.testing.assert_allclose(model.risks_["risk"], expit(0.6 * np.arange(7) - 3), atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_comes_close_to_the_best_of_all_subsets(seed):
    random = np.random.default_rng(seed)
    answers = (random.normal(size=(12, 500)) + random.normal(size=500) > 0).astype(float)
    log_odds = random.normal(size=12) @ answers / 2
    bases = [np.ones((1, 1)), *[np.array([[0.0], [1.0]])] * 12]
    imitation = Imitation(Design(np.vstack([np.zeros(500), answers]), bases), log_odds)

    def error(items):
        columns = np.vstack([np.ones(500), answers[np.array(items) - 1]]).T
        root = np.sqrt(imitation.weights)
        return np.linalg.lstsq(columns * root[:, None], log_odds * root)[1].item()

    assert error(imitation.choose(4)) < 1.02 * min(map(error, combinations(range(1, 13), 4)))


@settings(derandomize=True)
@given(st.floats(-1e12, 1e12), st.floats(1e-3, 1e6))
def test_a_threshold_lies_in_its_range_and_has_no_needless_digits(low, width):
    threshold = _roundest(low, low + width)
    assert low < threshold <= (low + width) + 1e-7 * abs(threshold)
    assert round(threshold, 1 - int(np.floor(np.log10(width)))) == threshold


def test_dates_and_durations_have_thresholds_in_days():
    table = pd.DataFrame(
        {
            "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(X["age"] * 10, "D"),
            "waited": pd.to_timedelta(X["lactate"], "D"),
        }
    )
    items = " ".join(PointsClassifier(2).fit(table, DIED).card_["item"])
    assert re.fullmatch(r"admitted ≥ 20\d\d-\d\d-\d\d waited ≥ [\d.]{1,3} days", items)


def test_an_unseen_level_scores_as_missing():
    model = PointsClassifier().fit(X, DIED)
    with pytest.warns(DataWarning, match="'new'"):
        unseen = model.points(X[:3].assign(ward="new"))
    assert "ward" in model.used_columns_ and unseen.equals(model.points(X[:3].assign(ward=None)))


def test_each_of_three_classes_has_a_card():
    y = pd.qcut(COHORT["days"], 3, ["short", "middle", "long"])
    model = PointsClassifier(4).fit(X, y)
    risks = model.risks_.set_index(["class", "total"])["risk"]
    found = np.array([risks[label][totals] for label, totals in model.points(X).items()]).T
    np.testing.assert_allclose(model.predict_proba(X), found / found.sum(axis=1, keepdims=True))
    assert "risk of long" in charts.points_card(model, label="long").title.text


@pytest.mark.parametrize("n_items", [10, 20])
def test_the_printed_card_fits_a_page_and_has_every_digit_of_the_risks(n_items):
    icu = datasets.make_icu(2000)
    model = PointsClassifier(n_items).fit(icu.X, icu.y)
    drawing = charts.to_svg(charts.points_card(model, icu.dictionary))
    width, height = map(int, re.search(r'width="(\d+)" height="(\d+)"', drawing).groups())
    assert width <= 718 and height <= 980  # A4's width and Letter's height, less 1 cm margins
    printed = {float(text) for text in re.findall(r">([\d.]+)</text>", drawing)}
    assert {round(100 * risk, 10) for risk in model.risks_["risk"]} <= printed
    assert "Simulated" in drawing and "…" not in drawing
