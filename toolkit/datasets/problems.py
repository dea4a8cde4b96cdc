"""Two-class problems, as hard or as easy as one likes."""

import numpy as np
import pandas as pd

from toolkit.datasets.dataset import Dataset
from toolkit.tables.checks import check_number


def make_two_classes(
    n_rows: int = 200,
    margin: float = 0.2,
    squares: int = 1,
    noise: float = 0.0,
    random_state: int | None = 0,
) -> Dataset:
    """Simulated points in the unit square. One seed keeps its points as the settings change.

    Parameters
    ----------
    margin : 0 to 0.9
        The share of a square's side that is left empty between the classes.
    squares : int
        1 gives two halves; more give a checkerboard with this many squares a side.
    noise : 0 to 0.5
        The share of labels that are swapped.

    Examples
    --------
    >>> make_two_classes(n_rows=50, squares=3).X.shape
    (50, 2)
    """
    check_number("n_rows", n_rows, 4, whole=True)
    check_number("margin", margin, 0, 0.9)
    check_number("squares", squares, 1, whole=True)
    check_number("noise", noise, 0, 0.5)
    random = np.random.default_rng(random_state)
    grid = np.array([max(squares, 2), squares])
    # A Latin hypercube, so that even a few points fall on both sides.
    evenly = np.transpose([random.permutation(n_rows) + random.random(n_rows) for _ in grid])
    cell, inside = np.divmod(evenly / n_rows * grid, 1)
    gap = margin * (grid > 1)
    points = (cell + inside * (1 - gap)) / (grid - gap)
    swapped = random.permutation(n_rows) < round(noise * n_rows)
    frame = pd.DataFrame(points, columns=["x", "y"])
    frame["class"] = pd.Categorical.from_codes(
        (cell.sum(axis=1).astype(int) + swapped) % 2, ["A", "B"]
    )
    return Dataset(frame, "class", "Simulated points of two classes in a plane.", True)


def make_problems(n_each: int = 12, random_state: int | None = 0) -> dict[tuple[str, str], Dataset]:
    """Simulated two-class problems of five families, under (family, name).

    Each has 150 to 400 rows, up to 12 columns of noise, and up to about a fifth of its labels
    swapped.

    - "plane": a slanting plane through up to 10 columns parts the classes
    - "rules": two or three thresholds on single columns do
    - "shell": one class lies inside the other
    - "blobs": each class is several clumps
    - "checkers": a turned checkerboard

    Examples
    --------
    >>> list(make_problems(1))[:2]
    [('plane', 'plane 1'), ('rules', 'rules 1')]
    """
    check_number("n_each", n_each, 1, whole=True)
    problems, families = {}, ["plane", "rules", "shell", "blobs", "checkers"]
    for family, seeds in zip(families, np.random.default_rng(random_state).spawn(5), strict=True):
        for number, random in enumerate(seeds.spawn(n_each), 1):
            n, extra = int(random.integers(150, 401)), int(13 * random.random() ** 3)
            points, second = _draw(family, n, random)
            swapped = random.random(n) < 0.2 * random.random() ** 2
            frame = pd.DataFrame(np.c_[points, random.normal(size=(n, extra))])
            frame.columns = [f"x{j + 1}" for j in range(points.shape[1])] + [
                f"noise{j + 1}" for j in range(extra)
            ]
            frame["class"] = pd.Categorical.from_codes(1 * (second ^ swapped), ["A", "B"])
            story = f"A simulated problem, with {swapped.mean():.0%} of its labels swapped."
            problems[family, f"{family} {number}"] = Dataset(frame, "class", story, True)
    return problems


def _draw(family: str, n: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    most = {"plane": 10, "rules": 3, "shell": 5, "blobs": 8, "checkers": 2}[family]
    points = random.normal(size=(n, size := random.integers(2, most + 1)))
    if family == "blobs":
        clumps = random.integers(n_clumps := 2 * random.integers(2, 7), size=n)
        return points + random.normal(0, 2.2, (n_clumps, size))[clumps], clumps % 2 == 1
    if family == "checkers":
        board = make_two_classes(n, 0.1, int(random.integers(2, 5)), 0, int(random.integers(2**31)))
        return board.X.to_numpy() @ np.linalg.qr(points[:2])[0], (board.y == "B").to_numpy()
    if family == "rules":
        scores = points.min(axis=1)
    else:
        scores = points @ random.normal(size=size) if family == "plane" else (points**2).sum(axis=1)
    return points, scores > np.quantile(scores, random.uniform(0.5, 0.7))
