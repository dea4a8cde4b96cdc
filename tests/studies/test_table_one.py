from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from toolkit import studies
from toolkit.studies.characteristics import DIFFERENCE


def cohort(n=120):
    random = np.random.default_rng(0)
    arm = pd.Series(random.choice(["control", "treated"], n))
    table = pd.DataFrame(
        {
            "age": random.normal(60 + 5 * (arm == "treated"), 10).round(),
            "diabetes": (random.random(n) < 0.2 + 0.2 * (arm == "treated")).astype(int),
            "ward": random.choice(["east", "north", "west"], n),
        }
    )
    table.loc[:9, "age"] = np.nan
    return table, arm


def test_numbers_flags_and_every_level():
    X, arm = cohort()
    table = studies.table_one(X, arm).table
    treated = X[arm == "treated"]
    column = table[f"treated (n = {len(treated)})"]
    assert column["age"].item() == "{:g} ({:g} to {:g})".format(
        *treated["age"].quantile([0.5, 0.25, 0.75])
    )
    n = treated["diabetes"].sum()
    assert column["diabetes"].to_dict() == {"yes": f"{n} ({n / len(treated):.1%})"}
    expected = {
        k: f"{n} ({n / len(treated):.1%})" for k, n in treated["ward"].value_counts().items()
    }
    assert column["ward"].to_dict() == expected
    assert table["Missing"].dropna().tolist() == [10, 0, 0] and "p" not in table


@pytest.mark.parametrize(
    "yes, no", [(1, 0), (1.0, 0.0), (True, False), ("Yes", "No"), ("y", "n"), ("1", "0")]
)
def test_a_flag_is_counted_however_it_is_written(yes, no):
    X = pd.DataFrame({"diabetes": [yes] * 20 + [no] * 80 + [None] * 7}).infer_objects()
    assert studies.table_one(X).table.to_numpy().tolist() == [["20 (20.0%)", 7]]


def test_no_exponents_and_other_kinds_of_column():
    n = np.arange(41)
    X = pd.DataFrame(
        {
            "platelets": 291_000.0 + 1000 * (n % 21 - 10),
            "troponin": 1e-5 * (n % 5 + 1),
            "sex": n % 2 + 1,
            "wait": pd.to_timedelta(n % 5, "D"),
            "day": pd.Timestamp("2020-03-02") + pd.to_timedelta(n % 5, "D"),
            "empty": None,
        }
    )
    assert studies.table_one(X).table.iloc[:, 0].tolist() == [
        "291,000 (286,000 to 296,000)",
        "0.00003 (0.00002 to 0.00004)",
        "21 (51.2%)",
        "20 (48.8%)",
        "2 (1 to 3)",
        "2020-03 (2020-03 to 2020-03)",
        "–",
    ]


def test_standardised_differences_and_tests():
    """From R 4.5: Yang and Dalton's formula by mahalanobis, kruskal.test and chisq.test."""
    X, arm = cohort()
    table = studies.table_one(X, arm, p_values=True).table.dropna()
    np.testing.assert_allclose(table[DIFFERENCE], [0.55701424, 0.022429476, 0.19685024], rtol=1e-6)
    np.testing.assert_allclose(table["p"], [0.0050383658, 0.90277084, 0.5650074], rtol=1e-6)
    few = studies.table_one(X[["diabetes"]][:14], arm[:14], p_values=True).table["p"].item()
    assert few == pytest.approx(stats.fisher_exact(pd.crosstab(X["diabetes"], arm[:14])).pvalue)


def test_labels_ids_and_rows_with_no_group():
    X, arm = cohort()
    X["name"] = [f"Secret {k}" for k in range(len(X))]
    X.attrs["labels"] = {"age": "Age (years)", "ward": "Place", "diabetes": "Place"}
    result = studies.table_one(X, arm.mask(arm.index < 8))
    assert result.table.index.unique(0).tolist() == [
        "Age (years)",
        "Place ['diabetes']",
        "Place ['ward']",
    ]
    assert "(missing) (n = 8)" in result.table and "Secret" not in repr(result)


def from_counts(counts):
    rows = [(f"level {i}", f"group {j}") for (i, j), n in np.ndenumerate(counts) for _ in range(n)]
    table = pd.DataFrame(rows, columns=["x", "y"])
    return table[["x"]], table["y"]


def shown_counts(shared):
    texts = shared.filter(like="(n = ")
    return texts.map(lambda text: np.nan if text == "–" else int(text.split()[0])).to_numpy(float)


@given(st.lists(st.tuples(*[st.integers(0, 14)] * 2), min_size=2, max_size=4))
def test_no_small_count_is_shown_or_can_be_worked_out(rows):
    counts = np.array([*rows, (5, 6)])
    shared = studies.table_one(*from_counts(counts), groups=False).shared
    shown = shown_counts(shared)
    assert not ((shown > 0) & (shown < 5)).any()
    is_hidden = np.isnan(shown[:, 1])
    if is_hidden.any():
        # Try every table that fits the totals: each hidden count has at least five solutions.
        totals = shown[is_hidden, 0].astype(int)
        remainder = counts[:, 0].sum() - np.nansum(shown[:, 1])
        fits = [c for c in product(*(range(n + 1) for n in totals)) if sum(c) == remainder]
        assert all(len(set(values)) >= 5 for values in zip(*fits, strict=True))
        assert shared[DIFFERENCE].iloc[0] == "–"
    if counts.min() >= 5:
        assert (shown[:, 1:] == counts).all()


def test_a_rare_level_or_group_is_not_even_named():
    X, y = from_counts(np.array([[30, 20, 1], [25, 25, 1], [1, 1, 0]]))
    result = studies.table_one(X, y, groups=False)
    assert "level 2" not in repr(result) and "group 2" not in repr(result)
    assert result.table.at[("x", "level 2"), "All (n = 104)"] == "2 (1.9%)"
    for flags in ([1] * 3 + [0] * 101, [0] * 3 + [1] * 101):
        assert np.isnan(shown_counts(studies.table_one(pd.DataFrame({"f": flags}), y).shared)).all()


def test_many_rows_of_one_patient_are_still_one_patient():
    patients = np.arange(200) // 10
    X = pd.DataFrame(
        {"hiv": patients == 0, "level": np.where(patients < 2, np.arange(200), np.nan)}
    )
    result = studies.table_one(X, groups=patients)
    assert result.shared.iloc[:, 0].tolist() == ["–", "–"] and "200 rows from 20" in result.summary
    with pytest.raises(ValueError, match="p values would be too small"):
        studies.table_one(X, patients % 2, patients, p_values=True)


def test_no_lone_patient_is_given_away():
    table = pd.DataFrame({"hiv": ["yes"] + ["no"] * 59})
    table["sex"] = [*"FMMMMM", *"FM" * 27]
    table["ward"] = [*"aaaaaa", *"ab" * 27]
    shared = studies.table_one(table, [1] * 6 + [0] * 54).shared
    assert shared.iloc[:, :3].to_numpy().tolist() == [
        ["–", "–", "–"],
        ["28 (46.7%)", "–", "–"],
        ["32 (53.3%)", "–", "–"],
        ["33 (55.0%)", "27 (50.0%)", "6 (100.0%)"],
        ["27 (45.0%)", "27 (50.0%)", "0 (0.0%)"],
    ]


def test_a_dose_that_few_patients_get_counts_those_who_get_it():
    doses = [0.0] * 90 + list(np.linspace(0.1, 1, 10)) + [0.0] * 80 + [0.2, 0.5] * 10
    arm = ["control"] * 100 + ["treated"] * 100
    table = studies.table_one(pd.DataFrame({"dose": doses}), arm).shared.loc["dose"]
    assert table.iloc[:, :3].T.to_dict("list") == {
        "median (quartiles)": ["0 (0 to 0)"] * 3,
        "other than 0": ["30 (15.0%)", "10 (10.0%)", "20 (20.0%)"],
    }


def test_a_dose_that_under_five_patients_get_is_withheld():
    result = studies.table_one(pd.DataFrame({"dose": [0.0] * 97 + [0.2, 0.5, 0.7]}))
    assert result.table.at[("dose", "other than 0"), "All (n = 100)"] == "3 (3.0%)"
    assert result.shared.at[("dose", "other than 0"), "All (n = 100)"] == "–"
