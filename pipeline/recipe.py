"""What a store is made from, and how that differs from what an existing one was made from."""

import os
import shlex
from dataclasses import asdict, dataclass
from platform import python_version
from typing import Any

from ..compute.progress import note
from ..encoder.source import DECODER, ModelSource, choose_layers, find_model
from ..encoder.tokenizer import Tokenizer, load_tokenizer
from ..errors import InputError, ModelError
from ..inputs.corpus.corpus import Corpus
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.splitter import SPLITTER_VERSION
from ..inputs.text.matching import read_word_list
from ..options import flag
from ..store.header import Header, digest, version
from ..store.mapp import PROBE_CORPUS
from ..store.results import now
from ..wording import clean
from .entries import Rules
from .options import EmbedOptions
from .recorded import files_fingerprint

_PLAN_SETTINGS = ("corpus", "tokenizer", "max_length", "inputs", "limit", "only_words", "shard_rows")
_LIBRARIES = ("bertspace", "torch", "transformers", "tokenizers", "numpy", "nltk")


@dataclass(frozen=True)
class Recipe:
    """`corpus_fingerprint` is the corpus's own, unless it is appended or an older run of it is finished."""

    corpus: Corpus
    options: EmbedOptions
    source: ModelSource
    tokenizer: Tokenizer
    layers: tuple[int, ...]
    only_words: tuple[str, ...]
    corpus_fingerprint: str

    @property
    def max_length(self) -> int:
        return self.options.max_length or self.source.usual_length

    @property
    def inputs(self) -> str:
        unasked = self.source.kind == DECODER and "inputs" not in self.options.named
        return "single" if unasked else self.options.inputs

    @property
    def text_in_sink(self) -> bool:
        return self.source.kind == DECODER and not self.tokenizer.first.before

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the store's content. Paths, devices and batch sizes do not."""
        options = self.options
        return {
            "corpus": self.corpus_fingerprint,
            "weights": self.source.weights,
            "tokenizer": self.tokenizer.fingerprint,
            "max_length": self.max_length,
            "inputs": self.inputs,
            "limit": options.limit,
            "only_words": sorted(self.only_words) or None,
            "layers": list(self.layers),
            "dtype": options.dtype,
            "precision": options.precision,
            "shard_rows": options.shard_rows,
        } | ({"no_start_token": options.no_start_token} if self.source.kind == DECODER else {})

    @property
    def rules(self) -> Rules:
        tokenizer, pairs = self.tokenizer, self.inputs == "pairs"
        room = self.max_length - len(tokenizer.first)
        return Rules(
            tokenizer.cutter, tokenizer.fingerprint, room, pairs, self.only_words, tokenizer.lowercases
        )

    def header(self) -> Header:
        """The header, before any token is counted."""
        settings = self.settings
        plan = digest({name: settings[name] for name in _PLAN_SETTINGS})
        files = files_fingerprint(self.corpus, self.options)
        return Header(
            tokens=0,
            dim=self.source.dim,
            layers=self.layers,
            dtype=self.options.dtype,
            shard_rows=self.options.shard_rows,
            vocabulary=self.tokenizer.size,
            fingerprints={
                "corpus": settings["corpus"],
                "plan": plan,
                "vectors": digest(settings),
                "files": files,
            },
            settings=settings,
            provenance={
                "corpus": list(self.corpus.names),
                "reading": self._reading,
                "formats": self.corpus.formats(),
                "splitter": SPLITTER_VERSION,
                "model": self.source.provenance,
                "lowercases": self.tokenizer.lowercases,
                "text_in_sink": self.text_in_sink,
                "command": self.command(),
                "created": now(),
                "versions": {"python": python_version()} | {name: version(name) for name in _LIBRARIES},
            },
        )

    def differences(self, settings: dict[str, Any], provenance: dict[str, Any]) -> list[str]:
        """In words, each setting in which an existing run differs."""
        ours, found = self.settings, []
        differing = [name for name, value in ours.items() if settings.get(name) != value]
        if "corpus" in differing:
            was = ", ".join(provenance.get("corpus", ["another"]))
            reading = provenance.get("reading", {})
            flags = [flag(name) for name, value in self._reading.items() if reading.get(name, value) != value]
            cause = f"; {', '.join(flags)} differs" if flags else ""
            found.append(
                f"the corpus (the run has {was}; this is {', '.join(self.corpus.names)}, "
                f"with other sentences or metadata{cause})"
            )
        if "weights" in differing:
            was = provenance.get("model", {}).get("name", "another")
            found.append(f"--model (the run has {was}; this is {self.source.name}, with other weights)")
            differing = [name for name in differing if name not in ("max_length", "no_start_token")]
        elif "tokenizer" in differing and "no_start_token" not in differing:
            found.append("the model's tokenizer")
        for name in differing:
            if name not in ("corpus", "weights", "tokenizer"):
                found.append(
                    f"{flag(name)} (the run has {shown(settings.get(name))}; this is {shown(ours[name])})"
                )
        return found

    @property
    def _reading(self) -> dict[str, Any]:
        """A store holds no path, so a file has its bare name."""
        reading = asdict(self.options.part(ReadOptions))
        table, include = reading["metadata"], reading["include"]
        return reading | {"metadata": table and os.path.basename(table), "include": include and list(include)}

    def command(self, *, paths: bool = False) -> str:
        """With `paths` it works from any folder, and without it can be stored. `texts` have none."""
        options, usual, source = self.options, EmbedOptions(), self.source
        if options.texts is not None or (paths and isinstance(options.only_words, tuple)):
            return ""
        if self.corpus.names == (PROBE_CORPUS,):
            return "" if paths else shlex.join(["bertspace", "mapp", "PROBES", "--model", source.name])
        names = (
            "layers",
            "dtype",
            "inputs",
            "max_length",
            "limit",
            "precision",
            "shard_rows",
            *self._reading,
        )
        given = {name: getattr(options, name) for name in names} | self._reading
        changed = {name: value for name, value in given.items() if value != getattr(usual, name)}
        changed |= {"inputs": self.inputs} if source.kind == DECODER else {}
        changed |= {"layers": _layers(options)} if "layers" in changed else {}
        changed |= {"only_words": "FILE"} if self.only_words else {}
        for name in changed.keys() & {"only_words", "metadata"} if paths else ():
            changed[name] = os.path.abspath(os.path.expanduser(getattr(options, name)))
        flags = [
            part
            for name, value in changed.items()
            for one in (value if isinstance(value, list) else [value])
            for part in (flag(name), str(one))
        ]
        model = os.path.abspath(source.folder) if paths and not source.on_hub else source.name
        corpus = self.corpus.arguments if paths else self.corpus.names
        flags += [flag(name) for name in ("no_start_token", "append") if getattr(options, name)]
        return shlex.join(["bertspace", "embed", *corpus, "--model", model, *flags])


def make_recipe(corpus: Corpus, options: EmbedOptions, source: ModelSource | None = None) -> Recipe:
    """Find the model, and refuse one that cannot do what is asked."""
    words = _only_words(options)
    source = source or find_model(str(options.model), note=note)
    layers = choose_layers(_layers(options), source)
    if (options.max_length or 0) > source.max_length:
        raise ModelError(
            f"--max-length {options.max_length}: {source.name} takes {source.max_length} at most."
        )
    if options.no_start_token and source.kind != DECODER:
        raise ModelError(f"--no-start-token is for decoders, and {source.name} is an {source.kind}.")
    tokenizer = load_tokenizer(source, start_token=not options.no_start_token)
    return Recipe(corpus, options, source, tokenizer, layers, words, corpus.fingerprint)


def _only_words(options: EmbedOptions) -> tuple[str, ...]:
    if not isinstance(given := options.only_words, tuple):
        return read_word_list(str(given), options.encoding, note) if given else ()
    if not (words := tuple(dict.fromkeys(filter(None, map(clean, given))))):
        raise InputError("only_words: the list has no words.")
    return words


def _layers(options: EmbedOptions) -> str:
    return ",".join(map(str, options.layers)) if isinstance(options.layers, tuple) else str(options.layers)


def shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value[:25])) + (",..." if len(value) > 25 else "")
    return "none" if value is None else str(value)
