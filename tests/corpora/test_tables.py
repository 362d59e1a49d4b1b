"""Finding the table in a file: formats, damage and limits."""

import re
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stimulus_files import FORMATS, save

from metaphorlib import MetaphorlibError
from metaphorlib.corpora import formats
from metaphorlib.corpora.tables import read_table

ROWS = [["set", "text"], ["1", "Oak is a wood."], ["2", "Café life is a stage."]]
CELLS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def read(path, encoding=None):
    return read_table(path, encoding, layouts=[["set", "text"]])


def cells(path, encoding=None):
    return [row.cells for row in read(path, encoding).rows]


def refusal(path, encoding=None):
    with pytest.raises(MetaphorlibError) as error:
        read(path, encoding)
    return str(error.value)


def rewrite_sheet(path, pattern, replacement):
    """Change a workbook's XML into what another program would have written."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet], changes = re.subn(pattern, replacement, parts[sheet])
    assert changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
def test_rows_are_numbered_as_in_a_spreadsheet_and_keep_their_line_breaks(tmp_path, ending):
    rows = [["A title"], [], ["Set", "Text", "My idea"], ["1", "a\r\nb", " c "], ["", ""], ["2", "d"]]
    assert read(save(tmp_path / f"t.{ending}", rows)).rows == [
        (4, {"set": "1", "text": "a\nb", "my_idea": "c"}),
        (6, {"set": "2", "text": "d", "my_idea": ""}),
    ]


def test_json_lines_are_numbered_by_line_and_keep_the_spelling_of_numbers(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text(
        '{"set": 1.10, "text": null}\n\n{"Text": "a\u2028b", "SET": 7}\n{"set": 8, "text": NaN}', "utf-8"
    )
    assert read(path).rows == [
        (1, {"set": "1.10", "text": ""}),
        (3, {"set": "7", "text": "a\u2028b"}),
        (4, {"set": "8", "text": ""}),
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("ending", ["csv", "txt", "jsonl"])
def test_another_encoding_is_read_only_when_it_is_named(tmp_path, ending, encoding):
    path = save(tmp_path / f"t.{ending}", ROWS, encoding)
    assert "--encoding" in refusal(path)
    assert cells(path, encoding) == CELLS


def test_an_unknown_encoding_is_refused(tmp_path):
    assert "Unknown encoding 'ansi-ish'" in refusal(save(tmp_path / "t.csv", ROWS), "ansi-ish")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.jsonl", "\n", "is empty"),
        ("t.csv", "set,text\n,\n", "no rows under it"),
        ("t.csv", "1,Oak\n2,Elm\n", "no header"),
        ("t.csv", "set,text,Text\n1,a,b\n", "more than one column for 'text'"),
        ("t.csv", "set,text\n1,a\n2,Well, well\n", "Row 3: it has 3 cells and the header has 2"),
        ("t.csv", "set,text\n1,Well, well\n", "Row 2: it has 3 cells and the header has 2"),
        ("t.csv", "set,text,note\n1,a,\n2,Well, well,\n", "Row 3: it has 4 cells and the header has 3"),
        ("t.csv", 'set,text\n1,"Oak\n2,Elm\n', "row 2: a cell opens with a quotation mark"),
        ("t.tsv", 'set\ttext\n1\t"Oak" is a word\n', "row 2: a cell opens with a quotation mark"),
        ("t.csv", "1,a,x\n2,b,x\nset,text,note\n3,c,x\n", "full rows above its header in row 3"),
        ("t.jsonl", '[{"set": 1, "text": "a"}]', "row 1: this is not a JSON object"),
        ("t.jsonl", '{"set": 1, "text": "a"}\n{"set": 2, "te', "row 2: this is not a JSON object"),
        ("t.jsonl", '{"set": 1, "text": "a", "text": "b"}', "Row 1: a key is repeated"),
        ("t.jsonl", '{"set": 1, "text": ["a", "b"]}', "Row 1: 'text' holds a list"),
        ("t.json", '[{"set": 1, "text": "a"},\n]', "t.json is not valid JSON"),
        ("t.json", '{\n"rows": []\n}', "has no list of 'examples'"),
        ("t.xlsx", "set,text\n1,a\n", "cannot be read as an XLSX workbook"),
        ("t.xls", "", "give a .csv, .tsv, .xlsx or .jsonl file"),
    ],
)
def test_a_file_that_is_not_a_clear_table_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in refusal(tmp_path / name)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    assert "No such file" in refusal(tmp_path / "t.csv")
    (tmp_path / "t.csv").mkdir()
    assert "Cannot read" in refusal(tmp_path / "t.csv")


def test_workbook_cells_are_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in [["set", "text"], [7, True], [2.0, 0.1 + 0.2], [3, "a_x000D_\nb"]]:
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert [list(row.values()) for row in cells(tmp_path / "t.xlsx")] == [
        ["007", "TRUE"],
        ["2", "0.3"],
        ["3", "a\nb"],
    ]


def test_a_formula_gives_its_saved_result_and_is_refused_without_one(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [["set", "text"], [1, "a"], [], [2, '=B2&"b"'], ['=""', '=""']]:
        book.active.append(row)
    book.save(path)
    assert "Row 4: 'text' holds a list, or a formula with no saved result" in refusal(path)
    rewrite_sheet(path, rb"><f>", b' t="str"><f>')
    rewrite_sheet(path, rb'(b"</f>)(<v ?/>|<v></v>)', rb"\1<v>ab</v>")
    assert read(path).rows == [(2, {"set": "1", "text": "a"}), (4, {"set": "2", "text": "ab"})]


def test_a_workbook_that_misstates_its_size_is_read_whole(tmp_path):
    path = save(tmp_path / "t.xlsx", ROWS)
    rewrite_sheet(path, rb'ref="A1:B3"', b'ref="A1:B2"')
    assert cells(path) == CELLS


def test_the_one_visible_sheet_with_a_table_is_read(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes on the norming study"])
    for title, rows in [("Pilot", ROWS[:2]), ("Final", ROWS)]:
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    assert "more than one sheet (Pilot, Final)" in refusal(path)
    book["Pilot"].sheet_state = "hidden"
    book.save(path)
    assert cells(path) == CELLS


@pytest.mark.parametrize("ending", FORMATS)
def test_the_limit_on_rows_is_exact(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(formats, "MAX_ROWS", 2)
    assert cells(save(tmp_path / f"t.{ending}", ROWS)) == CELLS
    assert "limit of 2 rows" in refusal(save(tmp_path / f"t.{ending}", [*ROWS, ["3", "c"]]))


def test_an_oversized_workbook_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.delattr(openpyxl, "load_workbook")
    path = save(tmp_path / "t.xlsx", ROWS)
    rewrite_sheet(path, rb"</sheetData>", b"<row><c><v>1</v></c></row>" * 51_000 + b"</sheetData>")
    assert "limit of 50,000 rows" in refusal(path)
    monkeypatch.setattr(formats, "MAX_UNPACKED_MEGABYTES", 1)
    assert "limit of 1 MB when unpacked" in refusal(path)


@pytest.mark.parametrize("ending", FORMATS)
def test_too_large_or_too_wide_a_file_is_refused(tmp_path, ending):
    path = tmp_path / f"t.{ending}"
    with path.open("wb") as file:
        file.truncate(20_000_001)
    assert "limit of 20 MB" in refusal(path)
    extra = [f"c{number}" for number in range(999)]
    assert "limit of 1,000 columns" in refusal(save(path, [row + extra for row in ROWS]))


def test_a_stray_cell_far_to_the_right_is_named_before_any_row_is_parsed(tmp_path, monkeypatch):
    book = openpyxl.load_workbook(path := save(tmp_path / "t.xlsx", ROWS))
    book.active["XFD9"] = "stray"
    book.save(path)
    monkeypatch.delattr(formats, "_sheet_rows")
    assert "limit of 1,000 columns, at cell XFD9" in refusal(path)


def test_a_huge_cell_is_refused(tmp_path):
    assert "row 4: a cell is over the limit" in refusal(
        save(tmp_path / "t.csv", [*ROWS, ["3", "a" * 200_000]])
    )


@given(st.data())
def test_a_damaged_workbook_is_read_right_or_refused(tmp_path_factory, data):
    path = save(tmp_path_factory.getbasetemp() / "damaged.xlsx", ROWS)
    content = bytearray(path.read_bytes())
    content[int(data.draw(st.floats(0, 1, exclude_max=True)) * len(content))] ^= 0xFF
    path.write_bytes(content)
    try:
        assert cells(path) == CELLS
    except MetaphorlibError as error:
        assert "damaged.xlsx" in str(error)
