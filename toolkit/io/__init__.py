"""Tables from files and from masks."""

from toolkit.io.masks import measure_mask
from toolkit.io.reading import read_table
from toolkit.io.writing import write_table

__all__ = ["measure_mask", "read_table", "write_table"]
