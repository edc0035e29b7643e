"""Builds small runs with the pipeline's own steps, in this process, and the answers to hold them against."""

import json
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from transformers import AutoConfig, AutoModel, AutoTokenizer

from bertspace.encoder.source import find_model
from bertspace.inputs.corpus.sources import Corpus, open_corpus
from bertspace.pipeline.encode import EncodeJob, encode_shard
from bertspace.pipeline.index import write_index
from bertspace.pipeline.options import EmbedOptions
from bertspace.pipeline.plan import Existing, publish, staging, write_plan
from bertspace.pipeline.recipe import make_recipe
from bertspace.sql.named import as_dicts
from bertspace.store import open_run
from bertspace.store.location import Location

ROBERTA = "FacebookAI/roberta-base"


def embed_here(corpus, out, model, **options):
    """`corpus` is a file, a corpus's name or a Corpus."""
    options = EmbedOptions(model=str(model), **{"dtype": "float32"} | options)
    if not isinstance(corpus, Corpus):
        corpus = open_corpus([str(corpus)], options.reading)
    recipe = replace(_recipe(options.model, options.layers), corpus=corpus, options=options)
    location = Location.of(out)
    with staging(location) as folder:
        header = write_plan(recipe, folder, lambda note: None, lambda done: None)
        store = publish(folder, header, location, Existing())
    job = EncodeJob(recipe.source, "cpu", "float32")
    made_by = [encode_shard(store, job, shard) for shard in range(store.vectors().shards)]
    write_index(store)
    store.declare_complete(store.header.provenance | {"encoded_by": made_by[:1], "drift": None})
    return open_run(out)


@cache
def _recipe(model, layers):
    return make_recipe(None, EmbedOptions(model=model, layers=layers))


def miniature(name, folder, positions):
    """A model of one random layer and few positions, with a real model's tokenizer."""
    source = Path(find_model(name).folder)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(source, max_position_embeddings=positions, **small)
    AutoModel.from_config(config).save_pretrained(folder)
    for file in ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt"):
        if (source / file).exists():
            shutil.copyfile(source / file, folder / file)
    return folder


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def rows(run, query, *values):
    with run.connect() as connection:
        return as_dicts(connection.execute(query, values))


def stored(run, layer=None):
    """Every vector, as plain xarray reads it."""
    embedding = xr.open_zarr(f"{run.location}/store.zarr", chunks=None).embedding
    return embedding.sel(layer=run.stored_layer(layer)).values.astype(np.float64)


@cache
def plain_tokenizer(model):
    return AutoTokenizer.from_pretrained(_recipe(str(model), "last").source.folder, split_special_tokens=True)


def plain_model(model):
    return AutoModel.from_pretrained(_recipe(str(model), "last").source.folder).eval()


def plain_vectors(model, given):
    with torch.inference_mode():
        return model(**{name: torch.tensor([values]) for name, values in given.items()})[0][0].numpy()
