"""The commands without parts of Linux or of the installation. This is not a run on Windows or macOS."""

import ast
import re
from importlib import metadata
from pathlib import Path

import pytest
from processes import forked

from bertspace.encoder.source import find_model

ROOT = Path(__file__).parents[2]
MODULES = {"fcntl", "resource", "pwd", "grp", "termios", "tty", "pty", "posix"}
NAMES = {
    "os": "fork forkpty getuid geteuid getpgid killpg setsid pread pwrite preadv fdatasync posix_fadvise "
    "posix_fallocate sched_getaffinity statvfs sysconf mkfifo lockf uname getloadavg O_DIRECTORY O_NONBLOCK",
    "signal": "pthread_sigmask pthread_kill alarm setitimer pause sigwait SIGHUP SIGKILL SIGPIPE SIGALRM",
}

SCRIPT = """
import fcntl, os, signal, sys, warnings
from bertspace.cli.main import main
from bertspace.compute.local_cluster import Size, local_cluster

def fsync(number, real=os.fsync):
    if fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(9, "Bad file descriptor")
    real(number)

def refuse_open_files(event, details):
    if event in ("os.rename", "os.remove"):
        held = {os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")}
        if held & {str(path) for path in details[:2]}:
            raise PermissionError(13, "The file is in use", details[0])

os.fsync = fsync
del signal.pthread_sigmask, signal.pthread_kill, os.pread, os.fork
sys.addaudithook(refuse_open_files)
embed = ["embed", "sample", "--out", "run", "--model", sys.argv[1], "--limit"]
for words in (
    [*embed, "20"],
    ["analyze", "run", "--reencode", "0"],
    [*embed, "2", "--overwrite"],
    ["verify", "run"],
    ["sql", "run", "FROM types"],
):
    assert main(words) == 0, words
assert main(["embed", "sample", "--out", "none", "--model", "./absent"]) == 2
with local_cluster(Size(0)):
    print("All ran.")
"""


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="finds open files as Linux lists them")
def test_the_commands_keep_to_what_windows_allows(tmp_path, tiny):
    (tmp_path / "script.py").write_text(SCRIPT)
    with forked(tmp_path, "script.py", find_model(tiny).folder) as script:
        assert script.wait_for_all_to_end() == 0 and "All ran." in script.output, script.output


def unportable(node):
    if isinstance(node, ast.Import):
        return any(one.name in MODULES for one in node.names)
    if isinstance(node, ast.ImportFrom):
        lacking = NAMES.get(node.module, "").split()
        return not node.level and (node.module in MODULES or any(one.name in lacking for one in node.names))
    if isinstance(node, ast.Attribute):
        name = ast.unparse(node)
        return name == "os.kill" or node.attr in NAMES.get(name.partition(".")[0], "").split()
    if isinstance(node, ast.Call):
        keywords = {one.arg for one in node.keywords}
        text = isinstance(node.func, ast.Attribute) and node.func.attr in ("read_text", "write_text")
        return bool(keywords & {"pass_fds", "preexec_fn"}) or (text and "encoding" not in keywords)
    return False


def test_only_the_service_names_what_another_system_lacks_without_asking():
    found = []
    for folder in (one.parent for one in ROOT.glob("*/py.typed") if one.parent.name != "flows"):
        for file in folder.rglob("*.py"):
            source = file.read_text(encoding="utf-8")
            found += [
                f"{file.relative_to(ROOT)}: {ast.unparse(node)}"
                for node in ast.walk(ast.parse(source))
                if unportable(node)
                and not re.search(rf'hasattr\((os|signal), "{getattr(node, "attr", "")}"\)', source)
                and 'sys.platform == "linux"' not in source
            ]
    # Its text is ASCII.
    assert [one for one in found if "joinpath(source).read_text()" not in one] == []


def test_without_gensim_only_training_is_refused(command, own_run, monkeypatch):
    def distribution(name, real=metadata.distribution):
        return real("absent" if name == "gensim" else name)

    monkeypatch.setattr(metadata, "distribution", distribution)
    refused = command("similarity", own_run, "--word2vec", "train", status=2).err
    assert "--word2vec train needs gensim" in refused and "a file of vectors" in refused
