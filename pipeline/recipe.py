"""What a store is made from, and how that differs from what an existing one was made from.

The options of `embed` are resolved here, once. The later steps read the recipe, or the header that it gives.
"""

import os
import shlex
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from itertools import islice
from platform import python_version
from typing import Any

from ..compute.progress import note
from ..encoder.architecture import DECODER
from ..encoder.source import ModelSource, choose_layers, find_model
from ..encoder.tokenizer import Tokenizer, load_tokenizer
from ..errors import ModelError
from ..inputs.corpus.corpus import Corpus
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.readers.plain_text import is_leipzig
from ..inputs.corpus.splitter import SPLITTER_VERSION
from ..inputs.probes.probe import PROBE_CORPUS
from ..inputs.text.matching import is_turkic_text, listed_forms, match_key, read_word_list, words_with_forms
from ..options import flag
from ..query.bins import Bins
from ..store.description import revision_of
from ..store.header import Header, digest, version
from ..store.results import now
from ..store.windows import Windowing
from ..wording import counted
from .entries import Rules
from .marking import Marks, cutter_without_marks, trained_length, wants_marks
from .model import with_language
from .options import DEFAULT_MODEL, SHARD_ROWS, EmbedOptions

# What an option means if it is not given, unless the call is an append. A decoder's `inputs` are `single`.
USUAL = {
    "layers": "last",
    "dtype": "float16",
    "inputs": "pairs",
    "max_length": None,
    "limit": None,
    "precision": "auto",
    "shard_rows": SHARD_ROWS,
}
# Only a run made with --per-word has these settings.
SAMPLE_SETTINGS = ("per_word", "per", "bins", "date_format", "seed")
_PLAN_SETTINGS = (
    *("corpus", "tokenizer", "max_length", "inputs", "limit"),
    *("only_words", "shard_rows", "target_marks", "word_forms"),
    *SAMPLE_SETTINGS,
)
_LIBRARIES = ("bertspace", "torch", "transformers", "tokenizers", "numpy", "nltk")
_WORDS_SHOWN = 25
_TELLING_SENTENCES = 5000


@dataclass(frozen=True)
class Recipe:
    """A corpus, a model, and the `settings` that decide a store's content. Paths and devices do not.

    `command` is the call in short, for the run's provenance. `turkic` says that I is the capital of ı when
    listed words are matched.
    """

    corpus: Corpus
    reading: ReadOptions
    source: ModelSource
    tokenizer: Tokenizer
    settings: dict[str, Any]
    command: str
    turkic: bool = False

    @property
    def text_in_sink(self) -> bool:
        """Whether a piece of the text will be at a decoder's first position."""
        return self.source.kind == DECODER and not self.tokenizer.first.before

    @property
    def marks(self) -> Marks | None:
        """What goes around each target, if the model is to read them so."""
        return Marks.of(self.tokenizer) if self.settings.get("target_marks") else None

    @property
    def windowing(self) -> Windowing | None:
        """How documents are cut into inputs, if the model is to read them as running text."""
        if self.settings["inputs"] != "document":
            return None
        frame, causal = self.tokenizer.first, self.source.kind == DECODER
        return Windowing.for_model(frame.before, frame.after, self.settings["max_length"], causal=causal)

    @property
    def rules(self) -> Rules:
        sampled = "per_word" in self.settings
        return Rules(
            cutter=cutter_without_marks(self.tokenizer) if self.marks else self.tokenizer.cutter,
            fingerprint=self.tokenizer.fingerprint,
            room=self.settings["max_length"] - len(self.tokenizer.first),
            pairs=self.settings["inputs"] == "pairs",
            only_words=() if sampled else tuple(self.settings["only_words"] or ()),
            lowercase=self.tokenizer.lowercases,
            marks=self.marks,
            sampled=sampled,
            windowing=self.windowing,
        )

    def with_corpus(self, corpus: Corpus, fingerprint: str) -> "Recipe":
        """Return the recipe for an append, whose corpus `fingerprint` covers what the run has already."""
        return replace(self, corpus=corpus, settings=self.settings | {"corpus": fingerprint})

    def continuing(self, header: Header) -> "Recipe":
        """Return the recipe that gives the model a long s as this run did, so that no run has both ways."""
        return replace(self, tokenizer=replace(self.tokenizer, plain_s=header.provenance["plain_s"]))

    def header(self) -> Header:
        """Return the header, before any token is counted."""
        settings = self.settings
        windowing = {"windowing": asdict(self.windowing)} if self.windowing else {}
        return Header(
            tokens=0,
            dim=self.source.dim,
            layers=tuple(settings["layers"]),
            dtype=settings["dtype"],
            shard_rows=settings["shard_rows"],
            vocabulary=self.tokenizer.size,
            fingerprints={
                "corpus": settings["corpus"],
                "plan": digest({name: settings[name] for name in _PLAN_SETTINGS if name in settings}),
                "vectors": digest(settings),
                "files": self._files_fingerprint(),
            },
            settings=settings,
            provenance={
                "corpus": list(self.corpus.names),
                "reading": _without_paths(self.reading),
                "formats": self.corpus.formats(),
                "splitter": SPLITTER_VERSION,
                "model": self.source.provenance,
                "lowercases": self.tokenizer.lowercases,
                "plain_s": self.tokenizer.plain_s,
                "text_in_sink": self.text_in_sink,
                "marks": list(map(list, astuple(self.marks))) if self.marks else None,
                "command": self.command,
                "created": now(),
                "versions": {"python": python_version()} | {name: version(name) for name in _LIBRARIES},
                **windowing,
            },
        )

    def names_same_files(self, header: Header) -> bool:
        """Whether a run was made from these files with these flags, whichever release read them.

        Where the run has no fingerprint of its files, this can only compare their names.
        """
        if "files" in header.fingerprints:
            return header.fingerprints["files"] == self._files_fingerprint()
        same_names = header.provenance["corpus"] == list(self.corpus.names)
        return same_names and not self._other_reading_flags(header.provenance)

    def differences(self, settings: dict[str, Any], provenance: dict[str, Any]) -> list[str]:
        """Describe each setting in which an existing run differs."""
        wanted = dict.fromkeys(("target_marks", "word_forms", *SAMPLE_SETTINGS)) | self.settings
        differing = [name for name, value in wanted.items() if settings.get(name) != value]
        if ("per_word" in settings) != ("per_word" in self.settings):
            differing = [name for name in differing if name not in ("seed", "word_forms")]
        found = []
        if "corpus" in differing:
            was = ", ".join(provenance.get("corpus", ["another"]))
            flags = self._other_reading_flags(provenance)
            cause = f"; {', '.join(flags)} differs" if flags else ""
            found.append(
                f"the corpus (the run has {was}; this is {', '.join(self.corpus.names)}, "
                f"with other sentences or metadata{cause})"
            )
        model = provenance.get("model", {})
        if self._is_other_revision(model, same_weights="weights" not in differing):
            was, given = revision_of(model), revision_of(self.source.provenance)
            found.append(f"--revision (the run has {was}; this is {given})")
        elif "weights" in differing:
            was = model.get("name", "another")
            found.append(f"--model (the run has {was}; this is {self.source.name}, with other weights)")
        if "weights" in differing:
            differing = [name for name in differing if name not in ("max_length", "no_start_token")]
        elif "tokenizer" in differing and "no_start_token" not in differing:
            found.append("the model's tokenizer (it has changed, or an earlier release used it otherwise)")
        if "word_forms" in differing and "only_words" not in differing:
            found.append("--only-words (the run has the same forms on other lines)")
        for name in differing:
            if name not in ("corpus", "weights", "tokenizer", "word_forms"):
                was = shown(settings.get(name))
                found.append(f"{flag(name)} (the run has {was}; this is {shown(wanted[name])})")
        return found

    def _is_other_revision(self, model: dict[str, Any], *, same_weights: bool) -> bool:
        """Whether a run's `model` is another commit of this one. A branch that keeps its weights may move."""
        source = self.source
        if not (source.revision and model.get("revision")) or model["revision"] == source.revision:
            return False
        if same_weights:
            return (model.get("revision_name") or "main") != (source.revision_name or "main")
        return bool(model["name"] == source.name)

    def _other_reading_flags(self, provenance: dict[str, Any]) -> list[str]:
        stored = provenance.get("reading", {})
        given = _without_paths(self.reading)
        return [flag(name) for name, value in given.items() if stored.get(name, value) != value]

    def _files_fingerprint(self) -> str:
        """Return a digest of the files and the flags that were given, without the readers' versions.

        The files that `include` picks and the rows of `metadata` are part of the corpus's content already.
        """
        given = asdict(replace(self.reading, metadata=None, include=None))
        usual = asdict(ReadOptions())
        flags = {name: value for name, value in given.items() if value != usual[name]}
        readings = [source.settings for source in self.corpus.sources]
        unsplit = any(reading["format"] == "texts" and "language" not in reading for reading in readings)
        return digest([self.corpus.content, unsplit, flags])


def make_recipe(corpus: Corpus, options: EmbedOptions, source: ModelSource | None = None) -> Recipe:
    """Find the model, give each option its value, and refuse a model that cannot do what is asked."""
    lines = _only_words(options)
    if options.bins is not None:
        Bins.parse(str(options.bins))
    model = DEFAULT_MODEL if options.model is None else str(options.model)
    source = source or find_model(model, options.revision, note)
    source = with_language(source, options.language)
    chosen = USUAL | {name: getattr(options, name) for name in USUAL if getattr(options, name) is not None}
    if isinstance(options.layers, tuple):
        chosen["layers"] = ",".join(map(str, options.layers))
    layers = choose_layers(str(chosen["layers"]), source)
    if (options.max_length or 0) > source.max_length:
        raise ModelError(
            f"--max-length {options.max_length}: {source.name} takes {source.max_length} at most."
        )
    if options.no_start_token and source.kind != DECODER:
        raise ModelError(f"--no-start-token is for decoders, and {source.name} is an {source.kind}.")
    if options.per_word:
        chosen["inputs"] = "single"
    elif source.kind == DECODER and options.inputs is None:
        chosen["inputs"] = "single"
        note(f"{source.name} is a decoder, so each sentence is an input of its own.")
    elif options.inputs is None and (shuffled := _first_shuffled(corpus)):
        chosen["inputs"] = "single"
        note(
            f"{shuffled} has numbered sentences like the Leipzig corpora, which are shuffled, so each "
            "sentence is an input of its own. If they are in order, --inputs pairs takes them two by two."
        )
    tokenizer = load_tokenizer(source, start_token=not options.no_start_token)
    usual_length = source.usual_length
    marked = wants_marks(source, tokenizer, options)
    if marked:
        chosen["inputs"] = "single"
        usual_length = trained_length(source, tokenizer)
    settings: dict[str, Any] = {
        "corpus": corpus.fingerprint,
        "weights": source.weights,
        "tokenizer": tokenizer.fingerprint,
        "max_length": options.max_length or usual_length,
        "inputs": chosen["inputs"],
        "limit": options.limit,
        "only_words": sorted({form for forms in lines for form in forms}) or None,
        "layers": list(layers),
        "dtype": chosen["dtype"],
        "precision": chosen["precision"],
        "shard_rows": chosen["shard_rows"],
    }
    if source.kind == DECODER:
        settings["no_start_token"] = bool(options.no_start_token)
    if marked:
        settings["target_marks"] = "on"
    if source.language:
        settings["language"] = source.language
    turkic = False
    if options.per_word or any(len(forms) > 1 for forms in lines):
        turkic = _is_turkic(corpus, options.language, tokenizer)
        key = partial(match_key, fold_case=tokenizer.lowercases, turkic=turkic)
        settings["word_forms"] = dict(sorted(words_with_forms(lines, key).items()))
    if options.per_word:
        settings |= {name: getattr(options, name) for name in SAMPLE_SETTINGS}
    command = _command(corpus, options, source, chosen)
    return Recipe(corpus, options.part(ReadOptions), source, tokenizer, settings, command, turkic)


def shown(value: Any) -> str:
    """Return a setting as it is written after its flag."""
    if isinstance(value, list):
        return ",".join(map(str, value[:_WORDS_SHOWN])) + (",..." if len(value) > _WORDS_SHOWN else "")
    return "none" if value is None else str(value)


def _first_shuffled(corpus: Corpus) -> str | None:
    """Name the first file whose sentences are not in the order of their texts, if there is one."""
    for source in corpus.sources:
        if source.origin and source.settings["format"] == "lines":
            path, options = source.origin
            if is_leipzig(path, replace(options, encoding=source.settings.get("encoding"))):
                return source.name
    return None


def _only_words(options: EmbedOptions) -> list[list[str]]:
    """Return the forms on each line of the list."""
    given = options.only_words
    if isinstance(given, tuple):
        lines = listed_forms(given, "only_words")
    else:
        lines = read_word_list(str(given), options.encoding, note) if given else []
    if several := [forms for forms in lines if len(forms) > 1]:
        note(f"The list has several forms of {counted(len(several), 'word')}, such as {shown(several[0])}.")
    return lines


def _is_turkic(corpus: Corpus, language: str, tokenizer: Tokenizer) -> bool:
    """Decide as `is_turkic` does for a finished run, but by the beginning of the corpus."""

    def beginning() -> Iterable[tuple[str, int]]:
        sentences = (
            sentence for document in corpus.documents(lambda _: None) for sentence in document.sentences
        )
        return [(sentence.text.lower(), 1) for sentence in islice(sentences, _TELLING_SENTENCES)]

    return is_turkic_text(language, tokenizer.lowercases, beginning)


def _without_paths(reading: ReadOptions) -> dict[str, Any]:
    """Return how files are read, as JSON. A store holds no path, so a file has its bare name."""
    return asdict(reading) | {
        "metadata": reading.metadata and os.path.basename(reading.metadata),
        "include": reading.include and list(reading.include),
    }


def _command(corpus: Corpus, options: EmbedOptions, source: ModelSource, chosen: dict[str, Any]) -> str:
    """Return the command with the flags that are not the usual ones, and no paths. `texts` have none."""
    if options.texts is not None:
        return ""
    model = ["--model", source.name]
    if source.revision_name:
        model += ["--revision", source.revision_name]
    if corpus.names == (PROBE_CORPUS,):
        return shlex.join(["bertspace", "mapp", "PROBES", *model])
    usual = USUAL | asdict(ReadOptions())
    given = chosen | _without_paths(options.part(ReadOptions))
    changed = {name: value for name, value in given.items() if value != usual[name]}
    if source.kind == DECODER or _first_shuffled(corpus):
        changed["inputs"] = chosen["inputs"]
    if options.target_marks:
        changed["target_marks"] = options.target_marks
    if options.only_words:
        changed["only_words"] = "FILE"
    if options.per_word:
        changed.pop("inputs")
        changed |= {name: getattr(options, name) for name in SAMPLE_SETTINGS if getattr(options, name)}
    words = ["bertspace", "embed", *corpus.names, *model]
    for name, value in changed.items():
        for item in value if isinstance(value, list) else [value]:
            words += [flag(name), str(item)]
    words += [flag(name) for name in ("no_start_token", "append") if getattr(options, name)]
    return shlex.join(words)
