"""Commands that are killed or interrupted, as real processes."""

import itertools
import multiprocessing
import os
import random
import signal
import subprocess
import sys

import pytest
from outcomes import assert_same_figures, assert_same_store, figures, finished_shards, leftovers
from processes import PATIENCE, assert_only_loopback, started

from bertspace.encoder.source import find_model
from bertspace.store import open_run
from bertspace.store.errors import StoreError


def die_at(step, words, api):
    """Runs a command, and kills it just before it renames or removes a file for the n-th time."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from bertspace.cli.main import main

    steps = itertools.count(1)

    def count(event, details):
        # `rmtree` removes by a name within an open folder, and other removals are mostly of scratch files.
        counts = event == "os.rename" or (event == "os.remove" and details[1] >= 0)
        if counts and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    with temporary_settings({PREFECT_API_URL: api}):
        main(words)


@pytest.fixture
def killed(prefect_api, scheduler):
    """Each process is forked from one that has the imports done, which makes many kills affordable."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["bertspace.flows.run", "transformers.models.bert.modeling_bert", __name__]
    )

    def run(step, *words):
        words = [*map(str, words), "--scheduler", scheduler]
        process = context.Process(target=die_at, args=(step, words, prefect_api))
        process.start()
        process.join(PATIENCE)
        assert process.exitcode == -signal.SIGKILL

    return run


def seeded(*ranges):
    return [random.Random(seed).randrange(*bounds) for seed, bounds in enumerate(ranges)]


# Early and late in moving the plan into the run, around the encoding, and while the store is completed.
@pytest.mark.parametrize("step", seeded((1, 12), (12, 24), (26, 28), (32, 40)))
def test_after_a_kill_the_same_embed_finishes(step, killed, command, tiny, sample_run, tmp_path):
    words = ("embed", "sample", "--out", tmp_path, "--model", tiny, "--shard-rows", 1024)
    killed(step, *words)
    with pytest.raises(StoreError, match="is not a run|is incomplete"):
        open_run(tmp_path)
    before = finished_shards(tmp_path)
    command(*words)
    assert before.items() <= finished_shards(tmp_path).items() and not leftovers(tmp_path)
    assert_same_store(tmp_path, sample_run)
    assert "Every file is whole" in command("verify", tmp_path, "--sample", 0).out


@pytest.mark.parametrize("step", seeded((4, 30), (50, 80)))
def test_after_a_kill_the_same_overwrite_finishes(step, killed, command, tiny, own_run, sample_run):
    words = ("embed", "sample", "--out", own_run, "--model", tiny, "--overwrite")
    killed(step, *words)
    with pytest.raises(StoreError, match="is not a run"):
        open_run(own_run)
    command(*words)
    assert figures(own_run) == {} and not leftovers(own_run)
    assert_same_store(own_run, sample_run)


@pytest.mark.parametrize("step", seeded((1, 4), (8, 14)))
def test_a_killed_analysis_leaves_the_previous_results_whole(step, killed, command, own_run):
    before = figures(own_run)
    killed(step, "analyze", own_run, "--keep-special")
    assert figures(own_run) == before
    assert "Every file is whole" in command("verify", own_run, "--sample", 0).out


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_command():
    program = """
import signal, sys, time
from bertspace.cli import info, main

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def handle(arguments):
    Doomed()
    time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
info.handle = handle
sys.exit(main.main(["info", "run"]))
"""
    done = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "bertspace: interrupted. The same command goes on from here.\n"


def test_ctrl_c_a_dead_worker_and_a_kill_with_the_commands_own_server_and_cluster(
    command, tiny, sample_run, tmp_path
):
    run, scratch = tmp_path / "run", tmp_path / "scratch"
    scratch.mkdir()
    words = ("run", "--out", run, "--model", find_model(tiny).folder, "--shard-rows", 32)

    with started(tmp_path, "bertspace", *words, "--workers", 1, TMPDIR=scratch) as first:
        first.until(lambda: len(finished_shards(run)) >= 5)
        first.process.send_signal(signal.SIGSTOP)
        # Prefect's server, the scheduler, its dashboard and a worker.
        assert len(first.listeners()) >= 4 and set(first.listeners()) == {"127.0.0.1"}
        assert "being written by another bertspace command" in command(*words, status=2).err
        assert "finish it with: bertspace embed sample" in command("info", run, status=2).err
        os.killpg(first.process.pid, signal.SIGINT)  # as a terminal does
        first.process.send_signal(signal.SIGCONT)
        first.wait_for_all_to_end()
    assert first.process.returncode == 1 and "Traceback" not in first.output
    assert first.output.endswith("bertspace: interrupted. The same command goes on from here.\n")
    assert not list(scratch.glob("bertspace-*"))
    before = finished_shards(run)

    with started(tmp_path, "bertspace", *words, "--workers", 1, TMPDIR=scratch) as second:
        second.until(lambda: len(finished_shards(run)) >= len(before) + 5)
        (worker,) = [one for one in second.family() if "--multiprocessing-fork" in one.cmdline()]
        before |= {file: state for file, state in finished_shards(run).items() if file not in before}
        worker.kill()
        second.until((run / "tables/analysis").exists)
        second.process.send_signal(signal.SIGSTOP)
        assert "being written by another" in command("analyze", run, status=2).err
        count = command("sql", run, "SELECT count(*) AS n FROM tokens", "--format", "csv").out
        assert count == f"n\n{open_run(sample_run).header.tokens}\n"
        assert len(open_run(run).select(type="bank")) > 3
        assert len(second.family()) >= 3
        second.process.kill()
        second.wait_for_all_to_end()
    assert not list(scratch.glob("bertspace-prefect-*"))

    command(*words)
    assert before.items() <= finished_shards(run).items() and not leftovers(run)
    assert_same_store(run, sample_run)
    assert_same_figures(run, sample_run)
    assert_only_loopback(tmp_path)
