"""A run on an S3 server: moto's, on loopback, with dummy credentials."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from botocore.exceptions import EndpointConnectionError
from bucket_server import serving
from distributed import Client
from outcomes import assert_same_store, figures
from processes import PATIENCE, wait_for
from s3fs import S3FileSystem
from small_runs import stored_run
from werkzeug.wrappers import Response

from bertspace import StoreError, embed, open_run
from bertspace.analysis.reuse import record_skipped
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.store import database, lock, patient_reads
from bertspace.store.location import Location
from bertspace.store.lock import LOCK, writing

RIVAL = """
import sys
from bertspace import StoreError
from bertspace.store.location import Location
from bertspace.store.lock import writing

run = Location(sys.argv[1])
try:
    with writing(run):
        (run / "first").write_bytes(b"")
        print("holding", flush=True)
        input()
        (run / "second").write_bytes(b"")
except StoreError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def server(scheduler):
    with serving("runs") as front, Client(scheduler, set_as_default=False) as client:
        client.run(exec, f"import os; os.environ.update({front.settings!r})", {})
        yield front


@pytest.fixture
def bucket(server):
    return Location("s3://runs")


def lease_to_another(run, **holder):
    """Past bertspace, which would not write to a run that it has lost."""
    content = {"id": "other", "host": "elsewhere", "pid": os.getpid(), "renewed": time.time()} | holder
    run.filesystem.pipe_file((run / LOCK).url, json.dumps(content).encode())


def holder_of(run):
    return json.loads((run / LOCK).read_bytes())


@pytest.mark.report
def test_a_run_is_written_resumed_analysed_queried_and_reported(
    bucket, command, scheduler, tiny, sample_run, monkeypatch
):
    run = bucket / "it's [1]/layer=3"
    words = ("embed", "sample", "--out", run, "--model", tiny, "--shard-rows", 2048)
    command(*words)

    # As a kill leaves it: no header that says complete, and a shard without its mark.
    root = json.loads((run / "store.zarr/zarr.json").read_bytes())
    root["attributes"]["complete"] = False
    (run / "store.zarr/zarr.json").write_bytes(json.dumps(root).encode())
    (run / "marks/embedding.c.0.1.0.json").remove()
    assert "is incomplete" in command("sql", run, "SELECT 1", status=2).err
    assert "1 of 2 shards are already stored" in command(*words, "--scheduler", scheduler).err
    assert_same_store(run, sample_run)

    command("analyze", run, "--reencode", 0)
    expected = {name: value for name, value in figures(sample_run).items() if "reencoding" not in name}
    assert len(expected) > 15 and figures(run) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    query = (
        "SELECT count(*) AS n FROM silhouettes JOIN tokens USING (token_id) WHERE type = 'bank' AND layer = 2"
    )
    assert command("sql", run, query).out == command("sql", sample_run, query).out
    with monkeypatch.context() as patch:  # large tables are not fetched, but read in place by DuckDB
        patch.setattr(database, "SMALL_BYTES", 30_000)
        assert command("sql", run, query).out == command("sql", sample_run, query).out
    command("report", run)
    assert b"data:image" in (run / "report.html").read_bytes()

    shard = run / "store.zarr/embedding/c/0/1/0"
    shard.write_bytes(shard.read_bytes()[::-1])
    with pytest.raises(StoreError, match=re.escape(f"{shard} was altered")):
        stored_run(run).vectors().check(1)

    (run / "tokenizer/notes.txt").write_bytes(b"mine")
    command(*words, "--limit", 2, "--overwrite")
    assert open_run(run).info()["results"] == {}
    assert "notes.txt" in (run / "tokenizer").names() and not {"report.html", LOCK} & set(run.names())


def test_a_run_is_saved_to_a_bucket_and_back(bucket, server, command, tiny, tmp_path):
    def contents(folder):
        files = (file for file in folder.rglob("*") if file.is_file() and file.name != LOCK)
        return {file.relative_to(folder): file.read_bytes() for file in files}

    command("embed", "sample", "--out", own_run := tmp_path / "run", "--model", tiny, "--limit", 2)
    record_skipped(stored_run(own_run), "men", "for a test")
    there = open_run(own_run).save("s3://runs/saved [1]")
    assert there.path == "s3://runs/saved [1]" and LOCK not in (bucket / "saved [1]").names()
    stored = stored_run(there.path)
    stored.results()
    server.requests.clear()
    assert "skipped-men" in stored.results() and len(server.requests) == 1, "a listing, and no manifest again"
    manifest = stored.location / "tables/skipped-men.json"
    sound = manifest.read_bytes()
    manifest.write_bytes(b"{}")
    assert "summary" in stored.contents().damaged
    manifest.write_bytes(sound)
    with pytest.raises(StoreError, match="is not empty"):
        open_run(own_run).save(there.path)
    assert contents(there.save(tmp_path / "back").path) == contents(own_run)


def test_marked_targets_are_appended_in_a_bucket_and_exported(bucket, tiny, tmp_path):
    records = [{"text": f"A bank {verb}.", "span": (2, 6)} for verb in ("shut", "opened", "flooded", "fell")]
    options = {"model": tiny, "span_column": "span"}
    run = embed(texts=records[:3], out=(bucket / "grown").url, **options)
    run.append(texts=records[3:], span_column="span")
    (file,) = run.export(tmp_path / "targets.npz", targets=True)
    at_once = embed(texts=records, **options).select(targets=True)
    np.testing.assert_allclose(np.load(file)["vectors"], at_once, atol=5e-3)
    assert len(at_once) == 4 and not run.verify().problems


def test_a_query_outlasts_a_lost_connection_or_explains_it(bucket, server, tiny, command, monkeypatch):
    run = embed(texts=["A bank.", "A river."], out=(bucket / "queried").url, model=tiny)
    monkeypatch.setattr(database, "SMALL_BYTES", 0)  # so that DuckDB itself reads the files
    monkeypatch.setattr(patient_reads, "RETRY_SECONDS", [0, 0])
    query, call, faults = "SELECT text FROM sentences", S3FileSystem._call_s3, []

    async def losing(filesystem, method, *given, **named):
        """Fails as s3fs does once its own tries are used up."""
        if faults and method == faults[0] and "sentences-" in named.get("Key", ""):
            faults.pop()
            raise EndpointConnectionError(endpoint_url="the server")
        return await call(filesystem, method, *given, **named)

    monkeypatch.setattr(S3FileSystem, "_call_s3", losing)
    for method in ("head_object", "get_object"):
        faults[:] = [method] * 2
        assert open_run(run.path).sql(query).text.tolist() == ["A bank.", "A river."] and not faults
        faults[:] = [method] * 1000
        with pytest.raises(StoreError, match=r"could not read .*sentences-0.parquet.* in 3 tries .*connect"):
            (again := open_run(run.path)).table("sentences")
        assert "Check the connection" in command("sql", run.path, query, status=2).err
        faults.clear()
        assert len(again.table("sentences")) == 2
    for _ in range(2):
        run.sql(f"COPY sentences TO '{bucket}/copy.csv'")
    assert b"A river." in (bucket / "copy.csv").read_bytes()


def test_a_lease_keeps_a_second_writer_out_until_its_holder_is_gone(bucket):
    run = bucket / "leased"

    def may_write(**holder):
        lease_to_another(run, **holder)
        try:
            with writing(run):
                return True
        except StoreError as error:
            assert "being written by another bertspace command" in str(error)
            return False

    assert not may_write()
    assert not may_write(host=socket.gethostname())
    assert may_write(renewed=time.time() - 600)
    assert may_write(host=socket.gethostname(), pid=2**22 + 1)
    assert not run.exists()


def test_of_two_processes_that_find_a_lapsed_lease_one_holds_it_until_it_is_taken(
    bucket, server, monkeypatch
):
    run, both, waited = bucket / "raced", threading.Barrier(2), []
    lease_to_another(run, renewed=time.time() - 600)

    def one_after_the_other(request):
        """Both have read the lease before either acts, and the second acts once the first has written."""
        if request.method in ("PUT", "DELETE") and len(waited) < 2:
            waited.append(request)
            if both.wait(PATIENCE):
                wait_for(lambda: ("PUT", "/runs/raced/first") in server.requests)

    monkeypatch.setattr(server, "before", one_after_the_other)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    start = partial(subprocess.Popen, [sys.executable, "-P", "-c", RIVAL, run.url], **pipes)
    with start() as one, start() as other:
        said = {rival.stdout.readline(): rival for rival in (one, other)}
        winner = said.pop("holding\n")
        assert len(said) == 1 and "is being written by another bertspace command" in next(iter(said))
        assert holder_of(run)["pid"] == winner.pid

        lease_to_another(run)
        assert "lost its hold" in winner.communicate("\n")[0]
    assert run.names() == [LOCK, "first"] and holder_of(run)["id"] == "other"


def test_after_a_lease_is_lost_neither_the_command_nor_a_worker_changes_the_run(bucket, scheduler):
    run = bucket / "lost"
    with writing(run), computing(ComputeOptions(scheduler=scheduler)) as cluster:
        cluster.call("write", partial((run / "kept").write_bytes, b""))
        lease_to_another(run)
        for change in (
            partial(cluster.call, "write", partial((run / "new").write_bytes, b"")),
            partial(run.remove_paths, ["kept"]),
            (run / "kept").remove,
        ):
            with pytest.raises(StoreError, match="lost its hold"):
                change()
        (bucket / "lost too").write_bytes(b"another run's")
    assert run.names() == [LOCK, "kept"]


def test_a_lease_is_renewed_as_time_passes_and_before_a_write_that_could_outlast_it(bucket, monkeypatch):
    run = bucket / "renewed"
    with writing(run):
        lease_to_another(run, **holder_of(run) | {"renewed": time.time() - 600})  # as after a laptop's sleep
        woken = time.time()
        (run / "file").write_bytes(b"")
        assert holder_of(run)["renewed"] >= woken
    monkeypatch.setattr(lock, "_RENEW_SECONDS", 0.01)
    with writing(run):
        first = holder_of(run)["renewed"]
        wait_for(lambda: holder_of(run)["renewed"] > first)


@pytest.mark.parametrize(
    ("status", "body"), [(409, "<Error><Code>ConditionalRequestConflict</Code></Error>"), (412, "")]
)
def test_a_busy_run_is_known_by_the_status_alone(status, body, bucket, server, monkeypatch):
    monkeypatch.setattr(server, "before", lambda request: request.method == "PUT" and Response(body, status))
    with pytest.raises(StoreError, match="is being written by another"), writing(bucket / "busy"):
        pytest.fail("the lease was taken")


@pytest.mark.parametrize("fault", ["ignores", "refuses"])
@pytest.mark.parametrize("condition", ["HTTP_IF_NONE_MATCH", "HTTP_IF_MATCH"])
def test_a_server_without_conditional_writes_is_not_written_to(fault, condition, bucket, server, monkeypatch):
    def without_the_condition(request):
        if request.environ.pop(condition, None) and fault == "refuses":
            return Response("<Error><Code>NotImplemented</Code><Message>No</Message></Error>", 501)
        return None

    monkeypatch.setattr(server, "before", without_the_condition)
    with pytest.raises(StoreError, match=f"its server {fault} conditional writes"), writing(bucket / "open"):
        pytest.fail("the run was held")
    assert not (bucket / "open").exists()


def test_a_missing_bucket_or_run_is_bad_input(bucket, command, tiny):
    refused = command("embed", "sample", "--out", "s3://absent/run", "--model", tiny, status=2)
    assert "s3://absent/run cannot be written" in refused.err
    assert "is not a run" in command("info", bucket / "nothing", status=2).err
    assert "s3://no such/run" in command("info", "s3://no such/run", status=2).err
    assert "nosuch://x/run" in command("info", "nosuch://x/run", status=2).err


def test_labels_have_their_history(bucket, tiny, tmp_path):
    run = embed(texts=["A river bank.", "A savings bank."], model=tiny).save((bucket / "labelled").url)
    for token, label in zip(run.occurrences("bank").token_id, ["river", "money"], strict=True):
        (bucket / "labelled/given-labels.csv").remove()
        (tmp_path / "new.csv").write_text(f"token_id,label\n{token},{label}\n")
        run.label(tmp_path / "new.csv", no_spread=True)
    assert run.table("given_labels").label.tolist() == ["river", "money"]
    assert run.label(restore=1).table("given_labels").label.tolist() == ["river"]
    assert run.label_history().labels.tolist() == [1, 2, 1]
