import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from service.domain.spreadsheet import from_text, table_csv


def read(chunks):
    return list(csv.reader(io.StringIO("".join(chunks), newline="")))


def test_text_that_a_spreadsheet_would_run_is_quoted_and_numbers_are_not():
    row = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", -1.5, None, 'a,"b"\nc', "搬运"]
    assert read(table_csv(["x"], [row]))[1] == [
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        "'\t=1",
        "-1.5",
        "",
        'a,"b"\nc',
        "搬运",
    ]


@given(st.text('=+-@ a,;"\n', min_size=1))
def test_any_name_comes_back_whole(name):
    [[cell]] = read(table_csv([name], []))
    assert from_text(cell) == name
    assert not cell.lstrip().startswith(tuple("=+-@"))


def test_a_long_table_loses_no_row_between_chunks():
    assert read(table_csv(["n"], ([n] for n in range(2500))))[1:] == [[str(n)] for n in range(2500)]
