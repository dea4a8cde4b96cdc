import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.regression.against_r import cohort, recorded
from toolkit import DataWarning
from toolkit.regression import odds_ratios

COHORT = cohort()
X, DIED = COHORT[["age", "bmi", "ward", "smoker"]], COHORT["died"]
ADJUSTED = ["value", "low", "high", "p"]


def test_crude_and_adjusted_ratios_equal_those_of_rs_glm():
    result = odds_ratios(X, DIED, units={"age": 10}, references={"ward": "c"})
    table = result.table
    terms = ["age, per 10", "bmi", "ward = a against c", "ward = b against c", "smoker"]
    assert table.index.tolist() == terms
    np.testing.assert_allclose(table[ADJUSTED], recorded("adjusted"), rtol=1e-4)
    crude = table[["crude", "crude_low", "crude_high", "crude_p"]]
    np.testing.assert_allclose(crude, recorded("crude"), rtol=1e-4)
    n_missing = X["bmi"].isna().sum()
    assert result.n_rows == 3000 - n_missing == table.at["bmi", "crude_rows"]
    assert (
        f"leave out {n_missing} rows" in repr(result) and table.at["smoker", "crude_rows"] == 3000
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(4, 200), min_size=4, max_size=4))
def test_a_two_by_two_table_gives_woolfs_interval(counts):
    a, b, c, d = counts
    exposed = pd.DataFrame({"exposed": np.repeat([True, True, False, False], counts)})
    row = odds_ratios(exposed, np.repeat([1, 0, 1, 0], counts)).table.iloc[0]
    margin = 1.959964 * np.sqrt(sum(1 / count for count in counts))
    expected = a * d / (b * c) * np.exp([0, -margin, margin])
    np.testing.assert_allclose(row[["value", "low", "high"]], expected, rtol=1e-5)


def test_separation_is_named_and_spares_the_other_terms():
    ward = X["ward"].mask((DIED == 0) & (X.index < 30), "day case")
    with pytest.warns(DataWarning, match="Separation: 'ward = day case against a'"):
        result = odds_ratios(X.assign(ward=ward), DIED)
    assert result.separated == ["ward = day case against a"] and "no estimate" in repr(result)
    row = result.table.loc[result.separated[0]]
    assert row["value"] == row["crude"] == 0 and row[["low", "high", "p"]].isna().all()
    without = odds_ratios(X[ward != "day case"], DIED[ward != "day case"]).table[ADJUSTED]
    np.testing.assert_allclose(result.table.loc[without.index, ADJUSTED], without, rtol=1e-4)


def test_terms_that_separate_only_together_keep_their_crude_ratios():
    table = COHORT[["age", "sodium"]][:300]
    with pytest.warns(DataWarning, match="Separation in the adjusted model"):
        result = odds_ratios(table, table["age"] + 4 * table["sodium"] > 615)
    assert result.table["value"].isna().all() and (result.table["crude_low"] > 1).all()


def test_a_redundant_term_and_too_few_complete_rows_are_explained():
    with pytest.warns(DataWarning, match="'months' is constant or can be worked out"):
        table = odds_ratios(X.assign(months=12 * X["age"]), DIED).table
    np.testing.assert_allclose(table[ADJUSTED][:-1], odds_ratios(X, DIED).table[ADJUSTED])
    with pytest.warns(DataWarning, match="no adjusted ratios: the 0 rows"):
        table = odds_ratios(X.assign(age=X["age"].where(X["bmi"].isna())), DIED).table
    assert table["value"].isna().all() and table["crude"].notna().all()


def test_repeated_rows_of_a_patient_do_not_narrow_the_intervals():
    rows = np.repeat(np.arange(300), 4)
    table, y = X[["age", "smoker"]].iloc[rows].reset_index(drop=True), DIED.to_numpy()[rows]
    result = odds_ratios(table.assign(patient=rows), y)
    theirs = sm.Logit(y, sm.add_constant(table)).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": rows}
    )
    np.testing.assert_allclose(result.table[["low", "high"]], np.exp(theirs.conf_int()[1:]), 1e-3)
    assert "1,200 rows from 300 patients" in result.summary


def test_the_positive_class_is_stated_and_can_be_named():
    labels = DIED.map({0: "lived", 1: "died"})
    died, lived = odds_ratios(X, labels), odds_ratios(X, labels, positive="lived")
    assert died.positive == "died" and "of 'lived'" in lived.summary
    np.testing.assert_allclose(died.table["value"], 1 / lived.table["value"])
    assert "against all other classes" in odds_ratios(X, np.arange(3000) % 3).summary


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"units": {"ward": 2}}, "no numeric column 'ward'"),
        ({"units": {"age": 0}}, "The unit of 'age' must be a number"),
        ({"references": {"ward": "C"}}, "Did you mean 'c'"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        odds_ratios(X, DIED, **settings)


def test_types_names_ids_and_constant_columns_do_not_change_the_ratios():
    awkward = X.astype({"age": "Float64", "ward": "category", "smoker": "Int64"})
    awkward = awkward.set_axis(["<b>", 7, "año", ("a", 1)], axis=1).set_axis(["same"] * len(X))
    awkward = awkward.assign(constant=1, empty=None, chart=[f"H{row}" for row in range(len(X))])
    result = odds_ratios(awkward, DIED.to_numpy())
    np.testing.assert_allclose(result.table, odds_ratios(X, DIED).table)
    assert result.table.index[:2].tolist() == ["<b>", 7] and "'chart'" in result.summary
