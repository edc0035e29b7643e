"""Senses that users name, spread from a few examples to every occurrence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from ...inputs.errors import InputError
from ...inputs.options import Option, PathName, Seed
from ...inputs.text.decoding import Encoding
from ..contract import Analysis, AnalysisOptions, Key, Unit
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class LabelOptions(AnalysisOptions):
    """Spread a few labels of a word's senses to all its occurrences, or write a sheet to label.

    Labels add to those that the run has, and are kept in its file given-labels.csv. With nothing new, those
    are spread again. The layers, the space, the unit and the key stay as they were last given.

    >>> uses = run.occurrences("bank").head(2).assign(label=["money", "river"])
    >>> uses[["token_id", "label"]].to_csv("labels.csv", index=False)
    >>> sorted(set(run.label("labels.csv").table("labels").source))
    ['given', 'spread']
    """

    file: Annotated[
        PathName | None,
        Option("A filled-in sheet, any table with token_id and label, or a run's given-labels.csv.", "FILE"),
    ] = field(default=None, kw_only=False)
    sheet: Annotated[
        PathName | None, Option("Write occurrences to label to a new .csv or .xlsx.", "FILE")
    ] = None
    word: Annotated[Sequence[str], Option("The word for --sheet or --column.", "WORD")] = ()
    size: Annotated[int, Option("Rows of the sheet for each word.", least=1, most=1000)] = 20
    choose: Annotated[
        Literal["varied", "uncertain"] | None,
        Option("The sheet's rows; by default varied ones, until a word has two labels."),
    ] = None
    column: Annotated[str | None, Option("Take labels from a field of the corpus.", "GROUPING")] = None
    name_cluster: Annotated[
        Sequence[str], Option("Take a cluster of `senses` as a label, as in bank:1=river.", "WORD:N=LABEL")
    ] = ()
    skip_missing: Annotated[bool, Option("Pass over rows whose text this run lacks.")] = False
    no_spread: Annotated[bool, Option("Only keep the labels. Those spread from earlier ones go.")] = False
    label_all: Annotated[bool, Option("Also label the occurrences that are unlike every example.")] = False
    layer: Annotated[
        Sequence[int], Option("The layer; by default the last one stored. Several are added up.")
    ] = ()
    space: Annotated[
        Literal["raw", "centered", "standardized"] | None,
        Option("In which cosines are taken; at first, raw."),
    ] = None
    unit: Unit = None
    key: Key = None
    encoding: Encoding = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sheet is not None and not self.word:
            raise InputError("--sheet needs a --word whose occurrences it lists.")
        if self.word and self.sheet is None and self.column is None:
            raise InputError("--word is for --sheet or --column. A file's rows say which words they are.")

    @property
    def only_reads(self) -> bool:
        return self.sheet is not None and not (self.file or self.column or self.name_cluster)


ANALYSIS = Analysis(__name__, LabelOptions, TABLES, writes_report=True)
