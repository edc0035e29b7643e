"""What a declared option accepts, and in which form it hands it on."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest

from bertspace.errors import InputError
from bertspace.options import Option, Options, PathName, PathNames, Seed, declared


@dataclass(frozen=True, kw_only=True)
class Shared(Options):
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class Example(Shared):
    min_count: Annotated[int | None, Option("", least=1)] = None
    share: Annotated[float, Option("", least=0, most=1)] = 0.5
    quick: Annotated[bool, Option("")] = False
    pool: Annotated[Literal["mean", "first"], Option("")] = "mean"
    out: Annotated[PathName | None, Option("", required=True)] = None
    files: Annotated[PathNames, Option("")] = ()
    sizes: Annotated[Sequence[int], Option("", least=2)] = ()
    layers: Annotated[str | int | Sequence[int], Option("")] = "last"
    words: Annotated[Sequence[str], Option("", "WORD")] = field(kw_only=False)


@pytest.mark.parametrize(
    "name, given, expected",
    [
        ("min_count", np.int32(3), 3),
        ("min_count", 1, 1),
        ("min_count", None, None),
        ("seed", 2**32 - 1, 2**32 - 1),
        ("share", 1, 1.0),
        ("share", np.int64(0), 0.0),
        ("share", np.float32(0.25), 0.25),
        ("quick", np.True_, True),
        ("pool", np.str_("first"), "first"),
        ("out", Path("a/b"), "a/b"),
        ("files", Path("a"), ("a",)),
        ("files", "ab", ("ab",)),
        ("files", [Path("a"), "b"], ("a", "b")),
        ("words", "bank", ("bank",)),
        ("words", np.array(["a", "b"]), ("a", "b")),
        ("words", iter(["a", "b"]), ("a", "b")),
        ("sizes", 2, (2,)),
        ("sizes", np.arange(2, 4), (2, 3)),
        ("layers", "all", "all"),
        ("layers", np.int64(2), 2),
        ("layers", range(2), (0, 1)),
    ],
)
def test_values_come_in_plain_form(name, given, expected):
    """Compared as text, since NumPy's numbers equal Python's and yet JSON cannot hold them."""
    options = Example(**{"words": ()} | {name: given})
    assert repr(getattr(options, name)) == repr(expected)
    assert replace(options) == options


@pytest.mark.parametrize(
    "name, given, message",
    [
        ("min_count", 0, "--min-count 0: it must be at least 1."),
        ("min_count", 2.5, "--min-count 2.5: it must be a whole number."),
        ("min_count", "3", "--min-count '3': it must be a whole number."),
        ("min_count", True, "--min-count True: it must be a whole number."),
        ("min_count", [3], "--min-count [3]: it must be a whole number."),
        ("seed", None, "--seed None: it must be a whole number."),
        ("seed", 2**32, "--seed 4294967296: choose from 0 to 4294967295."),
        ("share", -0.5, "--share -0.5: choose from 0 to 1."),
        ("share", float("nan"), "--share nan: choose from 0 to 1."),
        ("share", True, "--share True: it must be a number."),
        ("quick", "no", "--quick 'no': it must be True or False."),
        ("quick", 1, "--quick 1: it must be True or False."),
        ("pool", "max", "--pool max: choose from mean, first."),
        ("out", 3, "--out 3: it must be text."),
        ("words", ["a", 1], "WORD 1: it must be text."),
        ("words", b"bank", "WORD b'bank': it must be text."),
        ("words", None, "WORD None: it must be text."),
        ("sizes", [2, 1], "--sizes 1: it must be at least 2."),
        ("layers", 1.5, "--layers 1.5: it must be text or a whole number."),
        ("layers", ["last"], "--layers 'last': it must be a whole number."),
    ],
)
def test_a_refusal_names_the_option_the_value_and_the_remedy(name, given, message):
    with pytest.raises(InputError) as refusal:
        Example(**{"words": ()} | {name: given})
    assert str(refusal.value) == message


def test_positional_fields_come_first_and_inherited_ones_last():
    found = {one.name: one for one in declared(Example)}
    assert " ".join(found) == "words min_count share quick pool out files sizes layers seed"
    assert [name for name in found if found[name].required] == ["words", "out"]
    assert [name for name in found if found[name].many] == ["words", "files", "sizes"]
    assert found["words"].default is inspect.Parameter.empty


def test_a_part_has_the_shared_values_and_is_checked_too():
    whole = Example("bank", seed=7)
    assert (whole.part(Shared), whole.part(Shared, seed=8)) == (Shared(seed=7), Shared(seed=8))
    with pytest.raises(InputError, match="--seed -1"):
        whole.part(Shared, seed=-1)
