"""Complexity."""

from toolkit import complexity
from toolkit.course.key import Key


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
