"""Charts of a patient's rows, of the masks that they come from, and of the flattening study."""

import base64
import io
import json
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd
from PIL import Image, ImageColor

from toolkit.charts.gateway import Plot
from toolkit.charts.theme import BLUE, GREY, INK, ORANGE, Names, in_words, marked, model_colours
from toolkit.io.masks import measure_mask, pixel_sides
from toolkit.tables.checks import check_choice
from toolkit.tables.wording import counted, is_simulated, simulated_note

if TYPE_CHECKING:
    from toolkit.studies import FlatteningStudy

_ATTRIBUTES = {"all": "All attributes", "reduced": "Reduced attributes"}


def patient_rows(
    rows: pd.DataFrame,
    flat: pd.DataFrame,
    x: Hashable,
    y: Hashable,
    *,
    title: str = "A patient's rows",
    note: str = "",
    names: Names = None,
) -> alt.LayerChart:
    """Plot one patient's rows on two numeric columns, with the flattened row that stands for them.

    Parameters
    ----------
    rows : DataFrame
        The patient's rows.
    flat : DataFrame
        What `flatten` made of them. A summary is drawn as its means, inside a box from the lowest
        values to the highest.
    x, y : column name
        The columns of the horizontal and the vertical axis.
    title : str, default="A patient's rows"
        The chart's title.
    note : str, default=""
        A sentence for the caption.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.

    Returns
    -------
    LayerChart
        A circle for each row, and a diamond for the flattened row.

    Examples
    --------
    >>> rows = pd.DataFrame({"area": [1.0, 3.0], "holes": [0, 1]})
    >>> patient_rows(rows, rows.mean().to_frame().T, "area", "holes").layer[0].data
         x    y
    0  2.0  0.5
    """
    plot = Plot(title, simulated_note(rows) + note)
    n_incomplete = int(rows[[x, y]].isna().any(axis=1).sum())
    if n_incomplete:
        plot.notes.append(f"Not drawn, for a missing value: {n_incomplete} of {len(rows)} rows.")
    axes = (
        alt.X("x:Q", title=in_words(x, names), scale=_scale_around(rows[x])),
        alt.Y("y:Q", title=in_words(y, names), scale=_scale_around(rows[y])),
    )
    layers = []
    is_summary = x not in flat.columns and f"{x}_mean" in flat.columns
    if is_summary:
        plot.notes.append(
            "The box runs from the lowest to the highest values, and the diamond is the mean."
        )
        box = plot.data(flat, x=f"{x}_min", x2=f"{x}_max", y=f"{y}_min", y2=f"{y}_max")
        layers.append(box.mark_rect(color=ORANGE, opacity=0.15).encode(*axes, x2="x2", y2="y2"))
        flat = pd.DataFrame({x: flat[f"{x}_mean"], y: flat[f"{y}_mean"]})

    roles = ["The patient's rows", "The flattened row"]
    colour = alt.Color("role:N", title=None, scale={"domain": roles})
    shape = alt.Shape("role:N", title=None, scale={"domain": roles, "range": ["circle", "diamond"]})
    tooltip = [alt.Tooltip("x:Q", format=".4~g"), alt.Tooltip("y:Q", format=".4~g")]
    for table, role, size in ((flat, roles[1], 480), (rows, roles[0], 60)):
        points = plot.data(table, x=x, y=y).transform_calculate(role=json.dumps(role))
        layers.append(points.mark_point(size=size).encode(*axes, colour, shape, tooltip=tooltip))
    return plot.finish(alt.layer(*layers, width=600, height=280))


def _scale_around(values: pd.Series) -> alt.Scale:
    """Give equal values an axis of some length. On one of none, Vega would round 0.4 to 0."""
    known = values.dropna().to_numpy(float)
    if len(known) and np.allclose(known, known[0], rtol=1e-9, atol=0):
        margin = abs(known[0]) / 2 or 1
        return alt.Scale(domain=[known[0] - margin, known[0] + margin])
    return alt.Scale(zero=False, padding=20)


def gains_over_random(study: "FlatteningStudy") -> alt.FacetChart:
    """Plot how far each flattening's error lies below that of a random row.

    Parameters
    ----------
    study : FlatteningStudy
        As returned by `studies.compare_flattenings`.

    Returns
    -------
    FacetChart
        A point and a 95% interval for each flattening, in a panel for each set of attributes.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> study = studies.compare_flattenings(datasets.make_microcalcifications(30).frame)
    >>> gains_over_random(study).title.text
    'Which flattenings beat a random row?'
    """
    table = study.table[study.table["flattening"] != "random"]
    verdicts = ["Beats random", "Could be chance"]
    table = table.assign(
        verdict=np.where(table["beats_random"], *verdicts),
        panel=table["attributes"].map(_ATTRIBUTES),
    )
    plot = Plot(
        "Which flattenings beat a random row?",
        simulated_note(table),
        "Lines are 95% intervals for one comparison. The verdict allows for making many.",
    )
    fields = {"name": "flattening", "low": "gain_low", "high": "gain_high"}
    base = plot.data(table, "gain", "verdict", "panel", **fields)
    colour, shape = marked("verdict", verdicts, [BLUE, GREY])
    with_spaces = {"labelExpr": "replace(datum.label, /_/g, ' ')"}
    order = table["flattening"].unique().tolist()
    marks = base.encode(alt.Y("name:N", title=None, sort=order, axis=with_spaces), colour)
    x: dict[str, Any] = {
        "title": "Fall in mean error (percentage points)",
        "axis": {"labelExpr": "format(100 * datum.value, '~g')"},
    }
    layers = alt.layer(
        base.mark_rule(color=INK).encode(x=alt.datum(0, type="quantitative")),
        marks.mark_rule().encode(alt.X("low:Q", **x), x2="high"),
        marks.mark_point(size=80, opacity=1).encode(alt.X("gain:Q", **x), shape),
        width=280,
    )
    return plot.finish(layers.facet(column=alt.Column("panel:N", title=None)))


def measure_against_error(
    table: pd.DataFrame,
    measure: str = "boundary",
    classifier: str | None = None,
    attributes: str = "all",
    *,
    published: pd.DataFrame | None = None,
) -> alt.FacetChart:
    """Plot each flattening's complexity against the error of classifiers on it.

    Parameters
    ----------
    table : DataFrame
        The `table` of `studies.compare_flattenings`.
    measure : {"boundary", "intra_inter"}, default="boundary"
        The complexity measure.
    classifier : str, optional
        One classifier, whose errors then have 95% intervals. By default all are drawn.
    attributes : {"all", "reduced"}, default="all"
        The set of attributes.
    published : DataFrame, optional
        `datasets.published_flattenings()`, to draw in a second panel.

    Returns
    -------
    FacetChart
        A point for each flattening and classifier, with least-squares lines.

    Examples
    --------
    >>> from toolkit.datasets import published_flattenings
    >>> measure_against_error(published_flattenings(), classifier="IB1").title.subtitle[1]
    'This table: r = 0.77 for IB1.'
    """
    classifiers = [c.removesuffix("_error") for c in table.columns if c.endswith("_error")]
    check_choice("measure", measure, ["boundary", "intra_inter"])
    check_choice("set of attributes", attributes, table["attributes"].unique())
    if classifier is not None:
        check_choice("classifier", classifier, classifiers)
    drawn = [classifier] if classifier else classifiers
    plot = Plot(
        f"Does {measure} predict the error?",
        f"{_ATTRIBUTES[attributes]}. A point is a flattening, and a line a least-squares fit.",
    )
    panels = {"Simulated patients" if is_simulated(table) else "This table": table}
    if published is not None:
        panels["The paper's patients"] = published
    parts = []
    for panel, results in panels.items():
        results = results[results["attributes"] == attributes]
        correlations = []
        for name in drawn:
            fields = {"flattening": "flattening", measure: "x"}
            fields |= {f"{name}_{field}": field for field in ("error", "low", "high")}
            part = results.reindex(columns=list(fields)).rename(columns=fields)
            parts.append(part.assign(panel=panel, classifier=name))
            r = part[["x", "error"]].corr().iloc[0, 1]
            correlations.append(f"r = {r:.2f} for {name}" if np.isfinite(r) else f"no r for {name}")
        plot.notes.append(f"{panel}: {', '.join(correlations)}.")

    points = pd.concat(parts)
    colours = model_colours(classifiers)
    colour, shape = marked("classifier", classifiers, colours, legend={"values": drawn})
    x = alt.X(
        "x:Q",
        title=f"{measure} (higher is harder)",
        scale={"zero": False, "padding": 12},
        axis={"tickCount": 4},
    )
    y = alt.Y("error:Q", title="Error", scale={"zero": False}, axis={"format": ".0%"})
    base = plot.data(points, *points.columns).encode(x, y, colour)
    tooltip = [
        "flattening:N",
        alt.Tooltip("x:Q", title=measure, format=".3f"),
        alt.Tooltip("error:Q", format=".1%"),
    ]
    layers = [
        base.transform_regression("x", "error", groupby=["classifier"]).mark_line(strokeWidth=1.5),
        base.mark_point(size=70).encode(shape, tooltip=tooltip),
    ]
    if classifier:
        intervals = base.mark_rule(opacity=0.35).encode(alt.Y("low:Q", title="Error"), y2="high")
        layers.insert(0, intervals)
    columns = alt.Column(
        "panel:N", title=None, sort=list(panels), header={"labels": len(panels) > 1}
    )
    chart = alt.layer(*layers, width=600 // len(panels), height=300)
    return plot.finish(chart.facet(column=columns))


def labelled_mask(
    mask: np.ndarray, pixel_size: float | tuple[float, float], *, note: str = ""
) -> alt.LayerChart:
    """Draw the objects of a mask to scale, each under the label of its row in `io.measure_mask`.

    Parameters
    ----------
    mask : array of shape (height, width)
        The mask, as for `io.measure_mask`.
    pixel_size : float or pair of float
        The size of a pixel in millimetres, as for `io.measure_mask`.
    note : str, default=""
        A sentence for the caption.

    Returns
    -------
    LayerChart
        The mask as an image, on axes in millimetres.

    Examples
    --------
    >>> labelled_mask(np.pad([[1, 0, 2]], 2), 0.05).title.text
    'A mask of 2 objects'
    """
    objects = measure_mask(mask, pixel_size).reset_index()
    objects["middle"] = (objects["box_min_x"] + objects["box_max_x"]) / 2
    height, width = np.multiply(np.shape(mask), pixel_sides(pixel_size)).tolist()
    plot = Plot(f"A mask of {counted(len(objects), 'object')}", note)
    on_top = alt.Axis(zindex=1, grid=False)
    axes = (
        alt.X("x:Q", title="x (mm)", scale={"domain": [0, width], "nice": False}, axis=on_top),
        alt.Y("y:Q", title="y (mm)", scale={"domain": [0, height], "nice": False}, axis=on_top),
    )
    frame = pd.DataFrame({"x": [0], "y": 0, "x2": width, "y2": height, "url": _image_url(mask)})
    pixels = plot.data(frame, *frame.columns).mark_image(aspect=False)
    labels = plot.data(objects, "label", x="middle", y="box_max_y").mark_text(dy=-9, fontSize=13)
    layers = (
        pixels.encode(*axes, x2="x2", y2="y2", url="url:N"),
        labels.encode(*axes, text="label:N"),
    )
    zoom = min(620 / width, 400 / height)
    return plot.finish(alt.layer(*layers, width=width * zoom, height=height * zoom))


def _image_url(mask: np.ndarray) -> str:
    image = Image.fromarray((np.asarray(mask) > 0).astype(np.uint8))
    image.putpalette([255, 255, 255, *ImageColor.getrgb(BLUE)])
    # Whole blocks of pixels, since a renderer would blur a small image as it enlarged it.
    block = max(1, 1240 // max(image.size))
    png = io.BytesIO()
    image.resize((image.width * block, image.height * block)).save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
