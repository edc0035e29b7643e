"""Real parts that the tests share: one small run and, for those that ask, a Prefect server and a cluster."""

import gc
import html
import io
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from processes import forked_workers

import bertspace.flows  # noqa: F401  (switches telemetry off before anything imports Prefect)

# The slow ones go first, so that no worker is left alone with them at the end.
SLOW_FOLDERS = ("compute", "flows", "explorer")
SLOW_FILES = (
    *("test_change_calibration", "test_embed_kinds", "test_embed_models", "test_faults_kills"),
    *("test_faults_platforms", "test_notebook", "test_report", "test_s3", "test_tutorial"),
)
TINY = "google/bert_uncased_L-2_H-128_A-2"

gc.set_threshold(100_000)  # collecting takes a good part of the time that importing PyTorch does
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# Runs are many small files, each synced to its disk. With enough memory they need none.
if os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 8 << 30 and "TMPDIR" not in os.environ:
    os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"

services = ExitStack()


def needs_services(item):
    return bool(item and {"service", "scheduler"} & set(item.fixturenames))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """Even idle, they take a tenth of a core."""
    if needs_services(item) and not needs_services(nextitem):
        services.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only a test marked `report` gets one written. Its charts would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("report"):
            patch.setattr("bertspace.api.runner.write_report", lambda run, sources: [])
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that need a server, a cluster or the fork server share a process. Others go by file."""
    for item in items:
        if needs_services(item) or item.path.parent.name in SLOW_FOLDERS or item.path.stem in SLOW_FILES:
            item.add_marker("slow")
        shares = needs_services(item) or {"forked", "forked_workers"} & vars(item.module).keys()
        item.add_marker(pytest.mark.xdist_group("services" if shares else item.path.stem))
    items.sort(key=lambda item: item.name.endswith("stops_all_of_it"))
    items.sort(key=lambda item: (not needs_services(item), not item.get_closest_marker("slow")))
    gc.freeze()  # or every full collection walks all that PyTorch and Prefect have imported


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that BERTSPACE_TEST_DATA names."""
    folder = os.environ.get("BERTSPACE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set BERTSPACE_TEST_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """The tests neither read nor change the user's Prefect profile, nor the labels kept for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.delenv("PREFECT_API_URL", raising=False)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Changing the model collects all garbage. It need not walk what earlier files have imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def tiny():
    """A real BERT of 2 layers and 128 dimensions."""
    return TINY


@pytest.fixture(scope="session")
def executable():
    """The installed command, for tests that need a process of their own."""
    return str(Path(sys.executable).with_name("bertspace"))


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The suite's one Prefect server, which is `bertspace serve`. The last test that needs it stops it."""
    from reported import serving

    with services:
        yield services.enter_context(serving(tmp_path_factory.mktemp("service")))


@pytest.fixture(scope="session")
def prefect_api(service):
    """The address of that server's API. Nothing reports there until it is given as PREFECT_API_URL."""
    return service.url


@pytest.fixture(scope="session")
def scheduler():
    """The address of a Dask cluster with two worker processes. Dask's configuration has its certificate."""
    import dask

    from bertspace.compute.local_cluster import Size, local_cluster

    services.enter_context(forked_workers())
    with services:
        cluster = services.enter_context(local_cluster(Size(2)))
        tls = cluster.security.get_tls_config_for_role("client")
        keys = {"ca-file": tls["ca_file"], "client.cert": tls["cert"], "client.key": tls["key"]}
        services.enter_context(dask.config.set({f"distributed.comm.tls.{key}": keys[key] for key in keys}))
        yield cluster.scheduler_address


@pytest.fixture(scope="session")
def command():
    """Runs `bertspace ARGUMENTS` in this process, and checks its status."""
    from bertspace.cli.main import main

    def call(*arguments, status=0):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            found = main([str(one) for one in arguments])
        assert found == status, err.getvalue()
        return Finished(found, out.getvalue(), err.getvalue())

    return call


@pytest.fixture(scope="session")
def sample_run(command, tmp_path_factory):
    """The shipped sample through the tiny model, layers 0 and 2, embedded and analysed. Only read it."""
    run = tmp_path_factory.mktemp("sample") / "run"
    command("embed", "sample", "--out", run, "--model", TINY, "--layers", "0,2", "--shard-rows", 512)
    command("analyze", run)
    return run


@pytest.fixture
def own_run(sample_run, tmp_path):
    """A copy of `sample_run` that a test may change."""
    return Path(shutil.copytree(sample_run, tmp_path / "run"))


@pytest.fixture(scope="session")
def chromium():
    """The browser's program. The headless shell is the same engine, and far quicker to start."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        assert not os.environ.get("BERTSPACE_TEST_STRICT"), "Chromium is not installed"
        pytest.skip("needs Chromium or Chrome on the PATH")
    return program


@pytest.fixture(scope="module")
def browser(chromium):
    """For one file at a time, since Playwright keeps an event loop running in this thread."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The demo's texts with years, and one of markup, through the tiny model, all layers. Only read it."""
    import pandas as pd

    from bertspace import embed

    texts = pd.read_csv(Path(__file__).parents[1] / "examples/demo.csv")
    texts.loc[len(texts)] = ["<i>odd</i>", html.escape("=1+1 <img src=x onerror=alert(1)> bank <b>& co</b>")]
    texts["year"] = 1900 + texts.index
    run = tmp_path_factory.mktemp("demo") / "run"
    embed(texts=texts, out=run, model=TINY, layers="all")
    return run


@pytest.fixture
def own_demo(demo_run, tmp_path):
    """A copy of `demo_run` that a test may change."""
    return Path(shutil.copytree(demo_run, tmp_path / "demo"))
