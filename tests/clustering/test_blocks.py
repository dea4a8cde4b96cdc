"""The compact layout of rows gives what plain arithmetic on the expanded points gives."""

import numpy as np
import pandas as pd
import pytest

from toolkit.clustering import _kernels
from toolkit.clustering._base import random_rows
from toolkit.clustering._blocks import Blocks, move_to_means
from toolkit.tables.coordinates import Coordinates
from toolkit.tables.encoding import Encoder


def encoded(seed, n_rows, columns=slice(None)):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "ward": random.choice(list("abc"), n_rows),
            "code": [f"c{code}" for code in random.geometric(0.02, n_rows)],  # with rare levels
            "sex": random.choice(["f", "m"], n_rows),
            "urea": random.lognormal(size=n_rows),
        }
    )
    table = table.mask(random.random(table.shape) < 0.2).assign(age=random.normal(size=n_rows))
    encoder, values = Encoder.learn(table.iloc[:, columns])
    coordinates = Coordinates.learn(encoder, values, ["standard", "range", None][seed % 3])
    values[0, 0] = -1  # an unseen level
    return coordinates, values


@pytest.mark.parametrize("columns", [slice(None), slice(2), slice(1, 4)])
@pytest.mark.parametrize(("n_rows", "n_centres"), [(31, 1), (64, 8), (333, 9), (2_100, 19)])
def test_distances_and_means(columns, n_rows, n_centres):
    coordinates, values = encoded(n_rows, n_rows, columns)
    points = coordinates.place(values).T
    rows = Blocks.from_values(coordinates, values)
    centres = np.random.default_rng(0).normal(size=(n_centres, points.shape[1]))
    is_known = ~np.isnan(points)

    squared = np.nansum((points[:, None] - centres) ** 2, axis=2)
    np.testing.assert_allclose(rows.squared_distances(centres), squared, atol=1e-9)
    np.testing.assert_array_equal(_kernels.nearest_cells(rows, centres)[0], squared.argmin(axis=1))
    by_column = pd.DataFrame(is_known.T).groupby(coordinates.sources[coordinates.used]).all()
    np.testing.assert_allclose(rows.proportion_known, by_column.mean())

    u = _kernels.memberships(rows, centres, 2.0, keep=True)
    closeness = 1 / np.maximum(squared, 1e-100)
    np.testing.assert_allclose(u.values, closeness / closeness.sum(axis=1, keepdims=True))
    weights = u.values**2
    assert u.objective == pytest.approx((weights * squared).sum())
    move_to_means(centres, u.weighted_sums, rows.layout, 0.0)
    means = weights.T @ np.nan_to_num(points) / (weights.T @ is_known)
    np.testing.assert_allclose(centres, means, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_sort_keys_order_the_rows_as_their_points_do(seed):
    coordinates, values = encoded(seed, 200)
    by_keys = random_rows(coordinates.sort_keys(values), np.random.default_rng(0), 200)
    by_points = random_rows(coordinates.place(values), np.random.default_rng(0), 200)
    np.testing.assert_array_equal(by_keys, by_points)
