"""`prepare` on tables with times, windows and units."""

import numpy as np
import pandas as pd
import pytest

from toolkit.studies import prepare

pytestmark = pytest.mark.filterwarnings("ignore:Rows outside the window")

WINDOW = {"time": "hour", "window": (0, 24)}


def visits():
    """Patient c has no row in the window, and dialysis is only ever recorded after it."""
    return pd.DataFrame(
        {
            "patient": ["a", "a", "a", "b", "b", "c", "c"],
            "hour": [1, 5, 40, 2, 50, 30, 60],
            "age": [50, 50, 50, 61, 61, 72, 72],
            "sex": ["F", "F", "F", "M", "M", "F", "F"],
            "smoker": [True, True, True, False, False, True, True],
            "dialysis": [None, None, "yes", None, None, "yes", "yes"],
            "value": [1.0, 3.0, 9.0, 1.5, 9.0, 9.0, 9.0],
            "died": [0, 0, 0, 1, 1, 1, 1],
        }
    )


def test_the_window_holds_when_each_patient_has_one_row():
    table = visits().drop_duplicates("patient")
    data = prepare(table, "died", "patient", **WINDOW)
    np.testing.assert_array_equal(data.X["value"], [1.0, 1.5, np.nan])
    assert data.X["age"].tolist() == [50, 61, 72] and data.X["sex"].tolist() == ["F", "M", "F"]
    assert data.X.loc["c", ["smoker", "dialysis"]].isna().all()
    assert "1 patient with no result." in data.description
    named = prepare(table, "died", "patient", constant=["smoker"], **WINDOW)
    assert named.X["smoker"].tolist() == [True, False, True]


@pytest.mark.parametrize("options", [{}, {"method": "last"}, {"variable": "test"}])
def test_a_patient_with_no_row_in_the_window_keeps_only_what_is_constant(options):
    table = visits().assign(test="urea") if "variable" in options else visits()
    row = prepare(table, "died", "patient", **WINDOW, **options).X.loc["c"]
    assert (row["age"], row["sex"], row["smoker"]) == (72, "F", True)
    assert row.filter(regex="^(value|dialysis|urea_[^c])").isna().all()


@pytest.mark.parametrize("leave_out", [[], ["value"], ["hour", "test"]])
def test_a_column_that_was_used_is_not_said_to_be_left_out(leave_out):
    table = visits().assign(test="urea").drop(columns="dialysis")
    data = prepare(table, "died", "patient", variable="test", leave_out=leave_out, **WINDOW)
    assert data.X.at["a", "urea_highest"] == 3
    assert "left out" not in data.description.lower()


@pytest.mark.parametrize("name", ["valueuom", "Einheit"])
@pytest.mark.parametrize("left_out", [False, True])
def test_units_are_checked_even_if_their_column_is_left_out(name, left_out):
    table = visits().assign(test="creatinine")
    options = {"variable": "test", "leave_out": [name] if left_out else [], **WINDOW}
    table[name] = np.where(table["patient"] == "b", "µmol/L", "mg/dL")
    with pytest.raises(ValueError, match=f"'creatinine' comes in 'mg/dL', 'µmol/L'.*{name}"):
        prepare(table, "died", "patient", **options)
    table[name] = np.where(table["patient"] == "b", "mg/dl", "mg/dL")
    assert name not in prepare(table, "died", "patient", **options).X


def test_a_zoned_time_goes_with_a_plain_admission():
    table = visits().assign(admitted=pd.Timestamp("2021-06-01 10:00"))
    drawn = table["admitted"] + pd.to_timedelta(table.pop("hour"), "h")
    table["drawn"] = drawn.dt.tz_localize("America/New_York")
    with pytest.warns(UserWarning, match="'admitted' has no time zone"):
        data = prepare(table, "died", "patient", time="drawn", since="admitted", window=(0, "24h"))
    np.testing.assert_array_equal(data.X["value_max"], [3, 1.5, np.nan])


@pytest.mark.parametrize("units", [("мг/дл", "мкмоль/л"), ("mg/dL", None)])
def test_two_units_are_refused_in_cyrillic_or_where_one_is_blank(units):
    long = pd.DataFrame({"patient": range(8), "died": [0, 1] * 4, "test": "creatinine", "hour": 1})
    long["value"], long["x"] = [1.0] * 4 + [88.0] * 4, [units[0]] * 4 + [units[1]] * 4
    with pytest.raises(ValueError, match="one unit"):
        prepare(long, "died", "patient", variable="test", time="hour", window=(0, 24))


def test_the_description_is_in_plain_sentences():
    data = prepare(visits(), "died", "patient", method="highest", column="value", **WINDOW)
    assert (
        "7 rows were flattened to one for each patient. The row with the highest 'value' was kept. "
        "Only the rows in which 'hour' is no earlier than 0 and no later than 24 were used. "
        "The table has 4 rows outside the window and 1 patient with no result."
    ) in data.description
    admitted = pd.Timestamp("2020-01-01 10:00")
    dated = visits().assign(
        admitted=admitted, hour=admitted + pd.to_timedelta(visits()["hour"], "h")
    )
    data = prepare(dated, "died", "patient", time="hour", since="admitted", window=(None, "24h"))
    assert "'hour' is no later than 24 hours after 'admitted' were used." in data.description
