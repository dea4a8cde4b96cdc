"""Simulated mammograms. Each microcalcification is drawn as an outline and then measured."""

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from toolkit.datasets.dataset import Dataset
from toolkit.io.outlines import measure_outlines
from toolkit.tables.checks import check_number

_DICTIONARY = {
    "area": "Area, less any holes (mm²)",
    "perimeter": "Perimeter, with that of any holes (mm)",
    "compactness": "Compactness, P²/4πA (1 for a disc)",
    "box_min_x": "Left edge of the bounding box (mm)",
    "box_min_y": "Lower edge of the bounding box (mm)",
    "box_max_x": "Right edge of the bounding box (mm)",
    "box_max_y": "Upper edge of the bounding box (mm)",
    "feret_x": "Width (mm)",
    "feret_y": "Height (mm)",
    "feret_min": "Least caliper diameter (mm)",
    "feret_max": "Greatest caliper diameter (mm)",
    "feret_mean": "Mean caliper diameter (mm)",
    "feret_elongation": "Feret elongation (greatest over least diameter)",
    "convex_perimeter": "Perimeter of the convex hull (mm)",
    "roughness": "Roughness (perimeter over convex perimeter)",
    "length": "Length along the principal axis (mm)",
    "breadth": "Breadth across the principal axis (mm)",
    "elongation": "Elongation (length over breadth)",
    "holes": "Number of holes",
    "principal_axis": "Angle of the principal axis (degrees)",
    "secondary_axis": "Angle of the secondary axis (degrees)",
}
_DESCRIPTION = (
    "Simulated mammograms: no real patient is in this table. One row is a microcalcification, and "
    "the diagnosis belongs to the patient. Malignant clusters tend to be more numerous, tighter, "
    "smaller, more varied and more elongated, but the classes overlap heavily."
)
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def make_microcalcifications(n_patients: int = 216, random_state: int | None = 0) -> Dataset:
    """Simulated patients, 44% malignant, each with a cluster of microcalcifications.

    The 21 attributes are measured on drawn outlines, so they agree with each other as real ones
    do. Most of a malignant cluster's shapes are ordinary: the signal is in a minority of rods.

    Examples
    --------
    >>> data = make_microcalcifications()
    >>> data.frame.groupby("patient")["diagnosis"].first().value_counts().to_dict()
    {'benign': 121, 'malignant': 95}
    """
    check_number("n_patients", n_patients, 2, whole=True)
    random = np.random.default_rng(random_state)
    malignant = random.permutation(n_patients) < round(n_patients * 95 / 216)

    def trait(shift: float) -> np.ndarray:
        """A patient's own tendency, which malignancy moves by `shift` standard deviations."""
        return random.normal(shift * malignant)

    sizes = 2 + random.poisson(np.exp(1.9 + 0.5 * trait(0.7)))
    owner = np.repeat(np.arange(n_patients), sizes)
    n = len(owner)
    rod = random.random(n) < 1 / (1 + np.exp(2.4 - 0.9 * trait(1.4)))[owner]
    variety = 0.2 * np.exp(0.2 * trait(0.5))
    radius = np.exp(random.normal(-1.6 + 0.3 * trait(-0.5)[owner], variety[owner]))
    stretch = 1 + random.gamma(3, np.where(rod, 0.55, 0.12))
    wobble = 0.035 * np.exp(random.normal(0.25 * trait(0.5)[owner] + 0.3 * rod, 0.3))
    holes = np.minimum(random.poisson(2 * radius**2), 3)
    scatter = 4 * np.exp(0.35 * trait(-0.5))[owner] * (random.normal(size=(n, 2)) @ [1, 1j])
    centre = (random.uniform([40, 40], [140, 200], (n_patients, 2)) @ [1, 1j])[owner] + scatter

    # Outlines are complex numbers: a circle with ripples, stretched, turned and moved.
    harmonics = np.arange(3, 9)
    ripples = (random.normal(size=(n, 6, 2)) @ [1, 1j]) * wobble[:, None] * 3 / harmonics
    turn, aspect = np.exp(1j * random.uniform(0, np.pi, (n, 1))), np.sqrt(stretch)[:, None]
    bore = 0.12 * radius / aspect[:, 0]  # the radius of each hole
    hollows = holes, holes * np.pi * bore**2, holes * 2 * np.pi * bore

    def measured(rows: slice) -> pd.DataFrame:
        waves = (ripples[rows] @ np.exp(1j * np.outer(harmonics, _ANGLES))).real
        oval = np.cos(_ANGLES) * aspect[rows] + 1j * np.sin(_ANGLES) / aspect[rows]
        outlines = radius[rows, None] * np.exp(np.clip(waves, -0.6, 0.6)) * oval
        outlines = outlines * turn[rows] + centre[rows, None]
        return pd.DataFrame(measure_outlines(outlines, *(each[rows] for each in hollows)))

    # In parts, as an outline takes forty times the memory of its row.
    frame = pd.concat(map(measured, gen_batches(n, 4096)), ignore_index=True)
    frame.insert(0, "patient", [f"P{number:0{len(str(n_patients))}}" for number in owner + 1])
    frame["diagnosis"] = pd.Categorical.from_codes(malignant[owner] * 1, ["benign", "malignant"])
    return Dataset(frame, "diagnosis", _DESCRIPTION, True, "patient", dict(_DICTIONARY))
