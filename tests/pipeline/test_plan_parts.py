"""However a corpus is cut into parts, and whoever plans them, the store is the same."""

import json
import random

import pytest
from outcomes import assert_same_corpus, assert_same_store, leftovers

import bertspace as bs
from bertspace.inputs.corpus import splitter
from bertspace.pipeline import plan, write_plan

WORDS = [
    "the",
    "bank",
    "café",
    "河",
    "don't",
    "well-worn",
    "unbelievableness",
    "Mr.",
    "rose.",
    "It",
    "1.",
    "-",
]
TREE = "1\tOwls\towl\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tsleep\tsleep\tVERB\t_\t_\t0\troot\t_\t_\n\n"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("corpus"), random.Random(0)

    def line():
        words = draw.choices(WORDS[: draw.choice([7, 12])], k=draw.choice([1, 3, 8, 8, 20, 300]))
        return draw.choice(["", "", "\u200b", *[" ".join(words)] * 5])

    (folder / "a.txt").write_text("\n".join(line() for _ in range(120)), encoding="utf-8")
    (folder / "b.jsonl").write_text("".join(json.dumps({"text": line(), "n": n}) + "\n" for n in range(40)))
    (folder / "c.conllu").write_text(TREE * 5)
    (folder / "d.txt").write_text("A heron came. It left.")
    return folder


@pytest.fixture
def small_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr(plan, "PART_SIZE", 900)
        monkeypatch.setattr(plan, "GROUP_SIZE", 5000)
        monkeypatch.setattr(splitter, "_HANDED_ON", 50)
        monkeypatch.setattr(splitter, "_LONGEST_HELD", 2500)

    return shrink


@pytest.mark.parametrize(
    "options",
    [{}, {"inputs": "single"}, {"only_words": ["well-worn", "owls"]}, {"limit": 61}],
    ids=lambda options: "".join(options),
)
def test_many_parts_give_what_one_gives(options, corpus, small_parts, tiny):
    whole = bs.embed(corpus, model=tiny, **options)
    small_parts()
    cut = bs.embed(corpus, model=tiny, **options)
    assert len(list(cut.path.glob("tables/corpus/*/tokens-*"))) >= 3
    assert_same_corpus(cut, whole)
    assert_same_store(cut.path, whole.path)


def test_workers_that_never_see_the_files_give_the_same(corpus, small_parts, tiny, scheduler, monkeypatch):
    whole = bs.embed(corpus, model=tiny)
    small_parts()
    monkeypatch.chdir(corpus)  # where the workers are not
    assert_same_corpus(bs.embed(".", model=tiny, scheduler=scheduler), whole)


@pytest.mark.parametrize(("module", "name"), [(plan, "tokenise"), (write_plan, "save")])
def test_a_plan_that_is_stopped_goes_on_where_it_was(
    module, name, corpus, small_parts, tiny, tmp_path, monkeypatch
):
    small_parts()
    calls, real, stop = [], getattr(module, name), 0

    def counted(*given, **named):
        calls.append(given)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return real(*given, **named)

    monkeypatch.setattr(module, name, counted)
    whole, needed = bs.embed(corpus, model=tiny), len(calls)
    stop = needed + 4
    with pytest.raises(KeyboardInterrupt):
        bs.embed(corpus, tmp_path, model=tiny)
    kind = "*.part" if module is plan else "*.written"
    damaged = min((tmp_path / ".bertspace.staging").glob(kind))
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    assert_same_corpus(bs.embed(corpus, tmp_path, model=tiny), whole)
    assert len(calls) - stop == needed - 2 and not leftovers(tmp_path)


def test_a_fault_past_the_limit_is_never_reached_and_one_before_it_is(tiny, tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"text": "A bank."}\n' * 1500 + "{broken\n")
    assert bs.embed(file, model=tiny, limit=1499).provenance["counts"]["documents"] == 1499
    with pytest.raises(bs.InputError, match="a.jsonl, line 1501"):
        bs.embed(file, tmp_path / "run", model=tiny, limit=1502)
    assert not (tmp_path / "run").exists()
