"""Fitted models in files: JSON with a version and a checksum, written whole or not at all."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from toolkit.io.model_kinds import HOLD_ROWS
from toolkit.io.model_packing import pack, unpack
from toolkit.io.writing import whole_or_nothing
from toolkit.tables.checks import warn

FORMAT, VERSION = "toolkit-model", 1


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as JSON. If that fails, a file already at `path` is left as it was.

    Nothing is written for each training row, except for `IBkClassifier`, which is its rows, and
    `LVQClassifier`, whose prototypes can be. Both warn, and say so in the file. A model that holds
    a function, another library's estimator or a column of ids is refused.

    Examples
    --------
    >>> import tempfile
    >>> from toolkit import trees
    >>> model = trees.C45Classifier().fit([[0], [1], [8], [9]], [*"aabb"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/tree.json")
    ...     load_model(f"{folder}/tree.json").predict([[7]]).tolist()
    ['b']
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"save_model takes a model, then a path, not a {type(model).__name__}.")
    from sklearn.utils.validation import check_is_fitted  # slow to import, and readers need none

    check_is_fitted(model)
    met: set[str] = set()
    packed = pack(model, type(model).__name__, met)
    reasons = [reason for kind, reason in HOLD_ROWS.items() if kind in met]
    head = {"format": FORMAT, "version": VERSION, "holds_training_rows": bool(reasons)}
    content = head | {"sha256": _checksum(head | {"model": packed}), "model": packed}
    if reasons:
        warn(f"{'; '.join(reasons)}. Guard {os.fspath(path)!r} as you do the patients' table.")
    with whole_or_nothing(Path(path)) as file:
        file.write(json.dumps(content, separators=(",", ":"), allow_nan=False).encode() + b"\n")


def load_model(path: str | os.PathLike[str]) -> Any:
    """The model that `save_model` wrote, in this release or an earlier one.

    It predicts exactly as it did. What it knew of each training row, such as `labels_`, is gone.
    A file that is damaged, edited or of a newer format raises a ValueError.

    Examples
    --------
    >>> load_model(__file__)
    Traceback (most recent call last):
    ValueError: ...models.py' is damaged, or is not a model file: it is not JSON. ...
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
    if type(version := content.get("version")) is not int or version < 1:
        raise damaged("it has no version")
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, and this toolkit reads up to version "
            f"{VERSION}. Upgrade toolkit to open it."
        )
    if content.pop("sha256", None) != _checksum(content):
        raise damaged("its content does not match its checksum")
    try:
        return unpack(content["model"])
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(f"a part is unknown or missing ({error})") from error


def _checksum(content: dict[str, Any]) -> str:
    """Of the values and not the bytes, so that indentation and line ends are free to change."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
