"""Simulated two-class problems, as hard or as easy as one likes."""

import numpy as np
import pandas as pd

from toolkit.datasets.dataset import Dataset
from toolkit.tables.checks import check_number

_MOST_COLUMNS = {"plane": 10, "rules": 3, "shell": 5, "blobs": 8, "checkers": 2}


def make_two_classes(
    n_rows: int = 200,
    margin: float = 0.2,
    squares: int = 1,
    noise: float = 0.0,
    random_state: int | None = 0,
) -> Dataset:
    """Simulate points of two classes in the unit square.

    Parameters
    ----------
    n_rows : int, default=200
        The number of points, at least 4.
    margin : float, default=0.2
        The proportion of a square's side that is left empty between the classes, up to 0.9.
    squares : int, default=1
        1 gives two halves. More give a checkerboard with this many squares on each side.
    noise : float, default=0.0
        The proportion of labels that are swapped, up to 0.5.
    random_state : int or None, default=0
        The seed. One seed keeps its points as the other settings change.

    Returns
    -------
    Dataset
        The columns "x" and "y", and the "class", which is A or B.

    Examples
    --------
    With a margin of half a square, the middle third of the plane is empty.

    >>> frame = make_two_classes(margin=0.5).frame
    >>> frame.groupby("class")["x"].agg(["min", "max"]).round(2)
            min   max
    class
    A      0.00  0.33
    B      0.67  1.00
    """
    check_number("n_rows", n_rows, 4, whole=True)
    check_number("margin", margin, 0, 0.9)
    check_number("squares", squares, 1, whole=True)
    check_number("noise", noise, 0, 0.5)
    random = np.random.default_rng(random_state)
    n_squares = np.array([max(squares, 2), squares])  # along x and along y
    # A Latin hypercube, so that even a few points fall on both sides.
    positions = np.transpose([random.permutation(n_rows) + random.random(n_rows) for _ in "xy"])
    square, within_square = np.divmod(positions / n_rows * n_squares, 1)
    margins = np.where(n_squares > 1, margin, 0)
    points = (square + within_square * (1 - margins)) / (n_squares - margins)

    is_swapped = random.permutation(n_rows) < round(noise * n_rows)
    codes = (square.sum(axis=1).astype(int) + is_swapped) % 2
    frame = pd.DataFrame(points, columns=["x", "y"])
    frame["class"] = pd.Categorical.from_codes(codes, ["A", "B"])
    return Dataset(frame, "class", "Simulated points of two classes in a plane.", simulated=True)


def make_problems(n_each: int = 12, random_state: int | None = 0) -> dict[tuple[str, str], Dataset]:
    """Simulate two-class problems of five families.

    Each has 150 to 400 rows, up to 12 columns of noise, and up to about a fifth of its labels
    swapped.

    - "plane": a slanting plane through up to 10 columns separates the classes
    - "rules": two or three thresholds on single columns do
    - "shell": one class lies inside the other
    - "blobs": each class is several clusters
    - "checkers": a rotated checkerboard

    Parameters
    ----------
    n_each : int, default=12
        The number of problems in each family.
    random_state : int or None, default=0
        The seed. Asking for more problems leaves the first ones as they are.

    Returns
    -------
    dict
        A Dataset under each pair of a family and a name.

    Examples
    --------
    >>> list(make_problems(1))[:2]
    [('plane', 'plane 1'), ('rules', 'rules 1')]
    """
    check_number("n_each", n_each, 1, whole=True)
    generators = np.random.default_rng(random_state).spawn(len(_MOST_COLUMNS))
    problems = {}
    for family, generator in zip(_MOST_COLUMNS, generators, strict=True):
        for number, random in enumerate(generator.spawn(n_each), start=1):
            problems[family, f"{family} {number}"] = _make_problem(family, random)
    return problems


def _make_problem(family: str, random: np.random.Generator) -> Dataset:
    """Draw a problem, then add columns of noise and swap some labels."""
    n_rows = int(random.integers(150, 401))
    n_noise_columns = int(13 * random.random() ** 3)
    points, is_b = _draw_points(family, n_rows, random)
    is_swapped = random.random(n_rows) < 0.2 * random.random() ** 2
    noise = random.normal(size=(n_rows, n_noise_columns))

    names = [f"x{index + 1}" for index in range(points.shape[1])]
    names += [f"noise{index + 1}" for index in range(n_noise_columns)]
    frame = pd.DataFrame(np.hstack([points, noise]), columns=names)
    frame["class"] = pd.Categorical.from_codes((is_b ^ is_swapped).astype(int), ["A", "B"])
    description = f"A simulated problem, with {is_swapped.mean():.0%} of its labels swapped."
    return Dataset(frame, "class", description, simulated=True)


def _draw_points(
    family: str, n_rows: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the points of a problem, and mark those of class B."""
    n_columns = random.integers(2, _MOST_COLUMNS[family] + 1)
    points = random.normal(size=(n_rows, n_columns))
    if family == "blobs":
        n_clusters = 2 * random.integers(2, 7)
        cluster = random.integers(n_clusters, size=n_rows)
        centres = random.normal(0, 2.2, (n_clusters, n_columns))
        return points + centres[cluster], cluster % 2 == 1
    if family == "checkers":
        squares = int(random.integers(2, 5))
        seed = int(random.integers(2**31))
        board = make_two_classes(n_rows, margin=0.1, squares=squares, random_state=seed)
        rotation = np.linalg.qr(points[:2])[0]
        return board.X.to_numpy() @ rotation, (board.y == "B").to_numpy()
    if family == "rules":
        scores = points.min(axis=1)
    elif family == "plane":
        scores = points @ random.normal(size=n_columns)
    else:
        scores = (points**2).sum(axis=1)
    return points, scores > np.quantile(scores, random.uniform(0.5, 0.7))
