"""The options of `embed`, `repair` and `verify`. Importing this is cheap."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Annotated, Any, Literal

from ..compute.options import ComputeOptions
from ..encoder.architecture import LONGEST
from ..errors import InputError
from ..inputs.corpus.documents import ReadOptions
from ..options import Option, PathName, PathNames, Seed, flag
from ..query.options import bins_as_text

DEFAULT_MODEL = "google-bert/bert-base-uncased"
CORPUS_HELP = "Files, folders, patterns, `gutenberg`, `gutenberg:FILEID` or `sample`."
SAMPLE_INPUTS = 16
SHARD_ROWS = 8192

Precision = Literal["auto", "float32", "float16", "bfloat16"]
Out = Annotated[PathName | None, Option("The run to write: a folder or an fsspec URL.", "RUN", required=True)]
RunModel = Annotated[str | None, Option("Where the run's model is, if its folder has moved.", "NAME_OR_DIR")]
Revision = Annotated[
    str | None, Option("A branch, tag or commit of a model on the hub; by default `main`.", "NAME")
]
RunRevision = Annotated[
    str | None, Option("The revision of --model that has the run's weights; by default the run's.", "NAME")
]


@dataclass(frozen=True, kw_only=True)
class StoreOptions(ReadOptions, ComputeOptions):
    """The options that `embed` and `run` share.

    A setting that is not given is None. An append then takes the run's own, and other calls recipe.USUAL.
    """

    layers: Annotated[
        str | int | Sequence[int] | None,
        Option(
            "`last` (the default), `all`, or numbers such as 0,6,12. 0 is the embedding layer, and -1 the "
            "last.",
            "LAYERS",
        ),
    ] = None
    inputs: Annotated[
        Literal["pairs", "single", "document"] | None,
        Option(
            "A document's sentences go in two by two, one by one, or as running text in overlapping windows. "
            "By default `pairs`, and for a decoder or a Leipzig corpus `single`."
        ),
    ] = None
    max_length: Annotated[
        int | None,
        Option(
            "Pieces in an input; a longer sentence or document is cut into windows. By default the model's "
            "limit, up to 8,192 for an encoder and 2,048 for others.",
            least=8,
            most=LONGEST,
        ),
    ] = None
    no_start_token: Annotated[
        bool | None, Option("Give a decoder no start token, unless its own tokenizer adds one.")
    ] = None
    target_marks: Annotated[
        Literal["on", "off"] | None,
        Option(
            "Put each target of --span-column between `<t>` and `</t>`, and give it the mean of its whole "
            "input, as XL-LEXEME needs. By default `on` for a model that has those marks."
        ),
    ] = None
    dtype: Annotated[
        Literal["float16", "float32"] | None, Option("How vectors are stored. By default `float16`.")
    ] = None
    precision: Annotated[
        Precision | None,
        Option(
            "Of the matrix products. `auto`, the default, is float16 with CUDA if that works, "
            "otherwise float32."
        ),
    ] = None
    limit: Annotated[int | None, Option("Stop after this many model inputs.", least=1)] = None
    only_words: Annotated[
        str | PathLike[str] | Sequence[str] | None,
        Option(
            "A file of words (in Python, or a list): only inputs that hold one are encoded. A line may give "
            "several forms of one word, of which the first names it.",
            "FILE",
        ),
    ] = None
    per_word: Annotated[
        int | None,
        Option(
            "Encode a random sample of at most so many uses of each of the --only-words, and some ordinary "
            "text. All uses are still counted.",
            least=1,
        ),
    ] = None
    per: Annotated[
        str | None, Option("Draw --per-word uses for each value of this field, such as `year`.", "FIELD")
    ] = None
    bins: Annotated[
        str | int | Sequence[str | float] | None,
        Option(
            "Joins the numbers or dates of --per: so many equal stretches, `day`, `month`, `year`, `decade`, "
            "`century`, or where new bins begin, as in 1700,1800 or 2020-03-15.",
            "BINS",
        ),
    ] = None
    date_format: Annotated[
        str | None,
        Option("How the dates of --per are written, where that is ambiguous, as in %d/%m/%Y.", "FORMAT"),
    ] = None
    seed: Seed = 0
    shard_rows: Annotated[
        int | None,
        Option(f"Token rows in a shard, which is one file. By default {SHARD_ROWS}.", least=1, most=1 << 17),
    ] = None
    overwrite: Annotated[bool, Option("Replace a run that was made with other settings.")] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", bins_as_text(self.bins))
        super().__post_init__()
        needs = {"per_word": "only_words", "per": "per_word", "bins": "per", "date_format": "per"}
        for name, needed in needs.items():
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise InputError(f"{flag(name)} needs {flag(needed)}.")
        if self.per_word and self.limit:
            raise InputError("--limit would cut the sample of --per-word short. Give a smaller --per-word.")
        if self.per_word and self.inputs == "pairs":
            raise InputError("--per-word draws single sentences, so it cannot have --inputs pairs.")
        for name in ("per_word", "only_words", "limit"):
            if self.inputs == "document" and getattr(self, name) is not None:
                raise InputError(
                    "--inputs document keeps every token of a document, since each is the context of "
                    f"others, so it takes no {flag(name)}. Give fewer documents, or --inputs single."
                )
        if self.per_word and self.span_column:
            raise InputError(
                "--per-word draws from running text, and --span-column marks the uses already. Give one."
            )


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(StoreOptions):
    """The options that `embed` and `Run.append` share."""

    corpus: Annotated[PathNames, Option(CORPUS_HELP, required=True)] = field(default=(), kw_only=False)
    texts: Annotated[
        Any,
        Option(
            "In place of files: strings, dicts, a pandas or Arrow table, or any iterable. Each item is a "
            "document, and other columns become its metadata.",
            in_command=False,
            in_flow=False,
        ),
    ] = None
    split: Annotated[
        bool,
        Option(
            "Split `texts` into sentences. If False, each is exactly one.", in_command=False, in_flow=False
        ),
    ] = True
    model: Annotated[
        PathName | None,
        Option(f"A model's name on the hub, or its folder; by default {DEFAULT_MODEL}.", "NAME_OR_DIR"),
    ] = None
    revision: Revision = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "corpus", _corpus_names(self.corpus))
        super().__post_init__()
        if self.texts is None and not self.split:
            raise InputError(
                "split=False is for texts=. For files with a sentence a line, give format='lines'."
            )
        for_files = (self.corpus, self.format != "auto", self.token_columns, self.metadata, self.include)
        reads_a_file = isinstance(self.only_words, str)
        if self.texts is not None and (any(for_files) or (self.encoding and not reads_a_file)):
            raise InputError(
                "texts= takes the place of files, so give no corpus, format or encoding with it, nor "
                "token_columns, metadata or include."
            )


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(CorpusOptions):
    """Embed a corpus into a run's store, add to one, or finish or repair one."""

    out: Out = field(default=None, kw_only=False)
    append: Annotated[
        bool, Option("Add the corpus to the run's own. A setting that is not given is taken from the run.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and (self.overwrite or self.out is None):
            raise InputError(
                "--append adds to the run that --out names, so it needs that and no --overwrite."
            )


@dataclass(frozen=True, kw_only=True)
class RepairOptions(ComputeOptions):
    """Finish a run that was stopped, or mend its vectors and index. It needs the model, but no corpus."""

    run: Annotated[PathName, Option("The run to repair: a folder or an fsspec URL.", "RUN")] = field(
        kw_only=False
    )
    model: RunModel = None
    revision: RunRevision = None


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(ComputeOptions):
    """Check every file of a run, and encode a sample again to compare."""

    sample: Annotated[int, Option("Inputs to encode again. 0 needs no model.", least=0)] = SAMPLE_INPUTS
    model: RunModel = None
    revision: RunRevision = None


def _corpus_names(given: Any) -> tuple[Any, ...]:
    """Return one name or several as a tuple, and refuse data that belongs in `texts`."""
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    if given is None:
        return ()
    names = tuple(given) if several and not hasattr(given, "columns") else (given,)
    if not all(isinstance(name, str | PathLike) for name in names):
        raise InputError("The first argument is for files and folders. Pass a table or dicts as texts=.")
    return names
