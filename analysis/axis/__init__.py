"""Where words lie between two sets of words, such as bad and good, in each period or group."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from ...errors import InputError
from ...options import Option, Seed, flag
from ...query.options import Controls, Resample, WordOptions
from ..contract import Analysis, AnalysisOptions
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class AxisOptions(WordOptions, AnalysisOptions):
    """Place words on an axis between two sets of words, and test whether they move between groups.

    A use's score is its cosine with the difference of the two poles' mean vectors, and is above 0 towards
    `--to`. In Python, `--from` is `from_`.

    >>> result = run.axis("bank", from_=["the", "a"], to=["of", "in"])
    >>> list(result.table("axis").word)
    ['bank']
    """

    words: Annotated[Sequence[str], Option("The words to place.", "WORD", required=True)] = field(
        default=(), kw_only=False
    )
    from_: Annotated[
        Sequence[str], Option("The words of the negative pole, as in bad,evil,poor.", "WORDS", required=True)
    ] = ()
    to: Annotated[
        Sequence[str],
        Option("The words of the positive pole, as in good,fine,great.", "WORDS", required=True),
    ] = ()
    control: Controls = ()
    resample: Resample = None
    min_count: Annotated[int, Option("Uses that a word needs in a group to be compared there.", least=2)] = 5
    permutations: Annotated[
        int,
        Option("So many random axes, and at least so many deals of the units.", least=99, most=10_000),
    ] = 999
    sample: Annotated[
        int, Option("Of a word with more uses in a group, about so many are drawn at random.", least=100)
    ] = 5000
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.words:
            raise InputError("axis needs a WORD to place.")
        for name in ("from_", "to"):
            words = getattr(self, name)
            if "," not in (self.key or ""):  # the values of a crossed key have commas of their own
                words = [word for text in words for word in text.split(",")]
            object.__setattr__(self, name, tuple(filter(None, map(str.strip, words))))
            if not getattr(self, name):
                raise InputError(f"axis needs the words of both poles, and {flag(name)} has none.")
        if self.control and not self.by:
            raise InputError("--control needs a --by.")


ANALYSIS = Analysis(__name__, AxisOptions, TABLES, writes_report=True)
