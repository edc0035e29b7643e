"""The options that every command about words shares. Importing this is cheap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from ..options import Option, Options

Pool = Literal["mean", "first", "last"]
Transform = Literal["raw", "centered", "standardized"]
Grain = Literal["coarse", "usual", "fine"]
RAW: Transform = "raw"
STANDARDIZED: Transform = "standardized"
# A lone whole number up to this is a count of bins. A larger one is where the second bin begins.
MOST_BINS = 50

Words = Annotated[Sequence[str], Option("Whole words or phrases, or values of `--key`.", "WORD")]
PoolName = Annotated[
    Pool | None, Option("How a word's pieces become one vector; by default their mean, or a decoder's last.")
]
SpaceName = Annotated[
    Transform,
    Option("Vectors as they are, less their mean, or with each dimension also scaled to variance 1."),
]
GrainName = Annotated[
    Grain, Option("How finely uses are divided: `coarse` keeps to homonyms, and `fine` adds shades of use.")
]
BinsGiven = Annotated[
    str | int | Sequence[str | float] | None,
    Option(
        "Joins numbers or dates: so many equal stretches, `day`, `month`, `year`, `decade`, `century`, "
        "or where new bins begin, as in 1700,1800 or 2020-03-15.",
        "BINS",
    ),
]
Resample = Annotated[
    str | None,
    Option(
        "What a test moves whole: `documents`, `sentences` or a field; by default documents, or a field such "
        "as `author` that nests within the groups.",
        "FIELD",
    ),
]
Controls = Annotated[
    Sequence[str],
    Option("A field to hold fixed, such as `year` or `genre`: only texts alike in it are compared.", "FIELD"),
]


@dataclass(frozen=True, kw_only=True)
class OccurrenceOptions(Options):
    """Which uses of the words are meant."""

    key: Annotated[
        str | None,
        Option(
            "What makes uses one word, such as `lemma`; by default their spelling, or a target's `lemma`.",
            "GROUPING",
        ),
    ] = None
    unit: Annotated[
        Literal["words", "targets"] | None,
        Option("What is studied; by default the marked targets, if the run has any."),
    ] = None
    where: Annotated[
        str | None, Option("Only the uses that meet this condition, as in year > 1800.", "SQL")
    ] = None
    date_format: Annotated[
        str | None, Option("How dates are written, where that is ambiguous, as in %d/%m/%Y.", "FORMAT")
    ] = None


@dataclass(frozen=True, kw_only=True)
class GroupOptions(Options):
    """How the uses are divided into groups."""

    by: Annotated[
        Sequence[str],
        Option(
            "A metadata field, `document`, `word`, `pos`, `label`, some to cross, as in year,genre, or a SQL "
            "expression.",
            "GROUPING",
        ),
    ] = ()
    bins: BinsGiven = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", bins_as_text(self.bins))
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class SpaceOptions(Options):
    """How a use becomes a vector."""

    layer: Annotated[
        int | None, Option("The layer; by default the stored one nearest to three quarters of the depth.")
    ] = None
    pool: PoolName = None
    space: Annotated[
        Transform | None,
        Option(
            "Vectors as they are, less their mean, or with each dimension also scaled to variance 1. By "
            "default `standardized`, or `raw` for a run with `--target-marks`."
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class WordOptions(OccurrenceOptions, GroupOptions, SpaceOptions):
    """All that a command about words takes."""

    words: Words = field(default=(), kw_only=False)


def bins_as_text(bins: object) -> str | None:
    """Write `bins` as the command line has them. The list [4] gets a closing comma, to be no count."""
    if bins is None or isinstance(bins, str):
        return bins
    if isinstance(bins, Iterable) and getattr(bins, "ndim", None) != 0:
        text = ",".join(map(str, bins))
        return f"{text}," if text.isdecimal() and int(text) <= MOST_BINS else text
    return str(bins)
