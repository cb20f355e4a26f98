import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calming.inference.formula import FormulaError, parse
from calming.inference.table import Layout, TableError, read_for, read_table

EXPECTED = [[0.5, 1234.5], [2.0, -3.25], [10.0, 0.002]]


@pytest.fixture
def read(tmp_path):
    def read(text, names="xy", name="data.csv", **layout):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, list(names), Layout(**layout))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0.5,1234.5\n2,-3.25\n10,0.002\n",
        "\ufeffx,y\r\n0.5,1234.5\r\n2,-3.25\r\n10,2E-3",
        "x,y\r.5,1234.5\r2.,−3.25\r+10,2D-3\r",
        "x\ty\n0.5\t1234.5\n2\t-3.25\n10\t0.002\n",
        "sep=;\nx;y\n0,5;1.234,5\n2;-3,25\n10;0,002\n",
        "x;y\n0,5;1\u00a0234,5\n2;-3,25\n10;0,002\n;\n;\n",
        'x,y\n"0,5","1234,5"\n2,"-3,25"\n10,"0,002"\n',
        'id, "Y ", X,\n#1, "1,234.5", 0.5,\n#2, -3.25, 2,\n#3, 0.002, 10,\n',
        "y against x\nOperator:,Ann\n\nx,y\ns,1/m2\n0.5,1234.5\n\n  \n2,-3.25\n10,0.002\n",
        "Plot of y and x\n#  x    y\n 0.5  1234.5\n# warm-up over\n 2   -3.25\n10\t0.002\n",
        "```csv\nx|y\n0.5|1234.5\n2|-3.25\n10|0.002\n```\n",
        'x,y,remark\n0.5,1234.5,"a,\nb"\n2,-3.25,\n10,0.002,ok\n',
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text).data.to_numpy().tolist() == EXPECTED


def test_rows_keep_their_line_and_missing_values_their_place(read):
    data = read("Title\n\nx,y\n1,NA\n#N/A,2\n\n3,\n4,-\n5,6\n").data
    assert data.index.tolist() == [4, 5, 7, 8, 9]
    assert data.dropna().to_numpy().tolist() == [[5, 6]]


def test_what_was_assumed_is_said(read):
    notes = " ".join(read('X,y\ns,mg\n0.5,"1,234"\n2,3\n').notes)
    assert "'X' serves as 'x'" in notes
    assert "line 2 as units" in notes
    assert "'1,234' in line 3 is read as 1234" in notes


def test_names_that_differ_in_case_alone_stay_apart(read):
    assert read("t,T\n1,2\n", names="Tt").data.iloc[0].to_dict() == {"T": 2, "t": 1}
    with pytest.raises(TableError, match="no column 'T'"):
        read("t,y\n1,2\n", names="Tt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n2,about 3\n", "Line 4, column 'y': 'about 3' is not a number"),
        ("x,y\n1,<0.1\n2,3\n", "Line 2, column 'y': '<0.1'"),
        ("x,y\n1,oops\n2,3\n", "Line 2, column 'y': 'oops'"),
        ("x,y\n1,2\n2,10²\n", "'10²' is not a number"),
        ("x,y\n1,2\n2,1e999\n", "Line 3, column 'y': '1e999' is not finite"),
        ("x;y\n1;1.234\n2;5\n", "Line 2.*--decimal"),
        ("x\ty\n1\t1,234\n2\t5\n", "Line 2.*--decimal"),
        ("x;y\n1;0.5\n2;2,5\n3;1.5\n", "Line 3.*decimal point"),
        ("x,y\n1,2,5\n2,3,5\n", "Line 2 has 3 fields.*decimal comma"),
        ("x,z,y\n1,2,5\n2,3\n", "Line 3 has 2 fields"),
        ('x,y,z\n1,2,"a\n2,3,b\n', "Line 2 has unbalanced quotes"),
        ("x,y,y\n1,2,3\n", "Columns 2 and 3 are both called 'y'"),
        ("x,yy\n1,2\n", "no column 'y'. Did you mean 'yy'"),
        ("g,x,y\na,1,2\nb,2,3\nTotal,3,5\n", "Line 4 is labelled 'Total'.*--lines 2-3"),
        ("x,y\n1,2\n2,3\n3,5\n4,4\n10,14\n", "Line 6 holds the sums"),
        ("x,y\n01/02/2024,1\n03/02/2024,2\n", "Line 2.*day or the month first"),
        ("x,y\n2024-02-01,1\n2024-02-30,2\n", "Line 3.*no date"),
        ("x,y\n1,\n2,\n", "'y' has no values"),
        ("x,y\n", "no data"),
        ("", "empty"),
        ("x,y,°C\n1,2,3\n".encode("cp1252"), "--encoding"),
    ],
)
def test_doubt_is_refused_with_its_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_options_settle_the_doubt(read):
    assert read("x;y\n1;1.234\n", decimal=",").data.y.item() == 1234
    assert read("x;y\n1;1.234\n", decimal=".").data.y.item() == 1.234
    assert read("x,y\n1,2\n".encode("utf-16"), encoding="utf-16").data.y.item() == 2
    assert read("x:y\n1:2\n", separator=":").data.y.item() == 2
    assert read("x,y\n1,2\nbad\n3,4\n5,6\n", lines="2,4-").data.x.tolist() == [1, 3, 5]
    dated = read("x,y\n01/02/2024,1\n01/03/2024,2\n", date_format="%d/%m/%Y")
    assert dated.data.x.tolist() == [0, 29]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y"])
def test_dates_count_days(read, form):
    days = [datetime.date(2024, 2, 1), datetime.date(2024, 1, 15)]
    table = read("x,y\n" + "".join(f"{day.strftime(form)},yes\n" for day in days))
    assert table.data.to_numpy().tolist() == [[17, 1], [0, 1]]
    assert "since 2024-01-15" in table.notes[0]


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4),
    st.sampled_from([(",", "."), ("\t", "."), (" ", "."), (";", ","), ("\t", ",")]),
)
def test_floats_come_back_bit_for_bit(tmp_path_factory, values, marks):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    pd.DataFrame({"x": 0.5, "y": values}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert read_table(path, ["x", "y"]).data.y.tolist() == values


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_excel(tmp_path):
    rows = [["Run 7"], [], [None, "X", "y"], [None, 0.5, "1234.5"], [], [None, 2, -3.25]]
    path = workbook(tmp_path / "a.XLSX", about=[["x", "is time"]], run=[*rows, [None, 10, 0.002]])
    data = read_table(path, ["x", "y"]).data
    assert data.to_numpy().tolist() == EXPECTED
    assert data.index.tolist() == [4, 6, 7]

    path = workbook(tmp_path / "b.xlsx", one=rows, two=[["x", "y"], [1, 1.234], [2, "0,5"]])
    with pytest.raises(TableError, match=r"'one', 'two'.*--sheet"):
        read_table(path, ["x", "y"])
    with pytest.raises(TableError, match="Row 3, column 'y': '0,5'"):
        read_table(path, ["x", "y"], Layout(sheet="two"))
    with pytest.raises(TableError, match="Did you mean 'one'"):
        read_table(path, ["x", "y"], Layout(sheet="One"))


def test_parquet(tmp_path):
    columns = {
        "x": pd.array([1, None, 3], "Int64"),
        "y": ["0.5", None, "2"],
        "t": pd.to_datetime(["2024-01-01 00:00", "2024-01-02 12:00", None], utc=True),
        "b": [True, False, True],
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    expected = [[1, 0.5, 0, 1], [np.nan, np.nan, 1.5, 0], [3, 2, np.nan, 1]]
    np.testing.assert_array_equal(read_table(tmp_path / "a.parquet", "xytb").data, expected)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "xls"])
def test_a_file_that_is_not_what_it_says(read, suffix):
    with pytest.raises(TableError, match=r"not .*readable|cannot be read"):
        read("x,y\n1,2\n", name=f"data.{suffix}")


def test_a_name_without_a_column_may_lack_a_start(tmp_path):
    (tmp_path / "a.csv").write_text("X,y\n1,2\n")
    formula = parse("y ~ a*sin(pi*x) + b")
    assert list(read_for(formula, "ab", tmp_path / "a.csv").data) == ["y", "x"]
    with pytest.raises(FormulaError, match="'b' in the formula is neither"):
        read_for(formula, "a", tmp_path / "a.csv")
