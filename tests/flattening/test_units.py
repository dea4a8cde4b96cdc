"""Results in different units are never merged."""

import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from toolkit.flattening import FlattenedClassifier, flatten
from toolkit.tables.checks import DataWarning


def two_results(test="creatinine", **columns):
    return pd.DataFrame({"patient": 1, "hour": [1, 2], "test": test, "value": [1, 88], **columns})


def flat(table, **options):
    return flatten(table, label=None, time="hour", variable="test", window=(0, 24), **options)


@pytest.mark.parametrize("name", ["valueuom", "labmeasurenamesystem", "Einheit", "LBORRESU", 7])
@pytest.mark.parametrize(
    "units",
    [
        ("mg/dL", "µmol/L"),
        ("g/dL", "g/L"),
        ("ng/mL", "ng/L"),
        ("mmHg", "kPa"),
        ("°C", "°F"),
        ("C", "F"),
        ("kg", "lbs"),
        ("%", "mmol/mol"),
        ("K/uL", "/mm3"),
        ("mEq/L", "mmol/L"),
        ("ng/mL FEU", "ng/mL"),
    ],
)
def test_a_unit_column_is_found_by_its_content(name, units):
    table = two_results("calcium")
    table[name] = pd.Categorical(units) if name == 7 else units
    with pytest.raises(ValueError, match=f"Test 'calcium' comes in .* column {name!r}"):
        flat(table)


@pytest.mark.parametrize(
    "units",
    [
        ("mg/dl", "mg/dL"),
        ("MG / DL", "mg/100ml"),
        ("µmol/L", "umol/l"),
        ("μmol/L", "micromol/liter"),
        ("mcg/L", "ng/mL"),
        ("K/uL", "10^9/L"),
        ("x10E3/uL", "10*9/L"),
        ("10³/µL", "10⁹/L"),
        ("IU/L", "units/L"),
        ("mIU/L", "uIU/mL"),
        ("mm Hg", "mm[Hg]"),
        ("bpm", "beats/min"),
        ("°C", "Deg. C"),
        ("sec", "seconds"),
        ("mEq/L", "mmol/L"),
        ("mmol/L", None),
        ("mmol/L", " "),
    ],
)
def test_spellings_of_one_unit_are_accepted(units):
    assert flat(two_results("Potassium", valueuom=units)).at[1, "Potassium_count"] == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"unit": ["MICU", "SICU"]},
        {"flag": ["L", "H"]},
        {"sex": ["F", "M"]},
        {"note": ["n/a", "see 1/2"]},
        {"weight": [70, 154], "weight_unit": ["kg", "lb"]},
    ],
)
def test_other_text_is_not_taken_for_the_units_of_the_tests(columns):
    assert flat(two_results(**columns)).at[1, "creatinine_count"] == 2


def test_the_unit_column_can_be_named():
    table = two_results(original=["mg/dL", "umol/L"], standard="umol/L", scale=["old", "new"])
    assert flat(table, unit="standard").equals(flat(table, unit=False))
    with pytest.raises(ValueError, match="comes in 'old', 'new'"):
        flat(table, unit="scale")


@pytest.mark.parametrize("options", [{}, {"columns": ["urea"]}, {"leave_out": ["urea_unit"]}])
def test_a_table_of_visits_is_checked_too(options):
    table = pd.DataFrame({"patient": 1, "age": 60, "urea": [5, 30]})
    table["urea_unit"] = ["mmol/L", "mg/dL"]
    with pytest.raises(ValueError, match="Column 'urea' comes in 'mmol/L', 'mg/dL'"):
        flatten(table, label=None, **options)
    assert flatten(table, label=None, columns=["age"]).at[1, "age"] == 60
    with pytest.warns(DataWarning, match="One of the columns 'age', 'urea' comes in"):
        flatten(table.rename(columns={"urea_unit": "measured_in"}), label=None)


def test_a_classifier_refuses_mixed_units_as_well():
    table = pd.DataFrame({"patient": [1, 1, 2, 2], "urea": 5, "uom": ["mmol/L", "mg/dL"] * 2})
    with pytest.raises(ValueError, match="Column 'urea' comes in"):
        FlattenedClassifier(DummyClassifier()).fit(table, [0, 0, 1, 1])
