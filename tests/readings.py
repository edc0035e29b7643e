"""Reads a corpus without a model."""

from types import SimpleNamespace

from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus


def saved(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def reading(*paths, **options):
    corpus, notes = open_corpus(list(map(str, paths)), ReadOptions(**options)), []
    documents = [
        (document.name, document.metadata, list(document.sentences))
        for document in corpus.documents(notes.append)
    ]
    sentences = [sentence for _, _, found in documents for sentence in found]
    return SimpleNamespace(
        corpus=corpus,
        formats=[source.settings["format"] for source in corpus.sources],
        names=[name for name, _, _ in documents],
        metadata=[metadata for _, metadata, _ in documents],
        sentences=sentences,
        texts=[sentence.text for sentence in sentences],
        words=[placed.word for sentence in sentences for placed in sentence.annotations],
        notes=notes,
    )


def reading_of(folder, name, content, **options):
    return reading(saved(folder, {name: content}) / name, **options)
