"""The model hub is told nothing beyond what a download needs."""

import os
import subprocess
import sys

import pytest

SWITCHES = ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK")
HUB = "from huggingface_hub.utils import build_hf_headers"


@pytest.mark.parametrize(
    ("imports", "told"),
    [(HUB, True), (f"import bertspace; {HUB}", False), (f"{HUB}; import bertspace", False)],
    ids=["without bertspace", "bertspace first", "the hub's client first"],
)
def test_importing_bertspace_switches_the_hubs_telemetry_off(imports, told):
    """Every door imports it, and so does every worker that is sent a task."""
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    program = f"{imports}; print(build_hf_headers(token=False)['user-agent'])"
    agent = subprocess.check_output(
        [sys.executable, "-P", "-c", program], env=environment | {"HF_HUB_OFFLINE": "1"}, text=True
    )
    assert ("torch/" in agent) == told
