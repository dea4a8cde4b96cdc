"""`n2` without each column in turn."""

import numpy as np

from toolkit.complexity.geometry import Geometry
from toolkit.complexity.measures import quietly
from toolkit.runtime.compiling import kernel
from toolkit.runtime.jobs import run
from toolkit.runtime.threads import in_chunks

_FEW = 12  # up to here, a search of the k-d tree for each column beats one pass over all pairs


def harms(geometry: Geometry) -> np.ndarray:
    """How much `n2` falls without each column."""
    places, used = np.arange(len(geometry.values)), geometry.space.columns

    def without(place: int) -> float:
        return quietly(geometry.part(columns=places != place), ["n2"])[0]

    harm = np.zeros(len(places))
    if len(used) < 2:
        harm[used] = np.nan
        return harm
    few = len(used) <= _FEW
    rest = run("Columns", without, [(p,) for p in used], None) if few else _in_one_pass(geometry)
    harm[used] = quietly(geometry, ["n2"])[0] - np.array(rest)
    return harm


def _in_one_pass(geometry: Geometry) -> np.ndarray:
    points, n = geometry.points, len(geometry.classes)
    nearest = np.full((n, 2, len(points)), np.inf)
    known = geometry.metric.caps, geometry.classes, geometry.groups
    in_chunks("Columns", _scan, n, points, points.T.copy(), *known, nearest, cost=points.size)
    intra, inter = np.sqrt(nearest[np.isfinite(nearest).all(axis=(1, 2))]).sum(axis=0)
    with np.errstate(invalid="ignore"):
        return intra / (intra + inter)


@kernel
def _scan(
    start: int,
    stop: int,
    points: np.ndarray,
    rows: np.ndarray,
    caps: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Rows × (friend, enemy) × omitted column: the least mean square over the shared columns."""
    for row in range(start, stop):
        own, totals, shared = rows[row], np.zeros(len(rows)), np.zeros(len(rows))
        for column, cells in enumerate(points):
            cell, cap = own[column], caps[column]
            for other in range(len(cells)):
                term = (cell - cells[other]) ** 2
                totals[other] += (cap if term > cap else term) if term == term else 0.0
                shared[other] += 1.0 if term == term else 0.0
        for other, cells in enumerate(rows):
            if groups[other] == groups[row]:
                continue
            best = nearest[row, int(classes[other] != classes[row])]
            total, count = totals[other], shared[other]
            whole = total / count if count else 1.0
            scale, alone = (1 / (count - 1), 0.0) if count > 1 else (0.0, 1.0)
            for column in range(len(cells)):
                term, cap, least = (own[column] - cells[column]) ** 2, caps[column], best[column]
                mean = (total - (cap if term > cap else term)) * scale + alone
                mean = mean if term == term else whole
                best[column] = mean if mean < least else least
