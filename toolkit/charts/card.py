"""A points score as a card for one printed page."""

import textwrap
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import altair as alt
import pandas as pd

from toolkit.charts.gateway import Plot
from toolkit.charts.risk import of_class
from toolkit.charts.theme import GREY, INK, Names, in_words
from toolkit.tables.wording import counted, exact_percent, simulated_note

if TYPE_CHECKING:
    from toolkit.regression import (
        PointsClassifier,
    )

_SHADE = "rgba(128, 128, 128, 0.2)"  # legible on a light or a dark page
_NAME_WIDTH = 170
_MISSING_WIDTH = 70
_BOXES_PER_LINE = 5
_TOTALS_PER_STRIP = 11


class _Sheet:
    """Boxes of text at given pixels, from which the card is laid out row by row."""

    WIDTH = 660  # within the margins of A4 or US Letter, at 96 pixels to the inch
    LINE = 14
    LETTER = 6.8  # a generous width for one letter

    def __init__(self) -> None:
        self.height = 0
        self.boxes: list[tuple[float, float, float, float, bool]] = []
        self.texts: list[tuple[float, float, str, bool]] = []

    def add_row(self, cells: list[tuple[float, str, str]], shaded: int = 1) -> None:
        """Add cells, each a width, some plain text and some bold text. The first are shaded."""
        contents = []
        for width, plain, bold in cells:
            letters = int((width - 8) / self.LETTER)
            lines = [(line, False) for line in textwrap.wrap(plain, letters)]
            contents.append(lines + [(line, True) for line in textwrap.wrap(bold, letters)])
        bottom = self.height + self.LINE * max(map(len, contents)) + 6
        left = 0.0
        for index, ((width, _, _), lines) in enumerate(zip(cells, contents, strict=True)):
            self.boxes.append((left, left + width, self.height, bottom, index < shaded))
            top = (self.height + bottom - self.LINE * (len(lines) - 1)) / 2
            for number, (line, is_bold) in enumerate(lines):
                self.texts.append((left + width / 2, top + number * self.LINE, line, is_bold))
            left += width
        self.height = bottom

    def draw(self, plot: Plot) -> Any:
        boxes = pd.DataFrame(self.boxes, columns=["x", "x2", "y", "y2", "shaded"])
        texts = pd.DataFrame(self.texts, columns=["x", "y", "text", "bold"])
        at = alt.X("x:Q", scale=None, axis=None), alt.Y("y:Q", scale=None, axis=None)
        fill = alt.condition("datum.shaded", alt.value(_SHADE), alt.value("transparent"))
        frames = plot.data(boxes, *boxes).mark_rect(stroke=GREY, strokeWidth=0.5)
        layers = [frames.encode(*at, alt.X2("x2"), alt.Y2("y2"), fill=fill)]
        for is_bold in (False, True):
            words = plot.data(texts[texts["bold"] == is_bold], "x", "y", "text")
            words = words.mark_text(
                fontSize=12, fontWeight="bold" if is_bold else "normal", color=INK
            )
            layers.append(words.encode(*at, alt.Text("text:N")))
        view = alt.ViewBackground(stroke=None)
        return alt.layer(*layers, width=self.WIDTH, height=self.height, view=view)


def points_card(
    model: "PointsClassifier", names: Names = None, *, label: Hashable = None
) -> alt.LayerChart:
    """Draw a points score as a card for one printed page, with its table of risks.

    Parameters
    ----------
    model : PointsClassifier
        A fitted or loaded score.
    names : dict, default=None
        What to call each column, with its unit, such as a Dataset's dictionary.
    label : label, default=None
        With more than two classes, the one whose card is drawn. By default, the positive class.

    Returns
    -------
    LayerChart
        The card. Adding it up by hand gives exactly the model's risk. Print it with `to_svg`.

    Examples
    --------
    >>> from toolkit import datasets, regression
    >>> data = datasets.load_wdbc()
    >>> points_card(regression.PointsClassifier(3).fit(data.X, data.y)).title.text
    'Points score for the risk of malignant'
    """
    bands, label = of_class(model, model.bands_, label)
    risks, _ = of_class(model, model.risks_, label)
    fitted_on = counted(int(risks["patients"].sum()), "row")
    plot = Plot(
        f"Points score for the risk of {label}",
        "Take one box in each row, add up the points, and look up the total below.",
        'A level that the model has not seen scores as "missing".',
        "Divide by the sum of the risks from all the classes' cards."
        if len(model.classes_) > 2
        else "",
        f"{simulated_note(model)}Fitted on {fitted_on}. For research and teaching.",
    )

    sheet = _Sheet()
    for name, own in bands.groupby("variable", sort=False):
        answers = list(zip(own["answer"], own["points"].astype(str), strict=True))
        _add_variable(sheet, in_words(name, names), answers)
    sheet.height += 12
    for first in range(0, len(risks), _TOTALS_PER_STRIP):
        _add_risks(sheet, risks[first : first + _TOTALS_PER_STRIP])
    return plot.finish(sheet.draw(plot))


def _add_variable(sheet: _Sheet, name: str, answers: list[tuple[str, str]]) -> None:
    """Add a box for each answer and its points. The last answer, "missing", has its own column."""
    *known, missing = answers
    known_width = sheet.WIDTH - _NAME_WIDTH - _MISSING_WIDTH
    for first in range(0, len(known), _BOXES_PER_LINE):
        line = known[first : first + _BOXES_PER_LINE]
        boxes = [(known_width / len(line), answer, points) for answer, points in line]
        if first == 0:
            sheet.add_row([(_NAME_WIDTH, name, ""), *boxes, (_MISSING_WIDTH, *missing)])
        else:
            sheet.add_row([(_NAME_WIDTH, "(the same row, continued)", ""), *boxes])


def _add_risks(sheet: _Sheet, risks: pd.DataFrame) -> None:
    """Add a strip of totals, with their risks beneath."""
    width = sheet.WIDTH / (_TOTALS_PER_STRIP + 1)
    totals = [(width, "", str(total)) for total in risks["total"]]
    percentages = [(width, exact_percent(risk).removesuffix("%"), "") for risk in risks["risk"]]
    sheet.height += 4
    sheet.add_row([(width, "Total", ""), *totals], shaded=len(totals) + 1)
    sheet.add_row([(width, "Risk %", ""), *percentages])
