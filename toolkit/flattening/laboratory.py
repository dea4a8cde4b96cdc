"""Laboratory results: the summaries of each test in a long table, and the check of their units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from toolkit.flattening import _kernels
from toolkit.flattening._kernels import STATISTICS
from toolkit.flattening.patients import Patients, Window
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import in_chunks
from toolkit.tables.checks import check_columns, check_finite, warn
from toolkit.tables.encoding import kind_of
from toolkit.tables.flags import plain
from toolkit.tables.wording import listed


def summarise_tests(
    frame: pd.DataFrame,
    patients: Patients,
    window: Window,
    variable: Hashable,
    value: Hashable,
    units: list,
) -> pd.DataFrame:
    """Give a row for each patient, with six statistics of each test's results in the window."""
    spelling_codes, spellings = _spellings(frame[variable])
    counts = _kernels.count_codes(spelling_codes, window.used, len(spellings))
    test_of_spelling, tests = _test_names(spellings, counts)
    if units:
        test_codes = test_of_spelling[spelling_codes[window.used]]
        _check_test_units(frame, window.used, units, value, test_codes, tests)
    check_memory(
        f"A table of {len(patients.ids):,} patients by {len(tests):,} tests",
        8 * len(patients.ids) * len(tests) * (len(STATISTICS) + 1),
        f"Check that {variable!r} holds the tests' names, or keep the tests that matter.",
    )

    results = _as_numbers(frame[value])
    is_wrong = window.used & ~np.isfinite(results)
    if is_wrong.any():
        their_tests = tests[test_of_spelling[spelling_codes[is_wrong]]]
        _refuse_results(frame[value][is_wrong], results[is_wrong], their_tests)

    rows = _kernels.Results.of(spelling_codes, test_of_spelling, window.times, results)
    table = _kernels.summarise_series(rows, patients.codes, window.used, len(patients.ids))
    names = [f"{test}_{statistic}" for test in tests for statistic in STATISTICS]
    return pd.DataFrame(table.reshape(len(patients.ids), -1), patients.ids, names, copy=False)


def _spellings(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Give each row's text as a code, and the texts, among which one may come several times.

    The code of a missing value has no meaning.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.astype("str").tolist()
    texts = column.astype("str").array

    # Each thread numbers the texts of its own rows, and the lists are then put end to end.
    def factorize(start: int, stop: int) -> tuple[np.ndarray, pd.api.extensions.ExtensionArray]:
        return texts[start:stop].factorize()

    parts = in_chunks("Flattening", factorize, len(texts), cost=10)
    codes = np.empty(len(texts), np.int64)
    spellings: list[str] = []
    start = 0
    for own_codes, own_spellings in parts:
        np.add(own_codes, len(spellings), out=codes[start : start + len(own_codes)])
        spellings += own_spellings.tolist()
        start += len(own_codes)
    return codes, spellings


def _test_names(spellings: list[str], counts: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """Give each spelling's test as a code, and the sorted names of the tests that have rows.

    Names that differ only in case or outer spaces are one test, under its most frequent spelling.
    """
    totals: Counter[str] = Counter()
    for index in np.flatnonzero(counts):
        totals[spellings[index]] += counts[index]
    names: dict[str, str] = {}
    for spelling in sorted(totals, key=lambda spelling: (-totals[spelling], spelling)):
        names.setdefault(spelling.strip().casefold(), spelling.strip())
    codes = {key: code for code, key in enumerate(sorted(names))}
    test_of_spelling = [codes.get(spelling.strip().casefold(), -1) for spelling in spellings]
    return np.array(test_of_spelling), pd.Index([names[key] for key in codes])


def _as_numbers(column: pd.Series) -> np.ndarray:
    """Read the results as numbers. Any text becomes NaN."""
    if kind_of(column) == "number":
        return column.to_numpy(float, na_value=np.nan)
    codes, texts = pd.factorize(column, use_na_sentinel=False)
    numbers = pd.to_numeric(texts.astype(object), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)[codes]


def _refuse_results(column: pd.Series, numbers: np.ndarray, their_tests: pd.Index) -> None:
    """Explain what is wrong with results that are text or infinite."""
    is_text = np.isnan(numbers)
    if is_text.any():
        raise ValueError(
            f"{column.name!r} holds {listed(column[is_text].unique(), 4)} for test "
            f"{listed(their_tests[is_text].unique(), 4)}. Make them numbers, or leave those "
            "rows out."
        )
    check_finite(column.to_frame(), numbers[None])


# Units

_POWERS_OF_TEN = {"k": 3, "": 0, "d": -1, "c": -2, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15}
_METRIC = re.compile(r"([kdcmunpf]?)(g|mol|eq|l|u|osm|kat|m|s|pa|cal)")
_OTHER = re.compile(r"%|mmhg|cmh2o|degc|degf|lb|oz|in|ft|min|h|24h|day|hpf|m2|1\.73m2|ratio")
_CYRILLIC = str.maketrans("мгдлкоенпэв", "mgdlkoenpev", "ь")
# Regular expressions for other spellings, and the spelling that replaces them, applied in order.
_SPELLINGS = {
    r"^mk|(?<=/)mk": "u",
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
    spelled = unicodedata.normalize("NFKC", str(text)).casefold().translate(_CYRILLIC)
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


def _check_test_units(
    frame: pd.DataFrame,
    used: np.ndarray,
    units: list,
    value: Hashable,
    codes: np.ndarray,
    tests: pd.Index,
) -> None:
    """Refuse a long table in which one test has results in different units.

    `codes` gives the test of each of the `used` rows.
    """
    for name in units:
        if _described_column(frame, name) not in (None, value):
            continue
        unit_codes, texts = pd.factorize(frame[name][used])
        pairs = np.sort(pd.unique((codes * len(texts) + unit_codes)[unit_codes >= 0]))
        for code, own in pd.Series(pairs % len(texts)).groupby(pairs // len(texts)):
            different = _different_units(texts[own.to_numpy()], tests[code])
            if len(different) > 1:
                raise ValueError(_mixed_units(f"Test {tests[code]!r}", different, name))
        if (unit_codes < 0).any() and kind_of(values := frame[value][used]) == "number":
            _check_blank_units(values, unit_codes < 0, codes, tests, name)


def _check_blank_units(
    values: pd.Series, is_blank: np.ndarray, codes: np.ndarray, tests: pd.Index, name: Hashable
) -> None:
    """Refuse a test whose results without a unit are of another size than those with one."""
    by_test = values.where(values > 0).groupby([codes, is_blank]).agg(["median", "count"])
    medians = by_test["median"].where(by_test["count"] >= 3).unstack()
    ratios = medians.max(axis=1) / medians.min(axis=1)
    for code in ratios.index[ratios >= 8]:
        raise ValueError(
            f"Test {tests[code]!r} has a median of {medians.at[code, True]:g} where {name!r} is "
            f"blank and {medians.at[code, False]:g} elsewhere, so it seems to come in two units. "
            "Convert them to one unit, or pass unit=False if they are right."
        )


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
        "cannot be compared. Convert them to one unit. If that column means something else, drop "
        "it, or give flatten the right one as unit=, or unit=False."
    )
