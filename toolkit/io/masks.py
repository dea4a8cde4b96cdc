"""Shape attributes of the objects in a mask. A point (x, y) is the complex number x + iy."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from toolkit.tables.checks import warn
from toolkit.tables.types import TableLike
from toolkit.tables.wording import listed

if TYPE_CHECKING:
    from skimage.measure._regionprops import RegionProperties

_SMOOTHING = 1.75  # steps along an outline: less leaves the staircase, more rounds off corners
_CALIPER_ANGLES = np.linspace(0, np.pi, 64, endpoint=False)


def measure_mask(mask: TableLike, pixel_size: float | tuple[float, float]) -> pd.DataFrame:
    """Measure the size and shape of each object in a 2-D mask.

    Area, bounding box and axes come from the pixels. Lengths come from an outline that is smoothed
    to remove the pixels' staircase. x runs right and y up from the lower left corner, and angles
    run anticlockwise. This needs scikit-image, which the extra `image` installs.

    Parameters
    ----------
    mask : array of int or bool, of shape (height, width)
        0 for the background, and a label for each object. If the only other value is True, 1 or
        255, the objects are numbered from the top. Pixels that meet at a corner are joined. A label
        in several pieces is refused, and an object on the border gives a warning.
    pixel_size : float or (float, float)
        The side of a pixel in mm, or its height and width.

    Returns
    -------
    DataFrame
        A row for each label, with the 21 attributes of `make_microcalcifications`.

    Examples
    --------
    A disc with a radius of 1 mm has an area of π and a perimeter of 2π.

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
    mask = _check_mask(mask)
    height, width = pixel_sides(pixel_size)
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
    on_border = [
        label
        for label, region in zip(labels, regions, strict=True)
        if 0 in region.bbox[:2] or np.equal(region.bbox[2:], mask.shape).any()
    ]
    if on_border:
        warn(
            f"Label(s) {listed(on_border)} touch the border, so only the part in view is measured. "
            "Crop more widely, or leave them out with skimage.segmentation.clear_border(mask)."
        )
    # The empty result gives the columns and their types, even if the mask has no object.
    empty = measure_outlines(np.empty((0, 3), complex), np.empty(0, int), np.empty(0), np.empty(0))
    rows = [empty] + [_measure_region(region, len(mask), height, width) for region in regions]
    columns = {name: np.concatenate([row[name] for row in rows]) for name in empty}
    return pd.DataFrame(columns, labels).sort_index()


def measure_outlines(
    outlines: np.ndarray,
    holes: np.ndarray,
    hole_area: np.ndarray,
    hole_perimeter: np.ndarray,
    axis: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Give the 21 attributes of outlines that were traced or simulated.

    `outlines` has a row of points for each shape, running anticlockwise. The holes' area and
    perimeter are totals for each shape. `axis` is the principal axis in radians, by default that
    of the outline's own points.
    """
    centred = outlines - outlines.mean(axis=1, keepdims=True)
    area = _signed_area(centred) - hole_area
    outer_perimeter = _perimeter(centred)
    perimeter = outer_perimeter + hole_perimeter

    if axis is None:
        axis = np.angle((centred**2).sum(axis=1)) / 2
    along_axis = centred * np.exp(-1j * axis[:, None])
    length = np.ptp(along_axis.real, axis=1)
    breadth = np.ptp(along_axis.imag, axis=1)

    # A Feret diameter is the distance between the jaws of a caliper held at some angle.
    feret_x = np.ptp(outlines.real, axis=1)
    feret_y = np.ptp(outlines.imag, axis=1)
    rotations = np.exp(1j * _CALIPER_ANGLES)
    ferets = np.array([np.ptp((along_axis * rotation).real, axis=1) for rotation in rotations])
    feret_min = np.min([ferets.min(axis=0), feret_x, feret_y, breadth], axis=0)
    feret_max = np.max([ferets.max(axis=0), feret_x, feret_y], axis=0)
    convex_perimeter = np.minimum(np.pi * ferets.mean(axis=0), outer_perimeter)  # Cauchy's formula
    return {
        "area": area,
        "perimeter": perimeter,
        "compactness": perimeter**2 / (4 * np.pi * area),
        "box_min_x": outlines.real.min(axis=1),
        "box_min_y": outlines.imag.min(axis=1),
        "box_max_x": outlines.real.max(axis=1),
        "box_max_y": outlines.imag.max(axis=1),
        "feret_x": feret_x,
        "feret_y": feret_y,
        "feret_min": feret_min,
        "feret_max": feret_max,
        "feret_mean": convex_perimeter / np.pi,
        "feret_elongation": feret_max / feret_min,
        "convex_perimeter": convex_perimeter,
        "roughness": perimeter / convex_perimeter,
        "length": length,
        "breadth": breadth,
        "elongation": length / breadth,
        "holes": holes,
        "principal_axis": np.degrees(axis) % 180,
        "secondary_axis": (np.degrees(axis) + 90) % 180,
    }


def pixel_sides(pixel_size: float | tuple[float, float]) -> tuple[float, float]:
    """Give a pixel's height and width."""
    sides = np.atleast_1d(pixel_size)
    are_numbers = sides.dtype.kind in "iuf" and sides.shape in [(1,), (2,)]
    if not are_numbers or not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(
            f"pixel_size must be a positive number of mm, or (height, width), not {pixel_size!r}."
        )
    return float(sides[0]), float(sides[-1])


def _check_mask(mask: TableLike) -> np.ndarray:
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


def _measure_region(
    region: "RegionProperties", n_rows: int, height: float, width: float
) -> dict[str, np.ndarray]:
    """Trace and measure one object in a mask of `n_rows` rows, with pixels of the given size."""
    from skimage.measure import find_contours

    smoothing = _SMOOTHING * np.sqrt(max(height / width, width / height))  # more if they are oblong
    outlines = []
    for contour in find_contours(np.pad(region.image[::-1], 1), 0.5, fully_connected="high"):
        points = contour[:-1, 1] + 1j * contour[:-1, 0]  # The last point repeats the first.
        smooth = _smooth_outline(points, smoothing)
        outlines.append(smooth.real * width + 1j * smooth.imag * height)
    outer, *holes = sorted(outlines, key=lambda outline: float(_signed_area(outline)), reverse=True)

    attributes = measure_outlines(
        outer[None],
        holes=np.array([len(holes)]),
        hole_area=np.array([sum(-_signed_area(hole) for hole in holes)]),
        hole_perimeter=np.array([sum(_perimeter(hole) for hole in holes)]),
        axis=np.array([_principal_axis(region.coords, height, width)]),
    )
    top, left, bottom, right = np.array(region.bbox)[:, None]
    attributes["box_min_x"] = left * width
    attributes["box_min_y"] = (n_rows - bottom) * height
    attributes["box_max_x"] = right * width
    attributes["box_max_y"] = (n_rows - top) * height
    return attributes


def _signed_area(outline: np.ndarray) -> np.ndarray:
    """The shoelace formula: positive for an anticlockwise outline, and negative for a hole."""
    return (outline.conj() * np.roll(outline, -1, axis=-1)).imag.sum(axis=-1) / 2


def _perimeter(outline: np.ndarray) -> np.ndarray:
    return np.abs(np.roll(outline, -1, axis=-1) - outline).sum(axis=-1)


def _smooth_outline(outline: np.ndarray, smoothing: float) -> np.ndarray:
    """Remove a traced outline's staircase, and scale it to the area of the pixels inside it."""
    centre = outline.mean()
    sigma = 3 * min(smoothing, len(outline) / 8)  # More would shrink a speck to a point.
    smooth = gaussian_filter1d(np.repeat(outline - centre, 3), sigma, mode="wrap")
    smooth = 2 * smooth - gaussian_filter1d(smooth, sigma, mode="wrap")  # This restores the bends.
    n_pixels = abs(_signed_area(outline)) + 0.5  # Tracing cuts corners, by half a pixel in all.
    return centre + smooth * np.sqrt(n_pixels / abs(_signed_area(smooth)))


def _principal_axis(pixels: np.ndarray, height: float, width: float) -> float:
    """Give the direction in which the pixels spread most, or 0 if there is none."""
    points = (pixels - pixels.mean(axis=0)) @ [-1j * height, width]
    second_moment = (points**2).mean() + (width**2 - height**2) / 12  # with each pixel's own spread
    # Rounding error would turn a level bar's 0° into 180°, and give a square any axis at all.
    rounded = np.round(second_moment / (height * width * len(pixels)), 12) + 0j
    return float(np.angle(rounded) / 2)
