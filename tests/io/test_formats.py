import gzip
import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from toolkit.io import read_table
from toolkit.io.sources import LIMITS
from toolkit.runtime import budget
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("error::toolkit.tables.checks.DataWarning")

CLEAN = pd.DataFrame(
    {
        "id": ["007", "012", "013"],
        "area": [0.0, 1.234, np.nan],
        "seen": pd.to_datetime(["2020-01-02", "2020-02-01", None]),
        "finding": ["None", "año", None],
        "n": [3, 4, 5],
    }
)
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "csv.zip": lambda table, path: table.to_csv(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1),
    "ods": lambda table, path: table.to_excel(path, index=False),
    "sav": pyreadstat.write_sav,
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "parquet": lambda table, path: table.set_index("id").to_parquet(path),
}


@pytest.fixture(params=WRITERS)
def path(request, tmp_path):
    path = tmp_path / f"clinic.{request.param}"
    WRITERS[request.param](CLEAN, path)
    return path


def test_each_format_gives_the_clean_table(path):
    raw = path.read_bytes()
    for source in path, io.BytesIO(raw), {"name": path.name, "content": memoryview(raw)}:
        assert_frame_equal(read_table(source), CLEAN, check_exact=True)


@pytest.mark.parametrize("what", ["bytes", "columns", "cells"])
def test_limits(path, what, monkeypatch):
    monkeypatch.setitem(LIMITS, what, 4)
    with pytest.raises(ValueError, match=f"more than 4 {what}"):
        read_table(path)


def test_a_file_too_large_for_the_memory_is_refused(path, monkeypatch):
    monkeypatch.setattr(budget, "_SMALL", 0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    with pytest.raises(MemoryError, match="Save only the rows"):
        read_table(path)


def test_unpacked_size_and_levels_are_limited(monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes when unpacked", 100)
    monkeypatch.setitem(LIMITS, "declared levels", 1)
    with pytest.raises(ValueError, match="unpacked"):
        read_table(io.BytesIO(gzip.compress(b"a\n" * 100)))
    with pytest.raises(ValueError, match="declared levels"):
        read_table(io.BytesIO(b"@relation r\n@attribute a {x,y}\n@data\nx"))


@pytest.mark.parametrize("path", list(WRITERS)[1:], indirect=True)
def test_a_cut_file_is_refused_by_name(path):
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(ValueError, match=path.name):
        read_table(path)


def test_sheets_formula_errors_and_typed_commas(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx", engine="openpyxl") as book:
        CLEAN.to_excel(book, sheet_name="visits")
        labs = pd.DataFrame({"a": [1.234, "2,5", 3], "b": [1, "#DIV/0!", 2]})
        labs.to_excel(book, sheet_name="labs", index=False)
    with pytest.raises(ValueError, match="sheet='visits'"):
        read_table(path)
    with pytest.warns(DataWarning, match="1 formula error"):
        table = read_table(path, sheet="labs", decimal=",")
    assert_frame_equal(table, pd.DataFrame({"a": [1.234, 2.5, 3], "b": [1, np.nan, 2]}))


def test_the_old_excel_format_and_its_errors():
    """Gnumeric wrote this file: CLEAN, and a column of =1/0, =2*3 and a typed #N/A."""
    with pytest.warns(DataWarning, match="2 formula error") as caught:
        table = read_table(Path(__file__).with_name("clinic.xls"))
    assert_frame_equal(table, CLEAN.assign(ratio=[np.nan, 6, np.nan]))
    assert caught[0].filename == __file__


def test_value_labels_and_declared_missing_values(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [2, 1, 9], "pain": [0, 4, 7]}),
        path := tmp_path / "a.sav",
        variable_value_labels={"sex": {1: "m", 2: "f"}, "pain": {0: "none"}},
        missing_ranges={"sex": [9]},
    )
    with pytest.warns(DataWarning, match="'pain' keeps its codes"):
        table = read_table(path)
    sex = pd.Categorical(["f", "m", None], ["m", "f"])
    assert_frame_equal(table, pd.DataFrame({"sex": sex, "pain": [0, 4, 7]}))


def test_c45(tmp_path):
    names = b"| a clinic\nill,\n well.\n\narea: continuous.\nshape: None, a\\, b. | two\n"
    data = b"0.5, None, well.\n\n?, a\\, b, ill\n"
    (tmp_path / "a.names").write_bytes(names)
    (tmp_path / "a.data").write_bytes(data)
    clean = pd.DataFrame({"area": [0.5, None], "shape": ["None", "a, b"], "class": ["well", "ill"]})
    clean = clean.astype({"shape": "category", "class": "category"})
    assert_frame_equal(read_table(tmp_path / "a.names"), clean)
    assert_frame_equal(read_table(tmp_path / "a.data"), clean)
    assert_frame_equal(read_table(io.BytesIO(data), names=io.BytesIO(names)), clean)


@pytest.mark.parametrize(
    "text, found",
    [
        (b"age\n40\n999\n-1\n61\n", "-1 in 'age'; 999 in 'age'"),
        (b"dx\nBenign\nbenign\nother\n", "'Benign', 'benign' in 'dx'"),
    ],
)
def test_suspect_values_are_pointed_out(text, found):
    with pytest.warns(DataWarning, match=found) as caught:
        read_table(io.BytesIO(text))
    assert caught[0].filename == __file__


def test_ordinary_values_are_not_taken_for_codes():
    read_table(io.BytesIO(b"pulse,change\n99,-1\n80,-2\n72,3\n"))
