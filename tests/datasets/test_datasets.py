import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.needs import data_folder
from toolkit import complexity, datasets, flattening
from toolkit.datasets import microcalcifications
from toolkit.io.masks import measure_outlines


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_simulated_shapes_obey_geometry(seed):
    X = datasets.make_microcalcifications(60, seed).X
    assert X.shape[1] == 21 and (X.drop(columns=["holes"]) > 0).all(axis=None)
    np.testing.assert_allclose(X["compactness"], X["perimeter"] ** 2 / (4 * np.pi * X["area"]))
    np.testing.assert_allclose(X["feret_x"], X["box_max_x"] - X["box_min_x"])
    for rule in [
        "compactness >= 1 and roughness >= 1 and feret_elongation >= 1",
        "feret_min <= feret_x <= feret_max and feret_min <= feret_y <= feret_max",
        "feret_min <= feret_mean <= feret_max and length <= feret_max",
        "area < feret_x * feret_y and area < length * breadth",
        "2 * feret_max < convex_perimeter <= perimeter",
    ]:
        assert X.eval(rule).all(), rule


def test_an_ellipse_is_measured_right():
    angles = microcalcifications._ANGLES
    ellipse = (2 * np.cos(angles) + 1j * np.sin(angles)) * np.exp(1j * np.pi / 6)
    row = pd.DataFrame(measure_outlines(ellipse[None], *np.zeros((3, 1)))).iloc[0]
    expected = {"area": 2 * np.pi, "perimeter": 9.6884, "feret_max": 4, "feret_min": 2}
    expected |= {"elongation": 2, "roughness": 1, "principal_axis": 30, "feret_x": 13**0.5}
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=0.002)


def test_simulated_classes_differ_as_described_and_overlap_heavily():
    data = datasets.make_microcalcifications(2000)
    flat = flattening.flatten(data.frame, method="summary")
    benign, malignant = (rows.iloc[:, :-1].mean() for _, rows in flat.groupby("diagnosis"))
    assert (malignant > benign)[["n_rows", "elongation_mean", "roughness_mean"]].all()
    assert (malignant < benign)[["area_mean", "box_min_x_std"]].all()
    assert complexity.measure(flat.iloc[:, :-1], flat["diagnosis"])["boundary"] > 0.3
    assert data.simulated and "Simulated" in data.description


def test_the_seed_decides():
    one, again, other = (datasets.make_microcalcifications(10, seed).frame for seed in (1, 1, 2))
    assert one.equals(again) and not one.equals(other)


def test_the_plane_problem_follows_its_settings():
    halves = datasets.make_two_classes(400, margin=0.5).frame.groupby("class")["x"]
    assert halves.min()["B"] - halves.max()["A"] == pytest.approx(1 / 3, abs=0.01)
    clean, noisy = (datasets.make_two_classes(400, 0, 4, noise) for noise in (0, 0.1))
    assert (clean.y != noisy.y).sum() == 40
    assert (clean.y.cat.codes == (clean.X // 0.25).sum(axis=1) % 2).all()


def test_wisconsin_labels_are_the_right_way_round():
    data = datasets.load_wdbc()
    sizes = data.X["mean radius"].groupby(data.y).mean()
    assert data.X.shape == (569, 30) and sizes["malignant"] > sizes["benign"] and not data.simulated


@pytest.mark.needs("cbis-ddsm")
def test_cbis_ddsm_and_its_traps():
    data = datasets.fetch_cbis_ddsm()
    assert data.y.value_counts().to_dict() == {"benign": 1199, "malignant": 673}
    assert data.X.isna().sum().to_dict() == {
        "side": 0,
        "view": 0,
        "breast_density": 2,
        "subtlety": 0,
        "type": 24,
        "distribution": 439,
    }
    assert not data.X["type"].str.contains("centered").any()
    assert datasets.fetch_cbis_ddsm(assessment=True).X["assessment"].min() == 2
    with pytest.raises(ValueError, match="10 of 753 patients"):
        flattening.flatten(data.frame)
    assert (
        flattening.flatten(data.frame, mixed_labels="malignant")["diagnosis"] == "malignant"
    ).sum() == 343


@pytest.mark.needs("musk")
def test_musk_matches_its_other_published_form():
    data, plain = (
        datasets.fetch_musk(),
        pd.read_csv(data_folder("musk") / "clean1.data", header=None),
    )
    np.testing.assert_array_equal(data.X, plain.iloc[:, 2:-1])
    assert ((data.y == "musk") == (plain[168] == 1)).all() and data.groups.nunique() == 92


@pytest.mark.parametrize("seed", [0, 1])
def test_the_simulated_icu_has_the_books_marginals(seed):
    icu = datasets.make_icu(random_state=seed)
    frame, died = icu.frame, icu.y == "died"
    assert died.mean() == 0.225
    without, with_failure = died.groupby(frame["renal_failure"]).mean()
    assert with_failure > 0.5 and without == pytest.approx(0.15, abs=0.02)
    books = {
        "icu_days": (9.18, 11.74),
        "hospital_days": (21.85, 19.56),
        "urea": (10.08, 10.14),
        "fio2": (0.44, 0.24),
    }
    for name, figures in books.items():
        assert (frame[name].mean(), frame[name].std()) == pytest.approx(figures, rel=0.13), name
    assert frame["temperature"].mean() == pytest.approx(36.9, abs=0.1)
    assert frame["icu_days"].corr(frame["hospital_days"]) == pytest.approx(0.58, abs=0.07)
    assert (frame["organ_failures"] == 0).mean() == pytest.approx(0.496, abs=0.03)


def test_the_simulated_icu_is_consistent_and_hides_its_outcomes():
    icu = datasets.make_icu()
    frame, X = icu.frame, icu.X
    assert list(icu.dictionary) == list(frame) and len(X["diagnosis"].cat.categories) == 51
    assert len(set(icu.variable_sets["expert"]) & set(X)) == 34
    assert not X.columns.str.contains("outcome|icu_days|icu_stay|hospital_days").any()
    for rule in [
        "hospital_days >= icu_days >= 1",
        "icu_outcome == 'survived' or hospital_outcome == 'died'",
        "intubated == (ventilation_hours > 0)",
        "cancer or not metastasis",
        "not (mean_pressure >= systolic or oxygen_gradient < 0)",
    ]:
        assert frame.eval(rule).all(), rule
    assert (icu.y == "died").groupby(X["pao2"].isna()).mean().is_monotonic_decreasing


@pytest.mark.needs("physionet2012")
@pytest.mark.parametrize(
    "subset, deaths, no_saps, no_sofa", [("a", 554, 190, 144), ("b", 568, 162, 137)]
)
def test_physionet_and_its_traps(subset, deaths, no_saps, no_sofa):
    data = datasets.fetch_physionet2012(subset)
    X = data.X
    assert (len(X), (data.y == "died").sum()) == (4000, deaths)
    assert not X.columns.str.contains("Survival|stay|days|death|recordid|Urine|CCU").any()
    assert X[["SAPS-I", "SOFA"]].isna().sum().tolist() == [no_saps, no_sofa]
    assert X.select_dtypes("number").min().min() >= 0 and X["Height"].max() <= 230
    assert X[["MechVentDuration", "MechVentRecords", "ICUType"]].notna().all(axis=None)
    assert X["ICUType"].value_counts().index[0] == "medical"
