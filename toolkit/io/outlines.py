"""The 21 shape attributes of an outline, whether it was simulated or traced in a mask."""

import numpy as np

_TURNS = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def measure_outlines(
    outlines: np.ndarray,
    holes: np.ndarray,
    hole_area: np.ndarray,
    hole_perimeter: np.ndarray,
    axis: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The attributes of shapes × points, each point x + iy, running anticlockwise.

    The holes' area and perimeter are totals for each shape. `axis` is the principal axis in
    radians, by default that of the outline's own points.
    """
    centred = outlines - outlines.mean(axis=1, keepdims=True)
    following = np.roll(centred, -1, axis=1)
    area = (centred.conj() * following).imag.sum(axis=1) / 2 - hole_area
    outer = np.abs(following - centred).sum(axis=1)
    perimeter = outer + hole_perimeter
    if axis is None:
        axis = np.angle((centred**2).sum(axis=1)) / 2
    upright = centred * np.exp(-1j * axis[:, None])
    length, breadth = np.ptp(upright.real, axis=1), np.ptp(upright.imag, axis=1)
    width, height = np.ptp(outlines.real, axis=1), np.ptp(outlines.imag, axis=1)
    calipers = np.array([np.ptp((upright * np.exp(0.5j * a)).real, axis=1) for a in _TURNS])
    least = np.min([calipers.min(axis=0), width, height, breadth], axis=0)
    greatest = np.max([calipers.max(axis=0), width, height], axis=0)
    convex = np.minimum(np.pi * calipers.mean(axis=0), outer)  # Cauchy's formula
    return {
        "area": area,
        "perimeter": perimeter,
        "compactness": perimeter**2 / (4 * np.pi * area),
        "box_min_x": outlines.real.min(axis=1),
        "box_min_y": outlines.imag.min(axis=1),
        "box_max_x": outlines.real.max(axis=1),
        "box_max_y": outlines.imag.max(axis=1),
        "feret_x": width,
        "feret_y": height,
        "feret_min": least,
        "feret_max": greatest,
        "feret_mean": convex / np.pi,
        "feret_elongation": greatest / least,
        "convex_perimeter": convex,
        "roughness": perimeter / convex,
        "length": length,
        "breadth": breadth,
        "elongation": length / breadth,
        "holes": holes,
        "principal_axis": np.degrees(axis) % 180,
        "secondary_axis": (np.degrees(axis) + 90) % 180,
    }
