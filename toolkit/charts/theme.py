"""The one theme: Okabe and Ito's colours, which are safe for colour blindness.

Charts bring their own white ground, so a saved picture reads the same on a light or a dark page.
"""

from typing import Any

BLUE, ORANGE, GREEN, RED, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
INK, GREY, PALE, FAINT = "#1a1a1a", "#767676", "#c4c4c4", "#e8e8e8"
CATEGORIES = [BLUE, ORANGE, GREEN, RED, PINK, "#56B4E9", "#F0E442", INK]
SHAPES = ["circle", "triangle-up", "square", "diamond", "cross"]

_TEXT = {"labelFontSize": 12, "titleFontSize": 12, "labelColor": INK, "titleColor": INK}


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
