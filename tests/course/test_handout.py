import json
import subprocess
import sys
from hashlib import sha256

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tests.needs import ROOT
from toolkit.course import hand_out
from toolkit.course.handout import for_students, gather_data
from toolkit.datasets.download import FILES

NAMES = sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))


def run(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "toolkit", "course", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_student_keeps_the_lesson_and_the_start_of_an_exercise():
    shown = {"outputs": [new_output("stream", text="4")], "execution_count": 1}
    cells = [
        new_code_cell("print(2 + 2)", **shown),
        new_code_cell(
            'x = 2\n# Solution: twice.\n\nanswer = 4\ncourse.check("1.1", answer)', **shown
        ),
        new_markdown_cell("**Solution.** It is 4."),
    ]
    student = nbformat.reads(for_students(nbformat.writes(new_notebook(cells=cells))), 4)
    nbformat.validate(student)
    lesson, exercise = student.cells
    assert lesson == cells[0] and exercise.outputs == []
    assert exercise.source == 'x = 2\nanswer = ...\ncourse.check("1.1", answer)'


def test_the_command_lays_out_the_course_without_loading_the_methods(tmp_path):
    done = run(folder := tmp_path / "a class" / "año")
    assert done.returncode == 0 and "numpy" not in done.stderr
    assert sorted(path.name for path in folder.glob("[!.]*")) == [*NAMES, "glossary.md"]
    assert f"Wrote {len(NAMES)} of" in run(folder, "--solutions").stdout
    for name in NAMES:
        assert (folder / "solutions" / name).read_bytes() == (
            ROOT / "notebooks" / name
        ).read_bytes()


def test_a_changed_file_stays_and_an_untouched_one_is_brought_up_to_date(tmp_path):
    hand_out(tmp_path)
    changed, old, lost = paths = [tmp_path / name for name in NAMES[:3]]
    fresh, record = [path.read_bytes() for path in paths], tmp_path / ".course.json"
    changed.write_bytes(b"my work")
    old.write_bytes(b"last term's")
    handed = json.loads(record.read_text()) | {old.name: sha256(b"last term's").hexdigest()}
    record.write_text(json.dumps(handed))
    lost.unlink()
    for written in (2, 0):
        said = hand_out(tmp_path)
        assert f"Wrote {written} of" in said and f"Kept your changed {changed.name}" in said
        assert [path.read_bytes() for path in paths] == [b"my work", *fresh[1:]]
    record.write_text("damaged")
    assert "Wrote 0 of" in hand_out(tmp_path) and changed.read_bytes() == b"my work"


def test_a_file_in_the_place_of_the_folder_gets_a_plain_message(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    done = run(path)
    assert done.returncode == 1 and "cannot go in" in done.stderr and "Traceback" not in done.stderr
    assert path.read_text() == "mine"


@pytest.mark.needs("cbis-ddsm", "musk", "nhanes", "physionet2012")
def test_the_data_folder_gets_every_published_file_and_a_damaged_one_is_mended(tmp_path):
    gather_data(tmp_path)
    (tmp_path / "musk/musk1.arff").write_text("cut short")
    gather_data(tmp_path)
    for name, (checksum, _) in FILES.items():
        assert sha256((tmp_path / name).read_bytes()).hexdigest() == checksum
