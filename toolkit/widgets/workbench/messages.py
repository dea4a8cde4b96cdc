"""Errors and warnings for someone who writes no code: each names a control, and shows no Python."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from toolkit.studies import Study
from toolkit.widgets.display import Message

READING = {
    "sheet": "Sheet",
    "header_line": "Header line",
    "decimal": "Decimal mark",
    "date_format": "Date format",
    "sep": "Separator",
    "encoding": "Encoding",
    "text_columns": "Keep as text",
}
ANY_ROW = "One positive row makes a patient positive"
HIGHEST_ROW = "Take each patient's highest outcome"
ONLY_SELECTED = "Only the selected patients"
ACCEPT_VALUES = "These values are right as they are"
FIRST_STEP = (
    "Choose a file from the notebook's folder, or upload one, in step 1. To use a saved model, "
    "open it in step 5."
)
CHOOSE_OUTCOME = "Choose the outcome under “Outcome” in step 2."
CORRECTED = (
    "The file has changed, so it was read again. Your choices of columns are kept, and any "
    "selection of patients is cleared."
)

# For each argument that a message may be about, the control that stands for it.
_READING_ADVICE = {
    name: f"To settle it, use “{label}”, under “How the file is read”."
    for name, label in READING.items()
}
NEW_FILE_ADVICE = _READING_ADVICE | {
    "allow_changed_columns": f"Correct the file, or else tick “{ACCEPT_VALUES}”."
}
STUDY_ADVICE = {name: f"{text[:-1]} in step 1." for name, text in _READING_ADVICE.items()} | {
    "outcome": "Choose one under “Outcome” in step 2.",
    "by": "Choose it under “Patient id” in step 2.",
    "groups": "Choose it under “Patient id” in step 2.",
    "roles": "To use a column all the same, set its “Role” to predictor in step 2.",
    "mixed_labels": f"To settle it, tick “{ANY_ROW}” in step 2.",
    "time": "Choose it under “Time of each row” in step 2.",
    "since": "Check “Counted from” and “Known until” in step 2.",
    "value": "Choose it under “Column of results” in step 2.",
    "cohort": f"Untick “{ONLY_SELECTED}” in step 3, and select more.",
    "models": "Tick at least one in step 4.",
    "site": "Choose it under “Column of sites” in step 4.",
    "rival": "Choose another under “Existing score” in step 4.",
    "period": "Choose it under “Column of dates” in step 4.",
}

_QUOTED = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)*'(?!\w)|(?<!\w)"(?:[^"\\]|\\.)*"(?!\w)""")
_PYTHON = re.compile(
    r"\b[a-z_]+=|`|\b(?:pd|np|io|studies|evaluation)\.[a-z]"
    r"|\.[a-z_]+\(|(?<![\w.])\.[a-z_]+\b(?! file)|NaN"
)


def advice_for(study: Study | None) -> dict[str, str]:
    """Give the advice that fits a study, which never is to tick a box that is ticked."""
    advice = dict(STUDY_ADVICE)
    if study is not None and study.any_row:
        del advice["mixed_labels"]
    elif study is not None and study.has("is_numeric") and study.is_numeric:
        advice["mixed_labels"] = advice["mixed_labels"].replace(ANY_ROW, HIGHEST_ROW)
    return advice


def in_plain_words(messages: Iterable[Message], advice: Mapping[str, str]) -> list[Message]:
    """Replace each message's advice for programmers with advice that names a control."""
    plain = []
    for kind, text, cause in messages:
        settings = list(getattr(cause, "settings", ()))
        if isinstance(cause, OSError):
            text = _about_a_file(cause)
        elif isinstance(cause, MemoryError) and not str(cause):
            text = "There is not enough memory. Leave out some columns, or select fewer patients."
        else:
            settings += re.findall(r"\b([a-z_]+)=", _without_quoted(text))
            text = without_python(text)
        ways_out = dict.fromkeys(advice[name] for name in settings if name in advice)
        plain.append(Message(kind, " ".join([text, *ways_out]), cause))
    return plain


def without_python(text: str) -> str:
    """Drop the sentences that show Python. The first says what was found, so it is only cut."""
    masked = _without_quoted(text)
    ends = [match.end() for match in re.finditer(r"[.?] +(?=[A-Z'\"“\d])", masked)]
    kept = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        python = _PYTHON.search(masked, start, end)
        if python is None:
            kept.append(text[start:end].strip())
        elif start == 0:
            clause = masked.rfind(",", 0, python.start())
            kept.append(text[:clause] + "." if clause > 0 else text[:end].strip())
    return " ".join(kept)


def _without_quoted(text: str) -> str:
    """Blank what is in quotes, since a user's column may be named anything."""
    return _QUOTED.sub(lambda match: "'" + "-" * (len(match[0]) - 2) + "'", text)


def _about_a_file(error: OSError) -> str:
    name = f"“{error.filename}”" if error.filename else "The file"
    if isinstance(error, FileNotFoundError):
        return f"There is no file {name}. Check its name, choose one from the list, or upload it."
    if isinstance(error, IsADirectoryError):
        return f"{name} is a folder. Choose a file in it."
    if error.filename and Path(error.filename).suffix == ".tmp":
        name = "The notebook's folder"
    reason = (error.strerror or str(error)).lower()
    return f"{name} cannot be used: {reason}. Check that you may read and write there."


def question(message: Message) -> tuple[str, dict[str, object]] | None:
    """Give the reading option that an ambiguous file asks about, and its answers in words."""
    answers = getattr(message.cause, "answers", ())
    if not answers:
        return None
    setting = message.cause.settings[0]  # type: ignore[union-attr]
    return setting, {_answer_text(setting, answer): answer for answer in answers}


def _answer_text(setting: str, answer: object) -> str:
    if setting == "decimal":
        mark = "A point" if answer == "." else "A comma"
        return f"{mark} marks decimals: 1{answer}021 is just over one"
    if setting == "date_format":
        first = {"d": "Day", "m": "Month", "y": "Year"}[str(answer)[1]]
        example = str(answer)
        for code, digits in {"%d": "31", "%m": "12", "%y": "99", "%Y": "1999"}.items():
            example = example.replace(code, digits)
        return f"{first} first, as in {example}"
    if setting == "header_line":
        return f"Line {answer} is the header" if answer else "There is no header"
    if setting == "encoding":
        regions = {"cp1252": "Western European", "cp1250": "Central European", "cp1251": "Cyrillic"}
        return regions.get(str(answer), str(answer).upper())
    return f"Sheet “{answer}”"
