"""Windows on dates, and the patients who have no row in them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier

from toolkit.flattening import METHODS, FlattenedClassifier, flatten
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:Rows outside the window")


def potassium(admitted, results, zone=None, admitted_zone=None):
    drawn = pd.to_datetime(list(results), format="ISO8601").tz_localize(zone)
    table = pd.DataFrame({"patient": 1, "drawn": drawn, "test": "K", "value": results.values()})
    return table.assign(admitted=pd.Timestamp(admitted, tz=admitted_zone))


def first_day(table, **options):
    options = {"time": "drawn", "since": "admitted", "window": ("0h", "24h")} | options
    return flatten(table, label=None, variable="test", **options).loc[1]


def test_midnight_is_a_time_like_any_other_in_a_column_with_hours():
    results = {"2021-03-01 12:30": 4.0, "2021-03-02 00:00": 7.5, "2021-03-02 06:15": 4.2}
    table = potassium("2021-03-01 10:00", {"2021-03-01 00:00": 2.0, **results})
    assert first_day(table)[["K_highest", "K_lowest", "K_count"]].tolist() == [7.5, 4.0, 3]
    wide = flatten(table, "patient", None, "summary", time="drawn", since="admitted",
                   window=(0, "24h"))  # fmt: skip
    assert wide.loc[1, ["value_max", "value_min"]].tolist() == [7.5, 4.0]


@given(st.integers(1, 23), st.sets(st.integers(-8, 16), min_size=1))
def test_a_result_counts_exactly_if_its_hour_is_in_the_window(admission, steps):
    hours = {admission + 0.5, *(3 * step for step in steps)}
    day = datetime(2021, 3, 1)
    results = {str(day + timedelta(hours=hour)): hour for hour in hours}
    found = first_day(potassium(day + timedelta(hours=admission), results))
    inside = [hour for hour in hours if admission <= hour <= admission + 24]
    assert found[["K_first", "K_last", "K_count"]].tolist() == [
        min(inside),
        max(inside),
        len(inside),
    ]


@pytest.mark.parametrize("admitted", ["2021-03-01", "2021-03-01 10:00"])
@pytest.mark.parametrize("as_type", [None, "date", "arrow"])
def test_dates_without_hours_count_once_their_day_is_over(admitted, as_type):
    table = potassium(admitted, {"2021-02-28": 1, "2021-03-01": 2, "2021-03-02": 3})
    if as_type:
        table["drawn"] = table["drawn"].dt.date
    if as_type == "arrow":
        table["drawn"] = table["drawn"].astype("date32[pyarrow]")
    assert first_day(table)[["K_first", "K_last"]].tolist() == [2, 2]


def test_an_admission_without_its_hour_never_lets_a_late_result_in():
    table = potassium("2021-03-01", {"2021-03-01 12:00": 4, "2021-03-02 00:30": 9})
    with pytest.warns(DataWarning, match="'admitted' has dates without hours"):
        assert first_day(table)["K_last"] == 4


@pytest.mark.parametrize("end", ["1D", timedelta(hours=24), np.timedelta64(24, "h")])
def test_the_end_of_a_window_is_any_kind_of_duration(end):
    table = potassium("2021-03-01 10:00", {"2021-03-02 10:00": 4, "2021-03-02 10:01": 9})
    assert first_day(table, window=(0, end))["K_last"] == 4


def test_a_heap_of_midnights_is_pointed_out():
    days = {f"2021-03-{day:02}": 4 for day in range(1, 26)}
    with pytest.warns(DataWarning, match="25 of the 26 times in 'drawn' are exactly midnight"):
        first_day(potassium("2021-03-01 10:00", days | {"2021-03-01 11:00": 5}))


@pytest.mark.filterwarnings("ignore:.*has no time zone")
@pytest.mark.parametrize("zoned", ["drawn", "admitted", "both", "offsets", "different"])
@pytest.mark.parametrize(
    ("admitted", "inside", "outside"),
    [
        ("2021-03-27 10:00", "2021-03-28 10:45", "2021-03-28 11:15"),  # the clocks go forward
        ("2021-10-30 10:00", "2021-10-31 08:45", "2021-10-31 09:15"),  # and back
    ],
)
def test_zoned_times_count_the_hours_that_passed(zoned, admitted, inside, outside):
    zones = [None if zoned == other else "Europe/Madrid" for other in ("admitted", "drawn")]
    table = potassium(admitted, {admitted: 3, inside: 4, outside: 9}, *zones)
    if zoned == "offsets":
        table["drawn"] = [datetime.fromisoformat(str(moment)) for moment in table["drawn"]]
    if zoned == "different":
        table["drawn"] = table["drawn"].dt.tz_convert("Asia/Tokyo")
    assert first_day(table)[["K_first", "K_last"]].tolist() == [3, 4]


def test_the_hour_that_occurs_twice_lets_no_late_result_in():
    results = {"2021-10-30 12:00": 4, "2021-10-31 02:30": 9}
    table = potassium("2021-10-30 03:00", results, admitted_zone="Europe/Madrid")
    with pytest.warns(DataWarning, match="'drawn' has no time zone.*Europe/Madrid"):
        assert first_day(table)["K_last"] == 4


def test_plain_times_are_not_assumed_to_be_utc():
    table = potassium("2021-03-01 10:00", {"2021-03-01 12:00": 4}, "UTC")
    with pytest.raises(ValueError, match=r"'drawn' is in .* UTC and 'admitted' has no.*localize"):
        first_day(table)


def visits():
    """Patients 0 and 1 have rows only after and only before the window."""
    table = pd.DataFrame({"patient": np.repeat(range(12), 3), "hour": [2, 20, 40] * 12})
    table.loc[:5, "hour"] = [30, 35, 40, -30, -20, -10]
    patient, late = table["patient"], table["hour"] > 24
    return table.assign(
        years=40 + patient,
        blood_group=pd.Categorical(np.where(patient % 2, "A", "O")),
        smoker=patient % 3 == 0,
        pulse=np.arange(60.0, 96),
        destination=pd.Series("home", table.index).where(late),
        biopsy=patient.where(table["hour"] == table.groupby("patient")["hour"].transform("min")),
        diagnosis=patient % 2,
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_patient_with_no_row_in_the_window_keeps_the_constant_columns_alone(method):
    flat = flatten(visits(), method=method, column="pulse", time="hour", window=(0, 24))
    assert flat.index.nunique() == 12
    absent = flat.loc[[0, 1]]
    names = ["years", "blood_group", "smoker", "diagnosis"]
    if method == "summary":
        names = ["years_max", "blood_group_mode", "smoker_mode", "diagnosis"]
        assert absent["n_rows"].tolist() == [0, 0]
    assert absent[names].to_numpy().tolist() == [[40, "O", True, 0], [41, "A", False, 1]]
    assert absent.filter(regex="^(pulse|biopsy)").isna().all(axis=None)
    assert flat.filter(like="destination").isna().all(axis=None)


@pytest.mark.parametrize("method", METHODS)
def test_late_measurements_change_nothing(method):
    table = visits()
    changed = table.copy()
    changed.loc[table["hour"] > 24, ["pulse", "destination", "biopsy"]] = [200, "morgue", 7]
    options = {"method": method, "column": "pulse", "time": "hour", "window": (0, 24)}
    pd.testing.assert_frame_equal(flatten(changed, **options), flatten(table, **options))


def test_one_chance_agreement_does_not_make_a_column_constant():
    table = pd.DataFrame({"patient": [0, 1, 1, *range(2, 20)], "hour": [30, 1] + [2] * 19})
    table["shock"] = table["patient"] % 2
    assert np.isnan(flatten(table, label=None, time="hour", window=(0, 24)).at[0, "shock"])


def test_a_classifier_of_the_rows_in_a_window_predicts_for_every_patient():
    rows = flatten(visits(), method="all", time="hour", window=(0, 24))
    model = FlattenedClassifier(DummyClassifier()).fit(rows, rows.pop("diagnosis"))
    assert model.predict_patients(rows).index.tolist() == list(range(12))
    assert rows.at[0, "years"] == 40


@pytest.mark.parametrize(
    ("name", "labels", "suggested"),
    [
        ("outcome", ["survived", "died", "died"], "'died'"),
        ("outcome", ["Alive", "Expired", "Alive"], "'Expired'"),
        ("outcome", ["not dead", "dead", "dead"], "'dead'"),
        ("hospital_expire_flag", [0, 1, 1], "1"),
        ("survived", [1, 0, 1], None),
        ("death_free", ["yes", "no", "yes"], None),
        ("resultado", ["vivo", "fallecido", "fallecido"], None),
    ],
)
def test_the_advice_on_mixed_labels_never_erases_the_event(name, labels, suggested):
    table = pd.DataFrame({"patient": [1, 1, 2], "pulse": 80, name: labels})
    with pytest.raises(ValueError, match="no single label") as error:
        flatten(table, label=name)
    assert f"mixed_labels={suggested or ''} to count" in str(error.value)
