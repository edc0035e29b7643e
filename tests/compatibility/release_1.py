"""What the tests of release 1.0's public surface share.

The files in `data/surface-1.0/` were taken from 1.0, and are a lower bound: a later release may add to what
they list, and may neither remove nor change it. Never make them again. These tests import only what
docs/interface.md lists, and `main`.
"""

import hashlib
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from bertspace.cli.main import main

DATA = Path(__file__).parent.parent / "data"


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def pinned(name):
    return json.loads((DATA / "surface-1.0" / f"{name}.json").read_text(encoding="utf-8"))


def call(*arguments):
    """`bertspace ARGUMENTS`, for a command line that needs no server."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            status = main([str(one) for one in arguments])
        except SystemExit as stop:
            status = stop.code or 0
    return Finished(status, out.getvalue(), err.getvalue())


def json_of(*arguments):
    done = call(*arguments, "--format", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def outline(rows, columns):
    """A digest of all but the floats, and a sum of each column's floats that weights them by their row."""
    exact = [["float" if isinstance(row[name], float) else row[name] for name in columns] for row in rows]
    sums = {}
    for number, row in enumerate(rows, 1):
        for name in columns:
            if isinstance(row[name], float):
                sums[name] = sums.get(name, 0) + row[name] * (1 + number / len(rows))
    return digest(exact), sums


def leaves(value, path=""):
    """Nested dictionaries as one, with keys such as `/provenance/model/name`."""
    if not isinstance(value, dict):
        return {path: value}
    return {key: leaf for name, one in value.items() for key, leaf in leaves(one, f"{path}/{name}").items()}
