"""`similarity --uses`, against transformers, scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.metrics import roc_auc_score
from transformers import AutoModel, AutoTokenizer

import bertspace as bs
from bertspace.analysis.similarity import use_section
from bertspace.analysis.similarity.agreement import Dependence, area_under_curve, held_out_accuracy, spearman
from bertspace.inputs.benchmarks.use_pairs import read_use_pairs

WIC = "bank\tN\t1-4\tThe bank closed .\tWe sat on the banks .\nrun\tV\t0-1\tRun home .\tThey run a shop .\n"
MARKED = (("The [bank] closed .", "[Run] home ."), ("We sat on the [banks] .", "They [run] a shop ."))
HEADER = "word,sentence1,sentence2,rating\nact,An act.,The act.,1\n"


def read(folder, text, name="pairs.csv", **options):
    (folder / name).write_text(text, encoding="utf-8")
    return read_use_pairs(str(folder / name), lambda message: None, **options)


def direct_cosines(tiny, rows):
    """Return (pair, layer) for WiC's rows, standardized over the pieces of their sentences."""
    tokenizer, model = AutoTokenizer.from_pretrained(tiny), AutoModel.from_pretrained(tiny).eval()
    uses = [(row[3 + side], int(row[2].split("-")[side])) for row in rows for side in (0, 1)]
    vectors, pieces = {}, []
    for text, index in set(uses):
        fed = tokenizer(text.split(" "), is_split_into_words=True, return_tensors="pt")
        with torch.inference_mode():
            states = torch.cat(model(**fed, output_hidden_states=True).hidden_states).double().numpy()
        vectors[text, index] = states[:, np.array(fed.word_ids()) == index].mean(axis=1)
        pieces.append(states[:, 1:-1])
    pieces = np.concatenate(pieces, axis=1)
    scaled = (np.array([vectors[use] for use in uses]) - pieces.mean(axis=1)) / pieces.std(axis=1)
    scaled /= np.linalg.norm(scaled, axis=2, keepdims=True)
    return (scaled[::2] * scaled[1::2]).sum(axis=2)


def test_wic_equals_a_direct_computation(own_demo, tiny, public_data, tmp_path):
    for part in ("data", "gold"):
        lines = (public_data / f"wic/dev.{part}.txt").read_text("utf-8").splitlines(keepends=True)
        (tmp_path / f"dev.{part}.txt").write_text("".join(lines[:60]), "utf-8")
    rows = [line.split("\t") for line in (tmp_path / "dev.data.txt").read_text("utf-8").splitlines()]
    same = np.array((tmp_path / "dev.gold.txt").read_text().split()) == "T"
    result = bs.open_run(own_demo).similarity(uses=tmp_path / "dev.data.txt")
    saved = result.table("similarity_pairs").pivot(index="pair_id", columns="layer", values="cosine")
    expected = direct_cosines(tiny, rows)
    np.testing.assert_allclose(saved, expected, atol=1e-5)
    scores = result.table("similarity").set_index("layer")
    assert scores.auc[2] == pytest.approx(roc_auc_score(same, expected[:, 2]))
    assert scores.baseline[2] == max(same.mean(), 1 - same.mean())
    assert "area under the curve" in result.findings[0]


def test_a_data_frame_is_scored_and_an_unreadable_use_is_counted(own_demo):
    frame = pd.DataFrame(
        [
            ("bank", "The bank lent money.", "A bank holds money.", 4),
            ("bank", "The bank lent money.", "The river bank is muddy.", 1),
            ("bat", "A bat flew by.", "He swung the bat.", 0.5),
            ("bat", "A bat flew by.", "A bat " + "and so on " * 200, 3),
            ("bat", "A bat flew by.", "No bat.", None),
        ],
        columns=["word", "sentence1", "sentence2", "rating"],
    )
    result = bs.open_run(own_demo).similarity(uses=frame, space="raw")
    pairs = result.table("similarity_pairs").query("layer == 2").dropna()
    (score,) = result.table("similarity").query("layer == 2").itertuples()
    assert (score.pairs, score.dropped, score.space) == (3, 1, "raw")
    assert score.spearman == pytest.approx(stats.spearmanr(pairs.cosine, pairs.rating).statistic)
    assert "at least 10 words" in result.findings[0]


@pytest.mark.parametrize(
    "text",
    [
        "lemma,string2,s1,s2,label\nbank,banks,The [bank] closed .,We sat on the banks .,F\n"
        "run,run,Run home .,They run a shop .,T\n",
        "s1;s2;same\nThe [bank] closed .;We sat on the [banks] .;no\n[Run] home .;They [run] a shop .;yes\n",
        "s1,s2,span1,span2,x\nThe bank closed .,We sat on the banks .,4:8,14:19,0\n"
        "Run home .,They run a shop .,0:3,5:8,1\n",
    ],
)
def test_every_way_to_mark_gives_wics_pairs(tmp_path, text):
    (tmp_path / "dev.gold.txt").write_text("F\nT\n")
    for pairs in (read(tmp_path, WIC, "dev.data.txt"), read(tmp_path, text)):
        assert (pairs.first, pairs.second, pairs.scores) == (*MARKED, (0, 1))


def test_the_rating_is_found_among_other_numbers(tmp_path):
    text = (
        "word,sentence1,sentence2,same,mean_relatedness,median_relatedness,count,string\n"
        "file,She filed a claim.,She filed her nails.,False,0.4,0,12,filed\n"
        "file,She filed a claim.,She filed a suit.,True,3.5,4,9,filed\n"
    )
    pairs = read(tmp_path, text)
    assert (pairs.first[0], pairs.words[0], pairs.scores) == (
        "She [filed] a claim.",
        ("file",) * 2,
        (0.4, 3.5),
    )
    assert read(tmp_path, text, rating_column="same").is_yes_or_no


@pytest.mark.parametrize(
    ("text", "gold", "cause"),
    [
        (WIC, None, "dev.gold.txt: no such file"),
        (WIC, "T\n", "1 answer, for 2 pairs"),
        (WIC, "T\nmaybe\n", "line 2: the answer 'maybe'"),
        (WIC, "T\nT\n", "the same judgment"),
        (WIC.replace("0-1", "3-1"), "T\nF\n", "line 2: 'Run home .' has no token 3"),
        (WIC.replace("Run home", "Run\u00a0home"), "T\nF\n", "line 2: .* has a special space"),
        (HEADER + "act,He acted.,An act.,2", None, "line 3: the word 'act' is not in"),
        (HEADER + "act,Act by act.,An act.,2", None, "line 3: the word 'act' stands 2 times"),
        (HEADER + "act,An act.,An act.,yes", None, "line 3: the judgment 'yes'"),
        ("word,s1,s2,mean,sd\nact,An act.,The act.,1,2", None, "one of: 'mean', 'sd'"),
        ("s1,s2,rating\nAn act.,The act.,1", None, "unclear which word"),
    ],
)
def test_nothing_is_guessed(tmp_path, text, gold, cause):
    if gold:
        (tmp_path / "dev.gold.txt").write_text(gold)
    with pytest.raises(bs.InputError, match=cause):
        read(tmp_path, text, "dev.data.txt")


def test_no_agreement_is_shown_where_words_differ_by_chance():
    generator = np.random.default_rng(0)
    words = np.arange(30).repeat(10)
    dependence = Dependence.of(words, words[:, None])
    shown = 0
    for _ in range(100):
        cosines, ratings = generator.normal(size=(2, 30))[:, words] + generator.normal(size=(2, 300)) / 2
        rho, (low, high) = spearman(cosines, ratings, dependence)
        shown += use_section.judged(
            {"spearman": rho, "low": low, "high": high, "words": 30, "baseline": None}
        ).shown
        area, (low, high) = area_under_curve(cosines, ratings > 0, dependence)
        row = {"auc": area, "auc_low": low, "auc_high": high, "words": 30, "baseline": 0.5}
        shown += use_section.judged(row).shown
    assert shown <= 16


def test_intervals_allow_for_pairs_that_share_one_text():
    generator = np.random.default_rng(0)
    pairs = generator.integers(60, size=(400, 2))
    dependence = Dependence.of(range(400), pairs)
    missed = 0
    for _ in range(100):
        _, (low, high) = spearman(*generator.normal(size=(2, 60))[:, pairs].sum(axis=2), dependence)
        missed += not low < 0 < high
    assert missed <= 9


def test_a_threshold_is_not_chosen_on_the_pairs_that_it_judges():
    generator = np.random.default_rng(0)
    dependence = Dependence.of(range(20), np.arange(20)[:, None])
    same = np.arange(20) % 2 == 0
    noise = [held_out_accuracy(generator.random(20), same, dependence, seed)[0] for seed in range(40)]
    assert np.mean(noise) < 0.53
    assert held_out_accuracy(same + generator.random(20) / 10, same, dependence, 0)[0] == 1


def test_a_faulty_first_line_of_wic_is_told_as_one(tmp_path):
    (tmp_path / "dev.gold.txt").write_text("F\nT\n")
    with pytest.raises(bs.InputError, match="line 1: expected a word, its part of speech"):
        read(tmp_path, WIC.replace("\t", ";"), "dev.data.txt")
