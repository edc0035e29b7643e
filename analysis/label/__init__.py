"""Senses that users name, spread from a few examples to every occurrence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from ...errors import InputError
from ...inputs.text.decoding import Encoding
from ...options import Option, PathName, Seed, declared, flag
from ..contract import Analysis, AnalysisOptions, Key, Unit
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class LabelOptions(AnalysisOptions):
    """Spread a few labels of a word's senses to all its occurrences, or write a sheet to label.

    Labels add to those that the run has. They are kept in its file given-labels.csv, with a history of every
    change. Each word keeps its own layers, space, unit and key. The words of the new labels, or those of
    --word, are spread. With neither, each word is spread or not as before, and all are if none was.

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
    word: Annotated[
        Sequence[str], Option("The word for --sheet, --column or --rename; alone, a word to spread.", "WORD")
    ] = ()
    size: Annotated[int, Option("Rows of the sheet for each word.", least=1, most=1000)] = 20
    choose: Annotated[
        Literal["varied", "uncertain"] | None,
        Option("The sheet's rows; by default varied ones, until a word has two labels."),
    ] = None
    column: Annotated[str | None, Option("Take labels from a field of the corpus.", "GROUPING")] = None
    name_cluster: Annotated[
        Sequence[str], Option("Take a cluster of `senses` as a label, as in bank:1=river.", "WORD:N=LABEL")
    ] = ()
    rename: Annotated[
        Sequence[str],
        Option("Rename a label, or merge it into one that exists, as in shore=river.", "OLD=NEW"),
    ] = ()
    restore: Annotated[
        int | None,
        Option("Bring back the labels as they were after this change of `label-history`.", least=0),
    ] = None
    skip_missing: Annotated[bool, Option("Pass over rows whose text this run lacks.")] = False
    no_spread: Annotated[bool, Option("Only keep these words' labels. Their guesses go.")] = False
    tables_only: Annotated[bool, Option("Only bring the tables up to date, and spread no further word.")] = (
        False
    )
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
        if self.word and self.sheet is None and self.column is None and (self.file or self.name_cluster):
            raise InputError(
                "--word is not for a file or a cluster, which say themselves which words they are of."
            )
        if self.restore is not None:
            self._refuse_all_but("restore")
        if self.rename:
            self._refuse_all_but("rename", "word")
        if self.tables_only:
            self._refuse_all_but("tables_only")

    def _refuse_all_but(self, *names: str) -> None:
        """Refuse this command's other options, which would be passed over."""
        for option in declared(LabelOptions):
            is_own = option.name in LabelOptions.__annotations__
            if is_own and option.name not in names and getattr(self, option.name) != option.default:
                raise InputError(f"{flag(names[0])} is a step of its own, and cannot go with {option.flag}.")

    @property
    def only_reads(self) -> bool:
        return self.sheet is not None and not (self.file or self.column or self.name_cluster)


ANALYSIS = Analysis(__name__, LabelOptions, TABLES, writes_report=True)
