import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import distances, tables
from toolkit.datasets import make_microcalcifications
from toolkit.flattening import METHODS, REDUCED_ATTRIBUTES, flatten


@pytest.fixture
def visits():
    return pd.DataFrame(
        {
            "patient": ["b", "a", "a", "a", "b", "c"],
            "day": [2, 3, 1, 2, 1, 1],
            "area": [4.0, 1.0, 9.0, 2.0, np.nan, np.nan],
            "shape": ["rod", "rod", "round", "round", "dot", None],
            "diagnosis": ["ill", "well", "well", None, "ill", "well"],
        }
    )


def with_patients(table, size=5):
    X, _ = table
    ids = np.random.default_rng(0).integers(1 + len(X) // size, size=len(X))
    return X.assign(patient=ids, diagnosis=ids % 2)


@pytest.mark.parametrize(
    "options, area, shape",
    [
        ({"method": "mean"}, [4, 4], ["round", "dot"]),
        ({"method": "median"}, [2, 4], ["round", "dot"]),
        ({"method": "lowest", "column": "area"}, [1, 4], ["rod", "rod"]),
        ({"method": "highest", "column": "area"}, [9, 4], ["round", "rod"]),
        ({"method": "first"}, [9, np.nan], ["round", "dot"]),
        ({"method": "last"}, [1, 4], ["rod", "rod"]),
    ],
)
def test_by_hand(visits, options, area, shape):
    expected = pd.DataFrame(
        {"area": [*area, np.nan], "shape": [*shape, None], "diagnosis": ["well", "ill", "well"]},
        pd.Index(list("abc"), name="patient"),
    )
    pd.testing.assert_frame_equal(flatten(visits, time="day", **options), expected)


def test_summary_by_hand(visits):
    flat = flatten(visits, method="summary", time="day")
    assert flat.loc["a"].to_dict() == {
        "n_rows": 3,
        "area_min": 1,
        "area_mean": 4,
        "area_max": 9,
        "area_std": pytest.approx(19**0.5),
        "shape_mode": "round",
        "diagnosis": "well",
    }
    assert flat.loc["c"].isna().sum() == 5


def test_all_keeps_every_row_with_its_patients_label(visits):
    flat = flatten(visits, method="all")
    assert flat.index.tolist() == visits["patient"].tolist()
    assert flat["diagnosis"].tolist() == ["ill", "well", "well", "well", "ill", "well"]


@given(tables(), st.sampled_from([3, 50]))
def test_the_medoid_has_the_least_summed_distance(table, size):
    long, X = with_patients(table, size), table[0]
    flat, ids = flatten(long, method="medoid"), long["patient"].to_numpy()
    matrix = distances(X)
    np.fill_diagonal(matrix, 0)
    sums = (matrix * (ids[:, None] == ids)).sum(axis=1)
    for patient, row in flat[X.columns].iterrows():
        is_it = ((row == X) | (X.isna() & row.isna())).all(axis=1) & (ids == patient)
        assert sums[is_it].min() == pytest.approx(sums[ids == patient].min())


@given(tables())
def test_the_mean_agrees_with_pandas(table):
    long = with_patients(table)
    flat = flatten(long)
    for name, cells in table[0].items():
        grouped = cells.groupby(long["patient"])
        mode = grouped.agg(lambda c: next(iter(c.mode()), np.nan))
        expected = grouped.mean() if name.startswith("number") else mode
        pd.testing.assert_series_equal(flat[name], expected.astype(flat[name].dtype))


@given(tables(), st.sampled_from(sorted(set(METHODS) - {"all", "first", "last"})))
def test_the_order_of_the_rows_does_not_matter(table, method):
    long, options = with_patients(table), {"method": method, "column": "number 0"}
    pd.testing.assert_frame_equal(flatten(long, **options), flatten(long[::-1], **options))


def test_the_random_row_is_fair_seeded_and_blind_to_other_patients():
    long = pd.DataFrame({"patient": np.arange(9000) // 3, "x": np.arange(9000) % 3})
    flat = flatten(long, label=None, method="random")
    assert flat["x"].value_counts().tolist() == pytest.approx([1000] * 3, abs=90)
    assert flatten(long[300:600], label=None, method="random").equals(flat[100:200])
    assert not flatten(long, label=None, method="random", random_state=1).equals(flat)


def test_the_reduced_set_may_go_by_a_column_outside_it():
    frame = make_microcalcifications(20).frame
    flat = flatten(frame, method="highest", column="elongation", columns="reduced")
    expected = frame.loc[frame.groupby("patient")["elongation"].idxmax()].set_index("patient")
    pd.testing.assert_frame_equal(flat, expected[[*REDUCED_ATTRIBUTES, "diagnosis"]])


def test_other_types_keep_their_meaning():
    long = pd.DataFrame(
        {
            "patient": pd.Categorical(list("aaab"), list("zba")),
            "grade": pd.Categorical.from_codes([0, 1, 2, -1], ["low", "mid", "high"], True),
            "seen": pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-08", None]),
            "count": pd.array([1, 2, None, None], "Int64"),
            "smoker": [True, True, False, False],
        }
    )
    flat = flatten(long.set_index("patient"), label=None, method="median")
    assert flat.index.tolist() == ["b", "a"]
    assert flat.loc["a"].tolist() == ["mid", pd.Timestamp("2020-01-03"), 1.5, True]
    assert flat.loc["b"].isna().tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    "rule, label",
    [("ill", "ill"), ("first", "ill"), ("last", "well"), ("highest", "well"), ("lowest", "ill")],
)
def test_two_labels_are_refused_until_settled(visits, rule, label):
    visits.loc[2, "diagnosis"] = "ill"
    with pytest.raises(ValueError, match=r"1 of 3 patients \('a'\).*mixed_labels"):
        flatten(visits)
    assert flatten(visits, time="day", mixed_labels=rule).loc["a", "diagnosis"] == label


@pytest.mark.parametrize("method", METHODS)
def test_infinite_values_are_refused(visits, method):
    with pytest.raises(ValueError, match="'area' has 1 infinite"):
        flatten(visits.replace(9.0, np.inf), method=method, column="area")


@pytest.mark.parametrize(
    "change, options, cause",
    [
        ({}, {"method": "avg"}, "no method 'avg'"),
        ({}, {"method": "lowest"}, "needs column="),
        ({}, {"method": "lowest", "column": "shape"}, "'shape' is nominal"),
        ({}, {"method": "highest", "column": "aera"}, "Did you mean 'area'"),
        ({}, {"mixed_labels": "any"}, "mixed_labels 'any'"),
        ({"patient": [None, *"aaabc"]}, {}, "patient id 'patient' is missing.* row 0"),
        ({"day": "1/2/2020"}, {"time": "day"}, "'day' holds text"),
    ],
)
def test_errors_name_the_cause(visits, change, options, cause):
    with pytest.raises(ValueError, match=cause):
        flatten(visits.assign(**change), **options)


def test_means_have_the_types_that_pandas_gives():
    table = pd.DataFrame({"patient": [1, 1, 2], "a": [1.0, 2, 3], "b": [1, 2, 3]})
    table["c"] = pd.array([1, 2, None], "Int64")
    pd.testing.assert_frame_equal(flatten(table, label=None), table.groupby("patient").mean())
    assert flatten(table.astype(object), label=None)["c"].fillna(0).tolist() == [1.5, 0]


def test_the_means_of_a_long_table_are_the_exact_ones_in_any_order():
    random = np.random.default_rng(0)
    ids, cells = 3 * random.integers(5, 900, 20_000), random.normal(size=20_000) * 1e6 + 0.1
    table = pd.DataFrame({"patient": ids, "x": np.where(cells > 1e6, np.nan, cells)})
    table["n"] = pd.array(np.where(cells < 0, None, ids), "Int64")
    exact = table.groupby("patient")["x"].agg(lambda x: math.fsum(x.dropna()) / x.count())
    found = flatten(table[::-1], label=None)
    pd.testing.assert_series_equal(found["x"], exact, check_exact=True)
    assert (found["n"] == found.index).all()
