"""The formulas that choose a split, against Quinlan's worked example and SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from toolkit.trees._criteria import (
    conditional_entropy,
    entropy,
    gain_ratio,
    information_gain,
    split_info,
)


@numba.njit  # not cached, so that it follows edits to the formulas
def criteria(table, known, branch_weights, weight):
    before = entropy(known)
    known_weight = known.sum()
    gain = information_gain(before, conditional_entropy(table, known_weight), known_weight / weight)
    information = split_info(branch_weights, weight)
    return before, gain, information, gain_ratio(gain, information)


def score(table, missing=0.0):
    table = np.array(table, dtype=float)
    return criteria(table, table.sum(axis=0), table.sum(axis=1), table.sum() + missing)


def test_outlook_in_quinlans_weather_table():
    assert score([[2, 3], [4, 0], [3, 2]]) == pytest.approx([0.940, 0.247, 1.577, 0.156], abs=1e-3)


def test_outlook_with_one_value_missing():
    expected = [0.961, 0.199, 1.809, 0.110]
    assert score([[2, 3], [3, 0], [3, 2]], missing=1) == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 10_000), st.integers(2, 6), st.integers(2, 5), st.sampled_from([0, 0.5, 400]))
def test_the_criteria_are_scipys_entropies(seed, n_branches, n_classes, missing):
    random = np.random.default_rng(seed)
    table = random.choice([0, 0.3, 1, 7, 255, 256, 1234.5], (n_branches, n_classes))
    table[:, 0] += 1
    sizes = table.sum(axis=1)
    before = stats.entropy(table.sum(axis=0), base=2)
    after = np.average(stats.entropy(table, base=2, axis=1), weights=sizes)
    gain = (before - after) * sizes.sum() / (sizes.sum() + missing)
    information = stats.entropy([*sizes, missing], base=2)
    expected = [before, gain, information, gain / information]
    assert score(table, missing) == pytest.approx(expected, abs=1e-9)
