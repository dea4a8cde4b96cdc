"""Find the columns that hold units of measurement, and refuse to merge different units."""

import re
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_columns, warn
from toolkit.tables.encoding import kind_of
from toolkit.tables.flags import plain
from toolkit.tables.wording import listed

_POWERS_OF_TEN = {"k": 3, "": 0, "d": -1, "c": -2, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15}
_METRIC = re.compile(r"([kdcmunpf]?)(g|mol|eq|l|u|osm|kat|m|s|pa|cal)")
_OTHER = re.compile(r"%|mmhg|cmh2o|degc|degf|lb|oz|in|ft|min|h|24h|day|hpf|m2|1\.73m2|ratio")
# Regular expressions for other spellings, and the spelling that replaces them, applied in order.
_SPELLINGS = {
    r"\bper\b": "/",
    r"[\s\[\]()]|\.$": "",
    r"μ|micro|mc(?=g|mol|l)": "u",
    r"milli(?!on)": "m",
    r"lit(er|re)s?": "l",
    r"gms?\b|grams?": "g",
    r"(iu|ui|units?)\b": "u",
    r"mm\^?3|cumm": "ul",
    r"100ml": "dl",
    r"^mg%": "mg/dl",
    r"^(k|thou|thousands?|1000)/": "10^3/",
    r"^(m|mil|millions?)/(?=ul)": "10^6/",
    r"^[x×*]?10[*e^]?(?=\d+/)": "10^",
    r"^bpm$": "/min",
    r"^(beats|breaths|insp|cells|#|1)/": "/",
    r"^(°|o|deg(rees?)?\.?)?(c|cel|celsius)$": "degc",
    r"^(°|o|deg(rees?)?\.?)?(f|fahrenheit)$": "degf",
    r"sec(ond)?s?$": "s",
    r"(hr|hour)s?$": "h",
    r"min(ute)?s?$": "min",
    r"^(lbs|pounds?)$": "lb",
    r"^inch(es)?$": "in",
    r"^kgs$": "kg",
    r"^percent$": "%",
    r"^torr$": "mmhg",
}
# Sex (F, M), flags (L, H) and codes such as "MS" or "PA" only happen to spell a unit.
_UNMISTAKABLE = re.compile(
    r"(?i).*[/%°].*|mm ?hg|kpa|bpm|kgs?|lbs?|cm|deg.*|sec.*|celsius|fahrenheit"
)
# For an ion with one charge, a milliequivalent is a millimole.
_MONOVALENT = re.compile(
    r"(?<![a-z])(k|na|cl|li|t?co2|hco3|potassium|sodium|chloride|lithium|bicarb\w*|lactate"
    r"|anion_?gap|base_?excess)(?![a-z])"
)


def standard_unit(text: object) -> str | None:
    """Write a unit in one standard way, or give None if the text is not a known unit.

    >>> standard_unit("ng/mL") == standard_unit("µg/l"), standard_unit("ward 3")
    (True, None)
    """
    spelled = unicodedata.normalize("NFKC", str(text)).casefold()
    for pattern, replacement in _SPELLINGS.items():
        spelled = re.sub(pattern, replacement, spelled)
    power = 0
    bases = []
    for position, part in enumerate(spelled.split("/")):
        metric = _METRIC.fullmatch(part)
        if metric:
            sign = 1 if position == 0 else -1
            power += sign * _POWERS_OF_TEN[metric[1]]
            bases.append(metric[2])
        elif position == 0 and "/" in spelled and re.fullmatch(r"(10\^\d+)?", part):  # a count
            power += int(part[3:] or 0)
            bases.append("")
        elif _OTHER.fullmatch(part):
            bases.append(part)
        else:
            return None
    return f"10^{power} {'/'.join(bases)}"


def unit_columns(frame: pd.DataFrame, unit: Hashable, ignored: Sequence[Hashable]) -> list:
    """Name the columns that hold units: `unit` if it is given, or else those that look so."""
    if unit is False:
        return []
    if unit is not None:
        check_columns(frame, unit)
        return [unit]
    texts = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU"]
    unique = frame.columns[~frame.columns.duplicated(keep=False)]
    candidates = [name for name in texts if name in unique and name not in ignored]
    return [name for name in candidates if _holds_units(frame[name])]


def _holds_units(column: pd.Series) -> bool:
    """Tell from its most frequent values whether a column holds units."""
    sample = column.iloc[:: len(column) // 2000 + 1].dropna()
    if len(sample) < 100:
        sample = column.dropna()
    counts = sample.astype("str").str.strip().value_counts().drop("", errors="ignore").head(50)
    if re.search("unit|uom", plain(column.name)):
        return any(map(standard_unit, counts.index))
    if set(counts.index.str.upper()) == {"C", "F"}:
        return True
    if not any(_UNMISTAKABLE.fullmatch(text) and standard_unit(text) for text in counts.index):
        return False
    units = [text for text in counts.index if standard_unit(text)]
    return bool(2 * counts[units].sum() >= counts.sum() or len(units) >= 4)


def _described_column(frame: pd.DataFrame, name: Hashable) -> Hashable:
    """Find the column that a unit column is named after, as "weight" for "weight_unit"."""
    stem = re.sub(r"_?(units?|uom)(_of)?_?", "", plain(name))
    matches = [other for other in frame if other != name and plain(other) == stem]
    return matches[0] if matches else None


def _different_units(texts: Sequence[object], test: object) -> list[object]:
    """Keep one spelling of each of the different units among `texts`."""
    spellings: dict[str, object] = {}
    for text in texts:
        unit = standard_unit(text) or re.sub(r"[\W_]", "", plain(text))
        if _MONOVALENT.search(plain(test)):
            unit = unit.replace(" eq/", " mol/")
        if unit not in ("", "na", "none", "null", "unknown"):
            spellings.setdefault(unit, text)
    return list(spellings.values())


def check_test_units(
    rows: pd.DataFrame, units: list, value: Hashable, codes: np.ndarray, tests: pd.Index
) -> None:
    """Refuse a long table in which one test has results in different units."""
    for name in units:
        if _described_column(rows, name) not in (None, value):
            continue
        unit_codes, texts = pd.factorize(rows[name])
        pairs = np.unique((codes * len(texts) + unit_codes)[unit_codes >= 0])
        for code, own in pd.Series(pairs % len(texts)).groupby(pairs // len(texts)):
            different = _different_units(texts[own.to_numpy()], tests[code])
            if len(different) > 1:
                raise ValueError(_mixed_units(f"Test {tests[code]!r}", different, name))


def check_column_units(rows: pd.DataFrame, units: list, kept: pd.Index) -> None:
    """Refuse a table of visits in which one of the `kept` columns is in different units."""
    for name in units:
        numbers = [other for other in kept if kind_of(rows[other]) == "number"]
        described = _described_column(rows, name)
        if described is None and len(numbers) == 1:
            described = numbers[0]
        different = _different_units(rows[name].dropna().unique(), described)
        if len(different) < 2 or not numbers:
            continue
        if described in numbers:
            raise ValueError(_mixed_units(f"Column {described!r}", different, name))
        if described is None:
            warn(_mixed_units(f"One of the columns {listed(numbers, 4)}", different, name))


def _mixed_units(what: str, different: list[object], name: Hashable) -> str:
    return (
        f"{what} comes in {listed(different)}, according to the column {name!r}, so its values "
        "cannot be compared. Convert them to one unit. If that column means something else, name "
        "the right one as unit=, or pass unit=False."
    )
