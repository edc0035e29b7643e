"""The ways back to an unfinished run."""

import os
import shlex
import shutil

import pytest
from outcomes import assert_same_corpus, assert_same_store, leftovers
from readings import saved

from bertspace import open_run
from bertspace.encoder.source import find_model
from bertspace.inputs.files import RUN_NAMES


@pytest.mark.report
def test_a_run_in_its_own_corpus_folder_does_not_read_itself(command, tiny, tmp_path):
    folder = saved(tmp_path, {"a.txt": "The bank shut. It rained.", "b/c.txt": "The river rose."})
    command("embed", folder, "--out", folder, "--model", tiny)
    command("report", folder)
    assert {name for name in os.listdir(folder) if name[0] != "."} - set(RUN_NAMES) == {"a.txt", "b"}
    (folder / "store.zarr/embedding/c/0/0/0").unlink()
    assert (
        "0 of 1 shards are already stored" in command("embed", folder, "--out", folder, "--model", tiny).err
    )
    assert open_run(folder).table("files").file_name.tolist() == ["a.txt", "b/c.txt"]


def stop_before_encoding(monkeypatch):
    def interrupt(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr("bertspace.pipeline.embed.encode_store", interrupt)


def test_the_command_that_is_named_finishes_a_run_without_its_corpus(command, tiny, tmp_path, monkeypatch):
    files = {"a.txt": "The café shut. It rained.\n\nNo.", "m.csv": "file,year\na.txt,1900\n"}
    corpus = saved(tmp_path / "corpus", files)
    model = shutil.copytree(find_model(tiny).folder, tmp_path / "model")
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path / "cache"))
    words = ("embed", corpus / "a.txt", "--model", model, "--metadata", corpus / "m.csv", "--layers", "0,2")
    run = tmp_path / "my run"
    command(*words, "--out", tmp_path / "undisturbed")
    with monkeypatch.context() as patch:
        stop_before_encoding(patch)
        command(*words, "--out", run, status=1)
    shutil.rmtree(corpus)
    advice = command("info", run, status=2).err.partition("finish it with: bertspace ")[2]
    assert shlex.split(advice) == ["repair", str(run)]

    moved = model.rename(tmp_path / "moved")
    assert "Name it with --model" in command("repair", run, status=2).err
    command("repair", run, "--model", moved)
    assert_same_store(run, tmp_path / "undisturbed")
    assert_same_corpus(run, tmp_path / "undisturbed")
    assert open_run(run).verify() and not leftovers(run)
    stored = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
    assert os.fsencode(tmp_path) not in stored


def test_repair_refuses_what_is_no_run_and_leaves_nothing_there(command, tmp_path):
    assert "is not a run" in command("repair", tmp_path, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_run_outlives_the_next_splitter(command, tiny, tmp_path, monkeypatch):
    words = ("embed", saved(tmp_path, {"a.txt": "The bank shut."}) / "a.txt", "--model", tiny)
    with monkeypatch.context() as patch:
        stop_before_encoding(patch)
        command(*words, "--out", tmp_path / "run", status=1)
    monkeypatch.setattr("bertspace.inputs.corpus.corpus.SPLITTER_VERSION", 99)
    assert "earlier release's reading" in command(*words, "--out", tmp_path / "run").err
    assert open_run(tmp_path / "run").verify(sample=0)
    (tmp_path / "a.txt").write_text("The bank opened.")
    assert "other settings: the corpus" in command(*words, "--out", tmp_path / "run", status=2).err


@pytest.mark.parametrize(("flags", "status"), [((), 2), (("--encoding", "utf-16-le"), 0)])
def test_the_encoding_holds_for_the_word_list_too(command, tiny, tmp_path, flags, status):
    files = {"a.txt": "The 河 rose. It fell.".encode("utf-16-le"), "words.txt": "河".encode("utf-16-le")}
    words = ("--only-words", saved(tmp_path, files) / "words.txt", "--model", tiny)
    command("embed", tmp_path / "a.txt", "--out", tmp_path / "run", *words, *flags, status=status)


def test_only_words_matches_by_the_one_rule(command, tiny, tmp_path):
    lines = ["The govern\u00adment fell.", "It rained.", "A ﬁne day.", "Don’t go.", "A governor."]
    saved(tmp_path, {"a.txt": "\n".join(lines), "words.txt": "government\nfine\ndon't\n"})
    flags = ("--format", "lines", "--inputs", "single", "--only-words", tmp_path / "words.txt")
    command("embed", tmp_path / "a.txt", "--out", tmp_path / "run", "--model", tiny, *flags)
    assert open_run(tmp_path / "run").table("sentences").sentence_id.tolist() == [0, 2, 3]
