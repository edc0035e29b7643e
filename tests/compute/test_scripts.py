"""Users' scripts, with no `if __name__ == "__main__"`. Each goes on after a Ctrl-C, as a notebook does."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from outcomes import assert_same_store, figures, leftovers
from processes import assert_only_loopback, forked, started, wait_for
from reported import migrated_database
from strangers import as_stranger, statuses

from bertspace.encoder.source import find_model

PAUSE = "write .*embedding/c/0/5/"
LIBRARY = """
import json, os, sys
from pathlib import Path
print("top level", flush=True)
import psutil, torch
import bertspace as bs

def record(name):
    theirs = ("KMP_", "TORCHINDUCTOR_", "__DASK_PARENT")  # which scikit-learn, PyTorch and Dask always set
    network = Path("network.log")
    Path(f"{name}.json").write_text(json.dumps({
        "own": [torch.get_num_threads(), repr(__spec__)],
        "environment": {key: value for key, value in os.environ.items() if not key.startswith(theirs)},
        "imported": sorted({"prefect", "distributed"} & sys.modules.keys()),
        "children": [one.cmdline()[-1] for one in psutil.Process().children()],
        "network": network.read_text() if network.exists() else "",
    }))

def embed():
    return bs.embed("sample", "run", model=sys.argv[1], shard_rows=512)

torch.set_num_threads(2)
record("start")
try:
    embed()
except KeyboardInterrupt:
    print("interrupted", flush=True)
run = embed()
record("small")

from bertspace.cli.main import main
print("command", flush=True)
assert main(["run", "--out", "few", "--model", sys.argv[1], "--limit", "4", "--inputs", "single"]) == 0
record("command")

print("cluster", flush=True)
run.analyze(reencode=0, workers=1, performance_report="dask.html")
record("cluster")
"""
FLOW = """
import sys
from bertspace.flows.analyze import analyze
from bertspace.flows.embed import embed

def call():
    return embed.with_options(name="copied")(["sample"], "run", model=sys.argv[1], shard_rows=512)

try:
    call()
except KeyboardInterrupt:
    print("interrupted", flush=True)
print("returned", repr(call()), flush=True)
analyze("analysed", workers=1, performance_report="dask.html")
"""


def after_ctrl_c(script):
    """Returns all that the script printed."""
    script.until_paused()
    script.ctrl_c()
    wait_for(lambda: script.process.poll() is not None or not script.family(), pause=0.5)  # to see each child
    assert script.wait_for_all_to_end() == 0, script.output
    return script.output


@pytest.fixture(scope="module")
def library(tiny, tmp_path_factory):
    """What one script printed, less any progress lines, and the state of its process after each call."""
    folder = tmp_path_factory.mktemp("script")
    (folder / "script.py").write_text(LIBRARY)
    # Settings that name no server.
    (folder / "profiles.toml").write_text('active = "a"\n[profiles.a]\nPREFECT_LOGGING_LEVEL = "INFO"\n')
    (folder / "pyproject.toml").write_text('[project]\nname = "thesis"\n')
    words = ("python", "script.py", find_model(tiny).folder)
    with started(folder, *words, pause=PAUSE, PREFECT_HOME=folder) as script:
        said = [line for line in after_ctrl_c(script).splitlines() if not re.search(r" in \d+:\d\d, ", line)]
    states = {file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")}
    return SimpleNamespace(folder=folder, said=said, **states)


def test_after_ctrl_c_the_same_call_finishes_the_run(library, sample_run):
    assert library.said[:4] == ["top level", "interrupted", "5 of 8 shards are already stored.", "command"]
    assert_same_store(library.folder / "run", sample_run)
    assert not leftovers(library.folder / "run")


def test_a_small_job_leaves_the_callers_threads_and_environment_alone(library):
    assert library.small == library.start


@pytest.mark.report
def test_a_small_command_imports_no_service_and_starts_no_process_or_connection(library):
    assert (library.folder / "few/report.html").exists()
    assert not any(library.command[what] for what in ("imported", "children", "network"))


def test_workers_do_not_run_the_script_and_leave_nothing_changed(library, sample_run):
    assert library.said.count("top level") == 1 and library.said[-2] == "cluster"
    assert re.fullmatch(r"Dask dashboard: \S+ \(1 worker\)", library.said[-1])
    assert all(library.cluster[what] == library.command[what] for what in ("own", "environment"))
    assert "--multiprocessing-fork" not in library.cluster["children"]
    assert_only_loopback(library.folder)
    assert "silhouettes_of_layer_2" in (library.folder / "dask.html").read_text()
    expected = {name: value for name, value in figures(sample_run).items() if "reencoding" not in name}
    assert figures(library.folder / "run") == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_a_flow_needs_no_server_and_its_temporary_one_is_private_and_outlives_ctrl_c(
    tiny, sample_run, tmp_path, service
):
    (tmp_path / "script.py").write_text(FLOW)
    shutil.copytree(sample_run, tmp_path / "analysed")
    shutil.copy(migrated_database(service), tmp_path / "prefect.db")
    (tmp_path / "prefect.db").chmod(0o644)
    home = {"PREFECT_HOME": tmp_path, "PREFECT_API_BLOCKS_REGISTER_ON_START": "false"}
    with forked(tmp_path, "script.py", find_model(tiny).folder, pause=PAUSE, **home) as script:
        script.until_paused()
        port = int(re.search(r"temporary server on http://127.0.0.1:(\d+)", script.output)[1])
        requests = [("GET", "/api/health", {}), ("POST", "/api/flow_runs/filter", {})]
        assert as_stranger(statuses, port, requests) == [403, 403]
        assert [file.stat().st_mode & 0o777 for file in tmp_path.glob("prefect.db*")] == [0o600] * 3
        said = after_ctrl_c(script)
    assert "\ninterrupted\n" in said and f"\nreturned {str(tmp_path / 'run')!r}\n" in said
    assert "5 of 8 shards are already stored" in said and "Traceback" not in said
    assert "'analysed' - Dask dashboard: http://127.0.0.1:" in said and "| distributed" not in said
    assert_same_store(tmp_path / "run", sample_run)
    assert_only_loopback(tmp_path)
    with closing(sqlite3.connect(tmp_path / "prefect.db")) as history:
        states = history.execute("SELECT state_type FROM flow_run ORDER BY created").fetchall()
        assert states == [("CRASHED",), ("COMPLETED",), ("COMPLETED",)]
        assert history.execute("SELECT 1 FROM task_run WHERE name = 'encode'").fetchall()  # come by websocket
