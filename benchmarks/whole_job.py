"""Times `bertspace run` against plain_job.py, from a novel to its silhouettes and from start to exit.

Find the script's best batch size on this machine first, with a short book or encoder_peers.py.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import nltk
from timing import COMMAND, Checkout, Cost, Targets, measured

import bertspace as bs

SCRIPT = Path(__file__).with_name("plain_job.py")


def cost_of_script(*words: object) -> Cost:
    return measured(partial(Checkout().python, *words), children_only=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--book", default="austen-emma.txt", help="a text file, or one of NLTK's Gutenberg books"
    )
    parser.add_argument("--model", default="bert-base-uncased")
    parser.add_argument("--batch-size", type=int, default=8, help="the script's")
    given = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        novel = Path(given.book)
        if not novel.is_file():
            novel = Path(scratch, given.book)
            novel.write_text(nltk.corpus.gutenberg.raw(given.book), encoding="utf-8")
        flags = ["--out", out, "--model", given.model, "--device", "cpu", "--reencode", 0]
        flags += [word for name in ("segments", "cosines", "geometry") for word in ("--skip", name)]
        command = cost_of_script(COMMAND, "run", novel, *flags)
        plain = cost_of_script(SCRIPT, novel, given.model, given.batch_size)
        run = bs.open_run(out)
        (silhouette,) = run.sql("SELECT avg(silhouette) AS mean FROM silhouettes")["mean"]
        pieces = run.info()["tokens"]
    print(f"{pieces:,} pieces; mean silhouettes {silhouette:.4f} and {float(plain.answer):.4f}")
    for name, cost in {"bertspace": command, "the script": plain}.items():
        print(f"{name}: {cost.seconds:.0f} s, {cost.peak_bytes / 1e6:,.0f} MB at most")
    # They break a few sentences differently, and so pair them differently.
    targets.agrees("difference of the silhouettes", abs(silhouette - float(plain.answer)), 0.005)
    targets.at_least("speed, in scripts", plain.seconds / command.seconds, 1.35)
    targets.at_most("memory, in scripts", command.peak_bytes / plain.peak_bytes, 0.75)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
