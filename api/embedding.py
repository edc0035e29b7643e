"""The calls that make or mend a run: `embed`, `repair` and `mapp`."""

from contextlib import suppress

from ..analysis.contract import Analysis, AnalysisOptions
from ..analysis.mapp import ANALYSIS as MAPP
from ..analysis.mapp import MappOptions
from ..analysis.mapp.files import MAPP_FILES
from ..compute.progress import note
from ..errors import InputError
from ..inputs.corpus.corpus import Corpus
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.sources import open_corpus
from ..inputs.corpus.texts import texts_corpus
from ..inputs.label_files import GIVEN_FILE
from ..options import PathName, function_of, path_names
from ..pipeline.options import EmbedOptions, RepairOptions
from ..query.labels import GIVEN_RESULT, given_digest
from ..store.header import planned_header
from ..store.location import Location
from ..store.ownership import refuse_foreign
from ..store.run import RunFolder
from .analyses import TABLES
from .result import Result
from .run import Run
from .runner import holding, perform
from .temporary import TemporaryFolder


@function_of(EmbedOptions)
def embed(options: EmbedOptions) -> Run:
    """Pass a corpus through a model, and keep every token's vector in a run.

    The corpus is files and folders, or `texts` that are in memory. Without `out` the run is temporary, until
    `run.save(PATH)`. The same call again finishes a run that was stopped, or repairs a damaged one.

    >>> rows = [{"text": "The bank was shut.", "year": 1901}, {"text": "A river bank.", "year": 1850}]
    >>> run = bs.embed(texts=rows, layers="all")
    >>> run.occurrences("bank").year.tolist()
    [1901, 1850]
    """
    return embed_with(options)


@function_of(RepairOptions)
def repair(options: RepairOptions) -> Run:
    """Finish a run that was stopped, or mend its vectors and index. It needs the model, but no corpus.

    >>> stopped = bs.embed(texts=["A bank."])
    >>> bool(bs.repair(stopped.path).verify())
    True
    """
    return repair_with(options)


@function_of(MappOptions)
def mapp(options: MappOptions) -> Result:
    return perform_into(MAPP, options.out, options)


def perform_into(analysis: Analysis[...], out: PathName | None, options: AnalysisOptions) -> Result:
    """Compute an analysis that `makes_run`, in the run `out` or in a temporary one."""
    folder, temporary = _given_or_temporary(out)
    results = perform(analysis, folder, options)
    return Result(analysis, results, Run(folder.location, temporary))


def embed_with(options: EmbedOptions) -> Run:
    if options.texts is not None:
        with texts_corpus(options.texts, options.part(ReadOptions), split=options.split) as corpus:
            return embed_corpus(corpus, options)
    if not options.corpus:
        raise InputError("embed needs a corpus: files and folders, or texts=.")
    return embed_corpus(corpus_for(options), options)


def corpus_for(options: EmbedOptions) -> Corpus:
    return open_corpus(path_names(options.corpus), options.part(ReadOptions))


def embed_corpus(corpus: Corpus, options: EmbedOptions) -> Run:
    folder, temporary = _given_or_temporary(options.out)
    if options.append:
        folder.open()  # what is no run is refused before a lock is put in it
    with holding(folder, options):
        keeps_labels = options.overwrite and given_digest(folder.location)
        if keeps_labels:
            _record_label_places(folder)
        # PyTorch takes seconds to import, so refusals come first.
        from ..pipeline.append import append_to_store
        from ..pipeline.embed import build_store

        run = (append_to_store if options.append else build_store)(corpus, folder, options)
        if keeps_labels and GIVEN_RESULT not in run.results():
            labels = folder.location / GIVEN_FILE
            note(f"Your labels are saved in {labels}. `bertspace label RUN` applies them to the new store.")
    if temporary:
        temporary.labels.tell_of_earlier()
    return Run(folder.location, temporary)


def repair_with(options: RepairOptions) -> Run:
    folder = RunFolder(Location.of(options.run), TABLES)
    planned_header(folder.location)  # what is no run is refused before a lock is put in it
    with holding(folder, options):
        from ..pipeline.embed import repair_store

        repair_store(folder, options.model)
    return Run(folder.location)


def folder_to_write(out: PathName) -> RunFolder:
    """Return the folder of a run that is to be made or replaced, unless another's files are in the way."""
    folder = RunFolder(Location.of(out), TABLES, other_files=(MAPP_FILES,))
    refuse_foreign(folder.location, folder.other_files)
    return folder


def _given_or_temporary(out: PathName | None) -> tuple[RunFolder, TemporaryFolder | None]:
    if out is not None:
        return folder_to_write(out), None
    temporary = TemporaryFolder()
    return folder_to_write(temporary.location.url), temporary


def _record_label_places(folder: RunFolder) -> None:
    """Save where each label is, since a row may know a repeated sentence only by its order in the store."""
    from ..analysis.label.edits import record_places

    with suppress(InputError):  # a store that is unfinished or damaged can still be replaced
        record_places(folder.open())
