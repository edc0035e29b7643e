"""Finds the model that a run was made with. A run holds no path, so a folder is remembered per user."""

import os
from contextlib import suppress
from pathlib import Path

from ..encoder.source import ModelSource, find_model
from ..errors import ModelError
from ..inputs.download import cache_folder
from ..store.layout import Store


def remember(source: ModelSource) -> None:
    if not source.on_hub:
        with suppress(OSError):  # only a convenience: --model names the folder too
            _note(source.weights).parent.mkdir(parents=True, exist_ok=True)
            _note(source.weights).write_bytes(os.fsencode(source.folder))


def run_model(store: Store, model: str | None = None) -> ModelSource:
    """The run's own model, or `model` if that is given. Either must have the run's weights."""
    was = store.header.provenance["model"]
    if model:
        source = find_model(model)
    elif was["on_hub"]:
        source = find_model(was["name"], was["revision"])
    else:
        note = _note(was["weights"])
        if not note.is_file() or not os.path.isdir(note.read_bytes()):
            raise ModelError(
                f"{store.location} was made with the model folder {was['name']}. Name it with --model."
            )
        source = find_model(os.fsdecode(note.read_bytes()))
    if source.weights != was["weights"]:
        raise ModelError(
            f"{source.name} does not have the weights that {store.location} was made with ({was['name']})."
        )
    return source


def _note(weights: str) -> Path:
    return cache_folder() / "models" / weights
