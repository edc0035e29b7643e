"""MaPP's fixed grids, and the settings of a fit. Imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError

DEFAULT_MODEL = "google-bert/bert-base-cased"
EXPERIMENTS = ("specialization", "interpolation", "perturbation", "generalization")
NEEDS = {
    "interpolation": "minimal pairs (a column `pair` or `min_pair`)",
    "generalization": "training sentences and unseen test frames (a column `test`)",
}
OWN_START = "word"

# Interpolation's weights; perturbation's cosine distances and random directions; predictions kept.
ALPHAS = tuple(step / 10 for step in range(11))
EPSILONS = tuple(step / 5 for step in range(10))
DIRECTIONS = 10
TOP = 20

# An optimiser's evaluations and starts, unless the user gives others. Adam's are the authors'.
_DEFAULTS = {"lbfgs": (200, 1), "adam": (1000, 5)}


@dataclass(frozen=True)
class FitSettings:
    """How pseudowords are fitted: the optimiser, its limit of evaluations, and the number of starts."""

    optimizer: str
    evaluations: int
    starts: int
    seed: int

    @classmethod
    def of(
        cls,
        optimizer: str = "lbfgs",
        evaluations: int | None = None,
        starts: int | None = None,
        seed: int = 0,
    ) -> "FitSettings":
        """Check a user's settings, and fill in the optimiser's defaults."""
        if optimizer not in _DEFAULTS:
            raise InputError(f"--optimizer {optimizer}: choose {' or '.join(_DEFAULTS)}.")
        for name, value in (("evaluations", evaluations), ("starts", starts)):
            if value is not None and value < 1:
                raise InputError(f"--{name} {value}: must be at least 1.")
        if not 0 <= seed < 2**32:
            raise InputError(f"--seed {seed}: must be from 0 to {2**32 - 1}.")
        usual_evaluations, usual_starts = _DEFAULTS[optimizer]
        return cls(optimizer, evaluations or usual_evaluations, starts or usual_starts, seed)

    @property
    def start_names(self) -> tuple[str, ...]:
        """L-BFGS starts first at the word's own embedding. The authors start only at random."""
        random = tuple(f"random-{number}" for number in range(1, self.starts + 1))
        return (OWN_START, *random[:-1]) if self.optimizer == "lbfgs" else random


def choose_experiments(given: str | Sequence[str]) -> tuple[str, ...]:
    """Read `--experiments`, which is `all` or some names, and return them in their fixed order."""
    names = given if isinstance(given, str) else ",".join(given)
    wanted = {name.strip().lower().replace("isation", "ization") for name in names.split(",")} - {""}
    if not wanted or wanted - {"all", *EXPERIMENTS}:
        raise InputError(f"--experiments {names}: choose all, or any of {', '.join(EXPERIMENTS)}.")
    return tuple(name for name in EXPERIMENTS if name in wanted or "all" in wanted)
