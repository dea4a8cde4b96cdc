"""The change of coordinates under which Mahalanobis's distance is the Euclidean one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from toolkit.tables.coordinates import filled


@dataclass(frozen=True)
class Whitening:
    """Directions in which the rows do not vary are left out, so a copied column changes nothing."""

    axes: np.ndarray  # coordinates × directions
    spreads: np.ndarray
    precision: np.ndarray

    @classmethod
    def learn(cls, points: np.ndarray) -> Self:
        complete, known = filled(points), np.sqrt((~np.isnan(points)).sum(axis=1))
        covariance = complete @ complete.T / np.outer(known, known)
        variances, axes = np.linalg.eigh(covariance)
        kept = variances > 1e-9 * variances[-1]
        if kept.sum() >= points.shape[1] - 1:
            raise ValueError(
                f"The covariance is singular: with {len(points)} coordinates and only "
                f"{points.shape[1]} rows, all rows are equally far apart in Mahalanobis's norm. "
                'Use norm="diagonal", or fewer columns.'
            )
        precision = axes / variances.clip(1e-9 * variances[-1]) @ axes.T
        return cls(axes[:, kept], np.sqrt(variances[kept]), precision)

    def forth(self, points: np.ndarray) -> np.ndarray:
        """A gap takes the value that the row's other columns lead one to expect."""
        gaps, rows = np.isnan(points).T, filled(points).T
        counts = gaps.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for part in np.array_split(alike, 1 + len(alike) * count * len(points) // 10**7):
                own = np.nonzero(gaps[part])[1].reshape(-1, count)
                pull = np.take_along_axis(rows[part] @ self.precision, own, axis=1)
                inner = self.precision[own[:, :, None], own[:, None]]
                rows[part[:, None], own] = -np.linalg.solve(inner, pull[..., None])[..., 0]
        white = (self.axes / self.spreads).T @ rows.T
        white[:, counts == len(points)] = np.nan
        return white

    def back(self, centres: np.ndarray) -> np.ndarray:
        return centres * self.spreads @ self.axes.T
