"""The fitter and the decoder, against transformers, torch.optim and SciPy."""

import runpy
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import rosen, rosen_der
from transformers import AutoModelForMaskedLM, AutoTokenizer

from bertspace.analysis.mapp.experiments import interpolate, perturb
from bertspace.analysis.mapp.fitting import Problem, adam, fit_all, lbfgs
from bertspace.analysis.mapp.pseudoword import decode, fit_pseudoword
from bertspace.analysis.mapp.settings import DEFAULT_MODEL, FitSettings
from bertspace.analysis.mapp.steps import batches
from bertspace.analysis.mapp.study import site_of, word_of
from bertspace.encoder.masked import load_masked_model
from bertspace.encoder.source import find_model
from bertspace.encoder.tokenizer import load_tokenizer
from bertspace.errors import InputError, ModelError
from bertspace.inputs.probes.probe import Findings, make_probe

TINY = "google/bert_uncased_L-2_H-128_A-2"
PROBES = [
    ("The dinner is on Monday.", "on", "Monday"),
    ("The dinner is on Friday.", "on", "Friday"),
    ("Doughnuts were on the long table, as ever.", "on", "Doughnuts"),
    ("I had blisters.", "had", "blisters"),
]


def problems_of(source, model, probes, start="word"):
    tokenizer = load_tokenizer(source)
    sites = [site_of(make_probe(Findings(""), *probe), tokenizer, source.max_length) for probe in probes]
    targets = model.targets([site.whole for site in sites], [site.position for site in sites])
    return [
        Problem((s.cloze,), target[None], s.identity, start) for s, target in zip(sites, targets, strict=True)
    ]


def fitted(model, problems, **settings):
    return [
        fit for _, fit in sorted(fit_all(model, problems, FitSettings.of(**settings)), key=lambda one: one[0])
    ]


def reference(network, cloze, vector):
    """transformers' last-layer output at the focus, and its probabilities at the mask."""
    words = network.get_input_embeddings()(torch.tensor([cloze.ids])).detach()
    words[0, cloze.focus] = vector
    out = network(inputs_embeds=words, output_hidden_states=True)
    return out.hidden_states[-1][0, cloze.focus], out.logits[0, cloze.mask].softmax(0)


def minimise(search, function, gradient):
    point = next(search)
    try:
        while True:
            point = search.send((function(point), gradient(point)))
    except StopIteration as stop:
        return stop.value


@pytest.fixture(scope="module")
def tiny():
    source = find_model(TINY)
    return (
        source,
        load_masked_model(source, "cpu"),
        AutoModelForMaskedLM.from_pretrained(source.folder).eval(),
    )


@pytest.fixture(scope="module", params=["bert", "roberta", "distilbert", "electra"])
def any_model(request, tiny, tmp_path_factory):
    """The trained tiny BERT, and other architectures with random weights and its vocabulary."""
    if request.param == "bert":
        return tiny
    from transformers import AutoConfig

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
    torch.manual_seed(0)
    config = AutoConfig.for_model(request.param, vocab_size=30522, pad_token_id=0, **sizes)
    network, folder = AutoModelForMaskedLM.from_config(config).eval(), tmp_path_factory.mktemp("model")
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny[0].folder).save_pretrained(folder)
    source = find_model(str(folder))
    return source, load_masked_model(source, "cpu"), network


def test_loss_gradient_and_predictions_equal_transformers(any_model):
    source, model, network = any_model
    assert (model.forward.name == "frozen") == (source.model_type in ("bert", "roberta"))
    problems = problems_of(source, model, PROBES)
    clozes, targets = [one.clozes[0] for one in problems], np.concatenate([one.targets for one in problems])
    vectors = np.random.default_rng(0).normal(0, 0.1, model.embeddings(clozes).shape).astype(np.float32)
    losses, gradients = model.loss_and_gradient(clozes, vectors, targets)
    ids, probabilities = model.predict(clozes, vectors, 5)
    for at, cloze in enumerate(clozes):
        vector = torch.tensor(vectors[at], requires_grad=True)
        output, expected = reference(network, cloze, vector)
        loss = (output - torch.tensor(targets[at])).square().sum()
        [gradient] = torch.autograd.grad(loss, vector)
        assert losses[at] == pytest.approx(loss.item(), rel=1e-4)
        assert np.linalg.norm(gradients[at] - gradient.numpy()) < 1e-3 * gradient.norm().item()
        assert ids[at].tolist() == expected.topk(5).indices.tolist()
        np.testing.assert_allclose(probabilities[at], expected.topk(5).values.detach(), rtol=1e-3)


def test_a_word_of_several_pieces_becomes_one_mask_and_the_target_keeps_its_place(tiny):
    source, model, network = tiny
    tokenizer = load_tokenizer(source)
    [problem] = problems_of(source, model, PROBES[2:3])
    [cloze] = problem.clozes
    assert list(cloze.ids) == tokenizer.pretrained("[MASK] were on the long table, as ever.")["input_ids"]
    assert (cloze.mask, cloze.focus) == (1, 3)
    whole = tokenizer.pretrained(PROBES[2][0], return_tensors="pt")
    assert whole.tokens()[5] == "on"
    np.testing.assert_allclose(problem.targets[0], network.bert(**whole)[0][0, 5].detach(), atol=1e-4)


def test_a_fit_does_not_depend_on_its_batch(tiny):
    source, model, _ = tiny
    problems = problems_of(source, model, PROBES) + problems_of(source, model, PROBES[:1], "random-1")
    together = fitted(model, problems, evaluations=25)
    for problem, fit in zip(problems, together, strict=True):
        [alone] = fitted(model, [problem], evaluations=25)
        assert alone.evaluations == fit.evaluations
        assert np.linalg.norm(alone.vector - fit.vector) < 1e-2 * fit.norm


def test_each_fit_stops_on_its_own(tiny):
    source, model, _ = tiny
    [hard] = problems_of(source, model, PROBES[:1])
    solved = Problem(hard.clozes, model.outputs(hard.clozes, model.embeddings(hard.clozes)), "solved")
    found = list(fit_all(model, [hard, solved], FitSettings.of(evaluations=20)))
    assert [(number, fit.evaluations) for number, fit in found] == [(1, 1), (0, 20)]


def test_the_summed_loss_is_the_sum_over_sentences_also_where_frames_are_equal(tiny):
    source, model, network = tiny
    problems = problems_of(source, model, PROBES[:3])
    clozes, targets = (
        tuple(one.clozes[0] for one in problems),
        np.concatenate([one.targets for one in problems]),
    )
    [fit] = fitted(model, [Problem(clozes, targets, "family")])

    def loss_and_slope(point):
        vector = torch.tensor(point, requires_grad=True)
        outputs = torch.stack([reference(network, cloze, vector)[0] for cloze in clozes])
        loss = (outputs - torch.tensor(targets)).square().sum()
        return loss.item(), torch.autograd.grad(loss, vector)[0].norm().item()

    loss, slope = loss_and_slope(fit.vector)
    assert fit.loss == pytest.approx(loss, rel=1e-4)
    assert slope < 0.05 * loss_and_slope(model.embeddings(clozes)[0])[1]


def test_lbfgs_finds_the_minimum_of_rosenbrocks_function():
    found = minimise(lbfgs(np.full(6, -0.5), 500), rosen, rosen_der)
    np.testing.assert_allclose(found.point, 1, atol=1e-3)
    assert found.evaluations < 200


def test_adam_takes_the_steps_of_torch_with_the_authors_settings():
    vector = torch.full((6,), -0.5, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([vector], lr=0.3)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / 40)
    for _ in range(40):
        vector.grad = torch.tensor(rosen_der(vector.detach().numpy()))
        torch.nn.utils.clip_grad_norm_([vector], 1.0)
        optimizer.step()
        schedule.step()
    np.testing.assert_allclose(minimise(adam(np.full(6, -0.5), 40), rosen, rosen_der).point, vector.detach())
    assert FitSettings.of("adam").start_names == tuple(f"random-{number}" for number in range(1, 6))


def test_the_benchmarks_batched_recipe_takes_the_published_steps(tiny):
    source, model, _ = tiny
    recipe = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/mapp_recipe.py"))
    problems = problems_of(source, model, PROBES[1:3])
    clozes, targets = [one.clozes[0] for one in problems], np.concatenate([one.targets for one in problems])
    starts = np.random.default_rng(0).normal(0, 0.02, (2, source.dim))
    [(together, _)] = islice(
        recipe["lean_steps"](recipe["load"](source.folder), clozes, targets, starts), 5, 6
    )
    for cloze, target, start, vector in zip(clozes, targets, starts, together, strict=True):
        [alone] = islice(recipe["published_steps"](recipe["load"](source.folder), cloze, target, start), 4, 5)
        np.testing.assert_allclose(vector, alone, atol=1e-2)


def test_perturbation_keeps_the_norm_and_has_the_stated_cosine_distance():
    vector = np.random.default_rng(1).normal(size=64).astype(np.float32)
    moved = perturb(vector, np.random.default_rng(2))
    np.testing.assert_allclose(np.linalg.norm(moved, axis=2), np.linalg.norm(vector), rtol=1e-5)
    distances = 1 - moved @ vector / (vector @ vector)
    np.testing.assert_allclose(distances, np.tile(np.linspace(0, 1.8, 10), (10, 1)).T, atol=1e-5)
    assert np.linalg.matrix_rank(moved[5]) == 10
    np.testing.assert_allclose(
        interpolate(vector, 3 * vector), np.linspace(1, 3, 11)[:, None] * vector, rtol=1e-6
    )


@pytest.mark.parametrize("sizes", [[], [7], [7, 900, 7], [900, 1, 1], [8] * 101])
@pytest.mark.parametrize("workers", [1, 2, 5])
def test_batches_hold_everything_once(sizes, workers):
    parts = [list(range(len(sizes)))[part] for part in batches(sizes, 160, workers)]
    assert all(parts) and sum(parts, []) == list(range(len(sizes)))


def test_a_model_without_a_masked_lm_head_is_refused(tiny, tmp_path):
    tiny[2].bert.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny[0].folder).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="no trained masked-LM head"):
        load_masked_model(find_model(str(tmp_path)), "cpu")


def test_python_fits_one_sentence_and_decodes_any_vector(tiny):
    source, _, network = tiny
    found = fit_pseudoword(*PROBES[0], model=TINY, evaluations=40)
    [problem] = problems_of(source, tiny[1], PROBES[:1])
    output, probabilities = reference(network, problem.clozes[0], torch.tensor(found.vector))
    assert found.loss == pytest.approx(((output.detach().numpy() - found.target) ** 2).sum(), rel=1e-3)
    words = load_tokenizer(source).pretrained.convert_ids_to_tokens(probabilities.topk(5).indices.tolist())
    assert [word for word, _ in decode(found.vector, found.frame, "on", model=TINY)] == words
    for vector, frame in (
        (np.ones(3), found.frame),
        (found.vector * np.nan, found.frame),
        (None, "It is on me."),
    ):
        with pytest.raises(InputError):
            decode(vector, frame, "on", model=TINY)


def test_bert_base_cased_gives_the_predictions_in_the_authors_talk():
    source = find_model(DEFAULT_MODEL)
    model, tokenizer = load_masked_model(source, "cpu"), load_tokenizer(source)
    plain = {
        ("The dinner is on Monday.", "on"): "fire offer sale Friday hold",
        ("The event is in London.", "in"): "progress June July April September",
        ("The book is for him.", "for"): "children women adults sale boys",
        ("The clip is about a queen.", "about"): "minute year second day week",
    }
    # The talk's list, then that of an independent L-BFGS fit where it differs.
    specialized = {
        ("The dinner is on Monday.", "on"): ["Sunday Saturday Thursday Tuesday Friday"],
        ("The event is in London.", "in"): [
            "London Dublin Edinburgh Paris Sydney",
            "London Dublin Edinburgh Glasgow Birmingham",
        ],
        ("The event is in August.", "in"): ["July September June March August"],
        ("The book is for him.", "for"): ["me her him you us"],
        ("The book is for viewing.", "for"): [
            "free download sale reading purchase",
            "reading sale download purchase viewing",
        ],
    }

    def top_words(problems, vectors=None):
        clozes = [one.clozes[0] for one in problems]
        ids, _ = model.predict(clozes, model.embeddings(clozes) if vectors is None else vectors, 5)
        return [[word_of(tokenizer, one) for one in row] for row in ids.tolist()]

    assert top_words(problems_of(source, model, plain)) == [words.split() for words in plain.values()]
    problems = problems_of(source, model, specialized)
    # The top five have settled by now, long before the default limit.
    found = top_words(problems, np.stack([fit.vector for fit in fitted(model, problems, evaluations=30)]))
    for words, lists in zip(found, specialized.values(), strict=True):
        assert max(len({*words} & {*listed.split()}) for listed in lists) >= 4, words
