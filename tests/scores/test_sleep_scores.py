import numpy as np
import pandas as pd
import pytest

from toolkit.scores import epworth, nosas, stop_bang

FLAGS = ["snores", "loud_snoring", "daytime_tiredness", "witnessed_apnea", "hypertension"]
WELL = dict.fromkeys(FLAGS, "No") | {"bmi": 22, "age": 40, "neck": 35, "sex": "F"}


def patients(**changes):
    return pd.DataFrame(WELL | changes, range(max([1, *map(np.size, changes.values())])))


def test_nosas_check_value_and_edges():
    result = nosas(patients(snores="yes", sex="Male", age=55, neck=40, bmi=30))
    assert result.loc[0, ["total", "positive"]].tolist() == [9, True]
    assert nosas(patients(bmi=[24.9, 25, 29.9, 30]))["total"].tolist() == [0, 3, 3, 5]
    assert nosas(patients(age=[55.9, 56], neck=[40, 40.1]))["positive"].tolist() == [False, True]
    assert nosas(patients(snores=1, sex="m", age=60, neck=45, bmi=40)).at[0, "total"] == 17


def test_stop_bangs_edges_bands_and_editions():
    assert stop_bang(patients(bmi=[35, 35.1], age=[50, 51], neck=[40, 40.1]))["total"].tolist() == [
        0,
        3,
    ]
    rising = stop_bang(
        patients(age=60, bmi=40, **{f: np.arange(4) > k for k, f in enumerate(FLAGS[2:])})
    )
    assert rising["risk"].tolist() == ["low", "intermediate", "intermediate", "high"]
    assert rising["positive"].tolist() == [False, True, True, True]
    assert rising["high_risk_2016"].tolist() == [False, False, True, True]
    necks = patients(neck=[40, 41, 42, 43], sex=[*"MFMM"])
    for edition, points in [
        ("over 40", [0, 1, 1, 1]),
        ("from 40", [1] * 4),
        ("by sex", [0, 1, 0, 1]),
    ]:
        result = stop_bang(necks, neck=edition)
        assert result["neck"].tolist() == points and result.attrs["neck"] == edition


def test_a_gap_leaves_the_totals_that_are_still_possible():
    result = nosas(patients(neck=None, bmi=[22, 30, 30], age=[40, 40, 60]))
    assert result["total"].isna().all() and result["positive"].tolist() == [False, pd.NA, True]
    assert result[["lowest", "highest"]].to_numpy().tolist() == [[0, 4], [5, 9], [9, 13]]


def test_a_neck_in_inches_must_say_so():
    with pytest.raises(ValueError, match="inches"):
        stop_bang(patients(neck=16))
    assert stop_bang(patients(neck=16), units={"neck": "in"}).at[0, "neck"] == 1


def test_epworths_bands_coding_and_gaps():
    totals = [0, 10, 11, 12, 13, 15, 16, 24]
    table = pd.DataFrame(
        [[(total + k) // 8 for k in range(8)] for total in totals], columns=[*"abcdefgh"]
    )
    result = epworth(table, table.columns)
    assert (
        result["total"].tolist()
        == totals
        == epworth(table + 1, table.columns, first=1)["total"].tolist()
    )
    assert result["sleepiness"].cat.codes.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert result["positive"].tolist() == [False] * 2 + [True] * 6
    assert epworth(table.assign(a=None), table.columns)["total"].isna().all()
    with pytest.raises(ValueError, match="first=1"):
        epworth(table + 1, table.columns)
