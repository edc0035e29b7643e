"""The calls that make a run."""

from contextlib import suppress

from ..analysis.contract import Analysis, AnalysisOptions
from ..analysis.mapp import ANALYSIS as MAPP
from ..analysis.mapp import MappOptions
from ..errors import InputError
from ..inputs.corpus.corpus import Corpus
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.sources import open_corpus
from ..inputs.corpus.texts import texts_corpus
from ..options import PathName, path_names
from ..pipeline.options import EmbedOptions
from ..pipeline.recorded import recorded
from ..store.given_labels import given_digest
from ..store.location import Location
from ..store.ownership import refuse_foreign
from ..store.run import RunFolder
from .analyses import TABLES
from .result import Result
from .run import Run
from .runner import holding, perform
from .signatures import function_of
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


@function_of(MappOptions)
def mapp(options: MappOptions) -> Result:
    return perform_into(MAPP, options.out, options)


def perform_into(analysis: Analysis[...], out: PathName | None, options: AnalysisOptions) -> Result:
    """For an analysis that `makes_run`."""
    folder, temporary = _place(out)
    results = perform(analysis, folder, options)
    return Result(analysis, results, Run(folder.location, temporary))


def embed_with(options: EmbedOptions) -> Run:
    reading = options.part(ReadOptions)
    if options.texts is not None:
        with texts_corpus(options.texts, reading, split=options.split) as corpus:
            return embed_corpus(corpus, options)
    if not options.corpus:
        raise InputError("embed needs a corpus: files and folders, or texts=.")
    return embed_corpus(corpus_for(options), options)


def corpus_for(options: EmbedOptions) -> Corpus:
    """An older run can still be finished if this release refuses the files that it was made from."""
    names, reading = path_names(options.corpus), options.part(ReadOptions)
    try:
        return open_corpus(names, reading)
    except InputError:
        anew = options.out is None or options.overwrite or options.append
        if not anew and (was := recorded(Location.of(options.out or ""))):
            corpus = open_corpus(names, reading, keep_refused=True)
            if was.read_otherwise(corpus, reading):
                return corpus
        raise


def embed_corpus(corpus: Corpus, options: EmbedOptions) -> Run:
    folder, temporary = _place(options.out)
    refuse_foreign(folder.location)
    if options.append:
        folder.open()  # what is no run is refused before a lock is put in it
    with holding(folder, options):
        if options.overwrite and given_digest(folder.location):
            _record_label_places(folder)
        # PyTorch takes seconds, so refusals come first.
        from ..pipeline.append import append_to_store
        from ..pipeline.embed import build_store

        (append_to_store if options.append else build_store)(corpus, folder, options)
    if temporary:
        temporary.labels.tell_of_earlier()
    return Run(folder.location, temporary)


def _record_label_places(folder: RunFolder) -> None:
    """Rows that release 1.1 or the user wrote know a repeated sentence only by its order in the old store."""
    from ..analysis.label.edits import record_places

    with suppress(InputError):  # a store that is unfinished or damaged can still be replaced
        record_places(folder.open())


def _place(out: PathName | None) -> tuple[RunFolder, TemporaryFolder | None]:
    if out is not None:
        return RunFolder(Location.of(out), TABLES), None
    temporary = TemporaryFolder()
    return RunFolder(temporary.location, TABLES), temporary
