"""Figures quoted from the sources. Their patients are private, so none is reproduced here."""

import pandas as pd

# boundary, intra/inter, then percent right for IB1, IB3 and C4.5
_ALL = {
    "mean, as supplied": (0.370, 0.898, 62.963, 65.277, 62.500),
    "all": (0.417, 0.928, 58.941, 60.595, 65.083),
    "mean": (0.425, 0.955, 59.722, 54.629, 62.500),
    "medoid": (0.439, 0.971, 54.166, 54.166, 53.240),
    "lowest area": (0.523, 0.979, 52.777, 54.629, 57.407),
    "highest roughness": (0.435, 0.954, 57.870, 54.166, 64.351),
    "highest compactness": (0.423, 0.966, 52.777, 55.092, 55.555),
    "highest feret_elongation": (0.458, 1.005, 53.240, 57.870, 71.296),
    "highest elongation": (0.462, 0.966, 52.777, 55.092, 55.555),
    "highest holes": (0.412, 0.927, 60.185, 60.648, 62.037),
    "random": (0.421, 0.960, 57.870, 60.648, 54.629),
}
_REDUCED = {
    "all": (0.442, 0.931, 55.870, 57.311, 65.698),
    "mean": (0.425, 0.914, 61.111, 56.481, 65.740),
    "medoid": (0.481, 0.953, 53.703, 47.685, 51.851),
    "lowest area": (0.513, 1.007, 45.370, 49.537, 61.574),
    "highest roughness": (0.458, 0.913, 60.185, 54.629, 63.888),
    "highest compactness": (0.472, 0.914, 55.092, 56.018, 59.722),
    "highest feret_elongation": (0.425, 0.927, 56.018, 63.425, 71.296),
    "highest elongation": (0.458, 0.913, 55.092, 56.018, 59.722),
    "highest holes": (0.458, 0.922, 56.018, 56.481, 64.351),
    "random": (0.467, 0.952, 55.092, 50.463, 52.314),
}


def published_flattenings() -> pd.DataFrame:
    """Tables 3 to 5 of the La Salle paper, under the names of `compare_flattenings`' table.

    The paper is "Métricas de complejidad para la transformación del problema de la detección de
    cáncer basado en mamografías", on 216 patients of the Josep Trueta hospital in Girona.

    Examples
    --------
    >>> published_flattenings().loc[0, ["boundary", "intra_inter"]].tolist()
    [0.37, 0.898]
    """
    rows = [
        (name, attributes, *figures[:2], *(1 - right / 100 for right in figures[2:]))
        for attributes, table in [("all", _ALL), ("reduced", _REDUCED)]
        for name, figures in table.items()
    ]
    names = ["flattening", "attributes", "boundary", "intra_inter"]
    return pd.DataFrame(rows, columns=[*names, "IB1_error", "IB3_error", "C4.5_error"])
