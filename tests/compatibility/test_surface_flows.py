"""Release 1.0's flows and deployments. A parameter in `flows.json` that has no `default` is required."""

import inspect
from importlib import import_module

import pytest
import yaml
from prefect import Flow
from release_1 import DATA, pinned

FLOWS = pinned("flows")

pytestmark = pytest.mark.parametrize("name", FLOWS)


@pytest.fixture
def flow(name):
    return getattr(import_module(f"bertspace.flows.{name}"), name)


def required(name):
    return {key: one["accepts"][0] for key, one in FLOWS[name]["parameters"].items() if "default" not in one}


def test_it_is_a_flow_with_a_deployment(name, flow):
    assert isinstance(flow, Flow) and flow.name == name
    deployments = yaml.safe_load((DATA.parent.parent / "prefect.yaml").read_text())["deployments"]
    assert {one["name"]: one["entrypoint"] for one in deployments}[name] == FLOWS[name]["entrypoint"]


def test_parameters_keep_their_names_and_defaults(name, flow):
    signature, schema = inspect.signature(flow.fn), flow.parameters
    assert set(schema.required) == required(name).keys()
    for key, one in FLOWS[name]["parameters"].items():
        found = signature.parameters[key]
        assert found.kind in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY) and key in schema.properties
        assert repr(found.default) == repr(one.get("default", found.empty)), key
        assert schema.properties[key].get("default") == one.get("default"), key


def test_the_corpus_the_run_and_out_may_be_given_by_position(name, flow):
    order = FLOWS[name]["positional"]
    assert inspect.signature(flow.fn).bind(*order).arguments == {key: key for key in order}


def test_values_are_still_accepted(name, flow):
    parameters = FLOWS[name]["parameters"]
    for turn in range(max(len(one["accepts"]) for one in parameters.values())):
        given = {key: one["accepts"][turn % len(one["accepts"])] for key, one in parameters.items()}
        found = flow.validate_parameters(given)
        assert {key: found[key] for key in given} == given


def test_a_deployments_form_still_accepts_them(name, flow):
    """The server holds a deployment's parameters to the schema, before the flow sees them."""
    from jsonschema import Draft202012Validator

    validator = Draft202012Validator(flow.parameters.model_dump_for_openapi())
    for key, one in FLOWS[name]["parameters"].items():
        for value in one["accepts"]:
            assert validator.is_valid(required(name) | {key: value}), (key, value)
