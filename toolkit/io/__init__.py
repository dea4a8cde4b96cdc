"""Tables from files and from masks."""

from toolkit.io.masks import measure_mask
from toolkit.io.reading import read_table

__all__ = ["measure_mask", "read_table"]
