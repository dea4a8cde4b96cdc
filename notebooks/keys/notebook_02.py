"""Complexity."""

import numpy as np

from toolkit import complexity
from toolkit.course.key import Key
from toolkit.datasets import Dataset


def exercise_1(line: list[float]) -> Key:
    measured = complexity.measure([[x] for x in line], list("aabb"))
    return Key(
        measured["intra_inter"],
        {
            "That is upside down: friends go above the line, and enemies below.": (
                1 / measured["intra_inter"]
            ),
            "That is `boundary`. Sum the distances to friends and to enemies.": (
                measured["boundary"]
            ),
        },
        hint="Fill in the table of friends and enemies again: each row has one of each.",
    )


def exercise_2(classes: list[str]) -> Key:
    n = len(classes)
    measured = complexity.measure(np.arange(n)[:, None], classes, ["boundary", "n1"])
    crossing = round(measured["boundary"] * n)
    return Key(
        measured["boundary"],
        {
            "Divide by the rows. The tree has one edge fewer.": crossing / (n - 1),
            "That counts the rows at the ends of crossing edges. Count the edges.": measured["n1"],
            "That is the number of crossing edges. Now divide it.": crossing,
        },
        hint="On a line, the tree joins each row to the next. Count where the class changes.",
    )


def exercise_3(tumours: Dataset, idle: np.ndarray) -> Key:
    both, own, noise = (
        complexity.measure(X, tumours.y) for X in (np.hstack([tumours.X, idle]), tumours.X, idle)
    )
    return Key(
        both["boundary"],
        {
            "That is the value without the new columns.": own["boundary"],
            "That is the random columns alone. Keep the tumours' own too.": noise["boundary"],
            "That is `intra_inter`.": both["intra_inter"],
        },
        hint="`np.hstack` sets two tables side by side.",
    )
