import numpy as np
import pytest

import gpurt

EXPECTED = [[1.5, -2], [3, 40]]


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return gpurt.load(tmp_path / "t.csv")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n3,40",
        "\ufeff1.5,-2\r\n3,40\r\n",
        "1.5,-2\r3,40\r",
        " 1.5 , -2 \n\n,\n3, 4e1\n\n",
        "1.5,-2,\n3,40,\n",
        '"1.5","-2"\n"3","40"\n',
        "1.5\t-2\n3\t40\n",
        "# made by savetxt\n  1.5   -2\n+3  40. # last\n",
        "sep=;\n1,5;\N{MINUS SIGN}2\n3;40\n",
        '"1,5",-2\n3,40\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(load, text):
    assert load(text).tolist() == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_headings_are_skipped_with_a_warning(load, encoding):
    with pytest.warns(UserWarning, match="above line 4"):
        assert load("Résultats; essai\n\nx1,x2\n1.5,-2\n3,40\n", encoding).tolist() == EXPECTED


def test_one_row_or_column_is_a_vector_and_integers_stay_exact(load):
    assert load("1,2,3\n").shape == load("1\n2\n3\n").shape == (3,)
    assert load("9007199254740993\n").tolist() == [2**53 + 1]
    assert np.isnan(load("nan,NaN\n")).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3\n", "line 2 has 1 values, but line 1 has 2"),
        ("1,,2\n3,4,5\n", "line 1, column 2: the cell is empty"),
        ("1,2\n3,x\n", "line 2, column 2: 'x'"),
        ("NA,NA\n1,2\n", "'NA' is not a plain number"),
        ("1,2\n#N/A,4\n", "'#N/A' is not a plain number"),
        ("1_000,2\n", "'1_000'"),
        ("1,234;2\n", "thousands or decimals"),
        ('"1,234.5",2\n', "thousands or decimals"),
        (",0,1\n0,1.5,2\n", "row labels"),
        (",a,b\n0,1.5,2\n", "row labels"),
        ("a,b\n", "no numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(load, text, cause):
    with pytest.raises(gpurt.ArgumentError, match=cause):
        load(text)
