"""Where the model runs, and in what precision."""

import torch

from .errors import ModelError

_PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one. `cpu`, `cuda` and `cuda:N` are taken at their word."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, colon, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (colon and not number.isdecimal())):
        raise ModelError(f"--device {name}: choose auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise ModelError(f"--device {name}: PyTorch sees {torch.cuda.device_count()} CUDA devices here")
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """The type of the matrix products. Normalisation and the residual stream stay in float32."""
    if name == "auto":
        return torch.float16 if device.type == "cuda" else torch.float32
    if name not in _PRECISIONS:
        raise ModelError(f"--precision {name}: choose auto, {', '.join(_PRECISIONS)}")
    return _PRECISIONS[name]
