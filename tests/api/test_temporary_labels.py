"""Labels that are given in a temporary run outlast it."""

import ast
import gc
import re
import shutil
from pathlib import Path

import pytest

import bertspace as bs

TEXTS = [{"text": "We sat on the bank.", "sense": "river"}, {"text": "The bank lent it.", "sense": "money"}]


@pytest.fixture(autouse=True)
def data_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "data"


def file_named_in(said):
    return Path(ast.literal_eval(re.search(r"`run\.label\((.*)\)`", said)[1]))


def test_they_are_kept_at_once_in_private_and_a_new_run_says_where(tiny, data_home, capsys):
    run = bs.embed(texts=TEXTS, model=tiny)
    assert not data_home.exists()
    run.label(column="sense", word="bank", no_spread=True)
    kept, folder = file_named_in(capsys.readouterr().err), run.path
    assert kept.read_bytes() == (folder / "given-labels.csv").read_bytes()
    assert kept.is_relative_to(data_home) and kept.parent.stat().st_mode & 0o077 == 0
    assert "labels kept in" in repr(run)

    run = bs.embed(texts=TEXTS, model=tiny)
    gc.collect()
    assert not folder.exists() and file_named_in(capsys.readouterr().err) == kept
    assert run.label(kept).table("given_labels").label.tolist() == ["river", "money"]
    assert file_named_in(capsys.readouterr().err) != kept


def test_the_folder_stays_if_they_cannot_be_kept(tiny, data_home, capsys):
    data_home.write_text("no folder")
    run = bs.embed(texts=TEXTS, model=tiny)
    run.label(column="sense", word="bank", no_spread=True)
    labels = run.path / "given-labels.csv"
    assert f"only in {labels}" in capsys.readouterr().err
    del run
    gc.collect()
    assert "river" in labels.read_text()
    shutil.rmtree(labels.parent)
