"""Mine clinical tables in Jupyter. Each package loads when it is first used."""

from importlib import import_module
from types import ModuleType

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
    "relevance",
    "report",
    "scores",
    "studies",
    "survival",
    "trees",
    "widgets",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"toolkit has no {name!r}. It has: {', '.join(__all__)}.")
    return import_module(f"toolkit.{name}")


def __dir__() -> list[str]:
    return __all__
