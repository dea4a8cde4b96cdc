"""The La Salle study of mammograms: simulated patients, and the results that it published."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import read_constants
from toolkit.io.masks import measure_outlines
from toolkit.tables.checks import check_number

_DICTIONARY = read_constants("dictionaries.toml")["microcalcifications"]
_DESCRIPTION = (
    "Simulated mammograms: no real patient is in this table. One row is a microcalcification, and "
    "the diagnosis belongs to the patient. Malignant clusters tend to be more numerous, tighter, "
    "smaller, more varied and more elongated, but the classes overlap heavily."
)
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_HARMONICS = np.arange(3, 9)


class _Shapes(NamedTuple):
    """A value for each microcalcification. Points of the plane are complex numbers."""

    patient: np.ndarray
    centre: np.ndarray
    radius: np.ndarray
    aspect: np.ndarray  # the factor by which it is longer, and also narrower, than a circle
    rotation: np.ndarray
    ripples: np.ndarray  # the amplitude and phase of each harmonic of its edge
    n_holes: np.ndarray


def make_microcalcifications(n_patients: int = 216, random_state: int | None = 0) -> Dataset:
    """Simulate patients, 44% of them malignant, each with a cluster of microcalcifications.

    The 21 attributes are measured on drawn outlines, so they agree with each other as real ones
    do. Most of a malignant cluster's shapes are ordinary: the signal is in a minority of rods.

    Parameters
    ----------
    n_patients : int, default=216
        The number of patients, at least 2.
    random_state : int or None, default=0
        The seed. The same seed always gives the same cohort.

    Returns
    -------
    Dataset
        A row for each microcalcification, with its "patient" and the patient's "diagnosis".

    Examples
    --------
    >>> data = make_microcalcifications()
    >>> data.frame.groupby("patient")["diagnosis"].first().value_counts().to_dict()
    {'benign': 121, 'malignant': 95}
    """
    check_number("n_patients", n_patients, 2, whole=True)
    random = np.random.default_rng(random_state)
    malignant = random.permutation(n_patients) < round(n_patients * 95 / 216)
    shapes = _draw_shapes(malignant, random)

    # An outline takes forty times the memory of its row, so they are measured in batches.
    batches = gen_batches(len(shapes.patient), 4096)
    parts = [_measure(_Shapes(*(field[rows] for field in shapes))) for rows in batches]
    frame = pd.concat(parts, ignore_index=True)
    width = len(str(n_patients))
    frame.insert(0, "patient", [f"P{number:0{width}}" for number in shapes.patient + 1])
    codes = malignant[shapes.patient].astype(int)
    frame["diagnosis"] = pd.Categorical.from_codes(codes, ["benign", "malignant"])
    return Dataset(
        frame, "diagnosis", _DESCRIPTION, simulated=True, by="patient", dictionary=dict(_DICTIONARY)
    )


def _draw_shapes(malignant: np.ndarray, random: np.random.Generator) -> _Shapes:
    """Draw each patient's cluster."""

    def tendency(shift: float) -> np.ndarray:
        """Draw a trait of each patient, which malignancy moves by `shift` standard deviations."""
        return random.normal(shift * malignant)

    def as_complex(pairs: np.ndarray) -> np.ndarray:
        return pairs @ [1, 1j]

    n_patients = len(malignant)
    cluster_sizes = 2 + random.poisson(np.exp(1.9 + 0.5 * tendency(0.7)))
    patient = np.repeat(np.arange(n_patients), cluster_sizes)
    n_shapes = len(patient)

    chance = random.random(n_shapes)
    rod_probability = 1 / (1 + np.exp(2.4 - 0.9 * tendency(1.4)))
    is_rod = chance < rod_probability[patient]
    variety = 0.2 * np.exp(0.2 * tendency(0.5))
    radius = np.exp(random.normal(-1.6 + 0.3 * tendency(-0.5)[patient], variety[patient]))
    elongation = 1 + random.gamma(3, np.where(is_rod, 0.55, 0.12))
    roughness = 0.035 * np.exp(random.normal(0.25 * tendency(0.5)[patient] + 0.3 * is_rod, 0.3))
    n_holes = np.minimum(random.poisson(2 * radius**2), 3)

    cluster_width = 4 * np.exp(0.35 * tendency(-0.5))
    offset = cluster_width[patient] * as_complex(random.normal(size=(n_shapes, 2)))
    cluster_centre = as_complex(random.uniform([40, 40], [140, 200], (n_patients, 2)))
    ripples = as_complex(random.normal(size=(n_shapes, len(_HARMONICS), 2)))
    return _Shapes(
        patient=patient,
        centre=cluster_centre[patient] + offset,
        radius=radius,
        aspect=np.sqrt(elongation),
        rotation=np.exp(1j * random.uniform(0, np.pi, n_shapes)),
        ripples=ripples * roughness[:, None] * 3 / _HARMONICS,
        n_holes=n_holes,
    )


def _measure(shapes: _Shapes) -> pd.DataFrame:
    """Measure each outline, which is a circle that is rippled, stretched, turned and moved."""
    waves = (shapes.ripples @ np.exp(1j * np.outer(_HARMONICS, _ANGLES))).real
    aspect = shapes.aspect[:, None]
    ellipses = np.cos(_ANGLES) * aspect + 1j * np.sin(_ANGLES) / aspect
    outlines = shapes.radius[:, None] * np.exp(np.clip(waves, -0.6, 0.6)) * ellipses
    outlines = outlines * shapes.rotation[:, None] + shapes.centre[:, None]
    hole_radius = 0.12 * shapes.radius / shapes.aspect
    hole_area = shapes.n_holes * np.pi * hole_radius**2
    hole_perimeter = shapes.n_holes * 2 * np.pi * hole_radius
    return pd.DataFrame(measure_outlines(outlines, shapes.n_holes, hole_area, hole_perimeter))


def published_flattenings() -> pd.DataFrame:
    """Quote Tables 3 to 5 of the La Salle paper, which compare flattenings.

    The paper is "Métricas de complejidad para la transformación del problema de la detección de
    cáncer basado en mamografías", on 216 patients of the Josep Trueta hospital in Girona. Their
    data are private, so these results are not reproduced here.

    Returns
    -------
    DataFrame
        A row for each flattening and set of attributes, with two complexity measures and three
        classifiers' errors, under the names that `studies.compare_flattenings` uses.

    Examples
    --------
    >>> published_flattenings().loc[0, ["boundary", "intra_inter"]].tolist()
    [0.37, 0.898]
    """
    rows = []
    for attributes, table in read_constants("published_flattenings.toml").items():
        for name, (boundary, intra_inter, *percents_correct) in table.items():
            errors = [1 - percent / 100 for percent in percents_correct]
            rows.append((name, attributes, boundary, intra_inter, *errors))
    names = ["flattening", "attributes", "boundary", "intra_inter"]
    return pd.DataFrame(rows, columns=[*names, "IB1_error", "IB3_error", "C4.5_error"])
