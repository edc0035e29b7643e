"""Bytes to text: encodings, line ends and word lists."""

import gzip
import tracemalloc

import chardet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertspace.errors import InputError
from bertspace.inputs.text.decoding import first_line, numbered_lines, open_text, text_encoding
from bertspace.inputs.text.matching import read_word_list

PLAIN = "The heron waits by the river.\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.txt"


def read(path, content, encoding=None):
    path.write_bytes(content)
    notes = []
    with open_text(path, encoding, notes.append) as text:
        return "".join(line for _, line in numbered_lines(text, path)), notes


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings_line_ends_and_gzip_give_the_same_text(path, codec, end):
    text = "A heading\n\nThe naïve owl crossed the café’s\nroof. “It slept,” she said.\n"
    content = text.replace("\n", end).encode(codec)
    for saved in (content, gzip.compress(content)):
        found, notes = read(path, saved)
        assert found == text
        assert len(notes) == (codec == "cp1252")


@given(
    st.integers(8180, 8195), st.lists(st.sampled_from(["a", "é", "\r\r\n", "\r\n", "\n", "\ra"]), max_size=8)
)
def test_a_line_end_may_lie_across_two_reads(tmp_path_factory, start, parts):
    path = tmp_path_factory.getbasetemp() / "line-ends.txt"
    expected = "".join({"\r\r\n": "\n", "\r\n": "\n", "\ra": "\na"}.get(part, part) for part in parts)
    path.write_bytes(("x" * start + "".join(parts)).encode())
    with open_text(path, "utf-8") as text:
        assert "".join(line for _, line in numbered_lines(text, path)) == "x" * start + expected


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [
        ("1,The café wasn’t open.\n2,“Naïve” he thought.\n", "mac-roman", "mac-roman"),
        ("Der Fluß war groß… und schön. „Zu groß“, sagte sie.\n", "cp1252", "Windows-1252"),
        ("It wasn’t open.\n", "cp1252", "Windows-1252"),
        ("El niño comió por la mañana.\n", "latin-1", "Windows-1252"),
        ("Сова спала на ветке.\n", "cp1251", "Windows-1251"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.\n", "cp1250", "Windows-1250"),
        ("川の近くに古い水車小屋があります。\n", "shift_jis", "cp932"),
    ],
)
def test_another_encoding_is_guessed_and_the_guess_is_shown(path, text, codec, name):
    found, (note,) = read(path, text.encode(codec))
    assert found == text
    assert note.startswith(f"a.txt: not UTF-8 (line 1), so read as {name}, which is a guess: '{text[:10]}")


@pytest.mark.parametrize("word", ["naïve", "Brontë", "20°C", "Zürich", "rôle", "Cæsar", "£5", "it’s"])
def test_english_with_one_accent_is_read_as_western(path, word):
    text = f"{PLAIN * 3}She wrote {word} on the wall.\n{PLAIN}"
    assert read(path, text.encode("cp1252"))[0] == text


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_a_first_accent_may_come_very_late_and_memory_stays_flat(path, codec):
    last = "Où est la crème brûlée?\n"
    read(path, last.encode(codec))  # chardet loads its tables once
    path.write_bytes((PLAIN * 150_000 + last).encode(codec))
    tracemalloc.start()
    with open_text(path) as text:
        found = [line for line in text if line != PLAIN]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [last]
    assert peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    "text", ["see ~{<:Ky2;S{~} and +AGEAYgBj-", "The end.\x1a", PLAIN * 9 + "\0", "\x1b[1mcafé\x1b[0m"]
)
def test_valid_utf8_is_read_as_utf8(path, text):
    assert read(path, text.encode()) == (text, [])


def test_a_damaged_byte_in_utf8_is_refused_with_its_line(path):
    with pytest.raises(InputError, match="a.txt, line 3001: bytes that are not valid UTF-8"):
        read(path, "A café.\n".encode() * 3000 + b"A caf\xe9.\n")


def test_damage_so_early_that_it_misleads_the_guess_is_told_with_its_line(path):
    content = "A café.\nFine.\n".encode() + b"A caf\xe9.\n"
    found, (note,) = read(path, content)
    assert "not UTF-8 (line 3)" in note
    assert found.splitlines()[0] in note
    with pytest.raises(InputError, match="a.txt, line 3: bytes that are not valid UTF-8"):
        read(path, content, "utf-8")


def test_a_named_encoding_always_wins(path):
    assert read(path, "café".encode(), "latin-1") == ("cafÃ©", [])
    assert read(path, "ёж".encode("cp866"), "cp866") == ("ёж", [])
    assert read(path, "café".encode("utf-8-sig"), "UTF8") == ("café", [])
    assert read(path, "\ufeffcafé".encode("utf-16-be"), "utf-16-be") == ("café", [])


def test_a_file_is_detected_once_and_again_when_it_changes(path, monkeypatch):
    calls, detect = [], chardet.detect
    monkeypatch.setattr(chardet, "detect", lambda *a, **k: calls.append(1) or detect(*a, **k))
    read(path, "Сова спала на ветке.".encode("cp1251"))
    assert (first_line(path), text_encoding(path), len(calls)) == ("Сова спала на ветке.", "cp1251", 1)
    assert read(path, "Сова спала на ветке.".encode("koi8-r"))[0] == "Сова спала на ветке."


def test_a_word_list_takes_an_encoding_and_tells_a_guess(path):
    path.write_bytes("сова\nветка\n\nрека\nсова\n".encode("cp1251"))
    notes = []
    assert read_word_list(str(path), "cp1251", notes.append) == [["сова"], ["ветка"], ["река"], ["сова"]]
    assert not notes
    assert read_word_list(str(path), None, notes.append) == [["сова"], ["ветка"], ["река"], ["сова"]]
    assert "Windows-1251" in notes[0]
