import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from toolkit import datasets, evaluation
from toolkit.scores import APACHE_DIAGNOSES, apache2, mpm2, saps2
from toolkit.tables.checks import DataWarning

NUMBERS = """age 30 temperature 37 mean_pressure 90 systolic 120 heart_rate 80 breaths 16 fio2 0.21
pao2 95 paco2 40 ph 7.4 bicarbonate 24 sodium 140 potassium 4 creatinine 1 haematocrit 40
white_cells 8 gcs 15 urine 2 urea_nitrogen 15 bilirubin 1 admission_heart_rate 80
admission_systolic 120""".split()  # noqa: SIM905
FLAGS = """acute_renal_failure chronic_health ventilated_or_cpap metastasis blood_cancer aids
cirrhosis intracranial_mass coma_on_admission ventilated_on_admission chronic_renal_failure
arrhythmia stroke digestive_bleeding cpr coma_24h ventilated_24h low_urine confirmed_infection
long_prothrombin vasoactive_drugs""".split()  # noqa: SIM905
WELL = dict(zip(NUMBERS[::2], map(float, NUMBERS[1::2]), strict=True)) | dict.fromkeys(FLAGS, False)
WELL |= {"admission_type": "medical", "diagnosis": "sepsis"}
STATED = {"bilirubin": "mg/dL", "urea_nitrogen": "mg/dL"}


def patients(**changes):
    return pd.DataFrame(WELL | changes, range(max([1, *map(np.size, changes.values())])))


def one(score, options=None, **changes):
    return score(patients(**changes), **options or {}).iloc[0]


def check(result, total, logit, p):
    assert result["total"] == pytest.approx(total, abs=5e-6) and result["missing"] == 0
    assert special.logit(result["mortality"]) == pytest.approx(logit, abs=5e-5)
    assert result["mortality"] == pytest.approx(p, abs=5e-5)


def test_apache_check_values():
    vitals = {"temperature": 38.7, "mean_pressure": 62, "heart_rate": 128, "breaths": 36, "gcs": 14}
    blood = {
        "fio2": 0.6,
        "pao2": 90,
        "ph": 7.28,
        "sodium": 134,
        "potassium": 5.6,
        "creatinine": 1.8,
    }
    rest = {
        "haematocrit": 33,
        "white_cells": 22,
        "acute_renal_failure": True,
        "chronic_health": True,
    }
    check(one(apache2, age=70, **vitals, **blood, **rest), 30, 0.976, 0.7263)
    surgery = {"admission_type": "Emergency surgery", "diagnosis": "craniotomy for haemorrhage"}
    check(one(apache2, gcs=3, age=55, chronic_health="Yes", **surgery), 20, -0.782, 0.3139)
    check(one(apache2, gcs=3, age=55, diagnosis="non-cardiac lung oedema"), 15, -1.578, 0.1711)


def test_saps_check_values():
    check(one(saps2, age=80, gcs=8, potassium=5), 40, -1.1123, 0.2474)
    check(one(saps2, age=80, gcs=3, heart_rate=60), 52, 0.0281, 0.5070)
    vitals = {"age": 72, "heart_rate": 125, "systolic": 85, "temperature": 39.2, "gcs": 12}
    rest = {"pao2_fio2": 150, "urine": 0.8, "urea_nitrogen": 40, "bicarbonate": 18}
    check(one(saps2, ventilated_or_cpap=True, **vitals, **rest), 60, 0.7579, 0.6809)


def test_mpm_check_values():
    first = {"admission_systolic": 85, "acute_renal_failure": 1, "ventilated_on_admission": 1}
    check(one(mpm2, age=70, chronic_renal_failure=1, **first), 1.19694, 1.19694, 0.7680)
    later = dict.fromkeys(["confirmed_infection", "ventilated_24h", "vasoactive_drugs"], True)
    check(one(mpm2, {"hours": 24}, age=70, creatinine=2.4, **later), 0.22070, 0.22070, 0.5550)


# Each printed band by its lowest and highest value, as value:points.
APACHE_ENDS = {
    "temperature": "29.9:4 30:3 31.9:3 32:2 33.9:2 34:1 35.9:1 36:0 38.4:0 "
    "38.5:1 38.9:1 39:3 40.9:3 41:4",
    "mean_pressure": "49:4 50:2 69.5:2 70:0 109:0 110:2 129:2 130:3 159:3 160:4",
    "heart_rate": "39:4 40:3 54:3 55:2 69:2 70:0 109:0 110:2 139:2 140:3 179:3 180:4",
    "breaths": "5:4 6:2 9:2 10:1 11:1 12:0 24:0 25:1 34:1 35:3 49:3 50:4",
    "pao2": "54:4 55:3 60:3 61:1 70:1 70.1:0",
    "ph": "7.14:4 7.15:3 7.24:3 7.25:2 7.32:2 7.33:0 7.49:0 7.5:1 7.59:1 7.6:3 7.69:3 7.7:4",
    "sodium": "110:4 111:3 119:3 120:2 129:2 130:0 149:0 150:1 154:1 155:2 159:2 160:3 179:3 180:4",
    "potassium": "2.4:4 2.5:2 2.9:2 3:1 3.4:1 3.5:0 5.4:0 5.5:1 5.9:1 6:3 6.9:3 7:4",
    "creatinine": "0.5:2 0.6:0 1.4:0 1.5:2 1.9:2 2:3 3.4:3 3.5:4",
    "haematocrit": "19.9:4 20:2 29.9:2 30:0 45.9:0 46:1 49.9:1 50:2 59.9:2 60:4",
    "white_cells": "0.9:4 1:2 2.9:2 3:0 14.9:0 15:1 19.9:1 20:2 39.9:2 40:4",
    "age": "44.9:0 45:2 54:2 55:3 64:3 65:5 74:5 75:6",
}
SAPS_ENDS = {
    "age": "39:0 40:7 59:7 60:12 69:12 70:15 74:15 75:16 79:16 80:18",
    "heart_rate": "39:11 40:2 69:2 70:0 119:0 120:4 159:4 160:7",
    "systolic": "69:13 70:5 99:5 100:0 199:0 200:2",
    "temperature": "38.9:0 39:3",
    "urine": "0.499:11 0.5:4 0.999:4 1:0",
    "urea_nitrogen": "27:0 28:6 83:6 84:10",
    "white_cells": "0.9:12 1:0 19.9:0 20:3",
    "potassium": "2.9:3 3:0 4.9:0 5:3",
    "sodium": "124:5 125:0 144:0 145:1",
    "bicarbonate": "14:6 15:3 19:3 20:0",
    "bilirubin": "3.9:0 4:4 5.9:4 6:9",
    "gcs": "5:26 6:13 8:13 9:7 10:7 11:5 13:5 14:0",
}


@pytest.mark.parametrize(
    "score, base, item, ends",
    [(apache2, 0, *pair) for pair in APACHE_ENDS.items()]
    + [(saps2, 6, *pair) for pair in SAPS_ENDS.items()],
)
def test_both_ends_of_every_band(score, base, item, ends):
    values, points = np.array([end.split(":") for end in ends.split()], dtype=float).T
    assert score(patients(**{item: values}), units=STATED)["total"].tolist() == list(base + points)


def test_the_highest_totals_are_71_and_163():
    worst = {
        "age": 90,
        "temperature": 41,
        "heart_rate": 30,
        "gcs": 3,
        "white_cells": 0.5,
        "sodium": 105,
    }
    worst |= {"mean_pressure": 40, "systolic": 60, "breaths": 55, "fio2": 1, "pao2": 60, "ph": 7}
    worst |= {"potassium": 7, "creatinine": 4, "haematocrit": 15, "urine": 0.1, "urea_nitrogen": 90}
    worst |= {"bicarbonate": 10, "bilirubin": 9, "admission_type": "unscheduled surgery"}
    table = patients(**worst, **dict.fromkeys(FLAGS, True))
    assert [score(table, units=STATED).at[0, "total"] for score in (apache2, saps2)] == [71, 163]


def test_apaches_special_rules():
    gases = apache2(patients(fio2=[0.49, 0.5, 0.5, 1, 1], pao2=[50, 106.5, 107, 313, 163]))
    assert gases["oxygenation"].tolist() == [4, 2, 0, 3, 4]
    venous = apache2(patients(ph=[7.4] + [None] * 7, bicarbonate=[10, 14, 15, 18, 22, 32, 41, 52]))
    assert venous["ph"].tolist() == [0, 4, 3, 2, 0, 1, 3, 4]
    kinds = ["medical", "elective surgery", "emergency surgery"]
    assert apache2(patients(chronic_health=1, admission_type=kinds))["total"].tolist() == [5, 2, 5]
    simulated = datasets.make_icu(10).X["diagnosis"].cat.categories
    assert set(APACHE_DIAGNOSES) - set(simulated) == {"coronary bypass"}
    assert np.isnan(one(apache2, admission_type=kinds[1], diagnosis="Coronary bypass")["mortality"])


def test_saps_special_rules():
    breathing = patients(ventilated_or_cpap=[0, 1, 1, 1, 1], pao2_fio2=[99, 99, 100, 199, 200])
    assert saps2(breathing)["pao2_fio2"].tolist() == [0, 11, 9, 9, 6]
    kpa = patients(ventilated_or_cpap=1, pao2_fio2=[13.2, 13.3, 26.5, 26.6])
    assert saps2(kpa, units={"pao2_fio2": "kPa"})["pao2_fio2"].tolist() == [11, 9, 9, 6]
    assert one(saps2, ventilated_or_cpap=1, pao2=60, fio2=0.6)["pao2_fio2"] == 9
    assert one(saps2, metastasis=1, blood_cancer=1)["chronic_disease"] == 10
    assert one(saps2, cardiac_arrest=1, heart_rate=170)["heart_rate"] == 11
    assert one(saps2, urine=0.4, urine_hours=8)["urine"] == 0
    for unit, edges in [
        ("mmol/L", [9.9, 10, 30]),
        ("g/L", [0.59, 0.6, 1.8]),
        ("mg/dL", [59, 60, 180]),
    ]:
        table = patients(urea=edges).drop(columns="urea_nitrogen")
        assert saps2(table, units={"urea": unit})["urea"].tolist() == [0, 6, 10]


def test_mpms_thresholds_are_as_written():
    first = mpm2(patients(admission_heart_rate=[149, 150], admission_systolic=[91, 90]))
    later = mpm2(
        patients(creatinine=[176.8, 177], pao2=[60, 59]), None, {"creatinine": "umol/l"}, hours=24
    )
    assert np.diff(first["total"]) == pytest.approx(0.45603 + 1.06127)
    assert np.diff(later["total"]) == pytest.approx(0.72283 + 0.46677)
    assert mpm2(patients(coma_on_admission=1, overdose=[0, 1]))["coma_on_admission"].tolist() == [
        1.48592,
        0,
    ]


@pytest.mark.parametrize(
    "score, item, unit, value, points",
    [
        (saps2, "bilirubin", "µmol/L", 102.6, 9),
        (apache2, "creatinine", "μmol/l", 132.6, 2),
        (apache2, "temperature", "F", 102.2, 3),
        (apache2, "haematocrit", "fraction", 0.46, 1),
        (apache2, "white_cells", "/mm3", 15_000, 1),
        (apache2, "white_cells", "x10^9/L", 15, 1),
        (apache2, "ph", "nmol/L", 60, 3),
        (saps2, "urine", "mL", 500, 4),
    ],
)
def test_a_unit_is_stated_in_the_call_or_the_header(score, item, unit, value, points):
    table = patients(**{item: value})
    assert score(table, units={item: unit}).at[0, item] == points
    assert score(table.rename(columns={item: f"{item.upper()} ({unit})"})).at[0, item] == points


@pytest.mark.parametrize(
    "score, changes, cause",
    [
        (apache2, {"creatinine": 98}, "µmol/L"),
        (apache2, {"creatinine": [1, 1, 1, 999]}, "999 at row 3"),
        (saps2, {"bilirubin": [9, 14, 20]}, "median of 14.*µmol/L"),
        (saps2, {"urea_nitrogen": [4, 7, 9]}, "mmol/L"),
        (apache2, {"pao2": 12}, "kPa"),
        (apache2, {"paco2": 5.3}, "kPa"),
        (apache2, {"fio2": 40}, "'%'"),
        (apache2, {"fio2": 4}, "impossible"),
        (apache2, {"temperature": 98.6}, "°F"),
        (saps2, {"urine": 1500}, "mL"),
        (saps2, {"white_cells": 8000}, "µL"),
        (saps2, {"gcs": 7.5}, "whole"),
        (saps2, {"age": 9}, "18 to 120"),
        (saps2, {"sodium": "<120"}, "'<120' at row 0"),
        (saps2, {"aids": [1, 2]}, "'aids' has 2 at row 1"),
        (mpm2, {"admission_type": "surgery"}, "planned surgery"),
        (apache2, {"admission_type": "planned surgery", "diagnosis": "head trauma"}, "disagree"),
        (apache2, {"pao2_min": 80}, "one sample"),
    ],
)
def test_wrong_units_and_values_are_refused(score, changes, cause):
    with pytest.raises(ValueError, match=cause):
        score(patients(**changes))


def test_doubts_about_a_stated_unit_or_a_zero_are_voiced():
    with pytest.warns(DataWarning, match="median of 14"):
        saps2(patients(bilirubin=[14] * 20), units=STATED)
    with pytest.warns(DataWarning, match="as an arrest"):
        assert one(saps2, heart_rate=0)["heart_rate"] == 11


def test_gaps_follow_each_scores_rule():
    table = patients(
        sodium=[140, None, None], cpr=[0, None, 0], age=[70, 70, None], gcs=[9, 9, None]
    )
    np.testing.assert_equal(apache2(table)["total"].to_numpy(), [11, np.nan, np.nan])
    np.testing.assert_equal(
        apache2(table, assume_normal=True)["total"].to_numpy(), [11, 11, np.nan]
    )
    np.testing.assert_equal(saps2(table)["total"].to_numpy(), [28, 28, np.nan])
    assert saps2(table)["missing"].tolist() == [0, 1, 3]
    assert apache2(table)["missing_items"].tolist() == ["", "sodium", "sodium, gcs, age"]
    assert mpm2(table)["mortality"].notna().tolist() == [True, False, False]
    assert mpm2(table, assume_normal=True)["mortality"][:2].nunique(dropna=False) == 1
    assert np.isnan(one(saps2, ventilated_or_cpap=None)["total"])


def test_columns_are_mapped_and_the_worst_reading_counts():
    table = patients(HR_min=[50, 80], HR_max=[120, 190]).drop(columns="heart_rate")
    table = table.rename(columns={"sodium": "Natrium"}).set_axis(["same", "same"])
    with pytest.raises(ValueError, match="no column for 'sodium'"):
        saps2(table)
    result = apache2(table, {"sodium": "Natrium"})
    assert result["total"].tolist() == [3, 4] and result.index.equals(table.index)
    assert saps2(table, {"sodium": None})["missing"].tolist() == [1, 1]


def test_the_simulated_unit_is_scored_as_it_is():
    icu = datasets.make_icu()
    for score in (apache2, saps2, mpm2):
        result = evaluation.observed_against_expected(
            score(icu.frame), icu.frame["hospital_outcome"]
        )
        assert result.metrics.at["auc", "low"] > 0.7 and "simulated" in result.summary


def test_observed_against_expected_by_hand():
    random = np.random.default_rng(0)
    risk = random.uniform(0.4, 1, 300)
    died = random.random(300) < risk
    result = evaluation.observed_against_expected(
        [*risk, np.nan], np.where([*died, 1], "died", "lived")
    )
    interval = stats.binomtest(died.sum(), 300).proportion_ci(method="wilson")
    np.testing.assert_allclose(result.metrics.loc["ratio"] * risk.mean(), [died.mean(), *interval])
    assert result.metrics.at["auc", "value"] == pytest.approx(roc_auc_score(died, risk))
    assert result.table["observed"][0] == died[risk.argsort()[:30]].sum()
    assert "risk: 1, with 1 events" in result.summary


@pytest.mark.parametrize(
    "alive, dead", [("Survived", "Died"), ("no", "yes"), ("0", "1"), (False, True)]
)
def test_death_is_the_event_however_common_and_however_spelled(alive, dead):
    risk = np.linspace(0.5, 1, 40)
    for died, ratio in [(risk > 0.6, 0.8 / 0.75), (risk > 1, 0)]:
        result = evaluation.observed_against_expected(risk, np.where(died, dead, alive))
        assert result.metrics.at["ratio", "value"] == pytest.approx(ratio)
    with pytest.raises(ValueError, match="less of 1"):
        evaluation.observed_against_expected(risk, 1 + (risk > 0.6))


def test_a_bracket_that_is_no_unit_is_not_passed_over():
    assert one(saps2, **{"GCS (motor)": 6, "Sodium (urine)": 100})["total"] == 6
    months = patients(age=96).rename(columns={"age": "Age (months)"})
    with pytest.raises(ValueError, match="'months'"):
        saps2(months)


def test_saps_falls_back_on_urea_and_the_gases_row_by_row():
    table = patients(
        urea_nitrogen=[15, None],
        urea=12,
        pao2_fio2=[300, None],
        pao2=60,
        fio2=0.8,
        ventilated_or_cpap=1,
    )
    assert saps2(table)[["urea", "pao2_fio2"]].to_numpy().tolist() == [[0, 6], [6, 11]]
    assert saps2(table, {"urea_nitrogen": None, "pao2_fio2": None})["total"].tolist() == [23, 23]
