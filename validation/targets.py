"""Lets the validation scripts print their figures beside targets, as the benchmarks do."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))

from timing import TINY, Targets

__all__ = ["TINY", "Targets"]
