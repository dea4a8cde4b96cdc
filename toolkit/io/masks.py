"""A row of shape attributes for each object in a mask."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from toolkit.io.outlines import measure_outlines
from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

_SMOOTHING = 1.75  # steps along an outline: less leaves the staircase, more rounds off corners


def measure_mask(mask: Any, pixel_size: float | tuple[float, float]) -> pd.DataFrame:
    """A row for each label of a 2-D mask, with the 21 attributes of `make_microcalcifications`.

    0 is the background. In a mask whose only other value is True, 1 or 255, the objects are
    numbered from the top. Pixels that meet at a corner are joined. A label in several pieces is
    refused, and an object on the border draws a warning. `pixel_size` is in mm: one number, or
    (height, width). x runs right and y up from the lower left corner, and angles run anticlockwise.

    Area, box and axes come from the pixels, and lengths from an outline smoothed of its staircase.
    Needs scikit-image, which the extra `image` installs.

    Examples
    --------
    >>> y, x = np.ogrid[-25:26, -25:26]
    >>> disc = measure_mask(x**2 + y**2 < 20**2, pixel_size=0.05)
    >>> disc[["area", "perimeter", "compactness", "holes"]].round(1)
           area  perimeter  compactness  holes
    label
    1       3.1        6.3          1.0      0
    """
    try:
        from skimage import measure
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "Measuring a mask needs scikit-image. Install it with `pip install scikit-image`, or "
            'with `pip install ".[image]"` in a clone of the toolkit.'
        ) from error
    mask, (height, width) = _checked(mask), pixel_sides(pixel_size)
    regions = measure.regionprops(measure.label(mask, connectivity=2))
    labels = pd.Index([int(mask[tuple(region.coords[0])]) for region in regions], name="label")
    if set(labels) <= {1} or set(labels) == {255}:
        labels = pd.Index(np.arange(1, len(regions) + 1), name="label")
    if labels.has_duplicates:
        raise ValueError(
            f"Label(s) {listed(labels[labels.duplicated()].unique())} lie in several pieces, and "
            "so have no one outline. Give each piece its own label with "
            "skimage.measure.label(mask). If this is a grey image, threshold it first."
        )
    if cut := [
        label
        for label, region in zip(labels, regions, strict=True)
        if 0 in region.bbox[:2] or np.equal(region.bbox[2:], mask.shape).any()
    ]:
        warn(
            f"Label(s) {listed(cut)} touch the border, so only the part in view is measured. "
            "Crop more widely, or leave them out with skimage.segmentation.clear_border(mask)."
        )
    rows = [_row(region, len(mask), height, width) for region in regions]
    none = measure_outlines(np.empty((0, 3), complex), np.empty(0, int), np.empty(0), np.empty(0))
    columns = {name: np.concatenate([row[name] for row in [none, *rows]]) for name in none}
    return pd.DataFrame(columns, labels).sort_index()


def pixel_sides(pixel_size: Any) -> tuple[float, float]:
    """A pixel's height and width."""
    sides = np.atleast_1d(pixel_size)
    numbers = sides.dtype.kind in "iuf" and sides.shape in [(1,), (2,)]
    if not numbers or not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(
            f"pixel_size must be a positive number of mm, or (height, width), not {pixel_size!r}."
        )
    return float(sides[0]), float(sides[-1])


def _checked(mask: Any) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.ndim != 2 or not mask.size:
        raise ValueError(
            f"A mask is an array of rows and columns, but this has the shape {mask.shape}. "
            "Read a file with skimage.io.imread, and pass one slice or one colour channel."
        )
    if mask.dtype.kind not in "biu":
        raise ValueError(
            f"A mask holds integers or booleans, not {mask.dtype}. Threshold probabilities with "
            "mask > 0.5, or convert labels with mask.astype(int)."
        )
    if mask.min() < 0:
        raise ValueError(
            f"The mask has negative values, down to {mask.min()}, but labels start at 1. "
            "If they mark the background, pass mask.clip(0)."
        )
    return mask != 0 if mask.dtype == bool else mask  # Pillow stores True as the byte 255


def _row(region: Any, n_rows: int, height: float, width: float) -> dict[str, np.ndarray]:
    from skimage.measure import find_contours

    steps = _SMOOTHING * np.sqrt(max(height / width, width / height))  # oblong pixels, long stairs
    traced = find_contours(np.pad(region.image[::-1], 1), 0.5, fully_connected="high")
    rings = [_smoothed(ring[:-1] @ [1j, 1], steps) for ring in traced]
    rings = [ring.real * width + 1j * ring.imag * height for ring in rings]
    outer, *holes = sorted(rings, key=_area, reverse=True)
    hole_area = sum(-_area(hole) for hole in holes)
    hole_perimeter = sum(np.abs(hole - np.roll(hole, 1)).sum() for hole in holes)
    figures = len(holes), hole_area, hole_perimeter, _axis(region.coords, height, width)
    row = measure_outlines(outer[None], *(np.array([each]) for each in figures))
    top, left, bottom, right = np.array(region.bbox)[:, None]
    row |= {"box_min_x": left * width, "box_min_y": (n_rows - bottom) * height}
    return row | {"box_max_x": right * width, "box_max_y": (n_rows - top) * height}


def _area(ring: np.ndarray) -> float:
    """Positive for an outer outline, which runs anticlockwise, and negative for a hole."""
    return (ring.conj() * np.roll(ring, -1)).imag.sum() / 2


def _smoothed(ring: np.ndarray, steps: float) -> np.ndarray:
    """A traced outline without its staircase, scaled to the area of the pixels that it encloses."""
    centre = ring.mean()
    steps = min(steps, len(ring) / 8)  # or a speck would shrink to a point
    smooth = gaussian_filter1d(np.repeat(ring - centre, 3), 3 * steps, mode="wrap")
    smooth = 2 * smooth - gaussian_filter1d(smooth, 3 * steps, mode="wrap")  # restores the bends
    pixels = abs(_area(ring)) + 0.5  # tracing cuts corners, by half a pixel in all
    return centre + smooth * np.sqrt(pixels / abs(_area(smooth)))


def _axis(pixels: np.ndarray, height: float, width: float) -> float:
    """The direction in which the pixels spread most, or 0 if there is none."""
    points = (pixels - pixels.mean(axis=0)) @ [-1j * height, width]
    moment = (points**2).mean() + (width**2 - height**2) / 12  # with each pixel's own spread
    # Rounding error would turn a level bar's 0° into 180°, and give a square any axis at all.
    return float(np.angle(np.round(moment / (height * width * len(pixels)), 12) + 0j) / 2)
