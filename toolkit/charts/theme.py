"""The one theme: Okabe and Ito's colours, which are safe for colour blindness.

Charts bring their own white ground, so a saved picture reads the same on a light or a dark page.
"""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import altair as alt

BLUE, ORANGE, GREEN, RED, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
INK, GREY, PALE, FAINT = "#1a1a1a", "#767676", "#c4c4c4", "#e8e8e8"
SKY = "#56B4E9"
CATEGORIES = [BLUE, ORANGE, GREEN, RED, PINK, SKY, "#F0E442", INK]
SHAPES = ["circle", "triangle-up", "square", "diamond", "cross"]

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
    own = {name: colour for colour, name in owners.items()}
    free = cycle(colour for colour in others if colour not in owners)
    return [own.get(name) or next(free) for name in names]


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
                "subtitleColor": "#555555",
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
