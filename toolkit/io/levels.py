"""Reading text as levels: which values are missing, and which spellings mean the same."""

import re
from collections import defaultdict

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkit.io.text_column import MISSING, TEXT, Array, Column, matches
from toolkit.tables.checks import warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.wording import listed

_LABORATORY_TEST = (
    r"(?i:K|CL|CA|MG|CR|CREAT?|GLUC?|BUN|UREA|T?CO2|HCO3|HG?B|HCT|WBC|PLT|CRP|ALT|AST|ALB|T?BILI?"
    r"|LACT?|INR|PHOS|TSH)"
)


def tidy_text(column: Column) -> Array:
    """Find the missing values, and give each level one spelling."""
    missing = matches(column.values, MISSING)
    is_na = matches(column.values, "NA")
    if is_na.any() and _na_is_a_level(column.name, column.values.filter(~missing)):
        missing &= ~is_na
    column = column.without(missing)

    merged = []
    kept_apart = []
    for spellings in spelling_variants(column.values):
        if not is_id_name(column.name) and _mean_the_same(spellings, column.values):
            merged.append(spellings)
        else:
            kept_apart.append(spellings)
    warn_of_variants(column.name, kept_apart)
    if merged:
        levels = column.values.to_pylist()
        counts = pd.Series(column.counts).groupby(levels).sum().to_dict()
        commonest = {
            level: max(group, key=counts.__getitem__) for group in merged for level in group
        }
        column = column.with_values(pa.array([commonest.get(each, each) for each in levels], TEXT))
        warn(
            f"Levels that differ only by case or spaces were merged: {listed(commonest)} in "
            f"{column.name!r}. To keep them apart, pass text_columns=[{column.name!r}]."
        )
    return column.as_text()


def _na_is_a_level(name: str, others: pa.Array) -> bool:
    """Among laboratory tests, NA is sodium. Among other short codes, it is in doubt."""
    n_tests = matches(others, _LABORATORY_TEST).sum()
    named_as_tests = re.search("(?i)test|analyt|lab|param|item|assay", name)
    if n_tests > len(others) / 2 or n_tests >= 3 or (n_tests and named_as_tests):
        return True
    is_answer = matches(others, "YES|NO|POS|NEG|MALE|LOW|HIGH|LEFT|I+")
    if len(others) >= 2 and matches(others, "[A-Z][A-Z0-9]{1,3}").all() and not is_answer.any():
        warn(
            f"'NA' in {name!r} was read as a missing value. If it is a code like "
            f"{listed(others[:3].to_pylist())}, pass text_columns=[{name!r}]."
        )
    return False


def spelling_variants(levels: pa.Array) -> list[list[str]]:
    """Group the levels that differ only by case or spaces."""
    keys = pc.replace_substring(pc.utf8_lower(levels), " ", "")
    if len(keys.unique()) == len(keys):
        return []
    groups = defaultdict(set)
    for key, level in zip(keys.to_pylist(), levels.to_pylist(), strict=True):
        groups[key].add(level)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _mean_the_same(spellings: list[str], levels: pa.Array) -> bool:
    """Case is an accident of typing in Yes and YES, but carries meaning in AA, Aa and aa."""
    if len({" ".join(spelling.lower().split()) for spelling in spellings}) > 1:
        return False
    if len(spellings[0]) == 1:  # M and m beside F are a sex, but A and a may be alleles
        letters = set(pc.utf8_lower(levels.filter(matches(levels, "."))).to_pylist())
        pairs = ["yn", "jn", "sn", "on", "tf", "mf", "mw", "hf", "hm", "lr", "bm", "pn"]
        return any(letters <= set(pair) for pair in pairs)
    is_genotype = re.fullmatch(r"(?i)(([a-z])[/|]?\2 ?)+|c+d+e+", spellings[0])
    is_unit = any(re.match(r"m[A-Z][A-Zq]?(/|$)", spelling) for spelling in spellings)  # mIU, MIU
    return not is_genotype and not is_unit


def warn_of_variants(name: str, groups: list[list[str]]) -> None:
    """Point out levels that were kept apart, although they may be one."""
    if groups:
        spellings = [spelling for group in groups for spelling in group]
        warn(
            f"Levels that differ only by case or spaces were kept apart: {listed(spellings)} in "
            f"{name!r}. If they are one level, spell them alike."
        )
