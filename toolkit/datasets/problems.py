"""Two-class problems in a plane, as hard or as easy as one likes."""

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
