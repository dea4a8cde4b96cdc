"""Every call at three sizes, on awkward tables and on real ones."""

import pathlib
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import toolkit
from benchmarks import calls
from benchmarks.measuring import Cost, apart, cost
from benchmarks.tables import REAL, table

SIZES = [(500, 20, "mixed"), (5_000, 20, "mixed"), (50_000, 20, "mixed")]
AWKWARD = [(500, 2_000, "wide")] + [
    (5_000, 20, kind)
    for kind in ["20 classes", "1,000 levels", "half missing", "duplicates", "sorted"]
]
SHAPES = [*SIZES, *AWKWARD, *((10**6, 10**6, name) for name in REAL)]
_PACKAGES = {name: getattr(toolkit, name) for name in toolkit.__all__}
_SEES_COLUMNS = re.compile(
    r"\b(X|long|labelled|numbers|unit|results|matrix|joining|som|small|rules|risk_tree|additive"
    r"|points|cohort|profile|csv|xlsx|parquet|dta)\b"
)
_table = cache(table)


class Inputs(dict[str, Any]):
    def ready(self, expression: str) -> Callable[[], Any]:
        """The call, with its inputs made."""
        code = compile(expression, expression, "eval")
        for name in code.co_names:
            if (
                name in calls.INPUTS
                and name not in self
                and re.search(rf"(?<![.\w]){name}\b", expression)
            ):
                self[name] = self.ready(calls.INPUTS[name])()
        return lambda: eval(code, self)


def sequences() -> Iterator[list[str]]:
    """Calls that are timed one after another. `it` is what the first one gave."""
    for model, given in calls.ESTIMATORS.items():
        step = "transform" if re.search("Matrix|relevance", model) else "predict"
        yield [f"{model}.fit({given})", f"it.{step}({given.split(',')[0]})"]
    for widget, move in calls.WIDGETS.items():
        yield [widget, f"it.update({move})"]
    yield from ([call] for call in calls.FUNCTIONS + calls.FIXED)


def _on_one_table(sequence: list[str], shape: Any, scratch: str, limit: float) -> list[Cost | str]:
    X, y = _table(*shape)
    inputs = Inputs(
        _PACKAGES, X=X, y=y, np=np, pd=pd, pathlib=pathlib, tempfile=tempfile, scratch=scratch
    )
    costs: list[Cost | str] = []
    try:
        for expression in sequence:
            if not cost(lambda e=expression: inputs.ready(e), 4 * limit).finished:
                return [*costs, "slow input"]
            call = inputs.ready(expression)
            costs.append(cost(lambda c=call: inputs.setdefault("it", c()), limit))
            if not costs[-1].finished:
                break
    except (ValueError, MemoryError) as error:
        costs.append(f"refused: {error}")
    except Exception as error:  # one broken call must not end a long sweep
        costs.append(f"FAILED: {error!r}")
    return costs


def _on_all_tables(sequence: list[str], shapes: list[Any], limit: float) -> dict[Any, list[Any]]:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        _on_one_table(sequence, (100, 6, "mixed"), scratch, 100)  # loads the compiled code
        return {shape: _on_one_table(sequence, shape, scratch, limit) for shape in shapes}


def sweep(wanted: Callable[[str], bool], limit: float, gaps: list[tuple[float, str]]) -> None:
    """Print a row for each call, and note what grows too fast or cannot be interrupted."""
    names = [f"{n:,} rows" for n, *_ in SIZES] + [shape[2] for shape in SHAPES[len(SIZES) :]]
    print(f"\nSeconds (peak MB)\n\n| Call | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    cells = {shape: _table(*shape)[0].size for shape in SHAPES}
    for sequence in filter(lambda sequence: wanted(sequence[0]), sequences()):
        shapes = SHAPES[:1] if sequence[0] in calls.FIXED else SHAPES
        if not _SEES_COLUMNS.search(sequence[0]):
            shapes = shapes[: len(SIZES)]  # only the number of rows reaches it
        found = apart(_on_all_tables, sequence, shapes, limit)
        for step, expression in enumerate(sequence):
            name = expression.replace("it.", f"{sequence[0].split('.fit(')[0]}.", bool(step))
            own = {shape: costs[step] for shape, costs in found.items() if step < len(costs)}
            print(f"| `{name}` | {' | '.join(_text(own.get(s)) for s in SHAPES)} |", flush=True)
            for shape, each in own.items():
                if isinstance(each, str) and each.startswith("FAILED"):
                    gaps.append((np.inf, f"`{name}`, {names[SHAPES.index(shape)]}: {each}"))
            own = {shape: each for shape, each in own.items() if isinstance(each, Cost)}
            for shape, where in zip(SHAPES, names, strict=True):
                if (each := own.get(shape)) is None:
                    continue
                gaps.append((each.deaf / 2, f"`{name}`, {where}: deaf for {each.deaf:.1f} s"))
                if (usual := own.get(SIZES[1])) and each.seconds > 1:
                    excess = each.seconds / usual.seconds / max(cells[shape] / cells[SIZES[1]], 1)
                    text = f"{_text(each)}, {excess:.0f}× the time for a cell at 5,000 rows"
                    gaps.append((excess / 3, f"`{name}`, {where}: {text}"))


def _text(found: Cost | str | None) -> str:
    if not isinstance(found, Cost):
        return (found or "")[:60]
    return f"{'' if found.finished else 'over '}{found.seconds:.2g} ({found.megabytes:.0f})"
