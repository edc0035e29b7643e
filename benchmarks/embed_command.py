"""The whole `embed` command, from its start to its exit, against the bare encoder on the same pieces.

The bare encoder runs before the command and after it, in this process and on every core, on a sample of the
command's own inputs.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import islice

import numpy as np
from timing import COMMAND, Targets, alternate

from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.forward import load_encoder
from bertspace.encoder.pieces import load_tokenizer
from bertspace.encoder.source import ModelSource, find_model
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.pipeline.options import DEFAULT_MODEL
from bertspace.pipeline.pairing import PlannedInput, plan_inputs
from bertspace.store.location import Location
from bertspace.store.run import RunFolder

SAMPLE_INPUTS = 250


def planned(source: ModelSource, limit: int) -> list[ModelInput]:
    tokenizer, found = load_tokenizer(source), []
    documents = open_corpus(["gutenberg"], ReadOptions()).documents(lambda message: None)
    items = plan_inputs(documents, tokenizer, source.max_length, pairs=True)
    for item in islice((item for item in items if isinstance(item, PlannedInput)), limit):
        parts = [
            [*frame.before, *one.pieces.ids[one.start : one.stop], *frame.after]
            for one, frame in zip(item.passages, (tokenizer.first, tokenizer.second), strict=False)
        ]
        found.append(ModelInput(np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument(
        "--limit", type=int, default=5200, help="inputs; the default gives over 300,000 pieces"
    )
    parser.add_argument("--keep", metavar="RUN", help="copy the run here afterwards")
    given, targets = parser.parse_args(), Targets()
    source = find_model(given.model)
    inputs, encoder = planned(source, given.limit), load_encoder(source, "cpu")
    step = max(1, len(inputs) // SAMPLE_INPUTS)
    bare = {"bare": partial(encoder.encode, inputs[::step], [source.depth])}
    with tempfile.TemporaryDirectory() as folder:
        before, answers = alternate(bare, 1)
        began = time.perf_counter()
        flags = ["--model", given.model, "--limit", str(given.limit), "--device", "cpu"]
        subprocess.run(
            [COMMAND, "embed", "gutenberg", "--out", folder, *flags], check=True, stdout=sys.stderr
        )
        seconds = time.perf_counter() - began
        after, _ = alternate(bare, 1)
        run = RunFolder(Location.of(folder), ()).open()
        rows = np.flatnonzero(run.column("input_id").read(0, run.header.tokens) % step == 0)
        least = cosine(run.vectors().gather(rows), answers["bare"][0]).min()
        if given.keep:
            shutil.copytree(folder, given.keep)
    rates = [len(rows) / one["bare"] for one in (before, after)]
    whole = run.header.tokens / seconds
    print(f"embed: {run.header.tokens:,} pieces in {seconds:.1f} s, {whole:,.0f} a second")
    print(f"bare encoder: {rates[0]:,.0f} a second before, {rates[1]:,.0f} after")
    targets.at_least("share of the faster bare rate", whole / max(rates), 0.9)
    targets.at_least("least cosine of stored with bare vectors", least, 0.99999)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
