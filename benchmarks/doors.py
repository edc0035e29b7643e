"""One job through every door, against an earlier release: the same summary, and in no more time.

Install that release in an environment of its own, and name its `bertspace` command.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import COMMAND, Targets, alternate

import bertspace as bs
from bertspace.flows.serve import serving

LIBRARY = "import sys, bertspace as bs; run = bs.embed(*sys.argv[1:3]); run.analyze(); run.report()"


def call(*words: object, **environment: str) -> None:
    subprocess.run(list(map(str, words)), check=True, capture_output=True, env=os.environ | environment)


def deployed(corpus: str, out: Path) -> None:
    with serving(0) as service:
        parameters = ("--param", f'corpus=["{corpus}"]', "--param", f"out={out}", "--watch")
        prefect = Path(COMMAND).with_name("prefect")
        call(prefect, "deployment", "run", "run/run", *parameters, **service.server.client_settings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the earlier release's `bertspace` command")
    parser.add_argument("--corpus", default="gutenberg:carroll-alice.txt")
    parser.add_argument("--brief", action="store_true", help="only the two commands")
    given, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        corpus, out = given.corpus, Path(scratch).joinpath
        ways = {
            "release": lambda: call(given.release, "run", corpus, "--out", out("release")),
            "command": lambda: call(COMMAND, "run", corpus, "--out", out("command")),
            "library": lambda: call(sys.executable, "-c", LIBRARY, corpus, out("library")),
            "cluster": lambda: call(COMMAND, "run", corpus, "--out", out("cluster"), "--workers", 2),
            "deployment": lambda: deployed(corpus, out("deployment")),
        }
        ways = {name: way for name, way in ways.items() if name in ("release", "command") or not given.brief}
        seconds, _ = alternate(ways, 1)
        runs = {name: bs.open_run(out(name)) for name in ways}
        key = ["layer", "experiment", "metric"]
        summaries = {name: run.table("summary").set_index(key).sort_index() for name, run in runs.items()}
        expected = summaries["release"]
        for name, found in summaries.items():
            assert found.index.equals(expected.index) and found.isna().equals(expected.isna())
            difference = ((found - expected).abs() / expected.abs().clip(lower=1)).max(axis=None)
            print(
                f"{name}: {seconds[name]:.1f} s, {len(found)} figures, {runs[name].provenance['encoded_by']}"
            )
            targets.at_most("  largest difference, relative above 1", difference, 1e-4)
    targets.at_most("the command's time, in the release's", seconds["command"] / seconds["release"], 1)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
