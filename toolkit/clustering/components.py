"""Principal components of a mixed table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.coordinates import Coordinates, filled, principal_axes
from toolkit.tables.wording import is_simulated


class Components(NamedTuple):
    """`scores` are rows × components, `loadings` variables × components, `explained` shares.

    Examples
    --------
    >>> principal_components([[0, 0], [1, 10], [2, 20]], 1).scores.shape
    (3, 1)
    """

    scores: pd.DataFrame
    loadings: pd.DataFrame
    explained: pd.Series


def principal_components(X: Any, n_components: int = 2) -> Components:
    """The components of the standardised table, with each gap at its column's mean.

    Examples
    --------
    >>> principal_components([[0, 0], [1, 10], [2, 20]]).explained.round(2).tolist()
    [1.0, 0.0]
    """
    check_number("n_components", n_components, 1, whole=True)
    coordinates, points = Coordinates.of(X)
    points, names = filled(points), [f"PC{n + 1}" for n in range(n_components)]
    variances, axes = principal_axes(points, n_components)
    scores = pd.DataFrame((axes @ points).T, as_frame(X).index, names)
    scores.attrs["simulated"] = is_simulated(X)
    variables = pd.Index(coordinates.used_names, tupleize_cols=False)
    return Components(
        scores,
        pd.DataFrame(axes.T * np.sqrt(variances), variables, names),
        pd.Series(variances / points.var(axis=1).sum(), names, name="explained"),
    )
