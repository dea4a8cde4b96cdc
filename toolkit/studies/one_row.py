"""The step of `prepare` that makes one row for each patient, records how, and says so."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from toolkit.datasets.dataset import Step
from toolkit.flattening import Flattening, flatten
from toolkit.flattening.patients import Patients
from toolkit.studies.prepared import Preparation, structure_of, window_of, without_summaries
from toolkit.tables.wording import counted

_METHODS_IN_WORDS = {
    "summary": (
        "A number that changes gave its minimum, mean, maximum and standard deviation, and a "
        "category gave its most frequent value."
    ),
    "mean": "A number gave its mean, and a category its most frequent value.",
    "median": "A number gave its median, and a category its most frequent value.",
    "medoid": "The row that is most like the patient's other rows (the medoid) was kept.",
    "lowest": "The row with the lowest {column!r} was kept.",
    "highest": "The row with the highest {column!r} was kept.",
    "random": "One row was kept at random.",
    "first": "The first row was kept.",
    "last": "The last row was kept.",
}


def one_row_each(
    frame: pd.DataFrame,
    preparation: Preparation,
    method: str | None,
    dropped: list[Hashable],
    flattening: dict[str, Any],
) -> tuple[pd.DataFrame, Preparation, list[str]]:
    """Flatten a table if it needs it, record how, and say what was done.

    The `dropped` columns are still in `frame`, since one of them may hold the units.
    """
    by, label = preparation.by, preparation.label
    steps = []
    if (rule := flattening.get("mixed_labels")) is not None:
        mixed = (frame.groupby(by)[label].nunique() > 1).sum()
        steps.append(
            f"The outcome differs between the rows of {counted(mixed, 'patient')}, and {rule!r} "
            "decided."
        )
    is_flat = frame[by].is_unique and frame[by].notna().all()
    if "variable" in flattening:
        options: dict[str, Any] = {"columns": "constant"} | flattening
        flat = flatten(frame, by, label, leave_out=dropped, **options)
        accounted_for = [by, *needed_columns(label, flattening), *dropped, *flat.columns]
        others = [name for name in frame if name not in accounted_for]
        if others and "columns" not in flattening:
            differs = (frame.groupby(by)[others].nunique(dropna=False) > 1).any()
            reasons = {
                "they differ between a patient's rows": differs.index[differs],
                "they hold units, or no value by the end of the window": differs.index[~differs],
            }
            for reason, names in reasons.items():
                if len(names):
                    steps.append(f"Left out as {reason}: {', '.join(map(str, names))}.")
        steps.append("Each test was summarised.")
        preparation = _with_long_table(preparation, frame, flat, flattening)
    elif is_flat and "window" not in flattening and "since" not in flattening:
        flat = frame.drop(columns=dropped).set_index(by)
    elif is_flat:
        flat = flatten(frame, by, label, "first", leave_out=dropped, **flattening)
        preparation = _with_flattening(preparation, frame, flattening | {"method": "first"})
    else:
        method = method or "summary"
        if method == "all":
            raise ValueError('method="all" keeps several rows for a patient. Choose another.')
        flat = flatten(frame, by, label, method, leave_out=dropped, **flattening)
        preparation = _with_flattening(preparation, frame, flattening | {"method": method})
        if method == "summary":
            preparation = replace(preparation, unchanging=_unchanging(frame, flat, preparation))
            flat = without_summaries(flat, preparation.unchanging)
        how = _METHODS_IN_WORDS[method].format(column=flattening.get("column"))
        steps.append(f"{len(frame):,} rows were flattened to one for each patient. {how}")
    if "window" in flattening:
        steps += _window_in_words(flattening, flat.attrs["left_out"])
    return flat, preparation, steps


def _window_in_words(flattening: dict[str, Any], left_out: dict[str, int]) -> list[str]:
    """Say which rows the window kept, and count the others."""
    limits = []
    for words, end in zip(("no earlier than", "no later than"), flattening["window"], strict=True):
        if end is not None:
            amount = f"{end:.12g}" if isinstance(end, float) else str(end)
            if re.fullmatch(r"-?[\d.]+h", amount):
                amount = "1 hour" if amount == "1h" else f"{amount[:-1]} hours"
            start = f" after {flattening['since']!r}" if "since" in flattening else ""
            limits.append(f"{words} {amount}{start}")
    condition = " and ".join(limits) or "known"
    sentences = [f"Only the rows in which {flattening['time']!r} is {condition} were used."]
    counts = [counted(n, what.replace("s ", " ", 1), what) for what, n in left_out.items() if n]
    if counts:
        sentences.append(f"The table has {' and '.join(counts)}.")
    return sentences


def _with_flattening(
    preparation: Preparation, frame: pd.DataFrame, flattening: dict[str, Any]
) -> Preparation:
    """Record the arguments of `flatten`, with all that it would learn afresh from another table."""
    options = {key: setting for key, setting in flattening.items() if key != "mixed_labels"}
    features = frame[[name for name in preparation.kinds if name not in structure_of(options)]]
    span = window_of(frame, preparation.by, options)
    if span is not None:
        patients = Patients.find(frame, preparation.by)
        options["constant"] = [
            name
            for name, values in features.items()
            if name in flattening.get("constant", ()) or span.is_constant(values, patients)
        ]
        features = features[span.used]
    if options.get("method") == "medoid":
        options["scale"] = Flattening("medoid", columns=options.get("columns")).learn_scale(
            features
        )
    return replace(preparation, flattening=options)


def _with_long_table(
    preparation: Preparation, frame: pd.DataFrame, flat: pd.DataFrame, flattening: dict[str, Any]
) -> Preparation:
    """Record the tests of a long table, and the columns that were kept beside them."""
    options = {"value": "value"} | flattening
    beside = [name for name in preparation.kinds if name in flat]
    counts = [name for name in flat if name not in beside and str(name).endswith("_count")]
    tests = [name.removesuffix("_count") for name in counts]
    preparation = replace(
        preparation,
        kinds={name: preparation.kinds[name] for name in (*structure_of(options), *beside)},
        tests={test: preparation.tests.get(test.casefold(), []) for test in tests},
    )
    return _with_flattening(preparation, frame, options | {"columns": beside or None})


def _unchanging(
    frame: pd.DataFrame, flat: pd.DataFrame, preparation: Preparation
) -> list[Hashable]:
    """Name the summarised columns that never change within a patient, such as the age."""
    patients = Patients.find(frame, preparation.by)
    names = []
    for name in preparation.kinds:
        if f"{name}_min" in flat:
            if flat[f"{name}_min"].equals(flat[f"{name}_max"]):
                names.append(name)
        elif f"{name}_mode" in flat and patients.is_single_valued(frame[name]):
            names.append(name)
    return [name for name in names if name not in flat]


def needed_columns(label: Hashable, flattening: dict[str, Any]) -> list[Hashable]:
    """Name the columns that flattening needs, which are used and so never left out."""
    names = [label, flattening.get("time"), flattening.get("since")]
    if "variable" in flattening:
        names += [flattening["variable"], flattening.get("value", "value")]
    return names


def flattening_steps(last: Step, flat: pd.DataFrame, has_window: bool) -> list[Step]:
    """Count the rows that the window left out, and those that were combined."""
    steps = [last]
    if has_window:
        *unused_rows, _ = flat.attrs["left_out"].items()  # patients with no result are kept
        for reason, n_rows in unused_rows:
            if n_rows:
                remaining = steps[-1].rows - n_rows
                reason = reason[0].upper() + reason[1:]
                steps.append(steps[-1].leaving(reason, remaining, last.patients))
    if steps[-1].rows != len(flat):
        steps.append(Step("Combined into one row for each patient", len(flat), len(flat)))
    return steps[1:]
