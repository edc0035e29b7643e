"""Modes and links: what is private stays private, and what is rewritten stays what it was."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

import bertspace as bs
from bertspace.store import location
from bertspace.store.location import Location

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture(scope="module")
def small(tiny):
    return bs.embed(texts=["The bank was shut. We sat by the river bank."], model=tiny)


@pytest.fixture
def run(small, tmp_path):
    folder = Path(shutil.copytree(small.path, tmp_path / "run"))
    subprocess.run(["chmod", "-R", "go=rX", folder], check=True)
    return bs.open_run(folder)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def modes(folder):
    paths = (path for path in [folder, *folder.rglob("*")] if not path.name.startswith(".bertspace.lock"))
    return {str(path.relative_to(folder)): mode(path) for path in paths}


def others_can_read(path, top):
    folders = [folder for folder in path.parents if folder.is_relative_to(top)]
    return bool(mode(path) & 0o044) and all(mode(folder) & 0o011 for folder in folders)


@pytest.fixture
def exposed(monkeypatch, tmp_path):
    """The files that others could read at the moment of their creation, before they had their names."""
    found, create = [], location.create_file
    tmp_path.chmod(0o755)

    def watched(path, access):
        file = create(path, access)
        found.extend([path] if others_can_read(path, tmp_path) else [])
        return file

    monkeypatch.setattr(location, "create_file", watched)
    return found


@pytest.mark.parametrize("kept", [0o600, 0o640, 0o664, 0o444])
def test_a_rewritten_file_keeps_its_mode_and_a_link_stays_a_link(kept, tmp_path):
    file, link = tmp_path / "file", tmp_path / "links/link"
    Location.of(file).write_bytes(b"old")
    assert mode(file) == 0o644
    file.chmod(kept)
    link.parent.mkdir()
    link.symlink_to("../file")
    Location.of(link).write_bytes(b"new")
    assert link.is_symlink() and file.read_bytes() == b"new" and mode(file) == kept


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root may give files away")
def test_it_keeps_its_owner_and_group_and_no_other_group_gets_their_rights(tmp_path, monkeypatch):
    (file := tmp_path / "file").touch(0o640)
    os.chown(file, 4321, 4322)
    Location.of(file).write_bytes(b"new")
    assert (file.stat().st_uid, file.stat().st_gid, mode(file)) == (4321, 4322, 0o640)
    monkeypatch.delattr(os, "chown")
    Location.of(file).write_bytes(b"newer")
    assert file.stat().st_gid != 4322 and mode(file) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    Location.of(pipe).write_bytes(b"rows")
    assert os.read(reader, 9) == b"rows" and pipe.is_fifo()
    os.close(reader)


def test_a_saved_run_has_every_mode_and_is_never_open_meanwhile(run, tmp_path, exposed):
    run.path.chmod(0o700)
    (run.path / "views.sql").chmod(0o600)
    (run.path / "marks").chmod(0o750)
    (run.path / "tokenizer").rename(tmp_path / "elsewhere")
    expected = modes(run.path)
    (run.path / "tokenizer").symlink_to(tmp_path / "elsewhere")
    copy = run.save(tmp_path / "copy")
    assert modes(copy.path).items() > expected.items() and not exposed
    assert copy.verify(sample=0) and not (copy.path / "tokenizer").is_symlink()


def test_an_open_run_gives_open_files_but_opens_no_private_folder(run, tmp_path):
    assert modes(run.save(tmp_path / "copy").path) == modes(run.path)
    assert [mode(file) for file in run.export(tmp_path / "words.csv", table="words")] == [0o644]
    (tmp_path / "private").mkdir(0o700)
    assert mode(run.save(tmp_path / "private").path) == 0o700


@pytest.mark.parametrize("closing", ["chmod -R go= *", "find . -type f -exec chmod 600 {} +", "chmod 700 ."])
def test_all_that_is_made_from_a_private_run_is_private(closing, run, tiny, tmp_path, exposed):
    subprocess.run(closing, shell=True, cwd=run.path, check=True)
    run.append(texts=["A heron stood on the bank."])
    run.label(word="bank", sheet=tmp_path / "sheet.csv")
    run.export(tmp_path / "exports/bank.npy", word="bank")
    bs.embed(texts=["Another bank."], out=run.path, model=tiny, overwrite=True)
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size]
    assert len(files) > 30 and not [file for file in files if others_can_read(file, tmp_path)]
    # The list of a run's files holds none of its text, and `RUN/*` leaves it open.
    assert all(file.parent == run.path for file in exposed) and ("*" in closing or not exposed)


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root may act as another user")
def test_another_user_finds_a_private_runs_text_in_no_copy_or_export(run, tmp_path):
    def found_by_nobody():
        search = ["grep", "-rls", "river", "."]
        done = subprocess.run(
            search, cwd=tmp_path, user=65534, group=65534, extra_groups=[], stdout=subprocess.PIPE
        )
        return done.stdout.decode().split()

    tmp_path.chmod(0o755)
    run.export(tmp_path / "open.csv", table="sentences")
    assert len(found_by_nobody()) > 1
    run.path.chmod(0o700)
    run.save(tmp_path / "copy").export(tmp_path / "closed.csv", table="sentences")
    assert found_by_nobody() == ["./open.csv"]


def test_a_query_spills_into_a_private_folder_that_goes_with_the_connection(run):
    connection = run.connect()
    (spill,) = connection.execute("SELECT current_setting('temp_directory')").fetchone()
    assert mode(Path(spill).parent) == 0o700
    del connection
    assert not Path(spill).parent.exists()
