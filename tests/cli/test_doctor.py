"""`bertspace doctor`, with a small model and simulated GPUs. No rate is held to anything."""

import os
import pkgutil
import re
import subprocess
import sys
import sysconfig
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from simulated_cuda import NAME, simulated_cuda

from bertspace.analysis.cohesion.nearest import CentroidSearch
from bertspace.cli import device_checks
from bertspace.cli.device_checks import Trial, trials_with
from bertspace.encoder import linear
from bertspace.encoder.device import gpus_seen
from bertspace.encoder.forward import Encoder
from bertspace.encoder.masked import MaskedModel

simulated = pytest.mark.skipif(bool(gpus_seen()), reason="needs a machine without a real GPU")


@pytest.fixture(scope="module")
def trials():
    with trials_with("tiny", seconds=0, rounds=1) as made:
        yield made


@pytest.fixture(autouse=True)
def brief(trials, monkeypatch):
    monkeypatch.setattr(device_checks, "trials_with", lambda *given: nullcontext(trials))
    monkeypatch.setattr(device_checks, "TYPES", 2000)
    monkeypatch.setattr("bertspace.cli.device_checks.has_bfloat16", lambda: False)


def rows(out):
    return [re.split(r"\s{2,}", line) for line in out.splitlines() if line.endswith(("ok", "FAILED"))]


@simulated
@pytest.mark.parametrize(("kind", "device"), [("cuda", "cuda:0"), ("mps", "mps")])
def test_every_device_is_checked_and_timed(command, kind, device):
    with simulated_cuda(kind=kind):
        out = command("doctor", *["--device", "mps"] * (kind == "mps")).out
    works = [["encoder", "float32"], ["MaPP fitter", "float32"], ["centroid search", "float64"]]
    expected = [["cpu", *work] for work in works] * (kind == "cuda")
    expected += [[device, *work] for work in (works[0], ["encoder", "float16"], *works[1:])]
    assert [row[:3] for row in rows(out)] == expected and "Every check passed" in out
    assert (NAME in out) == (kind == "cuda")
    rate, (time, unit) = rows(out)[0][3].split()[0].replace(",", ""), rows(out)[0][4].split()
    length = {"seconds": 1, "minutes": 60, "hours": 3600}[unit]
    assert float(time) == pytest.approx(1e6 / int(rate) / length, rel=0.01, abs=0.051)


@simulated
@pytest.mark.filterwarnings("ignore:using the CPU", "ignore:.*reads its weights anew")
@pytest.mark.parametrize(("memory", "passed", "failed"), [(0, 3, 1), (4 << 20, 4, 3)])
def test_a_card_without_room_fails_and_the_rest_is_still_checked(command, memory, passed, failed):
    """On a small card only the float32 encoder passes, since it can read its weights as it goes."""
    with simulated_cuda(memory):
        out = command("doctor", status=1).out
    assert [row[-1] for row in rows(out)][: passed + failed] == ["ok"] * passed + ["FAILED"] * failed
    assert out.count("is out of memory") == failed and "Every check passed" not in out


def test_wrong_answers_fail(command, monkeypatch):
    """These faults get past the checks that a model has as it loads."""

    def spoil(owner, name, change):
        right = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: change(right(*given)))

    spoil(Encoder, "encode", lambda found: found * (1.001 if found.shape[1] > 100 else 1))
    spoil(MaskedModel, "loss_and_gradient", lambda found: (found[0], found[1] * 1.001))
    spoil(CentroidSearch, "nearest_other", lambda found: (found[0][::-1], found[1]))
    out = command("doctor", "--device", "cpu", status=1).out
    assert [row[-1] for row in rows(out)] == ["FAILED"] * 3 and out.count("do not rely on it") == 3


def test_no_input_is_used_twice(trials, monkeypatch):
    seen, right = [], Encoder.encode

    def watched(encoder, inputs, *given):
        if sum(map(len, inputs)) >= 256:  # not the check as the model loads
            seen.append(tuple(inputs[0].ids))
        return right(encoder, inputs, *given)

    monkeypatch.setattr(Encoder, "encode", watched)
    assert replace(trials, rounds=3).encoder("cpu", "float32").passed
    assert len(set(seen)) == len(seen) >= 4


def test_bfloat16_is_tried_where_the_processor_has_it(command, monkeypatch):
    monkeypatch.setattr("bertspace.cli.device_checks.has_bfloat16", lambda: True)
    monkeypatch.setattr(linear, "uses_onednn", lambda device, dtype: False)
    out = command("doctor", "--device", "cpu").out
    assert rows(out)[1][:3] == ["cpu", "encoder", "bfloat16"] and 1e-4 < float(rows(out)[1][5]) < 0.08
    assert "--precision bfloat16 encodes" in out


@pytest.mark.parametrize(
    ("rate", "verdict"), [(250, "2.5 times as fast. The vectors"), (105, "keep float32")]
)
def test_bfloat16_is_advised_only_for_a_clear_gain(rate, verdict):
    rates = {"float32": 100, "bfloat16": rate}
    checks = [
        device_checks.Check("cpu", "encoder", name, Trial(one, "tokens", 0, 1)) for name, one in rates.items()
    ]
    assert verdict in device_checks.findings(checks)[-1]


def test_a_device_that_is_not_there_is_bad_input(command):
    assert "CUDA devices here" in command("doctor", "--device", "cuda:99", status=2).err


def modules_besides(*names):
    """The installed modules that `pip install NAMES` would not have brought."""
    waiting, seen, brought = list(map(Requirement, names)), set(), {"bertspace"}
    while waiting:
        if str(wanted := waiting.pop()) not in seen:
            seen.add(str(wanted))
            found, extras = distribution(wanted.name), ("", *wanted.extras)
            brought |= set(re.findall(r"(?m)^\w+", found.read_text("RECORD")))
            for one in map(Requirement, found.requires or ()):
                waiting += [one] * any(not one.marker or one.marker.evaluate({"extra": x}) for x in extras)
    installed = {one.name for one in pkgutil.iter_modules([sysconfig.get_path("purelib")])}
    return sorted(name for name in installed - brought if not name.startswith("_"))


@pytest.mark.slow
def test_its_core_and_the_gpu_benchmark_need_only_torch_transformers_and_numpy():
    absent = modules_besides("torch", "transformers", "numpy")
    assert {"dask", "duckdb", "pandas", "prefect", "scipy", "zarr"} <= set(absent)
    script = f"""
import gc, sys
gc.disable()  # which would only slow the imports
sys.modules.update(dict.fromkeys({absent}))
from bertspace.cli import device_checks
import gpu
device_checks._SECONDS, device_checks._ROUNDS, device_checks.TYPES = 0, 1, 2000
checks = device_checks.examine("cpu", "tiny")
print(device_checks.machine(checks), device_checks.findings(checks))
sys.argv[1:] = "--device cpu --model tiny --pieces 64 --rounds 1 --seconds 0".split()
sys.exit(gpu.main())
"""
    ended = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2] / "benchmarks",
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "Every check passed" in ended.stdout and ended.stdout.count("\nok ") == 3
