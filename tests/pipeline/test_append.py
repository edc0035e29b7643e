"""A run that is added to."""

import json
import shutil
import signal

import pytest
import xarray as xr
from outcomes import assert_same_corpus, assert_same_store, finished_shards, leftovers
from processes import forked
from readings import saved
from small_runs import GPT2, miniature
from test_faults_writing import no_file_over

import bertspace as bs
from bertspace.api.commands import COMMANDS
from bertspace.encoder.source import find_model
from bertspace.flows.wrapping import signature_of

TEXT = "The bank was shut on day {0}. We sat by the river bank. Nobody came before {0} o'clock.\n\n"
FILES = {
    "a.txt": "".join(map(TEXT.format, range(12))) + "An odd one out.\n\n\u200b",
    "b.jsonl": "".join(json.dumps({"text": TEXT.format(n), "year": n}) + "\n" for n in range(20, 29)),
    "c.txt": "A heron stood on the bank. ☃",
}
SETTINGS = {"layers": "0,2", "shard_rows": 64}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return sorted(saved(tmp_path_factory.mktemp("files"), FILES).iterdir())


@pytest.fixture(scope="module")
def first(files, tiny):
    return bs.embed(files[0], model=find_model(tiny).folder, **SETTINGS)


@pytest.fixture(scope="module")
def at_once(files, tiny):
    return bs.embed(files, model=tiny, **SETTINGS)


@pytest.fixture
def run(first, tmp_path):
    return bs.open_run(shutil.copytree(first.path, tmp_path / "run"))


def assert_same(run, expected):
    assert_same_corpus(run, expected)
    assert_same_store(run.path, expected.path)
    assert (index := xr.open_zarr(run.path / "store.zarr", group="index", chunks=None)).sizes["entry"]
    assert index.equals(xr.open_zarr(expected.path / "store.zarr", group="index", chunks=None))
    assert run.verify(sample=0) and not leftovers(run.path) and not (run.path / ".bertspace.aside").exists()


def test_it_equals_one_made_at_once_and_only_the_last_shard_is_encoded_again(run, files, at_once, command):
    before = finished_shards(run.path)
    assert "As in the run: --model" in command("embed", files[1], "--out", run.path, "--append").err
    assert len(before.items() - finished_shards(run.path).items()) == len(run.layers) < len(before) / 2
    assert run.append(files[2]) is run
    assert_same(run, at_once)
    assert run.occurrences("bank").year.max() == 28 and "c.txt (splitter" in command("info", run.path).out


@pytest.mark.parametrize("options", [{"shard_rows": 1}, {"only_words": ["heron", "odd"]}, {"limit": 100}])
def test_so_it_does_at_a_shards_end_and_with_a_choice_of_inputs(options, tiny, tmp_path):
    texts = {"a.txt": "An odd one. It left. So on.", "b.txt": "Not this.", "c.txt": "A bank. A heron."}
    files = sorted(saved(tmp_path, texts).iterdir())
    grown = bs.embed(files[0], model=tiny, **options).append(files[1]).append(files[2])
    assert_same(grown, bs.embed(files, model=tiny, **options))


def test_a_form_that_fills_in_every_default_chooses_nothing(run, files, tmp_path):
    """Prefect passes all of a flow's parameters, whether the user touched them or not."""
    form = {name: field.default for name, field in signature_of(COMMANDS["embed"]).parameters.items()}
    grown = bs.embed(**form | {"corpus": files[2:], "out": run.path, "append": True})
    assert grown.layers == (0, 2) and len(grown.table("files")) == 2

    decoder = {"corpus": files[:1], "model": miniature(GPT2, tmp_path / "decoder", 64)}
    for inputs, paired in ((None, False), ("pairs", True)):
        made = bs.embed(**form | decoder | {"out": tmp_path / str(inputs), "inputs": inputs})
        assert (made.provenance["counts"]["pairs"] > 0) == paired


def test_what_it_has_is_skipped_and_a_name_that_it_has_is_not(run, files, tmp_path, command):
    saved(tmp_path / "more", {"a.txt": "Other words.", "copy.txt": FILES["a.txt"]})
    words = ("embed", tmp_path / "more", "--out", run.path, "--append")
    said = command(*words).err
    assert "skipped: copy.txt (as a.txt)." in said and "added as a.txt (2)." in said
    header = run.info()
    assert "There is nothing to add." in command(*words).err and run.info() == header
    assert run.table("documents")[["name", "file_name"]].values.tolist() == [["a.txt"] * 2, ["a.txt (2)"] * 2]


def test_texts_are_added_once_and_another_column_is_other_content(tiny):
    rows = [{"text": "A bank.", "gloss": "Eine Bank."}]
    run = bs.embed(texts=rows, model=tiny).append(texts=rows).append(texts=rows, text_column="gloss")
    assert run.table("sentences").text.tolist() == ["A bank.", "Eine Bank."]
    assert run.table("documents").name.tolist() == ["texts[0]", "texts[1]"]


def test_other_settings_are_refused_even_the_usual_ones(run, files, command, tiny):
    header, words = run.info(), ("embed", files[1], "--out", run.path, "--append")
    said = command(*words, "--layers", "last", "--inputs", "single", "--dtype", "float16", status=2).err
    assert "--inputs (the run has pairs; this is single); --layers (the run has 0,2; this is 2)." in said
    with pytest.raises(bs.StoreError, match=r"--shard-rows \(the run has 64; this is 8192"):
        run.append(files[1], shard_rows=8192)
    assert "no --overwrite" in command(*words, "--overwrite", status=2).err
    assert "is not a run" in command(*words[:3], run.path / "none", "--append", status=2).err
    assert run.info() == header
    with pytest.raises(bs.StoreError, match="stops at its --limit of 2"):
        bs.embed(files[0], model=tiny, limit=2).append(files[0])


@pytest.mark.report
def test_results_are_stale_until_they_are_computed_again(own_run, command, capsys):
    (run := bs.open_run(own_run)).report()
    run.append(texts=["The bank was shut. We went home."])
    assert "Stale, and not shown" in capsys.readouterr().err
    assert run.table("silhouettes").empty and "Stale, and not shown" in capsys.readouterr().err
    assert not run.info()["results"] and run.info()["stale"] == ["analyze"]
    page = (own_run / "report.html").read_text(encoding="utf-8")
    assert "Stale, and not shown" in page and "<img" not in page and "stale" in repr(run)
    assert "tables/cohesion" not in (own_run / "views.sql").read_text()
    result = run.analyze(skip=["cohesion", "cosines"], reencode=0)
    assert set(result.table("summary").experiment) == {"segments"}
    assert set(run._stored.contents().stale) == {"cohesion", "cosines", "reencoding"}
    centroids = run.sql("SELECT sum(count) AS n FROM centroids WHERE layer = 2").n[0]
    assert centroids == run.sql("SELECT count(*) AS n FROM tokens WHERE NOT special").n[0]


def test_a_bad_file_and_a_full_disk_leave_the_old_run(run, first, files, at_once, tmp_path):
    (bad := tmp_path / "bad.jsonl").write_text('{"text": "A bank."}\n' * 1001 + "{broken\n")
    with pytest.raises(bs.InputError, match="bad.jsonl, line 1002"):
        run.append([files[1], bad])
    with no_file_over(16_000), pytest.raises(OSError, match="File too large"):
        run.append(files[1:])
    assert_same_corpus(run, first)
    assert_same_store(run.path, first.path)
    assert_same(run.append(files[1:]), at_once)


@pytest.mark.parametrize(
    ("before", "grown"),
    [
        ("write .*aside/marks/position", False),
        ("write .*marks/embedding.c.1.9", False),
        ("write .*run/store.zarr/zarr.json", False),
        ("write .*run/marks/index.row", True),
    ],
)
def test_after_a_kill_the_run_is_whole_and_the_same_command_finishes(
    before, grown, run, first, files, at_once, command, tmp_path
):
    words = ("embed", *files[1:], "--out", run.path, "--append")
    with forked(tmp_path, *words, pause=before) as process:
        process.until_paused()
        process.process.kill()
        assert process.wait_for_all_to_end() == -signal.SIGKILL
    expected = at_once if grown else first
    assert_same_corpus(run, expected)
    xr.testing.assert_allclose(run.select(type="bank"), expected.select(type="bank"), atol=4e-3)
    if not grown:
        assert run.verify(sample=0)
        assert_same_store(run.path, first.path)
    command(*words)
    assert_same(run, at_once)


def test_an_append_that_was_given_up_leaves_nothing(run, files, tiny, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("bertspace.pipeline.index.write_index", lambda store: 1 / 0)
        run.append(files[1])
    expected = bs.embed(files[::2], model=tiny, **SETTINGS)
    assert_same(run.append(files[2]), expected)
    assert len(list(run.path.glob("marks/*"))) == len(list(expected.path.glob("marks/*")))


def test_a_grown_run_is_repaired_with_its_files_and_its_vectors_without(run, files, at_once, tiny):
    run.append(files[1:])
    (run.path / "store.zarr/embedding/c/0/0/0").unlink()
    assert run.append(files[2]).verify(sample=0)
    (run.path / "store.zarr/position/c/0").unlink()
    with pytest.raises(bs.StoreError, match="until it is whole. Shard .*position"):
        run.append(texts=["More."])
    shards = finished_shards(run.path)
    assert_same(bs.embed(files, run.path, model=tiny, **SETTINGS), at_once)
    assert finished_shards(run.path) == shards
