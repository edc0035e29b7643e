"""`bertspace mapp` from end to end, against transformers and plain Python."""

import csv
import json
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import torch
import xarray as xr
from small_runs import stored_run
from statsmodels.regression.linear_model import OLS
from transformers import AutoModelForMaskedLM, AutoTokenizer, BertConfig, BertForMaskedLM

from bertspace.analysis.mapp import section
from bertspace.encoder.source import find_model
from bertspace.inputs.probes.lexicon import open_lexicon
from bertspace.inputs.probes.probe_files import DEFAULT_PROBES
from bertspace.report.facts import Facts
from bertspace.sql.statements import named_rows

QUICK = ("--evaluations", 12)
ONE = ("--experiments", "specialization")


def rows(run, query):
    return stored_run(run).database.rows(query)


def checkpoints(run):
    return {file.name: file.stat().st_mtime_ns for file in (run / "mapp-fits").iterdir()}


class Reference:
    """The model through transformers alone."""

    def __init__(self, name):
        folder = find_model(name).folder
        self.network = AutoModelForMaskedLM.from_pretrained(folder).eval().requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def __call__(self, text, focus, vector=None, second=None):
        """The output at the focus, and the top 20 probabilities and words at the mask."""
        given = self.tokenizer(text, second, return_tensors="pt")
        pieces = given.tokens()
        at = focus if isinstance(focus, int) else pieces.index(focus)
        words = self.network.get_input_embeddings()(given.pop("input_ids"))
        if vector is not None:
            words[0, at] = torch.tensor(np.asarray(vector))
        out = self.network(inputs_embeds=words, **given, output_hidden_states=True)
        top = out.logits[0, pieces.index("[MASK]") if "[MASK]" in pieces else 0].softmax(0).topk(20)
        return (
            out.hidden_states[-1][0, at].numpy(),
            top.values.numpy(),
            self.tokenizer.convert_ids_to_tokens(top.indices),
        )


@pytest.fixture(scope="module")
def reference(tiny):
    return Reference(tiny)


@pytest.fixture(scope="module")
def probed(command, tiny, tmp_path_factory):
    """The built-in probes through all four experiments. Only read it."""
    run = tmp_path_factory.mktemp("mapp") / "run"
    done = command(
        "mapp", "--out", run, "--model", tiny, *QUICK, "--starts", 2, "--sheet", run.parent / "sheet.csv"
    )
    assert "The wedding is in Spain." in done.out and "coverage" in done.out
    return run


@pytest.fixture
def own_probed(probed, tmp_path):
    return Path(shutil.copytree(probed, tmp_path / "run"))


def test_targets_and_losses_are_those_of_transformers(probed, reference):
    vectors = xr.open_zarr(probed / "mapp.zarr").load()
    assert vectors.attrs["model"]["weights"] == stored_run(probed).provenance["model"]["weights"]
    stored = xr.open_zarr(probed / "store.zarr").embedding.values[-1]
    fits = rows(
        probed, "FROM pseudowords JOIN (SELECT probe_id, frame, token_id FROM mapp_probes) USING (probe_id)"
    )
    assert len(fits) == vectors.sizes["probe_id"] == 8
    for fit in fits:
        one = vectors.sel(probe_id=fit["probe_id"])
        np.testing.assert_array_equal(one.target, stored[fit["token_id"]])
        np.testing.assert_allclose(one.target, reference(fit["sentence"], fit["focus"])[0], atol=1e-4)
        plain, fitted = (
            np.square(reference(fit["frame"], fit["focus"], vector)[0] - one.target.values).sum()
            for vector in (None, one.pseudoword)
        )
        assert fit["loss"] == pytest.approx(fitted, rel=1e-3) and fitted < plain
        assert fit["norm"] == pytest.approx(np.linalg.norm(one.pseudoword), rel=1e-5)
        starts = rows(probed, f"FROM mapp_starts WHERE probe_id = {fit['probe_id']}")
        assert [start["start"] for start in starts] == ["word", "random-1"]
        assert fit["loss"] == min(start["loss"] for start in starts)
        assert (
            fit["agreement"]
            == len(set.intersection(*({*start["top_words"].split()} for start in starts))) / 5
        )


def test_each_experiment_decodes_the_vector_that_it_names(probed, reference):
    vectors = xr.open_zarr(probed / "mapp.zarr").load()
    pseudoword = dict(zip(vectors.probe_id.values, vectors.pseudoword.values, strict=True))
    points = rows(
        probed,
        """SELECT experiment, method, probe_id, frame, p.focus, alpha, probe_a, probe_b, family_id, direction,
                  list(probability ORDER BY rank) AS probabilities, list(word ORDER BY rank) AS words
           FROM mapp_predictions p JOIN mapp_probes USING (probe_id) LEFT JOIN mapp_pairs USING (pair_id)
           WHERE coalesce(epsilon, 0) = 0 AND coalesce(direction, 0) = 0 AND coalesce(alpha, 0) IN (0, 0.3, 1)
           GROUP BY ALL""",
    )
    counts = defaultdict(int)
    for point in points:
        counts[point["experiment"]] += 1
        if point["method"] == "vanilla":
            vector = None
        elif (alpha := point["alpha"]) is not None:
            vector = (1 - alpha) * pseudoword[point["probe_a"]] + alpha * pseudoword[point["probe_b"]]
        elif point["family_id"] is not None:
            vector = vectors[point["method"]].sel(family_id=point["family_id"])
        else:
            vector = pseudoword[point["probe_id"]]
        _, probabilities, words = reference(point["frame"], point["focus"], vector)
        np.testing.assert_allclose(point["probabilities"], probabilities, rtol=2e-3)
        assert point["words"][0] == words[0]
    # Two of the four pairs are decoded in two frames.
    assert counts == {"specialization": 16, "interpolation": 6 * 4, "perturbation": 8, "generalization": 24}


def test_a_familys_vectors_come_from_its_training_sentences(probed, reference):
    vectors = xr.open_zarr(probed / "mapp.zarr").load()
    families = rows(probed, "FROM mapp_families")
    assert len(families) == 8
    for family in families:
        members = rows(probed, f"SELECT probe_id FROM pseudowords WHERE sense = '{family['sense']}'")
        training = vectors.sel(probe_id=[one["probe_id"] for one in members])
        vector = vectors[family["method"]].sel(family_id=family["family_id"])
        outputs = [reference(frame, family["focus"], vector)[0] for frame in training.frame.values.tolist()]
        assert family["loss"] == pytest.approx(np.square(outputs - training.target.values).sum(), rel=1e-3)
        if family["method"] == "mean":
            np.testing.assert_allclose(vector, training.pseudoword.mean("probe_id"), atol=1e-6)


def test_the_scores_equal_a_count_by_hand(probed):
    lexicon, run = open_lexicon([], print).without_case(), stored_run(probed)
    points = defaultdict(list)
    for row in rows(probed, "FROM mapp_predictions WHERE rank <= 5"):
        found = lexicon.judge(row["focus"], row["word"])
        row["senses"] = found and found.senses
        points[row["experiment"], row["method"], row["epsilon"], row["alpha"]].append(row)
    scores = [row for row in named_rows(run, "mapp_accuracy") if row["top"] == 5]
    assert len(scores) == 2 + 10 + 3 and any(0 < score["lower"] < score["upper"] < 1 for score in scores)
    for score in scores:
        words = points[score["experiment"], score["method"], score["epsilon"], None]
        correct = fmean(one["sense_a"] in (one["senses"] or ()) for one in words)
        unjudged = fmean(one["senses"] is None for one in words)
        expected = correct, correct + unjudged, 1 - unjudged
        assert (score["lower"], score["upper"], score["coverage"]) == pytest.approx(expected)
    curve = [row for row in named_rows(run, "mapp_interpolation") if row["top"] == 5]
    assert len(curve) == 11
    for score in curve:
        pairs = defaultdict(list)
        for one in points["interpolation", "pseudoword", None, score["alpha"]]:
            pairs[one["pair_id"]].append(
                {one["sense_a"], one["sense_b"]} & (one["senses"] or set()) == {one["sense_b"]}
            )
        assert score["sense_b"] == pytest.approx(fmean(map(fmean, pairs.values())))
        assert sum(
            score[name] for name in ("sense_a", "sense_b", "both_senses", "neither", "unjudged")
        ) == pytest.approx(1)
    voids = set()
    for score in named_rows(run, "mapp_void_share"):
        words = points["perturbation", "pseudoword", score["epsilon"], None]
        everywhere = {(one["probe_id"], one["epsilon"], one["direction"]) for one in words}
        found = everywhere - {
            (one["probe_id"], one["epsilon"], one["direction"]) for one in words if one["senses"] != set()
        }
        assert (score["vectors"], score["voids"]) == (80, len(found))
        voids |= found
    listed = [row for row in named_rows(run, "voids") if row["experiment"] == "perturbation"]
    assert {(row["probe_id"], row["epsilon"], row["direction"]) for row in listed} == voids


@pytest.mark.report
def test_the_report_has_every_experiment_and_no_chart_of_a_replaced_one(command, tiny, own_probed):
    command("report", own_probed)
    page = (own_probed / "report.html").read_text(encoding="utf-8")
    for name in ("specialization", "interpolation_top_1", "perturbation", "generalization"):
        assert f'id="mapp_{name}"' in page and (own_probed / f"figures/mapp_{name}.png").stat().st_size
    assert "model-labelled" in page
    assert all(row["pseudoword"] in page for row in named_rows(stored_run(own_probed), "mapp_top_words"))
    command("mapp", "--out", own_probed, "--model", tiny, *QUICK, *ONE)
    assert not (own_probed / "figures/mapp_perturbation.png").exists()


def test_the_probes_of_one_frame_are_one_observation(probed):
    facts = Facts(run := stored_run(probed), run.contents())
    query = (
        "SELECT frame, avg((verdict = 'correct')::INT) AS correct FROM mapp_predictions "
        "JOIN mapp_probes USING (probe_id) WHERE experiment = 'specialization' AND method = 'pseudoword' "
        "AND rank <= 5 GROUP BY frame, probe_id"
    )
    probes = facts.rows(query)
    frames = np.unique([probe["frame"] for probe in probes], return_inverse=True)[1]
    fit = OLS([probe["correct"] for probe in probes], np.ones(len(probes))).fit()
    wanted = {"experiment": "specialization", "method": "pseudoword", "top": 5}
    [score] = [row for row in named_rows(run, "mapp_accuracy") if row.items() >= wanted.items()]
    assert score["lower_se"] == pytest.approx(fit.get_robustcov_results("cluster", groups=frames).bse[0])
    (said,) = section.sections(facts)
    assert frames.max() + 1 < len(probes)
    assert f"10 probes with different frames, and this run has {frames.max() + 1}." in said.answer


def test_a_vocabulary_of_fewer_than_twenty_types_is_decoded_whole(command, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "it", "is", "in", "june", "rome"]
    config = BertConfig(
        vocab_size=len(words), hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    BertForMaskedLM(config).save_pretrained(model := tmp_path / "model")
    (model / "vocab.txt").write_text("\n".join(words))
    (probes := tmp_path / "probes.csv").write_text(
        "sentence,focus,mask,sense\nIt is in June.,in,June,temporal\n"
    )
    command("mapp", probes, "--out", tmp_path / "run", "--model", model, *QUICK, *ONE)
    found = rows(tmp_path / "run", "FROM mapp_predictions WHERE method = 'vanilla'")
    assert sorted(row["word"] for row in found) == sorted(words)
    assert [row["rank"] for row in found] == list(range(1, len(words) + 1))


def test_a_filled_in_sheet_is_scored_without_the_model(command, probed, own_probed, tmp_path):
    with (probed.parent / "sheet.csv").open(encoding="utf-8-sig") as file:
        header, *answers = csv.reader(file)
    assert header == ["focus", "word", "sense", "choices", "context"] and answers
    for answer in answers:
        answer[2] = "locative" if answer[0] == "in" else "neither"
    with (tmp_path / "filled.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *answers])
    shutil.rmtree(own_probed / "mapp-fits")
    command("mapp", "--out", own_probed, "--rescore", "--lexicon", tmp_path / "filled.csv")
    assert not (own_probed / "mapp-fits").exists()
    for query in ("FROM pseudowords", "SELECT * EXCLUDE (sense, verdict) FROM mapp_predictions"):
        assert rows(own_probed, query) == rows(probed, query)
    query = "SELECT focus, sense FROM mapp_predictions WHERE rank <= 5"
    answered = {"in": "locative", "with": "neither"}
    assert [row["sense"] for row in rows(own_probed, query)] == [
        answered[row["focus"]] if row["sense"] == "unjudged" else row["sense"] for row in rows(probed, query)
    ]
    run = stored_run(own_probed)
    [said] = section.sections(Facts(run, run.contents()))
    assert "filled.csv" in said.method


def test_a_damaged_result_is_named_and_not_taken_for_none(command, own_probed):
    (own_probed / "tables/mapp.json").write_text("{")
    assert "mapp.json is damaged" in command("mapp", "--out", own_probed, "--rescore", status=2).err


def test_a_rerun_makes_only_the_missing_fits_and_keeps_nothing_stale(command, tiny, probed, own_probed):
    first = ("mapp", "--out", own_probed, "--model", tiny, *QUICK, "--starts", 2)
    lost, damaged = sorted((own_probed / "mapp-fits").iterdir())[:2]
    lost.unlink()
    content = json.loads(damaged.read_text())
    content["fit"]["vector"][0] += 1
    damaged.write_text(json.dumps(content))
    before = checkpoints(own_probed)
    assert "22 of 24 fits are already saved" in command(*first, "--experiments", "generalization").err
    assert {name for name, _ in checkpoints(own_probed).items() - before.items()} == {lost.name, damaged.name}
    assert rows(own_probed, "SELECT DISTINCT experiment FROM mapp_predictions") == [
        {"experiment": "generalization"}
    ]
    again, original = (xr.open_zarr(run / "mapp.zarr").pseudoword.values for run in (own_probed, probed))
    np.testing.assert_allclose(again, original, atol=5e-3)

    assert (
        "0 of 8 fits"
        in command(*first[:5], *ONE, "--optimizer", "adam", "--evaluations", 3, "--starts", 1).err
    )
    assert rows(own_probed, "SELECT DISTINCT start, evaluations FROM pseudowords") == [
        {"start": "random-1", "evaluations": 4}
    ]
    assert not rows(own_probed, "FROM mapp_families") and "summed" not in xr.open_zarr(
        own_probed / "mapp.zarr"
    )


@pytest.mark.report
def test_other_probes_replace_the_results_only_when_asked_and_reuse_fits(command, tiny, own_probed, tmp_path):
    probes = tmp_path / "mine.csv"
    probes.write_text(
        "sentence,focus,mask\n<script> costs $5 in $May.,in,May\nThe wedding is in April.,in,April\n"
    )
    arguments = ("mapp", probes, "--out", own_probed, "--model", tiny, *QUICK)
    assert "other probe sentences" in command(*arguments, status=2).err
    assert len(rows(own_probed, "FROM pseudowords")) == 8
    assert "1 of 2 fits are already saved" in command(*arguments, "--overwrite").err
    sentences = ["<script> costs $5 in $May.", "The wedding is in April."]
    assert [row["sentence"] for row in rows(own_probed, "FROM pseudowords")] == sentences
    assert xr.open_zarr(own_probed / "mapp.zarr").sentence.values.tolist() == sentences
    page = (own_probed / "report.html").read_text(encoding="utf-8")
    assert "<script> costs" not in page and "&lt;script&gt; costs" in page and "name no senses" in page
    assert "The generalization experiment with pseudowords: it needs" in page.rpartition("Not computed")[2]


def test_probe_files_leave_a_corpus_and_its_results_alone(command, tiny, own_run):
    before = stored_run(own_run).header, rows(own_run, "SELECT * FROM summary")
    command("mapp", DEFAULT_PROBES, "--out", own_run, "--model", tiny, *QUICK, *ONE, "--overwrite")
    assert (stored_run(own_run).header, rows(own_run, "SELECT * FROM summary")) == before
    assert len(rows(own_run, "FROM pseudowords")) == len(rows(own_run / "mapp-probes", "FROM sentences")) == 8
    assert xr.open_zarr(own_run / "mapp.zarr").attrs["targets"]["store"] == "mapp-probes/store.zarr"


def test_a_query_probes_the_corpus_in_the_input_that_was_encoded(command, tiny, reference, tmp_path):
    own_run = tmp_path / "run"
    command("embed", "sample", "--out", own_run, "--model", tiny, "--limit", 40)
    query = """SELECT min(token_start) AS token_id, min(token_start) + 2 AS mask_token_id, 'locative' AS sense
               FROM words JOIN tokens ON token_id = token_start WHERE word = 'in' GROUP BY segment"""
    command("mapp", "--out", own_run, "--query", query, *QUICK, *ONE)
    assert not (own_run / "mapp-probes").exists()
    vectors, stored = xr.open_zarr(own_run / "mapp.zarr"), xr.open_zarr(own_run / "store.zarr").embedding
    fits = rows(
        own_run,
        """SELECT probe_id, token_id, frame, loss, segment, position, input_id
           FROM pseudowords JOIN mapp_probes USING (probe_id) JOIN tokens USING (token_id)""",
    )
    assert sorted(fit["segment"] for fit in fits) == [0, 1]
    for fit in fits:
        one = vectors.sel(probe_id=fit["probe_id"])
        np.testing.assert_array_equal(one.target, stored.sel(layer=2)[fit["token_id"]])
        pair = rows(
            own_run,
            "SELECT DISTINCT segment, text FROM tokens JOIN sentences USING (sentence_id) "
            f"WHERE input_id = {fit['input_id']} ORDER BY 1",
        )
        first, second = (fit["frame"] if row["segment"] == fit["segment"] else row["text"] for row in pair)
        output = reference(first, fit["position"], one.pseudoword, second)[0]
        assert fit["loss"] == pytest.approx(np.square(output - one.target.values).sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--query", "SELECT 1 AS other"], "one column token_id"),
        (["--query", "SELECT 0 AS token_id"], "not a token of a word"),
        (["--query", "SELECT token_id FROM tokens WHERE false"], "picks no tokens"),
        (["--query", "DROP VIEW tokens"], "one SELECT"),
        (["--query", "SELECT token_id FROM nowhere"], "nowhere"),
        ([DEFAULT_PROBES, "--query", "SELECT 1"], "not both"),
        (["--experiments", "sorcery"], "choose all"),
        (["--starts", 0], "at least 1"),
        (["--seed", -1], "--seed"),
        (["--query", "SELECT -1 AS token_id"], "not a token of a word"),
        (["--rescore"], "no MaPP results"),
        (["--rescore", "--starts", 2], "leave out --starts"),
        (["--replace-lexicon"], "needs a --lexicon"),
        (["--sheet", DEFAULT_PROBES], "name a new file"),
    ],
)
def test_bad_options_are_refused(command, own_run, arguments, cause):
    assert cause in command("mapp", "--out", own_run, *arguments, status=2).err
    assert not list(own_run.glob("mapp*"))


def test_a_faulty_probe_is_named_by_its_line_before_anything_is_written(command, tiny, tmp_path):
    file, run = tmp_path / "probes.csv", tmp_path / "run"
    for lines, cause in (
        (
            "It is May.,in,May\nIn May it is in bloom.,in,bloom\n",
            ["line 3: the focus word 'in' is not", "line 4: the focus word 'in' occurs 2"],
        ),
        (f"It is in {'very ' * 600}May.,in,May\n", ["line 3: the sentence has 607 pieces"]),
    ):
        file.write_text(f"sentence,focus,mask\nIt is in June.,in,June\n{lines}")
        said = command("mapp", file, "--out", run, "--model", tiny, status=2).err
        assert all(f"probes.csv, {one}" in said for one in cause) and not run.exists()
