"""A first look at any table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolkit import association
from toolkit.tables.checks import as_frame, safe_to_name
from toolkit.tables.encoding import Column, Encoder, kind_of
from toolkit.tables.outcomes import Classes, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import is_simulated

_MOST_BARS = 14


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """What `profile` found.

    Attributes
    ----------
    table : for each variable, its "type", the share "missing", its "distinct" values, what is
        "typical", and its "association" with the outcome, which then orders the rows
    counts : the rows in each bin of each variable, by outcome
    positive : the class that was named; else 1, True or yes; else the rarest

    Examples
    --------
    >>> profile(pd.DataFrame({"ward": [*"aaab"]})).counts[["bin", "rows"]].values.tolist()
    [['a', 3], ['b', 1]]
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    positive: Any
    summary: str

    _chart = "distributions"

    def _parts(self) -> list[str | pd.DataFrame]:
        shown = self.table[:12].assign(missing=self.table["missing"][:12].map("{:.1%}".format))
        return [self.summary, shown]


def profile(X: Any, y: Any = None, positive: Any = None) -> Profile:
    """Each variable's type, gaps and distribution, overlaid with the outcome if there is one.

    A numeric outcome of many values is cut at its quartiles for the overlay.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 50, 70, None], "ward": [*"aaab"]})
    >>> profile(X).table
             type  missing  distinct        typical
    age    number     0.25         3  50 (40 to 60)
    ward  nominal     0.00         2        a (75%)
    """
    frame = as_frame(X)
    outcome = np.zeros(len(frame), dtype=int), ["all"], None
    if y is not None:
        outcome = overlay(one_a_row("y", y, frame), positive)
    (classes, names, positive), rows, counts = outcome, [], []
    known = None if y is None else classes
    X, roles = predictors_and_patients(X, known, needs_patients=False)
    frame = as_frame(X)
    encoder, values = Encoder.learn(X)
    for column, cells in zip(encoder.columns, values, strict=True):
        known, (codes, labels) = cells[~np.isnan(cells)], bins(column, cells)
        if column.kind == "number" and np.array_equal(np.unique(known), [0, 1]):
            column = Column(column.name, "nominal", (False, True))
            codes, labels = bins(column, cells)
        kind = "yes/no" if column.levels == (False, True) else column.kind
        typical = _typical(column, known)
        rows.append((kind, 1 - len(known) / len(cells), len(pd.unique(known)), typical))
        tally = np.bincount(codes * len(names) + classes, minlength=len(labels) * len(names))
        counts += [
            (column.name, labels[place // len(names)], names[place % len(names)], count)
            for place, count in enumerate(tally.tolist())
        ]
    table = pd.DataFrame(rows, frame.columns, ["type", "missing", "distinct", "typical"])
    kinds = ", ".join(f"{n} {kind}" for kind, n in table["type"].value_counts().items())
    summary = (
        f"{len(frame):,} {'simulated ' * is_simulated(X)}rows and {len(table):,} variables "
        f"({kinds}). {table['missing'].mean():.1%} of cells are missing, and "
        f"{(~np.isnan(values).any(axis=0)).sum():,} rows have no gap."
    )
    if y is not None:
        table["association"] = association.with_outcome(X, y).to_numpy()
        table = table.sort_values("association", key=abs, ascending=False, kind="stable")
        summary += (
            f" The outcome is {positive!r} in {np.mean(classes == names.index(positive)):.1%}."
        )
    summary = f"{summary} {roles.summary()}".strip()
    summary += " The first 12 variables follow, and .table has all." * (len(table) > 12)
    table.attrs["simulated"] = is_simulated(X)
    tallies = pd.DataFrame(counts, columns=["variable", "bin", "outcome", "rows"])
    return Profile(table, tallies, positive, summary)


def overlay(y: pd.Series, positive: Any = None) -> tuple[np.ndarray, list[Any], Any]:
    """Each row's class, the classes in their declared order, and the positive one."""
    if kind_of(y) not in ("nominal", "ordered") and y.nunique() > 5:
        column, cells = Column.learn(y)
        cuts = np.unique(np.nanquantile(cells, [0.25, 0.5, 0.75], method="lower"))
        cuts = np.where(
            cuts < np.nanmax(cells), cuts, np.unique(cells[cells < np.nanmax(cells)])[-1]
        )
        texts = [_text(column, cut, 8) for cut in np.unique(cuts)]
        names = [*(f"up to {text}" for text in texts), f"over {texts[-1]}"]
        codes = np.where(np.isnan(cells), -1, np.searchsorted(np.unique(cuts), cells))
        y = pd.Series(pd.Categorical.from_codes(codes, names), y.index, name=y.name)
        positive = names[-1] if positive is None else positive
    classes = Classes.learn(y.astype("category"), y.to_frame())
    labels = classes.labels.tolist()
    order = np.argsort(classes.precedence)
    return (
        order[classes.codes],
        [labels[c] for c in classes.precedence],
        labels[classes.positive(positive)],
    )


def bins(column: Column, cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's bar in a histogram, and the bars' labels. Rare levels and far tails are pooled."""
    known = ~np.isnan(cells)
    distinct, places, sizes = np.unique(cells[known], return_inverse=True, return_counts=True)
    safe = safe_to_name(sizes) | (column.kind != "nominal")
    if len(distinct) <= _MOST_BARS and safe.all():
        labels = [_text(column, value, 12) for value in distinct]
    elif column.levels:
        kept = np.argsort(-sizes, kind="stable")[: _MOST_BARS - 1]
        kept = kept[safe[kept]]
        kept = np.sort(kept) if column.kind == "ordered" else kept
        (bar := np.full(len(distinct), len(kept)))[kept] = np.arange(len(kept))
        labels = [_text(column, value) for value in distinct[kept]]
        places, labels = bar[places], [*labels, f"({len(distinct) - len(kept)} others)"]
    else:
        edges = _edges(column, cells[known])
        texts = [_text(column, edge, 12) for edge in edges]
        places = np.searchsorted(edges, cells[known], "right")
        labels = [
            f"under {texts[0]}",
            *map("{} to <{}".format, texts, texts[1:]),
            f"{texts[-1]} or more",
        ]
    (codes := np.full(len(cells), len(labels)))[known] = places
    return codes, labels + ["(missing)"] * (not known.all())


def _edges(column: Column, known: np.ndarray) -> np.ndarray:
    """Round numbers between the 1st and the 99th centile."""
    low, high = np.quantile(known, [0.01, 0.99])
    low, high = (low, high) if low < high else (known.min(), known.max())
    unit = 86_400 if column.kind != "number" and high - low > 12 * 86_400 else 1  # whole days
    rough = max((high - low) / unit / (_MOST_BARS - 1), float((known % 1 == 0).all()))
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough * (1 - 1e-9)][0] * unit
    edges = (
        np.arange(np.floor(low / step) + 1, max(high / step, np.floor(low / step) + 1) + 1e-6)
        * step
    )
    return np.array([float(f"{edge:.12g}") for edge in edges])


def _text(column: Column, value: Any, digits: int = 4) -> str:
    if column.kind == "number":
        return f"{value:.{max(digits, len(f'{value:.0f}'))}g}"
    if column.levels == (False, True):
        return "yes" if value else "no"
    return str(column.decode(value)).removesuffix(" 00:00:00")


def _typical(column: Column, known: np.ndarray) -> str:
    """The median and the quartiles, or a level and its share of the known cells."""
    if not len(known):
        return ""
    if column.levels == (False, True):
        return f"yes ({known.mean():.0%})"
    if column.levels:
        sizes = np.bincount(known.astype(int))
        return (
            f"{_text(column, sizes.argmax())} ({sizes.max() / len(known):.0%})"
            if sizes.max() > 1
            else "all differ"
        )
    return "{} ({} to {})".format(
        *(_text(column, q) for q in np.quantile(known, [0.5, 0.25, 0.75]))
    )
