"""Which files a corpus has, and the table that gives them metadata."""

import json
import unicodedata

import openpyxl
import pytest
from readings import reading, saved

from bertspace import InputError

BOOKS = {"books/early/Emma.txt": "Go.", "books/late/café.txt": "Stop.", "books/late/notes.md": "Mine."}
YEARS = [{"year": 1815}, {"year": 1900}]


@pytest.fixture
def folder(tmp_path):
    return saved(tmp_path, BOOKS)


@pytest.mark.parametrize(
    ("include", "names"),
    [
        ("*.TXT", ["early/Emma.txt", "late/café.txt"]),
        ("**/*.txt", ["early/Emma.txt", "late/café.txt"]),
        ("late/*", ["late/café.txt", "late/notes.md"]),
        (["emma.txt", "*.md"], ["early/Emma.txt", "late/notes.md"]),
    ],
)
def test_include_picks_files_within_a_folder(folder, include, names):
    found = reading(folder / "books", include=include)
    assert found.names == names and found.notes == ["books: --include takes 2 files, and leaves out 1."]


@pytest.mark.parametrize("pattern", ["books/*/*.txt", "**/*.txt"])
def test_a_pattern_gives_what_a_shell_would(folder, pattern):
    by_name = reading(*(folder / name for name in list(BOOKS)[:2]))
    assert reading(folder / pattern).corpus.fingerprint == by_name.corpus.fingerprint


def test_a_file_with_brackets_in_its_name_is_no_pattern(tmp_path):
    assert reading(saved(tmp_path, {"a[1].txt": "Go.", "a1.txt": "Stop."}) / "a[1].txt").texts == ["Go."]


@pytest.mark.parametrize(
    ("name", "include", "cause"),
    [
        ("books", "mma.txt", "has no file that matches --include mma.txt"),
        ("books/*.pdf", None, "none matches it as a pattern"),
        ("books/early/Emma.txt", "*.txt", "the corpus has no folder"),
    ],
)
def test_picking_nothing_is_refused(folder, name, include, cause):
    with pytest.raises(InputError, match=cause):
        reading(folder / name, include=include)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", "file,year\nEmma.txt,1815\ncafé.txt,1900\n"),
        ("m.csv", "My books\n\nYear;File name\n1900;late\\café.txt\n1815;early\\Emma.txt\n".encode("cp1252")),
        ("m.tsv", unicodedata.normalize("NFD", "novel\tyear\nemma\t1815\nCafé\t1900\n")),
        (
            "m.json",
            json.dumps([{"path": "./books/early/Emma.txt", "year": 1815}, {"path": "café", "year": 1900}]),
        ),
        ("m.xlsx", None),
    ],
)
def test_a_table_gives_files_their_metadata(folder, name, content):
    if content:
        saved(folder, {name: content})
    else:
        book = openpyxl.Workbook()
        for row in (["file", "year"], ["Emma.txt", 1815], ["café.txt", 1900]):
            book.active.append(row)
        book.save(folder / name)
    found = reading(folder / "books", include="*.txt", metadata=folder / name)
    assert json.dumps(found.metadata) == json.dumps(YEARS)
    assert found.corpus.fingerprint != reading(folder / "books", include="*.txt").corpus.fingerprint


def test_the_table_is_no_part_of_the_corpus_and_what_does_not_match_is_told(folder):
    saved(folder, {"books/m.csv": "file,year\nEmma,1815\ncafé,1900\nUlysses,1922\n"})
    found = reading(folder / "books", metadata=folder / "books/m.csv")
    assert found.metadata == [*YEARS, {}]
    assert found.notes == [
        "m.csv: 1 row names no file of the corpus, such as 'Ulysses' at line 4.",
        "Warning: 1 file has no row in m.csv: late/notes.md.",
    ]


def test_records_keep_their_own_fields_unless_the_table_has_a_value(tmp_path):
    saved(tmp_path, {"a.csv": "text,year,genre\nGo.,1,play\n", "m.csv": "file,year,genre\na.csv,2,\n"})
    found = reading(tmp_path / "a.csv", metadata=tmp_path / "m.csv")
    assert found.metadata == [{"year": 2, "genre": "play"}]
    assert found.notes == ["a.csv: --metadata replaces its own year."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,year\nEmma.txt,1815\n", "line 2: 'Emma.txt' could be early/Emma.txt and late/Emma.txt"),
        ("file,year\ncafé,1\ncafé.txt,2\n", "line 3: late/café.txt has a row at line 2 too"),
        ("title,year\nUlysses,1922\n", "no column names the corpus's files.*'title', 'year'"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused(folder, content, cause):
    saved(folder, {"m.csv": content, "books/late/Emma.txt": "Again."})
    with pytest.raises(InputError, match=f"m.csv.*{cause}"):
        reading(folder / "books", metadata=folder / "m.csv")


def test_a_run_in_a_subfolder_is_left_out_and_what_goes_with_it_is_told(folder):
    saved(folder, {"books/late/.bertspace": "", "books/late/views.sql": "--", "books/run/.bertspace": ""})
    found = reading(folder / "books")
    assert found.names == ["early/Emma.txt"] and len(found.notes) == 1
    assert found.notes[0].startswith("Passed over the run late, and with it café.txt.")
