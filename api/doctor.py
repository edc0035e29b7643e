"""What this machine can do: every device is tried, and the findings are put in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch

from ..encoder.device import (
    BFLOAT16_COST,
    automatic_choice,
    choose_device,
    device_name,
    gpus_seen,
    has_bfloat16,
)
from ..errors import ModelError
from ..wording import counted
from .device_trials import Trial, Trials, trials_with

_SECONDS, _ROUNDS = 0.5, 3
# A smaller gain is within the noise of so short a timing.
_CLEAR_GAIN = 1.2


@dataclass(frozen=True)
class Check:
    """One kind of work on one device. It has a `trial`, or else the `fault` that stopped it."""

    device: str
    work: str
    precision: str
    trial: Trial | None = None
    fault: str = ""

    @property
    def passed(self) -> bool:
        return bool(self.trial and self.trial.passed)


def examine(
    device: str | None = None, shape: str = "base", tell: Callable[[str], None] = lambda message: None
) -> list[Check]:
    """Check and time one device, or all, with a BERT of that shape. `tell` hears what is being tried."""
    devices = ["cpu", *gpus_seen()]
    if device:
        where = choose_device(device)  # refused before the model is made
        devices = [where.type if device == "auto" else device]
    with trials_with(shape, _SECONDS, _ROUNDS) as trials:
        return [check for name in devices for check in _checks(trials, name, tell)]


def _checks(trials: Trials, device: str, tell: Callable[[str], None]) -> Iterator[Check]:
    try:
        where = choose_device(device)
    except ModelError as error:
        yield Check(device, "a small product", "float32", fault=str(error))
        return
    reduced = ["bfloat16"] * has_bfloat16() if where.type == "cpu" else ["float16"]
    works: list[tuple[str, str, Callable[[str], Trial]]] = [
        *(("encoder", one, partial(trials.encoder, precision=one)) for one in ("float32", *reduced)),
        ("MaPP fitter", "float32", trials.fitter),
        ("centroid search", "float32", trials.search),
    ]
    for work, precision, attempt in works:
        tell(f"Trying the {work} on {device} in {precision}.")
        try:
            yield Check(device, work, precision, attempt(device))
        except (MemoryError, ModelError, RuntimeError) as error:  # the other checks are still worth having
            yield Check(device, work, precision, fault=str(error).strip().partition("\n")[0] or repr(error))


def machine(checks: list[Check]) -> list[tuple[str, str]]:
    """The libraries, and each device that did some work."""
    import transformers

    threads = f"{torch.backends.cpu.get_cpu_capability()}, {counted(torch.get_num_threads(), 'thread')}"
    lines = {
        "libraries": f"torch {torch.__version__}, transformers {transformers.__version__}",
        "cpu": threads,
    }
    for name in dict.fromkeys(one.device for one in checks if one.trial and one.device.startswith("cuda")):
        card = torch.device(name)
        free, total = (size / 2**30 for size in torch.cuda.mem_get_info(card))
        lines[name] = f"{device_name(card)}, {free:.1f} of {total:.1f} GiB free"
    return list(lines.items())


def findings(checks: list[Check]) -> list[str]:
    """What failed, which device `auto` takes, and whether bfloat16 pays on the processor."""
    said = [
        f"FAILED: {one.work} on {one.device} in {one.precision}. "
        + (one.fault or "Its answers differ from transformers' on the CPU, so do not rely on it.")
        for one in checks
        if not one.passed
    ]
    said = [*(said or ["Every check passed."]), automatic_choice()]
    encoders = [one for one in checks if (one.device, one.work) == ("cpu", "encoder")]
    rates = {one.precision: one.trial.rate for one in encoders if one.trial and one.passed}
    if len(rates) == 2:
        gain = rates["bfloat16"] / rates["float32"]
        verdict = BFLOAT16_COST if gain >= _CLEAR_GAIN else "That is no clear gain, so keep float32."
        said.append(f"On this processor --precision bfloat16 encodes {gain:.1f} times as fast. {verdict}")
    elif len(encoders) == 1:
        said.append("This processor has neither AVX-512 BF16 nor AMX, so keep float32 on it, not bfloat16.")
    return said
