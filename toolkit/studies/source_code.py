"""Settings written as Python that can be run again."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from inspect import signature

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

_LINE_WIDTH = 80


def literal(value: object) -> str:
    """Write a value in full. An estimator's own `repr` would shorten long settings."""
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        value = value.tolist()
    if isinstance(value, BaseEstimator):
        arguments = [f"{name}={literal(setting)}" for name, setting in _changed(value).items()]
        return f"{type(value).__name__}({', '.join(arguments)})"
    if isinstance(value, Mapping | pd.Series):
        pairs = [f"{literal(key)}: {literal(item)}" for key, item in value.items()]
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple | set):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, datetime.datetime):
        return f"Timestamp({value.isoformat()!r})"
    return repr(value)


def _changed(estimator: BaseEstimator) -> dict[str, object]:
    """Give the settings of an estimator that differ from their defaults."""
    parameters = signature(type(estimator)).parameters
    return {
        name: setting
        for name, setting in estimator.get_params(deep=False).items()
        if literal(setting) != literal(parameters[name].default)
    }


def call(
    function: str,
    first: Sequence[str],
    settings: Mapping[str, object],
    placeholders: Mapping[str, str] | None = None,
) -> str:
    """Write a call. `first` and `placeholders` are code, and `settings` are values."""
    arguments = list(first)
    for name, value in settings.items():
        arguments.append(f"{name}={(placeholders or {}).get(name) or literal(value)}")
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= _LINE_WIDTH:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def imports_for(value: object) -> list[str]:
    """Write the imports that `literal(value)` needs."""
    return sorted(set(_imports(value)))


def _imports(value: object) -> Iterator[str]:
    if isinstance(value, BaseEstimator):
        package = ".".join(type(value).__module__.split(".")[:2])
        yield f"from {package} import {type(value).__name__}"
        value = _changed(value)
    if isinstance(value, datetime.datetime):
        yield "from pandas import Timestamp"
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _imports(item)
