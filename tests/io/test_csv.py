import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.io import read_table
from toolkit.tables.checks import DataWarning

CLEAN = (
    "id,área,seen,finding,n\n007,0.25,2020-01-31,None,3\n012,1234.5,2020-02-01,año,4\n013,,,,5\n"
)
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "012", "013"],
        "área": [0.25, 1234.5, np.nan],
        "seen": pd.to_datetime(["2020-01-31", "2020-02-01", None]),
        "finding": ["None", "año", None],
        "n": [3, 4, 5],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "clinic.csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "clinic.csv", **options)

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        "sep=;\n" + EUROPEAN.replace("1234", "1.234"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", " | ").replace("\n", "\r"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        "Breast clinic, 2020\nExported today\n\n" + EUROPEAN,
        "Breast clinic,,,,\n,,,,\n" + CLEAN.replace("\n012", "\n\n,,,,\n012"),
        "," + CLEAN.replace("\n", ",\n,"),
        CLEAN.replace("\n013", "\nid,área,seen,finding,n\n013"),
        CLEAN.replace("013,,,", "013,-,NA,N/A"),
        CLEAN.replace("2020-01-31", "31/01/2020").replace("2020-02-01", "01/02/2020"),
        CLEAN.replace("2020-01-31", "1/31/2020").replace("2020-02-01", "2/1/2020"),
        CLEAN.replace("2020-01-31", "31-Jan-2020").replace("2020-02-01", "1 February 2020"),
    ],
)
def test_files_as_people_save_them(read, text, encoding):
    pd.testing.assert_frame_equal(read(text, encoding), EXPECTED)


@pytest.mark.parametrize(
    "text, cause, fix, first",
    [
        ("a;b\n1,234;x\n", "'1,234' on line 2", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n", "'1.234' on line 2", {"decimal": ","}, 1234),
        (
            "a\n01/02/2020\n",
            "day or month first",
            {"date_format": "%d/%m/%Y"},
            pd.Timestamp(2020, 2, 1),
        ),
        ("a\n13/02/55\n", "century", {"date_format": "%d/%m/%y"}, pd.Timestamp(1955, 2, 13)),
        ("1.5,2\n3,4\n", "should name the columns", {"header_line": 0}, 1.5),
        ("a\n1,5\n2,5\n", "decimal commas", {"sep": ";"}, 1.5),
    ],
)
def test_ambiguity_names_its_cause_and_the_argument_settles_it(read, text, cause, fix, first):
    with pytest.raises(ValueError, match=f"clinic.csv: .*{cause}") as error:
        read(text)
    assert next(iter(fix)) in str(error.value)
    assert read(text, **fix).iloc[0, 0] == first


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "empty"),
        ("a,b\n", "empty"),
        ('a,b\n"3,4",1.025\n', "'1.025' on line 2 could"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Line 4 has 3 values"),
        ('a,b\n1,"x\n2,y\n', "Line 2 cannot be read"),
        ("a\n2020-02-30\n", "not a real date"),
        ("a\n13/01/2020\n01/13/2020\n", "do not agree"),
    ],
)
def test_broken_files_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_stray_entry_among_numbers_is_kept_and_pointed_out(read):
    with pytest.warns(DataWarning, match=r"'crp'.*'<0.5' \(first on line 3\)"):
        assert read("crp\n1.5\n<0.5\n7\n")["crp"].tolist() == ["1.5", "<0.5", "7"]


@pytest.mark.parametrize(
    "text, cause",
    [
        (CLEAN.replace("\n007", "\n,mm2,(date),,-\n007"), "Line 2 holds units"),
        (CLEAN.replace("año", "año\0"), "NUL .* line 3"),
        (CLEAN + "Total,1234.75,,,12\n", "Line 5 holds totals"),
    ],
)
def test_what_is_not_data_is_left_out_aloud(read, text, cause):
    with pytest.warns(DataWarning, match=cause):
        pd.testing.assert_frame_equal(read(text), EXPECTED)


@pytest.mark.filterwarnings("ignore:Line.* fewer values")
@pytest.mark.parametrize(
    "text, last",
    [
        ("p,d,dx,\nP1,x,b,\nP2,y,m,\nP3,z,m,again\nP4,w,b,more\n", ["P4", "w", "b", "more"]),
        ("p,,dx\nP1,round,b\nP2,rod,m\nP3,rod,m\nP4,dot,b\n", ["P4", "dot", "b"]),
        ("p;a;note\nP1;1,5\nP2;2,5\nP3;3,5\nP4;4,5;seen\n", ["P4", 4.5, "seen"]),
        ("p,types\n1,a;b\n2,a;c\n3,b;c\n4,a;d\n", [4, "a;d"]),
        ("patient,code\n1.1,008.45\n1.2,250.0\n1.3,1\n1.10,2\n", ["1.10", "2"]),
        ("p,ok\n1,✓\n2,✗\n3,✓\n4,✗\n", [4, "✗"]),
    ],
)
def test_no_row_is_lost_or_misread(read, text, last):
    table = read(text)
    assert len(table) == 4 and table.iloc[-1].tolist() == last


def test_a_title_of_several_cells_is_pointed_out(read):
    with pytest.warns(DataWarning, match="line 2 for the header"):
        assert read("Ward,north,\np,a,b\nx,1,2\ny,3,4\n").shape == (2, 3)


def test_a_given_date_format_is_never_set_aside(read):
    with pytest.raises(ValueError, match="'04/13/2020' on line 3"):
        read("d\n03/04/2020\n04/13/2020\n", date_format="%d/%m/%Y")


def test_long_ids_keep_every_digit(read):
    assert read("a,b\n12345678901234567,x\n,y\n")["a"][0] == "12345678901234567"


@given(
    st.lists(st.floats(allow_nan=False), min_size=2, max_size=8),
    st.text('ab ,;"\n', max_size=6),
    st.sampled_from(",;\t"),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, numbers, word, sep):
    table = pd.DataFrame({"number": [0.5, *numbers], "word": f"x{word}y", "flag": True})
    path = tmp_path_factory.getbasetemp() / "written.csv"
    table.to_csv(path, sep=sep, index=False)
    pd.testing.assert_frame_equal(read_table(path), table, check_exact=True)


@pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")
@settings(max_examples=300, derandomize=True)
@given(
    st.lists(
        st.from_regex(r"-?[019]{0,2}([.,](5|500))?(e1)?|NA|1{16}", fullmatch=True), max_size=4
    ),
    st.sampled_from(["dose", "id"]),
    st.sampled_from([None, ".", ","]),
)
def test_a_column_read_at_once_is_as_it_is_value_by_value(cells, name, decimal):
    def outcome(padding):  # a space after a cell takes it the careful way
        text = f"row;{name}\n" + "".join(f"a;{cell}{padding}\n" for cell in cells)
        try:
            column = read_table(io.BytesIO(text.encode()), sep=";", decimal=decimal)[name]
        except ValueError as error:
            return str(error)
        return column.dtype, column.astype(object).fillna("missing").tolist()

    assert outcome("") == outcome(" ")


@pytest.mark.parametrize("n", [249, 250, 251, 1000])
def test_a_long_file_is_read_to_its_end(read, n):
    text = "ward,code,dose\n" + "".join(f"a,{row},{row}.5\n" for row in range(n))
    with pytest.warns(DataWarning, match=f"Line {n + 3} holds totals"):
        table = read(text + "a,007,1\nTotal,,9\n")
    assert table["code"].tolist() == [*map(str, range(n)), "007"]
    assert table["dose"].tolist() == [*(np.arange(n) + 0.5), 1]
    assert len(read(text.replace("a,0", "Total,0") + "Total,,9\n")) == n + 1
    with pytest.raises(ValueError, match=f"Line {n + 2} has 4 values"):
        read(text + "a,1,2,3\n")


def test_a_date_format_gives_the_order_whatever_the_separator(tmp_path):
    (tmp_path / "dots.csv").write_text("seen,age\n01.04.2024,70\n02.04.2024,60\n")
    table = read_table(tmp_path / "dots.csv", date_format="%d/%m/%Y")
    assert table["seen"].dt.month.tolist() == [4, 4]
