"""What a run's folder says that it was made from. Importing this is cheap."""

from dataclasses import asdict, dataclass
from typing import Any

from ..errors import DamageError
from ..inputs.corpus.corpus import Corpus
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.release_1 import fingerprints_in_1_0
from ..store.header import Header, digest, read_header
from ..store.location import Location
from ..store.manifests import CORPUS, read_manifest


@dataclass(frozen=True)
class Recorded:
    """`header` is None if it is damaged. The corpus manifest has the settings too."""

    settings: dict[str, Any]
    header: Header | None

    def read_otherwise(self, corpus: Corpus, options: ReadOptions) -> bool:
        """Whether the run has these very files, given in the same way, as another release read them."""
        if self.settings.get("corpus") == corpus.fingerprint:
            return False
        if self.header and "files" in self.header.fingerprints:
            return self.header.fingerprints["files"] == files_fingerprint(corpus, options)
        return str(self.settings.get("corpus")) in fingerprints_in_1_0(corpus)


def recorded(run: Location) -> Recorded | None:
    try:
        header = read_header(run)
    except DamageError:
        header = None
    if header and digest(header.settings) == header.fingerprints.get("vectors"):  # or it was altered since
        return Recorded(header.settings, header)
    try:
        manifest = read_manifest(run, CORPUS)
    except DamageError:
        manifest = None
    return Recorded(manifest.options, None) if manifest else None


def files_fingerprint(corpus: Corpus, options: ReadOptions) -> str:
    """The files that `include` picks and the rows of `metadata` are part of the content."""
    given = asdict(options.part(ReadOptions, metadata=None, include=None)).items()
    usual = asdict(ReadOptions())
    unsplit = any(
        one.settings["format"] == "texts" and "language" not in one.settings for one in corpus.sources
    )
    return digest([corpus.content, unsplit, {name: value for name, value in given if value != usual[name]}])
