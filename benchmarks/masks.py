"""The accuracy and speed of `io.measure_mask`: `python -m benchmarks.masks`."""

import timeit

import numpy as np
import pandas as pd

from toolkit.io import measure_mask


def main() -> None:
    random = np.random.default_rng(0)
    y, x = np.ogrid[50:-50:-1, -50:50]
    cases = []
    for degrees in range(180):
        z = (x + 1j * y - random.random(2) @ [1, 1j]) * np.exp(-1j * np.radians(degrees))
        for r, bore in [(3, 0), (10, 0), (40, 0), (20, 10)]:
            truth = np.pi * (r**2 - bore**2), 2 * np.pi * (r + bore), 2 * r, 2 * r, np.nan
            cases.append((f"radii {r}, {bore}", (bore <= abs(z)) & (abs(z) < r), truth))
        for a, b in [(20, 5), (60, 12)]:
            bar = (abs(z.real) < a / 2) & (abs(z.imag) < b / 2)
            cases.append((f"bar {a} x {b}", bar, (a * b, 2 * (a + b), a, b, degrees)))
    errors = []
    for name, mask, (area, perimeter, length, breadth, axis) in cases:
        row = measure_mask(mask, 1).iloc[0]
        errors.append(
            {
                "shape": name,
                "area %": 100 * (row["area"] / area - 1),
                "perimeter %": 100 * (row["perimeter"] / perimeter - 1),
                "length px": row["length"] - length,
                "breadth px": row["breadth"] - breadth,
                "axis °": (row["principal_axis"] - axis + 90) % 180 - 90,
                **row[["compactness", "roughness"]],
            }
        )
    print(pd.DataFrame(errors).groupby("shape").agg(["min", "max"]).T.round(3).to_string())

    mask = np.zeros((4000, 3000), np.uint16)
    for label, (i, j) in enumerate(np.ndindex(25, 20), 1):
        tile = mask[160 * i : 160 * i + 100, 150 * j : 150 * j + 100]
        tile[np.hypot(x, y) < random.uniform(3, 20)] = label
    seconds = np.median(timeit.repeat(lambda: measure_mask(mask, 0.05), number=1, repeat=5))
    print(f"4,000 x 3,000 pixels, 500 objects: {seconds:.2f} s")


if __name__ == "__main__":
    main()
