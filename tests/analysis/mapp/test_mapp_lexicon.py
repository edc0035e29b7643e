"""Sense judgement, and the sheet that people fill in."""

import csv
import io

import pytest

from bertspace.analysis.mapp.results import verdict_on
from bertspace.errors import InputError
from bertspace.inputs.probes.lexicon import SHEET_COLUMNS, Question, open_lexicon, question_rows
from bertspace.inputs.probes.probe_files import open_probes
from bertspace.report.spreadsheets import csv_bytes


@pytest.fixture(scope="module")
def built_in():
    return open_lexicon([], print)


def lexicon_of(tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text, encoding="utf-8")
    return open_lexicon([str(tmp_path / f"{n}.csv") for n in range(len(texts))], print, built_in=False)


@pytest.mark.parametrize(
    ("focus", "word", "wanted", "expected"),
    [
        ("on", "Friday", ["temporal"], ("temporal", "correct")),
        ("On", "friday", ["locative"], ("temporal", "wrong")),
        ("on", "fire", ["temporal"], ("neither", "wrong")),
        ("on", "Zzyzx", ["temporal"], ("unjudged", "unjudged")),
        ("with", "Joy", ["feeling"], ("accompanier", "wrong")),
        ("with", "joy", ["feeling"], ("feeling", "correct")),
        ("in", "London", ["manner"], ("locative", "unjudged")),
        ("in", "progress", ["manner"], ("unjudged", "unjudged")),
        ("bank", "##s", ["river"], ("neither", "wrong")),
        ("bank", ",", ["river"], ("neither", "wrong")),
        ("in", "London", [None], ("locative", None)),
        ("in", "London", ["locative", "temporal"], ("locative", "a")),
        ("in", "June", ["locative", "temporal"], ("temporal", "b")),
        ("in", "progress", ["locative", "temporal"], ("neither", "neither")),
        ("had", "dinner", ["food", "social_event"], ("food", "both")),
        ("had", "slept", ["food", "social_event"], ("aux_past", "neither")),
        ("in", "London", ["locative", "manner"], ("locative", "unjudged")),
    ],
)
def test_verdicts(built_in, focus, word, wanted, expected):
    assert verdict_on(built_in, focus, word, *wanted) == expected


def test_an_uncased_models_word_has_the_senses_of_every_spelling(tmp_path):
    lexicon = lexicon_of(tmp_path, "focus,sense,word\nin,time,March\nin,neither,march\n")
    assert verdict_on(lexicon, "in", "march", "time")[1] == "wrong"
    assert verdict_on(lexicon.without_case(), "in", "march", "time")[1] == "correct"


def test_the_built_in_lexicon_agrees_with_the_authors_labels(built_in, public_data):
    files = [
        str(public_data / "mapp" / f"{name}.csv") for name in ("basic", "minimal_pairs", "generalization")
    ]
    found = open_probes(files, lambda message: None)
    probes = [found.probes[one] for one in found.with_targets]
    assert {verdict_on(built_in, one.focus, one.masked_word, one.sense)[1] for one in probes} == {"correct"}


def test_a_later_file_replaces_a_word_and_cannot_judge_for_an_earlier_one(tmp_path):
    first = "focus,sense,word\nin,place,Paris Reading\nin,time,May\n"
    lexicon = lexicon_of(tmp_path, first, "focus,sense,word\nin,neither,Reading\nin,manner,haste\n")
    verdicts = [verdict_on(lexicon, "in", word, "place")[1] for word in ("Paris", "Reading", "haste")]
    assert verdicts == ["correct", "wrong", "wrong"]
    assert verdict_on(lexicon, "in", "Paris", "manner")[1] == "unjudged"


def test_a_correction_in_another_case_is_not_passed_over_in_silence(tmp_path):
    (tmp_path / "mine.csv").write_text("focus,sense,word\nin,neither,london\nin,locative,paris\n")
    notes = []
    open_lexicon([str(tmp_path / "mine.csv")], notes.append)
    assert len(notes) == 1 and "'London' after 'in' keeps its earlier entry" in notes[0]


def test_a_sheet_is_inert_in_a_spreadsheet_and_comes_back_as_a_lexicon(tmp_path):
    words = ["=1+1", "@SUM(A1)", "-2", "+x", "007", "true", "'s", "plain", "zebra"]
    questions = [Question("in", word, "=HYPERLINK() in [MASK].", ("place", "time")) for word in words]
    sheet = csv_bytes(SHEET_COLUMNS, question_rows(questions))
    header, *rows = csv.reader(io.StringIO(sheet.decode("utf-8-sig")))
    assert all(cell[0].isalpha() or cell[0] == "'" for row in rows for cell in row if cell)
    for row in rows[:-1]:
        row[header.index("sense")] = "Time"
    filled = io.StringIO()
    csv.writer(filled, delimiter=";").writerows([header, *rows])
    lexicon = lexicon_of(tmp_path, filled.getvalue())
    assert [verdict_on(lexicon, "in", word, "place")[1] for word in words] == ["wrong"] * 8 + ["unjudged"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("in,May,tiem,place | time | neither\n", "line 2: 'tiem' is not among the choices"),
        ("in,May,time,\nin,May,neither,\n", "line 3: 'May' cannot be `neither`"),
        ("in,,time,\n", "line 2: the word is empty"),
        ("in,May,,place | time\n", "no word has a sense"),
    ],
)
def test_a_faulty_lexicon_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        lexicon_of(tmp_path, f"focus,word,sense,choices\n{rows}")


def test_a_users_lexicon_leaves_the_built_in_one_as_it_is(tmp_path):
    (tmp_path / "a.csv").write_text("focus,word,sense\non,Friday,ёж\n", encoding="mac-cyrillic")
    mine = open_lexicon([str(tmp_path / "a.csv")], print, encoding="mac-cyrillic")
    assert mine.judge("on", "Friday").senses == {"ёж"}
    assert open_lexicon([], print).judge("on", "Friday").senses == {"temporal"}


def test_a_listed_word_matches_whatever_its_typesetting(tmp_path):
    rows = "focus,word,sense\nat,oﬃce Gov\u00adernment,place\nat,government,other\nl’,eau,thing\n"
    lexicon = lexicon_of(tmp_path, rows)
    assert lexicon.judge("At", "office").senses == lexicon.judge("at", "Government").senses == {"place"}
    assert lexicon.judge("L'", "eau").senses == {"thing"}
