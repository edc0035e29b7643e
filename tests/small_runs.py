"""Builds small runs in this process, and the answers to hold them against."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from huggingface_hub import snapshot_download, try_to_load_from_cache
from transformers import AutoConfig, AutoModel, AutoTokenizer

import bertspace as bs
from bertspace.api.analyses import TABLES
from bertspace.encoder.source import find_model
from bertspace.store.database import as_dicts
from bertspace.store.location import Location
from bertspace.store.run import RunFolder

ROBERTA, GPT2 = "FacebookAI/roberta-base", "openai-community/gpt2"


def embed_here(corpus, out, model, **options):
    """In float32, unless the test says otherwise."""
    return bs.embed(corpus, out, model=model, **{"dtype": "float32"} | options)


def stored_run(run):
    """What the code below the library's surface gets: a run's location, header, arrays and database."""
    return RunFolder(Location.of(run), TABLES).open()


# Each architecture's name for a size, and its value in a miniature.
SMALL = {
    **dict.fromkeys(("hidden_size", "intermediate_size", "hidden_dim", "d_ff"), 16),
    **dict.fromkeys(("num_attention_heads", "num_key_value_heads"), 2),
    **dict.fromkeys(("head_dim", "d_kv"), 8),
}
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt")


@cache
def without_weights(name):
    """The folder of a hub model's configuration and tokenizer. Nothing else is downloaded."""
    patterns = ["config.json", *TOKENIZER_FILES]
    if isinstance(cached := try_to_load_from_cache(name, "config.json"), str):
        folder = Path(cached).parent
        if any((folder / file).exists() for file in ("tokenizer.json", "vocab.txt")):
            return folder
    return Path(snapshot_download(name, allow_patterns=patterns))


def miniature(name, folder, positions, layers=1):
    """A hub model's architecture and tokenizer, with few positions and a few narrow, random layers."""
    source = without_weights(name)
    config = AutoConfig.from_pretrained(source)
    config.update({key: size for key, size in SMALL.items() if hasattr(config, key)})
    config.update({"max_position_embeddings": positions, "num_hidden_layers": layers})
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    for file in TOKENIZER_FILES:
        if (source / file).exists():
            shutil.copyfile(source / file, folder / file)
    return folder


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def rows(run, query, *values):
    with run._stored.database.reading(query) as connection:
        return as_dicts(connection.execute(query, values))


def stored(run, layer=None):
    """Every vector, as plain xarray reads it."""
    embedding = xr.open_zarr(f"{run.path}/store.zarr", chunks=None).embedding
    return embedding.sel(layer=run.layers[-1] if layer is None else layer).values.astype(np.float64)


@cache
def plain_tokenizer(model):
    return AutoTokenizer.from_pretrained(find_model(str(model)).folder, split_special_tokens=True)


def plain_model(model):
    return AutoModel.from_pretrained(find_model(str(model)).folder).eval()


def plain_vectors(model, given):
    with torch.inference_mode():
        return model(**{name: torch.tensor([values]) for name, values in given.items()})[0][0].numpy()
