import csv

import openpyxl
import pandas as pd
import pytest

from toolkit.io import read_table, write_table

TEXTS = ["=1+1", "+1", "-2", "@SUM(1)", " =1", "{=1}", "http://x", "007", "a\r=b"]
TABLE = pd.DataFrame({"=name": pd.Categorical(TEXTS), "risk": -0.25}, pd.Index(TEXTS, name="id"))


def test_text_stays_text_in_excel(tmp_path):
    write_table(TABLE[:-1], tmp_path / "a.XLSX")
    rows = list(openpyxl.load_workbook(tmp_path / "a.XLSX").active.iter_rows())
    assert [[cell.value for cell in row] for row in rows[1:]] == [[t, t, -0.25] for t in TEXTS[:-1]]
    assert {cell.data_type for row in rows for cell in row[:2]} == {"s"}


def test_text_stays_text_in_csv(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "'=name", "risk"]
    assert rows == [["'" * (k < 5) + t] * 2 + ["-0.25"] for k, t in enumerate(TEXTS)]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(ValueError, match="32,767"):
        write_table(pd.DataFrame({"note": ["x" * 40_000]}), path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("dtype", ["Int64", object, "category"])
def test_long_ids_and_zoned_times_come_back(tmp_path, suffix, dtype):
    ids = [12345678901234567, 12345678901234569, 7]
    times = pd.to_datetime(["2020-01-01 10:00", "2020-07-01 00:30", None])
    times = times.tz_localize("Europe/Madrid")
    visits = pd.Series([*ids[:2], None], dtype="Int64").astype(dtype)
    table = pd.DataFrame({"visit": visits.array, "at": times}, pd.Index(ids, name="id"))
    write_table(table, tmp_path / f"a.{suffix}")
    back = read_table(tmp_path / f"a.{suffix}")
    assert back["id"].tolist() == ids
    assert back["visit"].dropna().tolist() == [str(each) for each in ids[:2]]
    assert back["at"].tolist() == times.tolist()
