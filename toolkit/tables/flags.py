"""Answers as people type them."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkit.tables.wording import listed

ANSWERS = ("never", "rarely", "sometimes", "often", "always")
YES_NO = {
    **dict.fromkeys(["yes", "y", "true", "1", "si"], 1),
    **dict.fromkeys(["no", "n", "false", "0"], 0),
}


def plain(name: Any) -> str:
    """A name or label without its case and accents, and with its words joined one way."""
    if isinstance(name, float | np.floating):
        name = f"{name:.15g}"
    text = unicodedata.normalize("NFKD", str(name)).casefold()
    text = "".join(letter for letter in text if not unicodedata.combining(letter))
    return re.sub(r"[\s_]+|(?<=[^\W\d])[-.]+(?=\w)", "_", text.strip())


def coded(cells: pd.Series, codes: Mapping[Any, Any], strict: bool = True) -> np.ndarray:
    """Each label's number, whatever its spelling. A blank is NaN, as is another unless `strict`."""
    known = {plain(label): code for label, code in codes.items()} | {"": np.nan}
    places, labels = pd.factorize(cells)
    for place, label in enumerate(labels):
        if strict and plain(label) not in known:
            raise ValueError(
                f"Column {cells.name!r} has {listed([label])} at row "
                f"{listed([cells.index[(places == place).argmax()]])}. Recode it as a gap or as "
                f"one of {listed(codes, 60)}."
            )
    return np.array([*(known.get(plain(label), np.nan) for label in labels), np.nan], dtype=float)[
        places
    ]


def yes_or_no(cells: pd.Series) -> np.ndarray:
    """1, 0 or NaN, from booleans, 0 and 1, or words."""
    return coded(cells, YES_NO)
