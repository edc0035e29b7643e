"""What `bertspace doctor` does: it times the encoder, the pseudoword fitter and the centroid search on each
device, checks their answers, and puts the findings in words.

The weights are random, so nothing is downloaded. No input is used twice, since a kernel that is planned for
each shape looks fast on inputs that repeat.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ..analysis.cohesion.nearest import CentroidSearch
from ..encoder.batch import Cloze, ModelInput
from ..encoder.device import (
    BFLOAT16_COST,
    automatic_choice,
    choose_device,
    computing_on,
    device_name,
    gpus_seen,
    has_bfloat16,
)
from ..encoder.forward import load_encoder
from ..encoder.masked import load_masked_model
from ..encoder.padded import quietly
from ..encoder.source import ModelSource, find_model
from ..errors import ModelError
from ..report.blocks import Listing
from ..wording import counted
from .printing import print_blocks

Given = TypeVar("Given")
Answer = TypeVar("Answer")

# Layers and dimensions.
SHAPES = {"tiny": (2, 128), "base": (12, 768), "large": (24, 1024)}
TYPES = 30_000
# Relative errors. TF32 gives bert-base's shape about 6e-4, so it does not pass for float32.
_LIMITS = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 8e-2}
_CPU = torch.device("cpu")
_SECONDS, _ROUNDS = 0.5, 3
# A smaller gain is within the noise of so short a timing.
_CLEAR_GAIN = 1.2
_HEADINGS = ("device", "work", "precision", "a second", "a million tokens", "error", "limit", "check")


@dataclass(frozen=True)
class Trial:
    """One measurement: its `rate` in `unit` a second, and its worst relative `error` against the CPU."""

    rate: float
    unit: str
    error: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.error <= self.limit


@dataclass(frozen=True)
class Trials:
    """Times each kind of work, and checks it against `network`, transformers' own model on the CPU.

    A call grows until it takes `seconds` or fills a card. The rate is then the median of `rounds` more.
    """

    source: ModelSource
    network: Any
    random: np.random.Generator
    seconds: float
    rounds: int

    def inputs(self, pieces: int) -> list[ModelInput]:
        """So many pieces, in inputs with the lengths of Gutenberg's sentence pairs."""
        ends = self.random.lognormal(np.log(47), 0.62, pieces).clip(5, 512).astype(int).cumsum()
        parts = np.split(self.random.integers(1000, TYPES, pieces), ends[ends < pieces])
        return [ModelInput(ids, np.arange(len(ids)) * 2 // len(ids)) for ids in parts]

    def encoder(self, device: str, precision: str) -> Trial:
        encoder, last = load_encoder(self.source, device, precision), [self.source.depth]
        stored = "float32" if encoder.precision == "float32" else "float16"
        rate, inputs, found = self._timed(
            self.inputs, lambda inputs: encoder.encode(inputs, last, stored)[0], 256, 1 << 17
        )
        vectors, errors = np.split(found, np.cumsum([len(given) for given in inputs])), []
        for at in _spread(len(inputs), 4):
            ids, segments = torch.tensor(inputs[at].ids)[None], torch.tensor(inputs[at].segments)[None]
            with computing_on(_CPU, "the check"):
                errors.append(_error(vectors[at], self.network.bert(ids, token_type_ids=segments)[0][0]))
        return Trial(rate, "tokens", float(np.max(errors)), _LIMITS[encoder.precision])

    def fitter(self, device: str) -> Trial:
        """A sentence's loss and gradient, which is one step of a fit."""
        model, bert = load_masked_model(self.source, device), self.network.bert

        def problem(count: int) -> tuple[list[Cloze], NDArray[np.float32], NDArray[np.float32]]:
            ids = [self.random.integers(1000, TYPES, n).tolist() for n in self.random.integers(6, 14, count)]
            vectors, targets = self.random.standard_normal((2, count, self.source.dim), np.float32)
            return [Cloze(tuple(row), (0,) * len(row), 2, 4) for row in ids], vectors / 50, targets

        rate, (clozes, vectors, targets), (losses, gradients) = self._timed(
            problem, lambda given: model.loss_and_gradient(*given), 25, 400
        )
        errors = []
        for at in _spread(len(clozes), 3):
            with computing_on(_CPU, "the check"):
                words = bert.get_input_embeddings()(torch.tensor([clozes[at].ids]))
                words[0, 2] = vector = torch.tensor(vectors[at], dtype=words.dtype, requires_grad=True)
                loss = (bert(inputs_embeds=words)[0][0, 2] - torch.tensor(targets[at])).square().sum()
                errors.append(_error(gradients[at], torch.autograd.grad(loss, vector)[0]))
            errors.append(abs(losses[at] / loss.item() - 1))
        return Trial(rate, "sentences", float(np.max(errors)), _LIMITS["float32"])

    def search(self, device: str) -> Trial:
        """The nearest other centroid, which a silhouette needs. It has to be exact."""
        centroids = self.random.standard_normal((TYPES, self.source.dim), np.float32)
        search = CentroidSearch(centroids, choose_device(device))

        def tokens(count: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
            own = self.random.integers(TYPES, size=count)
            return centroids[own] + self.random.standard_normal((count, self.source.dim), np.float32), own

        rate, (vectors, own), (nearest, separation) = self._timed(
            tokens, lambda given: search.nearest_other(*given), 128, 1 << 14
        )
        some = _spread(len(own), 128)
        with computing_on(_CPU, "the check"):
            exact = torch.cdist(
                torch.tensor(vectors[some]).double(), torch.tensor(centroids).double()
            ).numpy()
        exact[np.arange(len(some)), own[some]] = np.inf
        found = np.stack([separation[some], exact[np.arange(len(some)), nearest[some]]])
        return Trial(rate, "tokens", float(np.abs(found / exact.min(axis=1) - 1).max()), 1e-9)

    def _timed(
        self, make: Callable[[int], Given], work: Callable[[Given], Answer], size: int, most: int
    ) -> tuple[float, Given, Answer]:
        """The rate, and the last call's input and answer. The calls that grow also warm the device up."""

        def call() -> tuple[float, Given, Answer]:
            given, began = make(size), time.perf_counter()
            answer = work(given)
            return time.perf_counter() - began, given, answer

        call()  # it may load kernels for seconds, which says nothing about the size
        while size < most and call()[0] < self.seconds:
            size *= 2
        times = [call()[0] for _ in range(self.rounds - 1)]
        seconds, given, answer = call()
        return size / statistics.median([*times, seconds]), given, answer


@contextmanager
def trials_with(shape: str, seconds: float, rounds: int) -> Iterator[Trials]:
    """Trials of a BERT of one of the `SHAPES`, which is kept in a temporary folder."""
    from transformers import BertConfig, BertForMaskedLM

    depth, dim = SHAPES[shape]
    sizes: dict[str, Any] = {
        "hidden_size": dim,
        "num_attention_heads": dim // 64,
        "intermediate_size": 4 * dim,
    }
    with tempfile.TemporaryDirectory(prefix="bertspace-") as folder:
        with torch.random.fork_rng([]), quietly(), computing_on(_CPU, f"bert-{shape}"):
            torch.default_generator.manual_seed(0)
            network = BertForMaskedLM(BertConfig(num_hidden_layers=depth, **sizes))
            for weight in network.eval().requires_grad_(False).parameters():
                if weight.dim() == 1:  # a bias of 0 or a gain of 1 could be left out unnoticed
                    weight += torch.randn_like(weight) / 20
            network.save_pretrained(folder)
        Path(folder, "vocab.txt").touch()
        yield Trials(find_model(folder), network, np.random.default_rng(0), seconds, rounds)


def _spread(count: int, most: int) -> list[int]:
    """Return up to `most` positions, evenly spread from the first to the last."""
    return sorted(set(np.linspace(0, count - 1, most).astype(int).tolist()))


def _error(found: NDArray[Any], right: torch.Tensor) -> float:
    """Return the relative error of the worst vector."""
    expected = right.double().numpy()
    return float(np.max(np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)))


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
    reduced = ["float16"]
    if where.type == "cpu":
        reduced = ["bfloat16"] if has_bfloat16() else []
    works: list[tuple[str, str, Callable[[str], Trial]]] = [
        *(("encoder", name, partial(trials.encoder, precision=name)) for name in ("float32", *reduced)),
        ("MaPP fitter", "float32", trials.fitter),
        ("centroid search", "float64", trials.search),
    ]
    for work, precision, attempt in works:
        tell(f"Trying the {work} on {device} in {precision}.")
        try:
            yield Check(device, work, precision, attempt(device))
        except (MemoryError, ModelError, RuntimeError) as error:  # the other checks are still worth having
            yield Check(device, work, precision, fault=str(error).strip().partition("\n")[0] or repr(error))


def machine(checks: list[Check]) -> list[tuple[str, str]]:
    """Describe the libraries, and each device that did some work."""
    import transformers

    threads = f"{torch.backends.cpu.get_cpu_capability()}, {counted(torch.get_num_threads(), 'thread')}"
    lines = {
        "libraries": f"torch {torch.__version__}, transformers {transformers.__version__}",
        "cpu": threads,
    }
    for name in dict.fromkeys(
        check.device for check in checks if check.trial and check.device.startswith("cuda")
    ):
        card = torch.device(name)
        free, total = (size / 2**30 for size in torch.cuda.mem_get_info(card))
        lines[name] = f"{device_name(card)}, {free:.1f} of {total:.1f} GiB free"
    return list(lines.items())


def findings(checks: list[Check]) -> list[str]:
    """Say what failed, which device `auto` takes, and whether bfloat16 pays on the processor."""
    said = [
        f"FAILED: {check.work} on {check.device} in {check.precision}. "
        + (check.fault or "Its answers differ from transformers' on the CPU, so do not rely on it.")
        for check in checks
        if not check.passed
    ]
    said = [*(said or ["Every check passed."]), automatic_choice()]
    encoders = [check for check in checks if (check.device, check.work) == ("cpu", "encoder")]
    rates = {check.precision: check.trial.rate for check in encoders if check.trial and check.passed}
    if len(rates) == 2:
        gain = rates["bfloat16"] / rates["float32"]
        verdict = BFLOAT16_COST if gain >= _CLEAR_GAIN else "That is no clear gain, so keep float32."
        said.append(f"On this processor --precision bfloat16 encodes {gain:.1f} times as fast. {verdict}")
    elif len(encoders) == 1:
        said.append("This processor has neither AVX-512 BF16 nor AMX, so keep float32 on it, not bfloat16.")
    return said


def print_checks(checks: list[Check], size: str) -> None:
    """Print the machine, a table of the checks, and the findings."""
    legend = (
        f"Rates are for a model of bert-{size}'s shape, without reading the corpus or writing the store. "
        "A token is a word piece. Errors are relative, against float32 on the CPU (float64 for the search)."
    )
    table = Listing("", _HEADINGS, [_row(check) for check in checks])
    print_blocks([Listing("", (), machine(checks)), table, legend, *findings(checks)])


def _row(check: Check) -> tuple[str, ...]:
    figures = ("", "", "", "")
    if trial := check.trial:
        million = _duration(1e6 / trial.rate) if trial.unit == "tokens" else ""
        figures = f"{trial.rate:,.0f} {trial.unit}", million, f"{trial.error:.0e}", f"{trial.limit:.0e}"
    return check.device, check.work, check.precision, *figures, "ok" if check.passed else "FAILED"


def _duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 120 else f"{seconds:.1f} seconds"
