"""Mine clinical tables in Jupyter. Each package loads when it is first used."""

from importlib import import_module
from typing import Any

__all__ = [
    "aggregation",
    "association",
    "charts",
    "clustering",
    "complexity",
    "datasets",
    "evaluation",
    "flattening",
    "fuzzy",
    "io",
    "neighbors",
    "regression",
    "relevance",
    "report",
    "scores",
    "studies",
    "survival",
    "trees",
    "widgets",
]

# The module that defines each warning class. These too load only when they are first used.
_WARNINGS = {"DataWarning": "toolkit.tables.checks", "LeakWarning": "toolkit.tables.leaks"}


def __getattr__(name: str) -> Any:
    if name in __all__:
        return import_module(f"toolkit.{name}")
    if name in _WARNINGS:
        return getattr(import_module(_WARNINGS[name]), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("clinical-mining-toolkit")
    raise AttributeError(f"toolkit has no {name!r}. It has: {', '.join(__dir__())}.")


def __dir__() -> list[str]:
    return [*__all__, *_WARNINGS, "__version__"]
