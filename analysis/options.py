"""The choices that shape the three experiments."""

from dataclasses import dataclass

from ..inputs.errors import InputError

NULL_DRAWS = 10
REENCODE = 16


@dataclass(frozen=True)
class AnalysisOptions:
    keep_special: bool = False
    null_draws: int = NULL_DRAWS
    seed: int = 0

    def __post_init__(self) -> None:
        if not 2 <= self.null_draws <= 200:
            raise InputError(f"--null-draws {self.null_draws}: choose from 2 to 200.")
        check_seed(self.seed)


def check_reencode(reencode: int) -> None:
    if reencode < 0:
        raise InputError(f"--reencode {reencode}: give a number of pairs, or 0 for none.")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed {seed}: choose from 0 to {2**32 - 1}.")
