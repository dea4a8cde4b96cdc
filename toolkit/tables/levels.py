"""Matching the levels of new rows to the levels that were seen in training."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation
from numbers import Number

import pandas as pd

UNSEEN = -1


def match_levels(
    new: Sequence[Hashable], known: Sequence[Hashable], exact: bool = False
) -> list[int]:
    """Find the index in `known` of each new level, or `UNSEEN`.

    An exact match comes first. Unless `exact` is set, a level without one is matched regardless
    of spaces, then regardless of case, then as the same number written as text or the reverse.
    A level that could stand for several known levels is unseen.

    >>> match_levels([" yes", "NO", "maybe"], ["No", "Yes"])
    [1, 0, -1]
    >>> match_levels(["Aa ", "aa"], ["AA", "Aa"])
    [1, -1]
    """
    index_of = {level: index for index, level in enumerate(known)}
    matches = [index_of.get(level, index_of.get(str(level), UNSEEN)) for level in new]
    if exact or UNSEEN not in matches:
        return matches

    candidates = defaultdict(list)
    for index, level in enumerate(known):
        for spelling in _spellings(level):
            candidates[spelling].append(index)

    def closest(level: Hashable) -> int:
        for spelling in _spellings(level):
            found = candidates.get(spelling, [])
            if len(found) == 1 and not _must_differ(level, known[found[0]], spelling[0]):
                return found[0]
        return UNSEEN

    return [
        closest(level) if match == UNSEEN else match
        for level, match in zip(new, matches, strict=True)
    ]


def one_spelling(column: pd.Series) -> pd.Series | None:
    """Give text that differs only by case or spaces its commonest spelling, or None if none does.

    >>> one_spelling(pd.Series(["Leeds", "LEEDS ", "Leeds", "York"])).tolist()
    ['Leeds', 'Leeds', 'Leeds', 'York']
    """
    if column.dtype.kind != "O":
        return None
    levels = pd.Series(column.dropna().unique())
    if pd.api.types.infer_dtype(levels.astype(object)) != "string":
        return None
    if levels.astype("str").str.strip().str.lower().is_unique or any(map(is_heterozygous, levels)):
        return None
    by_frequency = column.value_counts().index.astype("str").to_series()
    commonest = by_frequency.groupby(by_frequency.str.strip().str.lower()).transform("first")
    return column.astype("str").map(commonest)


def as_number(level: Hashable) -> Decimal | None:
    """Read a level as a number, if it is one or spells one. True is 1 and False is 0."""
    if not isinstance(level, str | Number):
        return None
    try:
        number = Decimal(int(level) if isinstance(level, bool) else str(level))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def is_heterozygous(level: Hashable) -> bool:
    """Tell whether a level is a genotype such as Aa, whose meaning lies in its case."""
    text = str(level).strip()
    return len(text) == 2 and text[0] != text[1] and text[0].casefold() == text[1].casefold()


def _spellings(level: Hashable) -> list[tuple[str, Hashable]]:
    """The forms under which a level is looked up, from the strictest to the loosest."""
    text = "".join(str(level).split())
    spellings: list[tuple[str, Hashable]] = [("spaces", text), ("case", text.casefold())]
    number = as_number(level)
    if number is not None:
        spellings.append(("number", number))
    return spellings


def _must_differ(new: Hashable, known: Hashable, ignored: str) -> bool:
    if ignored == "number":  # the diagnosis codes "250.0" and "250.00" are different
        return isinstance(new, str) and isinstance(known, str)
    return ignored == "case" and is_heterozygous(new) != is_heterozygous(known)
