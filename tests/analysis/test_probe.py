"""`probe`, against scikit-learn and against direct counts."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy import stats
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, r2_score

import bertspace as bs
from bertspace.analysis.probe import ridge
from bertspace.analysis.probe.design import Target
from bertspace.analysis.probe.scores import Scoring
from bertspace.analysis.probe.section import verdict_of
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.compute.submitting import call_on
from bertspace.query.space import Space

TOPICS = {
    "farm": ["cow", "barn", "field", "horse", "wheat", "sheep", "hay", "goat"],
    "money": ["loan", "tax", "price", "debt", "cash", "profit", "wage", "fund"],
}
SHARED = ["the", "a", "of", "was", "new", "some", "and", "unaffordable"]
FIRST_LETTER = "least(word[1], 'h')"


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny):
    """36 texts by 12 authors, each with one topic and a few years. Texts 0 and 35 share a sentence."""
    generator = np.random.default_rng(0)
    texts = []
    for number in range(36):
        topic = "farm" if number < 18 else "money"
        sentences = [" ".join(generator.choice(TOPICS[topic] + SHARED, 7)) for _ in range(3)]
        sentences += ["thank you all"] * (number in (0, 35))
        text = " ".join(f"{sentence.capitalize()}." for sentence in sentences)
        fields = {"topic": topic, "author": f"a{number // 3}", "year": 1900 + number, "grade": number % 3}
        texts.append({"text": text, "day": f"{1900 + number}-07-02", **fields})
    return bs.embed(texts=pd.DataFrame(texts), out=tmp_path_factory.mktemp("probe") / "run", model=tiny)


def held_out(model, result, vectors, values):
    folds = result.table("probe_uses").fold.to_numpy()
    answers = np.empty_like(values)
    for fold, penalty in result.table("probe_penalties")[["fold", "penalty"]].to_numpy():
        fitted = model(alpha=penalty).fit(vectors[folds != fold].astype(float), values[folds != fold])
        answers[folds == fold] = fitted.predict(vectors[folds == fold])
    return answers


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (FIRST_LETTER, {}),
        (
            "topic",
            {"where": "sentence_id % 9 = 0", "space": "raw", "penalty": 1.0},
        ),  # fewer uses than dimensions
        ("if(token_id < 4, word, 'other' || token_id % 2)", {"penalty": 0.5}),  # classes in one fold only
    ],
)
def test_classes_are_read_as_scikit_learn_reads_them(run, target, options, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK_USES", 200)
    monkeypatch.setattr(ridge, "_TASK_USES", 500)
    result = run.probe(target=target, **options)
    (row,), probed = result.table("probe").itertuples(), result.table("probe_uses")
    uses = run.find(where=options.get("where"))
    assert list(probed.token_id) == list(uses["token_id"]) and list(probed.actual) == list(uses[target])
    vectors = run.space(transform=options.get("space"))[uses]
    actual, control = probed.actual.to_numpy(object), probed.control.to_numpy(object)
    answers = held_out(RidgeClassifier, result, vectors, actual)
    assert row.accuracy == pytest.approx(np.mean(answers == actual))
    assert row.low < row.accuracy < row.high
    assert row.balanced_accuracy == pytest.approx(balanced_accuracy_score(actual, answers))
    assert row.baseline == pytest.approx(max(Counter(actual).values()) / len(actual))
    control_answers = held_out(RidgeClassifier, result, vectors, control)
    assert row.control_accuracy == pytest.approx(np.mean(control_answers == control))
    assert (probed.groupby(uses["query"]).control.nunique() == 1).all()
    confusions = result.table("probe_confusions").set_index(["actual", "predicted"]).uses
    assert confusions.to_dict() == Counter(zip(actual, answers, strict=True))

    right = 0
    for fold, tested in probed.assign(word=uses["query"]).groupby("fold"):
        training = probed.fold.to_numpy() != fold
        overall = Counter(actual[training])
        by_word = Counter(zip(uses["query"][training], actual[training], strict=True))
        for word, value in zip(tested.word, tested.actual, strict=True):
            right += value == min((-by_word[word, name], -size, name) for name, size in overall.items())[2]
    assert row.word_accuracy == pytest.approx(right / len(actual))


def test_a_year_is_a_number_and_its_authors_are_held_out_whole(run):
    result = run.probe(target="year")
    (row,), probed, uses = result.table("probe").itertuples(), result.table("probe_uses"), run.find()
    years = uses["year"].astype(float)
    answers = held_out(Ridge, result, run.space()[uses], years)
    assert (row.measure, row.held_out, row.units, row.baseline) == ("r_squared", "author", 12, 0)
    assert row.accuracy == pytest.approx(r2_score(years, answers), abs=1e-4)
    assert row.mean_error == pytest.approx(np.abs(years - answers).mean(), abs=1e-3)
    repeated = uses["text"] == "Thank you all."
    assert probed.fold[repeated].nunique() == 1
    assert (probed.fold[~repeated].groupby(uses["author"][~repeated]).nunique() == 1).all()
    assert "beats the word alone" in result.findings[0]
    assert run.probe(target="day").table("probe").mean_error[0] == pytest.approx(row.mean_error, rel=0.02)


def test_random_codes_are_classes_and_no_finding(run):
    result = run.probe(target="grade")
    assert result.table("probe").classes[0] == 3
    assert result.findings[0].startswith("No layer is shown")


def test_a_word_in_one_document_is_probed_on_passages(run):
    result = run.probe(target=FIRST_LETTER, where="document_id < 2")
    probed, uses = result.table("probe_uses"), run.find(where="document_id < 2")
    assert result.table("probe").held_out[0] == "passages"
    assert (probed.groupby(uses["input_id"]).fold.nunique() == 1).all()
    assert "cannot be measured" in result.findings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "topic", "where": "year < 1910"}, "only one class, 'farm'"),
        ({"target": "year", "where": "year = 1910"}, "only one class, '1910'"),
        ({"target": "nullif(topic, topic)"}, "none of the uses selected has a value"),
        ({"target": "document"}, "fewer than two of its classes occur in two or more"),
        ({"target": "topic", "read_as": "numbers"}, "does not have numbers"),
        ({}, "Give a --target"),
    ],
)
def test_what_cannot_be_probed_is_refused(run, options, cause):
    with pytest.raises(bs.InputError, match=cause):
        run.probe(**options)


def test_a_feature_is_a_grouping_and_words_without_it_are_left_out(tmp_path, tiny):
    lines = []
    for number in range(12):
        noun, feats = ("dogs", "Number=Plur") if number % 2 else ("dog", "Case=Nom|Number=Sing")
        words = [("my", "Number[psor]=Sing|XNumber=Dual"), (noun, feats), (f"{number}", "_")]
        lines += [f"# newdoc id = d{number}"]
        lines += [f"{at}\t{word}\t_\tX\t_\t{has}\t0\troot\t_\t_" for at, (word, has) in enumerate(words, 1)]
        lines += [""]
    (tmp_path / "a.conllu").write_text("\n".join(lines) + "\n")
    treebank = bs.embed(tmp_path / "a.conllu", tmp_path / "run", model=tiny, layers="all")
    assert treebank.find().groupby("number[psor]").sizes == {"Sing": 12}
    result = treebank.probe(target="Number")
    assert Counter(result.table("probe_uses").actual) == {"Sing": 6, "Plur": 6}
    assert list(result.table("probe").layer) == [0, 1, 2]
    assert any("24 uses without a value" in note for note in result.notes)
    assert "is not shown to beat the word alone" in result.findings[0]
    assert list(result.figures) == ["probe_number"]


def cross_validated(vectors, examples):
    """Probe the rows of an array, as the raw space of a store that has them."""
    rows, segments = vectors.astype(np.float32), np.zeros(len(vectors), int)
    store = SimpleNamespace(
        header=SimpleNamespace(dim=rows.shape[1]),
        pools_targets=False,
        vectors=lambda layer: SimpleNamespace(gather=rows.__getitem__),
        column=lambda name: SimpleNamespace(gather=segments.__getitem__),
    )
    with computing(ComputeOptions()):
        return ridge.cross_validate(Space(store, 0, "mean"), examples, None)


def examples_of(values, units):
    rows = np.arange(len(values))
    return ridge.Examples(rows, 1 + 0 * rows, units % 5, np.column_stack([values, values]), values.max() + 1)


def test_neither_scale_nor_the_test_fold_decides_the_fit():
    generator = np.random.default_rng(0)
    vectors = generator.normal(size=(200, 20))
    examples = examples_of((vectors[:, 0] + generator.normal(size=200) > 0).astype(int), np.arange(200))
    answers, penalties = cross_validated(vectors, examples)
    for scale in (1e-4, 1e4):
        assert (cross_validated(scale * (vectors + 100), examples)[0] == answers).all()
    tested = examples.folds == 0
    flipped = replace(examples, values=np.where(tested[:, None], 1 - examples.values, examples.values))
    other_answers, other_penalties = cross_validated(vectors, flipped)
    assert other_penalties[0] == penalties[0] and (other_answers[tested] == answers[tested]).all()
    assert len(np.unique(cross_validated(0 * vectors + 0.1, examples)[0][tested])) == 1


@pytest.mark.parametrize("of_documents", [False, True])
def test_a_random_target_is_seldom_a_finding(of_documents):
    generator = np.random.default_rng(1)
    units = np.repeat(np.arange(20), 15)
    shown = 0
    for _ in range(40):
        vectors = generator.normal(size=(300, 8)) + generator.normal(size=(20, 8))[units]
        values = (
            generator.permutation(np.arange(20) % 2)[units]
            if of_documents
            else generator.integers(2, size=300)
        )
        groups = SimpleNamespace(names=("a", "b"))
        scoring = Scoring(Target(None, None, values, groups), values, values, units, layers=1)
        row = scoring.figures(*cross_validated(vectors, examples_of(values, units))[0].T)
        shown += verdict_of(row | {"held_out": "documents"}, "baseline").shown
    assert shown <= 2


def test_the_lead_over_the_baseline_is_as_sure_as_the_accuracy_where_documents_have_one_class():
    units = np.repeat(np.arange(12), 20)
    values = units % 2
    is_wrong = np.arange(240) % 20 < np.array([4, 6, 5])[units % 3]
    target = Target(None, None, values, SimpleNamespace(names=("a", "b")))
    row = Scoring(target, values, values, units, layers=1).figures(values ^ is_wrong, values)
    of_documents = 1 - is_wrong.reshape(12, 20).mean(axis=1)
    direct = stats.ttest_1samp(of_documents - 0.5, 0).confidence_interval()
    assert (row["over_baseline_low"], row["over_baseline_high"]) == pytest.approx(direct)
    assert verdict_of(row | {"held_out": "documents"}, "baseline").shown


def test_the_sums_of_a_wide_model_reach_a_worker_without_dasks_warning(recwarn):
    sums = np.ones((3, 769, 769))
    with Client(
        processes=False, n_workers=1, dashboard_address="127.0.0.1:0", set_as_default=False
    ) as client:
        assert call_on(client, "fit", sums.sum, everywhere=False, gpu=False) == sums.size
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]
