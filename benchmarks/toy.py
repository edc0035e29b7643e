"""Runs every script of benchmarks/ and validation/ at a toy size, to show that each still works.

All run in this process, so their times and memory mean nothing, and a missed target is no failure. An error
or a wrong answer is. A script that needs a missing library or data set is skipped, with the reason.
BERTSPACE_TEST_DATA names the folder of public data sets.
"""

import argparse
import gc
import importlib
import io
import os
import shlex
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import timing
from timing import MISSED, TINY

ROOT = Path(__file__).resolve().parents[1]
# Other scripts import or run these, or read what they write.
HELPERS = {"timing", "shuffled", "plain_job", "plain_transformers", "mapp_recipe", "toy", "targets"}
HELPERS |= {"free_device", "gutenberg_part"}
# Each script's command lines. {run} is an analysed run, and {new} a path that does not exist yet.
TOYS = {
    "startup": ["--corpus {text} --word river --models {tiny} --rounds 1"],
    "scans": [
        "--pieces 2000 --books sample --word the --model {tiny} --rounds 1 --warm-up 0 --show 0",
        "--beside {beside} --jobs select --pieces 1000 2000 --warm-up 1000 --books sample --word the "
        "--model {tiny} --rounds 1",
    ],
    "inventory": ["--pieces 1000 --sample 500 --books sample --model {tiny} --min-count 20 --show 0"],
    "scale": [
        "--millions 0.002 --file-pieces 1000 --books sample --rare bank --common the --workers 0 --no-kill "
        "--rounds 1"
    ],
    "lookup": ["--millions 0.006 --stretch-pieces 1500 --books sample --growing bank --neighbors --rounds 1"],
    "planning": ["--millions 0.001 --books sample --rounds 1"],
    "large_corpus": [
        "{new} --sotu {data}/sotu --words 40000 --speeches 2 --layouts CSV --job --model {tiny} "
        "--layers 2 --per-word 20"
    ],
    "gpu": [
        "--device cpu --model tiny --pieces 64 --rounds 1 --seconds 0",
        "--device cpu --model tiny --only host stages bound --host-pieces 500 --corpus {text} --rounds 1",
    ],
    "encoder_peers": ["--model {tiny} --books sample --pairs 2 --rounds 1 --product-side 64"],
    "silhouettes": ["{run} --tokens 200 --rounds 1"],
    "mapp": ["time --model {tiny} --probes 1 --steps 1", "loss --model {tiny} --probes 1 --steps 5"],
    "model_memory": ["--model {tiny} --beside {beside}"],
    "whole_job": ["--book {text} --model {tiny}"],
    "explorer": ["{run} --words 2 --uses 3 30"],
    "replication": ["{run} --tokens 200"],
    "layer_profiles": ["{data}/sts12-16/sentences.txt {data}/published --sentences 20 --models-in {models}"],
    "dwug": ["{data}/dwug_en {new} --model {tiny} --layers 2 --words lass_nn chef_nn ounce_nn"],
    "sample": ["{data}/sotu {new} --include 179[02]_* 198[46]_* --words the of --per-word 20 --seeds 1"],
    "coarsewsd": [
        "{data}/coarsewsd {data}/published/coarsewsd-nearest-sense-bert-base-uncased.csv {new} "
        "--model {tiny} --layers 1 2 --words digit --draws 2"
    ],
    "pseudoword_senses": [
        "{data}/coarsewsd {new} --model {tiny} --words digit --sources 1 --hosts 1 "
        "--references 4 --evaluations 2"
    ],
    "search": ["{data}/semeval2013/uses.csv {new} --model {tiny} --layers 2 --limit 30 --searches 2"],
    "senses": ["{data} {new} --sets semeval --model {tiny} --layers 2 --limit 100"],
    "surprisal": ["{data} {new} --model EleutherAI/pythia-70m --stories 1 --words 40"],
    "marked_targets": ["--model sentence-transformers/all-MiniLM-L6-v2"],
    "real_parts": ["{text}"],
    "sentence_encoder": ["{pairs} --model sentence-transformers/all-MiniLM-L6-v2"],
}
TEXT = """We sat on the bank. The river was low. The bank refused the loan. We left the bank.
The river rose in the night. We heard the rain on the roof. The loan was paid in the spring. We left the town.
"""
PAIRS = "sentence1,sentence2,score\n" + "".join(
    f"We sat on the bank.,We saw {what}.,{score}\n"
    for score, what in enumerate(["a cat", "the town", "a loan", "the rain", "the river", "the bank"])
)


def missing(script: str, data: Path | None) -> str | None:
    """Say what a script needs and this machine lacks."""
    if "{data}" in TOYS[script][0] and not data:
        return "the public data sets"
    if script in ("sentence_encoder", "marked_targets") and not find_spec("sentence_transformers"):
        return "sentence-transformers, of the extra `peers`"
    if script == "real_parts":
        return "root and servers of its own, and is run by hand"
    if script == "explorer" and not (find_spec("playwright") and timing.chromium()):
        return "Playwright and Chromium"
    if script == "whole_job":
        import nltk

        try:
            nltk.data.find("tokenizers/punkt_tab")
        except LookupError:
            return "NLTK's punkt_tab"
    return None


def prepare(folder: Path, lines: str) -> dict[str, Path]:
    """Make the files that the command lines name, and return their paths."""
    import bertspace as bs

    places = {name: folder / name for name in ("run", "beside", "models")}
    places |= {"text": folder / "text.txt", "pairs": folder / "pairs.csv"}
    places["text"].write_text(TEXT)
    places["pairs"].write_text(PAIRS)
    places["beside"].mkdir()
    (places["beside"] / "bertspace").symlink_to(ROOT)
    if "{run}" in lines:
        bs.embed("sample", places["run"], model=TINY, limit=30).analyze(reencode=0)
    if "{models}" in lines:
        from layer_profiles import MODELS
        from small_runs import miniature

        for name, on_the_hub in MODELS.items():
            miniature(on_the_hub, places["models"] / name, positions=512, layers=12)
    return places


def run_script(script: str, arguments: list[str]) -> tuple[bool, str]:
    """Call a script's `main`. Return whether it worked, and all that it printed."""
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", [script, *arguments]),
        redirect_stdout(printed),
        redirect_stderr(printed),
    ):
        try:
            worked = importlib.import_module(script).main() <= MISSED
        except (Exception, SystemExit):
            traceback.print_exc()
            worked = False
    return worked, printed.getvalue()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", default=list(TOYS), help="by default all")
    parser.add_argument("--verbose", action="store_true", help="show what the scripts print")
    given = parser.parse_args()
    present = {file.stem for folder in ("benchmarks", "validation") for file in (ROOT / folder).glob("*.py")}
    if unknown := (present - HELPERS | set(given.scripts)) - TOYS.keys():
        parser.error(f"TOYS has no command line for {', '.join(sorted(unknown))}")

    timing.ONE_PROCESS = True
    gc.set_threshold(100_000)  # collecting takes a good part of the time that importing PyTorch does
    sys.path += [str(ROOT / "validation"), str(ROOT / "tests")]
    named = os.environ.get("BERTSPACE_TEST_DATA")
    data = Path(named) if named and os.path.isdir(named) else None
    if data:
        os.environ.setdefault("NLTK_DATA", str(data / "nltk_data"))
    commands = []
    for script in given.scripts:
        if lack := missing(script, data):
            print(f"skipped {script}: it needs {lack}")
        else:
            commands += [(script, line) for line in TOYS[script]]

    failures = 0
    # Charts would take most of the time.
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch("bertspace.api.runner.write_report", return_value=[]),
    ):
        os.environ["XDG_DATA_HOME"] = scratch  # where bertspace keeps copies of labels
        with redirect_stderr(io.StringIO()):
            places = prepare(Path(scratch), " ".join(line for _, line in commands))
        for number, (script, line) in enumerate(commands):
            names = places | {"tiny": TINY, "data": data, "new": Path(scratch, str(number))}
            began = time.process_time()
            worked, printed = run_script(script, [word.format(**names) for word in shlex.split(line)])
            print(f"{'ok' if worked else 'FAILED':<7} {script} ({time.process_time() - began:.1f} s of CPU)")
            for text in printed.splitlines():
                if given.verbose or not worked or text.startswith("not run"):
                    print(f"        {text}")
            sys.stdout.flush()
            failures += not worked
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
