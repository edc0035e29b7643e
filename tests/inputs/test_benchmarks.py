"""Benchmark files, sense counts and word lists."""

import gzip
import hashlib
import json
import shutil
import struct

import pytest

from bertspace.errors import InputError
from bertspace.inputs.benchmarks.sense_counts import check_sense_counts, read_sense_counts
from bertspace.inputs.benchmarks.similarity_sets import PUBLIC_SETS, read_sentence_pairs, read_word_pairs
from bertspace.inputs.benchmarks.vectors import read_word_vectors
from bertspace.inputs.text.matching import read_word_list


@pytest.fixture
def write(tmp_path):
    def write(content, name="own.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return write


def pairs(benchmark):
    return list(zip(benchmark.first, benchmark.second, benchmark.scores, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "word score 7.5\ncafé null 1\n",
        "word1 word2 score\nword score 7.500000\ncafé null 1.000000\n",
        "word-n score-v 7.5\ncafé-n null-j 1\n",
        "Word 1,Word 2,Human (mean),1,2\nword,score,7.5,7,8\ncafé,null,1,0,2\n",
        "# Ratings from 2002\n# Word 1\tWord 2\tHuman (mean)\nword\tscore\t7.5\ncafé\tnull\t1\n",
        "word1\tword2\tPOS\tSimLex999\tSD(SimLex)\nword\tscore\tN\t7.5\t2\ncafé\tnull\tN\t1\t3\n",
        "word;score;7,5\r\n;;\r\ncafe\u0301;null;1,0\r\n",
        "My ratings\n\nid,left,right,closeness\n1,word,score,7.5\n2,café,null,1\n",
        "SCORE,WORD_B,WORD_A\n7.5,score,word\n1,null,café\n",
        "word score 7,5\ncafé null 1,0\n",
        "Wort1 Wort2 Wert\nword score 7,5\ncafé null 1\n",
        "7,5 word score\n1 café null\n",
        "word\tscore\tV\t7.5\tHYPER/HYPONYMS\ncafé\tnull\tV\t1\tNONE\n",
        "t\tword\tscore\t7.5\ni\tcafé\tnull\t1\n",
        '{"word1": "word", "word2": "score", "sim": 7.5, "all": [7, 8]}\n\n'
        '{"sim": "1", "word2": "null", "word1": "caf\\u00e9"}\n',
        "7.5\tword\tscore\n1\tcafé\tnull\n".encode("utf-16"),
    ],
)
def test_forms_of_word_pairs(write, content):
    benchmark = read_word_pairs(write(content), print)
    assert pairs(benchmark) == [("word", "score", 7.5), ("café", "null", 1.0)]
    assert (benchmark.name, benchmark.known) == ("own", None)


@pytest.mark.parametrize(
    ("head", "scored", "unscored"),
    [
        ("", "4.5\tA man rows.\tHe rows.", "\tA dog barks.\tRain fell."),
        ("", "A man rows.,He rows.,4.5", "A dog barks.,Rain fell.,NA"),
        ("", "g\tf\t2015\t1\t4.5\tA man rows.\tHe rows.", "g\tf\t2015\t2\t\tA dog barks.\tRain fell."),
        ("", "A man rows.\tHe rows.\t4.5\tNEUTRAL", "A dog barks.\tRain fell.\t\tNEUTRAL"),
        ("s1;s2;gold\n", "A man rows.;He rows.;4,5", "A dog barks.;Rain fell.;."),
        (
            "",
            '{"s1": "A man rows.", "s2": "He rows.", "label": 4.5}',
            '{"s1": "A", "s2": "B", "label": null}',
        ),
    ],
)
def test_rows_with_no_score_are_skipped_and_counted(write, head, scored, unscored):
    notes, rows = [], [unscored] * 250 + [scored, unscored, scored]
    benchmark = read_sentence_pairs(write(head + "\n".join(rows)), notes.append)
    assert pairs(benchmark) == [("A man rows.", "He rows.", 4.5)] * 2
    assert notes[-1] == f"own.txt: skipped 251 rows with no score, the first on line {1 + bool(head)}."


def test_a_word_that_is_also_a_columns_name_makes_no_header(write):
    assert pairs(read_word_pairs(write("a,b,1\nw1,c,2\n"), print)) == [("a", "b", 1), ("w1", "c", 2)]


def test_a_named_encoding_is_used_and_kept_where_it_changes_the_pairs(write):
    path = write("река\tморе\t7\nсова\tветка\t2\n".encode("cp1251"))
    assert read_word_pairs(path, print, "windows-1251") == read_word_pairs(path, print)
    other = read_word_pairs(path, print, "latin-1")
    assert (other.first[0], other.encoding) == ("ðåêà", "iso8859-1")
    assert read_word_pairs(write("a b 1\n"), print, "cp1251").encoding is None
    counts = write("ёж 2\n".encode("mac-cyrillic"))
    assert read_sense_counts(counts, ["ёж"], print, encoding="mac-cyrillic").counts == {"ёж": 2}


@pytest.mark.parametrize("numbers", [b"1 2\n", struct.pack("<2f", 1, 2)])
def test_a_word_vectors_word_is_decoded_or_refused(write, numbers):
    path = write(b"1 2\n" + "ёж ".encode("cp866") + numbers)
    assert read_word_vectors(path, {"ёж"}, "cp866")["ёж"].tolist() == [1, 2]
    with pytest.raises(InputError, match="own.txt.*not valid UTF-8"):
        read_word_vectors(path, {"ёж"}, "utf-8")


def test_sense_counts_match_whatever_the_typesetting(write):
    path = write("gov\u00adernment,4\nﬁsh,1\nfish,6\nﬂow,3\no’clock,1\nfi,2\n")
    found = read_sense_counts(path, ["government", "fish", "flow", "o'clock", "ﬁ", "Flow"], print)
    assert found.counts == {"government": 4, "fish": 6, "flow": 3, "o'clock": 1}


def test_a_tag_is_removed_only_where_every_word_has_one(write):
    assert pairs(read_word_pairs(write("rock-n roll 5\n"), print)) == [("rock-n", "roll", 5.0)]


@pytest.mark.parametrize(
    "content",
    [
        'g\tf\t2012\t01\t2.5\t"Go, he said\tStop.\ng\tf\t2012\t02\t4\tIt is 5"\tYes.\tsource\tsource\n',
        '"""Go, he said",Stop.,2.5\n"It is 5""",Yes.,4\n',
        'pair_ID\tsentence_A\tsentence_B\tlabel\trelatedness_score\n1\t"Go, he said\tStop.\t0\t2.5\n'
        '2\tIt is 5"\tYes.\t1\t4\n',
    ],
)
def test_forms_of_sentence_pairs(write, content):
    path = write(gzip.compress(content.encode()), "own.tsv.gz")
    benchmark = read_sentence_pairs(path, print)
    assert pairs(benchmark) == [('"Go, he said', "Stop.", 2.5), ('It is 5"', "Yes.", 4.0)]
    with open(path, "rb") as file:
        assert (benchmark.name, benchmark.sha256) == ("own", hashlib.sha256(file.read()).hexdigest())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word1,word2,ann,bob\na,b,1,2\n", "more than one column .* 'word1', 'word2', 'ann', 'bob'"),
        ("word1,word2,similarity,relatedness\na,b,1,2\n", "more than one column could hold the score"),
        ("a,b,1,2\nc,d,3,4\n", "more than one column .* no header"),
        ("id,word1,word2\n1,a,b\n", "no column could hold the score"),
        ("word2,pos,score\na,N,1\n", "no column called 'word1'"),
        ("a,b,1\nc,d,high\ne,f,2\n", "line 2: the score 'high' is not a number"),
        ("word1,word2,score\na,b,\n", "no row has a score"),
        ("a\tb\tc\t1\nrun\tjog\twalk\t2\n", "3 column.* could hold the two texts"),
        ('[{"word1": "a", "word2": "b", "score": 1}]', "JSON array"),
        ("a,b,#DIV/0!\nc,d,1\ne,f,2\n", "line 1: the score '#DIV/0!' is not a number"),
        ("a,b,1\n,d,1\n", "line 2: one of the pair's two texts is missing"),
        ("a b 1\nice cream d 1\ne f 2\n", "line 2: 4 cells"),
        ("a;b;1.5\nc;d;1,500\n", "Use one decimal mark"),
        ("word1,word2,score\n", "no pairs"),
        ("a,b\nc,d\n", "expected rows of 3 cells"),
    ],
)
def test_faulty_pairs_are_refused(write, content, cause):
    with pytest.raises(InputError, match=f"own.txt.*{cause}"):
        read_word_pairs(write(content), print)


def test_a_stray_line_in_json_is_named(write):
    with pytest.raises(InputError, match="a.jsonl, line 1: not a JSON object"):
        read_word_pairs(write('// ratings\n{"word1": "a", "word2": "b", "score": 1}\n', "a.jsonl"), print)


def test_wrong_names_list_the_right_ones():
    with pytest.raises(InputError, match="sts has sentence pairs.*: men, simlex"):
        read_word_pairs("sts", print)
    with pytest.raises(InputError, match="stsb: no such file.*: sts, sick"):
        read_sentence_pairs("stsb", print)


@pytest.mark.parametrize(
    ("name", "file", "count"),
    [
        ("men", "men/MEN_dataset_natural_form_full", 3000),
        ("simlex", "simlex/SimLex-999.txt", 999),
        ("sts", "stsb/sts-test.csv", 1379),
        ("sick", "sick/SICK_test_annotated.txt", 4927),
    ],
)
def test_public_sets_by_file_and_by_name(public_data, tmp_path, monkeypatch, name, file, count):
    read = read_word_pairs if PUBLIC_SETS[name].unit == "word" else read_sentence_pairs
    by_file = read(str(public_data / file), print)
    assert (by_file.known, len(by_file.scores), by_file.sha256) == (name, count, PUBLIC_SETS[name].sha256)
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path))
    shutil.copy(public_data / file, tmp_path)
    by_name = read(name, print)
    assert (by_name.name, by_name.known, pairs(by_name)) == (name, name, pairs(by_file))


def test_other_forms_of_a_public_set_are_recognised(public_data, write):
    assert read_sentence_pairs(str(public_data / "stsb-multi-mt/stsb-en-test.csv"), print).known == "sts"
    assert read_sentence_pairs(str(public_data / "sick/SICK_trial.txt"), print).known is None
    rows = (public_data / "men/MEN_dataset_natural_form_full").read_text().splitlines()[1:]
    assert read_word_pairs(write("\n".join(reversed(rows))), print).known == "men"
    assert read_word_pairs(write("\n".join(rows[1:]), "men.txt"), print).known is None


def test_wiktextract_counts_english_senses_over_all_lines(write):
    entries = [
        {"word": "bank", "lang_code": "en", "senses": [{"glosses": ["a", "b", "c"]}, {"glosses": ["d"]}]},
        {"word": "bank", "lang_code": "nl", "senses": [{"glosses": ["a"]}]},
        {"title": "banc", "redirect": "bank"},
        {"word": "Bank", "lang_code": "en", "senses": [{"glosses": ["a"]}]},
        {"word": "owl", "lang_code": "en", "senses": []},
        {"word": "bank", "lang": "English", "senses": [{"glosses": ["a"]}]},
    ]
    content = gzip.compress("\n".join(map(json.dumps, entries)).encode())
    path = write(content, "kaikki.jsonl.gz")
    check_sense_counts(path)
    found = read_sense_counts(path, ["bank", "owl", "absent"], print)
    assert found.counts == {"bank": 3}
    assert found.source == f"Wiktextract: kaikki.jsonl.gz (sha256 {hashlib.sha256(content).hexdigest()})"


@pytest.mark.parametrize(
    "content",
    [
        "bank\t18\nword\t11\nowl\t1\n",
        "My counts\nWord;Senses\nbank;18.0\nword;11\nword;11\nnone;0\n",
        "id,Senses,Word,status\n1,18,bank,checked\n2,11,word\n",
        "18 bank\n11 word\n",
    ],
)
def test_forms_of_a_table_of_sense_counts(write, content):
    check_sense_counts(path := write(content))
    assert read_sense_counts(path, {"bank", "word", "none", "Owl"}, print).counts == {"bank": 18, "word": 11}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word,senses\nbank,many\nowl,1\n", "line 2: expected a word and a whole number"),
        ("bank,1.5\n", "line 1: expected"),
        ("bank,-1\n", "line 1: expected"),
        ("word,pos,senses\nbank,N,2\nbank,V,2\n", "lines 2 and 3 .* Give it one row"),
        ("bank,2\nbank,3\n", "lines 1 and 2 give 'bank' different counts"),
        ('{"text": "Go."}\n', "line 1: not a Wiktextract entry"),
        ('{"word": "bank", "lang_code": "nl", "senses": [{}]}\n', "no English entry"),
    ],
)
def test_faulty_sense_counts_are_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_sense_counts(write(content), ["bank"], print)


def test_the_check_of_sense_counts(write, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        check_sense_counts(str(tmp_path / "absent"))
    with pytest.raises(InputError, match="expected rows of 2 cells"):
        check_sense_counts(write("Only prose here.\n"))


def test_real_dictionaries(public_data, monkeypatch):
    monkeypatch.setenv("NLTK_DATA", str(public_data / "nltk_data"))
    check_sense_counts("wordnet")
    # WordNet 3.0 lists 10 nouns and 8 verbs for "bank", and 1 noun and 24 verbs for "see".
    counts = read_sense_counts("wordnet", ["bank", "see", "banknote", "the", "Bank"], print).counts
    assert counts == {"bank": 18, "see": 25, "banknote": 1}
    path = public_data / "wiktionary" / "bank.json"
    entries = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    expected = sum(len(e["senses"]) for e in entries if (e["lang"], e["word"]) == ("English", "bank"))
    assert read_sense_counts(str(path), ["bank"], print).counts == {"bank": expected}


def test_word_lists(write):
    assert read_word_list(write("\ufeffbank \r\n\r\ncafe\u0301\nBank")) == [["bank"], ["caf\xe9"], ["Bank"]]
    with pytest.raises(InputError, match="has no words"):
        read_word_list(write(" \n"))
    several = read_word_list(write("go goes,went,\tgone , go\n1,000\n,\n"))
    assert several == [["go", "goes", "went", "gone"], ["1,000"], [","]]
    assert read_word_list(write('"go";"went"\n;;\n"be, is",\n')) == [["go", "went"], ["be", "is"]]
    with pytest.raises(InputError, match="'120' would be taken for a form of 'bank'"):
        read_word_list(write("bank\t120\nriver\t95\n"))
