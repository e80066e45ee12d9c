import csv
import datetime

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hbkit.tables import TableError, read_text, text
from hbkit.tables.text import as_text

ROSTER = [["id", "name"], ["007", "Müller, Zoë"], ["12", "O’Neil"]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_separators_and_encodings(tmp_path, encoding, delimiter):
    rows = [["Class of 2027"], [], *ROSTER]
    table = read_text(write(tmp_path / "r.csv", rows, encoding, delimiter=delimiter))
    assert [table.header, *table.rows] == ROSTER
    assert (table.lines, table.preamble) == ([4, 5], [["Class of 2027"]])
    assert table.column("ID") == ["007", "12"]


def test_a_named_encoding(tmp_path):
    path = write(tmp_path / "r.csv", [["id", "name"], ["1", "Иван"]], "cp1251")
    assert read_text(path, encoding="cp1251").rows == [["1", "Иван"]]
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(TableError, match=wrong):
            read_text(path, encoding=wrong)


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    rows=st.lists(st.lists(st.text(',;\t|"\n é−x1'), min_size=2, max_size=2), max_size=5),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_cells_survive(tmp_path, rows, delimiter):
    path = write(tmp_path / "t.csv", [["id", "name"], *rows], delimiter=delimiter)
    stripped = [[cell.strip() for cell in row] for row in rows]
    assert read_text(path, is_header=lambda cells: "id" in cells).rows == [*filter(any, stripped)]


def test_the_header_test_finds_the_sheet(tmp_path):
    path = workbook(tmp_path / "r.xlsx", About=[["a", "b"]] * 9, First=ROSTER, Second=ROSTER[:2])
    table = read_text(path, is_header=lambda cells: "id" in cells)
    assert (table.sheet, table.other_sheets, table.rows) == ("First", ("Second",), ROSTER[1:])
    assert read_text(path, sheet="second").rows == ROSTER[1:2]
    with pytest.raises(TableError, match="the sheets are 'About', 'First', 'Second'"):
        read_text(path, sheet="Third")


def test_workbook_ids_look_as_they_do_in_the_spreadsheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id"], [7], [20270001.0], [datetime.date(2025, 3, 1)]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "r.xlsx")
    assert read_text(tmp_path / "r.xlsx").column("id") == ["007", "20270001", "2025-03-01"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b'id,name\n1,"Ann\n2,Bo\n3,Cy\n', "line 2 has an unclosed quotation mark"),
        (b'id,name\n1,"Ann\n2,"Bo\n', "line 2 has an unclosed quotation mark"),
        (b'id,name\n1,Ann\n2,"Bo', "line 3 has an unclosed quotation mark"),
        (b"id,name\n1,Ann\n2,Lee, Bo\n", "line 3 has 3 cells but the header has 2"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0 old", "save it as xlsx or CSV"),
        (b"\x89PNG\r\n" + bytes(range(256)) + bytes(100), "neither text nor"),
    ],
)
def test_broken_files(tmp_path, content, message):
    (tmp_path / "r.csv").write_bytes(content)
    with pytest.raises(TableError, match=f"r.csv: .*{message}"):
        read_text(tmp_path / "r.csv", is_header=lambda cells: "id" in cells)


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(TableError, match="No such file"):
        read_text(tmp_path / "none.csv")
    monkeypatch.setattr(text, "MAX_ROWS", 5)
    for path in (
        write(tmp_path / "r.csv", ROSTER * 3),
        workbook(tmp_path / "r.xlsx", S=ROSTER * 3),
    ):
        with pytest.raises(TableError, match="past the limit"):
            read_text(path)


def test_formulas_become_text():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1"]
    assert [as_text(cell) for cell in cells] == [f"'{cell}" for cell in cells]
    assert [as_text(cell) for cell in ("Ann", "-3", "")] == ["Ann", "-3", ""]


def test_many_columns_are_refused_and_short_rows_take_no_room(tmp_path):
    def wide(count):
        header = ["yi", "sei", *(f"c{i}" for i in range(count))]
        return write(tmp_path / "w.csv", [header, *([i, 1] for i in range(30_000))])

    with pytest.raises(TableError, match="2,000 columns"):
        read_text(wide(16_000))
    assert sum(map(len, read_text(wide(1_900), strict=False).cells.values())) == 2 * 30_000
    with pytest.raises(TableError, match=r"limit of .* cells"):
        read_text(wide(1_900))
