"""Similarity benchmarks of words, sentences and marked uses, and the baselines beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from ...errors import InputError
from ...inputs.text.decoding import Encoding
from ...options import Option, Options, PathNames, Seed, is_frame
from ...pipeline.options import Precision, RunModel, RunRevision
from ...query.options import PoolName, Transform
from ..contract import Analysis, AnalysisOptions
from .tables import TABLES

TRAIN = "train"

Names = Sequence[str] | None


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(Options):
    """The benchmarks and baselines, which `similarity` and `run` both take."""

    words: Annotated[Names, Option("A word benchmark: `men`, `simlex`, or a file of pairs.", "SET")] = None
    sentences: Annotated[Names, Option("A sentence benchmark: `sts`, `sick`, or a file of pairs.", "SET")] = (
        None
    )
    word2vec: Annotated[
        str | None,
        Option("A baseline: `train` it on the run's pieces, or read a word2vec file.", "train|FILE"),
    ] = None
    sentence_encoder: Annotated[
        Names, Option("A baseline, such as sentence-transformers/all-MiniLM-L6-v2.", "NAME_OR_DIR")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sentence_encoder and not self.sentences:
            raise InputError("--sentence-encoder needs a benchmark to score: add --sentences.")


@dataclass(frozen=True, kw_only=True)
class SimilarityOptions(BenchmarkOptions, AnalysisOptions):
    """Score a run's model against people's judgments of pairs of words, sentences or uses.

    A score is Spearman's correlation between people's ratings of pairs and the cosines of their vectors.
    Uses with yes and no answers get the area under the curve, and an accuracy.

    >>> from pathlib import Path
    >>> _ = Path("pairs.tsv").write_text("bank\\tmoney\\t8\\nbank\\triver\\t6\\nmoney\\triver\\t1\\n")
    >>> run.similarity(words="pairs.tsv").table("similarity").method.unique().tolist()
    ['centroids']
    """

    uses: Annotated[
        PathNames | Any | None,
        Option(
            "Pairs of marked uses with people's judgments: WiC's dev.data.txt, or a table with `sentence1`, "
            "`sentence2`, `word` and a rating. Python also takes a DataFrame.",
            "FILE",
        ),
    ] = None
    rating_column: Annotated[
        str | None,
        Option("The column of `--uses` that has the ratings, or the yes and no answers.", "COLUMN"),
    ] = None
    pool: PoolName = None
    sentence_vectors: Annotated[
        Names, Option("A baseline: a .npy file with a row for each line of --print-sentences.", "FILE")
    ] = None
    print_sentences: Annotated[
        bool, Option("Only print the sentences of one benchmark, a line each.", in_flow=False)
    ] = False
    model: RunModel = None
    revision: RunRevision = None
    precision: Annotated[
        Precision | None, Option("Of the model's matrix products; by default as the run was embedded.")
    ] = None
    encoding: Encoding = None
    space: Annotated[
        Transform | None,
        Option(
            "Vectors as they are, less their mean, or with each dimension also scaled to variance 1. By "
            "default `raw`, but `standardized` for `--uses`, unless the run has `--target-marks`."
        ),
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.print_sentences and len(set(self.sentences or ())) != 1:
            raise InputError("--print-sentences needs exactly one --sentences.")
        if self.sentence_vectors and len(set(self.sentences or ())) != 1:
            raise InputError(
                "--sentence-vectors needs exactly one --sentences: the benchmark that its rows are of."
            )
        if (self.rating_column or self.pool) and not self.use_sources:
            raise InputError("--rating-column and --pool are for pairs of uses: add --uses.")
        if not (self.words or self.sentences or self.word2vec or self.use_sources):
            raise InputError(
                "Name something to score: --words (men, simlex or a file), "
                "--sentences (sts, sick or a file), --uses (a file), or --word2vec."
            )

    @property
    def use_sources(self) -> list[Any]:
        """The names of the files of uses, or the one DataFrame."""
        uses: Any = self.uses
        return [uses] if is_frame(uses) else list(dict.fromkeys(uses or ()))

    @property
    def only_reads(self) -> bool:
        return self.print_sentences


ANALYSIS = Analysis(__name__, SimilarityOptions, TABLES)
