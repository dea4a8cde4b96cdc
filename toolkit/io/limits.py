"""How much `read_table` takes on."""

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
            f"{where} has more than {LIMITS[what]:,} {what}, which is the limit. Save only the "
            "rows and columns that you need to a new file."
        )
