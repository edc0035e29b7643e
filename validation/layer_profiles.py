"""Sets the layers of bert-base-cased and GPT-2 beside Ethayarajh (2019), with trials of where they differ.

FIGURES is a folder with his results: ethayarajh-MODEL.json, as his analyze.py writes it, and
ethayarajh-self-similarity.csv, with a row for each model and a column for each layer.
"""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from targets import Targets
from transformers import AutoModel, AutoTokenizer

import bertspace as bs

MODELS = {"bert-base-cased": "google-bert/bert-base-cased", "gpt2": "openai-community/gpt2"}
DOMINANT = {"bert-base-cased": [557], "gpt2": [496, 430, 36]}
METRICS = ["anisotropy", "intra_sentence", "self_similarity"]


def published(folder: Path, model: str) -> pd.DataFrame:
    figures = json.loads((folder / f"ethayarajh-{model}.json").read_bytes())
    names = ("mean cosine similarity across words", "mean cosine similarity between sentence and words")
    self_similarity = pd.read_csv(folder / "ethayarajh-self-similarity.csv", index_col="model").loc[
        model, "0":
    ]
    columns = [*(list(figures[name].values()) for name in names), self_similarity.values]
    return pd.DataFrame(dict(zip(METRICS, columns, strict=True)))


def profile(run: bs.Run, **options: Any) -> pd.DataFrame:
    return (
        run.geometry(**options)
        .table("geometry")
        .pivot(index="layer", columns="metric", values="value")[METRICS]
    )


def by_sentence(run: bs.Run) -> pd.DataFrame:
    """Return the anisotropy with all sentences weighing alike, since he draws a sentence, then a token."""
    means = []
    for layer in run.layers:
        tokens = run.select(layer=layer, where="NOT special")
        _, sentence, counts = np.unique(tokens.sentence_id, return_inverse=True, return_counts=True)
        means.append(
            (1 / counts[sentence] / np.linalg.norm(tokens.values, axis=1)) @ tokens.values / len(counts)
        )
    return pd.DataFrame({"anisotropy": np.square(means).sum(axis=1)})


def without_spaces(gpt2: str, sentences: list[str]) -> pd.DataFrame:
    """Encode in plain transformers as he does, with a word's piece without its space where there is one."""
    tokenizer = AutoTokenizer.from_pretrained(gpt2)
    model = AutoModel.from_pretrained(gpt2)
    vocabulary = tokenizer.get_vocab()
    directions, intra = [], []
    for sentence in sentences:
        ids = []
        for word in re.findall(r"'s|\w+|\S", sentence):
            whole = vocabulary.get(word) or vocabulary.get(f"Ġ{word}")
            ids += [whole] if whole else tokenizer.encode(word)
        with torch.inference_mode():
            states = torch.cat(model(torch.tensor([ids]), output_hidden_states=True).hidden_states)
        directions.append(torch.nn.functional.normalize(states, dim=-1).mean(1).numpy())
        intra.append(torch.cosine_similarity(states, states.mean(1, keepdim=True), -1).mean(1).numpy())
    anisotropy = np.square(np.mean(directions, axis=0)).sum(axis=1)
    return pd.DataFrame({"anisotropy": anisotropy, "intra_sentence": np.mean(intra, axis=0)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a sentence a line")
    parser.add_argument("figures", type=Path)
    parser.add_argument("--sentences", type=int, default=3000, help="drawn at random")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--models-in", type=Path, metavar="FOLDER", help="take FOLDER/MODEL, not the hub's")
    given = parser.parse_args()
    targets = Targets()
    lines = given.corpus.read_text(encoding="utf-8").splitlines()
    sentences = [lines[at] for at in np.random.default_rng(0).permutation(len(lines))[: given.sentences]]
    for model in given.models:
        options = {
            "texts": sentences,
            "split": False,
            "model": str(given.models_in / model) if given.models_in else MODELS[model],
            "layers": "all",
            "inputs": "single",
        }
        run = bs.embed(**options)
        ways = {"his": published(given.figures, model), "ours": profile(run)}
        top = run.sql("FROM dimensions WHERE layer = 12 ORDER BY cosine_share DESC LIMIT 3")
        print(model, run.sql("SELECT metric, value, low, high FROM geometry WHERE layer = 12"), top, sep="\n")
        targets.at_least(
            "the dominant dimensions", top.dim.tolist()[: len(DOMINANT[model])] == DOMINANT[model], 1
        )
        if model == "gpt2":
            run = bs.embed(**options, no_start_token=True)
            ways["no start token"] = profile(run, keep_first=True)
        ways["and by sentence"] = by_sentence(run)
        if model == "gpt2":
            ways["and no spaces"] = without_spaces(options["model"], sentences[:500])
        for metric in METRICS:
            table = pd.DataFrame({name: way[metric] for name, way in ways.items() if metric in way})
            table.loc["most apart"] = table.sub(table["his"], axis=0).abs().max()
            print(metric, table.round(3).to_string(), sep="\n", flush=True)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
