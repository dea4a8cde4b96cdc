import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from tests.needs import data_folder
from toolkit.io import read_table
from toolkit.tables.checks import DataWarning

HEADER = "@relation r\n@attribute n numeric\n@attribute c {b, a}\n@data\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.arff").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "table.arff")

    return read


def test_quotes_comments_and_types(read):
    table = read(
        r"""% a comment
        @RELATION 'two words'
        @Attribute 'blood pressure' REAL [0, 300] % another
        @attribute ward{'north, 2', "50% full", 05, '?', unused}
        @attribute note string
        @attribute seen date "dd/MM/yyyy 'at' HH:mm"

        @DATA
        120, 'north, 2', 'it\'s\tfine', "02/01/2020 at 10:30" % and here
        ?	"50% full"	'?'	?
        1e-3,05,?,?,
        7 '?' año ?
        """
    )
    levels = ["north, 2", "50% full", "05", "?", "unused"]
    expected = {
        "blood pressure": [120, np.nan, 0.001, 7],
        "ward": pd.Categorical(levels[:4], levels),
        "note": ["it's\tfine", "?", None, "año"],
        "seen": pd.to_datetime(["2020-01-02 10:30", None, None, None]),
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


def test_a_sparse_row_leaves_out_zeros_and_first_levels(read):
    sparse = read(HEADER + "{0 2.5, 1 a}\n{}\n{0 ?}\n{1 a}\n")
    pd.testing.assert_frame_equal(sparse, read(HEADER + "2.5,a\n0,b\n?,b\n0,a\n"))


def test_weights_are_kept_and_pointed_out(read):
    with pytest.warns(DataWarning, match="instance_weight"):
        assert read(HEADER + "1,a,{2.5}\n2,b\n{0 1},{3}\n")["instance_weight"].tolist() == [
            2.5,
            1,
            3,
        ]


def test_bags_become_a_long_table(read):
    table = read(
        "@relation r\n@attribute id {p,q,r}\n@attribute bag relational\n@attribute x numeric\n"
        "@attribute id {'a b',c}\n@end bag\n@attribute class {0,1}\n@data\n"
        "p,\"1,'a b'\\n?,c\",1\nq,?,0\nr,'3,c',0\n"
    )
    assert table.astype(object).fillna("gap").to_dict("list") == {
        "id": ["p", "p", "q", "r"],
        "x": [1, "gap", "gap", 3],
        "bag.id": ["a b", "c", "gap", "c"],
        "class": ["1", "1", "0", "0"],
    }


@pytest.mark.parametrize(
    "text, cause",
    [
        (HEADER + "1,a\n2,A\n", "Line 6: 'c' is 'A', and must be one of 'b', 'a'"),
        (HEADER + "one,a\n", "Line 5: 'n' is 'one', and must be a number"),
        (HEADER + "1\n", "Line 5 has 1 values for 2"),
        (HEADER + "1,'a\n", "Line 5: a quotation mark"),
        (HEADER + "{2 a}\n", "Line 5: index 2"),
        (HEADER, "empty"),
        (HEADER.replace("@data\n", ""), "no @data"),
        (HEADER.replace(" n ", " blood pressure "), "Line 2.*needs quotes"),
        ("a,b\n1,2\n", "starts with @relation"),
    ],
)
def test_errors_name_the_line(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


@pytest.mark.needs("classic")
@pytest.mark.parametrize("name", ["labor", "colic", "weather.numeric"])
def test_it_agrees_with_scipy(name):
    path = data_folder("classic") / f"{name}.arff"
    ours, (records, header) = read_table(path), arff.loadarff(path)
    for (_, cells), peers in zip(ours.items(), header.names(), strict=True):
        if cells.dtype == float:
            np.testing.assert_array_equal(cells, records[peers])
        else:
            assert cells.astype(object).fillna("?").tolist() == records[peers].astype(str).tolist()
