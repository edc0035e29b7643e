"""A sample of each word's uses, against a run of the whole corpus and against plain counts."""

import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from outcomes import assert_same_corpus
from scipy.stats import chisquare
from small_runs import ROBERTA, embed_here, miniature, stored_run

import bertspace as bs
from bertspace.errors import InputError, StoreError
from bertspace.inputs.corpus import splitter
from bertspace.pipeline import drawn, estimate, sample, word_scan
from bertspace.query.weights import sample_weights

LINES = ["bank, banks", "well-worn", "don't", "government", "office", "café", "北京", "テレビ", "zebra"]
# A bar stands for a line end.
WORDS = (
    "the the of It We rose. fell. Mr. said: 1. - unbelievableness bank Bank BANK bank. 'bank,' bank's banks "
    "embankment river-bank bank2 _bank_ bank© (bank) bank\xadrupt ban\xadk ｂａｎｋ well-worn well\u2011worn "
    "well- worn don't don’t government govern-|ment governments oﬃce office cafe\u0301 CAFÉ cafe 在北京和 "
    'あのテレビを テレビジョン bank."--"Bank end.\xa0bank'
)
TREES = "".join(
    f"# genre = {genre}\n1\tBanks\tbank\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2-3\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "2\tdo\tdo\tAUX\t_\t_\t0\troot\t_\t_\n3\tn't\tnot\tPART\t_\t_\t2\tadvmod\t_\t_\n"
    "4\tbank\tbank\tVERB\t_\t_\t2\txcomp\t_\t_\n\n"
    for genre in ("news", "blog", "news")
)
PLACES = """
    SELECT document_id, text, char_start, {word} FROM {uses}
    JOIN tokens USING (token_id, sentence_id) JOIN sentences USING (sentence_id)
"""
SIZES = "SELECT document_id, sentence_attributes::VARCHAR, {} FROM {} GROUP BY ALL HAVING {} > 0 ORDER BY ALL"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("corpus"), random.Random(0)

    def text(lines):
        words = WORDS.replace("|", "\n").split(" ")
        return "\n".join(" ".join(draw.choices(words, k=draw.choice([0, 3, 8, 8, 30]))) for _ in range(lines))

    (folder / "a.txt").write_text(text(60), encoding="utf-8")
    records = [{"text": text(4), "year": draw.choice([1851, "1859", 1905, "NA"])} for _ in range(25)]
    (folder / "b.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "c.conllu").write_text(TREES)
    return folder


@pytest.fixture
def small_batches(monkeypatch):
    def shrink():
        monkeypatch.setattr(word_scan, "BATCH_SIZE", 1500)
        monkeypatch.setattr(sample, "BATCH_SIZE", 1500)
        monkeypatch.setattr(sample, "_LARGEST_WHOLE", 0)

    monkeypatch.setattr(splitter, "_HANDED_ON", 200)
    monkeypatch.setattr(splitter, "_PIECE", 20)
    return shrink


def rows(run, query):
    return [tuple(row) for row in run.sql(query).astype(object).fillna("").values.tolist()]


def drawn_places(run):
    return Counter(rows(run, PLACES.format(word="word", uses="sampled_uses")))


@pytest.mark.parametrize("kind", ["wordpiece", "bytes"])
def test_a_sample_of_everything_is_what_a_full_run_finds(kind, corpus, small_batches, tiny, tmp_path):
    model = tiny if kind == "wordpiece" else miniature(ROBERTA, tmp_path, 130)
    full = embed_here(corpus, None, model, inputs="single", max_length=48)
    small_batches()
    run = embed_here(corpus, None, model, only_words=LINES, per_word=10_000, max_length=48)
    names = {form: line.split(",")[0] for line in LINES for form in line.split(", ")}
    found = full.find(list(names))
    tokens = rows(full, PLACES.format(word="token_id", uses="(SELECT token_id, sentence_id FROM tokens)"))
    places = {row[-1]: row[:-1] for row in tokens}
    uses = [(places[token], form) for token, form in zip(found["token_id"], found["query"], strict=True)]
    assert len(uses) > 300
    assert drawn_places(run) == Counter((*place, names[form]) for place, form in uses)
    without_ordinary = replace(sample_weights(stored_run(run)), of_sentences=np.zeros(len(places)))
    assert set(without_ordinary.of(run.find(list(names)))) == {1}
    counted = rows(run, "SELECT document_id, form, sum(uses) FROM corpus_counts GROUP BY ALL")
    assert {row[:2]: row[2] for row in counted} == Counter((place[0], form) for place, form in uses)
    size, whole = "sum(word_count)", "words JOIN sentences USING (sentence_id)"
    assert rows(run, SIZES.format(size, "sentence_sizes", size)) == rows(
        full, SIZES.format("count(*)", whole, "count(*)")
    )
    assert run.table("documents").equals(full.table("documents"))
    ordinary = "SELECT document_id, text FROM sentences {} ORDER BY sentence_id"
    assert rows(run, ordinary.format("JOIN ordinary_sentences USING (sentence_id)")) == rows(
        full, ordinary.format("")
    )


def test_each_group_gets_its_uses_however_the_corpus_is_cut(corpus, small_batches, tiny, capsys):
    options = {"only_words": LINES, "per_word": 3, "per": "Year", "bins": "decade"}
    run = embed_here(corpus, None, tiny, **options)
    said = capsys.readouterr().err
    assert "2 groups by Year (1850s, 1900s)" in said
    assert "1 word does not occur in any group: zebra." in said
    decade = "try_cast(metadata ->> 'year' AS INT) // 10"
    per_group = f"SELECT word, {decade}, {{}} JOIN documents USING (document_id) GROUP BY ALL ORDER BY ALL"
    wanted = rows(run, per_group.format("least(sum(uses), 3) FROM corpus_counts"))
    assert rows(run, per_group.format("count(*) FROM sampled_uses JOIN sentences USING (sentence_id)")) == [
        row for row in wanted if row[1]
    ]
    assert drawn_places(embed_here(corpus, None, tiny, **options, seed=1)) != drawn_places(run)
    small_batches()
    cut = embed_here(corpus, None, tiny, **options)
    for table in ("sentences", "sampled_uses", "ordinary_sentences"):
        assert cut.table(table).equals(run.table(table))


def test_a_sentence_attribute_gives_groups(corpus, tiny):
    run = embed_here(corpus / "c.conllu", None, tiny, only_words=["bank banks"], per_word=3, per="genre")
    drawn_by_genre = (
        "SELECT sentence_attributes ->> 'genre', count(*) FROM sampled_uses NATURAL JOIN sentences"
    )
    assert rows(run, f"{drawn_by_genre} GROUP BY 1 ORDER BY 1") == [("blog", 2), ("news", 3)]


def test_an_attribute_is_named_as_in_by_and_its_groups_give_the_weights(tiny, tmp_path):
    file = tmp_path / "debate.vrt"
    speeches = "".join(
        f'<speech position="{side}" role="a">\n'
        + '<p role="b">\n<s>\nA\tDT\nbank\tNN\n</s>\n</p>\n' * uses
        + "</speech>\n"
        for side, uses in (("left", 6), ("right", 2))
    )
    file.write_text(f'<text id="1">\n{speeches}</text>\n')
    run = embed_here(file, None, tiny, only_words=["bank"], per_word=2, per="position")
    assert sample_weights(stored_run(run)).of(run.find("bank")).tolist() == [3, 3, 1, 1]
    with pytest.raises(InputError, match="may mean p_role or speech_role"):
        embed_here(file, None, tiny, only_words=["bank"], per_word=2, per="role")


def test_words_that_begin_at_one_piece_have_their_own_weights(tiny):
    texts = ["A well-worn coat.", "A well-worn hat.", *["A well."] * 5]
    run = bs.embed(texts=texts, model=tiny, only_words=["well-worn", "well"], per_word=6)
    weights = sample_weights(stored_run(run))
    assert weights.of(run.find("well-worn")).tolist() == [1, 1]
    assert weights.of(run.find("well")).tolist() == [7 / 6] * 6
    assert run.senses("well", clusters=1).table("sense_clusters").share.tolist() == [1]


def test_every_use_is_as_likely_whatever_its_batch():
    uses = [np.array([[0], [0], [count]]) for count in (1, 12, 7)]
    ones = np.ones(1, np.int64)
    summaries = [word_scan.Summary(None, [((), ())], (), [], ones, ones, some) for some in uses]
    cells = sample._Cells(summaries, [ones - 1] * 3, ones - 1, 1)
    picks = (cells.pick(np.array([[4], [0]]), ["bank", ""], [""], seed) for seed in range(400))
    times = Counter((batch, rank) for some in picks for batch in range(3) for rank in some[batch][2])
    assert len(times) == 20
    assert chisquare(list(times.values())).pvalue > 0.01


def test_each_sentence_is_in_exactly_one_slot():
    lines = ["Go. " * 50, "", "It " + "rose and " * 60 + "fell.", "We left.", "", "", "So it ended."]
    text = splitter.RunningText(lines, word_scan.find_language("english"), "text")
    slots = range(-(-sum(len(line) + 1 for line in lines) // word_scan.SLOT_SIZE))
    wanted = (drawn._Wanted(slots={slot}) for slot in slots)
    chosen = [choice.item for slot in wanted for choice in drawn._in_running_text(0, text, [], slot, None)]
    assert chosen == list(text)


def test_a_stopped_scan_goes_on(corpus, small_batches, tiny, tmp_path, monkeypatch):
    small_batches()
    options = {"only_words": LINES, "per_word": 2}
    count, counted = word_scan._counted, []

    def counting(items, finder):
        counted.append(len(items))
        if len(counted) == stop:
            raise KeyboardInterrupt
        return count(items, finder)

    monkeypatch.setattr(word_scan, "_counted", counting)
    stop = 0
    whole = embed_here(corpus, None, tiny, **options)
    batches, stop = len(counted), 4
    counted.clear()
    with pytest.raises(KeyboardInterrupt):
        embed_here(corpus, tmp_path, tiny, **options)
    run = embed_here(corpus, tmp_path, tiny, **options)
    assert len(counted) == batches + 1
    assert_same_corpus(run, whole)
    with pytest.raises(StoreError, match=r"--seed \(the run has 0; this is 5\)"):
        embed_here(corpus, tmp_path, tiny, **options, seed=5)
    with pytest.raises(StoreError, match="--append does not go with --per-word"):
        run.append(texts=["A bank."])


def test_an_append_keeps_the_forms_of_a_plain_list(tiny):
    run = bs.embed(texts=["A bank.", "A cat."], model=tiny, only_words=["bank\tbanks"])
    run.append(texts=["Two banks.", "Two cats."])
    assert run.table("sentences").text.tolist() == ["A bank.", "Two banks."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": "decade"}, "no field 'decade'. They have: id, year"),
        ({"per": "id"}, "more than the limit of 2 groups"),
        ({"per": "year", "bins": "1700"}, "lies outside the values"),
        ({"only_words": ["zebra"]}, "none of the --only-words occurs"),
        ({"only_words": ["see saw", "Saw"]}, "'Saw' is on the line of 'see' and on that of 'Saw'"),
        ({"only_words": None}, "--per-word needs --only-words"),
        ({"limit": 5}, "--limit would cut the sample"),
        ({"inputs": "pairs"}, "draws single sentences"),
    ],
)
def test_what_cannot_be_sampled_is_refused(options, message, tiny, monkeypatch):
    monkeypatch.setattr(sample, "MOST_GROUPS", 2)
    texts = [{"text": "A bank.", "year": 1900 + number % 2, "id": number} for number in range(3)]
    with pytest.raises(InputError, match=message):
        bs.embed(texts=texts, model=tiny, **{"only_words": ["bank"], "per_word": 2} | options)


def test_a_scan_that_cannot_work_is_refused_before_the_corpus_is_read(corpus, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(word_scan, "_counted", None)
    options = {"model": tiny, "only_words": ["bank"], "per_word": 2}
    with pytest.raises(InputError, match="--per year: The documents have no field"):
        bs.embed(corpus / "a.txt", **options, per="year")
    monkeypatch.setattr(estimate, "free_bytes", lambda run: 100)
    with pytest.raises(StoreError, match="the scan keeps a copy of the text"):
        bs.embed(corpus / "a.txt", **options)
