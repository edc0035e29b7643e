"""Runs bertspace on a real S3 server, on workers on two hosts, and under Slurm, and breaks each on purpose.

Every run is held against a plain local one, through Zarr's own reader. The script makes three network
namespaces that have no way out, starts all its servers inside them, and removes everything at the end.

It needs Linux, root and iproute2. The part `s3` needs SeaweedFS's `weed` on the PATH, and `slurm` needs
Debian's slurmctld, slurmd, slurm-client and munge, none of which has to be running. The certificates and the
Slurm script are read from the manual, so those are what is tested.
"""

import argparse
import http.client
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

import bertspace as bs
from bertspace.errors import BUSY
from bertspace.store.location import Location
from bertspace.store.lock import LOCK, writing

DOCS = Path(__file__).resolve().parents[1] / "docs"
TINY = "google/bert_uncased_L-2_H-128_A-2"
PROGRAMS = {"s3": ["weed"], "hosts": ["openssl"], "slurm": ["munged", "slurmctld", "slurmd", "sbatch"]}
# The command and the servers are on the hub, and each worker is on a host of its own.
ADDRESSES = {"hub": "10.27.0.1", "kept": "10.27.0.2", "lost": "10.27.0.3"}
SHARD_ROWS = 128
PATIENCE_SECONDS = 420
NOT_RUN, WRONG = 2, 3


class Trial:
    """The corpus, the model and the processes of one run of this script, and the checks that have failed."""

    def __init__(self, folder: Path, book: Path) -> None:
        self.folder = folder
        self.model = str(folder / "model")
        self.failures = 0
        self._local_runs: dict[tuple[str, ...], str] = {}
        text = book.read_text(encoding="utf-8")
        stretches = {"main": text[:40_000]}
        for name, start in (("second", 40_000), ("third", 46_000), ("fourth", 52_000)):
            stretches[name] = text[start : start + 6_000]
        self.files = {name: str(folder / f"{name}.txt") for name in stretches}
        for name, stretch in stretches.items():
            Path(self.files[name]).write_text(stretch, encoding="utf-8")

    def check(self, claim: str, holds: object) -> None:
        print(f"{'ok' if holds else 'WRONG':<6} {claim}", flush=True)
        self.failures += not holds

    def start(self, name: str, *command: str, host: str | None = None) -> subprocess.Popen[bytes]:
        """Start a program on the hub or on another host. What it prints is `log(name)`."""
        elsewhere = ["ip", "netns", "exec", namespace(self.folder, host)] if host else []
        with open(self.folder / f"{name}.log", "wb") as log:
            return subprocess.Popen([*elsewhere, *command], stdout=log, stderr=log, cwd=self.folder)

    @contextmanager
    def serving(self, name: str, *command: str, host: str | None = None) -> Iterator[subprocess.Popen[bytes]]:
        with self.start(name, *command, host=host) as server:
            try:
                yield server
            finally:
                server.kill()

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def arguments(self, command: str, out: str, file: str = "main") -> list[str]:
        """Return the words after `bertspace` for `run` or `embed`."""
        return [command, self.files[file], "--out", out, "--model", self.model, f"--shard-rows={SHARD_ROWS}"]

    def embed(self, out: str, *files: str, **options: Any) -> None:
        corpus = [self.files[name] for name in files]
        bs.embed(corpus, out, model=self.model, shard_rows=SHARD_ROWS, **options)

    def local_run(self, *files: str) -> str:
        """Return a run of these files that was made in this process, on the disk, in one go."""
        if files not in self._local_runs:
            out = self._local_runs[files] = str(self.folder / f"local-{'-'.join(files)}")
            self.embed(out, *files)
            if files == ("main",):
                bs.open_run(out).analyze()
        return self._local_runs[files]

    def wait_until_half_encoded(self, out: str, running: Callable[[], bool]) -> None:
        half = len(marks(self.local_run("main"))) // 2
        wait_for(f"half of {out}", lambda: len(marks(out)) >= half or not running())
        if not running():
            raise RuntimeError(f"The command for {out} ended before it could be disturbed.")

    def check_store(self, what: str, out: str, *files: str) -> None:
        import xarray as xr

        problems = bs.open_run(out).verify(sample=0).problems
        self.check(f"{what}: `verify` finds {problems or 'nothing'}", not problems)
        runs = (out, self.local_run(*files))
        found, expected = (xr.open_zarr(f"{run}/store.zarr", chunks=None).load() for run in runs)
        error = float(abs(found.embedding.astype("float32") - expected.embedding).max(skipna=False))
        tokens = [bs.open_run(run).table("tokens") for run in runs]
        same_rows = found.drop_vars("embedding").equals(expected.drop_vars("embedding"))
        self.check(
            f"{what}: {len(tokens[0]):,} pieces as in the local run, with vectors at most {error:g} apart",
            same_rows and tokens[0].equals(tokens[1]) and error <= 0.01,
        )

    def check_main_job(self, what: str, out: str) -> None:
        import numpy as np

        self.check_store(what, out, "main")
        found, expected = (
            bs.open_run(run).table("summary").set_index(["layer", "experiment", "metric"]).value
            for run in (out, self.local_run("main"))
        )
        same = np.allclose(found.reindex(expected.index), expected, rtol=1e-3, atol=1e-4, equal_nan=True)
        has_report = (Location.of(out) / "report.html").exists()
        self.check(
            f"{what}: the same {len(expected)} figures, and a report", len(expected) and same and has_report
        )


def check_s3(trial: Trial) -> None:
    """Run the main job, an append, two rival appends and a killed command in a bucket."""
    with seaweedfs(trial):
        out = "s3://runs/main"
        status = trial.start("s3-run", "bertspace", *trial.arguments("run", out)).wait(PATIENCE_SECONDS)
        trial.check(f"the main job on S3 ends with status {status}", status == 0)
        trial.check_main_job("the main job", out)

        bs.open_run(out).append(trial.files["second"])
        trial.check_store("an append", out, "main", "second")

        rivals = {
            name: trial.start(name, "bertspace", "embed", trial.files[name], "--out", out, "--append")
            for name in ("third", "fourth")
        }
        statuses = {name: rival.wait(PATIENCE_SECONDS) for name, rival in rivals.items()}
        winner, loser = sorted(statuses, key=statuses.__getitem__)
        refused = (statuses[winner], statuses[loser]) == (0, 2) and BUSY in trial.log(loser)
        trial.check(f"of two rival appends, one is refused as busy: {statuses}", refused)
        bs.open_run(out).append(trial.files[loser])
        trial.check_store("both rivals in turn", out, "main", "second", winner, loser)
        check_races_for_a_lease(trial)

        out = "s3://runs/killed"
        killed = trial.start("s3-killed", "bertspace", *trial.arguments("embed", out))
        trial.wait_until_half_encoded(out, lambda: killed.poll() is None)
        killed.kill()
        killed.wait()
        before = marks(out)
        trial.embed(out, "main")
        after = marks(out)
        kept = before.items() < after.items()
        trial.check(f"after kill -9, {len(before)} of {len(after)} shards are not written again", kept)
        trial.check_store("the killed run", out, "main")

        trial.embed(out, "second", overwrite=True)
        trial.check_store("--overwrite", out, "second")


def check_races_for_a_lease(trial: Trial, rounds: int = 40, rivals: int = 6) -> None:
    """Let threads ask for a free or a lapsed lease at one moment, which two commands seldom do."""
    together = threading.Barrier(rivals, timeout=PATIENCE_SECONDS)

    def holds(run: Location) -> bool:
        together.wait()
        with suppress(bs.StoreError), writing(run):
            together.wait()
            return True
        together.wait()
        return False

    holders = []
    with ThreadPoolExecutor(rivals) as threads:
        for number in range(rounds):
            run = Location(f"s3://runs/race-{number}")
            if number % 2:
                (run / LOCK).write_bytes(json.dumps({"host": "elsewhere", "renewed": 0}).encode())
            holders.append(sum(threads.map(holds, [run] * rivals)))
    trial.check(f"{holders.count(1)} of {rounds} races for a lease have one winner", set(holders) == {1})


@contextmanager
def seaweedfs(trial: Trial) -> Iterator[None]:
    """Serve the bucket `runs` on the hub's loopback, to the made-up credentials of this script."""
    print(output_of("weed", "version").splitlines()[0])
    data = trial.folder / "seaweedfs"
    data.mkdir()
    keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    user = {"name": "trial", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (data / "s3.json").write_text(json.dumps({"identities": [user]}))
    flags = [
        *(f"-dir={data}", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32", f"-filer.localSocket={data}/filer.sock"),
        *("-s3", f"-s3.config={data}/s3.json", f"-s3.localSocket={data}/s3.sock", "-s3.port.iceberg=0"),
    ]
    with trial.serving("seaweedfs", "weed", "server", *flags):
        wait_for("SeaweedFS", lambda: is_listening("127.0.0.1", 8333))
        Location("s3://runs").filesystem.mkdir("runs")
        yield


def check_hosts(trial: Trial) -> None:
    """Run the main job on two hosts that share the disk, and take one's link down halfway."""
    from distributed import Client

    commands = "".join(shell_blocks("access.md")[:2]) + "env -0"
    settings = (entry.split("=", 1) for entry in output_of("bash", "-ec", commands).split("\0") if entry)
    tls = {name: value for name, value in settings if name.startswith("DASK_")}
    address = f"tls://{ADDRESSES['hub']}:8786"
    closed = ["--protocol", "tls", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["dask", "worker", address, *closed, "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, tls))
        scheduler = ["dask", "scheduler", *closed, "--host", ADDRESSES["hub"]]
        stack.enter_context(trial.serving("scheduler", *scheduler))
        kept, _ = (stack.enter_context(trial.serving(host, *worker, host=host)) for host in ("kept", "lost"))
        security = client_security(tls["DASK_DISTRIBUTED__COMM__TLS__CA_FILE"])
        client = stack.enter_context(Client(address, security=security, set_as_default=False, timeout=120))
        client.wait_for_workers(2, PATIENCE_SECONDS)
        (lost,) = (name for name in client.nthreads() if ADDRESSES["lost"] in name)

        out = str(trial.folder / "hosts")
        job = trial.start("hosts-run", "bertspace", *trial.arguments("run", out), "--scheduler", address)
        trial.wait_until_half_encoded(out, lambda: job.poll() is None)
        output_of("ip", "link", "set", "lost", "down")
        cut_at = time.time()
        status = job.wait(PATIENCE_SECONDS)
        trial.check(f"the main job on two hosts ends with status {status}", status == 0)
        for when, event in client.get_events(lost):
            if event.get("action") == "remove-worker":
                held = [key for key in event["processing-tasks"] if "encode" in str(key)]
                seconds = when - cut_at
                trial.check(
                    f"the silent worker was given up after {seconds:.0f} s, with {len(held)} shards to do",
                    held,
                )
                break
        else:
            trial.check("the silent worker was given up", False)
        trial.check_main_job("with a host lost", out)
        check_late_writer(trial, client, kept)


def check_late_writer(trial: Trial, client: Any, worker: subprocess.Popen[bytes]) -> None:
    """Freeze a worker in a task, kill its command, replace the run, and only then let the worker go on."""
    out = str(trial.folder / "late")
    job = trial.start(
        "late", "bertspace", *trial.arguments("embed", out), "--scheduler", client.scheduler.addr
    )
    trial.wait_until_half_encoded(out, lambda: job.poll() is None)
    worker.send_signal(signal.SIGSTOP)
    job.kill()
    job.wait()
    trial.embed(out, "main", "second", overwrite=True)
    worker.send_signal(signal.SIGCONT)
    client.submit(int).result(PATIENCE_SECONDS)  # its one thread has finished what it was doing
    trial.check_store("with a worker that wakes after --overwrite", out, "main", "second")


def client_security(certificate: str) -> Any:
    from distributed import Security

    key = str(Path(certificate).with_name("key.pem"))
    return Security(
        require_encryption=True, tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key
    )


def check_slurm(trial: Trial) -> None:
    """Submit the manual's script as it is printed, and try its ports without the job's certificate."""
    (script,) = (block for block in shell_blocks("service.md") if block.startswith("#!"))
    (trial.folder / "job.sh").write_text(script)
    out = str(trial.folder / "slurm-run")
    with slurm(trial):
        submit = ["sbatch", "--wait", "--ntasks=2", "--cpus-per-task=1", "--output=slurm-job.log", "job.sh"]
        job = trial.start("sbatch", *submit, *trial.arguments("run", out))
        trial.wait_until_half_encoded(out, lambda: job.poll() is None)
        (command,) = (process for process in job_processes() if "--scheduler" in process.cmdline())
        command.suspend()  # so that the job does not end meanwhile
        check_ports_of_job(trial)
        command.resume()
        status = job.wait(PATIENCE_SECONDS)
        trial.check(f"the Slurm job ends with status {status}", status == 0)
        wait_for("the end of the job's processes", lambda: not job_processes())
        trial.check("its certificate is removed", not list(trial.folder.glob("dask-tls.*")))
    trial.check_main_job("under Slurm", out)


def check_ports_of_job(trial: Trial) -> None:
    """List every port on which the job listens, and check what a stranger gets from those of Dask."""
    (keys,) = trial.folder.glob("dask-tls.*")
    trial.check("only its owner can open the certificate's folder", keys.stat().st_mode & 0o077 == 0)
    other_keys = trial.folder / "stranger"
    other_keys.mkdir()
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask"]
    output_of("openssl", *request, "-keyout", f"{other_keys}/key.pem", "-out", f"{other_keys}/cert.pem")
    tls_ports = set()
    for process in job_processes():
        name = next(
            (word for word in ("srun", "scheduler", "worker") if word in process.cmdline()), process.name()
        )
        listening = (found.laddr for found in process.net_connections() if found.status == psutil.CONN_LISTEN)
        for host, port in listening:
            where = f"{name} listens on {host}:{port}"
            if name == "srun":
                print(f"       {where}, which is Slurm's own")
            elif http_status(host, port, "/"):
                pages = ("/status", "/info/main/workers.html", "/json/identity.json", "/metrics", "/health")
                empty = all(http_status(host, port, page) == 404 for page in pages)
                trial.check(f"{where}: HTTP on loopback, with no page", host == "127.0.0.1" and empty)
            else:
                tls_ports.add(port)  # a worker has the same one for IPv4 and IPv6
                greeted = [answers_tls(host, port, shown) for shown in (keys, other_keys, None)]
                claim = "TLS, which takes the job's certificate, and refuses another or none"
                trial.check(f"{where}: {claim}", greeted == [True, False, False])
    trial.check(f"the scheduler and two workers have {len(tls_ports)} TLS ports", len(tls_ports) == 3)


def answers_tls(host: str, port: int, keys: Path | None = None) -> bool:
    """Whether Dask greets a client that has the certificate in this folder, or none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if keys:
        context.load_cert_chain(keys / "cert.pem", keys / "key.pem")
    try:
        with socket.create_connection((host, port), 60) as plain, context.wrap_socket(plain) as connection:
            return bool(connection.recv(1))
    except (ssl.SSLError, ConnectionResetError):
        return False


def http_status(host: str, port: int, page: str) -> int | None:
    """Return the status of a page, or None if the port does not speak HTTP."""
    with closing(http.client.HTTPConnection(host, port, timeout=60)) as connection:
        connection.request("GET", page)
        try:
            return connection.getresponse().status
        except (http.client.BadStatusLine, ConnectionResetError):
            return None


def job_processes() -> list[psutil.Process]:
    """Return the processes on the hub that belong to a Slurm job."""
    found = []
    for pid in output_of("ip", "netns", "pids", output_of("ip", "netns", "identify").strip()).split():
        with suppress(psutil.NoSuchProcess):
            if "SLURM_JOB_ID" in (process := psutil.Process(int(pid))).environ():
                found.append(process)
    return found


@contextmanager
def slurm(trial: Trial) -> Iterator[None]:
    """Run a Slurm cluster of one node on the hub, with its own key and settings."""
    print(output_of("slurmd", "-V").strip())
    state = trial.folder / "slurm"
    state.mkdir()
    trial.folder.chmod(0o711)  # munged wants a socket that everyone can reach
    (state / "munge.key").touch(0o600)
    (state / "munge.key").write_bytes(os.urandom(128))
    node = socket.gethostname().partition(".")[0]
    settings = [
        *("ClusterName=trial", f"SlurmctldHost={node}(127.0.0.1)", "SlurmUser=root"),
        *(f"AuthInfo=socket={state}/munge.sock", f"StateSaveLocation={state}", f"SlurmdSpoolDir={state}"),
        *(f"SlurmctldPidFile={state}/slurmctld.pid", f"SlurmdPidFile={state}/slurmd.pid"),
        *("ProctrackType=proctrack/linuxproc", "MpiDefault=none", "MailProg=/bin/true"),
        *("SlurmdParameters=config_overrides", f"NodeName={node} NodeAddr=127.0.0.1 CPUs=2"),
        "PartitionName=trial Nodes=ALL Default=YES",
    ]
    (state / "slurm.conf").write_text("\n".join(settings) + "\n")
    # No job gets a cgroup. Without this line slurmd looks for their mount, which `ip netns exec` leaves out.
    (state / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    munged = [f"--{name}-file={state}/munge.{name}" for name in ("key", "pid", "seed")]
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, SLURM_CONF=str(state / "slurm.conf")))
        stack.enter_context(trial.serving("munged", "munged", "-F", f"--socket={state}/munge.sock", *munged))
        wait_for("munged", (state / "munge.sock").exists, 30)
        stack.enter_context(trial.serving("slurmctld", "slurmctld", "-D"))
        wait_for("slurmctld", lambda: is_listening("127.0.0.1", 6817), 30)
        stack.enter_context(trial.serving("slurmd", "slurmd", "-D"))
        wait_for("Slurm's node", lambda: output_of("sinfo", "-h", "-o", "%t").strip() == "idle", 30)
        yield


def marks(run: str) -> dict[str, str | None]:
    """Return the marks of a run's finished shards of vectors, each with its version on S3."""
    listing = (Location.of(run) / "marks").listing()
    return {name: version for name, version in listing.items() if name.startswith("embedding.")}


def shell_blocks(page: str) -> list[str]:
    return re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def wait_for(what: str, is_there: Callable[[], bool], seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not is_there():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} seconds for {what}.")
        time.sleep(0.2)


def namespace(folder: Path, host: str) -> str:
    return f"{folder.name}-{host}"


@contextmanager
def network(folder: Path) -> Iterator[None]:
    """Make a namespace for each host, joined by a bridge on the hub. At the end, kill all that runs there."""
    hub = namespace(folder, "hub")
    with ExitStack() as stack:
        for host, address in ADDRESSES.items():
            name = namespace(folder, host)
            output_of("ip", "netns", "add", name)
            stack.callback(remove_namespace, name)
            if host == "hub":
                output_of("ip", "-n", hub, "link", "add", "lan", "type", "bridge")
            else:
                output_of("ip", "-n", hub, "link", "add", host, "type", "veth", "peer", "lan", "netns", name)
                output_of("ip", "-n", hub, "link", "set", host, "master", "lan", "up")
            output_of("ip", "-n", name, "address", "add", f"{address}/24", "dev", "lan")
            for link in ("lo", "lan"):
                output_of("ip", "-n", name, "link", "set", link, "up")
        yield


def remove_namespace(name: str) -> None:
    for pid in output_of("ip", "netns", "pids", name).split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    output_of("ip", "netns", "delete", name)


def environment(folder: Path) -> dict[str, str]:
    """Return the variables for the namespaces, which hold no account or setting of the user's."""
    return {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "LANG": "C.UTF-8",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up-too",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def run_parts(trial: Trial, parts: list[str]) -> int:
    checks = {"s3": check_s3, "hosts": check_hosts, "slurm": check_slurm}
    trial.local_run("main")
    for part in parts:
        print(f"== {part}", flush=True)
        checks[part](trial)
    return WRONG if trial.failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("book", type=Path, help="a text in UTF-8, of at least 58,000 characters")
    parser.add_argument("--parts", nargs="+", choices=list(PROGRAMS), default=list(PROGRAMS))
    parser.add_argument("--logs", type=Path, help="a folder for what the servers and commands printed")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        return run_parts(Trial(given.inside, given.book), given.parts)

    parts = []
    for part in given.parts:
        lacking = [program for program in ("ip", *PROGRAMS[part]) if not shutil.which(program)]
        if sys.platform != "linux" or os.geteuid() != 0:
            lacking.append("root on Linux")
        if lacking:
            print(f"skipped {part}: it needs {', '.join(lacking)}", flush=True)
        else:
            parts.append(part)
    if not parts:
        return NOT_RUN

    from huggingface_hub import snapshot_download

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up then too
    with tempfile.TemporaryDirectory(prefix="trial-") as scratch, network(folder := Path(scratch)):
        model = snapshot_download(TINY, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        shutil.copytree(model, folder / "model")
        on_hub = ["ip", "netns", "exec", namespace(folder, "hub"), sys.executable, __file__]
        arguments = [str(given.book), "--inside", scratch, "--parts", *parts]
        try:
            status = subprocess.run([*on_hub, *arguments], env=environment(folder)).returncode
        finally:
            if given.logs:
                given.logs.mkdir(exist_ok=True)
                for log in folder.glob("*.log"):
                    shutil.copy(log, given.logs)
    return status or (NOT_RUN if parts != given.parts else 0)


if __name__ == "__main__":
    sys.exit(main())
