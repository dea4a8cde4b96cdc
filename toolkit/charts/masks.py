"""A mask, on the axes in which it is measured."""

import base64
import io
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from PIL import Image, ImageColor

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE
from toolkit.io.masks import measure_mask, pixel_sides


def labelled_mask(
    mask: Any, pixel_size: float | tuple[float, float], *, note: str = ""
) -> alt.LayerChart:
    """The objects of a mask to scale, each under the label of its row in `io.measure_mask`.

    Examples
    --------
    >>> labelled_mask(np.pad([[1, 0, 2]], 2), 0.05).title.text
    'A mask of 2 objects'
    """
    rows = measure_mask(mask, pixel_size).reset_index()
    rows["middle"] = (rows["box_min_x"] + rows["box_max_x"]) / 2
    height, width = np.multiply(np.shape(mask), pixel_sides(pixel_size)).tolist()
    zoom = min(620 / width, 400 / height)
    image, png = Image.fromarray((np.asarray(mask) > 0).astype(np.uint8)), io.BytesIO()
    image.putpalette([255, 255, 255, *ImageColor.getrgb(BLUE)])
    # Whole blocks of pixels, since a renderer would blur a small image as it enlarged it.
    blocks = max(1, 1240 // max(image.size))
    image.resize((image.width * blocks, image.height * blocks)).save(png, "PNG")
    url = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    plot = Plot(f"A mask of {len(rows):,} object{'s' * (len(rows) != 1)}", note)
    on_top = alt.Axis(zindex=1, grid=False)
    axes = (
        alt.X("x:Q", title="x (mm)", scale={"domain": [0, width], "nice": False}, axis=on_top),
        alt.Y("y:Q", title="y (mm)", scale={"domain": [0, height], "nice": False}, axis=on_top),
    )
    frame = pd.DataFrame({"x": [0], "y": 0, "x2": width, "y2": height, "url": url})
    pixels = plot.data(frame, *frame.columns).mark_image(aspect=False)
    labels = plot.data(rows, "label", x="middle", y="box_max_y").mark_text(dy=-9, fontSize=13)
    layers = (
        pixels.encode(*axes, x2="x2", y2="y2", url="url:N"),
        labels.encode(*axes, text="label:N"),
    )
    return plot.finish(alt.layer(*layers, width=width * zoom, height=height * zoom))
