import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score

from toolkit import fuzzy
from toolkit.fuzzy import AHI, FREQUENCY

X = np.linspace(-12, 12, 241)
corners = st.lists(st.integers(-10, 10), min_size=4, max_size=4, unique=True).map(sorted)


@given(corners)
def test_shapes_by_their_definitions(c):
    np.testing.assert_allclose(fuzzy.trapezoid(*c)(X), np.interp(X, c, [0, 1, 1, 0]), atol=1e-12)
    np.testing.assert_allclose(
        fuzzy.triangle(*c[:3])(X), np.interp(X, c[:3], [0, 1, 0]), atol=1e-12
    )
    t = ((X - c[0]) / (c[1] - c[0])).clip(0, 1)
    s = np.where(t < 0.5, 2 * t**2, 1 - 2 * (1 - t) ** 2)
    np.testing.assert_allclose(fuzzy.zadeh_s(*c[:2])(X), s, atol=1e-12)
    np.testing.assert_allclose(fuzzy.bell(*c)(X), s - fuzzy.zadeh_s(*c[2:])(X), atol=1e-12)
    assert fuzzy.zadeh_s(c[0], c[3], crossover=c[1])([c[0], c[1], c[3]]).tolist() == [0, 0.5, 1]


@given(corners, corners)
def test_operations_and_hedges(one, other):
    a, b = fuzzy.trapezoid(*one), fuzzy.bell(*other)
    x, y = a(X), b(X)
    for made, expected in [
        (a & b, np.minimum(x, y)),
        (a | b, np.maximum(x, y)),
        (~a, 1 - x),
        (fuzzy.union(a, b, rule="product"), x + y - x * y),
        (fuzzy.union(a, b, rule="lukasiewicz"), np.minimum(x + y, 1)),
        (fuzzy.hedge("very", a), x**2),
        (fuzzy.hedge("more or less", a), x**0.5),
    ]:
        np.testing.assert_allclose(pickle.loads(pickle.dumps(made))(X), expected, atol=1e-12)
        assert np.isnan(made(np.nan))


@pytest.mark.parametrize(
    "variable",
    [
        FREQUENCY,
        AHI,
        fuzzy.parmenidean("short", "long", 0, 30, 7, True),
        fuzzy.partition([*"abc"], [2, 3], 0, 1, 5),
    ],
    ids=repr,
)
def test_memberships_sum_to_1_and_values_rise(variable):
    marks = np.linspace(variable.low, min(variable.high, 150), 401)
    np.testing.assert_allclose(variable.memberships(marks).sum(axis=1), 1)
    values = variable.value(marks)
    assert values.is_monotonic_increasing and values.iloc[[0, -1]].tolist() == [
        1,
        len(variable.sets),
    ]


def test_the_books_mark():
    assert FREQUENCY.memberships(2.7).tolist() == pytest.approx([0, 0.3, 0.7, 0, 0])
    assert FREQUENCY.value(2.7) == 2.7 and FREQUENCY.label(2.7) == "sometimes"
    assert AHI.label([2, 10, 30, 60]).tolist() == ["none", "slight", "moderate", "high"]


def test_ticks_in_any_case_marks_and_blanks_in_one_column():
    answers = pd.Series([" OFTEN", "Never", 2.5, "4.2", "", None], [*"uvwxyz"], name="snoring")
    np.testing.assert_equal(FREQUENCY.value(answers).to_numpy(), [4, 1, 2.5, 4.2, np.nan, np.nan])
    assert FREQUENCY.label(answers).isna().tolist() == [False] * 4 + [True] * 2
    for wrong, cause in [("oftn", "'snoring' has 'oftn' at row 'y'"), (0, "mark of 0 at row 'y'")]:
        with pytest.raises(ValueError, match=cause):
            FREQUENCY.value(answers.replace("", wrong).to_frame())


def test_the_partner_check_by_hand():
    own = pd.DataFrame({"a": ["never", "often", None], "b": ["rarely", None, "always"]}, [*"xyz"])
    partner = pd.DataFrame({"a": ["always", "sometimes"], "b": [1, 2.0]}, [*"yx"])
    patients, questions, merged = fuzzy.partner_check(own, partner)
    np.testing.assert_equal(patients.to_numpy(), [[2, 1, 0.75], [1, 0, 0.75], [0, 0, np.nan]])
    assert questions["bias"].tolist() == [1.5, 0]
    np.testing.assert_equal(merged.to_numpy(), [[2, 2], [4.5, 1], [np.nan, 5]])


def test_a_hard_cut_gives_the_usual_sensitivity_and_a_soft_one_the_mean_over_cuts():
    random = np.random.default_rng(0)
    ill = random.random(300) < 0.4
    result = random.normal(ill * 1.0)

    def crisp(cut):
        return [recall_score(ill, result >= cut, pos_label=side) for side in (True, False)]

    def figures(*ends):
        return fuzzy.sensitivity_specificity(result, ill, fuzzy.trapezoid(*ends, np.inf, np.inf))[
            :2
        ].tolist()

    assert figures(0.5, 0.5) == pytest.approx(crisp(0.5))
    assert figures(0, 1) == pytest.approx(
        np.mean([crisp(c) for c in np.arange(0.01, 1, 0.02)], 0), abs=1e-3
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: fuzzy.triangle(3, 2, 1),
        lambda: fuzzy.zadeh_s(1, 2, 5),
        lambda: fuzzy.partition([*"abc"], [2, 3], 4, 0, 9),
    ],
)
def test_points_out_of_order_are_refused(call):
    with pytest.raises(ValueError, match="ris"):
        call()
