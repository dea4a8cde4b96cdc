"""Tables from files."""

from toolkit.io.reading import read_table

__all__ = ["read_table"]
