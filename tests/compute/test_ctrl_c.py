"""Ctrl-C stops a command on a local cluster. That of a small job, and of a flow, is in test_scripts.py."""

import subprocess
import sys

import pytest
from outcomes import assert_same_store, finished_shards, leftovers
from processes import assert_only_loopback, forked

from bertspace.encoder.source import find_model

INTERRUPTED = "bertspace: interrupted. The same command goes on from here.\n"


def test_ctrl_c_leaves_nothing_running_and_the_same_command_finishes(command, tiny, sample_run, tmp_path):
    run, scratch = tmp_path / "run", tmp_path / "scratch"
    scratch.mkdir()
    words = ("embed", "sample", "--out", run, "--model", find_model(tiny).folder, "--shard-rows", 512)

    with forked(tmp_path, *words, "--workers", 1, pause="write .*embedding/c/0/5/", TMPDIR=scratch) as first:
        first.until_paused()
        # The scheduler, its dashboard and a worker.
        assert len(first.listeners()) >= 3 and set(first.listeners()) == {"127.0.0.1"}
        assert_only_loopback(tmp_path)
        assert "being written by another bertspace command" in command(*words, status=2).err
        assert "finish it with: bertspace repair" in command("info", run, status=2).err
        first.ctrl_c()
        assert first.wait_for_all_to_end() == 1
    said = [line for line in first.output.splitlines(True) if not line.startswith(("Dask dash", "encode: "))]
    assert said == [INTERRUPTED]
    assert not list(scratch.glob("bertspace-*"))

    before = finished_shards(run)
    assert before and f"{len(before)} of 8 shards are already stored" in command(*words).err
    assert before.items() <= finished_shards(run).items() and not leftovers(run)
    assert_same_store(run, sample_run)


@pytest.mark.parametrize("system", ["", "del signal.pthread_kill; SECONDS = 0.01"], ids=["Linux", "Windows"])
def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_command(system):
    program = f"""
import signal, sys, time
from bertspace.cli import commands, main

SECONDS = 60
{system}

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def handle(**arguments):
    Doomed()
    for _ in range(int(60 / SECONDS)):
        time.sleep(SECONDS)

signal.signal(signal.SIGINT, signal.default_int_handler)
commands.info.callback = handle
sys.exit(main.main(["info", "run"]))
"""
    done = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, INTERRUPTED)
