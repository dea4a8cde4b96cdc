"""Blood pressures that are written as "120/80". The patients are made up."""

import numpy as np
import pandas as pd
import pytest

from toolkit import DataWarning, evaluation, io, studies, widgets
from toolkit.studies.study_columns import roles_in

RANDOM = np.random.default_rng(0)
SYSTOLIC = RANDOM.integers(105, 190, 120)
DIASTOLIC = RANDOM.integers(55, 105, 120)


def pairs(first, second, layout="{}/{}"):
    return [layout.format(*pair) for pair in zip(first, second, strict=True)]


CLINIC = pd.DataFrame(
    {
        "reading": pairs(SYSTOLIC, DIASTOLIC),
        "age": RANDOM.integers(30, 60, 120),
        "stroke": SYSTOLIC + RANDOM.normal(0, 20, 120) > 150,
    }
)


@pytest.mark.parametrize("layout", ["{}/{}", " {} / {} mmHg"])
@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_prepare_reads_two_numbers(layout, dtype):
    readings = ["refused", None, *pairs(SYSTOLIC, DIASTOLIC, layout)[2:]]
    data = studies.prepare(CLINIC.assign(reading=pd.Series(readings, dtype=dtype)), "stroke")
    assert list(data.X) == ["reading_systolic", "reading_diastolic", "age"]
    np.testing.assert_array_equal(data.X.iloc[2:, :2], np.c_[SYSTOLIC, DIASTOLIC][2:])
    assert data.X.iloc[:2, :2].isna().all(axis=None)
    assert "Other text in it became missing (1 value)" in data.description


@pytest.mark.parametrize(
    "values",
    [
        pairs(SYSTOLIC % 28 + 1, DIASTOLIC % 12 + 1, "{:02}/{:02}"),  # day and month
        pairs(SYSTOLIC % 20 + 80, DIASTOLIC % 12 + 1),  # year and month
        pairs(DIASTOLIC, SYSTOLIC),  # a part of a whole
        pairs(SYSTOLIC, [100] * 120),
        ["20/20", "20/40", "20/200"] * 40,  # visual acuity
        ["100/50", "250/50", "160/45"] * 40,  # doses
    ],
)
def test_dates_and_fractions_are_not_blood_pressures(values):
    assert "reading_systolic" not in studies.prepare(CLINIC.assign(reading=values), "stroke").X


def test_the_users_choice_comes_first():
    assert list(studies.prepare(CLINIC, "stroke", leave_out=["reading"]).X) == ["age"]
    assert "reading" in studies.prepare(CLINIC, "stroke", roles={"reading": "predictor"}).X


def test_a_patients_readings_are_summarised():
    visits = CLINIC.assign(patient=np.arange(120) // 3, stroke=np.arange(120) // 3 % 2)
    highest = studies.prepare(visits, "stroke", "patient").X["reading_systolic_max"]
    assert highest.tolist() == SYSTOLIC.reshape(40, 3).max(axis=1).tolist()


def test_a_saved_model_reads_new_patients_alike(tmp_path):
    study = studies.Study(CLINIC, outcome="stroke")
    io.save_model(study.fit("logistic"), tmp_path / "model.json")
    assert roles_in(study)["reading"][0] == "predictor"
    model = io.load_model(tmp_path / "model.json")
    new = pd.DataFrame({"reading": ["180/95", "high"], "age": 50})
    with pytest.warns(DataWarning, match="1 value not written like 120/80"):
        np.testing.assert_array_equal(model.prepare(new), [[180, 95, 50], [np.nan, np.nan, 50]])


def test_the_workbench_uses_it_and_evaluate_says_how_to():
    bench = widgets.Workbench(CLINIC, outcome="stroke")
    bench.step = "columns"
    assert "reading_systolic" in bench.study.data.X and "toolkit-error" not in bench._notice.value
    model = evaluation.logistic_regression()
    result = evaluation.evaluate(model, CLINIC[["reading", "age"]], CLINIC["stroke"], n_repeats=1)
    assert "studies.prepare reads 'reading' as two numbers" in " ".join(repr(result).split())


def test_pressures_that_many_patients_share_are_not_taken_for_levels():
    random = np.random.default_rng(0)
    readings = pairs(10 * random.integers(10, 18, 2000), 5 * random.integers(12, 19, 2000))
    table = pd.DataFrame({"BP": readings, "age": random.normal(60, 9, 2000)})
    model = evaluation.logistic_regression()
    result = evaluation.evaluate(model, table, random.integers(2, size=2000), n_repeats=1)
    assert "studies.prepare reads 'BP' as two numbers" in " ".join(repr(result).split())
