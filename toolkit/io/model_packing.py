"""A model as plain JSON values, and back."""

import math
from inspect import signature
from typing import Any

import numpy as np

from toolkit.io.model_kinds import KINDS, OF_EACH_ROW, kind_of
from toolkit.io.model_values import VALUES
from toolkit.tables.checks import is_id_name
from toolkit.tables.wording import listed


def pack(value: Any, where: str, met: set[str], fitted: bool = True) -> Any:
    """`where` names the value in an error, and `met` gathers the kinds of the fitted models."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [pack(item, where, met, fitted) for item in value]
    if name := kind_of(value):
        _refuse_ids(name, value)
        met.update([name] * fitted)
        packed = {"type": name}
        for field, part in _fields(name, value, where, fitted).items():
            # A model that is a setting is only ever cloned, so what it has learned is left out.
            learned = fitted and (field.endswith("_") or name == "pipeline")
            packed[field] = pack(part, f"{where}.{field}", met, learned)
        return packed
    for name, (classes, fields, parts, _) in VALUES.items():
        if isinstance(value, classes):
            items = pack(parts(value), where, met, fitted)
            return {"type": name, **dict(zip(fields.split(), items, strict=True))}
    raise TypeError(
        f"Cannot save {where}: a model file holds no code, and has no form for "
        f"{type(value).__name__!r}. Use a model of toolkit's, and plain values as settings and "
        "labels. A setting that only fit reads, such as teacher or importance, can be set to None "
        "on the fitted model."
    )


def _fields(name: str, value: Any, where: str, fitted: bool) -> dict[str, Any]:
    kind = KINDS[name]
    fields = {field: getattr(value, field) for field in kind.names(learned=False)}
    for field, usual in signature(kind.cls).parameters.items():
        if field not in (*fields, "n_jobs") and getattr(value, field) != usual.default:
            raise TypeError(f"Cannot save {where}.{field}: only its default has a place in a file.")
    if fitted and kind.names(learned=True):
        state = vars(value) | getattr(value, "_to_save", dict)()
        if lacking := set(kind.names(learned=True, optional=False)) - set(state):
            raise ValueError(f"Cannot save {where}: it lacks {listed(sorted(lacking))}. Fit it.")
        fields |= {field: state[field] for field in kind.names(learned=True) if field in state}
    return fields


def _refuse_ids(name: str, value: Any) -> None:
    """Every level of a column is written, so a column of ids would list the patients."""
    named = name == "column" and len(value.levels) >= 10 and is_id_name(value.name)
    if ids := [value.name] if named else getattr(value, "id_columns_", []):
        raise ValueError(
            f"Column {ids[0]!r} looks like an id, and the file would list all its values. Drop it "
            "and fit again. If only its name is that of an id, rename it."
        )


def unpack(packed: Any) -> Any:
    """The reverse of `pack`. A name in the file is only ever a key of `KINDS` or `VALUES`."""
    if isinstance(packed, list):
        return [unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    name = packed["type"]
    fields = {field: unpack(part) for field, part in packed.items() if field != "type"}
    if name in VALUES:
        _, names, _, build = VALUES[name]
        return build(*(fields[field] for field in names.split()))
    kind = KINDS[name]
    settings = {*kind.names(learned=False, optional=False), *kind.names(False) & fields.keys()}
    value = kind.cls(**{field: fields.pop(field) for field in sorted(settings)})
    if fields:
        needed, allowed = kind.names(learned=True, optional=False), kind.names(learned=True)
        if odd := (set(needed) - set(fields)) | (set(fields) - set(allowed)):
            raise KeyError(min(odd))
        vars(value).update(fields, _left_out=OF_EACH_ROW.get(name, ()))
        if hasattr(value, "_after_loading"):
            value._after_loading()
    return value
