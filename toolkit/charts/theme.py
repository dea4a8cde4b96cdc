"""The colours, shapes and names that mean the same in every chart.

The colours are Okabe and Ito's, which are safe for colour blindness. On a dark page, a live
chart exchanges the neutral ones for those in widgets/view.css.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any

import altair as alt

BLUE, ORANGE, GREEN, RED, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
INK, GREY, PALE, FAINT = "#1a1a1a", "#767676", "#c4c4c4", "#e8e8e8"
SKY = "#56B4E9"
CAPTION = "#555555"
ON_PATH, SELECTED = "#fff2b3", "#cfe6f5"
CATEGORIES = [BLUE, ORANGE, GREEN, RED, PINK, SKY, "#F0E442", INK]
# Seven shapes and eight colours repeat at different levels, which gives 56 distinct marks.
SHAPES = ["circle", "triangle-up", "square", "diamond", "cross", "triangle-down", "triangle-right"]

_TEXT = {"labelFontSize": 12, "titleFontSize": 12, "labelColor": INK, "titleColor": INK}

_MODELS = {
    "IB1": SKY,
    "IB3": PINK,
    "C4.5": GREEN,
    "C4.5 tree": GREEN,
    "Regression tree": GREEN,
    "Neural net": INK,
    "Logistic": BLUE,
    "Logistic regression": BLUE,
    "Forest": ORANGE,
    "Random forest": ORANGE,
}


def model_colours(names: Sequence[Any], others: Sequence[str] = CATEGORIES) -> list[str]:
    """The studies' own models keep one colour in every chart. Others take what is left."""
    owners = {_MODELS[name]: name for name in names if name in _MODELS}
    reserved = {name: colour for colour, name in owners.items()}
    free = cycle(colour for colour in others if colour not in owners)
    return [reserved.get(name) or next(free) for name in names]


def marked(
    field: str, levels: Sequence[Any], colours: Sequence[str] = CATEGORIES, **key: Any
) -> tuple[alt.Color, alt.Shape]:
    """A colour for each level, backed by a shape, under one legend."""
    key = {"title": None} | key
    return (
        alt.Color(f"{field}:N", scale={"domain": list(levels), "range": list(colours)}, **key),
        alt.Shape(f"{field}:N", scale={"domain": list(levels), "range": SHAPES}, **key),
    )


def theme() -> Any:
    return {
        "config": {
            "background": "white",
            "padding": 12,
            "font": "Liberation Sans, Arial, sans-serif",
            "view": {"continuousWidth": 420, "continuousHeight": 300, "stroke": FAINT},
            "title": {
                "anchor": "start",
                "fontSize": 14,
                "subtitleFontSize": 12,
                "subtitleColor": CAPTION,
                "offset": 10,
            },
            "axis": {**_TEXT, "titleFontWeight": "normal", "gridColor": FAINT, "labelLimit": 260},
            "axisQuantitative": {"tickCount": 6},
            "legend": {**_TEXT, "orient": "bottom", "labelLimit": 320, "symbolOpacity": 1},
            "header": {**_TEXT, "labelFontWeight": "bold"},
            "mark": {"color": BLUE},
            "point": {"filled": True, "size": 60, "opacity": 0.9},
            "text": {"color": INK},
            "range": {
                "category": CATEGORIES,
                "symbol": SHAPES,
                "ramp": {"scheme": "viridis"},
                "heatmap": {"scheme": "viridis"},
                "diverging": {"scheme": "blueorange"},
            },
        }
    }


# Columns in words, with their units, like a Dataset's dictionary.
Names = Mapping[Hashable, str] | Mapping[str, str] | None
_DASHES = [[1, 0], [6, 2], [3, 2], [8, 2, 2, 2], [4, 4]]


def in_words(name: Hashable, names: Names) -> str:
    """What to call a column, or one of its levels, such as "sex = male"."""
    meanings: Mapping[Any, str] = names or {}
    column, equals, level = name, "", ""
    if name not in meanings:
        column, equals, level = str(name).partition(" = ")
    if column not in meanings:
        return str(name)
    words = meanings[column]
    if list(meanings.values()).count(words) > 1:  # two columns would fall on one row of an axis
        words += f" [{column}]"
    return f"{words}{equals}{level}"


def outcome_scale(classes: Sequence[Any], positive: Any) -> dict[str, Any]:
    """The class to find is red, and the next is pale."""
    order = [str(name) for name in sorted(classes, key=lambda name: name != positive)]
    colours = [RED, PALE, BLUE, GREY, ORANGE]
    return {"domain": order} | ({"range": colours} if len(order) <= len(colours) else {})


def signed_scale(limit: float) -> dict[str, Any]:
    """Blue below zero, and red above."""
    return {
        "domain": [-limit, 0, limit],
        "range": [BLUE, "white", RED],
        "clamp": True,
        "interpolate": "rgb",
    }


def line_key(
    field: str, labels: Sequence[str], title: str | None = None
) -> tuple[alt.Color, alt.StrokeDash]:
    """A colour and a dash for each line, in one legend."""
    scale: dict[str, Any] = {"domain": list(labels)}
    return (
        alt.Color(f"{field}:N", title=title, scale=scale),
        alt.StrokeDash(f"{field}:N", title=title, scale=scale | {"range": _DASHES}),
    )
