"""Fitted models in files: JSON with a version and a checksum, written whole or not at all."""

import hashlib
import json
import math
import os
from collections.abc import Hashable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from toolkit.io.model_kinds import HOLD_ROWS, KINDS, OF_EACH_ROW, VALUES, kind_of
from toolkit.io.writing import whole_or_nothing
from toolkit.tables.checks import warn
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.outcomes import Classes
from toolkit.tables.wording import listed

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

FORMAT = "toolkit-model"
VERSION = 2


def save_model(model: "BaseEstimator", path: str | os.PathLike[str]) -> None:
    """Write a fitted model as JSON. If that fails, a file already at `path` is left as it was.

    Nothing is written for each training row, except by `IBkClassifier`, which consists of its rows,
    and `LVQClassifier`, whose prototypes can be rows. Both warn, and say so in the file.

    Parameters
    ----------
    model : estimator
        A fitted estimator of the toolkit, `evaluation.logistic_regression()`, or a
        `studies.PreparedModel`.
    path : str or path
        The file to write.

    Raises
    ------
    TypeError
        If the model holds a function or another library's estimator.
    ValueError
        If it was fitted on a column of ids, names or free text.

    Examples
    --------
    >>> import tempfile
    >>> from toolkit import trees
    >>> model = trees.C45Classifier().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/tree.json")
    ...     load_model(f"{folder}/tree.json").predict([[7]]).tolist()
    ['high']
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"save_model takes a model, then a path, not a {type(model).__name__}.")
    from sklearn.utils.validation import check_is_fitted  # slow to import, and readers need none

    check_is_fitted(model.estimator_ if kind_of(model) == "prepared" else model)
    fitted_kinds: set[str] = set()
    packed = pack(model, type(model).__name__, fitted_kinds)
    reasons = [reason for kind, reason in HOLD_ROWS.items() if kind in fitted_kinds]
    header = {"format": FORMAT, "version": VERSION, "holds_training_rows": bool(reasons)}
    content = header | {"sha256": _checksum(header | {"model": packed}), "model": packed}
    if reasons:
        warn(f"{'; '.join(reasons)}. Protect {os.fspath(path)!r} as you do the patients' table.")
    with whole_or_nothing(Path(path)) as file:
        file.write(json.dumps(content, separators=(",", ":"), allow_nan=False).encode() + b"\n")


def load_model(path: str | os.PathLike[str]) -> "BaseEstimator":
    """Read a model that `save_model` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The model's file.

    Returns
    -------
    estimator
        A model that predicts exactly as the saved one did. It lacks the attributes that have an
        entry for each training row, such as `labels_`.

    Raises
    ------
    ValueError
        If the file is damaged, was edited, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from toolkit import trees
    >>> X = pd.DataFrame({"age": [30, 40, 70, 80], "ward": ["a", "b", "a", "b"]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(trees.C45Classifier().fit(X, [0, 0, 1, 1]), f"{folder}/tree.json")
    ...     model = load_model(f"{folder}/tree.json")
    >>> model.used_columns_, model.positive_class_
    (['age'], 1)
    """
    name = repr(os.fspath(path))

    def damaged(cause: str) -> ValueError:
        return ValueError(
            f"{name} is damaged, or is not a model file: {cause}. Copy it again from its source, "
            "or save the model again with io.save_model."
        )

    data = Path(path).expanduser().read_bytes()
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        raise damaged("it is not JSON") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise damaged(f"its format is not {FORMAT!r}")
    version = content.get("version")
    if type(version) is not int or version < 1:
        raise damaged("it has no version")
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, and this toolkit reads up to version "
            f"{VERSION}. Upgrade toolkit to open it."
        )
    if content.pop("sha256", None) != _checksum(content):
        raise damaged("its content does not match its checksum")
    try:
        return unpack(content["model"], version)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(f"a part is unknown or missing ({error})") from error


def _checksum(content: dict[str, Any]) -> str:
    """Hash the values and not the bytes, so that indentation and line ends are free to change."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


# Writing


def pack(
    value: Any,
    where: str,
    fitted_kinds: set[str],
    fitted: bool = True,
    unused: frozenset[Hashable] = frozenset(),
) -> Any:
    """Turn a model, or a part of one, into plain JSON values.

    `where` names the value in errors, and `fitted_kinds` collects the kinds of fitted models.
    `unused` names the columns that the enclosing model does not use, whose levels are left out.
    """
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [pack(item, where, fitted_kinds, fitted, unused) for item in value]
    if isinstance(value, Column) and value.name in unused:
        value = replace(value, levels=())
    name = kind_of(value)
    if name is not None:
        fields = _settings(name, value, where)
        if fitted and KINDS[name].learned:
            fitted_kinds.add(name)
            fields |= _learned_fields(name, value, where)
            if "encoder_" in fields:
                unused = frozenset(value.encoder_.names) - set(value.used_columns_)
        packed = {"type": name}
        for field, part in fields.items():
            # A model that is a setting is only ever cloned, so what it has learned is left out.
            is_learned = fitted and (field.endswith("_") or name == "pipeline")
            packed[field] = pack(part, f"{where}.{field}", fitted_kinds, is_learned, unused)
        return packed
    for name, kind in VALUES.items():
        if isinstance(value, kind.classes):
            parts = pack(kind.take_apart(value), where, fitted_kinds, fitted, unused)
            return {"type": name, **dict(zip(kind.fields.split(), parts, strict=True))}
    raise TypeError(
        f"Cannot save {where}: a model file holds no code, and has no form for "
        f"{type(value).__name__!r}. Use a model of toolkit's, and plain values as settings and "
        "labels. A setting that only fit reads, such as teacher or importance, can be set to None "
        "on the fitted model."
    )


def _settings(name: str, value: Any, where: str) -> dict[str, Any]:
    kind = KINDS[name]
    for field, parameter in signature(kind.cls).parameters.items():
        if field not in (*kind.settings, "n_jobs") and getattr(value, field) != parameter.default:
            raise TypeError(f"Cannot save {where}.{field}: only its default can be stored.")
    return {field: getattr(value, field) for field in kind.settings}


def _learned_fields(name: str, model: Any, where: str) -> dict[str, Any]:
    kind = KINDS[name]
    state = vars(model) | getattr(model, "_to_save", dict)()
    lacking = kind.required.intersection(kind.learned) - set(state)
    if lacking:
        raise ValueError(f"Cannot save {where}: it lacks {listed(sorted(lacking))}. Fit it.")
    if state.get("id_columns_"):
        raise ValueError(
            f"Column {state['id_columns_'][0]!r} looks like an id, a name or free text, which a "
            "model file must not hold. Drop it and fit again. If it is a categorical column of a "
            "filtered table, use .cat.remove_unused_categories(). If only its name is that of an "
            "id, rename it."
        )
    if "training_summary_" in state:
        state["training_summary_"] = model._used_summary
    return {field: state[field] for field in kind.learned if field in state}


# Reading


def unpack(packed: Any, version: int = VERSION) -> Any:
    """Reverse `pack`. A name in the file is only ever used as a key of `KINDS` or `VALUES`."""
    if isinstance(packed, list):
        return [unpack(item, version) for item in packed]
    if not isinstance(packed, dict):
        return packed
    name = packed["type"]
    fields = {field: unpack(part, version) for field, part in packed.items() if field != "type"}
    if name in VALUES:
        return VALUES[name].build(*(fields[field] for field in VALUES[name].fields.split()))
    if version == 1:
        fields |= _added_in_version_2(name, fields) | _uncalibrated(name, fields)

    kind = KINDS[name]
    settings = [field for field in kind.settings if field in fields or field in kind.required]
    value = kind.cls(**{field: fields.pop(field) for field in settings})
    if not fields:  # a part of a model, or a model that is another's setting
        return value
    lacking = kind.required.intersection(kind.learned) - set(fields)
    unknown = set(fields) - set(kind.learned)
    if lacking or unknown:
        raise KeyError(min(lacking | unknown))
    vars(value).update(fields, _left_out=OF_EACH_ROW.get(name, ()), _cache={})
    if hasattr(value, "_after_loading"):
        value._after_loading()
    return value


def _added_in_version_2(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Fill in what version 1 lacks, so that the model predicts exactly as it did then."""
    if name == "column":
        return {"exact": True}
    if name == "pipeline":
        steps = [step for _, step in fields["steps"]]
        for step in steps:
            if (
                kind_of(step) == "design_matrix"
                and hasattr(step, "encoder_")
                and hasattr(steps[-1], "classes_")
            ):
                step.positive_class_ = _default_positive(steps[-1].classes_, None)
    if "encoder_" not in fields and "blank_" not in fields:
        return {}
    added: dict[str, Any] = {"training_summary_": None}  # so no new rows are refused
    if "blank_" in fields:  # a flattening model, which knew only its columns' names
        columns = tuple(Column(column, "empty") for column in fields["blank_"].index.tolist())
        added["encoder_"] = Encoder(columns, named=True)
    if "classes_" in fields:
        added["positive_class_"] = _positive_class_of_version_1(name, fields)
    elif name == "design_matrix":
        added["positive_class_"] = None
    return added


def _uncalibrated(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Give the settings, and what they learn, under which a model has version 1's probabilities."""
    settings: dict[str, Any] = {}
    learned: dict[str, Any] = {}
    is_fitted = "classes_" in fields
    if name in ("c45", "id3", "ibk"):
        settings = {"smoothing": 0}
        learned = {"smoothing_": 0.0}
    elif name == "c45_rules":
        settings = {"smoothing": len(fields["classes_"]) if is_fitted else 2}
    elif name == "boosted_c45":
        settings = {"calibrate": False, "random_state": 0}
    elif name == "forest":
        settings = {"calibrate": False}
        learned = {"smoothing_": 0.0, "calibration_": None}
    if name in ("c45", "c45_rules"):
        settings["positive"] = None
    return settings | learned if is_fitted else settings


def _positive_class_of_version_1(name: str, fields: dict[str, Any]) -> Hashable:
    """Find the positive class from what the file says about the training outcome."""
    from toolkit.tables.estimators import positive_class_of

    labels = fields["classes_"]
    if "place_" in fields:  # the class that its threshold serves
        return labels.tolist()[fields["place_"]]
    if "estimator_" in fields or "overall_" in fields:
        return positive_class_of(fields.get("estimator_", fields.get("overall_")))
    if fields.get("class_weight") is not None:  # the stored counts are weighted
        return _default_positive(labels, None)
    sizes = None  # anything that rises with the number of training rows in each class
    if name in ("c45", "id3"):
        sizes = fields["fitted_"].tree.counts[0]
    elif name == "c45_rules":
        sizes = (fields["rules_"]["cases"].to_numpy() + len(labels)) @ fields["estimates_"]
    elif name == "boosted_c45":
        sizes = fields["start_"]
    elif name == "ibk":
        sizes = np.bincount(fields["codes_"])
    return _default_positive(labels, sizes)


def _default_positive(labels: np.ndarray, sizes: np.ndarray | None) -> Hashable:
    """Apply the usual rule. With no `sizes`, give None unless the labels alone decide."""
    if sizes is None:
        rising = np.arange(len(labels))
        first, second = _default_positive(labels, rising), _default_positive(labels, -rising)
        return first if first == second else None
    _, ranks = np.unique(np.round(sizes, 6), return_inverse=True)
    outcome = pd.Series(pd.Categorical.from_codes(np.arange(len(labels)).repeat(ranks + 1), labels))
    classes = Classes.learn(outcome, outcome.to_frame())
    return classes.labels.tolist()[classes.positive()]
