"""The options of `export`. Importing this is cheap."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from ..analysis.contract import Layer, PoolName, Where
from ..compute.options import ComputeOptions
from ..errors import InputError
from ..options import Option, PathName, declared

SHEETS, MARKUP, PICTURES = (".csv", ".xlsx", ".parquet"), (".tex", ".md"), (".pdf", ".svg", ".png")
ARRAYS, WORD2VEC, TEXTS = (".npz", ".npy", ".tsv"), (".vec", ".bin"), (".txt", ".bib")
_CHOSEN = {"word", "where", "targets", "limit"}
# Each kind of export, with its suffixes and the options that change it.
_KINDS = {
    "a table": (SHEETS + MARKUP, {"table", "query", "param"}),
    "a figure": (PICTURES, {"figure", "width"}),
    "occurrences": (SHEETS + ARRAYS, _CHOSEN | {"layer", "pool", "context", "no_vectors"}),
    "a concordance": (MARKUP, _CHOSEN | {"context"}),
    "centroids": (WORD2VEC, _CHOSEN | {"layer", "pool"}),
    "a map": (PICTURES, {"word", "where", "layer", "colour", "projection", "width"}),
    "the methods": (TEXTS, set[str]()),
}
_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}


@dataclass(frozen=True, kw_only=True)
class _Choices(ComputeOptions):
    word: Annotated[Sequence[str], Option("A word or phrase; by default every word.", "WORD")] = ()
    where: Where = None
    targets: Annotated[bool, Option("The spans that `--span-column` marked, in place of words.")] = False
    limit: Annotated[int | None, Option("Only the first so many occurrences.", least=1)] = None
    layer: Layer = None
    pool: PoolName = None
    context: Annotated[int, Option("At most so many characters of the sentence on each side.", least=0)] = (
        1000
    )
    no_vectors: Annotated[bool, Option("Leave the vectors out of CSV, Excel or Parquet.")] = False
    table: Annotated[str | None, Option("A table of the run or of its report, or a named query.", "NAME")] = (
        None
    )
    query: Annotated[str | None, Option("A query whose rows to export.", "SQL")] = None
    param: Annotated[Sequence[str], Option("A value for the query's `$NAME`.", "NAME=VALUE")] = ()
    figure: Annotated[str | None, Option("A figure of the report, or `all`.", "NAME")] = None
    width: Annotated[str | None, Option("A figure's width, as in 8.5cm, 3.3in or 219pt.", "LENGTH")] = None
    colour: Annotated[str | None, Option("What a map's points are coloured by.", "NAME")] = None
    projection: Annotated[Literal["pca", "tsne"], Option("How a map's vectors become points.")] = "pca"


@dataclass(frozen=True)
class _File:
    out: Annotated[PathName, Option("The file to write. Its suffix chooses the format.", "FILE")]


@dataclass(frozen=True, kw_only=True)
class ExportOptions(_Choices, _File):
    """Write occurrences, centroids, a table, a figure or the methods to a file.

    Occurrences: .csv, .xlsx, .parquet, .npz, .npy, or .tsv for TensorFlow's projector. Centroids, in
    word2vec's format: .vec or .bin. With `--table` or `--query`: .tex, .md, .csv, .xlsx or .parquet. With
    `--figure`, or `--word` for a map: .pdf, .svg or .png. A methods paragraph: .txt, and its BibTeX: .bib.

    >>> [file.name for file in run.export("bank.tsv", word="bank")]
    ['bank.tsv', 'bank.metadata.tsv']
    """

    overwrite: Annotated[bool, Option("Replace the file that `--out` names, if it exists.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if "://" in str(self.out):
            raise InputError(f"--out {self.out}: name a file on this machine.")
        taken = _KINDS[self.kind][1] - ({"no_vectors"} if self.suffix in ARRAYS else set())
        for one in declared(_Choices):
            is_own = one not in declared(ComputeOptions)
            if is_own and one.name not in taken and getattr(self, one.name) != one.default:
                raise InputError(f"{one.flag} does not apply to {self.kind} as {self.suffix}.")
        if self.table is not None and self.query is not None:
            raise InputError("Give --table or --query, but not both.")
        if self.kind == "a map" and not self.word:
            raise InputError(f"--out {self.out}: give --figure NAME, --figure all, or --word WORD for a map.")
        if self.kind == "a concordance" and not (self.word or self.where or self.targets):
            raise InputError(f"--out {self.out}: give --table, --query, or --word for a concordance.")
        if self.inches is not None and not 2 <= self.inches <= 20:
            raise InputError(f"--width {self.width}: choose from 2in (5.1cm) to 20in.")

    @property
    def file(self) -> Path:
        return Path(self.out).expanduser()

    @property
    def suffix(self) -> str:
        return self.file.suffix.lower()

    @property
    def kind(self) -> str:
        kinds = list(_KINDS)[2:] if self.figure is None else ["a figure"]
        kinds = kinds if self.table is None and self.query is None else ["a table"]
        if found := next((one for one in kinds if self.suffix in _KINDS[one][0]), None):
            return found
        suffixes = dict.fromkeys(suffix for one in kinds for suffix in _KINDS[one][0])
        purpose = f"for {kinds[0]}, " * (len(kinds) == 1)
        raise InputError(f"--out {self.out}: {purpose}its name must end in one of {', '.join(suffixes)}.")

    @property
    def inches(self) -> float | None:
        if self.width is None:
            return None
        if not (found := re.fullmatch(r"\s*([0-9]*[.,]?[0-9]+)\s*(in|cm|mm|pt)\s*", self.width.lower())):
            raise InputError(f"--width {self.width}: give a number and its unit: {', '.join(_PER_INCH)}.")
        return float(found[1].replace(",", ".")) / _PER_INCH[found[2]]
