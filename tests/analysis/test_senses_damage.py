"""A damaged result of `senses` stops only those who read it."""

import shutil

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from small_runs import stored_run

import bertspace as bs

LEFT_OUT = "The report leaves a"


@pytest.fixture(scope="module")
def whole(tiny, tmp_path_factory):
    texts = [f"{who} {did} the river bank." for who in ("He", "She", "We") for did in ("left", "swam to")]
    run = bs.embed(texts=texts, out=tmp_path_factory.mktemp("whole"), model=tiny)
    run.senses("bank", clusters=2)
    return run


@pytest.fixture(params=["altered table", "missing table", "manifest"])
def damaged(request, whole, tmp_path):
    """The run, and the damaged file's path within it."""
    folder = shutil.copytree(whole.path, tmp_path / "run")
    result = stored_run(folder).contents().holder("senses")
    path = f"tables/{result.name}.json" if request.param == "manifest" else result.parts[0].path
    (folder / path).write_bytes((folder / path).read_bytes()[::-1])
    if request.param == "missing table":
        (folder / path).unlink()
    return bs.open_run(folder), path


@pytest.mark.report
def test_only_those_who_read_it_are_told(command, whole, damaged):
    run, path = damaged
    np.testing.assert_array_equal(run.select(word="bank"), whole.select(word="bank"))
    assert_frame_equal(run.occurrences("bank"), whole.occurrences("bank"))
    with pytest.raises(bs.StoreError, match=path):
        run.table("senses")
    assert str(run.path / path) in command("report", run.path, status=2).err


@pytest.mark.report
@pytest.mark.parametrize("damaged", ["altered table", "manifest"], indirect=True)
def test_another_word_is_clustered_and_shown_and_the_same_word_repairs_it(command, whole, damaged):
    run, path = damaged
    done, page = command("senses", run.path, "river", "--clusters", 1), run.path / "report.html"
    assert "river: 6 occurrences in 1 cluster" in done.out and "Map:" in done.out
    assert done.err.count(LEFT_OUT) == 1 and path in done.err
    assert "river: 6 occurrences" in page.read_text() and "bank: 6" not in page.read_text()
    assert path in page.read_text() and str(run.path) not in page.read_text()

    assert LEFT_OUT not in command("senses", run.path, "bank", "--clusters", 2).err
    assert_frame_equal(run.sql("FROM senses WHERE word = 'bank'"), whole.table("senses"))
    assert "bank: 6 occurrences" in page.read_text() and "river: 6 occurrences" in page.read_text()
    assert path not in page.read_text()
