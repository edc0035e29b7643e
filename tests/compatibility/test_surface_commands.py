"""Release 1.0's commands and flags, through behaviour alone, so that any parser can be held to them.

In `commands.json` a flag is a `switch`, or takes a `value` (a valid one is given) or one of its `choices`.
Nothing is computed: each command line is aimed at something that is not there.
"""

import re
import socket
from pathlib import Path

import numpy as np
import pytest
from release_1 import call, json_of, pinned

COMMANDS = pinned("commands")
ABSENT = "not-there"
BASE = {
    "run": [ABSENT, "--out", "new"],
    "embed": [ABSENT, "--out", "new"],
    "mapp": [ABSENT, "--out", "new"],
    "similarity": [ABSENT, "--word2vec", "train"],
    "sql": [ABSENT],
    "neighbors": [ABSENT, "bank"],
    "senses": [ABSENT, "bank", "river"],
}
# These exclude other arguments, and have tests of their own.
APART = {"mapp": {"--query", "--rescore"}, "sql": {"--list"}}
FILES = {
    "list.txt": "bank\n",
    "counts.tsv": "bank\t3\nriver\t1\n",
    "words.tsv": "bank\triver\t3\nbank\tmoney\t4\nriver\tmoney\t1\n",
    "pairs.tsv": "sentence1\tsentence2\tscore\nA b.\tC d.\t1\nE f.\tG h.\t2\nI j.\tK l.\t3\n",
    "lexicon.csv": "focus,sense,word\nin,temporal,june\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path / "cache"))
    for name, text in FILES.items():
        Path(name).write_text(text)
    np.save("mine.npy", np.ones((6, 2)))


@pytest.fixture(scope="module")
def port():
    """A port that is taken, and at which nothing answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield str(held.getsockname()[1])


@pytest.fixture
def line(name, port):
    return Line(name, port)


class Line:
    """A command with its required arguments. It fails for a missing path, or `serve` for a taken port."""

    def __init__(self, name, port):
        self.name, self.port = name, port
        self.base = ["--port", port] if name == "serve" else BASE.get(name, [ABSENT])
        self.reason = f"--port {port}" if name == "serve" else ABSENT
        apart = {"--workers", *APART.get(name, ())}  # --workers excludes --scheduler
        self.flags = {flag: one for flag, one in COMMANDS[name].items() if flag not in apart}

    def words(self, flag):
        one = COMMANDS[self.name][flag]
        if one.get("switch"):
            return [flag]
        return [flag, one["choices"][0] if "choices" in one else one["value"].format(port=self.port)]

    def every(self):
        return [word for flag in self.flags for word in self.words(flag)]

    def accepts(self, *words, base=None):
        done = call(self.name, *(self.base if base is None else base), *words)
        assert (done.status, done.out) == (2, "") and self.reason in done.err, (words, done.err)
        assert "usage:" not in done.err.lower(), (words, done.err)

    def refuses(self, *words, naming):
        done = call(self.name, *self.base, *words)
        assert (done.status, done.out) == (2, ""), (words, done.err)
        assert naming in done.err and self.reason not in done.err, (words, done.err)


each_command = pytest.mark.parametrize("name", COMMANDS)


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_lists_every_command_and_flag(flag):
    done = call(flag)
    assert done.status == 0 and {*COMMANDS, "--version"} <= set(re.findall(r"[\w-]+", done.out))
    for name, flags in COMMANDS.items():
        done = call(name, flag)
        assert done.status == 0 and flags.keys() <= set(re.findall(r"[\w-]+", done.out)), name


def test_version():
    done = call("--version")
    assert done.status == 0 and re.fullmatch(r"bertspace \d+\.\d+\S*\n", done.out)


@pytest.mark.parametrize(
    "words",
    ["", "nothing", "inf x", "--vers", "embed --out x", "embed x", "run", "mapp", "senses x", "info", "sql"],
)
def test_an_incomplete_command_line_is_a_usage_error(words):
    done = call(*words.split())
    assert (done.status, done.out) == (2, "") and done.err


@each_command
def test_every_flag_is_accepted_at_once(line):
    line.accepts(*line.every())
    line.accepts(*line.base, base=line.every())
    line.accepts(*("=".join(line.words(flag)) for flag in line.flags))
    if "--workers" in COMMANDS[line.name]:
        line.accepts(*line.words("--workers"))


@each_command
def test_a_flag_that_is_not_repeatable_may_still_be_given_twice(line):
    """A script may override a flag by adding it again. test_surface_runs.py has the repeatable ones."""
    single = [flag for flag, one in line.flags.items() if not one.get("repeatable")]
    line.accepts(*line.every(), *(word for flag in single for word in line.words(flag)))


@each_command
def test_choices(line):
    for flag, one in line.flags.items():
        for choice in one.get("choices", ()):
            line.accepts(flag, choice)
        if "choices" in one:
            line.refuses(flag, "nonsense", naming="nonsense")


@each_command
def test_which_flags_take_a_value(line):
    for flag, one in COMMANDS[line.name].items():
        line.refuses(f"{flag}=1" if one.get("switch") else flag, naming=flag)
        if one.get("integer"):
            line.refuses(flag, "many", naming="many")


@each_command
def test_unknown_and_abbreviated_flags_are_usage_errors(line):
    line.refuses("--nonsense", naming="--nonsense")
    for flag in COMMANDS[line.name]:
        line.refuses(flag[:-1], *line.words(flag)[1:], naming=flag[:-1])


@pytest.mark.parametrize("name", ["mapp"])
def test_mapp_with_a_query_or_only_to_rescore(line):
    line.accepts(*line.every(), *line.words("--query"), "--out", ABSENT, base=[])
    judging = ("--lexicon", "--replace-lexicon", "--sheet", "--sheet-top", "--device", "--workers")
    line.accepts(
        *(word for flag in judging for word in line.words(flag)), base=["--rescore", "--out", ABSENT]
    )


def test_sql_lists_its_queries_without_a_run():
    assert "concordance" in {row["name"] for row in json_of("sql", "--list")}


@pytest.mark.parametrize("name", ["run", "embed", "mapp"])
def test_flags_may_stand_between_several_files(line):
    Path("own.csv").write_text("sentence,focus,mask\nWe met in June.,in,June\n")
    line.accepts(base=["own.csv", "--out", "new", ABSENT])
    line.accepts(base=[ABSENT, "--out", "new", "own.csv"])
    line.accepts(base=["--out", "new", "--", "own.csv", f"--{ABSENT}"])
