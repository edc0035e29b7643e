"""`change` on Wikipedia articles, which differ in topic: dealt at random, and with planted changes."""

import re

import pandas as pd
import pytest

import bertspace as bs


@pytest.fixture(scope="module")
def articles(public_data):
    (file,) = (public_data / "wikitext-2").glob("*test*")
    text = re.sub(r" @(.)@ ", r"\1", file.read_text(encoding="utf-8"))
    return [one[:12_000] for one in re.split(r"(?m)^ = [^=].* = $", text)[1:]]


def test_documents_dealt_at_random_give_few_findings(articles, tiny):
    run = bs.embed(texts=articles, model=tiny)

    def tested(deals, **options):
        groups = (f"hash(document_id * 100 + {deal}) % 2" for deal in range(deals))
        return pd.concat(
            run.change(by=by, min_count=10, permutations=199, show=0, **options).table("change")
            for by in groups
        ).dropna(subset="p_value")

    for method, rows in tested(8).groupby("method"):
        assert len(rows) > 1000 and 0.03 < (rows.p_value < 0.05).mean() < 0.07, method
        assert (rows.q_value < 0.05).mean() < 0.002, method
    # The corpus is a real trial: shuffling its sentences mistakes topics for change.
    assert (tested(1, resample="sentences").query("is_default").p_value < 0.05).mean() > 0.3


def test_planted_changes_outrank_a_word_that_is_only_ambiguous(articles, tiny):
    """In the later group, a word takes another's places too. *Year* takes *with*'s in both."""
    planted = {"time": "that", "first": "which", "part": "were"}

    def rewritten(text, late):
        for word, other in ({"year": "with"} | (planted if late else {})).items():
            text = re.sub(rf"\b{other}\b", word, text)
        return text

    texts = [{"text": rewritten(text, at % 2), "late": at % 2} for at, text in enumerate(articles)]
    ranked = (
        bs.embed(texts=texts, model=tiny).change(by="late", show=0).table("changed_words").set_index("word")
    )
    assert set(ranked.index[ranked.q_value < 0.05]) == set(planted) == set(ranked.index[:3])
    assert len(ranked) > 150 and ranked.score["year"] < ranked.score[list(planted)].min() / 3
