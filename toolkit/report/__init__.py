"""A study written up as one page, which opens with no network."""

from toolkit.report.sections import html
from toolkit.studies.characteristics import MOST_LEVELS as MOST_LEVELS

__all__ = ["html"]
