import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tests.reference import mixed_table
from toolkit import charts, clustering, studies
from toolkit.studies.description import bins
from toolkit.tables.encoding import Column


def test_a_profile_agrees_with_pandas():
    X, y = mixed_table(0, 200)
    result = studies.profile(X.assign(empty=None), y)
    table = result.table.loc[X.columns]
    np.testing.assert_allclose(table[["missing", "distinct"]], np.c_[X.isna().mean(), X.nunique()])
    counts = result.counts.query("variable == 'text 0'").pivot(
        index="bin", columns="outcome", values="rows"
    )
    np.testing.assert_equal(
        counts.to_numpy(), pd.crosstab(X["text 0"].fillna("(missing)"), y).to_numpy()
    )


@given(st.integers(0, 999), st.integers(-6, 9), st.integers(0, 3), st.sampled_from([0, 2020]))
def test_each_value_lies_in_the_bin_that_names_it(seed, power, decimals, offset):
    cells = offset + np.random.default_rng(seed).lognormal(2, size=80).round(decimals) * 10.0**power
    codes, labels = bins(*Column.learn(pd.Series(cells)))
    assert len(set(labels)) == len(labels) <= 16
    for value, code in zip(cells, codes, strict=True):
        match labels[code].replace("<", "").split():
            case ["under", high]:
                assert value < float(high)
            case [low, "or", "more"]:
                assert value >= float(low)
            case [low, "to", high]:
                assert float(low) <= value < float(high)
            case [own]:
                assert value == pytest.approx(float(own))


@pytest.mark.filterwarnings("ignore::toolkit.tables.leaks.LeakWarning")
def test_every_type_is_drawn_and_no_name_gets_into_the_picture():
    n = np.arange(60)
    X = pd.DataFrame({"name": [f"Private {k}" for k in n], "flag": n % 2 == 0, 7: n % 7})
    X["day"], X["wait"] = pd.date_range("2020", periods=60), pd.to_timedelta(n, "h")
    result = studies.profile(X, n**2)
    assert result.positive == "over 1936" and result.table.at["day", "typical"].startswith(
        "2020-01-30"
    )
    pictures = charts.distributions(result), charts.contrast(studies.contrast(X, n < 9))
    assert "Private" not in repr(result) + json.dumps([each.to_dict() for each in pictures])


@given(st.integers(0, 999), st.integers(1, 100), st.floats(0.03, 0.5))
def test_the_tests_are_scipys_and_the_correction_holms(seed, size, share):
    X = pd.DataFrame(np.random.default_rng(seed).random((200, 4)) < share)
    X.iloc[-1], inside, p = True, np.arange(200) < size, []
    for name in X:
        counts = pd.crosstab(inside, X[name])
        plain = stats.chi2_contingency(counts, correction=False)
        p.append(
            plain.pvalue
            if plain.expected_freq.min() >= 5 - 1e-9
            else stats.fisher_exact(counts).pvalue
        )
    table = studies.contrast(X.assign(constant=1), inside).loc[X.columns]
    with patch("gc.collect"):  # statsmodels calls it each time, which takes longer than the test
        np.testing.assert_allclose(table["p_adjusted"], multipletests(p, method="holm")[1])


def test_a_gap_is_not_a_no():
    diabetes = pd.array([True] * 20 + [False] * 80 + [True] * 60 + [None] * 140 + [False] * 100)
    row = studies.contrast(pd.DataFrame({"d": diabetes[:160]}), np.arange(160) < 100).loc["d"]
    assert [row["subgroup"], row["rest"]] == ["20% yes", "100% yes"]
    row = studies.contrast(pd.DataFrame({"d": diabetes}), np.arange(400) < 100).loc["d"]
    assert [row["subgroup"], row["rest"]] == ["0% missing", "47% missing"]


@pytest.mark.parametrize("n", [8, 25])
def test_names_stay_out_of_the_pictures_of_a_small_table_too(n):
    X = mixed_table(0, n, missing=0)[0].assign(name=[f"Private {k}" for k in range(n)])
    pictures = [
        charts.distributions(studies.profile(X)),
        charts.component_planes(clustering.SOM().fit(X)),
        charts.fuzzy_clusters(clustering.FuzzyCMeans().fit(X), X),
    ]
    assert "Private" not in json.dumps([each.to_dict() for each in pictures]).title()
