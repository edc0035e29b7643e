"""A sentence encoder's scores, with its vectors held against the sentence-transformers library's."""

import argparse
import sys

import numpy as np
from sentence_transformers import SentenceTransformer
from timing import Targets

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
        [*tokenizer.first.before, *one.ids, *tokenizer.first.after] for one in tokenizer.split(sentences)
    ]
    inputs = [ModelInput(np.array(ids), np.zeros(len(ids), int)) for ids in framed]
    return np.stack([pooling(encoder.encode([one], [source.depth])[0]) for one in inputs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["sts", "sick"], help="names or files of sentence pairs")
    parser.add_argument("--model", default="sentence-transformers/distiluse-base-multilingual-cased-v2")
    given, targets = parser.parse_args(), Targets()
    run, peer = (
        bs.embed("sample", model="google/bert_uncased_L-2_H-128_A-2"),
        SentenceTransformer(given.model),
    )
    for name in given.sets:
        result, pairs = (
            run.similarity(sentences=name, sentence_encoder=given.model),
            read_sentence_pairs(name, print),
        )
        scores = result.table("similarity")[["dataset", "method", "spearman", "low", "high", "paper_value"]]
        print(scores.to_string())
        ours = (
            result.table("similarity_pairs").query("method.str.startswith('encoder:')").sort_values("pair_id")
        )
        first, second = (peer.encode(list(one)) for one in (pairs.first, pairs.second))
        cosines = np.vecdot(first, second) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
        targets.at_most("difference of a pair's cosine", np.abs(ours.cosine - cosines).max(), 1e-4)
        vectors = our_vectors(given.model, list(pairs.first[:100]))
        targets.at_most("difference of a vector's value", np.abs(vectors - first[:100]).max(), 1e-5)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
