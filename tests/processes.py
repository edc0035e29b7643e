"""Starts real processes, watches what they do on the network, and makes sure that they end."""

import atexit
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing import forkserver
from pathlib import Path

import psutil
import pytest

# Seconds. Nothing takes nearly so long unless the machine is badly overloaded.
PATIENCE = 120

_INHERITED_PATH = list(filter(None, [os.environ.get("PYTHONPATH")]))


@dataclass
class Started:
    process: subprocess.Popen
    log: Path
    seen: set = field(default_factory=set)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()

    @property
    def output(self):
        return self.log.read_text()

    def family(self):
        """This process and all below it. They are remembered, so as to be found once they are orphans."""
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.process.pid)
            self.seen |= {root, *root.children(recursive=True)}
        return [one for one in self.seen if _alive(one)]

    def until(self, condition, pause=0.02):
        def reached():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, self.output
            return found

        return wait_for(reached, lambda: self.output, pause=pause)

    def until_paused(self):
        self.until(self.log.with_suffix(".paused").exists)
        self.family()

    def ctrl_c(self):
        """To the whole group, as a terminal and a notebook send it."""
        os.killpg(self.process.pid, signal.SIGINT)

    def listeners(self):
        found = []
        for one in self.family():
            with suppress(psutil.NoSuchProcess):
                found += [link.laddr.ip for link in one.net_connections() if link.status == "LISTEN"]
        return found

    def wait_for_all_to_end(self):
        """Returns the exit status."""
        status = self.process.wait(PATIENCE)
        wait_for(lambda: not any(map(_alive, self.seen)), lambda: self.seen, seconds=120)
        return status


@contextmanager
def started(folder, *words, pause="", **environment):
    """Runs one of this environment's programs in `folder`, in a process group of its own, and observed.

    `pause` is a pattern for `write FILE` or `remove FILE`, before which the program waits to be stopped.
    """
    log = folder / f"{words[0]}-{time.monotonic_ns()}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [Path(sys.executable).with_name(words[0]), *map(str, words[1:])],
            cwd=folder,
            env=_observed(log, pause) | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A test run in the background would otherwise hand down that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    with Started(process, log) as one:
        yield one


@contextmanager
def forked(folder, *words, pause="", **environment):
    """The same for `bertspace WORDS` or a script, forked from a process that has the slow imports done."""
    log = folder / f"bertspace-{time.monotonic_ns()}.log"
    log.touch()
    start_fork_server()
    settings = _observed(log, pause) | {name: str(value) for name, value in environment.items()}
    process = _Forked(target=_command, args=([*map(str, words)], log, settings))
    process.start()
    with Started(process, log) as one:
        yield one


def start_fork_server():
    multiprocessing.set_forkserver_preload(["preloaded"])
    with pytest.MonkeyPatch.context() as patch:  # the server is not given this process's `sys.path`
        patch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), *_INHERITED_PATH]))
        forkserver.ensure_running()


@contextmanager
def forked_workers():
    """Dask's workers start from the same process. test_scripts.py starts them as a user's are."""
    import dask

    start_fork_server()
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        yield


class _Forked(multiprocessing.context.ForkServerProcess):
    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode


def _command(words, log, environment):
    os.setsid()
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with log.open("a") as output:
        for number in (1, 2):
            os.dup2(output.fileno(), number)
    import_module("observed.sitecustomize")
    if words[0].endswith(".py"):
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")
        threading._shutdown()  # Python's way to end, which a forked process would skip
        atexit._run_exitfuncs()
    else:
        sys.exit(import_module("bertspace.cli.main").main(words))


def _observed(log, pause):
    # A local Dask cluster would find the session's among the variables that Dask passes on.
    return {key: value for key, value in os.environ.items() if not key.startswith("DASK_")} | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("observed")), *_INHERITED_PATH]),
        "OBSERVED_LOG": str(log.with_name("network.log")),
        "OBSERVED_PAUSE": pause,
        "OBSERVED_PAUSED": str(log.with_suffix(".paused")),
    }


def assert_only_loopback(folder):
    lines = (folder / "network.log").read_text().splitlines()
    assert any("socket.connect" in line for line in lines), "the observer saw nothing"
    assert not {line for line in lines if line.startswith("OUTSIDE")}


def wait_for(condition, describe=str, seconds=PATIENCE, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
