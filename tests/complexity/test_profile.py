import pickle

import numpy as np
import pandas as pd
import pytest

from tests.reference import distances, mixed_table
from toolkit.complexity import Geometry, hard_columns, hard_rows, measure, profile
from toolkit.complexity.measures import LABEL_BLIND
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cohort(n=120, shift=3, **options):
    X, y = mixed_table(0, n, **{"n_nominal": 1, "missing": 0.02} | options)
    X["number 0"] += shift * y
    return X, y


def test_a_profile_holds_the_values_and_finds_a_signal():
    X, y = cohort()
    result = profile(X, y, n_subsamples=5, n_shuffles=9)
    table = result.table
    assert table["value"].tolist() == measure(X, y, "all").tolist()
    assert table["value"].between(table["low"], table["high"]).all()
    assert table.index[table["p"].isna()].tolist() == list(LABEL_BLIND)
    assert (table.loc[["f1", "f1v", "f3", "l1", "n1", "n2", "n3", "lsc"], "p"] == 0.1).all()
    assert "120 rows from 120 patients" in repr(result)
    assert result.rows.equals(hard_rows(X, y)) and result.columns.equals(hard_columns(X, y))
    assert pickle.loads(pickle.dumps(result)).table.equals(table)
    again = profile(X[::-1], y[::-1], n_subsamples=5, n_shuffles=9)
    pd.testing.assert_frame_equal(again.table, table, atol=1e-6)


def test_p_counts_the_shuffles_that_are_as_easy():
    X, y = cohort(shift=0)
    geometry, random = Geometry(X, y), np.random.default_rng(0)
    chance = np.array([measure(X, geometry.dealt(random), "n2").item() for _ in range(19)])
    row = profile(X, y, "n2", n_subsamples=2, n_shuffles=19).table.loc["n2"]
    assert row["shuffled"] == pytest.approx(chance.mean())
    assert row["p"] == (1 + (chance <= row["value"]).sum()) / 20


def test_a_tiny_volume_can_still_be_lower_than_chance():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 100)) + y[:, None]
    row = profile(X, y, "f2", n_subsamples=2, n_shuffles=9).table.loc["f2"]
    assert row["shuffled"] < 1e-12 and row["p"] == 0.1


@pytest.mark.parametrize("changes", [0, 3])
def test_visits_of_one_patient_are_no_evidence(changes):
    ids, p = np.arange(120) // 6, []
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = random.normal(size=(20, 2))[ids] + random.normal(size=(120, 2)) / 9
        y = (ids % 2 == 0) ^ (np.arange(120) < changes)
        assert Geometry(X, y, ids).dealt(random).sum() == y.sum()
        p.append(profile(X, y, "f1", ids, n_subsamples=2, n_shuffles=9).table["p"].item())
    assert 0.35 < np.mean(p) < 0.75


def test_the_interval_is_a_means_for_a_mean_and_counts_patients():
    y = np.arange(400) < 120
    X = np.random.default_rng(0).random((400, 1))
    slope = np.log2(0.7 / 0.3)  # of c1, against the share of a class
    expected = 2 * 1.96 * slope * np.sqrt(0.3 * 0.7 / 400)
    for copies in 1, 3:
        ids = np.arange(400).repeat(copies)
        row = profile(X[ids], y[ids], "c1", ids, n_subsamples=150).table.loc["c1"]
        assert row["high"] - row["low"] == pytest.approx(expected, rel=0.2)


def test_no_error_in_the_cohort_is_no_certainty():
    y = np.arange(24) % 2
    table = profile(np.c_[y * 99 + np.arange(24)], y, "n3", n_shuffles=1).table
    assert table.loc["n3", ["value", "low", "high"]].tolist() == [0, 0, 3 / 24]


def test_a_profile_says_what_it_could_not_give():
    with pytest.warns(DataWarning):
        result = profile([[0], [1], [2]], list("abc"), ["n1", "n2"], n_shuffles=2)
    assert "n2 is undefined: no class" in result.summary and "interval for 'n1'" in result.summary
    assert result.table.loc["n2"].isna().all()


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("steps", [None, 3])
def test_hard_rows_by_brute_force(grouped, steps):
    X, y = mixed_table(1, 80, n_classes=3, steps=steps)
    X.index, ids = [f"row {row}" for row in X.index], np.arange(80) // (4 if grouped else 1)
    matrix, foe = np.where(ids[:, None] == ids, np.inf, distances(X)), y[:, None] != y
    near = matrix <= np.sort(matrix)[:, [4]] + 1e-10
    friend, enemy = (np.where(side, matrix, np.inf).min(axis=1) for side in (~foe, foe))
    rows = hard_rows(X, y, ids if grouped else None)
    assert rows["enemies"].round(9).is_monotonic_decreasing
    rows, total = rows.loc[X.index], friend + enemy
    assert (rows["class"] == y).all()
    assert rows["enemies"].tolist() == pytest.approx((near & foe).sum(axis=1) / near.sum(axis=1))
    ratio = np.divide(friend, total, out=np.full(80, 0.5), where=total > 0)
    assert rows["ratio"].tolist() == pytest.approx(ratio)
    named = np.arange(80), X.index.get_indexer(rows["nearest_enemy"])
    assert foe[named].all() and matrix[named] == pytest.approx(enemy)


def test_a_wrong_label_is_the_hardest_row():
    X, y = cohort(shift=9, n_numeric=1, n_nominal=0, missing=0)
    y[17] = 1 - y[17]
    assert hard_rows(X, y).index[0] == 17


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("n_numeric, missing", [(3, 0.1), (14, 0), (14, 0.1), (14, 0.7)])
def test_a_columns_harm_is_the_fall_in_n2_without_it(n_numeric, missing, grouped):
    X, y = cohort(50, n_numeric=n_numeric, missing=missing)
    X, ids, y[-1] = X.assign(constant=1), np.arange(50) // 2 if grouped else None, 2
    X.iloc[1] = X.iloc[0]
    columns, whole = hard_columns(X, y, ids), measure(X, y, "n2", ids).item()
    harm = {name: whole - measure(X.drop(columns=name), y, "n2", ids).item() for name in X}
    assert columns["harm"].to_dict() == pytest.approx(harm, abs=1e-8)
    assert columns["harm"].is_monotonic_decreasing
    assert columns["separation"].max() == pytest.approx(1 - measure(X, y, "f1").item())


def test_the_useful_column_does_the_least_harm():
    columns = hard_columns(*cohort())
    assert columns.index[-1] == columns["separation"].idxmax() == "number 0"


def test_columns_that_do_not_vary_do_nothing():
    assert not hard_columns(pd.DataFrame({"a": [1] * 4, "b": np.nan}), list("aabb")).any(axis=None)


def awkward():
    X, y = mixed_table(0, 40)
    days = pd.to_timedelta(np.arange(40) % 7, "D")
    grades = pd.Categorical(np.arange(40) % 3, ordered=True)
    return {
        "constant": (pd.DataFrame({"a": [1] * 40}), y),
        "two rows": ([[0], [1]], [0, 1]),
        "five rows": mixed_table(0, 5),
        "dates": (X.assign(day=pd.Timestamp("2020", tz="UTC") + days, stay=days, grade=grades), y),
        "one case": (X, np.arange(40) == 7),
        "many classes": (X, np.arange(40) % 8),
        "a blank class": (X.where(pd.Series(y == 0), axis=0), y),
        "an outlier": (X.assign(slip=np.r_[1e12, np.arange(39) ** 1.1]), y),
    }


@pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")
@pytest.mark.parametrize("name", awkward())
def test_awkward_tables(name):
    X, y = awkward()[name]
    result = profile(X, y, n_subsamples=2, n_shuffles=2)
    values = result.table["value"]
    assert set(values.index[~np.isfinite(values)]) == set(result.table.attrs.get("undefined", {}))
    assert not (result.table < 0).any(axis=None)
    assert (len(result.rows), len(result.columns)) == np.shape(X)
