"""Function words are told by a corpus's tags, by its language's list, or by its frequencies."""

import random
from itertools import product

import pytest

from bertspace import embed, open_run
from bertspace.inputs.corpus.languages import LANGUAGES
from bertspace.query.function_words import _lists, function_words_among

# No list has `neath`, and the English one has `will`.
WORDS = ["She", "was", "very", "quickly", "signing", "her", "will", "neath", "many", "old", "trees"]
TAGS = {
    "ud": "PRON AUX ADV ADV VERB PRON NOUN ADP ADJ ADJ NOUN",
    "penn": "PRP VBD RB RB VBG PRP$ NN IN JJ JJ NNS",
    "claws5": "PNP VBD AV0 AV0 VVG DPS NN1-VM0 PRP-AVP DT0 AJ0 NN2",
    "claws7": "pphs1 vbdz rg rr vvg appge nn1 ii21 da2 jj nn2",
    "stts": "PPER VAFIN ADV ADJD VVPP PPOSAT NN APPR PIAT ADJA NN",
}


@pytest.fixture(scope="module")
def tagged(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagged")
    lines = []
    for name, tags in (TAGS | {"modal": TAGS["ud"].replace("NOUN", "AUX", 1)}).items():
        rows = (f"{word}\t{tag}\t{word.lower()}" for word, tag in zip(WORDS, tags.split(), strict=True))
        lines += [f'<text tagset="{name}">', "<s>", *rows, "</s>", "</text>"]
    (folder / "tagged.vrt").write_text("\n".join(lines) + "\n")
    return embed(folder / "tagged.vrt", out=folder / "run", model=tiny)


@pytest.mark.parametrize("tagset", TAGS)
def test_tags_decide(tagged, tagset):
    uses = tagged.find(where=f"tagset = '{tagset}'")
    assert function_words_among(uses, uses["query"]) == {"she", "was", "very", "her", "neath", "many"}


def test_a_key_parts_the_modal_from_the_noun(tagged):
    uses = tagged.find(key="lemma,pos")
    assert function_words_among(uses, ["will, AUX", "will, NOUN"]) == {"will, AUX"}
    assert not function_words_among(tagged.find("will"), ["will"])


def test_a_phrase_is_not_judged_by_its_first_tag(tagged):
    phrases = ["her will neath many old trees", "she was"]
    assert function_words_among(tagged.find(phrases), phrases) == {"she was"}


def test_plain_english_goes_by_the_list(demo_run):
    uses = open_run(demo_run).find()
    function = ["The", "HATH", "don’t", "thereof", "1850", ";"]
    assert function_words_among(uses, [*function, "bill", "fire", "get", "die"]) == set(function)


def test_german_gets_its_list_though_no_language_was_given(tiny, tmp_path):
    run = embed(texts=["Er sagte, daß die Not in der Stadt sehr groß war."], out=tmp_path / "run", model=tiny)
    assert function_words_among(run.find(), ["Daß", "war", "Not", "Stadt"]) == {"Daß", "war"}


def test_every_language_has_a_list():
    assert set(_lists()) == {language.name for language in LANGUAGES} - {"other"}


def test_without_a_list_they_are_the_frequent_and_evenly_spread_words(tiny, tmp_path):
    rare = ["".join(letters) for letters in product("bdfgklmprsv", "aeiou", "bdfgk", "aeiou")]
    random.Random(0).shuffle(rare)
    texts = [f"och {' '.join(rare[at : at + 10])}." for at in range(0, len(rare), 10)]
    texts[:10] = [f"kung kung {text}" for text in texts[:10]]
    uses = embed(texts=texts, out=tmp_path / "run", model=tiny, language="other").find()
    assert function_words_among(uses, ["Och", "kung", *rare]) == {"Och"}
