"""What holds for the saved notebooks. nbval shows that their outputs are what the code gives."""

import ast
import builtins
import re
from itertools import pairwise

import nbformat
import pytest

from tests.needs import ROOT
from toolkit.course.handout import for_students, notebooks

PATHS = notebooks()
each = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def cells(path):
    return nbformat.read(path, 4).cells


def title(path):
    return cells(path)[0].source.splitlines()[0].removeprefix("# ")


def names(source, role):
    """The names that code reads (ast.Load) or sets (ast.Store)."""
    nodes = list(ast.walk(ast.parse(source)))
    found = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, role)}
    if role is ast.Store:
        found |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        found |= {
            node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ExceptHandler)
        }
        found |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return found


@each
def test_it_opens_with_its_question_and_ends_with_its_limits(path):
    (first, *_, last), number = cells(path), PATHS.index(path)
    opening = (
        rf"# {number}\. .+\n\n\*\*.+\?\*\*.*\n\n- \*\*Needs:\*\* .+\n- \*\*Takes:\*\* .*minutes"
    )
    assert re.match(opening, first.source) and last.source.startswith("## Limits\n")
    for following in PATHS[number + 1 : number + 2]:
        assert last.source.endswith(f"Next: [{title(following)}]({following.name}).")
    for needed in re.findall(r"\]\((\d\d)_", re.search(r"Needs:.*", first.source)[0]):
        assert int(needed) < number


@each
def test_its_links_lead_to_the_notebooks_that_they_name(path):
    text = "\n".join(cell.source for cell in cells(path) if cell.cell_type == "markdown")
    for words, target in re.findall(r"\[([^]]+)\]\((?!https:)([^)]+)\)", text):
        assert path.with_name(target) in PATHS
        assert re.findall(r"^(?:[Nn]otebook )?(\d+)", words) in ([], [str(int(target[:2]))])


@each
def test_it_has_three_exercises_and_each_check_passes_its_solution(path):
    saved, count = cells(path), 0
    for question, cell in pairwise(saved):
        if "course.check(" in cell.source:
            number = f"{PATHS.index(path)}.{(count := count + 1)}"
            assert f"**Exercise {number}.**" in question.source
            assert re.search(r"^# Solution", cell.source, re.MULTILINE)
            printed = "".join(output.get("text", "") for output in cell.outputs)
            assert f"Exercise {number}: right, " in printed
    assert count >= 3


@each
def test_the_students_copy_holds_no_solution_and_needs_none(path):
    text = for_students(path.read_text("utf-8"))
    assert not re.search(r"(# |\*\*)Solution|: right, ", text)
    known = {*dir(builtins), "display"}
    for cell in nbformat.reads(text, 4).cells:
        if cell.cell_type == "code":
            known |= names(cell.source, ast.Store)
            assert names(cell.source, ast.Load) <= known
            known.discard("answer")


def test_the_syllabus_lists_every_notebook_with_its_minutes():
    syllabus = (ROOT / "docs/teaching.md").read_text("utf-8")
    for path in PATHS:
        minutes = re.search(r"Takes:\D+(\d+) minutes", cells(path)[0].source)[1]
        assert f"[{title(path)}](../notebooks/{path.name}) | {minutes} |" in syllabus
