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
from toolkit.charts.theme import BLUE, GREY, INK, ORANGE, marked, model_colours
from toolkit.io.masks import measure_mask, pixel_sides
from toolkit.tables.checks import check_choice
from toolkit.tables.wording import is_simulated, simulated_note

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
    names: dict[Any, str] | None = None,
) -> alt.LayerChart:
    """One patient's `rows` on two numeric columns, and what stands for them in `flat`.

    A summary is drawn as its means inside a box from the least values to the greatest. `names`
    gives the axes longer titles.

    Examples
    --------
    >>> rows = pd.DataFrame({"area": [1.0, 3.0], "holes": [0, 1]})
    >>> len(patient_rows(rows, rows.mean().to_frame().T, "area", "holes").layer)
    2
    """
    plot, layers = Plot(title, simulated_note(rows) + note), []
    if unplaced := int(rows[[x, y]].isna().any(axis=1).sum()):
        plot.notes.append(f"{unplaced} of {len(rows)} rows have a gap here and are not drawn.")
    across, up = ((names or {}).get(name, str(name)) for name in (x, y))
    scale = alt.Scale(zero=False, padding=20)
    axes = alt.X("x:Q", title=across, scale=scale), alt.Y("y:Q", title=up, scale=scale)
    if x not in flat.columns and f"{x}_mean" in flat.columns:
        box = plot.data(flat, x=f"{x}_min", x2=f"{x}_max", y=f"{y}_min", y2=f"{y}_max")
        layers.append(box.mark_rect(color=ORANGE, opacity=0.15).encode(*axes, x2="x2", y2="y2"))
        flat = pd.DataFrame({x: flat[f"{x}_mean"], y: flat[f"{y}_mean"]})
    roles = ["The patient's rows", "What stands for them"]
    for table, role, size in ((flat, roles[1], 480), (rows, roles[0], 60)):
        points = plot.data(table, x=x, y=y).transform_calculate(role=json.dumps(role))
        layers.append(
            points.mark_point(size=size).encode(
                *axes,
                alt.Color("role:N", title=None, scale={"domain": roles}),
                alt.Shape(
                    "role:N", title=None, scale={"domain": roles, "range": ["circle", "diamond"]}
                ),
                tooltip=[alt.Tooltip("x:Q", format=".4~g"), alt.Tooltip("y:Q", format=".4~g")],
            )
        )
    return plot.finish(alt.layer(*layers, width=620, height=320))


def gains_over_random(study: "FlatteningStudy") -> alt.FacetChart:
    """Each flattening's fall in error from the random one, with its interval.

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
    base = plot.data(table, **fields, gain="gain", verdict="verdict", panel="panel")
    colour, shape = marked("verdict", verdicts, [BLUE, GREY])
    in_words = {"labelExpr": "replace(datum.label, /_/g, ' ')"}
    order = table["flattening"].unique().tolist()
    marks = base.encode(alt.Y("name:N", title=None, sort=order, axis=in_words), colour)
    axis: dict[str, Any] = {
        "title": "Fall in the classifiers' mean error (points)",
        "axis": {"labelExpr": "format(100 * datum.value, '~g')"},
    }
    layers = alt.layer(
        base.mark_rule(color=INK).encode(x=alt.datum(0, type="quantitative")),
        marks.mark_rule().encode(alt.X("low:Q", **axis), x2="high"),
        marks.mark_point(size=80, opacity=1).encode(alt.X("gain:Q", **axis), shape),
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
    """A point for each flattening in a study's `table`, and beside them the `published` ones.

    With one `classifier`, the errors carry their 95% intervals. By default all are drawn.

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
        f"Does {measure} foretell the error?",
        f"{_ATTRIBUTES[attributes]}. A point is a flattening, and a line a least-squares fit.",
    )
    name = "Simulated patients" if is_simulated(table) else "This table"
    panels = {name: table} | ({} if published is None else {"The paper's patients": published})
    parts = []
    for panel, figures in panels.items():
        figures, relations = figures[figures["attributes"] == attributes], []
        for each in drawn:
            fields = {"flattening": "flattening", measure: "x"}
            fields |= {f"{each}_{field}": field for field in ("error", "low", "high")}
            part = figures.reindex(columns=list(fields)).rename(columns=fields)
            parts.append(part.assign(panel=panel, classifier=each))
            r = figures[[measure, f"{each}_error"]].corr().iloc[0, 1]
            relations.append(f"r = {r:.2f} for {each}" if np.isfinite(r) else f"no r for {each}")
        plot.notes.append(f"{panel}: {', '.join(relations)}.")
    points = pd.concat(parts)
    colours = model_colours(classifiers)
    colour, shape = marked("classifier", classifiers, colours, legend={"values": drawn})
    base = plot.data(points, **{field: field for field in points.columns}).encode(
        alt.X(
            "x:Q",
            title=f"{measure} (higher is harder)",
            scale={"zero": False, "padding": 12},
            axis={"tickCount": 4},
        ),
        alt.Y("error:Q", title="Error", scale={"zero": False}, axis={"format": ".0%"}),
        colour,
    )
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
        layers.insert(
            0, base.mark_rule(opacity=0.35).encode(alt.Y("low:Q", title="Error"), y2="high")
        )
    columns = alt.Column(
        "panel:N", title=None, sort=list(panels), header={"labels": len(panels) > 1}
    )
    return plot.finish(
        alt.layer(*layers, width=660 // len(panels), height=300).facet(column=columns)
    )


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
