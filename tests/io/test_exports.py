"""Files as clinics export them. All of the patients are made up."""

import datetime as dt
import io
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from toolkit.io import read_table
from toolkit.io.numbers import bare_numbers, mostly_numbers
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("error::toolkit.tables.checks.DataWarning")

HEADER = "id,sex,age,weight\n"
ROWS = "P1,f,61,70.5\nP2,m,45,82.0\nP3,f,72,64.5\nP4,m,58,91.0\n"
PATIENTS = pd.read_csv(io.StringIO(HEADER + ROWS))


def read(text, **options):
    return read_table(io.BytesIO(text.encode()), **options)


def column(values, name="x", sep=";", **options):
    text = f"row{sep}{name}\n" + "".join(f"r{i}{sep}{v}\n" for i, v in enumerate(values))
    values = read(text, **options)[name]
    return values.astype(object).where(values.notna(), None).tolist()


def workbook(rows, merges=(), change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    change(book.active)
    book.save(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    "text, with_point, with_comma",
    [
        ("x;kg\n1.020;70,5\n1.015;81,2\n", [1.02, 1.015], [1020, 1015]),
        ("x\tkg\n1.020\t70,5\n1.015\t81,2\n", [1.02, 1.015], [1020, 1015]),
        ("x;kg\n1,020;70.5\n1,015;81.2\n", [1020, 1015], [1.02, 1.015]),
        ("x,kg\n215.000,70.5\n98.000,81.2\n950,60\n", [215, 98, 950], [215000, 98000, 950]),
        ("x\n215.000\n98.000\n950\n", [215, 98, 950], [215000, 98000, 950]),
        ("x\n215.123\n950\n", [215.123, 950], [215123, 950]),
    ],
)
def test_a_mark_that_may_group_thousands_is_never_guessed(text, with_point, with_comma):
    with pytest.raises(ValueError, match="on line 2 could have a decimal mark or a thousands"):
        read(text)
    for decimal, expected in [(".", with_point), (",", with_comma)]:
        table = read(text, decimal=decimal)
        assert table["x"].tolist() == expected
        assert "kg" not in table or table["kg"][0] == 70.5


@pytest.mark.parametrize(
    "text, expected",
    [
        ("x,y\n1.020,a\n1.015,b\n", [1.02, 1.015]),
        ("x;y\n1,020;70,5\n1,015;3\n", [1.02, 1.015]),
        ("x;y\n1.020;a\n1.234,5;b\n", [1020, 1234.5]),
        ('x,y\n"215,000",70.5\n950,3\n', [215000, 950]),
        ("x;y\n７０．５;a\n3;b\n", [70.5, 3]),
        ("x;y\n1.5;a\n2,5;b\n", [1.5, 2.5]),
        ("x;y\n55%;a\n60,5 %;b\n40;c\n", [55, 60.5, 40]),
    ],
)
def test_numbers_with_one_reading(text, expected):
    assert read(text)["x"].tolist() == expected


def test_percentages_beside_proportions_stay_text():
    with pytest.warns(DataWarning, match="mostly numbers"):
        assert column(["55%", "0.6"]) == ["55%", "0.6"]


@pytest.mark.parametrize("limit", ["<0.5", "<0,5", "< 0,5"])
def test_a_detection_limit_among_decimal_commas_is_kept_and_can_be_read(limit):
    with pytest.warns(DataWarning, match="mostly numbers"):
        text = read(f"p;crp\na;1,5\nb;{limit}\nc;12,25\nd;\ne;haemolysed\nf;7\n")["crp"]
    assert text[1] == limit and mostly_numbers(text)
    numbers, description = bare_numbers(text, None)
    np.testing.assert_array_equal(numbers, [1.5, 0.5, 12.25, np.nan, np.nan, 7])
    assert "1 value lost a sign such as <, and 1 of other text" in description


@pytest.mark.parametrize(
    "footer",
    [
        "Mean,,59,77\nSD,,11.1,11.9\n",
        "\nMean (SD),,59 (11),77 (12)\n",
        "N,4,4,4\nMin,,45,64.5\nMax,,72,91\n",
        ",Average:,59,77\n",
        ",,236,308\n",
        "Итого,,236,308\n",
        "Mean of all,,59,77\nDE,,11.1,11.9\nMissing,,0,0\n",
        "-----\n",
        ",,,308\n",
        ",,59,77\n,,11.1,11.9\n",
        "Total (n = 4),,236,308\n,,59,77\n",
        "Exported on 3 May by the registry\n",
        "Median,,59.5,76.25\n(4 rows affected)\n",
    ],
)
def test_footers_are_not_patients(footer):
    with pytest.warns(DataWarning, match="totals, other statistics or notes"):
        assert_frame_equal(read(HEADER + ROWS + footer), PATIENTS)


def test_a_sum_with_no_label_and_no_id_column():
    with pytest.warns(DataWarning, match="Line 5 holds totals"):
        assert len(read("age;kg\n61;70,5\n45;82\n72;64,5\n178;217\n")) == 3


@pytest.mark.parametrize(
    "row",
    [
        "Max,,50,80",
        "SD,m,50,80",
        ",,50,80",
        ",,59,",
        "Total protein,,7,8",
        "P5,,236,308",
        "Jo Smith,,,",
        "Min,,45,",
        ",,45,64.5",
    ],
)
def test_a_last_patient_is_not_a_footer(row):
    assert len(read(f"{HEADER}{ROWS}{row}\n")) == 5


@pytest.mark.parametrize(
    "units",
    ["-,-,years,kg", "-,-,-,-", "-,-,-,kg", "Unit,,y,kg", "text,m/f,years,kg", ",,[a],[kg]"],
)
def test_units_are_not_a_patient(units):
    with pytest.warns(DataWarning, match="Line 2 holds units"):
        assert_frame_equal(read(f"{HEADER}{units}\n{ROWS}"), PATIENTS)


@pytest.mark.parametrize("row", ["P0,-,-,-", "P0,f,NA,NA", "P0,,unknown,refused", ",f,unknown,"])
def test_a_first_patient_is_not_a_header(row):
    warnings.filterwarnings("ignore", "Column.*mostly numbers")
    assert len(read(f"{HEADER}{row}\n{ROWS}")) == 5


@pytest.mark.parametrize(
    "row, what",
    [
        (",,2019,2020", "headings"),
        ("Year,,19,19", "headings"),
        ("id,sex,60,80", "headings"),
        (",,18-65,50–90", "reference limits"),
        ("Normal range,,18 - 65,50-90 kg", "reference limits"),
        ("-,-,<65,50.5-90", "reference limits"),
        (",,1,kg", "units"),
    ],
)
def test_years_and_limits_under_the_names_are_not_a_patient(row, what):
    with pytest.warns(DataWarning, match=f"Line 2 holds {what}"):
        assert_frame_equal(read(f"{HEADER}{row}\n{ROWS}"), PATIENTS)


@pytest.mark.parametrize("header", ["id,sex,pain,pain", "id,sex,pain,"])
@pytest.mark.parametrize("row", [",,1,2", ",,0,6", ",,2019,2020", "Visit,,3,4", "id,sex,3,4"])
def test_visit_numbers_complete_the_names(header, row):
    with pytest.warns(DataWarning, match="second row of the header"):
        table = read(f"{header}\n{row}\n7,f,0,1\n8,m,5,3\n9,f,2,2\n")
    first, second = (f"pain {visit}" for visit in row.split(",")[2:])
    expected = {"id": [7, 8, 9], "sex": ["f", "m", "f"], first: [0, 5, 2], second: [1, 3, 2]}
    assert table.to_dict("list") == expected


@pytest.mark.parametrize("row", [",,65,90", ",,-999,-999", ",,<65,", ",,104,250"])
def test_numbers_with_no_id_that_a_patient_could_have_are_kept_aloud(row):
    warnings.filterwarnings("ignore", "Column.*mostly numbers|Some numbers look")
    with pytest.warns(DataWarning, match="Line 2 .* may be a second row of the header"):
        assert len(read(f"{HEADER}{row}\n{ROWS}")) == 5


@given(st.integers(0, 10_000), st.permutations(["id", "group", "age", "k"]), st.integers(2, 4))
def test_a_first_patient_with_missing_values_is_never_dropped(seed, names, width):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.arange(12), "group": ["Normal", *random.choice(["a", "b"], 11)]})
    table = table.assign(age=random.integers(18, 90, 12), k=random.lognormal(1, 1, 12).round(2))
    table = table[names[:width]].astype(object)
    table.iloc[0, random.permutation(width)[: random.integers(width)]] = None
    with warnings.catch_warnings(action="ignore"):
        assert len(read(table.to_csv(index=False))) == 12


def test_na_is_sodium_among_tests_and_missing_elsewhere():
    assert column(["NA", "K", "", "NA"]) == ["NA", "K", None, "NA"]
    assert column(["NA", "CREA", "XYZ", "TROP"], "test")[0] == "NA"
    assert column(["NA", "yes", "no"]) == [None, "yes", "no"]
    assert column(["NA", "K", "M"]) == [None, "K", "M"]
    with pytest.warns(DataWarning, match="'NA' in 'x' was read as a missing value"):
        assert column(["NA", "EU", "AS"])[0] is None
    assert column(["NA", "EU", ""], text_columns="x") == ["NA", "EU", None]


def test_diagnosis_codes_stay_apart():
    codes = ["250.00", "250.0", "250", "401.9"]
    assert column(codes, "icd9") == column(codes, "diag_1") == codes
    assert column(["1.1", "1.10"], "item_code") == ["1.1", "1.10"]
    with pytest.warns(DataWarning, match="one number in several ways"):
        assert column(codes, "reason") == codes
    assert column(["4.5", "4.50", "4"], "potassium") == [4.5, 4.5, 4]
    assert column(["145.5", "160"], "weight_at_diagnosis") == [145.5, 160]


@pytest.mark.parametrize(
    "values, expected",
    [
        (["Yes", "yes", "YES", "yes ", "No"], ["yes"] * 4 + ["No"]),
        (["M", "m", "M", "F"], ["M", "M", "M", "F"]),
        (["Décédé", "DÉCÉDÉ", "Décédé"], ["Décédé"] * 3),
        (["not done", "Not  done", "not done"], ["not done"] * 3),
    ],
)
def test_spellings_of_a_level_are_merged(values, expected):
    with pytest.warns(DataWarning, match="were merged"):
        assert column(values) == expected
    assert column(values, text_columns=["x"]) == [value.strip() for value in values]


@pytest.mark.parametrize(
    "values, name",
    [
        (["AA", "Aa", "aa"], "x"),
        (["A/A", "A/a"], "x"),
        (["AaBb", "AABB"], "x"),
        (["A", "a"], "x"),
        (["mIU", "MIU"], "x"),
        (["ab1", "AB1"], "patient_id"),
    ],
)
def test_case_that_carries_meaning_is_kept(values, name):
    with pytest.warns(DataWarning, match="kept apart"):
        assert column(values, name) == values


@pytest.mark.parametrize("n_before", [0, 30_000])
@pytest.mark.parametrize(
    "encoding, words",
    [
        ("cp1251", ["выписан", "умер", "переведён в другое отделение"]),
        ("cp1253", ["εξιτήριο", "θάνατος", "μεταφορά"]),
        ("cp1250", ["mężczyzna", "zgon", "wypisał się", "Łódź"]),
        ("cp1254", ["kadın", "sağ", "taburcu edilmiş"]),
        ("cp1252", ["décédé", "vivant"]),
        ("cp932", ["退院しました", "死亡", "転院"]),
    ],
)
def test_code_pages(encoding, words, n_before):
    words = ["unknown"] * n_before + words
    text = "row;outcome\n" + "".join(f"r{i};{word}\n" for i, word in enumerate(words))
    with pytest.warns(DataWarning, match=f"read as {encoding}, which gives '{words[n_before]}'"):
        assert read_table(io.BytesIO(text.encode(encoding)))["outcome"].tolist() == words


def test_a_given_encoding_is_used_in_silence_and_a_wrong_one_is_refused():
    content = "p,área\na,año\n".encode("cp1252")
    assert read_table(io.BytesIO(content), encoding="cp1252")["área"][0] == "año"
    with pytest.raises(ValueError, match="Name its encoding"):
        read_table(io.BytesIO(content), encoding="utf-8")


def test_repeated_names_are_numbered():
    with pytest.warns(DataWarning, match="repeated"):
        table = read("id,Complete?,Complete?_2,Complete?\n1,2,0,1\n")
    assert table.iloc[0].to_dict() == {"id": 1, "Complete?": 2, "Complete?_2": 0, "Complete?_3": 1}


@pytest.mark.parametrize(
    "comments", ["# Export\n", '# a, b, c, d\n\n#"open; quote\n', "#site,ward,day,user\r\n"]
)
def test_leading_comments(comments):
    assert_frame_equal(read(comments + HEADER + ROWS), PATIENTS)


@pytest.mark.parametrize("name", ["#", "#id", "# id"])
def test_a_header_may_start_with_a_hash(name):
    table = read("# Export\n" + HEADER.replace("id", name) + ROWS)
    assert_frame_equal(table, PATIENTS.rename(columns={"id": name}))


@pytest.mark.parametrize("day", ["2020-03-{}", "{}/03/2020"])
def test_offsets_of_whole_hours(day):
    times = column([day.format(28) + " 10:00:00+01", day.format(30) + " 10:00:00.5+02"])
    assert times == [pd.Timestamp("2020-03-28 09:00Z"), pd.Timestamp("2020-03-30 08:00:00.5Z")]


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%d/%m/%Y %H:%M"])
def test_a_date_column_beside_a_date_time_column(date_format):
    text = "born,seen\n01/02/1950,03/04/2020 10:30\n05/06/1960,07/08/2020\n"
    table = read(text, date_format=date_format)
    assert table["born"].tolist() == [pd.Timestamp(1950, 2, 1), pd.Timestamp(1960, 6, 5)]
    assert table["seen"].tolist() == [pd.Timestamp(2020, 4, 3, 10, 30), pd.Timestamp(2020, 8, 7)]


def test_an_archive_must_hold_one_file():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("export/a.csv", HEADER + ROWS)
        archive.writestr("__MACOSX/export/._a.csv", "")
    assert_frame_equal(read_table(io.BytesIO(file.getvalue())), PATIENTS)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("b.csv", HEADER + ROWS)
    with pytest.raises(ValueError, match=r"holds 'export/a\.csv', 'b\.csv'"):
        read_table(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("note", ["word " * 28_000 + "end", "line,\n" * 400_000 + "end"], ids=len)
def test_a_long_note(note):
    assert column([f'"{note}"', "short"], sep=",") == [note, "short"]


def test_spreadsheet_errors_are_missing_values():
    assert column(["1.5", "#NULL!"]) == [1.5, None]
    with pytest.warns(DataWarning, match="'#DIV/0!' on line 3 is a formula error"):
        assert column(["1.5", "#DIV/0!", "#VALUE!"]) == [1.5, None, None]


def test_na_values_and_text_columns():
    assert column(["1.5", "-1.0", "ND"], na_values=[-1, "ND"]) == [1.5, None, None]
    assert column(["a", "not (yet) known"], na_values="not (yet) known") == ["a", None]
    table = read("a,b,c\n9,9,1.50\n1,1,2\n", na_values={"a": 9}, text_columns=["c"])
    assert_frame_equal(table, pd.DataFrame({"a": [np.nan, 1], "b": [9, 1], "c": ["1.50", "2"]}))
    arff = "@relation r\n@attribute n real\n@attribute c {a,u}\n@attribute k real\n@data\n"
    table = read(arff + "-1,a,7\n2,u,?", na_values=[-1, "u"], text_columns="k")
    expected = {"n": [np.nan, 2], "c": pd.Categorical(["a", None]), "k": ["7", None]}
    assert_frame_equal(table, pd.DataFrame(expected))
    for options in {"text_columns": "agee"}, {"na_values": {"agee": 9}}:
        with pytest.raises(ValueError, match="Did you mean 'age'"):
            read(HEADER + ROWS, **options)


@pytest.mark.parametrize("late, expected", [("007.5", "007.5"), ("1,5", 1.5), ("n/a", None)])
def test_a_value_far_down_a_long_column_counts(late, expected):
    assert column(["2.25"] * 150_000 + [late])[-1] == expected


@pytest.mark.parametrize("first", ["a", '"a\nb"'])
def test_lines_are_counted_past_empty_lines_and_notes(first):
    text = f"p,seen\n{first},2020-01-01\n\n" + "b,2020-01-01\n" * 300 + "c,2020-02-30\n"
    with pytest.raises(ValueError, match=f"on line {text.count(chr(10))} is not a real date"):
        read(text)


def test_an_unclosed_quote_far_down_swallows_no_rows():
    with pytest.raises(ValueError, match="Line 302 cannot be read"):
        read("p,note\n" + "a,b\n" * 300 + 'c,"open\nd,e\nf,"g\n')


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(3, 12), st.integers(1, 3), st.sampled_from([2, 5, 30]))
def test_no_row_of_random_numbers_is_taken_for_a_footer(seed, n_rows, n_columns, highest):
    warnings.filterwarnings("ignore", "Some numbers look like codes")
    numbers = np.random.default_rng(seed).integers(0, highest, (n_rows, n_columns))
    table = pd.DataFrame(numbers).add_prefix("x")
    assert_frame_equal(read(table.to_csv(index=False)), table)


def test_cells_merged_down_a_patients_visits(tmp_path):
    rows = [["id", "sex", "k"], ["P1", "f", 4.1], [None, None, 4.4], ["P2", None, 3.9]]
    expected = pd.DataFrame({"id": ["P1", "P1", "P2"], "sex": ["f", "f", None]})
    expected["k"] = [4.1, 4.4, 3.9]
    assert_frame_equal(read_table(workbook(rows, ["A2:A3", "B2:B3"])), expected)
    expected.fillna("").set_index(["id", "sex", "k"]).to_excel(tmp_path / "a.ods")
    assert_frame_equal(read_table(tmp_path / "a.ods"), expected)


@pytest.mark.parametrize("merges", [[], ["A1:A2", "B1:C1", "D1:E1"]])
@pytest.mark.parametrize("n_more", [0, 3])
def test_a_second_header_row_completes_the_names(merges, n_more):
    more = [f"test {i}" for i in range(n_more)]
    rows = [["id", "Before", None, "After"], [None, "sys", "dia", "sys", "dia", *more]]
    rows += [[f"P{i}", 140 + i, 90, 130, 80, *[1] * n_more] for i in range(3)]
    with pytest.warns(DataWarning, match="second row of the header"):
        table = read_table(workbook(rows, merges))
    assert list(table)[:5] == ["id", "Before sys", "Before dia", "After sys", "After dia"]
    assert table["Before sys"].tolist() == [140, 141, 142]


@pytest.mark.parametrize("typed", ["25/04/2020", "04/25/2020"])
def test_dates_that_excel_half_converted(typed):
    rows = [["id", "seen"], ["a", dt.datetime(2020, 3, 4, 9)], ["b", typed]]
    with pytest.warns(DataWarning, match="swapped back"):
        seen = read_table(workbook(rows))["seen"]
    assert seen.tolist() == [pd.Timestamp(2020, 4, 3, 9), pd.Timestamp(2020, 4, 25)]
    seen = read_table(workbook([*rows, ["c", dt.date(2020, 3, 20)]]))["seen"]
    assert seen[0] == pd.Timestamp(2020, 3, 4, 9)


def test_a_distant_cell_matters_only_if_it_has_a_value():
    def format_it(sheet):
        sheet["XFD1048576"].number_format = "0.00"

    def fill_it(sheet):
        sheet["XFD1048576"] = 1

    rows = [list(PATIENTS), *PATIENTS.to_numpy().tolist()]
    assert_frame_equal(read_table(workbook(rows, change=format_it)), PATIENTS)
    with pytest.raises(ValueError, match="A sheet has more than"):
        read_table(workbook(rows, change=fill_it))


def test_a_sheets_numbers_and_durations_are_never_ambiguous():
    stays = [dt.timedelta(hours=25), dt.timedelta(hours=3)]
    rows = [["density", "kg", "stay"], [1.025, "70,5", stays[0]], [950, 1.234, stays[1]]]
    expected = {"density": [1.025, 950], "kg": [70.5, 1.234], "stay": stays}
    assert read_table(workbook(rows)).to_dict("list") == expected


@pytest.mark.parametrize("time_format", ["TIME8", "DTIME11"])
def test_spss_durations_order_and_labels(tmp_path, time_format):
    pyreadstat.write_sav(
        pd.DataFrame({"stay": [25 * 3600, 116 * 3600, None], "pain": [3, 1, 9], "sex": [1, 2, 1]}),
        path := tmp_path / "a.sav",
        column_labels={"stay": "Length of stay"},
        variable_format={"stay": time_format},
        variable_value_labels={"pain": {1: "mild", 3: "bad"}, "sex": {1: "m", 2: "f"}},
        variable_measure={"pain": "ordinal", "sex": "nominal"},
    )
    table = read_table(path, na_values=9)
    np.testing.assert_array_equal(table["stay"] / pd.Timedelta(hours=1), [25, 116, np.nan])
    assert table["pain"].dtype == pd.CategoricalDtype(["mild", "bad"], ordered=True)
    assert not table["sex"].cat.ordered
    assert table.attrs["labels"] == {"stay": "Length of stay"}


def test_stata_integers_with_missing_values(tmp_path):
    table = pd.DataFrame({"age": pd.array([61, None], "Int16"), "n": [1, 2]})
    table.to_stata(tmp_path / "a.dta", write_index=False, variable_labels={"age": "Age"})
    table = read_table(tmp_path / "a.dta")
    assert_frame_equal(table, pd.DataFrame({"age": [61, np.nan], "n": [1, 2]}))
    assert table.attrs["labels"] == {"age": "Age"}


def test_headings_above_names_that_repeat():
    rows = [[None, "Day 1", None, "Day 2"], ["id", "k", "cl", "k", "cl"], [1, 4.1, 99, 4.4, 101]]
    with pytest.warns(DataWarning, match="second row of the header"):
        table = read_table(workbook(rows, ["B1:C1", "D1:E1"]))
    assert list(table) == ["id", "Day 1 k", "Day 1 cl", "Day 2 k", "Day 2 cl"]


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["Made up"]}).to_excel(book, sheet_name="notes", index=False)
        PATIENTS.to_excel(book, sheet_name="patients", index=False)
    assert_frame_equal(read_table(tmp_path / "a.xlsx"), PATIENTS)


def test_a_far_date_beside_nanoseconds():
    assert column(["2020-01-01 10:00:00.1234567", "9999-12-31"])[1] == pd.Timestamp("9999-12-31")
