"""Scores a sentence encoder, and holds its vectors against those of the sentence-transformers library."""

import argparse
import sys

import numpy as np
from sentence_transformers import SentenceTransformer
from targets import TINY, Targets

import bertspace as bs
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.forward import load_encoder
from bertspace.encoder.pooling import find_encoders
from bertspace.encoder.tokenizer import load_tokenizer
from bertspace.inputs.benchmarks.similarity_sets import read_sentence_pairs


def our_vectors(name: str, sentences: list[str]) -> np.ndarray:
    [(source, pooling)] = find_encoders([name]).items()
    tokenizer, encoder = load_tokenizer(source), load_encoder(source, "cpu")
    framed = [
        [*tokenizer.first.before, *pieces.ids, *tokenizer.first.after]
        for pieces in tokenizer.split(sentences)
    ]
    inputs = [ModelInput(np.array(ids), np.zeros(len(ids), int)) for ids in framed]
    return np.stack([pooling(encoder.encode([pieces], [source.depth])[0]) for pieces in inputs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["sts", "sick"], help="names or files of sentence pairs")
    parser.add_argument("--model", default="sentence-transformers/distiluse-base-multilingual-cased-v2")
    given = parser.parse_args()
    targets = Targets()
    run = bs.embed("sample", model=TINY)
    peer = SentenceTransformer(given.model)
    for name in given.sets:
        result = run.similarity(sentences=name, sentence_encoder=given.model)
        pairs = read_sentence_pairs(name, print)
        scores = result.table("similarity")[["dataset", "method", "spearman", "low", "high", "paper_value"]]
        print(scores.to_string())
        scored = (
            result.table("similarity_pairs").query("method.str.startswith('encoder:')").sort_values("pair_id")
        )
        first, second = (peer.encode(list(side)) for side in (pairs.first, pairs.second))
        cosines = np.vecdot(first, second) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
        targets.agrees("difference of a pair's cosine", np.abs(scored.cosine - cosines).max(), 1e-4)
        vectors = our_vectors(given.model, list(pairs.first[:100]))
        targets.agrees("difference of a vector's value", np.abs(vectors - first[:100]).max(), 1e-5)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
