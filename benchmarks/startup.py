"""How long the quick commands take, on an analysed run."""

import argparse
import subprocess
import sys
from functools import partial

from timing import COMMAND, Targets, alternate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    given, targets = parser.parse_args(), Targets()
    commands = {
        "python": [sys.executable, "-c", "pass"],
        "--help": [COMMAND, "--help"],
        "sql": [COMMAND, "sql", given.run, "FROM summary"],
    }
    call = partial(subprocess.run, check=True, capture_output=True, text=True)
    seconds, answers = alternate({name: partial(call, words) for name, words in commands.items()}, 7)
    if "mean_silhouette" not in answers["sql"].stdout:
        sys.exit(f"{given.run} has not been analysed")
    print(f"Python itself starts in {seconds['python']:.3f} s")
    targets.at_most("seconds for --help", seconds["--help"], 0.3)
    targets.at_most("seconds for sql", seconds["sql"], 1)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
