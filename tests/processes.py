"""Starts real processes, watches what they do on the network, and makes sure that they end."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

# Seconds. Nothing takes nearly so long unless the machine is badly overloaded.
PATIENCE = 900


@dataclass
class Started:
    process: subprocess.Popen
    log: Path
    seen: set = field(default_factory=set)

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

    def listeners(self):
        found = []
        for one in self.family():
            with suppress(psutil.NoSuchProcess):
                found += [link.laddr.ip for link in one.net_connections() if link.status == "LISTEN"]
        return found

    def wait_for_all_to_end(self):
        self.process.wait(PATIENCE)
        wait_for(lambda: not any(map(_alive, self.seen)), lambda: self.seen, seconds=120)


@contextmanager
def started(folder, *words, **environment):
    """Runs one of this environment's programs in `folder`, in a process group of its own, and observed."""
    name = f"{words[0]}-{time.monotonic_ns()}.log"
    observed = {
        "PYTHONPATH": str(Path(__file__).with_name("observed")),
        "OBSERVED_LOG": folder / "network.log",
    }
    # A local Dask cluster would find the session's among the variables that Dask passes on.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("DASK_")}
    with (folder / name).open("w") as log:
        process = subprocess.Popen(
            [Path(sys.executable).with_name(words[0]), *map(str, words[1:])],
            cwd=folder,
            env=inherited | observed | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            # A test run in the background would otherwise hand down that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    one = Started(process, folder / name)
    try:
        yield one
    finally:
        for member in one.family():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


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
