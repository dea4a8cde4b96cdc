"""Tables from files and from masks, and tables and fitted models to files."""

from toolkit.io.masks import measure_mask
from toolkit.io.models import load_model, save_model
from toolkit.io.reading import read_table
from toolkit.io.writing import write_table

__all__ = ["load_model", "measure_mask", "read_table", "save_model", "write_table"]
