"""How a sentence-transformers model turns token vectors into one vector, read from its own files."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from .source import ModelSource, find_model

# Each takes an input's (piece, dim) vectors, special tokens included.
_MODES: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / np.sqrt(len(states)),
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(len(states)) + 1),
    "lasttoken": lambda states: states[-1],
}
_ACTIVATIONS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {"Identity": np.positive, "Tanh": np.tanh}


@dataclass(frozen=True)
class Dense:
    """A step after the pooling. `fingerprint` is of its weights."""

    activation: str
    fingerprint: str
    weight: NDArray[np.float32] = field(compare=False)
    bias: NDArray[np.float32] | float = field(compare=False)

    def __call__(self, vector: NDArray[Any]) -> NDArray[Any]:
        return _ACTIVATIONS[self.activation](self.weight @ vector + self.bias)


@dataclass(frozen=True)
class Pooling:
    """Turns an input's vectors into one, with several `modes` end to end. By default it is their mean."""

    modes: tuple[str, ...] = ("mean",)
    max_length: int | None = None
    lowercase: bool = False
    declared: bool = False
    dense: tuple[Dense, ...] = ()

    @property
    def settings(self) -> dict[str, Any]:
        dense = [f"{step.activation} {step.fingerprint}" for step in self.dense]
        return vars(self) | {"modes": list(self.modes), "dense": dense}

    def __call__(self, states: NDArray[Any]) -> NDArray[Any]:
        vector = np.concatenate([_MODES[mode](states) for mode in self.modes])
        for step in self.dense:
            vector = step(vector)
        return vector


def read_pooling(source: ModelSource) -> Pooling:
    """Read a model's pooling. A step that is not implemented here is refused, as it would alter scores."""
    try:
        return _read(source)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        if isinstance(error, ModelError):
            raise
        raise ModelError(f"{source.name}: its sentence-transformers files are damaged ({error!r}).") from None


def _read(source: ModelSource) -> Pooling:
    modules = _json(source, "modules.json")
    if modules is None:
        return Pooling()
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    expected = ["Transformer", "Pooling", *["Dense"] * kinds.count("Dense")]
    if kinds not in (expected, [*expected, "Normalize"]):
        raise _unsupported(source, f"the steps {', '.join(kinds)}")
    general = _json(source, "config_sentence_transformers.json") or {}
    if (general.get("prompts") or {}).get(general.get("default_prompt_name")):
        raise _unsupported(source, "a default prompt")
    name = f"{modules[1]['path']}/config.json"
    if (config := _json(source, name)) is None:
        raise ModelError(f"{source.name}: its pooling file {name} is missing.")
    # Older files have a switch a mode, such as `pooling_mode_mean_tokens`.
    switched = [key.removeprefix("pooling_mode_") for key, on in config.items() if "_mode_" in key and on]
    named = config.get("pooling_mode") or [
        mode if mode in _MODES else mode.split("_token")[0] for mode in switched
    ]
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not modes or not _MODES.keys() >= set(modes):
        raise _unsupported(source, f"the pooling {', '.join(modes) or 'none'}")
    settings = _json(source, "sentence_bert_config.json") or {}
    dense = tuple(_dense(source, module["path"]) for module in modules[2 : len(expected)])
    return Pooling(modes, settings.get("max_seq_length"), bool(settings.get("do_lower_case")), True, dense)


def _dense(source: ModelSource, folder: str) -> Dense:
    from transformers.modeling_utils import load_state_dict

    config = _json(source, f"{folder}/config.json")
    file = _file(source, f"{folder}/model.safetensors") or _file(source, f"{folder}/pytorch_model.bin")
    if config is None or file is None:
        raise ModelError(f"{source.name}: the files of its step {folder} are missing.")
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        residual = " and a residual" if config.get("use_residual") else ""
        raise _unsupported(source, f"a dense layer with {activation}{residual}")
    try:
        weights = {name: values.float().numpy() for name, values in load_state_dict(str(file)).items()}
    except Exception as error:  # safetensors and pickle each have their own
        raise ModelError(f"{source.name}: the weights of {folder} do not load ({error!r:.200}).") from None
    fingerprint = hashlib.sha256(file.read_bytes()).hexdigest()
    return Dense(activation, fingerprint, weights["linear.weight"], weights.get("linear.bias", 0.0))


def _unsupported(source: ModelSource, what: str) -> ModelError:
    return ModelError(
        f"{source.name} has {what}, which bertspace does not run. Encode the lines of --print-sentences "
        "with sentence-transformers, and give the result as --sentence-vectors."
    )


def _json(source: ModelSource, name: str) -> Any:
    return json.loads(file.read_bytes()) if (file := _file(source, name)) else None


def _file(source: ModelSource, name: str) -> Path | None:
    """Return one of the model's files, downloading it if need be, or None if the model has no such file."""
    file = Path(source.folder) / name
    if source.on_hub and not file.is_file():
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # Anything but None means that the cache knows the hub to lack the file.
        if try_to_load_from_cache(source.name, name, revision=source.revision) is None:
            try:
                file = Path(hf_hub_download(source.name, name, revision=source.revision))
            except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
                # From a mirror, "not found" arrives as the cause of another error.
                replies = (getattr(raised, "response", None) for raised in (error, error.__cause__))
                if any(getattr(reply, "status_code", None) == 404 for reply in replies):
                    return None
                raise ModelError(
                    f"{source.name}: the model hub did not say whether it has {name}, which decides its "
                    f"pooling ({type(error).__name__})."
                ) from None
    return file if file.is_file() else None


def find_encoders(names: Iterable[str]) -> dict[ModelSource, Pooling]:
    """Find the models that `--sentence-encoder` names, each with its pooling."""
    found = {source: read_pooling(source) for source in map(find_model, names)}
    called = [source.name for source in found]
    if repeated := [name for name in called if called.count(name) > 1]:
        raise ModelError(
            f"--sentence-encoder: two folders are called {repeated[0]}, and scores go by name. Rename one."
        )
    return found
