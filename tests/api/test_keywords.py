"""A wrong keyword is an InputError that names the right ones."""

import inspect

import pytest

import bertspace as bs


def test_every_public_function_and_method_names_its_keywords(sample_run):
    run = bs.open_run(sample_run)
    uses = run.find("bank")
    calls = [function for name in bs.__all__ if inspect.isfunction(function := getattr(bs, name))]
    for holder in (run, uses, uses.groupby("segment"), run.space(transform="raw")):
        methods = inspect.getmembers(type(holder), inspect.isfunction)
        calls += [getattr(holder, name) for name, _ in methods if not name.startswith("_")]
    calls = [call for call in calls if "**" not in str(inspect.signature(call))]  # which take any keyword
    assert len(calls) > 30
    for call in calls:
        with pytest.raises(bs.InputError, match="has no option 'nonsense'") as refusal:
            call(nonsense=1)
        assert all(name in str(refusal.value) for name in inspect.signature(call).parameters)
    with pytest.raises(bs.InputError, match="Did you mean layers"):
        bs.embed("sample", layer=0)


def test_a_default_of_several_values_is_shown_as_it_would_be_typed(command):
    assert "('" not in command("cohesion", "--help").out
