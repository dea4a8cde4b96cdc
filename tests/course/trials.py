"""Wrong answers, tried in the kernel that runs a notebook, on that notebook's own data."""

import inspect
import re

import nbformat


def try_wrong_answers(exercise, _, *given):
    from toolkit.course.checking import find_exercise
    from toolkit.course.key import Key

    key = find_exercise(exercise)(*given)
    assert key.mistakes and key.hint, f"{exercise} explains too little"
    for diagnosis, mistake in key.mistakes.items():
        for other, value in [("the right answer", key.right), *key.mistakes.items()]:
            overlaps = Key(value, within=key.within).judge(mistake).startswith("right, ")
            assert other == diagnosis or not overlaps, f"{exercise}: {diagnosis!r} is {other!r}"
        verdict = key.judge(mistake)
        assert verdict == f"not yet. {diagnosis}", f"{exercise}: {mistake!r} got {verdict!r}"
    for nonsense in [None, "?", -12345.6, float("nan"), [], {"?"}, print, [[1, 2], [3]]]:
        assert key.judge(nonsense).startswith("not yet. "), f"{exercise} takes {nonsense!r}"


def with_trials(notebook):
    """Put a cell after each exercise. It raises if a mistake is unexplained or overlaps another."""
    cells = []
    for cell in notebook.cells:
        cells.append(cell)
        if call := re.search(r"^course\.check(\(.*)", cell.source, re.DOTALL | re.MULTILINE):
            source = f"{inspect.getsource(try_wrong_answers)}\ntry_wrong_answers{call[1]}"
            cells.append(nbformat.v4.new_code_cell(source, metadata={"trial": True}))
    notebook.cells = cells
    return notebook
