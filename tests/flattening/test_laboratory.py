"""A laboratory's long table."""

import numpy as np
import pandas as pd
import pytest

from toolkit.flattening import METHODS, flatten
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:Rows outside the window")


def results(seed=0, n=300):
    random = np.random.default_rng(seed)
    patients = random.integers(25, size=n)
    table = pd.DataFrame({"patient": patients, "time": random.integers(-6, 48, n) * 1.0})
    table["test"], table["value"] = random.choice(["Na", "K", "urea"], n), random.normal(size=n)
    table.loc[random.random(n) < 0.05, "value"] = np.nan
    return table.assign(diagnosis=patients % 2, age=40 + patients)


def flat(table, **options):
    return flatten(table, **{"time": "time", "variable": "test", "window": (0, 24)} | options)


@pytest.mark.parametrize(("seed", "n"), [*enumerate([300] * 5), (5, 3_000), (6, 100_000)])
def test_each_figure_by_brute_force(seed, n):
    table = results(seed, n)
    found, inside = flat(table, columns=["age"]), table[table["time"].between(0, 24)].dropna()
    assert (found["age"] == found.index + 40).all() and len(found) == 25
    for patient in range(25):
        for test in ["Na", "K", "urea"]:
            own = inside[(inside["patient"] == patient) & (inside["test"] == test)]
            t, x = own["time"], own["value"]
            slope = np.polyfit(t, x, 1)[0] if t.nunique() > 1 else np.nan
            ends = x[t == t.min()].mean(), x[t == t.max()].mean()
            np.testing.assert_allclose(
                found.loc[patient].filter(regex=f"^{test}_"),
                [*ends, x.min(), x.max(), len(x), slope],
                atol=1e-9,
            )


@pytest.mark.parametrize("seed", range(5))
def test_neither_the_future_nor_order_nor_spelling_changes_a_feature(seed):
    table = results(seed)
    later = table.assign(time=24.001, value=99, test=table["test"].replace("K", "autopsy"))
    messy = pd.concat([table, later]).sample(frac=1, random_state=seed).reset_index(drop=True)
    messy.loc[:40, "test"] = messy["test"][:41].str.upper() + " "
    pd.testing.assert_frame_equal(flat(messy), flat(table), check_exact=True)


def test_categories_give_what_text_gives_and_unused_ones_no_column():
    table = results(n=300_000)  # enough for the text to be read in several parts
    tests = pd.Categorical(table["test"], ["urea", "never measured", "Na", "K"])
    pd.testing.assert_frame_equal(flat(table.assign(test=tests)), flat(table), check_exact=True)


@pytest.mark.parametrize("year", [1930, 2020])
@pytest.mark.parametrize(("time_unit", "start_unit"), [("s", "ns"), ("ns", "s"), ("ms", "us")])
def test_dates_may_be_stored_in_different_units(year, time_unit, start_unit):
    table = results()
    admitted = pd.Timestamp(f"{year}-03-01 09:30") + pd.to_timedelta(table["patient"], "D")
    times = admitted + pd.to_timedelta(table["time"], "h")
    dated = table.assign(admitted=admitted.dt.as_unit(start_unit), time=times.dt.as_unit(time_unit))
    pd.testing.assert_frame_equal(flat(dated, since="admitted", window=(0, "1D")), flat(table))


def test_dates_count_from_each_patients_own_admission():
    table = results()
    admitted = pd.Timestamp("2020-03-01 09:30") + pd.to_timedelta(table["patient"], "D")
    dated = table.assign(admitted=admitted, time=admitted + pd.to_timedelta(table["time"], "h"))
    pd.testing.assert_frame_equal(flat(dated, since="admitted", window=(0, "1D")), flat(table))
    with pytest.raises(ValueError, match="must be a duration"):
        flat(dated, since="admitted")
    with pytest.raises(ValueError, match="since= names"):
        flat(dated, window=(0, "24h"))


@pytest.mark.parametrize("method", [m for m in METHODS if m not in ("lowest", "highest")])
def test_a_window_on_a_wide_table_is_the_same_as_removing_the_other_rows(method):
    table = results().drop(columns="test")
    table.loc[table["patient"] == 3, "time"] = 30
    found = flatten(table, method=method, time="time", window=(0, 24))
    expected = flatten(table[table["time"].between(0, 24)], method=method, time="time")
    pd.testing.assert_frame_equal(found.drop(3, errors="ignore"), expected, check_dtype=False)
    assert found.attrs["left_out"]["patients with no result"] == 1
    if method != "all":
        assert found.at[3, "diagnosis"] == 1 and found.loc[3].filter(like="value").isna().all()


def test_a_day_that_is_not_over_is_not_known():
    days = pd.to_datetime(["2020-03-01", "2020-03-02"])
    table = results()[:2].assign(patient=1, diagnosis=0, test="K", value=[4, 9], time=days)
    table["admitted"] = pd.Timestamp("2020-03-01 09:30")
    assert flat(table, since="admitted", window=(0, "24h")).at[1, "K_last"] == 4
    other = table[:1].assign(patient=2, time=pd.Timestamp("2020-03-01 10:30"))  # so hours are known
    assert flat(pd.concat([table, other]), since="admitted", window=(0, "24h")).at[1, "K_last"] == 9


def test_small_whole_times_do_not_wrap_around():
    table = results()[:2].assign(patient=1, diagnosis=0, test="K", value=[4, 9])
    table["time"], table["start"] = np.int8([-90, 100]), np.int8(-100)
    assert flat(table, since="start", window=(None, 24)).at[1, "K_last"] == 4


def test_a_value_filled_in_only_later_is_a_gap():
    table = results()[:5].assign(patient=[1, 1, 2, 2, 3], diagnosis=0, time=[1, 90, 1, 90, 90])
    table["value"], table["vent"] = 1, [None, "yes", "yes", None, "no"]
    assert flat(table, columns=["vent"])["vent"].fillna("gap").tolist() == ["gap", "yes", "no"]


def test_what_is_left_out_is_reported():
    table = results()[:4].assign(patient=[1, 1, 2, 3], diagnosis=0, value=1, time=[1, 30, 30, None])
    with pytest.warns(DataWarning, match="window: 2, .* value: 1, patients with no result: 2"):
        found = flat(table)
    assert list(found.attrs["left_out"].values()) == [2, 1, 2] and found.index.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({}, {"window": None}, "moment of prediction"),
        ({}, {"window": (100, 200)}, "No result lies"),
        ({}, {"time": None}, "needs time="),
        ({}, {"columns": ["value"]}, "'value' differs between the rows"),
        ({"value": ["<0.5", "1"] * 150}, {}, "holds '<0.5' for test"),
        ({"unit": ["mg/dL", "mmol/L"] * 150}, {}, "'K' comes in"),
        ({"time": "noon"}, {}, "holds no times"),
    ],
)
def test_errors_name_the_cause(changes, options, cause):
    with pytest.raises(ValueError, match=cause):
        flat(results().assign(**changes), **options)
