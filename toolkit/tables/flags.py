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
    """Write a name or label in lower case, without accents, and with "_" between its words."""
    if isinstance(name, float | np.floating):
        name = f"{name:.15g}"
    text = unicodedata.normalize("NFKD", str(name)).casefold()
    text = "".join(letter for letter in text if not unicodedata.combining(letter))
    return re.sub(r"[\s_]+|(?<=[^\W\d])[-.]+(?=\w)", "_", text.strip())


def coded(values: pd.Series, codes: Mapping[Any, Any], strict: bool = True) -> np.ndarray:
    """Give each label's number, whatever its spelling.

    A blank is NaN. An unknown label is refused, or is NaN too if `strict` is False.
    """
    known = {plain(label): code for label, code in codes.items()} | {"": np.nan}
    indices, labels = pd.factorize(values)
    numbers = []
    for index, label in enumerate(labels):
        if strict and plain(label) not in known:
            row = values.index[(indices == index).argmax()]
            raise ValueError(
                f"Column {values.name!r} has {listed([label])} at row {listed([row])}. Recode it "
                f"as a missing value or as one of {listed(codes, 60)}."
            )
        numbers.append(known.get(plain(label), np.nan))
    return np.array([*numbers, np.nan], dtype=float)[indices]  # a missing value's index is -1


def yes_or_no(values: pd.Series) -> np.ndarray:
    """Give 1, 0 or NaN for booleans, for 0 and 1, or for words."""
    return coded(values, YES_NO)
