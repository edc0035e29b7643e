"""Records with a marked target."""

import csv
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from readings import reading, reading_of

from bertspace import InputError
from bertspace.inputs.corpus.readers.records import marked_sentence

AROUND = st.text("ab \t\n\u00a0é😀\u0301\u00ad.", max_size=12)


def targets(found):
    return [sentence.text[slice(*sentence.target)] for sentence in found.sentences]


@given(AROUND, st.sampled_from(["X", " Xe\u0301 ", "X \n X"]), AROUND)
def test_a_span_survives_normalisation(before, target, after):
    text = f"{before}{target},{after}"
    sentence = marked_sentence(text, f"{len(before)}:{len(before) + len(target)}", "here")
    start, end = sentence.target
    assert sentence.text[start:end] == unicodedata.normalize("NFC", " ".join(target.split()))
    assert start == sentence.text.index("X")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'text\tspan\n  "A  bank. A bank."\t14:18\n'),
        ("a.csv", 'text,span\n"  ""A  bank. A bank.""",14:18\n'),
        ("a.jsonl", json.dumps({"text": '  "A  bank. A bank."', "span": [14, 18]})),
    ],
)
def test_a_record_is_not_split_and_its_span_counts_from_the_start_of_its_cell(tmp_path, name, content):
    (sentence,) = reading_of(tmp_path, name, content, span_column="span").sentences
    assert (sentence.text, sentence.target) == ('"A bank. A bank."', (11, 15))


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ("", "is missing"),
        ("2", "must be START:END"),
        ("02:06:00", "must be START:END"),
        ("4:2", "marks nothing"),
        ("2:99", "marks nothing in a text of 8"),
        ("1:2", "only white space"),
        ("2:6", "parts a letter from its accent"),
    ],
)
def test_a_bad_span_is_refused_with_its_line(tmp_path, span, cause):
    with pytest.raises(InputError, match=f"a.csv, line 3: the span .*{cause}"):
        reading_of(tmp_path, "a.csv", f"text,span\nGo.,0:2\nA cafe\u0301.,{span}\n", span_column="span")


def test_spans_that_are_off_by_one_are_a_warning(tmp_path):
    found = reading_of(tmp_path, "a.csv", "text,span\nA bank.,2:5\n", span_column="span")
    assert found.notes[0].startswith("Warning: a.csv: 1 target begins or ends within a word: 'ban' at line 2")


def test_a_span_column_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(InputError, match="no column called 'where'.*'text', 'span'.*--span-column"):
        reading_of(tmp_path, "a.csv", "text,span\nA bank.,2:6\n", span_column="where")
    with pytest.raises(InputError, match="a.txt: is read as text, but --span-column is for tables"):
        reading_of(tmp_path, "a.txt", "A bank.", span_column="span")


def test_every_use_in_dwug_has_the_target_that_its_file_marks(public_data):
    expected = []
    for path in sorted(public_data.glob("dwug_en/data/*/uses.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                start, end = map(int, row["indexes_target_token"].split(":"))
                expected.append((row["context"][start:end], " ".join(row["context"].split()), row["lemma"]))
    found = reading(public_data / "dwug_en", include="uses.csv", span_column="indexes_target_token")
    lemmas = [one["lemma"] for one in found.metadata]
    assert len(expected) == 9107 and list(zip(targets(found), found.texts, lemmas, strict=True)) == expected
