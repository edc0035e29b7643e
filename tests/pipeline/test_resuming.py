"""The ways back to an unfinished run."""

import os
import shlex

import pytest
from readings import saved

from bertspace import open_run
from bertspace.inputs.files import RUN_NAMES
from bertspace.pipeline import filling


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


def test_the_hint_finishes_a_run_from_any_folder(command, tiny, tmp_path, monkeypatch):
    files = {"my books/a.txt": "The café shut.", "my books/a.md": "No.", "m.csv": "file,year\na.txt,1900\n"}
    saved(tmp_path / "here", files).joinpath("words.txt").write_bytes("café".encode())
    monkeypatch.chdir(tmp_path / "here")
    flags = ("--model", tiny, "--only-words", "words.txt", "--metadata", "m.csv", "--include", "*.txt")
    with monkeypatch.context() as patch:
        patch.setattr(filling, "encode_from", lambda *given: (_ for _ in ()).throw(KeyboardInterrupt))
        command("embed", "my books", "--out", "run", *flags, "--layers", "0,2", status=1)
    monkeypatch.chdir(tmp_path)
    hint = command("info", "here/run", status=2).err.partition("finish it with: bertspace ")[2]
    monkeypatch.chdir(os.sep)
    command(*shlex.split(hint))
    run = tmp_path / "here/run"
    assert open_run(run).occurrences("café").year.tolist() == [1900] and open_run(run).layers == (0, 2)
    stored = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
    assert os.fsencode(tmp_path) not in stored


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
