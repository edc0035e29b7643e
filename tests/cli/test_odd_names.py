"""Names that a terminal would obey, or that are not UTF-8."""

import io
import json
import os
import re
from contextlib import redirect_stdout

import pytest

import bertspace as bs
from bertspace.cli.printing import print_rows

CODES = "\x1b[2J\x1b]0;title\x07\x9b1m\r"
SHOWN = r"\x1b[2J\x1b]0;title\x07\x9b1m\r"
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def test_errors_show_the_codes_in_a_name_and_do_not_send_them(command, tiny, tmp_path):
    table = tmp_path / "table.jsonl"
    table.write_text(json.dumps({f"field{CODES}x": 1, "other": 2}) + "\n")
    (tmp_path / f"run{CODES}/store.zarr/zarr.json").mkdir(parents=True)
    embed = ("embed", "--out", tmp_path / "out", "--model", tiny)
    for words, status in [
        ((*embed, tmp_path / f"absent{CODES}.txt"), 2),
        ((*embed, table), 2),
        (("info", tmp_path / f"run{CODES}"), 1),  # the system's error
        (("info", "run", f"more{CODES}x"), 2),  # click's
    ]:
        said = command(*words, status=status).err
        assert r"\x1b[2J" in said and not CONTROL.search(said), said
    with pytest.raises(bs.StoreError, match=re.escape(SHOWN)):
        bs.open_run(f"absent{CODES}")


def test_no_command_sends_the_codes_in_a_runs_names(command, tiny, tmp_path):
    corpus, run = tmp_path / f"corpus{CODES}.jsonl", tmp_path / f"run{CODES}x"
    corpus.write_text(json.dumps({"text": f"The bank {CODES} was shut.", f"field{CODES}": CODES}) + "\n")
    for words in [
        ("embed", corpus, "--out", run, "--model", tiny),
        ("info", run),
        ("info", run, "--format", "json"),
        ("sql", run, "FROM documents, sentences"),
        ("sql", run, "FROM documents, sentences", "--format", "json"),
    ]:
        done = command(*words)
        assert done.out and not CONTROL.search(done.out + done.err), words
    refusal = command("sql", run, "SELECT metadata ->> 'absent' FROM documents", status=2).err
    assert "They have: field" in refusal and not CONTROL.search(refusal)
    (run / "store.zarr/type_id/c/0").unlink()
    assert SHOWN in command("verify", run, status=1).out


@pytest.mark.parametrize("terminal", [False, True])
def test_csv_and_json_keep_the_text_for_programs(terminal):
    def printed(format):
        out = type("Out", (io.StringIO,), {"isatty": lambda self: terminal})()
        with redirect_stdout(out):
            print_rows(["name"], [[CODES]], format)
        return out.getvalue()

    assert json.loads(printed("json")) == [{"name": CODES}]
    assert (SHOWN if terminal else CODES) in printed("csv")


def test_a_path_that_is_not_utf8_is_refused_before_anything_is_written(command, tiny, tmp_path, monkeypatch):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    monkeypatch.chdir(folder)
    for out, model in [(folder / "run", tiny), ("run", tiny), (tmp_path / "run", folder)]:
        assert "is not UTF-8" in command("embed", "sample", "--out", out, "--model", model, status=2).err
    assert list(tmp_path.rglob("*")) == [folder]


def test_the_bare_command_prints_its_help_as_lines(command):
    assert "\nCommands:\n  run " in command(status=2).err
