import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator

from toolkit import aggregation, fuzzy
from toolkit.aggregation import CURVES, _kernels, orness, owa, weighted_mean, wowa
from toolkit.aggregation.operators import interpolating_function

PATIENTS = (
    np.array(
        [
            [6, 6, 6, 6, 6, 6, 4, 4],
            [6, 6, 6, 6, 4, 4, 2, 2],
            [8, 6, 6, 8, 6, 6, 6, 6],
            [4, 4, 6, 6, 4, 4, 2, 2],
        ]
    )
    / 10
)
P = [0.14, 0.14, 0.12, 0.11, 0.11, 0.12, 0.13, 0.13]


@st.composite
def cases(draw, missing=0.2):
    random, n = np.random.default_rng(draw(st.integers(0, 9999))), draw(st.integers(1, 40))
    values = random.random((35, n)).round(draw(st.sampled_from([1, 9])))
    values[:, 1:][random.random((35, n - 1)) < missing] = np.nan
    p, w = random.random((2, n)) * (random.random((2, n)) < 0.8)
    p[0] = w[n // 2] = 0.5
    return values, p, w / w.sum(), random.choice(list(CURVES), n)


def by_definition(row, p, w, smooth):
    row, p = row[~np.isnan(row)], p[~np.isnan(row)]
    order, points = np.argsort(-row), (np.linspace(0, 1, len(w) + 1), np.r_[0, np.cumsum(w)])
    passed = np.r_[0, np.cumsum(p[order])] / p.sum()
    return (
        np.diff(PchipInterpolator(*points)(passed) if smooth else np.interp(passed, *points))
        @ row[order]
    )


def test_check_values():
    row, weights = [0.7, 1, 0.3, 0.6], [0.4, 0.3, 0.2, 0.1]
    assert owa(row, weights) == pytest.approx(0.76)
    assert wowa(row, importance=[0.1, 0.2, 0.3, 0.4], weights=weights) == pytest.approx(0.70)
    np.testing.assert_allclose(wowa(PATIENTS, P, curves="HEEHMMLM"), [0.529, 0.3885, 0.669, 0.3325])


@pytest.mark.parametrize("literal", [False, True])
def test_both_readings_give_the_books_decisions(literal):
    assert (wowa(PATIENTS, P, curves="heehmmlm", literal=literal) > 0.5).tolist() == [
        True,
        False,
    ] * 2


@given(cases(), st.booleans())
def test_against_the_definition_in_either_memory_order(case, smooth):
    values, p, w, _ = case
    expected = [by_definition(row, p, w, smooth) for row in values]
    for table in (values, np.asfortranarray(values), pd.DataFrame(values).astype("Float64")):
        np.testing.assert_allclose(wowa(table, p, w, smooth=smooth), expected, atol=1e-12)
    assert values.flags.writeable


@given(cases(), st.booleans())
def test_it_is_bounded_monotone_and_free_of_order(case, smooth):
    values, p, w, curves = case
    plain, random = wowa(values, p, w, smooth=smooth), np.random.default_rng(0)
    assert (np.nanmin(values, axis=1) <= plain).all() and (plain <= np.nanmax(values, axis=1)).all()
    worse, order = (
        (values + random.random(values.shape) ** 9).clip(max=1),
        random.permutation(len(p)),
    )
    bent = wowa(values, p, w, curves=curves, smooth=smooth)
    assert (wowa(worse, p, w, curves=curves, smooth=smooth) >= bent - 1e-12).all()
    np.testing.assert_allclose(
        wowa(values[:, order], p[order], w, smooth=smooth), plain, atol=1e-12
    )


@given(cases(missing=0), st.booleans())
def test_it_reduces_to_owa_and_to_the_weighted_mean(case, smooth):
    values, p, w, _ = case
    np.testing.assert_allclose(
        wowa(values, weights=w, smooth=smooth), -np.sort(-values) @ w, atol=1e-12
    )
    np.testing.assert_allclose(wowa(values, p, smooth=smooth), np.average(values, 1, p), atol=1e-12)


@given(cases(missing=0))
def test_the_literal_form_by_hand_and_with_ties_treated_alike(case):
    values, p, _, curves = case
    scores, order = wowa(values, p, curves=curves, literal=True), np.arange(len(p))[::-1]
    np.testing.assert_allclose(
        wowa(values[:, order], p[order], curves=curves[order], literal=True), scores
    )
    row, weights = values[0], []
    for value, own, letter in zip(row, p, curves, strict=True):
        ends = np.array([p[row > value].sum(), p[row >= value].sum()]) / p.sum()
        rise = np.diff(np.interp(ends, np.arange(6) / 5, np.r_[0, np.cumsum(CURVES[letter])]))[0]
        weights.append(own and rise * own / p[row == value].sum())
    assert scores[0] == pytest.approx(np.average(row, weights=weights))


def test_in_the_literal_form_a_worse_answer_can_lower_the_score():
    rows = np.random.default_rng(0).uniform(0, 0.96, (500, 8))
    before, after = (
        wowa(r, P, curves="HEEHMMLM", literal=True)
        for r in (rows, rows + np.eye(8)[np.arange(500) % 8] / 25)
    )
    assert (after < before - 1e-6).any()


@given(cases())
def test_the_parts_add_up_and_give_the_slopes(case):
    values, p, w, _ = case
    p, curve = p + np.linspace(0.1, 0.2, len(p)) ** 0.5, interpolating_function(w, smooth=True)
    scores, weights, gradients = _kernels.weigh_answers(values, p, curve)
    np.testing.assert_allclose(np.nansum(weights * values, axis=1), scores, atol=1e-12)
    nudged = _kernels.scores(values, p + 1e-7 * (np.arange(len(p)) == len(p) // 2), curve)
    np.testing.assert_allclose((nudged - scores) / 1e-7, gradients[:, len(p) // 2], atol=1e-5)


def test_names_and_rows_with_no_answers():
    table = pd.DataFrame({"a": [1, None, None], "b": [0, 1, None], "c": 5.0}, [*"xyz"])
    expected = pd.Series([0.75, 1, np.nan], [*"xyz"], name="score")
    for importance in ({"b": 1, "a": 3}, pd.Series({"c": 0, "b": 1, "a": 3}), [3, 1, 0]):
        pd.testing.assert_series_equal(weighted_mean(table, importance), expected)
    assert weighted_mean(table.loc["x"], {"a": 3, "b": 1}) == pytest.approx(0.75) and np.isnan(
        wowa([None, None])
    )


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"importance": [1, -1]}, "negative"),
        ({"weights": [np.nan, 1]}, "negative or missing"),
        ({"importance": [0, 0]}, "all zero"),
        ({"weights": [0, 0]}, "all zero"),
        ({"importance": [1, 1, 1]}, "3 entries, for 2"),
        ({"weights": [1]}, "1 entries, but needs 2"),
        ({"importance": {"A": 1}}, "Did you mean 'a'"),
        ({"curves": "HX", "values": [0, 1]}, "no curve 'X'"),
        ({"curves": "HH"}, "from 0 to 1.*'b'"),
        ({"values": [[1, -np.inf]]}, "infinite"),
        ({"values": ["often", 2]}, "FREQUENCY"),
    ],
)
def test_errors_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        wowa(**{"values": pd.DataFrame({"a": [1], "b": [2]})} | options)


def test_orness_dispersion_and_quantifiers():
    weights = {word: aggregation.quantifier_weights(q, 4) for word, q in fuzzy.QUANTIFIERS.items()}
    assert [orness(weights[w]) for w in ("any", "on average", "all")] == pytest.approx([1, 0.5, 0])
    assert weights["at least half"].tolist() == [0.5, 0.5, 0, 0]
    assert aggregation.dispersion(weights["on average"]) == pytest.approx(np.log(4))
    # Fullér and Majlender, Fuzzy Sets and Systems 124:53, 2001
    assert aggregation.orness_weights(0.6, 5) == pytest.approx(
        [0.2884, 0.2353, 0.192, 0.1566, 0.1277], abs=2e-4
    )
    with pytest.raises(ValueError, match="never fall"):
        aggregation.quantifier_weights(fuzzy.triangle(0, 0.5, 1), 4)


@given(st.floats(0, 1), st.integers(2, 60))
def test_weights_have_the_orness_that_was_asked_for(wanted, n):
    assert orness(aggregation.orness_weights(wanted, n)) == pytest.approx(wanted, abs=1e-8)
