"""A run on an S3 server: moto's, on loopback, with dummy credentials."""

import json
import logging
import os
import socket
import time

import pytest
from distributed import Client
from moto.server import ThreadedMotoServer
from outcomes import assert_same_figures, assert_same_store, summary

from bertspace import StoreError, open_run
from bertspace.store import integrity
from bertspace.store.location import Location
from bertspace.store.lock import LOCK, writing


@pytest.fixture(scope="module")
def bucket(scheduler):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    settings = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch, Client(scheduler, set_as_default=False) as client:
        for name, value in settings.items():
            patch.setenv(name, value)
        client.run(exec, f"import os; os.environ.update({settings!r})", {})
        filesystem = Location("s3://runs").filesystem
        assert filesystem.s3.meta.endpoint_url == endpoint
        filesystem.mkdir("runs")
        yield Location("s3://runs")
    server.stop()


def test_a_run_is_written_resumed_analysed_queried_and_reported(
    bucket, command, scheduler, tiny, sample_run, monkeypatch
):
    run = bucket / "it's [1]/layer=3"
    words = ("embed", "sample", "--out", run, "--model", tiny, "--shard-rows", 1024)
    command(*words)

    # As a kill leaves it: no header that says complete, a shard without its mark, a shard not begun.
    root = json.loads((run / "store.zarr/zarr.json").read_bytes())
    root["attributes"]["complete"] = False
    (run / "store.zarr/zarr.json").write_bytes(json.dumps(root).encode())
    for name in (
        "marks/embedding.c.0.2.0.json",
        "marks/embedding.c.0.3.0.json",
        "store.zarr/embedding/c/0/3",
    ):
        (run / name).remove()
    assert "is incomplete" in command("sql", run, "SELECT 1", status=2).err
    assert "2 of 4 shards are already stored" in command(*words, "--scheduler", scheduler).err
    assert_same_store(run, sample_run)

    command("analyze", run)
    assert_same_figures(run, sample_run)
    query = (
        "SELECT count(*) AS n FROM silhouettes JOIN tokens USING (token_id) WHERE type = 'bank' AND layer = 2"
    )
    assert command("sql", run, query).out == command("sql", sample_run, query).out
    with monkeypatch.context() as patch:  # large tables are not fetched, but read in place by DuckDB
        patch.setattr(integrity, "SMALL_BYTES", 30_000)
        assert command("sql", run, query).out == command("sql", sample_run, query).out
    command("report", run)
    assert (
        b"<svg" in (run / "report.html").read_bytes() or b"data:image" in (run / "report.html").read_bytes()
    )

    shard = run / "store.zarr/embedding/c/0/1/0"
    shard.write_bytes(shard.read_bytes()[::-1])
    assert f"{shard} was altered" in command("verify", run, status=1).out

    (run / "notes.txt").write_bytes(b"mine")
    command(*words, "--limit", 2, "--overwrite")
    assert open_run(run).info()["results"] == {}
    assert "notes.txt" in run.names() and not {"report.html", LOCK} & set(run.names())


def test_a_run_is_saved_to_a_bucket_and_back(bucket, own_run, tmp_path):
    def contents(folder):
        files = (file for file in folder.rglob("*") if file.is_file() and file.name != LOCK)
        return {file.relative_to(folder): file.read_bytes() for file in files}

    there = open_run(own_run).save("s3://runs/saved [1]")
    assert there.path == "s3://runs/saved [1]" and LOCK not in (bucket / "saved [1]").names()
    assert summary(there.path) == summary(own_run)
    with pytest.raises(StoreError, match="is not empty"):
        open_run(own_run).save(there.path)
    assert contents(there.save(tmp_path / "back").path) == contents(own_run)


def test_a_lease_keeps_a_second_writer_out_until_its_holder_is_gone(bucket):
    run = bucket / "leased"

    def may_write(**holder):
        lease = {"id": "other", "host": "elsewhere", "pid": os.getpid(), "renewed": time.time()} | holder
        (run / LOCK).write_bytes(json.dumps(lease).encode())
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


def test_a_missing_bucket_or_run_is_bad_input(bucket, command, tiny):
    refused = command("embed", "sample", "--out", "s3://absent/run", "--model", tiny, status=2)
    assert "s3://absent/run cannot be written" in refused.err
    assert "is not a run" in command("info", bucket / "nothing", status=2).err
    assert "s3://no such/run" in command("info", "s3://no such/run", status=2).err
    assert "nosuch://x/run" in command("info", "nosuch://x/run", status=2).err
