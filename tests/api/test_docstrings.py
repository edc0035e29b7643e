"""Everything public has an example, and with a tiny model it gives what it says."""

import doctest
import inspect
import shutil
from functools import partial

import pytest

import bertspace as bs

CALLS = {
    name: getattr(bs, name) for name in bs.__all__ if name not in ("InputError", "ModelError", "StoreError")
}
CALLS |= {
    f"{owner.__name__}.{name}": method
    for owner in (bs.Run, bs.Result)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_")
}
# It has the docstring of the function.
del CALLS["Run.mapp"]
MARKS = {"Run.report": pytest.mark.report}


@pytest.fixture(scope="module")
def embedded(tiny):
    """It is analysed once, for the several examples that ask."""
    return bs.embed("sample", model=tiny, layers=[0, 2], limit=30).analyze().run


@pytest.mark.parametrize(
    "name", ["bertspace", *(pytest.param(name, marks=MARKS.get(name, ())) for name in CALLS)]
)
def test_the_example(name, embedded, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for call in ("embed", "mapp", "fit_pseudoword", "decode"):
        monkeypatch.setitem(vars(bs), call, partial(CALLS[call], model=tiny))
    names = {"bs": bs, "run": bs.open_run(shutil.copytree(embedded.path, "run"))}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLS.get(name, bs)), names, name, None, 0)
    failures = []
    failed, tried = doctest.DocTestRunner().run(test, out=failures.append)
    assert tried and not failed, "".join(failures)
