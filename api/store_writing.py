"""Writes a corpus into a run's store, for `embed` and for `Run.append`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..analysis.mapp.files import MAPP_FILES
from ..compute.progress import note
from ..errors import InputError
from ..inputs.corpus.corpus import Corpus
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.sources import open_corpus
from ..inputs.corpus.texts import texts_corpus
from ..inputs.label_files import GIVEN_FILE
from ..options import PathName, path_names
from ..pipeline.options import EmbedOptions
from ..query.labels import GIVEN_RESULT, given_digest
from ..store.location import Location
from ..store.ownership import refuse_foreign
from ..store.run import RunFolder
from .analyses import TABLES
from .runner import holding


@contextmanager
def opened_corpus(options: EmbedOptions) -> Iterator[Corpus]:
    """Open the files that the options name, or their `texts`."""
    if options.texts is not None:
        with texts_corpus(options.texts, options.part(ReadOptions), split=options.split) as corpus:
            yield corpus
    elif options.corpus:
        yield corpus_for(options)
    else:
        raise InputError("embed needs a corpus: files and folders, or texts=.")


def corpus_for(options: EmbedOptions) -> Corpus:
    return open_corpus(path_names(options.corpus), options.part(ReadOptions))


def folder_to_write(out: PathName) -> RunFolder:
    """Return the folder of a run that is to be made or replaced, unless another's files are in the way."""
    folder = RunFolder(Location.of(out), TABLES, other_files=(MAPP_FILES,))
    refuse_foreign(folder.location, folder.other_files)
    return folder


def write_store(corpus: Corpus, folder: RunFolder, options: EmbedOptions) -> None:
    """Build the run's store, or append to it, and keep the user's labels."""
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


def _record_label_places(folder: RunFolder) -> None:
    """Save where each label is, since a row may know a repeated sentence only by its order in the store."""
    from ..analysis.label.edits import record_places

    with suppress(InputError):  # a store that is unfinished or damaged can still be replaced
        record_places(folder.open())
