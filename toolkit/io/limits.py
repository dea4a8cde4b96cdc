"""How much `read_table` takes on."""

from toolkit.runtime.budget import check_memory

_WAY_OUT = "Save only the rows and columns that you need to a new file."
LIMITS = {
    "bytes": 500_000_000,
    "bytes when unpacked": 1_000_000_000,
    "cells": 200_000_000,
    "columns": 20_000,
    "declared levels": 100_000,
}


def check_limit(what: str, count: int, where: str = "It") -> None:
    if count > LIMITS[what]:
        raise ValueError(
            f"{where} has more than {LIMITS[what]:,} {what}, which is the limit. {_WAY_OUT}"
        )


def check_shape(rows: int, columns: int, cell_bytes: float, where: str = "It") -> None:
    """`cell_bytes` is the memory that a cell takes while it is being read."""
    check_limit("columns", columns, where)
    check_limit("cells", rows * columns, where)
    check_memory("Reading this file", rows * columns * cell_bytes, _WAY_OUT)
