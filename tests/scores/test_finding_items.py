"""The column names of real databases, and what users see of the items that are missing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scores.test_icu_scores import WELL, patients
from toolkit import datasets
from toolkit.evaluation import observed_against_expected
from toolkit.scores import apache2, mpm2, nosas, saps2, stop_bang
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("error")

# One made-up patient. By hand, APACHE II is 1 + 2 + 2 + 3 + 2 + 2 + 0 + 1 + 2 + 0 + 2 + 3 + 5 = 25
# from temperature to age, and SAPS II is 15 + 4 + 5 + 0 + 3 + 3 + 0 + 3 + 0 + 5 + 9 + 4 + 6 + 6.
EICU = {
    **{"patientunitstayid": 1, "age": "70", "vent": 1, "eyes": 3, "motor": 5, "verbal": 4},
    **{"temperature": 38.7, "meanbp": 62, "heartrate": 128, "respiratoryrate": 36, "urine": 800},
    **{"fio2": 60, "pao2": 90, "pco2": 40, "ph": 7.28, "sodium": 134, "potassium": 5.6, "bun": 40},
    **{"creatinine": 1.8, "hematocrit": 33, "wbc": 22, "bilirubin": 1, "hco3": 18, "sysbp": 85},
    **{"metastaticcancer": 0, "leukemia": 0, "lymphoma": 0, "aids": 0},
}
MIMIC_III = {
    **{"age": 70, "mechvent": 1, "MinGCS": 12, "GCSMotor": 5, "GCSVerbal": 0, "GCSEyes": 3},
    **{"TempC_Min": 36.5, "TempC_Max": 38.7, "TempC_Mean": 44, "MeanBP_Min": 62, "MeanBP_Max": 90},
    **{"HeartRate_Min": 80, "HeartRate_Max": 128, "RespRate_Max": 36, "UrineOutput": 800},
    **{"fio2": 0.6, "po2": 90, "pco2": 40, "ph_min": 7.28, "SODIUM_min": 134, "POTASSIUM_max": 5.6},
    **{"BUN_max": 40, "CREATININE_max": 1.8, "HEMATOCRIT_min": 33, "WBC_max": 22, "SysBP_Min": 85},
    **{"BILIRUBIN_max": 1, "BICARBONATE_min": 18, "PaO2FiO2_vent_min": 150},
    **{"mets": 0, "hem": 0, "aids": 0},
}
MIMIC_IV = {
    **{"admission_age": 70.4, "ventilated": 1, "gcs_min": 12, "temperature_max": 38.7},
    **{"mbp_min": 62, "heart_rate_max": 128, "resp_rate_max": 36, "urineoutput": 800, "fio2": 0.6},
    **{"po2_min": 90, "pco2_max": 40, "ph_min": 7.28, "sodium_min": 134, "potassium_max": 5.6},
    **{"bun_max": 40, "creatinine_max": 1.8, "hematocrit_min": 33, "wbc_max": 22, "sbp_min": 85},
    **{"bilirubin_total_max": 1, "bicarbonate_min": 18, "pao2fio2ratio_min": 150},
    **{"metastatic_solid_tumor": 0, "hem": 0, "aids": 0},
}
GOSSIS = {
    **{"age": 70, "ventilated_apache": 1, "gcs_eyes_apache": 3, "gcs_motor_apache": 5},
    **{"gcs_verbal_apache": 4, "gcs_unable_apache": 0, "temp_apache": 38.7, "map_apache": 62},
    **{"heart_rate_apache": 110, "d1_heartrate_max": 128, "h1_heartrate_max": 190},
    **{"resprate_apache": 36, "urineoutput_apache": 800, "fio2_apache": 0.6, "pao2_apache": 90},
    **{"paco2_apache": 40, "paco2_for_ph_apache": 80, "d1_arterial_po2_min": 50, "ph_apache": 7.28},
    **{"sodium_apache": 134, "d1_potassium_max": 5.6, "bun_apache": 40, "creatinine_apache": 1.8},
    **{"hematocrit_apache": 33, "wbc_apache": 22, "bilirubin_apache": 1, "d1_hco3_min": 18},
    **{"d1_sysbp_noninvasive_min": 85, "solid_tumor_with_metastasis": 0, "leukemia": 0, "aids": 0},
}
REST = {"admission_type": "medical", "chronic_health": 0, "arf_apache": 0}


@pytest.mark.parametrize("names", [EICU, MIMIC_III, MIMIC_IV, GOSSIS])
def test_each_databases_names_give_the_same_score(names):
    apache, saps = (score(names | REST).iloc[0] for score in (apache2, saps2))
    assert (apache["total"], apache["missing"]) == (25, 0)
    assert (saps["total"], saps["missing"]) == (63, 0)


def test_eicus_codes_are_understood():
    table = pd.DataFrame([EICU | REST] * 3)
    table.loc[1, ["meanbp", "eyes", "fio2", "pao2", "pco2", "chronic_health"]] = -1
    table.loc[2, "age"] = "> 89"
    result = apache2(table, assume_normal=True)
    assert result["total"].tolist() == [25, 25 - 2 - 3 - 2, 26]
    assert result.at[1, "missing_items"] == "mean_pressure, oxygenation, gcs, chronic_health"
    assert apache2(EICU | REST | {"fio2": 0.6}).at[0, "total"] == 25


def test_the_admission_type_follows_from_two_flags():
    table = patients(apache_post_operative=[0, 0, 1, 1, 1], elective_surgery=[0, 1, 1, 0, None])
    points = saps2(table.drop(columns="admission_type"))["admission_type"]
    np.testing.assert_array_equal(points, [6, 6, 0, 8, np.nan])


@pytest.mark.needs("physionet2012")
def test_physionet_is_scored_under_its_own_names():
    table = datasets.fetch_physionet2012().frame.query("Age >= 18 and BUN_first != 0")
    table = table.assign(admission_type="medical", ventilated=table["MechVentDuration"] > 0)
    with pytest.warns(DataWarning) as caught:
        result = saps2(table, assume_normal=True)
    assert result.attrs["absent_items"] == ["urine", "metastasis", "blood_cancer", "aids"]
    assert any("single readings" in str(each.message) for each in caught)
    assert result.attrs["sources"]["heart_rate"] == ["HR_lowest", "HR_highest"]
    assert result.attrs["sources"]["potassium"] == ["K_first", "K_last"]
    slow, fast = table["HR_lowest"], table["HR_highest"]
    by_hand = np.select([slow < 40, fast >= 160, fast >= 120, slow < 70], [11, 7, 4, 2], 0)
    np.testing.assert_array_equal(result["heart_rate"], np.where(slow.isna(), np.nan, by_hand))


@pytest.mark.parametrize(
    ("name", "value", "item", "points"),
    [
        ("creatinine_umol_l", 200, "creatinine", 3),
        ("TempF_max", 103, "temperature", 3),
        ("Heart rate (max)", 150, "heart_rate", 3),
        ("Worst RR [breaths/min]", 36, "breaths", 3),
    ],
)
def test_a_name_may_hold_a_unit_or_a_qualifier(name, value, item, points):
    assert apache2(patients(**{name: value}).drop(columns=item)).at[0, item] == points


def test_a_short_name_gives_way_to_a_full_one():
    assert apache2(patients(k=7, na=3, rr=1.2)).at[0, "total"] == 0


@given(st.sets(st.sampled_from(["breaths", "sodium", "gcs", "pao2", "chronic_health"]), min_size=1))
def test_every_item_with_no_column_is_named(absent):
    table = patients().drop(columns=list(absent))
    with pytest.warns(DataWarning, match="has no column for") as caught:
        result = apache2(table, assume_normal=True)
    assert all(repr(item) in str(caught[0].message) for item in absent)
    assert set(result.attrs["absent_items"]) == absent
    with pytest.raises(ValueError, match="no score without 'age'") as error:
        apache2(table.drop(columns="age"), assume_normal=True)
    assert all(repr(item) in str(error.value) for item in absent)
    assert apache2(table, dict.fromkeys(absent), assume_normal=True).at[0, "total"] == 0


def test_blank_items_are_named_beside_the_mortality_ratio():
    icu = datasets.make_icu().frame
    blank = ["gcs", "urine", "systolic", "bicarbonate"]
    with pytest.warns(DataWarning, match=r"most have no value for systolic \(1,000\)"):
        result = saps2(icu.assign(**dict.fromkeys(blank, np.nan)))
    for risk in (result, result["mortality"]):
        found = observed_against_expected(risk, icu["hospital_outcome"])
        assert all(f"{item} (100%)" in repr(found) for item in blank)
        assert found.assumed_normal["bilirubin"] == icu["bilirubin"].isna().mean()
    old = icu["age"] > 75
    found = observed_against_expected(result[old], icu["hospital_outcome"][old])
    assert found.assumed_normal["bilirubin"] == icu["bilirubin"][old].isna().mean()
    assert "normal" not in observed_against_expected(apache2(icu), icu["hospital_outcome"]).summary


def test_a_ventilated_patient_with_no_blood_gas_gets_the_mildest_ventilated_band():
    result = saps2(patients(ventilated_or_cpap=[0, 1, 1], pao2=[None, None, 400]))
    assert result["pao2_fio2"].tolist() == [0, 6, 6] and result["total"].tolist() == [6, 12, 12]
    assert result["missing_items"].tolist() == ["", "pao2_fio2", ""]


def test_a_low_pao2_counts_when_the_rest_of_the_gas_is_assumed_normal():
    table = patients(fio2=[1, None, 0.21, 0.21], paco2=[None, 40, None, 40], pao2=50)
    result = apache2(table, assume_normal=True)
    assert result["oxygenation"].tolist() == [4] * 4
    assert result["missing"].tolist() == [1, 1, 0, 0]
    assert apache2(table)["total"].isna().tolist() == [True, True, False, False]


SLEEPER = dict.fromkeys(["snores", "loud_snoring", "daytime_tiredness", "witnessed_apnea"], 0)
SLEEPER |= {"hypertension": 0, "bmi": 22, "age": 40, "neck": 35, "sex": "F"}


@pytest.mark.parametrize(
    ("score", "patient", "item", "name"),
    [
        (stop_bang, SLEEPER, "hypertension", "Hypertension (pulmonary)"),
        (stop_bang, SLEEPER, "hypertension", "Hypertension (0=yes, 1=no)"),
        (nosas, SLEEPER, "snores", "Snores [partner]"),
        (nosas, SLEEPER, "sex", "Sex (of partner)"),
        (mpm2, WELL, "stroke", "Stroke (family history)"),
        (saps2, WELL, "aids", "Aids (hearing)"),
    ],
)
def test_other_words_in_brackets_rule_a_column_out(score, patient, item, name):
    table = pd.DataFrame([patient]).rename(columns={item: name})
    with pytest.raises(ValueError, match=f"no column for '{item}'. The words in brackets"):
        score(table)
    assert score(table, {item: name})["total"].equals(score(patient)["total"])


@pytest.mark.parametrize("name", ["Hypertension (Y/N)", "hypertension [1 = yes, 0 = no]"])
def test_a_coding_in_brackets_does_not(name):
    table = pd.DataFrame([SLEEPER | {name: 1}]).drop(columns="hypertension")
    assert stop_bang(table).at[0, "total"] == 1


def test_a_neck_in_inches_goes_by_the_printed_inches():
    table = pd.DataFrame([SLEEPER] * 5).drop(columns="neck").assign(sex=[*"FFMM", None])
    table["Neck (in)"] = [15.9, 16, 16.95, 17, 16.5]
    np.testing.assert_array_equal(stop_bang(table, neck="by sex")["neck"], [0, 1, 0, 1, np.nan])
