"""The experiments of Mickus et al. (2020). Each has a folder of its own beside this one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

from ...errors import InputError
from ...inputs.text.decoding import Encoding
from ...options import Option, Options, Seed
from ...pipeline.options import RunModel
from ...query.tables import REPEATS
from ..centroids import tables as centroids
from ..contract import Analysis, AnalysisOptions, SpaceName
from ..cosines import tables as cosines
from ..polysemy import tables as polysemy
from ..reencoding import tables as reencoding
from ..segments import tables as segments
from ..summary import SUMMARY
from ..type_cohesion import tables as cohesion

REENCODE = 16
REENCODE_HELP = "Pairs to encode again, to tell segment from position. 0 is none."


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions(Options):
    """What `analyze` and `run` share."""

    skippable: ClassVar[tuple[str, ...]] = ("segments", "cohesion", "cosines")

    keep_special: Annotated[bool, Option("Keep [CLS] and [SEP] in the cohesion and segment experiments.")] = (
        False
    )
    null_draws: Annotated[int, Option("Draws of the segment null.", least=2, most=200)] = 10
    seed: Seed = 0
    sense_counts: Annotated[
        str | None,
        Option("Fit the polysemy model with `wordnet`, a Wiktextract file, or a file of counts.", "SOURCE"),
    ] = None
    skip: Annotated[
        Sequence[str] | None,
        Option(
            "Leave out segments, cohesion or cosines; or in `run`, geometry. Cohesion costs most.", "NAME"
        ),
    ] = None
    space: SpaceName = "raw"

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := [name for name in self.skip or () if name not in self.skippable]:
            raise InputError(f"--skip {unknown[0]}: choose from {', '.join(self.skippable)}.")


@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions(ExperimentOptions, AnalysisOptions):
    """Compute centroids, silhouettes, segment MSEs and cosine distributions, with their controls.

    These are the experiments of Mickus et al. (2020), on every stored layer. They ask whether the tokens of
    a word piece cluster, and whether a token moves when its sentence is the second of an input.

    >>> result = run.analyze(null_draws=5)
    >>> sorted(set(result.table("summary").experiment))
    ['cohesion', 'cosines', 'reencoding', 'segments']
    """

    reencode: Annotated[int, Option(REENCODE_HELP, least=0)] = REENCODE
    model: RunModel = None
    encoding: Encoding = None


_METHODS = (centroids, cohesion, segments, cosines, polysemy, reencoding)
ANALYSIS = Analysis(
    __name__, AnalyzeOptions, (SUMMARY, REPEATS, *(table for one in _METHODS for table in one.TABLES))
)
