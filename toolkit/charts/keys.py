"""The words and colours that mean the same in every picture."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import altair as alt

from toolkit.charts.theme import BLUE, GREY, ORANGE, PALE, RED

Names = Mapping[Any, str] | None  # columns in words, with their units, like a Dataset's dictionary
_DASHES = [[1, 0], [6, 2], [3, 2], [8, 2, 2, 2], [4, 4]]


def in_words(name: Hashable, names: Names) -> str:
    """What to call a column, or one of its levels, such as "sex = male"."""
    names = names or {}
    column, equals, level = (name, "", "") if name in names else str(name).partition(" = ")
    if column not in names:
        return str(name)
    shared = list(names.values()).count(names[column]) > 1  # they would fall on one row of an axis
    return f"{names[column]}{f' [{column}]' * shared}{equals}{level}"


def outcome_scale(classes: Sequence[Any], positive: Any) -> dict[str, Any]:
    """The class to find is red, and the next is pale."""
    order = [str(name) for name in sorted(classes, key=lambda name: name != positive)]
    colours = [RED, PALE, BLUE, GREY, ORANGE]
    return {"domain": order} | ({"range": colours} if len(order) <= len(colours) else {})


def signed_scale(limit: float) -> dict[str, Any]:
    """Blue below zero, and red above."""
    domain, colours = [-limit, 0, limit], [BLUE, "white", RED]
    return {"domain": domain, "range": colours, "clamp": True, "interpolate": "rgb"}


def line_key(
    field: str, labels: Sequence[str], title: str | None = None
) -> tuple[alt.Color, alt.StrokeDash]:
    """A colour and a dash for each line, in one legend."""
    scale: dict[str, Any] = {"domain": list(labels)}
    return (
        alt.Color(f"{field}:N", title=title, scale=scale),
        alt.StrokeDash(f"{field}:N", title=title, scale=scale | {"range": _DASHES}),
    )
