"""Complexity."""

import numpy as np

from toolkit import complexity, datasets
from toolkit.course.key import Key


def exercise_1() -> Key:
    labels = list("aabb")
    moved = complexity.measure([[0], [1], [6], [7]], labels)
    original = complexity.measure([[0], [1], [3], [7]], labels)
    return Key(
        moved["intra_inter"],
        {
            "That is upside down: divide the distances to friends by those to enemies.": (
                1 / moved["intra_inter"]
            ),
            "That is `boundary`. Sum the distances to friends and to enemies.": moved["boundary"],
            "That is the value before R was moved.": original["intra_inter"],
        },
        hint="Fill in the table of friends and enemies again: each patient has one of each.",
    )


def exercise_2() -> Key:
    labels = list("abaab")
    n_rows = len(labels)
    measured = complexity.measure(np.arange(n_rows)[:, None], labels, ["boundary"])
    crossing = round(measured["boundary"] * n_rows)
    return Key(
        measured["boundary"],
        {
            "Divide by the rows. The tree has one edge fewer.": crossing / (n_rows - 1),
            "That is the number of crossing edges. Now divide it by the rows.": crossing,
        },
        hint="On a line, the tree joins each row to the next. Count where the class changes.",
    )


def exercise_3() -> Key:
    tumours = datasets.load_wdbc()
    useless = np.random.default_rng(0).random((len(tumours.X), 100))
    wider = complexity.measure(np.hstack([tumours.X, useless]), tumours.y)
    return Key(
        wider["boundary"],
        {
            "That is the value without the new columns.": (
                complexity.measure(tumours.X, tumours.y)["boundary"]
            ),
            "That is for the random columns alone. Keep the tumours' own too.": (
                complexity.measure(useless, tumours.y)["boundary"]
            ),
            "That is `intra_inter`.": wider["intra_inter"],
        },
        hint="Give the wider table and `tumours.y` to `complexity.measure`.",
    )
