import base64
import sys
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx
from scipy import ndimage

from toolkit import charts, datasets
from toolkit.io import measure_mask
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("error")
BOX = ["box_min_x", "box_min_y", "box_max_x", "box_max_y"]
AXES = ["principal_axis", "secondary_axis"]
RATIOS = ["compactness", "feret_elongation", "roughness", "elongation", "holes"]


def plane(height=1, width=1):
    """Pixel centres as x + iy with y upward, about an origin that is off the grid."""
    y, x = np.ogrid[50:-50:-height, -50:50:width]
    return x + 1j * y - (0.31 + 0.17j)


def bar(points, degrees, length=60, breadth=12):
    turned = points * np.exp(-1j * np.radians(degrees))
    return (abs(turned.real) < length / 2) & (abs(turned.imag) < breadth / 2)


def only(mask, pixel_size=1):
    ((_, row),) = measure_mask(mask, pixel_size).iterrows()
    return row


def apart(a, b):
    return abs((a - b + 90) % 180 - 90)


def blobs(seed):
    """Ragged objects of all sizes, with holes, threads and pixels that meet at a corner."""
    noise = np.random.default_rng(seed).normal(size=(30, 40))
    specks = np.pad(ndimage.gaussian_filter(noise, seed % 4 / 2) > 0.1, 1)
    return ndimage.label(specks, np.ones((3, 3)))[0]


@pytest.mark.parametrize("mask", [np.pad([[1]], 1), np.zeros((4, 5), int)], ids=["one", "none"])
def test_the_columns_are_the_simulators(mask):
    table = measure_mask(mask, 0.1)
    pd.testing.assert_series_equal(table.dtypes, datasets.make_microcalcifications(2).X.dtypes)
    assert len(table) == mask.sum() and table.index.name == "label"
    assert table.index.dtype == np.int64


@pytest.mark.parametrize("radius, error", [(5, 0.04), (10, 0.02), (40, 0.01)])
def test_a_disc(radius, error):
    row, r = only(abs(plane()) < radius, 0.05), radius * 0.05
    expected = {"area": np.pi * r**2, "perimeter": 2 * np.pi * r, "feret_mean": 2 * r}
    expected |= {"compactness": 1, "roughness": 1, "holes": 0}
    assert row[list(expected)].to_dict() == approx(expected, rel=error)
    across = row[["feret_x", "feret_y", "feret_min", "feret_max", "length", "breadth"]]
    assert across.to_numpy() == approx(2 * r, abs=0.05)


@pytest.mark.parametrize("degrees", [0, 5, 22.5, 30, 45, 60, 90, 120, 135, 170])
def test_a_bar_at_any_angle(degrees):
    row = only(bar(plane(), degrees))
    expected = {"area": 720, "perimeter": 144, "convex_perimeter": 144, "roughness": 1}
    assert row[list(expected)].to_dict() == approx(expected, rel=0.03)
    expected = {"length": 60, "breadth": 12, "feret_min": 12, "feret_max": np.hypot(60, 12)}
    assert row[list(expected)].to_dict() == approx(expected, abs=1)
    assert apart(row[AXES], [degrees, degrees + 90]).max() < 0.5


def test_holes_are_counted_and_subtracted_and_add_their_edges():
    ring = only((abs(plane()) < 30) & (abs(plane()) > 15))
    expected = {"area": 675 * np.pi, "perimeter": 90 * np.pi, "convex_perimeter": 60 * np.pi}
    expected |= {"roughness": 1.5, "holes": 1}
    assert ring[list(expected)].to_dict() == approx(expected, rel=0.01)
    sieve = np.ones((9, 9), int)
    sieve[2, 2] = sieve[3, 3] = 0
    sieve[6, 6] = 2
    table = measure_mask(np.pad(sieve, 1), 1)
    assert table["holes"].tolist() == [3, 0] and table["area"].tolist() == approx([78, 1])


def test_y_runs_up_from_the_lower_left_corner():
    mask = np.zeros((100, 80), int)
    mask[10:30, 5:45] = 1
    row = only(mask, 0.1)
    assert row[BOX].tolist() == approx([0.5, 7, 4.5, 9])
    assert row[AXES].tolist() == [0, 90]


@pytest.mark.parametrize("pixel", [(1, 0.5), (0.4, 1)])
def test_pixels_that_are_not_square(pixel):
    disc, rod = only(abs(plane(*pixel)) < 30, pixel), only(bar(plane(*pixel), 30), pixel)
    assert disc[["area", "compactness", "elongation"]].tolist() == approx([900 * np.pi, 1, 1], 0.02)
    assert rod[["length", "breadth", "principal_axis"]].tolist() == approx([60, 12, 30], abs=1)
    assert only(np.pad([[1]], 1), pixel)["principal_axis"] == (90 if pixel[0] > pixel[1] else 0)


def test_a_single_pixel_and_threads():
    dot = only(np.pad([[1]], 1))
    assert dot[["area", "elongation", "compactness"]].tolist() == approx([1, 1, 1], rel=0.05)
    level, slanted = only(np.pad(np.ones((1, 20), int), 1)), only(np.pad(np.eye(20, dtype=int), 1))
    assert level[["area", "length", "breadth"]].tolist() == approx([20, 20, 1], abs=0.25)
    assert slanted[["area", "principal_axis"]].tolist() == approx([20, 135])
    assert slanted["length"] == approx(20 * 2**0.5, abs=1)


def test_labels_are_kept_and_binary_masks_are_numbered_from_the_top():
    mask = np.pad([[10**12, 10**12, 0, 0], [0, 0, 0, 7]], 1)
    assert measure_mask(mask, 1)["area"].to_dict() == approx({7: 1, 10**12: 2})
    on = mask > 0
    for binary in (on, on * 1, on * np.uint8(255), on.tolist(), Image.fromarray(on)):
        assert measure_mask(binary, 1)["area"].to_dict() == approx({1: 2, 2: 1})
    assert measure_mask(np.pad([[3, 4, 4]], 1), 1)["area"].to_dict() == approx({3: 1, 4: 2})


@pytest.mark.parametrize("turns", range(4))
def test_an_object_on_the_border_is_measured_as_seen_with_a_warning(turns):
    mask = np.zeros((12, 15), int)
    mask[:4, 3:9], mask[8, 8] = 5, 2
    with pytest.warns(DataWarning, match=r"Label\(s\) 5 touch the border"):
        row = measure_mask(np.rot90(mask, turns), 1).loc[5]
    assert row["perimeter"] == approx(measure_mask(np.pad(mask, 1), 1).loc[5, "perimeter"])


@pytest.mark.parametrize(
    "mask, message",
    [
        (np.ones((3, 3)), "not float64.*astype"),
        (np.ones((3, 3, 3), int), r"shape \(3, 3, 3\).*channel"),
        (np.ones((0, 3), int), r"shape \(0, 3\)"),
        ("mask.png", "imread"),
        ([[0, -1]], "negative.*clip"),
        ([[2, 0, 2, 0, 1]], r"Label\(s\) 2 lie in several pieces.*measure.label"),
    ],
)
def test_a_bad_mask_is_refused_with_a_way_out(mask, message):
    with pytest.raises(ValueError, match=message):
        measure_mask(mask, 1)


@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf, "0.1", None, True, (1, 0), (1, 1, 1)])
def test_a_bad_pixel_size_is_refused(size):
    with pytest.raises(ValueError, match="pixel_size must be a positive number"):
        measure_mask([[0]], size)


def test_without_scikit_image_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage", None)
    with pytest.raises(ImportError, match="pip install scikit-image"):
        measure_mask([[0]], 1)


@pytest.mark.parametrize("seed", range(8))
def test_any_shape_keeps_its_figures_when_moved_turned_or_scaled(seed):
    mask = blobs(seed)
    table = measure_mask(mask, 1)
    assert table["area"].to_numpy() == approx(np.bincount(mask.ravel())[1:])
    assert (table[["compactness", "roughness", "feret_elongation"]] >= 1).all(axis=None)

    moved = table.copy()
    moved[BOX] += [7, 2, 7, 2]
    np.testing.assert_allclose(measure_mask(np.pad(mask, [(3, 2), (7, 1)]), 1), moved, atol=1e-8)

    scaled = table * 0.07
    scaled[RATIOS + AXES], scaled["area"] = table[RATIOS + AXES], table["area"] * 0.07**2
    np.testing.assert_allclose(measure_mask(mask, 0.07), scaled, atol=1e-8)

    turned = measure_mask(np.rot90(mask), 1)
    same = ["area", "perimeter", "convex_perimeter", "feret_min", "feret_max", "holes"]
    np.testing.assert_allclose(turned[[*same, "feret_y"]], table[[*same, "feret_x"]])
    # A shape that spreads alike in all directions has no axis to turn, and gets 0 both times.
    pointed = (table["principal_axis"] != 0) | (turned["principal_axis"] != 0)
    assert apart(turned["principal_axis"], table["secondary_axis"])[pointed].max() < 1e-6
    np.testing.assert_allclose(turned["length"][pointed], table["length"][pointed])


def test_the_picture_shows_the_pixels_to_scale_under_their_labels():
    mask = np.zeros((20, 40), int)
    mask[2:8, 4:10] = 9
    chart = charts.labelled_mask(mask, (0.2, 0.1), note="Simulated data.")
    (image,), (label,) = chart.to_dict()["datasets"].values()
    assert label == approx({"label": 9, "x": 0.7, "y": 3.6})
    assert chart.width == chart.height and chart.title.subtitle == ["Simulated data."]
    drawn = Image.open(BytesIO(base64.b64decode(image["url"].split(",")[1])))
    np.testing.assert_array_equal(drawn.resize((40, 20)), mask > 0)
    colours = np.asarray(Image.open(BytesIO(charts.to_png(chart))).convert("RGB"))
    assert (colours == [0, 114, 178]).all(axis=2).sum() == approx(36 / 800 * 800**2, rel=0.1)
    assert charts.to_png(charts.labelled_mask(mask * 0, 1))
