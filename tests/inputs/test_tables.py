"""Tables in CSV files and workbooks: their header, and their cells."""

import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertspace.errors import InputError
from bertspace.inputs.benchmarks.sense_counts import read_sense_counts
from bertspace.inputs.benchmarks.similarity_sets import read_word_pairs
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.inputs.probes.lexicon import open_lexicon
from bertspace.inputs.probes.probe_files import open_probes
from bertspace.inputs.text.delimited import open_table
from bertspace.inputs.text.workbook import MAX_WORKBOOK_BYTES, is_workbook


def read(path, names=("text", "body"), notes=None, **options):
    with open_table(path, names, note=None if notes is None else notes.append, **options) as table:
        return [table.columns, *(row.cells for row in table.rows)]


def saved(folder, content):
    (folder / "a.csv").write_text(content, encoding="utf-8", newline="")
    return folder / "a.csv"


def workbook(folder, name="a.xlsx", hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / name)
    return folder / name


@pytest.mark.parametrize(
    "rows",
    [
        [("id", "type", "message"), ("1", "text", "Hello there."), ("2", "text", "Good night.")],
        [("type", "message"), ("image", "Look."), ("Text", "Hello there."), ("image", "And this.")],
        [("user", "message"), ("ann", "text"), ("bob", "Good night.")],
        [("", "part", "line"), ("0", "body", "Hello there.")],
        [("part", "1850", "1900"), ("body", "3", "4")],
        [("id", "message"), ("a", "Send me a picture, text, or call."), ("b", "Good night.")],
        [("message",), ("Hello there.",), ("text",), ("Good night.",)],
    ],
)
def test_a_cell_that_reads_like_a_columns_name_is_data(tmp_path, rows):
    for separator in ",\t;":
        csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
        assert read(saved(tmp_path, text.getvalue())) == rows
    assert read(workbook(tmp_path, one=rows)) == rows


@pytest.mark.parametrize(
    "title",
    ["My corpus\n", "Text,\n", "Author,Ann\n\n", "Author:,Ann\n", "Exported,2024-01-02\n", "Rows,2\n"],
)
def test_a_title_is_not_the_header(tmp_path, title):
    path = saved(tmp_path, title + "genre,text\nnovel,Go.\nnews,Stop.\n")
    assert read(path, notes=(notes := [])) == [("genre", "text"), ("novel", "Go."), ("news", "Stop.")]
    assert "passed over 1 line above the header" in notes[0]


CELLS = st.text(' a,;|"\t\n', max_size=6).map(lambda text: text[:3] + "b" + text[3:])


@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(",;\t|"), st.sampled_from([0, 1, 2]))
def test_what_the_csv_module_writes_comes_back_exactly(tmp_path_factory, cells, separator, quoting):
    rows = [("id", "text", "span"), *((str(at), cell, "1:2") for at, cell in enumerate(cells))]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    path = saved(tmp_path_factory.getbasetemp(), text.getvalue())
    assert read(path, strip=False) == rows


def test_quotation_marks_around_a_whole_cell_of_plain_tsv_count_in_offsets(tmp_path):
    cells = ['"Mind the bank."', "  The bank shut. ", '"Go, then."']
    path = saved(tmp_path, "text\tspan\n" + "".join(f"{cell}\t1:2\n" for cell in cells))
    assert [row[0] for row in read(path, strip=False)[1:]] == cells
    from_excel = saved(tmp_path, 'text\tspan\n"Go, then."\t1:2\nGo.\t1:2\n')
    assert [row[0] for row in read(from_excel, strip=False)[1:]] == ["Go, then.", "Go."]


def test_every_dwug_context_comes_through_exactly(public_data):
    count = 0
    for path in (public_data / "dwug_en/data").glob("*/uses.csv"):
        lines = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        assert read(path, ["context"], strip=False) == [tuple(line.split("\t")) for line in lines]
        count += len(lines) - 1
    assert count == 9107


def test_a_workbooks_cells_are_the_text_that_a_user_sees(tmp_path):
    values = [
        1850,
        0.1 + 0.2,
        "007",
        True,
        datetime.date(1950, 3, 4),
        datetime.datetime(2020, 1, 2, 3, 4),
        None,
    ]
    rows = [[], [None, "My letters"], [None, "text", *"abcdefg"], [], [None, " Go.\nNow. ", *values]]
    path = workbook(tmp_path, letters=rows)
    with open_table(path, ["text"], strip=False) as table:
        (row,) = table.rows
    assert (table.columns, row.line) == (("text", *"abcdefg"), 5)
    assert row.cells == (" Go.\nNow. ", "1850", "0.3", "007", "TRUE", "1950-03-04", "2020-01-02T03:04:00", "")


def test_an_opendocument_sheet(tmp_path):
    def row(text, number):
        return (
            f'<table:table-row><table:table-cell office:value-type="string"><text:p>{text}</text:p>'
            f'</table:table-cell><table:table-cell office:value-type="float" office:value="{number}"/>'
            "</table:table-row>"
        )

    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f'<table:table table:name="s">{row("text", 1)}{row("Go.", 2.5)}</table:table>'
        )
    assert read(tmp_path / "a") == [("text", "1"), ("Go.", "2.5")]


def test_no_sheet_is_passed_over_in_silence(tmp_path):
    table, other = [("id", "text"), ("1", "Go.")], [("id", "text"), ("2", "Stop.")]
    path = workbook(tmp_path, about=[("By", "Ann"), ("In", "Leeds")], empty=[], data=table)
    assert read(path, notes=(notes := [])) == table
    assert notes == ["a.xlsx: read the sheet 'data', and passed over 'about'."]
    with pytest.raises(InputError, match="more than one sheet could be the table: 'one', 'two'"):
        read(workbook(tmp_path, one=other, two=table))
    assert read(workbook(tmp_path, hidden=["old"], old=other, new=table), notes=notes) == table
    assert "passed over 'old'" in notes[1]


def test_what_a_workbook_cannot_give_is_told(tmp_path):
    path = workbook(tmp_path, one=[("day", "text"), (datetime.date(1850, 1, 2), "Go."), (None, "Stop.")])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("A2:A3")
    book.save(path)
    read(path, notes=(notes := []))
    assert "merged across rows, as in row 2" in notes[0]
    assert "row 2 reads 00:00:00. If that is a date before 1900" in notes[1]


def test_a_workbook_is_known_by_name_and_content(tmp_path):
    assert is_workbook(workbook(tmp_path, "no-suffix", one=[["text"]]))
    (tmp_path / "text.xls").write_text("text\nGo.\n")
    assert read(tmp_path / "text.xls") == [("text",), ("Go.",)]
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", "")
    with pytest.raises(InputError, match="a.docx: not a text file. It is a zip archive"):
        read(tmp_path / "a.docx")


def test_an_empty_or_damaged_workbook_is_refused(tmp_path):
    with pytest.raises(InputError, match="a.xlsx: the workbook is empty"):
        read(path := workbook(tmp_path, one=[]))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="a.xlsx: the workbook cannot be read"):
        read(path)


def test_a_workbook_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    with zipfile.ZipFile(path := workbook(tmp_path, one=[["text"]]), "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", "")
        archive.filelist[-1].file_size = MAX_WORKBOOK_BYTES
    with pytest.raises(InputError, match="a.xlsx: the workbook unpacks to .* the limit is 500,000,000"):
        read(path)


def test_every_table_that_users_fill_in_may_be_a_workbook(tmp_path):
    def file(*rows):
        return str(workbook(tmp_path, one=rows))

    pairs = read_word_pairs(file(["My pairs"], ["bank", "river", 7.5], ["owl", "bat", None]), print, "cp1251")
    assert (pairs.name, pairs.first, pairs.second, pairs.scores) == ("a", ("bank",), ("river",), (7.5,))
    assert read_sense_counts(file(["word", "senses"], ["bank", 18]), ["bank"], print).counts == {"bank": 18}
    path = file(["sentence", "focus", "focus_index"], ["It is in a box in Spain.", "in", 5])
    assert open_probes([path], print).probes[0].focus_span == (15, 17)
    lexicon = open_lexicon([file(["focus", "word", "sense"], ["in", 1850, "time"])], print, built_in=False)
    assert lexicon.judge("in", "1850").senses == {"time"}


def test_a_table_pasted_from_markdown_and_metadata_with_no_break_spaces(tmp_path):
    (tmp_path / "a.csv").write_text("```csv\ntext,year\nIt rained.,1900\n```\n")
    (tmp_path / "m.csv").write_text("file,author\na.csv,Jane\xa0Austen\n", encoding="utf-8")
    corpus = open_corpus([str(tmp_path / "a.csv")], ReadOptions(metadata=tmp_path / "m.csv"))
    found = [(one.metadata, [each.text for each in one.sentences]) for one in corpus.documents(print)]
    assert found == [({"year": 1900, "author": "Jane Austen"}, ["It rained."])]
