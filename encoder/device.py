"""Chooses where the model runs and in what precision, and pins the PyTorch settings that affect it."""

import re
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import torch

from ..errors import ModelError

if TYPE_CHECKING:
    from .source import ModelSource

_PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
# Only PyTorch's own CUDA allocator raises OutOfMemoryError. The others say it in words.
_NO_MEMORY = re.compile(
    "out of memory|ALLOC_FAILED|allocate memory|not enough memory|bad_alloc|Invalid buffer size"
)


BFLOAT16_COST = (
    "The vectors then differ a little from float32's: on a sample with bert-base, the mean cosine was "
    "0.99998 and the least 0.995. A run measures and records its own drift."
)
# About a minute on two cores.
_LONG_OPERATIONS = 2e13


def choose_device(name: str) -> torch.device:
    """Return the device for `cpu`, `cuda`, `cuda:N` or `mps`. `auto` is CUDA if a card works, or the CPU."""
    if name == "auto":
        if torch.cuda.is_available():
            if not (fault := _fault("cuda")):
                return torch.device("cuda")
            warnings.warn(f"using the CPU, since the GPU is unusable: {fault}", stacklevel=2)
        return torch.device("cpu")
    kind, colon, number = name.partition(":")
    if name not in ("cpu", "mps") and (kind != "cuda" or (colon and not number.isdecimal())):
        raise ModelError(f"--device {name}: choose auto, cpu, cuda, cuda:N or mps")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise ModelError(f"--device {name}: PyTorch sees {torch.cuda.device_count()} CUDA devices here")
    if kind == "mps" and not torch.backends.mps.is_available():
        raise ModelError("--device mps: PyTorch sees no Apple GPU here")
    if kind != "cpu" and (fault := _fault(name)):
        raise ModelError(f"--device {name} is unusable: {fault}")
    # Without a number, a device stands for every card of its kind.
    return torch.device("mps:0" if name == "mps" else name)


def gpus_seen() -> list[str]:
    """List the GPUs as `--device` names them, without trying them."""
    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return [*cards, "mps"] if torch.backends.mps.is_available() else cards


def device_name(device: torch.device) -> str:
    """Return the name that a run records: a CUDA card's own, `cpu` or `mps`."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def automatic_choice() -> str:
    """Tells the user what `auto` is here, and why."""
    if (device := choose_device("auto")).type == "cuda":
        return f"--device auto chose CUDA ({device_name(device)})."
    if torch.cuda.device_count():
        reason = "the GPU is unusable, and `bertspace doctor` says why"
    elif torch.backends.mps.is_available():
        reason = "Apple's GPU is used only with --device mps"
    else:
        reason = "PyTorch sees no GPU" if torch.version.cuda else "this build of PyTorch has no CUDA"
    return f"--device auto chose the CPU: {reason}."


def _fault(card: str) -> str | None:
    """Try a card, and say why it is unusable. PyTorch also counts one that is full or unsupported."""
    try:
        with computing_on(torch.device(card), "a small product"):
            x = torch.full((256, 256), 1 + 2**-12, dtype=torch.float32, device=card)
            mean = (x @ torch.ones_like(x)).min().item() / len(x)
    except (AssertionError, MemoryError, RuntimeError) as error:
        return str(error).strip().partition("\n")[0] or repr(error)
    # TF32 rounds x to 1. With this variable cuBLAS uses it, whatever PyTorch asks for.
    return None if mean > 1 else "its float32 products are rounded to TF32. Unset NVIDIA_TF32_OVERRIDE."


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """Return the type of the matrix products, or for `auto` the one to try first.

    Normalisation and the residual stream stay in float32.
    """
    if name == "auto":
        return torch.float16 if device.type == "cuda" else torch.float32
    if name not in _PRECISIONS:
        raise ModelError(f"--precision {name}: choose auto, {', '.join(_PRECISIONS)}")
    return _PRECISIONS[name]


def has_bfloat16() -> bool:
    """Whether the processor has bfloat16 instructions, without which it is slower than float32."""
    tests = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")  # private to PyTorch
    return any(getattr(torch.cpu, name, bool)() for name in tests)


def bfloat16_advice(source: "ModelSource", pieces: int, device: str, precision: str) -> str | None:
    """Return a note if encoding so many pieces here would be clearly faster in bfloat16."""
    if 24 * source.depth * source.dim**2 * pieces < _LONG_OPERATIONS or not has_bfloat16():
        return None
    where = choose_device(device)
    if where.type != "cpu" or choose_precision(precision, where) != torch.float32:
        return None
    return (
        "This processor has bfloat16 instructions, so a new run with --precision bfloat16 should encode "
        f"faster: `bertspace doctor` measures by how much. {BFLOAT16_COST}"
    )


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(_NO_MEMORY.search(str(error)))


@contextmanager
def computing_on(device: torch.device, what: str) -> Iterator[None]:
    """Compute in true float32, whatever the caller has set, and turn a full device into a MemoryError."""
    try:
        with _SETTINGS, torch.autocast(device.type, enabled=False):
            yield
    except (OSError, RuntimeError) as error:
        if is_out_of_memory(error):
            # From Python 3.12 these frames are in a cycle, and would keep the tensors that filled the memory.
            traceback.clear_frames(error.__traceback__)
            raise MemoryError(f"{device} is out of memory: it has no room for {what}") from None
        raise


class _Settings:
    """PyTorch's process-wide settings. The first thread to enter sets them, and the last puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._set()
            self._users += 1

    def __exit__(self, *raised: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()

    def _set(self) -> None:
        cuda, cudnn, onednn = torch.backends.cuda, torch.backends.cudnn, torch.backends.mkldnn
        # Some encoders have convolutions, which cuDNN rounds to TF32 by default.
        self._undo.callback(setattr, cudnn, "enabled", cudnn.enabled)
        cudnn.enabled = False
        # cuDNN's attention builds a plan for each new shape, and nearly every batch has one.
        self._undo.callback(cuda.enable_cudnn_sdp, cuda.cudnn_sdp_enabled())
        cuda.enable_cudnn_sdp(False)
        # With these, cuBLAS may add up a float16 product in float16, which leaves its error unbounded.
        for name in ("allow_fp16_reduced_precision_reduction", "allow_fp16_accumulation"):
            if getattr(cuda.matmul, name, False):  # the second came with PyTorch 2.7
                self._undo.callback(setattr, cuda.matmul, name, True)
                setattr(cuda.matmul, name, False)
        if not hasattr(cuda.matmul, "fp32_precision"):  # before PyTorch 2.9
            self._undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
            return
        for products in (cuda.matmul, onednn.matmul, onednn.conv):  # type: ignore[attr-defined]
            before, products.fp32_precision = products.fp32_precision, "none"
            # "none" reads as the wider setting that it follows, and should go on following it.
            restored = "none" if products.fp32_precision == before else before
            self._undo.callback(setattr, products, "fp32_precision", restored)
            products.fp32_precision = "ieee"


_SETTINGS = _Settings()
