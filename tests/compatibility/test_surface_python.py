"""Release 1.0's Python names. In `python.json` a parameter is its name, its kind and any default."""

import dataclasses
import inspect
import pickle
import shutil

import pytest
from release_1 import DATA, leaves, pinned

from bertspace import open_run
from bertspace.analysis.mapp import pseudoword
from bertspace.errors import InputError, ModelError

PINNED = pinned("python")


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version-1")
    shutil.unpack_archive(DATA / "version-1.tar.xz", folder, filter="data")
    return folder


@pytest.mark.parametrize("name", PINNED["signatures"])
def test_signature(kept, name):
    owner = open_run(kept) if name in ("select", "connect") else pseudoword
    found = dict(inspect.signature(open_run if name == "open_run" else getattr(owner, name)).parameters)
    order = list(found)
    for place, (key, kind, *default) in enumerate(PINNED["signatures"][name]):
        one = found.pop(key)
        if kind == "POSITIONAL_OR_KEYWORD":
            assert (one.kind.name, order[place]) == (kind, key)
        else:
            assert one.kind in (one.KEYWORD_ONLY, one.POSITIONAL_OR_KEYWORD), key
        assert not default or repr(one.default) == repr(default[0]), key
    for added in found.values():
        assert added.default is not added.empty or added.kind in (added.VAR_POSITIONAL, added.VAR_KEYWORD)


def test_a_pseudowords_fields():
    fields = [field.name for field in dataclasses.fields(pseudoword.Pseudoword)]
    assert fields[: len(PINNED["Pseudoword"])] == PINNED["Pseudoword"]


def test_layers_and_provenance(kept):
    run = open_run(kept)
    assert run.layers == (0, 1) and isinstance(run.provenance, dict)
    found, was = leaves(run.provenance), leaves(pinned("info")["provenance"])
    assert {key: found[key] for key in was} == was


def test_what_select_returns(kept):
    run = open_run(kept)
    for argument, coordinates in PINNED["coordinates"].items():
        found = run.select(**{argument: "bank"})
        assert (found.dims, found.dtype) == (("token", "dim"), "float32")
        assert set(coordinates.split()) <= set(found.coords)


def test_an_opened_run_pickles_and_compares_equal(kept):
    run = open_run(kept)
    copy = pickle.loads(pickle.dumps(run))
    assert copy == run == open_run(str(kept)) != open_run(kept / "mapp-probes")
    assert copy.select(word="bank").identical(run.select(word="bank"))


def test_the_errors(tmp_path):
    assert issubclass(InputError, ValueError) and issubclass(ModelError, ValueError)
    assert not issubclass(InputError, ModelError) and not issubclass(ModelError, InputError)
    with pytest.raises(InputError, match="not-there"):
        open_run(tmp_path / "not-there")
    with pytest.raises(ModelError, match="not-there"):
        pseudoword.decode(None, "We met in [MASK].", "in", model=str(tmp_path / "not-there"))
